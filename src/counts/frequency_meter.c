/* Which readings of a sample bear on frequency, and what they show of the TSC's rate. */

#include "base/number.h"
#include "counts/deltas.h"
#include "counts/frequency.h"
#include "counts/heuristics.h"

#include <math.h>

#define MAX_SPANS 4096

/* What a counter is, beside enum wkl_frequency_input. */
enum {
	CLOCK = WKL_FREQUENCY_INPUTS,
	UNRELATED,
};

struct counter {
	uint8_t role;
	struct wkl_counter identity;
	/** Of ref-cycles: the type of the cycles that go with it, or 0. */
	uint16_t partner;
	bool has_no_partner;
};

struct span {
	double ticks, nanoseconds;
};

struct tsc_stream {
	int64_t time;
	uint64_t time_running;
	struct span open;
};

struct trace_rate {
	const struct wkl_trace_facts *facts;
	WKL_ARRAY(struct span) spans;
	/** The spans are of the trace's time, which goes on while a multiplexed counter stops. */
	bool by_trace_time;
	bool is_settled;
	struct wkl_reference_rate rate;
};

struct wkl_frequency_meter {
	const struct wkl_source *source;
	/** By event type. */
	WKL_ARRAY(struct counter) counters;
	/** By input. */
	WKL_ARRAY(struct trace_rate) traces;
	/** From a reading's key to 1 + its place in `streams`. */
	struct wkl_map stream_places;
	WKL_ARRAY(struct tsc_stream) streams;
};

static uint8_t role_of(enum wkl_counter_kind kind)
{
	static const enum wkl_counter_kind kinds[UNRELATED] = {
		[WKL_FREQUENCY_CYCLES] = WKL_COUNTER_CYCLES,
		[WKL_FREQUENCY_REF_CYCLES] = WKL_COUNTER_REF_CYCLES,
		[WKL_FREQUENCY_TSC] = WKL_COUNTER_TSC,
		[WKL_FREQUENCY_APERF] = WKL_COUNTER_APERF,
		[WKL_FREQUENCY_MPERF] = WKL_COUNTER_MPERF,
		[CLOCK] = WKL_COUNTER_CLOCK,
	};
	uint8_t role = 0;

	while (role < UNRELATED && kinds[role] != kind)
		role++;
	return role;
}

static bool give_any_value(const struct wkl_frequency *present)
{
	return !isnan(wkl_frequency_mhz(present, 1)) || !isnan(wkl_frequency_cpu_percent(present));
}

static struct wkl_error *add_counter(struct wkl_frequency_meter *meter,
				     const struct wkl_event_type *type, double given_hz)
{
	struct counter counter = { .identity = wkl_counter_of_type(type) };

	counter.role = role_of(counter.identity.kind);
	WKL_TRY_ALLOC(wkl_array_append(&meter->counters, counter) &&
		      wkl_array_extend(&meter->traces, type->input + 1));
	meter->traces.items[type->input] = (struct trace_rate){
		.facts = &type->source->facts,
		.is_settled = given_hz > 0,
		.rate = { given_hz, given_hz > 0 ? WKL_RATE_GIVEN : WKL_RATE_UNKNOWN },
	};
	return NULL;
}

struct wkl_error *wkl_frequency_meter_new(const struct wkl_source *source, double given_hz,
					  struct wkl_frequency_meter **result)
{
	WKL_AUTO(wkl_frequency_meter)
	struct wkl_frequency_meter *meter = g_new0(struct wkl_frequency_meter, 1);
	struct wkl_frequency present = { 0 };
	bool are_read = false;

	meter->source = source;
	WKL_FOR_EACH (type, &source->types) {
		WKL_TRY(add_counter(meter, *type, given_hz));
		are_read |= (*type)->counter.reads_counters;
	}
	WKL_FOR_EACH (counter, &meter->counters)
		if (counter->role < WKL_FREQUENCY_INPUTS)
			present.counts[counter->role] = 1;
	*result = are_read && give_any_value(&present) ? g_steal_pointer(&meter) : NULL;
	return NULL;
}

void wkl_frequency_meter_free(struct wkl_frequency_meter *meter)
{
	WKL_FOR_EACH (trace, &meter->traces)
		wkl_array_clear(&trace->spans);
	wkl_array_clear(&meter->counters);
	wkl_array_clear(&meter->traces);
	wkl_array_clear(&meter->streams);
	wkl_map_clear(&meter->stream_places);
	g_free(meter);
}

/* @p clock is what a software clock of the group counted meanwhile, or NULL. */
static bool time_ticks(struct wkl_frequency_meter *meter, const struct wkl_event *event,
		       const struct wkl_reading *tsc, uint64_t ticks, const uint64_t *clock)
{
	struct trace_rate *trace =
		&meter->traces.items[meter->source->types.items[event->type]->input];
	struct tsc_stream now = { .time = event->time,
				  .time_running = event->sample->time_running };

	if (trace->is_settled || trace->spans.count == MAX_SPANS)
		return true;

	size_t known = meter->streams.count;
	struct tsc_stream *stream = wkl_find_or_append(&meter->streams, &meter->stream_places,
						       wkl_reading_key(tsc), now);

	if (!stream || meter->streams.count > known)
		return stream;

	now.open = (struct span){ stream->open.ticks + (double)ticks, stream->open.nanoseconds };
	if (clock) {
		now.open.nanoseconds += (double)*clock;
	} else if (now.time_running) {
		now.open.nanoseconds += (double)now.time_running - (double)stream->time_running;
	} else if (!trace->facts->per_task && event->cpu != WKL_NO_ID &&
		   stream->time != WKL_NO_TIME) {
		// A task's own counter stops while it sleeps, and the trace's time does not.
		now.open.nanoseconds += (double)(now.time - stream->time);
		trace->by_trace_time = true;
	}
	*stream = now;
	if (!wkl_guess_span_shows_rate(now.open.nanoseconds))
		return true;
	stream->open = (struct span){ 0 };
	return wkl_array_append(&trace->spans, now.open);
}

/* Cycles count only beside ref-cycles of their own PMU and modifiers. Places count from 1. */
static uint32_t find_cycles(struct wkl_frequency_meter *meter, const struct wkl_sample *sample,
			    uint32_t ref_cycles)
{
	if (!ref_cycles)
		return 0;

	struct counter *reference = &meter->counters.items[sample->readings[ref_cycles - 1].type];

	for (uint32_t i = 0; i < sample->reading_count; i++) {
		uint16_t type = sample->readings[i].type;
		const struct counter *counter = &meter->counters.items[type];

		if (!reference->has_no_partner && !reference->partner &&
		    counter->role == WKL_FREQUENCY_CYCLES &&
		    wkl_counter_affinity(&reference->identity, &counter->identity))
			reference->partner = type;
		if (type == reference->partner)
			return i + 1;
	}
	reference->has_no_partner = true;
	return 0;
}

bool wkl_frequency_meter_take(struct wkl_frequency_meter *meter, const struct wkl_event *event,
			      const uint64_t *counts, struct wkl_frequency *frequency)
{
	const struct wkl_sample *sample = event->sample;
	const struct wkl_reading *readings = sample->readings;
	/* By role, 1 + the place of the first such reading. */
	uint32_t found[UNRELATED + 1] = { 0 };

	for (uint32_t i = sample->reading_count; i; i--)
		found[meter->counters.items[readings[i - 1].type].role] = i;

	found[WKL_FREQUENCY_CYCLES] = find_cycles(meter, sample, found[WKL_FREQUENCY_REF_CYCLES]);
	for (int i = 0; i < WKL_FREQUENCY_INPUTS; i++)
		frequency->counts[i] = found[i] ? (double)counts[found[i] - 1] : 0;

	uint32_t tsc = found[WKL_FREQUENCY_TSC];

	return !tsc || time_ticks(meter, event, &readings[tsc - 1], counts[tsc - 1],
				  found[CLOCK] ? &counts[found[CLOCK] - 1] : NULL);
}

static double span_hz(const struct span *span)
{
	return span->ticks / span->nanoseconds * WKL_SECOND;
}

WKL_DEFINE_ORDER(compare_spans, struct span, WKL_RISING_BY(span_hz))

/* 0 if the spans disagree. */
static double measure(struct trace_rate *trace)
{
	struct span sum = { 0 };
	size_t agreeing = 0;

	wkl_array_sort(&trace->spans, compare_spans);
	WKL_FOR_EACH (span, &trace->spans) {
		double median = span_hz(&trace->spans.items[trace->spans.count / 2]);

		if (wkl_guess_counter_paused(span_hz(span), median))
			continue;
		sum.ticks += span->ticks;
		sum.nanoseconds += span->nanoseconds;
		agreeing++;
	}
	return agreeing > trace->spans.count / 2 ? span_hz(&sum) : 0;
}

struct wkl_reference_rate wkl_frequency_meter_rate(struct wkl_frequency_meter *meter,
						   unsigned input)
{
	struct trace_rate *trace = &meter->traces.items[input];

	if (trace->is_settled || !trace->facts)
		return trace->rate;

	double measured = measure(trace), stated = trace->facts->tsc_hz;

	trace->is_settled = true;
	if (stated > 0 && (measured <= 0 || trace->by_trace_time))
		trace->rate = (struct wkl_reference_rate){ stated, WKL_RATE_STATED };
	else if (measured > 0)
		trace->rate = (struct wkl_reference_rate){ measured, WKL_RATE_MEASURED };
	return trace->rate;
}
