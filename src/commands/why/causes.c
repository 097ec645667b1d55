/* What causes add to the rows and segments of paths: their columns, and their words. */

#include "analysis/heaviest.h"
#include "commands/why/findings.h"
#include "report/target_words.h"

void wkl_why_add_cause_columns(struct wkl_table *table, struct wkl_column *columns)
{
	static const char *const names[WKL_CAUSE_COLUMNS] = { "cause", "on", "in", "serving",
							      "evidence" };

	for (size_t i = 0; i < WKL_CAUSE_COLUMNS; i++)
		columns[table->column_count++] =
			(struct wkl_column){ .name = names[i], .type = WKL_COLUMN_TEXT };
}

static const struct wkl_text *place_of(const struct wkl_why *why,
				       const struct wkl_resolved_stack *resolved, bool runs)
{
	struct wkl_stack_resolver *resolver = why->waits.resolver;

	return (runs ? wkl_sample_own_name(resolver, resolved)
		     : wkl_stack_own_function(resolver, resolved))
		       ?: resolved->function ?: resolved->call;
}

static struct wkl_party party_of_one(const struct wkl_why *why, uint32_t thread)
{
	return (struct wkl_party){ .thread = thread,
				   .name = why->graph->threads[thread].name,
				   .threads = thread != WKL_IDLE };
}

struct wkl_cause_account wkl_why_account_for_reason(const struct wkl_why *why,
						    const struct wkl_reason *reason)
{
	const struct wkl_actor *actor = &reason->explainer;

	return (struct wkl_cause_account){
		.reason = reason,
		.seen = actor->seen,
		.place = place_of(why, actor->resolved, actor->state == WKL_PATH_RUNNING),
		.function = reason->state == WKL_PATH_RUNNING
				    ? place_of(why, reason->resolved, true)
				    : NULL,
		.function_share = 100,
		.served = party_of_one(why, actor->other),
		.peer = reason->peer ? wkl_graph_text(why->graph, reason->peer) : NULL,
	};
}

struct wkl_error *wkl_why_ask_crowd(struct wkl_why *why)
{
	const struct wkl_path_summary *summary = &why->summary;

	WKL_TRY_ALLOC(wkl_array_extend(&why->crowd.rows, summary->rows.count));
	for (size_t i = 0; i < summary->rows.count; i++) {
		const struct wkl_path_row *row = &summary->rows.items[i];

		if (row->state == WKL_PATH_RUNNABLE && !row->holds.list.count)
			WKL_TRY_ALLOC(wkl_path_row_put_off(summary, row,
							   &why->crowd.rows.items[i].queueings));
	}
	WKL_TRY_ALLOC(wkl_crowd_answer(&why->crowd, &why->waits));
	return NULL;
}

/* Works on a copy, as each of thousands of rows may have thousands of holders to keep. */
static struct wkl_error *account_for_holders(struct wkl_why *why, struct wkl_path_row *row,
					     struct wkl_cause_account *account)
{
	WKL_AUTO_CLEAR(wkl_holds) struct wkl_holds holds = { .merged = row->holds.merged };
	const struct wkl_crowd_row *known =
		wkl_crowd_answer_at(&why->crowd, row - why->summary.rows.items);

	if (known) {
		row->detail.hold = known->longest;
		row->detail_time = known->longest.time;
		wkl_explain_holders(why->graph, &known->cpu, &account->cpu);
		return NULL;
	}
	WKL_TRY_ALLOC(wkl_array_copy(&holds.list, &row->holds.list));
	WKL_TRY(wkl_path_row_complete_holds(&why->summary, row, &holds));
	return holds.list.count ? wkl_explain_holds(&why->waits, &holds, &account->cpu) : NULL;
}

struct wkl_error *wkl_why_account_for_row(struct wkl_why *why, struct wkl_path_row *row,
					  struct wkl_cause_account *account)
{
	WKL_AUTO_CLEAR(wkl_heaviest) struct wkl_heaviest targets = { 0 };
	WKL_AUTO_CLEAR(wkl_heaviest) struct wkl_heaviest places = { 0 };
	WKL_AUTO_CLEAR(wkl_heaviest) struct wkl_heaviest functions = { 0 };
	WKL_AUTO_CLEAR(wkl_heaviest) struct wkl_heaviest served = { 0 };
	WKL_AUTO_CLEAR(wkl_heaviest) struct wkl_heaviest peers = { 0 };
	const struct wkl_reason *reason = NULL;

	while ((reason = wkl_row_reason(&why->summary, row, reason))) {
		struct wkl_cause_account part = wkl_why_account_for_reason(why, reason);
		int64_t time = row->time ? reason->time : reason->baseline;

		wkl_heaviest_add(&targets, reason->explainer.target, time, reason);
		wkl_heaviest_add(&served, part.served.thread, time, NULL);
		wkl_heaviest_add(&peers, reason->peer, time, part.peer);
		// Short runs have no samples, and are like those that have.
		if (reason->explainer.resolved->number)
			wkl_heaviest_add(&places, (uintptr_t)part.place, time, part.place);
		if (reason->resolved->number)
			wkl_heaviest_add(&functions, (uintptr_t)part.function, time, part.function);
	}
	WKL_TRY_ALLOC(!targets.failed && !places.failed && !functions.failed && !served.failed &&
		      !peers.failed);
	reason = wkl_heaviest_of(&targets).example;
	g_assert(reason);
	*account = (struct wkl_cause_account){
		.reason = reason,
		.seen = row->time ? row->seen > row->time / 2 : reason->explainer.seen,
		.place = wkl_heaviest_of(&places).example,
		.function = wkl_heaviest_of(&functions).example,
		.function_share =
			wkl_percent(wkl_heaviest_of(&functions).total, MAX(functions.total, 1)),
		.served = party_of_one(why, wkl_heaviest_of(&served).key),
		.peer = wkl_heaviest_of(&peers).example,
	};
	WKL_FOR_EACH (client, &served.weights)
		account->served.names_differ |=
			why->graph->threads[client->key].name != account->served.name;
	return account_for_holders(why, row, account);
}

char *wkl_why_cause_words(const struct wkl_why *why, const struct wkl_cause_account *account)
{
	const struct wkl_actor *actor = &account->reason->explainer;
	const struct wkl_text *served =
		wkl_party_name(&why->waits, &account->served) ?: account->peer;
	bool is_its_own = actor->thread == account->reason->thread;
	const char *doubt = account->seen ? "" : "probably ";

	if (actor->cause == WKL_CAUSE_QUEUE && account->reason->holder.thread != WKL_IDLE &&
	    account->reason->holder.thread != account->reason->thread)
		return g_strdup_printf("%sawaited by a server that is on %s%s", doubt,
				       served ? "the request of " : "another request",
				       served ? served->bytes : "");
	if (actor->cause == WKL_CAUSE_QUEUE)
		return served ? g_strdup_printf("%sserving %s first", doubt, served->bytes) : NULL;
	if (!wkl_cause_has_object(actor->cause))
		return NULL;

	g_autofree char *target = wkl_target_words(&why->waits, actor->cause, actor->target);
	bool throttles =
		wkl_is_throttling(actor->cause, why->waits.targets.items[actor->target].kind);
	bool holds = actor->cause == WKL_CAUSE_LOCK &&
		     account->reason->holder.thread == account->reason->thread;

	return g_strdup_printf("%s%s %s", doubt,
			       throttles ? "throttled by"
			       : holds	 ? "holding"
			       : actor->cause == WKL_CAUSE_LOCK && !is_its_own
				       ? "awaited by the holder of"
				       : "held up by",
			       target);
}

struct wkl_error *wkl_why_fill_cause(struct wkl_why *why, union wkl_cell *cells,
				     const struct wkl_cause_account *account)
{
	const struct wkl_actor *actor = &account->reason->explainer;
	g_autofree char *target =
		actor->cause == WKL_CAUSE_CPU ? NULL : wkl_target_name(&why->waits, actor->target);
	struct wkl_texts *texts = &why->texts;

	cells[0].text = wkl_texts_intern(texts, wkl_wait_cause_name(actor->cause), SIZE_MAX);
	cells[1].text = target ? wkl_texts_intern(texts, target, SIZE_MAX) : account->cpu.cgroup;
	cells[2].text = account->place;
	cells[3].text = wkl_party_name(&why->waits, &account->served) ?: account->peer;
	cells[4].text = wkl_texts_intern(texts, account->seen ? "seen" : "inferred", SIZE_MAX);
	WKL_TRY_ALLOC(cells[0].text && (!target || cells[1].text) && cells[4].text);
	if (actor->cause == WKL_CAUSE_UNKNOWN && !account->seen)
		cells[4].text = NULL;
	return NULL;
}

bool wkl_why_needs_naming(const struct wkl_why *why, const struct wkl_finding *finding)
{
	enum wkl_target_kind kind = why->waits.targets.items[finding->target].kind;

	// The queue of a rule is a state, and has its name there.
	return finding->cause == WKL_CAUSE_CPU
		       ? kind == WKL_TARGET_POOL
		       : wkl_cause_has_object(finding->cause) && kind != WKL_TARGET_DEVICE;
}

/* Its namesakes, further down the chain, always wait a little for the same thing. */
static bool is_nearly_all_its_own(const struct wkl_why *why, const struct wkl_finding *finding)
{
	int64_t own = 0;

	WKL_FOR_EACH (reason, &why->causes.reasons)
		if (&why->findings.list.items[reason->finding] == finding &&
		    reason->explainer.thread == reason->owner)
			own += reason->time;
	return wkl_percent(own, finding->blocking) >= WKL_NEARLY_ALL;
}

struct wkl_error *wkl_why_say_finding(struct wkl_why *why, const struct wkl_finding *finding,
				      const char *prefix)
{
	WKL_AUTO_CLEAR(wkl_holds) struct wkl_holds holds = { 0 };
	g_autoptr(GString) first = g_string_new(prefix), rest = g_string_new(NULL);
	uint32_t place = finding - why->findings.list.items;
	struct wkl_explanation explanation;

	WKL_TRY(wkl_path_summary_sum_holds(&why->summary, place, &holds));
	wkl_findings_sort_shares(&why->findings);
	WKL_TRY(wkl_explain(&why->findings, &why->waits, NULL, finding, &explanation));
	if (finding->cause == WKL_CAUSE_CPU)
		WKL_TRY(wkl_explain_holds(&why->waits, &holds, &explanation));
	if (why->threads.count == 1 && is_nearly_all_its_own(why, finding)) {
		explanation.waiters.threads = 1;
		explanation.waiters.names_differ = false;
	}
	wkl_word_finding(&why->waits, &why->findings, finding, &explanation, first, rest);
	wkl_sink_say(why->run->sink, "%s%s", first->str, rest->str);
	return NULL;
}
