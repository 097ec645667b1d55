#include "watch/lookout.h"

#include "base/number.h"

#define SHORTEST_TERM_SECONDS 60

struct wkl_lookout {
	/** The newer is NULL during the first term. */
	struct wkl_witness *older, *newer;
	unsigned timer;
};

static gboolean relieve(void *data)
{
	struct wkl_lookout *lookout = data;

	if (lookout->newer) {
		wkl_witness_free(lookout->older);
		lookout->older = lookout->newer;
	}
	lookout->newer = wkl_witness_new();
	return G_SOURCE_CONTINUE;
}

struct wkl_lookout *wkl_lookout_new(int64_t length)
{
	struct wkl_lookout *lookout = g_new0(struct wkl_lookout, 1);
	int64_t seconds = CLAMP(2 * (length / WKL_SECOND), SHORTEST_TERM_SECONDS, INT_MAX / 1000);

	lookout->older = wkl_witness_new();
	lookout->timer = g_timeout_add_seconds(seconds, relieve, lookout);
	return lookout;
}

void wkl_lookout_free(struct wkl_lookout *lookout)
{
	g_source_remove(lookout->timer);
	wkl_witness_free(lookout->older);
	g_clear_pointer(&lookout->newer, wkl_witness_free);
	g_free(lookout);
}

struct wkl_error *wkl_lookout_report(struct wkl_lookout *lookout, struct wkl_window window,
				     bool with_threads, struct wkl_snapshot **snapshot)
{
	if (!lookout) {
		*snapshot = wkl_snapshot_new();
		(*snapshot)->start = window.from;
		(*snapshot)->end = window.to;
		return NULL;
	}
	if (with_threads)
		return wkl_witness_report(lookout->older, window.from, window.to, snapshot);
	return wkl_witness_report_limits(lookout->older, window.from, window.to, snapshot);
}

const struct wkl_processes *wkl_lookout_processes(const struct wkl_lookout *lookout)
{
	return lookout ? wkl_witness_processes(lookout->older) : NULL;
}

void wkl_lookout_describe(const struct wkl_lookout *lookout, struct wkl_snapshot *snapshot)
{
	WKL_FOR_EACH (stuck, &snapshot->stuck)
		if (wkl_lookout_processes(lookout) && !*stuck->kernel_stack)
			wkl_describe_blocked_thread(snapshot, stuck);
}

struct wkl_error *wkl_lookout_list_blocked(const struct wkl_lookout *lookout,
					   struct wkl_snapshot **result)
{
	if (!wkl_lookout_processes(lookout))
		return NULL;

	WKL_AUTO(wkl_snapshot) struct wkl_snapshot *snapshot = wkl_snapshot_new();

	snapshot->start = g_get_monotonic_time() * WKL_MICROSECOND;
	WKL_TRY_ALLOC(wkl_list_blocked_threads(snapshot));
	snapshot->end = (g_get_monotonic_time() + 1) * WKL_MICROSECOND;
	*result = g_steal_pointer(&snapshot);
	return NULL;
}
