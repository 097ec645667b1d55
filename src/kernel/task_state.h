/**
 * @file
 * What a switch's `prev_state` means, for any kernel since 2.6 and any tracer.
 *
 * The bits have moved several times. Where the trace has the event's print format, that lists
 * them. Otherwise they are inferred from the kernel's version and the values that occur.
 */
#pragma once

#include "event/event.h"

enum wkl_departure {
	WKL_LEAVES_RUNNABLE,
	WKL_LEAVES_SLEEPING,
	WKL_LEAVES_UNINTERRUPTIBLE,
	WKL_LEAVES_DEAD,
	/** Kernels that shift the states give one value to preemption and idle kernel threads. */
	WKL_LEAVES_RUNNABLE_OR_IDLE,
};

/** What a sample of a trace's switches showed. All zeros is no evidence. */
struct wkl_state_evidence {
	/** The OR of the values that are a single bit, and of the others. */
	uint64_t single_bits, combined_bits;
	/** Switches out of idle, and those among them with state 1, which idle never has. */
	uint64_t idle_switches, idle_sleeps;
};

void wkl_state_evidence_add(struct wkl_state_evidence *evidence, uint64_t value, bool from_idle);

#define WKL_COMMON_STATES 0x200

struct wkl_state_code {
	uint64_t preempted, dead, uninterruptible, no_load, sleeping;
	/** Linux 4.14 to 4.19 at first wrote each state one bit too high. */
	bool shifted;
	/** enum wkl_departure, for the values that nearly all switches have. */
	uint8_t common[WKL_COMMON_STATES];
};

/** Whether @p print_format, which may be NULL, says what the bits mean. */
bool wkl_state_format_is_complete(const char *print_format);

/** @p print_format and @p kernel_release may be NULL. @p letters: its states are letters. */
void wkl_state_code_init(struct wkl_state_code *code, const char *print_format,
			 const char *kernel_release, bool letters,
			 const struct wkl_state_evidence *evidence);

enum wkl_departure wkl_state_decode_rare(const struct wkl_state_code *code, uint64_t value);

WKL_HOT enum wkl_departure wkl_state_decode(const struct wkl_state_code *code, uint64_t value)
{
	return G_LIKELY(value < WKL_COMMON_STATES) ? code->common[value]
						   : wkl_state_decode_rare(code, value);
}

/** Gives letters such as "D|K" the bits that trace-cmd prints them for. */
uint64_t wkl_state_from_letters(struct wkl_bytes letters);

/** The value of a `prev_state` field, be it a number or letters. */
WKL_HOT uint64_t wkl_state_value(const struct wkl_field *field, const struct wkl_event *event)
{
	if (G_UNLIKELY(field->kind == WKL_FIELD_TEXT))
		return wkl_state_from_letters(wkl_field_bytes(field, event));
	return wkl_field_integer(field, event);
}
