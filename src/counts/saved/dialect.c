/* Finds the separator and the decimal mark: those that read most of a sample of lines. */

#include "counts/saved/rows.h"

#include <math.h>

#define LINES_AT_EACH_PLACE 48
#define MAX_GUESSES 256

struct search {
	/** From the start, the end and perf's heading: a program's own output can be anywhere. */
	struct wkl_stat_field lines[3 * LINES_AT_EACH_PLACE];
	size_t line_count;
	struct wkl_stat_dialect best;
	int best_score;
	const char *decimal_marks;
	bool has_heading;
};

struct wkl_stat_field wkl_stat_take_line(const char **next)
{
	struct wkl_stat_field line = { *next, strcspn(*next, "\r\n") };

	*next += line.size;
	*next += **next == '\r';
	*next += **next == '\n';
	// A spreadsheet pads every row to the widest.
	while (line.size && strchr(" \t,;", line.text[line.size - 1]))
		line.size--;
	// It quotes the whole of a line that it did not split.
	if (line.size >= 2 && *line.text == '"' &&
	    memchr(line.text + 1, '"', line.size - 1) == line.text + line.size - 1)
		return (struct wkl_stat_field){ line.text + 1, line.size - 2 };
	return line;
}

static void sample(struct search *search, const char *next)
{
	for (int taken = 0; *next && taken < LINES_AT_EACH_PLACE;) {
		struct wkl_stat_field line = wkl_stat_take_line(&next);

		if (line.size && line.size <= WKL_STAT_LONG_LINE) {
			search->lines[search->line_count++] = line;
			taken++;
		}
	}
}

static int score(const struct search *search, const struct wkl_stat_dialect *dialect)
{
	int points = 0;
	bool is_sure = false;

	for (size_t i = 0; i < search->line_count; i++) {
		struct wkl_stat_row row;

		if (!wkl_stat_read_row(search->lines[i], dialect, &row))
			continue;

		bool is_known = wkl_stat_is_known_event(row.event);

		is_sure |= is_known ||
			   (row.evidence >= 2 &&
			    (row.percent_has_decimals || row.count.running_percent == 100)) ||
			   row.count.state != WKL_COUNT_COUNTED ||
			   (!*dialect->separator && (row.evidence || search->has_heading));
		points += 1 + is_known + 2 * row.evidence;
	}
	return is_sure ? points : 0;
}

static void try_separator(struct search *search, const char *separator, size_t size)
{
	for (const char *mark = search->decimal_marks; *mark; mark++) {
		struct wkl_stat_dialect dialect = { .decimal_mark = *mark };

		memcpy(dialect.separator, separator, size);

		int points = score(search, &dialect);

		if (points > search->best_score ||
		    (points && points == search->best_score && size > 1 &&
		     size > strlen(search->best.separator))) {
			search->best = dialect;
			search->best_score = points;
		}
	}
}

/* Any other separator comes after a line's first number. */
static void guess_separators(struct search *search)
{
	g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (size_t i = 0; i < search->line_count; i++) {
		const char *next = search->lines[i].text, *end = next + search->lines[i].size;

		while (next < end && !g_ascii_isdigit(*next) && *next != '>')
			next++;
		while (next < end && strchr(G_CSET_DIGITS ".->CDLSI", *next))
			next++;
		for (size_t size = 1; size < sizeof(search->best.separator) && next + size <= end &&
				      g_hash_table_size(tried) < MAX_GUESSES;
		     size++) {
			// A line has several of them.
			if (g_ascii_isdigit(next[size - 1]) ||
			    !memmem(next + size, end - next - size, next, size))
				break;
			if (g_hash_table_add(tried, g_strndup(next, size)))
				try_separator(search, next, size);
		}
	}
}

bool wkl_stat_find_dialect(const char *text, struct wkl_stat_dialect *dialect)
{
	static const char *const usual[] = { "", ",", ";", "\t", " ", "-" };
	struct search search = { .decimal_marks = ".," };
	const char *heading = strstr(text, WKL_STAT_HEADING), *end = text + strlen(text);
	const char *elapsed = strstr(text, WKL_STAT_ELAPSED);

	// Its counts may all read either way, as 28,740 does.
	while (elapsed && elapsed > text && g_ascii_isdigit(*--elapsed))
		;
	if (elapsed && (*elapsed == '.' || *elapsed == ','))
		search.decimal_marks = *elapsed == '.' ? "." : ",";
	search.has_heading = heading;
	sample(&search, text);
	if (heading)
		sample(&search, heading);
	for (int lines = 0; end > text && lines < LINES_AT_EACH_PLACE;)
		lines += *--end == '\n';
	if (end > text)
		sample(&search, end);
	for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
		try_separator(&search, usual[i], strlen(usual[i]));
	guess_separators(&search);
	*dialect = search.best;
	for (size_t i = 0; i < search.line_count; i++) {
		struct wkl_stat_row row;

		dialect->has_running_times |= wkl_stat_read_row(search.lines[i], dialect, &row) &&
					      !isnan(row.count.running_ns);
	}
	return search.best_score;
}
