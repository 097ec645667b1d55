/* Critical paths. The last few are kept as series, so that a pan or a zoom walks none again. */

#include "analysis/path_waits.h"
#include "base/map.h"
#include "server/answers.h"

#define WALK_NAMES "wait|last"
#define PIXELS_PER_HOP 4
#define HOPS_PER_CELL 3

struct path_choice {
	uint32_t thread;
	enum wkl_walk walk;
	struct wkl_window window;
};

struct path_row {
	uint32_t thread;
	struct wkl_series series;
	/** When the path first reaches it. */
	int64_t since;
};

struct hop {
	int64_t time;
	uint32_t from, to;
};

/** It is shared by counted references, and never changes. */
struct wkl_kept_path {
	struct path_choice choice;
	enum wkl_walk walk;
	/** By falling time on the path. */
	WKL_ARRAY(struct path_row) rows;
	/** From a thread to its place among the rows, plus one. */
	struct wkl_map places;
	WKL_ARRAY(struct hop) hops;
};

static void clear_path(void *kept)
{
	struct wkl_kept_path *path = kept;

	WKL_FOR_EACH (row, &path->rows)
		wkl_series_clear(&row->series);
	wkl_array_clear(&path->rows);
	wkl_map_clear(&path->places);
	wkl_array_clear(&path->hops);
}

void wkl_kept_path_release(struct wkl_kept_path *path)
{
	g_atomic_rc_box_release_full(path, clear_path);
}

typedef struct wkl_kept_path kept_path;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kept_path, wkl_kept_path_release)

static int64_t time_on_path(const struct path_row *row)
{
	return (int64_t)wkl_series_whole(&row->series).time[WKL_STATE_RUNNING];
}

WKL_DEFINE_ORDER(compare_rows, struct path_row, WKL_FALLING_BY(time_on_path) ?: WKL_RISING(thread))

static bool keep_segment(struct wkl_kept_path *path, const struct wkl_segment *segment,
			 int64_t origin)
{
	struct wkl_item item = { .start = segment->start - origin,
				 .end = segment->end - origin,
				 .value = segment->state };
	struct path_row *row =
		wkl_find_or_append(&path->rows, &path->places, segment->thread,
				   (struct path_row){ .thread = segment->thread,
						      .series.kind = WKL_SERIES_PLAIN,
						      .since = item.start });

	return row && wkl_series_add(&row->series, item);
}

static struct wkl_error *keep_segments(struct wkl_kept_path *path, const struct wkl_path *walked,
				       int64_t origin)
{
	WKL_FOR_EACH (segment, &walked->segments) {
		WKL_TRY_ALLOC(keep_segment(path, segment, origin));
		if (segment > walked->segments.items && segment[-1].thread != segment->thread)
			WKL_TRY_ALLOC(wkl_array_append(
				&path->hops, (struct hop){ .time = segment->start - origin,
							   .from = segment[-1].thread,
							   .to = segment->thread }));
	}
	WKL_FOR_EACH (row, &path->rows)
		WKL_TRY_ALLOC(wkl_series_finish(&row->series));
	wkl_array_sort(&path->rows, compare_rows);
	for (size_t i = 0; i < path->rows.count; i++)
		WKL_TRY_ALLOC(wkl_map_put(&path->places, path->rows.items[i].thread, i + 1));
	return NULL;
}

static struct wkl_error *walk(const struct wkl_viewer *viewer, const struct wkl_lane *lane,
			      struct wkl_kept_path *path)
{
	const struct path_choice *choice = &path->choice;
	WKL_AUTO_CLEAR(wkl_path) struct wkl_path walked = { 0 };

	WKL_TRY(wkl_lane_check(viewer, lane,
			       wkl_path_find(lane->graph, &viewer->run->request->common.symbols,
					     choice->thread, choice->window, choice->walk,
					     &walked)));
	path->walk = walked.walk;
	return keep_segments(path, &walked, lane->graph->start);
}

/* Moves the path with this choice to the front, and returns it. @p fresh, if set, becomes that. */
static struct wkl_kept_path *move_to_front(struct wkl_viewer *viewer,
					   const struct path_choice *choice,
					   struct wkl_kept_path *fresh)
{
	struct wkl_kept_path **paths = viewer->paths;
	size_t place = 0;

	while (place < WKL_KEPT_PATHS &&
	       !(paths[place] && !memcmp(&paths[place]->choice, choice, sizeof(*choice))))
		place++;
	if (place == WKL_KEPT_PATHS) {
		if (!fresh)
			return NULL;
		place--;
		g_clear_pointer(&paths[place], wkl_kept_path_release);
		paths[place] = g_atomic_rc_box_acquire(fresh);
	}

	struct wkl_kept_path *found = paths[place];

	for (; place; place--)
		paths[place] = paths[place - 1];
	paths[0] = found;
	return g_atomic_rc_box_acquire(found);
}

static struct wkl_kept_path *promote(struct wkl_viewer *viewer, const struct path_choice *choice,
				     struct wkl_kept_path *fresh)
{
	pthread_mutex_lock(&viewer->paths_lock);

	struct wkl_kept_path *path = move_to_front(viewer, choice, fresh);

	pthread_mutex_unlock(&viewer->paths_lock);
	return path;
}

/* The window is taken as `why` takes that of --time-limit. */
static struct wkl_error *find_path(const struct wkl_answer *answer, struct path_choice choice,
				   struct wkl_kept_path **path)
{
	struct wkl_viewer *viewer = answer->viewer;

	if (!(viewer->graph->layers & WKL_TIMELINES))
		return wkl_error_new("this saved graph lacks the layer path");
	choice.window = wkl_path_window(viewer->graph, choice.thread, choice.window);
	if (choice.window.from >= choice.window.to)
		return wkl_error_new("this leaves no time to explain");
	if ((*path = promote(viewer, &choice, NULL)))
		return NULL;

	WKL_AUTO(wkl_lane) struct wkl_lane *lane = NULL;
	g_autoptr(kept_path) fresh = g_atomic_rc_box_new0(struct wkl_kept_path);

	WKL_TRY(wkl_lane_enter(answer, WKL_LANE_PATHS, &lane));
	// Another query may have walked it meanwhile.
	if ((*path = promote(viewer, &choice, NULL)))
		return NULL;
	fresh->choice = choice;
	WKL_TRY(walk(viewer, lane, fresh));
	*path = promote(viewer, &choice, fresh);
	return NULL;
}

/* A wakeup often brings two or three hops at once, and those are worth seeing. A run of more within
 * the spacing is not. */
static void write_hops(struct wkl_json *json, const struct wkl_kept_path *path,
		       struct wkl_view view)
{
	const struct hop *hops = path->hops.items;
	size_t count = path->hops.count;
	int64_t spacing = MAX(wkl_view_pixel(view) * PIXELS_PER_HOP * HOPS_PER_CELL, 1);

	for (size_t i = wkl_count_before(hops, count, time, view.from), next;
	     i < count && hops[i].time <= view.to; i = next) {
		next = i + wkl_count_before(hops + i, count - i, time,
					    wkl_cell_end(hops[i].time, spacing));
		for (size_t j = i; j < next && next - i <= HOPS_PER_CELL; j++)
			WKL_JSON_INTEGERS(json, hops[j].time, hops[j].from, hops[j].to);
	}
}

/* With no @p rows, those of the path itself. */
static void write_path(struct wkl_json *json, const char *key, const struct wkl_kept_path *path,
		       int64_t origin, struct wkl_view view, const struct wkl_ids *rows)
{
	size_t most = view.width ? WKL_MAX_QUERY_ROWS : SIZE_MAX;

	wkl_json_open(json, key, '{');
	wkl_json_integer(json, "thread", path->choice.thread);
	wkl_json_integer(json, "start", path->choice.window.from - origin);
	wkl_json_integer(json, "end", path->choice.window.to - origin);
	wkl_json_text(json, "walk", path->walk == WKL_WALK_WAIT ? "wait" : "last");
	wkl_json_open(json, "threads", '[');
	WKL_FOR_EACH (row, &path->rows) {
		wkl_json_open(json, NULL, '{');
		wkl_json_integer(json, "id", row->thread);
		wkl_json_integer(json, "time", time_on_path(row));
		wkl_json_integer(json, "since", row->since);
		wkl_json_close(json, '}');
	}
	wkl_json_close(json, ']');
	wkl_json_open(json, "rows", '[');
	for (size_t i = 0; i < (rows->count ?: MIN(path->rows.count, most)); i++) {
		size_t place = rows->count ? wkl_map_get(&path->places, rows->items[i]) : i + 1;

		if (place--)
			wkl_write_row_bars(json, path->rows.items[place].thread,
					   &path->rows.items[place].series, view);
	}
	wkl_json_close(json, ']');
	wkl_json_open(json, "hops", '[');
	write_hops(json, path, view);
	wkl_json_close(json, ']');
	wkl_json_close(json, '}');
}

struct wkl_error *wkl_answer_path(struct wkl_answer *answer)
{
	struct wkl_viewer *viewer = answer->viewer;
	struct wkl_query *query = &answer->query;
	struct wkl_view view = wkl_query_view(query);
	struct path_choice choice = { .window = wkl_take_window(answer, "start", "end") };
	g_autoptr(kept_path) path = NULL;
	struct wkl_ids rows;

	choice.thread = wkl_query_integer(query, "thread", WKL_IDLE + 1,
					  (int64_t)viewer->graph->thread_count - 1);
	choice.walk = wkl_query_choice(query, "walk", WALK_NAMES);
	wkl_query_ids(query, "rows", viewer->rows.count, &rows);
	WKL_TRY(wkl_query_check(query) ?: find_path(answer, choice, &path));
	write_path(&answer->json, NULL, path, viewer->graph->start, view, &rows);
	return NULL;
}

struct wkl_error *wkl_write_whole_path(struct wkl_answer *answer, const char *key,
				       struct wkl_explained explained)
{
	struct wkl_viewer *viewer = answer->viewer;
	g_autoptr(kept_path) path = NULL;

	WKL_TRY(find_path(answer,
			  (struct path_choice){ .thread = explained.thread,
						.walk = WKL_WALK_DEFAULT,
						.window = explained.window },
			  &path));
	viewer->rows.items[explained.thread] = WKL_ROW_SHOWN;
	WKL_FOR_EACH (row, &path->rows)
		viewer->rows.items[row->thread] = WKL_ROW_SHOWN;
	write_path(&answer->json, key, path, viewer->graph->start,
		   (struct wkl_view){ .from = 0, .to = wkl_graph_duration(viewer->graph) },
		   &(struct wkl_ids){ .count = 0 });
	return NULL;
}
