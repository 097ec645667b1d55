#include "analysis/span_paths.h"

#include "analysis/path_holders.h"
#include "analysis/path_waits.h"

/* More typical spans than this would hardly move their mean. */
#define MAX_TYPICAL 1000

/** Spans overlap, so a row's holders are found in one sweep at the end. */
struct queues {
	WKL_ARRAY(WKL_ARRAY(struct wkl_queueing)) by_reason, by_row;
};

static void queues_clear(struct queues *queues)
{
	WKL_FOR_EACH (list, &queues->by_reason)
		wkl_array_clear(list);
	WKL_FOR_EACH (list, &queues->by_row)
		wkl_array_clear(list);
	wkl_array_clear(&queues->by_reason);
	wkl_array_clear(&queues->by_row);
}

static struct wkl_error *add_queueings(struct queues *queues, const struct wkl_path_causes *causes,
				       const struct wkl_path *path)
{
	WKL_TRY_ALLOC(wkl_array_extend(&queues->by_reason, causes->reasons.count));
	g_assert(queues->by_reason.items || !path->segments.count);
	WKL_FOR_EACH (segment, &path->segments)
		if (wkl_segment_has_holders(causes, segment))
			WKL_TRY_ALLOC(wkl_array_append(&queues->by_reason.items[segment->reason],
						       wkl_segment_queueing(segment)));
	return NULL;
}

static struct wkl_error *find_holders(struct queues *queues, struct wkl_path_summary *summary)
{
	WKL_AUTO_CLEAR(wkl_holder_finder)
	struct wkl_holder_finder finder = wkl_graph_holder_finder(summary->causes->waits->graph);

	WKL_TRY_ALLOC(wkl_array_extend(&queues->by_row, summary->rows.count));
	for (size_t i = 0; i < queues->by_reason.count; i++) {
		WKL_FOR_EACH (queueing, &queues->by_reason.items[i])
			WKL_TRY_ALLOC(wkl_array_append(
				&queues->by_row.items[summary->row_of.items[i]], *queueing));
		wkl_array_clear(&queues->by_reason.items[i]);
	}
	for (size_t i = 0; i < queues->by_row.count; i++)
		WKL_TRY_ALLOC(wkl_find_holds(&finder, queues->by_row.items[i].items,
					     queues->by_row.items[i].count,
					     &summary->rows.items[i].holds));
	wkl_path_summary_name_holders(summary);
	return NULL;
}

/* Makes a request of each slow span, and then of each typical one. */
static struct wkl_error *choose_spans(struct wkl_spans *spans, size_t slow,
				      struct wkl_span_comparison *comparison,
				      struct wkl_path_request **requests)
{
	size_t rest = spans->list.count - slow, quarter = rest / 4, middle = rest - 2 * quarter;
	size_t typical = MIN(middle, MAX_TYPICAL);
	g_autofree size_t *ranks = g_try_new(size_t, slow + typical);

	WKL_TRY_ALLOC(ranks && (*requests = g_try_new(struct wkl_path_request, slow + typical)));
	for (size_t i = 0; i < slow; i++)
		ranks[i] = i;
	for (size_t i = 0; i < typical; i++)
		ranks[slow + i] = slow + quarter + (2 * i + 1) * middle / (2 * typical);
	WKL_TRY(wkl_spans_keep_ranks(spans, ranks, slow + typical));
	*comparison = (struct wkl_span_comparison){ .slow.count = slow, .typical.count = typical };
	for (size_t i = 0; i < slow + typical; i++) {
		const struct wkl_span *span = &spans->list.items[ranks[i]];

		wkl_add_time(i < slow ? &comparison->slow.total : &comparison->typical.total,
			     wkl_span_duration(span));
		(*requests)[i] = (struct wkl_path_request){
			.thread = wkl_span_thread(span),
			.window = { .from = span->start, .to = span->end },
		};
	}
	return NULL;
}

struct wkl_error *wkl_spans_compare(struct wkl_graph *graph, struct wkl_stack_resolver *resolver,
				    struct wkl_spans *spans, const struct wkl_span_choice *choice,
				    struct wkl_path_causes *causes,
				    struct wkl_path_summary *summary,
				    struct wkl_span_comparison *comparison)
{
	g_autofree struct wkl_path_request *requests = NULL;
	WKL_AUTO_CLEAR(wkl_path) struct wkl_path path = { 0 };
	WKL_AUTO_CLEAR(queues) struct queues queues = { 0 };

	WKL_TRY(choose_spans(spans, choice->slow, comparison, &requests));

	size_t count = choice->slow + comparison->typical.count;

	WKL_TRY(wkl_waits_find_for_paths(graph, resolver, requests, count, choice->walk,
					 causes->waits, &path));
	for (size_t i = 0; i < count; i++) {
		WKL_TRY(wkl_path_walk(graph, requests[i].thread, requests[i].window.from,
				      requests[i].window.to, choice->walk, &path));
		WKL_TRY(wkl_path_causes_add(causes, &path, i >= choice->slow));
		if (i < choice->slow)
			WKL_TRY(add_queueings(&queues, causes, &path));
	}
	WKL_TRY(wkl_path_summary_make(summary, causes, choice->by, requests->thread));
	return find_holders(&queues, summary);
}
