/* Runs any report from its descriptor. */

#include "cli/cli.h"
#include "export/formats.h"
#include "export/painters.h"
#include "report/call.h"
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
	int64_t jobs;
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

static const struct wkl_option colour_options[] = {
	{ "stdio-color", WKL_OPTION_CHOICE, OPTION(colour), "auto|always|never",
	  "colour (auto: on a terminal, unless NO_COLOR is set)" },
	{ 0 },
};

static const struct wkl_option output_options[] = {
	{ "output", WKL_OPTION_TEXT, OPTION(output), "FILE",
	  "write the result to this file, in the format that its extension names", 'o' },
	WKL_CLI_JOBS_OPTION(OPTION(jobs)),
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

	request->pool = pool;
	request->sink = sink;
	request->output = output;
	wkl_cli_follow(request, wkl_output_is_terminal(output) ? sink : NULL);

	struct wkl_error *verdict = wkl_report_run(report, request);

	if (verdict && verdict->kind != WKL_ERROR_THRESHOLD)
		return verdict;

	struct wkl_error *failure = wkl_output_commit(output);

	if (failure)
		wkl_error_free(verdict);
	return failure ?: verdict;
}

struct wkl_error *wkl_cli_choose_traces(const struct wkl_report *report, const char *inputs,
					char **operands, int count, GPtrArray *paths,
					struct wkl_request *request)
{
	if (report->takes_no_trace)
		return count ? wkl_error_usage("unexpected argument '%s'", operands[0]) : NULL;

	g_auto(GStrv) named = g_strsplit(inputs ?: "", "\n", 0);

	for (char **path = named; *path; path++)
		g_ptr_array_add(paths, g_strdup(*path));
	for (int i = 0; i < count; i++)
		g_ptr_array_add(paths, g_strdup(operands[i]));
	if (!paths->len)
		g_ptr_array_add(paths, g_strdup(inputs ?: "perf.data"));
	g_ptr_array_add(paths, NULL);
	request->paths = (const char *const *)paths->pdata;
	request->path = request->paths[0];
	return NULL;
}

/** @p usage has stopped at the first operand. Unless that starts a command, it parses the rest. */
static struct wkl_error *offer_operands(const struct wkl_cli_measurer *measurer,
					const struct wkl_usage *usage, int argc, char **argv,
					int *first_operand, struct wkl_request *request,
					struct cli_options *options)
{
	int before = *first_operand - 1;
	// Its own options come first, and make no sense after a trace.
	const struct wkl_usage rest = { usage->synopsis, usage->description, usage->groups + 1 };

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
	static const struct wkl_option no_options[] = { { 0 } };
	g_autofree void *own_options = g_memdup2(report->defaults, report->options_size);
	const char *operands = measurer ? measurer->operands : report->operands ?: "[TRACE...]";
	g_autofree char *synopsis = g_strjoin(" ", report->name, "[OPTIONS]",
					      report->takes_no_trace ? NULL : operands, NULL);
	struct wkl_request request = { .options = own_options };
	struct cli_options options = { .format = WKL_NOT_GIVEN };
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	const struct wkl_option *formats = report->draws ? picture_formats : table_formats;
	const struct wkl_option *inputs =
		report->reads_counts ? count_options : wkl_cli_trace_options;
	const struct wkl_option_lists lists = wkl_report_options(report);
	const struct wkl_option_group groups[] = {
		measurer ? measurer->group : (struct wkl_option_group){ NULL, no_options },
		{ "Options", report->options, own_options },
		{ NULL, lists.frequency, &request.common },
		{ "Symbols", lists.symbols, &request.common },
		{ report->takes_rules ? "Rules" : "Rules, to fit the clocks of several hosts",
		  lists.rules, &request.common },
		{ "Narrowing", lists.narrowing, &request.common },
		{ "Input", report->takes_no_trace ? no_options : inputs, &options.inputs },
		{ NULL, lists.input, &request.common },
		{ "Output", output_options, &options },
		{ NULL, report->writes_file ? no_options : formats, &options },
		{ NULL, report->writes_file ? no_options : colour_options, &options },
		{ 0 },
	};
	const struct wkl_usage usage = { synopsis, report->description, groups,
					 .stops_at_operand = measurer };
	int first_operand;
	struct wkl_error *error = wkl_cli_parse(&usage, argc, argv, &first_operand);

	if (!error && first_operand >= 0 && measurer)
		error = offer_operands(measurer, &usage, argc, argv, &first_operand, &request,
				       &options);
	if (!error && options.measures)
		error = run(report, &request, &options);
	else if (!error && first_operand >= 0)
		error = wkl_cli_choose_traces(report, options.inputs, argv + first_operand,
					      argc - first_operand, paths, &request)
				?: run(report, &request, &options);
	wkl_cli_clear_options(&usage);
	return wkl_cli_finish(report->name, error);
}
