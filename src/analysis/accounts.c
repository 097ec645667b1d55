#include "analysis/accounts.h"

#define ACCOUNTS_PER_JOB 8

WKL_HOT bool add_delay(struct wkl_delays *delays, int64_t start, int64_t delay)
{
	if (delay > delays->max || !wkl_durations_count(&delays->all)) {
		delays->max = delay;
		delays->max_at = start;
	}
	delays->total += delay;
	return wkl_durations_add(&delays->all, delay);
}

WKL_HOT bool is_counted_delay(struct wkl_window window, const struct wkl_interval *interval)
{
	return wkl_interval_is_delay(interval) &&
	       wkl_window_holds(window, interval->start, interval->end);
}

/* False if memory ran out. */
WKL_HOT bool account_thread(struct wkl_account *account, struct wkl_window window,
			    const struct wkl_interval *interval)
{
	bool ends_inside = wkl_window_holds(window, interval->end, interval->end);

	account->times[interval->state] +=
		wkl_window_overlap(window, interval->start, interval->end);
	account->present |= interval->end >= window.from && interval->start <= window.to;
	if (interval->state == WKL_STATE_RUNNABLE) {
		account->runnable_while_idle += interval->idleness.any;
		return !is_counted_delay(window, interval) ||
		       add_delay(&account->delays, interval->start,
				 interval->end - interval->start);
	}
	if (interval->state == WKL_STATE_RUNNING) {
		account->migrations += account->last_cpu &&
				       account->last_cpu != interval->cpu + 1 &&
				       wkl_window_holds(window, interval->start, interval->start);
		account->last_cpu = interval->cpu + 1;
	}
	account->unwoken += ends_inside && interval->state >= WKL_STATE_SLEEPING &&
			    interval->finish == WKL_TRANSITION_SWITCH_IN;
	account->forced += ends_inside && interval->finish == WKL_TRANSITION_PREEMPTION;
	// A thread that vanishes unseen also ends in an exit, but on no CPU.
	account->voluntary +=
		ends_inside &&
		(interval->finish == WKL_TRANSITION_BLOCK ||
		 (interval->finish == WKL_TRANSITION_EXIT && interval->state == WKL_STATE_RUNNING));
	return true;
}

/* Its length is only a lower bound, so one below the mean says nothing. False if memory ran out. */
static bool add_cut_wait(struct wkl_delays *delays, struct wkl_window window,
			 const struct wkl_interval *interval)
{
	if (interval->state != WKL_STATE_RUNNABLE || interval->begin == WKL_TRANSITION_FORK ||
	    is_counted_delay(window, interval))
		return true;

	int64_t seen = wkl_window_overlap(window, interval->start, interval->end);

	return seen <= delays->total / (int64_t)MAX(wkl_durations_count(&delays->all), 1) ||
	       add_delay(delays, MAX(interval->start, window.from), seen);
}

static void add_length(struct wkl_account *account, struct wkl_window window,
		       const struct wkl_interval *interval)
{
	int64_t length = wkl_window_overlap(window, interval->start, interval->end);

	if (length)
		wkl_spread_add(&account->lengths[interval->state], (double)length);
}

static bool account_queues(struct wkl_accounts *accounts, const struct wkl_interval *wait)
{
	struct wkl_window window = accounts->window;
	struct wkl_cpu_history *history = &accounts->history;

	WKL_FOR_EACH (part, &accounts->queues.parts) {
		int64_t overlap = wkl_window_overlap(window, part->start, part->end);
		int64_t since = MAX(part->start, window.from);
		bool counted = true;

		if (!overlap)
			continue;
		accounts->cpus.items[part->cpu].times[WKL_STATE_RUNNABLE] += overlap;
		if (part->end < wait->end || part->cpu != wait->cpu)
			counted = wkl_cpu_history_count_former_waiter(history, part->cpu, since,
								      part->end);
		else if (wait->finish == WKL_TRANSITION_SWITCH_IN)
			wkl_cpu_history_count_waiter(history, part->cpu, since);
		else if (wait->finish == WKL_TRANSITION_TRACE)
			counted = wkl_cpu_history_count_last_waiter(history, part->cpu, since);
		if (!counted)
			return false;
	}
	return true;
}

static void add_run(struct wkl_account *cpu, uint32_t thread, int64_t time)
{
	*(thread == WKL_IDLE ? &cpu->idle : &cpu->times[WKL_STATE_RUNNING]) += time;
}

static bool account_cpu(struct wkl_accounts *accounts, const struct wkl_interval *interval,
			bool chosen)
{
	struct wkl_window window = accounts->window;
	struct wkl_account *cpu = &accounts->cpus.items[interval->cpu];
	int64_t overlap = wkl_window_overlap(window, interval->start, interval->end);

	if (interval->state == WKL_STATE_RUNNING) {
		add_run(cpu, interval->thread, overlap);
		cpu->voluntary += interval->finish >= WKL_TRANSITION_PREEMPTION &&
				  wkl_window_holds(window, interval->end, interval->end);
	}
	if (interval->state != WKL_STATE_RUNNABLE || !chosen)
		return true;
	if (!account_queues(accounts, interval))
		return false;
	return !is_counted_delay(window, interval) ||
	       add_delay(&cpu->delays, interval->start, interval->end - interval->start);
}

/* For the accounts by CPU and the worst delays. False if memory ran out. */
static bool take_details(struct wkl_accounts *accounts, const struct wkl_interval *interval)
{
	bool chosen =
		interval->thread != WKL_IDLE && wkl_is_chosen(&accounts->chosen, interval->thread);

	if (interval->state == WKL_STATE_RUNNING && interval->start <= accounts->window.to &&
	    !wkl_cpu_history_add(&accounts->history, interval))
		return false;
	if (interval->state == WKL_STATE_RUNNABLE &&
	    !wkl_queue_log_split(&accounts->queues, interval))
		return false;
	if (accounts->by_cpu && interval->cpu >= 0 && !account_cpu(accounts, interval, chosen))
		return false;
	if (!accounts->lists_worst || !chosen || interval->state != WKL_STATE_RUNNABLE ||
	    interval->end - interval->start <= accounts->over)
		return true;
	if (is_counted_delay(accounts->window, interval))
		return wkl_worst_offer(&accounts->worst, interval, &accounts->queues);
	wkl_worst_offer_cut(&accounts->worst, accounts->window, interval);
	return true;
}

static struct wkl_error *prune_history(struct wkl_accounts *accounts, const struct wkl_model *model,
				       bool at_end)
{
	int64_t needed;

	accounts->worst.history = &accounts->history;
	accounts->worst.model = model;
	WKL_TRY(wkl_worst_explain(&accounts->worst, at_end, &needed));
	wkl_cpu_history_prune(&accounts->history,
			      at_end ? INT64_MAX : MIN(needed, wkl_model_earliest_wait(model)));
	return NULL;
}

static bool needs_history(const struct wkl_accounts *accounts)
{
	return accounts->by_cpu || accounts->lists_worst;
}

static struct wkl_error *take_batch(void *context, const struct wkl_model *model,
				    const struct wkl_batch *batch)
{
	struct wkl_accounts *accounts = context;
	const struct wkl_window window = accounts->window;

	WKL_TRY_ALLOC(wkl_array_extend(&accounts->threads, batch->thread_count));
	if (needs_history(accounts)) {
		WKL_TRY_ALLOC(wkl_queue_log_add(&accounts->queues, model, batch));
		WKL_FOR_EACH (interval, &batch->intervals)
			WKL_TRY_ALLOC(take_details(accounts, interval));
	}
	if (accounts->by_thread)
		WKL_FOR_EACH (interval, &batch->intervals)
			WKL_TRY_ALLOC(account_thread(&accounts->threads.items[interval->thread],
						     window, interval));
	if (accounts->counts_cut_waits)
		WKL_FOR_EACH (interval, &batch->intervals)
			WKL_TRY_ALLOC(
				add_cut_wait(&accounts->threads.items[interval->thread].delays,
					     window, interval));
	if (accounts->spreads)
		WKL_FOR_EACH (interval, &batch->intervals)
			add_length(&accounts->threads.items[interval->thread], window, interval);
	WKL_FOR_EACH (link, &batch->links)
		if (!link->nested && link->cpu >= 0)
			accounts->cpus.items[link->cpu].interrupts +=
				wkl_window_overlap(window, link->from_time, link->to_time);
	if (needs_history(accounts) && wkl_cpu_history_is_due(&accounts->history, model))
		WKL_TRY(prune_history(accounts, model, false));
	return NULL;
}

struct wkl_observer wkl_accounts_observer(struct wkl_accounts *accounts)
{
	return (struct wkl_observer){ .context = accounts,
				      .take = take_batch,
				      .runs_beside = !needs_history(accounts) };
}

struct wkl_error *wkl_accounts_finish(struct wkl_accounts *accounts, const struct wkl_model *model)
{
	for (uint32_t i = 0; i < accounts->threads.count; i++)
		accounts->threads.items[i].present &=
			i != WKL_IDLE && wkl_is_chosen(&accounts->chosen, i);
	return prune_history(accounts, model, true);
}

static bool take_stored(struct wkl_accounts *accounts, uint32_t thread,
			const struct wkl_thread_interval *stored)
{
	const struct wkl_interval interval = { .start = stored->start,
					       .end = stored->end,
					       .thread = thread,
					       .cpu = stored->cpu,
					       .state = stored->state,
					       .begin = stored->begin,
					       .finish = stored->finish };

	if (accounts->by_thread)
		return account_thread(&accounts->threads.items[thread], accounts->window,
				      &interval);
	return (size_t)interval.cpu >= accounts->cpus.count ||
	       !is_counted_delay(accounts->window, &interval) ||
	       add_delay(&accounts->cpus.items[interval.cpu].delays, interval.start,
			 interval.end - interval.start);
}

/* A timeline reads backwards, a range at a time, but is accounted for in the order of time. */
static bool take_timeline(struct wkl_accounts *accounts, struct wkl_graph *graph, uint32_t thread)
{
	g_autoptr(GArray) bounds = g_array_new(false, false, sizeof(int64_t));
	struct wkl_interval_range range;

	for (int64_t time = INT64_MAX;
	     (range = wkl_graph_intervals_before(graph, thread, time)).count;
	     time = range.items->start)
		g_array_append_val(bounds, time);
	for (guint i = bounds->len; i--;) {
		range = wkl_graph_intervals_before(graph, thread,
						   g_array_index(bounds, int64_t, i));
		WKL_FOR_EACH (stored, &range)
			if (!take_stored(accounts, thread, stored))
				return false;
	}
	wkl_graph_release_intervals(graph, thread);
	return true;
}

struct wkl_error *wkl_accounts_take_graph(struct wkl_accounts *accounts, struct wkl_graph *graph)
{
	WKL_TRY_ALLOC(wkl_array_extend(&accounts->threads, graph->thread_count) &&
		      wkl_array_extend(&accounts->cpus, graph->cpu_count));
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
		if (wkl_is_chosen(&accounts->chosen, i))
			WKL_TRY_ALLOC(take_timeline(accounts, graph, i));
	for (int cpu = 0; accounts->by_cpu && cpu < (int)graph->cpu_count; cpu++)
		for (const struct wkl_cpu_slice *slice =
			     wkl_graph_slice_before(graph, cpu, accounts->window.to);
		     slice && slice->end > accounts->window.from;
		     slice = wkl_graph_slice_before(graph, cpu, slice->start))
			add_run(&accounts->cpus.items[cpu], slice->thread,
				wkl_window_overlap(accounts->window, slice->start, slice->end));
	return NULL;
}

static bool absorb(struct wkl_account *to, struct wkl_account *from)
{
	if (wkl_durations_count(&from->delays.all) &&
	    (from->delays.max > to->delays.max || !wkl_durations_count(&to->delays.all))) {
		to->delays.max = from->delays.max;
		to->delays.max_at = from->delays.max_at;
	}
	for (size_t i = 0; i < WKL_STATE_COUNT; i++) {
		to->times[i] += from->times[i];
		wkl_spread_absorb(&to->lengths[i], &from->lengths[i]);
	}
	to->voluntary += from->voluntary;
	to->forced += from->forced;
	to->migrations += from->migrations;
	to->runnable_while_idle += from->runnable_while_idle;
	to->delays.total += from->delays.total;
	from->present = false;
	return wkl_durations_absorb(&to->delays.all, &from->delays.all);
}

struct birth {
	int64_t time;
	uint32_t thread;
};

WKL_DEFINE_ORDER(compare_births, struct birth, WKL_RISING(time) ?: WKL_RISING(thread))

struct wkl_error *wkl_accounts_group(struct wkl_accounts *accounts,
				     const struct wkl_thread *threads, enum wkl_grouping by)
{
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map first_by_key = { 0 };
	struct wkl_account *list = accounts->threads.items;
	size_t count = accounts->threads.count;
	g_autofree struct birth *order = wkl_try_new(struct birth, count + 1);

	WKL_TRY_ALLOC(order);
	for (uint32_t i = 0; i < count; i++)
		order[i] = (struct birth){ .time = threads[i].born, .thread = i };
	// A trace may name a thread long before it is born, and before its pid is reused.
	if (by == WKL_BY_PROCESS)
		qsort(order, count, sizeof(*order), compare_births);
	for (size_t place = 0; place < count; place++) {
		uint32_t i = order[place].thread;

		list[i].representative = i;
		list[i].threads = 1;
		if (!list[i].present || by == WKL_BY_THREAD)
			continue;

		const struct wkl_thread *thread = &threads[i];
		const struct wkl_text *text = by == WKL_BY_CGROUP ? thread->cgroup : thread->name;
		uint64_t key = wkl_group_key(by, i, thread->host, thread->pid,
					     text ? text->index : WKL_NO_TEXT);
		uint32_t first = wkl_map_get(&first_by_key, key);
		bool leads = thread->tid == thread->pid;

		// A leader born after the last one died starts another process with the same pid.
		if (!first || (by == WKL_BY_PROCESS && leads && thread->incarnation &&
			       thread->born >= threads[list[first].representative].died)) {
			WKL_TRY_ALLOC(wkl_map_put(&first_by_key, key, i));
			continue;
		}
		WKL_TRY_ALLOC(absorb(&list[first], &list[i]));
		list[first].threads++;
		if (leads)
			list[first].representative = i;
	}
	return NULL;
}

static void find_some_percentiles(void *context, size_t job)
{
	const wkl_account_list *accounts = context;

	for (size_t i = job * ACCOUNTS_PER_JOB;
	     i < MIN((job + 1) * ACCOUNTS_PER_JOB, accounts->count); i++) {
		struct wkl_delays *delays = &accounts->items[i].delays;

		if (accounts->items[i].present && wkl_durations_count(&delays->all)) {
			size_t ranks[] = { wkl_durations_rank(&delays->all, 50),
					   wkl_durations_rank(&delays->all, 99) };
			int64_t found[G_N_ELEMENTS(ranks)];

			wkl_durations_select_each(&delays->all, ranks, found, G_N_ELEMENTS(ranks));
			delays->p50 = found[0];
			delays->p99 = found[1];
		}
	}
}

void wkl_accounts_find_percentiles(wkl_account_list *list, struct wkl_pool *pool)
{
	wkl_pool_for_each(pool, (list->count + ACCOUNTS_PER_JOB - 1) / ACCOUNTS_PER_JOB,
			  find_some_percentiles, list);
}

void wkl_accounts_clear(struct wkl_accounts *accounts)
{
	WKL_FOR_EACH (account, &accounts->threads)
		wkl_durations_clear(&account->delays.all);
	WKL_FOR_EACH (account, &accounts->cpus)
		wkl_durations_clear(&account->delays.all);
	wkl_array_clear(&accounts->threads);
	wkl_array_clear(&accounts->cpus);
	wkl_array_clear(&accounts->chosen.threads);
	wkl_worst_clear(&accounts->worst);
	wkl_queue_log_clear(&accounts->queues);
	wkl_cpu_history_clear(&accounts->history);
}
