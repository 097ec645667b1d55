/**
 * @file
 * A `perf_event_attr` of any size and byte order, and where it puts the fields of its records.
 */
#pragma once

#include "event/event.h"

#include <linux/perf_event.h>

#define WKL_PERF_FIELDS_UP_TO_PAYLOAD \
	(((uint64_t)PERF_SAMPLE_BRANCH_STACK - 1) | PERF_SAMPLE_IDENTIFIER)

struct wkl_perf_attr {
	/* Offsets from a sample's start; 0 for a field that it lacks. */
	uint8_t tid_at, time_at, cpu_at;
	/** Where the fields of fixed size end. */
	uint8_t fixed_end;
	/** RAW comes right after them, so that the payload is found without walking the sample. */
	bool raw_follows;
	/* Offsets back from the end of any other record. */
	uint8_t trailer_tid_at, trailer_time_at, trailer_cpu_at, trailer_size;

	/* Copied from the event type, to be at hand in the decoding loop. */
	uint8_t subscription;
	uint16_t event_type;
	uint32_t payload_size;
	/** 1 + the offset of `common_flags`, or 0. */
	uint32_t flags_at;

	uint32_t type;
	uint64_t config, period, sample_type, read_format, branch_sample_type;
	uint64_t regs_user;
	uint8_t user_register_count, interrupt_register_count;
	/** For a switch that has them: 1 + each argument's place among the user's registers. */
	uint8_t argument_places[WKL_CALL_ARGUMENTS];
	int32_t clockid;
	/** As in struct wkl_counter_setup. */
	uint8_t excludes;
	uint16_t after_leader;
	bool inherit, enable_on_exec, use_clockid, context_switch, write_backward;
	bool has_ids;
	/** It leads a group, and so does another attribute of the same tracepoint. */
	bool leads_twin_group;
	/** The payload holds the thread, period and stack, as in `perf record --off-cpu`. */
	bool is_off_cpu;
	/** NULL until the file gives one. */
	char *name;
};

/** Reads an attribute that fills @p bytes. Fields that a short one lacks are zero. */
struct wkl_perf_attr wkl_perf_attr_read(struct wkl_cursor bytes);

/** Where the event id is, as offsets like the attribute's own. */
uint8_t wkl_perf_attr_sample_id_at(const struct wkl_perf_attr *attr);
uint8_t wkl_perf_attr_trailer_id_at(const struct wkl_perf_attr *attr);

/** The registers that pass a 64-bit system call's first arguments. */
struct wkl_argument_registers {
	/** As uname gives it. */
	const char *architecture;
	/** As perf's options and as the kernel call them. */
	const char *names;
	uint8_t numbers[WKL_CALL_ARGUMENTS];
};

/** NULL for an architecture that is not known. */
const struct wkl_argument_registers *wkl_argument_registers(const char *architecture);
/** Sets `argument_places`, if the attribute has those registers of that architecture. */
void wkl_perf_attr_find_arguments(struct wkl_perf_attr *attr, const char *architecture);

/** A name made from the type and configuration, for a file that gives none. */
char *wkl_perf_attr_default_name(const struct wkl_perf_attr *attr);

static inline bool wkl_perf_attr_is_bpf_output(const struct wkl_perf_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT;
}

/** perf adds a dummy event on its own, only to get names and maps. */
static inline bool wkl_perf_attr_is_tracking(const struct wkl_perf_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY &&
	       !attr->context_switch;
}
