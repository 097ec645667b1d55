#include "analysis/spans.h"
#include "analysis/thread_groups.h"
#include "base/map.h"
#include "graph/rule_layers.h"

#define MAX_BUCKET_BITS 14

struct search {
	struct wkl_spans *spans;
	const struct wkl_selection *selection;
	struct wkl_graph *graph;
	const char *wanted;
	/** From a name to 1 + whether it is wanted. */
	struct wkl_map verdicts;
	/** By thread, 1 + whether it is selected. */
	WKL_ARRAY(uint8_t) selected;
	bool failed;
};

static void search_clear(struct search *search)
{
	wkl_array_clear(&search->selected);
	wkl_map_clear(&search->verdicts);
}

static bool wants_name(struct search *search, uint32_t name)
{
	uint32_t verdict = wkl_map_get(&search->verdicts, name);

	if (G_UNLIKELY(!verdict)) {
		verdict = 1 + (!search->wanted ||
			       !strcmp(wkl_graph_text(search->graph, name)->bytes, search->wanted));
		search->spans->has_name |= verdict - 1;
		search->failed |= !wkl_map_put(&search->verdicts, name, verdict) ||
				  !wkl_array_append(&search->spans->names, name);
	}
	return verdict - 1;
}

static bool is_selected(struct search *search, uint32_t object)
{
	if (wkl_object_kind(object) != WKL_OBJECT_THREAD)
		return false;
	if (!search->selected.items[object])
		search->selected.items[object] =
			1 + wkl_is_selected(search->selection, search->graph, object);
	return search->selected.items[object] - 1;
}

static bool note_server(struct wkl_spans *spans, uint32_t name, uint32_t server)
{
	return wkl_object_kind(server) != WKL_OBJECT_THREAD || server == WKL_IDLE ||
	       wkl_map_get(&spans->servers, name) || wkl_map_put(&spans->servers, name, server);
}

struct wkl_error *wkl_spans_find(struct wkl_spans *spans, struct wkl_graph *graph, const char *name,
				 struct wkl_window window, const struct wkl_selection *selection)
{
	WKL_AUTO_CLEAR(search)
	struct search search = {
		.spans = spans, .selection = selection, .graph = graph, .wanted = name
	};
	WKL_AUTO(wkl_link_reader)
	struct wkl_link_reader *reader = wkl_link_reader_new(graph, WKL_RULE_LAYERS, WKL_NO_TIME);

	spans->list.count = spans->names.count = 0;
	spans->has_name = spans->has_requests = false;
	wkl_map_clear(&spans->servers);
	WKL_TRY_ALLOC(wkl_array_extend(&search.selected, graph->thread_count));
	for (size_t i = 0; i < graph->rule_count; i++)
		if (graph->rules[i].kind == WKL_RULE_SPAN)
			wants_name(&search, graph->rules[i].name);
	for (const struct wkl_link *link; (link = wkl_link_reader_next(reader));) {
		const struct wkl_graph_rule *rule =
			&graph->rules[link->layer - WKL_FIRST_RULE_LAYER];
		bool marker = rule->kind == WKL_RULE_MARKERS || rule->kind == WKL_RULE_REQUESTS;
		struct wkl_span span = { .start = link->from_time,
					 .end = link->to_time,
					 .first = link->from,
					 .last = link->to,
					 .name = marker ? link->label : rule->name,
					 .key = marker ? 0 : link->label };
		uint32_t server = span.last;

		if (rule->kind == WKL_RULE_REQUESTS && (link = wkl_link_reader_next(reader))) {
			span.is_request = true;
			span.key = link->label;
			server = link->to;
		}
		if ((marker || rule->kind == WKL_RULE_SPAN) && wants_name(&search, span.name) &&
		    wkl_window_holds(window, span.start, span.end) &&
		    (!selection->active || is_selected(&search, span.first) ||
		     is_selected(&search, span.last) || is_selected(&search, server))) {
			WKL_TRY_ALLOC(wkl_array_append(&spans->list, span));
			spans->has_requests |= span.is_request;
			WKL_TRY_ALLOC(!span.is_request || note_server(spans, span.name, server));
		}
	}
	WKL_TRY_ALLOC(!search.failed);
	return NULL;
}

void wkl_spans_clear(struct wkl_spans *spans)
{
	wkl_array_clear(&spans->list);
	wkl_array_clear(&spans->names);
	wkl_map_clear(&spans->servers);
}

static int compare_spans(const void *a, const void *b)
{
	const struct wkl_span *x = a, *y = b;

	return WKL_COMPARE(wkl_span_duration(y), wkl_span_duration(x))
		       ?: WKL_COMPARE(x->start, y->start)
		       ?: WKL_COMPARE(x->last, y->last) ?: WKL_COMPARE(x->key, y->key);
}

/* By exponent and leading bits, since durations crowd at the low end. */
static size_t bucket_of(const struct wkl_span *span, unsigned bits)
{
	uint64_t duration = MAX(wkl_span_duration(span), 0);
	unsigned shift = 63 - bits - __builtin_clzll(duration | UINT64_C(1) << bits);

	return ((size_t)shift << bits) + (duration >> shift);
}

/* Counting the spans by bucket shows which buckets need no sorting: nearly all. */
struct wkl_error *wkl_spans_keep_ranks(struct wkl_spans *spans, size_t *ranks, size_t count)
{
	unsigned bits = MIN(g_bit_storage(spans->list.count) * 2 / 3, MAX_BUCKET_BITS);
	size_t buckets = (size_t)64 << bits, passed = 0, dropped = 0, next = 0, kept = 0;
	g_autofree size_t *sizes = wkl_try_new0(size_t, buckets);

	WKL_TRY_ALLOC(sizes);
	WKL_FOR_EACH (span, &spans->list)
		sizes[bucket_of(span, bits)]++;
	for (size_t bucket = buckets; bucket--;) {
		passed += sizes[bucket];
		if (sizes[bucket] && (next == count || ranks[next] >= passed)) {
			dropped += sizes[bucket];
			sizes[bucket] = 0;
		}
		while (next < count && ranks[next] < passed)
			ranks[next++] -= dropped;
	}
	WKL_FOR_EACH (span, &spans->list)
		if (sizes[bucket_of(span, bits)])
			spans->list.items[kept++] = *span;
	spans->list.count = kept;

	// What comes next needs the memory.
	struct wkl_span *shrunk = reallocarray(spans->list.items, kept + 1, sizeof(*shrunk));

	WKL_TRY_ALLOC(shrunk);
	spans->list.items = shrunk;
	spans->list.capacity = kept + 1;
	wkl_array_sort(&spans->list, compare_spans);
	return NULL;
}
