#include "report/diagnostics.h"

#include "base/number.h"
#include "readers/text/foreign.h"

#include <inttypes.h>

enum severity {
	WARNING,
	NOTE,
	SCHEDULING_NOTE
};

#define LARGER_BUFFER " place{|s} (a larger buffer avoids that)"
#define SEEM_LOST "events seem to be lost in {count} place{|s}, where switches are missing"
#define RUNS_LEFT_OUT "{count} {run is|runs are} left out because a switch is missing"
#define IN_TICKS "counts ticks, and each is shown as a nanosecond. For real times, "
#define NOT_FITTED(cause)                                                                         \
	"the clock of {subject} is not fitted (" cause "), so its times stay as recorded and no " \
	"packet, cause or span links it to another host"
#define WORDING(code, severity, name, text) [WKL_DIAGNOSTIC_##code] = { severity, name, text }

/*
 * Braces hold a field of the diagnostic: {1} is its first detail, and {duration} its amount as a
 * time. {one|many} goes by the last number.
 */
static const struct wording {
	enum severity severity;
	const char *name, *text;
} wordings[WKL_DIAGNOSTIC_CODE_COUNT] = {
	WORDING(DAMAGED, WARNING, "damaged", "{1}"),
	WORDING(FORMATS_MISSING, WARNING, "formats_missing",
		"its tracepoint formats are missing; take them from a whole trace of the same "
		"kernel with --formats-from OTHER_TRACE"),
	WORDING(FORMATS_NOT_LENT, WARNING, "formats_not_lent",
		"the formats of {count} of its tracepoints are in neither it nor {subject}; give "
		"--formats-from a trace with the same events from the same kernel"),
	WORDING(SWITCHES_UNREADABLE, WARNING, "switches_unreadable",
		"its sched_switch lines are cut short or have an unknown layout; give the binary "
		"trace, or its text as it was printed"),
	WORDING(SWITCHES_EMPTY, WARNING, "switches_empty",
		"its sched_switch lines have no fields, as in perf script text without the trace "
		"column" WKL_PRINT_ALL_COLUMNS),
	WORDING(LOST, WARNING, "lost",
		"the recorder lost {count} event{|s} in {amount}" LARGER_BUFFER),
	WORDING(LOST_AT_LEAST, WARNING, "lost_at_least",
		"the recorder lost at least {count} event{|s} in {amount}" LARGER_BUFFER),
	WORDING(LOST_UNCOUNTED, WARNING, "lost_uncounted",
		"the recorder lost events in {count}" LARGER_BUFFER),
	WORDING(LOSSES_INFERRED, WARNING, "losses_inferred", SEEM_LOST),
	WORDING(LOSSES_UNMARKED, WARNING, "losses_unmarked",
		SEEM_LOST " (perf script --show-lost-events marks losses)"),
	WORDING(CPUS_OVERWRITTEN, WARNING, "cpus_overwritten",
		"the buffers overwrite their oldest events, so {count} CPU{|s} may lack the start"),
	WORDING(CPUS_NOT_RECORDED, WARNING, "cpus_not_recorded",
		"{count} of the CPUs {was|were} not recorded"),
	WORDING(SAMPLES_LOST, WARNING, "samples_lost", "the hardware lost {count} sample{|s}"),
	WORDING(FILTERED, WARNING, "filtered",
		"it seems to be filtered to {count} thread{|s}, so the others are unknown"),
	WORDING(CONTRADICTIONS, WARNING, "contradictions",
		"events contradict each other {count} time{|s}, so some are missing and what they "
		"concern is unknown"),
	WORDING(RECORDS_SKIPPED, WARNING, "records_skipped",
		"{count} record{|s} could not be decoded (the first: {1})"),
	WORDING(EVENTS_LATE, WARNING, "events_late",
		"{count} event{|s} came later than the trace's own index allows"),
	WORDING(RUNS_BROKEN, WARNING, "runs_broken", RUNS_LEFT_OUT),
	WORDING(RUNS_WITHOUT_START, WARNING, "runs_without_start",
		RUNS_LEFT_OUT " (a recording of single tasks has only their switches out: record "
			      "with -a, or with --switch-events)"),
	WORDING(SUSPENDED, WARNING, "suspended",
		"the machine was suspended for {duration}, in which threads count as sleeping"),
	WORDING(CLOCKS_ASSUMED_EQUAL, WARNING, "clocks_assumed_equal",
		"{1} (clock: {2}) and {subject} (clock: {3}) are taken to count the same time, "
		"which may be wrong (record both on the monotonic clock)"),
	WORDING(MESSAGES_EARLY, WARNING, "messages_early",
		"{subject} still receives {count} of its messages before they were sent, and paths "
		"do not follow those"),
	WORDING(DRIFT_UNCERTAIN, WARNING, "drift_uncertain",
		"the messages hardly show how the clock of {subject} drifts, so its times may be "
		"wrong by {duration}"),
	WORDING(CLOCK_UNSTEADY, WARNING, "clock_unsteady",
		NOT_FITTED("no steady clock puts its {amount} messages with {1} in order; a clock "
			   "may have been set meanwhile")),
	WORDING(MESSAGES_ONE_WAY, WARNING, "messages_one_way",
		NOT_FITTED("its messages with {1} do not go both ways in turn")),
	WORDING(HOST_UNLINKED, WARNING, "host_unlinked",
		NOT_FITTED("no message links it to {1}: record TCP packets with LTTng or "
			   "sock:inet_sock_set_state with perf, or give --rules that match")),
	WORDING(FORMATS_BORROWED, NOTE, "formats_borrowed",
		"{trace} has no tracepoint formats; using those of {subject}"),
	WORDING(LINES_SKIPPED, NOTE, "lines_skipped",
		"{count} {line was|lines were} not understood and left out. The first is line "
		"{amount}: {1}"),
	WORDING(STRAY_FILE, NOTE, "stray_file",
		"{subject} is not a stream of this trace, and is left out."),
	WORDING(INSTANCES_OVERLAP, NOTE, "instances_overlap",
		"Several instances recorded the same events. Analyses use the fullest copy and "
		"ignore those named like {subject}."),
	WORDING(INSTANCE_CLOCKS_DIFFER, NOTE, "instance_clocks_differ",
		"Its instances use different clocks, {subject} and {1}, so their events may be out "
		"of order."),
	WORDING(CLOCK_IN_TICKS, NOTE, "clock_in_ticks",
		"Its clock, {subject}, " IN_TICKS "record with -C mono."),
	WORDING(TEXT_IN_TICKS, NOTE, "text_in_ticks",
		"Its clock " IN_TICKS "set trace_clock to mono."),
	WORDING(CLOCK_OFFSET_IGNORED, NOTE, "clock_offset_ignored",
		"The clock's offset is too large to be a date, so times do not include its "
		"seconds."),
	WORDING(HOST_ASSUMED, NOTE, "host_assumed",
		"{trace} counts as a host of its own, called {subject}; if all the traces are from "
		"one machine, add --same-host"),
	WORDING(HOST_LACKS_SWITCHES, SCHEDULING_NOTE, "host_lacks_switches",
		"{trace} has no sched_switch events, so what its threads did is not known"),
	WORDING(HOST_LACKS_WAKEUPS, SCHEDULING_NOTE, "host_lacks_wakeups",
		"{trace} has no wakeup events, so its waits for a CPU count as sleep, and its "
		"wakers are not known"),
	WORDING(HOST_LACKS_INTERRUPTS, SCHEDULING_NOTE, "host_lacks_interrupts",
		"{trace} has no sign of interrupt context, so its wakers are uncertain"),
	WORDING(STATES_SHIFTED, SCHEDULING_NOTE, "states_shifted",
		"{trace}: its task states are shifted by one (the idle task seems to sleep), as "
		"some kernels from 4.14 to 4.19 wrote them; they are corrected"),
	WORDING(RULE_OUTCOME, NOTE, "rule_outcome", "{1}"),
	WORDING(SAVED_WARNING, WARNING, "saved_warning", "{1}"),
	WORDING(SAVED_NOTE, NOTE, "saved_note", "{1}"),
	WORDING(SAVED_NOTE_ON_TRACE, NOTE, "saved_note_on_trace", "{trace}{1}"),
};

static void append_words(GString *words, const struct wkl_diagnostic *diagnostic, const char *name)
{
	g_auto(GStrv) pieces = g_strsplit_set(wordings[diagnostic->code].text, "{}", -1);
	uint64_t number = 0;

	for (size_t i = 0; pieces[i]; i++) {
		const char *piece = pieces[i], *bar = strchr(piece, '|');

		if (i % 2 == 0) {
			g_string_append(words, piece);
		} else if (bar) {
			g_string_append_len(words, number == 1 ? piece : bar + 1,
					    number == 1 ? bar - piece : -1);
		} else if (g_str_equal(piece, "count") || g_str_equal(piece, "amount")) {
			number = g_str_equal(piece, "count") ? diagnostic->count
							     : diagnostic->amount;
			g_string_append_printf(words, "%" PRIu64, number);
		} else if (g_str_equal(piece, "duration")) {
			g_string_append(words,
					wkl_duration_words((int64_t)diagnostic->amount).text);
		} else {
			const char *text = g_str_equal(piece, "trace") ? diagnostic->trace ?: name
					   : g_str_equal(piece, "subject")
						   ? diagnostic->subject
						   : diagnostic->details[*piece - '1'];

			g_string_append(words, text ?: "not known");
		}
	}
}

static char *words_for(const struct wkl_diagnostic *diagnostic, const char *name)
{
	GString *words = g_string_new(NULL);

	append_words(words, diagnostic, name);
	return g_string_free(words, FALSE);
}

char *wkl_diagnostics_warning(const GArray *diagnostics)
{
	GString *words = g_string_new(NULL);
	const char *trace = NULL;

	for (guint i = 0; i < diagnostics->len; i++) {
		const struct wkl_diagnostic *diagnostic = wkl_diagnostic_at(diagnostics, i);

		if (wordings[diagnostic->code].severity != WARNING)
			continue;
		if (words->len)
			g_string_append(words, "; ");
		if (diagnostic->trace && g_strcmp0(diagnostic->trace, trace))
			g_string_append_printf(words, "%s: ", diagnostic->trace);
		trace = diagnostic->trace;
		append_words(words, diagnostic, NULL);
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

		if (severity == NOTE || (severity == SCHEDULING_NOTE && of_scheduling))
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

	WKL_TRY(wkl_sink_begin(sink, &(struct wkl_table){ .name = "diagnostics",
							  .columns = columns,
							  .column_count = G_N_ELEMENTS(columns) }));
	for (guint i = 0; i < diagnostics->len; i++) {
		const struct wkl_diagnostic *diagnostic = wkl_diagnostic_at(diagnostics, i);
		const struct wording *wording = &wordings[diagnostic->code];
		g_autofree char *message = words_for(diagnostic, name);
		union wkl_cell *cell = wkl_sink_row(sink);

		(cell++)->text = wkl_sink_text(sink, diagnostic->trace ?: name);
		(cell++)->text =
			wkl_sink_text(sink, wording->severity == WARNING ? "warning" : "note");
		(cell++)->text = wkl_sink_text(sink, wording->name);
		(cell++)->integer = (int64_t)diagnostic->count;
		(cell++)->text = wkl_sink_text(sink, diagnostic->subject);
		cell->text = wkl_sink_text(sink, message);
	}
	return wkl_sink_end(sink);
}
