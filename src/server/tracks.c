/* Counter and frequency tracks. One pass over the trace reads them when first asked for. */

#include "trace/tracks.h"

#include "report/rates.h"
#include "server/answers.h"

/** A value over a stretch, or the extremes of BRANCHES such on the level below. */
struct reading {
	int64_t start, end;
	double least, greatest;
};

#define BRANCHES 8
#define MAX_LEVELS 22

struct track {
	char *name;
	const char *unit;
	/** Its value holds until the next one. */
	bool holds;
	/** A row's id, or WKL_NO_ID. */
	int64_t row;
	WKL_ARRAY(struct reading) levels[MAX_LEVELS];
	unsigned top;
};

struct wkl_track_set {
	const struct wkl_viewer *viewer;
	WKL_ARRAY(struct track) list;
};

void wkl_track_set_free(struct wkl_track_set *tracks)
{
	WKL_FOR_EACH (track, &tracks->list) {
		g_free(track->name);
		for (size_t i = 0; i < MAX_LEVELS; i++)
			wkl_array_clear(&track->levels[i]);
	}
	wkl_array_clear(&tracks->list);
	g_free(tracks);
}

WKL_DEFINE_AUTO(wkl_track_set)

/* A process's track goes with its first thread. */
static bool is_owner(const struct wkl_graph_thread *thread, const struct wkl_track_point *point)
{
	const struct wkl_track *track = point->track;

	return thread->tid == (track->tid != WKL_NO_ID ? track->tid : track->pid) &&
	       thread->host == track->host && thread->born != WKL_NO_TIME &&
	       thread->died >= point->time;
}

static int64_t find_owner(const struct wkl_graph *graph, const struct wkl_track_point *point)
{
	const struct wkl_track *track = point->track;

	if (track->cpu != WKL_NO_ID)
		return (uint32_t)track->cpu < graph->cpu_count
			       ? (int64_t)graph->thread_count + track->cpu
			       : WKL_NO_ID;
	// Markers and rules can add threads to the graph, and so move the others.
	if (point->has_thread && point->thread < graph->thread_count &&
	    is_owner(&graph->threads[point->thread], point))
		return point->thread;
	for (uint32_t row = WKL_IDLE + 1; row < graph->thread_count; row++)
		if (is_owner(&graph->threads[row], point))
			return row;
	return WKL_NO_ID;
}

static struct wkl_error *take_point(void *context, G_GNUC_UNUSED const struct wkl_model *model,
				    const struct wkl_track_point *point)
{
	struct wkl_track_set *tracks = context;
	const struct wkl_graph *graph = tracks->viewer->graph;
	enum wkl_track_kind kind = point->track->kind;

	WKL_TRY_ALLOC(wkl_array_extend(&tracks->list, (size_t)point->track->number + 1));

	struct track *track = &tracks->list.items[point->track->number];
	const __auto_type readings = &track->levels[0];
	struct reading reading = { .start = point->time - graph->start,
				   .end = wkl_graph_duration(graph),
				   .least = point->value };

	if (!track->name)
		*track = (struct track){
			.name = g_strdup(point->track->name->bytes),
			.unit = kind == WKL_TRACK_COUNT				      ? "/s"
				: g_str_has_suffix(point->track->name->bytes, "_mhz") ? "MHz"
										      : "",
			.holds = kind == WKL_TRACK_FREQUENCY || kind == WKL_TRACK_MARKER,
			.row = find_owner(graph, point),
		};
	if (track->holds && readings->count)
		readings->items[readings->count - 1].end = reading.start;
	if (!track->holds) {
		if (point->start == WKL_NO_TIME || point->start >= point->time)
			return NULL;
		reading.end = reading.start;
		reading.start = MAX(point->start, graph->start) - graph->start;
	}
	// Counts over stretches of different lengths compare only as rates.
	if (kind == WKL_TRACK_COUNT)
		reading.least *= WKL_SECOND / (double)(point->time - point->start);
	reading.greatest = reading.least;
	WKL_TRY_ALLOC(!isfinite(reading.least) || wkl_array_append(readings, reading));
	return NULL;
}

static void merge(struct reading *into, const struct reading *other)
{
	*into = (struct reading){ .start = MIN(into->start, other->start),
				  .end = MAX(into->end, other->end),
				  .least = MIN(into->least, other->least),
				  .greatest = MAX(into->greatest, other->greatest) };
}

static bool add_levels(struct track *track)
{
	for (; track->levels[track->top].count > 1; track->top++) {
		const __auto_type below = &track->levels[track->top];
		const __auto_type above = &track->levels[track->top + 1];

		for (size_t i = 0; i < below->count; i++)
			if (i % BRANCHES)
				merge(&above->items[above->count - 1], &below->items[i]);
			else if (!wkl_array_append(above, below->items[i]))
				return false;
	}
	return true;
}

static struct wkl_error *read_tracks(void *context, struct wkl_trace *trace)
{
	struct wkl_track_set *tracks = context;
	WKL_AUTO(wkl_frequency_meter) struct wkl_frequency_meter *meter = NULL;

	WKL_TRY(wkl_run_settled_meter(tracks->viewer->run, trace, &meter));
	WKL_TRY(wkl_trace_read_metered_tracks(trace, meter, take_point, tracks));
	WKL_FOR_EACH (track, &tracks->list)
		WKL_TRY_ALLOC(add_levels(track));
	return NULL;
}

static struct wkl_error *obtain_tracks(const struct wkl_answer *answer)
{
	struct wkl_viewer *viewer = answer->viewer;

	if (viewer->tracks)
		return NULL;

	WKL_AUTO(wkl_lane) struct wkl_lane *lane = NULL;
	WKL_AUTO(wkl_track_set) struct wkl_track_set *tracks = g_new0(struct wkl_track_set, 1);

	WKL_TRY(wkl_lane_enter(answer, WKL_LANE_PASSES, &lane));
	if (viewer->tracks)
		return NULL;
	tracks->viewer = viewer;
	if (viewer->stamps && viewer->summary.may_have_tracks)
		WKL_TRY(wkl_viewer_reopen(viewer, read_tracks, tracks));
	viewer->tracks = g_steal_pointer(&tracks);
	return NULL;
}

struct wkl_error *wkl_answer_tracks(struct wkl_answer *answer)
{
	struct wkl_json *json = &answer->json;

	WKL_TRY(wkl_query_check(&answer->query) ?: obtain_tracks(answer));

	const struct wkl_track_set *tracks = answer->viewer->tracks;

	wkl_json_open(json, NULL, '{');
	wkl_json_open(json, "tracks", '[');
	WKL_FOR_EACH (track, &tracks->list) {
		if (!track->levels[0].count ||
		    (track->row != WKL_NO_ID &&
		     answer->viewer->rows.items[track->row] != WKL_ROW_SHOWN))
			continue;
		wkl_json_open(json, NULL, '{');
		wkl_json_integer(json, "id", track - tracks->list.items);
		wkl_json_text(json, "name", track->name);
		wkl_json_text(json, "unit", track->unit);
		wkl_json_optional(json, "row", track->row != WKL_NO_ID, track->row);
		wkl_json_real(json, "min", track->levels[track->top].items->least);
		wkl_json_real(json, "max", track->levels[track->top].items->greatest);
		wkl_json_close(json, '}');
	}
	wkl_json_close(json, ']');
	wkl_json_close(json, '}');
	return NULL;
}

struct plotter {
	struct wkl_json *json;
	const struct track *track;
	struct wkl_view view;
	int64_t pixel;
	/** What starts in the current pixel, if `cell_end` is not 0. */
	struct reading cell;
	int64_t cell_end;
};

static void close_cell(struct plotter *plotter)
{
	if (!plotter->cell_end)
		return;
	WKL_JSON_INTEGERS(plotter->json, plotter->cell.start, plotter->cell.end);
	wkl_json_real(plotter->json, NULL, plotter->cell.least);
	wkl_json_real(plotter->json, NULL, plotter->cell.greatest);
	plotter->cell_end = 0;
}

static void plot(struct plotter *plotter, unsigned level, size_t first)
{
	const __auto_type readings = &plotter->track->levels[level];

	for (size_t i = first; i < MIN(first + BRANCHES, readings->count); i++) {
		const struct reading *reading = &readings->items[i];
		bool wide = reading->end - reading->start >= plotter->pixel;

		if (reading->start >= plotter->view.to || reading->end <= plotter->view.from)
			continue;
		if (wide && level) {
			plot(plotter, level - 1, i * BRANCHES);
		} else if (!wide && plotter->cell_end && reading->start < plotter->cell_end) {
			merge(&plotter->cell, reading);
		} else {
			close_cell(plotter);
			plotter->cell = *reading;
			plotter->cell_end = wkl_cell_end(MAX(reading->start, 0), plotter->pixel);
		}
	}
}

struct wkl_error *wkl_answer_track(struct wkl_answer *answer)
{
	struct wkl_json *json = &answer->json;
	struct wkl_view view = wkl_query_view(&answer->query);
	struct wkl_ids ids;

	WKL_TRY(obtain_tracks(answer));

	const struct wkl_track_set *tracks = answer->viewer->tracks;

	wkl_query_ids(&answer->query, "tracks", tracks->list.count, &ids);
	WKL_TRY(wkl_query_check(&answer->query));
	wkl_json_open(json, NULL, '{');
	wkl_json_open(json, "tracks", '[');
	for (const uint32_t *id = ids.items; id < ids.items + ids.count; id++) {
		struct plotter plotter = { .json = json,
					   .track = &tracks->list.items[*id],
					   .view = view,
					   .pixel = wkl_view_pixel(view) };

		wkl_json_open(json, NULL, '{');
		wkl_json_integer(json, "id", *id);
		wkl_json_open(json, "values", '[');
		plot(&plotter, plotter.track->top, 0);
		close_cell(&plotter);
		wkl_json_close(json, ']');
		wkl_json_close(json, '}');
	}
	wkl_json_close(json, ']');
	wkl_json_close(json, '}');
	return NULL;
}
