/* The findings for people: numbered, with what is said of the system as a whole. */

#include "analysis/finding_details.h"
#include "analysis/heuristics.h"
#include "analysis/wait_passes.h"
#include "commands/why/findings_report.h"
#include "commands/why/span.h"
#include "graph/annotations.h"
#include "report/suggestion.h"
#include "report/target_words.h"

/* A new string. */
static char *next_command(const struct wkl_why_findings *report,
			  const struct wkl_explained_finding *row)
{
	return wkl_suggest_command(
		report->run, "why",
		wkl_thread_id_words(&report->waits.graph->threads[row->explanation.waiters.thread])
			.text);
}

static void say_finding(struct wkl_why_findings *report, const struct wkl_explained_finding *row,
			const char *prefix)
{
	struct wkl_sink *sink = report->run->sink;
	g_autoptr(GString) first = g_string_new(prefix), rest = g_string_new(NULL);
	g_autofree char *command = next_command(report, row),
			*object = wkl_why_object_name(report, row);
	const struct wkl_instance *worst = &report->instances.items[row - report->rows.items];
	const struct wkl_subject subject = { .cause = wkl_wait_cause_name(row->finding->cause),
					     .on = object,
					     .is_seen = wkl_finding_is_seen(row->finding),
					     .thread = worst->thread,
					     .start = worst->window.from,
					     .end = worst->window.to,
					     .focus_start = worst->focus.from,
					     .focus_end = worst->focus.to };

	wkl_word_finding(&report->waits, &report->findings, row->finding, &row->explanation, first,
			 rest);
	wkl_sink_say_of(sink, &subject, first->str);
	if (report->is_healthy)
		return;
	if (rest->len)
		wkl_sink_say(sink, "  %s", rest->str);
	if (report->gain && row == report->rows.items)
		wkl_sink_say(sink, "   %s", report->gain);
	if (!report->run->request->is_brief)
		wkl_sink_say(sink, "   Next: %s", command);
}

/* How long threads slept in the window until what may be a reply, and did not count. */
static int64_t time_awaiting_packets(const struct wkl_why_findings *report)
{
	const struct wkl_waits *waits = &report->waits;
	int64_t time = 0;

	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count; i++) {
		const struct wkl_thread_waits *own = &waits->threads.items[i];

		if (report->chosen ? !report->chosen[i] : own->in_kernel || own->records)
			continue;
		WKL_FOR_EACH_WAIT (wait, waits, i) {
			bool is_unnamed = wait->cause == WKL_CAUSE_INTERRUPT &&
					  !waits->targets.items[wait->target].name;

			if (!wait->presumed && !wait->holds_up &&
			    (is_unnamed || wkl_has_inferred_sender(waits, i, wait->state)))
				wkl_add_time(&time, wkl_wait_overlap(wait, report->scope.from,
								     report->scope.to));
		}
	}
	return time;
}

/* Says so, and returns true, if such waits are far longer than @p found. */
static bool say_blind_spot(const struct wkl_why_findings *report, const char *opening,
			   int64_t found)
{
	int64_t time = time_awaiting_packets(report);

	if (time <= (report->scope.to - report->scope.from) / 2 ||
	    time / WKL_BRIEF_DIVISOR <= found)
		return false;
	wkl_sink_say(
		report->run->sink,
		"%s, but they waited %s for what may be packets. Without network events, a slow "
		"server's clients look like idle servers.",
		opening, wkl_duration_words(time).text);
	return true;
}

/* Any busy system has some. */
static bool is_mild_contention(const struct wkl_why_findings *report,
			       const struct wkl_finding *finding)
{
	return finding->cause == WKL_CAUSE_CPU && !finding->holds_command &&
	       !finding->longest_real_time && finding->longest < WKL_NOTABLE_STALL &&
	       finding->elapsed < (report->scope.to - report->scope.from) / WKL_IDLE_DIVISOR;
}

static void say_health(struct wkl_why_findings *report)
{
	const struct wkl_findings *findings = &report->findings;

	// Much that is unknown could hide anything.
	if (findings->unknown > findings->left_out &&
	    findings->unknown > report->scope.to - report->scope.from)
		wkl_sink_say(report->run->sink,
			     "Nothing is seen to hold threads up, but %s of their time is unknown.",
			     wkl_duration_words(findings->unknown).text);
	else if (!say_blind_spot(report, "Nothing is seen to hold threads up", 0))
		wkl_sink_say(report->run->sink,
			     "The system looks healthy: nothing holds threads up for long.");
	if (report->rows.count)
		say_finding(report, report->rows.items, "The largest finding: ");
	if (findings->left_out && !report->run->request->is_brief)
		wkl_sink_say(
			report->run->sink,
			"A thread that sleeps on its own timeouts counts as "
			"waiting for work; if one is slow, %s.",
			wkl_advice(report->run->sink, "give --thread NAME", "follow its path"));
}

/* Whether nearly all of the path is the command's own work, or with @p or_sleep its own timers. */
static bool is_mostly_own(const struct wkl_findings *findings, bool or_sleep)
{
	double held = 0;

	WKL_FOR_EACH (finding, &findings->list) {
		if (finding->is_commands_own && finding->cause == WKL_CAUSE_WORK)
			held += (double)finding->on_path * wkl_spinning_percent(findings, finding) /
				100;
		else if (!finding->is_commands_own || !or_sleep)
			held += (double)finding->on_path;
	}
	return held < WKL_TELLING_SHARE * (double)findings->path_length;
}

static bool has_other_trouble(const struct wkl_why_findings *report)
{
	WKL_FOR_EACH (row, &report->rows)
		if (!row->finding->is_commands_own &&
		    row->finding->elapsed > report->findings.path_length / WKL_IDLE_DIVISOR)
			return true;
	return false;
}

/* What to make of a first finding that is the command's own doing; or NULL. */
static const char *closing_verdict(const struct wkl_why_findings *report)
{
	const struct wkl_finding *first = report->rows.items->finding;
	bool sleeps = first->cause == WKL_CAUSE_SLEEP;

	if (!first->is_commands_own || !is_mostly_own(&report->findings, sleeps))
		return NULL;
	// A timer that is only inferred may be a retry's, or that of a wait for anything.
	if (sleeps && (!wkl_finding_is_seen(first) || has_other_trouble(report)))
		return NULL;
	if (sleeps)
		return "Little else holds the command up: if it is meant to sleep so, as to keep a "
		       "pace, it looks healthy.";
	return wkl_graph_has_samples(report->waits.graph)
		       ? "Little else holds the command up: to gain time, shorten its own work or "
			 "spread it over more CPUs."
		       : "Little else holds the command up, as far as the trace shows: without CPU "
			 "samples, spinning and memory reclaim pass for work.";
}

static struct wkl_error *say_findings(struct wkl_why_findings *report)
{
	struct wkl_sink *sink = report->run->sink;
	size_t count = report->is_healthy ? 0 : report->rows.count;

	if (count && !report->run->request->is_brief &&
	    is_mild_contention(report, report->rows.items->finding))
		say_blind_spot(report, "Little is seen to hold threads up",
			       report->rows.items->finding->blocking);
	for (size_t i = 0; i < count; i++) {
		g_autofree char *number = g_strdup_printf("%zu. ", i + 1);

		say_finding(report, &report->rows.items[i], number);
	}
	for (guint i = 0; i < report->tails->len; i++)
		WKL_TRY(wkl_why_say_tail(report->tails->pdata[i], count + i + 1));

	const char *verdict = report->run->request->is_brief || report->tails->len
				      ? NULL
				      : closing_verdict(report);

	if (verdict) {
		wkl_sink_blank_line(sink);
		wkl_sink_say(sink, "%s", verdict);
	}
	return NULL;
}

static struct wkl_error *write_by_thread(struct wkl_why_findings *report)
{
	const struct wkl_explained_finding *worst = report->rows.items;
	struct wkl_sink *sink = report->run->sink;
	uint32_t thread = worst->finding->thread;
	g_autofree char *device = wkl_target_words(&report->waits, worst->finding->cause,
						   worst->finding->target),
			*command = next_command(report, worst);

	wkl_sink_say(
		sink,
		"Threads were held up for %s in all. The largest part, %s (%.0f%%), went to "
		"waiting "
		"for %s%s%s.",
		wkl_duration_words(report->total).text,
		wkl_duration_words(worst->finding->blocking).text,
		wkl_percent(worst->finding->blocking, report->total),
		thread ? wkl_why_group_words(report->waits.graph, report->options->by, thread).text
		       : device,
		thread ? " while it was " : "",
		thread ? wkl_path_activity(worst->finding->state) : "");
	wkl_sink_blank_line(sink);
	WKL_TRY(wkl_why_write_findings(report));
	wkl_sink_blank_line(sink);
	wkl_sink_say(sink, "Next: %s", command);
	return NULL;
}

struct wkl_error *wkl_why_say_findings(struct wkl_why_findings *report)
{
	if (report->is_healthy && !report->tails->len) {
		say_health(report);
		return NULL;
	}
	return report->scope.by_thread ? write_by_thread(report) : say_findings(report);
}
