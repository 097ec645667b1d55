#include "counts/tally.h"

#include "base/array.h"
#include "base/text.h"

#include <math.h>

#define KEY_SIZE 4

const char *const wkl_aggregation_names[WKL_AGGREGATIONS] = {
	"", "cpu", "thread", "core", "cluster", "cache", "die", "socket", "node",
};

/* Welford's running mean and sum of squared deviations. */
struct mean {
	double count, mean, squares;
};

/* A counter in a scope, over all runs so far. */
struct history {
	struct mean value;
	double enabled, running;
	enum wkl_count_state state;
	uint32_t cpus;
};

struct sum {
	double value, enabled, running;
	uint32_t members, unsupported, starved;
};

struct wkl_tally {
	struct wkl_count_consumer *consumer;
	struct wkl_tally_plan plan;
	struct wkl_count_series series;
	struct wkl_texts names;
	WKL_ARRAY(const char *) scopes;
	WKL_ARRAY(uint32_t) scope_of_place;
	WKL_ARRAY(struct wkl_counter_reading) previous;
	int64_t previous_time;
	/** These two are by scope, then by counter. */
	WKL_ARRAY(struct sum) sums;
	WKL_ARRAY(struct history) histories;
	WKL_ARRAY(struct wkl_count) counts;
	struct mean elapsed, user, system;
	uint32_t runs;
};

struct keyed_place {
	int32_t key[KEY_SIZE];
	uint32_t place;
};

static void add_to_mean(struct mean *mean, double value)
{
	double deviation = value - mean->mean;

	mean->mean += deviation / ++mean->count;
	mean->squares += deviation * (value - mean->mean);
}

static double relative_error(const struct mean *mean)
{
	if (mean->count < 2)
		return NAN;
	return mean->mean ? 100 * sqrt(mean->squares / (mean->count - 1) / mean->count) / mean->mean
			  : 0;
}

struct wkl_tally *wkl_tally_new(struct wkl_count_consumer *consumer)
{
	struct wkl_tally *tally = g_new0(struct wkl_tally, 1);

	tally->consumer = consumer;
	return tally;
}

void wkl_tally_free(struct wkl_tally *tally)
{
	wkl_texts_clear(&tally->names);
	wkl_array_clear(&tally->scopes);
	wkl_array_clear(&tally->scope_of_place);
	wkl_array_clear(&tally->previous);
	wkl_array_clear(&tally->sums);
	wkl_array_clear(&tally->histories);
	wkl_array_clear(&tally->counts);
	g_free(tally);
}

#define PART(prefix, member)                                       \
	{                                                          \
		prefix, offsetof(struct wkl_counter_place, member) \
	}

/* The numbers that identify a scope, and what stands before each in its name. */
static const struct key_part {
	const char *prefix;
	size_t offset;
} key_parts[WKL_AGGREGATIONS][KEY_SIZE] = {
	[WKL_AGGREGATE_CPU] = { PART("CPU", cpu) },
	[WKL_AGGREGATE_THREAD] = { PART("-", tid) },
	[WKL_AGGREGATE_CORE] = { PART("S", socket), PART("-D", die), PART("-C", core) },
	[WKL_AGGREGATE_CLUSTER] = { PART("S", socket), PART("-D", die), PART("-CLS", cluster) },
	[WKL_AGGREGATE_CACHE] = { PART("S", socket), PART("-D", die), PART("-L", cache_level),
				  PART("-ID", cache) },
	[WKL_AGGREGATE_DIE] = { PART("S", socket), PART("-D", die) },
	[WKL_AGGREGATE_SOCKET] = { PART("S", socket) },
	[WKL_AGGREGATE_NODE] = { PART("N", node) },
};

/* A part of the key is negative if the place does not tell it. */
static struct keyed_place key_of(struct wkl_counter_place place, enum wkl_aggregation aggregation)
{
	const struct key_part *parts = key_parts[aggregation];
	struct keyed_place keyed = { 0 };

	// A machine that reports no dies has one.
	place.die = MAX(place.die, 0);
	for (int i = 0; i < KEY_SIZE && parts[i].prefix; i++)
		keyed.key[i] = G_STRUCT_MEMBER(int32_t, &place, parts[i].offset);
	return keyed;
}

bool wkl_places_split_by(const struct wkl_counter_place *places, size_t count,
			 enum wkl_aggregation aggregation)
{
	for (size_t i = 0; i < count; i++)
		for (int part = 0; part < KEY_SIZE; part++)
			if (key_of(places[i], aggregation).key[part] < 0)
				return false;
	return true;
}

static int compare_keys(const void *a, const void *b)
{
	const struct keyed_place *left = a, *right = b;

	for (int i = 0; i < KEY_SIZE; i++)
		if (left->key[i] != right->key[i])
			return WKL_COMPARE(left->key[i], right->key[i]);
	return 0;
}

static char *scope_name(const struct wkl_tally_plan *plan, const struct keyed_place *keyed)
{
	const struct key_part *parts = key_parts[plan->aggregation];
	GString *name = g_string_new(
		plan->aggregation == WKL_AGGREGATE_THREAD ? plan->places[keyed->place].comm : NULL);

	for (int i = 0; i < KEY_SIZE && parts[i].prefix; i++)
		g_string_append_printf(name, "%s%d", parts[i].prefix, keyed->key[i]);
	return g_string_free(name, FALSE);
}

static struct wkl_error *cannot_split(const struct wkl_counter_place *place,
				      enum wkl_aggregation aggregation)
{
	const char *unit = wkl_aggregation_names[aggregation];

	if (aggregation == WKL_AGGREGATE_THREAD)
		return wkl_error_new("the counts are of CPUs, not of threads; count with -p PID");
	if (place->cpu < 0)
		return wkl_error_new("the counts follow tasks, so they cannot be split by %s; "
				     "count with -a",
				     unit);
	return wkl_error_new("the %s of CPU %d is not known; use -A for each CPU", unit,
			     place->cpu);
}

static struct wkl_error *find_scopes(struct wkl_tally *tally)
{
	const struct wkl_tally_plan *plan = &tally->plan;
	g_autofree struct keyed_place *keyed =
		wkl_try_new(struct keyed_place, plan->place_count + 1);

	WKL_TRY_ALLOC(keyed && wkl_array_extend(&tally->scope_of_place, plan->place_count));
	for (size_t i = 0; i < plan->place_count; i++) {
		keyed[i] = key_of(plan->places[i], plan->aggregation);
		keyed[i].place = i;
		if (!wkl_places_split_by(&plan->places[i], 1, plan->aggregation))
			return cannot_split(&plan->places[i], plan->aggregation);
	}
	qsort(keyed, plan->place_count, sizeof(*keyed), compare_keys);
	for (size_t i = 0; i < plan->place_count; i++) {
		if (!i || compare_keys(&keyed[i - 1], &keyed[i])) {
			g_autofree char *name = scope_name(plan, &keyed[i]);
			const struct wkl_text *text =
				wkl_texts_intern(&tally->names, name, SIZE_MAX);

			WKL_TRY_ALLOC(text && wkl_array_append(&tally->scopes, text->bytes));
		}
		tally->scope_of_place.items[keyed[i].place] = tally->scopes.count - 1;
	}
	return NULL;
}

struct wkl_error *wkl_tally_begin(struct wkl_tally *tally, const struct wkl_tally_plan *plan)
{
	tally->plan = *plan;
	WKL_TRY(find_scopes(tally));

	size_t cells = tally->scopes.count * plan->counter_count;

	WKL_TRY_ALLOC(wkl_array_extend(&tally->previous, plan->counter_count * plan->place_count) &&
		      wkl_array_extend(&tally->sums, cells) &&
		      wkl_array_extend(&tally->histories, cells) &&
		      wkl_array_reserve(&tally->counts, cells));
	tally->series = (struct wkl_count_series){
		.title = plan->title,
		.counters = plan->counters,
		.counter_count = plan->counter_count,
		.aggregation = plan->aggregation,
		.scopes = tally->scopes.items,
		.scope_count = tally->scopes.count,
		.has_intervals = plan->has_intervals,
		.has_variance = plan->repeats && !plan->has_intervals,
	};
	return tally->consumer->begin(tally->consumer, &tally->series);
}

static void add_reading(struct sum *sum, const struct wkl_counter_reading *now,
			const struct wkl_counter_reading *before, bool unscaled)
{
	uint64_t value = now->value - before->value, enabled = now->enabled - before->enabled,
		 running = now->running - before->running;

	sum->members++;
	sum->unsupported += now->state == WKL_COUNT_NOT_SUPPORTED;
	if (now->state != WKL_COUNT_COUNTED || now->value < before->value ||
	    now->enabled < before->enabled || now->running < before->running) {
		sum->starved++;
		return;
	}
	sum->starved += enabled && !running;
	sum->enabled += (double)enabled;
	sum->running += (double)running;
	sum->value += !unscaled && running && running < enabled
			      ? (double)floorl((long double)value * enabled / running)
			      : (double)value;
}

static void sum_since_previous(struct wkl_tally *tally, const struct wkl_counter_reading *readings)
{
	const struct wkl_tally_plan *plan = &tally->plan;
	struct wkl_counter_reading *previous = tally->previous.items;

	WKL_FOR_EACH (sum, &tally->sums)
		*sum = (struct sum){ 0 };
	for (size_t counter = 0; counter < plan->counter_count; counter++) {
		for (size_t place = 0; place < plan->place_count; place++, readings++, previous++) {
			size_t scope = tally->scope_of_place.items[place];

			if (readings->state == WKL_COUNT_ABSENT)
				continue;
			add_reading(&tally->sums.items[scope * plan->counter_count + counter],
				    readings, previous, plan->unscaled);
			if (readings->state == WKL_COUNT_COUNTED)
				*previous = *readings;
		}
	}
}

static enum wkl_count_state state_of(const struct wkl_tally *tally, const struct sum *sum)
{
	if (!sum->members)
		return WKL_COUNT_ABSENT;
	if (sum->unsupported == sum->members)
		return WKL_COUNT_NOT_SUPPORTED;
	// Part of a core or a socket would pass for the whole of it.
	if (!sum->running || !sum->enabled ||
	    (sum->starved && tally->plan.aggregation >= WKL_AGGREGATE_CORE))
		return WKL_COUNT_NOT_COUNTED;
	return WKL_COUNT_COUNTED;
}

static void add_count(struct wkl_tally *tally, size_t cell, const struct history *history,
		      uint32_t runs)
{
	if (history->state == WKL_COUNT_ABSENT)
		return;
	tally->counts.items[tally->counts.count++] = (struct wkl_count){
		.counter = cell % tally->plan.counter_count,
		.scope = cell / tally->plan.counter_count,
		.state = history->state,
		.cpus = history->cpus,
		.value = history->state == WKL_COUNT_COUNTED ? history->value.mean : NAN,
		.running_ns = history->running / runs,
		.running_percent = history->enabled > history->running
					   ? 100 * history->running / history->enabled
					   : 100,
		.variance = relative_error(&history->value),
	};
}

static void add_to_history(const struct wkl_tally *tally, struct history *history,
			   const struct sum *sum)
{
	enum wkl_count_state state = state_of(tally, sum);

	if (state == WKL_COUNT_COUNTED)
		add_to_mean(&history->value, sum->value);
	if (state != WKL_COUNT_ABSENT && history->state != WKL_COUNT_COUNTED)
		history->state = state;
	history->enabled += sum->enabled;
	history->running += sum->running;
	history->cpus = MAX(history->cpus, sum->members);
}

static struct wkl_error *pass_frame(struct wkl_tally *tally, struct wkl_count_frame *frame)
{
	frame->counts = tally->counts.items;
	frame->count = tally->counts.count;
	tally->counts.count = 0;
	return tally->consumer->frame(tally->consumer, frame);
}

struct wkl_error *wkl_tally_interval(struct wkl_tally *tally,
				     const struct wkl_counter_reading *readings, int64_t time)
{
	int64_t length = time > tally->previous_time ? time - tally->previous_time : WKL_UNTIMED;
	struct wkl_count_frame frame = { time, { length, WKL_UNTIMED, WKL_UNTIMED }, NAN };

	tally->previous_time = time;
	sum_since_previous(tally, readings);
	for (size_t cell = 0; cell < tally->sums.count; cell++) {
		struct history history = { 0 };

		add_to_history(tally, &history, &tally->sums.items[cell]);
		add_count(tally, cell, &history, 1);
	}
	return pass_frame(tally, &frame);
}

static void add_time(struct mean *mean, int64_t time)
{
	if (time != WKL_UNTIMED)
		add_to_mean(mean, (double)time);
}

static int64_t mean_time(const struct mean *mean)
{
	return mean->count ? llround(mean->mean) : WKL_UNTIMED;
}

struct wkl_error *wkl_tally_run(struct wkl_tally *tally, const struct wkl_counter_reading *readings,
				const struct wkl_run_times *times)
{
	if (!tally->plan.has_intervals) {
		sum_since_previous(tally, readings);
		for (size_t cell = 0; cell < tally->sums.count; cell++)
			add_to_history(tally, &tally->histories.items[cell],
				       &tally->sums.items[cell]);
		add_time(&tally->elapsed, times->elapsed);
		add_time(&tally->user, times->user);
		add_time(&tally->system, times->system);
		tally->runs++;
	}
	WKL_FOR_EACH (reading, &tally->previous)
		*reading = (struct wkl_counter_reading){ 0 };
	tally->previous_time = 0;
	return NULL;
}

void wkl_tally_forget_runs(struct wkl_tally *tally)
{
	WKL_FOR_EACH (history, &tally->histories)
		*history = (struct history){ 0 };
	tally->elapsed = tally->user = tally->system = (struct mean){ 0 };
	tally->runs = 0;
}

struct wkl_error *wkl_tally_end(struct wkl_tally *tally)
{
	struct wkl_count_frame frame = {
		WKL_UNTIMED,
		{ mean_time(&tally->elapsed), mean_time(&tally->user), mean_time(&tally->system) },
		relative_error(&tally->elapsed),
		tally->runs,
	};

	if (tally->runs) {
		for (size_t cell = 0; cell < tally->histories.count; cell++)
			add_count(tally, cell, &tally->histories.items[cell], tally->runs);
		WKL_TRY(pass_frame(tally, &frame));
	}
	return tally->consumer->end(tally->consumer);
}
