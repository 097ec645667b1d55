#include "readers/text/foreign.h"

#include <glib.h>
#include <stdbool.h>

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

const char *wkl_name_foreign(const char *bytes, size_t size, unsigned least)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (occurs(kinds[i].sign, bytes, size, least))
			return kinds[i].message;
	return NULL;
}
