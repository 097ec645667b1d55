/* wakeline why --segments: every stretch of a path. */

#include "commands/why/why.h"
#include "report/ranking.h"

struct wkl_listed_segment wkl_why_list_segment(const struct wkl_why *why, size_t index)
{
	const struct wkl_path_annotations *annotations = &why->annotations;

	return (struct wkl_listed_segment){
		.segment = why->path.segments.items[index],
		.hold = why->holders.longest.count ? why->holders.longest.items[index]
						   : (struct wkl_hold){ 0 },
		.ipc = annotations->has_work ? annotations->segments.items[index].ipc : NAN,
		.mhz = annotations->has_work ? annotations->segments.items[index].mhz : NAN,
	};
}

/* Each distinct detail is put into words once. */
static struct wkl_error *detail_text(struct wkl_why *why, struct wkl_map *known,
				     const struct wkl_listed_segment *listed,
				     const struct wkl_text **text)
{
	const struct wkl_segment *segment = &listed->segment;
	const struct wkl_hold *hold = &listed->hold;
	const struct wkl_detail detail = { .text = segment->detail, .hold = *hold };
	enum wkl_path_state state = segment->state;
	uint64_t key = (uint64_t)(uint16_t)hold->cpu << 48 | (uint64_t)hold->inferred << 47 |
		       (uint64_t)hold->kind << 40 | (uint64_t)state << 32 |
		       (hold->thread ?: detail.text);
	// The key has no room for a former name.
	bool renamed = hold->kind == WKL_HOLD_THREAD &&
		       hold->name != why->graph->threads[hold->thread].name;
	uint32_t place = renamed ? 0 : wkl_map_get(known, key);

	if (!place) {
		g_autofree char *words = wkl_why_describe(why, state, &detail);
		const struct wkl_text *interned =
			wkl_texts_intern(&why->texts, words ?: "", SIZE_MAX);

		WKL_TRY_ALLOC(interned);
		place = interned->index + 1;
		WKL_TRY_ALLOC(renamed || wkl_map_put(known, key, place));
	}
	*text = why->texts.all.items[place - 1]->length ? why->texts.all.items[place - 1] : NULL;
	return NULL;
}

enum {
	DETAIL_COLUMN = 7,
	SEGMENT_COLUMNS = 10
};

/** What is the same for all segments with one reason. */
struct reason_cells {
	struct wkl_cause_account account;
	union wkl_cell cells[WKL_CAUSE_COLUMNS];
	/** As wkl_why_cause_words() gives them. */
	const struct wkl_text *words;
};

static struct wkl_error *word_reason(struct wkl_why *why, uint32_t place,
				     struct reason_cells *known)
{
	known->account = wkl_why_account_for_reason(why, &why->causes.reasons.items[place]);

	g_autofree char *words = wkl_why_cause_words(why, &known->account);

	WKL_TRY_ALLOC(!words || (known->words = wkl_texts_intern(&why->texts, words, SIZE_MAX)));
	return wkl_why_fill_cause(why, known->cells, &known->account);
}

static void add_to_detail(struct wkl_sink *sink, union wkl_cell *row, const char *preposition,
			  const char *words)
{
	const struct wkl_text *detail = row[DETAIL_COLUMN].text;

	row[DETAIL_COLUMN].text = wkl_sink_printf(sink, "%s%s%s%s", detail ? detail->bytes : "",
						  detail ? ", " : "", preposition, words);
}

static void add_cause(struct wkl_why *why, union wkl_cell *row,
		      const struct wkl_listed_segment *listed, const struct reason_cells *known)
{
	const struct wkl_path_annotations *annotations = &why->annotations;
	const struct wkl_reason *reason = known->account.reason;
	const struct wkl_resolved_stack *resolved =
		reason->state == WKL_PATH_RUNNING ? &wkl_no_stack : reason->resolved;
	const struct wkl_hold *hold = &listed->hold;
	const struct wkl_text *place = known->account.function ?: resolved->words;
	struct wkl_sink *sink = why->run->sink;
	union wkl_cell *cells =
		wkl_why_fill_annotations(annotations, row + SEGMENT_COLUMNS, resolved,
					 &known->account, listed->ipc, listed->mhz);

	memcpy(cells, known->cells, sizeof(known->cells));
	if (reason->explainer.cause == WKL_CAUSE_CPU && hold->kind == WKL_HOLD_THREAD)
		cells[1].text =
			wkl_graph_text(why->graph, why->graph->threads[hold->thread].cgroup);
	if (!sink->for_people)
		return;

	g_autofree char *speed = wkl_speed_words(listed->ipc, listed->mhz);

	if (known->words)
		add_to_detail(sink, row, "", known->words->bytes);
	if (place)
		add_to_detail(sink, row, "in ", place->bytes);
	if (speed)
		add_to_detail(sink, row, "at ", speed);
}

struct wkl_error *wkl_why_write_segments(struct wkl_why *why)
{
	struct wkl_column columns[SEGMENT_COLUMNS + WKL_ANNOTATION_COLUMNS + WKL_CAUSE_COLUMNS +
				  1] = {
		{ "start_ns", "Start", WKL_COLUMN_TIME, 17 },
		{ "end_ns", "End", WKL_COLUMN_TIME, 17, .expendable = 1 },
		{ NULL, "Time", WKL_COLUMN_DURATION, 9 },
		{ "host", why->run->sink->shows_hosts ? "Host" : NULL, WKL_COLUMN_TEXT, 12, true },
		{ "tid", "TID", WKL_COLUMN_INTEGER, 7 },
		{ "comm", "Comm", WKL_COLUMN_TEXT, 16, true },
		{ "state", "State", WKL_COLUMN_TEXT, 9, true },
		{ "detail", "Detail", WKL_COLUMN_TEXT, 0, true },
		{ "pid", NULL, WKL_COLUMN_INTEGER },
		{ "cpu", NULL, WKL_COLUMN_INTEGER },
	};
	struct wkl_table table = { .name = "segments",
				   .columns = columns,
				   .column_count = SEGMENT_COLUMNS,
				   .streamed = true,
				   .exact_times = true };
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map known = { 0 };
	const struct wkl_text *states[WKL_PATH_STATE_COUNT], *host = NULL, *detail;
	struct wkl_sink *sink = why->run->sink;
	g_autofree struct reason_cells *reasons =
		wkl_try_new0(struct reason_cells, why->causes.reasons.count);

	WKL_TRY_ALLOC(reasons);
	for (size_t i = 0; i < WKL_PATH_STATE_COUNT; i++)
		WKL_TRY_ALLOC(states[i] = wkl_texts_intern(&why->texts, wkl_path_state_name(i),
							   SIZE_MAX));
	if (why->graph->host)
		WKL_TRY_ALLOC(host = wkl_texts_intern(&why->texts, why->graph->host, SIZE_MAX));
	wkl_why_add_annotation_columns(&why->annotations, &table, columns);
	wkl_why_add_cause_columns(&table, columns);
	if (why->threads.count > 1)
		columns[table.column_count++] =
			(struct wkl_column){ .name = "path_tid", .type = WKL_COLUMN_INTEGER };
	WKL_TRY(wkl_sink_begin(sink, &table));

	size_t own = why->path.segments.count;
	size_t count = MIN(own + why->other_segments.count,
			   wkl_top_rows(why->options->top, SIZE_MAX, sink));

	for (size_t i = 0; i < count && !sink->error; i++) {
		const struct wkl_listed_segment listed =
			i < own ? wkl_why_list_segment(why, i) : why->other_segments.items[i - own];
		const struct wkl_segment *segment = &listed.segment;
		const struct wkl_graph_thread *thread = &why->graph->threads[segment->thread];

		if (!reasons[segment->reason].account.reason)
			WKL_TRY(word_reason(why, segment->reason, &reasons[segment->reason]));
		WKL_TRY(detail_text(why, &known, &listed, &detail));

		union wkl_cell *row = wkl_sink_row(sink);

		row[0].integer = segment->start;
		row[1].integer = segment->end;
		row[2].integer = segment->end - segment->start;
		row[3].text = thread->host_name ?: host;
		row[4].integer = thread->tid;
		row[5].text = wkl_graph_text(why->graph, thread->name);
		row[6].text = states[segment->state];
		row[DETAIL_COLUMN].text = detail;
		row[8].integer = wkl_id_cell(thread->pid);
		row[9].integer = wkl_id_cell(wkl_host_cpu(&why->graph->hosts, segment->cpu));
		add_cause(why, row, &listed, &reasons[segment->reason]);
		if (why->threads.count > 1)
			row[table.column_count - 1].integer =
				why->graph
					->threads[why->causes.reasons.items[segment->reason].owner]
					.tid;
	}
	return wkl_sink_end(sink);
}
