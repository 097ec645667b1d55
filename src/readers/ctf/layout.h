/**
 * @file
 * Metadata, compiled for decoding.
 *
 * Each use of a class becomes a node that knows its alignment, its size if that is fixed, and the
 * node that gives its length or selects its option. A walk steps over a fixed node at once, unless
 * it has an interest in something inside. Sizes and alignments are in bits.
 */
#pragma once

#include "base/map.h"
#include "event/event.h"
#include "readers/ctf/metadata.h"

#define WKL_CTF_MAX_EVENT_MEBIBYTES 16
#define WKL_CTF_MAX_EVENT_BYTES ((uint64_t)WKL_CTF_MAX_EVENT_MEBIBYTES << 20)
#define WKL_CTF_NANOSECONDS 1000000000

/** Why a walk looks into a node. A node has all the interests of those inside it. */
enum wkl_ctf_interest {
	/** It has a role, or other nodes depend on its value. */
	WKL_CTF_NEEDED = 1,
	/** It goes into the event's flat record. */
	WKL_CTF_STORED = 2,
	/** Every node has this one. */
	WKL_CTF_DESCRIBED = 4,
};

struct wkl_ctf_choice {
	uint64_t low, high;
	const struct wkl_ctf_node *option;
};

struct wkl_ctf_node {
	const struct wkl_ctf_class *class;
	struct wkl_ctf_node *parent, *children;
	/** Holds the length or the selector; NULL if neither is needed. */
	const struct wkl_ctf_node *source;
	const struct wkl_ctf_choice *choices;
	/** As the user sees it; NULL for an element or an unnamed option. */
	const char *name;
	/** NULL unless consumers can read it. */
	struct wkl_field *field;
	/** If `fixed`. */
	uint64_t bits;
	uint32_t child_count, choice_count, alignment;
	/** Where a walk keeps an integer's value. */
	uint32_t slot;
	/** For an option with stored fields: their wkl_field.guard. */
	uint32_t guard;
	uint16_t roles;
	uint8_t kind, interest;
	bool fixed, big_endian;
};

/** The fields that fill in struct wkl_event. */
enum wkl_ctf_identity {
	WKL_CTF_EVENT_TID,
	WKL_CTF_EVENT_PID,
	WKL_CTF_EVENT_CPU,
	WKL_CTF_EVENT_FLAGS,
	WKL_CTF_IDENTITY_COUNT,
};

struct wkl_ctf_event {
	/** A structure of the contexts and the payload. */
	struct wkl_ctf_node body;
	const struct wkl_ctf_event_class *class;
	const struct wkl_ctf_node *payload;
	uint32_t slot_count;
	/** How many slots of the packet and the header the body may depend on. */
	uint32_t outer_slots;

	/* fields.h fills in the rest. */
	struct wkl_event_type *type;
	uint16_t type_index;
	/** The fields are read where they lie in the packet, so there is no flat record. */
	bool direct;
	bool has_identity;
	const struct wkl_field *identity[WKL_CTF_IDENTITY_COUNT];
};

struct wkl_ctf_step {
	const struct wkl_ctf_event *event;
	/** Of the header and a direct body; 0 if the body must be walked. */
	uint64_t bits;
};

/** An event header whose usual form is an id and a time within one 64-bit word. */
struct wkl_ctf_short_header {
	/** By id. There are none if the header has no such form. */
	struct wkl_ctf_step *steps;
	/** The same steps in bytes, which are quicker to index; 0 for any that does not fit. */
	uint16_t *strides;
	uint32_t step_count;
	uint8_t bits, id_shift, time_shift;
	bool swap;
	uint64_t id_mask, time_mask;
};

/** LTTng's other form of it: the short id is `mark`, and then come a whole id and a whole time. */
struct wkl_ctf_long_header {
	uint64_t mark;
	/** In bytes. The size is 0 if the header has no such form. */
	uint8_t id_offset, time_offset, size;
};

struct wkl_ctf_stream {
	const struct wkl_ctf_stream_class *class;
	/** Either may be NULL. */
	struct wkl_ctf_node *packet_context, *event_header;
	struct wkl_ctf_short_header short_header;
	struct wkl_ctf_long_header long_header;
	/** From an id to 1 + its index in wkl_ctf_layout.events. */
	struct wkl_map events;
	/** For a header without an id, which goes with a single event class. */
	uint64_t last_event_id;
	/** Slots up to the end of the packet context, and of the event header. */
	uint32_t packet_slots, header_slots;
	/** Of its largest event body that has a fixed size. */
	uint64_t largest_fixed_body;
	/** Events depend on values in the packet's header or context. */
	bool needs_packet_slots;
	/** A body depends on a value in the event header. */
	bool needs_header_slots;
	/** Events may name their own CPU. */
	bool has_event_cpu;
	/** Packets or events have timestamps. */
	bool has_time;

	/** NULL if the metadata declares none; it then counts nanoseconds. */
	const struct wkl_ctf_clock *clock;
	/* clocks.h fills in the rest. */
	uint64_t frequency;
	int64_t offset;
	/** The latest value of the clock whose time is within WKL_MAX_TIME. */
	uint64_t max_cycles;
};

struct wkl_ctf_layout {
	struct wkl_ctf_metadata *metadata;
	/** May be NULL. */
	struct wkl_ctf_node *packet_header;
	WKL_ARRAY(struct wkl_ctf_stream) streams;
	/** From an id to 1 + its index in `streams`. */
	struct wkl_map stream_ids;
	WKL_ARRAY(struct wkl_ctf_event) events;
	/** The most that any walk needs. */
	uint32_t slot_count;
	bool is_lttng, is_perf, user_space;
	/** Before 2.11. */
	bool is_old_lttng;
};

/**
 * Takes @p metadata, even on failure. @p nodes_left is shared by all the metadata of a recording:
 * aliases of aliases can make a short text describe any number of fields.
 */
struct wkl_error *wkl_ctf_layout_new(struct wkl_ctf_metadata *metadata, size_t *nodes_left,
				     struct wkl_ctf_layout **layout);
void wkl_ctf_layout_free(struct wkl_ctf_layout *layout);
WKL_DEFINE_AUTO(wkl_ctf_layout)

#define WKL_CTF_MAX_NODES 1000000

/** The stream class of this id, or NULL. */
struct wkl_ctf_stream *wkl_ctf_layout_stream(const struct wkl_ctf_layout *layout, uint64_t id);

static inline uint64_t wkl_ctf_align(uint64_t position, uint64_t alignment)
{
	return (position + alignment - 1) & -alignment;
}

/** Ones in the low @p bits, of which there are 1 to 64. */
static inline uint64_t wkl_ctf_mask(unsigned bits)
{
	return UINT64_MAX >> (-bits & 63);
}

/** The size of @p count fixed elements, or UINT64_MAX if that overflows. */
static inline uint64_t wkl_ctf_array_bits(const struct wkl_ctf_node *element, uint64_t count)
{
	uint64_t stride = wkl_ctf_align(element->bits, element->alignment), bits;

	if (!count)
		return 0;
	if (__builtin_mul_overflow(count - 1, stride, &bits) ||
	    __builtin_add_overflow(bits, element->bits, &bits))
		return UINT64_MAX;
	return bits;
}

/** Gives @p node and all around it this interest. */
static inline void wkl_ctf_node_want(struct wkl_ctf_node *node, enum wkl_ctf_interest interest)
{
	for (; node; node = node->parent)
		node->interest |= interest;
}
