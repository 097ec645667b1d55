/* wakeline info: what is in a trace, what is missing from it, and which commands it supports. */

#include "base/number.h"
#include "kernel/audit.h"
#include "report/report.h"

#include <inttypes.h>

struct info_options {
	bool events, losses, diagnostics;
};

struct event_count {
	const char *name;
	int64_t count;
};

/** Of one trace. Several are described one by one, each with its own times and CPUs. */
struct census {
	struct wkl_trace *trace;
	/** NULL unless there are several hosts. */
	const struct wkl_text *host;
	/** Its rows begin, or end, the table. */
	bool begins, ends;
	/** By type; then sorted, with equal names joined. */
	WKL_ARRAY(struct event_count) types;
	int64_t events, switch_records;
};

static void census_clear(struct census *census)
{
	wkl_array_clear(&census->types);
}

static struct wkl_error *count_batch(void *context, struct wkl_event_batch batch)
{
	struct census *census = context;

	for (size_t i = 0; i < batch.count; i++)
		census->types.items[batch.events[i]->type].count++;
	return NULL;
}

WKL_DEFINE_ORDER(compare_names, struct event_count, WKL_ALPHABETICAL(name))

WKL_DEFINE_ORDER(compare_counts, struct event_count, WKL_FALLING(count) ?: WKL_ALPHABETICAL(name))

static void join_names(struct census *census)
{
	size_t kept = 0;

	wkl_array_sort(&census->types, compare_names);
	WKL_FOR_EACH (type, &census->types) {
		if (kept && !compare_names(type, &census->types.items[kept - 1]))
			census->types.items[kept - 1].count += type->count;
		else
			census->types.items[kept++] = *type;
	}
	census->types.count = kept;
	wkl_array_sort(&census->types, compare_counts);
	while (census->types.count && !census->types.items[census->types.count - 1].count)
		census->types.count--;
}

static struct wkl_error *find_hidden_losses(struct wkl_trace *trace)
{
	return trace->source->facts.hides_losses
		       ? wkl_audit(trace->source, trace->pool, true, &trace->survey)
		       : NULL;
}

static struct wkl_error *take_census(struct census *census)
{
	struct wkl_trace *trace = census->trace;
	struct wkl_source *source = trace->source;
	size_t kept = 0;

	WKL_TRY_ALLOC(wkl_array_extend(&census->types, source->types.count));
	wkl_source_unsubscribe_all(source);
	WKL_FOR_EACH (type, &source->types)
		if ((*type)->role <= WKL_ROLE_SWITCH_PREEMPT)
			wkl_event_type_subscribe(*type, WKL_SUBSCRIBE_EVENTS);
	WKL_TRY(wkl_trace_read(trace, count_batch, census));
	for (size_t i = 0; i < source->types.count; i++) {
		const struct wkl_event_type *type = source->types.items[i];
		int64_t count = census->types.items[i].count;

		*(type->role == WKL_ROLE_EVENT ? &census->events : &census->switch_records) +=
			count;
		if (type->role == WKL_ROLE_EVENT)
			census->types.items[kept++] = (struct event_count){ type->name, count };
	}
	census->types.count = kept;
	join_names(census);
	return NULL;
}

static struct wkl_error *write_events(struct wkl_sink *sink, const struct census *census)
{
	static const struct wkl_column columns[] = {
		WKL_HOST_COLUMN,
		{ "event", "Event", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "count", "Count", WKL_COLUMN_INTEGER },
	};

	if (census->begins)
		WKL_TRY(WKL_SINK_BEGIN(sink, "events", columns));
	WKL_FOR_EACH (type, &census->types) {
		union wkl_cell *row = wkl_sink_row(sink);

		row[0].text = census->host;
		row[1].text = wkl_sink_text(sink, type->name);
		row[2].integer = type->count;
	}
	return census->ends ? wkl_sink_end(sink) : NULL;
}

static struct wkl_error *write_losses(struct wkl_sink *sink, const struct wkl_source *source)
{
	static const struct wkl_column columns[] = {
		WKL_HOST_COLUMN,
		{ "start_ns", "After", WKL_COLUMN_TIME },
		{ "end_ns", "Until", WKL_COLUMN_TIME },
		{ "cpu", "CPU", WKL_COLUMN_INTEGER },
		{ "events", "Events", WKL_COLUMN_INTEGER },
		{ "cause", "Cause", WKL_COLUMN_TEXT, .left_aligned = true },
	};

	WKL_TRY(WKL_SINK_BEGIN(sink, "losses", columns, .exact_times = true));
	WKL_FOR_EACH (loss, &source->losses) {
		union wkl_cell *row = wkl_sink_row(sink);

		(row++)->text = wkl_host_name(&source->hosts, loss->host);
		row[0].integer = loss->start;
		row[1].integer = loss->end;
		row[2].integer = wkl_id_cell(wkl_host_cpu(&source->hosts, loss->cpu));
		row[3].integer = loss->count == WKL_UNKNOWN_COUNT ? WKL_ABSENT : loss->count;
		row[4].text = wkl_sink_text(sink, wkl_loss_kind_name(loss->kind));
	}
	return wkl_sink_end(sink);
}

static char *supported_commands(const struct wkl_trace *trace)
{
	GString *names = g_string_new(NULL);

	for (const struct wkl_report *const *report = wkl_reports; *report; report++)
		if (!(*report)->takes_no_trace && !(*report)->needs_several &&
		    (!(*report)->suits || (*report)->suits(trace)) &&
		    (!(*report)->needs || (*report)->needs & trace->survey.kinds))
			g_string_append_printf(names, "%s%s", names->len ? " " : "",
					       (*report)->name);
	// These two lie in layers above the reports.
	if (trace->survey.kinds & WKL_SWITCH_KINDS)
		g_string_append(names, " view export");
	return g_string_free(names, FALSE);
}

struct fact {
	struct wkl_column column;
	const char *text;
	int64_t number;
};

#define TEXT_FACT(name, title, text)                   \
	{                                              \
		{ name, title, WKL_COLUMN_TEXT }, text \
	}
#define NUMBER_FACT(name, title, type, number)                   \
	{                                                        \
		{ name, title, WKL_COLUMN_##type }, NULL, number \
	}

static struct wkl_error *write_fact_row(struct wkl_sink *sink, const struct census *census,
					const struct fact *facts, size_t count)
{
	struct wkl_column columns[WKL_MAX_COLUMNS];

	for (size_t i = 0; i < count; i++)
		columns[i] = facts[i].column;
	if (census->begins)
		WKL_TRY(wkl_sink_begin(sink, &(struct wkl_table){ "info", columns, count }));

	union wkl_cell *row = wkl_sink_row(sink);

	for (size_t i = 0; i < count; i++) {
		if (columns[i].type == WKL_COLUMN_TEXT)
			row[i].text = wkl_sink_text(sink, facts[i].text);
		else
			row[i].integer = facts[i].number;
	}
	return census->ends ? wkl_sink_end(sink) : NULL;
}

static void say_fact(struct wkl_sink *sink, const struct fact *fact)
{
	const char *title = fact->column.title;

	if (!title ||
	    (fact->column.type == WKL_COLUMN_TEXT ? !fact->text : fact->number == WKL_ABSENT))
		return;
	if (fact->column.type == WKL_COLUMN_TEXT)
		wkl_sink_say(sink, "%-15s %s", title, fact->text);
	else if (fact->column.type == WKL_COLUMN_TIME)
		wkl_sink_say(sink, "%-15s %s s", title, wkl_time_words(fact->number).text);
	else if (fact->column.type == WKL_COLUMN_DURATION)
		wkl_sink_say(sink, "%-15s %s", title, wkl_duration_words(fact->number).text);
	else
		wkl_sink_say(sink, "%-15s %" PRId64, title, fact->number);
}

static const char *describe_scope(const struct wkl_source *source)
{
	if (source->facts.per_task)
		return "single tasks";
	return wkl_summarise_losses(source, WKL_LOSS_NOT_RECORDED).cpus ? "some CPUs"
									: "whole system";
}

static char *describe_snapshot(const struct wkl_snapshot *snapshot)
{
	return snapshot ? g_strdup_printf("threads: %zu, asleep throughout: %zu, cgroups with "
					  "limits: %zu, block devices: %zu",
					  snapshot->threads.count, snapshot->stuck.count,
					  snapshot->cgroups.count, snapshot->disks.count)
			: NULL;
}

static char *describe_names(const struct wkl_carried_names *names)
{
	return names ? g_strdup_printf("functions: %zu, variables: %zu, files: %u",
				       wkl_carried_names_count(names, WKL_SYMBOL_FUNCTION),
				       wkl_carried_names_count(names, WKL_SYMBOL_VARIABLE),
				       names->modules->len)
		     : NULL;
}

static struct wkl_error *write_facts(struct wkl_run *run, struct census *census)
{
	const struct wkl_source *source = census->trace->source;
	const struct wkl_trace_facts *known = &source->facts;
	struct wkl_loss_summary dropped = wkl_summarise_losses(source, WKL_LOSS_DROPPED),
				overwritten = wkl_summarise_losses(source, WKL_LOSS_OVERWRITTEN);
	uint64_t lost = dropped.events + overwritten.events;
	uint64_t places = dropped.places + wkl_summarise_losses(source, WKL_LOSS_INFERRED).places;
	bool uncounted = dropped.events_uncounted || overwritten.events_uncounted ||
			 places > dropped.places || known->hides_losses;
	g_autofree char *commands = supported_commands(census->trace),
			*missing = wkl_trace_warning(census->trace);
	g_autofree char *snapshot = describe_snapshot(source->snapshot),
			*names = describe_names(source->names);
	bool timed = source->start != WKL_NO_TIME;
	const struct fact facts[] = {
		TEXT_FACT("path", "Trace", source->path),
		TEXT_FACT("format", "Format", known->format),
		TEXT_FACT("recorder", "Recorder", known->recorder),
		TEXT_FACT("command", "Command", known->command),
		TEXT_FACT("host", "Host", census->host ? census->host->bytes : known->host),
		TEXT_FACT("boot_id", "Boot id", known->boot_id),
		TEXT_FACT("kernel", "Kernel", known->kernel),
		TEXT_FACT("architecture", "Architecture", known->architecture),
		TEXT_FACT("cpu_model", "CPU model", known->cpu_model),
		NUMBER_FACT("cpus", "CPUs", INTEGER, known->cpu_count ?: WKL_ABSENT),
		TEXT_FACT("scope", "Scope", describe_scope(source)),
		NUMBER_FACT("workload_pid", "Workload PID", INTEGER,
			    known->workload_pid ?: WKL_ABSENT),
		TEXT_FACT("clock", "Clock", known->clock),
		NUMBER_FACT("clock_offset_ns",
			    known->times_include_offset ? "Clock offset" : "Wall clock at 0", TIME,
			    known->has_clock_offset ? known->clock_offset : WKL_ABSENT),
		NUMBER_FACT("start_ns", "First event", TIME, timed ? source->start : WKL_ABSENT),
		NUMBER_FACT("end_ns", "Last event", TIME, timed ? source->end : WKL_ABSENT),
		NUMBER_FACT("duration_ns", "Duration", DURATION,
			    timed ? source->end - source->start : WKL_ABSENT),
		NUMBER_FACT("events", "Events", INTEGER, census->events),
		NUMBER_FACT("switch_records", census->switch_records ? "Switch records" : NULL,
			    INTEGER, census->switch_records),
		NUMBER_FACT("lost_events", "Lost events", INTEGER,
			    uncounted && !lost ? WKL_ABSENT
					       : (int64_t)(lost + source->dropped_samples)),
		NUMBER_FACT("losses", places ? "Losses" : NULL, INTEGER, (int64_t)places),
		TEXT_FACT("missing", "Missing", missing),
		TEXT_FACT("commands", "Commands", commands),
		TEXT_FACT("snapshot", "Snapshot", snapshot),
		TEXT_FACT("names", "Names", names),
	};

	if (!run->sink->for_people)
		return write_fact_row(run->sink, census, facts, G_N_ELEMENTS(facts));
	for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
		say_fact(run->sink, &facts[i]);
	if (!census->types.count)
		return NULL;
	// Each trace's facts are followed by a whole table of its events.
	census->begins = census->ends = true;
	wkl_sink_blank_line(run->sink);
	return write_events(run->sink, census);
}

static struct wkl_error *describe(struct wkl_run *run, struct census start)
{
	const struct info_options *options = run->request->options;
	WKL_AUTO_CLEAR(census) struct census census = start;

	WKL_TRY(find_hidden_losses(census.trace));
	WKL_TRY(take_census(&census));
	if (options->events)
		return write_events(run->sink, &census);
	if (!census.begins)
		wkl_sink_blank_line(run->sink);
	return write_facts(run, &census);
}

static struct wkl_error *decode_all(struct wkl_trace *trace)
{
	WKL_AUTO_CLEAR(census) struct census census = { .trace = trace };

	return find_hidden_losses(trace) ?: take_census(&census);
}

/* Some diagnostics show only as events are decoded, and some only in the model. */
static struct wkl_error *write_diagnostics(struct wkl_run *run)
{
	struct wkl_trace *trace = run->trace;
	WKL_AUTO(wkl_model) struct wkl_model *model = NULL;

	if (trace->set)
		WKL_FOR_EACH (input, &trace->set->inputs)
			WKL_TRY(decode_all(input->trace));
	else
		WKL_TRY(decode_all(trace));
	if (trace->survey.kinds & WKL_SWITCH_KINDS) {
		WKL_TRY(wkl_trace_new_model(trace, &(struct wkl_model_options){ 0 }, &model));
		WKL_TRY(wkl_trace_run(trace, model, NULL, 0));
	}

	g_autoptr(GArray) diagnostics = wkl_trace_diagnose(trace);

	if (!diagnostics->len && run->sink->for_people) {
		wkl_sink_say(run->sink, "Nothing seems to be missing from %s, or odd about it.",
			     wkl_run_trace_name(run));
		return NULL;
	}
	return wkl_diagnostics_write(diagnostics, wkl_run_trace_name(run), run->sink);
}

static struct wkl_error *run_info(struct wkl_run *run)
{
	const struct info_options *options = run->request->options;

	WKL_TRY(wkl_run_open(run));
	if (options->diagnostics)
		return write_diagnostics(run);
	WKL_TRY(find_hidden_losses(run->trace));
	if (options->losses)
		return write_losses(run->sink, run->trace->source);
	if (!run->trace->set)
		return describe(
			run, (struct census){ .trace = run->trace, .begins = true, .ends = true });

	const __auto_type inputs = &run->trace->set->inputs;

	WKL_FOR_EACH (input, inputs) {
		struct census census = { .trace = input->trace,
					 .host = wkl_host_name(&run->trace->source->hosts,
							       input->host),
					 .begins = input == inputs->items,
					 .ends = input + 1 == inputs->items + inputs->count };

		WKL_TRY(describe(run, census));
	}
	return NULL;
}

static struct wkl_error *check_info(const struct wkl_request *request)
{
	const struct info_options *options = request->options;

	if (options->events && options->losses)
		return wkl_error_usage("give --events or --losses, not both");
	if (options->diagnostics && (options->events || options->losses))
		return wkl_error_usage("give --diagnostics without --events or --losses");
	return NULL;
}

static const struct wkl_option info_options[] = {
	{ "events", WKL_OPTION_FLAG, offsetof(struct info_options, events), NULL,
	  "only the number of events of each type" },
	{ "losses", WKL_OPTION_FLAG, offsetof(struct info_options, losses), NULL,
	  "only the stretches where events are missing" },
	{ "diagnostics", WKL_OPTION_FLAG, offsetof(struct info_options, diagnostics), NULL,
	  "only what is wrong or odd about the trace, each with a code and a count" },
	{ 0 },
};

const struct wkl_report wkl_info_report = {
	.name = "info",
	.summary = "what is in a trace, what was lost, and which commands it supports",
	.description =
		"Says how a trace was recorded, counts its events, and tells what is missing.",
	WKL_REPORT_OPTIONS(info_options, info_options),
	.check = check_info,
	.run = run_info,
};
