/* wakeline why: the critical path of a thread, or what holds all threads up. */

#include "commands/why/why.h"

#include "base/map.h"
#include "report/ranking.h"

static void wkl_why_clear(struct wkl_why *why)
{
	wkl_path_clear(&why->path);
	wkl_path_summary_clear(&why->summary);
	wkl_path_holders_clear(&why->holders);
	wkl_array_clear(&why->serial.stretches);
	wkl_path_annotations_clear(&why->annotations);
	wkl_texts_clear(&why->texts);
}

static struct wkl_error *refuse_empty_path(const struct wkl_why *why)
{
	const struct wkl_graph_thread *thread = &why->graph->threads[why->path.thread];
	struct wkl_who who = wkl_who(why->graph, why->path.thread);

	if (thread->born == WKL_NO_TIME)
		return wkl_error_new("%s: %s neither ran nor was woken in it",
				     wkl_run_trace_name(why->run), who.text);
	return wkl_error_new("%s: the time limit leaves no time to explain; %s lives from %s to %s",
			     wkl_run_trace_name(why->run), who.text,
			     wkl_time_words(thread->born).text, wkl_time_words(thread->died).text);
}

static struct wkl_error *find_path(void *context, struct wkl_graph *graph)
{
	struct wkl_why *why = context;
	const struct wkl_why_options *options = why->options;
	struct wkl_path *path = &why->path;
	uint32_t thread;

	why->graph = graph;
	WKL_TRY(wkl_why_check_grouping(why->run, graph));
	WKL_TRY(wkl_run_find_thread(why->run, graph, options->thread, &thread));
	WKL_TRY(wkl_path_find(graph, thread, why->run->window, options->walk, path));
	if (!path->segments.count)
		return refuse_empty_path(why);
	if (options->serial)
		return wkl_serial_find(&why->serial, graph, path);
	WKL_TRY(wkl_why_open_annotations(why));
	WKL_TRY(wkl_path_annotations_follow(&why->annotations, graph, path));
	if (options->folded)
		return NULL;
	if (options->segments)
		return wkl_path_holders_find(&why->holders, graph, path, NULL);
	wkl_path_sum_waits(path);
	if (options->tree)
		return NULL;
	WKL_TRY(wkl_path_summary_open(&why->summary, graph, options->by));
	WKL_TRY(wkl_path_summary_add(&why->summary, path));
	WKL_TRY(wkl_path_summary_annotate(&why->summary, path, &why->annotations));
	return wkl_path_holders_find(&why->holders, graph, path, &why->summary);
}

/* Each distinct detail is put into words once. */
static struct wkl_error *detail_text(struct wkl_why *why, struct wkl_map *known, size_t index,
				     const struct wkl_text **text)
{
	const struct wkl_segment *segment = &why->path.segments.items[index];
	const struct wkl_hold *hold = &why->holders.longest.items[index];
	const struct wkl_detail detail = { .text = segment->detail, .hold = *hold };
	enum wkl_path_state state = segment->state;
	uint64_t key = (uint64_t)(uint16_t)hold->cpu << 48 | (uint64_t)hold->inferred << 47 |
		       (uint64_t)hold->kind << 40 | (uint64_t)state << 32 |
		       (hold->thread ?: detail.text);
	// The key has no room for a former name.
	bool renamed = hold->kind == WKL_HOLD_THREAD &&
		       hold->name != why->graph->threads[hold->thread].name;
	uint32_t place = renamed ? 0 : wkl_map_get(known, key);

	if (!place) {
		g_autofree char *words = wkl_why_describe(why, state, &detail);
		const struct wkl_text *interned =
			wkl_texts_intern(&why->texts, words ?: "", SIZE_MAX);

		WKL_TRY_ALLOC(interned);
		place = interned->index + 1;
		WKL_TRY_ALLOC(renamed || wkl_map_put(known, key, place));
	}
	*text = why->texts.all.items[place - 1]->length ? why->texts.all.items[place - 1] : NULL;
	return NULL;
}

enum {
	DETAIL_COLUMN = 7,
	SEGMENT_COLUMNS = 10
};

static void add_annotations(struct wkl_why *why, union wkl_cell *row, size_t index)
{
	const struct wkl_segment_annotations *annotated = &why->annotations.segments.items[index];
	const struct wkl_text *detail = row[DETAIL_COLUMN].text;
	struct wkl_sink *sink = why->run->sink;
	const struct wkl_resolved_stack *resolved =
		why->path.segments.items[index].state == WKL_PATH_RUNNABLE ? &wkl_no_stack
									   : annotated->resolved;
	g_autofree char *speed =
		sink->for_people ? wkl_speed_words(annotated->ipc, annotated->mhz) : NULL;

	wkl_why_fill_annotations(&why->annotations, row + SEGMENT_COLUMNS, resolved, annotated->ipc,
				 annotated->mhz);
	if (speed)
		row[DETAIL_COLUMN].text = wkl_sink_printf(sink, "at %s", speed);
	else if (sink->for_people && resolved->words)
		row[DETAIL_COLUMN].text =
			wkl_sink_printf(sink, "%s%sin %s", detail ? detail->bytes : "",
					detail ? ", " : "", resolved->words->bytes);
}

static struct wkl_error *write_segments(struct wkl_why *why)
{
	struct wkl_column columns[SEGMENT_COLUMNS + WKL_ANNOTATION_COLUMNS] = {
		{ "start_ns", "Start", WKL_COLUMN_TIME, 17 },
		{ "end_ns", "End", WKL_COLUMN_TIME, 17 },
		{ NULL, "Time", WKL_COLUMN_DURATION, 9 },
		{ "host", why->run->sink->shows_hosts ? "Host" : NULL, WKL_COLUMN_TEXT, 12, true },
		{ "tid", "TID", WKL_COLUMN_INTEGER, 7 },
		{ "comm", "Comm", WKL_COLUMN_TEXT, 16, true },
		{ "state", "State", WKL_COLUMN_TEXT, 9, true },
		{ "detail", "Detail", WKL_COLUMN_TEXT, 0, true },
		{ "pid", NULL, WKL_COLUMN_INTEGER },
		{ "cpu", NULL, WKL_COLUMN_INTEGER },
	};
	struct wkl_table table = { .name = "segments",
				   .columns = columns,
				   .column_count = SEGMENT_COLUMNS,
				   .streamed = true,
				   .exact_times = true };
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map known = { 0 };
	const struct wkl_text *states[WKL_PATH_STATE_COUNT], *host = NULL, *detail;
	struct wkl_sink *sink = why->run->sink;

	for (size_t i = 0; i < WKL_PATH_STATE_COUNT; i++)
		WKL_TRY_ALLOC(states[i] = wkl_texts_intern(&why->texts, wkl_path_state_name(i),
							   SIZE_MAX));
	if (why->graph->host)
		WKL_TRY_ALLOC(host = wkl_texts_intern(&why->texts, why->graph->host, SIZE_MAX));
	wkl_why_add_annotation_columns(&why->annotations, &table, columns);
	WKL_TRY(wkl_sink_begin(sink, &table));

	size_t count =
		MIN(why->path.segments.count, wkl_top_rows(why->options->top, SIZE_MAX, sink));

	for (size_t i = 0; i < count && !sink->error; i++) {
		const struct wkl_segment *segment = &why->path.segments.items[i];
		const struct wkl_graph_thread *thread = &why->graph->threads[segment->thread];

		WKL_TRY(detail_text(why, &known, i, &detail));

		union wkl_cell *row = wkl_sink_row(sink);

		row[0].integer = segment->start;
		row[1].integer = segment->end;
		row[2].integer = segment->end - segment->start;
		row[3].text = thread->host_name ?: host;
		row[4].integer = thread->tid;
		row[5].text = wkl_graph_text(why->graph, thread->name);
		row[6].text = states[segment->state];
		row[DETAIL_COLUMN].text = detail;
		row[8].integer = wkl_id_cell(thread->pid);
		row[9].integer = wkl_id_cell(wkl_host_cpu(&why->graph->hosts, segment->cpu));
		if (why->annotations.resolver)
			add_annotations(why, row, i);
	}
	return wkl_sink_end(sink);
}

static struct wkl_error *write_table(struct wkl_why *why)
{
	if (why->options->segments)
		return write_segments(why);
	return why->options->tree ? wkl_why_write_tree(why) : wkl_why_write_serial(why);
}

static struct wkl_error *show_path(void *context, struct wkl_graph *graph)
{
	struct wkl_why *why = context;
	const struct wkl_why_options *options = why->options;

	wkl_why_note_annotations(why);
	if (options->folded)
		return wkl_why_write_folded(why);
	if (!options->segments && !options->tree && !options->serial)
		return wkl_why_write_verdict(why);
	WKL_TRY(write_table(why));
	wkl_why_say_limits(why->run, graph, why->path.states);
	return NULL;
}

static struct wkl_error *run_why(struct wkl_run *run)
{
	const struct wkl_why_options *options = run->request->options;

	if (!options->thread && !options->span && !options->folded)
		return wkl_why_report_findings(run);

	struct wkl_why_options own = *options;
	WKL_AUTO_CLEAR(wkl_why) struct wkl_why why = { .run = run, .options = &own };

	own.by = own.by == WKL_NOT_GIVEN ? WKL_BY_THREAD : own.by;
	if (options->span)
		return wkl_why_explain_span(&why);
	if (!options->thread)
		return wkl_why_fold_time_off_cpu(&why);
	return wkl_run_with_graph(run, WKL_TIMELINES, find_path, show_path, &why);
}

static struct wkl_error *check_span(const struct wkl_why_options *options)
{
	size_t count;

	if (options->thread || options->segments || options->tree || options->serial)
		return wkl_error_usage("--span compares many paths; --thread, --segments, --tree "
				       "and --serial are about one");
	return wkl_why_count_slowest(options->slowest, 0, &count);
}

static struct wkl_error *check_why(const struct wkl_request *request)
{
	const struct wkl_why_options *options = request->options;
	const struct wkl_selection_options *selection = &request->common.selection;
	int tables = options->segments + options->tree + options->serial;

	if (options->folded && (tables || options->span))
		return wkl_error_usage("--folded writes only stacks; leave out --segments, --tree, "
				       "--serial and --span");
	if (options->all && (options->thread || options->span || options->folded))
		return wkl_error_usage(
			"--all adds to the findings; leave out --thread, --span and --folded");
	if (options->span)
		return check_span(options);
	if (options->slowest)
		return wkl_error_usage("--slowest chooses among spans; name them with --span");
	if (!options->thread && (request->common.rule_files || request->common.rule_text))
		return wkl_error_usage("rules are followed along a path; give --thread or --span");
	if (tables > 1)
		return wkl_error_usage("give only one of --segments, --tree and --serial");
	if (!options->thread && (tables || options->walk != WKL_NOT_GIVEN))
		return wkl_error_usage("--segments, --tree, --serial and --walk are about one "
				       "thread's path; name it with --thread");
	if (tables && options->by > WKL_BY_THREAD)
		return wkl_error_usage(
			"--by groups the summary, not --segments, --tree or --serial");
	if (options->thread && (selection->limit_to_tasks || selection->filter_tasks ||
				selection->cgroup || selection->container_pids))
		return wkl_error_usage("a path goes through whichever tasks it must; select tasks "
				       "only without --thread");
	return NULL;
}

#define OPTION(member) offsetof(struct wkl_why_options, member)

static const struct wkl_option why_options[] = {
	{ "thread", WKL_OPTION_TEXT, OPTION(thread), "TASK",
	  "explain this thread: a TID, TID#N for a reused one, a PID, a name or a glob; with "
	  "several hosts, also HOST/TID",
	  't' },
	{ "span", WKL_OPTION_TEXT, OPTION(span), "NAME",
	  "explain what the slowest spans of this name spend more time on than typical ones" },
	{ "slowest", WKL_OPTION_TEXT, OPTION(slowest), "N|P%",
	  "how many spans are the slowest (default: 1%)" },
	{ "walk", WKL_OPTION_CHOICE, OPTION(walk), "wait|last",
	  "explain each wait by what its waker did meanwhile, or follow the last waker all the way "
	  "back (default: wait, but last for a parent that reaps children)" },
	{ "segments", WKL_OPTION_FLAG, OPTION(segments), NULL, "list every stretch of the path" },
	{ "tree", WKL_OPTION_FLAG, OPTION(tree), NULL, "show who waited for whom" },
	{ "serial", WKL_OPTION_FLAG, OPTION(serial), NULL,
	  "list the stretches in which nothing ran beside the path" },
	{ "folded", WKL_OPTION_FLAG, OPTION(folded), NULL,
	  "write folded stacks for a flame graph, in nanoseconds: the path's, or without --thread "
	  "those of all time off a CPU" },
	{ "by", WKL_OPTION_CHOICE, OPTION(by), "thread|process|comm|name",
	  "a row for each of these and each state (default: thread; name is the same as comm)" },
	{ "all", WKL_OPTION_FLAG, OPTION(all), NULL,
	  "list every finding, and count threads that wait for work too" },
	{ "top", WKL_OPTION_COUNT, OPTION(top), "N",
	  "only the first N rows; 0 for all (default: a screenful in text)" },
	{ 0 },
};

const struct wkl_report wkl_why_report = {
	.name = "why",
	.summary = "a thread's critical path, or what holds the others up",
	.description = "With --thread, follows each of that thread's waits to its cause, over its "
		       "life or the time limit. "
		       "With --span, explains the slowest requests. With neither, ranks the "
		       "threads and devices that others wait for most.",
	WKL_REPORT_OPTIONS(why_options, wkl_why_options, .walk = WKL_NOT_GIVEN, .by = WKL_NOT_GIVEN,
			   .top = WKL_NOT_GIVEN),
	.can_be_narrowed = true,
	.takes_rules = true,
	.names_addresses = true,
	.shows_frequency = true,
	.needs = WKL_SWITCH_KINDS,
	.check = check_why,
	.run = run_why,
};
