/* All that goes to standard error. */

#include "cli/cli.h"
#include "table/escape.h"
#include "table/wrap.h"

#include <stdio.h>
#include <unistd.h>

#define QUIET_MICROSECONDS 500000
#define BAR_WIDTH 40
#define MESSAGE_HANG 2
#define STATUS_FAILED 1
#define STATUS_USAGE 2
#define STATUS_THRESHOLD 3

static gint64 started;
static int bar_percent = -1;

void wkl_cli_start_clock(void)
{
	started = g_get_monotonic_time();
}

static void remove_bar(void)
{
	if (bar_percent >= 0)
		fputs("\r\033[K", stderr);
	bar_percent = -1;
}

static void draw_bar(double share)
{
	static const char full[BAR_WIDTH + 1] = "########################################";
	int percent = (int)(share * 100);

	if (percent >= 100) {
		remove_bar();
	} else if (percent != bar_percent &&
		   g_get_monotonic_time() - started > QUIET_MICROSECONDS && isatty(STDERR_FILENO)) {
		fprintf(stderr, "\r[%-*.*s] %d%%", BAR_WIDTH, percent * BAR_WIDTH / 100, full,
			percent);
		bar_percent = percent;
	}
}

static void print_message(const char *label, const char *sentence)
{
	g_autofree char *escaped = wkl_escape_string(sentence, WKL_ESCAPE_TERMINAL);
	g_autofree char *line = g_strconcat("wakeline: ", label, escaped, NULL);
	g_autoptr(GString) lines = g_string_new(NULL);

	wkl_wrap(lines, line, wkl_terminal_width(STDERR_FILENO), MESSAGE_HANG);
	remove_bar();
	fputs(lines->str, stderr);
}

void wkl_cli_remark(enum wkl_remark kind, const char *sentence)
{
	print_message(kind == WKL_REMARK_WARNING ? "warning: " : "note: ", sentence);
}

static void show_remark(G_GNUC_UNUSED void *context, enum wkl_remark kind, const char *sentence)
{
	wkl_cli_remark(kind, sentence);
}

/* A bar would land among the rows. */
static void show_progress(void *context, double share)
{
	const struct wkl_sink *sink = context;

	draw_bar(sink && sink->rows ? 1 : share);
}

void wkl_cli_follow(struct wkl_request *request, struct wkl_sink *on_terminal)
{
	request->remark = show_remark;
	request->progress =
		(struct wkl_progress){ .report = show_progress, .context = on_terminal };
}

void wkl_cli_tell(const char *format, ...)
{
	g_autofree char *sentence = WKL_FORMAT_ARGUMENTS(format);

	print_message("", sentence);
}

static void print_excerpt(const struct wkl_error *error)
{
	g_autofree char *lines = wkl_excerpt_lines(error->excerpt, error->caret);

	fprintf(stderr, "%s\n", lines);
}

int wkl_cli_finish(const char *command, struct wkl_error *error)
{
	int status = 0;

	if (error && error->kind == WKL_ERROR_USAGE) {
		g_autofree char *sentence =
			g_strdup_printf("%s (see 'wakeline %s%s--help')", error->message,
					command ?: "", command ? " " : "");

		print_message("", sentence);
		status = STATUS_USAGE;
	} else if (error && error->kind != WKL_ERROR_CLOSED) {
		print_message("", error->message);
		status = error->kind == WKL_ERROR_THRESHOLD ? STATUS_THRESHOLD : STATUS_FAILED;
	}
	if (error && error->excerpt)
		print_excerpt(error);
	wkl_error_free(error);
	return status;
}
