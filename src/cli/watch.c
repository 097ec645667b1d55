/* wakeline watch */

#include "base/number.h"
#include "cli/cli.h"
#include "cli/watch_display.h"
#include "watch/follow.h"

#include <unistd.h>

#define LEAST_MEMORY_MIB 4
#define SHORTEST_TIME (10 * WKL_MILLISECOND)
#define LONGEST_TIME (24 * WKL_HOUR)
/* One thread keeps up with about so many busy CPUs. */
#define CPUS_PER_JOB 16
#define STATUS_MET 3

struct cli_options {
	struct wkl_watch_options watch;
	struct wkl_record_request request;
	char *events;
	const char *memory;
	int as_json;
	int64_t jobs;
};

#define OPTION(member) offsetof(struct cli_options, member)

static const struct wkl_option watch_options[] = {
	{ "until", WKL_OPTION_LINES, OPTION(watch.until), "CONDITION",
	  "stop when a thread waits that long for a CPU ('delay>10ms'), is uninterruptible that "
	  "long ('blocked>1s'), or a span takes that long ('span:tcp:6379>200ms'); may be "
	  "repeated" },
	{ "repeat", WKL_OPTION_COUNT, OPTION(watch.repeat), "N",
	  "go on until a condition has been met N times, and number the files; 0 for no end" },
	{ "last", WKL_OPTION_DURATION, OPTION(watch.last), "TIME",
	  "how much to keep and save (default: 10s)" },
	{ "memory", WKL_OPTION_TEXT, OPTION(memory), "SIZE",
	  "the most that the kept events may take (default: 256M)" },
	{ "interval", WKL_OPTION_DURATION, OPTION(watch.interval), "TIME",
	  "how often to show the findings and the longest waits (default: 2s)" },
	{ "output", WKL_OPTION_TEXT, OPTION(watch.output), "FILE",
	  "save to this file (default: watch-1.data, or the next number that is free)", 'o' },
	{ "force", WKL_OPTION_FLAG, OPTION(watch.replace), NULL, "replace files that exist", 'f' },
	{ "format", WKL_OPTION_CHOICE, OPTION(as_json), "text|json",
	  "text for people (default), or a line of JSON for each interval and each file" },
	{ "jobs", WKL_OPTION_COUNT, OPTION(jobs), "N",
	  "threads to use (default: one, and another for each 16 CPUs)" },
	{ 0 },
};

static const struct wkl_option recording_options[] = {
	{ "event", WKL_OPTION_LINES, OPTION(events), "EVENT",
	  "also record this event, as perf names it, for a rule; may be repeated", 'e' },
	{ "syscalls", WKL_OPTION_FLAG, OPTION(request.syscalls), NULL,
	  "add the start and end of each system call" },
	{ "stacks", WKL_OPTION_FLAG, OPTION(request.stacks), NULL,
	  "add the call stack of each waking" },
	{ "buffer", WKL_OPTION_TEXT, OPTION(request.buffer), "SIZE",
	  "each CPU's buffer in perf, such as 128M (default: up to 32M)" },
	{ 0 },
};

static struct wkl_error *parse_memory(const char *text, size_t *bytes)
{
	guint64 number = g_ascii_strtoull(text, NULL, 10);

	if (!g_regex_match_simple("^[0-9]{1,6}[MG]$", text, G_REGEX_DOLLAR_ENDONLY, 0) ||
	    (number <<= strchr(text, 'G') ? 10 : 0) < LEAST_MEMORY_MIB || number > SIZE_MAX >> 22)
		return wkl_error_usage("--memory takes a size such as 64M or 2G, and at least %dM, "
				       "not '%s'",
				       LEAST_MEMORY_MIB, text);
	*bytes = number << 20;
	return NULL;
}

static struct wkl_error *check_time(const char *name, int64_t time)
{
	if (time >= SHORTEST_TIME && time <= LONGEST_TIME)
		return NULL;
	return wkl_error_usage("--%s takes a time from 10ms to a day", name);
}

static struct wkl_error *check_options(struct cli_options *options, char **operands,
				       bool reads_input)
{
	const struct wkl_record_request *request = &options->request;

	WKL_TRY(parse_memory(options->memory, &options->watch.memory));
	WKL_TRY(check_time("last", options->watch.last));
	WKL_TRY(check_time("interval", options->watch.interval));
	if (options->watch.repeat != WKL_NOT_GIVEN && !options->watch.until)
		return wkl_error_usage("--repeat needs a condition; give one with --until");
	if (reads_input &&
	    (options->events || request->syscalls || request->stacks || request->buffer))
		return wkl_error_usage(
			"--event, --syscalls, --stacks and --buffer are for the perf "
			"that watch starts, and not for a pipe");
	if (reads_input || !*operands)
		return NULL;

	g_autofree char *program = g_find_program_in_path(*operands);

	return program ? NULL
		       : wkl_error_new("%s: no such program, or not executable; to watch a stream, "
				       "pipe it into: wakeline watch -",
				       *operands);
}

static struct wkl_error *watch_system(struct wkl_watch *watch, const struct cli_options *options,
				      char **command)
{
	WKL_AUTO(wkl_record_plan) struct wkl_record_plan *plan = NULL;
	g_auto(GStrv) events = g_strsplit(options->events ?: "", "\n", 0);

	WKL_TRY(wkl_record_plan_new(&options->request, &plan));
	for (unsigned i = 0; i < plan->notes->len; i++)
		wkl_cli_remark(WKL_REMARK_NOTE, plan->notes->pdata[i]);
	for (char **event = events; *event; event++)
		g_ptr_array_add(plan->options, g_strconcat("--event=", *event, NULL));
	wkl_cli_tell("watching until %s%s", options->watch.until ? "a condition is met, or " : "",
		     command ? "the command ends" : "Ctrl-C");
	return wkl_follow_system(watch, plan, command);
}

static struct wkl_error *run(struct cli_options *options, char **operands, bool *is_met)
{
	bool reads_input = !g_strcmp0(*operands, "-");

	if (reads_input && operands[1])
		return wkl_error_usage("unexpected argument '%s'", operands[1]);
	WKL_TRY(check_options(options, operands, reads_input));
	options->watch.for_programs = options->as_json;

	int64_t jobs = options->jobs ?: 1 + g_get_num_processors() / CPUS_PER_JOB;
	WKL_AUTO(wkl_pool) struct wkl_pool *pool = wkl_pool_new(MIN(jobs, UINT16_MAX));
	WKL_AUTO(wkl_output) struct wkl_output *output = NULL;

	WKL_TRY(wkl_output_open_descriptor(STDOUT_FILENO, "standard output", &output));

	char **command = reads_input || !*operands ? NULL : operands;
	struct wkl_watch_display display = {
		.output = output,
		.as_json = options->as_json,
		.is_terminal = wkl_output_is_terminal(output),
		// A command writes to the terminal too.
		.redraws = wkl_output_is_terminal(output) && !command &&
			   g_strcmp0(g_getenv("TERM"), "dumb") != 0,
	};
	const struct wkl_watch_observer observer = wkl_watch_display_observer(&display);
	WKL_AUTO(wkl_watch) struct wkl_watch *watch = NULL;

	WKL_TRY(wkl_watch_new(&options->watch, &observer, pool, &watch));

	struct wkl_error *error =
		reads_input ? wkl_follow_input(watch) : watch_system(watch, options, command);

	*is_met = watch->catches;
	return error;
}

/* The time limit, which comes first among them, makes no sense here. */
static const struct wkl_option *const selection_options = wkl_narrowing_options + 1;

int wkl_cli_watch(int argc, char **argv)
{
	struct cli_options options = {
		.watch = { .interval = 2 * WKL_SECOND,
			   .last = 10 * WKL_SECOND,
			   .repeat = WKL_NOT_GIVEN },
		.request = { .preset = WKL_PRESET_WHY, .watches = true },
		.memory = "256M",
	};
	const struct wkl_option_group groups[] = {
		{ .title = "Options", .options = watch_options, .values = &options },
		{ .title = "Narrowing",
		  .options = selection_options,
		  .values = &options.watch.common },
		{ .title = "Rules", .options = wkl_rule_options, .values = &options.watch.common },
		{ .title = "Recording", .options = recording_options, .values = &options },
		{ 0 },
	};
	const struct wkl_usage usage = {
		.synopsis = "watch [OPTIONS] [-- COMMAND [ARGUMENT...] | -]",
		.description =
			"Follows the whole system with perf, which takes root; or, with -, perf's "
			"pipe format on standard input. It shows each interval's findings and "
			"keeps "
			"only the last seconds. When a condition is met, or on Ctrl-C, it saves "
			"those as a recording and explains them. The status is 3 if one was met.",
		.groups = groups,
		.stops_at_operand = true,
	};
	int first_operand;
	bool is_met = false;
	struct wkl_error *error = wkl_cli_parse(&usage, argc, argv, &first_operand);

	// Options may follow the dash, as they may follow a trace.
	if (!error && first_operand >= 0 && !g_strcmp0(argv[first_operand], "-")) {
		int dash = first_operand;

		error = wkl_cli_parse(&usage, argc - dash, argv + dash, &first_operand);
		if (!error && first_operand >= 0) {
			first_operand += dash - 1;
			argv[first_operand] = argv[dash];
		}
	}
	if (!error && first_operand >= 0)
		error = run(&options, argv + first_operand, &is_met);
	wkl_cli_clear_options(&usage);
	return wkl_cli_finish("watch", error) ?: is_met ? STATUS_MET : 0;
}
