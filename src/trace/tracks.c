#include "trace/tracks.h"

#include "base/map.h"
#include "trace/work_meter.h"

#include <math.h>
#include <xxhash.h>

#define KHZ_PER_MHZ 1000.0
#define MAX_NUMBER_LENGTH 40

/** What an event type contributes to tracks. */
struct track_type {
	const struct wkl_text *name;
	struct wkl_field *khz, *cpu, *marker;
	bool per_task, is_switch;
};

struct pass {
	struct wkl_trace *trace;
	struct wkl_frequency_meter *frequency;
	struct wkl_work_meter *meter;
	wkl_track_taker *take;
	void *context;
	WKL_ARRAY(struct track_type) types;
	struct wkl_texts names;
	const struct wkl_text *ipc, *mhz, *set_mhz;
	/** From the hash of a marker's name to 1 + its place in `names`. */
	struct wkl_map marker_names;
	/** From the hash of a track's name and owner to 1 + its number. */
	struct wkl_map numbers;
	WKL_ARRAY(struct wkl_track *) tracks;
	struct wkl_arena arena;
};

static void pass_clear(struct pass *pass)
{
	g_clear_pointer(&pass->meter, wkl_work_meter_free);
	wkl_array_clear(&pass->types);
	wkl_texts_clear(&pass->names);
	wkl_map_clear(&pass->marker_names);
	wkl_map_clear(&pass->numbers);
	wkl_array_clear(&pass->tracks);
	wkl_arena_clear(&pass->arena);
}

static struct track_type track_type_of(const struct wkl_event_type *type)
{
	const char *name = wkl_event_type_short_name(type);
	struct track_type yields = { .marker = wkl_marker_field(type) };

	if (type->recorded &&
	    (!strcmp(name, "cpu_frequency") || !strcmp(name, "power_cpu_frequency")) &&
	    (yields.cpu = wkl_event_type_field_as(type, "cpu_id", WKL_FIELD_INTEGER)))
		yields.khz = wkl_event_type_field_as(type, "state", WKL_FIELD_INTEGER);
	return yields;
}

bool wkl_trace_may_have_tracks(const struct wkl_trace *trace)
{
	WKL_FOR_EACH (type, &trace->source->types) {
		struct track_type yields = track_type_of(*type);

		if (yields.khz || yields.marker || (*type)->counter.reads_counters)
			return true;
	}
	return false;
}

static struct wkl_error *subscribe(struct pass *pass, struct wkl_source *source)
{
	wkl_work_meter_subscribe(pass->meter, false);
	WKL_FOR_EACH (type, &source->types) {
		struct track_type yields = track_type_of(*type);
		struct wkl_meaning meaning = wkl_meaning_of(*type);

		yields.per_task = (*type)->source->facts.per_task;
		yields.is_switch = meaning.kind == WKL_MEANS_SWITCH;
		yields.name = wkl_texts_intern(&pass->names, (*type)->name, SIZE_MAX);
		WKL_TRY_ALLOC(yields.name && wkl_array_append(&pass->types, yields));
		if (yields.khz || yields.marker)
			wkl_meaning_subscribe(&meaning, *type);
		if (yields.khz)
			yields.khz->subscribed = yields.cpu->subscribed = true;
		if (yields.marker)
			yields.marker->subscribed = true;
	}
	return NULL;
}

static struct wkl_error *emit(struct pass *pass, const struct wkl_model *model,
			      struct wkl_track track, struct wkl_track_point point, double value)
{
	if (!isfinite(value))
		return NULL;

	const int32_t owner[] = { track.kind, (int32_t)track.name->index,
				  track.host, track.cpu,
				  track.tid,  track.pid };
	uint64_t key = XXH3_64bits(owner, sizeof(owner));
	uint32_t place = wkl_map_get(&pass->numbers, key);

	if (!place) {
		struct wkl_track *kept = wkl_arena_alloc(&pass->arena, sizeof(*kept));

		track.number = pass->tracks.count;
		WKL_TRY_ALLOC(kept && wkl_array_append(&pass->tracks, kept) &&
			      wkl_map_put(&pass->numbers, key, place = pass->tracks.count));
		*kept = track;
	}
	point.track = pass->tracks.items[place - 1];
	point.value = value;
	return pass->take(pass->context, model, &point);
}

static struct wkl_error *emit_counts(struct pass *pass, const struct wkl_model *model,
				     const struct wkl_observation *seen, struct wkl_track track,
				     struct wkl_track_point point)
{
	const struct wkl_event *event = seen->event;
	const struct track_type *yields = &pass->types.items[event->type];
	unsigned input = pass->trace->source->types.items[event->type]->input;
	const struct wkl_counted *counted;

	WKL_TRY(wkl_work_meter_take(pass->meter, seen, &counted));
	if (!counted->counts)
		return NULL;
	point.start = counted->start;
	if (yields->per_task || event->cpu == WKL_NO_ID)
		track.tid = point.tid;
	else
		track.cpu = event->cpu;
	track.kind = WKL_TRACK_COUNT;
	for (uint32_t i = 0; i < event->sample->reading_count; i++) {
		uint16_t type = event->sample->readings[i].type;

		// A switch counts itself, once.
		if (yields->is_switch && type == event->type)
			continue;
		track.name = pass->types.items[type].name;
		WKL_TRY(emit(pass, model, track, point, (double)counted->counts[i]));
	}

	struct wkl_work work = counted->work;

	// An idle CPU halts, so its cycles over time are no speed.
	if (yields->is_switch && !point.tid)
		work.counts[WKL_WORK_TIME] = 0;
	track.kind = WKL_TRACK_METRIC;
	track.name = pass->ipc;
	WKL_TRY(emit(pass, model, track, point, wkl_work_ipc(&work)));
	track.name = pass->mhz;
	return emit(
		pass, model, track, point,
		wkl_work_mhz(&work, pass->frequency
					    ? wkl_frequency_meter_rate(pass->frequency, input).hz
					    : 0));
}

/* Takes the text up to the next `|`, and that. */
static struct wkl_bytes take_part(struct wkl_bytes *rest)
{
	const uint8_t *bar = memchr(rest->start, '|', rest->size);
	struct wkl_bytes part = { rest->start, bar ? bar - rest->start : rest->size };

	rest->start += part.size + !!bar;
	rest->size -= part.size + !!bar;
	return part;
}

static double read_number(struct wkl_bytes text)
{
	char digits[MAX_NUMBER_LENGTH + 1] = "", *end;

	if (text.size > MAX_NUMBER_LENGTH)
		return NAN;
	memcpy(digits, text.start, text.size);

	double number = g_ascii_strtod(g_strchomp(digits), &end);

	return end > digits && !*end ? number : NAN;
}

static struct wkl_error *emit_marker(struct pass *pass, const struct wkl_model *model,
				     struct wkl_bytes text, struct wkl_track track,
				     struct wkl_track_point point)
{
	text.size = strnlen((const char *)text.start, text.size);
	if (text.size < 2 || *text.start != 'C' || take_part(&text).size != 1)
		return NULL;

	double pid = read_number(take_part(&text));
	struct wkl_bytes name = take_part(&text);
	uint64_t hash = XXH3_64bits(name.start, name.size);
	uint32_t place = wkl_map_get(&pass->marker_names, hash);

	if (!(pid >= 0 && pid <= INT32_MAX) || !name.size)
		return NULL;
	if (!place) {
		track.name = wkl_texts_intern(&pass->names, (const char *)name.start, name.size);
		WKL_TRY_ALLOC(track.name && wkl_map_put(&pass->marker_names, hash,
							place = track.name->index + 1));
	}
	track.kind = WKL_TRACK_MARKER;
	track.name = pass->names.all.items[place - 1];
	track.pid = (int32_t)pid;
	return emit(pass, model, track, point, read_number(take_part(&text)));
}

static struct wkl_error *see(void *context, struct wkl_model *model,
			     const struct wkl_observation *seen)
{
	struct pass *pass = context;
	const struct wkl_source *source = pass->trace->source;
	const struct wkl_event *event = seen->event;
	const struct track_type *yields = &pass->types.items[event->type];

	if (!event->sample && !yields->khz && !yields->marker)
		return NULL;

	const struct wkl_thread *thread =
		seen->thread >= 0 ? &model->threads.items[seen->thread] : NULL;
	struct wkl_track track = { .host = wkl_event_host(source, event),
				   .cpu = WKL_NO_ID,
				   .tid = WKL_NO_ID,
				   .pid = WKL_NO_ID };
	struct wkl_track_point point = {
		.start = WKL_NO_TIME,
		.time = event->time,
		.cpu = event->cpu,
		.tid = seen->tid,
		.pid = thread && thread->pid != WKL_NO_ID ? thread->pid
		       : seen->tid == event->tid	  ? event->pid
							  : WKL_NO_ID,
		.comm = thread ? thread->name : NULL,
		.thread = MAX(seen->thread, 0),
		.has_thread = thread,
	};

	if (event->sample)
		WKL_TRY(emit_counts(pass, model, seen, track, point));
	if (yields->marker && wkl_field_is_present(yields->marker, event))
		return emit_marker(pass, model, wkl_field_bytes(yields->marker, event), track,
				   point);
	if (!yields->khz || !wkl_field_is_present(yields->khz, event) ||
	    !wkl_field_is_present(yields->cpu, event))
		return NULL;

	uint64_t cpu = wkl_field_integer(yields->cpu, event);

	track.kind = WKL_TRACK_FREQUENCY;
	track.name = pass->set_mhz;
	track.cpu = cpu < WKL_MAX_CPUS ? wkl_cpu_among_hosts(&source->hosts, track.host, (int)cpu)
				       : WKL_NO_ID;
	return track.cpu < 0 ? NULL
			     : emit(pass, model, track, point,
				    (double)wkl_field_integer(yields->khz, event) / KHZ_PER_MHZ);
}

struct wkl_error *wkl_trace_read_metered_tracks(struct wkl_trace *trace,
						struct wkl_frequency_meter *frequency,
						wkl_track_taker *take, void *context)
{
	WKL_AUTO_CLEAR(pass)
	struct pass pass = {
		.trace = trace, .frequency = frequency, .take = take, .context = context
	};
	WKL_AUTO(wkl_model) struct wkl_model *model = NULL;
	// The events that a graph's pass reads, so that both number the threads alike.
	const struct wkl_model_options options = { .wakers = true, .cgroups = true };

	WKL_TRY(wkl_work_meter_new(trace, frequency, &pass.meter));
	WKL_TRY_ALLOC(
		(pass.ipc = wkl_texts_intern(&pass.names, "ipc", SIZE_MAX)) &&
		(pass.mhz = wkl_texts_intern(&pass.names, "freq_mhz", SIZE_MAX)) &&
		(pass.set_mhz = wkl_texts_intern(&pass.names, "cpu_frequency_mhz", SIZE_MAX)));
	WKL_TRY(wkl_trace_new_model(trace, &options, &model));
	WKL_TRY(subscribe(&pass, trace->source));
	return wkl_trace_run(trace, model, &(struct wkl_observer){ .context = &pass, .after = see },
			     1);
}
