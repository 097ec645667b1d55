#include "report/thread_words.h"

#include "graph/annotations.h"

#include "base/number.h"

#include <sched.h>

struct wkl_thread_id wkl_thread_id_words(const struct wkl_graph_thread *thread)
{
	struct wkl_words words;
	struct wkl_thread_id id;
	char *end = wkl_put_signed(words.text, thread->tid, 0);

	if (thread->shares_tid) {
		*end++ = '#';
		end = wkl_put_unsigned(end, (uint64_t)thread->incarnation + 1, 0);
	}
	*end = '\0';
	g_snprintf(id.text, sizeof(id.text), "%.80s%s%s",
		   thread->host_name ? thread->host_name->bytes : "", thread->host_name ? "/" : "",
		   words.text);
	return id;
}

struct wkl_who wkl_who(struct wkl_graph *graph, uint32_t thread)
{
	return wkl_who_as(graph, thread, graph->threads[thread].name);
}

struct wkl_who wkl_who_as(struct wkl_graph *graph, uint32_t thread, uint32_t name_index)
{
	const struct wkl_text *name = wkl_graph_text(graph, name_index);
	struct wkl_thread_id id = wkl_thread_id_words(&graph->threads[thread]);
	struct wkl_who who;

	if (name && name->length)
		g_snprintf(who.text, sizeof(who.text), "%.80s (%s)", name->bytes, id.text);
	else
		g_snprintf(who.text, sizeof(who.text), "thread %s", id.text);
	return who;
}

struct wkl_who wkl_cpu_words(const struct wkl_graph *graph, int cpu)
{
	const struct wkl_hosts *hosts = &graph->hosts;
	const struct wkl_text *host = wkl_host_name(hosts, wkl_host_of_cpu(hosts, cpu));
	struct wkl_who who;

	g_snprintf(who.text, sizeof(who.text), "CPU %d%s%s", wkl_host_cpu(hosts, cpu),
		   host ? " of " : "", host ? host->bytes : "");
	return who;
}

struct wkl_who wkl_policy_words(int policy, int priority)
{
	const char *name = policy == SCHED_FIFO ? "FIFO" : policy == SCHED_RR ? "RR" : "RR or FIFO";
	struct wkl_who who;

	if (priority < 0)
		g_strlcpy(who.text, "DEADLINE", sizeof(who.text));
	else if (wkl_is_real_time(priority))
		g_snprintf(who.text, sizeof(who.text), "%s %d", name,
			   WKL_MAX_REAL_TIME_PRIORITY - priority);
	else
		g_snprintf(who.text, sizeof(who.text), "nice %d", priority - WKL_DEFAULT_PRIORITY);
	return who;
}

struct wkl_who wkl_priority_words(const struct wkl_graph *graph, uint32_t thread, int priority)
{
	const struct wkl_annotations *annotations = wkl_graph_annotations(graph);
	size_t count = annotations ? annotations->policies.count : 0;
	const struct wkl_thread_policy *policies = count ? annotations->policies.items : NULL;
	size_t place = wkl_count_before(policies, count, thread, thread);

	if (place == count || policies[place].thread != thread)
		return wkl_policy_words(SCHED_OTHER, priority);
	return wkl_policy_words(policies[place].is_round_robin ? SCHED_RR : SCHED_FIFO, priority);
}
