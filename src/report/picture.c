#include "report/picture.h"

#include "analysis/row_order.h"
#include "report/edge_words.h"

#include <inttypes.h>

#define MAX_ARROWS 4000

void wkl_picture_clear(struct wkl_picture *picture)
{
	wkl_array_clear(&picture->rows);
	wkl_array_clear(&picture->arrows);
}

static struct wkl_error *refuse(const struct wkl_named_edges *edges, uint64_t count,
				const char *things, int most, const char *advice)
{
	const struct wkl_sink *sink = edges->run->sink;

	return wkl_error_new(
		"%s: the picture would have %" PRIu64
		" %s, and more than %d cannot be read; narrow it %s%s",
		wkl_run_trace_name(edges->run), count, things, most,
		wkl_advice(sink,
			   "with --time-limit, --thread T --hops N, --limit-to-tasks or --layer",
			   "to less time or fewer layers"),
		wkl_advice(sink, advice, ""));
}

static const struct wkl_text *caption_edge(struct wkl_named_edges *edges,
					   const struct wkl_link *edge)
{
	const struct wkl_text *label = wkl_edges_label(edges, edge, true);
	int64_t duration = edge->to_time - edge->from_time;
	// Labels of the path and of forks speak for themselves.
	bool names_layer =
		!label || (edge->layer != WKL_LAYER_PATH && edge->layer != WKL_LAYER_FORK);

	return wkl_edges_printf(
		edges, "%s%s%s%s%s",
		names_layer ? wkl_graph_layer_name(edges->chosen.graph, edge->layer) : "",
		names_layer && label ? ", " : "", label ? label->bytes : "", duration ? ", " : "",
		duration ? wkl_duration_words(duration).text : "");
}

static bool is_wait(const struct wkl_named_edges *edges, const struct wkl_link *edge)
{
	return edge->layer == WKL_LAYER_PATH && edge->from == edge->to &&
	       edges->chosen.path.segments.items[edge->label].state != WKL_PATH_RUNNING;
}

/* The arrows' ends are objects until place_rows(). */
static struct wkl_error *add_edges(struct wkl_picture *picture, struct wkl_named_edges *edges)
{
	WKL_AUTO_CLEAR(wkl_edge_reader)
	struct wkl_edge_reader reader = wkl_edges_read(&edges->chosen);
	uint64_t count = 0;

	for (const struct wkl_link *edge; (edge = wkl_edge_reader_next(&reader));)
		if (++count <= MAX_ARROWS)
			WKL_TRY_ALLOC(wkl_array_append(
				&picture->arrows,
				(struct wkl_arrow){ .from = edge->from,
						    .to = edge->to,
						    .time = edge->from_time,
						    .duration = edge->to_time - edge->from_time,
						    .count = 1,
						    .caption = caption_edge(edges, edge),
						    .layer = edge->layer,
						    .waits = is_wait(edges, edge) }));
	if (count <= MAX_ARROWS)
		return NULL;

	g_autofree char *advice = g_strdup_printf(
		" (--time-limit %s:%s has the first %d), or draw --by thread --format dot",
		wkl_time_words(picture->arrows.items[0].time).text,
		wkl_time_words(picture->arrows.items[MAX_ARROWS / 10 - 1].time).text,
		MAX_ARROWS / 10);

	return refuse(edges, count, "edges", MAX_ARROWS, advice);
}

static struct wkl_error *add_bundles(struct wkl_picture *picture, struct wkl_named_edges *edges,
				     const struct wkl_bundles *bundles)
{
	if (bundles->list.count > MAX_ARROWS)
		return refuse(edges, bundles->list.count, "edges", MAX_ARROWS, "");
	WKL_FOR_EACH (bundle, &bundles->list) {
		const struct wkl_text *caption = wkl_edges_printf(
			edges, "%" PRId64 " \u00d7 %s%s%s", bundle->count,
			wkl_graph_layer_name(edges->chosen.graph, bundle->layer),
			bundle->total ? ", " : "",
			bundle->total ? wkl_duration_words(bundle->total).text : "");

		WKL_TRY_ALLOC(wkl_array_append(&picture->arrows,
					       (struct wkl_arrow){ .from = bundle->from,
								   .to = bundle->to,
								   .time = 0,
								   .duration = bundle->total,
								   .count = bundle->count,
								   .caption = caption,
								   .layer = bundle->layer }));
	}
	return NULL;
}

/* Numbers the objects as they first appear, and gives the arrows those numbers. */
static struct wkl_error *number_objects(struct wkl_picture *picture, GArray *objects)
{
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map places = { 0 };

	for (size_t end = 0; end < 2 * picture->arrows.count; end++) {
		struct wkl_arrow *arrow = &picture->arrows.items[end / 2];
		uint32_t *object = end % 2 ? &arrow->to : &arrow->from;

		if (!wkl_map_get(&places, *object))
			WKL_TRY_ALLOC(wkl_map_put(&places, *object,
						  g_array_append_vals(objects, object, 1)->len));
		*object = wkl_map_get(&places, *object) - 1;
	}
	return NULL;
}

static struct wkl_error *place_rows(struct wkl_picture *picture, struct wkl_named_edges *edges)
{
	g_autoptr(GArray) objects = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	uint32_t order[WKL_MAX_ROWS], places[WKL_MAX_ROWS];

	WKL_TRY(number_objects(picture, objects));

	size_t count = objects->len;

	if (count > WKL_MAX_ROWS)
		return refuse(edges, count, "threads and other objects", WKL_MAX_ROWS, "");

	g_autofree uint32_t *between = g_new0(uint32_t, count * count + 1);

	WKL_FOR_EACH (arrow, &picture->arrows) {
		between[arrow->from * count + arrow->to] += arrow->count;
		between[arrow->to * count + arrow->from] += arrow->count;
	}
	wkl_order_rows(between, count, order);
	for (size_t place = 0; place < count; place++) {
		uint32_t object = g_array_index(objects, uint32_t, order[place]);
		const struct wkl_object_words *words = wkl_edges_name(edges, object);
		bool is_thread = wkl_object_kind(object) == WKL_OBJECT_THREAD && object != WKL_IDLE;

		places[order[place]] = place;
		WKL_TRY_ALLOC(wkl_array_append(&picture->rows,
					       (struct wkl_picture_row){ .id = words->id,
									 .title = words->title,
									 .is_thread = is_thread }));
	}
	WKL_FOR_EACH (arrow, &picture->arrows) {
		arrow->from = places[arrow->from];
		arrow->to = places[arrow->to];
	}
	return NULL;
}

static const struct wkl_text *make_title(const struct wkl_picture *picture,
					 struct wkl_named_edges *edges)
{
	g_autofree char *name = wkl_run_base_names(edges->run);
	unsigned drawn = 0;

	WKL_FOR_EACH (arrow, &picture->arrows)
		drawn |= 1U << MIN(arrow->layer, WKL_FIRST_RULE_LAYER);

	g_autofree char *layers = wkl_layer_list(drawn);

	return wkl_edges_printf(edges, "%s: %s", name, drawn ? layers : "no edges");
}

struct wkl_error *wkl_picture_compose(struct wkl_picture *picture, struct wkl_named_edges *edges,
				      bool by_thread)
{
	struct wkl_bundles bundles = { 0 };

	wkl_picture_clear(picture);
	picture->by_thread = by_thread;

	struct wkl_error *error = by_thread ? wkl_edges_bundle(&edges->chosen, &bundles)
						      ?: add_bundles(picture, edges, &bundles)
					    : add_edges(picture, edges);

	wkl_array_clear(&bundles.list);
	WKL_TRY(error ?: place_rows(picture, edges));
	picture->title = make_title(picture, edges);
	WKL_TRY_ALLOC(!edges->failed);
	return NULL;
}
