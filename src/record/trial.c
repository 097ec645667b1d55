#include "record/trial.h"

#include "counts/deltas.h"
#include "counts/live/system.h"
#include "readers/open.h"

#include <string.h>
#include <unistd.h>

struct wkl_error *wkl_perf_ask(char **command, char **output)
{
	g_autoptr(GError) failure = NULL;
	g_autofree char *said = NULL;
	g_auto(GStrv) lines = NULL;
	int status;

	if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, output, &said,
			  &status, &failure))
		return wkl_error_new("%s", failure->message);
	if (g_spawn_check_wait_status(status, &failure))
		return NULL;

	lines = g_strsplit(said, "\n", -1);
	for (char **line = lines; *line; line++) {
		if (*g_strstrip(*line) && !g_str_equal(*line, "Error:"))
			return wkl_error_new("perf says \"%s\"", *line);
	}
	return wkl_error_new("perf failed: %s", failure->message);
}

char **wkl_perf_record_command(const GPtrArray *options, const char *output,
			       const char *const *workload)
{
	g_autoptr(GStrvBuilder) command = g_strv_builder_new();

	g_strv_builder_add_many(command, "perf", "record", NULL);
	g_strv_builder_addv(command, (const char **)options->pdata);
	g_strv_builder_add_many(command, "-o", output, NULL);
	if (workload[0]) {
		g_strv_builder_add(command, "--");
		g_strv_builder_addv(command, (const char **)workload);
	}
	return g_strv_builder_end(command);
}

/** Each event that follows a -e, also in a group, as in "msr/tsc/GH". */
static char **events_of(const GPtrArray *options)
{
	g_autoptr(GStrvBuilder) events = g_strv_builder_new();
	/* A comma between slashes parts terms, and not events. */
	g_autoptr(GRegex) event = g_regex_new("(?<=^|[{,])[^{},/]+(/[^/]*/[^{},]*)?", 0, 0, NULL);

	for (unsigned i = 1; i < options->len; i++) {
		g_autoptr(GMatchInfo) match = NULL;

		if (!g_str_equal(options->pdata[i - 1], "-e"))
			continue;
		g_regex_match(event, options->pdata[i], 0, &match);
		for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
			g_autofree char *name = g_match_info_fetch(match, 0);

			g_strv_builder_add(events, name);
		}
	}
	return g_strv_builder_end(events);
}

/* perf respells names: it adds modifiers and PMUs, and may drop terms. */
static bool is_event(const struct wkl_event_type *type, const char *event)
{
	enum wkl_counter_kind kind = wkl_counter_from_name(event).kind;
	size_t length = strcspn(event, "/");

	if (kind != WKL_COUNTER_OTHER)
		return wkl_counter_of_type(type).kind == kind;
	if (strncmp(type->name, event, length) != 0)
		return false;
	return !g_ascii_islower(type->name[length]) && type->name[length] != '_';
}

char *wkl_events_left_out(const GPtrArray *options, const struct wkl_source *recording)
{
	g_auto(GStrv) events = events_of(options);
	g_autofree bool *is_taken = g_new0(bool, recording->types.count);
	g_autoptr(GPtrArray) absent = g_ptr_array_new_null_terminated(8, NULL, true);

	for (char **event = events; *event; event++) {
		size_t i = 0;

		while (i < recording->types.count &&
		       (is_taken[i] || !is_event(recording->types.items[i], *event)))
			i++;
		if (i < recording->types.count)
			is_taken[i] = true;
		else
			g_ptr_array_add(absent, *event);
	}
	return absent->len ? g_strjoinv(", ", (char **)absent->pdata) : NULL;
}

static struct wkl_error *record_and_check(const GPtrArray *options, const char *path)
{
	g_auto(GStrv) command =
		wkl_perf_record_command(options, path, (const char *[]){ "true", NULL });
	g_autofree char *ignored = NULL;
	WKL_AUTO(wkl_pool) struct wkl_pool *pool = wkl_pool_new(0);
	WKL_AUTO(wkl_source) struct wkl_source *recording = NULL;

	WKL_TRY(wkl_perf_ask(command, &ignored));
	WKL_TRY(wkl_source_open(path, pool, NULL, NULL, &recording));

	g_autofree char *absent = wkl_events_left_out(options, recording);

	return absent ? wkl_error_new("perf cannot open %s", absent) : NULL;
}

struct wkl_error *wkl_trial_run(const GPtrArray *options)
{
	g_autoptr(GError) failure = NULL;
	g_autofree char *path = NULL;
	int fd = g_file_open_tmp("wakeline-trial-XXXXXX", &path, &failure);

	if (fd < 0)
		return wkl_error_new("%s; set TMPDIR to a folder for a trial recording",
				     failure->message);
	close(fd);

	struct wkl_error *error = record_and_check(options, path);

	unlink(path);
	return error;
}

static bool has_alias(const struct wkl_pmu *pmu, const char *name)
{
	g_autofree char *file = wkl_pmu_find_alias(pmu, name);

	return file != NULL;
}

static bool counts(const struct wkl_pmu *pmu, enum wkl_counter_kind kind)
{
	switch (kind) {
	case WKL_COUNTER_CYCLES:
	case WKL_COUNTER_INSTRUCTIONS:
		return pmu->is_core || pmu->type == PERF_TYPE_RAW;
	case WKL_COUNTER_REF_CYCLES:
		return has_alias(pmu, "ref-cycles");
	case WKL_COUNTER_TSC:
		return has_alias(pmu, "tsc");
	case WKL_COUNTER_APERF:
		return has_alias(pmu, "aperf");
	case WKL_COUNTER_MPERF:
		return has_alias(pmu, "mperf");
	default:
		return false;
	}
}

struct wkl_error *wkl_trial_predict(const GPtrArray *options)
{
	g_auto(GStrv) events = events_of(options);
	g_autoptr(GPtrArray) pmus = wkl_pmus_load();

	for (char **event = events; *event; event++) {
		enum wkl_counter_kind kind = wkl_counter_from_name(*event).kind;
		bool exists = kind == WKL_COUNTER_OTHER || kind == WKL_COUNTER_CLOCK;

		for (unsigned i = 0; !exists && i < pmus->len; i++)
			exists = counts(pmus->pdata[i], kind);
		if (!exists)
			return wkl_error_new("this machine does not count %s", *event);
	}
	return NULL;
}
