/* Adds each bundle to the trace, in the file's order. */

#include "readers/coverage.h"
#include "readers/perfetto/survey.h"

static struct wkl_error *take_event(struct wkl_pft *pft, uint32_t writer, int32_t cpu,
				    const struct wkl_pft_event *event)
{
	uint16_t type;

	if (wkl_pft_is_task_event(event))
		WKL_TRY(wkl_pft_take_task_event(pft, cpu, event));
	WKL_TRY(wkl_pft_learn_type(pft, pft->writers.items[writer].recording, event, &type));
	WKL_TRY_ALLOC(wkl_map_put(&pft->written, wkl_pft_pair(writer, type), 1));
	return NULL;
}

static struct wkl_error *take_exported_loss(struct wkl_pft *pft, int32_t cpu,
					    struct wkl_cursor message)
{
	uint64_t start = wkl_wire_find(message, WKL_PFT_LOSS_START).value;
	uint64_t end = wkl_wire_find(message, WKL_PFT_LOSS_END).value;
	uint64_t kind = wkl_wire_find(message, WKL_PFT_LOSS_KIND).value;
	uint64_t count = wkl_wire_find(message, WKL_PFT_LOSS_COUNT).value;
	struct wkl_source *source = &pft->source;
	struct wkl_loss loss = {
		.start = (int64_t)start,
		.end = (int64_t)end,
		.count = count && count <= WKL_MAX_LOST_COUNT ? (int64_t)count : WKL_UNKNOWN_COUNT,
		.cpu = wkl_wire_find(message, WKL_PFT_LOSS_ON_ANY_CPU).value ? WKL_NO_ID : cpu,
		.kind = (enum wkl_loss_kind)MIN(kind, WKL_LOSS_INFERRED),
	};

	if (start > end || end > WKL_MAX_TIME)
		return NULL;
	source->facts.cpu_count = MAX(source->facts.cpu_count, cpu + 1U);
	WKL_TRY_ALLOC(wkl_array_append(&source->losses, loss));
	return wkl_source_cover(source, WKL_NO_ID,
				(struct wkl_cpu_extent){ .first = loss.start, .last = loss.end });
}

static void take_clock(struct wkl_pft *pft, uint64_t clock, struct wkl_cursor bundle)
{
	if (pft->ftrace_clock)
		return;

	uint64_t own = wkl_wire_find(bundle, WKL_PFT_BUNDLE_CLOCK_TIME).value;
	uint64_t boot = wkl_wire_find(bundle, WKL_PFT_BUNDLE_BOOT_TIME).value;

	pft->ftrace_clock = clock;
	if (clock && own && boot && MAX(own, boot) <= WKL_MAX_TIME)
		pft->boot_offset = (int64_t)boot - (int64_t)own;
}

static struct wkl_error *take_lessons(struct wkl_pft *pft, uint32_t writer,
				      struct wkl_cursor bundle,
				      const struct wkl_pft_findings *findings)
{
	int32_t cpu = findings->survey.cpu;

	WKL_FOR_EACH (lesson, &findings->lessons) {
		if (lesson->number == WKL_PFT_BUNDLE_EVENT)
			WKL_TRY(take_event(pft, writer, cpu, &lesson->event));
		else if (lesson->number == WKL_PFT_BUNDLE_CLOCK)
			take_clock(pft, lesson->field.value, bundle);
		else if (lesson->number == WKL_PFT_BUNDLE_DESCRIPTOR)
			WKL_TRY(wkl_pft_take_descriptor(pft, pft->writers.items[writer].recording,
							lesson->field.bytes));
		else if (pft->is_export)
			WKL_TRY(take_exported_loss(pft, cpu, lesson->field.bytes));
	}
	return NULL;
}

struct wkl_error *wkl_pft_index_bundle(struct wkl_pft *pft, uint32_t writer,
				       struct wkl_cursor bundle, uint64_t offset,
				       struct wkl_pft_findings *findings)
{
	size_t known_tasks = pft->tasks.count;

	wkl_pft_latest_recording(pft)->has_bundles = true;
	wkl_pft_latest_recording(pft)->lacks_statistics = true;
	if (findings->recording_count != pft->recordings.count ||
	    findings->is_export != pft->is_export)
		wkl_pft_survey_bundle(pft, bundle, findings);
	WKL_TRY_ALLOC(!findings->out_of_memory);
	WKL_TRY(take_lessons(pft, writer, bundle, findings));
	if (findings->damaged) {
		pft->tasks.count = known_tasks;
		wkl_pft_note_fault(pft, "a bundle of events is damaged", offset);
		return NULL;
	}

	struct wkl_pft_block block = { .offset = offset,
				       .first = findings->survey.first,
				       .size = bundle.size,
				       .symbol_table = pft->writers.items[writer].symbol_table };

	WKL_TRY(wkl_pft_extend_stream(pft, writer, &findings->survey, &block));
	if (findings->survey.first <= findings->survey.last)
		WKL_TRY_ALLOC(wkl_array_append(&pft->blocks, block));
	return NULL;
}
