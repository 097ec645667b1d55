#include "kernel/vocabulary.h"

#define MAX_PARTS 11

struct spelling {
	enum wkl_part part;
	/** Alternatives, the preferred first, separated by `|`. */
	const char *names;
	bool needed;
};

struct entry {
	enum wkl_meaning_kind kind;
	/** Alternatives, for a tracepoint; NULL for a record, which goes by its role. */
	const char *names;
	enum wkl_role role;
	struct spelling parts[MAX_PARTS];
};

#define NEEDS(part, names)                   \
	{                                    \
		WKL_PART_##part, names, true \
	}
#define MAY_HAVE(part, names)                 \
	{                                     \
		WKL_PART_##part, names, false \
	}
#define EVENT(kind, names, ...)                          \
	{                                                \
		WKL_MEANS_##kind, names, WKL_ROLE_EVENT, \
		{                                        \
			__VA_ARGS__                      \
		}                                        \
	}
#define RECORD(kind, role, ...)                          \
	{                                                \
		WKL_MEANS_##kind, NULL, WKL_ROLE_##role, \
		{                                        \
			__VA_ARGS__                      \
		}                                        \
	}

/* LTTng writes `tid` where the kernel writes `pid`, and means the process by `pid`. */
#define WAKE_PARTS                                                                 \
	NEEDS(TID, "tid|pid"), MAY_HAVE(COMM, "comm"), MAY_HAVE(PRIORITY, "prio"), \
		MAY_HAVE(CPU, "target_cpu")
#define NAME_PARTS NEEDS(TID, "tid"), NEEDS(COMM, "comm"), MAY_HAVE(PID, "pid")
#define REQUEST_PARTS NEEDS(NUMBER, "dev"), NEEDS(SECTOR, "sector"), MAY_HAVE(NAME, "rwbs")
#define PACKET_PARTS NEEDS(NUMBER, "skbaddr"), MAY_HAVE(SIZE, "len"), MAY_HAVE(NAME, "name")
#define SOURCE_PORT(version) "network_header." version ".transport_header.tcp.source_port"
#define VECTORS(edge)                                                           \
	"ipi" edge "|local_timer" edge "|reschedule" edge "|call_function" edge \
	"|call_function_single" edge "|irq_work" edge "|x86_platform_ipi" edge  \
	"|thermal_apic" edge "|error_apic" edge "|spurious_apic" edge

static const struct entry entries[] = {
	EVENT(SWITCH, "sched_switch", NEEDS(OTHER_TID, "prev_tid|prev_pid"),
	      NEEDS(TID, "next_tid|next_pid"), NEEDS(STATE, "prev_state"),
	      MAY_HAVE(OTHER_COMM, "prev_comm"), MAY_HAVE(COMM, "next_comm"),
	      MAY_HAVE(OTHER_PRIORITY, "prev_prio"), MAY_HAVE(PRIORITY, "next_prio")),
	EVENT(WAKING, "sched_waking", WAKE_PARTS, MAY_HAVE(CAUSE_KIND, "cause_kind"),
	      MAY_HAVE(NAME, "cause"), MAY_HAVE(SENDER, "cause_sender"),
	      MAY_HAVE(TRANSIT, "cause_transit"), MAY_HAVE(ANSWERS, "cause_answers"),
	      MAY_HAVE(RELAY, "cause_relay"), MAY_HAVE(RELAY_US, "cause_relay_us")),
	EVENT(WAKEUP, "sched_wakeup|sched_ttwu", WAKE_PARTS),
	EVENT(WAKEUP_NEW, "sched_wakeup_new", WAKE_PARTS),
	EVENT(MIGRATION, "sched_migrate_task", NEEDS(TID, "tid|pid"), NEEDS(CPU, "dest_cpu"),
	      NEEDS(OTHER_CPU, "orig_cpu"), MAY_HAVE(COMM, "comm")),
	EVENT(FORK, "sched_process_fork", NEEDS(TID, "child_tid"), NEEDS(OTHER_TID, "parent_tid"),
	      MAY_HAVE(PID, "child_pid"), MAY_HAVE(OTHER_PID, "parent_pid"),
	      MAY_HAVE(COMM, "child_comm"), MAY_HAVE(OTHER_COMM, "parent_comm"),
	      MAY_HAVE(ADDRESS, "vtids")),
	EVENT(FORK, "sched_process_fork", NEEDS(TID, "child_pid"), NEEDS(OTHER_TID, "parent_pid"),
	      MAY_HAVE(COMM, "child_comm"), MAY_HAVE(OTHER_COMM, "parent_comm")),
	EVENT(EXEC, "sched_process_exec", NEEDS(TID, "tid|pid"),
	      MAY_HAVE(OTHER_TID, "old_tid|old_pid")),
	EVENT(EXIT, "sched_process_exit", NEEDS(TID, "tid|pid"), MAY_HAVE(COMM, "comm")),
	EVENT(IDENTITY, "lttng_statedump_process_state", NEEDS(TID, "tid"), NEEDS(COMM, "name"),
	      MAY_HAVE(PID, "pid"), MAY_HAVE(OTHER_TID, "ppid"), MAY_HAVE(CONTAINER_PID, "vpid"),
	      MAY_HAVE(NAMESPACE_LEVEL, "ns_level")),
	EVENT(CONTAINER_IDENTITY, "lttng_statedump_process_pid_ns", NEEDS(TID, "tid"),
	      NEEDS(CONTAINER_PID, "vpid"), NEEDS(NAMESPACE_LEVEL, "ns_level")),

	EVENT(IRQ_ENTRY, "irq_handler_entry", NEEDS(NUMBER, "irq"), MAY_HAVE(NAME, "name")),
	EVENT(IRQ_EXIT, "irq_handler_exit"),
	EVENT(SOFTIRQ_ENTRY, "softirq_entry|irq_softirq_entry", NEEDS(NUMBER, "vec")),
	EVENT(SOFTIRQ_EXIT, "softirq_exit|irq_softirq_exit"),
	EVENT(TIMER_ENTRY, "hrtimer_expire_entry|timer_hrtimer_expire_entry"),
	EVENT(TIMER_EXIT, "hrtimer_expire_exit|timer_hrtimer_expire_exit"),
	EVENT(VECTOR_ENTRY, VECTORS("_entry")),
	EVENT(VECTOR_EXIT, VECTORS("_exit")),
	EVENT(BLOCK_ISSUE, "block_rq_issue", REQUEST_PARTS),
	EVENT(BLOCK_COMPLETE, "block_rq_complete", REQUEST_PARTS),
	EVENT(BLOCK_DEVICE, "lttng_statedump_block_device", NEEDS(NUMBER, "dev"),
	      NEEDS(NAME, "diskname")),
	EVENT(PACKET_SENT, "net_dev_queue", PACKET_PARTS),
	EVENT(PACKET_RECEIVED, "netif_receive_skb|net_if_receive_skb", PACKET_PARTS,
	      MAY_HAVE(ADDRESS, "network_header.ipv4.saddr"), MAY_HAVE(PORT, SOURCE_PORT("ipv4")),
	      MAY_HAVE(ADDRESS_6, "network_header.ipv6.saddr"),
	      MAY_HAVE(PORT_6, SOURCE_PORT("ipv6"))),
	EVENT(PACKET_PEER, "tcp_probe", MAY_HAVE(ADDRESS, "daddr"), MAY_HAVE(PORT, "dport"),
	      MAY_HAVE(NAME, "dest")),
	EVENT(SUSPEND, "suspend_resume", NEEDS(STATE, "start")),

	RECORD(SWITCH_IN_RECORD, SWITCH_IN),
	RECORD(SWITCH_OUT_RECORD, SWITCH_OUT),
	RECORD(PREEMPT_RECORD, SWITCH_PREEMPT),
	RECORD(IDENTITY, NAME, NAME_PARTS),
	RECORD(EXEC_RECORD, EXEC_NAME, NAME_PARTS),
	RECORD(FORK_RECORD, FORK, NEEDS(TID, "tid"), NEEDS(PID, "pid"), NEEDS(OTHER_TID, "ptid")),
	RECORD(EXIT_RECORD, EXIT, NEEDS(TID, "tid"), NEEDS(PID, "pid")),
	RECORD(CGROUP_RECORD, CGROUP, NEEDS(NUMBER, "id"), NEEDS(NAME, "path")),
	RECORD(LOSS, LOSS),
};

/* Where @p name is among the alternatives, as an offset; -1 if it is not. */
static ptrdiff_t find_alternative(const char *names, const char *name)
{
	size_t length = strlen(name);

	for (const char *at = names;; at++) {
		const char *end = strchrnul(at, '|');

		if ((size_t)(end - at) == length && !memcmp(at, name, length))
			return at - names;
		if (!*(at = end))
			return -1;
	}
}

static bool suits(enum wkl_part part, const struct wkl_field *field)
{
	switch (part) {
	case WKL_PART_COMM:
	case WKL_PART_OTHER_COMM:
	case WKL_PART_NAME:
		return field->kind == WKL_FIELD_TEXT;
	case WKL_PART_ADDRESS:
	case WKL_PART_ADDRESS_6:
		return field->kind == WKL_FIELD_ARRAY;
	case WKL_PART_STATE:
		return field->kind == WKL_FIELD_TEXT || field->kind == WKL_FIELD_INTEGER;
	default:
		return field->kind == WKL_FIELD_INTEGER;
	}
}

static struct wkl_field *find_field(const struct wkl_event_type *type,
				    const struct spelling *spelling)
{
	struct wkl_field *best = NULL;
	ptrdiff_t best_place = PTRDIFF_MAX;

	WKL_FOR_EACH (field, &type->fields) {
		ptrdiff_t place = find_alternative(spelling->names, field->name);

		if (place >= 0 && place < best_place && suits(spelling->part, field)) {
			best = field;
			best_place = place;
		}
	}
	return best;
}

static bool fill_parts(struct wkl_meaning *meaning, const struct entry *entry,
		       const struct wkl_event_type *type)
{
	*meaning = (struct wkl_meaning){ .kind = entry->kind };
	for (const struct spelling *part = entry->parts;
	     part < entry->parts + MAX_PARTS && part->names; part++)
		if (!(meaning->parts[part->part] = find_field(type, part)) && part->needed)
			return false;
	return true;
}

struct wkl_meaning wkl_meaning_of(const struct wkl_event_type *type)
{
	static const struct spelling current = MAY_HAVE(CURRENT_TID, "common_pid");
	static const char vector_prefix[] = "x86_irq_vectors_";
	const char *name = wkl_event_type_short_name(type);
	struct wkl_meaning meaning = { 0 };
	bool known = false;

	if (g_str_has_prefix(name, vector_prefix))
		name += strlen(vector_prefix);
	for (size_t i = 0;
	     i < G_N_ELEMENTS(entries) && !known && type->recorded && !type->user_space; i++)
		if (entries[i].role == type->role &&
		    (!entries[i].names || find_alternative(entries[i].names, name) >= 0))
			known = fill_parts(&meaning, &entries[i], type);
	if (!known)
		meaning = (struct wkl_meaning){ 0 };
	meaning.parts[WKL_PART_CURRENT_TID] = find_field(type, &current);
	return meaning;
}

void wkl_meaning_subscribe(const struct wkl_meaning *meaning, struct wkl_event_type *type)
{
	wkl_event_type_subscribe(type, meaning->kind == WKL_MEANS_SUSPEND ? WKL_SUBSCRIBE_EVERYTHING
									  : WKL_SUBSCRIBE_EVENTS);
	for (size_t i = 0; i < WKL_PART_COUNT; i++)
		if (meaning->parts[i])
			meaning->parts[i]->subscribed = true;
}

void wkl_meaning_note_offsets(struct wkl_meaning *meaning)
{
	enum {
		WAKE = 1 << WKL_PART_TID | 1 << WKL_PART_CPU
	};
	static const unsigned numbers[WKL_MEANS_MIGRATION + 1] = {
		[WKL_MEANS_SWITCH] = 1 << WKL_PART_TID | 1 << WKL_PART_OTHER_TID |
				     1 << WKL_PART_STATE | 1 << WKL_PART_PRIORITY |
				     1 << WKL_PART_OTHER_PRIORITY,
		[WKL_MEANS_WAKING] = WAKE,
		[WKL_MEANS_WAKEUP] = WAKE,
		[WKL_MEANS_WAKEUP_NEW] = WAKE,
		[WKL_MEANS_MIGRATION] = WAKE | 1 << WKL_PART_OTHER_CPU,
	};

	meaning->direct = meaning->kind < G_N_ELEMENTS(numbers);
	for (size_t i = 0; i < WKL_PART_COUNT && meaning->direct; i++) {
		const struct wkl_field *field = meaning->parts[i];

		if (!(numbers[meaning->kind] >> i & 1))
			continue;
		meaning->direct = field && field->kind == WKL_FIELD_INTEGER &&
				  field->size >= sizeof(uint32_t) && !field->swap && !field->guard;
		if (meaning->direct)
			meaning->offsets[i] =
				field->offset +
				(WKL_HOST_IS_BIG_ENDIAN ? field->size - sizeof(uint32_t) : 0);
	}
}

struct wkl_field *wkl_marker_field(const struct wkl_event_type *type)
{
	const char *name = wkl_event_type_short_name(type);
	bool is_marker = !strcmp(name, "print") || !strcmp(name, "tracing_mark_write");

	return is_marker ? wkl_event_type_field_as(type, "buf", WKL_FIELD_TEXT) : NULL;
}

uint64_t wkl_recorded_kinds(const struct wkl_source *source)
{
	uint64_t kinds = 0;

	WKL_FOR_EACH (type, &source->types)
		if ((*type)->recorded)
			kinds |= UINT64_C(1) << wkl_meaning_of(*type).kind;
	return kinds & ~WKL_KIND(NOTHING);
}
