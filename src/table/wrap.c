#include "table/wrap.h"

#include "table/escape.h"

#include <string.h>

#define LONGEST_LABEL 24
#define LONGEST_ID 16

static int visible_width(const char *start, const char *end)
{
	int width = 0;

	for (const char *colour; (colour = memchr(start, '\033', end - start));) {
		const char *last = memchr(colour, 'm', end - colour);

		width += wkl_display_width(start, colour - start);
		start = last ? last + 1 : end;
	}
	return width + wkl_display_width(start, end - start);
}

static bool starts_with_unit(const char *word)
{
	word += *word && strchr("num", *word);
	return *word == 's' && !g_ascii_isalnum(word[1]) && word[1] != '_';
}

/* "[k] schedule" or "[.] main". */
static bool starts_with_mode(const char *word)
{
	return word[0] == '[' && word[1] && g_str_has_prefix(word + 2, "] ") && word[4] > ' ';
}

/* Skips "(238)" or "(9 processes)"; NULL if @p word starts nothing like those. */
static const char *skip_id(const char *word)
{
	if (*word != '(' || !g_ascii_isdigit(word[1]))
		return NULL;
	return memchr(word, ')', strnlen(word, LONGEST_ID));
}

/* The end of the words from @p word on that must share a line. */
static const char *end_of_phrase(const char *line, const char *word)
{
	if (word - line >= 2 && g_str_has_prefix(word - 2, ": wakeline "))
		return word + strlen(word);

	const char *end = strchrnul(word + (starts_with_mode(word) ? strlen("[k] ") : 0), ' ');

	while (*end &&
	       (skip_id(end + 1) || (g_ascii_isdigit(end[-1]) && starts_with_unit(end + 1))))
		end = strchrnul(skip_id(end + 1) ?: end + 1, ' ');
	return end;
}

static int find_text(const char *line)
{
	size_t digits = strspn(line, "0123456789");
	const char *gap = strstr(line, "  ");

	if (g_str_has_prefix(line, "- "))
		return 2;
	if (digits && g_str_has_prefix(line + digits, ". "))
		return (int)digits + 2;
	if (!gap || gap - line > LONGEST_LABEL)
		return 0;
	return visible_width(line, gap + strspn(gap, " "));
}

void wkl_wrap(GString *out, const char *line, int width, int hang)
{
	int column = 0;

	if (!width) {
		g_string_append_c(g_string_append(out, line), '\n');
		return;
	}
	if (hang == WKL_HANG_UNDER_TEXT)
		hang = find_text(line);
	for (const char *rest = line; *rest;) {
		const char *word = rest + strspn(rest, " ");
		const char *end = *word ? end_of_phrase(line, word) : word;
		int gap = (int)(word - rest), size = visible_width(word, end);

		// What no line can hold is left for the terminal to break.
		if (column && size && size <= width && column + gap + size > width) {
			g_string_append_c(out, '\n');
			column = 0;
			gap = hang;
		}
		if (!column && size <= width)
			gap = MIN(gap, width - size);
		g_string_append_printf(out, "%*s", gap, "");
		g_string_append_len(out, word, end - word);
		column += gap + size;
		rest = end;
	}
	g_string_append_c(out, '\n');
}
