/* Words for a finding whose cause is a thread's own work or sleep. */

#include "analysis/heuristics.h"
#include "commands/why/finding_wording.h"
#include "report/target_words.h"

static void add_spinning(struct wording *wording)
{
	bool in_openmp = wording->details.spin == WKL_SPIN_OPENMP;

	if (wording->details.spin == WKL_SPIN_KERNEL) {
		g_string_append_printf(
			wording->first,
			", but %.0f%% of that was probably spinning for locks in the kernel",
			wording->details.spinning);
		g_string_append(wording->rest, " That is inferred from samples. A thread or an "
					       "interrupt on another CPU held them.");
		return;
	}
	g_string_append_printf(
		wording->first,
		", but %.0f%% of that was probably spinning%s, waiting for another thread",
		wording->details.spinning, in_openmp ? " in OpenMP" : "");
	g_string_append(wording->rest,
			in_openmp
				? " That is inferred from samples in its runtime, which spins at "
				  "barriers and locks. Record with OMP_WAIT_POLICY=passive to see "
				  "what for."
				: " That is inferred from the names of the sampled functions. The "
				  "trace does not show what for.");
}

static void add_world_stops(struct wording *wording)
{
	const struct wkl_world_stops *stops = &wording->details.stops;

	g_string_append_printf(wording->first,
			       ", probably %sin stop-the-world pauses, as for garbage collection",
			       mostly(stops->total, wording->finding->elapsed));
	g_string_append_printf(wording->rest,
			       " That is inferred: one thread parked the others of its process %u "
			       "time%s, for up to %s.",
			       stops->count, wkl_plural(stops->count),
			       wkl_duration_words(stops->longest).text);
}

static void add_waiters(struct wording *wording, const struct wkl_party *subject)
{
	const struct wkl_finding *finding = wording->finding;
	const struct wkl_explanation *explanation = wording->explanation;
	const struct wkl_party *waiters = &explanation->waiters, *holders = &explanation->holders;
	const struct wkl_graph_thread *threads = wording->waits->graph->threads;
	const struct wkl_text *name = wkl_party_name(wording->waits, waiters);
	bool are_peers = name && holders->threads > 1 &&
			 name == wkl_party_name(wording->waits, holders),
	     has_others = wkl_percent(waiters->time, waiters->total) < NEARLY_ALL,
	     are_parked = wording->details.stops.count &&
			  threads[waiters->thread].pid == threads[holders->thread].pid;
	// A timer that is only inferred says so itself.
	bool is_waiting_inferred = !wkl_finding_is_seen(finding) &&
				   (finding->open || explanation->state != WKL_PATH_INTERRUPT);

	if (are_parked || (are_peers && has_others))
		g_string_append(wording->first, " while other threads");
	else if (are_peers)
		g_string_append_printf(wording->first, " while other %s threads", name->bytes);
	else
		g_string_append_printf(wording->first, " while %s%s",
				       name ? name->bytes : "another thread",
				       has_others ? " and others" : "");
	g_string_append_printf(wording->first, " %swaited for %s",
			       is_waiting_inferred ? "probably " : "",
			       subject->threads > 1 ? "them" : "it");
}

static void add_proxy_queue(struct wording *wording)
{
	const struct wkl_proxy_queue *queue = &wording->explanation->proxy_queue;

	g_string_append_printf(
		wording->first,
		"; requests probably queued at %s, which passes on only %u at a time",
		wkl_who(wording->waits->graph, queue->proxy).text, queue->limit);
	g_string_append_printf(
		wording->rest,
		" That is inferred: on average %.1f were in flight on %s, but %.1f on %s.",
		queue->in_front, queue->front->bytes, queue->behind, queue->back->bytes);
}

void wkl_word_work(struct wording *wording)
{
	const struct wkl_finding *finding = wording->finding;
	const struct wkl_explanation *explanation = wording->explanation;
	GString *words = wording->first;
	struct wkl_party subject = explanation->holders;
	double its_share = wkl_percent(subject.most, subject.total);
	bool is_one_thread = wording->details.has_straggler && its_share > NEARLY_ALL;

	if (is_one_thread)
		subject = (struct wkl_party){ .thread = subject.thread,
					      .name = subject.name,
					      .threads = 1 };
	g_string_append_printf(
		words, "%s %s for %s", wkl_party_words(wording->waits, &subject).text,
		finding->cause == WKL_CAUSE_WORK	   ? "ran"
		: explanation->state != WKL_PATH_INTERRUPT ? "slept on a timer"
							   : "slept, probably on a timer,",
		wkl_duration_words(is_one_thread
					   ? (int64_t)((double)finding->elapsed * its_share / 100)
					   : finding->elapsed)
			.text);
	if (finding->is_commands_own)
		g_string_append(words, " on the command's critical path");
	else if (!wording->details.is_unawaited)
		add_waiters(wording, &subject);
	if (wording->details.stops.count)
		add_world_stops(wording);
	else if (wkl_is_spinning(&wording->details))
		add_spinning(wording);
	else if (wording->details.collecting >= WKL_NOTABLE_COLLECTING)
		g_string_append_printf(words, ", at least %.0f%% of that collecting garbage",
				       wording->details.collecting);
	else
		wkl_word_place(words, &explanation->place, false);
	if (wording->details.may_be_spinning) {
		g_string_append(words, ", either working or spinning for another thread");
		g_string_append(wording->rest,
				" Without CPU samples, the trace does not show which.");
	}
	if (explanation->proxy_queue.proxy != WKL_IDLE) {
		add_proxy_queue(wording);
	} else if (wording->details.lacks_workers) {
		g_string_append_printf(
			words, "; requests probably queued for want of more than %u worker%s",
			explanation->holders.threads, wkl_plural(explanation->holders.threads));
		g_string_append(wording->rest, " That is inferred: a worker hardly ever had to "
					       "wait for its next request, though CPUs were idle.");
	}
	if (wording->details.is_serial)
		g_string_append(wording->rest, " It ran alone, while the other CPUs idled.");
	if (wording->details.saturated)
		g_string_append_printf(wording->rest,
				       " Each spent nearly the whole trace running or in "
				       "sleep calls, with no time for more work: %s together.",
				       wkl_duration_words(wording->details.saturated).text);
	if (wording->details.has_straggler && !is_one_thread)
		g_string_append_printf(wording->rest, " %s alone accounts for %.0f%% of that.",
				       wkl_who_as(wording->waits->graph,
						  explanation->holders.thread,
						  explanation->holders.name)
					       .text,
				       its_share);
	if (explanation->pipe_reader != WKL_IDLE)
		g_string_append_printf(
			wording->rest, " %s was writing to a full pipe, which %s reads.",
			wkl_who(wording->waits->graph, explanation->waiters.thread).text,
			wkl_who(wording->waits->graph, explanation->pipe_reader).text);
	if (!wording->details.is_unawaited &&
	    wkl_percent(finding->elapsed, finding->blocking) < NEARLY_ALL)
		g_string_append_printf(wording->rest, " Up to %u waited at once, for %s in all.",
				       finding->most_waiters,
				       wkl_duration_words(finding->blocking).text);
}
