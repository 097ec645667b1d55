/* Puts one finding in words: a first sentence that names the cause, and then its evidence. */

#include "analysis/heuristics.h"
#include "base/number.h"
#include "commands/why/finding_wording.h"
#include "report/target_words.h"

void wkl_word_place(GString *words, const struct wkl_code_place *place, bool with_call)
{
	const struct wkl_text *name = place->function ?: place->call ?: place->kernel_function;

	// Where a thread sleeps for a lock or on a timer is no news unless it is its own function.
	if (!name || (!with_call && !place->function && place->is_routine) ||
	    wkl_percent(place->time, place->total) < WORTH_NAMING)
		return;
	if (place->time > place->total / 2)
		g_string_append_printf(words, ", %sin %s", mostly(place->time, place->total),
				       name->bytes);
	else
		g_string_append_printf(words, ", %.0f%% of that in %s",
				       wkl_percent(place->time, place->total), name->bytes);
	if (with_call && place->call && place->call != name)
		g_string_append_printf(words, " (%s)", place->call->bytes);
}

static void add_party(GString *words, const struct wkl_waits *waits, const struct wkl_party *party)
{
	g_string_append(words, wkl_party_words(waits, party).text);
	if (wkl_percent(party->time, party->total) < NEARLY_ALL)
		g_string_append(words, " and others");
}

static bool is_plural(const struct wkl_party *party)
{
	return party->threads > 1 || wkl_percent(party->time, party->total) < NEARLY_ALL;
}

/* What comes before a length of time, and what stands without one. "was" becomes "were". */
struct verb {
	const char *timed, *untimed;
};

static const struct verb waited = { "waited", "waited" }, queued = { "queued for", "queued" },
			 lost = { "lost", "lost time" }, slept = { "slept for", "slept" },
			 stuck = { "slept uninterruptibly for", "slept uninterruptibly" },
			 unseen = { "was out of sight for", "was out of sight" },
			 stopped = { "was stopped for", "was stopped" },
			 throttled = { "was throttled for", "was throttled" };

static void add_verb(GString *words, const char *verb, bool plural)
{
	bool is_were = plural && g_str_has_prefix(verb, "was ");

	g_string_append_printf(words, " %s%s", is_were ? "were" : "",
			       verb + (is_were ? strlen("was") : 0));
}

static void begin(struct wording *wording, struct verb verb)
{
	const struct wkl_party *waiters = &wording->explanation->waiters,
			       *helpers = &wording->explanation->helpers;
	GString *words = wording->first;

	add_party(words, wording->waits, waiters);
	add_verb(words, helpers->thread == WKL_IDLE ? verb.timed : waited.timed,
		 is_plural(waiters));
	g_string_append_printf(words, " %s", wkl_duration_words(wording->finding->blocking).text);
	if (helpers->thread == WKL_IDLE)
		return;
	g_string_append_printf(words, " for %s, which",
			       wkl_party_words(wording->waits, helpers).text);
	add_verb(words, verb.untimed, helpers->threads > 1);
}

static void add_target(struct wording *wording, const char *preposition)
{
	g_autofree char *target =
		wkl_target_words(wording->waits, wording->finding->cause, wording->finding->target);

	g_string_append_printf(
		wording->first, "%s %s%s %s", wkl_finding_is_seen(wording->finding) ? "" : ",",
		wkl_finding_is_seen(wording->finding) ? "" : "probably ", preposition, target);
}

void wkl_word_holders_doing(struct wkl_waits *waits, const struct wkl_explanation *explanation,
			    const char *subject, GString *words)
{
	enum wkl_wait_cause cause = explanation->holder_cause;

	if (!explanation->held_time)
		return;
	g_string_append_printf(words, " %s was ", subject);
	if (explanation->awaited.thread != WKL_IDLE) {
		g_string_append(words, "waiting for ");
		add_party(words, waits, &explanation->awaited);
	} else if (cause == WKL_CAUSE_SLEEP && explanation->state == WKL_PATH_INTERRUPT) {
		g_string_append(words, "sleeping, probably on a timer,");
	} else if (cause == WKL_CAUSE_WORK || cause == WKL_CAUSE_SLEEP ||
		   cause == WKL_CAUSE_UNKNOWN || explanation->state == WKL_PATH_INTERRUPT) {
		g_string_append(words, wkl_path_activity(explanation->state));
	} else {
		g_autofree char *target =
			wkl_target_words(waits, cause, explanation->holder_target);

		g_string_append_printf(words, "held up by %s", target);
	}
	g_string_append_printf(words, " for %.0f%% of that time",
			       wkl_percent(explanation->holder_time, explanation->contended_time));
	wkl_word_place(words, &explanation->holder_place, false);
	g_string_append_c(words, '.');
}

/* Only the end of a sleep shows who had the lock. */
static void add_lock_spinning(struct wording *wording, const char *holder)
{
	struct wkl_explanation asleep = *wording->explanation;
	g_autofree char *subject =
		g_strdup_printf("During the sleeps, %c%s", g_ascii_tolower(*holder), holder + 1);

	g_string_append_printf(wording->rest,
			       " %.0f%% of that was spinning, which goes on while the holder runs.",
			       wording->details.spinning);
	asleep.contended_time = asleep.held_time;
	wkl_word_holders_doing(wording->waits, &asleep, subject, wording->rest);
}

static void word_turns(struct wording *wording)
{
	begin(wording, waited);
	g_string_append(wording->first,
			" for turns in a fixed order: at a lock, or at work that is passed on");
	wkl_word_holders_doing(wording->waits, wording->explanation, "The awaited thread",
			       wording->rest);
	g_string_append(wording->rest,
			" Without stacks, the trace does not show which of those it is.");
}

static void word_lock(struct wording *wording)
{
	const struct wkl_explanation *explanation = wording->explanation;
	enum wkl_target_kind kind = wording->waits->targets.items[wording->finding->target].kind;
	bool among_them = wkl_pool_of(wording->waits, explanation->holders.thread) ==
			  wkl_pool_of(wording->waits, explanation->waiters.thread);
	g_autofree char *holder =
		among_them && explanation->holders.threads > 1
			? g_strdup("Its holder")
			: g_strdup_printf(
				  "Its holder, %s%s,",
				  mostly(explanation->holders.time, explanation->holders.total),
				  wkl_party_words(wording->waits, &explanation->holders).text);

	begin(wording, waited);
	add_target(wording, "for");
	wkl_word_place(wording->first, &explanation->place, false);
	if (wkl_is_spinning(&wording->details))
		add_lock_spinning(wording, holder);
	// Whoever released it need not have had it all along, or even have existed.
	else if (explanation->held_time && explanation->holder_cause == WKL_CAUSE_UNKNOWN &&
		 explanation->state == WKL_PATH_UNKNOWN)
		g_string_append_printf(
			wording->rest,
			" %s released it. For %.0f%% of that time, the trace does not show its "
			"holder.",
			wkl_party_words(wording->waits, &explanation->holders).text,
			wkl_percent(explanation->holder_time, explanation->contended_time));
	else
		wkl_word_holders_doing(wording->waits, explanation, holder, wording->rest);
	if (!wkl_finding_is_seen(wording->finding))
		g_string_append(wording->rest,
				kind == WKL_TARGET_KERNEL_LOCK
					? " The lock is inferred: another thread ended an "
					  "uninterruptible sleep."
					: " The lock is inferred: these threads take turns.");
}

static void word_queue(struct wording *wording)
{
	const struct wkl_explanation *explanation = wording->explanation;
	const struct wkl_party *served = &explanation->served, *servers = &explanation->holders;
	bool behind_own = wkl_pool_of(wording->waits, served->thread) ==
			  wkl_pool_of(wording->waits, explanation->waiters.thread);

	begin(wording, queued);
	g_string_append_printf(wording->first, " at %s",
			       wkl_party_words(wording->waits, servers).text);
	if (served->thread == WKL_IDLE || behind_own) {
		g_string_append_printf(wording->first, ", %s cannot keep up",
				       servers->threads > 1 ? "a pool that" : "which");
	} else {
		g_string_append_printf(wording->first, ", which was %sserving %s",
				       mostly(served->time, served->total),
				       wkl_party_words(wording->waits, served).text);
	}
	wkl_word_holders_doing(wording->waits, explanation,
			       servers->threads > 1 ? "The serving thread" : "The server",
			       wording->rest);
	g_string_append(wording->rest, " Queueing is inferred: others got their replies first.");
}

static bool may_have_stalled(const struct wkl_cpu_stalls *stalls)
{
	return stalls->overlong > 50;
}

static void add_stalls(struct wording *wording)
{
	static const char example[] = "as when the host of a virtual machine takes it away";
	const struct wkl_cpu_stalls *stalls = &wording->explanation->stalls;

	if (wkl_is_mostly_stalled(wording->explanation))
		g_string_append_printf(wording->first, " that probably stood still, %s", example);
	else if (stalls->stalled)
		g_string_append_printf(wording->rest,
				       " For %.0f%% of that, the CPU probably stood still, %s.",
				       stalls->stalled, example);
	if (stalls->stalled)
		g_string_append_printf(wording->rest, " That is inferred: %s.",
				       stalls->by_ticks ? "its timer ticks are missing"
							: "a kernel thread that only runs briefly "
							  "seemed to keep it for long");
	else if (may_have_stalled(stalls))
		g_string_append_printf(wording->rest,
				       " For %.0f%% of that, one run went on far beyond a time "
				       "slice, so the CPU may have stood still, %s.",
				       stalls->overlong, example);
}

static void word_cpu(struct wording *wording)
{
	const struct wkl_explanation *explanation = wording->explanation;
	const struct wkl_party *holders = &explanation->holders;
	const struct wkl_text *own =
		wkl_graph_text(wording->waits->graph,
			       wording->waits->graph->threads[explanation->waiters.thread].cgroup);
	GString *words = wording->first;

	begin(wording, waited);
	if (wording->waits->targets.items[wording->finding->target].kind == WKL_TARGET_IDLE_CPU) {
		g_string_append(words, " for idle CPUs to wake up");
		return;
	}
	g_string_append(words, " for a CPU");
	add_stalls(wording);
	if (wkl_is_mostly_stalled(explanation))
		return;
	if (explanation->beside_idle_cpu)
		g_string_append(wording->rest, " Another CPU was idle nearly all that time, which "
					       "points to an affinity, a cpuset or a quota.");
	if (holders->thread == WKL_IDLE)
		return;
	if (holders->time > holders->total / 2)
		g_string_append_printf(words, ", %sheld by ",
				       mostly(holders->time, holders->total));
	else
		g_string_append_printf(words, ", %.0f%% of that held by ",
				       wkl_percent(holders->time, holders->total));
	g_string_append(words, wkl_party_words(wording->waits, holders).text);
	if (explanation->cgroup && explanation->cgroup != own && explanation->cgroup->length > 1)
		g_string_append_printf(words, " in the cgroup %s", explanation->cgroup->bytes);
	if (explanation->priority != WKL_NO_PRIORITY &&
	    explanation->priority != WKL_DEFAULT_PRIORITY)
		g_string_append_printf(words, " at %s",
				       wkl_priority_words(wording->waits->graph, holders->thread,
							  explanation->priority)
					       .text);
	if (may_have_stalled(&explanation->stalls))
		g_string_append(words, ", unless the CPU stood still");
}

static void word_unknown(struct wording *wording)
{
	const struct wkl_explanation *explanation = wording->explanation;
	const char *awaited = wording->details.awaited;

	if (wording->waits->targets.items[wording->finding->target].kind ==
	    WKL_TARGET_UNINTERRUPTIBLE)
		begin(wording, stuck);
	else if (awaited)
		begin(wording, waited);
	else
		begin(wording, explanation->state == WKL_PATH_UNKNOWN ? unseen : slept);
	if (awaited)
		g_string_append_printf(wording->first, " for %s", awaited);
	wkl_word_place(wording->first, &explanation->place, true);
	if (wording->finding->is_hang)
		g_string_append(wording->first, ", probably until killed by a time limit");
	if (wording->details.stuck_threads)
		g_string_append_printf(
			wording->first,
			"; the %u threads of the process all slept on futexes, as in a deadlock",
			wording->details.stuck_threads);
	g_string_append(
		wording->rest,
		awaited ? " The trace does not show who should have ended that."
		: explanation->state == WKL_PATH_UNKNOWN ? " The trace does not show that time."
		: explanation->state == WKL_PATH_INTERRUPT
			? " An interrupt ended that, perhaps a disk's: the trace does not name it."
			: " The trace does not show what for.");
}

static void word_stop(struct wording *wording)
{
	begin(wording, stopped);
	add_target(wording, "by");
	if (!wkl_finding_is_seen(wording->finding))
		g_string_append(wording->rest,
				" That is inferred: it slept where signals are delivered, as the "
				"threads of a paused container do.");
}

static void word_retry(struct wording *wording)
{
	begin(wording, slept);
	g_string_append(wording->first, ", probably between retries");
	wkl_word_place(wording->first, &wording->explanation->place, false);
	g_string_append(
		wording->rest,
		" That is inferred: the pauses grow. The trace does not show what keeps failing "
		"(a busy lock, say, or a connection), or whether the thread only polls for work.");
}

static bool is_clients_port(const struct wkl_text *peer)
{
	bool is_known = false;

	return peer && !wkl_is_server_port(peer, &is_known) && is_known;
}

static void word_resource(struct wording *wording)
{
	static const char *const inferences[WKL_CAUSE_COUNT] = {
		[WKL_CAUSE_QUOTA] = "the CPU was free for it, or the waits end on a fixed period",
		[WKL_CAUSE_MEMORY] = "it is in a cgroup, and sleeps uninterruptibly on long timers",
		[WKL_CAUSE_DISK] = "it sleeps uninterruptibly, with a request outstanding",
		[WKL_CAUSE_NETWORK] = "it sent a packet, and timed out with no reply",
	};
	const struct wkl_finding *finding = wording->finding;
	enum wkl_target_kind kind = wording->waits->targets.items[finding->target].kind;
	bool is_throttled = wkl_is_throttling(finding->cause, kind);
	const struct wkl_text *call = wording->explanation->place.call;
	bool interrupted = wording->explanation->state == WKL_PATH_INTERRUPTED;

	begin(wording, is_throttled ? throttled : interrupted ? lost : waited);
	if (wording->details.awaited)
		g_string_append_printf(wording->first, " for %s", wording->details.awaited);
	else
		add_target(wording, is_throttled ? "by" : interrupted ? "to" : "for");
	if (finding->cause != WKL_CAUSE_QUOTA)
		wkl_word_place(wording->first, &wording->explanation->place, true);
	if (wording->explanation->state == WKL_PATH_INTERRUPT &&
	    finding->cause == WKL_CAUSE_INTERRUPT &&
	    !wording->waits->targets.items[finding->target].name)
		g_string_append(wording->rest, " The trace does not name it. If it brings a "
					       "packet, the cause is its sender.");
	else if (finding->cause == WKL_CAUSE_NETWORK &&
		 is_clients_port(wording->waits->targets.items[finding->target].name))
		g_string_append(
			wording->rest,
			call && wkl_call_kind(call->bytes) == WKL_CALL_WRITE
				? " That is a client's port. The link or the client is slow to "
				  "take the reply."
				: " That is a client's port. If the client had sent its request, a "
				  "slow link, a retransmission or Nagle's algorithm held it up.");
	else if (kind == WKL_TARGET_IO_MAX)
		g_string_append(wording->rest, " That is inferred: it waited for a disk, and its "
					       "cgroup used about all that the limit allows.");
	else if (!wkl_finding_is_seen(finding) && !is_throttled &&
		 finding->cause == WKL_CAUSE_MEMORY)
		g_string_append(
			wording->rest,
			" That is inferred: it waits for the disk outside any system call.");
	else if (!wkl_finding_is_seen(finding) && inferences[finding->cause])
		g_string_append_printf(wording->rest, " That is inferred: %s.",
				       inferences[finding->cause]);
}

static void add_counts(struct wording *wording, const struct wkl_findings *findings)
{
	const struct wkl_finding *finding = wording->finding,
				 *behind = &findings->list.items[finding->behind];

	if (finding->behind && finding->behind_time >= finding->blocking / 2) {
		g_autofree char *lock =
			wkl_target_words(wording->waits, behind->cause, behind->target);

		g_string_append_printf(wording->first, "; behind that, others waited %s for %s",
				       wkl_duration_words(finding->behind_time).text, lock);
		if (finding->behind_time < behind->blocking - behind->blocking / 100)
			g_string_append_printf(
				wording->rest,
				" That is %.0f%% of the %s that they waited for the lock.",
				wkl_percent(finding->behind_time, behind->blocking),
				wkl_duration_words(behind->blocking).text);
	} else if (!finding->holds_command && finding->held / 2 > finding->blocking) {
		g_string_append_printf(wording->rest, " Behind that, others waited %s.",
				       wkl_duration_words(finding->held - finding->blocking).text);
	}
	if (wkl_finding_is_open(finding) && finding->cause == WKL_CAUSE_WORK &&
	    !finding->is_commands_own)
		g_string_append(wording->rest, " No reply had come when the trace ended.");
	else if (wkl_finding_is_open(finding))
		g_string_append_printf(
			wording->first, ", and %swas still waiting when the trace ended",
			is_plural(&wording->explanation->waiters) ? "at least one " : "");
	if (finding->waits > 1 && finding->cause > WKL_CAUSE_SLEEP &&
	    wkl_finding_has_longest(finding))
		g_string_append_printf(wording->rest,
				       " The longest of %" G_GUINT64_FORMAT " waits took %s.",
				       finding->waits, wkl_duration_words(finding->longest).text);
}

void wkl_word_finding(struct wkl_waits *waits, const struct wkl_findings *findings,
		      const struct wkl_finding *finding, const struct wkl_explanation *explanation,
		      GString *first, GString *rest)
{
	static void (*const ways[WKL_CAUSE_COUNT])(struct wording *) = {
		[WKL_CAUSE_UNKNOWN] = word_unknown, [WKL_CAUSE_WORK] = wkl_word_work,
		[WKL_CAUSE_SLEEP] = wkl_word_work,  [WKL_CAUSE_LOCK] = word_lock,
		[WKL_CAUSE_QUEUE] = word_queue,	    [WKL_CAUSE_CPU] = word_cpu,
		[WKL_CAUSE_STOPPED] = word_stop,    [WKL_CAUSE_RETRY] = word_retry,
	};
	struct wording wording = { .waits = waits,
				   .finding = finding,
				   .explanation = explanation,
				   .details =
					   wkl_find_details(findings, waits, finding, explanation),
				   .first = first,
				   .rest = rest };

	if (wording.details.keeps_order)
		word_turns(&wording);
	else
		(ways[finding->cause] ?: word_resource)(&wording);
	add_counts(&wording, findings);
	g_string_append_c(first, '.');
}
