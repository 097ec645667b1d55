#include "watch/ring.h"

bool wkl_ring_grow(struct wkl_ring *ring, size_t place)
{
	struct wkl_ring_block *block =
		wkl_array_extend(&ring->lanes, place + 1) ? wkl_try_malloc(sizeof(*block)) : NULL;

	if (!block)
		return false;

	struct wkl_ring_lane *lane = &ring->lanes.items[place];

	block->next = NULL;
	block->first = INT64_MAX;
	block->last = 0;
	block->size = block->count = 0;
	*(lane->newest ? &lane->newest->next : &lane->oldest) = block;
	lane->newest = block;
	ring->size += sizeof(*block);
	return true;
}

/* Gives the time of the record at @p at, and steps past it. */
static int64_t step(const struct wkl_ring *ring, const struct wkl_ring_block *block, size_t *at)
{
	struct wkl_perf_header header = wkl_perf_header(block->bytes + *at, ring->perf->swap);
	struct wkl_perf_origin origin = { 0 };

	wkl_perf_record_origin(ring->perf, block->bytes + *at, header, &origin);
	*at += header.size;
	return origin.time;
}

static struct wkl_error *visit_part(const struct wkl_ring *ring, const struct wkl_ring_block *block,
				    struct wkl_window window, wkl_ring_visitor *visit,
				    void *context)
{
	size_t start = 0, count = 0;

	for (size_t at = 0; at < block->size;) {
		size_t end = at;
		int64_t time = step(ring, block, &at);

		if (wkl_window_holds(window, time, time)) {
			count++;
			continue;
		}
		WKL_TRY(count ? visit(context, block->bytes + start, end - start, count) : NULL);
		start = at;
		count = 0;
	}
	return count ? visit(context, block->bytes + start, block->size - start, count) : NULL;
}

struct wkl_error *wkl_ring_visit(const struct wkl_ring *ring, const struct wkl_ring_lane *lane,
				 struct wkl_window window, wkl_ring_visitor *visit, void *context)
{
	for (const struct wkl_ring_block *block = lane->oldest; block; block = block->next) {
		if (wkl_window_holds(window, block->first, block->last))
			WKL_TRY(visit(context, block->bytes, block->size, block->count));
		else if (block->first <= window.to && block->last >= window.from)
			WKL_TRY(visit_part(ring, block, window, visit, context));
	}
	return NULL;
}

static struct wkl_error *add_up(void *context, G_GNUC_UNUSED const uint8_t *records, size_t size,
				size_t count)
{
	struct wkl_ring_measure *measure = context;

	measure->size += size;
	measure->count += count;
	return NULL;
}

struct wkl_ring_measure wkl_ring_measure(const struct wkl_ring *ring, struct wkl_window window)
{
	struct wkl_ring_measure measure = { 0 };

	WKL_FOR_EACH (lane, &ring->lanes)
		wkl_ring_visit(ring, lane, window, add_up, &measure);
	return measure;
}

int64_t wkl_ring_next(const struct wkl_ring *ring, int64_t time)
{
	int64_t next = INT64_MAX;

	WKL_FOR_EACH (lane, &ring->lanes) {
		for (const struct wkl_ring_block *block = lane->oldest; block;
		     block = block->next) {
			if (block->first > time)
				next = MIN(next, block->first);
			else if (block->last > time)
				for (size_t at = 0; at < block->size;) {
					int64_t own = step(ring, block, &at);

					next = own > time ? MIN(next, own) : next;
				}
		}
	}
	return next;
}

uint64_t wkl_ring_size_of(const struct wkl_ring *ring, struct wkl_window window)
{
	uint64_t size = 0;

	WKL_FOR_EACH (lane, &ring->lanes)
		for (const struct wkl_ring_block *block = lane->oldest; block; block = block->next)
			if (block->last >= window.from && block->last <= window.to)
				size += sizeof(*block);
	return size;
}

int64_t wkl_ring_reach(const struct wkl_ring *ring, struct wkl_window window, uint64_t size)
{
	int64_t too_far = window.from, reach = window.to;

	if (wkl_ring_size_of(ring, window) <= size)
		return window.from;
	while (reach - too_far > 1) {
		window.from = too_far + (reach - too_far) / 2;
		*(wkl_ring_size_of(ring, window) <= size ? &reach : &too_far) = window.from;
	}
	return reach;
}

void wkl_ring_forget(struct wkl_ring *ring, int64_t time)
{
	WKL_FOR_EACH (lane, &ring->lanes) {
		lane->newest = NULL;
		for (struct wkl_ring_block **link = &lane->oldest, *block; (block = *link);) {
			if (block->last >= time) {
				lane->newest = block;
				link = &block->next;
				continue;
			}
			*link = block->next;
			ring->size -= sizeof(*block);
			free(block);
		}
	}
}

void wkl_ring_clear(struct wkl_ring *ring)
{
	wkl_ring_forget(ring, INT64_MAX);
	wkl_array_clear(&ring->lanes);
}
