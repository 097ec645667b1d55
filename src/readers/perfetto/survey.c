#include "readers/perfetto/survey.h"

#include "readers/perfetto/export_marks.h"

#define NOTED_TYPES 256

struct surveyor {
	const struct wkl_pft *pft;
	struct wkl_pft_findings findings;
	/** Types that already have a lesson, by their low bits. */
	uint16_t noted[NOTED_TYPES];
};

static void add_lesson(struct surveyor *surveyor, struct wkl_pft_lesson lesson)
{
	surveyor->findings.out_of_memory |= !wkl_array_append(&surveyor->findings.lessons, lesson);
}

/* An event is a lesson if it tells of a thread or of its type, or is its type's first. */
WKL_HOT void note_event(struct surveyor *surveyor, const struct wkl_pft_event *event)
{
	uint16_t type =
		wkl_pft_settled_type(surveyor->pft, surveyor->findings.recording_count - 1, event);
	uint16_t *noted = &surveyor->noted[type % NOTED_TYPES];

	if (type && *noted == type && !wkl_pft_is_task_event(event))
		return;
	*noted = type;
	add_lesson(surveyor,
		   (struct wkl_pft_lesson){ .number = WKL_PFT_BUNDLE_EVENT, .event = *event });
}

/* Returns the last of a column's times, and lowers @p first to the earliest. */
static int64_t survey_times(struct surveyor *surveyor, struct wkl_cursor column, int64_t *first)
{
	uint64_t time = 0, earliest = *first, latest = 0;

	while (wkl_cursor_left(&column) && !column.overrun) {
		time += wkl_wire_varint(&column);
		earliest = MIN(earliest, time);
		latest = MAX(latest, time);
	}
	surveyor->findings.damaged |= column.overrun || latest > WKL_MAX_TIME;
	*first = (int64_t)earliest;
	surveyor->findings.survey.last = MAX(surveyor->findings.survey.last, (int64_t)latest);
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

static void survey_compact(struct surveyor *surveyor, struct wkl_cursor message)
{
	struct wkl_pft_survey *survey = &surveyor->findings.survey;
	struct wkl_pft_compact compact;

	if (!wkl_pft_compact_read(message, &compact) || !columns_agree(&compact)) {
		surveyor->findings.damaged = true;
		return;
	}
	if (compact.columns[WKL_PFT_SWITCH_TIMES].size) {
		int64_t time = survey_times(surveyor, compact.columns[WKL_PFT_SWITCH_TIMES],
					    &survey->first_switch);

		if (time >= survey->after.since)
			survey->after = last_to_enter(&compact, time);
		survey->first = MIN(survey->first, survey->first_switch);
		survey->has_switches = true;
		note_event(surveyor, &(struct wkl_pft_event){ .id = WKL_PFT_EVENT_SWITCH });
	}
	if (!compact.columns[WKL_PFT_WAKING_TIMES].size)
		return;
	survey_times(surveyor, compact.columns[WKL_PFT_WAKING_TIMES], &survey->first);
	note_event(surveyor, &(struct wkl_pft_event){ .id = WKL_PFT_EVENT_WAKING });
}

/* Returns the thread that was on the CPU before it. */
static int32_t survey_switch(struct surveyor *surveyor, const struct wkl_pft_event *event)
{
	struct wkl_pft_survey *survey = &surveyor->findings.survey;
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
	return surveyor->pft->is_export && plain.prev_state == WKL_EXPORT_UNKNOWN_STATE
		       ? plain.next_pid
		       : plain.prev_pid;
}

WKL_HOT void survey_event(struct surveyor *surveyor, struct wkl_cursor bytes)
{
	struct wkl_pft_survey *survey = &surveyor->findings.survey;
	struct wkl_pft_event event;

	if (!wkl_pft_event_read(bytes, &event)) {
		surveyor->findings.damaged = true;
		return;
	}
	// A filter on the trace's fields may have left nothing of it.
	if (!event.id)
		return;

	// An export's other events are not always those of the thread on their CPU.
	int32_t tid = event.id == WKL_PFT_EVENT_SWITCH ? survey_switch(surveyor, &event)
		      : surveyor->pft->is_export       ? WKL_NO_ID
						       : event.tid;

	if (event.time < survey->before.since && tid >= 0)
		survey->before = WKL_PFT_OCCUPANT(event.time, tid);
	survey->first = MIN(survey->first, event.time);
	survey->last = MAX(survey->last, event.time);
	note_event(surveyor, &event);
}

static void survey_fields(struct surveyor *surveyor, struct wkl_cursor bundle)
{
	struct wkl_pft_survey *survey = &surveyor->findings.survey;
	bool has_compact = false;

	WKL_FOR_EACH_FIELD (field, bundle) {
		if (G_LIKELY(field.number == WKL_PFT_BUNDLE_EVENT)) {
			survey_event(surveyor, field.bytes);
		} else if (field.number == WKL_PFT_BUNDLE_COMPACT) {
			surveyor->findings.damaged |= has_compact;
			has_compact = true;
			survey_compact(surveyor, field.bytes);
		} else if (field.number == WKL_PFT_BUNDLE_AFTER_LOSS) {
			survey->after_loss = field.value;
		} else if (field.number == WKL_PFT_BUNDLE_PREVIOUS_END) {
			survey->previous_end = (int64_t)MIN(field.value, WKL_MAX_TIME);
			survey->is_chained = true;
		} else if (field.number == WKL_PFT_BUNDLE_ERROR) {
			survey->first_error =
				(int64_t)MIN((uint64_t)survey->first_error,
					     wkl_wire_find(field.bytes, WKL_PFT_ERROR_TIME).value);
		} else if (field.number == WKL_PFT_BUNDLE_CLOCK ||
			   field.number == WKL_PFT_BUNDLE_DESCRIPTOR ||
			   field.number == WKL_PFT_BUNDLE_EXPORTED_LOSS) {
			add_lesson(surveyor, (struct wkl_pft_lesson){ .number = field.number,
								      .field = field });
		}
	}
	surveyor->findings.damaged |= bundle.overrun;
	if (survey->before.since > survey->first_switch)
		survey->before.tid = WKL_NO_ID;
}

void wkl_pft_survey_bundle(const struct wkl_pft *pft, struct wkl_cursor bundle,
			   struct wkl_pft_findings *findings)
{
	uint64_t cpu = wkl_wire_find(bundle, WKL_PFT_BUNDLE_CPU).value;
	struct surveyor surveyor = {
		.pft = pft,
		.findings = {
		.survey = { .first = INT64_MAX,
			    .last = INT64_MIN,
			    .first_switch = INT64_MAX,
			    .first_error = INT64_MAX,
			    .before = WKL_PFT_OCCUPANT(INT64_MAX, WKL_NO_ID),
			    .after = WKL_PFT_OCCUPANT(INT64_MIN, WKL_NO_ID),
			    .cpu = (int32_t)cpu },
		.damaged = cpu >= WKL_MAX_CPUS,
		.recording_count = pft->recordings.count,
		.is_export = pft->is_export,
		},
	};

	if (!surveyor.findings.damaged)
		survey_fields(&surveyor, bundle);
	wkl_array_clear(&findings->lessons);
	*findings = surveyor.findings;
}
