#include "analysis/span_paths.h"

#include "analysis/path_holders.h"
#include "analysis/path_waits.h"

/* More typical spans than this would hardly move their mean. */
#define MAX_TYPICAL 1000
/*
 * Spans that overlap cover the same runs again and again. The walks of a sample cover as many runs
 * as the trace has, or this many, which take under a second; but at least a few spans are walked.
 */
#define FREE_RUNS 1000000
#define MIN_WALKED 10

struct choice {
	struct wkl_requests routes;
	WKL_ARRAY(struct wkl_path_request) requests;
};

static void choice_clear(struct choice *chosen)
{
	wkl_requests_clear(&chosen->routes);
	wkl_array_clear(&chosen->requests);
}

/* Spans overlap, so each row's holders are found in one sweep at the end. */
static struct wkl_error *find_holders(struct wkl_path_causes *causes,
				      struct wkl_path_summary *summary)
{
	WKL_FOR_EACH (row, &summary->rows)
		WKL_TRY(wkl_path_row_complete_holds(summary, row, &row->holds));
	WKL_FOR_EACH (reason, &causes->reasons)
		wkl_array_clear(&reason->put_off);
	return NULL;
}

/* How many of @p count spans, which take @p time together, can be walked. */
static size_t count_affordable(const struct wkl_graph *graph, size_t count, double time)
{
	double runs = 0;

	for (size_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
		runs += (double)graph->threads[i].runs;

	double work = runs * time / (double)MAX(graph->end - graph->start, 1);
	double limit = MAX(runs, FREE_RUNS);

	return work <= limit ? count
			     : MAX((size_t)((double)count * limit / work), MIN(count, MIN_WALKED));
}

/* Appends requests for the paths of evenly spread ones among the spans at @p ranks. */
static struct wkl_error *choose_among(struct choice *chosen, const struct wkl_spans *spans,
				      const size_t *ranks, size_t count,
				      struct wkl_span_sample *sample)
{
	double time = 0;

	for (size_t i = 0; i < count; i++)
		time += (double)wkl_span_duration(&spans->list.items[ranks[i]]);
	*sample = (struct wkl_span_sample){ .count = count_affordable(chosen->routes.graph, count,
								      time) };
	for (size_t i = 0; i < sample->count; i++) {
		const struct wkl_span *span =
			&spans->list.items[ranks[(2 * i + 1) * count / (2 * sample->count)]];

		wkl_add_time(&sample->total, wkl_span_duration(span));
		WKL_TRY_ALLOC(wkl_array_append(&chosen->requests,
					       wkl_span_path_request(span, &chosen->routes)));
	}
	return NULL;
}

/* The slow spans, and then the typical ones. */
static struct wkl_error *choose_spans(struct choice *chosen, struct wkl_spans *spans, size_t slow,
				      struct wkl_span_comparison *comparison)
{
	size_t rest = spans->list.count - slow, quarter = rest / 4, middle = rest - 2 * quarter;
	size_t typical = MIN(middle, MAX_TYPICAL);
	g_autofree size_t *ranks = wkl_try_new(size_t, slow + typical);

	WKL_TRY_ALLOC(ranks);
	for (size_t i = 0; i < slow; i++)
		ranks[i] = i;
	for (size_t i = 0; i < typical; i++)
		ranks[slow + i] = slow + quarter + (2 * i + 1) * middle / (2 * typical);
	WKL_TRY(wkl_spans_keep_ranks(spans, ranks, slow + typical));
	*comparison = (struct wkl_span_comparison){ .slowest.count = slow };
	for (size_t i = 0; i < slow; i++)
		wkl_add_time(&comparison->slowest.total,
			     wkl_span_duration(&spans->list.items[ranks[i]]));
	WKL_TRY(choose_among(chosen, spans, ranks, slow, &comparison->slow));
	return choose_among(chosen, spans, ranks + slow, typical, &comparison->typical);
}

struct wkl_error *wkl_spans_compare(struct wkl_graph *graph, struct wkl_stack_resolver *resolver,
				    struct wkl_spans *spans, const struct wkl_span_choice *choice,
				    struct wkl_path_causes *causes,
				    struct wkl_path_summary *summary,
				    struct wkl_span_comparison *comparison)
{
	WKL_AUTO_CLEAR(choice) struct choice chosen = { .routes.graph = graph };
	WKL_AUTO_CLEAR(wkl_path) struct wkl_path path = { 0 };

	if (spans->has_requests)
		WKL_TRY(wkl_requests_find(&chosen.routes, graph));
	WKL_TRY(choose_spans(&chosen, spans, choice->slow, comparison));

	const struct wkl_path_request *requests = chosen.requests.items;
	size_t count = chosen.requests.count, slow = comparison->slow.count;

	g_assert(requests);
	WKL_TRY(wkl_waits_find_for_paths(graph, resolver, requests, count, choice->walk,
					 causes->waits, &path));
	for (size_t i = 0; i < count; i++) {
		WKL_TRY(wkl_path_follow(graph, &requests[i], choice->walk, &path));
		WKL_TRY(wkl_path_causes_add(causes, &path, i >= slow));
		if (i < slow)
			WKL_TRY(wkl_path_holders_put_off(causes, &path));
		wkl_path_release_threads(graph, &path);
	}
	WKL_TRY(wkl_path_summary_make(summary, causes, choice->by, requests->thread));
	return find_holders(causes, summary);
}
