/**
 * @file
 * perf stat's text, CSV and JSON all come down to rows. pieces.c reads the file, dialect.c tells
 * which it is, text.c walks the lines, row.c, stated.c and json.c read one each, and series.c
 * gathers rows into series and frames.
 */
#pragma once

#include "base/array.h"
#include "base/text.h"
#include "counts/saved/parts.h"

#define WKL_STAT_HEADING "Performance counter stats"
#define WKL_STAT_ELAPSED " seconds time elapsed"
#define WKL_STAT_PIECE ((size_t)256 * 1024)
#define WKL_STAT_MAX_FIELDS 64
#define WKL_STAT_TIME_DECIMALS 9
/** Longer lines have no say in which dialect a file has. */
#define WKL_STAT_LONG_LINE 4096

/** Part of a line. */
struct wkl_stat_field {
	const char *text;
	size_t size;
};

/* These are inline, so that a literal's length is known when it is compiled. */

static inline bool wkl_stat_field_starts(struct wkl_stat_field field, const char *text)
{
	return field.size >= strlen(text) && (!*text || !memcmp(field.text, text, strlen(text)));
}

static inline bool wkl_stat_field_is(struct wkl_stat_field field, const char *text)
{
	return field.size == strlen(text) && wkl_stat_field_starts(field, text);
}

/** Where @p text is in it, or NULL. */
static inline const char *wkl_stat_field_find(struct wkl_stat_field field, const char *text)
{
	// memmem() builds a table first, which costs more than a line's search.
	const char *first = memchr(field.text, *text, field.size);

	if (!first || !text[1])
		return first;
	return memmem(first, field.text + field.size - first, text, strlen(text));
}

struct wkl_stat_dialect {
	/** Empty for the text that perf lays out for people. */
	char separator[12];
	char decimal_mark;
	/** CSV has had them since 2015. */
	bool has_running_times;
};

struct wkl_stat_fields {
	struct wkl_stat_field items[WKL_STAT_MAX_FIELDS];
	size_t count;
};

struct wkl_stat_figure {
	double value;
	/** Digits after the decimal mark. */
	int decimals;
	bool is_percent;
	/** An exponent stands for digits that are gone. */
	bool is_rounded;
};

/** One count. Its fields borrow from the line. */
struct wkl_stat_row {
	int64_t time;
	enum wkl_aggregation aggregation;
	struct wkl_stat_field scope, unit, event, cgroup;
	/** Its `counter` and `scope` are not set, and `value` is in `unit`. */
	struct wkl_count count;
	/** Those that the value is written with. */
	int decimals;
	bool rounded_value, rounded_running, percent_has_decimals;
	/** perf's first metric, or NAN. */
	struct wkl_stat_figure metric;
	/** If that is CPUs utilized, how many decimals perf gave it; else 0. */
	int cpus_decimals;
	/** The line's metrics that the counts do not give. A metric's own `label` is not set. */
	struct {
		struct wkl_stat_field label;
		struct wkl_stated_metric metric;
	} stated[2];
	size_t stated_count;
	/** How much shows that it is perf's, and not some other line that starts with a number. */
	int evidence;
};

#define WKL_STAT_EMPTY_ROW                                         \
	((struct wkl_stat_row){ WKL_UNTIMED, .metric.value = NAN,  \
				.count = { .value = NAN,           \
					   .running_ns = NAN,      \
					   .running_percent = NAN, \
					   .variance = NAN } })

/* fields.c */
/** Leaves out empty fields, and the quotes and spaces around the others. */
void wkl_stat_split(struct wkl_stat_field line, const char *separator,
		    struct wkl_stat_fields *fields);
size_t wkl_stat_count_separators(const char *start, const char *end,
				 const struct wkl_stat_dialect *dialect);
/** Whether wkl_stat_split() left one out between @p field and the next. */
bool wkl_stat_has_empty_cell_after(const struct wkl_stat_field *field,
				   const struct wkl_stat_dialect *dialect);
/** Takes any marks between thousands, an exponent, and a percent sign. */
bool wkl_stat_read_figure(struct wkl_stat_field field, char decimal_mark,
			  struct wkl_stat_figure *figure);
/** Seconds, with either decimal mark. */
bool wkl_stat_read_time(struct wkl_stat_field field, int64_t *time);
/** A number or one of perf's two markers. */
bool wkl_stat_read_value(struct wkl_stat_field field, char decimal_mark, struct wkl_stat_row *row);
/** Whether it names a generic event, or one that a metric is about. */
bool wkl_stat_is_known_event(struct wkl_stat_field field);

/* dialect.c */
/** Returns the line without its padding, and moves @p next to the one after it. */
struct wkl_stat_field wkl_stat_take_line(const char **next);
/** False if the text is not perf stat's. */
bool wkl_stat_find_dialect(const char *text, struct wkl_stat_dialect *dialect);

/* row.c */
bool wkl_stat_read_row(struct wkl_stat_field line, const struct wkl_stat_dialect *dialect,
		       struct wkl_stat_row *row);
bool wkl_stat_starts_with_time(struct wkl_stat_field line);
/** For a line that is no row: whether it was meant to be one. */
bool wkl_stat_resembles_row(struct wkl_stat_field line, const struct wkl_stat_dialect *dialect);
/** The percentage in "( +- 0.63% )", or NAN. */
double wkl_stat_read_variance(struct wkl_stat_field line, char decimal_mark);
/** Takes "(50.03%)", "[12.97%]" or "(scaled from 50.03%)" off the end. Without one it is 100. */
double wkl_stat_cut_running_percent(struct wkl_stat_field *line, char decimal_mark);
/** Reads the time and scope of a line with no count. Returns how many fields they take. */
size_t wkl_stat_read_lead(const struct wkl_stat_fields *fields,
			  const struct wkl_stat_dialect *dialect, struct wkl_stat_row *row);

/* stated.c */
/** Adds it to the row's `stated`, unless the counts give it. False if it is no metric. */
bool wkl_stat_take_metric(struct wkl_stat_row *row, struct wkl_stat_field value,
			  struct wkl_stat_field label, char decimal_mark);
/** The same for each "# value label" in a line of text that has had its running share cut off. */
bool wkl_stat_take_text_metrics(struct wkl_stat_row *row, struct wkl_stat_field line,
				char decimal_mark);
/** A line that starts a group of metrics, which is then its `event`, or continues the last row. */
bool wkl_stat_read_metric_line(struct wkl_stat_field line, const struct wkl_stat_dialect *dialect,
			       struct wkl_stat_row *row);

/* log.c */
void wkl_stat_strip_colours(char *text);
/** A new copy of what a log has put before one of the lines, such as a time; or NULL. */
char *wkl_stat_find_log_prefix(const char *text);
/** Takes the like of @p prefix, which may be NULL, off each line that has it. */
void wkl_stat_strip_log_prefix(char *text, const char *prefix);

/* series.c */

/** The rows since the last heading. Zero it, set `request`, and call wkl_stat_block_reset(). */
struct wkl_stat_block {
	const struct wkl_stat_request *request;
	WKL_ARRAY(struct wkl_stat_kept_row) rows;
	/** Those of all the rows, in their order. */
	WKL_ARRAY(struct wkl_stated_metric) stated;
	struct wkl_texts texts;
	enum wkl_aggregation aggregation;
	/** What the text for people tells besides. */
	char *title;
	struct wkl_run_times times;
	double elapsed_variance;
	uint32_t runs;
	/** With a decimal comma, perf cuts its metrics to whole numbers; a spreadsheet does not. */
	bool has_decimal_comma, has_metric_fraction;
};

struct wkl_error *wkl_stat_block_add(struct wkl_stat_block *block, const struct wkl_stat_row *row);
/** Gives the last row the metrics, variance and running share of a line that continues it. */
struct wkl_error *wkl_stat_block_continue(struct wkl_stat_block *block,
					  const struct wkl_stat_row *row);
bool wkl_stat_block_ends_in_interval(const struct wkl_stat_block *block);
/** Whether its last interval has fewer rows than the one before, as threads alone may. */
bool wkl_stat_block_ends_short(const struct wkl_stat_block *block);
/** Passes on what it holds, and resets it. */
struct wkl_error *wkl_stat_block_flush(struct wkl_stat_block *block);
void wkl_stat_block_reset(struct wkl_stat_block *block);
void wkl_stat_block_clear(struct wkl_stat_block *block);

/* pieces.c */

/** Reads a text file a piece at a time. Zero it, and call wkl_stat_pieces_open(). */
struct wkl_stat_pieces {
	const struct wkl_file *file;
	/** Holds the text if the file is in UTF-16. */
	struct wkl_file converted;
	uint64_t start, offset;
	/** Pieces end only at lines that end an object. */
	bool is_json;
	/** Whole lines in UTF-8, with no NUL inside; NULL after the last piece. */
	char *text;
};

struct wkl_error *wkl_stat_pieces_open(struct wkl_stat_pieces *pieces, const struct wkl_file *file);
/** Replaces `text`. After the end, it starts again. */
struct wkl_error *wkl_stat_pieces_next(struct wkl_stat_pieces *pieces);
void wkl_stat_pieces_clear(struct wkl_stat_pieces *pieces);
/** A copy in UTF-8 without a byte order mark, or NULL if it is no text. */
char *wkl_stat_as_text(const uint8_t *bytes, size_t size);

/* json.c */
/** Sets @p cut if the text ends inside an object. */
struct wkl_error *wkl_stat_read_json(char *text, struct wkl_stat_block *block, size_t *rows,
				     bool *cut);
