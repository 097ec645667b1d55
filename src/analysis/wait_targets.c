/* What is waited on. Each target is kept once, so that waits can be compared by its place. */

#include "analysis/wait_passes.h"
#include "graph/annotations.h"

#include <xxhash.h>

static uint64_t key_of(const struct wkl_target *target)
{
	// The two futexes of a condition variable or a read-write lock share a 64-bit word.
	const uint64_t identity[] = {
		(uint64_t)target->pool << 32 | target->host << 8 | target->kind,
		(uintptr_t)target->name,
		target->kind == WKL_TARGET_FUTEX ? target->address / 8 : target->address,
		target->pid,
	};

	return target->name || target->address || target->pid
		       ? XXH3_64bits(identity, sizeof(identity))
		       : identity[0];
}

/* Twins go on reading the targets where they were, so those are left there. */
static bool make_room(struct wkl_waits *waits)
{
	size_t count = waits->targets.count;

	if (count < waits->targets.capacity)
		return true;

	struct wkl_target *room = wkl_slabs_take(&waits->slabs, 2 * count * sizeof(*room));

	if (!room)
		return false;
	waits->targets.items = memcpy(room, waits->targets.items, count * sizeof(*room));
	waits->targets.capacity = 2 * count;
	return true;
}

/* 0 if memory ran out. */
static uint32_t find_or_add(struct wkl_waits *waits, uint64_t key, const struct wkl_target *target)
{
	uint32_t place = wkl_map_get(&waits->target_places, key);
	struct wkl_target *known = &waits->targets.items[place];

	if (place && target->waiter < known->waiter) {
		known->waiter = target->waiter;
		known->address = target->address;
		known->place = target->place;
	}
	if (place || !make_room(waits) ||
	    !wkl_map_put(&waits->target_places, key, waits->targets.count))
		return place;
	waits->targets.items[waits->targets.count] = *target;
	return waits->targets.count++;
}

uint32_t wkl_waits_target(struct wkl_waits *waits, struct wkl_target target)
{
	uint64_t key = key_of(&target);
	uint32_t place = wkl_map_get(&waits->target_places, key);

	if (G_LIKELY(place))
		return place;
	if (waits->origin) {
		pthread_mutex_lock(waits->lock);
		place = find_or_add(waits->origin, key, &target);
		waits->targets = waits->origin->targets;
		pthread_mutex_unlock(waits->lock);
		waits->failed |= !wkl_map_put(&waits->target_places, key, place);
	} else {
		place = find_or_add(waits, key, &target);
	}
	waits->failed |= !place;
	return place;
}

uint32_t wkl_device_target(struct wkl_waits *waits, uint32_t thread, uint32_t detail)
{
	return wkl_waits_target(
		waits, (struct wkl_target){ .kind = WKL_TARGET_DEVICE,
					    .host = waits->graph->threads[thread].host,
					    .name = detail ? wkl_graph_text(waits->graph, detail)
							   : NULL });
}

static const struct wkl_limit_reached *limit_reached(struct wkl_graph *graph, uint32_t thread,
						     enum wkl_cgroup_limit limit)
{
	const struct wkl_graph_thread *facts = &graph->threads[thread];

	return wkl_graph_limit_reached(graph, facts->host, wkl_graph_text(graph, facts->cgroup),
				       limit);
}

const struct wkl_limit_reached *wkl_memory_limit_reached(struct wkl_graph *graph, uint32_t thread)
{
	return limit_reached(graph, thread, WKL_LIMIT_MEMORY_MAX)
		       ?: limit_reached(graph, thread, WKL_LIMIT_MEMORY_HIGH);
}

uint32_t wkl_cgroup_target(struct wkl_waits *waits, enum wkl_target_kind kind, uint32_t thread)
{
	const struct wkl_graph_thread *facts = &waits->graph->threads[thread];
	const struct wkl_text *cgroup = wkl_graph_text(waits->graph, facts->cgroup);
	const struct wkl_limit_reached *reached =
		kind == WKL_TARGET_CPU_MAX ? limit_reached(waits->graph, thread, WKL_LIMIT_CPU_MAX)
		: kind == WKL_TARGET_MEMORY_HIGH
			? limit_reached(waits->graph, thread, WKL_LIMIT_MEMORY_HIGH)
			: wkl_memory_limit_reached(waits->graph, thread);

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

uint32_t wkl_kernel_lock_target(struct wkl_waits *waits, const struct wkl_resolved_stack *resolved,
				uint32_t thread)
{
	if (resolved->activity != WKL_IN_KERNEL_LOCK || resolved->call_kind == WKL_CALL_FUTEX)
		return 0;
	return wkl_waits_target(waits,
				(struct wkl_target){ .kind = WKL_TARGET_KERNEL_LOCK,
						     .host = waits->graph->threads[thread].host,
						     .name = resolved->lock_taker });
}
