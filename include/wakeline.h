/**
 * @file
 * libwakeline runs wakeline's reports and hands over their tables.
 *
 * A query names a report, its traces and its options. Running it gives a result: one table, to be
 * read cell by cell or as an Arrow stream.
 *
 * The library never prints, exits or changes a signal handler. A function that can fail returns
 * an error, which the caller frees, or NULL. Every wkl_*_free() accepts NULL.
 *
 * One thread uses a query at a time, but any may cancel it. Separate queries share nothing. A
 * result never changes, so any number of threads may read it at once.
 */
#ifndef WAKELINE_H
#define WAKELINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct wkl_error;
struct wkl_option;
struct wkl_query;
struct wkl_report;
struct wkl_result;

/** Of the library in use, such as "0.2.0". */
const char *wkl_version(void);

/* Errors */

/** Later versions may add codes; treat one that you do not know as WKL_CODE_FAILED. */
enum wkl_code {
	/** A trace or file could not be read or written, or lacks what the report needs. */
	WKL_CODE_FAILED = 1,
	/** An unknown report or option, a malformed value, or options that contradict. */
	WKL_CODE_USAGE,
	WKL_CODE_CANCELLED,
	WKL_CODE_NO_MEMORY,
	/** A limit such as "fail-if" was passed. The run gives its whole result all the same. */
	WKL_CODE_THRESHOLD,
};

enum wkl_code wkl_error_code(const struct wkl_error *error);
/** Valid UTF-8 that is safe to show on a terminal. It lasts as long as the error. */
const char *wkl_error_message(const struct wkl_error *error);
void wkl_error_free(struct wkl_error *error); /* NOLINT(readability-redundant-declaration) */

/* The reports and their options. All of this is constant, and is never freed. */

enum wkl_takes {
	/** NULL, "true" or "false". */
	WKL_TAKES_FLAG,
	WKL_TAKES_TEXT,
	/** Text; setting it again adds to it. */
	WKL_TAKES_LIST,
	/** A whole number, 0 or more. */
	WKL_TAKES_COUNT,
	/** A number with its unit, such as "1.5ms". */
	WKL_TAKES_DURATION,
	/** One of the words in wkl_option_value(). */
	WKL_TAKES_CHOICE,
};

/** NULL past the last. */
const struct wkl_report *wkl_report_at(size_t index);
const char *wkl_report_name(const struct wkl_report *report);
const char *wkl_report_summary(const struct wkl_report *report);
const char *wkl_report_description(const struct wkl_report *report);
bool wkl_report_reads_traces(const struct wkl_report *report);

/** NULL past the last. */
const struct wkl_option *wkl_option_at(const struct wkl_report *report, size_t index);
/** As on the command line, without the leading dashes. */
const char *wkl_option_name(const struct wkl_option *option);
enum wkl_takes wkl_option_takes(const struct wkl_option *option);
/** What help calls the value, such as "FILE"; the choices, separated by `|`; NULL for a flag. */
const char *wkl_option_value(const struct wkl_option *option);
const char *wkl_option_help(const struct wkl_option *option);

/* Queries. They copy the texts that they are given. */

struct wkl_error *wkl_query_new(const char *report, struct wkl_query **query);
void wkl_query_free(struct wkl_query *query);

/** A file or folder, as on the command line. Nothing is read before the run. */
void wkl_query_add_trace(struct wkl_query *query, const char *path);
/** As `--NAME=VALUE` does; `_` in @p name stands for `-`. */
struct wkl_error *wkl_query_set(struct wkl_query *query, const char *name, const char *value);

/** @p progress is called on the running thread, with a share from 0 to 1 for each pass. */
void wkl_query_on_progress(struct wkl_query *query, void (*progress)(void *context, double share),
			   void *context);
/**
 * Makes the run under way, and every later one, fail with WKL_CODE_CANCELLED. It returns at once,
 * and is safe in any thread and in a signal handler.
 */
void wkl_query_cancel(struct wkl_query *query);

/**
 * Reads the traces and sets @p result, which may outlive the query; after any error but
 * WKL_CODE_THRESHOLD, to NULL. If the option "output" names a file, the table goes there and the
 * result has no columns.
 */
struct wkl_error *wkl_query_run(struct wkl_query *query, struct wkl_result **result);

/**
 * The last run's notes, and its warnings that a trace is incomplete: NULL past the last. They are
 * as safe to show as errors' messages, and last until the next run.
 */
const char *wkl_query_note(const struct wkl_query *query, size_t index);
const char *wkl_query_warning(const struct wkl_query *query, size_t index);

/* Results. The columns are those of `--format csv`. */

enum wkl_type {
	/** There is no such column. */
	WKL_TYPE_NONE,
	WKL_TYPE_INTEGER,
	/** An integer: nanoseconds on the trace's clock. */
	WKL_TYPE_TIME,
	/** An integer: nanoseconds. */
	WKL_TYPE_DURATION,
	/** An integer: 0 or 1. */
	WKL_TYPE_BOOLEAN,
	WKL_TYPE_REAL,
	WKL_TYPE_TEXT,
	/** A text that holds a JSON object. */
	WKL_TYPE_JSON,
};

#define WKL_NO_COLUMN SIZE_MAX

void wkl_result_free(struct wkl_result *result);

size_t wkl_result_rows(const struct wkl_result *result);
size_t wkl_result_columns(const struct wkl_result *result);
/** NULL if there is no such column. */
const char *wkl_result_column_name(const struct wkl_result *result, size_t column);
enum wkl_type wkl_result_column_type(const struct wkl_result *result, size_t column);
/** WKL_NO_COLUMN if none has that name. */
size_t wkl_result_find_column(const struct wkl_result *result, const char *name);

/**
 * These return false, and leave the value alone, if the trace does not show the cell, if there is
 * no such cell, or if it has another type.
 */
bool wkl_result_integer(const struct wkl_result *result, size_t row, size_t column, int64_t *value);
bool wkl_result_real(const struct wkl_result *result, size_t row, size_t column, double *value);
/** Valid UTF-8 with no NUL at its end; it may hold controls. It lasts as long as the result. */
bool wkl_result_text(const struct wkl_result *result, size_t row, size_t column, const char **text,
		     size_t *length);

/* The Arrow C data and stream interfaces. Their guards let any Arrow header be included too. */

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
	const char *format;
	const char *name;
	const char *metadata;
	int64_t flags;
	int64_t n_children;
	struct ArrowSchema **children;
	struct ArrowSchema *dictionary;
	void (*release)(struct ArrowSchema *);
	void *private_data;
};

struct ArrowArray {
	int64_t length;
	int64_t null_count;
	int64_t offset;
	int64_t n_buffers;
	int64_t n_children;
	const void **buffers;
	struct ArrowArray **children;
	struct ArrowArray *dictionary;
	void (*release)(struct ArrowArray *);
	void *private_data;
};

#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
	int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
	int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
	const char *(*get_last_error)(struct ArrowArrayStream *);
	void (*release)(struct ArrowArrayStream *);
	void *private_data;
};

#endif

/**
 * Fills in a new stream of the whole table, which the caller releases. Nothing is copied, and the
 * stream and its arrays stay valid after wkl_result_free().
 */
void wkl_result_stream(const struct wkl_result *result, struct ArrowArrayStream *stream);

#ifdef __cplusplus
}
#endif

#endif
