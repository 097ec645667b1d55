#include "analysis/edges.h"

#include "analysis/holds.h"
#include "analysis/thread_groups.h"

/* The selection accepts the thread; and it is fewer than --hops from the chosen one. */
#define ACCEPTED 1
#define NEAR 2

void wkl_edges_clear(struct wkl_edges *edges)
{
	wkl_path_clear(&edges->path);
	wkl_array_clear(&edges->marks);
}

static struct wkl_error *mark_accepted(struct wkl_edges *edges)
{
	WKL_TRY_ALLOC(wkl_array_extend(&edges->marks, edges->graph->thread_count));
	for (uint32_t thread = 0; thread < edges->marks.count; thread++)
		if (wkl_is_selected(edges->selection, edges->graph, thread))
			edges->marks.items[thread] = ACCEPTED;
	return NULL;
}

struct wkl_error *wkl_edges_choose(struct wkl_edges *edges, struct wkl_graph *graph,
				   unsigned layers, struct wkl_window window,
				   const struct wkl_selection *selection)
{
	wkl_edges_clear(edges);
	*edges = (struct wkl_edges){ .graph = graph,
				     .window = window,
				     .selection = selection,
				     .layers = layers & ~WKL_TIMELINES };
	return selection->active ? mark_accepted(edges) : NULL;
}

WKL_HOT bool is_thread(uint32_t object)
{
	return wkl_object_kind(object) == WKL_OBJECT_THREAD;
}

static bool passes_marks(const struct wkl_edges *edges, const struct wkl_link *edge)
{
	const struct wkl_selection *selection = edges->selection;
	uint32_t from = edge->layer == WKL_LAYER_MIGRATION ? edge->label : edge->from;
	const uint8_t *marks = edges->marks.items;

	// An edge with no thread goes if the user said which threads to keep.
	if (!is_thread(from) && !is_thread(edge->to))
		return !edges->cut_to_hops && !selection->wanted.list.count &&
		       !selection->cgroups.list.count && !selection->container_pids.list.count;

	unsigned a = marks[is_thread(from) ? from : edge->to],
		 b = marks[is_thread(edge->to) ? edge->to : from];

	return a & b & ACCEPTED &&
	       (!edges->cut_to_hops || edge->layer == WKL_LAYER_PATH || (a | b) & NEAR);
}

WKL_HOT bool is_kept(const struct wkl_edges *edges, const struct wkl_link *edge)
{
	if (edge->layer >= WKL_FIRST_RULE_LAYER &&
	    edges->hidden_rules >> (edge->layer - WKL_FIRST_RULE_LAYER) & 1)
		return false;
	return edge->to_time <= edges->window.to &&
	       (!edges->marks.count || passes_marks(edges, edge));
}

WKL_HOT const struct wkl_link *next_link(struct wkl_edge_reader *reader)
{
	const struct wkl_link *link = wkl_link_reader_next(reader->links);

	return link && link->from_time <= reader->edges->window.to ? link : NULL;
}

struct wkl_edge_reader wkl_edges_read(const struct wkl_edges *edges)
{
	struct wkl_edge_reader reader = {
		.edges = edges,
		.links = wkl_link_reader_new(edges->graph, edges->layers, edges->window.from),
		.path_place = 1,
	};

	reader.link = next_link(&reader);
	return reader;
}

void wkl_edge_reader_clear(struct wkl_edge_reader *reader)
{
	wkl_link_reader_free(reader->links);
}

/* Takes the path's next edge, unless a link comes first. */
static bool take_path_edge(struct wkl_edge_reader *reader)
{
	size_t place = reader->path_place / 2;
	const struct wkl_segment *segment = &reader->edges->path.segments.items[place];

	if (reader->link && reader->link->from_time <= segment->start)
		return false;

	bool leads_in = reader->path_place % 2 == 0 && segment[-1].thread != segment->thread;

	reader->path_place = 2 * place + (leads_in ? 1 : 2);
	reader->current = (struct wkl_link){
		.from_time = segment->start,
		.to_time = leads_in ? segment->start : segment->end,
		.from = leads_in ? segment[-1].thread : segment->thread,
		.to = segment->thread,
		.label = place,
		.cpu = (int16_t)(leads_in ? WKL_NO_ID : segment->cpu),
		.layer = WKL_LAYER_PATH,
	};
	return true;
}

const struct wkl_link *wkl_edge_reader_next(struct wkl_edge_reader *reader)
{
	const struct wkl_edges *edges = reader->edges;

	do {
		if (reader->path_place / 2 < edges->path.segments.count && take_path_edge(reader))
			continue;
		if (!reader->link)
			return NULL;
		reader->current = *reader->link;
		reader->link = next_link(reader);
	} while (!is_kept(edges, &reader->current));
	return &reader->current;
}

WKL_DEFINE_ORDER(compare_bundles, struct wkl_bundle,
		 WKL_FALLING(count) ?: WKL_RISING(layer) ?: WKL_RISING(from) ?: WKL_RISING(to))

struct wkl_error *wkl_edges_bundle(const struct wkl_edges *edges, struct wkl_bundles *bundles)
{
	WKL_AUTO_CLEAR(wkl_edge_reader) struct wkl_edge_reader reader = wkl_edges_read(edges);
	struct wkl_map places[WKL_MAX_LAYERS] = { 0 };
	bool fits = true;

	bundles->list.count = 0;
	for (const struct wkl_link *edge; (edge = wkl_edge_reader_next(&reader));) {
		struct wkl_bundle *bundle = wkl_find_or_append(
			&bundles->list, &places[edge->layer], (uint64_t)edge->from << 32 | edge->to,
			(struct wkl_bundle){
				.from = edge->from, .to = edge->to, .layer = edge->layer });

		if (!(fits = bundle))
			break;
		bundle->count++;
		wkl_add_time(&bundle->total, edge->to_time - edge->from_time);
	}
	for (size_t layer = 0; layer < G_N_ELEMENTS(places); layer++)
		wkl_map_clear(&places[layer]);
	WKL_TRY_ALLOC(fits);
	wkl_array_sort(&bundles->list, compare_bundles);
	return NULL;
}

/** Who is joined to whom: a list for each thread, chained through one array. */
struct neighbours {
	struct wkl_bundles bundles;
	/** By thread, and for each end of each bundle: the next such end, plus one. */
	WKL_ARRAY(size_t) first, next;
	WKL_ARRAY(uint32_t) queue;
};

static void neighbours_clear(struct neighbours *neighbours)
{
	wkl_array_clear(&neighbours->bundles.list);
	wkl_array_clear(&neighbours->first);
	wkl_array_clear(&neighbours->next);
	wkl_array_clear(&neighbours->queue);
}

static uint32_t object_at(const struct wkl_bundles *bundles, size_t end)
{
	return end % 2 ? bundles->list.items[end / 2].to : bundles->list.items[end / 2].from;
}

/* Idle, interrupts and devices touch nearly everyone, so no hop goes on from them. */
static bool passes_hops_on(uint32_t object)
{
	return is_thread(object) && object != WKL_IDLE;
}

static struct wkl_error *find_neighbours(const struct wkl_edges *edges,
					 struct neighbours *neighbours)
{
	const struct wkl_bundles *bundles = &neighbours->bundles;

	WKL_TRY(wkl_edges_bundle(edges, &neighbours->bundles));
	WKL_TRY_ALLOC(wkl_array_extend(&neighbours->next, 2 * bundles->list.count));
	for (size_t end = 0; end < neighbours->next.count; end++) {
		uint32_t thread = object_at(bundles, end);

		if (!passes_hops_on(thread) || !passes_hops_on(object_at(bundles, end ^ 1)))
			continue;
		neighbours->next.items[end] = neighbours->first.items[thread];
		neighbours->first.items[thread] = end + 1;
	}
	return NULL;
}

struct wkl_error *wkl_edges_cut_to_hops(struct wkl_edges *edges, uint32_t thread, uint64_t hops)
{
	WKL_AUTO_CLEAR(neighbours) struct neighbours neighbours = { 0 };
	size_t count = edges->graph->thread_count, done = 0, found = 0;

	if (!edges->marks.count)
		WKL_TRY(mark_accepted(edges));
	WKL_TRY_ALLOC(wkl_array_extend(&neighbours.first, count) &&
		      wkl_array_extend(&neighbours.queue, count));
	if (hops > 1)
		WKL_TRY(find_neighbours(edges, &neighbours));

	uint32_t *queue = neighbours.queue.items;
	uint8_t *marks = edges->marks.items;

	marks[queue[found++] = thread] |= NEAR;
	for (; hops > 1 && done < found; hops--) {
		for (size_t level_end = found; done < level_end; done++) {
			for (size_t end = neighbours.first.items[queue[done]]; end;
			     end = neighbours.next.items[end - 1]) {
				uint32_t other = object_at(&neighbours.bundles, (end - 1) ^ 1);

				if (!(marks[other] & NEAR))
					marks[queue[found++] = other] |= NEAR;
			}
		}
	}
	edges->cut_to_hops = true;
	return NULL;
}
