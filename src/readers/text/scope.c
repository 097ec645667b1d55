/* `perf script` does not say whether whole CPUs were watched or only some threads. */
#include "readers/text/trace.h"

#define BLOCKS_TO_CHECK 8

struct tally {
	/* Switches that take off the thread that the last one put on, and the others. */
	uint64_t linked, unlinked;
	uint64_t unlinked_after_idle;
	bool has_idle;
	/* From a CPU to 1 + the thread that its last switch put on. */
	struct wkl_map running;
};

static struct wkl_error *tally_switches(const struct wkl_event_buffer *buffer,
					const struct wkl_field *next, struct tally *tally)
{
	WKL_FOR_EACH (event, &buffer->events) {
		uint32_t running = wkl_map_get(&tally->running, event->cpu);
		bool linked = running == (uint32_t)event->tid + 1;

		tally->linked += linked;
		tally->unlinked += running && !linked;
		tally->unlinked_after_idle += running == 1 && !linked;
		tally->has_idle |= !event->tid;
		WKL_TRY_ALLOC(wkl_map_put(&tally->running, event->cpu,
					  (uint32_t)wkl_field_integer(next, event) + 1));
	}
	return NULL;
}

/* A recording of some threads shows them leave their CPUs, but never idle or another thread. */
static struct wkl_error *judge_by_switches(struct wkl_source *source, struct wkl_event_type *type)
{
	struct wkl_field *next = wkl_event_type_field(type, "next_pid");
	struct wkl_event_buffer buffer = { 0 };
	struct wkl_error *error = NULL;
	struct tally tally = { 0 };

	if (!next || next->kind != WKL_FIELD_INTEGER)
		return NULL;
	wkl_event_type_subscribe(type, WKL_SUBSCRIBE_EVENTS);
	next->subscribed = true;
	for (size_t block = 1; block < source->block_times.count && !error && !tally.has_idle;
	     block += 1 + source->block_times.count / BLOCKS_TO_CHECK) {
		buffer.events.count = 0;
		error = wkl_text_decode(source, block, &buffer)
				?: tally_switches(&buffer, next, &tally);
		wkl_map_clear(&tally.running);
	}
	wkl_event_buffer_clear(&buffer);
	wkl_source_unsubscribe_all(source);
	source->facts.per_task =
		!tally.has_idle && (tally.unlinked_after_idle || tally.unlinked > tally.linked);
	return error;
}

struct wkl_error *wkl_text_judge_scope(struct wkl_source *source)
{
	// Only a recording of whole CPUs is sure to number them.
	source->facts.per_task = !source->cpus.count;
	WKL_FOR_EACH (type, &source->types) {
		if (g_str_has_prefix((*type)->name, "PERF_RECORD_SWITCH")) {
			source->facts.per_task = !strstr((*type)->name, "CPU_WIDE");
			return NULL;
		}
	}
	WKL_FOR_EACH (type, &source->types)
		if (source->cpus.count && !strcmp(wkl_event_type_short_name(*type), "sched_switch"))
			return judge_by_switches(source, *type);
	return NULL;
}
