/* The files of `perf stat record`. One walk finds what was counted where, and one reads it. */

#include "readers/perf/record.h"
#include "counts/heuristics.h"
#include "counts/saved/parts.h"

#define WINDOW ((size_t)256 * 1024)
#define COMM_SIZE 16
#define MAX_READINGS (1 << 22)
/* A round reads at least one of so many counters and places, even on a large machine. */
#define MAX_SPARSENESS 1024
#define ROUND_FINAL 1
/* The type of perf's own events, such as duration_time, which the kernel never sees. */
#define TYPE_TOOL 0xfffffffe
#define TOOL_DURATION 1

enum {
	UPDATE_UNIT,
	UPDATE_SCALE
};
enum {
	CONFIG_AGGREGATION,
	CONFIG_INTERVAL,
	CONFIG_SCALE,
	CONFIG_CACHE_LEVEL
};
enum {
	MAP_LIST,
	MAP_MASK,
	MAP_RANGE
};

struct recording {
	struct wkl_perf *perf;
	struct wkl_texts texts;
	WKL_ARRAY(struct wkl_counter) counters;
	/** For each of the file's events, its place among the counters, or -1 if it is left out. */
	WKL_ARRAY(ptrdiff_t) counter_of_attr;
	/** For each counter, its state where the file has no reading of it. */
	WKL_ARRAY(enum wkl_count_state) unread_states;
	/** Some event has no id. */
	bool has_unopened;
	/** Only `tid` and `comm` are set. */
	WKL_ARRAY(struct wkl_counter_place) threads;
	WKL_ARRAY(int32_t) cpus;
	WKL_ARRAY(struct wkl_counter_place) places;
	/** From a record's CPU and thread to 1 + its place. */
	struct wkl_map place_numbers;
	uint64_t mode, values, rounds;
	bool has_cache_level;
	struct wkl_tally_plan plan;
	struct wkl_tally *tally;
	WKL_ARRAY(struct wkl_counter_reading) readings;
	/** Readings have come since the last round. */
	bool is_pending;
};

typedef struct wkl_error *take_record(struct recording *recording, uint32_t type,
				      struct wkl_cursor body);

static void recording_clear(struct recording *recording)
{
	g_clear_pointer(&recording->tally, wkl_tally_free);
	wkl_texts_clear(&recording->texts);
	wkl_array_clear(&recording->counters);
	wkl_array_clear(&recording->counter_of_attr);
	wkl_array_clear(&recording->unread_states);
	wkl_array_clear(&recording->threads);
	wkl_array_clear(&recording->cpus);
	wkl_array_clear(&recording->places);
	wkl_array_clear(&recording->readings);
	wkl_map_clear(&recording->place_numbers);
}

/* Stops where the records do. Opening the file has noted any damage. */
static struct wkl_error *walk(struct recording *recording, take_record *take)
{
	const struct wkl_perf_stream *stream = recording->perf->streams.items;
	bool swap = recording->perf->swap;
	g_autofree uint8_t *window = g_malloc(WINDOW);

	for (uint64_t offset = stream->start, used = 1; used && offset < stream->end;
	     offset += used) {
		size_t size = MIN(WINDOW, stream->end - offset);

		WKL_TRY(wkl_file_read(&stream->file, offset, window, size));
		for (used = 0; used + WKL_PERF_HEADER_SIZE <= size;) {
			struct wkl_perf_header header = wkl_perf_header(window + used, swap);

			if (header.size < WKL_PERF_HEADER_SIZE || used + header.size > size)
				break;

			struct wkl_cursor body =
				wkl_cursor_over(window + used + WKL_PERF_HEADER_SIZE,
						header.size - WKL_PERF_HEADER_SIZE, swap);

			WKL_TRY(take(recording, header.type, body));
			used += header.size;
			if (header.type == WKL_PERF_TRACING_DATA)
				used += wkl_cursor_u32(&body);
		}
	}
	return NULL;
}

static struct wkl_error *keep(struct recording *recording, const char *text, size_t limit,
			      const char **kept)
{
	const struct wkl_text *copy = wkl_texts_intern(&recording->texts, text, limit);

	WKL_TRY_ALLOC(copy);
	*kept = copy->bytes;
	return NULL;
}

static struct wkl_error *read_threads(struct recording *recording, struct wkl_cursor body)
{
	recording->threads.count = 0;
	for (uint64_t left = wkl_cursor_u64(&body); left; left--) {
		struct wkl_counter_place thread = { .tid = (int32_t)wkl_cursor_u64(&body) };
		const uint8_t *comm = wkl_cursor_take(&body, COMM_SIZE);

		if (!comm)
			break;
		WKL_TRY(keep(recording, (const char *)comm, COMM_SIZE, &thread.comm));
		WKL_TRY_ALLOC(wkl_array_append(&recording->threads, thread));
	}
	return NULL;
}

/* Skips a map of the range kind: versions that write one put CPU numbers in their readings. */
static struct wkl_error *read_cpus(struct recording *recording, struct wkl_cursor body)
{
	uint16_t kind = wkl_cursor_u16(&body), count = wkl_cursor_u16(&body);
	size_t word_size = kind == MAP_MASK ? wkl_cursor_u16(&body) : 0;

	recording->cpus.count = 0;
	if (word_size == sizeof(uint64_t))
		wkl_cursor_u32(&body);
	for (size_t i = 0; i < count && kind != MAP_RANGE && !body.overrun; i++) {
		if (kind == MAP_LIST) {
			WKL_TRY_ALLOC(
				wkl_array_append(&recording->cpus, (int16_t)wkl_cursor_u16(&body)));
			continue;
		}

		uint64_t word = word_size == sizeof(uint64_t) ? wkl_cursor_u64(&body)
							      : wkl_cursor_u32(&body);

		for (; word; word &= word - 1)
			WKL_TRY_ALLOC(wkl_array_append(
				&recording->cpus,
				(int32_t)(i * word_size * 8 + __builtin_ctzll(word))));
	}
	return NULL;
}

static void read_config(struct recording *recording, struct wkl_cursor body)
{
	for (uint64_t left = wkl_cursor_u64(&body); left; left--) {
		uint64_t tag = wkl_cursor_u64(&body), value = wkl_cursor_u64(&body);

		if (body.overrun)
			break;
		if (tag == CONFIG_AGGREGATION)
			recording->mode = value;
		recording->plan.has_intervals |= tag == CONFIG_INTERVAL && value;
		recording->plan.unscaled |= tag == CONFIG_SCALE && !value;
		recording->has_cache_level |= tag == CONFIG_CACHE_LEVEL;
	}
}

/* -1 if the file does not describe it. */
static ptrdiff_t counter_of(const struct recording *recording, uint64_t id)
{
	const struct wkl_perf_attr *attr = wkl_perf_find_attr(recording->perf, id);

	return attr ? recording->counter_of_attr.items[attr - recording->perf->attrs.items] : -1;
}

static struct wkl_error *read_update(struct recording *recording, struct wkl_cursor body)
{
	uint64_t kind = wkl_cursor_u64(&body);
	ptrdiff_t place = counter_of(recording, wkl_cursor_u64(&body));

	if (place < 0)
		return NULL;

	struct wkl_counter *counter = &recording->counters.items[place];

	if (kind == UPDATE_UNIT)
		return keep(recording, wkl_cursor_string(&body), SIZE_MAX, &counter->unit);

	uint64_t bits = wkl_cursor_u64(&body);
	double scale;

	memcpy(&scale, &bits, sizeof(scale));
	if (kind == UPDATE_SCALE && isnormal(scale) && scale > 0)
		counter->scale = scale;
	return NULL;
}

struct value {
	ptrdiff_t counter;
	uint32_t cpu, thread;
	struct wkl_counter_reading reading;
};

static bool read_value(const struct recording *recording, struct wkl_cursor body,
		       struct value *value)
{
	value->counter = counter_of(recording, wkl_cursor_u64(&body));
	value->cpu = wkl_cursor_u32(&body);
	value->thread = wkl_cursor_u32(&body);
	value->reading.value = wkl_cursor_u64(&body);
	value->reading.enabled = wkl_cursor_u64(&body);
	value->reading.running = wkl_cursor_u64(&body);
	value->reading.state = WKL_COUNT_COUNTED;
	return !body.overrun && value->counter >= 0;
}

static uint64_t place_key(const struct value *value)
{
	return (uint64_t)value->cpu << 32 | value->thread;
}

static struct wkl_error *note_place(struct recording *recording, struct wkl_cursor body)
{
	struct value value;
	struct wkl_counter_place place = { .tid = -1 };
	struct wkl_cursor id = body;

	// perf writes readings of its own events too, under no id.
	if (recording->has_unopened && !wkl_cursor_u64(&id) && !id.overrun)
		return NULL;
	if (!read_value(recording, body, &value)) {
		wkl_source_note_damage(&recording->perf->source,
				       "some counts are damaged, and are left out");
		return NULL;
	}
	recording->values++;
	recording->unread_states.items[value.counter] = WKL_COUNT_ABSENT;
	if (value.thread < recording->threads.count)
		place = recording->threads.items[value.thread];
	place.cpu = (int32_t)value.cpu;
	WKL_TRY_ALLOC(wkl_find_or_append(&recording->places, &recording->place_numbers,
					 place_key(&value), place));
	return NULL;
}

static struct wkl_error *survey(struct recording *recording, uint32_t type, struct wkl_cursor body)
{
	switch (type) {
	case WKL_PERF_THREAD_MAP:
		return read_threads(recording, body);
	case WKL_PERF_CPU_MAP:
		return read_cpus(recording, body);
	case WKL_PERF_STAT_CONFIG:
		read_config(recording, body);
		return NULL;
	case WKL_PERF_EVENT_UPDATE:
		return read_update(recording, body);
	case WKL_PERF_STAT:
		return note_place(recording, body);
	default:
		recording->rounds += type == WKL_PERF_STAT_ROUND;
		return NULL;
	}
}

static struct wkl_error *end_run(struct recording *recording, int64_t elapsed)
{
	recording->is_pending = false;
	return wkl_tally_run(recording->tally, recording->readings.items,
			     &(struct wkl_run_times){ .elapsed = elapsed,
						      .user = WKL_UNTIMED,
						      .system = WKL_UNTIMED });
}

static struct wkl_error *feed(struct recording *recording, uint32_t type, struct wkl_cursor body)
{
	struct value value;

	if (type == WKL_PERF_STAT && read_value(recording, body, &value)) {
		size_t place = wkl_map_get(&recording->place_numbers, place_key(&value));

		if (!place)
			return wkl_error_new("it changed while it was read; try again");
		recording->readings.items[value.counter * recording->places.count + place - 1] =
			value.reading;
		recording->is_pending = true;
	}
	if (type != WKL_PERF_STAT_ROUND || !recording->is_pending)
		return NULL;

	uint64_t kind = wkl_cursor_u64(&body), time = wkl_cursor_u64(&body);

	if (body.overrun || time >= WKL_MAX_TIME)
		return NULL;
	if (!recording->plan.has_intervals)
		return end_run(recording, time ? (int64_t)time : WKL_UNTIMED);
	recording->is_pending = false;
	return kind == ROUND_FINAL ? NULL
				   : wkl_tally_interval(recording->tally, recording->readings.items,
							(int64_t)time);
}

static bool has_default_metrics(const struct wkl_perf *perf)
{
	size_t tools = 0;

	WKL_FOR_EACH (attr, &perf->attrs)
		tools += attr->type == TYPE_TOOL && attr->config == TOOL_DURATION;
	return wkl_guess_default_metrics(tools);
}

/* perf gives no id to an event that it could not open, nor to its own. */
static enum wkl_count_state unread_state(const struct wkl_perf_attr *attr)
{
	if (attr->has_ids)
		return WKL_COUNT_COUNTED;
	return attr->type == TYPE_TOOL ? WKL_COUNT_NOT_COUNTED : WKL_COUNT_NOT_SUPPORTED;
}

static struct wkl_error *add_counters(struct recording *recording)
{
	const struct wkl_perf *perf = recording->perf;
	bool are_defaults = has_default_metrics(perf), has_cycles = false;

	if (perf->attrs.count > WKL_STAT_MAX_COUNTERS)
		return wkl_stat_too_many_counters();
	WKL_FOR_EACH (attr, &perf->attrs) {
		g_autofree char *made = wkl_perf_attr_default_name(attr);
		const char *name;

		WKL_TRY(keep(recording, attr->name ?: made, SIZE_MAX, &name));

		struct wkl_counter counter =
			wkl_counter_from_config(name, attr->type, attr->config, attr->excludes,
						wkl_perf_pmu_name(perf, attr->type));
		bool is_cycles = counter.kind == WKL_COUNTER_CYCLES;
		// Of the defaults that would not open, one row of cycles tells all, as in perf.
		bool is_shown = attr->has_ids || !are_defaults || (is_cycles && !has_cycles);
		ptrdiff_t place = is_shown ? (ptrdiff_t)recording->counters.count : -1;

		has_cycles |= is_cycles;
		recording->has_unopened |= !attr->has_ids;
		counter.group = 1 + (attr - perf->attrs.items) - attr->after_leader;
		WKL_TRY_ALLOC(wkl_array_append(&recording->counter_of_attr, place));
		if (is_shown)
			WKL_TRY_ALLOC(
				wkl_array_append(&recording->counters, counter) &&
				wkl_array_append(&recording->unread_states, unread_state(attr)));
	}
	return NULL;
}

/* Old versions give a CPU's index in the map. A value beyond the map shows that they are CPUs. */
static void number_cpus(struct recording *recording)
{
	WKL_FOR_EACH (place, &recording->places)
		if ((uint32_t)place->cpu >= recording->cpus.count)
			return;
	WKL_FOR_EACH (place, &recording->places)
		place->cpu = recording->cpus.items[place->cpu];
}

/* perf has renumbered its modes several times. */
static enum wkl_aggregation recorded_aggregation(const struct recording *recording)
{
	const char *recorder = recording->perf->source.facts.recorder;
	const char *modes = "cpu,,socket,die,core,thread,,node";

	if (recorder && strverscmp(recorder, "perf 5.3") < 0)
		modes = "cpu,,socket,core,thread";
	else if (recording->has_cache_level)
		modes = recorder && strverscmp(recorder, "perf 6.9") < 0
				? "cpu,,socket,die,cache,core,thread,,node"
				: "cpu,,socket,die,cluster,cache,core,thread,,node";

	g_auto(GStrv) names = g_strsplit(modes, ",", 0);

	for (int i = 0; i < WKL_AGGREGATIONS && recording->mode < g_strv_length(names); i++)
		if (!strcmp(names[recording->mode], wkl_aggregation_names[i]))
			return i;
	return WKL_AGGREGATE_ALL;
}

/* A file in pipe mode may lack the topology that its own mode needs. */
static enum wkl_aggregation usable_aggregation(const struct recording *recording)
{
	enum wkl_aggregation aggregation = recorded_aggregation(recording);

	if (wkl_places_split_by(recording->places.items, recording->places.count, aggregation))
		return aggregation;
	return wkl_places_split_by(recording->places.items, recording->places.count,
				   WKL_AGGREGATE_CPU)
		       ? WKL_AGGREGATE_CPU
		       : WKL_AGGREGATE_ALL;
}

static struct wkl_error *prepare_readings(struct recording *recording)
{
	size_t places = recording->places.count;
	uint64_t count = (uint64_t)places * recording->counters.count;

	if (count > MAX_READINGS)
		return wkl_error_new(
			"its events times its CPUs and threads are more than %d, the limit",
			MAX_READINGS);
	if (count * recording->rounds > MAX_READINGS + MAX_SPARSENESS * recording->values)
		return wkl_error_new("its intervals lack nearly all their counts; record it again");
	WKL_TRY_ALLOC(wkl_array_extend(&recording->readings, count));
	for (size_t i = 0; i < count; i++)
		recording->readings.items[i].state = recording->unread_states.items[i / places];
	return NULL;
}

static char *title_of(const struct wkl_trace_facts *facts)
{
	const char *dashes = facts->command ? strstr(facts->command, " -- ") : NULL;

	// Some versions save only perf's own path.
	if (!facts->command || !strchr(facts->command, ' '))
		return NULL;
	return g_strdup_printf("'%s'", dashes ? dashes + strlen(" -- ") : facts->command);
}

struct wkl_error *wkl_stat_read_record(struct wkl_perf *perf,
				       const struct wkl_stat_request *request)
{
	WKL_AUTO_CLEAR(recording) struct recording recording = { .perf = perf, .mode = UINT64_MAX };
	g_autofree char *title = title_of(&perf->source.facts);
	struct wkl_tally_plan *plan = &recording.plan;

	if (!perf->is_stat)
		return wkl_error_new(
			"it holds events or samples, not counts, so 'wakeline report' or "
			"'wakeline tasks' reads it; " WKL_STAT_SUPPORTED);
	WKL_TRY(add_counters(&recording));
	if (!recording.counters.items)
		return wkl_error_new("it describes no event that was opened; record it again");
	WKL_TRY(walk(&recording, survey));
	if (!recording.values || (plan->has_intervals && !recording.rounds))
		return wkl_error_new("%s; record it again",
				     perf->source.damage ?: "it ends before its first counts");
	number_cpus(&recording);
	WKL_TRY(wkl_stat_locate(perf, recording.places.items, recording.places.count));
	WKL_TRY(prepare_readings(&recording));
	plan->title = title;
	plan->counters = recording.counters.items;
	plan->counter_count = recording.counters.count;
	plan->places = recording.places.items;
	plan->place_count = recording.places.count;
	plan->aggregation = request->aggregation ?: usable_aggregation(&recording);
	plan->repeats = recording.rounds > 1;
	plan->unscaled |= request->unscaled;
	recording.tally = wkl_tally_new(request->consumer);
	WKL_TRY(wkl_tally_begin(recording.tally, plan));
	WKL_TRY(walk(&recording, feed));
	if (recording.is_pending && !plan->has_intervals) {
		wkl_source_note_damage(&perf->source, "it ends before its elapsed time, so counts "
						      "may be missing or too low");
		WKL_TRY(end_run(&recording, WKL_UNTIMED));
	}
	return wkl_tally_end(recording.tally);
}
