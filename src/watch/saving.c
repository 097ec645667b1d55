#include "watch/saving.h"

#include "base/number.h"
#include "record/recording.h"
#include "watch/findings.h"

#include <sys/stat.h>

#define DEFAULT_NAME "watch.data"
#define COPY_SIZE ((size_t)1 << 20)

/* A new string: @p tag goes before the extension. */
static char *tagged(const char *path, const char *tag)
{
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	const char *dot = (*name ? strrchr(name + 1, '.') : NULL) ?: name + strlen(name);

	return g_strdup_printf("%.*s-%s%s", (int)(dot - path), path, tag, dot);
}

/* A new string. Numbers that are taken are passed over, so a restart overwrites nothing. */
static char *next_path(const struct wkl_watch_options *options, unsigned *number)
{
	if (options->output && options->repeat == WKL_NOT_GIVEN)
		return g_strdup(options->output);
	for (struct stat status;;) {
		g_autofree char *digits = g_strdup_printf("%u", ++*number);
		char *path = tagged(options->output ?: DEFAULT_NAME, digits);

		if (options->replace || lstat(path, &status))
			return path;
		g_free(path);
	}
}

struct wkl_error *wkl_saver_check(const struct wkl_saver *saver)
{
	const struct wkl_watch_options *options = saver->options;
	g_autofree char *path = next_path(options, &(unsigned){ 0 });
	WKL_AUTO_CLEAR(wkl_recording)
	struct wkl_recording recording = { .path = path, .replace = options->replace };

	// Numbers would turn what is no file's name into one.
	if (options->output)
		WKL_TRY(wkl_recording_check_path(
			&(struct wkl_recording){ .path = options->output, .replace = true }));
	// Someone who only looks on may well do so from a folder that is not theirs.
	if (!options->output && !options->until)
		return NULL;
	return wkl_recording_check_path(&recording) ?: wkl_recording_create_draft(&recording);
}

struct wkl_error *wkl_saver_snapshot(const struct wkl_saver *saver, struct wkl_window window,
				     bool with_threads, struct wkl_snapshot **result)
{
	WKL_AUTO(wkl_snapshot) struct wkl_snapshot *snapshot = NULL;

	WKL_TRY(wkl_lookout_report(saver->lookout, window, with_threads, &snapshot));
	WKL_TRY(wkl_long_waits_list_stuck(saver->waits, window.from, snapshot));
	wkl_lookout_describe(saver->lookout, snapshot);
	*result = g_steal_pointer(&snapshot);
	return NULL;
}

static struct wkl_error *add_addendum(const struct wkl_saver *saver,
				      struct wkl_recording *recording,
				      struct wkl_snapshot *snapshot)
{
	WKL_AUTO(wkl_source) struct wkl_source *source = NULL;
	// Only then are the files that it names this machine's.
	bool is_from_here = saver->lookout ||
			    (!saver->options->common.symbols.symfs &&
			     !g_strcmp0(saver->feed->description->facts.host, g_get_host_name()));

	if (!is_from_here && !snapshot->stuck.count)
		return NULL;
	WKL_TRY(wkl_source_open(recording->path, saver->feed->pool, NULL, NULL, &source));
	if (!source->facts.addendum_at)
		return wkl_error_new("%s", source->damage);
	return wkl_recording_add_snapshot(recording, source, saver->feed->pool,
					  saver->lookout || snapshot->stuck.count ? snapshot : NULL,
					  wkl_lookout_processes(saver->lookout), is_from_here);
}

/* Gives the draft its name first, so that nothing here can cost the events. */
static struct wkl_error *finish_file(const struct wkl_saver *saver, struct wkl_recording *recording,
				     struct wkl_snapshot *snapshot)
{
	WKL_TRY(wkl_recording_keep(recording));

	struct wkl_error *error = add_addendum(saver, recording, snapshot);

	if (error)
		wkl_watch_remark(saver->observer, WKL_REMARK_WARNING,
				 "%s has its events, but no snapshot or names: %s", recording->path,
				 error->message);
	else if (saver->compresses && (error = wkl_recording_compress(recording)))
		wkl_watch_remark(saver->observer, WKL_REMARK_WARNING,
				 "%s is whole, but not compressed: %s", recording->path,
				 error->message);
	wkl_error_free(error);
	return NULL;
}

static struct wkl_error *save_clip(const struct wkl_saver *saver, struct wkl_window window,
				   const char *path)
{
	WKL_AUTO_CLEAR(wkl_recording)
	struct wkl_recording recording = { .path = path, .replace = saver->options->replace };
	WKL_AUTO(wkl_snapshot) struct wkl_snapshot *snapshot = NULL;

	WKL_TRY(wkl_saver_snapshot(saver, window, true, &snapshot));
	WKL_TRY(wkl_recording_create_draft(&recording));

	const struct wkl_feed_cut cut = { .window = window,
					  .detail = WKL_LEDGER_EVERYTHING,
					  .snapshot = snapshot };

	WKL_TRY(wkl_error_prefix(wkl_feed_write(saver->feed, &cut, &recording.file), "%s", path));
	return finish_file(saver, &recording, snapshot);
}

static struct wkl_error *save_excerpt(const struct wkl_saver *saver,
				      const struct wkl_excerpt *excerpt, const char *path)
{
	WKL_AUTO_CLEAR(wkl_recording)
	struct wkl_recording recording = { .path = path, .replace = saver->options->replace };
	WKL_AUTO(wkl_snapshot) struct wkl_snapshot *snapshot = NULL;
	g_autofree uint8_t *bytes = wkl_try_malloc(COPY_SIZE);

	WKL_TRY_ALLOC(bytes);
	WKL_TRY(wkl_lookout_report(saver->lookout, excerpt->window, false, &snapshot));
	WKL_TRY(wkl_recording_check_path(&recording) ?: wkl_recording_create_draft(&recording));
	while (recording.file.size < excerpt->file.size) {
		size_t size = MIN(excerpt->file.size - recording.file.size, COPY_SIZE);

		WKL_TRY(wkl_file_read(&excerpt->file, recording.file.size, bytes, size));
		WKL_TRY(wkl_error_prefix(wkl_heading_put(&recording.file, bytes, size), "%s",
					 path));
	}
	return finish_file(saver, &recording, snapshot);
}

/* A new string, or NULL. */
static char *wall_clock_words(const struct wkl_trace_facts *facts, int64_t time)
{
	int64_t microseconds = time / WKL_MICROSECOND + facts->clock_offset / WKL_MICROSECOND;
	g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_local(0);
	g_autoptr(GDateTime) moment =
		facts->has_clock_offset ? g_date_time_add(epoch, microseconds) : NULL;

	return moment ? g_date_time_format_iso8601(moment) : NULL;
}

static struct wkl_error *explain(const struct wkl_saver *saver, struct wkl_watch_catch caught)
{
	const struct wkl_stall *stall = caught.stall;
	const struct wkl_window window = { .from = stall ? stall->start : 0,
					   .to = stall ? stall->end : 0 };
	struct wkl_question question = { .path = caught.start_path ?: caught.path,
					 .pool = saver->feed->pool,
					 .common = &saver->options->common,
					 .window = stall ? &window : NULL,
					 .tid = stall ? stall->tid : 0,
					 .observer = saver->observer };
	g_autofree char *explanation = NULL, *table = NULL,
			*command = wkl_question_view_command(&question);
	g_autofree char *began =
		stall ? wall_clock_words(&saver->feed->description->facts, stall->start) : NULL;
	struct wkl_error *error = wkl_question_ask(&question, WKL_FORMAT_TEXT, &explanation);

	question.observer = NULL;
	if (!error && saver->options->for_programs)
		error = wkl_question_ask(&question, WKL_FORMAT_JSON, &table);
	if (error)
		wkl_watch_remark(saver->observer, WKL_REMARK_WARNING, "no explanation: %s",
				 error->message);
	wkl_error_free(error);
	caught.began = began;
	caught.explanation = explanation;
	caught.table = table;
	caught.view_command = command;
	return saver->observer->show_catch(saver->observer->context, &caught);
}

struct wkl_error *wkl_saver_save(struct wkl_saver *saver, struct wkl_window window,
				 const struct wkl_stall *stall, const struct wkl_excerpt *excerpt)
{
	g_autofree char *path = next_path(saver->options, &saver->number);
	g_autofree char *start_path = excerpt ? tagged(path, "start") : NULL;
	struct wkl_error *error = save_clip(saver, window, path);

	if (error && stall)
		return wkl_error_prefix(error, "%s (%d) met %s with %s from %s, but saving failed",
					*stall->name ? stall->name : "a thread", stall->tid,
					stall->condition->text,
					wkl_duration_words(wkl_stall_length(stall)).text,
					wkl_time_words(stall->start).text);
	WKL_TRY(error);
	error = excerpt ? save_excerpt(saver, excerpt, start_path) : NULL;

	const struct wkl_watch_catch caught = { .stall = stall,
						.path = path,
						.start_path = error ? NULL : start_path,
						.window = window };

	if (error)
		wkl_watch_remark(saver->observer, WKL_REMARK_WARNING, "its start is not saved: %s",
				 error->message);
	wkl_error_free(error);
	return explain(saver, caught);
}
