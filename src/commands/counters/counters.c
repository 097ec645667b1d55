/* wakeline counters: every value of every counter track, in time order. */

#include "report/choice.h"
#include "report/rates.h"
#include "trace/tracks.h"

struct counters_options {
	char *names;
};

enum column {
	TIME,
	HOST,
	CPU,
	PID,
	TID,
	COMM,
	COUNTER,
	VALUE,
	START,
	THREAD_ID,
	COLUMN_COUNT
};

static const struct wkl_column columns[COLUMN_COUNT] = {
	{ "time_ns", "Time", WKL_COLUMN_TIME, 17 },
	WKL_HOST_COLUMN,
	{ "cpu", "CPU", WKL_COLUMN_INTEGER, 3 },
	{ "pid", "PID", WKL_COLUMN_INTEGER, 7, .expendable = 1 },
	{ "tid", "TID", WKL_COLUMN_INTEGER, 7 },
	{ "comm", "Comm", WKL_COLUMN_TEXT, 16, true },
	{ "counter", "Counter", WKL_COLUMN_TEXT, 20, true },
	{ "value", "Value", WKL_COLUMN_RATIO, 16, .all_digits = true },
	{ "start_ns", NULL, WKL_COLUMN_TIME },
	WKL_THREAD_ID_COLUMN("thread_id"),
};

static const struct wkl_table table = { "counters", columns, COLUMN_COUNT, .streamed = true,
					.exact_times = true };

struct listing {
	struct wkl_run *run;
	struct wkl_choices choices;
	struct wkl_selectors wanted;
	/** By track: its name, or NULL if it is not wanted. */
	WKL_ARRAY(const struct wkl_text *) names;
	/** Rows outlive the pass, and so its texts. */
	struct wkl_arena arena;
	bool any_point, any_wanted, any_chosen;
};

static void listing_clear(struct listing *listing)
{
	wkl_sink_abandon(listing->run->sink);
	wkl_choices_clear(&listing->choices);
	wkl_selectors_clear(&listing->wanted);
	wkl_array_clear(&listing->names);
	wkl_arena_clear(&listing->arena);
}

static bool meet_track(struct listing *listing, const struct wkl_track *track)
{
	bool wanted = !listing->wanted.list.count;

	WKL_FOR_EACH (selector, &listing->wanted.list)
		wanted |= wkl_selector_matches_name(selector, track->name->bytes);

	const struct wkl_text *name = wkl_text_new(&listing->arena, track->name->bytes, SIZE_MAX);

	listing->any_point = true;
	listing->any_wanted |= wanted;
	return name && wkl_array_append(&listing->names, wanted ? name : NULL);
}

static struct wkl_error *write_point(void *context, const struct wkl_model *model,
				     const struct wkl_track_point *point)
{
	struct listing *listing = context;
	struct wkl_run *run = listing->run;
	const struct wkl_track *track = point->track;
	const struct wkl_hosts *hosts = &run->trace->source->hosts;
	int64_t time = MAX(point->time, -WKL_MAX_TIME);
	// A CPU's frequency is not about the thread that set it.
	bool of_cpu = track->kind == WKL_TRACK_FREQUENCY;

	WKL_TRY_ALLOC(track->number < listing->names.count || meet_track(listing, track));
	if (!listing->names.items[track->number] || !wkl_window_holds(run->window, time, time) ||
	    (run->selection.active &&
	     (of_cpu || !point->has_thread ||
	      !wkl_choices_accept_thread(&listing->choices, model, point->thread))))
		return NULL;

	union wkl_cell *row = wkl_sink_row(run->sink);

	listing->any_chosen = true;
	row[TIME].integer = point->time;
	row[HOST].text = wkl_host_name(hosts, track->host);
	row[CPU].integer = wkl_id_cell(wkl_host_cpu(hosts, of_cpu ? track->cpu : point->cpu));
	row[PID].integer = wkl_id_cell(of_cpu || track->pid >= 0 ? track->pid : point->pid);
	row[TID].integer = wkl_id_cell(of_cpu ? WKL_NO_ID : point->tid);
	row[COMM].text =
		!of_cpu && point->comm ? wkl_sink_text(run->sink, point->comm->bytes) : NULL;
	row[COUNTER].text = listing->names.items[track->number];
	row[VALUE].real = point->value;
	row[START].integer = point->start;
	row[THREAD_ID].integer =
		!of_cpu && point->has_thread ? wkl_thread_id_cell(point->thread) : WKL_ABSENT;
	return wkl_sink_check(run->sink);
}

static struct wkl_error *run_counters(struct wkl_run *run)
{
	const struct counters_options *options = run->request->options;
	WKL_AUTO_CLEAR(listing)
	struct listing listing = { .run = run, .choices.selection = &run->selection };
	WKL_AUTO(wkl_frequency_meter) struct wkl_frequency_meter *meter = NULL;
	g_auto(GStrv) names = wkl_split_list(options->names);

	for (char **name = names; *name; name++)
		wkl_selectors_add(&listing.wanted, *name);
	WKL_TRY(wkl_run_open(run));
	// In a database, the table is there whatever the trace.
	if (!wkl_trace_may_have_tracks(run->trace) && run->sink->joins_tables)
		return wkl_sink_begin(run->sink, &table) ?: wkl_sink_end(run->sink);
	if (!wkl_trace_may_have_tracks(run->trace))
		return wkl_error_new(
			"%s: it has no counter readings, cpu_frequency events or "
			"markers; record some with 'wakeline record --preset counters'",
			wkl_run_trace_name(run));
	WKL_TRY(wkl_run_settled_meter(run, run->trace, &meter));
	WKL_TRY(wkl_sink_begin(run->sink, &table));
	WKL_TRY(wkl_trace_read_metered_tracks(run->trace, meter, write_point, &listing));
	WKL_TRY_ALLOC(!listing.choices.failed);
	WKL_TRY(wkl_sink_end(run->sink));
	wkl_run_note_rates(run, meter, WKL_MHZ_BY_TIME);
	if (!listing.any_point)
		wkl_run_note(run, "%s has no counter values", wkl_run_trace_name(run));
	else if (!listing.any_wanted)
		wkl_run_note(run,
			     "no counter has such a name; leave --counter out to see them all");
	else if (!listing.any_chosen)
		wkl_run_note_empty_selection(run);
	return NULL;
}

static const struct wkl_option counters_options[] = {
	{ "counter", WKL_OPTION_LIST, offsetof(struct counters_options, names), "NAMES",
	  "only these counters: names or globs, separated by commas" },
	{ 0 },
};

const struct wkl_report wkl_counters_report = {
	.name = "counters",
	.summary = "counter values, IPC and frequency over time",
	.description =
		"Lists what counters counted between switches or samples, the IPC and MHz "
		"that follow, each CPU's cpu_frequency, and programs' C|pid|name|value markers.",
	WKL_REPORT_OPTIONS(counters_options, counters_options),
	.can_be_narrowed = true,
	.selects = "counter values",
	.shows_frequency = true,
	.suits = wkl_trace_may_have_tracks,
	.run = run_counters,
};
