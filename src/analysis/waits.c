/* Reads each thread's sleeps, and takes what each shows by itself. */

#include "analysis/wait_passes.h"
#include "graph/annotations.h"
#include "kernel/heuristics.h"

#include <linux/futex.h>

#define NEAR 2

const char *wkl_wait_cause_name(enum wkl_wait_cause cause)
{
	static const char *const names[WKL_CAUSE_COUNT] = {
		"unknown", "work",   "sleep", "lock",	 "queue",     "cpu",   "quota",
		"stopped", "memory", "disk",  "network", "interrupt", "retry",
	};

	return names[cause];
}

void wkl_waits_clear(struct wkl_waits *waits)
{
	wkl_thread_pools_clear(&waits->pools);
	wkl_array_clear(&waits->threads);
	wkl_array_clear(&waits->list);
	wkl_array_clear(&waits->replies);
	wkl_array_clear(&waits->targets);
	wkl_map_clear(&waits->target_places);
	wkl_map_clear(&waits->pair_places);
	wkl_array_clear(&waits->pairs);
	*waits = (struct wkl_waits){ 0 };
}

/* As wkl_count_before(). Most questions are about a time near the last, which @p hint keeps. */
#define count_from_hint(items, count, member, key, hint)                                          \
	({                                                                                        \
		size_t first_ = MIN((hint), (count)), end_ = first_;                              \
		for (size_t step_ = NEAR; first_ && (items)[first_ - 1].member >= (key);          \
		     step_ *= 2)                                                                  \
			end_ = first_, first_ -= MIN(first_, step_);                              \
		for (size_t step_ = NEAR; end_ < (count) && (items)[end_].member < (key);         \
		     step_ *= 2)                                                                  \
			first_ = end_, end_ = MIN(end_ + step_, (count));                         \
		(hint) = first_ + wkl_count_before((items) + first_, end_ - first_, member, key); \
	})

struct wkl_wait *wkl_wait_before(const struct wkl_waits *waits, uint32_t thread, int64_t time)
{
	struct wkl_thread_waits *own = &waits->threads.items[thread];
	size_t count = count_from_hint(own->items, own->count, start, time, own->hint);

	return count ? &own->items[count - 1] : NULL;
}

uint32_t wkl_replies_before(const struct wkl_waits *waits, uint32_t thread, int64_t time)
{
	struct wkl_thread_waits *own = &waits->threads.items[thread];

	return count_from_hint(own->replies, own->reply_count, time, time, own->reply_hint);
}

static uint32_t retried_waker(const void *waits, uint32_t thread, int64_t start)
{
	const struct wkl_wait *wait = wkl_wait_before(waits, thread, start + 1);

	return wait && wait->start == start && wait->retried ? wait->waker : WKL_IDLE;
}

struct wkl_retries wkl_waits_retries(const struct wkl_waits *waits)
{
	return (struct wkl_retries){ .waker = retried_waker, .context = waits };
}

static void set_cause(struct wkl_wait *wait, enum wkl_wait_cause cause, uint32_t target, bool seen)
{
	wait->cause = cause;
	wait->target = target;
	wait->seen = seen;
}

/*
 * An interrupt that the trace does not name. Packets wake their readers from softirqs, and disks
 * wake uninterruptible sleepers, so a hard interrupt that ends any other sleep is mostly a timer's.
 */
static void take_unnamed_interrupt(struct wkl_waits *waits, uint32_t thread, bool is_soft,
				   struct wkl_wait *wait)
{
	const struct wkl_graph *graph = waits->graph;

	if (wait->uninterruptible)
		set_cause(wait, WKL_CAUSE_UNKNOWN,
			  wkl_pool_target(waits, WKL_TARGET_UNINTERRUPTIBLE, thread), true);
	// sched_wakeup alone may come from the interrupt that brings another CPU's waking.
	else if (!is_soft && graph->has_context_flags && graph->kinds & WKL_KIND(WAKING) &&
		 !(graph->kinds & (WKL_KIND(TIMER_ENTRY) | WKL_KIND(VECTOR_ENTRY))))
		set_cause(wait, WKL_CAUSE_SLEEP, 0, false);
	// Nothing says that two pools wait for the same one.
	else
		set_cause(wait, WKL_CAUSE_INTERRUPT,
			  wkl_pool_target(waits, WKL_TARGET_DEVICE, thread), true);
}

/* Without block events, all that is known of a disk may be the softirq that every disk shares. */
static uint32_t disk_target(struct wkl_waits *waits, uint32_t thread, uint32_t name)
{
	bool is_softirq = name && g_str_has_suffix(wkl_graph_text(waits->graph, name)->bytes,
						   WKL_SOME_SOFTIRQ);

	return wkl_device_target(waits, thread, is_softirq ? 0 : name);
}

static void take_waker(struct wkl_waits *waits, uint32_t thread,
		       const struct wkl_thread_interval *interval, struct wkl_wait *wait)
{
	static const uint8_t causes[WKL_PATH_STATE_COUNT] = {
		[WKL_PATH_NETWORK] = WKL_CAUSE_NETWORK,
		[WKL_PATH_INTERRUPT] = WKL_CAUSE_INTERRUPT,
	};
	const struct wkl_text *interrupt =
		wait->state == WKL_PATH_INTERRUPT && interval->waker.detail
			? wkl_graph_text(waits->graph, interval->waker.detail)
			: NULL;

	if (wait->state == WKL_PATH_NETWORK && interval->waker.detail) {
		bool is_known,
			is_client = wkl_is_server_port(
				wkl_graph_text(waits->graph, interval->waker.detail), &is_known);

		if (is_known && !is_client)
			wait->side = WKL_SIDE_SERVER;
		else if (is_known && interval->waker.answers)
			wait->side = WKL_SIDE_CLIENT;
	}
	if (wait->waker != WKL_IDLE)
		set_cause(wait, WKL_CAUSE_WORK, 0, true);
	else if (wait->state == WKL_PATH_INTERRUPT &&
		 (!interrupt || !strcmp(interrupt->bytes, WKL_SOME_SOFTIRQ)))
		take_unnamed_interrupt(waits, thread, interrupt, wait);
	else if (wait->state == WKL_PATH_DISK)
		set_cause(wait, WKL_CAUSE_DISK, disk_target(waits, thread, interval->waker.detail),
			  true);
	else if (causes[wait->state])
		set_cause(wait, causes[wait->state],
			  wkl_device_target(waits, thread, interval->waker.detail), true);
	else if (wait->open && interval->waker.kind == WKL_WAKER_DISK)
		set_cause(wait, WKL_CAUSE_DISK,
			  wkl_device_target(waits, thread, interval->waker.detail), false);
	else if (wait->uninterruptible)
		set_cause(wait, WKL_CAUSE_UNKNOWN,
			  wkl_pool_target(waits, WKL_TARGET_UNINTERRUPTIBLE, thread), true);
	else if (wait->state == WKL_PATH_TIMER)
		set_cause(wait, WKL_CAUSE_SLEEP, 0, true);
}

/* Only notes the object: wkl_find_locks() decides whether it is a lock. */
static void take_futex(struct wkl_waits *waits, const struct wkl_graph_thread *thread,
		       const struct wkl_sleep_facts *sleep, struct wkl_wait *wait)
{
	uint32_t operation = sleep->arguments[1], command = operation & FUTEX_CMD_MASK,
		 value = sleep->arguments[2];

	wait->target = wkl_waits_target(
		waits, (struct wkl_target){
			       .kind = WKL_TARGET_FUTEX,
			       .host = thread->host,
			       .address = sleep->arguments[0],
			       .pid = operation & FUTEX_PRIVATE_FLAG ? thread->pid : WKL_NO_ID,
			       .place = sleep->variable,
		       });
	wait->lock_value = wkl_is_lock_futex(operation, value);
	wait->mutex_value = wait->lock_value && command != FUTEX_WAIT_BITSET;
	// Runtimes park their idle threads so; no lock of a C library waits for zero.
	if (command == FUTEX_WAIT && !value && !wkl_wait_names(waits, wait, WKL_NAMES_LOCK))
		wait->side = WKL_SIDE_SERVER;
}

static void take_call(struct wkl_waits *waits, uint32_t thread, const struct wkl_sleep_facts *sleep,
		      struct wkl_wait *wait)
{
	const struct wkl_graph_thread *facts = &waits->graph->threads[thread];
	bool by_thread = wait->cause <= WKL_CAUSE_SLEEP && !wait->uninterruptible;

	switch (wait->resolved->call_kind) {
	case WKL_CALL_ACCEPT:
		waits->threads.items[thread].accepts = true;
		wait->side = WKL_SIDE_SERVER;
		break;
	case WKL_CALL_WRITE:
		wait->side = WKL_SIDE_CLIENT;
		break;
	case WKL_CALL_FUTEX:
		if (by_thread && sleep->flags & WKL_SLEEP_HAS_ARGUMENTS)
			take_futex(waits, facts, sleep, wait);
		break;
	case WKL_CALL_SEMAPHORE:
		if (by_thread && sleep->flags & WKL_SLEEP_HAS_ARGUMENTS)
			wait->target = wkl_waits_target(
				waits, (struct wkl_target){ .kind = WKL_TARGET_SEMAPHORE,
							    .host = facts->host,
							    .address = sleep->arguments[0] });
		break;
	case WKL_CALL_FILE_LOCK:
		if (by_thread)
			set_cause(wait, WKL_CAUSE_LOCK,
				  wkl_pool_target(waits, WKL_TARGET_FILE_LOCK, thread), true);
		break;
	default:
		break;
	}
}

static uint32_t stop_target(struct wkl_waits *waits, uint32_t thread,
			    const struct wkl_resolved_stack *resolved)
{
	const struct wkl_graph_thread *facts = &waits->graph->threads[thread];
	enum wkl_target_kind kind = resolved->activity == WKL_IN_SIGNAL_STOP
					    ? WKL_TARGET_STOP_SIGNAL
					    : WKL_TARGET_DEBUGGER;

	return wkl_waits_target(
		waits, (struct wkl_target){ .kind = kind, .host = facts->host, .pid = facts->pid });
}

static void take_stack(struct wkl_waits *waits, uint32_t thread,
		       const struct wkl_sleep_facts *sleep, struct wkl_wait *wait)
{
	const struct wkl_resolved_stack *resolved = wait->resolved;
	bool for_io = sleep->flags & WKL_SLEEP_IN_IOWAIT || resolved->activity == WKL_IN_DISK_IO ||
		      (resolved->call_kind == WKL_CALL_SYNC && wait->uninterruptible);
	uint32_t memory = wkl_memory_target(waits, resolved, thread);

	if (memory)
		set_cause(wait, WKL_CAUSE_MEMORY, memory, true);
	else if (resolved->activity == WKL_IN_SIGNAL_STOP ||
		 resolved->activity == WKL_IN_DEBUGGER_STOP)
		set_cause(wait, WKL_CAUSE_STOPPED, stop_target(waits, thread, resolved), true);
	else if (resolved->activity == WKL_IN_FILE_LOCK)
		set_cause(wait, WKL_CAUSE_LOCK,
			  wkl_pool_target(waits, WKL_TARGET_FILE_LOCK, thread), true);
	else if (resolved->activity == WKL_IN_KERNEL_LOCK && resolved->call_kind != WKL_CALL_FUTEX)
		set_cause(wait, WKL_CAUSE_LOCK,
			  wkl_waits_target(
				  waits,
				  (struct wkl_target){ .kind = WKL_TARGET_KERNEL_LOCK,
						       .host = waits->graph->threads[thread].host,
						       .name = resolved->lock_taker }),
			  true);
	else if (resolved->activity == WKL_IN_PAGE_FAULT ||
		 (sleep->flags & WKL_SLEEP_OUTSIDE_CALL &&
		  (for_io || wait->cause == WKL_CAUSE_DISK)))
		set_cause(wait, WKL_CAUSE_MEMORY,
			  wkl_cgroup_target(waits, WKL_TARGET_MAJOR_FAULT, thread),
			  resolved->activity == WKL_IN_PAGE_FAULT);
	else if (for_io && wait->cause != WKL_CAUSE_DISK && wait->cause != WKL_CAUSE_NETWORK)
		set_cause(wait, WKL_CAUSE_DISK, wkl_device_target(waits, thread, 0), true);
}

static void read_sleep(struct wkl_waits *waits, uint32_t thread,
		       const struct wkl_thread_interval *interval, struct wkl_wait *wait)
{
	*wait = (struct wkl_wait){
		.start = interval->start,
		.end = interval->end,
		.queued_until = interval->start,
		.resolved = &wkl_no_stack,
		.waker = wkl_interval_cause(interval),
		.state = wkl_interval_path_state(interval),
		.open = interval->finish == WKL_TRANSITION_TRACE,
		.presumed = interval->state == WKL_STATE_UNKNOWN,
		.uninterruptible = interval->state == WKL_STATE_UNINTERRUPTIBLE,
	};

	take_waker(waits, thread, interval, wait);
	if (wait->presumed || !wkl_graph_annotations(waits->graph))
		return;

	static const struct wkl_sleep_facts none;
	const struct wkl_interval_stacks *stacks =
		wkl_graph_stacks(waits->graph, thread, wait->start);
	const struct wkl_sleep_facts *sleep =
		wkl_graph_sleep_facts(waits->graph, thread, wait->start) ?: &none;

	if (stacks)
		wait->resolved = wkl_resolve_stack(waits->resolver, stacks->own);
	take_call(waits, thread, sleep, wait);
	take_stack(waits, thread, sleep, wait);
}

/* Only the end of a long wait for a CPU can tell that it was throttling. */
static struct wkl_wait read_delay(struct wkl_waits *waits, uint32_t thread,
				  const struct wkl_thread_interval *interval)
{
	struct wkl_queueing first =
		wkl_graph_queueing_before(waits->graph, thread, interval, interval->start + 1);

	return (struct wkl_wait){ .start = interval->start,
				  .end = interval->end,
				  .queued_until = interval->start,
				  .resolved = &wkl_no_stack,
				  .cpu = interval->cpu,
				  .priority = interval->priority,
				  .cause = WKL_CAUSE_CPU,
				  .state = WKL_PATH_RUNNABLE,
				  .open = interval->finish == WKL_TRANSITION_TRACE,
				  .after_preemption = first.after_preemption && !first.inferred &&
						      first.cpu == interval->cpu };
}

static bool read_thread(struct wkl_waits *waits, uint32_t thread)
{
	struct wkl_graph *graph = waits->graph;
	bool has_quota = wkl_may_have_quota(graph, thread);
	size_t first = waits->list.count;
	const struct wkl_thread_interval *interval;

	for (int64_t time = INT64_MAX; (interval = wkl_graph_interval_before(graph, thread, time));
	     time = interval->start) {
		enum wkl_path_state state = wkl_interval_path_state(interval);
		bool is_delay = state == WKL_PATH_RUNNABLE;

		if (state <= WKL_PATH_RUNNING || (!is_delay && !waits->resolver) ||
		    (is_delay && (interval->end - interval->start < WKL_MAX_IDLE_EXIT ||
				  !(has_quota || wkl_is_real_time(interval->priority)))))
			continue;

		struct wkl_wait *wait = wkl_array_push(&waits->list);

		if (!wait)
			return false;
		if (is_delay)
			*wait = read_delay(waits, thread, interval);
		else
			read_sleep(waits, thread, interval, wait);
	}
	wkl_graph_release_intervals(graph, thread);
	waits->threads.items[thread].count = waits->list.count - first;
	wkl_reverse(waits->list.items + first, waits->list.count - first);
	return true;
}

WKL_DEFINE_ORDER(compare_replies, struct wkl_reply, WKL_RISING(time) ?: WKL_RISING(wait))

/* Waking a kernel thread, such as the kworker of a terminal, is no reply to anyone. */
static bool is_replied_to(const struct wkl_waits *waits, uint32_t thread,
			  const struct wkl_wait *wait)
{
	return wait->waker != WKL_IDLE && !waits->threads.items[thread].in_kernel;
}

static bool index_replies(struct wkl_waits *waits)
{
	struct wkl_thread_waits *threads = waits->threads.items;
	size_t total = 0;

	for (uint32_t i = 0; i < waits->threads.count; i++)
		WKL_FOR_EACH_WAIT (wait, waits, i)
			threads[wait->waker].reply_count += is_replied_to(waits, i, wait);
	if (!wkl_array_reserve(&waits->replies, waits->list.count + 1))
		return false;
	WKL_FOR_EACH (thread, &waits->threads) {
		thread->replies = waits->replies.items + total;
		total += thread->reply_count;
		thread->reply_count = 0;
	}
	for (uint32_t i = 0; i < waits->threads.count; i++)
		WKL_FOR_EACH_WAIT (wait, waits, i)
			if (is_replied_to(waits, i, wait))
				threads[wait->waker].replies[threads[wait->waker].reply_count++] =
					(struct wkl_reply){ .time = wait->end,
							    .waiter = i,
							    .wait = wait - waits->list.items };
	WKL_FOR_EACH (thread, &waits->threads)
		if (thread->reply_count &&
		    thread->replies->waiter != thread->replies[thread->reply_count - 1].waiter)
			qsort(thread->replies, thread->reply_count, sizeof(*thread->replies),
			      compare_replies);
	return true;
}

/* The disk's wait that a journal or a kworker passed on by ending this one, or NULL. */
static const struct wkl_wait *find_disk_behind(const struct wkl_waits *waits,
					       const struct wkl_wait *wait)
{
	const struct wkl_wait *behind = wait;

	for (unsigned depth = 0; depth < WKL_LOOK_THROUGH; depth++) {
		if (behind->waker == WKL_IDLE || !waits->threads.items[behind->waker].in_kernel)
			return NULL;
		behind = wkl_wait_before(waits, behind->waker, behind->end);
		// One that then took half of the wait to pass it on is the cause itself.
		if (!behind || wait->end - behind->end > wkl_wait_length(wait) / 2)
			return NULL;
		if (behind->state == WKL_PATH_DISK)
			return behind;
	}
	return NULL;
}

/* Whether a kernel thread ended the wait as soon as an unnamed interrupt gave it the work. */
static bool is_relayed_by_kernel(const struct wkl_waits *waits, const struct wkl_wait *wait)
{
	const struct wkl_wait *idle =
		wait->cause == WKL_CAUSE_WORK && waits->threads.items[wait->waker].in_kernel
			? wkl_wait_before(waits, wait->waker, wait->end)
			: NULL;

	return idle && idle->state == WKL_PATH_INTERRUPT &&
	       !waits->targets.items[idle->target].name &&
	       wkl_wait_overlap(idle, wait->start, wait->end) > wkl_wait_length(wait) / 2;
}

/* Without a stack: only memory.high makes a thread sleep this long on a timer, unwakeably. */
static bool is_memory_penalty(struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *wait)
{
	const struct wkl_text *cgroup =
		wkl_graph_text(waits->graph, waits->graph->threads[thread].cgroup);

	return wait->cause == WKL_CAUSE_UNKNOWN && wait->state == WKL_PATH_TIMER &&
	       !wait->resolved->function && !wait->resolved->call && cgroup &&
	       strcmp(cgroup->bytes, "/") != 0 && wkl_wait_length(wait) > WKL_MAX_DIRTY_PAUSE;
}

/* An uninterruptible sleep that a thread ends is for a disk, a child, a lock, or its killer's. */
static void explain_uninterruptible(struct wkl_waits *waits, uint32_t thread)
{
	const struct wkl_graph_thread *facts = &waits->graph->threads[thread];
	bool penalised = false;

	WKL_FOR_EACH_WAIT (wait, waits, thread)
		penalised |= wait->uninterruptible && is_memory_penalty(waits, thread, wait);
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (!wait->uninterruptible)
			continue;

		const struct wkl_wait *disk = find_disk_behind(waits, wait);
		bool by_program = wait->cause == WKL_CAUSE_WORK &&
				  !waits->threads.items[wait->waker].in_kernel &&
				  !wkl_is_in_child_of(waits->graph, wait->waker, thread);
		bool killed = by_program && facts->died < waits->graph->end &&
			      facts->died - wait->end < wkl_wait_length(wait) / WKL_BRIEF_DIVISOR;

		if (disk && (wait->cause == WKL_CAUSE_WORK || wait->cause == WKL_CAUSE_DISK))
			set_cause(wait, WKL_CAUSE_DISK, disk->target, true);
		else if (penalised && (wait->cause == WKL_CAUSE_UNKNOWN || killed))
			set_cause(wait, WKL_CAUSE_MEMORY,
				  wkl_cgroup_target(waits, WKL_TARGET_MEMORY_HIGH, thread), false);
		else if ((killed && !wait->resolved->function) || is_relayed_by_kernel(waits, wait))
			set_cause(wait, WKL_CAUSE_UNKNOWN,
				  wkl_pool_target(waits, WKL_TARGET_UNINTERRUPTIBLE, thread), true);
		else if (by_program && !wait->resolved->function)
			set_cause(wait, WKL_CAUSE_LOCK,
				  wkl_waits_target(waits,
						   (struct wkl_target){
							   .kind = WKL_TARGET_KERNEL_LOCK,
							   .pool = wkl_pool_of(waits, thread) }),
				  false);
	}
}

/* A wait whose completion is not in the trace is for the only disk that its host waits for. */
static void name_lone_disks(struct wkl_waits *waits)
{
	uint32_t disks[WKL_MAX_HOSTS] = { 0 };

	WKL_FOR_EACH (wait, &waits->list) {
		const struct wkl_target *target = &waits->targets.items[wait->target];
		uint32_t *disk = &disks[target->host];

		if (wait->cause == WKL_CAUSE_DISK && target->name)
			*disk = !*disk || *disk == wait->target ? wait->target : UINT32_MAX;
	}
	WKL_FOR_EACH (wait, &waits->list) {
		uint32_t disk = disks[waits->targets.items[wait->target].host];

		if (wait->cause == WKL_CAUSE_DISK && disk && disk != UINT32_MAX)
			wait->target = disk;
	}
}

static uint64_t process_key(const struct wkl_graph_thread *thread)
{
	return (uint64_t)thread->host << 32 | (uint32_t)thread->pid;
}

static void mark_threads(struct wkl_waits *waits)
{
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map recorders = { 0 };
	struct wkl_graph *graph = waits->graph;

	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++) {
		const struct wkl_graph_thread *thread = &graph->threads[i];
		const struct wkl_text *name = wkl_graph_text(graph, thread->name);

		waits->threads.items[i].pool_target = wkl_pool_target(waits, WKL_TARGET_POOL, i);
		waits->threads.items[i].in_kernel = wkl_is_kernel_thread(graph, thread);
		if (graph->workload_pid && thread->tid == graph->workload_pid &&
		    !thread->incarnation)
			waits->threads.items[thread->parent].records = true;
		if (!graph->workload_pid && name && wkl_is_recorder_name(name->bytes)) {
			waits->threads.items[i].records = true;
			waits->failed |= thread->pid != WKL_NO_ID &&
					 !wkl_map_put(&recorders, process_key(thread), i);
		}
	}
	// A tracer's daemon gives its threads names of their own.
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
		if (wkl_map_get(&recorders, process_key(&graph->threads[i])))
			waits->threads.items[i].records = true;
}

struct wkl_error *wkl_waits_find(struct wkl_graph *graph, struct wkl_stack_resolver *resolver,
				 const bool *wanted, struct wkl_waits *waits)
{
	size_t first = 0;

	wkl_waits_clear(waits);
	waits->graph = graph;
	waits->resolver = resolver;
	WKL_TRY(wkl_thread_pools_find(graph, &waits->pools));
	WKL_TRY_ALLOC(wkl_array_extend(&waits->threads, graph->thread_count) &&
		      wkl_array_extend(&waits->targets, 1) && wkl_array_reserve(&waits->list, 1));
	mark_threads(waits);
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
		WKL_TRY_ALLOC((wanted && !wanted[i]) || read_thread(waits, i));
	WKL_FOR_EACH (thread, &waits->threads) {
		thread->items = waits->list.items + first;
		first += thread->count;
	}
	WKL_TRY_ALLOC(index_replies(waits));
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
		explain_uninterruptible(waits, i);
	name_lone_disks(waits);
	wkl_find_throttling(waits);
	wkl_find_locks(waits);
	wkl_find_timeouts(waits);
	wkl_find_requests(waits);
	WKL_TRY_ALLOC(!waits->failed);
	return NULL;
}

int64_t wkl_time_awaiting_work(const struct wkl_waits *waits, uint32_t thread,
			       struct wkl_window window)
{
	int64_t time = 0;

	WKL_FOR_EACH_WAIT (wait, waits, thread)
		if (wait->waker != WKL_IDLE && !wait->holds_up)
			time += wkl_wait_overlap(wait, window.from, window.to);
	return time;
}
