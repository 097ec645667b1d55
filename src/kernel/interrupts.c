/* Which interrupt each CPU is handling, and so who is behind an event there. */

#include "base/number.h"
#include "kernel/machine.h"

/* Without interrupt events, a completion explains the wakings that follow it this closely. */
#define MAX_DELIVERY_TIME WKL_MILLISECOND

static struct wkl_waker softirq_waker(struct wkl_machine *machine, uint64_t vector)
{
	static const struct {
		const char *name;
		enum wkl_waker_kind kind;
	} softirqs[] = {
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

	vector = MIN(vector, G_N_ELEMENTS(softirqs) - 1);
	return (struct wkl_waker){ .kind = softirqs[vector].kind,
				   .detail = wkl_label_word(machine, softirqs[vector].name) };
}

/* Many disks complete requests in their hard interrupt, whose name is then the only evidence. */
static enum wkl_waker_kind kind_by_name(const char *name)
{
	static const char *const disks[] = { "nvme",   "ahci",	  "ata_",    "sata_",
					     "mmc",    "megasas", "mpt2sas", "mpt3sas",
					     "ufshcd", "blkif",	  "-req" };

	if (strstr(name, "timer"))
		return WKL_WAKER_TIMER;
	for (size_t i = 0; i < G_N_ELEMENTS(disks); i++)
		if (strstr(name, disks[i]))
			return WKL_WAKER_DISK;
	return WKL_WAKER_INTERRUPT;
}

/* A handler's waker has its name, but its kind is left for wkl_interrupt_blame() to work out. */
static struct wkl_waker frame_waker(struct wkl_machine *machine, const struct wkl_meaning *meaning,
				    const struct wkl_event *event)
{
	if (meaning->kind == WKL_MEANS_SOFTIRQ_ENTRY)
		return softirq_waker(machine, wkl_part(meaning, WKL_PART_NUMBER, event));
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
	cpu->frames[cpu->depth++] = (struct wkl_frame){ machine->now, meaning->kind,
							frame_waker(machine, meaning, event) };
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
	if (!wkl_wants_layer(machine, WKL_LAYER_IRQ))
		return;

	const struct wkl_frame *frame = &cpu->frames[depth];
	uint32_t interrupted = wkl_thread_on_cpu(machine, cpu, meaning, event);

	if (interrupted == (uint32_t)WKL_NOBODY)
		interrupted = wkl_object(WKL_OBJECT_CPU, MAX(cpu->number, 0));
	wkl_add_link(machine,
		     (struct wkl_link){ frame->entered, machine->now,
					wkl_object(WKL_OBJECT_INTERRUPT, frame->waker.detail),
					interrupted, 0, cpu->number, WKL_LAYER_IRQ, depth > 0 });
}

/* These threads do the work of an interrupt, on behalf of whatever device raised it. */
static bool serves_interrupts(const struct wkl_thread *thread)
{
	const char *name = thread->name ? thread->name->bytes : "";

	return g_str_has_prefix(name, "irq/") || g_str_has_prefix(name, "ksoftirqd/") ||
	       g_str_has_prefix(name, "napi/");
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

struct wkl_waker wkl_interrupt_blame(struct wkl_machine *machine, struct wkl_cpu *cpu,
				     const struct wkl_meaning *meaning,
				     const struct wkl_event *event)
{
	const struct wkl_frame *frame = current_frame(cpu, event->context);
	const struct wkl_delivery *delivery = &cpu->delivery;
	bool delivering = delivery->waker.kind && delivery->depth == cpu->depth &&
			  delivery->context == event->context &&
			  (frame || machine->now - delivery->time < MAX_DELIVERY_TIME);
	struct wkl_waker waker = { .time = machine->now, .kind = WKL_WAKER_INTERRUPT };

	if (!frame && event->context <= WKL_CONTEXT_THREAD) {
		uint32_t index = wkl_thread_on_cpu(machine, cpu, meaning, event);

		if (index == (uint32_t)WKL_NOBODY)
			return (struct wkl_waker){ .time = machine->now };
		// Idle does nothing of its own accord.
		if (index != WKL_IDLE &&
		    !(delivering && serves_interrupts(wkl_thread_at(machine, index))))
			return (struct wkl_waker){ .time = machine->now,
						   .thread = index,
						   .kind = WKL_WAKER_THREAD };
	}
	if (delivering)
		return delivery->waker;
	if (frame) {
		waker.detail = frame->waker.detail;
		waker.kind =
			frame->waker.kind
				?: kind_by_name(
					   machine->model.texts.all.items[waker.detail]->bytes);
	}
	return waker;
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
