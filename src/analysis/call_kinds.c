#include "analysis/call_kinds.h"

#include "graph/annotations.h"

static enum wkl_call_kind kind_of(const char *call)
{
	static const char *const polls[] = { "epoll_wait",
					     "epoll_pwait",
					     "epoll_pwait2",
					     "poll",
					     "ppoll",
					     "ppoll_time64",
					     "select",
					     "_newselect",
					     "pselect6",
					     "pselect6_time64",
					     NULL };

	if (!strcmp(call, "accept") || !strcmp(call, "accept4"))
		return WKL_CALL_ACCEPT;
	return g_strv_contains(polls, call) ? WKL_CALL_POLL : WKL_CALL_OTHER;
}

enum wkl_call_kind wkl_interval_call_kind(struct wkl_graph *graph, struct wkl_map *known,
					  uint32_t thread,
					  const struct wkl_thread_interval *interval)
{
	const struct wkl_annotations *annotations =
		interval->state == WKL_STATE_SLEEPING ? wkl_graph_annotations(graph) : NULL;
	const struct wkl_interval_stacks *stack_ids =
		annotations && annotations->has_calls
			? wkl_graph_stacks(graph, thread, interval->start)
			: NULL;

	if (!stack_ids || !stack_ids->own.call)
		return WKL_CALL_OTHER;

	enum wkl_call_kind kind = wkl_map_get(known, stack_ids->own.call);

	if (!kind) {
		kind = kind_of(wkl_graph_text(graph, stack_ids->own.call)->bytes);
		graph->out_of_memory |= !wkl_map_put(known, stack_ids->own.call, kind);
	}
	return kind;
}
