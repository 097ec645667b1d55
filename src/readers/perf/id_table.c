#include "readers/perf/perf.h"

/* Other programs may have opened events between the recorder's own. */
#define MAX_UNUSED_IDS 4096

/* 0 unless the cgroup follows the payload, with at most the user's registers between them. */
static uint16_t tail_size(const struct wkl_perf_attr *attr)
{
	uint64_t tail = attr->sample_type & ~WKL_PERF_FIELDS_UP_TO_PAYLOAD;

	if (tail == (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_CGROUP))
		return (2 + attr->user_register_count) * sizeof(uint64_t);
	return tail == PERF_SAMPLE_CGROUP ? sizeof(uint64_t) : 0;
}

static struct wkl_perf_id_entry entry_for(const struct wkl_perf_attr *attr)
{
	uint16_t tail = attr->subscription & WKL_SUBSCRIBE_CGROUPS ? tail_size(attr) : 0;
	unsigned served = WKL_SUBSCRIBE_EVENTS | (tail ? WKL_SUBSCRIBE_CGROUPS : 0);
	bool is_plain =
		(attr->sample_type & (PERF_SAMPLE_READ | PERF_SAMPLE_RAW)) == PERF_SAMPLE_RAW &&
		!(attr->subscription & ~served) && !attr->is_off_cpu && !attr->leads_twin_group;
	bool fits = attr->flags_at <= UINT8_MAX && attr->payload_size <= UINT16_MAX;

	return (struct wkl_perf_id_entry){
		.fixed_end = attr->fixed_end,
		.flags_at = is_plain && fits ? attr->flags_at : 0,
		.has_call_chain = attr->sample_type & PERF_SAMPLE_CALLCHAIN,
		.is_subscribed = attr->subscription,
		.tail_size = tail,
		.event_type = attr->event_type,
		.payload_size = attr->payload_size,
	};
}

struct wkl_error *wkl_perf_tabulate_ids(struct wkl_perf *perf)
{
	struct wkl_perf_id_table *table = &perf->id_table;
	const struct wkl_map_slot *slots = perf->ids.slots;
	const struct wkl_perf_attr *first = perf->attrs.items;
	uint64_t lowest = UINT64_MAX, highest = 0;

	table->entries.count = 0;
	table->wants_cgroups = false;
	if (!slots || !perf->sample_id_at || !first->tid_at || !first->time_at || !first->cpu_at)
		return NULL;
	for (size_t i = 0; i <= perf->ids.mask; i++) {
		if (slots[i].value) {
			lowest = MIN(lowest, slots[i].key);
			highest = MAX(highest, slots[i].key);
		}
	}
	WKL_TRY_ALLOC(wkl_array_extend(
		&table->entries, MIN(highest - lowest, perf->ids.count + MAX_UNUSED_IDS) + 1));
	table->first_id = lowest;
	table->id_at = perf->sample_id_at;
	table->tid_at = first->tid_at;
	table->time_at = first->time_at;
	table->cpu_at = first->cpu_at;
	for (size_t i = 0; i < table->entries.count; i++) {
		const struct wkl_perf_attr *attr = wkl_perf_find_attr(perf, lowest + i);

		if (attr && attr->tid_at == first->tid_at && attr->time_at == first->time_at &&
		    attr->cpu_at == first->cpu_at)
			table->entries.items[i] = entry_for(attr);
		table->wants_cgroups |= table->entries.items[i].tail_size > 0;
	}
	return NULL;
}
