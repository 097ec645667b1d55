#include "report/diagnostics.h"

#include "base/number.h"
#include "readers/text/foreign.h"

#include <inttypes.h>

enum severity {
	SEVERITY_WARNING,
	SEVERITY_NOTE,
	/** A note that only matters to commands that follow the scheduler. */
	SEVERITY_SCHEDULING,
};

#define LARGER_BUFFER " place{|s} (a larger buffer avoids that)"
#define SEEM_LOST "events seem to be lost in {count} place{|s}, where switches are missing"
#define RUNS_LEFT_OUT "{count} {run is|runs are} left out because a switch is missing"
#define IN_TICKS "counts ticks, and each is shown as a nanosecond. For real times, "
#define NOT_FITTED(cause)                                                                         \
	"the clock of {subject} is not fitted (" cause "), so its times stay as recorded and no " \
	"packet, cause or span links it to another host"
#define WORDING(code, severity, text) [WKL_DIAGNOSTIC_##code] = { SEVERITY_##severity, #code, text }
#define WARNING(code, text) WORDING(code, WARNING, text)
#define NOTE(code, text) WORDING(code, NOTE, text)
#define SCHEDULING_NOTE(code, text) WORDING(code, SCHEDULING, text)

/*
 * Braces hold a field of the diagnostic: {1} is its first detail, and {duration} its amount as a
 * time. {one|many} goes by the last number.
 */
static const struct wording {
	enum severity severity;
	const char *name, *text;
} wordings[WKL_DIAGNOSTIC_CODE_COUNT] = {
	WARNING(DAMAGED, "{1}"),
	WARNING(FORMATS_MISSING,
		"its tracepoint formats are missing; take them from a whole trace of the same "
		"kernel with --formats-from OTHER_TRACE"),
	WARNING(FORMATS_NOT_LENT,
		"the formats of {count} of its tracepoints are in neither it nor {subject}; give "
		"--formats-from a trace with the same events from the same kernel"),
	WARNING(SWITCHES_UNREADABLE,
		"its sched_switch lines are cut short or have an unknown layout; give the binary "
		"trace, or its text as it was printed"),
	WARNING(SWITCHES_EMPTY,
		"its sched_switch lines have no fields, as in perf script text without the trace "
		"column" WKL_PRINT_ALL_COLUMNS),
	WARNING(LOST, "the recorder lost {count} event{|s} in {amount}" LARGER_BUFFER),
	WARNING(LOST_AT_LEAST,
		"the recorder lost at least {count} event{|s} in {amount}" LARGER_BUFFER),
	WARNING(LOST_UNCOUNTED, "the recorder lost events in {count}" LARGER_BUFFER),
	WARNING(LOSSES_INFERRED, SEEM_LOST),
	WARNING(LOSSES_UNMARKED, SEEM_LOST " (perf script --show-lost-events marks losses)"),
	WARNING(CPUS_OVERWRITTEN,
		"the buffers overwrite their oldest events, so {count} CPU{|s} may lack the start"),
	WARNING(CPUS_NOT_RECORDED, "{count} of the CPUs {was|were} not recorded"),
	WARNING(SAMPLES_LOST, "the hardware lost {count} sample{|s}"),
	WARNING(FILTERED,
		"it seems to be filtered to {count} thread{|s}, so the others are unknown"),
	WARNING(CONTRADICTIONS,
		"events contradict each other {count} time{|s}, so some are missing and what they "
		"concern is unknown"),
	WARNING(RECORDS_SKIPPED, "{count} record{|s} could not be decoded (the first: {1})"),
	WARNING(EVENTS_LATE, "{count} event{|s} came later than the trace's own index allows"),
	WARNING(RUNS_BROKEN, RUNS_LEFT_OUT),
	WARNING(RUNS_WITHOUT_START,
		RUNS_LEFT_OUT " (a recording of single tasks has only their switches out: record "
			      "with -a, or with --switch-events)"),
	WARNING(SUSPENDED,
		"the machine was suspended for {duration}, in which threads count as sleeping"),
	WARNING(CLOCKS_ASSUMED_EQUAL,
		"{1} (clock: {2}) and {subject} (clock: {3}) are taken to count the same time, "
		"which may be wrong (record both on the monotonic clock)"),
	WARNING(MESSAGES_EARLY,
		"{subject} still receives {count} of its messages before they were sent, and paths "
		"do not follow those"),
	WARNING(DRIFT_UNCERTAIN,
		"the messages hardly show how the clock of {subject} drifts, so its times may be "
		"wrong by {duration}"),
	WARNING(CLOCK_UNSTEADY,
		NOT_FITTED("no steady clock puts its {amount} messages with {1} in order; a clock "
			   "may have been set meanwhile")),
	WARNING(MESSAGES_ONE_WAY, NOT_FITTED("its messages with {1} do not go both ways in turn")),
	WARNING(HOST_UNLINKED,
		NOT_FITTED("no message links it to {1}: record TCP packets with LTTng or "
			   "sock:inet_sock_set_state with perf, or give --rules that match")),
	NOTE(FORMATS_BORROWED, "{trace} has no tracepoint formats; using those of {subject}"),
	NOTE(ADDENDUM_UNUSABLE,
	     "{trace} has all its events, but its names and snapshot are left out: its addendum "
	     "{1}"),
	NOTE(LINES_SKIPPED,
	     "{count} {line was|lines were} not understood and left out. The first is line "
	     "{amount}: {1}"),
	NOTE(STRAY_FILE, "{subject} is not a stream of this trace, and is left out."),
	NOTE(PACKETS_SKIPPED, "These packets of {trace} are not read: {1}."),
	NOTE(FIELDS_SKIPPED, "Only the first {amount} fields are read of {count} kind{|s} of event "
			     "in {trace}{:|, such as} {subject}."),
	WARNING(MACHINES_SKIPPED,
		"it has events of several machines, and only those of {subject} are read"),
	NOTE(SESSIONS_OVERLAP,
	     "Several sessions recorded the same events into {trace}. Each event counts once."),
	NOTE(RECORDINGS_JOINED,
	     "{trace} holds one recording after another. The events between them count as lost."),
	NOTE(INSTANCES_OVERLAP,
	     "Several instances recorded the same events. Analyses use the fullest copy and "
	     "ignore those named like {subject}."),
	NOTE(INSTANCE_CLOCKS_DIFFER,
	     "Its instances use different clocks, {subject} and {1}, so their events may be out "
	     "of order."),
	NOTE(CLOCK_IN_TICKS, "Its clock, {subject}, " IN_TICKS "record with -C mono."),
	NOTE(TEXT_IN_TICKS, "Its clock " IN_TICKS "set trace_clock to mono."),
	NOTE(CLOCK_OFFSET_IGNORED,
	     "The clock's offset is too large to be a date, so times do not include its "
	     "seconds."),
	NOTE(HOST_ASSUMED,
	     "{trace} counts as a host of its own, called {subject}; if all the traces are from "
	     "one machine, add --same-host"),
	SCHEDULING_NOTE(HOST_LACKS_SWITCHES,
			"{trace} has no sched_switch events, so what its threads did is not known"),
	SCHEDULING_NOTE(
		HOST_LACKS_WAKEUPS,
		"{trace} has no wakeup events, so its waits for a CPU count as sleep, and its "
		"wakers are not known"),
	SCHEDULING_NOTE(HOST_LACKS_INTERRUPTS,
			"{trace} has no sign of interrupt context, so its wakers are uncertain"),
	SCHEDULING_NOTE(
		STATES_SHIFTED,
		"{trace}: its task states are shifted by one (the idle task seems to sleep), as "
		"some kernels from 4.14 to 4.19 wrote them; they are corrected"),
	NOTE(RULE_OUTCOME, "{1}"),
	WARNING(SAVED_WARNING, "{1}"),
	NOTE(SAVED_NOTE, "{1}"),
	NOTE(SAVED_NOTE_ON_TRACE, "{trace}{1}"),
};

static const char *text_of(const struct wkl_diagnostic *diagnostic, const char *field,
			   const char *name)
{
	if (g_str_equal(field, "trace"))
		return diagnostic->trace ?: name;
	return g_str_equal(field, "subject") ? diagnostic->subject
					     : diagnostic->details[*field - '1'];
}

static char *words_for(const struct wkl_diagnostic *diagnostic, const char *name)
{
	g_auto(GStrv) pieces = g_strsplit_set(wordings[diagnostic->code].text, "{}", -1);
	GString *words = g_string_new(pieces[0]);
	uint64_t number = 0;

	for (char **piece = pieces + 1; *piece; piece += 2) {
		const char *field = *piece, *bar = strchr(field, '|');

		if (bar && number == 1)
			g_string_append_len(words, field, bar - field);
		else if (bar)
			g_string_append(words, bar + 1);
		else if (g_str_equal(field, "count"))
			g_string_append_printf(words, "%" PRIu64, number = diagnostic->count);
		else if (g_str_equal(field, "amount"))
			g_string_append_printf(words, "%" PRIu64, number = diagnostic->amount);
		else if (g_str_equal(field, "duration"))
			g_string_append(words, wkl_duration_words(diagnostic->amount).text);
		else
			g_string_append(words, text_of(diagnostic, field, name) ?: "not known");
		g_string_append(words, piece[1]);
	}
	return g_string_free(words, FALSE);
}

char *wkl_diagnostics_warning(const GArray *diagnostics)
{
	GString *words = g_string_new(NULL);
	const char *trace = NULL;

	for (guint i = 0; i < diagnostics->len; i++) {
		const struct wkl_diagnostic *diagnostic = wkl_diagnostic_at(diagnostics, i);

		if (wordings[diagnostic->code].severity != SEVERITY_WARNING)
			continue;

		g_autofree char *clause = words_for(diagnostic, NULL);

		if (words->len)
			g_string_append(words, "; ");
		if (diagnostic->trace && g_strcmp0(diagnostic->trace, trace))
			g_string_append_printf(words, "%s: ", diagnostic->trace);
		trace = diagnostic->trace;
		g_string_append(words, clause);
	}
	return g_string_free(words, !words->len);
}

char *wkl_trace_warning(const struct wkl_trace *trace)
{
	g_autoptr(GArray) diagnostics = wkl_trace_diagnose(trace);

	return wkl_diagnostics_warning(diagnostics);
}

GStrv wkl_diagnostics_notes(const GArray *diagnostics, const char *name, bool of_scheduling)
{
	GPtrArray *notes = g_ptr_array_new();

	for (guint i = 0; i < diagnostics->len; i++) {
		const struct wkl_diagnostic *diagnostic = wkl_diagnostic_at(diagnostics, i);
		enum severity severity = wordings[diagnostic->code].severity;

		if (severity == SEVERITY_NOTE || (severity == SEVERITY_SCHEDULING && of_scheduling))
			g_ptr_array_add(notes, words_for(diagnostic, name));
	}
	g_ptr_array_add(notes, NULL);
	return (GStrv)g_ptr_array_free(notes, FALSE);
}

struct wkl_error *wkl_diagnostics_write(const GArray *diagnostics, const char *name,
					struct wkl_sink *sink)
{
	static const struct wkl_column columns[] = {
		{ "trace", "Trace", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "severity", "Severity", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "code", "Code", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "count", "Count", WKL_COLUMN_INTEGER },
		{ "subject", NULL, WKL_COLUMN_TEXT },
		{ "message", "Message", WKL_COLUMN_TEXT, .left_aligned = true },
	};

	WKL_TRY(WKL_SINK_BEGIN(sink, "diagnostics", columns));
	for (guint i = 0; i < diagnostics->len; i++) {
		const struct wkl_diagnostic *diagnostic = wkl_diagnostic_at(diagnostics, i);
		const struct wording *wording = &wordings[diagnostic->code];
		g_autofree char *code = g_ascii_strdown(wording->name, -1);
		g_autofree char *message = words_for(diagnostic, name);
		union wkl_cell *cell = wkl_sink_row(sink);

		(cell++)->text = wkl_sink_text(sink, diagnostic->trace ?: name);
		(cell++)->text = wkl_sink_text(
			sink, wording->severity == SEVERITY_WARNING ? "warning" : "note");
		(cell++)->text = wkl_sink_text(sink, code);
		(cell++)->integer = (int64_t)diagnostic->count;
		(cell++)->text = wkl_sink_text(sink, diagnostic->subject);
		cell->text = wkl_sink_text(sink, message);
	}
	return wkl_sink_end(sink);
}
