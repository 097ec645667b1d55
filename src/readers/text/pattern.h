/**
 * @file
 * Reads the payloads of known events back into the kernel's fields.
 *
 * An event has a pattern for each way that it has been printed, and all fill the same slots of a
 * flat record. A name may hold anything, even the text that follows it, so a pattern tries each
 * place where the name could end until the rest of the line fits.
 */
#pragma once

#include "event/event.h"

#define WKL_MAX_SLOTS 16
/** A record needs this much room after its text, for addresses. */
#define WKL_ADDRESS_ROOM 64

/**
 * One way to print an event. In the format, a conversion stands for the next of the fields:
 *
 *     %d, %u decimal     %x hexadecimal      %r signed hexadecimal
 *     %p pointer, absent if it is hidden     %e number or constant, such as TCP_CLOSE
 *     %w word            %_ word of no field %a number, or else a word
 *     %s thread's name   %f file's name      %t the rest of the line
 *     %D major,minor     %4, %6 IP address   %A address:port, which fills two fields
 */
struct wkl_spelling {
	const char *event, *format, *fields;
};

/** Ends with an empty entry. An event's spellings are adjacent. */
extern const struct wkl_spelling wkl_spellings[];

/** The patterns of one event. */
struct wkl_grammar {
	const char *event;
	struct wkl_pattern *patterns;
	unsigned pattern_count, slot_count;
	/** With the kinds that hold unless a slot is among wkl_match.words. */
	struct wkl_field slots[WKL_MAX_SLOTS];
};

/** From an event's name to its struct wkl_grammar. The caller frees it. */
GHashTable *wkl_grammars_new(void);
/** Takes a type's name, with or without perf's "system:". NULL if the event is not known. */
const struct wkl_grammar *wkl_grammars_find(GHashTable *grammars, const char *type_name);

/** A record being filled. A slot is an integer, or the offset and length of a text or an array. */
struct wkl_match {
	const char *start, *end;
	/** This many spaces before `start` belong to the payload if it starts with a name. */
	size_t indent;
	/** The record, or NULL to only test. `start` is, or will be, copied to `text_offset`. */
	uint8_t *record;
	uint32_t text_offset;
	uint64_t *slots;
	/** The pattern to try first; then the one that fitted. */
	unsigned pattern;
	/** Sets of slots. A %a in `words` on entry is read as a word even if it is a number. */
	uint32_t filled, words;
	/** What the pattern left over, up to `end`. */
	const char *rest;
	/* The matcher's own. */
	uint32_t address_size, longest_comm;
};

bool wkl_grammar_match(const struct wkl_grammar *grammar, struct wkl_match *match);
/** The set of slots that a pattern has. */
uint32_t wkl_grammar_slots_of(const struct wkl_grammar *grammar, unsigned pattern);

WKL_HOT uint64_t wkl_span_slot(uint32_t offset, uint32_t size)
{
	return WKL_HOST_IS_BIG_ENDIAN ? (uint64_t)offset << 32 | size
				      : (uint64_t)size << 32 | offset;
}
