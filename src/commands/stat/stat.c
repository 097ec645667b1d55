#include "commands/stat/options.h"

#include "base/number.h"
#include "commands/stat/view.h"
#include "counts/frequency.h"
#include "counts/saved/stat.h"
#include "counts/summary.h"

#define PAGE_BYTES 65536
#define OPTION(member) offsetof(struct wkl_stat_options, member)
#define PER(unit) WKL_OPTION_FLAG, OPTION(per[WKL_AGGREGATE_##unit]), NULL

static const struct wkl_option options[] = {
	{ "no-aggr", PER(CPU), "a count for each CPU", 'A' },
	{ "per-thread", PER(THREAD), "a count for each thread" },
	{ "per-core", PER(CORE), "a count for each core" },
	{ "per-cluster", PER(CLUSTER), "a count for each cluster of cores" },
	{ "per-cache", PER(CACHE), "a count for each last-level cache" },
	{ "per-die", PER(DIE), "a count for each die" },
	{ "per-socket", PER(SOCKET), "a count for each socket" },
	{ "per-node", PER(NODE), "a count for each NUMA node" },
	{ "metric", WKL_OPTION_LINES, OPTION(metrics), "NAME=EXPRESSION",
	  "add a metric, such as 'cpi=cycles/instructions'; may be repeated" },
	{ "metric-only", WKL_OPTION_FLAG, OPTION(metric_only), NULL,
	  "show the metrics without the counts" },
	{ "no-scale", WKL_OPTION_FLAG, OPTION(unscaled), NULL,
	  "do not scale up a count that was taken for only part of the time" },
	{ "summary", WKL_OPTION_FLAG, OPTION(summary), NULL, "after intervals, give their sum" },
	{ "field-separator", WKL_OPTION_TEXT, OPTION(separator), "SEP",
	  "perf's CSV layout, with this separator", 'x' },
	{ "no-csv-summary", WKL_OPTION_FLAG, OPTION(no_csv_summary), NULL,
	  "with -x, leave out the word 'summary'" },
	{ "json-output", WKL_OPTION_FLAG, OPTION(json), NULL, "perf's JSON layout", 'j' },
	{ "no-big-num", WKL_OPTION_FLAG, OPTION(no_big_numbers), NULL,
	  "no commas between thousands" },
	{ 0 },
};

struct printer {
	struct wkl_count_consumer consumer;
	struct wkl_stat_view view;
	const struct wkl_stat_layout *layout;
	/** NAN unless --base-freq gives it. */
	double given_hz;
	/** The place of msr/tsc/ among the counters, and of its clock; or -1. */
	int tsc, tsc_clock;
	/** For each counter, and one more: the place of its first metric. */
	WKL_ARRAY(size_t) first_metric;
	/** Of one scope, by counter and by metric; NAN between uses. */
	WKL_ARRAY(double) counts, row;
	/** Those of the frame's lines. */
	WKL_ARRAY(double) values;
	struct wkl_interval_sum summary;
	bool told_rate;
};

enum wkl_aggregation wkl_stat_aggregation(const struct wkl_stat_options *given)
{
	for (int aggregation = 1; aggregation < WKL_AGGREGATIONS; aggregation++)
		if (given->per[aggregation])
			return aggregation;
	return WKL_AGGREGATE_ALL;
}

static struct wkl_error *write_page(struct wkl_stat_view *view, size_t at_least)
{
	size_t size = view->page->len;

	if (!size || size < at_least)
		return NULL;

	struct wkl_error *error =
		wkl_output_write(view->run->request->output, view->page->str, size);

	g_string_truncate(view->page, 0);
	return error;
}

static void clear_series(struct printer *printer)
{
	wkl_metrics_clear(&printer->view.metrics);
	g_clear_pointer(&printer->view.headings, g_ptr_array_unref);
	wkl_array_clear(&printer->first_metric);
	wkl_array_clear(&printer->counts);
	wkl_array_clear(&printer->row);
	wkl_interval_sum_clear(&printer->summary);
}

static struct wkl_error *index_metrics(struct printer *printer)
{
	const struct wkl_metrics *metrics = &printer->view.metrics;

	for (size_t i = 0; i < metrics->bound.count; i++) {
		WKL_TRY_ALLOC(wkl_array_append(&printer->row, NAN));
		if ((size_t)metrics->bound.items[i].inputs[0] == printer->counts.count)
			WKL_TRY_ALLOC(wkl_array_append(&printer->first_metric, i) &&
				      wkl_array_append(&printer->counts, NAN));
	}
	WKL_TRY_ALLOC(wkl_array_append(&printer->first_metric, metrics->bound.count));
	return NULL;
}

static void suggest_rate(struct printer *printer)
{
	const struct wkl_count_series *series = printer->view.series;

	if (!isnan(printer->given_hz) || printer->tsc >= 0 || printer->layout != &wkl_stat_text)
		return;
	for (size_t i = 0; i < series->counter_count && !printer->told_rate; i++) {
		enum wkl_counter_kind kind = series->counters[i].kind;

		printer->told_rate = kind == WKL_COUNTER_REF_CYCLES || kind == WKL_COUNTER_MPERF;
		if (printer->told_rate)
			wkl_run_note(printer->view.run,
				     "for the CPU's speed while busy, give the rate of %s with "
				     "--base-freq, or count msr/tsc/ too",
				     series->counters[i].name);
	}
}

static struct wkl_error *begin_series(struct wkl_count_consumer *consumer,
				      const struct wkl_count_series *series)
{
	struct printer *printer = (struct printer *)consumer;
	struct wkl_stat_view *view = &printer->view;

	view->series = series;
	view->frames_before = 0;
	view->has_cgroups = false;
	printer->tsc = printer->tsc_clock = -1;
	for (size_t i = 0; i < series->counter_count; i++) {
		view->has_cgroups |= series->counters[i].cgroup != NULL;
		if (series->counters[i].kind == WKL_COUNTER_TSC && printer->tsc < 0)
			printer->tsc = (int)i;
	}
	if (printer->tsc >= 0)
		printer->tsc_clock =
			wkl_counter_partner(series->counters, series->counter_count,
					    &series->counters[printer->tsc], WKL_COUNTER_CLOCK);
	WKL_TRY(wkl_metrics_bind(&view->metrics, series->counters, series->counter_count,
				 view->options->metrics,
				 !isnan(printer->given_hz) || printer->tsc >= 0));
	WKL_TRY(index_metrics(printer));
	suggest_rate(printer);
	if (view->options->metric_only)
		wkl_stat_name_columns(view);
	if (!view->series_number++ && printer->layout == &wkl_stat_table)
		return wkl_stat_begin_table(view);
	return NULL;
}

/* perf's text has no running times, but CPUs are counted all the time. */
static double enabled_ns(const struct wkl_stat_view *view, const struct wkl_count *count)
{
	double enabled = wkl_count_enabled_ns(count);
	uint32_t cpus = view->series->aggregation == WKL_AGGREGATE_CPU ? 1 : count->cpus;

	return isnan(enabled) ? (double)view->frame->times.elapsed * cpus : enabled;
}

static double reference_hz(const struct printer *printer, const struct wkl_count *counts,
			   const struct wkl_count *end)
{
	for (; counts < end && isnan(printer->given_hz); counts++) {
		if ((int)counts->counter != printer->tsc)
			continue;

		double time = enabled_ns(&printer->view, counts);

		if (!(time > 0) && printer->tsc_clock >= 0)
			time = printer->counts.items[printer->tsc_clock];
		return time > 0 ? counts->value / time * WKL_SECOND : NAN;
	}
	return printer->given_hz;
}

static void tell_rate(struct printer *printer, double hz)
{
	const struct wkl_stat_view *view = &printer->view;

	printer->told_rate = true;
	// Live counts share standard error with notes, which would spoil them for a program.
	if (!view->options->count || printer->layout == &wkl_stat_text)
		wkl_run_note(view->run, "frequencies take the reference rate to be %.0f MHz, %s",
			     hz / 1e6,
			     isnan(printer->given_hz)
				     ? "the rate of the TSC; --base-freq gives another"
				     : "as --base-freq says");
}

/* Adds the lines of one scope. There is room for them. */
static void evaluate_scope(struct printer *printer, const struct wkl_count *counts,
			   const struct wkl_count *end)
{
	struct wkl_stat_view *view = &printer->view;
	int64_t elapsed = view->frame->times.elapsed;
	struct wkl_metric_basis basis = { elapsed == WKL_UNTIMED ? NAN : (double)elapsed };

	for (const struct wkl_count *count = counts; count < end; count++)
		printer->counts.items[count->counter] = count->value;
	basis.reference_hz = reference_hz(printer, counts, end);
	for (const struct wkl_count *count = counts; count < end; count++) {
		const size_t *first = &printer->first_metric.items[count->counter];
		double *values = printer->values.items + printer->values.count;
		struct wkl_stat_line line = { count, &view->series->counters[count->counter],
					      view->metrics.bound.items + first[0], values,
					      first[1] - first[0] };

		basis.enabled_ns = enabled_ns(view, count);
		basis.stated = count->stated;
		basis.stated_cpus = count->stated_cpus;
		for (size_t i = 0; i < line.metric_count; i++) {
			values[i] =
				wkl_metric_value(&line.metrics[i], printer->counts.items, &basis);
			if (!printer->told_rate && !isnan(values[i]) &&
			    wkl_metric_needs_reference(line.metrics[i].metric))
				tell_rate(printer, basis.reference_hz);
		}
		printer->values.count += line.metric_count;
		view->lines.items[view->lines.count++] = line;
	}
	for (const struct wkl_count *count = counts; count < end; count++)
		printer->counts.items[count->counter] = NAN;
}

static struct wkl_error *evaluate(struct printer *printer)
{
	const struct wkl_count_frame *frame = printer->view.frame;
	const size_t *first_metric = printer->first_metric.items;
	size_t value_count = 0;

	for (size_t i = 0; i < frame->count; i++)
		value_count += first_metric[frame->counts[i].counter + 1] -
			       first_metric[frame->counts[i].counter];
	printer->view.lines.count = printer->values.count = 0;
	WKL_TRY_ALLOC(wkl_array_reserve(&printer->view.lines, frame->count) &&
		      wkl_array_reserve(&printer->values, value_count));
	for (size_t start = 0, end = 0; start < frame->count; start = end) {
		while (end < frame->count && frame->counts[end].scope == frame->counts[start].scope)
			end++;
		evaluate_scope(printer, frame->counts + start, frame->counts + end);
	}
	return NULL;
}

WKL_DEFINE_ORDER(compare_by_counter, struct wkl_stat_line,
		 WKL_RISING(count->counter) ?: WKL_RISING(count->scope))

static struct wkl_error *print_lines(struct printer *printer)
{
	struct wkl_stat_view *view = &printer->view;

	// As in perf, an event's CPUs or threads stay together.
	if (view->series->aggregation && !wkl_stat_shows_cpus(view))
		wkl_array_sort(&view->lines, compare_by_counter);
	WKL_FOR_EACH (line, &view->lines) {
		printer->layout->line(view, line);
		WKL_TRY(write_page(view, PAGE_BYTES));
	}
	return NULL;
}

static struct wkl_error *print_metric_rows(struct printer *printer)
{
	struct wkl_stat_view *view = &printer->view;

	WKL_FOR_EACH (line, &view->lines) {
		memcpy(printer->row.items + (line->metrics - view->metrics.bound.items),
		       line->values, line->metric_count * sizeof(*line->values));
		if (line + 1 < view->lines.items + view->lines.count &&
		    line[1].count->scope == line->count->scope)
			continue;
		printer->layout->metric_row(view, line->count, printer->row.items);
		WKL_FOR_EACH (value, &printer->row)
			*value = NAN;
		WKL_TRY(write_page(view, PAGE_BYTES));
	}
	return NULL;
}

static struct wkl_error *print_frame(struct printer *printer, const struct wkl_count_frame *frame)
{
	struct wkl_stat_view *view = &printer->view;
	const struct wkl_stat_layout *layout = printer->layout;

	view->frame = frame;
	WKL_TRY(evaluate(printer));
	if (layout->start)
		layout->start(view);
	WKL_TRY(view->options->metric_only && layout->metric_row ? print_metric_rows(printer)
								 : print_lines(printer));
	if (layout->finish)
		layout->finish(view);
	view->frames_before++;
	view->frame = NULL;
	return wkl_sink_check(view->run->sink)
		       ?: write_page(view, view->options->count ? 0 : PAGE_BYTES);
}

static struct wkl_error *take_frame(struct wkl_count_consumer *consumer,
				    const struct wkl_count_frame *frame)
{
	struct printer *printer = (struct printer *)consumer;

	// A saved file may have a summary of its own.
	if (frame->time == WKL_UNTIMED)
		wkl_interval_sum_clear(&printer->summary);
	else if (printer->view.options->summary)
		WKL_TRY(wkl_interval_sum_add(&printer->summary, frame));
	return print_frame(printer, frame);
}

static struct wkl_error *end_series(struct wkl_count_consumer *consumer)
{
	struct printer *printer = (struct printer *)consumer;
	struct wkl_count_frame summary = wkl_interval_sum_finish(&printer->summary);

	if (summary.count)
		WKL_TRY(print_frame(printer, &summary));
	clear_series(printer);
	return NULL;
}

static struct wkl_error *print_all(struct wkl_run *run, struct printer *printer)
{
	const struct wkl_stat_options *given = printer->view.options;

	if (run->request->common.base_frequency)
		WKL_TRY(wkl_parse_base_frequency(run->request->common.base_frequency,
						 &printer->given_hz));
	if (given->count) {
		WKL_AUTO(wkl_tally) struct wkl_tally *tally = wkl_tally_new(&printer->consumer);

		WKL_TRY(given->count(given->context, tally));
	} else {
		const struct wkl_stat_request request = { run->request->path, run->request->pool,
							  wkl_stat_aggregation(given),
							  given->unscaled, &printer->consumer };

		WKL_TRY(wkl_stat_read(&request, &run->missing));
	}
	if (printer->layout == &wkl_stat_table && printer->view.series_number)
		return wkl_sink_end(run->sink);
	return write_page(&printer->view, 0);
}

static const struct wkl_stat_layout *choose_layout(const struct wkl_run *run)
{
	const struct wkl_stat_options *given = run->request->options;

	if (!run->sink->for_people)
		return &wkl_stat_table;
	if (given->separator)
		return &wkl_stat_separated;
	return given->json ? &wkl_stat_json : &wkl_stat_text;
}

static struct wkl_error *run_stat(struct wkl_run *run)
{
	g_autoptr(GString) page = g_string_new(NULL);
	struct printer printer = {
		.consumer = { begin_series, take_frame, end_series },
		.view = { .run = run, .options = run->request->options, .page = page },
		.layout = choose_layout(run),
		.given_hz = NAN,
	};
	struct wkl_error *error = print_all(run, &printer);

	clear_series(&printer);
	wkl_array_clear(&printer.view.lines);
	wkl_array_clear(&printer.values);
	return error;
}

static struct wkl_error *check(const struct wkl_request *request)
{
	const struct wkl_stat_options *given = request->options;
	int splits = 0;

	for (int aggregation = 1; aggregation < WKL_AGGREGATIONS; aggregation++)
		splits += given->per[aggregation];
	if (splits > 1)
		return wkl_error_usage("give only one of -A and the --per options");
	if (!!given->separator + given->json + !request->sink->for_people > 1)
		return wkl_error_usage("give only one of -x, -j and --format");
	if (given->separator && !*given->separator)
		return wkl_error_usage("-x needs a separator, such as a comma");
	if (wkl_request_has_several(request))
		return wkl_error_usage(
			"'stat' reads one file; to count a command, put -- before it");
	return NULL;
}

static bool holds_counts(const struct wkl_trace *trace)
{
	return trace->source->facts.holds_counts;
}

const struct wkl_report wkl_stat_report = {
	.name = "stat",
	.summary = "counters and the metrics that follow from them",
	.description = "Shows event counts with their metrics, such as instructions per cycle. It "
		       "counts a command, a process or whole CPUs live. Or it reads a file of "
		       "'perf stat record', or the text, CSV or JSON that perf stat "
		       "wrote, and works the metrics out from the counts.",
	WKL_REPORT_OPTIONS(options, wkl_stat_options),
	.shows_frequency = true,
	.reads_counts = true,
	.suits = holds_counts,
	.check = check,
	.run = run_stat,
};
