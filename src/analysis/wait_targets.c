/* What is waited on. Each target is kept once, so that waits can be compared by its place. */

#include "analysis/wait_passes.h"
#include "graph/annotations.h"

#include <xxhash.h>

uint32_t wkl_waits_target(struct wkl_waits *waits, struct wkl_target target)
{
	// The two futexes of a condition variable or a read-write lock share a 64-bit word.
	const uint64_t identity[] = {
		(uint64_t)target.pool << 32 | target.host << 8 | target.kind,
		(uintptr_t)target.name,
		target.kind == WKL_TARGET_FUTEX ? target.address / 8 : target.address,
		target.pid,
	};
	uint64_t key = target.name || target.address ? XXH3_64bits(identity, sizeof(identity))
						     : identity[0];
	const struct wkl_target *found =
		wkl_find_or_append(&waits->targets, &waits->target_places, key, target);

	if (found)
		return found - waits->targets.items;
	waits->failed = true;
	return 0;
}

uint32_t wkl_device_target(struct wkl_waits *waits, uint32_t thread, uint32_t detail)
{
	return wkl_waits_target(
		waits, (struct wkl_target){ .kind = WKL_TARGET_DEVICE,
					    .host = waits->graph->threads[thread].host,
					    .name = detail ? wkl_graph_text(waits->graph, detail)
							   : NULL });
}

uint32_t wkl_cgroup_target(struct wkl_waits *waits, enum wkl_target_kind kind, uint32_t thread)
{
	const struct wkl_graph_thread *facts = &waits->graph->threads[thread];
	const struct wkl_text *cgroup = wkl_graph_text(waits->graph, facts->cgroup);
	const struct wkl_limit_reached *reached =
		wkl_graph_limit_reached(waits->graph, facts->host, cgroup,
					kind == WKL_TARGET_CPU_MAX	 ? WKL_LIMIT_CPU_MAX
					: kind == WKL_TARGET_MEMORY_HIGH ? WKL_LIMIT_MEMORY_HIGH
									 : WKL_LIMIT_MEMORY_MAX);

	if (!cgroup)
		return wkl_pool_target(waits, kind, thread);
	return wkl_waits_target(waits,
				(struct wkl_target){ .kind = kind,
						     .host = facts->host,
						     .name = reached ? reached->path : cgroup,
						     .limit = reached });
}

uint32_t wkl_memory_target(struct wkl_waits *waits, const struct wkl_resolved_stack *resolved,
			   uint32_t thread)
{
	if (resolved->activity < WKL_IN_RECLAIM)
		return 0;
	return wkl_cgroup_target(waits,
				 resolved->activity == WKL_IN_RECLAIM ? WKL_TARGET_RECLAIM
								      : WKL_TARGET_MEMORY_HIGH,
				 thread);
}
