/* wakeline record */

#include "base/number.h"
#include "cli/cli.h"
#include "readers/open.h"
#include "record/recording.h"
#include "record/trial.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define STATUS_PERF_FAILED 255

struct record_options {
	struct wkl_record_request request;
	struct wkl_recording recording;
	const char *duration;
};

#define OPTION(member) offsetof(struct record_options, member)

static const struct wkl_option record_options[] = {
	{ "output", WKL_OPTION_TEXT, OPTION(recording.path), "FILE",
	  "record to this file (default: perf.data)", 'o' },
	{ "force", WKL_OPTION_FLAG, OPTION(recording.replace), NULL,
	  "replace the file if it exists", 'f' },
	{ "preset", WKL_OPTION_CHOICE, OPTION(request.preset), WKL_PRESET_NAMES,
	  "tasks: switches, forks and exits. why (default): also wakings, interrupts, timers, "
	  "disk, "
	  "network, the stack of each switch, and CPU samples. counters: also cycles and "
	  "instructions at each switch" },
	{ "syscalls", WKL_OPTION_FLAG, OPTION(request.syscalls), NULL,
	  "add the start and end of each system call" },
	{ "stacks", WKL_OPTION_FLAG, OPTION(request.stacks), NULL,
	  "add the call stack of each waking; with --preset tasks, of each switch" },
	{ "perf-freq", WKL_OPTION_FLAG, OPTION(request.frequency), NULL,
	  "add samples that read whichever of cycles, ref-cycles, tsc, aperf and mperf the machine "
	  "has; with --preset counters, read them at each switch" },
	{ "duration", WKL_OPTION_TEXT, OPTION(duration), "TIME",
	  "stop after this many seconds, or a time such as 500ms" },
	{ "buffer", WKL_OPTION_TEXT, OPTION(request.buffer), "SIZE",
	  "each CPU's buffer, such as 128M (default: up to 32M)" },
	{ "command-only", WKL_OPTION_FLAG, OPTION(request.command_only), NULL,
	  "record only the command's own switches, as without privilege" },
	{ "dry-run", WKL_OPTION_FLAG, OPTION(request.dry_run), NULL,
	  "print the perf command and record nothing" },
	{ 0 },
};

static struct wkl_error *parse_duration(const char *text, int64_t *nanoseconds)
{
	const char *end = text;
	bool is_seconds = wkl_parse_decimal(&end, WKL_SECOND, nanoseconds) && !*end;

	if ((is_seconds || wkl_parse_duration(text, nanoseconds)) && *nanoseconds > 0)
		return NULL;
	return wkl_error_usage("--duration takes seconds, or a time with its unit "
			       "(" WKL_DURATION_UNITS "), not '%s'",
			       text);
}

static bool perf_exited_with(const struct wkl_recording *recording, int status)
{
	return WIFEXITED(recording->wait_status) && WEXITSTATUS(recording->wait_status) == status;
}

static struct wkl_error *open_draft(const struct record_options *options,
				    struct wkl_source **source)
{
	WKL_AUTO(wkl_pool) struct wkl_pool *pool = wkl_pool_new(0);
	struct wkl_error *error =
		wkl_source_open(options->recording.draft, pool, NULL, NULL, source);
	char *const *workload = options->request.workload;

	if (error)
		return wkl_error_prefix(error, "perf left no recording (see its messages above)");
	if (workload && !(*source)->facts.workload_pid &&
	    perf_exited_with(&options->recording, STATUS_PERF_FAILED))
		return wkl_error_new("%s did not start (see perf's messages above)", workload[0]);
	return NULL;
}

static void tell_ending(const struct record_options *options, const struct wkl_source *source)
{
	const struct wkl_recording *recording = &options->recording;
	const char *who = options->request.workload && !source->damage
				  ? options->request.workload[0]
				  : "perf";

	if (recording->stopped || perf_exited_with(recording, 0))
		return;
	if (WIFEXITED(recording->wait_status))
		wkl_cli_tell("%s ended with status %d", who, WEXITSTATUS(recording->wait_status));
	else
		wkl_cli_tell("%s ended by a signal: %s", who,
			     g_strsignal(WTERMSIG(recording->wait_status)));
}

static void tell_result(const char *path, const struct wkl_source *source)
{
	struct stat file = { 0 };
	uint64_t lost = source->dropped_samples;

	stat(path, &file);
	WKL_FOR_EACH (loss, &source->losses)
		lost += MAX(loss->count, 0);

	g_autofree char *size = g_format_size(file.st_size);
	g_autofree char *warning = wkl_diagnostics_warning(source->diagnostics);

	if (source->damage)
		wkl_cli_tell("%s: %s, incomplete: %s", path, size, source->damage);
	else if (lost)
		wkl_cli_tell("%s: %s, %" PRIu64 " event%s lost; to lose none, record again with a "
			     "larger --buffer",
			     path, size, lost, wkl_plural(lost));
	else
		wkl_cli_tell("%s: %s, no events lost", path, size);
	if (warning)
		wkl_cli_tell("%s: %s", path, warning);
}

/* The recording has its name by now, so that nothing here can cost it. */
static void finish_file(struct wkl_recording *recording, const struct wkl_record_plan *plan,
			struct wkl_source *source)
{
	signal(SIGXFSZ, SIG_IGN);

	struct wkl_error *error = wkl_recording_add_addendum(recording, plan, source);

	if (error)
		wkl_cli_tell("%s has its events, but no snapshot or names: %s", recording->path,
			     error->message);
	else if (plan->compresses && !source->damage && (error = wkl_recording_compress(recording)))
		wkl_cli_tell("%s is whole, but not compressed: %s", recording->path,
			     error->message);
	wkl_error_free(error);
}

static void tell_events_left_out(const char *path, const struct wkl_record_plan *plan,
				 const struct wkl_source *source)
{
	g_autofree char *absent = wkl_events_left_out(plan->options, source);

	/* A perf that is killed writes no names. */
	if (absent && !source->damage)
		wkl_cli_tell("%s: perf could not open %s", path, absent);
}

static bool has_type(const struct wkl_source *source, bool (*fits)(const struct wkl_event_type *))
{
	WKL_FOR_EACH (type, &source->types)
		if (fits(*type))
			return true;
	return false;
}

static bool is_waking(const struct wkl_event_type *type)
{
	g_autofree char *name = g_strconcat("sched:", type->tracepoint, NULL);

	return wkl_tracepoint_wakes(name);
}

static bool reads_counters(const struct wkl_event_type *type)
{
	return type->counter.reads_counters;
}

/* It goes by what the file holds, which may be less than what was asked for. */
static void tell_next_command(const char *path, const struct wkl_record_plan *plan,
			      const struct wkl_source *source)
{
	g_autofree char *operand = g_strconcat(*path == '-' ? "./" : "", path, NULL);
	g_autofree char *quoted = wkl_shell_join((char *[]){ operand, NULL });

	if (source->missing_formats)
		wkl_cli_tell("next: wakeline info %s", quoted);
	else if (plan->frequency_leader && has_type(source, reads_counters))
		wkl_cli_tell("next: wakeline report --perf-freq -e %s %s", plan->frequency_leader,
			     quoted);
	else if (!has_type(source, is_waking))
		wkl_cli_tell("next: wakeline tasks --summary-only %s", quoted);
	else
		wkl_cli_tell("next: wakeline why %s", quoted);
}

static struct wkl_error *record(struct record_options *options)
{
	WKL_AUTO(wkl_record_plan) struct wkl_record_plan *plan = NULL;
	WKL_AUTO(wkl_source) struct wkl_source *source = NULL;
	struct wkl_recording *recording = &options->recording;

	if (options->duration)
		WKL_TRY(parse_duration(options->duration, &options->request.duration_ns));
	if (!options->request.dry_run)
		WKL_TRY(wkl_recording_check_path(recording));
	WKL_TRY(wkl_record_plan_new(&options->request, &plan));
	for (unsigned i = 0; i < plan->notes->len; i++)
		wkl_cli_remark(WKL_REMARK_NOTE, plan->notes->pdata[i]);

	if (options->request.dry_run) {
		g_auto(GStrv) command = wkl_record_plan_command(plan, recording->path);
		g_autofree char *line = wkl_shell_join(command);

		puts(line);
		return NULL;
	}
	if (!plan->workload->len)
		wkl_cli_tell("recording until Ctrl-C");
	WKL_TRY(wkl_recording_run(recording, plan));
	WKL_TRY(open_draft(options, &source));
	WKL_TRY(wkl_recording_keep(recording));
	tell_ending(options, source);
	finish_file(recording, plan, source);
	tell_result(recording->path, source);
	tell_events_left_out(recording->path, plan, source);
	tell_next_command(recording->path, plan, source);
	return NULL;
}

int wkl_cli_record(int argc, char **argv)
{
	struct record_options options = { .request.preset = WKL_PRESET_WHY,
					  .recording.path = "perf.data" };
	const struct wkl_option_group groups[] = { { "Options", record_options, &options }, { 0 } };
	const struct wkl_usage usage = {
		"record [OPTIONS] [-- COMMAND [ARGUMENT...]]",
		"Records the whole system with perf: while COMMAND runs, for --duration, or until "
		"Ctrl-C. That takes root. Without it, only COMMAND's own switches are recorded.",
		groups,
		.stops_at_operand = true,
	};
	int first_operand;
	struct wkl_error *error = wkl_cli_parse(&usage, argc, argv, &first_operand);

	// The workload would inherit that main() ignores these.
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	if (!error && first_operand >= 0) {
		options.request.workload = first_operand < argc ? argv + first_operand : NULL;
		error = record(&options);
	}
	wkl_recording_clear(&options.recording);
	return wkl_cli_finish("record", error);
}
