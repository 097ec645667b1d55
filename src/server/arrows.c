/* The arrows in view, bundled where they are many, and the rows that they join. */

#include "analysis/row_order.h"
#include "graph/rule_layers.h"
#include "server/answers.h"

#define MAX_ARROWS 10000
#define PIXELS_PER_ARROW 4

static const struct wkl_row_pair *first_pair(const struct wkl_summary *summary, unsigned layer)
{
	static const struct wkl_row_pair none;
	const struct wkl_row_pair *pairs = summary->pairs.items;

	return summary->pairs.count
		       ? pairs + wkl_count_before(pairs, summary->pairs.count, layer, layer)
		       : &none;
}

#define FOR_EACH_PAIR(pair, viewer, layer)                                                  \
	for (const struct wkl_row_pair *pair = first_pair(&(viewer)->summary, layer),       \
				       *end_ = first_pair(&(viewer)->summary, (layer) + 1); \
	     pair < end_; pair++)

static const struct wkl_series *series_of(const struct wkl_viewer *viewer,
					  const struct wkl_row_pair *pair)
{
	return &viewer->summary.series.items[pair->series];
}

static bool is_shown(const struct wkl_viewer *viewer, const struct wkl_row_pair *pair)
{
	return viewer->rows.items[pair->from] == WKL_ROW_SHOWN &&
	       viewer->rows.items[pair->to] == WKL_ROW_SHOWN;
}

static uint64_t count_in(const struct wkl_viewer *viewer, const struct wkl_row_pair *pair,
			 struct wkl_view view)
{
	if (pair->start > view.to || pair->end < view.from || !is_shown(viewer, pair))
		return 0;
	return wkl_series_sum(series_of(viewer, pair), view.from, view.to).count;
}

uint64_t wkl_count_arrows(const struct wkl_viewer *viewer, unsigned layer, struct wkl_view view)
{
	uint64_t count = 0;

	FOR_EACH_PAIR (pair, viewer, layer)
		count += count_in(viewer, pair, view);
	return count;
}

struct wkl_layer_set wkl_viewer_layers(const struct wkl_viewer *viewer)
{
	const struct wkl_graph *graph = viewer->graph;
	struct wkl_layer_set layers = { 0 };

	for (unsigned layer = 0; layer < WKL_LAYER_COUNT; layer++)
		layers.has[layer] = graph->layers >> layer & 1;
	for (unsigned rule = 0, layer = WKL_FIRST_RULE_LAYER; rule < graph->rule_count;
	     rule++, layer++)
		layers.has[layer] = graph->rules[rule].kind < WKL_RULE_MARKERS ||
				    first_pair(&viewer->summary, layer) <
					    first_pair(&viewer->summary, layer + 1);
	return layers;
}

static struct wkl_layer_set take_layers(struct wkl_answer *answer)
{
	struct wkl_layer_set held = wkl_viewer_layers(answer->viewer), chosen = { 0 };
	g_auto(GStrv) names = g_strsplit(wkl_query_text(&answer->query, "layers") ?: "", ",", 0);

	for (char **name = names; *name; name++) {
		unsigned layer = 0;

		while (layer < WKL_MAX_LAYERS &&
		       !(held.has[layer] &&
			 !strcmp(*name, wkl_graph_layer_name(answer->viewer->graph, layer))))
			layer++;
		if (layer < WKL_MAX_LAYERS)
			chosen.has[layer] = true;
		else
			wkl_error_keep_first(&answer->query.error,
					     wkl_error_usage("there is no layer '%s'", *name));
	}
	return chosen;
}

struct bundler {
	struct wkl_series_walk walk;
	struct wkl_json *json;
	const struct wkl_row_pair *pair;
	/** The time that one bundle covers: 0 for none, and INT64_MAX for all. */
	int64_t cell, cell_end;
	struct wkl_digest bundle;
};

static void close_bundle(struct bundler *bundler)
{
	const struct wkl_digest *bundle = &bundler->bundle;

	if (bundle->count)
		WKL_JSON_INTEGERS(bundler->json, bundler->pair->from, bundle->longest.start,
				  bundler->pair->to, bundle->longest.end, (int64_t)bundle->count);
	bundler->bundle = WKL_EMPTY_DIGEST;
}

static void reach(struct bundler *bundler, int64_t start)
{
	if (start < bundler->cell_end)
		return;
	close_bundle(bundler);
	if (bundler->cell)
		bundler->cell_end = wkl_cell_end(MAX(start, bundler->walk.from), bundler->cell);
}

static void take_items(struct wkl_series_walk *walk, const struct wkl_item *items, size_t count)
{
	struct bundler *bundler = (struct bundler *)walk;

	for (const struct wkl_item *item = items; item < items + count; item++) {
		reach(bundler, item->start);
		wkl_digest_add(&bundler->bundle, WKL_SERIES_PLAIN, item);
	}
}

static void take_digest(struct wkl_series_walk *walk, const struct wkl_digest *digest)
{
	reach((struct bundler *)walk, digest->start);
	wkl_digest_merge(&((struct bundler *)walk)->bundle, digest);
}

/* In at most @p bundles; with 0, one by one. */
static void write_pair(struct wkl_json *json, const struct wkl_viewer *viewer,
		       const struct wkl_row_pair *pair, struct wkl_view view, uint64_t bundles)
{
	// The view cuts a cell at each edge, which makes one more.
	int64_t cell = bundles > 1 ? (view.to - view.from) / (int64_t)(bundles - 1) + 1
		       : bundles   ? INT64_MAX
				   : 0;
	struct bundler bundler = { .walk = { .from = view.from,
					     .to = view.to,
					     .grain = cell / 2 - 1,
					     .take_items = take_items,
					     .take_digest = take_digest },
				   .json = json,
				   .pair = pair,
				   .cell = cell,
				   .bundle = WKL_EMPTY_DIGEST };

	wkl_series_walk(series_of(viewer, pair), &bundler.walk);
	close_bundle(&bundler);
}

struct candidate {
	const struct wkl_row_pair *pair;
	uint64_t count;
	/** How many of its two rows are on screen. */
	unsigned ends;
};

struct choice {
	const struct wkl_viewer *viewer;
	struct wkl_view view;
	/** By row. */
	bool *on_screen;
	unsigned least_ends;
	uint64_t limit;
	WKL_ARRAY(struct candidate) candidates;
};

static void choice_clear(struct choice *choice)
{
	g_free(choice->on_screen);
	wkl_array_clear(&choice->candidates);
}

WKL_DEFINE_ORDER(compare_candidates, struct candidate,
		 WKL_FALLING(ends) ?: WKL_FALLING(count) ?: WKL_RISING(pair))

/* The most bundles that each pair may have within the limit. Pairs with fewer arrows keep them. */
static uint64_t share_out(const struct choice *choice)
{
	uint64_t low = 1, high = choice->limit;

	while (low < high) {
		uint64_t middle = high - (high - low) / 2, used = 0;

		WKL_FOR_EACH (candidate, &choice->candidates)
			used += MIN(candidate->count, middle);
		if (used <= choice->limit)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

static void open_layer(struct wkl_json *json, const struct wkl_viewer *viewer, unsigned layer)
{
	wkl_json_open(json, NULL, '{');
	wkl_json_text(json, "name", wkl_graph_layer_name(viewer->graph, layer));
	wkl_json_open(json, "arrows", '[');
}

static void close_layer(struct wkl_json *json, uint64_t total, uint64_t omitted)
{
	wkl_json_close(json, ']');
	wkl_json_integer(json, "total", (int64_t)total);
	wkl_json_integer(json, "omitted", (int64_t)omitted);
	wkl_json_close(json, '}');
}

static struct wkl_error *write_layer(struct wkl_json *json, struct choice *choice, unsigned layer)
{
	const struct wkl_viewer *viewer = choice->viewer;
	uint64_t total = 0, drawn = 0;

	choice->candidates.count = 0;
	FOR_EACH_PAIR (pair, viewer, layer) {
		unsigned ends = choice->on_screen[pair->from] + choice->on_screen[pair->to];
		uint64_t count =
			ends < choice->least_ends ? 0 : count_in(viewer, pair, choice->view);

		total += count;
		if (count)
			WKL_TRY_ALLOC(wkl_array_append(
				&choice->candidates,
				(struct candidate){ .pair = pair, .count = count, .ends = ends }));
	}
	if (choice->candidates.count > choice->limit) {
		wkl_array_sort(&choice->candidates, compare_candidates);
		choice->candidates.count = choice->limit;
	}

	uint64_t bundles = share_out(choice);

	open_layer(json, viewer, layer);
	WKL_FOR_EACH (candidate, &choice->candidates) {
		write_pair(json, viewer, candidate->pair, choice->view,
			   candidate->count > bundles ? bundles : 0);
		drawn += candidate->count;
	}
	close_layer(json, total, total - drawn);
	return NULL;
}

struct wkl_error *wkl_answer_arrows(struct wkl_answer *answer)
{
	struct wkl_query *query = &answer->query;
	WKL_AUTO_CLEAR(choice)
	struct choice choice = { .viewer = answer->viewer, .view = wkl_query_view(query) };
	struct wkl_layer_set layers = take_layers(answer);
	struct wkl_ids rows;

	choice.least_ends = 1 + wkl_query_flag(query, "both");
	choice.limit = wkl_query_has(query, "limit")
			       ? wkl_query_integer(query, "limit", 1, MAX_ARROWS)
			       : MAX(choice.view.width / PIXELS_PER_ARROW, 1);
	wkl_query_ids(query, "rows", answer->viewer->rows.count, &rows);
	WKL_TRY(wkl_query_check(query));
	WKL_TRY_ALLOC(choice.on_screen = wkl_try_new0(bool, answer->viewer->rows.count));
	for (size_t i = 0; i < rows.count; i++)
		choice.on_screen[rows.items[i]] = true;
	wkl_json_open(&answer->json, NULL, '{');
	wkl_json_open(&answer->json, "layers", '[');
	for (unsigned layer = 0; layer < WKL_MAX_LAYERS; layer++)
		if (layers.has[layer])
			WKL_TRY(write_layer(&answer->json, &choice, layer));
	wkl_json_close(&answer->json, ']');
	wkl_json_close(&answer->json, '}');
	return NULL;
}

void wkl_write_all_arrows(struct wkl_json *json, const char *key, const struct wkl_viewer *viewer,
			  struct wkl_view view)
{
	struct wkl_layer_set layers = wkl_viewer_layers(viewer);

	wkl_json_open(json, key, '{');
	wkl_json_open(json, "layers", '[');
	for (unsigned layer = 0; layer < WKL_MAX_LAYERS; layer++) {
		uint64_t total = 0;

		if (!layers.has[layer])
			continue;
		open_layer(json, viewer, layer);
		FOR_EACH_PAIR (pair, viewer, layer) {
			uint64_t count = json->too_large ? 0 : count_in(viewer, pair, view);

			total += count;
			if (count)
				write_pair(json, viewer, pair, view, 0);
		}
		close_layer(json, total, 0);
	}
	wkl_json_close(json, ']');
	wkl_json_close(json, '}');
}

struct linked_row {
	uint32_t row;
	uint64_t count;
};

struct linking {
	WKL_ARRAY(struct candidate) pairs;
	/** First by row; then only those with arrows. */
	WKL_ARRAY(struct linked_row) rows;
	/** By row: its place among those that are ordered, plus one. */
	WKL_ARRAY(uint32_t) places;
	WKL_ARRAY(uint32_t) matrix;
};

static void linking_clear(struct linking *linking)
{
	wkl_array_clear(&linking->pairs);
	wkl_array_clear(&linking->rows);
	wkl_array_clear(&linking->places);
	wkl_array_clear(&linking->matrix);
}

WKL_DEFINE_ORDER(compare_linked_rows, struct linked_row, WKL_FALLING(count) ?: WKL_RISING(row))

static bool order_busiest(struct linking *linking, size_t row_count)
{
	size_t count = MIN(linking->rows.count, WKL_MAX_ROWS);
	struct linked_row busiest[WKL_MAX_ROWS];
	uint32_t order[WKL_MAX_ROWS];

	if (!wkl_array_extend(&linking->places, row_count) ||
	    !wkl_array_extend(&linking->matrix, count * count))
		return false;
	wkl_array_sort(&linking->rows, compare_linked_rows);
	for (size_t i = 0; i < count; i++) {
		busiest[i] = linking->rows.items[i];
		linking->places.items[busiest[i].row] = i + 1;
	}
	WKL_FOR_EACH (candidate, &linking->pairs) {
		size_t from = linking->places.items[candidate->pair->from];
		size_t to = linking->places.items[candidate->pair->to];

		if (!from-- || !to-- || from == to)
			continue;

		uint32_t *arrows = &linking->matrix.items[from * count + to];

		linking->matrix.items[to * count + from] = *arrows =
			MIN(*arrows + candidate->count, UINT32_MAX);
	}
	wkl_order_rows(linking->matrix.items, count, order);
	for (size_t i = 0; i < count; i++)
		linking->rows.items[i] = busiest[order[i]];
	return true;
}

struct wkl_error *wkl_write_linked(struct wkl_json *json, const char *key,
				   const struct wkl_viewer *viewer,
				   const struct wkl_layer_set *layers, struct wkl_view view,
				   bool ordered)
{
	WKL_AUTO_CLEAR(linking) struct linking linking = { 0 };
	size_t kept = 0;

	WKL_TRY_ALLOC(wkl_array_extend(&linking.rows, viewer->rows.count) && linking.rows.items);

	struct linked_row *rows = linking.rows.items;

	WKL_FOR_EACH (pair, &viewer->summary.pairs) {
		if (!layers->has[pair->layer] ||
		    (!ordered && rows[pair->from].count && rows[pair->to].count))
			continue;

		uint64_t count = count_in(viewer, pair, view);

		rows[pair->from].count += count;
		rows[pair->to].count += count;
		if (count && ordered)
			WKL_TRY_ALLOC(wkl_array_append(
				&linking.pairs,
				(struct candidate){ .pair = pair, .count = count }));
	}
	for (uint32_t row = 0; row < linking.rows.count; row++)
		if (rows[row].count)
			rows[kept++] = (struct linked_row){ .row = row, .count = rows[row].count };
	linking.rows.count = kept;
	if (ordered && kept)
		WKL_TRY_ALLOC(order_busiest(&linking, viewer->rows.count));
	wkl_json_open(json, key, '[');
	WKL_FOR_EACH (linked, &linking.rows)
		wkl_json_integer(json, NULL, linked->row);
	wkl_json_close(json, ']');
	return NULL;
}

struct wkl_error *wkl_answer_linked(struct wkl_answer *answer)
{
	struct wkl_view view = wkl_query_stretch(&answer->query);
	struct wkl_layer_set layers = take_layers(answer);
	bool ordered = wkl_query_flag(&answer->query, "order");

	WKL_TRY(wkl_query_check(&answer->query));
	wkl_json_open(&answer->json, NULL, '{');
	WKL_TRY(wkl_write_linked(&answer->json, "rows", answer->viewer, &layers, view, ordered));
	wkl_json_close(&answer->json, '}');
	return NULL;
}
