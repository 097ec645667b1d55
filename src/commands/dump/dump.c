/* wakeline dump: every event, decoded, in time order. */

#include "counts/deltas.h"
#include "report/choice.h"
#include "report/rates.h"

#include <math.h>

struct dump_options {
	char *events;
	bool all;
};

struct dump {
	struct wkl_run *run;
	struct wkl_model *model;
	struct wkl_choices choices;
	struct wkl_values values;
	struct wkl_texts names;
	/** By type: its name, or NULL if its events are only read for the names in them. */
	WKL_ARRAY(const struct wkl_text *) types;
	struct wkl_deltas deltas;
	struct wkl_frequency_meter *meter;
	/** What the latest sample counted. */
	const uint64_t *counts;
	struct wkl_frequency frequency;
	bool chose_any;
	/* The thread of the event at hand. */
	bool has_subject;
	uint32_t subject;
};

static const struct wkl_column columns[] = {
	WKL_HOST_COLUMN,
	{ "time_ns", "Time", WKL_COLUMN_TIME, 17 },
	{ "cpu", "CPU", WKL_COLUMN_INTEGER, 3 },
	{ "pid", "PID", WKL_COLUMN_INTEGER, 7, .expendable = 1 },
	{ "tid", "TID", WKL_COLUMN_INTEGER, 7 },
	{ "comm", "Comm", WKL_COLUMN_TEXT, 16, true },
	{ "event", "Event", WKL_COLUMN_TEXT, 20, true },
	{ "fields", "Fields", WKL_COLUMN_VALUES, 0, true },
};

static void dump_clear(struct dump *dump)
{
	wkl_sink_abandon(dump->run->sink);
	g_clear_pointer(&dump->model, wkl_model_free);
	wkl_choices_clear(&dump->choices);
	wkl_array_clear(&dump->values.list);
	wkl_texts_clear(&dump->names);
	wkl_array_clear(&dump->types);
	wkl_deltas_clear(&dump->deltas);
	g_clear_pointer(&dump->meter, wkl_frequency_meter_free);
}

static bool take_counts(struct dump *dump, const struct wkl_event *event)
{
	dump->counts = wkl_deltas_take(&dump->deltas, event->sample);
	return dump->counts &&
	       (!dump->meter ||
		wkl_frequency_meter_take(dump->meter, event, dump->counts, &dump->frequency));
}

/* The counters are not read at one instant, so a fraction would mean nothing. */
static void add_rounded(struct wkl_values *values, const char *name, double value)
{
	if (!isnan(value))
		wkl_values_add_real(values, name, round(value));
}

static void describe_frequency(struct dump *dump, const struct wkl_event_type *type)
{
	const struct wkl_frequency *frequency = &dump->frequency;
	double hz = wkl_frequency_meter_rate(dump->meter, type->input).hz;

	add_rounded(&dump->values, "freq_mhz", wkl_frequency_mhz(frequency, hz));
	add_rounded(&dump->values, "cpu_pct", wkl_frequency_cpu_percent(frequency));
	add_rounded(&dump->values, "core_busy_pct", wkl_frequency_core_busy_percent(frequency));
}

/* The values of a sample die with its batch, but the sink's must outlive it. */
static void copy_values(struct wkl_values *values, const struct wkl_value *value)
{
	for (size_t depth = 1; (depth += wkl_value_opens(value) - (value->kind == WKL_VALUE_CLOSE));
	     value++) {
		if (value->kind == WKL_VALUE_BYTES)
			wkl_values_add_bytes(values, value->name, value->bytes, value->size);
		else if (value->kind == WKL_VALUE_TEXT)
			wkl_values_add_text(values, value->name, value->bytes, value->size);
		else
			wkl_values_add(values, value->name, value->kind, value->number);
	}
}

static void describe_sample(struct dump *dump, const struct wkl_event_type *type,
			    const struct wkl_sample *sample)
{
	struct wkl_values *values = &dump->values;

	// For a tracepoint these two say nothing new, and a field of its own may have their names.
	if (!type->fields.count && sample->ip)
		wkl_values_add(values, "ip", WKL_VALUE_HEX, sample->ip);
	if (!type->fields.count && sample->period)
		wkl_values_add(values, "period", WKL_VALUE_UNSIGNED, sample->period);
	if (sample->reading_count) {
		wkl_values_add(values, "counters", WKL_VALUE_OPEN_RECORD, 0);
		for (const struct wkl_reading *reading = sample->readings;
		     reading < sample->readings + sample->reading_count; reading++)
			wkl_values_add(
				values, dump->run->trace->source->types.items[reading->type]->name,
				WKL_VALUE_UNSIGNED, dump->counts[reading - sample->readings]);
		wkl_values_close(values);
		if (dump->meter)
			describe_frequency(dump, type);
	}
	if (sample->stack_depth) {
		wkl_values_add(values, "stack", WKL_VALUE_OPEN_LIST, 0);
		for (uint32_t i = 0; i < sample->stack_depth; i++)
			wkl_values_add(values, NULL, WKL_VALUE_HEX, sample->stack[i]);
		wkl_values_close(values);
	}
	if (!sample->cgroup && !sample->others)
		return;
	wkl_values_add(values, "sample", WKL_VALUE_OPEN_RECORD, 0);
	if (sample->cgroup)
		wkl_values_add(values, "cgroup", WKL_VALUE_UNSIGNED, sample->cgroup);
	if (sample->others)
		copy_values(values, sample->others);
	wkl_values_close(values);
}

static struct wkl_error *write_event(struct dump *dump, const struct wkl_event *event,
				     const struct wkl_thread *thread)
{
	const struct wkl_source *source = dump->run->trace->source;
	const struct wkl_event_type *type = source->types.items[event->type];
	struct wkl_sink *sink = dump->run->sink;
	bool own_ids = event->tid != WKL_NO_ID && !(type->user_space && thread);

	dump->values.arena = wkl_sink_arena(sink);
	wkl_event_describe(type, event, &dump->values);
	if (event->sample)
		describe_sample(dump, type, event->sample);

	const struct wkl_value *fields = wkl_values_finish(&dump->values);
	union wkl_cell *row = wkl_sink_row(sink);

	(row++)->text = wkl_host_name(&source->hosts, wkl_event_host(source, event));
	row[0].integer = event->time == WKL_NO_TIME ? WKL_ABSENT : event->time;
	row[1].integer = wkl_id_cell(wkl_host_cpu(&source->hosts, event->cpu));
	row[2].integer = wkl_id_cell((own_ids && event->pid != WKL_NO_ID) || !thread ? event->pid
										     : thread->pid);
	row[3].integer = wkl_id_cell(own_ids || !thread ? event->tid : thread->tid);
	row[4].text = thread ? thread->name : NULL;
	row[5].text = dump->types.items[event->type];
	row[6].values = fields;
	WKL_TRY_ALLOC(fields);
	return NULL;
}

static struct wkl_error *find_subject(void *context, const struct wkl_event *event)
{
	struct dump *dump = context;

	dump->has_subject = event->type != WKL_LOSS_TYPE &&
			    wkl_model_find_subject(dump->model, event, &dump->subject);
	return NULL;
}

/* After the model has taken it, since a switch tells the name of the thread that leaves. */
static struct wkl_error *dump_event(void *context, struct wkl_model *model,
				    const struct wkl_observation *seen)
{
	struct dump *dump = context;
	const struct wkl_run *run = dump->run;
	const struct wkl_event *event = seen->event;
	int64_t time = MAX(event->time, -WKL_MAX_TIME);

	if (event->sample && event->sample->reading_count)
		WKL_TRY_ALLOC(take_counts(dump, event));
	if (dump->types.items[event->type] && wkl_window_holds(run->window, time, time) &&
	    (!run->selection.active ||
	     (dump->has_subject &&
	      wkl_choices_accept_thread(&dump->choices, model, dump->subject)))) {
		dump->chose_any = true;
		WKL_TRY(write_event(dump, event,
				    dump->has_subject ? &model->threads.items[dump->subject]
						      : NULL));
	}
	return NULL;
}

static struct wkl_error *end_batch(void *context, G_GNUC_UNUSED const struct wkl_model *model,
				   G_GNUC_UNUSED const struct wkl_batch *batch)
{
	struct dump *dump = context;

	WKL_TRY_ALLOC(!dump->choices.failed);
	return wkl_sink_check(dump->run->sink);
}

static bool is_shown(const struct wkl_event_type *type, const struct dump_options *options,
		     GStrv patterns)
{
	if (!options->events)
		return options->all || type->role <= WKL_ROLE_SWITCH_PREEMPT;
	return wkl_event_type_is_among(type, patterns);
}

static struct wkl_error *subscribe(struct dump *dump)
{
	const struct dump_options *options = dump->run->request->options;
	struct wkl_source *source = dump->run->trace->source;
	g_auto(GStrv) patterns = wkl_split_list(options->events);
	bool any = false;

	WKL_TRY_ALLOC(wkl_array_extend(&dump->types, source->types.count));
	for (size_t i = 0; i < source->types.count; i++) {
		struct wkl_event_type *type = source->types.items[i];

		if (!is_shown(type, options, patterns))
			continue;
		any = true;
		wkl_event_type_subscribe(type, WKL_SUBSCRIBE_EVERYTHING);
		WKL_TRY_ALLOC(dump->types.items[i] =
				      wkl_texts_intern(&dump->names, type->name, SIZE_MAX));
	}
	if (!any && options->events)
		return wkl_error_new(
			"%s: it has no event like '%s'; 'wakeline info --events' lists them",
			source->path, options->events);
	return NULL;
}

static struct wkl_error *run_dump(struct wkl_run *run)
{
	WKL_AUTO_CLEAR(dump) struct dump dump = { run, .choices.selection = &run->selection };
	const struct wkl_model_options options = { .names_only = true,
						   .cgroups = run->selection.cgroups.list.count };
	const struct wkl_observer observer = {
		.context = &dump,
		.before = find_subject,
		.after = dump_event,
		.ignores_thread = true,
		.take = end_batch,
	};
	const struct wkl_table table = { "events", columns, G_N_ELEMENTS(columns), .streamed = true,
					 .exact_times = true };

	WKL_TRY(wkl_run_open(run));
	WKL_TRY(wkl_run_settled_meter(run, run->trace, &dump.meter));
	wkl_run_note_rates(run, dump.meter, WKL_NO_MHZ);
	WKL_TRY(wkl_trace_new_model(run->trace, &options, &dump.model));
	WKL_TRY(subscribe(&dump));
	WKL_TRY(wkl_sink_begin(run->sink, &table));
	WKL_TRY(wkl_trace_run(run->trace, dump.model, &observer, 1));
	WKL_TRY(wkl_sink_end(run->sink));
	if (!dump.chose_any)
		wkl_run_note_empty_selection(run);
	return NULL;
}

static const struct wkl_option dump_options[] = {
	{ "event", WKL_OPTION_LIST, offsetof(struct dump_options, events), "NAMES",
	  "only these events: names or globs, separated by commas", 'e' },
	{ "all", WKL_OPTION_FLAG, offsetof(struct dump_options, all), NULL,
	  "also the recorder's bookkeeping: names, maps, forks, exits and losses" },
	{ 0 },
};

const struct wkl_report wkl_dump_report = {
	.name = "dump",
	.summary = "every event, decoded, in time order",
	.description = "Lists each event with its time, CPU, thread and fields. 'wakeline report "
		       "-D' does the same.",
	WKL_REPORT_OPTIONS(dump_options, dump_options),
	.can_be_narrowed = true,
	.selects = "such events",
	.shows_frequency = true,
	.run = run_dump,
};
