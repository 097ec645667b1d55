#include "watch/clip.h"

#include "analysis/heuristics.h"

/* Past so many tids, the older of two lists is dropped. */
#define MOST_CHOSEN 65536

enum {
	PASSED_OVER = 1,
	CHOSEN
};

static void close_trace(struct wkl_feed_clip *clip)
{
	g_clear_pointer(&clip->trace, wkl_trace_free);
	wkl_selection_clear(&clip->selection);
	clip->selection = (struct wkl_selection){ 0 };
}

/*
 * A file shows only a CPU's first and last event, and the model doubts all that lies outside them.
 * The feed knows more: that a CPU was being recorded before the clip, and after it.
 */
static struct wkl_error *widen_extents(const struct wkl_feed_clip *clip, struct wkl_source *source)
{
	const struct wkl_feed *feed = clip->feed;
	const struct wkl_window window = clip->window;
	int64_t first = source->start;

	for (size_t cpu = 0; cpu + 1 < feed->ring.lanes.count; cpu++) {
		const struct wkl_ring_lane *lane = &feed->ring.lanes.items[cpu + 1];
		struct wkl_cpu_extent extent = {
			.first = window.to, .last = window.from, .pid = WKL_NO_ID, .tid = WKL_NO_ID
		};

		if (cpu < source->cpus.count && source->cpus.items[cpu].has_events)
			extent = source->cpus.items[cpu];
		if (lane->earliest && lane->earliest <= window.from)
			extent.first = window.from;
		extent.last = CLAMP(MAX(lane->latest, wkl_feed_before_stopping(feed)), extent.last,
				    window.to);
		if (extent.has_events || extent.first == window.from)
			WKL_TRY(wkl_source_cover(source, (int64_t)cpu, extent));
	}
	WKL_FOR_EACH (loss, &source->losses)
		if (loss->start == first)
			loss->start = source->start;
	wkl_source_finish_index(source);
	return NULL;
}

struct wkl_error *wkl_feed_clip_open(struct wkl_feed_clip *clip, struct wkl_feed_cut cut)
{
	WKL_AUTO(wkl_snapshot) struct wkl_snapshot *snapshot = cut.snapshot;
	WKL_AUTO(wkl_trace) struct wkl_trace *trace = g_new0(struct wkl_trace, 1);

	close_trace(clip);
	clip->window = cut.window;
	trace->pool = clip->feed->pool;
	WKL_TRY(wkl_memory_file_open(&clip->file));
	WKL_TRY(wkl_feed_write(clip->feed, &cut, &clip->file));

	g_autofree char *path = wkl_memory_file_path(&clip->file);

	WKL_TRY(wkl_source_open(path, trace->pool, NULL, NULL, &trace->source));
	if (trace->source->start == WKL_NO_TIME)
		return NULL;
	g_free(trace->source->path);
	trace->source->path = g_strdup("the stream");
	trace->source->snapshot = g_steal_pointer(&snapshot);
	// A command that perf started is seen to start in one clip only.
	trace->source->facts.workload_pid = 0;
	WKL_TRY(widen_extents(clip, trace->source));
	WKL_TRY(wkl_survey_take(trace->source, trace->pool, &trace->survey));
	wkl_selection_init(&clip->selection, clip->selection_options);
	clip->trace = g_steal_pointer(&trace);
	return NULL;
}

void wkl_feed_clip_clear(struct wkl_feed_clip *clip)
{
	close_trace(clip);
	wkl_file_clear(&clip->file);
	wkl_map_clear(&clip->chosen[0]);
	wkl_map_clear(&clip->chosen[1]);
}

enum wkl_ledger_detail wkl_feed_clip_detail(const struct wkl_feed_clip *clip)
{
	return wkl_selection_is_given(clip->selection_options) ? WKL_LEDGER_THREADS
							       : WKL_LEDGER_CHANGES;
}

/* A thread shows its cgroup and its container only as it leaves a CPU. */
static bool is_undecided(const struct wkl_feed_clip *clip, const struct wkl_thread *thread)
{
	return (clip->selection_options->cgroup && !thread->cgroup) ||
	       (clip->selection_options->container_pids && thread->container_pid == WKL_NO_ID);
}

static bool is_accepted(const struct wkl_feed_clip *clip, const struct wkl_model *model,
			uint32_t thread)
{
	struct wkl_identity identity = wkl_model_identity(model, thread);

	return wkl_selection_accepts(&clip->selection, &identity, thread, wkl_model_lineage(model));
}

struct wkl_error *wkl_feed_clip_note_selection(struct wkl_feed_clip *clip,
					       const struct wkl_model *model)
{
	for (uint32_t i = WKL_IDLE + 1; clip->selection.active && i < model->threads.count; i++)
		wkl_selection_try(&clip->selection, wkl_model_identity(model, i));
	if (!clip->selection_options->cgroup && !clip->selection_options->container_pids)
		return NULL;
	if (clip->chosen[0].count > MOST_CHOSEN) {
		wkl_map_clear(&clip->chosen[1]);
		clip->chosen[1] = clip->chosen[0];
		clip->chosen[0] = (struct wkl_map){ 0 };
	}
	for (uint32_t i = WKL_IDLE + 1; i < model->threads.count; i++)
		if (!is_undecided(clip, &model->threads.items[i]))
			WKL_TRY_ALLOC(
				wkl_map_put(&clip->chosen[0], model->threads.items[i].tid,
					    is_accepted(clip, model, i) ? CHOSEN : PASSED_OVER));
	return NULL;
}

static bool has_tracers_name(const struct wkl_thread *thread)
{
	return thread->name && wkl_is_recorder_name(thread->name->bytes);
}

static bool belongs_to(const struct wkl_thread *thread, int32_t pid)
{
	if (thread->pid == pid || thread->tid == pid)
		return true;
	if (thread->pid != WKL_NO_ID || !has_tracers_name(thread))
		return false;

	// The events show a thread's process only once it has a CPU.
	g_autofree char *path = g_strdup_printf("/proc/%d/task/%d", pid, thread->tid);

	return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool wkl_feed_clip_is_own(const struct wkl_feed_clip *clip, const struct wkl_thread *thread)
{
	if (!*clip->own_pids)
		return has_tracers_name(thread);
	for (size_t i = 0; i < G_N_ELEMENTS(clip->own_pids); i++)
		if (belongs_to(thread, clip->own_pids[i]))
			return true;
	return false;
}

static bool is_selected(const struct wkl_feed_clip *clip, const struct wkl_model *model,
			uint32_t index)
{
	const struct wkl_thread *thread = &model->threads.items[index];

	if (wkl_feed_clip_is_own(clip, thread))
		return false;
	if (!is_undecided(clip, thread))
		return is_accepted(clip, model, index);
	return (wkl_map_get(&clip->chosen[0], thread->tid)
			?: wkl_map_get(&clip->chosen[1], thread->tid)) == CHOSEN;
}

void wkl_feed_clip_identify(const struct wkl_feed_clip *clip, const struct wkl_model *model,
			    uint32_t index, struct wkl_stall *stall)
{
	const struct wkl_thread *thread = &model->threads.items[index];

	stall->tid = thread->tid;
	stall->pid = thread->pid;
	g_strlcpy(stall->name, thread->name ? thread->name->bytes : "", sizeof(stall->name));
	stall->is_selected = is_selected(clip, model, index);
}
