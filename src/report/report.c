#include "report/report.h"

#include "base/number.h"
#include "counts/frequency.h"

#define COMMON(member) offsetof(struct wkl_common_options, member)

const struct wkl_option wkl_input_options[] = {
	{ "formats-from", WKL_OPTION_TEXT, COMMON(formats_from), "TRACE",
	  "take the tracepoint formats that a killed or cut-off recording lacks from a whole trace "
	  "of the same kernel" },
	{ "same-host", WKL_OPTION_FLAG, COMMON(same_host), NULL,
	  "all the traces are from one machine, although no boot id says so" },
	{ "cache", WKL_OPTION_CHOICE, COMMON(cache), "auto|always|never",
	  "keep graphs in the cache folder (auto: for large traces)" },
	{ 0 },
};

const struct wkl_option wkl_narrowing_options[] = {
	{ "time-limit", WKL_OPTION_TEXT, COMMON(time_limit), "A:B",
	  "only this time, in seconds of the trace's clock; either end may be left out, and +0.5 "
	  "or "
	  "+500ms counts from the start" },
	{ "limit-to-tasks", WKL_OPTION_LIST, COMMON(selection.limit_to_tasks), "TASKS",
	  "only these tasks: TIDs, PIDs, names or globs, separated by commas" },
	{ "filter-tasks", WKL_OPTION_LIST, COMMON(selection.filter_tasks), "TASKS",
	  "leave these tasks out" },
	{ "children", WKL_OPTION_FLAG, COMMON(selection.children), NULL,
	  "the tasks named include their descendants" },
	{ "cgroup", WKL_OPTION_LIST, COMMON(selection.cgroup), "PATHS",
	  "only tasks in these cgroups or below them" },
	{ "container-pid", WKL_OPTION_LIST, COMMON(selection.container_pids), "PIDS",
	  "only processes with these PIDs inside their container" },
	{ 0 },
};

const struct wkl_option wkl_rule_options[] = {
	{ "rules", WKL_OPTION_LINES, COMMON(rule_files), "FILE",
	  "a file of rules that join events into edges, causes or spans; may be repeated" },
	{ "rule", WKL_OPTION_LINES, COMMON(rule_text), "TEXT",
	  "a rule, such as 'send(id=(.*)).match(receive(id=\\1))'; may be repeated" },
	{ 0 },
};

const struct wkl_option wkl_symbol_options[] = {
	{ "kallsyms", WKL_OPTION_TEXT, COMMON(symbols.kallsyms), "FILE",
	  "a copy of the recorded machine's /proc/kallsyms, which may be compressed" },
	{ "symfs", WKL_OPTION_TEXT, COMMON(symbols.symfs), "FOLDER",
	  "look for programs, libraries and debug files under this folder, in place of /" },
	{ "buildid-dir", WKL_OPTION_TEXT, COMMON(symbols.build_id_folder), "FOLDER",
	  "perf's build-id cache (default: ~/.debug)" },
	{ "no-demangle", WKL_OPTION_FLAG, COMMON(symbols.keep_mangled), NULL,
	  "leave C++ and Rust names as the linker has them" },
	{ 0 },
};

const struct wkl_option wkl_frequency_options[] = {
	{ "base-freq", WKL_OPTION_TEXT, COMMON(base_frequency), "MHZ",
	  "the rate of ref-cycles and mperf, such as 2600 or 2.6GHz: the CPU's base speed, not its "
	  "turbo speed (default: the TSC rate in the trace)" },
	{ 0 },
};

const struct wkl_report *const wkl_reports[] = { &wkl_info_report,    &wkl_dump_report,
						 &wkl_tasks_report,   &wkl_latency_report,
						 &wkl_why_report,     &wkl_graph_report,
						 &wkl_spans_report,   &wkl_sync_report,
						 &wkl_stat_report,    &wkl_counters_report,
						 &wkl_samples_report, &wkl_diff_report,
						 &wkl_cache_report,   NULL };

static void remark(const struct wkl_run *run, enum wkl_remark kind, const char *sentence)
{
	if (run->held_notes)
		g_ptr_array_add(run->held_notes, g_strdup(sentence));
	else if (run->request->remark)
		run->request->remark(run->request->progress.context, kind, sentence);
}

void wkl_run_withdraw_note(const struct wkl_run *run, const char *sentence)
{
	guint place;

	if (run->held_notes &&
	    g_ptr_array_find_with_equal_func(run->held_notes, sentence, g_str_equal, &place))
		g_ptr_array_remove_index(run->held_notes, place);
}

const char *wkl_run_trace_name(const struct wkl_run *run)
{
	if (run->names)
		return run->names;
	return strcmp(run->request->path, "-") ? run->request->path : "standard input";
}

char *wkl_run_base_names(const struct wkl_run *run)
{
	if (!run->names)
		return g_path_get_basename(wkl_run_trace_name(run));

	GString *names = g_string_new(NULL);

	for (const char *const *path = run->request->paths; *path; path++) {
		g_autofree char *name = g_path_get_basename(*path);

		g_string_append_printf(names, "%s%s", names->len ? ", " : "", name);
	}
	return g_string_free(names, FALSE);
}

void wkl_run_note(const struct wkl_run *run, const char *format, ...)
{
	g_autofree char *sentence = WKL_FORMAT_ARGUMENTS(format);

	remark(run, WKL_REMARK_NOTE, sentence);
}

/* A task that has none of the report's events may well exist. @p entry is NULL for all of them. */
static void note_no_match(const struct wkl_run *run, const char *entry)
{
	const char *events = run->report->selects;
	g_autofree char *which = entry ? g_strdup_printf(" '%s' here", entry) : g_strdup("");

	wkl_run_note(run,
		     "no task%s%s matches the selection%s; "
		     "'wakeline tasks --summary-only' lists the tasks",
		     events ? " with " : "", events ?: "", which);
}

void wkl_run_note_empty_selection(const struct wkl_run *run)
{
	g_autoptr(GPtrArray) missed = wkl_selection_missed(&run->selection);

	// Otherwise the run ends with a note that names the cause.
	if (run->selection.active && !missed->len)
		note_no_match(run, NULL);
}

static void note_missed_selectors(const struct wkl_run *run)
{
	g_autoptr(GPtrArray) missed = wkl_selection_missed(&run->selection);

	// An export runs a report for each table, and gives this note itself, once.
	for (guint i = 0; i < missed->len && !run->request->thread_ids; i++)
		note_no_match(run, missed->pdata[i]);
}

struct wkl_error *wkl_run_set_window(struct wkl_run *run, const struct wkl_hosts *hosts,
				     int64_t start, int64_t end)
{
	WKL_TRY(wkl_window_parse(run->request->common.time_limit, start + hosts->fitted_after,
				 &run->window));
	if (run->request->extent) {
		run->request->extent->is_known = true;
		run->request->extent->length =
			start == WKL_NO_TIME ? 0 : wkl_window_overlap(run->window, start, end);
	}
	if (start != WKL_NO_TIME && (run->window.to < start || run->window.from > end))
		wkl_run_note(run,
			     "the time limit lies outside the trace, which runs from %s to %s; "
			     "write +A:+B to count from its start",
			     wkl_time_words(start).text, wkl_time_words(end).text);
	return NULL;
}

struct wkl_error *wkl_run_require_cgroups(const struct wkl_run *run)
{
	if (run->trace->survey.kinds & WKL_KIND(CGROUP_RECORD))
		return NULL;
	return wkl_error_new("%s: it does not show cgroups; record them with 'wakeline record' or "
			     "'perf record --all-cgroups'",
			     run->trace->source->path);
}

struct wkl_error *wkl_run_check_processes(struct wkl_run *run, size_t threads, size_t without_pid)
{
	if (threads && without_pid == threads)
		return wkl_error_new("%s: it does not show which process a thread belongs to; use "
				     "--by comm, or get PIDs with ftrace's option record-tgid or "
				     "'perf script -F +pid'",
				     wkl_run_trace_name(run));
	if (without_pid)
		wkl_run_note(run,
			     "the process of %zu of %zu threads is unknown, so each of those "
			     "has a row of its own, with its TID",
			     without_pid, threads);
	return NULL;
}

static struct wkl_error *check_needs(const struct wkl_run *run)
{
	const struct wkl_source *source = run->trace->source;
	uint64_t kinds = run->trace->survey.kinds;

	if (run->report->needs && !run->needs_nothing && !(kinds & run->report->needs)) {
		g_autofree char *warning = wkl_diagnostics_warning(source->diagnostics);

		if (source->facts.holds_counts)
			return wkl_error_new(
				"%s: it holds perf stat's counts, and no events; give it "
				"to 'wakeline stat'",
				source->path);
		if (source->missing_formats)
			return wkl_error_new("%s: %s%s%s", source->path, source->damage ?: "",
					     source->damage ? ", and " : "", warning);
		if (source->damage)
			return wkl_error_new("%s: no sched_switch events can be read: %s",
					     source->path, source->damage);
		return wkl_error_new("%s: it has no sched_switch events, which '%s' needs; %s",
				     source->path, run->report->name,
				     source->switch_advice
					     ?: "record them with 'wakeline record' or 'perf "
						"record -e sched:sched_switch -a'");
	}
	if (run->report->needs && source->start == WKL_NO_TIME && source->block_times.count &&
	    !(kinds & WKL_KIND(SWITCH)))
		return wkl_error_new(
			"%s: its switch records have no times, which '%s' needs; record "
			"them with 'wakeline record' or 'perf record --switch-events -T'",
			source->path, run->report->name);
	return run->selection.cgroups.list.count ? wkl_run_require_cgroups(run) : NULL;
}

void wkl_run_give_notes(const struct wkl_run *run, GStrv notes)
{
	for (char **note = notes; *note; note++)
		remark(run, WKL_REMARK_NOTE, *note);
	g_strfreev(notes);
}

void wkl_run_note_diagnostics(const struct wkl_run *run, const GArray *diagnostics)
{
	bool of_scheduling = run->report->needs || run->reads_saved_graph;

	wkl_run_give_notes(
		run, wkl_diagnostics_notes(diagnostics, wkl_run_trace_name(run), of_scheduling));
}

struct wkl_trace_set_options wkl_run_inputs(const struct wkl_run *run)
{
	return (struct wkl_trace_set_options){ .paths = run->request->paths,
					       .formats_from = run->request->common.formats_from,
					       .same_host = run->request->common.same_host,
					       .rules = run->rules };
}

struct wkl_error *wkl_run_open_trace(struct wkl_run *run)
{
	const struct wkl_request *request = run->request;
	const struct wkl_trace_set_options inputs = wkl_run_inputs(run);

	run->trace = request->trace;
	if (!run->trace)
		WKL_TRY(wkl_trace_open_set(&inputs, request->pool, &run->trace));
	WKL_TRY(check_needs(run));

	g_autoptr(GArray) diagnostics = wkl_trace_diagnose(run->trace);

	run->trace->progress = request->progress;
	run->sink->shows_hosts = wkl_hosts_are_several(&run->trace->source->hosts);
	wkl_run_note_diagnostics(run, diagnostics);
	return NULL;
}

void wkl_run_close_trace(struct wkl_run *run)
{
	if (run->trace && run->trace != run->request->trace)
		wkl_trace_free(run->trace);
	run->trace = NULL;
}

struct wkl_error *wkl_run_open(struct wkl_run *run)
{
	WKL_TRY(wkl_run_open_trace(run));
	WKL_FOR_EACH (type, &run->trace->source->types)
		if (run->request->extent && (*type)->counter.reads_counters)
			run->request->extent->reads_counters = true;
	if (run->request->extent)
		run->request->extent->has_wakeups = run->trace->survey.kinds & WKL_WAKE_KINDS;
	return wkl_run_set_window(run, &run->trace->source->hosts, run->trace->source->start,
				  run->trace->source->end);
}

void wkl_run_warn_of_missing(const struct wkl_run *run, const char *missing)
{
	g_autofree char *sentence =
		missing ? g_strconcat(wkl_run_trace_name(run), ": ", missing, NULL) : NULL;

	// The clauses on several traces name their own.
	if (sentence)
		remark(run, WKL_REMARK_WARNING, run->names ? missing : sentence);
}

struct wkl_error *wkl_report_run(const struct wkl_report *report, const struct wkl_request *request)
{
	struct wkl_run run = { .report = report, .request = request, .sink = request->sink };
	WKL_AUTO(wkl_rules) struct wkl_rules *rules = NULL;

	WKL_TRY(wkl_window_parse(request->common.time_limit, WKL_NO_TIME, &run.window));
	if (!report->takes_rules && !wkl_request_has_several(request) &&
	    (request->common.rule_files || request->common.rule_text))
		return wkl_error_usage("'%s' uses rules only to fit the clocks of several traces",
				       report->name);
	if (request->common.base_frequency)
		WKL_TRY(wkl_parse_base_frequency(request->common.base_frequency, &(double){ 0 }));
	if (report->check)
		WKL_TRY(report->check(request));
	if (request->common.rule_files || request->common.rule_text)
		WKL_TRY(wkl_rules_load(request->common.rule_files, request->common.rule_text,
				       &rules));
	run.rules = rules ?: request->rules;
	wkl_selection_init(&run.selection, &request->common.selection);
	if (wkl_request_has_several(request))
		run.names = g_strjoinv(", ", (char **)request->paths);

	unsigned failed_allocations = wkl_failed_allocations();
	struct wkl_error *error = report->run(&run) ?: wkl_sink_check(run.sink);

	if (wkl_failed_allocations() != failed_allocations) {
		wkl_error_free(error);
		error = wkl_error_no_memory();
	}

	g_autofree char *missing = run.trace && !error ? wkl_trace_warning(run.trace) : NULL;

	if (!error)
		wkl_run_warn_of_missing(&run, run.trace ? missing : run.missing);
	if (!error)
		note_missed_selectors(&run);
	wkl_run_close_trace(&run);
	g_free(run.missing);
	g_free(run.names);
	wkl_selection_clear(&run.selection);
	return error;
}
