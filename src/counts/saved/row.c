/*
 * One line of perf stat's CSV or text:
 *
 *     [time] [scope [CPUs]] value [unit] event [cgroup] [variance%] [running-ns running% [metric
 * label]]
 *
 * A field is known by its look and its neighbours, not by its column. Columns differ between
 * modes and versions, names can hold the separator, and spreadsheets add and drop empty cells.
 */

#include "counts/saved/rows.h"

#include <math.h>

#define MAX_TAIL 7
#define LONGEST_COMM 16

struct reader {
	const struct wkl_stat_dialect *dialect;
	const struct wkl_stat_field *next, *end;
	struct wkl_stat_row *row;
	/** A decimal comma has cut the line's numbers in two. */
	bool split_numbers;
};

static struct wkl_stat_field joined(const struct wkl_stat_field *first,
				    const struct wkl_stat_field *last)
{
	return (struct wkl_stat_field){ first->text, last->text + last->size - first->text };
}

static bool is_digits(struct wkl_stat_field field)
{
	for (size_t i = 0; i < field.size; i++)
		if (!g_ascii_isdigit(field.text[i]))
			return false;
	return field.size;
}

/* A number in any form, or a marker in its place. */
static bool is_numeric(struct wkl_stat_field field)
{
	if (!g_ascii_isdigit(*field.text))
		return wkl_stat_field_starts(field, "<not ");
	for (size_t i = 0; i < field.size; i++)
		if (g_ascii_isalpha(field.text[i]) && g_ascii_toupper(field.text[i]) != 'E')
			return false;
	return true;
}

static bool has_word(const struct reader *reader)
{
	return reader->next < reader->end && !is_numeric(*reader->next);
}

static size_t count_numerics(const struct wkl_stat_field *from, const struct wkl_stat_field *end)
{
	size_t count = 0;

	while (from + count < end && is_numeric(from[count]))
		count++;
	return count;
}

/* In @p pattern, # is a number. */
static bool matches(struct wkl_stat_field field, const char *pattern)
{
	const char *next = field.text, *end = next + field.size;

	for (; *pattern; pattern++) {
		if (next == end || (*pattern == '#' ? !g_ascii_isdigit(*next) : *pattern != *next))
			return false;
		for (next++; *pattern == '#' && next < end && g_ascii_isdigit(*next);)
			next++;
	}
	return next == end;
}

static enum wkl_aggregation aggregation_of(struct wkl_stat_field field)
{
	static const struct {
		const char *pattern;
		enum wkl_aggregation aggregation;
	} forms[] = {
		{ "CPU#", WKL_AGGREGATE_CPU },
		{ "S#-D#-C#", WKL_AGGREGATE_CORE },
		{ "S#-C#", WKL_AGGREGATE_CORE },
		{ "S#-D#-CLS#", WKL_AGGREGATE_CLUSTER },
		{ "S#-D#-CLS-#", WKL_AGGREGATE_CLUSTER },
		{ "S#-D#-L#-ID#", WKL_AGGREGATE_CACHE },
		{ "S#-D#", WKL_AGGREGATE_DIE },
		{ "S#", WKL_AGGREGATE_SOCKET },
		{ "N#", WKL_AGGREGATE_NODE },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		if (matches(field, forms[i].pattern))
			return forms[i].aggregation;
	return WKL_AGGREGATE_ALL;
}

static bool ends_with_tid(struct wkl_stat_field field)
{
	const char *dash = memrchr(field.text, '-', field.size);

	return dash &&
	       matches((struct wkl_stat_field){ dash, field.text + field.size - dash }, "-#");
}

static bool has_nine_decimals(struct wkl_stat_field field)
{
	return field.size > WKL_STAT_TIME_DECIMALS + 1 &&
	       field.text[field.size - WKL_STAT_TIME_DECIMALS - 1] == '.' && matches(field, "#.#");
}

/* A thread's name can hold the separator. NULL if no thread starts at @p first. */
static const struct wkl_stat_field *end_of_thread(const struct wkl_stat_field *first,
						  const struct wkl_stat_field *end)
{
	for (const struct wkl_stat_field *last = first;
	     last + 1 < end && last->text - first->text <= LONGEST_COMM; last++) {
		size_t numerics = count_numerics(last + 1, end);

		if (ends_with_tid(*last) && numerics && last + 1 + numerics < end)
			return last;
	}
	return NULL;
}

static bool read_scope(struct reader *reader)
{
	struct wkl_stat_row *row = reader->row;
	const struct wkl_stat_field *last = reader->next;
	struct wkl_stat_figure cpus;

	row->aggregation = aggregation_of(*last);
	if (!row->aggregation) {
		row->aggregation = WKL_AGGREGATE_THREAD;
		if (!(last = end_of_thread(reader->next, reader->end)))
			return false;
	}
	row->scope = joined(reader->next, last);
	reader->next = last + 1;
	if (row->aggregation < WKL_AGGREGATE_CORE)
		return true;
	if (reader->next == reader->end ||
	    !wkl_stat_read_figure(*reader->next++, reader->dialect->decimal_mark, &cpus) ||
	    cpus.value > UINT16_MAX)
		return false;
	row->count.cpus = (uint32_t)cpus.value;
	return true;
}

static bool lacks_closing_slash(struct wkl_stat_field name)
{
	size_t slashes = 0;

	for (size_t i = 0; i < name.size; i++)
		slashes += name.text[i] == '/';
	return slashes == 1;
}

static bool is_name(struct wkl_stat_field field)
{
	for (size_t i = 0; i < field.size && (g_ascii_isalnum(*field.text) || *field.text == '_');
	     i++)
		if (g_ascii_isalpha(field.text[i]))
			return true;
	return false;
}

/* Two words after the value are a unit and an event, or an event and a cgroup. */
static bool is_unit(struct wkl_stat_field word, struct wkl_stat_field next, bool splits_names)
{
	static const char *const units[] = { "msec", "ns", "Joules", "MiB", "Bytes", "Watts" };

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (wkl_stat_field_is(word, units[i]))
			return true;
	if (!splits_names && wkl_stat_is_known_event(next) && !wkl_stat_is_known_event(word))
		return true;
	for (size_t i = 0; i < word.size; i++)
		if (!g_ascii_isalpha(word.text[i]) && word.text[i] != '%')
			return false;
	return !splits_names && !wkl_stat_is_known_event(word) && !wkl_stat_field_is(word, "cs") &&
	       !wkl_stat_field_is(word, "faults") && !wkl_stat_field_is(word, "migrations") &&
	       !wkl_stat_field_is(word, "slots");
}

static bool read_names(struct reader *reader)
{
	const char *separator = reader->dialect->separator;
	bool splits_names = *separator && !separator[1] && strchr(":-_./", *separator);
	struct wkl_stat_row *row = reader->row;

	if (!has_word(reader))
		return false;

	const struct wkl_stat_field *first = reader->next++;

	if (has_word(reader) && is_name(*reader->next) &&
	    is_unit(*first, *reader->next, splits_names)) {
		row->unit = *first;
		first = reader->next++;
	}
	row->event = *first;
	while (reader->next < reader->end &&
	       (splits_names ? has_word(reader)
			     : *reader->next->text == '[' ||
				       (lacks_closing_slash(row->event) &&
					memchr(row->event.text, '=', row->event.size))))
		row->event = joined(first, reader->next++);
	// Where perf 3.14 to 4.18 put the clocks' unit.
	if (has_word(reader) && wkl_stat_field_is(*reader->next, "(msec)"))
		reader->next++;
	if (has_word(reader))
		row->cgroup = *reader->next++;
	return is_name(row->event);
}

/* Whether @p fields, after the event, start with a running time and a percentage in two parts. */
static bool has_split_numbers(const struct wkl_stat_field *fields, size_t count, bool has_label)
{
	if (count >= 2 && fields[1].text[fields[1].size - 1] == '%' && is_digits(fields[0]))
		return true;
	return count >= 3U + has_label && is_digits(fields[1]) && fields[1].size <= 3 &&
	       is_digits(fields[2]) && fields[2].size == 2;
}

static bool take_figure(struct reader *reader, bool is_split, struct wkl_stat_figure *figure)
{
	const struct wkl_stat_field *first = reader->next;

	if (count_numerics(first, reader->end) < 1U + is_split)
		return false;
	reader->next += 1 + is_split;

	struct wkl_stat_field field = joined(first, reader->next - 1);

	// A spreadsheet leaves a percentage alone if it took that for text.
	return wkl_stat_read_figure(field, reader->dialect->decimal_mark, figure) ||
	       (field.text[field.size - 1] == '%' && wkl_stat_read_figure(field, '.', figure));
}

static bool is_percentage_next(const struct reader *reader)
{
	const struct wkl_stat_field *last = reader->next + reader->split_numbers;

	return last < reader->end && last->text[last->size - 1] == '%' && is_numeric(*last);
}

static void read_metric(struct reader *reader, char decimal_mark)
{
	size_t parts = count_numerics(reader->next, reader->end);
	const struct wkl_stat_field *label = reader->next + parts;

	if (!parts || label == reader->end ||
	    !wkl_stat_read_figure(joined(reader->next, label - 1), decimal_mark,
				  &reader->row->metric))
		return;
	// A spreadsheet drops the zeros at the end.
	if (wkl_stat_field_starts(*label, "CPUs"))
		reader->row->cpus_decimals = MAX(
			reader->row->metric.decimals,
			wkl_stat_field_starts(joined(label, reader->end - 1), "CPUs utilized") ? 3
											       : 1);
	reader->row->evidence++;
}

static void read_separated_metric(struct reader *reader)
{
	size_t parts = count_numerics(reader->next, reader->end);

	read_metric(reader, reader->dialect->decimal_mark);
	// A minus sign or "nan" makes a word of the value.
	if (parts <= 1 && reader->end - reader->next == 2)
		wkl_stat_take_metric(reader->row, reader->next[0], reader->next[1],
				     reader->dialect->decimal_mark);
}

/* Where the running time or the share is missing, the empty cell tells which. */
static bool read_half_of_running(struct reader *reader)
{
	const struct wkl_stat_field *number = reader->next;
	const struct wkl_stat_dialect *dialect = reader->dialect;
	size_t numerics = count_numerics(number, reader->end);
	bool has_metric = numerics == 2 && number + 2 < reader->end &&
			  !wkl_stat_has_empty_cell_after(number + 1, dialect);
	struct wkl_stat_figure figure;

	// Between spaces, an empty cell looks like padding.
	if (*dialect->separator == ' ' || (numerics != 1 && !has_metric) ||
	    !wkl_stat_read_figure(*number, dialect->decimal_mark, &figure))
		return false;
	if (wkl_stat_has_empty_cell_after(number - 1, dialect) && figure.value <= 100)
		reader->row->count.running_percent = figure.value;
	else if (has_metric && wkl_stat_has_empty_cell_after(number, dialect))
		reader->row->count.running_ns = figure.value;
	else
		return false;
	reader->next++;
	return true;
}

static bool read_tail(struct reader *reader)
{
	struct wkl_stat_row *row = reader->row;
	size_t numerics = count_numerics(reader->next, reader->end);
	bool has_label = reader->next + numerics < reader->end;
	struct wkl_stat_figure variance = { NAN }, running, percent;

	if (numerics > MAX_TAIL)
		return false;
	reader->split_numbers = !strcmp(reader->dialect->separator, ",") &&
				reader->dialect->decimal_mark == ',' &&
				has_split_numbers(reader->next, numerics, has_label);
	if (is_percentage_next(reader)) {
		take_figure(reader, reader->split_numbers, &variance);
	} else if (!reader->split_numbers && numerics == 3U + has_label &&
		   *reader->next->text == '0') {
		// A spreadsheet has turned the percentage into a fraction.
		take_figure(reader, false, &variance);
		variance.value *= 100;
	}
	row->count.variance = variance.value;
	if (reader->next == reader->end)
		return true;
	if (read_half_of_running(reader)) {
		read_separated_metric(reader);
		return true;
	}
	if (!take_figure(reader, false, &running) ||
	    !take_figure(reader, reader->split_numbers, &percent) || percent.value > 100 ||
	    running.value != floor(running.value))
		return false;
	row->count.running_ns = running.value;
	row->count.running_percent = percent.value;
	row->rounded_running = running.is_rounded;
	row->percent_has_decimals = percent.decimals;
	row->evidence += 2 + reader->split_numbers;
	// Where perf's manual puts it.
	if (is_percentage_next(reader) && take_figure(reader, reader->split_numbers, &variance))
		row->count.variance = variance.value;
	read_separated_metric(reader);
	return true;
}

/* Reads all but the time from the value on. Sets @p before to a number that precedes the value. */
static bool read_count(struct reader *reader, const struct wkl_stat_field **before)
{
	const struct wkl_stat_field *first = reader->next;
	size_t numerics = count_numerics(first, reader->end);
	struct wkl_stat_row *row = reader->row;

	reader->next += numerics;
	if (!numerics || !read_names(reader) ||
	    !(*reader->dialect->separator ? read_tail(reader) : reader->next == reader->end))
		return false;

	const struct wkl_stat_field *last = first + numerics - 1;
	const struct wkl_stat_field *value =
		last - (reader->split_numbers && last > first && is_digits(last[-1]));

	*before = value > first ? first : NULL;
	if (value > first + 1 ||
	    !wkl_stat_read_value(joined(value, last), reader->dialect->decimal_mark, row))
		return false;
	// Events come whole, so that mark is between thousands.
	return row->decimals != 3 || row->unit.size ||
	       row->count.value == floor(row->count.value) ||
	       wkl_stat_field_find(row->event, "clock");
}

static bool read_time(struct wkl_stat_field field, struct wkl_stat_row *row)
{
	row->evidence += has_nine_decimals(field);
	return wkl_stat_read_time(field, &row->time);
}

static bool read_scoped(struct reader reader)
{
	const struct wkl_stat_field *stray;

	*reader.row = WKL_STAT_EMPTY_ROW;
	return read_scope(&reader) && read_count(&reader, &stray) && !stray;
}

static bool read_fields(const struct wkl_stat_fields *fields,
			const struct wkl_stat_dialect *dialect, struct wkl_stat_row *row)
{
	const struct wkl_stat_field *first = fields->items, *end = first + fields->count, *time;

	first += first < end && wkl_stat_field_is(*first, "summary");
	if (end - first < 2)
		return false;

	struct reader reader = { dialect, first, end, row };

	// A whole number before a thread is more likely part of its name than a time.
	if (is_numeric(*first) && read_scoped((struct reader){ dialect, first + 1, end, row }) &&
	    (row->aggregation != WKL_AGGREGATE_THREAD || !is_digits(*first)))
		return read_time(*first, row);
	if (read_scoped(reader))
		return true;
	*row = WKL_STAT_EMPTY_ROW;
	return read_count(&reader, &time) && (!time || read_time(*time, row));
}

size_t wkl_stat_read_lead(const struct wkl_stat_fields *fields,
			  const struct wkl_stat_dialect *dialect, struct wkl_stat_row *row)
{
	const struct wkl_stat_field *first = fields->items, *end = first + fields->count;

	if (first < end && (wkl_stat_field_is(*first, "summary") ||
			    (has_nine_decimals(*first) && read_time(*first, row))))
		first++;

	struct reader reader = { .dialect = dialect, .next = first, .end = end, .row = row };

	if (first < end && aggregation_of(*first) && read_scope(&reader))
		return reader.next - fields->items;
	for (const struct wkl_stat_field *last = first;
	     last < end && last->text - first->text <= LONGEST_COMM; last++) {
		if (!ends_with_tid(*last))
			continue;
		row->aggregation = WKL_AGGREGATE_THREAD;
		row->scope = joined(first, last);
		return last + 1 - fields->items;
	}
	return first - fields->items;
}

static struct wkl_stat_field from(struct wkl_stat_field line, const char *start)
{
	return (struct wkl_stat_field){ start, line.text + line.size - start };
}

/* The first number in @p text, if a percent sign follows it. */
static double first_percentage(struct wkl_stat_field text, char decimal_mark)
{
	const char *sign = memchr(text.text, '%', text.size), *start = text.text;
	struct wkl_stat_figure figure = { NAN };

	while (sign && start < sign && !g_ascii_isdigit(*start))
		start++;
	if (sign)
		wkl_stat_read_figure((struct wkl_stat_field){ start, sign - start }, decimal_mark,
				     &figure);
	return figure.value;
}

double wkl_stat_read_variance(struct wkl_stat_field line, char decimal_mark)
{
	const char *start = wkl_stat_field_find(line, "( +-");

	return start ? first_percentage(from(line, start), decimal_mark) : NAN;
}

double wkl_stat_cut_running_percent(struct wkl_stat_field *line, char decimal_mark)
{
	struct wkl_stat_field end = from(*line, line->text + line->size - MIN(line->size, 2));
	const char *start = NULL;

	if (wkl_stat_field_is(end, "%)") || wkl_stat_field_is(end, "%]"))
		start = memrchr(line->text, end.text[1] == ')' ? '(' : '[', line->size);
	if (!start)
		return 100;

	double percent = first_percentage(from(*line, start), decimal_mark);

	line->size = start - line->text;
	return percent;
}

static bool read_text_row(struct wkl_stat_field line, const struct wkl_stat_dialect *dialect,
			  struct wkl_stat_row *row)
{
	double percent = wkl_stat_cut_running_percent(&line, dialect->decimal_mark);
	double variance = wkl_stat_read_variance(line, dialect->decimal_mark);
	const char *metric = wkl_stat_field_find(line, " # "),
		   *names_end = metric ?: wkl_stat_field_find(line, "( +-");
	struct wkl_stat_fields fields;

	wkl_stat_split((struct wkl_stat_field){ line.text, names_end
								   ? (size_t)(names_end - line.text)
								   : line.size },
		       "", &fields);
	if (!(percent <= 100) || !read_fields(&fields, dialect, row))
		return false;
	row->count.running_percent = percent;
	row->count.variance = variance;
	if (metric) {
		wkl_stat_take_text_metrics(row, line, dialect->decimal_mark);
		wkl_stat_split(from(line, metric + strlen(" # ")), "", &fields);
		read_metric(
			&(struct reader){ dialect, fields.items, fields.items + fields.count, row },
			dialect->decimal_mark);
	}
	return true;
}

bool wkl_stat_read_row(struct wkl_stat_field line, const struct wkl_stat_dialect *dialect,
		       struct wkl_stat_row *row)
{
	struct wkl_stat_fields fields;

	if (!*dialect->separator)
		return read_text_row(line, dialect, row);
	wkl_stat_split(line, dialect->separator, &fields);
	return read_fields(&fields, dialect, row);
}

bool wkl_stat_starts_with_time(struct wkl_stat_field line)
{
	struct wkl_stat_fields fields;

	wkl_stat_split(line, "", &fields);
	return fields.count && has_nine_decimals(fields.items[0]);
}

bool wkl_stat_resembles_row(struct wkl_stat_field line, const struct wkl_stat_dialect *dialect)
{
	struct wkl_stat_fields fields;

	if (wkl_stat_field_find(line, "perf stat"))
		return false;
	wkl_stat_split(line, dialect->separator, &fields);

	const struct wkl_stat_field *first = fields.items, *end = first + fields.count;

	for (const struct wkl_stat_field *field = first; field < end; field++) {
		const struct wkl_stat_field *before = field - (field > first);

		if (!*dialect->separator && wkl_stat_field_is(*field, "#"))
			return false;
		if (*dialect->separator && is_name(*field) && field > first &&
		    !aggregation_of(*field) && !ends_with_tid(*field) &&
		    count_numerics(field + 1, end) >= 2 && is_digits(field[1]) &&
		    matches(field[2], "#.#"))
			return true;
		// A count and its running time, with the event's cell empty.
		if (*dialect->separator && count_numerics(field, end) >= 3 && is_digits(field[1]) &&
		    wkl_stat_field_is(field[2], "100.00") &&
		    wkl_stat_has_empty_cell_after(field, dialect))
			return true;
		if (wkl_stat_is_known_event(*field) &&
		    (g_ascii_isdigit(*before->text) || wkl_stat_field_is(*before, "msec") ||
		     has_nine_decimals(*first) ||
		     (*dialect->separator && count_numerics(field + 1, end) >= 2)))
			return true;
	}
	return false;
}
