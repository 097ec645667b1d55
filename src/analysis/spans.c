#include "analysis/spans.h"
#include "base/map.h"
#include "graph/rule_layers.h"

#define MAX_NAMES_LISTED 8
#define MAX_BUCKET_BITS 14

struct search {
	const struct wkl_run *run;
	struct wkl_graph *graph;
	const char *wanted;
	/** The names so far, as indexes of texts; and from one to 1 + whether it is wanted. */
	WKL_ARRAY(uint32_t) names;
	struct wkl_map verdicts;
	/** By thread, 1 + whether it is selected. */
	WKL_ARRAY(uint8_t) selected;
	bool found, failed;
};

static void search_clear(struct search *search)
{
	wkl_array_clear(&search->names);
	wkl_array_clear(&search->selected);
	wkl_map_clear(&search->verdicts);
}

static bool wants_name(struct search *search, uint32_t name)
{
	uint32_t verdict = wkl_map_get(&search->verdicts, name);

	if (G_UNLIKELY(!verdict)) {
		verdict = 1 + (!search->wanted ||
			       !strcmp(wkl_graph_text(search->graph, name)->bytes, search->wanted));
		search->found |= verdict - 1;
		search->failed |= !wkl_map_put(&search->verdicts, name, verdict) ||
				  !wkl_array_append(&search->names, name);
	}
	return verdict - 1;
}

static bool is_selected(struct search *search, uint32_t object)
{
	if (wkl_object_kind(object) != WKL_OBJECT_THREAD)
		return false;
	if (!search->selected.items[object])
		search->selected.items[object] =
			1 + wkl_run_accepts_thread(search->run, search->graph, object);
	return search->selected.items[object] - 1;
}

static struct wkl_error *nothing_found(const struct search *search)
{
	g_autoptr(GString) names = g_string_new(NULL);
	struct wkl_nearest nearest = { search->wanted };

	if (!search->names.count)
		return wkl_error_new("%s: it has no B| or S| markers, and no rule defines a span; "
				     "give one, as in --rule 'span request: "
				     "begin(id=(.*)).match(end(id=\\1))'",
				     wkl_run_trace_name(search->run));
	for (size_t i = 0; i < search->names.count; i++) {
		const char *name = wkl_graph_text(search->graph, search->names.items[i])->bytes;

		wkl_nearest_offer(&nearest, name);
		if (i <= MAX_NAMES_LISTED)
			g_string_append_printf(names, "%s%.80s", i ? ", " : "",
					       i < MAX_NAMES_LISTED ? name : "...");
	}

	g_autofree char *advice = wkl_nearest_words(&nearest);

	return wkl_error_new("%s: it has no span named '%s' (it has %s)%s",
			     wkl_run_trace_name(search->run), search->wanted, names->str, advice);
}

struct wkl_error *wkl_spans_find(struct wkl_spans *spans, const struct wkl_run *run,
				 struct wkl_graph *graph, const char *name)
{
	WKL_AUTO_CLEAR(search) struct search search = { run, graph, name };
	WKL_AUTO(wkl_link_reader)
	struct wkl_link_reader *reader = wkl_link_reader_new(graph, WKL_RULE_LAYERS, WKL_NO_TIME);

	spans->list.count = 0;
	WKL_TRY_ALLOC(wkl_array_extend(&search.selected, graph->thread_count));
	for (size_t i = 0; i < graph->rule_count; i++)
		if (graph->rules[i].kind == WKL_RULE_SPAN)
			wants_name(&search, graph->rules[i].name);
	for (const struct wkl_link *link; (link = wkl_link_reader_next(reader));) {
		const struct wkl_graph_rule *rule =
			&graph->rules[link->layer - WKL_FIRST_RULE_LAYER];
		bool marker = rule->kind == WKL_RULE_MARKERS;
		struct wkl_span span = { link->from_time,
					 link->to_time,
					 link->from,
					 link->to,
					 marker ? link->label : rule->name,
					 marker ? 0 : link->label };

		if ((marker || rule->kind == WKL_RULE_SPAN) && wants_name(&search, span.name) &&
		    wkl_window_holds(run->window, span.start, span.end) &&
		    (!run->selection.active || is_selected(&search, span.first) ||
		     is_selected(&search, span.last)))
			WKL_TRY_ALLOC(wkl_array_append(&spans->list, span));
	}
	WKL_TRY_ALLOC(!search.failed);
	return search.found ? NULL : nothing_found(&search);
}

void wkl_spans_clear(struct wkl_spans *spans)
{
	wkl_array_clear(&spans->list);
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
	g_autofree size_t *sizes = g_try_new0(size_t, buckets);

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
	wkl_array_sort(&spans->list, compare_spans);
	return NULL;
}
