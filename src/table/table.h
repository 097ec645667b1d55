/**
 * @file
 * The seam between analyses and outputs. An analysis declares typed columns and fills rows of
 * cells; a sink decides on units, padding, colour, quoting and escaping.
 *
 *     WKL_TRY(wkl_sink_begin(sink, &table));
 *     union wkl_cell *row = wkl_sink_row(sink);   // and set every cell
 *     WKL_TRY(wkl_sink_end(sink));
 *
 * Rows are gathered in batches, which a sink may format on other threads. So a text or a value
 * list must either last until the table ends or come from wkl_sink_arena().
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"
#include "base/values.h"

#include <math.h>

/** An integer cell that is not known. For a ratio that is NAN, and for a pointer NULL. */
#define WKL_ABSENT INT64_MIN
#define WKL_MAX_COLUMNS 48

union wkl_cell {
	int64_t integer;
	double real;
	const struct wkl_text *text;
	const struct wkl_value *values;
};

enum wkl_column_type {
	WKL_COLUMN_INTEGER,
	/** Nanoseconds on the trace's clock. */
	WKL_COLUMN_TIME,
	/** Nanoseconds. */
	WKL_COLUMN_DURATION,
	WKL_COLUMN_BOOLEAN,
	WKL_COLUMN_RATIO,
	/** A ratio times 100. */
	WKL_COLUMN_PERCENT,
	WKL_COLUMN_TEXT,
	/** A list of named values, ended by a CLOSE. */
	WKL_COLUMN_VALUES,
	/** Not shown: a wkl_style() for the row, or 0. */
	WKL_COLUMN_STYLE,
};

struct wkl_column {
	/** For programs, in snake_case; NULL leaves the column out of CSV and JSON. */
	const char *name;
	/** For people; NULL leaves the column out of text. */
	const char *title;
	enum wkl_column_type type;
	/** The width in text of a streamed table. */
	uint8_t width;
	bool left_aligned;
	/** A heading over this column and those up to the next heading. */
	const char *heading;
	/** Left out unless the sink `shows_hosts`. */
	bool names_host;
	/** Programs get a ratio to 15 digits, not 10, and a whole number in full. */
	bool all_digits;
	/** Left out unless the sink `joins_tables`. */
	bool is_key;
	/** How people get a ratio or a percentage, such as "%.3f"; NULL is the usual way. */
	const char *text_format;
	/** Where text is too wide, the columns with the highest number go first. 0 always stays. */
	uint8_t expendable;
};

#define WKL_HOST_COLUMN                                                       \
	{                                                                     \
		"host", "Host", WKL_COLUMN_TEXT, 12, true, .names_host = true \
	}
/** For a table whose text names the host in some other way. */
#define WKL_UNTITLED_HOST_COLUMN(name)                          \
	{                                                       \
		name, NULL, WKL_COLUMN_TEXT, .names_host = true \
	}

/** A thread's number, which tells it from others with its tid. */
#define WKL_THREAD_ID_COLUMN(name)                             \
	{                                                      \
		name, NULL, WKL_COLUMN_INTEGER, .is_key = true \
	}

enum wkl_unit {
	/** Each duration in the unit that suits it, with the unit's name. */
	WKL_UNIT_SUITABLE,
	WKL_UNIT_NANOSECONDS,
	WKL_UNIT_MICROSECONDS,
	WKL_UNIT_MILLISECONDS,
};

/** The columns, and how people are to see them. Programs always get whole nanoseconds. */
struct wkl_table {
	const char *name;
	const struct wkl_column *columns;
	size_t column_count;
	/** Written as rows arrive, in the columns' own widths; otherwise held and fitted. */
	bool streamed;
	/** Rows come slowly, so wkl_sink_flush() writes them at once. */
	bool prompt;
	/** Times to nine decimals, not six. */
	bool exact_times;
	/** task-analyzer's ways: one space between columns, and -1 for what is not known. */
	bool like_task_analyzer;
	enum wkl_unit unit;
};

/** The values are the terminal's own codes. */
enum wkl_colour {
	WKL_COLOUR_NONE = 0,
	WKL_COLOUR_GREY = 90,
	WKL_COLOUR_RED,
	WKL_COLOUR_GREEN,
	WKL_COLOUR_YELLOW,
	WKL_COLOUR_BLUE,
	WKL_COLOUR_VIOLET,
};

#define WKL_ROW_COLOUR_SHIFT (WKL_MAX_COLUMNS + 8)

/** Gives columns whose bits are set @p colour, if any, and the rest of the row @p row_colour. */
static inline int64_t wkl_style(enum wkl_colour row_colour, enum wkl_colour colour,
				uint64_t columns)
{
	return (int64_t)((uint64_t)row_colour << WKL_ROW_COLOUR_SHIFT |
			 (uint64_t)colour << WKL_MAX_COLUMNS | columns);
}

static inline int64_t wkl_id_cell(int32_t id)
{
	return id < 0 ? WKL_ABSENT : id;
}

/** The idle task, which has index 0, is no thread. */
static inline int64_t wkl_thread_id_cell(uint32_t thread)
{
	return thread ? thread : WKL_ABSENT;
}

struct wkl_rows {
	union wkl_cell *cells;
	size_t count, capacity;
	struct wkl_arena arena;
};

void wkl_rows_init(struct wkl_rows *rows, size_t capacity, const struct wkl_table *table);
/** Empties the batch and keeps its memory. */
void wkl_rows_reset(struct wkl_rows *rows);
void wkl_rows_clear(struct wkl_rows *rows);

/** What a sentence is about, for a reader who can go there. Texts that do not apply are NULL. */
struct wkl_subject {
	/** As the columns of these names have them; and the name of the spans that it is about. */
	const char *cause, *on, *span;
	bool is_seen;
	/** Its worst instance: a thread's number, or 0, and the stretch of that thread's path. */
	uint32_t thread;
	int64_t start, end;
	/** The part of that stretch in which to look. */
	int64_t focus_start, focus_end;
};

struct wkl_sink;

struct wkl_sink_ops {
	/** Sets `rows` to an empty batch. */
	struct wkl_error *(*begin)(struct wkl_sink *sink);
	/** Takes the batch in `rows` and, even on failure, leaves an empty one there. */
	struct wkl_error *(*take_rows)(struct wkl_sink *sink);
	struct wkl_error *(*end)(struct wkl_sink *sink);
	/** A line of prose. NULL unless the sink is `for_people`. */
	struct wkl_error *(*say)(struct wkl_sink *sink, const char *line);
	/** Returns once nothing reads the rows that it took. */
	void (*abandon)(struct wkl_sink *sink);
	/** NULL if g_free() will do. */
	void (*free)(struct wkl_sink *sink);
};

/** An implementation embeds this as its first member. */
struct wkl_sink {
	const struct wkl_sink_ops *ops;
	/** It shows prose and any number of tables; otherwise it takes exactly one table. */
	bool for_people;
	/** The results are about several hosts. */
	bool shows_hosts;
	/** For a report that lays out its own text. */
	bool shows_colour;
	/** The columns of a terminal that text must fit, or 0. */
	int width;
	/** It keeps the tables of several reports, which need keys to be joined by. */
	bool joins_tables;
	/** A page draws it: with the prose, it takes subjects and the figures that programs get. */
	bool is_interactive;
	/** Its reader cannot give the report's options, as on a page, so advice names none. */
	bool omits_options;
	/** That of the line being said, or NULL. */
	const struct wkl_subject *subject;
	struct wkl_table table;
	struct wkl_column columns[WKL_MAX_COLUMNS];
	struct wkl_rows *rows;
	/** The first failure sticks here, so that adding a row needs no check. */
	struct wkl_error *error;
};

/** Copies the table and its columns, but not their strings. */
struct wkl_error *wkl_sink_begin(struct wkl_sink *sink, const struct wkl_table *table);
/** For a whole array of columns. Further arguments set other members of struct wkl_table. */
#define WKL_SINK_BEGIN(sink, table_name, array, ...)                                   \
	wkl_sink_begin(sink, &(struct wkl_table){ .name = (table_name),                \
						  .columns = (array),                  \
						  .column_count = G_N_ELEMENTS(array), \
						  __VA_ARGS__ })
void wkl_sink_flush(struct wkl_sink *sink);

/** Memory for the next row's texts and values. Call it before wkl_sink_row(). */
WKL_HOT struct wkl_arena *wkl_sink_arena(struct wkl_sink *sink)
{
	if (G_UNLIKELY(sink->rows->count == sink->rows->capacity))
		wkl_sink_flush(sink);
	return &sink->rows->arena;
}

WKL_HOT union wkl_cell *wkl_sink_row(struct wkl_sink *sink)
{
	wkl_sink_arena(sink);

	union wkl_cell *row = sink->rows->cells + sink->rows->count++ * sink->table.column_count;

	WKL_PREPARE_TO_WRITE(row);
	WKL_PREPARE_TO_WRITE(row + 8);
#ifdef __SANITIZE_ADDRESS__
	// A cell that is left unset would otherwise pass for that of an earlier row.
	memset(row, 0xbe, sink->table.column_count * sizeof(*row));
#endif
	return row;
}

/** Makes a text for the row that wkl_sink_row() gave last. NULL gives NULL. */
const struct wkl_text *wkl_sink_text(struct wkl_sink *sink, const char *text);
const struct wkl_text *wkl_sink_printf(struct wkl_sink *sink, const char *format, ...)
	G_GNUC_PRINTF(2, 3);

/** Hands over any failure so far. A long table should ask now and then, to stop early. */
static inline struct wkl_error *wkl_sink_check(struct wkl_sink *sink)
{
	return g_steal_pointer(&sink->error);
}

struct wkl_error *wkl_sink_end(struct wkl_sink *sink);
/** Writes one line, between tables. Text from a trace is safe in it. A failure sticks. */
void wkl_sink_say(struct wkl_sink *sink, const char *format, ...) G_GNUC_PRINTF(2, 3);
/** The same, for the first line about @p subject. Further lines about it start with a space. */
void wkl_sink_say_of(struct wkl_sink *sink, const struct wkl_subject *subject, const char *line);
void wkl_sink_blank_line(struct wkl_sink *sink);

/** Words that name options, or @p otherwise if the reader cannot give those. */
static inline const char *wkl_advice(const struct wkl_sink *sink, const char *with_options,
				     const char *otherwise)
{
	return sink->omits_options ? otherwise : with_options;
}

/** Drops the rows of a table that will not be ended. Call it before their texts are freed. */
void wkl_sink_abandon(struct wkl_sink *sink);
void wkl_sink_free(struct wkl_sink *sink);
WKL_DEFINE_AUTO(wkl_sink)
