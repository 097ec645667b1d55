/* Takes off what a CI service, a container or a mail has added to perf's lines. */

#include "counts/saved/rows.h"

#define LONGEST_PREFIX 200

/* The size of what has @p prefix's shape at @p line, or 0. Any number stands for any other. */
static size_t match_prefix(const char *line, const char *prefix)
{
	const char *next = line + strspn(line, " ");

	while (*prefix) {
		if (g_ascii_isdigit(*prefix) && g_ascii_isdigit(*next)) {
			prefix += strspn(prefix, G_CSET_DIGITS);
			next += strspn(next, G_CSET_DIGITS);
		} else if (*prefix++ != *next++) {
			return 0;
		}
	}
	return next - line;
}

/* perf starts its heading on a new line, so whatever stands before it is the log's. */
static char *prefix_of_heading(const char *text)
{
	const char *heading = strstr(text, WKL_STAT_HEADING), *start = heading;

	if (!heading)
		return NULL;
	while (start > text && !strchr("\r\n", start[-1]))
		start--;
	// Quotes and empty cells are a spreadsheet's.
	if (start + strspn(start, " \t\"',;") == heading || heading - start > LONGEST_PREFIX)
		return NULL;
	return g_strstrip(g_strndup(start, heading - start));
}

char *wkl_stat_find_log_prefix(const char *text)
{
	g_autoptr(GRegex) stamp =
		g_regex_new("^\\[?(\\d{4}-\\d\\d-\\d\\d[T ])?\\d\\d:\\d\\d:\\d\\d([.,]\\d+)?"
			    "(Z|[+-]\\d\\d:?\\d\\d)?\\]? ",
			    G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	char *prefix = prefix_of_heading(text);

	if (prefix || !g_regex_match(stamp, text, 0, &match))
		return prefix;
	return g_match_info_fetch(match, 0);
}

void wkl_stat_strip_colours(char *text)
{
	char *out = strchr(text, '\033');

	if (!out)
		return;
	for (const char *next = out; *next;) {
		size_t codes = next[0] == '\033' && next[1] == '['
				       ? 2 + strspn(next + 2, G_CSET_DIGITS ";")
				       : 0;

		if (codes && (next[codes] == 'm' || next[codes] == 'K'))
			next += codes + 1;
		else
			*out++ = *next++;
	}
	*out = '\0';
}

void wkl_stat_strip_log_prefix(char *text, const char *prefix)
{
	char *out = text;

	if (!prefix)
		return;
	for (const char *next = text; *next;) {
		next += match_prefix(next, prefix);

		size_t size = strcspn(next, "\r\n");

		size += next[size] != '\0';
		memmove(out, next, size);
		out += size;
		next += size;
	}
	*out = '\0';
}
