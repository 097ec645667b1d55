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
	WKL_FOR_EACH (thread, &waits->threads)
		wkl_array_clear(&thread->ties);
	wkl_thread_pools_clear(&waits->pools);
	wkl_array_clear(&waits->threads);
	g_free(waits->hints);
	wkl_slabs_clear(&waits->slabs);
	wkl_map_clear(&waits->target_places);
	wkl_map_clear(&waits->pair_places);
	wkl_array_clear(&waits->pairs);
	wkl_array_clear(&waits->stoppers);
	*waits = (struct wkl_waits){ .pool = waits->pool };
}

/* As wkl_count_before(). Most questions are about a time near the last, which @p hint keeps. */
#define count_from_hint(items, count, member, key, hint)                                           \
	({                                                                                         \
		size_t first_ = MIN((hint), (count)), end_ = first_;                               \
		for (size_t step_ = NEAR; first_ && (items)[first_ - 1].member >= (key);           \
		     step_ *= 2)                                                                   \
			end_ = first_, first_ -= MIN(first_, step_);                               \
		for (size_t step_ = NEAR; end_ < (count) && (items)[end_].member < (key);          \
		     step_ *= 2)                                                                   \
			first_ = end_, end_ = MIN(end_ + step_, (count));                          \
		(hint) = end_ ? first_ + wkl_count_before((items) + first_, end_ - first_, member, \
							  key)                                     \
			      : 0;                                                                 \
	})

struct wkl_wait *wkl_wait_before(const struct wkl_waits *waits, uint32_t thread, int64_t time)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];
	size_t count =
		count_from_hint(own->items, own->count, start, time, waits->hints[thread].wait);

	return count ? &own->items[count - 1] : NULL;
}

uint32_t wkl_replies_before(const struct wkl_waits *waits, uint32_t thread, int64_t time)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];

	return count_from_hint(own->replies, own->reply_count, time, time,
			       waits->hints[thread].reply);
}

static uint32_t retried_waker(const void *waits, uint32_t thread, int64_t start)
{
	const struct wkl_wait *wait = wkl_wait_before(waits, thread, start + 1);

	return wait && wait->start == start && wait->retried ? wait->waker : WKL_IDLE;
}

static bool was_killed(const void *context, uint32_t thread, int64_t start)
{
	const struct wkl_waits *waits = context;
	const struct wkl_wait *wait = waits->threads.items[thread].killed_in;

	return wait && wait->start == start;
}

struct wkl_retries wkl_waits_retries(const struct wkl_waits *waits)
{
	return (struct wkl_retries){ .waker = retried_waker,
				     .was_killed = was_killed,
				     .context = waits };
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
		wkl_wait_set_cause(wait, WKL_CAUSE_UNKNOWN,
				   wkl_pool_target(waits, WKL_TARGET_UNINTERRUPTIBLE, thread),
				   true);
	// sched_wakeup alone may come from the interrupt that brings another CPU's waking.
	else if (!is_soft && graph->has_context_flags && graph->kinds & WKL_KIND(WAKING) &&
		 !(graph->kinds & (WKL_KIND(TIMER_ENTRY) | WKL_KIND(VECTOR_ENTRY))))
		wkl_wait_set_cause(wait, WKL_CAUSE_SLEEP, 0, false);
	// Nothing says that two pools wait for the same one.
	else
		wkl_wait_set_cause(wait, WKL_CAUSE_INTERRUPT,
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
		wait->was_in_transit = interval->waker.time <
				       wait->end - wkl_wait_length(wait) / WKL_BRIEF_DIVISOR;
	}
	if (wait->waker != WKL_IDLE)
		wkl_wait_set_cause(wait, WKL_CAUSE_WORK, 0,
				   !wkl_has_inferred_sender(waits, thread, wait->state));
	else if (wait->state == WKL_PATH_INTERRUPT &&
		 (!interrupt || !strcmp(interrupt->bytes, WKL_SOME_SOFTIRQ)))
		take_unnamed_interrupt(waits, thread, interrupt, wait);
	else if (wait->state == WKL_PATH_DISK)
		wkl_wait_set_cause(wait, WKL_CAUSE_DISK,
				   disk_target(waits, thread, interval->waker.detail), true);
	else if (causes[wait->state])
		wkl_wait_set_cause(wait, causes[wait->state],
				   wkl_device_target(waits, thread, interval->waker.detail), true);
	else if (wait->open && interval->waker.kind == WKL_WAKER_DISK)
		wkl_wait_set_cause(wait, WKL_CAUSE_DISK,
				   wkl_device_target(waits, thread, interval->waker.detail), false);
	else if (wait->uninterruptible)
		wkl_wait_set_cause(wait, WKL_CAUSE_UNKNOWN,
				   wkl_pool_target(waits, WKL_TARGET_UNINTERRUPTIBLE, thread),
				   true);
	else if (wait->state == WKL_PATH_TIMER)
		wkl_wait_set_cause(wait, WKL_CAUSE_SLEEP, 0, true);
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
			       .waiter = thread - waits->graph->threads,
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
			wkl_wait_set_cause(wait, WKL_CAUSE_LOCK,
					   wkl_pool_target(waits, WKL_TARGET_FILE_LOCK, thread),
					   true);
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

static void take_freezing(struct wkl_waits *waits, uint32_t thread, struct wkl_wait *wait)
{
	const struct wkl_graph_thread *facts = &waits->graph->threads[thread];
	const struct wkl_text *cgroup = wkl_graph_text(waits->graph, facts->cgroup),
			      *function = wait->resolved->function;
	struct wkl_target freezer = { .kind = WKL_TARGET_FREEZER,
				      .host = facts->host,
				      .name = cgroup && cgroup->length > 1 ? cgroup : NULL };

	wkl_wait_set_cause(wait, WKL_CAUSE_STOPPED, wkl_waits_target(waits, freezer),
			   !function || !wkl_delivers_signals(function->bytes));
}

static void take_stack(struct wkl_waits *waits, uint32_t thread,
		       const struct wkl_sleep_facts *sleep, struct wkl_wait *wait)
{
	const struct wkl_resolved_stack *resolved = wait->resolved;
	bool for_io = sleep->flags & WKL_SLEEP_IN_IOWAIT || resolved->activity == WKL_IN_DISK_IO ||
		      (resolved->call_kind == WKL_CALL_SYNC && wait->uninterruptible);
	uint32_t memory = wkl_memory_target(waits, resolved, thread),
		 lock = wkl_kernel_lock_target(waits, resolved, thread);

	if (memory)
		wkl_wait_set_cause(wait, WKL_CAUSE_MEMORY, memory, true);
	else if (resolved->activity == WKL_IN_SIGNAL_STOP ||
		 resolved->activity == WKL_IN_DEBUGGER_STOP)
		wkl_wait_set_cause(wait, WKL_CAUSE_STOPPED, stop_target(waits, thread, resolved),
				   true);
	else if (resolved->activity == WKL_IN_FREEZER)
		take_freezing(waits, thread, wait);
	else if (resolved->activity == WKL_IN_TCP_CONNECT && wait->state != WKL_PATH_NETWORK &&
		 !wait->uninterruptible)
		wkl_wait_set_cause(wait, WKL_CAUSE_NETWORK, wkl_device_target(waits, thread, 0),
				   true);
	else if (resolved->activity == WKL_IN_FILE_LOCK)
		wkl_wait_set_cause(wait, WKL_CAUSE_LOCK,
				   wkl_pool_target(waits, WKL_TARGET_FILE_LOCK, thread), true);
	else if (lock)
		wkl_wait_set_cause(wait, WKL_CAUSE_LOCK, lock, true);
	else if (resolved->activity == WKL_IN_PAGE_FAULT ||
		 (sleep->flags & WKL_SLEEP_OUTSIDE_CALL &&
		  (for_io || wait->cause == WKL_CAUSE_DISK)))
		wkl_wait_set_cause(wait, WKL_CAUSE_MEMORY,
				   wkl_cgroup_target(waits, WKL_TARGET_MAJOR_FAULT, thread),
				   resolved->activity == WKL_IN_PAGE_FAULT);
	else if (for_io && !resolved->in_served_files && wait->cause != WKL_CAUSE_DISK &&
		 wait->cause != WKL_CAUSE_NETWORK)
		wkl_wait_set_cause(wait, WKL_CAUSE_DISK, wkl_device_target(waits, thread, 0), true);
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
	if (wait->presumed || !waits->has_annotations)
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
	// A wait that left its CPU, even to come back, says nothing of the room there.
	struct wkl_queueing last =
		wkl_graph_queueing_before(waits->graph, thread, interval, interval->end);

	return (struct wkl_wait){ .start = interval->start,
				  .end = interval->end,
				  .queued_until = interval->start,
				  .resolved = &wkl_no_stack,
				  .cpu = interval->cpu,
				  .priority = interval->priority,
				  .cause = WKL_CAUSE_CPU,
				  .state = WKL_PATH_RUNNABLE,
				  .open = interval->finish == WKL_TRANSITION_TRACE,
				  .after_preemption = last.after_preemption && !last.inferred &&
						      last.cpu == interval->cpu };
}

/*
 * Reclaim gives kernel threads work, such as writing pages, and they preempt it. That is part of
 * its cost. A program that takes the CPU just then would have taken it anyway.
 */
static bool read_yield_in_reclaim(struct wkl_waits *waits, uint32_t thread,
				  const struct wkl_thread_interval *interval, struct wkl_wait *wait)
{
	if (interval->state != WKL_STATE_RUNNABLE || interval->begin != WKL_TRANSITION_PREEMPTION ||
	    interval->cpu < 0)
		return false;

	const struct wkl_cpu_slice *slice =
		wkl_graph_slice_before(waits->graph, interval->cpu, interval->end);

	if (!slice || slice->thread == WKL_IDLE || !waits->threads.items[slice->thread].in_kernel ||
	    MIN(slice->end, interval->end) - slice->start <= (interval->end - interval->start) / 2)
		return false;

	const struct wkl_interval_stacks *stacks =
		wkl_graph_stacks(waits->graph, thread, interval->start);
	const struct wkl_resolved_stack *resolved =
		stacks ? wkl_resolve_stack(waits->resolver, stacks->own) : &wkl_no_stack;
	uint32_t memory = wkl_memory_target(waits, resolved, thread);

	if (!memory)
		return false;
	*wait = read_delay(waits, thread, interval);
	wkl_wait_set_cause(wait, WKL_CAUSE_MEMORY, memory, true);
	wait->resolved = resolved;
	wait->queued_until = wait->end;
	return true;
}

static bool is_sleep(const struct wkl_thread_interval *interval)
{
	return interval->state >= WKL_STATE_SLEEPING ||
	       (interval->state == WKL_STATE_UNKNOWN &&
		wkl_interval_path_state(interval) != WKL_PATH_UNKNOWN);
}

static unsigned traits_of(const struct wkl_waits *waits, uint32_t thread,
			  const struct wkl_wait *wait)
{
	enum wkl_call_kind call = wait->resolved->call_kind;
	bool is_woken = wait->waker != WKL_IDLE;

	return WKL_HAS_WAITS | is_woken * WKL_HAS_WAKERS |
	       (wait->cause == WKL_CAUSE_CPU) * WKL_HAS_DELAYS |
	       (wait->cause == WKL_CAUSE_SLEEP) * WKL_HAS_TIMEOUTS |
	       wait->uninterruptible * WKL_HAS_UNINTERRUPTIBLES |
	       (wait->cause == WKL_CAUSE_DISK) * WKL_HAS_DISKS |
	       wkl_wait_has_object(wait) * WKL_HAS_OBJECTS |
	       (is_woken && wkl_pool_of(waits, wait->waker) == wkl_pool_of(waits, thread)) *
		       WKL_HAS_PEERS |
	       (call == WKL_CALL_READ || call == WKL_CALL_POLL || wait->state == WKL_PATH_NETWORK) *
		       WKL_HAS_INPUT;
}

static bool keep_waits(struct wkl_waits *twin, uint32_t thread)
{
	struct wkl_thread_waits *own = &twin->threads.items[thread];
	size_t count = twin->unkept.count;
	unsigned traits = 0, delays = 0;

	pthread_mutex_lock(twin->lock);
	own->items = wkl_slabs_take(&twin->origin->slabs, count * sizeof(*own->items));
	twin->origin->count += count;
	pthread_mutex_unlock(twin->lock);
	if (!own->items)
		return false;
	own->count = count;
	for (size_t i = 0; i < count; i++) {
		own->items[i] = twin->unkept.items[count - 1 - i];
		traits |= traits_of(twin, thread, &own->items[i]);
		delays += own->items[i].cause == WKL_CAUSE_CPU;
	}
	own->traits = traits;
	own->delay_count = delays;
	wkl_count_replies(twin, thread);
	return true;
}

static void read_thread(struct wkl_waits *waits, void *wanted, size_t thread)
{
	if (thread == WKL_IDLE || (wanted && !((const bool *)wanted)[thread]))
		return;

	struct wkl_graph *graph = waits->graph;
	struct wkl_thread_waits *own = &waits->threads.items[thread];
	bool has_quota = wkl_may_have_quota(graph, thread),
	     lacks_memory = waits->resolver && wkl_memory_limit_reached(graph, thread);
	struct wkl_interval_range chunk;

	waits->unkept.count = 0;
	for (int64_t time = INT64_MAX;
	     (chunk = wkl_graph_intervals_before(graph, thread, time)).count;
	     time = chunk.items->start) {
		if (!wkl_array_reserve(&waits->unkept, waits->unkept.count + chunk.count)) {
			waits->failed = true;
			return;
		}
		for (const struct wkl_thread_interval *interval = chunk.items + chunk.count;
		     interval-- != chunk.items;) {
			struct wkl_wait *wait = &waits->unkept.items[waits->unkept.count];

			// No search for a time finds the first of two that start together.
			if (interval->start == time)
				continue;
			time = interval->start;
			if (is_sleep(interval) && waits->resolver)
				read_sleep(waits, thread, interval, wait);
			else if (lacks_memory &&
				 read_yield_in_reclaim(waits, thread, interval, wait))
				own->is_throttled = own->yields_in_reclaim = true;
			else if (interval->state == WKL_STATE_RUNNABLE &&
				 interval->end - interval->start >= WKL_MAX_IDLE_EXIT &&
				 (has_quota || wkl_is_real_time(interval->priority)))
				*wait = read_delay(waits, thread, interval);
			else
				continue;
			waits->unkept.count++;
		}
	}
	wkl_graph_release_intervals(graph, thread);
	waits->failed |= waits->unkept.count && !keep_waits(waits, thread);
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
	static void (*const passes[])(struct wkl_waits *) = {
		wkl_index_replies,   wkl_find_kills,	wkl_explain_uninterruptibles,
		wkl_find_throttling, wkl_find_locks,	wkl_find_turns,
		wkl_find_timeouts,   wkl_find_requests,
	};
	uint64_t runs = 0;

	wkl_waits_clear(waits);
	waits->graph = graph;
	waits->resolver = resolver;
	waits->has_annotations = wkl_graph_annotations(graph);
	for (int cpu = 0; cpu < (int)graph->cpu_count && !waits->has_interruptions; cpu++)
		waits->has_interruptions = wkl_graph_interruption_before(graph, cpu, INT64_MAX);
	WKL_TRY(wkl_thread_pools_find(graph, &waits->pools));
	waits->hints = wkl_try_new0(struct wkl_wait_hints, graph->thread_count);
	waits->targets.items = wkl_slabs_take(&waits->slabs, sizeof(struct wkl_target));
	WKL_TRY_ALLOC(wkl_array_extend(&waits->threads, graph->thread_count) && waits->hints &&
		      waits->targets.items);
	*waits->targets.items = (struct wkl_target){ .kind = WKL_TARGET_NONE };
	waits->targets.count = waits->targets.capacity = 1;
	mark_threads(waits);
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
		runs += !wanted || wanted[i] ? graph->threads[i].runs : 0;
	wkl_waits_share(waits, graph->thread_count, runs, read_thread, (void *)wanted);
	for (size_t i = 0; i < G_N_ELEMENTS(passes) && !waits->failed; i++)
		passes[i](waits);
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
