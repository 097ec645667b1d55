/* What each interval shows: its longest waits, and its findings as far as time allows. */

#include "watch/findings.h"
#include "watch/parts.h"

#include <inttypes.h>
#include <time.h>

/* Findings get a tenth of the time that passes, can save up this much, and read so many bytes. */
#define FINDINGS_FRACTION 10
#define MOST_CREDIT (200 * WKL_MILLISECOND)
#define MOST_FINDINGS_BYTES ((uint64_t)32 << 20)

void wkl_watch_rank(struct wkl_watch_interval *interval, const struct wkl_stall *wait)
{
	__auto_type worst = &interval->worst[wait->kind];
	size_t place = 0;

	while (place < worst->count && worst->items[place].tid != wait->tid)
		place++;
	place = MIN(place, WKL_WORST_SHOWN - 1);
	if (place == worst->count)
		worst->count++;
	else if (wkl_stall_length(wait) < wkl_stall_length(&worst->items[place]))
		return;
	for (; place && wkl_stall_length(&worst->items[place - 1]) < wkl_stall_length(wait);
	     place--)
		worst->items[place] = worst->items[place - 1];
	worst->items[place] = *wait;
}

static struct wkl_error *ask_for_findings(struct wkl_watch *watch, char **findings)
{
	struct wkl_watch_interval *interval = &watch->interval;
	struct wkl_window window = interval->window;
	struct wkl_snapshot *snapshot;

	// A wait is explained by how it began.
	for (size_t kind = 0; kind < G_N_ELEMENTS(interval->worst); kind++)
		for (size_t i = 0; i < interval->worst[kind].count; i++)
			if (interval->worst[kind].items[i].start >= watch->feed.tail)
				window.from =
					MIN(window.from, interval->worst[kind].items[i].start);
	window.from = MAX(window.from - WKL_WATCH_OVERLAP, watch->feed.tail);
	window.from = wkl_ring_reach(&watch->feed.ring, window, MOST_FINDINGS_BYTES);
	interval->findings_from = MAX(window.from, interval->window.from);
	WKL_TRY(wkl_saver_snapshot(&watch->saver, window, false, &snapshot));
	WKL_TRY(wkl_feed_clip_open(&watch->clip,
				   (struct wkl_feed_cut){ .window = window,
							  .detail = WKL_LEDGER_EVERYTHING,
							  .snapshot = snapshot }));
	if (!watch->clip.trace || !(watch->clip.trace->survey.kinds & WKL_WAKE_KINDS)) {
		*findings = g_strdup("");
		return NULL;
	}

	g_autofree char *path = wkl_memory_file_path(&watch->clip.file);
	struct wkl_common_options common = watch->options->common;
	const struct wkl_question question = {
		.path = path,
		.trace = watch->clip.trace,
		.pool = watch->feed.pool,
		.common = &common,
		.window = &(struct wkl_window){ .from = interval->findings_from, .to = window.to },
		.is_brief = true,
	};

	common.symbols.kernel_cache = watch->kernel_cache;
	return wkl_question_ask(&question,
				watch->options->for_programs ? WKL_FORMAT_JSON : WKL_FORMAT_TEXT,
				findings);
}

static int64_t cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return time.tv_sec * WKL_SECOND + time.tv_nsec;
}

/* While the stream comes faster than it happened, no time is to spare: only work done counts. */
static void earn_credit(struct wkl_watch *watch, int64_t worked)
{
	const struct wkl_window window = watch->interval.window;
	int64_t now = g_get_monotonic_time() * WKL_MICROSECOND, passed = now - watch->credit_time;

	if (passed < (window.to - window.from) / 2)
		passed = worked - watch->credit_work;
	watch->credit = watch->credit_time
				? MIN(watch->credit + passed / FINDINGS_FRACTION, MOST_CREDIT)
				: MOST_CREDIT;
	watch->credit_time = now;
	watch->credit_work = worked;
}

void wkl_watch_end_interval(struct wkl_watch *watch, bool is_last)
{
	struct wkl_watch_interval *interval = &watch->interval;
	int64_t started = cpu_time();
	g_autofree char *findings = NULL;

	interval->window.to = watch->checked;
	earn_credit(watch, started);
	if ((is_last || watch->credit > 0) && !watch->is_blind) {
		struct wkl_error *error = ask_for_findings(watch, &findings);

		// The conditions do not depend on them.
		if (error && !watch->told_of_findings)
			wkl_watch_remark(watch->observer, WKL_REMARK_WARNING, "no findings: %s",
					 error->message);
		watch->told_of_findings |= error != NULL;
		wkl_error_free(error);
		watch->credit -= cpu_time() - started;
	}
	interval->findings = findings;
	if (!watch->output_error)
		watch->output_error =
			watch->observer->show_interval(watch->observer->context, interval);
	if (interval->lost)
		wkl_watch_remark(
			watch->observer, WKL_REMARK_WARNING,
			"falling behind: perf lost %" PRIu64 " event%s by %s, and a wait "
			"with lost events cannot meet a condition; give perf a larger buffer, "
			"or give watch more --jobs",
			interval->lost, wkl_plural(interval->lost),
			wkl_time_words(watch->checked).text);
	*interval = (struct wkl_watch_interval){ .window.from = watch->checked };
}
