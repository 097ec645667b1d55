/**
 * @file
 * The command line: options in, one library call, an exit status. Only this folder prints.
 */
#pragma once

#include "report/call.h"

/** Options, and the structure for their values. A list of groups ends with an empty one. */
struct wkl_option_group {
	/** Its heading in help. */
	const char *title;
	const struct wkl_option *options;
	void *values;
};

struct wkl_usage {
	/** What follows "wakeline ". */
	const char *synopsis;
	const char *description;
	const struct wkl_option_group *groups;
	/** Options end at the first operand, as before a command to run. */
	bool stops_at_operand;
};

/* arguments.c */
/**
 * Sets the options, and moves the operands to the end of @p argv, from @p first_operand on. If help
 * was asked for it is printed, and @p first_operand is -1.
 */
struct wkl_error *wkl_cli_parse(const struct wkl_usage *usage, int argc, char **argv,
				int *first_operand);
void wkl_cli_clear_options(const struct wkl_usage *usage);
/** From now on help is JSON, from which the build makes the manual pages and the completions. */
void wkl_cli_give_help_as_json(void);

/* messages.c */
void wkl_cli_remark(enum wkl_remark kind, const char *sentence);
/** News of the work itself, with no label. */
void wkl_cli_tell(const char *format, ...) G_GNUC_PRINTF(1, 2);
/** Tells of any error, frees it, and returns the exit status. @p command may be NULL. */
int wkl_cli_finish(const char *command, struct wkl_error *error);
/**
 * Shows the run's remarks and, after half a second, a progress bar. The bar goes once
 * @p on_terminal, which may be NULL, has rows.
 */
void wkl_cli_follow(struct wkl_request *request, struct wkl_sink *on_terminal);
void wkl_cli_start_clock(void);

/* endings.c */
void wkl_cli_prepare_endings(void);

/* record.c */
int wkl_cli_record(int argc, char **argv);

/* watch.c */
int wkl_cli_watch(int argc, char **argv);

/* stat.c */
int wkl_cli_stat(int argc, char **argv);

/* run_report.c */
int wkl_cli_run_report(const struct wkl_report *report, int argc, char **argv);

/** Lets a report measure a command in place of reading a trace. */
struct wkl_cli_measurer {
	const char *operands;
	struct wkl_option_group group;
	/**
	 * Gets the words from the first operand on, ending with NULL. If it takes them as its own,
	 * it prepares @p request and sets @p claimed; the result then goes to standard error.
	 */
	struct wkl_error *(*claim)(void *values, char **words, bool after_dashes,
				   struct wkl_request *request, bool *claimed);
};

/** @p measurer may be NULL. */
int wkl_cli_run_report_or_measure(const struct wkl_report *report,
				  const struct wkl_cli_measurer *measurer, int argc, char **argv);

/** --input, whose values are one `char *`. */
extern const struct wkl_option wkl_cli_trace_options[];
/** From --input and from @p operands, which ends with NULL; perf.data if there are none. */
struct wkl_error *wkl_cli_add_traces(struct wkl_call *call, const char *inputs, char **operands);

/* view.c */
int wkl_cli_view(int argc, char **argv);
