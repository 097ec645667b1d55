/* Findings, their waits, spans and a what-if as tracks, from the rows of the reports. */

#include "base/number.h"
#include "export/perfetto.h"
#include "table/memory.h"

#include <inttypes.h>

/** Slices that overlap and do not nest need a track each. */
struct lane {
	int64_t end;
	uint32_t track;
};

struct span_name {
	uint32_t track;
	/** A heap, with the one that is free first at its root. */
	WKL_ARRAY(struct lane) lanes;
};

struct answers {
	struct wkl_perfetto *perfetto;
	const struct wkl_export_options *options;
	const struct wkl_graph *graph;
	/** The track above those of the table that is being read, or 0. */
	uint32_t parent;
	/** Tracks: by a finding's number less one; and by that number and a thread's. */
	WKL_ARRAY(uint32_t) findings;
	struct wkl_map waiters;
	WKL_ARRAY(struct span_name) names;
	struct wkl_map name_places;
};

static void answers_clear(struct answers *answers)
{
	wkl_array_clear(&answers->findings);
	wkl_map_clear(&answers->waiters);
	WKL_FOR_EACH (name, &answers->names)
		wkl_array_clear(&name->lanes);
	wkl_array_clear(&answers->names);
	wkl_map_clear(&answers->name_places);
}

static uint32_t parent_named(struct answers *answers, const char *name)
{
	if (!answers->parent)
		answers->parent = wkl_perfetto_track(answers->perfetto, 0, false, "%s", name);
	return answers->parent;
}

static const char *const what_if_columns[] = { "old_ns",  "new_ns",	"low_ns", "high_ns",
					       "refusal", "percentile", NULL };

/* It is about no one time, so its slice is as long as the trace. */
static struct wkl_error *put_what_if(void *context, const struct wkl_memory_table *table,
				     size_t row)
{
	enum {
		OLD,
		NEW,
		LOW,
		HIGH,
		REFUSAL,
		PERCENTILE
	};
	struct answers *answers = context;
	const struct wkl_export_options *options = answers->options;
	const char *refusal = wkl_memory_text(table, row, REFUSAL);
	g_autofree char *changes = g_strdelimit(g_strconcat("What if ", options->what_if, NULL),
						"\n", ' '),
			*subject = options->span ? g_strdup_printf("p%" PRId64 " of %s",
								   wkl_memory_integer(table, row,
										      PERCENTILE),
								   options->span)
						 : g_strdup(options->thread ?: "The command");
	g_autofree char *outcome =
		*refusal ? g_strdup_printf("no estimate (%s)", refusal)
			 : g_strdup_printf(
				   "about %s (%s to %s) in place of %s",
				   wkl_duration_words(wkl_memory_integer(table, row, NEW)).text,
				   wkl_duration_words(wkl_memory_integer(table, row, LOW)).text,
				   wkl_duration_words(wkl_memory_integer(table, row, HIGH)).text,
				   wkl_duration_words(wkl_memory_integer(table, row, OLD)).text);
	uint32_t track =
		wkl_perfetto_track(answers->perfetto, parent_named(answers, g_strstrip(changes)),
				   false, "%s", subject);

	wkl_perfetto_put_slice(answers->perfetto, track, answers->graph->start, answers->graph->end,
			       outcome);
	return NULL;
}

static const char *const finding_columns[] = { "cause",	       "on",	      "waiters",
					       "evidence",     "blocking_ns", "worst_start_ns",
					       "worst_end_ns", NULL };

static struct wkl_error *put_finding(void *context, const struct wkl_memory_table *table,
				     size_t row)
{
	enum {
		CAUSE,
		ON,
		WAITERS,
		EVIDENCE,
		BLOCKING,
		WORST_START,
		WORST_END
	};
	struct answers *answers = context;
	const char *on = wkl_memory_text(table, row, ON),
		   *waiters = wkl_memory_text(table, row, WAITERS);
	int64_t worst_start = wkl_memory_integer(table, row, WORST_START);
	uint32_t track = wkl_perfetto_track(
		answers->perfetto, parent_named(answers, "Findings"), false,
		"%zu. %s%s%s (%s): %s%s%s", answers->findings.count + 1,
		wkl_memory_text(table, row, CAUSE), *on ? " " : "", on,
		wkl_memory_text(table, row, EVIDENCE),
		wkl_duration_words(wkl_memory_integer(table, row, BLOCKING)).text,
		*waiters ? " of " : "", waiters);

	WKL_TRY_ALLOC(wkl_array_append(&answers->findings, track));
	if (worst_start != WKL_ABSENT)
		wkl_perfetto_put_slice(answers->perfetto, track, worst_start,
				       wkl_memory_integer(table, row, WORST_END), "worst");
	return NULL;
}

static const char *const wait_columns[] = { "finding",	"thread_id", "host",  "tid", "comm",
					    "start_ns", "end_ns",    "cause", "in",  NULL };

static struct wkl_error *put_wait(void *context, const struct wkl_memory_table *table, size_t row)
{
	enum {
		FINDING,
		THREAD_ID,
		HOST,
		TID,
		COMM,
		START,
		END,
		CAUSE,
		IN
	};
	struct answers *answers = context;
	int64_t finding = wkl_memory_integer(table, row, FINDING);

	if (finding == WKL_ABSENT)
		return NULL;

	uint64_t key = (uint64_t)finding << 32 | wkl_memory_integer(table, row, THREAD_ID);
	uint32_t track = wkl_map_get(&answers->waiters, key);
	const char *host = wkl_memory_text(table, row, HOST);
	const struct wkl_text *place = wkl_memory_cell(table, row, IN).text;

	if (!track) {
		track = wkl_perfetto_track(answers->perfetto, answers->findings.items[finding - 1],
					   false, "%s (%s%s%" PRId64 ")",
					   wkl_memory_text(table, row, COMM), host,
					   *host ? "/" : "", wkl_memory_integer(table, row, TID));
		WKL_TRY_ALLOC(wkl_map_put(&answers->waiters, key, track));
	}
	wkl_perfetto_put_slice(answers->perfetto, track, wkl_memory_integer(table, row, START),
			       wkl_memory_integer(table, row, END),
			       place ? wkl_perfetto_string(answers->perfetto, place)
				     : wkl_memory_text(table, row, CAUSE));
	return NULL;
}

static bool ends_sooner(const struct lane *lane, const struct lane *other)
{
	return lane->end < other->end;
}

/* Spans come by their start, so the lanes are as few as can be. 0 if memory ran out. */
static uint32_t take_lane(struct answers *answers, struct span_name *name, int64_t start,
			  int64_t end)
{
	struct lane lane = { .end = end };
	size_t place = name->lanes.count;

	if (place && name->lanes.items->end <= start) {
		lane.track = name->lanes.items->track;
		wkl_heap_replace_root(name->lanes.items, place, lane, ends_sooner);
		return lane.track;
	}
	if (!wkl_array_append(&name->lanes, lane))
		return 0;
	lane.track = wkl_perfetto_track(answers->perfetto, name->track, false, "%zu", place + 1);
	for (; place && ends_sooner(&lane, &name->lanes.items[(place - 1) / 2]);
	     place = (place - 1) / 2)
		name->lanes.items[place] = name->lanes.items[(place - 1) / 2];
	name->lanes.items[place] = lane;
	return lane.track;
}

static const char *const span_columns[] = { "span", "key", "start_ns", "end_ns", NULL };

static struct wkl_error *put_span(void *context, const struct wkl_memory_table *table, size_t row)
{
	enum {
		SPAN,
		KEY,
		START,
		END
	};
	struct answers *answers = context;
	const struct wkl_text *text = wkl_memory_cell(table, row, SPAN).text,
			      *key = wkl_memory_cell(table, row, KEY).text;
	int64_t start = wkl_memory_integer(table, row, START),
		end = wkl_memory_integer(table, row, END);
	struct span_name *name = wkl_find_or_append(&answers->names, &answers->name_places,
						    (uintptr_t)text, (struct span_name){ 0 });

	WKL_TRY_ALLOC(name);
	if (!name->track)
		name->track = wkl_perfetto_track(answers->perfetto, parent_named(answers, "Spans"),
						 false, "%s", wkl_memory_text(table, row, SPAN));

	uint32_t track = take_lane(answers, name, start, end);

	WKL_TRY_ALLOC(track);
	wkl_perfetto_put_slice(answers->perfetto, track, start, end,
			       wkl_perfetto_string(answers->perfetto, key ?: text));
	return NULL;
}

static struct wkl_error *put_answer(void *context, enum wkl_answer answer,
				    const struct wkl_request *shared,
				    const struct wkl_filling *filling)
{
	static const struct {
		const char *const *columns;
		wkl_row_taker *put;
	} ways[] = {
		[WKL_ANSWER_WHAT_IF] = { .columns = what_if_columns, .put = put_what_if },
		[WKL_ANSWER_FINDINGS] = { .columns = finding_columns, .put = put_finding },
		[WKL_ANSWER_WAITS] = { .columns = wait_columns, .put = put_wait },
		[WKL_ANSWER_SPANS] = { .columns = span_columns, .put = put_span },
	};
	struct answers *answers = context;
	WKL_AUTO(wkl_memory_table)
	struct wkl_memory_table *table = wkl_memory_table_new(ways[answer].columns);
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map thread_ids = { 0 };
	struct wkl_request request = *shared;

	if (answer == WKL_ANSWER_WAITS && !answers->findings.count)
		return NULL;
	answers->graph = request.graph;
	answers->parent = 0;
	for (uint32_t i = WKL_IDLE + 1;
	     answer == WKL_ANSWER_WAITS && i < request.graph->thread_count; i++) {
		const struct wkl_graph_thread *thread = &request.graph->threads[i];

		WKL_TRY_ALLOC(wkl_map_put(
			&thread_ids, wkl_thread_key(thread->host, thread->tid, thread->incarnation),
			i));
	}
	table->take = ways[answer].put;
	table->context = answers;
	table->sink.joins_tables = true;
	request.sink = &table->sink;
	request.thread_ids = &thread_ids;
	return wkl_export_fill(&request, filling) ?: g_steal_pointer(&answers->perfetto->error);
}

struct wkl_error *wkl_perfetto_write_answers(struct wkl_perfetto *perfetto,
					     const struct wkl_exporter *exporter)
{
	WKL_AUTO_CLEAR(answers)
	struct answers answers = { .perfetto = perfetto, .options = exporter->options };

	return wkl_export_answers(exporter, exporter->run->request, put_answer, &answers);
}
