/* wakeline report: where the samples fell. */

#include "commands/report/report.h"

#include "report/rates.h"

#include <linux/perf_event.h>

#define DEFAULT_SORT "comm,dso,symbol"

static struct wkl_error *parse_keys(const char *list, struct wkl_samples *samples)
{
	static const struct {
		const char *name;
		enum wkl_sort_key key;
	} names[] = { { "comm", WKL_SORT_COMM },     { "dso", WKL_SORT_DSO },
		      { "symbol", WKL_SORT_SYMBOL }, { "sym", WKL_SORT_SYMBOL },
		      { "cpu", WKL_SORT_CPU },	     { "tid", WKL_SORT_TID },
		      { "pid", WKL_SORT_PID } };
	g_auto(GStrv) words = g_strsplit(list && *list ? list : DEFAULT_SORT, ",", 0);

	for (char **word = words; *word; word++) {
		size_t i = 0;

		while (i < G_N_ELEMENTS(names) && strcmp(names[i].name, g_strstrip(*word)) != 0)
			i++;
		if (i == G_N_ELEMENTS(names))
			return wkl_error_usage("--sort: '%s' is no key; choose from comm, dso, "
					       "symbol, cpu, tid and pid",
					       *word);
		if (!samples->sorts_by[names[i].key])
			samples->keys[samples->key_count++] = names[i].key;
		samples->sorts_by[names[i].key] = true;
	}
	return NULL;
}

static void samples_clear(struct wkl_samples *samples)
{
	wkl_sink_abandon(samples->run->sink);
	WKL_FOR_EACH (group, &samples->groups)
		wkl_array_clear(&group->members);
	wkl_array_clear(&samples->groups);
	wkl_sample_rows_clear(&samples->rows);
	wkl_texts_clear(&samples->dso_names);
	wkl_texts_clear(&samples->stand_in_names);
	g_clear_pointer(&samples->meter, wkl_frequency_meter_free);
	g_clear_pointer(&samples->model, wkl_model_free);
	g_clear_pointer(&samples->namer, wkl_namer_free);
}

static bool has_only_tracepoints(const struct wkl_samples *samples)
{
	struct wkl_event_type **types = samples->run->trace->source->types.items;

	WKL_FOR_EACH (group, &samples->groups)
		for (size_t i = 0; group->has_samples && i < group->members.count; i++)
			if (types[group->members.items[i]]->counter.type != PERF_TYPE_TRACEPOINT)
				return false;
	return true;
}

static void give_notes(const struct wkl_samples *samples)
{
	const struct wkl_run *run = samples->run;
	bool knows_cpu = false;

	wkl_run_give_notes(run, wkl_namer_notes(samples->namer));
	WKL_FOR_EACH (row, &samples->rows.list)
		knows_cpu |= row->key.cpu != WKL_NO_ID;
	if (!samples->rows.list.count)
		wkl_run_note_empty_selection(run);
	else if (!knows_cpu)
		wkl_run_note(run,
			     "%s does not show CPUs; record them with 'perf record --sample-cpu'",
			     wkl_run_trace_name(run));
	if (samples->rows.list.count && !samples->options->events && has_only_tracepoints(samples))
		wkl_run_note(run, "these samples count tracepoints, not CPU time; for a profile, "
				  "record with 'wakeline record' or 'perf record'");
	if (samples->meter)
		wkl_run_note_rates(run, samples->meter, WKL_NO_MHZ);
	else if (samples->options->frequency)
		wkl_run_note(run,
			     "%s has no counters that give a frequency; record them with 'wakeline "
			     "record --perf-freq', or perf record -e "
			     "'{cycles,ref-cycles,msr/tsc/,msr/aperf/,msr/mperf/}:S'",
			     wkl_run_trace_name(run));
}

static struct wkl_error *run_samples(struct wkl_run *run)
{
	WKL_AUTO_CLEAR(samples)
	struct wkl_samples samples = { .run = run, .options = run->request->options };

	WKL_TRY(parse_keys(samples.options->sort, &samples));
	WKL_TRY(wkl_namer_new(&run->request->common.symbols, &samples.namer));
	WKL_TRY(wkl_run_open(run));
	if (samples.options->frequency)
		WKL_TRY(wkl_run_new_meter(run, run->trace, &samples.meter));
	WKL_TRY(wkl_samples_tally(&samples));
	WKL_TRY(wkl_samples_write(&samples));
	give_notes(&samples);
	return NULL;
}

static bool may_have_samples(const struct wkl_trace *trace)
{
	WKL_FOR_EACH (type, &trace->source->types)
		if ((*type)->counter.has_ip && (*type)->recorded)
			return true;
	return false;
}

#define OPTION(member) offsetof(struct wkl_samples_options, member)

static const struct wkl_option options[] = {
	{ "sort", WKL_OPTION_LIST, OPTION(sort), "KEYS",
	  "a row for each comm, dso, symbol, cpu, tid or pid (default: " DEFAULT_SORT ")", 's' },
	{ "event", WKL_OPTION_LIST, OPTION(events), "NAMES",
	  "only these events and their groups: names or globs, separated by commas", 'e' },
	{ "group", WKL_OPTION_FLAG, OPTION(one_group), NULL,
	  "put the events side by side, although they were not recorded as a group" },
	{ "metric", WKL_OPTION_LINES, OPTION(metrics), "NAME=EXPRESSION",
	  "add a column, such as 'cpi=cycles/instructions'; may be repeated" },
	{ "top", WKL_OPTION_COUNT, OPTION(top), "N", "only the first N rows of each event" },
	{ "perf-freq", WKL_OPTION_FLAG, OPTION(frequency), NULL,
	  "add FREQ MHz, CPU% and CORE_BUSY%" },
	{ "show-freq-perf", WKL_OPTION_FLAG, OPTION(frequency), NULL, "the same" },
	{ "stdio", WKL_OPTION_FLAG, OPTION(unused), NULL, "as in perf, and always so" },
	{ "no-children", WKL_OPTION_FLAG, OPTION(unused), NULL, "likewise" },
	{ "show-nr-samples", WKL_OPTION_FLAG, OPTION(unused), NULL, "likewise", 'n' },
	{ 0 },
};

const struct wkl_report wkl_samples_report = {
	.name = "report",
	.summary = "samples by command, library and function, with their counters",
	.description = "Adds up the samples of 'perf record', with a column for each member and "
		       "metric of a group. With -D it is 'wakeline dump'.",
	WKL_REPORT_OPTIONS(options, wkl_samples_options),
	.can_be_narrowed = true,
	.selects = "samples",
	.names_addresses = true,
	.shows_frequency = true,
	.suits = may_have_samples,
	.run = run_samples,
};
