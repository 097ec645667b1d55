#include "cli/cli.h"
#include "export/export.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static int run_export(int argc, char **argv)
{
	return wkl_cli_run_report(&wkl_export_report, argc, argv);
}

/* Those that are not in wkl_reports. */
static const struct command {
	const char *name, *summary;
	/** argv[0] is the command's name. */
	int (*main)(int argc, char **argv);
} commands[] = {
	{ "view", "the timeline, in a browser", wkl_cli_view },
	{ "export", WKL_EXPORT_SUMMARY, run_export },
	{ "record", "record what the other commands need, with perf", wkl_cli_record },
	{ "watch", "follow the running system, and catch a rare stall", wkl_cli_watch },
	{ 0 },
};

static int print_overview(void)
{
	printf("Usage: wakeline COMMAND [OPTIONS] [TRACE...]\n\n"
	       "Tells where a thread's time went and whom it waited for.\n\nCommands:\n");
	for (const struct wkl_report *const *report = wkl_reports; *report; report++)
		printf("  %-9s %s\n", (*report)->name, (*report)->summary);
	for (const struct command *command = commands; command->name; command++)
		printf("  %-9s %s\n", command->name, command->summary);
	printf("\nTRACE is a file or folder, recognised by its content (default: perf.data).\n"
	       "'wakeline COMMAND --help' gives a command's options.\n");
	return 0;
}

/* `report -D` is perf's way to ask for a dump. */
static int run_report_command(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "-D") != 0 && strcmp(argv[i], "--dump-raw-trace") != 0)
			continue;
		memmove(argv + 1, argv, i * sizeof(*argv));
		return wkl_cli_run_report(&wkl_dump_report, argc - 1, argv + 1);
	}
	return wkl_cli_run_report(&wkl_samples_report, argc, argv);
}

static int run_command(int argc, char **argv)
{
	const struct wkl_report *report = wkl_report_named(argv[0]);

	if (report == &wkl_samples_report)
		return run_report_command(argc, argv);
	if (report == &wkl_stat_report)
		return wkl_cli_stat(argc, argv);
	if (report)
		return wkl_cli_run_report(report, argc, argv);
	for (const struct command *command = commands; command->name; command++)
		if (!strcmp(argv[0], command->name))
			return command->main(argc, argv);
	return wkl_cli_finish(NULL, wkl_error_usage("unknown command '%s'", argv[0]));
}

/* glibc reserves 64 MiB for each thread's heap, and `ulimit -v` counts that. */
static void spare_address_space(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY)
		mallopt(M_ARENA_MAX, 1);
}

int main(int argc, char **argv)
{
	char help_option[] = "--help";

	wkl_cli_prepare_endings();
	spare_address_space();
	// With standard error closed, the output would take its number and get the notes.
	if (fcntl(STDERR_FILENO, F_GETFD) < 0)
		dup2(open("/dev/null", O_RDONLY), STDERR_FILENO);
	wkl_cli_start_clock();

	if (argc < 2)
		return wkl_cli_finish(NULL,
				      wkl_error_usage("name a command, such as 'info' or 'tasks'"));
	if (!strcmp(argv[1], "help") && argc > 3 && !strcmp(argv[3], "--json"))
		wkl_cli_give_help_as_json();
	if (!strcmp(argv[1], "help") && argc > 2)
		return run_command(2, (char *[]){ argv[2], help_option, NULL });
	if (!strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
		return print_overview();
	if (!strcmp(argv[1], "--version"))
		return puts("wakeline " WKL_VERSION) < 0;
	return run_command(argc - 1, argv + 1);
}
