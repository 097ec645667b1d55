/**
 * @file
 * What a CTF trace says about itself, whether in CTF 1.8's language (TSDL) or CTF 2's JSON.
 *
 * Classes are shared wherever the metadata uses an alias, so they know nothing of their place:
 * layout.h gives each use its own node. Sizes and alignments are in bits unless said otherwise.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"

#define WKL_CTF_MAX_DEPTH 32
#define WKL_CTF_TOO_DEEP \
	"fields are nested more than " G_STRINGIFY(WKL_CTF_MAX_DEPTH) " deep, the limit"
#define WKL_CTF_MAX_ALIGNMENT (1 << 20)

enum wkl_ctf_kind {
	WKL_CTF_INTEGER,
	WKL_CTF_BOOLEAN,
	WKL_CTF_REAL,
	WKL_CTF_LEB128,
	/** Ends with a NUL. */
	WKL_CTF_STRING,
	/** These two take up `length` bytes, or as many as the field at `location` says. */
	WKL_CTF_TEXT,
	WKL_CTF_BLOB,
	/** Has that many of its one member. */
	WKL_CTF_ARRAY,
	WKL_CTF_STRUCT,
	/** The field at `location` selects one of the members. */
	WKL_CTF_VARIANT,
	/** A variant of one member, which need not be selected. */
	WKL_CTF_OPTIONAL,
};

enum wkl_ctf_byte_order {
	WKL_CTF_NATIVE,
	WKL_CTF_LITTLE_ENDIAN,
	WKL_CTF_BIG_ENDIAN,
};

/** The parts of a packet and of an event, in the order in which they are stored. */
enum wkl_ctf_scope {
	WKL_CTF_PACKET_HEADER,
	WKL_CTF_PACKET_CONTEXT,
	WKL_CTF_EVENT_HEADER,
	WKL_CTF_COMMON_CONTEXT,
	WKL_CTF_SPECIFIC_CONTEXT,
	WKL_CTF_PAYLOAD,
	WKL_CTF_SCOPE_COUNT,
};

/** What a field of the first three scopes means. */
enum wkl_ctf_role {
	WKL_CTF_MAGIC,
	WKL_CTF_UUID,
	WKL_CTF_STREAM_CLASS,
	WKL_CTF_STREAM_INSTANCE,
	WKL_CTF_TIME,
	WKL_CTF_END_TIME,
	WKL_CTF_CONTENT_SIZE,
	WKL_CTF_PACKET_SIZE,
	WKL_CTF_SEQUENCE,
	WKL_CTF_DISCARDED,
	WKL_CTF_CPU,
	WKL_CTF_EVENT_CLASS,
	WKL_CTF_ROLE_COUNT,
};

/** Signed bounds are sign-extended. */
struct wkl_ctf_range {
	uint64_t low, high;
	const char *label;
};

struct wkl_ctf_ranges {
	const struct wkl_ctf_range *items;
	size_t count;
};

static inline bool wkl_ctf_is_between(uint64_t value, uint64_t low, uint64_t high)
{
	// Wrapping makes this right for signed values too.
	return value - low <= high - low;
}

struct wkl_ctf_location {
	/** Names of members; NULL stands for the enclosing structure. */
	const char **path;
	size_t count;
	/** Without an origin, the path starts at the structure around the field that needs it. */
	bool has_origin;
	enum wkl_ctf_scope origin;
};

struct wkl_ctf_member {
	/** NULL for an array's element, and perhaps for an option. */
	const char *name;
	const struct wkl_ctf_class *class;
	/** What selects an option in CTF 2. In TSDL, the selector's label of the same name does. */
	struct wkl_ctf_ranges selected_by;
};

struct wkl_ctf_class {
	enum wkl_ctf_kind kind;
	enum wkl_ctf_byte_order byte_order;
	/** For a structure or an array, the least: members may need more. */
	uint32_t alignment;
	/** Of a number, or of one code unit of a text. */
	uint8_t bits;
	bool is_signed, hex, reversed;
	/** An integer that TSDL gives an encoding; an array of such bytes is a text. */
	bool is_character;
	/** The labels name ranges of bits, not of values. */
	bool is_bit_map;
	/** One bit for each enum wkl_ctf_role. */
	uint16_t roles;
	/** The clock that TSDL maps an integer to, or NULL. */
	const char *clock;
	struct wkl_ctf_ranges labels;
	uint64_t length;
	const struct wkl_ctf_location *location;
	const struct wkl_ctf_member *members;
	size_t member_count;
};

struct wkl_ctf_clock {
	const char *id, *name, *uuid;
	uint64_t frequency;
	__int128 offset_seconds, offset_cycles;
};

struct wkl_ctf_stream_class {
	uint64_t id;
	const char *clock;
	const struct wkl_ctf_class *packet_context, *event_header, *common_context;
};

struct wkl_ctf_event_class {
	uint64_t id, stream_id;
	bool has_stream_id;
	const char *name;
	const struct wkl_ctf_class *specific_context, *payload;
};

struct wkl_ctf_metadata {
	/** Holds the classes and the texts. */
	struct wkl_arena arena;
	bool is_json, big_endian, has_uuid;
	uint8_t uuid[16];
	const struct wkl_ctf_class *packet_header;
	/** Names to texts; numbers are in decimal. */
	GHashTable *environment;
	WKL_ARRAY(struct wkl_ctf_clock) clocks;
	WKL_ARRAY(struct wkl_ctf_stream_class) streams;
	WKL_ARRAY(struct wkl_ctf_event_class) events;
	/** The text ends in the middle of a declaration, which is left out. */
	bool cut;
};

struct wkl_ctf_metadata *wkl_ctf_metadata_new(void);
void wkl_ctf_metadata_free(struct wkl_ctf_metadata *metadata);
WKL_DEFINE_AUTO(wkl_ctf_metadata)

/** Copies into the arena and adds a NUL. NULL if memory ran out. */
void *wkl_ctf_metadata_keep(struct wkl_ctf_metadata *metadata, const void *bytes, size_t size);
/** A value of the environment, or NULL. */
const char *wkl_ctf_metadata_value(const struct wkl_ctf_metadata *metadata, const char *name);
/** Checks the alignment and size that a parser has read, and stores the size in the class. */
struct wkl_error *wkl_ctf_class_set_size(struct wkl_ctf_class *class, uint64_t bits);
struct wkl_error *wkl_ctf_class_set_alignment(struct wkl_ctf_class *class, uint64_t alignment);

struct wkl_error *wkl_ctf_parse_tsdl(struct wkl_ctf_metadata *metadata, const char *text);
struct wkl_error *wkl_ctf_parse_json(struct wkl_ctf_metadata *metadata, const char *text);
