/* Surveys each bundle as the file is opened: its times, its types, and who is on its CPU. */

#include "readers/coverage.h"
#include "readers/perfetto/export_marks.h"
#include "readers/perfetto/trace.h"

#include <inttypes.h>

struct indexer {
	struct wkl_pft *pft;
	uint32_t writer, recording;
	struct wkl_pft_survey survey;
	/** The type that was last noted as the writer's. */
	uint16_t noted;
	bool damaged;
};

WKL_HOT struct wkl_error *note_type(struct indexer *indexer, const struct wkl_pft_event *event)
{
	uint16_t type;

	WKL_TRY(wkl_pft_learn_type(indexer->pft, indexer->recording, event, &type));
	if (type != indexer->noted)
		WKL_TRY_ALLOC(wkl_map_put(&indexer->pft->written,
					  wkl_pft_pair(indexer->writer, type), 1));
	indexer->noted = type;
	return NULL;
}

/* Returns the last of a column's times, and lowers @p first to the earliest. */
static int64_t survey_times(struct indexer *indexer, struct wkl_cursor column, int64_t *first)
{
	uint64_t time = 0, earliest = *first, latest = 0;

	while (wkl_cursor_left(&column) && !column.overrun) {
		time += wkl_wire_varint(&column);
		earliest = MIN(earliest, time);
		latest = MAX(latest, time);
	}
	indexer->damaged |= column.overrun || latest > WKL_MAX_TIME;
	*first = (int64_t)earliest;
	indexer->survey.last = MAX(indexer->survey.last, (int64_t)latest);
	return (int64_t)time;
}

static bool columns_agree(const struct wkl_pft_compact *compact)
{
	size_t rows = 0;

	for (unsigned column = WKL_PFT_SWITCH_TIMES; column < WKL_PFT_COLUMN_LIMIT; column++) {
		size_t count = wkl_wire_count(compact->columns[column]);

		if (column == WKL_PFT_SWITCH_TIMES || column == WKL_PFT_WAKING_TIMES)
			rows = count;
		// Older versions write no flags.
		else if (count != rows && column != WKL_PFT_COMPACT_NAME &&
			 (column != WKL_PFT_WAKING_FLAGS || count))
			return false;
	}
	return true;
}

static struct wkl_pft_occupant last_to_enter(const struct wkl_pft_compact *compact, int64_t time)
{
	struct wkl_pft_occupant occupant = {
		.since = time,
		.tid = (int32_t)wkl_wire_last(compact->columns[WKL_PFT_SWITCH_TIDS]),
		.priority = (int32_t)wkl_wire_last(compact->columns[WKL_PFT_SWITCH_PRIORITIES]),
	};
	uint64_t place = wkl_wire_last(compact->columns[WKL_PFT_SWITCH_NAMES]);
	struct wkl_cursor message = compact->message;

	WKL_FOR_EACH_FIELD (name, message) {
		if (name.number == WKL_PFT_COMPACT_NAME && !place--) {
			wkl_wire_pad_text(occupant.comm, WKL_PFT_COMM_SIZE, name.bytes);
			occupant.has_comm = true;
			break;
		}
	}
	return occupant;
}

static struct wkl_error *survey_compact(struct indexer *indexer, struct wkl_cursor message)
{
	struct wkl_pft_survey *survey = &indexer->survey;
	struct wkl_pft_compact compact;

	if (!wkl_pft_compact_read(message, &compact) || !columns_agree(&compact)) {
		indexer->damaged = true;
		return NULL;
	}
	if (compact.columns[WKL_PFT_SWITCH_TIMES].size) {
		int64_t time = survey_times(indexer, compact.columns[WKL_PFT_SWITCH_TIMES],
					    &survey->first_switch);

		if (time >= survey->after.since)
			survey->after = last_to_enter(&compact, time);
		survey->first = MIN(survey->first, survey->first_switch);
		survey->has_switches = true;
		WKL_TRY(note_type(indexer, &(struct wkl_pft_event){ .id = WKL_PFT_EVENT_SWITCH }));
	}
	if (!compact.columns[WKL_PFT_WAKING_TIMES].size)
		return NULL;
	survey_times(indexer, compact.columns[WKL_PFT_WAKING_TIMES], &survey->first);
	return note_type(indexer, &(struct wkl_pft_event){ .id = WKL_PFT_EVENT_WAKING });
}

/* Returns the thread that was on the CPU before it. */
static int32_t survey_switch(struct indexer *indexer, const struct wkl_pft_event *event)
{
	struct wkl_pft_survey *survey = &indexer->survey;
	struct wkl_pft_switch plain = wkl_pft_switch_read(event->message);

	survey->has_switches = true;
	survey->first_switch = MIN(survey->first_switch, event->time);
	if (event->time >= survey->after.since) {
		survey->after = (struct wkl_pft_occupant){ .since = event->time,
							   .tid = plain.next_pid,
							   .priority = plain.next_prio,
							   .has_comm = true };
		memcpy(survey->after.comm, plain.next_comm, WKL_PFT_COMM_SIZE);
	}
	return indexer->pft->is_export && plain.prev_state == WKL_EXPORT_UNKNOWN_STATE
		       ? plain.next_pid
		       : plain.prev_pid;
}

WKL_HOT struct wkl_error *survey_event(struct indexer *indexer, struct wkl_cursor bytes)
{
	struct wkl_pft_survey *survey = &indexer->survey;
	struct wkl_pft_event event;

	if (!wkl_pft_event_read(bytes, &event)) {
		indexer->damaged = true;
		return NULL;
	}
	// A filter on the trace's fields may have left nothing of it.
	if (!event.id)
		return NULL;

	// An export's other events are not always those of the thread on their CPU.
	int32_t tid = event.id == WKL_PFT_EVENT_SWITCH ? survey_switch(indexer, &event)
		      : indexer->pft->is_export	       ? WKL_NO_ID
						       : event.tid;

	if (event.time < survey->before.since && tid >= 0)
		survey->before = WKL_PFT_OCCUPANT(event.time, tid);
	survey->first = MIN(survey->first, event.time);
	survey->last = MAX(survey->last, event.time);
	if (event.id >= WKL_PFT_EVENT_NEW_TASK && event.id <= WKL_PFT_EVENT_FORK)
		WKL_TRY(wkl_pft_take_task_event(indexer->pft, survey->cpu, &event));
	return note_type(indexer, &event);
}

static struct wkl_error *take_exported_loss(struct indexer *indexer, struct wkl_cursor message)
{
	uint64_t start = wkl_wire_find(message, WKL_PFT_LOSS_START).value;
	uint64_t end = wkl_wire_find(message, WKL_PFT_LOSS_END).value;
	uint64_t kind = wkl_wire_find(message, WKL_PFT_LOSS_KIND).value;
	uint64_t count = wkl_wire_find(message, WKL_PFT_LOSS_COUNT).value;
	struct wkl_source *source = &indexer->pft->source;
	struct wkl_loss loss = {
		.start = (int64_t)start,
		.end = (int64_t)end,
		.count = count && count <= WKL_MAX_LOST_COUNT ? (int64_t)count : WKL_UNKNOWN_COUNT,
		.cpu = wkl_wire_find(message, WKL_PFT_LOSS_ON_ANY_CPU).value ? WKL_NO_ID
									     : indexer->survey.cpu,
		.kind = (enum wkl_loss_kind)MIN(kind, WKL_LOSS_INFERRED),
	};

	if (start > end || end > WKL_MAX_TIME)
		return NULL;
	source->facts.cpu_count = MAX(source->facts.cpu_count, indexer->survey.cpu + 1U);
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

static struct wkl_error *survey_bundle(struct indexer *indexer, const struct wkl_cursor whole)
{
	struct wkl_pft_survey *survey = &indexer->survey;
	struct wkl_cursor bundle = whole;
	bool has_compact = false;

	WKL_FOR_EACH_FIELD (field, bundle) {
		if (G_LIKELY(field.number == WKL_PFT_BUNDLE_EVENT)) {
			WKL_TRY(survey_event(indexer, field.bytes));
		} else if (field.number == WKL_PFT_BUNDLE_COMPACT) {
			indexer->damaged |= has_compact;
			has_compact = true;
			WKL_TRY(survey_compact(indexer, field.bytes));
		} else if (field.number == WKL_PFT_BUNDLE_AFTER_LOSS) {
			survey->after_loss = field.value;
		} else if (field.number == WKL_PFT_BUNDLE_PREVIOUS_END) {
			survey->previous_end = (int64_t)MIN(field.value, WKL_MAX_TIME);
			survey->is_chained = true;
		} else if (field.number == WKL_PFT_BUNDLE_ERROR) {
			survey->first_error =
				(int64_t)MIN((uint64_t)survey->first_error,
					     wkl_wire_find(field.bytes, WKL_PFT_ERROR_TIME).value);
		} else if (field.number == WKL_PFT_BUNDLE_CLOCK && field.value) {
			take_clock(indexer->pft, field.value, whole);
		} else if (field.number == WKL_PFT_BUNDLE_DESCRIPTOR) {
			WKL_TRY(wkl_pft_take_descriptor(indexer->pft, indexer->recording,
							field.bytes));
		} else if (field.number == WKL_PFT_BUNDLE_EXPORTED_LOSS &&
			   indexer->pft->is_export) {
			WKL_TRY(take_exported_loss(indexer, field.bytes));
		}
	}
	indexer->damaged |= bundle.overrun;
	if (survey->before.since > survey->first_switch)
		survey->before.tid = WKL_NO_ID;
	return NULL;
}

struct wkl_error *wkl_pft_index_bundle(struct wkl_pft *pft, uint32_t writer,
				       struct wkl_cursor bundle, uint64_t offset)
{
	uint64_t cpu = wkl_wire_find(bundle, WKL_PFT_BUNDLE_CPU).value;
	size_t known_tasks = pft->tasks.count;
	struct indexer indexer = {
		.pft = pft,
		.writer = writer,
		.recording = pft->writers.items[writer].recording,
		.survey = { .first = INT64_MAX,
			    .last = INT64_MIN,
			    .first_switch = INT64_MAX,
			    .first_error = INT64_MAX,
			    .before = WKL_PFT_OCCUPANT(INT64_MAX, WKL_NO_ID),
			    .after = WKL_PFT_OCCUPANT(INT64_MIN, WKL_NO_ID),
			    .cpu = (int32_t)cpu },
		.damaged = cpu >= WKL_MAX_CPUS,
	};

	wkl_pft_latest_recording(pft)->has_bundles = true;
	wkl_pft_latest_recording(pft)->lacks_statistics = true;
	if (!indexer.damaged)
		WKL_TRY(survey_bundle(&indexer, bundle));
	if (indexer.damaged) {
		pft->tasks.count = known_tasks;
		wkl_pft_note_fault(pft, "a bundle of events is damaged", offset);
		return NULL;
	}

	struct wkl_pft_block block = { .offset = offset,
				       .first = indexer.survey.first,
				       .size = bundle.size,
				       .symbol_table = pft->writers.items[writer].symbol_table };

	WKL_TRY(wkl_pft_extend_stream(pft, writer, &indexer.survey, &block));
	if (indexer.survey.first <= indexer.survey.last)
		WKL_TRY_ALLOC(wkl_array_append(&pft->blocks, block));
	return NULL;
}
