/**
 * @file
 * The matcher's own state, shared by its parts: bind.c finds the rules' events and fields in a
 * trace, conditions.c tests events, matcher.c pairs them, markers.c reads trace_marker lines,
 * connections.h finds requests, and verdict.c says how each rule fared.
 */
#pragma once

#include "base/map.h"
#include "base/number.h"
#include "rules/connections.h"
#include "rules/parse.h"
#include "rules/pending.h"

enum wkl_operand_kind {
	WKL_OPERAND_NONE,
	WKL_OPERAND_FIELD,
	/** A key=value of a marker. */
	WKL_OPERAND_MARKER,
	/* $tid, $pid, $comm and $cpu */
	WKL_OPERAND_TID,
	WKL_OPERAND_PID,
	WKL_OPERAND_COMM,
	WKL_OPERAND_CPU,
};

/** A field's name, resolved for one type of event. */
struct wkl_operand {
	enum wkl_operand_kind kind;
	const struct wkl_field *field;
	const char *key;
	size_t key_size;
};

/** One side of one rule, for one type of event. */
struct wkl_binding {
	uint32_t rule;
	unsigned side;
	/** For markers: the name that they must have. */
	const char *marker;
	/** By condition. */
	struct wkl_operand *operands;
	/** By end; a pair's side has only its own. */
	struct wkl_operand objects[2];
};

struct wkl_bound_type {
	/** A rule's second side comes before its first, so that no event matches itself. */
	WKL_ARRAY(struct wkl_binding) bindings;
	/** The text of a marker. */
	const struct wkl_field *marker;
	bool wanted;
	/** It bears on TCP connections. */
	bool of_sockets;
	/** Its rules need the names and threads that the event itself tells the model of. */
	bool after_step;
	/** A cause or a span names it. */
	bool minds_interrupts;
	bool user_space;
	uint8_t host;
};

struct wkl_side_tally {
	/** Some type of event has its name. */
	bool has_type;
	uint64_t seen, accepted, matched;
	/** The furthest condition that an event failed at, and that event's value; NULL if none. */
	size_t failed_at;
	char *failed_value;
	bool has_failed;
	/** The fields of a marker that lacked that condition's. */
	char *failed_marker;
	/** Some event had the field that names this end's object; the fields of a marker that did
	 * not. */
	bool names_object;
	char *nameless_marker;
	/** The first accepted event's. */
	char *first_key;
};

struct wkl_rule_state {
	struct wkl_pending pending;
	struct wkl_side_tally sides[2];
	uint64_t matches, across_losses;
};

struct wkl_open_span {
	struct wkl_match_end begin;
	uint32_t name;
	/** 1 + the place of the span around it, or of the next free entry. */
	uint32_t outer;
};

/** The values that an S| marker waits with. The hash is their key. */
struct wkl_started_span {
	uint64_t hash, name;
};

static inline uint32_t wkl_started_span_name(const struct wkl_waiting *waiting)
{
	struct wkl_started_span span;

	memcpy(&span, waiting->bytes, sizeof(span));
	return (uint32_t)span.name;
}

struct wkl_host_state {
	/** Events of the kernel, and of programs, may have been lost up to these times. */
	int64_t lost_until[2];
	bool has_switches;
};

struct wkl_engine {
	struct wkl_matcher matcher;
	const struct wkl_rule *rules;
	size_t rule_count;
	const struct wkl_source *source;
	struct wkl_model *model;
	unsigned flags;
	WKL_ARRAY(struct wkl_bound_type) types;
	WKL_ARRAY(struct wkl_rule_state) states;
	size_t pending_memory;
	struct wkl_host_state hosts[WKL_MAX_HOSTS];

	/* Of the event at hand. */
	const struct wkl_event *event;
	/** The next three are set. Most events fail their conditions before that is needed. */
	bool asked_model;
	bool has_thread, in_interrupt;
	uint32_t thread;
	/** What follows a marker's name. */
	struct wkl_bytes marker_fields;
	struct wkl_rule_value captures[WKL_CAPTURE_SLOTS];
	/** The digits that patterns ran on, which their captures point into. */
	char digits[WKL_CAPTURE_SLOTS][WKL_NUMBER_ROOM];
	/** Holds the text of arrays and reals. */
	struct wkl_arena arena;
	struct wkl_packed_values packed;
	pcre2_match_data *groups;
	pcre2_match_context *limits;
	pcre2_jit_stack *stack;
	unsigned slow_matches;

	/** From the hash of what a text is made of to its index among the model's. */
	struct wkl_map texts;
	GString *scratch;

	/** The first few names of markers, for advice. */
	struct wkl_texts marker_names;
	struct wkl_map known_markers;
	bool has_markers;
	/** From a thread to 1 + the place of its innermost open span. */
	struct wkl_map innermost;
	WKL_ARRAY(struct wkl_open_span) open_spans;
	uint32_t free_span;
	/** S| markers that wait for their F|, by a hash of their host and text. */
	struct wkl_pending started;
	size_t started_memory;
	uint64_t unpaired_markers;

	struct wkl_connections connections;

	/** The first failure sticks. */
	struct wkl_error *error;
};

/* bind.c */
struct wkl_error *wkl_engine_bind(struct wkl_engine *engine, struct wkl_source *source);

/** The index of a text among the model's. */
uint32_t wkl_engine_text(struct wkl_engine *engine, const char *bytes, size_t size);
/** The event at hand, as the end of an edge at its own thread. */
struct wkl_match_end wkl_engine_own_end(struct wkl_engine *engine);

void wkl_engine_ask_model(struct wkl_engine *engine);

/** Whether the thread of the event at hand is known. It is then `thread`. */
WKL_HOT bool wkl_engine_has_thread(struct wkl_engine *engine)
{
	if (!engine->asked_model)
		wkl_engine_ask_model(engine);
	return engine->has_thread;
}

static inline void wkl_engine_check(struct wkl_engine *engine, bool allocated)
{
	if (G_UNLIKELY(!allocated))
		wkl_error_keep_first(&engine->error, wkl_error_no_memory());
}

/** Whether events like the one at @p end may have been lost since. */
WKL_HOT bool wkl_engine_lost_since(const struct wkl_engine *engine, struct wkl_match_end end)
{
	const struct wkl_bound_type *type = &engine->types.items[end.type];

	return end.time <= engine->hosts[type->host].lost_until[type->user_space];
}

/* markers.c */
/** Takes the event at hand. Returns its name, which is empty unless it is `name: key=value ...`. */
struct wkl_bytes wkl_marker_take(struct wkl_engine *engine, const struct wkl_field *text);
char *wkl_marker_copy_fields(const struct wkl_engine *engine);
/** Moves past the next key=value. False at the end. */
bool wkl_marker_next_field(struct wkl_bytes *rest, struct wkl_bytes *key, struct wkl_bytes *value);

/* verdict.c */
/** Fails if a rule names an event that the trace lacks, and that looks like a mistake. */
struct wkl_error *wkl_engine_check_events(const struct wkl_engine *engine);
