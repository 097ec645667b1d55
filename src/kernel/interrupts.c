/* Which interrupt each CPU is handling, and so who is behind an event there. */

#include "kernel/timeline.h"

#define HRTIMER_SOFTIRQ 8

static struct wkl_waker softirq_waker(struct wkl_machine *machine, unsigned vector)
{
	static const struct {
		const char *name;
		enum wkl_waker_kind kind;
	} softirqs[WKL_SOFTIRQ_COUNT] = {
		{ "HI softirq", WKL_WAKER_INTERRUPT },
		{ "TIMER softirq", WKL_WAKER_TIMER },
		{ "NET_TX softirq", WKL_WAKER_NETWORK },
		{ "NET_RX softirq", WKL_WAKER_NETWORK },
		{ "BLOCK softirq", WKL_WAKER_DISK },
		{ "IRQ_POLL softirq", WKL_WAKER_DISK },
		{ "TASKLET softirq", WKL_WAKER_INTERRUPT },
		{ "SCHED softirq", WKL_WAKER_INTERRUPT },
		{ "HRTIMER softirq", WKL_WAKER_TIMER },
		{ "RCU softirq", WKL_WAKER_INTERRUPT },
		{ "softirq", WKL_WAKER_INTERRUPT },
	};

	return (struct wkl_waker){ .kind = softirqs[vector].kind,
				   .detail = wkl_label_word(machine, softirqs[vector].name) };
}

/* A handler's waker has its name, but its kind is left for wkl_interrupt_blame() to work out. */
static struct wkl_waker frame_waker(struct wkl_machine *machine, const struct wkl_meaning *meaning,
				    const struct wkl_event *event)
{
	if (meaning->kind == WKL_MEANS_TIMER_ENTRY)
		return (struct wkl_waker){ .kind = WKL_WAKER_TIMER,
					   .detail = wkl_label_word(machine, "hrtimer") };
	if (meaning->kind == WKL_MEANS_IRQ_ENTRY) {
		int irq = (int)wkl_part(meaning, WKL_PART_NUMBER, event);
		uint32_t name =
			wkl_label_bytes(machine, wkl_part_bytes(meaning, WKL_PART_NAME, event));

		return (struct wkl_waker){
			.detail = name
					  ?: wkl_label(machine,
						       wkl_label_key(WKL_LABEL_IRQ, (uint32_t)irq),
						       "IRQ %d", irq)
		};
	}

	const char *name = wkl_event_type_short_name(machine->source->types.items[event->type]);

	return (struct wkl_waker){ .detail = wkl_label(
					   machine, wkl_label_key(WKL_LABEL_VECTOR, event->type),
					   "%.*s", (int)(strlen(name) - strlen("_entry")), name) };
}

void wkl_interrupt_enter(struct wkl_machine *machine, struct wkl_cpu *cpu,
			 const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	// No kind nests in itself, so one that is still open has lost its exit.
	for (unsigned depth = 0; depth < cpu->depth; depth++)
		if (cpu->frames[depth].kind == meaning->kind &&
		    meaning->kind != WKL_MEANS_TIMER_ENTRY)
			cpu->depth = depth;
	// Nor does a softirq nest in any other.
	if (cpu->depth == WKL_MAX_NESTING || meaning->kind == WKL_MEANS_SOFTIRQ_ENTRY)
		cpu->depth = 0;

	struct wkl_frame *frame = &cpu->frames[cpu->depth++];

	*frame = (struct wkl_frame){ .entered = machine->now,
				     .since = machine->now,
				     .kind = meaning->kind };
	if (meaning->kind != WKL_MEANS_SOFTIRQ_ENTRY) {
		frame->waker = frame_waker(machine, meaning, event);
		return;
	}
	frame->vector =
		MIN((uint64_t)wkl_part(meaning, WKL_PART_NUMBER, event), WKL_SOFTIRQ_COUNT - 1);
	frame->waker = softirq_waker(machine, frame->vector);
}

static bool is_interrupt_thread(struct wkl_machine *machine, uint32_t index)
{
	return index != WKL_NO_THREAD && wkl_serves_interrupts(wkl_thread_at(machine, index)->name);
}

/* Whether the frame is a softirq, or a timer that one runs, and no hard interrupt on top of it. */
static bool is_soft(const struct wkl_cpu *cpu, unsigned depth)
{
	return cpu->frames[0].kind == WKL_MEANS_SOFTIRQ_ENTRY &&
	       (!depth || (depth == 1 && cpu->frames[1].kind == WKL_MEANS_TIMER_ENTRY &&
			   cpu->frames[0].vector == HRTIMER_SOFTIRQ));
}

/* Whether it is the outermost frame that is not the thread's own work, as a softirq can be. */
static bool pauses(struct wkl_machine *machine, const struct wkl_cpu *cpu, unsigned depth,
		   uint32_t thread)
{
	if (thread == WKL_IDLE || cpu->number == WKL_NO_ID)
		return false;
	if (!is_soft(cpu, 0) || !is_interrupt_thread(machine, thread))
		return !depth;
	return !is_soft(cpu, depth) && is_soft(cpu, depth - 1);
}

/* Emits the links of the time that a frame has just had the CPU for. */
static void emit_frame(struct wkl_machine *machine, const struct wkl_cpu *cpu, unsigned depth,
		       uint32_t interrupted)
{
	const struct wkl_frame *frame = &cpu->frames[depth];
	struct wkl_link link = {
		.from_time = frame->since,
		.to_time = machine->now,
		.from = wkl_object(WKL_OBJECT_INTERRUPT, frame->waker.detail),
		.to = interrupted == WKL_NO_THREAD ? wkl_object(WKL_OBJECT_CPU, MAX(cpu->number, 0))
						   : interrupted,
		.cpu = cpu->number,
		.layer = WKL_LAYER_IRQ,
		.nested = depth > 0,
	};

	wkl_add_link(machine, link);
	link.layer = WKL_PAUSE_LAYER;
	if (pauses(machine, cpu, depth, interrupted))
		wkl_add_link(machine, link);
}

void wkl_interrupt_exit(struct wkl_machine *machine, struct wkl_cpu *cpu,
			const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	unsigned depth = cpu->depth;

	// Each kind of exit follows its entry in the enumeration.
	while (depth && cpu->frames[depth - 1].kind + 1 != meaning->kind)
		depth--;
	if (!depth)
		return;
	cpu->depth = --depth;
	if (cpu->delivery.depth > depth)
		wkl_delivery_end(machine, cpu);
	if (meaning->kind == WKL_MEANS_SOFTIRQ_EXIT)
		cpu->softirq_done[cpu->frames[depth].vector] = machine->now;
	if (wkl_wants_layer(machine, WKL_LAYER_IRQ))
		emit_frame(machine, cpu, depth, wkl_thread_on_cpu(machine, cpu, meaning, event));
	else if (wkl_wants_layer(machine, WKL_PAUSE_LAYER))
		emit_frame(machine, cpu, depth, cpu->thread);
}

void wkl_interrupt_switch_out(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index,
			      enum wkl_departure departure, const struct wkl_event *event)
{
	bool in_softirq = cpu->depth && is_soft(cpu, cpu->depth - 1);
	// Otherwise an exit is missing. A softirq waits only for a CPU or for a lock.
	bool goes_on =
		index != WKL_IDLE &&
		(departure == WKL_LEAVES_RUNNABLE || departure == WKL_LEAVES_UNINTERRUPTIBLE) &&
		(is_interrupt_thread(machine, index)
			 ? in_softirq || !cpu->depth
			 : in_softirq && event->context != WKL_CONTEXT_THREAD);

	if (goes_on) {
		struct wkl_preempted *kept = &cpu->preempted[0];

		for (unsigned depth = cpu->depth; depth--;)
			emit_frame(machine, cpu, depth, index);
		cpu->preempted_count = MIN(cpu->preempted_count + 1, WKL_MAX_PREEMPTED);
		memmove(kept + 1, kept, (cpu->preempted_count - 1) * sizeof(*kept));
		*kept = (struct wkl_preempted){ .time = machine->now,
						.thread = index,
						.depth = cpu->depth,
						.frames = { cpu->frames[0], cpu->frames[1] },
						.delivery = cpu->delivery };
		cpu->delivery.link_pending = false;
	}
	wkl_delivery_end(machine, cpu);
	cpu->depth = 0;
}

void wkl_interrupt_switch_in(struct wkl_machine *machine, struct wkl_cpu *cpu)
{
	struct wkl_preempted *kept = cpu->preempted, *end = kept + cpu->preempted_count;

	while (kept < end && kept->thread != cpu->thread)
		kept++;
	if (kept == end)
		return;
	// It may have finished the work while events were lost.
	if (wkl_holes_first(&machine->holes, cpu->number, kept->time, machine->now) == WKL_NEVER) {
		for (cpu->depth = 0; cpu->depth < kept->depth; cpu->depth++) {
			cpu->frames[cpu->depth] = kept->frames[cpu->depth];
			cpu->frames[cpu->depth].since = machine->now;
		}
		cpu->delivery = kept->delivery;
		cpu->delivery.paused += machine->now - kept->time;
	}
	memmove(kept, kept + 1, (end - kept - 1) * sizeof(*kept));
	cpu->preempted_count--;
}

/* The innermost frame, if it fits what the event's flags say. */
static const struct wkl_frame *current_frame(const struct wkl_cpu *cpu, enum wkl_context context)
{
	const struct wkl_frame *frame = cpu->depth ? &cpu->frames[cpu->depth - 1] : NULL;

	if (!frame || context == WKL_CONTEXT_THREAD ||
	    (context == WKL_CONTEXT_HARDIRQ && frame->kind == WKL_MEANS_SOFTIRQ_ENTRY))
		return NULL;
	return frame;
}

/* Whether the request or packet in hand explains the event. @p woken may be WKL_IDLE. */
static bool is_delivering(struct wkl_machine *machine, const struct wkl_cpu *cpu,
			  const struct wkl_event *event, uint32_t woken)
{
	const struct wkl_delivery *delivery = &cpu->delivery;

	if (!delivery->waker.kind || delivery->depth != cpu->depth ||
	    (delivery->context && event->context && delivery->context != event->context))
		return false;
	return current_frame(cpu, event->context) ||
	       wkl_delivery_explains(
		       delivery->waker.kind, machine->now - delivery->time - delivery->paused,
		       machine->now, woken ? wkl_thread_at(machine, woken) : NULL,
		       delivery->issuer ? wkl_thread_at(machine, delivery->issuer) : NULL);
}

/* Names the thread that runs the handler, if it was off the CPU after the work could have come. */
static void add_relay(struct wkl_machine *machine, const struct wkl_cpu *cpu,
		      const struct wkl_event *event, struct wkl_waker *waker)
{
	const struct wkl_frame *frame = current_frame(cpu, event->context);
	bool in_softirq = frame && is_soft(cpu, cpu->depth - 1);
	int64_t came = machine->source->start;

	if (cpu->tid <= 0 || event->context == WKL_CONTEXT_HARDIRQ ||
	    (frame && !in_softirq && event->context != WKL_CONTEXT_SOFTIRQ))
		return;
	if (is_interrupt_thread(machine, cpu->thread)) {
		// The last pass of this softirq would have done it.
		if (in_softirq)
			came = MAX(came, cpu->softirq_done[cpu->frames[0].vector]);
	} else if (in_softirq) {
		came = cpu->frames[0].entered;
	} else {
		return;
	}
	if (waker->kind == WKL_WAKER_DISK && cpu->delivery.waker.kind == WKL_WAKER_DISK)
		came = MAX(came, cpu->delivery.issued);
	if (waker->thread != WKL_IDLE)
		came = MAX(came, waker->time);
	if (wkl_thread_at(machine, cpu->thread)->since <= came)
		return;
	waker->relay = cpu->thread;
	waker->relay_us = MIN((machine->now - came - 1) / WKL_MICROSECOND + 1, UINT32_MAX);
}

void wkl_interrupt_blame(struct wkl_machine *machine, struct wkl_cpu *cpu,
			 const struct wkl_meaning *meaning, const struct wkl_event *event,
			 uint32_t woken, struct wkl_waker *waker)
{
	const struct wkl_frame *frame = current_frame(cpu, event->context);

	*waker = (struct wkl_waker){ .time = machine->now };
	if (!frame && event->context <= WKL_CONTEXT_THREAD) {
		uint32_t index = wkl_thread_on_cpu(machine, cpu, meaning, event);

		if (index == WKL_NO_THREAD)
			return;
		// Idle does nothing of its own accord, and an interrupt's thread nothing else.
		if (index != WKL_IDLE) {
			waker->thread = index;
			waker->kind = WKL_WAKER_THREAD;
			if (is_delivering(machine, cpu, event, WKL_IDLE) &&
			    is_interrupt_thread(machine, index))
				*waker = cpu->delivery.waker;
			return;
		}
	}
	waker->kind = WKL_WAKER_INTERRUPT;
	if (is_delivering(machine, cpu, event, woken)) {
		*waker = cpu->delivery.waker;
	} else if (frame) {
		waker->detail = frame->waker.detail;
		waker->kind =
			frame->waker.kind
				?: wkl_kind_of_handler(
					   machine->model->texts.all.items[waker->detail]->bytes);
	}
}

/* Some threads are only ever woken by interrupts, whoever seems to have done it. */
static void blame_by_woken(struct wkl_machine *machine, const struct wkl_event *event,
			   const struct wkl_thread *woken, bool stays, struct wkl_waker *waker)
{
	const char *handler =
		event->context == WKL_CONTEXT_THREAD ? NULL : wkl_handler_that_must_wake(woken);
	enum wkl_waker_kind kind = stays ? wkl_kind_that_must_wake(woken) : WKL_WAKER_UNKNOWN;

	if (handler)
		*waker = (struct wkl_waker){
			.time = machine->now,
			.detail = wkl_label_bytes(
				machine,
				(struct wkl_bytes){ (const uint8_t *)handler, strlen(handler) }),
			.kind = wkl_kind_of_handler(handler),
		};
	else if (kind)
		*waker = (struct wkl_waker){ .time = machine->now, .kind = kind };
	else if (waker->kind == WKL_WAKER_INTERRUPT && event->context == WKL_CONTEXT_SOFTIRQ)
		waker->detail = wkl_label_word(machine, WKL_SOME_SOFTIRQ);
}

/* Without packet events, only the thread on the CPU hints at a local packet's sender. */
static void add_bystander(struct wkl_machine *machine, const struct wkl_cpu *cpu,
			  const struct wkl_event *event, uint32_t woken, struct wkl_waker *waker)
{
	const uint64_t both = WKL_KIND(PACKET_SENT) | WKL_KIND(PACKET_RECEIVED);
	const struct wkl_thread *sleeper = wkl_thread_at(machine, woken);
	bool may_be_packet =
		current_frame(cpu, event->context)
			? waker->kind == WKL_WAKER_NETWORK && is_soft(cpu, cpu->depth - 1)
			: event->context == WKL_CONTEXT_SOFTIRQ && waker->kind >= WKL_WAKER_NETWORK;

	if (may_be_packet && (machine->kinds & both) != both && waker->relay == WKL_IDLE &&
	    cpu->tid > 0 && cpu->thread != WKL_NO_THREAD && cpu->thread != woken &&
	    sleeper->state != WKL_STATE_UNINTERRUPTIBLE && !wkl_is_kernel_name(sleeper->name) &&
	    !is_interrupt_thread(machine, cpu->thread))
		waker->relay = cpu->thread;
}

void wkl_interrupt_blame_waking(struct wkl_machine *machine, struct wkl_cpu *cpu,
				const struct wkl_meaning *meaning, const struct wkl_event *event,
				uint32_t woken, int target, struct wkl_waker *waker)
{
	wkl_interrupt_blame(machine, cpu, meaning, event, woken, waker);
	if (waker->kind > WKL_WAKER_THREAD)
		add_relay(machine, cpu, event, waker);
	if (waker->kind == WKL_WAKER_THREAD ||
	    (waker->kind == WKL_WAKER_INTERRUPT && !waker->detail))
		blame_by_woken(machine, event, wkl_thread_at(machine, woken),
			       target == cpu->number || target == WKL_NO_ID, waker);
	if (waker->kind > WKL_WAKER_THREAD)
		add_bystander(machine, cpu, event, woken, waker);
}

uint32_t wkl_waker_object(struct wkl_machine *machine, const struct wkl_waker *waker)
{
	static const char *const names[] = {
		[WKL_WAKER_UNKNOWN] = "unknown", [WKL_WAKER_TIMER] = "timer",
		[WKL_WAKER_DISK] = "disk",	 [WKL_WAKER_NETWORK] = "network",
		[WKL_WAKER_INTERRUPT] = "other",
	};

	if (waker->kind == WKL_WAKER_THREAD)
		return waker->thread;
	return wkl_object(WKL_OBJECT_INTERRUPT, wkl_label_word(machine, names[waker->kind]));
}
