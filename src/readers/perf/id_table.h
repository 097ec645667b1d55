/**
 * @file
 * A short cut from a sample's id to all that indexing and decoding need to know of it.
 *
 * The kernel numbers events consecutively, and a recording's samples nearly always have their
 * thread, time and CPU in the same places. Samples that the table lacks go by their attribute.
 */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"
#include "base/cursor.h"

struct wkl_perf;

struct wkl_perf_id_entry {
	/** As in the attribute; 0 if the id is unknown, or its samples are laid out otherwise. */
	uint8_t fixed_end;
	/** As in the attribute; 0 if more is wanted of the samples than payload and cgroup. */
	uint8_t flags_at;
	bool has_call_chain, is_subscribed;
	/** If the cgroup is wanted: the bytes after the payload, which it ends. Otherwise 0. */
	uint16_t tail_size;
	uint16_t event_type, payload_size;
};

struct wkl_perf_id_table {
	/** By id less `first_id`. */
	WKL_ARRAY(struct wkl_perf_id_entry) entries;
	uint64_t first_id;
	/** Offsets from a sample's start. */
	size_t id_at, tid_at, time_at, cpu_at;
	bool wants_cgroups;
};

/** Brings `id_table` up to date with the ids, the attributes and their subscriptions. */
struct wkl_error *wkl_perf_tabulate_ids(struct wkl_perf *perf);

/** NULL unless the table has the sample, and its @p size bytes hold the fields of fixed size. */
WKL_HOT const struct wkl_perf_id_entry *
wkl_perf_id_table_find(const struct wkl_perf_id_table *table, const uint8_t *sample, size_t size,
		       bool swap)
{
	if (G_UNLIKELY(size < table->id_at + sizeof(uint64_t)))
		return NULL;

	uint64_t place = wkl_load_u64(sample + table->id_at, swap) - table->first_id;

	if (G_UNLIKELY(place >= table->entries.count))
		return NULL;

	const struct wkl_perf_id_entry *entry = &table->entries.items[place];

	// An end of 0 wraps around.
	return G_LIKELY(entry->fixed_end - (size_t)1 < size) ? entry : NULL;
}
