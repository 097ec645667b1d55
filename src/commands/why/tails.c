/* The heavy tails of ports, which plain `why` lists after its other findings. */

#include "commands/why/span.h"
#include "report/suggestion.h"

static void free_tail(void *pointer)
{
	struct wkl_why_tail *tail = pointer;

	wkl_spans_clear(&tail->comparison.spans);
	wkl_why_clear(&tail->why);
	g_free(tail->sentence);
	g_free(tail);
}

struct wkl_error *wkl_why_find_tails(struct wkl_run *run, struct wkl_graph *graph,
				     const struct wkl_tails *found, size_t most, GPtrArray **tails)
{
	*tails = g_ptr_array_new_with_free_func(free_tail);
	for (size_t i = 0; i < MIN(found->list.count, most); i++) {
		struct wkl_why_tail *tail = g_new0(struct wkl_why_tail, 1);

		g_ptr_array_add(*tails, tail);
		tail->tail = found->list.items[i];
		tail->options = (struct wkl_why_options){
			.span = wkl_graph_text(graph, tail->tail.name)->bytes,
			.walk = WKL_NOT_GIVEN,
			.by = WKL_BY_THREAD,
		};
		tail->why = (struct wkl_why){ .run = run, .options = &tail->options };
		tail->comparison.why = &tail->why;
		WKL_TRY(wkl_why_compare_spans(&tail->comparison, graph));
		WKL_TRY(wkl_why_word_difference(&tail->comparison, &tail->sentence));
	}
	return NULL;
}

int64_t wkl_why_tail_time(const struct wkl_why_tail *tail)
{
	struct wkl_span_sample slowest = tail->comparison.samples.slowest;

	return slowest.total - (int64_t)slowest.count * tail->tail.median;
}

static struct wkl_error *say_headline(struct wkl_why_tail *tail, size_t number)
{
	const struct wkl_span *slowest = tail->comparison.spans.list.items;
	g_autofree char *line = g_strdup_printf(
		"%zu. %s has a heavy tail: of %zu requests, p50 is %s and %s is %s.", number,
		tail->options.span, tail->comparison.span_count,
		wkl_duration_words(tail->tail.median).text, tail->tail.is_rare ? "p99.9" : "p99",
		wkl_duration_words(tail->tail.high).text);
	struct wkl_cause_account account;

	WKL_TRY(wkl_why_account_for_row(&tail->why, wkl_why_largest_row(&tail->comparison),
					&account));
	wkl_sink_say_of(tail->why.run->sink,
			&(struct wkl_subject){
				.cause = wkl_wait_cause_name(account.reason->explainer.cause),
				.on = tail->options.span,
				.span = tail->options.span,
				.is_seen = account.seen,
				.thread = wkl_span_thread(slowest),
				.start = slowest->start,
				.end = slowest->end,
				.focus_start = slowest->start,
				.focus_end = slowest->end,
			},
			line);
	return NULL;
}

struct wkl_error *wkl_why_say_tail(struct wkl_why_tail *tail, size_t number)
{
	struct wkl_sink *sink = tail->why.run->sink;
	g_autofree char *command = wkl_suggest_why_span(tail->why.run, tail->options.span);

	WKL_TRY(say_headline(tail, number));
	if (tail->sentence)
		wkl_sink_say(sink, "   %s", tail->sentence);
	if (!tail->why.run->request->is_brief)
		wkl_sink_say(sink, "   Next: %s", command);
	return NULL;
}
