#include "analysis/span_paths.h"

#include "analysis/path_holders.h"

/* More typical spans than this would hardly move their mean. */
#define MAX_TYPICAL 1000

/** By row of the summary. Spans overlap, so a row's holders are found in one sweep at the end. */
struct queues {
	WKL_ARRAY(WKL_ARRAY(struct wkl_queueing)) rows;
};

static void queues_clear(struct queues *queues)
{
	WKL_FOR_EACH (row, &queues->rows)
		wkl_array_clear(row);
	wkl_array_clear(&queues->rows);
}

static struct wkl_error *add_slow(struct wkl_path_summary *summary, const struct wkl_path *path,
				  struct queues *queues)
{
	WKL_TRY(wkl_path_summary_add(summary, path));
	WKL_TRY_ALLOC(wkl_array_extend(&queues->rows, summary->rows.count));
	WKL_FOR_EACH (segment, &path->segments) {
		const __auto_type row =
			&queues->rows.items[wkl_path_summary_place(summary, segment)];

		if (segment->state == WKL_PATH_RUNNABLE)
			WKL_TRY_ALLOC(wkl_array_append(row, wkl_segment_queueing(segment)));
	}
	return NULL;
}

struct wkl_error *wkl_spans_compare(struct wkl_graph *graph, struct wkl_spans *spans, size_t slow,
				    enum wkl_walk walk, struct wkl_path_summary *summary,
				    struct wkl_span_comparison *comparison)
{
	size_t rest = spans->list.count - slow, quarter = rest / 4, middle = rest - 2 * quarter;
	size_t typical = MIN(middle, MAX_TYPICAL);
	g_autofree size_t *ranks = g_try_new(size_t, slow + typical);
	WKL_AUTO_CLEAR(wkl_path) struct wkl_path path = { 0 };
	WKL_AUTO_CLEAR(queues) struct queues queues = { 0 };
	WKL_AUTO_CLEAR(wkl_holder_finder)
	struct wkl_holder_finder finder = wkl_graph_holder_finder(graph);

	WKL_TRY_ALLOC(ranks);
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
		WKL_TRY(wkl_path_walk(graph, wkl_span_thread(span), span->start, span->end, walk,
				      &path));
		WKL_TRY(i < slow ? add_slow(summary, &path, &queues)
				 : wkl_path_summary_add_baseline(summary, &path));
	}
	for (size_t i = 0; i < queues.rows.count; i++)
		WKL_TRY_ALLOC(wkl_find_holds(&finder, queues.rows.items[i].items,
					     queues.rows.items[i].count,
					     &summary->rows.items[i].holds));
	wkl_path_summary_name_holders(summary);
	return NULL;
}
