/**
 * @file
 * The state machine of one host, shared by its parts: machine.c deals the events out; threads.c
 * knows who a tid is; switches.c, wakeups.c and boundaries.c move threads between states; and
 * interrupts.c and devices.c work out who wakes them.
 *
 * Running out of memory sticks in `failed`; a failed look-up then gives the idle thread.
 */
#pragma once

#include "base/map.h"
#include "kernel/heuristics.h"
#include "kernel/holes.h"

/** As a CPU's current thread or tid: not known. */
#define WKL_NOBODY INT32_MIN
#define WKL_MAX_NESTING 8
/** The kernel's ten, and one for any other. */
#define WKL_SOFTIRQ_COUNT 11
#define WKL_MAX_PREEMPTED 4

/* Each kind of exit follows its entry. */
#define WKL_HANDLER_KINDS (WKL_INTERRUPT_KINDS | WKL_INTERRUPT_KINDS << 1)
#define WKL_DEVICE_KINDS                                                             \
	(WKL_KIND(BLOCK_ISSUE) | WKL_KIND(BLOCK_COMPLETE) | WKL_KIND(BLOCK_DEVICE) | \
	 WKL_KIND(PACKET_SENT) | WKL_KIND(PACKET_RECEIVED) | WKL_KIND(PACKET_PEER))

struct wkl_frame {
	/** It has had the CPU from `since`, which is later if it was preempted. */
	int64_t entered, since;
	/** Of a softirq. */
	unsigned vector;
	/** The kind of the event that entered it. */
	enum wkl_meaning_kind kind;
	struct wkl_waker waker;
};

/** The disk request or the packet that a CPU is handling. */
struct wkl_delivery {
	/** WKL_WAKER_UNKNOWN if there is none. */
	struct wkl_waker waker;
	int64_t time;
	unsigned depth;
	uint8_t context;
	/** A packet whose link waits to learn which thread it wakes. */
	bool link_pending;
	uint32_t device, sender;
	/** For how long its handler has been preempted. */
	int64_t paused;
	/** Of a request, or 0: who issued it, and when the first of its batch was issued. */
	uint32_t issuer;
	int64_t issued;
};

/** What a thread was handling as it lost the CPU. With PREEMPT_RT even a softirq can lose it. */
struct wkl_preempted {
	int64_t time;
	uint32_t thread;
	unsigned depth;
	/** A softirq, and a timer that it runs. */
	struct wkl_frame frames[2];
	struct wkl_delivery delivery;
};

struct wkl_cpu {
	int32_t tid;
	uint32_t thread;
	int16_t number;
	bool idle;
	/** A switch or a loss has been seen here; and the first was a switch out of idle. */
	bool started, began_idle;
	/** With no loss to explain it, switches out of threads, or out of idle, are missing. */
	bool unreliable, hides_idle_exits;
	bool shows_idle_exits;
	/** A switch has come twice here, as events of one type. */
	bool repeats_switches;
	/** The last switch, to recognise one that was recorded twice. */
	uint16_t switch_type;
	uint32_t previous;
	int64_t idle_since;
	/** Since when its switches are missing with no loss to explain it, or WKL_NO_TIME. */
	int64_t gap_start;
	uint8_t idle_begin;

	unsigned depth, preempted_count;
	struct wkl_delivery delivery;
	struct wkl_frame frames[WKL_MAX_NESTING];
	/** The latest first. */
	struct wkl_preempted preempted[WKL_MAX_PREEMPTED];
	/** When each softirq last ended here. */
	int64_t softirq_done[WKL_SOFTIRQ_COUNT];
};

/** A disk request or a packet that is under way. */
struct wkl_transit {
	int64_t time;
	uint32_t object, label, size;
	/** Of a disk request: the index of the text that names its disk. */
	uint32_t disk;
	int16_t cpu;
	bool open;
	/** Of a packet between hosts: its sender's, 1 + the last to receive it, and when. */
	uint8_t host, last_host;
	int64_t arrived;
};

/** A CPU, or WKL_NO_ID, that lacks a thread's run at some time after `since`. */
struct wkl_suspect {
	int64_t since;
	int16_t cpu;
};

/** The transits that are under way, by the key of their request or packet. */
struct wkl_transits {
	/** To 1 + the place in `list`. */
	struct wkl_map by_key;
	WKL_ARRAY(struct wkl_transit) list;
	size_t count_after_sweep;
};

/** Bits, by place, of the observers to call for the events of one type. */
struct wkl_hooks {
	uint8_t before, after;
	bool needs_thread;
};

/** What the machines of all hosts share, besides the register of threads. */
struct wkl_shared {
	const struct wkl_observer *observers;
	/** By event type; NULL if no observer looks at single events. */
	struct wkl_hooks *hooks;
	/** By thread: it has been looked at. A replica compares only those. */
	WKL_ARRAY(bool) touched;
};

/** A member that events change must be compared in likeness.c. */
struct wkl_machine {
	struct wkl_model *model;
	struct wkl_shared *shared;
	/** The items of the model's `threads` and of `touched`, to save loads at each look-up. */
	struct wkl_thread *threads;
	bool *touched;
	int64_t now;
	struct wkl_model_options options;
	/** No hole so far reaches this time, and every CPU's events have begun by it. */
	int64_t losses_until;
	/** The time of the first event on the CPU that begins last. */
	int64_t all_started;
	bool failed;
	/* From the survey, to be at hand. */
	bool foreign_ids;
	struct wkl_state_code states;
	/** Switches come as records, not as the tracepoint. */
	bool uses_records;
	/** Only followed threads' states can be trusted. */
	bool per_task;
	/** All switches of the tids in `followed` are there, though, and not only those out. */
	bool filtered;
	const struct wkl_map *followed;
	bool sees_wakeups, sees_births;
	/** These events are not only described, but there. */
	bool has_wakings, met_migration;
	/** The trace is known to lose events without a mark. */
	bool has_gaps;
	/** Some CPUs were not recorded. Some have no events, and no migrations were recorded. */
	bool lacks_cpus, hides_visits;
	uint64_t kinds;
	int priority_bias;

	const struct wkl_source *source;
	/** That of its trace, or NULL. */
	const struct wkl_snapshot *snapshot;
	/** By event type. */
	struct wkl_meaning *meanings;
	/** By CPU + 1: the first stands for events with no CPU. */
	WKL_ARRAY(struct wkl_cpu) cpus;
	struct wkl_holes holes;
	/** For the audit: the gaps that it met, and how often it found a switch to be missing. */
	WKL_ARRAY(struct wkl_loss) gaps;
	uint64_t broken_chains, unseen_runs;
	struct wkl_suspect suspect;
	/** From a tid to its latest thread. */
	struct wkl_map by_tid;
	/** A hash of all that was put there. */
	uint64_t tid_history;
	/** From the recorder's own tid to the thread, if the two numberings differ. */
	struct wkl_map by_foreign_tid;

	struct wkl_idleness idleness;
	int64_t idleness_time;
	int idle_cpus;

	/** From a wkl_label_key() to a text's index, so that no event needs a string hashed. */
	struct wkl_map labels;
	struct wkl_transits transits;
	/** In record mode: how the tracepoint said that each CPU's thread is about to leave. */
	enum wkl_departure announced;
	int32_t announced_tid;
	/** When a stage of a suspend began that has yet to end, or WKL_NEVER. */
	int64_t suspending_since;

	uint8_t host;
	const struct wkl_text *host_name;
	/** Where its host's CPUs lie among those of all hosts. */
	uint32_t first_cpu, own_cpus;
};

WKL_HOT struct wkl_thread *wkl_thread_at(struct wkl_machine *machine, uint32_t index)
{
	machine->touched[index] = true;
	return &machine->threads[index];
}

WKL_HOT bool wkl_wants_layer(const struct wkl_machine *machine, enum wkl_layer layer)
{
	return machine->options.layers >> layer & 1;
}

WKL_HOT void wkl_add_link(struct wkl_machine *machine, struct wkl_link link)
{
	__auto_type links = &machine->model->ended.links;

	if (!wkl_wants_layer(machine, link.layer))
		return;
	WKL_PREPARE_TO_WRITE((uintptr_t)links->items + links->count * sizeof(link));
	machine->failed |= !wkl_array_append(links, link);
}

/* A CPU that the index did not meet can only have bookkeeping records, which need none. */
WKL_HOT struct wkl_cpu *wkl_cpu_of(struct wkl_machine *machine, const struct wkl_event *event)
{
	size_t place = event->cpu + 1;

	return &machine->cpus.items[place < machine->cpus.count ? place : 0];
}

/* machine.c */
/** Sets it to a trace's way of recording. It needs its options. */
void wkl_machine_configure(struct wkl_machine *machine, const struct wkl_source *trace,
			   const struct wkl_survey *survey);
struct wkl_error *wkl_machine_start(struct wkl_machine *machine, const struct wkl_source *source);
void wkl_machine_clear(struct wkl_machine *machine);
/** Learns a type's meaning, and subscribes to it if it is needed and among @p kinds. */
void wkl_machine_subscribe(struct wkl_machine *machine, size_t type, uint64_t kinds);
struct wkl_error *wkl_machine_step(struct wkl_machine *machine,
				   const struct wkl_event *const *events, size_t count);
/** One event, which need not be of a merge, and which no observer sees. */
void wkl_machine_take(struct wkl_machine *machine, const struct wkl_event *event);

/* threads.c */
uint32_t wkl_thread_start(struct wkl_machine *machine, int32_t tid);
/** For an event that merely mentions a tid, which is no sign that a dead thread's is reused. */
uint32_t wkl_thread_latest(struct wkl_machine *machine, int32_t tid);
uint32_t wkl_thread_revive(struct wkl_machine *machine, int32_t tid, struct wkl_bytes name);
/** The name is taken to date from the start of its open interval, or from an exec since. */
void wkl_thread_rename(struct wkl_machine *machine, uint32_t index, struct wkl_bytes name);
/** The thread on the CPU at an event: WKL_IDLE, a thread, or (uint32_t)WKL_NOBODY. */
uint32_t wkl_thread_on_cpu(struct wkl_machine *machine, const struct wkl_cpu *cpu,
			   const struct wkl_meaning *meaning, const struct wkl_event *event);
/** Sets the observation's `thread` and `tid` likewise, but learns nothing and starts no thread. */
void wkl_thread_peek(struct wkl_machine *machine, struct wkl_observation *seen);
void wkl_thread_learn_foreign_pid(struct wkl_machine *machine, uint32_t index,
				  const struct wkl_event *event);
/** If a switch from @p tid is explained by an exec in a thread that is no leader, applies it. */
bool wkl_thread_follow_exec(struct wkl_machine *machine, struct wkl_cpu *cpu, int32_t tid,
			    bool dies);
void wkl_threads_take_event(struct wkl_machine *machine, struct wkl_cpu *cpu,
			    const struct wkl_meaning *meaning, const struct wkl_event *event);

/** The living thread with this tid, which is new if there is none. @p name may be empty. */
WKL_HOT uint32_t wkl_thread_find(struct wkl_machine *machine, int32_t tid,
				 const struct wkl_meaning *meaning, enum wkl_part name,
				 const struct wkl_event *event)
{
	uint32_t index = wkl_map_get(&machine->by_tid, (uint32_t)tid);
	const struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (G_LIKELY(thread->named_by_kernel && thread->state != WKL_STATE_DEAD) && (index || !tid))
		return index;
	return wkl_thread_revive(machine, tid, wkl_part_bytes(meaning, name, event));
}

/* switches.c */
void wkl_switches_take_event(struct wkl_machine *machine, struct wkl_cpu *cpu,
			     const struct wkl_meaning *meaning, const struct wkl_event *event);
void wkl_switches_take_record(struct wkl_machine *machine, struct wkl_cpu *cpu,
			      const struct wkl_meaning *meaning, const struct wkl_event *event);
/** The thread leaves the CPU, and who comes next is not known. */
void wkl_switches_leave(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index,
			enum wkl_departure departure);

/* wakeups.c */
void wkl_wakeups_take_wakeup(struct wkl_machine *machine, struct wkl_cpu *cpu,
			     const struct wkl_meaning *meaning, const struct wkl_event *event);
void wkl_wakeups_take_migration(struct wkl_machine *machine, const struct wkl_meaning *meaning,
				const struct wkl_event *event);

/* queues.c */
/** A thread that does not run is put in the queue of @p to. @p from may be WKL_NO_ID. */
void wkl_queues_move(struct wkl_machine *machine, uint32_t index, int from, int to);
/** A runnable thread gets another CPU than it was known to queue on. */
void wkl_queues_infer_move(struct wkl_machine *machine, uint32_t index, const struct wkl_cpu *cpu);
/** A wait is cut before any event has shown its queue. */
void wkl_queues_infer_last(struct wkl_machine *machine, uint32_t index, int64_t end);

/* boundaries.c */
void wkl_boundary_start(struct wkl_machine *machine);
/** The thread is seen on the CPU, although its switch in was not. */
void wkl_boundary_adopt(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index);
/** A thread that should be on a CPU turns out not to be. */
void wkl_boundary_lose_run(struct wkl_machine *machine, uint32_t index);
/** Empties a CPU whose thread, if it has one, must have left unseen. */
void wkl_boundary_vacate(struct wkl_machine *machine, struct wkl_cpu *cpu);
void wkl_boundary_take_loss(struct wkl_machine *machine, struct wkl_cpu *cpu,
			    const struct wkl_loss *loss);
void wkl_boundary_finish(struct wkl_machine *machine);

/* labels.c */
enum wkl_label_kind {
	WKL_LABEL_WORD,
	WKL_LABEL_IRQ,
	WKL_LABEL_VECTOR,
	WKL_LABEL_DISK,
	WKL_LABEL_CGROUP,
	WKL_LABEL_BYTES,
	WKL_LABEL_PEER,
};

static inline uint64_t wkl_label_key(enum wkl_label_kind kind, uint64_t number)
{
	return (uint64_t)kind << 60 ^ number;
}

/** Makes the text for @p key, replacing any, and returns its index. */
uint32_t wkl_label_set(struct wkl_machine *machine, uint64_t key, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/** The text for @p key; the format is only used the first time. */
#define wkl_label(machine, key, ...) \
	(wkl_map_get(&(machine)->labels, key) ?: wkl_label_set(machine, key, __VA_ARGS__))
/** For a string constant. */
uint32_t wkl_label_word(struct wkl_machine *machine, const char *word);
/** For a short text from an event, such as a device's name. */
uint32_t wkl_label_bytes(struct wkl_machine *machine, struct wkl_bytes bytes);
uint64_t wkl_mix(uint64_t a, uint64_t b);
uint64_t wkl_mix_bytes(uint64_t seed, const uint8_t *bytes, size_t size);

/* interrupts.c */
void wkl_interrupt_enter(struct wkl_machine *machine, struct wkl_cpu *cpu,
			 const struct wkl_meaning *meaning, const struct wkl_event *event);
void wkl_interrupt_exit(struct wkl_machine *machine, struct wkl_cpu *cpu,
			const struct wkl_meaning *meaning, const struct wkl_event *event);
/** Ends what the CPU is handling, or keeps it for when thread @p index is back. */
void wkl_interrupt_switch_out(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index,
			      enum wkl_departure departure, const struct wkl_event *event);
void wkl_interrupt_switch_in(struct wkl_machine *machine, struct wkl_cpu *cpu);
/**
 * Who causes @p event: the thread on the CPU, or the interrupt that it is handling. @p woken is
 * WKL_IDLE unless it is a waking. It fills @p waker in place, since a copy of fresh stores stalls.
 */
void wkl_interrupt_blame(struct wkl_machine *machine, struct wkl_cpu *cpu,
			 const struct wkl_meaning *meaning, const struct wkl_event *event,
			 uint32_t woken, struct wkl_waker *waker);
/** The same with its `relay`, for a waking onto CPU @p target. */
void wkl_interrupt_blame_waking(struct wkl_machine *machine, struct wkl_cpu *cpu,
				const struct wkl_meaning *meaning, const struct wkl_event *event,
				uint32_t woken, int target, struct wkl_waker *waker);
/** The object that stands for a waker in links. */
uint32_t wkl_waker_object(struct wkl_machine *machine, const struct wkl_waker *waker);

/* suspend.c */
void wkl_suspend_take_event(struct wkl_machine *machine, struct wkl_cpu *cpu,
			    const struct wkl_meaning *meaning, const struct wkl_event *event);

/* devices.c */
void wkl_devices_take_event(struct wkl_machine *machine, struct wkl_cpu *cpu,
			    const struct wkl_meaning *meaning, const struct wkl_event *event);
/** Emits a packet's pending link, to @p woken or, for WKL_IDLE, to its device. */
void wkl_delivery_link(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t woken);
/** Sets `owed_by` for the threads whose disk requests are still under way. */
void wkl_devices_finish(struct wkl_machine *machine);
void wkl_delivery_end(struct wkl_machine *machine, struct wkl_cpu *cpu);
/** The packet that @p event receives is one that another host sent. */
void wkl_delivery_from_afar(struct wkl_machine *machine, struct wkl_cpu *cpu,
			    const struct wkl_event *event, const struct wkl_transit *sent);
/** False if memory ran out. */
bool wkl_transit_open(struct wkl_transits *transits, uint64_t key, struct wkl_transit transit);
/** NULL if none is open. */
struct wkl_transit *wkl_transit_find(struct wkl_transits *transits, uint64_t key);
void wkl_transits_clear(struct wkl_transits *transits);
