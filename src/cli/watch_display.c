#include "cli/watch_display.h"

#include "cli/cli.h"
#include "server/json.h"
#include "table/escape.h"
#include "table/wrap.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *const worst_titles[] = { "Longest delays", "Longest blocked" };
static const char *const worst_keys[] = { "delays", "blocked" };

/* A terminal that has hung up must not keep the last clip from being saved. */
static struct wkl_error *put(const struct wkl_watch_display *display, const char *bytes,
			     size_t size)
{
	struct wkl_error *error = wkl_output_write(display->output, bytes, size);

	if (!display->is_terminal)
		return error;
	wkl_error_free(error);
	return NULL;
}

static void fit(const struct wkl_watch_display *display, GString *text)
{
	g_auto(GStrv) lines = g_strsplit(text->str, "\n", 0);
	int width = wkl_output_width(display->output);

	g_string_truncate(text, 0);
	for (char **line = lines; line[1]; line++)
		wkl_wrap(text, *line, width, WKL_HANG_UNDER_TEXT);
}

static void add_thread(GString *text, const struct wkl_stall *stall)
{
	g_autofree char *name = wkl_escape_string(stall->name, WKL_ESCAPE_TERMINAL);

	g_string_append_printf(text, "%s (%d)", *name ? name : "a thread", stall->tid);
}

static void add_length(GString *text, const struct wkl_stall *stall)
{
	g_string_append_printf(text, "%s%s%s", stall->began_earlier ? "at least " : "",
			       wkl_duration_words(wkl_stall_length(stall)).text,
			       stall->is_open ? " so far" : "");
}

static GString *interval_words(const struct wkl_watch_interval *interval)
{
	const struct wkl_window window = interval->window;
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%.3f to %.3f s: %" PRIu64 " event%s",
			(double)window.from / WKL_SECOND, (double)window.to / WKL_SECOND,
			interval->events, wkl_plural(interval->events));
	if (interval->lost)
		g_string_append_printf(text, ", and %" PRIu64 " lost", interval->lost);
	if (!interval->findings)
		g_string_append(text, "; findings are left out, to keep up");
	else if (interval->findings_from > window.from)
		g_string_append_printf(
			text, "; findings of the last %s",
			wkl_duration_words(window.to - interval->findings_from).text);
	g_string_append_printf(text, "\n%s", interval->findings ?: "");
	for (size_t kind = 0; kind < G_N_ELEMENTS(interval->worst); kind++) {
		for (size_t i = 0; i < interval->worst[kind].count; i++) {
			g_string_append_printf(text, "%s%s", i ? "" : worst_titles[kind],
					       i ? ", " : ": ");
			add_thread(text, &interval->worst[kind].items[i]);
			g_string_append_c(text, ' ');
			add_length(text, &interval->worst[kind].items[i]);
		}
		g_string_append(text, interval->worst[kind].count ? "\n" : "");
	}
	return g_string_append_c(text, '\n');
}

/* Puts @p text in the place of the last. It drops the lines that would scroll the screen. */
static void redraw(struct wkl_watch_display *display, GString *text)
{
	g_auto(GStrv) lines = g_strsplit(text->str, "\n", 0);
	struct winsize size = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);

	unsigned width = size.ws_col ?: 80, height = size.ws_row ?: 24;

	g_string_truncate(text, 0);
	if (display->rows)
		g_string_printf(text, "\033[%uA\r\033[J", display->rows);
	display->rows = 0;
	for (char **line = lines; line[1]; line++) {
		unsigned rows = MAX(wkl_display_width(*line, strlen(*line)) - 1, 0) / width + 1;

		if (display->rows + rows >= height)
			break;
		display->rows += rows;
		g_string_append_printf(text, "%s\n", *line);
	}
}

static void add_stall(struct wkl_json *json, const char *key, const struct wkl_stall *stall)
{
	wkl_json_open(json, key, '{');
	wkl_json_text(json, "kind", wkl_stall_kind_name(stall->kind));
	wkl_json_optional(json, "pid", stall->pid > 0, stall->pid);
	wkl_json_optional(json, "tid", stall->tid, stall->tid);
	wkl_json_text(json, "comm", *stall->name ? stall->name : NULL);
	wkl_json_optional(json, "cpu", stall->cpu >= 0, stall->cpu);
	wkl_json_integer(json, "start_ns", stall->start);
	wkl_json_integer(json, "duration_ns", wkl_stall_length(stall));
	wkl_json_boolean(json, "open", stall->is_open);
	wkl_json_boolean(json, "began_earlier", stall->began_earlier);
	wkl_json_close(json, '}');
}

/* @p rows are lines of JSON; NULL gives null. */
static void add_rows(struct wkl_json *json, const char *key, const char *rows)
{
	if (!rows) {
		wkl_json_text(json, key, NULL);
		return;
	}

	g_auto(GStrv) lines = g_strsplit(rows, "\n", 0);

	wkl_json_open(json, key, '[');
	for (char **line = lines; *line && **line; line++)
		wkl_json_verbatim(json, NULL, *line, strlen(*line));
	wkl_json_close(json, ']');
}

static struct wkl_json begin_line(const char *type, struct wkl_window window)
{
	struct wkl_json json = { .limit = SIZE_MAX };

	wkl_json_open(&json, NULL, '{');
	wkl_json_text(&json, "type", type);
	wkl_json_integer(&json, "start_ns", window.from);
	wkl_json_integer(&json, "end_ns", window.to);
	return json;
}

static struct wkl_error *end_line(const struct wkl_watch_display *display, struct wkl_json *json)
{
	wkl_json_close(json, '}');
	wkl_json_finish(json);

	struct wkl_error *error = json->out_of_memory || !wkl_array_append(&json->text, '\n')
					  ? wkl_error_no_memory()
					  : put(display, json->text.items, json->text.count);

	wkl_array_clear(&json->text);
	return error;
}

static struct wkl_error *write_interval(const struct wkl_watch_display *display,
					const struct wkl_watch_interval *interval)
{
	struct wkl_json json = begin_line("interval", interval->window);

	wkl_json_integer(&json, "events", (int64_t)interval->events);
	wkl_json_integer(&json, "lost", (int64_t)interval->lost);
	wkl_json_optional(&json, "findings_start_ns", interval->findings, interval->findings_from);
	add_rows(&json, "findings", interval->findings);
	for (size_t kind = 0; kind < G_N_ELEMENTS(interval->worst); kind++) {
		wkl_json_open(&json, worst_keys[kind], '[');
		for (size_t i = 0; i < interval->worst[kind].count; i++)
			add_stall(&json, NULL, &interval->worst[kind].items[i]);
		wkl_json_close(&json, ']');
	}
	return end_line(display, &json);
}

static struct wkl_error *show_interval(void *context, const struct wkl_watch_interval *interval)
{
	struct wkl_watch_display *display = context;

	if (display->as_json)
		return write_interval(display, interval);

	g_autoptr(GString) text = interval_words(interval);

	fit(display, text);
	if (display->redraws)
		redraw(display, text);
	return put(display, text->str, text->len);
}

static struct wkl_error *write_catch(const struct wkl_watch_display *display,
				     const struct wkl_watch_catch *caught)
{
	struct wkl_json json = begin_line(caught->stall ? "caught" : "saved", caught->window);

	if (caught->stall) {
		wkl_json_text(&json, "condition", caught->stall->condition->text);
		wkl_json_text(&json, "began", caught->began);
		add_stall(&json, "stall", caught->stall);
		wkl_json_text(&json, "start_file", caught->start_path);
	}
	wkl_json_text(&json, "file", caught->path);
	wkl_json_text(&json, "explanation", caught->explanation);
	add_rows(&json, "why", caught->table);
	wkl_json_text(&json, "view", caught->view_command);
	return end_line(display, &json);
}

static void add_line(GString *text, const char *format, ...) G_GNUC_PRINTF(2, 3);

static void add_line(GString *text, const char *format, ...)
{
	g_autofree char *line = WKL_FORMAT_ARGUMENTS(format);
	g_autofree char *escaped = wkl_escape_string(line, WKL_ESCAPE_TERMINAL);

	g_string_append_printf(text, "%s\n", escaped);
}

static void add_stall_words(GString *text, const struct wkl_stall *stall, const char *began)
{
	static const char *const verbs[] = { " waited for a CPU for ", " was uninterruptible for ",
					     " took " };
	g_autoptr(GString) words = g_string_new(NULL);

	if (stall->kind == WKL_STALL_SPAN)
		g_string_append(words, stall->tid ? "a span of " : "a span");
	if (stall->tid)
		add_thread(words, stall);
	g_string_append(words, verbs[stall->kind]);
	add_length(words, stall);

	g_autofree char *condition = wkl_escape_string(stall->condition->text, WKL_ESCAPE_TERMINAL);

	g_string_append_printf(text, "Caught %s: %s, from %s.\n", condition, words->str,
			       began ?: wkl_time_words(stall->start).text);
}

static struct wkl_error *show_catch(void *context, const struct wkl_watch_catch *caught)
{
	struct wkl_watch_display *display = context;

	if (display->as_json)
		return write_catch(display, caught);

	g_autoptr(GString) text = g_string_new(NULL);

	display->rows = 0;
	if (caught->stall)
		add_stall_words(text, caught->stall, caught->began);
	add_line(text, "Saved the last %s to %s.",
		 wkl_duration_words(caught->window.to - caught->window.from).text, caught->path);
	if (caught->start_path)
		add_line(text, "It began before that, so its start is in %s, which shows:",
			 caught->start_path);
	if (caught->explanation)
		g_string_append_printf(text, "\n%s\n", caught->explanation);
	add_line(text, "Next: %s", caught->view_command);
	g_string_append_c(text, '\n');
	fit(display, text);
	return put(display, text->str, text->len);
}

static void remark(void *context, enum wkl_remark kind, const char *sentence)
{
	// It stays on the screen, so the next interval goes below it.
	((struct wkl_watch_display *)context)->rows = 0;
	wkl_cli_remark(kind, sentence);
}

struct wkl_watch_observer wkl_watch_display_observer(struct wkl_watch_display *display)
{
	return (struct wkl_watch_observer){ .context = display,
					    .show_interval = show_interval,
					    .show_catch = show_catch,
					    .remark = remark };
}
