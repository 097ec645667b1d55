/* Walks the lines of perf stat's text or CSV, among which a command's own output may lie. */

#include "counts/saved/rows.h"

#include <math.h>

#define EXCERPT 80
#define SIMPLEPERF_HEADING "Performance counter statistics"

struct walk {
	struct wkl_stat_dialect dialect;
	struct wkl_stat_block *block;
	size_t line_number, rows;
	/** Between perf's heading and its elapsed time. */
	bool in_report;
	/** The line before was a count, or continued one. */
	bool follows_row;
	/** What a log has put before each line, or NULL. */
	const char *log_prefix;
	bool has_headings, percents_have_decimals;
	char **missing;
};

/* Performance counter stats for 'make' (5 runs): */
static void read_heading(struct wkl_stat_block *block, const char *start, const char *end)
{
	char *title = g_strndup(start, end - start);
	char *colon = strrchr(title, ':'), *runs = strrchr(title, '(');

	if (colon && runs && g_str_has_suffix(title, " runs):") && runs > title) {
		block->runs = g_ascii_strtoull(runs + 1, NULL, 10);
		runs[-1] = '\0';
	} else if (colon) {
		*colon = '\0';
	}
	if (g_str_has_prefix(title, " for "))
		block->title = g_strdup(title + strlen(" for "));
	g_free(title);
}

/* "2.02 +- 0.00577 seconds time elapsed ( +- 0.29% )": either figure may have more digits. */
static double read_elapsed_variance(const struct walk *walk, struct wkl_stat_field line,
				    const struct wkl_stat_fields *fields)
{
	const double rounding = 0.00499;
	double percent = wkl_stat_read_variance(line, walk->dialect.decimal_mark);
	int64_t elapsed = walk->block->times.elapsed, error;

	if (elapsed > 0 && fields->count > 2 && wkl_stat_field_is(fields->items[1], "+-") &&
	    wkl_stat_read_time(fields->items[2], &error) && error)
		return fmin(fmax(100 * (double)error / (double)elapsed, percent - rounding),
			    percent + rounding);
	return percent;
}

static bool read_seconds(struct walk *walk, struct wkl_stat_field line)
{
	struct wkl_run_times *times = &walk->block->times;
	int64_t *time = wkl_stat_field_find(line, WKL_STAT_ELAPSED)  ? &times->elapsed
			: wkl_stat_field_find(line, " seconds user") ? &times->user
			: wkl_stat_field_find(line, " seconds sys")  ? &times->system
								     : NULL;
	struct wkl_stat_fields fields;

	if (!time)
		return false;
	wkl_stat_split(line, "", &fields);
	if (!walk->block->rows.count || !wkl_stat_read_time(fields.items[0], time))
		*time = WKL_UNTIMED;
	if (time == &times->elapsed)
		walk->block->elapsed_variance = read_elapsed_variance(walk, line, &fields);
	walk->in_report = walk->follows_row = false;
	return true;
}

static bool is_perfs(const struct walk *walk, const struct wkl_stat_row *row)
{
	if (*walk->dialect.separator)
		return !walk->dialect.has_running_times || !isnan(row->count.running_ns) ||
		       !isnan(row->count.running_percent);
	return walk->in_report || row->evidence || row->count.state != WKL_COUNT_COUNTED ||
	       wkl_stat_is_known_event(row->event);
}

static void note_missing(struct walk *walk, const char *what)
{
	if (!*walk->missing)
		*walk->missing = g_strdup_printf("line %zu %s", walk->line_number, what);
}

/* In text, a command's own "1000 cycles" looks just like a count. */
static bool is_commands_own(const struct walk *walk, struct wkl_stat_field line)
{
	return !*walk->dialect.separator && !walk->in_report && !wkl_stat_starts_with_time(line) &&
	       (walk->has_headings || wkl_stat_block_ends_in_interval(walk->block));
}

/* A spreadsheet splits cpu/event=1,umask=2/ at its commas, and may save it with others. */
static char *mend_terms(struct wkl_stat_field *event, char separator)
{
	size_t size = 0;

	if (!separator || !strchr(",;\t|", separator) || !wkl_stat_field_find(*event, "="))
		return NULL;

	char *mended = g_malloc(event->size);

	for (size_t i = 0; i < event->size; i++)
		if (!strchr("\"'", event->text[i]))
			mended[size++] = event->text[i] == separator ? ',' : event->text[i];
	*event = (struct wkl_stat_field){ mended, size };
	return mended;
}

static bool read_metric_line(const struct walk *walk, struct wkl_stat_field line,
			     struct wkl_stat_row *row)
{
	if (!wkl_stat_read_metric_line(line, &walk->dialect, row))
		return false;
	if (walk->follows_row)
		return row->aggregation == walk->block->aggregation;
	return row->event.size && (walk->in_report || row->time != WKL_UNTIMED);
}

static struct wkl_error *skip_line(struct walk *walk, struct wkl_stat_field line)
{
	if (wkl_stat_resembles_row(line, &walk->dialect))
		return wkl_error_new(
			"line %zu has a number or name that is missing, damaged or in another "
			"format than the rest: '%.*s'; mend it, or use the file as perf "
			"wrote it",
			walk->line_number, (int)MIN(line.size, EXCERPT), line.text);
	// The bars of --table have no bound.
	if (line.size > WKL_STAT_LONG_LINE && g_ascii_isdigit(line.text[strspn(line.text, " ")]) &&
	    line.text[line.size - 1] != '#')
		note_missing(walk,
			     "starts like a count but cannot be read as one, and is left out");
	return NULL;
}

static struct wkl_error *read_count(struct walk *walk, struct wkl_stat_field line)
{
	struct wkl_stat_row row, metrics;
	bool is_count = wkl_stat_read_row(line, &walk->dialect, &row) && is_perfs(walk, &row);

	// The time or scope that leads a line of metrics can pass for a count.
	if ((!is_count || isnan(row.count.running_ns) || row.time == WKL_UNTIMED) &&
	    read_metric_line(walk, line, &metrics)) {
		walk->follows_row = true;
		return metrics.event.size ? wkl_stat_block_add(walk->block, &metrics)
					  : wkl_stat_block_continue(walk->block, &metrics);
	}
	// So can an interval's time, when the count after it is damaged.
	is_count = is_count && (row.time != WKL_UNTIMED || row.decimals != WKL_STAT_TIME_DECIMALS);
	walk->follows_row = is_count;
	if (!is_count)
		return skip_line(walk, line);
	if (row.rounded_value)
		return wkl_error_new(
			"line %zu has a count in scientific notation, to which a "
			"spreadsheet has rounded it; use the file as perf wrote it, or "
			"save it with the cells formatted as plain numbers",
			walk->line_number);
	if (row.rounded_running)
		note_missing(walk,
			     "has a running time that a spreadsheet has rounded to scientific "
			     "notation; the counts are whole");

	g_autofree char *mended G_GNUC_UNUSED = mend_terms(&row.event, *walk->dialect.separator);

	walk->rows++;
	walk->percents_have_decimals = row.percent_has_decimals;
	return wkl_stat_block_add(walk->block, &row);
}

/* A spreadsheet may end a whole file without a newline, too. */
static bool is_cut(const struct walk *walk, struct wkl_stat_field line)
{
	struct wkl_stat_row row;

	if (!wkl_stat_read_row(line, &walk->dialect, &row))
		return walk->rows &&
		       (wkl_stat_resembles_row(line, &walk->dialect) ||
			(!wkl_stat_field_starts(line, ",") && !wkl_stat_field_find(line, "#") &&
			 g_ascii_isdigit(line.text[strspn(line.text, " ")])));
	if (!*walk->dialect.separator)
		return isnan(row.metric.value) && !wkl_stat_is_known_event(row.event);
	return !is_perfs(walk, &row) ||
	       (walk->percents_have_decimals && !row.percent_has_decimals &&
		row.count.running_percent < 100 && isnan(row.metric.value));
}

static struct wkl_error *read_line(struct walk *walk, struct wkl_stat_field line, bool is_ended)
{
	const char *heading = wkl_stat_field_find(line, WKL_STAT_HEADING);

	if (heading || wkl_stat_field_find(line, "# started on")) {
		// With --summary, the heading comes between the intervals and their sum.
		if (!heading || !wkl_stat_block_ends_in_interval(walk->block))
			WKL_TRY(wkl_stat_block_flush(walk->block));
		if (heading && !walk->block->title)
			read_heading(walk->block, heading + strlen(WKL_STAT_HEADING),
				     line.text + line.size);
		walk->in_report = heading;
		walk->follows_row = false;
		return NULL;
	}
	if (!line.size || (!*walk->dialect.separator && read_seconds(walk, line)) ||
	    is_commands_own(walk, line))
		return NULL;
	if (!is_ended && is_cut(walk, line)) {
		note_missing(walk,
			     "is cut short, and is left out; copy the file again to get the rest");
		return NULL;
	}
	return read_count(walk, line);
}

static struct wkl_error *read_lines(const char *text, struct walk *walk)
{
	while (*text) {
		struct wkl_stat_field line = wkl_stat_take_line(&text);

		walk->line_number++;
		WKL_TRY(read_line(walk, line, text[-1] == '\n' || text[-1] == '\r'));
	}
	return NULL;
}

static bool is_json(const char *text)
{
	return strstr(text, "\"counter-value\"");
}

static bool is_simpleperfs(const char *text)
{
	return strstr(text, SIMPLEPERF_HEADING) && strstr(text, "Total test time") &&
	       !strstr(text, WKL_STAT_HEADING);
}

bool wkl_stat_is_text(const uint8_t *head, size_t size)
{
	g_autofree char *text = wkl_stat_as_text(head, size);
	struct wkl_stat_dialect dialect;

	if (!text)
		return false;
	wkl_stat_strip_colours(text);

	g_autofree char *log_prefix = wkl_stat_find_log_prefix(text);

	wkl_stat_strip_log_prefix(text, log_prefix);
	return is_json(text) || is_simpleperfs(text) || strstr(text, WKL_STAT_HEADING " for ") ||
	       wkl_stat_find_dialect(text, &dialect);
}

/* Gathers the pieces that tell the form: the first, the last two, and the first with each mark. */
static struct wkl_error *gather_sample(struct wkl_stat_pieces *pieces, GString *sample)
{
	const char *marks[] = { "", "\"counter-value\"", WKL_STAT_HEADING, WKL_STAT_ELAPSED,
				SIMPLEPERF_HEADING };

	for (;;) {
		WKL_TRY(wkl_stat_pieces_next(pieces));
		if (!pieces->text)
			return NULL;

		bool tells = pieces->file->size - pieces->offset < WKL_STAT_PIECE;

		for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
			if (!marks[i] || !strstr(pieces->text, marks[i]))
				continue;
			marks[i] = NULL;
			tells = true;
		}
		if (tells)
			g_string_append(sample, pieces->text);
	}
}

static struct wkl_error *read_pieces(struct wkl_stat_pieces *pieces, struct walk *walk, bool *cut)
{
	for (;;) {
		WKL_TRY(wkl_stat_pieces_next(pieces));
		if (!pieces->text)
			return NULL;
		wkl_stat_strip_log_prefix(pieces->text, walk->log_prefix);
		WKL_TRY(pieces->is_json
				? wkl_stat_read_json(pieces->text, walk->block, &walk->rows, cut)
				: read_lines(pieces->text, walk));
	}
}

static struct wkl_error *no_counts(const char *text)
{
	if (strstr(text, "\"\"counter-value\"\""))
		return wkl_error_new(
			"it is perf stat's JSON, which a spreadsheet has saved as CSV; "
			"use the file as perf wrote it");
	if (strcspn(text, "\r\n") > WKL_STAT_LONG_LINE)
		return wkl_error_new(
			"no line of up to %d bytes has a count and its event; " WKL_STAT_SUPPORTED,
			WKL_STAT_LONG_LINE);
	return wkl_error_new(
		"no line has a count and its event in perf's columns; " WKL_STAT_SUPPORTED
		", made without --metric-only");
}

struct wkl_error *wkl_stat_read_text(const struct wkl_file *file,
				     const struct wkl_stat_request *request, char **missing)
{
	WKL_AUTO_CLEAR(wkl_stat_block) struct wkl_stat_block block = { request };
	WKL_AUTO_CLEAR(wkl_stat_pieces) struct wkl_stat_pieces pieces = { 0 };
	struct walk walk = { .block = &block, .missing = missing };
	g_autoptr(GString) sample = g_string_new(NULL);
	bool cut = false;

	WKL_TRY(wkl_stat_pieces_open(&pieces, file));
	WKL_TRY(gather_sample(&pieces, sample));
	if (is_simpleperfs(sample->str))
		return wkl_error_new("it is the output of 'simpleperf stat', whose layout is not "
				     "perf's and cannot be read; " WKL_STAT_SUPPORTED);

	g_autofree char *log_prefix = wkl_stat_find_log_prefix(sample->str);

	walk.log_prefix = log_prefix;
	wkl_stat_strip_log_prefix(sample->str, log_prefix);
	pieces.is_json = is_json(sample->str);
	if (!pieces.is_json && !wkl_stat_find_dialect(sample->str, &walk.dialect))
		return no_counts(sample->str);
	wkl_stat_block_reset(&block);
	block.has_decimal_comma = walk.dialect.decimal_mark == ',';
	walk.has_headings = !*walk.dialect.separator && strstr(sample->str, WKL_STAT_HEADING);
	WKL_TRY(read_pieces(&pieces, &walk, &cut));
	if (walk.in_report)
		note_missing(&walk,
			     "ends the file before perf's elapsed time, so counts may be missing");
	if (!walk.rows)
		return no_counts(sample->str);
	if (cut && !*missing)
		*missing =
			g_strdup("its last line is cut short, and is left out; copy the file again "
				 "to get the rest");
	if (!*missing && wkl_stat_block_ends_short(&block))
		*missing = g_strdup("its last interval lacks some of the counts");
	return wkl_stat_block_flush(&block);
}
