/*
 * The metrics that perf printed, and the lines that hold nothing else:
 *
 *     [time] [scope] [group]  # value label [( +- variance% )] [(running%)]
 *     [time,][scope,],,,,value,label
 *     [time,][scope,],running-ns,running%,,,,group
 *
 * Top-down and -M metrics depend on the CPU's model, so they are kept as perf states them.
 */

#include "counts/saved/rows.h"

#include <math.h>

#define METRIC_MARK " # "
#define MAX_DECIMALS 3
/* The value, unit and event. */
#define COUNT_CELLS 3

/* Whether the counts give this metric, by the end of its label in any version of perf. */
static bool is_worked_out(struct wkl_stat_field label)
{
	// clang-format off
	static const char *const endings[] = {
		"/sec", "CPUs utilized", "GHz", " per cycle", " per insn", "cycles idle", "CPUs",
		"transactional cycles", "aborted cycles", "/ transaction", "/ elision",
		"FREQ MHz", "Avg_MHz", "Bzy_MHz", "Busy%",
		"CPUs_utilized", "cs_per_second", "migrations_per_second", "page_faults_per_second",
		"cycles_frequency", "branch_frequency", "insn_per_cycle", "end_cycles_idle",
		"stalled_cycles_per_instruction", "branch_miss_rate", "l1d_miss_rate",
		"l1i_miss_rate", "llc_miss_rate", "tlb_miss_rate",
	};
	// clang-format on

	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
		size_t size = strlen(endings[i]);

		if (size <= label.size && !memcmp(label.text + label.size - size, endings[i], size))
			return true;
	}
	return wkl_stat_field_starts(label, "of all ");
}

static struct wkl_stat_field between(const char *start, const char *end)
{
	while (start < end && *start == ' ')
		start++;
	while (start < end && end[-1] == ' ')
		end--;
	return (struct wkl_stat_field){ start, end - start };
}

static const char *end_of(struct wkl_stat_field field)
{
	return field.text + field.size;
}

bool wkl_stat_take_metric(struct wkl_stat_row *row, struct wkl_stat_field value,
			  struct wkl_stat_field label, char decimal_mark)
{
	bool is_negative = wkl_stat_field_starts(value, "-");
	struct wkl_stat_field digits = { value.text + is_negative, value.size - is_negative };
	struct wkl_stat_figure figure;

	if (!label.size ||
	    (!wkl_stat_read_figure(digits, decimal_mark, &figure) && digits.size &&
	     !wkl_stat_field_starts(digits, "nan") && !wkl_stat_field_starts(digits, "inf")))
		return false;
	if (wkl_stat_field_starts(label, "% ")) {
		figure.is_percent = true;
		label = between(label.text + 1, end_of(label));
	}
	if (is_worked_out(label) || row->stated_count == G_N_ELEMENTS(row->stated))
		return true;
	row->stated[row->stated_count].label = label;
	row->stated[row->stated_count++].metric = (struct wkl_stated_metric){
		.value = is_negative ? -figure.value : figure.value,
		.decimals = MIN(figure.decimals, MAX_DECIMALS),
		.percent = figure.is_percent,
	};
	return true;
}

bool wkl_stat_take_text_metrics(struct wkl_stat_row *row, struct wkl_stat_field line,
				char decimal_mark)
{
	const char *end = wkl_stat_field_find(line, "( +-") ?: end_of(line);
	const char *mark = wkl_stat_field_find(line, METRIC_MARK);
	bool any = false;

	while (mark && mark + strlen(METRIC_MARK) < end) {
		struct wkl_stat_field rest = between(mark + strlen(METRIC_MARK), end);
		const char *gap = wkl_stat_field_find(rest, " ");

		mark = wkl_stat_field_find(rest, METRIC_MARK);
		any |= gap && gap < (mark ?: end) &&
		       wkl_stat_take_metric(row, between(rest.text, gap), between(gap, mark ?: end),
					    decimal_mark);
	}
	return any;
}

/* "TopdownL1", or "TopdownL1 (cpu_core)". */
static bool take_group(struct wkl_stat_row *row, struct wkl_stat_field name)
{
	const char *gap = wkl_stat_field_find(name, " ");

	if (!g_ascii_isalpha(*name.text) || wkl_stat_is_known_event(name) ||
	    (gap && (gap[1] != '(' || end_of(name)[-1] != ')')))
		return false;
	row->event = name;
	row->count.state = WKL_COUNT_METRICS_ONLY;
	return true;
}

static bool read_text_line(struct wkl_stat_field line, const struct wkl_stat_dialect *dialect,
			   struct wkl_stat_row *row)
{
	size_t whole_size = line.size;
	double percent = wkl_stat_cut_running_percent(&line, dialect->decimal_mark);
	const char *names_end = wkl_stat_field_find(line, METRIC_MARK)
					?: wkl_stat_field_find(line, "( +-")
					?: end_of(line);
	struct wkl_stat_fields fields;

	wkl_stat_split(between(line.text, names_end), "", &fields);

	size_t lead = wkl_stat_read_lead(&fields, dialect, row);

	if (lead < fields.count && !take_group(row, between(fields.items[lead].text, names_end)))
		return false;

	bool has_metrics = wkl_stat_take_text_metrics(row, line, dialect->decimal_mark);

	row->count.variance = wkl_stat_read_variance(line, dialect->decimal_mark);
	row->count.running_percent = percent;
	if (!(percent <= 100))
		return false;
	if (lead < fields.count)
		return has_metrics;
	return has_metrics || !isnan(row->count.variance) || line.size < whole_size;
}

/* From @p first to @p name: [variance%] [running-ns] running%. */
static bool read_separated_group(const struct wkl_stat_field *first,
				 const struct wkl_stat_field *name, char decimal_mark,
				 struct wkl_stat_row *row)
{
	struct wkl_stat_figure figure;

	for (const struct wkl_stat_field *field = first; field < name; field++) {
		if (!wkl_stat_read_figure(*field, decimal_mark, &figure))
			return false;
		if (figure.is_percent)
			row->count.variance = figure.value;
		else if (figure.value > 100 && isnan(row->count.running_ns))
			row->count.running_ns = figure.value;
		else if (isnan(row->count.running_percent))
			row->count.running_percent = figure.value;
	}
	return row->count.running_percent <= 100 && take_group(row, *name);
}

static bool read_separated_line(struct wkl_stat_field line, const struct wkl_stat_dialect *dialect,
				struct wkl_stat_row *row)
{
	struct wkl_stat_fields fields;

	wkl_stat_split(line, dialect->separator, &fields);

	size_t lead = wkl_stat_read_lead(&fields, dialect, row);
	const struct wkl_stat_field *first = fields.items + lead;

	if (lead == fields.count)
		return false;

	const struct wkl_stat_field *last = fields.items + fields.count - 1;
	size_t empty_cells =
		lead ? wkl_stat_count_separators(end_of(first[-1]), first->text, dialect) - 1
		     : wkl_stat_count_separators(line.text, first->text, dialect);

	if (!empty_cells)
		return false;
	if (first == last)
		return wkl_stat_field_starts(*last, "% ") &&
		       wkl_stat_take_metric(row, (struct wkl_stat_field){ .text = "" }, *last,
					    dialect->decimal_mark);
	if (wkl_stat_has_empty_cell_after(last - 1, dialect))
		return read_separated_group(first, last, dialect->decimal_mark, row);
	return first + 1 == last && empty_cells >= COUNT_CELLS &&
	       wkl_stat_take_metric(row, *first, *last, dialect->decimal_mark);
}

bool wkl_stat_read_metric_line(struct wkl_stat_field line, const struct wkl_stat_dialect *dialect,
			       struct wkl_stat_row *row)
{
	*row = WKL_STAT_EMPTY_ROW;
	return *dialect->separator ? read_separated_line(line, dialect, row)
				   : read_text_line(line, dialect, row);
}
