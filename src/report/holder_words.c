#include "report/holder_words.h"

#include "base/number.h"
#include "report/thread_words.h"

#define MAX_QUEUES_NAMED 4

const char *wkl_path_activity(enum wkl_path_state state)
{
	static const char *const activities[WKL_PATH_STATE_COUNT] = {
		[WKL_PATH_UNKNOWN] = "in a state that the trace does not show",
		[WKL_PATH_RUNNING] = "running",
		[WKL_PATH_RUNNABLE] = "waiting for a CPU",
		[WKL_PATH_TIMER] = "sleeping on a timer",
		[WKL_PATH_DISK] = "waiting for a disk",
		[WKL_PATH_NETWORK] = "waiting for the network",
		[WKL_PATH_INTERRUPT] = "waiting for an interrupt",
		[WKL_PATH_BLOCKED] = "asleep, with no waker in the trace",
		[WKL_PATH_QUEUED] = "behind on a queue",
		[WKL_PATH_INTERRUPTED] = "losing its CPU to interrupts",
		[WKL_PATH_SUSPENDED] = "stopped, as the machine was suspended",
	};

	return activities[state];
}

const char *wkl_idle_hold_words(enum wkl_hold_kind kind)
{
	if (kind == WKL_HOLD_IDLE_WAKE_UP)
		return "idle: likely wake-up from idle";
	return kind == WKL_HOLD_IDLE ? "idle" : NULL;
}

char *wkl_hold_words(struct wkl_graph *graph, const struct wkl_hold *hold)
{
	int cpu = wkl_host_cpu(&graph->hosts, hold->cpu);
	const char *doubt = hold->inferred ? ", where it likely queued," : "";

	if (hold->kind == WKL_HOLD_UNKNOWN)
		return NULL;
	if (hold->kind == WKL_HOLD_THREAD)
		return g_strdup_printf("CPU %d%s was held by %s", cpu, doubt,
				       wkl_who_as(graph, hold->thread, hold->name).text);
	return g_strdup_printf("CPU %d%s was %s", cpu, doubt, wkl_idle_hold_words(hold->kind));
}

WKL_DEFINE_ORDER(compare_longest_first, struct wkl_hold, WKL_FALLING(time) ?: WKL_RISING(cpu))

char *wkl_queue_words(const struct wkl_holds *holds, const struct wkl_hosts *hosts)
{
	WKL_AUTO_CLEAR(wkl_holds) struct wkl_holds queues = { 0 };

	WKL_FOR_EACH (hold, &holds->list)
		if (hold->cpu != WKL_NO_ID &&
		    !wkl_holds_add(&queues,
				   (struct wkl_hold){ .time = hold->time, .cpu = hold->cpu }))
			return NULL;
	wkl_holds_merge(&queues);
	if (queues.list.count < 2)
		return NULL;
	wkl_array_sort(&queues.list, compare_longest_first);

	g_autoptr(GString) words = g_string_new(NULL);
	size_t named =
		queues.list.count > MAX_QUEUES_NAMED ? MAX_QUEUES_NAMED - 1 : queues.list.count;

	for (size_t i = 0; i < named; i++) {
		if (i)
			g_string_append(words, i + 1 == queues.list.count ? " and " : ", ");
		g_string_append_printf(words, "CPU %d for %s",
				       wkl_host_cpu(hosts, queues.list.items[i].cpu),
				       wkl_duration_words(queues.list.items[i].time).text);
	}
	if (named < queues.list.count)
		g_string_append_printf(words, " and %zu more CPUs", queues.list.count - named);
	return g_strdup(words->str);
}
