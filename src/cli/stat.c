/* wakeline stat: tells a command to count from a saved file, and counts it. */

#include "commands/stat/options.h"

#include "cli/cli.h"
#include "counts/live/live.h"
#include "counts/saved/stat.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

/* As in the shell. */
#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNAL 128

#define HEAD_SIZE 65536

struct live_options {
	struct wkl_live_request request;
	int64_t runs;
	bool verbose;
	const struct wkl_request *report;
	struct wkl_live_outcome outcome;
};

#define OPTION(member) offsetof(struct live_options, member)

static const struct wkl_option live_options[] = {
	{ "event", WKL_OPTION_LIST, OPTION(request.events), "EVENTS",
	  "what to count, as perf takes it: cycles:u, {a,b}, pmu/term=1/, sched:sched_switch, or a "
	  "name of libpfm4",
	  'e' },
	{ "detailed", WKL_OPTION_FLAG, OPTION(request.detail), NULL,
	  "add the data caches; -dd also the instruction cache and TLBs; -ddd also prefetches", 'd',
	  .counts = true },
	{ "pid", WKL_OPTION_LIST, OPTION(request.pids), "PIDS", "count these processes", 'p' },
	{ "tid", WKL_OPTION_LIST, OPTION(request.tids), "TIDS", "count these threads", 't' },
	{ "all-cpus", WKL_OPTION_FLAG, OPTION(request.all_cpus), NULL, "count the whole system",
	  'a' },
	{ "cpu", WKL_OPTION_LIST, OPTION(request.cpus), "CPUS",
	  "count all that runs on these CPUs, such as 0,2-3", 'C' },
	{ "no-inherit", WKL_OPTION_FLAG, OPTION(request.no_inherit), NULL,
	  "leave out new threads and children" },
	{ "interval-print", WKL_OPTION_COUNT, OPTION(request.interval), "MS",
	  "give the counts every so many milliseconds", 'I' },
	{ "interval-count", WKL_OPTION_COUNT, OPTION(request.most_intervals), "N",
	  "stop after this many intervals" },
	{ "repeat", WKL_OPTION_COUNT, OPTION(runs), "N",
	  "run the command N times and give the mean; 0 is until Ctrl-C", 'r' },
	{ "delay", WKL_OPTION_COUNT, OPTION(request.delay), "MS",
	  "start counting after this many milliseconds", 'D' },
	{ "timeout", WKL_OPTION_COUNT, OPTION(request.timeout), "MS",
	  "stop after counting for this many milliseconds" },
	{ "verbose", WKL_OPTION_FLAG, OPTION(verbose), NULL,
	  "show how each event is encoded, and why it is not supported", 'v' },
	{ 0 },
};

static bool asks_to_count(const struct live_options *options)
{
	const struct wkl_live_request *request = &options->request;

	return request->events || request->detail || request->pids || request->tids ||
	       request->all_cpus || request->cpus || request->no_inherit || request->interval ||
	       request->most_intervals || request->delay || request->timeout ||
	       options->runs != WKL_NOT_GIVEN;
}

enum content {
	CONTENT_PROGRAM,
	CONTENT_COUNTS,
	CONTENT_OTHER
};

/* By its first bytes, since some file systems call every file executable. */
static enum content content_of(const char *path)
{
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return CONTENT_OTHER;

	FILE *file = fopen(path, "re");

	// A program need not be readable.
	if (!file)
		return g_file_test(path, G_FILE_TEST_IS_EXECUTABLE) ? CONTENT_PROGRAM
								    : CONTENT_OTHER;

	g_autofree char *head = g_malloc0(HEAD_SIZE + 1);
	size_t size = fread(head, 1, HEAD_SIZE, file);

	fclose(file);
	if (g_str_has_prefix(head, "\177ELF") || g_str_has_prefix(head, "#!"))
		return CONTENT_PROGRAM;
	return wkl_stat_is_text((const uint8_t *)head, size) ? CONTENT_COUNTS : CONTENT_OTHER;
}

/* execvp() hands a file that is no program to the shell, where "<not counted> cycles" redirects. */
static struct wkl_error *check_command(const char *word)
{
	g_autofree char *program = g_find_program_in_path(word);

	if (program && content_of(program) == CONTENT_COUNTS)
		return wkl_error_usage("%s is not a program, but saved counts; to read them, leave "
				       "out -- and the options for counting",
				       word);
	return NULL;
}

/** Decides on a first operand that does not follow `--`. */
static struct wkl_error *judge_operand(const char *word, bool counts, bool *is_command)
{
	g_autofree char *program = g_find_program_in_path(word);
	bool is_program = program && content_of(program) == CONTENT_PROGRAM;
	bool is_saved = g_str_equal(word, "-") || (g_file_test(word, G_FILE_TEST_EXISTS) &&
						   content_of(word) != CONTENT_PROGRAM);

	*is_command = counts || (program && !is_saved);
	if (counts && is_saved && !is_program)
		return wkl_error_usage("%s is not a program, and a saved file takes no options for "
				       "counting; put -- before a script that has no #! line",
				       word);
	if (!counts && is_saved && is_program)
		return wkl_error_usage(
			"%s is both a file and a program; write ./%s to read the one, "
			"or -- %s to count the other",
			word, word, word);
	return NULL;
}

static void note(const char *sentence)
{
	wkl_cli_remark(WKL_REMARK_NOTE, sentence);
}

static struct wkl_error *count(void *context, struct wkl_tally *tally)
{
	struct live_options *options = context;
	const struct wkl_request *report = options->report;
	const struct wkl_stat_options *stat = report->options;

	// Rows for a program may be going to standard error, and nothing else belongs among them.
	if (report->output_path || (report->sink->for_people && !stat->separator && !stat->json))
		options->request.note = note;
	return wkl_live_count(&options->request, tally, &options->outcome);
}

static struct wkl_error *claim(void *values, char **words, bool after_dashes,
			       struct wkl_request *request, bool *claimed)
{
	struct live_options *options = values;
	struct wkl_stat_options *stat = request->options;

	*claimed = after_dashes || asks_to_count(options);
	if (after_dashes && !*words)
		return wkl_error_usage("a command must follow --");
	if (*words && !after_dashes)
		WKL_TRY(judge_operand(*words, *claimed, claimed));
	if (!*claimed)
		return NULL;
	if (*words)
		WKL_TRY(check_command(*words));

	options->request.command = *words ? words : NULL;
	options->request.more_runs = options->runs == WKL_NOT_GIVEN ? 0 : options->runs - 1;
	options->request.aggregation = wkl_stat_aggregation(stat);
	options->request.unscaled = stat->unscaled;
	options->request.explain = options->verbose ? note : NULL;
	options->report = request;
	stat->count = count;
	stat->context = options;
	return NULL;
}

static void tell_of_failed_runs(const struct live_options *options)
{
	const struct wkl_live_outcome *outcome = &options->outcome;
	g_autofree char *sentence = NULL;

	if (!options->request.more_runs || !outcome->failed_runs)
		return;
	if (outcome->failed_runs == outcome->runs)
		sentence = g_strdup("every run failed");
	else
		sentence = g_strdup_printf("%" PRId64 " of %" PRId64 " runs failed; the counts are "
					   "of the others",
					   outcome->failed_runs, outcome->runs);
	if (options->request.note)
		wkl_cli_remark(WKL_REMARK_WARNING, sentence);
}

int wkl_cli_stat(int argc, char **argv)
{
	struct live_options options = { .runs = WKL_NOT_GIVEN };
	const struct wkl_cli_measurer measurer = { "[FILE | -- COMMAND [ARGUMENT...]]",
						   { "Counting live", live_options, &options },
						   claim };

	// `stat report` is perf's way to read a saved file.
	if (argc > 1 && g_str_equal(argv[1], "report") &&
	    !g_file_test("report", G_FILE_TEST_EXISTS)) {
		argv[1] = argv[0];
		return wkl_cli_run_report(&wkl_stat_report, argc - 1, argv + 1);
	}

	int status = wkl_cli_run_report_or_measure(&wkl_stat_report, &measurer, argc, argv);
	int ending = options.outcome.wait_status;

	if (options.outcome.start_failure)
		return options.outcome.start_failure == ENOENT ? STATUS_NOT_FOUND
							       : STATUS_NOT_EXECUTABLE;
	tell_of_failed_runs(&options);
	if (status || WIFEXITED(ending))
		return status ?: WEXITSTATUS(ending);
	if (options.request.note && WTERMSIG(ending) != SIGINT)
		wkl_cli_tell("%s ended by a signal: %s", options.request.command[0],
			     g_strsignal(WTERMSIG(ending)));
	return STATUS_SIGNAL + WTERMSIG(ending);
}
