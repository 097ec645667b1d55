#include "readers/text/foreign.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define GIVE_PERF_DATA "; give the perf.data that it was made from"
#define FTRACE_OPTION(name)                                                         \
	"it is ftrace text printed with the option '" name "'; switch that off in " \
	"trace_options, and read the buffer again"

#define TIME "\\d+\\.\\d{6,9}"
#define CPU "\\[\\d{3,5}\\]"
#define TRACEPOINT "[a-z]\\w*:[a-z]\\w*: "

/* The first that fits is taken. */
static const struct {
	const char *sign, *message;
} kinds[] = {
	{ "\\ASIMPLEPERF", "it is the output of 'simpleperf report-sample'" GIVE_PERF_DATA },

	{ "^ {0,80}time +cpu .{0,1100}task name|^ *" TIME " \\[\\d{4}\\] ",
	  "it is the output of 'perf sched timehist'" GIVE_PERF_DATA },
	{ "^ {0,80}Task +\\| +Runtime ms",
	  "it is the output of 'perf sched latency'" GIVE_PERF_DATA },
	{ " " TIME " secs \\w+ +=> ", "it is the output of 'perf sched map'" GIVE_PERF_DATA },
	{ "^0x[0-9a-f]+\\S* \\[0x[0-9a-f]+\\]: event: \\d",
	  "it is the output of 'perf report -D'" GIVE_PERF_DATA },
	{ "^# Samples: .{1,20} of events? '", "it is the output of 'perf report'" GIVE_PERF_DATA },
	{ "^\\[[-\\d :.]{10,40}\\] .{0,200}: \\{ ",
	  "it is babeltrace's text; give the folder of the CTF trace that it was made from" },
	{ "^(task: .{1,32}-\\d+|Kernel buffer statistics:)$",
	  "it is a summary by 'trace-cmd report'; give the trace.dat that it was made from" },

	{ "^ {0,80}(" TIME " \\| +)?\\d+\\) .{0,50}\\| ",
	  "it is the text of the function_graph tracer; give a trace.dat, or set current_tracer to "
	  "nop and record again" },
	{ " \\[[0-9a-f]{8,16}\\] \\d+\\.\\d{3}ms \\(\\+", FTRACE_OPTION("verbose") },
	{ "^\\d+ \\d+ \\d+ (type: \\d+|\\d+ \\?)$", FTRACE_OPTION("raw") },
	{ "^[0-9a-f]{8} [0-9a-f]{8} [0-9a-f]{16} ", FTRACE_OPTION("hex") },
	{ " " TIME ": *[\\w:]*\\r?\\n *[\\w:]*: ", WKL_WRAPPED_LINES },
	{ "^sched_\\w+: (prev_)?comm=", FTRACE_OPTION("nocontext-info") },

	{ "^ {0,80}(.{0,32}[^ ] +)?(" CPU " +)?" TIME ": +(\\d+ +)?" TRACEPOINT,
	  "it is perf script text without the tid column" WKL_PRINT_ALL_COLUMNS },
	{ "\\d( +" CPU ")? +" TIME ": +(prev_)?comm=",
	  "it is perf script text without the event column" WKL_PRINT_ALL_COLUMNS },
	{ "(^|[\\d\\]]) {0,80}sched:sched_\\w+: ",
	  "it is perf script text without the time column" WKL_PRINT_ALL_COLUMNS },
};

static bool occurs(const char *sign, const char *bytes, size_t size, unsigned least)
{
	g_autoptr(GRegex) regex = g_regex_new(sign, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	bool found = g_regex_match_full(regex, bytes, (gssize)size, 0, 0, &match, NULL);

	while (found && --least)
		found = g_match_info_next(match, NULL);
	return found;
}

/* It has no magic number, but is a protocol buffer in which only field 1 occurs, with a length. */
static bool is_perfetto(const uint8_t *bytes, size_t size)
{
	const uint8_t packet_tag = 1 << 3 | 2;
	size_t packets = 0;

	for (size_t at = 0; at < size; packets++) {
		size_t length = 0;
		bool goes_on = true;

		if (bytes[at++] != packet_tag)
			return false;
		for (unsigned shift = 0; goes_on && shift < 28 && at < size; shift += 7, at++) {
			length |= (size_t)(bytes[at] & 0x7f) << shift;
			goes_on = bytes[at] & 0x80;
		}
		at += length;
	}
	return packets > 1 && !g_utf8_validate_len((const char *)bytes, size, NULL);
}

const char *wkl_name_foreign(const char *bytes, size_t size, unsigned least)
{
	if (is_perfetto((const uint8_t *)bytes, size))
		return "it is a Perfetto trace; convert it with Perfetto's 'traceconv systrace'";
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (occurs(kinds[i].sign, bytes, size, least))
			return kinds[i].message;
	return NULL;
}
