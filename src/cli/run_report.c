/* Runs any report from its descriptor. */

#include "cli/cli.h"
#include "export/formats.h"
#include "export/painters.h"
#include "report/outputs.h"
#include "table/writer.h"

#include <unistd.h>

enum colour_use {
	COLOUR_AUTO,
	COLOUR_ALWAYS,
	COLOUR_NEVER
};

struct cli_options {
	char *inputs;
	const char *output;
	int format, colour;
	int64_t jobs, width;
	/** Standard output belongs to a command that is measured. */
	bool measures;
};

#define OPTION(member) offsetof(struct cli_options, member)

const struct wkl_option wkl_cli_trace_options[] = {
	{ "input", WKL_OPTION_LINES, 0, "TRACE",
	  "the trace: a file, a folder, or - for standard input (default: perf.data); give one "
	  "from each host to read them together",
	  'i' },
	{ 0 },
};

static const struct wkl_option count_options[] = {
	{ "input", WKL_OPTION_LINES, 0, "FILE",
	  "the saved counts, or - for standard input (default: perf.data)", 'i' },
	{ 0 },
};

static const struct wkl_option table_formats[] = {
	{ "format", WKL_OPTION_CHOICE, OPTION(format), "text|csv|json",
	  "text for people (default), or one table with times in nanoseconds" },
	{ 0 },
};

static const struct wkl_option picture_formats[] = {
	{ "format", WKL_OPTION_CHOICE, OPTION(format), "text|csv|json|" WKL_PAINTER_NAMES,
	  "text for people (default); one table with times in nanoseconds; a picture for Graphviz; "
	  "or a sequence diagram, for Mermaid or ready drawn" },
	{ 0 },
};

static const struct wkl_option text_options[] = {
	{ "stdio-color", WKL_OPTION_CHOICE, OPTION(colour), "auto|always|never",
	  "colour (auto: on a terminal, unless NO_COLOR is set)" },
	{ "width", WKL_OPTION_COUNT, OPTION(width), "N",
	  "fit text to N columns; 0 for whole lines and every column (default: the terminal's "
	  "width, and 0 in a pipe or file)" },
	{ 0 },
};

static const struct wkl_option output_options[] = {
	{ "output", WKL_OPTION_TEXT, OPTION(output), "FILE",
	  "write the result to this file, in the format that its extension names", 'o' },
	WKL_JOBS_OPTION(OPTION(jobs)),
	{ 0 },
};

static bool wants_colour(enum colour_use use, const struct wkl_output *output)
{
	if (use != COLOUR_AUTO)
		return use == COLOUR_ALWAYS;
	return wkl_output_is_terminal(output) && !*(g_getenv("NO_COLOR") ?: "") &&
	       g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static struct wkl_error *run(const struct wkl_report *report, struct wkl_request *request,
			     const struct cli_options *options)
{
	WKL_AUTO(wkl_pool) struct wkl_pool *pool = wkl_pool_new(MIN(options->jobs, UINT16_MAX));
	WKL_AUTO(wkl_output) struct wkl_output *output = NULL;
	enum wkl_format format;

	request->output_path = options->output;
	WKL_TRY(wkl_choose_format(report, request, options->format, &format));
	WKL_TRY(options->measures && !options->output
			? wkl_output_open_descriptor(STDERR_FILENO, "standard error", &output)
			: wkl_request_open_output(request, options->output, &output));

	WKL_AUTO(wkl_sink)
	struct wkl_sink *sink =
		wkl_writer_new(output, pool, format, wants_colour(options->colour, output));

	if (options->width != WKL_NOT_GIVEN)
		sink->width = (int)MIN(options->width, UINT16_MAX);
	request->pool = pool;
	request->sink = sink;
	request->output = output;
	wkl_cli_follow(request, wkl_output_is_terminal(output) ? sink : NULL);
	return wkl_request_commit_output(request, wkl_report_run(report, request));
}

struct wkl_error *wkl_cli_add_traces(struct wkl_call *call, const char *inputs, char **operands)
{
	if (call->report->takes_no_trace)
		return *operands ? wkl_error_usage("unexpected argument '%s'", *operands) : NULL;

	g_auto(GStrv) named = g_strsplit(inputs ?: "", "\n", 0);

	for (char **path = named; *path; path++)
		wkl_call_add_trace(call, *path);
	for (char **path = operands; *path; path++)
		wkl_call_add_trace(call, *path);
	if (!call->paths->len)
		wkl_call_add_trace(call, inputs ?: "perf.data");
	return NULL;
}

/** @p usage has stopped at the first operand. Unless that starts a command, it parses the rest. */
static struct wkl_error *offer_operands(const struct wkl_cli_measurer *measurer,
					const struct wkl_usage *usage, int argc, char **argv,
					int *first_operand, struct wkl_request *request,
					struct cli_options *options)
{
	int before = *first_operand - 1;
	// Skips the measurer's options, the first group, which make no sense after a trace.
	struct wkl_usage rest = { .synopsis = usage->synopsis,
				  .description = usage->description,
				  .groups = usage->groups + 1 };

	WKL_TRY(measurer->claim(measurer->group.values, argv + *first_operand,
				!strcmp(argv[before], "--"), request, &options->measures));
	if (options->measures && options->inputs)
		return wkl_error_usage("give either a saved file or something to count");
	if (options->measures) {
		// Signals must reach the thread that waits for them.
		options->jobs = 1;
		return NULL;
	}
	WKL_TRY(wkl_cli_parse(&rest, argc - before, argv + before, first_operand));
	*first_operand += *first_operand < 0 ? 0 : before;
	return NULL;
}

int wkl_cli_run_report(const struct wkl_report *report, int argc, char **argv)
{
	return wkl_cli_run_report_or_measure(report, NULL, argc, argv);
}

int wkl_cli_run_report_or_measure(const struct wkl_report *report,
				  const struct wkl_cli_measurer *measurer, int argc, char **argv)
{
	WKL_AUTO(wkl_call) struct wkl_call *call = wkl_call_new(report);
	struct wkl_request *request = &call->request;
	const char *operands = measurer ? measurer->operands : report->operands ?: "[TRACE...]";
	g_autofree char *synopsis = g_strjoin(" ", report->name, "[OPTIONS]",
					      report->takes_no_trace ? NULL : operands, NULL);
	struct cli_options options = { .format = WKL_NOT_GIVEN, .width = WKL_NOT_GIVEN };
	const struct wkl_option *formats = report->draws ? picture_formats : table_formats;
	const struct wkl_option *inputs =
		report->reads_counts ? count_options : wkl_cli_trace_options;
	const union wkl_option_lists lists = wkl_report_options(report);
	const struct wkl_option_group groups[] = {
		measurer ? measurer->group : (struct wkl_option_group){ NULL, wkl_no_options },
		{ "Options", report->options, request->options },
		{ NULL, lists.frequency, &request->common },
		{ "Symbols", lists.symbols, &request->common },
		{ report->takes_rules ? "Rules" : "Rules, to fit the clocks of several hosts",
		  lists.rules, &request->common },
		{ "Narrowing", lists.narrowing, &request->common },
		{ "Input", report->takes_no_trace ? wkl_no_options : inputs, &options.inputs },
		{ NULL, lists.input, &request->common },
		{ "Output", output_options, &options },
		{ NULL, report->writes_file ? wkl_no_options : formats, &options },
		{ NULL, report->writes_file ? wkl_no_options : text_options, &options },
		{ 0 },
	};
	const struct wkl_usage usage = { .synopsis = synopsis,
					 .description = report->description,
					 .groups = groups,
					 .stops_at_operand = measurer };
	int first_operand;
	struct wkl_error *error = wkl_cli_parse(&usage, argc, argv, &first_operand);

	if (!error && first_operand >= 0 && measurer)
		error = offer_operands(measurer, &usage, argc, argv, &first_operand, request,
				       &options);
	if (!error && options.measures)
		error = run(report, request, &options);
	else if (!error && first_operand >= 0)
		error = wkl_cli_add_traces(call, options.inputs, argv + first_operand)
				?: run(report, request, &options);
	wkl_cli_clear_options(&usage);
	return wkl_cli_finish(report->name, error);
}
