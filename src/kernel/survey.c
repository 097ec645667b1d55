#include "kernel/survey.h"

#include "event/merge.h"
#include "kernel/audit.h"
#include "kernel/heuristics.h"

/* Inference waits for rare values; the other questions are settled by nearly any switch. */
#define SWITCHES_TO_INFER_FROM 16384
#define SWITCHES_TO_CHECK 1024

struct findings {
	struct wkl_state_evidence evidence;
	uint64_t kinds_seen, switches, foreign_switches;
	bool has_context_flags, has_readings, has_stacks;
};

static void note_event(struct findings *findings, const struct wkl_meaning *meaning,
		       const struct wkl_event *event)
{
	findings->kinds_seen |= UINT64_C(1) << meaning->kind;
	findings->has_context_flags |= event->context != WKL_CONTEXT_UNKNOWN;
	findings->has_stacks |= event->sample && event->sample->stack_depth;
	if (meaning->kind != WKL_MEANS_SWITCH)
		return;
	findings->has_readings |= event->sample && event->sample->reading_count > 1;

	int64_t tid = wkl_part(meaning, WKL_PART_OTHER_TID, event);

	findings->switches++;
	findings->foreign_switches += event->tid != WKL_NO_ID && event->tid != tid;
	wkl_state_evidence_add(&findings->evidence,
			       wkl_state_value(meaning->parts[WKL_PART_STATE], event), !tid);
}

static struct wkl_error *read_start(struct wkl_source *source, struct wkl_pool *pool,
				    const struct wkl_meaning *meanings, uint64_t switches,
				    struct findings *findings)
{
	WKL_AUTO(wkl_merge) struct wkl_merge *merge = NULL;
	struct wkl_event_batch batch;

	WKL_TRY(wkl_merge_new(source, pool, &merge));
	do {
		WKL_TRY(wkl_merge_next(merge, &batch));
		for (size_t i = 0; i < batch.count && findings->switches < switches; i++)
			note_event(findings, &meanings[batch.events[i]->type], batch.events[i]);
	} while (batch.count && findings->switches < switches);
	return NULL;
}

static uint64_t choose_kinds(const struct wkl_source *source, uint64_t kinds,
			     const struct findings *findings)
{
	// Some tracers describe events that were never enabled.
	if (findings->kinds_seen & WKL_KIND(WAKEUP) && !(findings->kinds_seen & WKL_KIND(WAKING)))
		kinds &= ~WKL_KIND(WAKING);
	// sched_wakeup may fire on the woken thread's CPU, in a context that says nothing of the
	// waker.
	if (kinds & WKL_KIND(WAKING))
		kinds &= ~WKL_KIND(WAKEUP);
	// When only some tasks are followed, the tracepoint misses their switches in; records do
	// not.
	if (kinds & WKL_KIND(SWITCH) && !source->facts.per_task)
		kinds &= ~WKL_SWITCH_RECORDS;
	// A snapshot gives threads' cgroups as well.
	if (source->snapshot && source->snapshot->threads.count)
		kinds |= WKL_KIND(CGROUP_RECORD);
	return kinds;
}

struct wkl_error *wkl_survey_take(struct wkl_source *source, struct wkl_pool *pool,
				  struct wkl_survey *survey)
{
	g_autofree struct wkl_meaning *meanings =
		wkl_try_new0(struct wkl_meaning, source->types.count);
	struct findings findings = { 0 };
	const char *print_format = NULL;
	bool letters = false;
	uint64_t kinds = wkl_recorded_kinds(source);

	WKL_TRY_ALLOC(meanings);
	wkl_source_unsubscribe_all(source);
	for (size_t i = 0; i < source->types.count; i++) {
		struct wkl_event_type *type = source->types.items[i];

		meanings[i] = wkl_meaning_of(type);
		if (UINT64_C(1) << meanings[i].kind & (WKL_KIND(SWITCH) | WKL_WAKE_KINDS)) {
			wkl_meaning_subscribe(&meanings[i], type);
			wkl_event_type_subscribe(type, WKL_SUBSCRIBE_SAMPLES);
		}
		if (meanings[i].kind == WKL_MEANS_SWITCH) {
			print_format = type->print_format;
			letters = meanings[i].parts[WKL_PART_STATE]->kind == WKL_FIELD_TEXT;
		}
	}
	if (kinds & WKL_KIND(SWITCH))
		WKL_TRY(read_start(source, pool, meanings,
				   wkl_state_format_is_complete(print_format)
					   ? SWITCHES_TO_CHECK
					   : SWITCHES_TO_INFER_FROM,
				   &findings));

	survey->kinds = choose_kinds(source, kinds, &findings);
	survey->foreign_ids = wkl_ids_are_foreign(findings.foreign_switches, findings.switches);
	survey->has_context_flags = findings.has_context_flags;
	survey->has_readings = findings.has_readings;
	survey->has_wakings = findings.kinds_seen & WKL_WAKE_KINDS;
	survey->has_stacks = findings.has_stacks;
	if (survey->foreign_ids)
		survey->kinds &= ~(WKL_KIND(FORK_RECORD) | WKL_KIND(EXEC_RECORD) |
				   WKL_KIND(EXIT_RECORD) | WKL_KIND(IDENTITY) | WKL_SWITCH_RECORDS);
	wkl_state_code_init(&survey->states, print_format, source->facts.kernel, letters,
			    &findings.evidence);
	return wkl_audit(source, pool, false, survey);
}

void wkl_survey_clear(struct wkl_survey *survey)
{
	wkl_map_clear(&survey->followed);
}
