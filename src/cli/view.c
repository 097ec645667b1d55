/* wakeline view: serves the timeline until Ctrl-C, or writes it as one page. */

#include "base/file.h"
#include "cli/cli.h"
#include "report/outputs.h"
#include "server/http.h"
#include "table/writer.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#define OPENER "xdg-open"

struct options {
	struct wkl_view_options view;
	char *inputs;
	const char *html;
	int64_t port, jobs;
	bool no_open;

	/* What the options lead to. The output is the page, or where the address is printed. */
	struct wkl_output *output;
	struct wkl_server *server;
};

#define OPTION(member) offsetof(struct options, member)

static const struct wkl_option output_options[] = {
	{ "port", WKL_OPTION_COUNT, OPTION(port), "N",
	  "listen on this port (default: a free one)" },
	{ "no-open", WKL_OPTION_FLAG, OPTION(no_open), NULL,
	  "only print the address; open no browser" },
	{ "html", WKL_OPTION_TEXT, OPTION(html), "FILE",
	  "serve nothing; write one self-contained page, with at most 20 MB of data" },
	WKL_JOBS_OPTION(OPTION(jobs)),
	{ 0 },
};

static sem_t stop_wanted;

static void want_stop(G_GNUC_UNUSED int number)
{
	sem_post(&stop_wanted);
}

/* A second Ctrl-C does not wait for a report to end. */
static void catch_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	const struct sigaction action = { .sa_handler = want_stop,
					  .sa_flags = SA_RESETHAND | SA_RESTART };
	struct sigaction former;

	sem_init(&stop_wanted, 0, 0);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		if (!sigaction(numbers[i], NULL, &former) &&
		    (numbers[i] != SIGHUP || former.sa_handler != SIG_IGN))
			sigaction(numbers[i], &action, NULL);
}

/* Or Ctrl-C would close the browser too. */
static void leave_terminal(G_GNUC_UNUSED void *context)
{
	setsid();
}

/*
 * Any user can read a command line, so the browser gets a private file that leads to the address.
 * Returns that file's path, or NULL.
 */
static char *open_browser(const char *url)
{
	g_autoptr(GError) fault = NULL;
	g_autofree char *page = g_strdup_printf(
		"<!doctype html>\n<meta http-equiv=\"refresh\" content=\"0;url=%s\">\n"
		"<a href=\"%s\">Open wakeline</a>\n",
		url, url);
	char *path = NULL, opener[] = OPENER;
	int fd = g_file_open_tmp("wakeline-XXXXXX.html", &path, &fault);
	int code = fd < 0 ? 0 : wkl_write_all(fd, page, strlen(page));

	if (fd >= 0)
		close(fd);
	if (fault || code ||
	    !g_spawn_async(NULL, (char *[]){ opener, path, NULL }, NULL,
			   G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL |
				   G_SPAWN_STDERR_TO_DEV_NULL,
			   leave_terminal, NULL, NULL, &fault))
		wkl_cli_tell("cannot start a browser: %s",
			     fault ? fault->message : g_strerror(code));
	return path;
}

/* Without one, the opener would start a text browser, which cannot show the page. */
static bool has_browser(void)
{
	return g_getenv("DISPLAY") || g_getenv("WAYLAND_DISPLAY") || g_getenv("BROWSER");
}

static struct wkl_error *serve(const struct wkl_view_options *view, struct wkl_viewer *viewer)
{
	const struct options *options = (const struct options *)view;
	const char *url = wkl_server_url(options->server);
	g_autofree char *line = g_strconcat(url, "\n", NULL), *launcher = NULL;

	catch_signals();
	WKL_TRY(wkl_server_start(options->server, viewer));

	struct wkl_error *error = wkl_output_write(options->output, line, strlen(line));

	if (!error) {
		if (isatty(STDERR_FILENO))
			wkl_cli_tell("open that address in a browser; Ctrl-C stops the viewer");
		if (!options->no_open && has_browser())
			launcher = open_browser(url);
		wkl_viewer_fill_cache(viewer);
		while (sem_wait(&stop_wanted) && errno == EINTR)
			continue;
	}
	if (launcher)
		unlink(launcher);
	wkl_server_stop(options->server);
	return error;
}

static struct wkl_error *write_page(const struct wkl_view_options *view, struct wkl_viewer *viewer)
{
	return wkl_viewer_write_page(viewer, ((const struct options *)view)->output);
}

static struct wkl_error *run(struct wkl_request request, struct options *options)
{
	WKL_AUTO(wkl_output) struct wkl_output *output = NULL;
	WKL_AUTO(wkl_server) struct wkl_server *server = NULL;

	if (options->port > UINT16_MAX)
		return wkl_error_usage("--port is at most %d", UINT16_MAX);
	if (options->html && options->port)
		return wkl_error_usage("--html serves nothing; leave out --port");
	WKL_TRY(wkl_request_open_output(&request, options->html, &output));
	if (!options->html)
		WKL_TRY(wkl_server_new(options->port, &server));

	WKL_AUTO(wkl_pool) struct wkl_pool *pool = wkl_pool_new(MIN(options->jobs, UINT16_MAX));
	WKL_AUTO(wkl_sink)
	struct wkl_sink *sink = wkl_writer_new(output, pool, WKL_FORMAT_TEXT, false);

	options->view.use = options->html ? write_page : serve;
	options->view.serves = !options->html;
	options->output = output;
	options->server = server;
	request.options = &options->view;
	request.pool = pool;
	request.sink = sink;
	wkl_cli_follow(&request, NULL);
	return wkl_report_run(&wkl_view_report, &request) ?: wkl_output_commit(output);
}

int wkl_cli_view(int argc, char **argv)
{
	struct options options = { 0 };
	WKL_AUTO(wkl_call) struct wkl_call *call = wkl_call_new(&wkl_view_report);
	const struct wkl_option_group groups[] = {
		{ "Options", wkl_view_report.options, &options.view },
		{ NULL, output_options, &options },
		{ "Rules", wkl_rule_options, &call->request.common },
		{ "Narrowing", wkl_narrowing_options, &call->request.common },
		{ "Input", wkl_cli_trace_options, &options.inputs },
		{ NULL, wkl_input_options, &call->request.common },
		{ NULL, wkl_frequency_options, &call->request.common },
		{ "Symbols", wkl_symbol_options, &call->request.common },
		{ 0 },
	};
	const struct wkl_usage usage = { .synopsis = "view [OPTIONS] [TRACE...]",
					 .description = wkl_view_report.description,
					 .groups = groups };
	int first_operand;
	struct wkl_error *error = wkl_cli_parse(&usage, argc, argv, &first_operand);

	if (!error && first_operand >= 0)
		error = wkl_cli_add_traces(call, options.inputs, argv + first_operand)
				?: run(call->request, &options);
	wkl_cli_clear_options(&usage);
	return wkl_cli_finish("view", error);
}
