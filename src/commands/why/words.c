/* How `wakeline why` names rows, states and limits, with or without a thread. */

#include "commands/why/why.h"
#include "report/target_words.h"

char *wkl_why_describe(const struct wkl_why *why, enum wkl_path_state state,
		       const struct wkl_detail *detail)
{
	if (state == WKL_PATH_RUNNABLE)
		return wkl_hold_words(why->graph, &detail->hold);

	const struct wkl_text *text = wkl_graph_text(why->graph, detail->text);

	return text && text->length ? g_strdup(text->bytes) : NULL;
}

char *wkl_join_words(char *first, const char *separator, char *second)
{
	if (!first || !second)
		return first ?: second;

	char *both = g_strconcat(first, separator, second, NULL);

	g_free(first);
	g_free(second);
	return both;
}

static char *describe_detail(const struct wkl_why *why, const struct wkl_path_row *row,
			     const struct wkl_explanation *cpu)
{
	bool by_pool = cpu->holders.threads > 1 && cpu->holders.time > row->detail_time &&
		       row->detail_time < row->time / 2;
	g_autofree char *words =
		by_pool ? g_strconcat("its CPU was held by ",
				      wkl_party_words(&why->waits, &cpu->holders).text, NULL)
			: wkl_why_describe(why, row->state, &row->detail);
	double share = wkl_percent(by_pool ? cpu->holders.time : row->detail_time, row->time);

	if (!words || share >= WKL_NEARLY_ALL)
		return g_steal_pointer(&words);
	return g_strdup_printf("%s (%.0f%% of this)", words, share);
}

char *wkl_why_describe_row(const struct wkl_why *why, const struct wkl_path_row *row,
			   const struct wkl_cause_account *account)
{
	return wkl_join_words(
		row->time && row->state != WKL_PATH_RUNNING
			? describe_detail(why, row, &account->cpu)
			: NULL,
		", ", why->run->sink->for_people ? wkl_why_cause_words(why, account) : NULL);
}

struct wkl_error *wkl_why_check_grouping(struct wkl_run *run, const struct wkl_graph *graph)
{
	const struct wkl_why_options *options = run->request->options;
	size_t threads = 0, without_pid = 0;

	if (options->by != WKL_BY_PROCESS)
		return NULL;
	for (size_t i = WKL_IDLE + 1; i < graph->thread_count; i++) {
		threads += graph->threads[i].born != WKL_NO_TIME;
		without_pid +=
			graph->threads[i].born != WKL_NO_TIME && graph->threads[i].pid == WKL_NO_ID;
	}
	return wkl_run_check_processes(run, threads, without_pid);
}

struct wkl_who wkl_why_group_words(struct wkl_graph *graph, enum wkl_grouping by, uint32_t thread)
{
	const struct wkl_graph_thread *representative = &graph->threads[thread];
	const struct wkl_text *name = wkl_graph_text(graph, representative->name);
	struct wkl_who who = wkl_who(graph, thread);

	if (by >= WKL_BY_NAME && name)
		g_snprintf(who.text, sizeof(who.text), "%.80s", name->bytes);
	if (by == WKL_BY_PROCESS && representative->pid != WKL_NO_ID)
		g_snprintf(who.text, sizeof(who.text), "%.80s (process %d)",
			   name ? name->bytes : "", representative->pid);
	if (by != WKL_BY_THREAD && representative->host_name) {
		g_strlcat(who.text, " on ", sizeof(who.text));
		g_strlcat(who.text, representative->host_name->bytes, sizeof(who.text));
	}
	return who;
}

void wkl_why_fill_identity(union wkl_cell *cells, struct wkl_graph *graph, enum wkl_grouping by,
			   uint32_t representative)
{
	const struct wkl_graph_thread *thread = &graph->threads[representative];
	bool stands_alone =
		by == WKL_BY_THREAD || (by == WKL_BY_PROCESS && thread->pid == WKL_NO_ID);

	(cells++)->text = thread->host_name;
	cells[0].integer = by >= WKL_BY_NAME ? WKL_ABSENT : wkl_id_cell(thread->pid);
	cells[1].integer = stands_alone ? thread->tid : WKL_ABSENT;
	cells[2].text = wkl_graph_text(graph, thread->name);
}

struct wkl_error *wkl_why_fill_row(struct wkl_why *why, union wkl_cell *cells,
				   uint32_t representative, enum wkl_path_state state,
				   const char *detail)
{
	struct wkl_arena *arena = &why->texts.arena;

	wkl_why_fill_identity(cells, why->graph, why->options->by, representative);
	cells[4].text = wkl_text_new(
		arena, wkl_why_group_words(why->graph, why->options->by, representative).text,
		SIZE_MAX);
	cells[5].text = wkl_text_new(arena, wkl_path_state_name(state), SIZE_MAX);
	cells[6].text = detail ? wkl_text_new(arena, detail, SIZE_MAX) : NULL;
	WKL_TRY_ALLOC(cells[4].text && cells[5].text && (!detail || cells[6].text));
	return NULL;
}

void wkl_why_tell(struct wkl_run *run, const char *format, ...)
{
	g_autofree char *sentence = WKL_FORMAT_ARGUMENTS(format);

	if (run->sink->for_people)
		wkl_sink_say(run->sink, "%c%s.", g_ascii_toupper(*sentence), sentence + 1);
	else
		wkl_run_note(run, "%s", sentence);
}

const char *wkl_why_hidden_interrupts(const struct wkl_graph *graph)
{
	uint64_t kinds = wkl_without_lone_entries(graph->kinds);

	if (graph->has_context_flags || !(kinds & WKL_WAKE_KINDS))
		return NULL;
	if (!(kinds & WKL_INTERRUPT_KINDS))
		return "interrupt context";
	if (!(kinds & WKL_KIND(SOFTIRQ_ENTRY)))
		return "softirqs";
	// On x86 the timer's interrupt is no irq_handler.
	return kinds & (WKL_KIND(TIMER_ENTRY) | WKL_KIND(VECTOR_ENTRY)) ? NULL : "timer interrupts";
}

static bool has_inferred_senders(const struct wkl_graph *graph)
{
	for (size_t i = 0; i < graph->thread_count; i++)
		if (graph->threads[i].on_loopback)
			return true;
	return false;
}

void wkl_why_say_limits(struct wkl_run *run, const struct wkl_graph *graph, const int64_t *shares)
{
	uint64_t kinds = wkl_without_lone_entries(graph->kinds);
	const char *hidden = wkl_why_hidden_interrupts(graph);

	if (!(kinds & WKL_WAKE_KINDS)) {
		wkl_why_tell(run, "the trace has no wakeup events, so no wait can be followed to "
				  "its cause: record sched_waking too, as 'wakeline record' does");
		return;
	}
	if (hidden)
		wkl_why_tell(
			run,
			"the wakers are uncertain: the trace does not show %s, so a thread that "
			"was merely interrupted can look like one; record the irq_handler, softirq "
			"and hrtimer_expire events",
			hidden);
	else if (!(kinds & WKL_KIND(TIMER_ENTRY) && kinds & WKL_KIND(SOFTIRQ_ENTRY)) &&
		 (!shares || shares[WKL_PATH_INTERRUPT]))
		wkl_why_tell(
			run,
			"the irq_handler, softirq and hrtimer_expire events would tell timers, "
			"disks and the network from other interrupts; 'wakeline record' has them");
	if (!(kinds & WKL_KIND(WAKING)))
		wkl_why_tell(run,
			     "the trace has sched_wakeup but not sched_waking, so a wakeup from "
			     "another CPU may show as an interrupt%s",
			     graph->has_context_flags || kinds & WKL_KIND(VECTOR_ENTRY)
				     ? ""
				     : ", or as the work of the thread that it interrupted");
	if (has_inferred_senders(graph))
		wkl_why_tell(run,
			     "the senders of local packets are inferred; the net_dev_queue and "
			     "netif_receive_skb events would show them");
	else if (shares && shares[WKL_PATH_NETWORK] &&
		 !(kinds & WKL_KIND(PACKET_SENT) && kinds & WKL_KIND(PACKET_RECEIVED)))
		wkl_why_tell(run, "the net_dev_queue and netif_receive_skb events would lead from "
				  "a local packet to its sender");
	if (shares && shares[WKL_PATH_DISK] && !(kinds & WKL_KIND(BLOCK_COMPLETE)))
		wkl_why_tell(run, "the block_rq_complete event would name the disk");
	if (graph->per_task)
		wkl_why_tell(run, "only some tasks were recorded, so what the others did is "
				  "unknown: record the whole system");
}
