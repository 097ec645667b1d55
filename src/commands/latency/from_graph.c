/* The tables of `--by` for a viewer that has a graph, and no events to read again. */

#include "commands/latency/latency.h"
#include "report/with_graph.h"

static struct wkl_error *gather(void *context, struct wkl_graph *graph)
{
	struct wkl_latency *latency = context;
	struct wkl_run *run = latency->run;
	struct wkl_accounts *accounts = &latency->accounts;

	latency->graph = graph;
	accounts->window = run->window;
	WKL_TRY_ALLOC(wkl_array_extend(&accounts->chosen.threads, graph->thread_count));
	WKL_TRY_ALLOC(latency->threads = latency->graph_threads =
			      wkl_try_new0(struct wkl_thread, graph->thread_count));
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++) {
		const struct wkl_graph_thread *thread = &graph->threads[i];

		accounts->chosen.threads.items[i] = wkl_is_selected(&run->selection, graph, i);
		latency->graph_threads[i] = (struct wkl_thread){
			.name = wkl_graph_text(graph, thread->name),
			.tid = thread->tid,
			.pid = thread->pid,
			.born = thread->born,
			.died = thread->died,
			.incarnation = thread->incarnation,
			.host = thread->host,
			.container_pid = thread->container_pid,
			.cgroup = wkl_graph_text(graph, thread->cgroup),
			.host_name = thread->host_name,
		};
	}
	wkl_latency_note_limits(run, graph->kinds);
	WKL_TRY(wkl_accounts_take_graph(accounts, graph));
	wkl_latency_note_missing_wakeups(latency, graph->kinds);
	return NULL;
}

static struct wkl_error *show(void *context, G_GNUC_UNUSED struct wkl_graph *graph)
{
	struct wkl_latency *latency = context;

	return latency->accounts.by_cpu ? wkl_latency_write_cpus(latency)
					: wkl_latency_write_threads(latency);
}

struct wkl_error *wkl_latency_run_on_graph(struct wkl_latency *latency)
{
	const struct wkl_latency_options *options = latency->options;

	if (options->histogram || options->intervals || options->errors ||
	    options->worst != WKL_NOT_GIVEN || options->over != WKL_NOT_GIVEN)
		return wkl_error_new("%s: a saved graph or a pipe gives only the sums by thread, "
				     "process or CPU; this needs the events, so view the trace's "
				     "own file",
				     wkl_run_trace_name(latency->run));
	latency->accounts = (struct wkl_accounts){ .by_thread = options->by != WKL_BY_CPU,
						   .by_cpu = options->by == WKL_BY_CPU };
	return wkl_run_with_graph(latency->run, WKL_TIMELINES, gather, show, latency);
}
