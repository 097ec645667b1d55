/* A change, its outcome and what that rests on, in words. */

#include "commands/why/what_if.h"

#define NO_CHANGE_PERCENT 0.5

static const char *const cause_words[WKL_CAUSE_COUNT] = {
	[WKL_CAUSE_UNKNOWN] = "waiting for something unknown",
	[WKL_CAUSE_WORK] = "running all threads",
	[WKL_CAUSE_SLEEP] = "sleeping on timers",
	[WKL_CAUSE_LOCK] = "waiting for locks",
	[WKL_CAUSE_QUEUE] = "waiting in queues",
	[WKL_CAUSE_CPU] = "waiting for a CPU",
	[WKL_CAUSE_QUOTA] = "throttling",
	[WKL_CAUSE_STOPPED] = "being stopped",
	[WKL_CAUSE_MEMORY] = "waiting for memory",
	[WKL_CAUSE_DISK] = "waiting for a disk",
	[WKL_CAUSE_NETWORK] = "waiting for the network",
	[WKL_CAUSE_INTERRUPT] = "waiting for interrupts",
	[WKL_CAUSE_RETRY] = "pausing between retries",
};

const struct wkl_text *wkl_time_part_name(const struct wkl_waits *waits, struct wkl_time_part part)
{
	if (part.cause != WKL_CAUSE_WORK)
		return NULL;

	const struct wkl_thread_pool *pool = &waits->pools.list.items[part.pool];

	return pool->names_differ
		       ? pool->pattern
		       : wkl_graph_text(waits->graph, waits->graph->threads[pool->first].name);
}

char *wkl_time_part_words(const struct wkl_waits *waits, struct wkl_time_part part)
{
	const struct wkl_text *name = wkl_time_part_name(waits, part);

	if (part.cause != WKL_CAUSE_WORK)
		return g_strdup(cause_words[part.cause]);
	return g_strdup_printf(
		"running %s",
		name ? name->bytes
		     : wkl_who(waits->graph, waits->pools.list.items[part.pool].first).text);
}

char *wkl_supposition_words(const GArray *changes)
{
	GString *words = g_string_new(NULL);

	for (guint i = 0; i < changes->len; i++) {
		const struct wkl_scaling *change = &g_array_index(changes, struct wkl_scaling, i);

		g_string_append_printf(words, "%s%s%s took ", i ? ", and " : "",
				       change->tasks ? "running " : "",
				       change->tasks ?: cause_words[change->cause]);
		if (change->factor > 0)
			g_string_append_printf(words, "%g%% as long", 100 * change->factor);
		else
			g_string_append(words, "no time");
	}
	return g_string_free(words, false);
}

char *wkl_outcome_words(int64_t recorded, int64_t likely)
{
	double percent = recorded ? wkl_percent(ABS(recorded - likely), recorded) : 100;

	if (likely == recorded || percent < NO_CHANGE_PERCENT)
		return g_strdup_printf("%s, about as long as it did",
				       wkl_duration_words(likely).text);
	return g_strdup_printf("%s instead of %s, a %s of %s (%.0f%%)",
			       wkl_duration_words(likely).text, wkl_duration_words(recorded).text,
			       likely < recorded ? "gain" : "loss",
			       wkl_duration_words(ABS(recorded - likely)).text, percent);
}

char *wkl_range_words(const struct wkl_what_if *what_if, const struct wkl_estimate *estimate,
		      size_t figure)
{
	int64_t recorded = what_if->recorded.of[figure], high = estimate->high.of[figure];
	bool may_be_none = wkl_percent(recorded - estimate->likely.of[figure], recorded) >=
				   NO_CHANGE_PERCENT &&
			   wkl_percent(recorded - high, recorded) < NO_CHANGE_PERCENT;

	return g_strdup_printf("%s to %s%s", wkl_duration_words(estimate->low.of[figure]).text,
			       wkl_duration_words(high).text,
			       may_be_none ? ", so it may gain nothing" : "");
}

void wkl_say_refusal(struct wkl_run *run, struct wkl_graph *graph,
		     const struct wkl_estimate *estimate)
{
	struct wkl_who who = wkl_who(graph, estimate->culprit);
	double percent = 100 * estimate->culprit_share;

	switch (estimate->refusal) {
	case WKL_REFUSAL_NONE:
		break;
	case WKL_REFUSAL_LOSSES:
		wkl_why_tell(
			run,
			"there is no estimate: events are missing for %.0f%% of the path. Record "
			"again with a larger buffer, or give a %s without losses",
			percent, wkl_advice(run->sink, "--time-limit", "stretch"));
		break;
	case WKL_REFUSAL_UNEXPLAINED:
		wkl_why_tell(run,
			     "there is no estimate: for %.0f%% of the path, threads such as %s "
			     "poll on a timer or have no known waker, so the trace does not show "
			     "what they wait for",
			     percent, who.text);
		break;
	case WKL_REFUSAL_HIDDEN_QUEUE:
		wkl_why_tell(run,
			     "there is no estimate for queueing: the spans overlap, and few have a "
			     "thread that waits for just that one. Try %s with the server's "
			     "name",
			     wkl_advice(run->sink, "--what-if", "a change"));
		break;
	case WKL_REFUSAL_FIXED_LENGTH:
		wkl_why_tell(
			run,
			"there is no estimate: this looks like a run of fixed length, timed by one "
			"sleep of %s. A faster program would do more in it; ask about its "
			"requests%s",
			who.text, wkl_advice(run->sink, " with --span", ""));
		break;
	case WKL_REFUSAL_STATED_LENGTH:
		wkl_why_tell(
			run,
			"there is no estimate: this looks like a run of fixed length, since an "
			"argument of the command can mean %s and it took about that. A faster "
			"program would do more in it; ask about its requests%s, or "
			"about the work of a part%s",
			wkl_duration_words(graph->stated_length).text,
			wkl_advice(run->sink, " with --span", ""),
			wkl_advice(run->sink, " with --time-limit", ""));
		break;
	case WKL_REFUSAL_SPINNING:
		wkl_why_tell(
			run,
			"there is no estimate: %s %s, and the trace does not show how long a spin "
			"loop would then last",
			who.text,
			percent > 0 ? "is sampled in a spin loop on the path"
				    : "may be spinning, as it runs until just when a changed "
				      "thread exits");
		break;
	case WKL_REFUSAL_TOO_LONG:
		wkl_why_tell(run, "there is no estimate: it would take too long to count");
		break;
	}
}

#define BIT(number) (1U << (number))

void wkl_say_assumptions(struct wkl_sink *sink, const struct wkl_what_if *what_if,
			 const struct wkl_estimate *estimate)
{
	const struct wkl_plan *plan = &what_if->plan;
	unsigned kinds = 0;
	bool has_buffers = false, has_children = false;

	if (!sink->for_people)
		return;
	WKL_FOR_EACH (step, &plan->steps) {
		if (!plan->threads.items[step->thread].matters)
			continue;
		kinds |= what_if->reorders ? BIT(step->kind) : 0;
		has_buffers |= step->kind == WKL_STEP_RUN && step->needs[WKL_READING_LIKELY];
		has_children |= plan->threads.items[step->thread].exit_count > 1;
	}
	wkl_sink_say(sink, "This assumes that:");
	wkl_sink_say(sink, "- every thread does the same work, and none spins while it waits;");
	if (has_children)
		wkl_sink_say(sink, "- a parent with all its slots full goes on when any child "
				   "ends, and otherwise needs those that had ended;");
	if (kinds & BIT(WKL_STEP_JOB) || (estimate && estimate->evens_out))
		wkl_sink_say(sink, "- jobs and requests are taken as they come, by whichever of a "
				   "pool's workers is free;");
	if (kinds & BIT(WKL_STEP_LOCK))
		wkl_sink_say(sink, "- a lock goes to whoever asks first, and is not contended "
				   "where it was not;");
	if (has_buffers)
		wkl_sink_say(sink, "- threads that keep waking each other can get only a little "
				   "ahead of each other;");
	if (what_if->unchanged_path.scheduled > 0 || what_if->path.scheduled > 0)
		wkl_sink_say(sink, "- periodic timers and arrivals from outside keep their times;");
	wkl_sink_say(sink,
		     "- threads share %u CPU%s evenly, and each wait for a device takes as long as "
		     "it did.",
		     plan->cpus, wkl_plural(plan->cpus));
}
