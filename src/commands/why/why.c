/* wakeline why: the critical path of a thread, or what holds all threads up. */

#include "commands/why/why.h"

#include "analysis/path_waits.h"
#include "commands/why/what_if.h"
#include "report/rates.h"

/* Among many paths, the waits of one up to this long take less room than their holders may. */
#define MAX_PUT_OFF_SEGMENTS 256

void wkl_why_clear(struct wkl_why *why)
{
	wkl_array_clear(&why->threads);
	wkl_array_clear(&why->other_segments);
	wkl_path_clear(&why->path);
	wkl_path_causes_clear(&why->causes);
	wkl_findings_clear(&why->findings);
	wkl_waits_clear(&why->waits);
	wkl_path_summary_clear(&why->summary);
	wkl_path_holders_clear(&why->holders);
	wkl_crowd_clear(&why->crowd);
	wkl_array_clear(&why->serial.stretches);
	wkl_path_annotations_clear(&why->annotations);
	wkl_texts_clear(&why->texts);
}

static struct wkl_error *refuse_empty_path(const struct wkl_why *why, uint32_t index)
{
	const struct wkl_graph_thread *thread = &why->graph->threads[index];
	struct wkl_who who = wkl_who(why->graph, index);

	if (thread->born == WKL_NO_TIME)
		return wkl_error_new("%s: %s neither ran nor was woken in it",
				     wkl_run_trace_name(why->run), who.text);
	return wkl_error_new("%s: the time limit leaves no time to explain; %s lives from %s to %s",
			     wkl_run_trace_name(why->run), who.text,
			     wkl_time_words(thread->born).text, wkl_time_words(thread->died).text);
}

struct wkl_error *wkl_why_begin(struct wkl_why *why, struct wkl_graph *graph)
{
	const struct wkl_common_options *common = &why->run->request->common;
	double base_hz = 0;

	why->graph = graph;
	why->waits.pool = why->run->request->pool;
	why->causes.waits = &why->waits;
	why->other_segments.count = 0;
	wkl_path_causes_clear(&why->causes);
	WKL_TRY(wkl_why_check_grouping(why->run, graph));
	if (common->base_frequency)
		WKL_TRY(wkl_parse_base_frequency(common->base_frequency, &base_hz));
	return wkl_path_annotations_open(&why->annotations, why->graph, &common->symbols, base_hz,
					 why->options->folded);
}

static bool has_verdict(const struct wkl_why_options *options)
{
	return !options->segments && !options->tree && !options->serial;
}

/* Only a thread that is asked about alone has its time before its birth explained. */
static struct wkl_window window_of(const struct wkl_why *why, uint32_t thread, bool among_others)
{
	const struct wkl_graph_thread *facts = &why->graph->threads[thread];
	struct wkl_window window = wkl_path_window(why->graph, thread, why->run->window);

	if (!among_others)
		return window;
	return (struct wkl_window){ .from = MAX(window.from, facts->born),
				    .to = MIN(window.to, facts->died) };
}

static struct wkl_error *choose_threads(struct wkl_why *why)
{
	struct wkl_thread_list *threads = &why->threads;
	size_t found;

	threads->count = 0;
	WKL_TRY(wkl_run_find_threads(why->run, why->graph, why->options->thread, threads));
	found = threads->count;
	threads->count = 0;
	for (size_t i = 0; i < found; i++) {
		struct wkl_window window = window_of(why, threads->items[i], found > 1);

		if (window.from < window.to)
			threads->items[threads->count++] = threads->items[i];
	}
	if (!threads->count)
		return refuse_empty_path(why, *threads->items);
	if (threads->count > 1 && (why->options->tree || why->options->serial)) {
		wkl_run_note(why->run,
			     "'%s' matches %zu threads; this table is about one, %s, which ran "
			     "the longest",
			     why->options->thread, threads->count,
			     wkl_thread_id_words(&why->graph->threads[*threads->items]).text);
		threads->count = 1;
	}
	return NULL;
}

struct wkl_error *wkl_why_walk_paths(struct wkl_why *why, struct wkl_graph *graph,
				     struct wkl_error *(*visit)(void *context), void *context)
{
	WKL_TRY(wkl_why_begin(why, graph));
	WKL_TRY(choose_threads(why));

	size_t count = why->threads.count;
	g_autofree struct wkl_path_request *requests = wkl_try_new(struct wkl_path_request, count);

	WKL_TRY_ALLOC(requests);
	// The first thread's path is to be the one that is left.
	for (size_t i = 0; i < count; i++) {
		uint32_t thread = why->threads.items[count - 1 - i];

		requests[i] =
			(struct wkl_path_request){ .thread = thread,
						   .window = window_of(why, thread, count > 1) };
	}
	WKL_TRY(wkl_waits_find_for_paths(graph, why->annotations.resolver, requests, count,
					 why->options->walk, &why->waits, &why->path));
	for (size_t i = 0; i < count; i++) {
		if (i)
			WKL_TRY(wkl_path_walk(graph, requests[i].thread, requests[i].window.from,
					      requests[i].window.to, why->options->walk,
					      &why->path));
		WKL_TRY(wkl_path_causes_add(&why->causes, &why->path, false));
		WKL_TRY(wkl_path_annotations_follow(&why->annotations, graph, &why->path));
		WKL_TRY(visit(context));
	}
	return NULL;
}

static struct wkl_error *measure_path(void *context)
{
	struct wkl_why *why = context;

	if (why->options->serial)
		return wkl_serial_find(&why->serial, why->graph, &why->path);
	wkl_path_sum_waits(&why->path);
	if (why->options->tree)
		return NULL;
	if (has_verdict(why->options) && why->threads.count > 1 &&
	    why->path.segments.count <= MAX_PUT_OFF_SEGMENTS)
		return wkl_path_holders_put_off(&why->causes, &why->path);
	why->holders.by_segment = why->options->segments;
	if (!why->options->segments || !why->run->request->omits_holders)
		WKL_TRY(wkl_path_holders_find(&why->holders, &why->causes, &why->path));
	if (!why->options->segments || why->path.thread == *why->threads.items)
		return NULL;
	for (size_t i = 0; i < why->path.segments.count; i++)
		WKL_TRY_ALLOC(wkl_array_append(&why->other_segments, wkl_why_list_segment(why, i)));
	return NULL;
}

static struct wkl_error *find_path(void *context, struct wkl_graph *graph)
{
	struct wkl_why *why = context;

	WKL_TRY(wkl_why_walk_paths(why, graph, measure_path, why));
	if (!has_verdict(why->options))
		return NULL;
	WKL_TRY(wkl_path_causes_rank(&why->causes, &why->findings));
	WKL_TRY(wkl_path_summary_make(&why->summary, &why->causes, why->options->by,
				      why->path.thread));
	if (why->threads.count > 1) {
		WKL_AUTO_CLEAR(wkl_holds) struct wkl_holds all = { 0 };

		// Reads all that the rows will, while a damaged cache can still be built again.
		WKL_TRY(wkl_path_summary_sum_holds(&why->summary, 0, &all));
	}
	return wkl_path_summary_add_speeds(&why->summary, &why->annotations);
}

static struct wkl_error *write_table(struct wkl_why *why)
{
	if (why->options->segments)
		return wkl_why_write_segments(why);
	return why->options->tree ? wkl_why_write_tree(why) : wkl_why_write_serial(why);
}

static struct wkl_error *show_path(void *context, struct wkl_graph *graph)
{
	struct wkl_why *why = context;
	const struct wkl_why_options *options = why->options;

	WKL_TRY(has_verdict(options) ? wkl_why_write_verdict(why) : write_table(why));
	if (!has_verdict(options))
		wkl_why_say_limits(why->run, graph, why->path.states);
	wkl_why_note_annotations(why);
	return NULL;
}

static struct wkl_error *run_why(struct wkl_run *run)
{
	const struct wkl_why_options *options = run->request->options;

	if (options->what_if || options->gains)
		return wkl_why_report_what_if(run);
	if (!options->thread && !options->span && !options->folded)
		return wkl_why_report_findings(run);

	struct wkl_why_options own = *options;
	WKL_AUTO_CLEAR(wkl_why) struct wkl_why why = { .run = run, .options = &own };

	own.by = own.by == WKL_NOT_GIVEN ? WKL_BY_THREAD : own.by;
	if (options->span)
		return wkl_why_explain_span(&why);
	if (!options->thread)
		return wkl_why_fold_threads(&why);
	if (options->folded)
		return wkl_why_fold_paths(&why);
	return wkl_run_with_graph(run, WKL_TIMELINES | WKL_WITH_REQUESTS, find_path, show_path,
				  &why);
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

	if (options->waits && (options->thread || options->span || options->folded ||
			       options->what_if || options->gains || options->by != WKL_NOT_GIVEN))
		return wkl_error_usage("--waits lists the waits of the selected tasks; leave out "
				       "--thread, --span, --folded, --what-if, --gains and --by");
	if (options->what_if || options->gains)
		return wkl_why_check_what_if(request);
	if (options->folded && (tables || options->span))
		return wkl_error_usage("--folded writes only stacks; leave out --segments, --tree, "
				       "--serial and --span");
	if (options->all && (options->thread || options->span))
		return wkl_error_usage("--all adds to the findings; leave out --thread and --span");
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
	  "several hosts, also HOST/TID. Namesakes are taken together",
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
	{ "waits", WKL_OPTION_FLAG, OPTION(waits), NULL,
	  "list every wait, by thread, with its cause and what it was on" },
	{ "folded", WKL_OPTION_FLAG, OPTION(folded), NULL,
	  "write folded stacks for a flame graph, in nanoseconds: the path's, or without --thread "
	  "those of all time off a CPU" },
	{ "what-if", WKL_OPTION_LINES, OPTION(what_if), "TASKS=P%|cause:CAUSE=P%",
	  "estimate how long the thread, the spans or the recorded command would take if those "
	  "tasks ran, or that cause's waits lasted, P% as long; may be repeated" },
	{ "gains", WKL_OPTION_FLAG, OPTION(gains), NULL,
	  "rank the programs and causes by what halving their time would gain" },
	{ "by", WKL_OPTION_CHOICE, OPTION(by), "thread|process|comm|name",
	  "a row for each of these and each state (default: thread; name is the same as comm)" },
	{ "all", WKL_OPTION_FLAG, OPTION(all), NULL,
	  "list every finding, and count threads that wait for work too; with --gains, try every "
	  "row; with --folded, add the time on a CPU" },
	{ "top", WKL_OPTION_COUNT, OPTION(top), "N",
	  "only the first N rows; 0 for all (default: a screenful in text)" },
	{ 0 },
};

const struct wkl_report wkl_why_report = {
	.name = "why",
	.summary = "what holds threads up, or one thread's critical path",
	.description =
		"Ranks what holds threads up: locks, queues, CPUs, limits, disks and "
		"other threads' work. With --thread, follows each of that thread's waits to its "
		"cause. With --span, explains the slowest requests.",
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
