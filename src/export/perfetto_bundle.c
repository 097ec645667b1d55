#include "export/perfetto_bundle.h"

#include "readers/perfetto/export_marks.h"

/* The kernel's TRACE_FLAG_HARDIRQ. Perfetto does not tell it from a soft interrupt. */
#define IN_INTERRUPT 0x08

struct columns {
	size_t count;
	int64_t last_time;
	uint64_t times[WKL_BUNDLE_EVENTS];
	int32_t tids[WKL_BUNDLE_EVENTS], priorities[WKL_BUNDLE_EVENTS];
	uint32_t names[WKL_BUNDLE_EVENTS];
};

struct name_place {
	uint32_t bundle, place;
};

struct wkl_bundle_room {
	struct columns switches, wakings;
	int64_t states[WKL_BUNDLE_EVENTS];
	int32_t targets[WKL_BUNDLE_EVENTS];
	uint32_t flags[WKL_BUNDLE_EVENTS];

	char *names[2 * WKL_BUNDLE_EVENTS];
	size_t name_count;
	/** By the index of the model's text: its place among a bundle's names. */
	WKL_ARRAY(struct name_place) places;
	uint32_t bundle;

	/** The wakings that the columns cannot express. */
	Wkl__Pb__KernelEvent events[WKL_BUNDLE_EVENTS], *event_list[WKL_BUNDLE_EVENTS];
	Wkl__Pb__Waking whole_wakings[WKL_BUNDLE_EVENTS];
	size_t event_count;

	Wkl__Pb__Cause causes[WKL_BUNDLE_EVENTS], *cause_list[WKL_BUNDLE_EVENTS];
	size_t cause_count;
};

struct wkl_bundle_room *wkl_bundle_room_new(void)
{
	return g_new0(struct wkl_bundle_room, 1);
}

void wkl_bundle_room_free(struct wkl_bundle_room *room)
{
	wkl_array_clear(&room->places);
	g_free(room);
}

static void put_bundle(struct wkl_perfetto *perfetto, int cpu, Wkl__Pb__Bundle *bundle)
{
	const struct wkl_hosts *hosts = &perfetto->run->trace->source->hosts;
	Wkl__Pb__Packet packet = WKL__PB__PACKET__INIT;

	bundle->cpu = wkl_host_cpu(hosts, cpu);
	packet.ftrace_events = bundle;
	wkl_perfetto_put(perfetto, wkl_host_of_cpu(hosts, cpu), &packet);
}

void wkl_bundle_put_event(struct wkl_perfetto *perfetto, int cpu, Wkl__Pb__KernelEvent *event)
{
	Wkl__Pb__Bundle bundle = WKL__PB__BUNDLE__INIT;

	bundle.n_events = 1;
	bundle.events = &event;
	put_bundle(perfetto, cpu, &bundle);
}

void wkl_bundle_put_loss(struct wkl_perfetto *perfetto, const struct wkl_loss *loss)
{
	const struct wkl_hosts *hosts = &perfetto->run->trace->source->hosts;
	Wkl__Pb__Bundle bundle = WKL__PB__BUNDLE__INIT;
	Wkl__Pb__Loss message = WKL__PB__LOSS__INIT;

	message.start = MAX(loss->start, perfetto->run->window.from);
	message.end = MIN(loss->end, perfetto->run->window.to);
	message.kind = loss->kind;
	message.has_count = loss->count != WKL_UNKNOWN_COUNT;
	message.count = loss->count;
	message.has_on_any_cpu = message.on_any_cpu = loss->cpu < 0;
	bundle.loss = &message;
	put_bundle(perfetto, loss->cpu < 0 ? wkl_cpu_among_hosts(hosts, loss->host, 0) : loss->cpu,
		   &bundle);
}

WKL_HOT int32_t priority_of(int16_t priority)
{
	return priority == WKL_NO_PRIORITY ? WKL_EXPORT_UNKNOWN_PRIORITY : priority;
}

/* The columns do not name the thread that leaves, so Perfetto drops a CPU's first switch there. */
static void put_first_switch(struct wkl_perfetto *perfetto, int cpu, const struct wkl_switch *first)
{
	Wkl__Pb__KernelEvent event = WKL__PB__KERNEL_EVENT__INIT;
	Wkl__Pb__Switch whole = WKL__PB__SWITCH__INIT;

	whole.prev_comm = wkl_perfetto_string(perfetto, perfetto->model->threads.items->name);
	whole.next_comm = wkl_perfetto_string(perfetto, first->name);
	whole.prev_state = first->state;
	whole.next_pid = first->tid;
	whole.next_prio = priority_of(first->priority);
	event.timestamp = first->time;
	event.sched_switch = &whole;
	wkl_bundle_put_event(perfetto, cpu, &event);
}

WKL_HOT size_t add_row(struct wkl_perfetto *perfetto, struct wkl_bundle_room *room,
		       struct columns *columns, int64_t time, const struct wkl_text *name,
		       int32_t tid, int16_t priority)
{
	struct name_place *known = &room->places.items[name ? name->index : 0];
	size_t row = columns->count++;

	if (G_UNLIKELY(known->bundle != room->bundle)) {
		*known = (struct name_place){ .bundle = room->bundle, .place = room->name_count };
		room->names[room->name_count++] = wkl_perfetto_string(perfetto, name);
	}
	columns->times[row] = time - columns->last_time;
	columns->last_time = time;
	columns->tids[row] = tid;
	columns->priorities[row] = priority_of(priority);
	columns->names[row] = known->place;
	return row;
}

static void add_whole_waking(struct wkl_perfetto *perfetto, struct wkl_bundle_room *room,
			     const struct wkl_waking *waking)
{
	Wkl__Pb__KernelEvent *event = &room->events[room->event_count];
	Wkl__Pb__Waking *whole = &room->whole_wakings[room->event_count];

	wkl__pb__waking__init(whole);
	whole->comm = wkl_perfetto_string(perfetto, waking->name);
	whole->pid = waking->tid;
	whole->has_prio = waking->priority != WKL_NO_PRIORITY;
	whole->prio = waking->priority;
	whole->has_target_cpu = waking->target_cpu >= 0;
	whole->target_cpu = waking->target_cpu;
	wkl__pb__kernel_event__init(event);
	event->timestamp = waking->time;
	event->pid = waking->waker;
	event->sched_waking = whole;
	room->event_list[room->event_count++] = event;
}

static void add_cause(struct wkl_perfetto *perfetto, struct wkl_bundle_room *room,
		      const struct wkl_waking *waking)
{
	const struct wkl_waker *waker = &waking->cause;
	Wkl__Pb__Cause *cause = &room->causes[room->cause_count];

	wkl__pb__cause__init(cause);
	cause->time = waking->time;
	cause->woken = waking->tid;
	cause->kind = waker->kind;
	if (waker->detail)
		cause->detail = wkl_perfetto_string(
			perfetto, perfetto->model->texts.all.items[waker->detail]);
	cause->has_sender = cause->has_transit = waking->sender;
	cause->sender = waking->sender;
	cause->transit = waking->time - waker->time;
	cause->has_answers = cause->answers = waker->answers;
	cause->has_relay = cause->has_relay_us = waking->relay;
	cause->relay = waking->relay;
	cause->relay_us = waker->relay_us;
	room->cause_list[room->cause_count++] = cause;
}

/* In the columns, the waker is whichever thread the switches have put on the CPU. */
static void add_wakings(struct wkl_perfetto *perfetto, struct wkl_bundle_room *room,
			const struct wkl_bundle_queue *queue)
{
	const struct wkl_switch *switches = queue->switches.items;
	size_t passed = 0;

	WKL_FOR_EACH (waking, &queue->wakings) {
		bool by_interrupt = waking->cause.kind > WKL_WAKER_THREAD;

		if (!waking->waker)
			add_cause(perfetto, room, waking);
		while (!waking->late && passed < queue->switches.count &&
		       switches[passed].time <= waking->time)
			passed++;
		if (waking->late || !passed || passed == queue->switches.count ||
		    waking->target_cpu < 0 || waking->priority == WKL_NO_PRIORITY ||
		    waking->time < room->wakings.last_time ||
		    !(by_interrupt || switches[passed - 1].tid == waking->waker)) {
			add_whole_waking(perfetto, room, waking);
			continue;
		}

		size_t row = add_row(perfetto, room, &room->wakings, waking->time, waking->name,
				     waking->tid, waking->priority);

		room->targets[row] = waking->target_cpu;
		room->flags[row] = by_interrupt ? IN_INTERRUPT : 0;
	}
}

static void put_room(struct wkl_perfetto *perfetto, struct wkl_bundle_room *room, int cpu)
{
	Wkl__Pb__Bundle bundle = WKL__PB__BUNDLE__INIT;
	Wkl__Pb__CompactSched compact = WKL__PB__COMPACT_SCHED__INIT;

#define COLUMN(field, columns, values) \
	(compact.n_##field = room->columns.count, compact.field = room->values)
	COLUMN(switch_timestamp, switches, switches.times);
	COLUMN(switch_prev_state, switches, states);
	COLUMN(switch_next_pid, switches, switches.tids);
	COLUMN(switch_next_prio, switches, switches.priorities);
	COLUMN(switch_next_comm_index, switches, switches.names);
	COLUMN(waking_timestamp, wakings, wakings.times);
	COLUMN(waking_pid, wakings, wakings.tids);
	COLUMN(waking_target_cpu, wakings, targets);
	COLUMN(waking_prio, wakings, wakings.priorities);
	COLUMN(waking_comm_index, wakings, wakings.names);
	COLUMN(waking_common_flags, wakings, flags);
#undef COLUMN
	compact.n_intern_table = room->name_count;
	compact.intern_table = room->names;
	bundle.compact_sched = room->name_count ? &compact : NULL;
	bundle.n_events = room->event_count;
	bundle.events = room->event_list;
	bundle.n_causes = room->cause_count;
	bundle.causes = room->cause_list;
	put_bundle(perfetto, cpu, &bundle);
}

struct wkl_error *wkl_bundle_write(struct wkl_perfetto *perfetto, struct wkl_bundle_room *room,
				   struct wkl_bundle_queue *queue)
{
	if (!queue->switches.count && !queue->wakings.count)
		return NULL;
	WKL_TRY_ALLOC(wkl_array_extend(&room->places, perfetto->model->texts.all.count));
	room->bundle++;
	room->name_count = room->event_count = room->cause_count = 0;
	room->switches.count = room->wakings.count = 0;
	room->switches.last_time = room->wakings.last_time = 0;
	WKL_FOR_EACH (next, &queue->switches) {
		if (G_LIKELY(queue->started))
			room->states[add_row(perfetto, room, &room->switches, next->time,
					     next->name, next->tid, next->priority)] = next->state;
		else
			put_first_switch(perfetto, queue->cpu, next);
		queue->started = true;
	}
	add_wakings(perfetto, room, queue);
	put_room(perfetto, room, queue->cpu);
	queue->switches.count = queue->wakings.count = 0;
	return g_steal_pointer(&perfetto->error);
}
