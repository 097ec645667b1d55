#include "event/snapshot.h"

const char *const wkl_io_limit_keys[WKL_IO_LIMIT_KINDS] = { "rbps", "wbps", "riops", "wiops" };

struct wkl_snapshot *wkl_snapshot_new(void)
{
	struct wkl_snapshot *snapshot = g_new0(struct wkl_snapshot, 1);

	snapshot->rt_runtime = snapshot->rt_period = WKL_SNAPSHOT_NONE;
	snapshot->strings = g_string_chunk_new(4096);
	return snapshot;
}

void wkl_snapshot_free(struct wkl_snapshot *snapshot)
{
	wkl_array_clear(&snapshot->cgroups);
	wkl_array_clear(&snapshot->io_limits);
	wkl_array_clear(&snapshot->threads);
	wkl_array_clear(&snapshot->stuck);
	wkl_array_clear(&snapshot->disks);
	g_string_chunk_free(snapshot->strings);
	g_free(snapshot);
}

const char *wkl_snapshot_keep(struct wkl_snapshot *snapshot, const char *text)
{
	return g_string_chunk_insert_const(snapshot->strings, text ?: "");
}

/* Both kinds of thread start with their tid. */
static int compare_tids(const void *left, const void *right)
{
	return WKL_COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

void wkl_snapshot_sort(struct wkl_snapshot *snapshot)
{
	wkl_array_sort(&snapshot->threads, compare_tids);
	wkl_array_sort(&snapshot->stuck, compare_tids);
}

const struct wkl_snapshot_thread *wkl_snapshot_thread(const struct wkl_snapshot *snapshot,
						      int32_t tid)
{
	if (!snapshot || !snapshot->threads.count)
		return NULL;
	return bsearch(&tid, snapshot->threads.items, snapshot->threads.count,
		       sizeof(*snapshot->threads.items), compare_tids);
}

const char *wkl_snapshot_disk_name(const struct wkl_snapshot *snapshot, uint32_t major,
				   uint32_t minor)
{
	for (size_t i = 0; snapshot && i < snapshot->disks.count; i++) {
		const struct wkl_snapshot_disk *disk = &snapshot->disks.items[i];

		if (disk->major == major && disk->minor == minor && *disk->name)
			return disk->name;
	}
	return NULL;
}

struct wkl_stuck_thread wkl_snapshot_new_stuck(struct wkl_snapshot *snapshot,
					       const struct wkl_snapshot_thread *thread, char state)
{
	return (struct wkl_stuck_thread){ .tid = thread->tid,
					  .pid = thread->pid,
					  .name = wkl_snapshot_keep(snapshot, thread->name),
					  .state = state,
					  .call = WKL_SNAPSHOT_NONE,
					  .variable = "",
					  .function = "",
					  .module = "",
					  .kernel_stack = "" };
}
