/* Cuts a line into fields, and reads numbers as perf, locales and spreadsheets write them. */

#include "base/number.h"
#include "counts/saved/rows.h"

#include <float.h>
#include <math.h>

#define LONGEST_NUMBER 48
#define NOT_COUNTED "<not counted>"
#define NOT_SUPPORTED "<not supported>"

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static bool is_quote(char c)
{
	return c == '"' || c == '\'';
}

static const char *find_separator(const char *from, const char *end, const char *separator)
{
	if (*separator)
		return wkl_stat_field_find((struct wkl_stat_field){ from, end - from }, separator)
			       ?: end;
	while (from < end && !is_blank(*from))
		from++;
	return from;
}

/* Where a separator may come at the earliest: a quoted field or a marker is all one. */
static const char *end_of_whole(const char *start, const char *end, const char *separator)
{
	if (is_quote(*start) && *start == *separator &&
	    wkl_stat_field_starts((struct wkl_stat_field){ start, end - start }, separator))
		return start;
	if (wkl_stat_field_starts((struct wkl_stat_field){ start, end - start }, "<not "))
		return memchr(start, '>', end - start) ?: start;
	for (const char *next = start + 1; is_quote(*start) && next < end; next++)
		if (*next == *start && (++next == end || *next != *start))
			return next;
	return start;
}

static struct wkl_stat_field trimmed(const char *start, const char *end)
{
	for (;; start++, end--) {
		while (start < end && is_blank(*start))
			start++;
		while (start < end && is_blank(end[-1]))
			end--;
		if (end - start < 2 || !is_quote(*start) || end[-1] != *start)
			return (struct wkl_stat_field){ start, end - start };
	}
}

void wkl_stat_split(struct wkl_stat_field line, const char *separator,
		    struct wkl_stat_fields *fields)
{
	const char *next = line.text, *end = line.text + line.size;

	fields->count = 0;
	while (next < end && fields->count < WKL_STAT_MAX_FIELDS) {
		if (*next == ' ' && (*separator != ' ' || !separator[1])) {
			next++;
			continue;
		}

		const char *stop =
			find_separator(end_of_whole(next, end, separator), end, separator);
		struct wkl_stat_field field = trimmed(next, stop);

		if (field.size)
			fields->items[fields->count++] = field;
		next = stop == end ? end : stop + MAX(strlen(separator), 1);
	}
}

size_t wkl_stat_count_separators(const char *start, const char *end,
				 const struct wkl_stat_dialect *dialect)
{
	size_t count = 0;

	for (; (start = find_separator(start, end, dialect->separator)) < end; count++)
		start += MAX(strlen(dialect->separator), 1);
	return count;
}

bool wkl_stat_has_empty_cell_after(const struct wkl_stat_field *field,
				   const struct wkl_stat_dialect *dialect)
{
	return wkl_stat_count_separators(field->text + field->size, field[1].text, dialect) > 1;
}

/* The size of the mark between thousands at @p text, or 0. */
static size_t group_mark(const char *text, char decimal_mark)
{
	static const char *const marks[] = { ",",      ".",	 " ",	   "'",
					     "\u00a0", "\u202f", "\u2019", "\xa0" };

	for (size_t i = 0; *text && *text != decimal_mark && i < G_N_ELEMENTS(marks); i++)
		if (!strncmp(text, marks[i], strlen(marks[i])))
			return strlen(marks[i]);
	return 0;
}

static int copy_digits(const char **from, char **to)
{
	int count = 0;

	for (; g_ascii_isdigit(**from); count++)
		*(*to)++ = *(*from)++;
	return count;
}

/* Groups have three digits, or in India two until the last. */
static bool copy_whole_part(const char **from, char **to, char decimal_mark)
{
	bool zero_leads = **from == '0';
	int digits = copy_digits(from, to), last = 3;

	for (size_t size;
	     (size = group_mark(*from, decimal_mark)) && g_ascii_isdigit((*from)[size]);) {
		*from += size;
		last = copy_digits(from, to);
		if (zero_leads || digits > 3 || last < 2 || last > 3)
			return false;
	}
	return digits && last == 3;
}

static bool copy_field(struct wkl_stat_field field, char *text)
{
	if (!field.size || field.size >= LONGEST_NUMBER || !g_ascii_isdigit(*field.text))
		return false;
	*(char *)mempcpy(text, field.text, field.size) = '\0';
	return true;
}

/* Up to 15 digits and their power of ten are exact, so one division rounds as strtod() does. */
static double value_of(const char *plain, int decimals)
{
	uint64_t whole = 0, divisor = 1;

	for (const char *next = plain; *next; next++) {
		if (next - plain == DBL_DIG || *next > '9')
			return g_ascii_strtod(plain, NULL);
		if (*next != '.')
			whole = whole * 10 + *next - '0';
	}
	while (decimals--)
		divisor *= 10;
	return (double)whole / (double)divisor;
}

bool wkl_stat_read_figure(struct wkl_stat_field field, char decimal_mark,
			  struct wkl_stat_figure *figure)
{
	char text[LONGEST_NUMBER], plain[LONGEST_NUMBER], *out = plain;
	const char *next = text;

	*figure = (struct wkl_stat_figure){ NAN };
	if (!copy_field(field, text) || !copy_whole_part(&next, &out, decimal_mark))
		return false;
	if (*next == decimal_mark) {
		next++;
		*out++ = '.';
		figure->decimals = copy_digits(&next, &out);
	}
	if (g_ascii_toupper(*next) == 'E' && (next[1] == '+' || next[1] == '-')) {
		figure->is_rounded = g_ascii_strtoll(next + 1, NULL, 10) > figure->decimals;
		figure->decimals = 0;
		out = mempcpy(out, next, 2);
		next += 2;
		copy_digits(&next, &out);
	}
	*out = '\0';
	figure->is_percent = !strcmp(next, "%") || !strcmp(next, " %");
	if (*next && !figure->is_percent)
		return false;
	figure->value = value_of(plain, figure->decimals);
	return isfinite(figure->value);
}

bool wkl_stat_read_time(struct wkl_stat_field field, int64_t *time)
{
	// Three years. A spreadsheet that takes the point to mark thousands makes more.
	const int64_t latest = 100000000 * WKL_SECOND;
	char text[LONGEST_NUMBER], *end;

	if (!copy_field(field, text))
		return false;

	const char *next = g_strdelimit(text, ",", '.');

	if (wkl_parse_decimal(&next, WKL_SECOND, time) && !*next)
		return *time < latest;

	double nanoseconds = g_ascii_strtod(text, &end) * WKL_SECOND;

	if (*end || !(nanoseconds < (double)latest))
		return false;
	*time = llround(nanoseconds);
	return true;
}

bool wkl_stat_read_value(struct wkl_stat_field field, char decimal_mark, struct wkl_stat_row *row)
{
	struct wkl_stat_figure figure;

	if (wkl_stat_field_is(field, NOT_COUNTED)) {
		row->count.state = WKL_COUNT_NOT_COUNTED;
	} else if (wkl_stat_field_is(field, NOT_SUPPORTED)) {
		row->count.state = WKL_COUNT_NOT_SUPPORTED;
	} else if (wkl_stat_read_figure(field, decimal_mark, &figure) && !figure.is_percent) {
		row->count.state = WKL_COUNT_COUNTED;
		row->count.value = figure.value;
		row->decimals = figure.decimals;
		row->rounded_value = figure.is_rounded;
	} else {
		return false;
	}
	return true;
}

bool wkl_stat_is_known_event(struct wkl_stat_field field)
{
	char name[LONGEST_NUMBER];
	uint32_t type;
	uint64_t config;

	if (!field.size || field.size >= sizeof(name) || !g_ascii_isalpha(*field.text))
		return false;
	*(char *)mempcpy(name, field.text, field.size) = '\0';
	if (wkl_counter_from_name(name).kind)
		return true;
	name[strcspn(name, ":")] = '\0';
	// The short names, such as "node" and "cs", could be anything.
	return strchr(name, '-') && wkl_generic_event_find(name, &type, &config);
}
