/**
 * @file
 * What is missing from a trace, or odd about it: a code, a count and a subject. Readers and
 * trace/diagnose.c find these, graphs store them, and report/diagnostics.c has their words.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/** Saved graphs hold these numbers, so add new ones at the end. */
enum wkl_diagnostic_code {
	WKL_DIAGNOSTIC_DAMAGED,
	WKL_DIAGNOSTIC_FORMATS_MISSING,
	WKL_DIAGNOSTIC_FORMATS_NOT_LENT,
	WKL_DIAGNOSTIC_SWITCHES_UNREADABLE,
	WKL_DIAGNOSTIC_SWITCHES_EMPTY,
	WKL_DIAGNOSTIC_LOST,
	WKL_DIAGNOSTIC_LOST_AT_LEAST,
	WKL_DIAGNOSTIC_LOST_UNCOUNTED,
	WKL_DIAGNOSTIC_LOSSES_INFERRED,
	WKL_DIAGNOSTIC_LOSSES_UNMARKED,
	WKL_DIAGNOSTIC_CPUS_OVERWRITTEN,
	WKL_DIAGNOSTIC_CPUS_NOT_RECORDED,
	WKL_DIAGNOSTIC_SAMPLES_LOST,
	WKL_DIAGNOSTIC_FILTERED,
	WKL_DIAGNOSTIC_CONTRADICTIONS,
	WKL_DIAGNOSTIC_RECORDS_SKIPPED,
	WKL_DIAGNOSTIC_EVENTS_LATE,
	WKL_DIAGNOSTIC_RUNS_BROKEN,
	WKL_DIAGNOSTIC_RUNS_WITHOUT_START,
	WKL_DIAGNOSTIC_SUSPENDED,
	WKL_DIAGNOSTIC_CLOCKS_ASSUMED_EQUAL,
	WKL_DIAGNOSTIC_MESSAGES_EARLY,
	WKL_DIAGNOSTIC_DRIFT_UNCERTAIN,
	WKL_DIAGNOSTIC_CLOCK_UNSTEADY,
	WKL_DIAGNOSTIC_MESSAGES_ONE_WAY,
	WKL_DIAGNOSTIC_HOST_UNLINKED,
	WKL_DIAGNOSTIC_FORMATS_BORROWED,
	WKL_DIAGNOSTIC_LINES_SKIPPED,
	WKL_DIAGNOSTIC_STRAY_FILE,
	WKL_DIAGNOSTIC_INSTANCES_OVERLAP,
	WKL_DIAGNOSTIC_INSTANCE_CLOCKS_DIFFER,
	WKL_DIAGNOSTIC_CLOCK_IN_TICKS,
	WKL_DIAGNOSTIC_TEXT_IN_TICKS,
	WKL_DIAGNOSTIC_CLOCK_OFFSET_IGNORED,
	WKL_DIAGNOSTIC_HOST_ASSUMED,
	WKL_DIAGNOSTIC_HOST_LACKS_SWITCHES,
	WKL_DIAGNOSTIC_HOST_LACKS_WAKEUPS,
	WKL_DIAGNOSTIC_HOST_LACKS_INTERRUPTS,
	WKL_DIAGNOSTIC_STATES_SHIFTED,
	WKL_DIAGNOSTIC_RULE_OUTCOME,
	/* The sentences that graphs of versions 1 and 2 hold. */
	WKL_DIAGNOSTIC_SAVED_WARNING,
	WKL_DIAGNOSTIC_SAVED_NOTE,
	WKL_DIAGNOSTIC_SAVED_NOTE_ON_TRACE,
	WKL_DIAGNOSTIC_ADDENDUM_UNUSABLE,
	WKL_DIAGNOSTIC_PACKETS_SKIPPED,
	WKL_DIAGNOSTIC_MACHINES_SKIPPED,
	WKL_DIAGNOSTIC_SESSIONS_OVERLAP,
	WKL_DIAGNOSTIC_RECORDINGS_JOINED,
	WKL_DIAGNOSTIC_FIELDS_SKIPPED,
	WKL_DIAGNOSTIC_CODE_COUNT,
};

#define WKL_DIAGNOSTIC_DETAILS 3

/** Its code says what each field means. Any text may be NULL. */
struct wkl_diagnostic {
	enum wkl_diagnostic_code code;
	/** How many things it stands for; and a second number, such as a line or a duration. */
	uint64_t count, amount;
	/** The path of the trace that it is about, if that is one of several. */
	const char *trace;
	/** The file, host, clock or event that it is about. */
	const char *subject;
	const char *details[WKL_DIAGNOSTIC_DETAILS];
};

/** An array of struct wkl_diagnostic, which owns their texts. */
GArray *wkl_diagnostics_new(void);
/** Copies the texts. One with a count of 0 is left out. */
void wkl_diagnostics_add(GArray *diagnostics, struct wkl_diagnostic diagnostic);

/** Such as WKL_DIAGNOSE(list, STRAY_FILE, 1, .subject = name). */
#define WKL_DIAGNOSE(diagnostics, name, how_many, ...)                                           \
	wkl_diagnostics_add(diagnostics, (struct wkl_diagnostic){ .code = WKL_DIAGNOSTIC_##name, \
								  .count = (how_many),           \
								  __VA_ARGS__ })

static inline struct wkl_diagnostic *wkl_diagnostic_at(const GArray *diagnostics, size_t index)
{
	return &g_array_index(diagnostics, struct wkl_diagnostic, index);
}
