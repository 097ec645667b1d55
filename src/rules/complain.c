/* Says where in the rules a mistake is, and what may have been meant. */

#include "rules/rules.h"

#define MAX_NAME 128

static const char *line_start(struct wkl_rule_place place)
{
	const char *newline = memrchr(place.text->bytes, '\n', place.at - place.text->bytes);

	return newline ? newline + 1 : place.text->bytes;
}

/* "FILE:LINE:COLUMN", as a new string. */
static char *place_words(struct wkl_rule_place place)
{
	size_t line = 1;

	for (const char *at = place.text->bytes; at < place.at; at++)
		line += *at == '\n';
	return g_strdup_printf("%s:%zu:%ld", place.text->name, line,
			       1 + g_utf8_pointer_to_offset(line_start(place), place.at));
}

struct wkl_error *wkl_rule_error(struct wkl_rule_place place, const char *format, ...)
{
	g_autofree char *sentence = WKL_FORMAT_ARGUMENTS(format);

	g_autofree char *where = place_words(place);
	struct wkl_error *error = wkl_error_new("%s: %s", where, sentence);
	const char *line = line_start(place);

	error->excerpt = g_strdelimit(g_strndup(line, strcspn(line, "\n")), "\t", ' ');
	error->caret = place.at - line;
	return error;
}

/* How many letters must be added, dropped or changed. Long names count by their start. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t row[MAX_NAME + 1], length = strnlen(b, MAX_NAME);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (size_t i = 0; a[i] && i < MAX_NAME; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < length; j++) {
			size_t changed =
				diagonal + (g_ascii_tolower(a[i]) != g_ascii_tolower(b[j]));

			diagonal = row[j + 1];
			row[j + 1] = MIN(changed, MIN(diagonal, row[j]) + 1);
		}
	}
	return row[length];
}

void wkl_nearest_offer(struct wkl_nearest *nearest, const char *name)
{
	size_t distance = edit_distance(nearest->wrong, name);

	if (!nearest->name || distance < nearest->distance) {
		nearest->name = name;
		nearest->distance = distance;
	}
}

char *wkl_nearest_words(const struct wkl_nearest *nearest)
{
	if (!nearest->name || nearest->distance > MAX(2, strlen(nearest->wrong) / 2))
		return g_strdup("");
	return g_strdup_printf("; did you mean '%s'?", nearest->name);
}
