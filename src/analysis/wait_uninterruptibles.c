/* Tells what an uninterruptible sleep was for, from the waits of the thread that ended it. */

#include "analysis/wait_passes.h"
#include "graph/annotations.h"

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

/*
 * Whether another program ended a wait for I/O, and had none of its own to wait for: a FUSE daemon,
 * or one that had a page locked. The kernel counts those as I/O too.
 */
static bool is_served_by_program(const struct wkl_waits *waits, uint32_t thread,
				 const struct wkl_wait *wait)
{
	const struct wkl_graph *graph = waits->graph;

	// Without either, a disk's interrupt passes for the thread that it interrupts.
	if (wait->cause != WKL_CAUSE_DISK || wait->waker == WKL_IDLE ||
	    !(graph->has_context_flags || graph->kinds & WKL_KIND(IRQ_ENTRY)) ||
	    waits->threads.items[wait->waker].in_kernel ||
	    graph->threads[wait->waker].pid == graph->threads[thread].pid)
		return false;

	const struct wkl_wait *other = wkl_wait_before(waits, wait->waker, wait->end);
	int64_t in_io = 0;

	for (unsigned looked = 0; other && other->end > wait->start; looked++) {
		if (looked == WKL_LOOK_BACK)
			return false;
		in_io += other->uninterruptible ? wkl_wait_overlap(other, wait->start, wait->end)
						: 0;
		other = wkl_wait_beside(waits, wait->waker, other, -1);
	}
	return in_io < wkl_wait_length(wait) / WKL_BRIEF_DIVISOR;
}

/*
 * Whether the waker was given a job, as a FUSE daemon is, or mostly slept wakeably. The holder of a
 * kernel lock has it before the wait, and hardly sleeps so.
 */
static bool is_ended_by_server(const struct wkl_waits *waits, uint32_t thread,
			       const struct wkl_wait *wait)
{
	const struct wkl_wait *other = wkl_wait_before(waits, wait->waker, wait->end);
	int64_t asleep = 0, slack = wkl_wait_length(wait) / WKL_BRIEF_DIVISOR;

	for (unsigned looked = 0;
	     other && other->end > wait->start - slack && looked < WKL_LOOK_BACK; looked++) {
		if (!other->uninterruptible && other->state != WKL_PATH_RUNNABLE) {
			if (other->waker == thread)
				return true;
			asleep += wkl_wait_overlap(other, wait->start, wait->end);
		}
		other = wkl_wait_beside(waits, wait->waker, other, -1);
	}
	return asleep > wkl_wait_length(wait) / 2;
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
			wkl_wait_set_cause(wait, WKL_CAUSE_DISK, disk->target, true);
		else if (is_served_by_program(waits, thread, wait))
			wkl_wait_set_cause(wait, WKL_CAUSE_WORK, 0, true);
		else if (penalised && (wait->cause == WKL_CAUSE_UNKNOWN || killed))
			wkl_wait_set_cause(wait, WKL_CAUSE_MEMORY,
					   wkl_cgroup_target(waits, WKL_TARGET_MEMORY_HIGH, thread),
					   false);
		else if ((killed && !wait->resolved->function) || is_relayed_by_kernel(waits, wait))
			wkl_wait_set_cause(
				wait, WKL_CAUSE_UNKNOWN,
				wkl_pool_target(waits, WKL_TARGET_UNINTERRUPTIBLE, thread), true);
		else if (by_program && !wait->resolved->function &&
			 !is_ended_by_server(waits, thread, wait))
			wkl_wait_set_cause(
				wait, WKL_CAUSE_LOCK,
				wkl_waits_target(
					waits,
					(struct wkl_target){ .kind = WKL_TARGET_KERNEL_LOCK,
							     .pool = wkl_pool_of(waits, thread) }),
				false);
	}
}

static void explain_in_program(struct wkl_waits *waits, G_GNUC_UNUSED void *context,
			       uint32_t thread)
{
	if (!waits->threads.items[thread].in_kernel)
		explain_uninterruptible(waits, thread);
}

/* By host: the one disk that is waited for, 0 for none, or SEVERAL. */
#define SEVERAL UINT32_MAX

static void note_disks(struct wkl_waits *waits, void *context, uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		const struct wkl_target *target = &waits->targets.items[wait->target];

		if (wait->cause != WKL_CAUSE_DISK || !target->name)
			continue;

		_Atomic uint32_t *disk = (_Atomic uint32_t *)context + target->host;
		uint32_t known = *disk;

		if (!known && atomic_compare_exchange_strong(disk, &known, wait->target))
			continue;
		if (known != wait->target && known != SEVERAL)
			*disk = SEVERAL;
	}
}

/* A wait whose completion is not in the trace is for the only disk that its host waits for. */
static void name_lone_disks(struct wkl_waits *waits, void *context, uint32_t thread)
{
	const _Atomic uint32_t *disks = context;

	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		uint32_t disk = disks[waits->targets.items[wait->target].host];

		if (wait->cause == WKL_CAUSE_DISK && disk && disk != SEVERAL)
			wait->target = disk;
	}
}

static bool limits_reads(enum wkl_cgroup_limit limit)
{
	return limit == WKL_LIMIT_BYTES_READ || limit == WKL_LIMIT_READS;
}

/* A page fault's read counts, unless a limit on memory is why the page was gone. */
static bool is_for_io(const struct wkl_waits *waits, const struct wkl_wait *wait, bool reads)
{
	const struct wkl_target *target = &waits->targets.items[wait->target];
	enum wkl_call_kind call = wait->resolved->call_kind;

	if (wait->cause != WKL_CAUSE_DISK)
		return reads && target->kind == WKL_TARGET_MAJOR_FAULT && !target->limit;
	return target->kind != WKL_TARGET_IO_MAX &&
	       (reads ? call != WKL_CALL_WRITE && call != WKL_CALL_SYNC : call != WKL_CALL_READ);
}

/* No event shows that io.max holds a request back. It does if it was reached for long enough. */
static void take_io_limit(struct wkl_waits *waits, uint32_t thread,
			  const struct wkl_limit_reached *limit)
{
	bool reads = limits_reads(limit->limit);
	int64_t waited = 0;

	WKL_FOR_EACH_WAIT (wait, waits, thread)
		waited += is_for_io(waits, wait, reads) ? wkl_wait_length(wait) : 0;
	if (limit->throttled < waited / 2)
		return;

	uint32_t target = wkl_waits_target(waits, (struct wkl_target){ .kind = WKL_TARGET_IO_MAX,
								       .host = limit->host,
								       .name = limit->path,
								       .address = limit->limit,
								       .limit = limit });

	WKL_FOR_EACH_WAIT (wait, waits, thread)
		if (is_for_io(waits, wait, reads))
			wkl_wait_set_cause(wait, WKL_CAUSE_DISK, target, false);
}

/* Of the limits on reading and on writing, the one that was reached for longer goes first. */
static void take_io_limits(struct wkl_waits *waits, G_GNUC_UNUSED void *context, uint32_t thread)
{
	const struct wkl_graph_thread *facts = &waits->graph->threads[thread];
	// By limits_reads().
	const struct wkl_limit_reached *longest[2] = { NULL };

	for (enum wkl_cgroup_limit limit = WKL_LIMIT_BYTES_READ; limit <= WKL_LIMIT_WRITES;
	     limit++) {
		const struct wkl_limit_reached *reached =
			wkl_graph_limit_reached(waits->graph, facts->host,
						wkl_graph_text(waits->graph, facts->cgroup), limit);
		const struct wkl_limit_reached **own = &longest[limits_reads(limit)];

		if (reached && (!*own || reached->throttled > (*own)->throttled))
			*own = reached;
	}

	bool reads_lead = !longest[false] ||
			  (longest[true] && longest[true]->throttled >= longest[false]->throttled);

	if (longest[reads_lead])
		take_io_limit(waits, thread, longest[reads_lead]);
	if (longest[!reads_lead])
		take_io_limit(waits, thread, longest[!reads_lead]);
}

void wkl_explain_uninterruptibles(struct wkl_waits *waits)
{
	_Atomic uint32_t disks[WKL_MAX_HOSTS] = { 0 };

	// These come first, since the others' are explained by theirs.
	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count; i++)
		if (waits->threads.items[i].in_kernel &&
		    waits->threads.items[i].traits & WKL_HAS_UNINTERRUPTIBLES)
			explain_uninterruptible(waits, i);
	wkl_for_threads_with(waits, WKL_HAS_UNINTERRUPTIBLES, explain_in_program, NULL);
	wkl_for_threads_with(waits, WKL_HAS_DISKS | WKL_HAS_UNINTERRUPTIBLES, note_disks, disks);
	wkl_for_threads_with(waits, WKL_HAS_DISKS | WKL_HAS_UNINTERRUPTIBLES, name_lone_disks,
			     disks);
	if (waits->has_annotations && wkl_graph_annotations(waits->graph)->limits.count)
		wkl_for_threads_with(waits, WKL_HAS_DISKS | WKL_HAS_UNINTERRUPTIBLES,
				     take_io_limits, NULL);
}
