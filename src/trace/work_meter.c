#include "trace/work_meter.h"

#include "counts/counter.h"
#include "counts/deltas.h"
#include "kernel/holes.h"

/** Of an event type: the places of the readings that matter, or -1. */
struct layout {
	uint32_t reading_count;
	int instructions, cycles, all_cycles, clock;
	bool is_switch, per_task;
};

/** What a thread's last switch out read. A switch record may end its run a little later. */
struct departure {
	int64_t start, time;
	bool known, per_task;
	struct wkl_work work;
};

struct wkl_work_meter {
	struct wkl_source *source;
	struct wkl_frequency_meter *frequency;
	struct wkl_deltas deltas;
	struct wkl_holes holes;
	/** From the stream of a sample's first reading to 1 + the place of its last time. */
	struct wkl_map streams;
	WKL_ARRAY(int64_t) times;
	/** By event type, and by thread. */
	WKL_ARRAY(struct layout) layouts;
	WKL_ARRAY(struct departure) departures;
	struct wkl_counted latest;
};

bool wkl_trace_counts_work(const struct wkl_trace *trace)
{
	if (!trace->survey.has_readings)
		return false;
	WKL_FOR_EACH (type, &trace->source->types) {
		enum wkl_counter_kind kind = wkl_counter_of_type(*type).kind;

		if (kind == WKL_COUNTER_CYCLES || kind == WKL_COUNTER_APERF)
			return true;
	}
	return false;
}

struct wkl_error *wkl_work_meter_new(const struct wkl_trace *trace,
				     struct wkl_frequency_meter *frequency,
				     struct wkl_work_meter **result)
{
	WKL_AUTO(wkl_work_meter) struct wkl_work_meter *meter = g_new0(struct wkl_work_meter, 1);
	struct wkl_source *source = meter->source = trace->source;

	meter->frequency = frequency;
	WKL_TRY_ALLOC(wkl_holes_init(&meter->holes, source) &&
		      wkl_array_extend(&meter->layouts, source->types.count));
	for (size_t i = 0; i < meter->layouts.count; i++) {
		const struct wkl_event_type *type = source->types.items[i];

		meter->layouts.items[i].is_switch = wkl_meaning_of(type).kind == WKL_MEANS_SWITCH;
		meter->layouts.items[i].per_task = type->source->facts.per_task;
	}
	*result = g_steal_pointer(&meter);
	return NULL;
}

void wkl_work_meter_free(struct wkl_work_meter *meter)
{
	wkl_deltas_clear(&meter->deltas);
	wkl_holes_clear(&meter->holes);
	wkl_map_clear(&meter->streams);
	wkl_array_clear(&meter->times);
	wkl_array_clear(&meter->layouts);
	wkl_array_clear(&meter->departures);
	g_free(meter);
}

void wkl_work_meter_subscribe(struct wkl_work_meter *meter, bool only_switches)
{
	for (size_t i = 0; i < meter->layouts.count; i++) {
		struct wkl_event_type *type = meter->source->types.items[i];
		struct wkl_meaning meaning = wkl_meaning_of(type);

		if (!type->counter.reads_counters ||
		    (only_switches && meaning.kind != WKL_MEANS_SWITCH))
			continue;
		wkl_meaning_subscribe(&meaning, type);
		wkl_event_type_subscribe(type, WKL_SUBSCRIBE_SAMPLES);
	}
}

static bool learn_layout(const struct wkl_work_meter *meter, const struct wkl_sample *sample,
			 struct layout *layout)
{
	int count = (int)sample->reading_count;
	g_autofree struct wkl_counter *counters = wkl_try_new(struct wkl_counter, count);

	if (!counters)
		return false;
	for (int i = 0; i < count; i++)
		counters[i] =
			wkl_counter_of_type(meter->source->types.items[sample->readings[i].type]);
	*layout = (struct layout){ .reading_count = count,
				   .instructions = -1,
				   .cycles = -1,
				   .all_cycles = -1,
				   .clock = -1,
				   .is_switch = layout->is_switch,
				   .per_task = layout->per_task };
	for (int i = count - 1; i >= 0; i--) {
		const struct wkl_counter *counter = &counters[i];
		int cycles =
			counter->kind == WKL_COUNTER_INSTRUCTIONS
				? wkl_counter_partner(counters, count, counter, WKL_COUNTER_CYCLES)
				: -1;

		if (cycles >= 0) {
			layout->instructions = i;
			layout->cycles = cycles;
		}
		// The cycles of one mode, over the time of all, would make the CPU seem slow.
		if (counter->kind == WKL_COUNTER_CYCLES &&
		    !(counter->excludes & (WKL_EXCLUDES_USER | WKL_EXCLUDES_KERNEL)))
			layout->all_cycles = i;
		if (counter->kind == WKL_COUNTER_CLOCK)
			layout->clock = i;
	}
	return true;
}

/* Sets `latest.start`. False if memory ran out. */
static bool advance_stream(struct wkl_work_meter *meter, const struct wkl_event *event)
{
	uint64_t key = wkl_reading_key(event->sample->readings);
	int64_t *previous = wkl_find_or_append(&meter->times, &meter->streams, key, WKL_NO_TIME);

	if (!previous)
		return false;
	meter->latest.start = *previous;
	*previous = event->time;
	return true;
}

static void fill_work(struct wkl_counted *counted, const struct layout *layout, int64_t time)
{
	double *work = counted->work.counts;

	if (layout->instructions >= 0) {
		work[WKL_WORK_INSTRUCTIONS] = (double)counted->counts[layout->instructions];
		work[WKL_WORK_CYCLES] = (double)counted->counts[layout->cycles];
	}
	if (layout->all_cycles < 0 || !counted->counts[layout->all_cycles])
		return;
	work[WKL_WORK_ALL_CYCLES] = (double)counted->counts[layout->all_cycles];
	if (layout->clock >= 0)
		work[WKL_WORK_TIME] = (double)counted->counts[layout->clock];
	else if (!layout->per_task && counted->start != WKL_NO_TIME)
		work[WKL_WORK_TIME] = (double)(time - counted->start);
}

struct wkl_error *wkl_work_meter_take(struct wkl_work_meter *meter,
				      const struct wkl_observation *seen,
				      const struct wkl_counted **result)
{
	const struct wkl_event *event = seen->event;
	struct layout *layout = &meter->layouts.items[event->type];
	struct wkl_counted *counted = &meter->latest;

	*counted = (struct wkl_counted){ .start = WKL_NO_TIME };
	*result = counted;
	if (!event->sample || !event->sample->reading_count)
		return NULL;

	const uint64_t *counts = wkl_deltas_take(&meter->deltas, event->sample);

	WKL_TRY_ALLOC(counts && advance_stream(meter, event));
	WKL_TRY_ALLOC(layout->reading_count == event->sample->reading_count ||
		      learn_layout(meter, event->sample, layout));
	WKL_TRY_ALLOC(!meter->frequency || wkl_frequency_meter_take(meter->frequency, event, counts,
								    &counted->work.frequency));
	if (wkl_holes_first(&meter->holes, event->cpu, counted->start, event->time) != WKL_NEVER)
		return NULL;
	counted->counts = counts;
	fill_work(counted, layout, event->time);
	if (!layout->is_switch || seen->thread <= WKL_IDLE)
		return NULL;
	WKL_TRY_ALLOC(wkl_array_extend(&meter->departures, seen->thread + 1));
	meter->departures.items[seen->thread] = (struct departure){ .start = counted->start,
								    .time = event->time,
								    .known = true,
								    .per_task = layout->per_task,
								    .work = counted->work };
	return NULL;
}

const struct wkl_work *wkl_work_meter_run(struct wkl_work_meter *meter,
					  const struct wkl_interval *run)
{
	if (!wkl_interval_is_whole_run(run) || run->thread >= meter->departures.count)
		return NULL;

	struct departure *departure = &meter->departures.items[run->thread];
	double *counts = departure->work.counts;

	// A CPU's counters count whatever runs; a task's own stand still between its runs.
	if (!departure->known || departure->time < run->start ||
	    (!departure->per_task && departure->start != run->start))
		return NULL;
	departure->known = false;
	if (counts[WKL_WORK_ALL_CYCLES] > 0 && counts[WKL_WORK_TIME] <= 0)
		counts[WKL_WORK_TIME] = (double)(run->end - run->start);
	return &departure->work;
}

struct rate_pass {
	struct wkl_frequency_meter *meter;
	struct wkl_deltas deltas;
};

static struct wkl_error *take_batch(void *context, struct wkl_event_batch batch)
{
	struct rate_pass *pass = context;
	struct wkl_frequency unused;

	for (size_t i = 0; i < batch.count; i++) {
		const struct wkl_event *event = batch.events[i];

		if (!event->sample)
			continue;

		const uint64_t *counts = wkl_deltas_take(&pass->deltas, event->sample);

		WKL_TRY_ALLOC(counts &&
			      wkl_frequency_meter_take(pass->meter, event, counts, &unused));
	}
	return NULL;
}

struct wkl_error *wkl_trace_settle_rates(struct wkl_trace *trace, struct wkl_frequency_meter *meter)
{
	struct wkl_source *source = trace->source;
	struct rate_pass pass = { .meter = meter };

	wkl_source_unsubscribe_all(source);
	WKL_FOR_EACH (type, &source->types)
		if ((*type)->counter.reads_counters)
			wkl_event_type_subscribe(*type, WKL_SUBSCRIBE_SAMPLES);

	struct wkl_error *error = wkl_trace_read(trace, take_batch, &pass);

	wkl_deltas_clear(&pass.deltas);
	wkl_source_unsubscribe_all(source);
	WKL_FOR_EACH (type, &source->types)
		wkl_frequency_meter_rate(meter, (*type)->input);
	return error;
}
