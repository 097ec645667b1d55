/* Gathers rows into series and frames. */

#include "base/map.h"
#include "base/number.h"
#include "counts/heuristics.h"
#include "counts/saved/rows.h"
#include "counts/summary.h"

#include <math.h>

#define MAX_STATED 1024

struct wkl_stat_kept_row {
	int64_t time;
	const struct wkl_text *scope, *unit, *event, *cgroup;
	struct wkl_count count;
	/** Where the count's stated metrics start among the block's. */
	size_t first_stated;
	/** perf's CPUs utilized, or NAN; and half of its last digit. */
	double cpus, cpus_error;
	bool has_fraction;
};

/* An event may occur several times in one frame and scope. This is its latest occurrence. */
struct turn {
	size_t frame;
	uint32_t counter;
};

struct builder {
	struct wkl_stat_block *block;
	struct wkl_stat_kept_row *start, *end;
	WKL_ARRAY(struct wkl_counter) counters;
	/** For each counter, the next of the same name, or 0. */
	WKL_ARRAY(uint32_t) twins;
	WKL_ARRAY(const char *) scopes;
	WKL_ARRAY(struct turn) turns;
	/** Each gives 1 + a place. */
	struct wkl_map counter_places, scope_places, turn_places;
	/** From a frame, a scope and a running share to a group's number. */
	struct wkl_map groups;
	WKL_ARRAY(struct wkl_count) counts;
};

static void builder_clear(struct builder *builder)
{
	wkl_array_clear(&builder->counters);
	wkl_array_clear(&builder->twins);
	wkl_array_clear(&builder->scopes);
	wkl_array_clear(&builder->turns);
	wkl_array_clear(&builder->counts);
	wkl_map_clear(&builder->counter_places);
	wkl_map_clear(&builder->scope_places);
	wkl_map_clear(&builder->turn_places);
	wkl_map_clear(&builder->groups);
}

static struct wkl_error *add_counter(struct builder *builder, const struct wkl_stat_kept_row *row)
{
	struct wkl_counter counter = wkl_counter_from_name(row->event->bytes);

	if (builder->counters.count == WKL_STAT_MAX_COUNTERS)
		return wkl_stat_too_many_counters();
	if (row->count.state == WKL_COUNT_METRICS_ONLY)
		counter.kind = WKL_COUNTER_METRIC_GROUP;
	if (counter.kind != WKL_COUNTER_CLOCK)
		counter.unit = row->unit->bytes;
	counter.cgroup = row->cgroup->length ? row->cgroup->bytes : NULL;
	WKL_TRY_ALLOC(wkl_array_append(&builder->counters, counter) &&
		      wkl_array_append(&builder->twins, 0));
	return NULL;
}

static struct wkl_error *find_counter(struct builder *builder, struct wkl_stat_kept_row *row,
				      size_t frame)
{
	uint64_t name = (uint64_t)row->cgroup->index << 32 | row->event->index;

	if (!wkl_map_get(&builder->counter_places, name)) {
		WKL_TRY(add_counter(builder, row));
		WKL_TRY_ALLOC(wkl_map_put(&builder->counter_places, name, builder->counters.count));
	}

	uint32_t first = wkl_map_get(&builder->counter_places, name) - 1;
	uint64_t key = (uint64_t)row->count.scope << 32 | first;
	struct turn *turn = wkl_find_or_append(&builder->turns, &builder->turn_places, key,
					       (struct turn){ .frame = SIZE_MAX });

	WKL_TRY_ALLOC(turn);
	if (turn->frame == frame && !builder->twins.items[turn->counter]) {
		WKL_TRY(add_counter(builder, row));
		builder->twins.items[turn->counter] = builder->counters.count - 1;
	}
	*turn = (struct turn){ frame,
			       turn->frame == frame ? builder->twins.items[turn->counter] : first };
	row->count.counter = turn->counter;
	return NULL;
}

static bool is_in_milliseconds(const struct wkl_stat_kept_row *row)
{
	if (row->unit->length)
		return strcmp(row->unit->bytes, "ns") != 0;
	return wkl_guess_milliseconds(row->count.value, row->count.running_ns, row->has_fraction);
}

static struct wkl_error *infer_group(struct builder *builder, const struct wkl_count *count,
				     size_t frame)
{
	struct wkl_counter *counter = &builder->counters.items[count->counter];
	long share = wkl_guess_group_key(count->running_percent);

	if (counter->group || !share)
		return NULL;

	uint64_t key = (uint64_t)frame << 40 | (uint64_t)count->scope << 16 | share;

	counter->group = wkl_map_get(&builder->groups, key) ?: count->counter + 1;
	WKL_TRY_ALLOC(wkl_map_put(&builder->groups, key, counter->group));
	return NULL;
}

/* With a decimal comma, perf's CSV has only the whole part of each metric. */
static bool has_cut_metrics(const struct wkl_stat_block *block)
{
	return block->has_decimal_comma && !block->has_metric_fraction;
}

static void attach_stated(struct builder *builder, struct wkl_stat_kept_row *row)
{
	struct wkl_counter *counter = &builder->counters.items[row->count.counter];

	if (row->count.stated.count)
		row->count.stated.items = builder->block->stated.items + row->first_stated;
	if (row->count.stated.count > counter->stated.count)
		counter->stated = row->count.stated;
	if (!has_cut_metrics(builder->block))
		row->count.stated_cpus = row->cpus;
}

static struct wkl_error *number_rows(struct builder *builder)
{
	size_t frame = 0;

	for (struct wkl_stat_kept_row *row = builder->start; row < builder->end; row++) {
		const char **scope = wkl_find_or_append(&builder->scopes, &builder->scope_places,
							row->scope->index, row->scope->bytes);

		WKL_TRY_ALLOC(scope);
		frame += row > builder->start && row->time != row[-1].time;
		row->count.scope = scope - builder->scopes.items;
		WKL_TRY(find_counter(builder, row, frame));
		WKL_TRY(infer_group(builder, &row->count, frame));
		attach_stated(builder, row);
		if (builder->counters.items[row->count.counter].kind == WKL_COUNTER_CLOCK &&
		    is_in_milliseconds(row))
			row->count.value = round(row->count.value * WKL_MILLISECOND);
	}
	return NULL;
}

static int64_t as_time(double nanoseconds)
{
	return nanoseconds >= 1 && nanoseconds < (double)INT64_MAX ? llround(nanoseconds)
								   : WKL_UNTIMED;
}

struct inferred_time {
	/** WKL_UNTIMED unless the bounds are close. */
	int64_t likely;
	double most;
};

/* perf's CSV and JSON have no elapsed time, but each CPUs utilized sets bounds to it. */
static struct inferred_time infer_elapsed(const struct builder *builder,
					  const struct wkl_stat_kept_row *row,
					  const struct wkl_stat_kept_row *end)
{
	double clocks = 0, cpus = 0, least = 0, most = INFINITY;

	for (; row < end && !has_cut_metrics(builder->block); row++) {
		if (!(row->cpus > row->cpus_error) || !(row->count.value > 0) ||
		    builder->counters.items[row->count.counter].kind != WKL_COUNTER_CLOCK)
			continue;
		clocks += row->count.value;
		cpus += row->cpus;
		least = fmax(least, row->count.value / (row->cpus + row->cpus_error));
		most = fmin(most, row->count.value / (row->cpus - row->cpus_error));
	}
	if (!cpus || !wkl_guess_elapsed_is_known(least, most))
		return (struct inferred_time){ .likely = WKL_UNTIMED, .most = most };
	return (struct inferred_time){
		.likely =
			as_time(least <= most ? CLAMP(clocks / cpus, least, most) : clocks / cpus),
		.most = most,
	};
}

static void set_elapsed(const struct builder *builder, const struct wkl_stat_kept_row *start,
			const struct wkl_stat_kept_row *end, struct wkl_count_frame *frame)
{
	int64_t before = start > builder->start ? start[-1].time : 0;
	int64_t *elapsed = &frame->times.elapsed;

	if (frame->time != WKL_UNTIMED) {
		*elapsed = frame->time > before ? frame->time - before : WKL_UNTIMED;
		if (before)
			return;

		struct inferred_time nominal = infer_elapsed(builder, start, end);

		if (wkl_guess_log_is_cut((double)*elapsed, nominal.most))
			*elapsed = nominal.likely;
		return;
	}
	for (const struct wkl_stat_kept_row *row = start; row < end && *elapsed == WKL_UNTIMED;
	     row++)
		if (builder->counters.items[row->count.counter].kind == WKL_COUNTER_DURATION)
			*elapsed = as_time(row->count.value);
	if (*elapsed == WKL_UNTIMED && before)
		*elapsed = before;
	if (*elapsed == WKL_UNTIMED) {
		*elapsed = infer_elapsed(builder, start, end).likely;
		frame->elapsed_is_inferred = *elapsed != WKL_UNTIMED;
	}
}

static struct wkl_error *pass_frame(struct builder *builder, const struct wkl_stat_kept_row *start,
				    const struct wkl_stat_kept_row *end)
{
	const struct wkl_stat_block *block = builder->block;
	struct wkl_count_frame frame = { .time = start->time,
					 .times = { WKL_UNTIMED, WKL_UNTIMED, WKL_UNTIMED },
					 .elapsed_variance = NAN };

	if (frame.time == WKL_UNTIMED)
		frame = (struct wkl_count_frame){ .time = WKL_UNTIMED,
						  .times = block->times,
						  .elapsed_variance = block->elapsed_variance,
						  .runs = block->runs };
	set_elapsed(builder, start, end, &frame);
	builder->counts.count = 0;
	for (; start < end; start++)
		WKL_TRY_ALLOC(wkl_array_append(&builder->counts, start->count));
	wkl_array_sort(&builder->counts, wkl_count_compare);
	frame.counts = builder->counts.items;
	frame.count = builder->counts.count;
	return block->request->consumer->frame(block->request->consumer, &frame);
}

static struct wkl_error *pass_series(struct wkl_stat_block *block, struct wkl_stat_kept_row *start,
				     struct wkl_stat_kept_row *end)
{
	WKL_AUTO_CLEAR(builder)
	struct builder builder = { .block = block, .start = start, .end = end };
	struct wkl_count_consumer *consumer = block->request->consumer;

	WKL_TRY(number_rows(&builder));

	struct wkl_count_series series = {
		.title = block->title,
		.counters = builder.counters.items,
		.counter_count = builder.counters.count,
		.aggregation = block->aggregation,
		.scopes = builder.scopes.items,
		.scope_count = builder.scopes.count,
		.has_intervals = start->time != WKL_UNTIMED,
	};

	for (const struct wkl_stat_kept_row *row = start; row < end; row++)
		series.has_variance |= !isnan(row->count.variance);
	WKL_TRY(consumer->begin(consumer, &series));
	for (struct wkl_stat_kept_row *stop = start; start < end; start = stop) {
		while (stop < end && stop->time == start->time)
			stop++;
		WKL_TRY(pass_frame(&builder, start, stop));
	}
	return consumer->end(consumer);
}

static bool is_same_count(const struct wkl_stat_kept_row *a, const struct wkl_stat_kept_row *b)
{
	return a->event == b->event && a->scope == b->scope && a->cgroup == b->cgroup;
}

/* Runs that were appended to one file with no heading show as the same rows over again. */
static size_t rows_in_a_run(const struct wkl_stat_block *block)
{
	const struct wkl_stat_kept_row *rows = block->rows.items;
	size_t count = block->rows.count, period = 1;

	if (block->title || rows->time != WKL_UNTIMED)
		return count;
	while (period < count && !is_same_count(rows, &rows[period]))
		period++;
	for (size_t i = period; i < count; i++)
		if (!is_same_count(&rows[i], &rows[i - period]))
			return count;
	return period;
}

/* Row numbers look like times, but real intervals have the same events each. */
static bool has_row_numbers(const struct wkl_stat_block *block)
{
	const struct wkl_stat_kept_row *rows = block->rows.items;
	bool differ = false;

	for (size_t i = 1; i < block->rows.count; i++) {
		if (rows[i].time <= rows[i - 1].time || rows[i].time % WKL_SECOND)
			return false;
		differ |= !is_same_count(rows, &rows[i]);
	}
	return differ && block->aggregation != WKL_AGGREGATE_THREAD;
}

struct wkl_error *wkl_stat_block_flush(struct wkl_stat_block *block)
{
	enum wkl_aggregation wanted = block->request->aggregation;
	size_t count = block->rows.count, step = count ? rows_in_a_run(block) : 0;

	if (has_row_numbers(block))
		return wkl_error_new("its first column numbers the rows; delete that column");
	if (count && wanted && wanted != block->aggregation)
		return wkl_error_new(
			"its counts are not by %s, and only a file of 'perf stat record' "
			"can be summed anew; leave the option out",
			wkl_aggregation_names[wanted]);
	if (count && block->request->unscaled)
		return wkl_error_new("perf has scaled its counts already; leave --no-scale out");
	for (size_t start = 0; start < count; start += step)
		WKL_TRY(pass_series(block, block->rows.items + start,
				    block->rows.items + MIN(start + step, count)));
	wkl_stat_block_reset(block);
	return NULL;
}

static const struct wkl_text *keep(struct wkl_stat_block *block, struct wkl_stat_field field,
				   const struct wkl_text *likely)
{
	if (likely && wkl_stat_field_is(field, likely->bytes))
		return likely;
	return wkl_texts_intern(&block->texts, field.text ?: "", field.size);
}

static struct wkl_error *end_series_before(struct wkl_stat_block *block,
					   const struct wkl_stat_row *row)
{
	const struct wkl_stat_kept_row *last = &block->rows.items[block->rows.count - 1];
	bool goes_back = row->time != WKL_UNTIMED && row->time < last->time;

	if (goes_back && !wkl_stat_field_is(row->event, block->rows.items->event->bytes) &&
	    last->event == block->rows.items->event)
		return wkl_error_new("its rows have been sorted by event; sort them by time");
	if (goes_back || row->aggregation != block->aggregation ||
	    block->times.elapsed != WKL_UNTIMED ||
	    (row->time != WKL_UNTIMED && last->time == WKL_UNTIMED))
		return wkl_stat_block_flush(block);
	return NULL;
}

static struct wkl_error *keep_stated(struct wkl_stat_block *block, const struct wkl_stat_row *row)
{
	struct wkl_count *count = &block->rows.items[block->rows.count - 1].count;

	for (size_t i = 0; i < row->stated_count; i++) {
		const struct wkl_text *label = keep(block, row->stated[i].label, NULL);
		struct wkl_stated_metric metric = row->stated[i].metric;

		WKL_TRY_ALLOC(label);
		if (count->stated.count++ == MAX_STATED)
			return wkl_error_new("an event has more than %d metrics, the limit",
					     MAX_STATED);
		metric.label = label->bytes;
		WKL_TRY_ALLOC(wkl_array_append(&block->stated, metric));
	}
	return NULL;
}

struct wkl_error *wkl_stat_block_continue(struct wkl_stat_block *block,
					  const struct wkl_stat_row *row)
{
	if (!block->rows.count)
		return NULL;

	struct wkl_count *count = &block->rows.items[block->rows.count - 1].count;

	if (row->count.running_percent < 100)
		count->running_percent = row->count.running_percent;
	if (!isnan(row->count.variance))
		count->variance = row->count.variance;
	return keep_stated(block, row);
}

struct wkl_error *wkl_stat_block_add(struct wkl_stat_block *block, const struct wkl_stat_row *row)
{
	struct wkl_stat_kept_row last = { 0 };

	if (block->rows.count) {
		last = block->rows.items[block->rows.count - 1];
		WKL_TRY(end_series_before(block, row));
	}

	struct wkl_stat_kept_row kept = {
		.time = row->time,
		.scope = keep(block, row->scope, last.scope),
		.unit = keep(block, row->unit, last.unit),
		.event = keep(block, row->event, last.event),
		.cgroup = keep(block, row->cgroup, last.cgroup),
		.count = row->count,
		.first_stated = block->stated.count,
		.cpus = row->cpus_decimals ? row->metric.value : NAN,
		.cpus_error = row->cpus_decimals ? pow(10, -row->cpus_decimals) / 2 : NAN,
		.has_fraction = row->decimals > 0,
	};

	block->aggregation = row->aggregation;
	block->has_metric_fraction |= row->metric.decimals > 0;
	WKL_TRY_ALLOC(kept.scope && kept.unit && kept.event && kept.cgroup &&
		      wkl_array_append(&block->rows, kept));
	return keep_stated(block, row);
}

bool wkl_stat_block_ends_in_interval(const struct wkl_stat_block *block)
{
	return block->rows.count && block->rows.items[block->rows.count - 1].time != WKL_UNTIMED;
}

static size_t start_of_frame(const struct wkl_stat_block *block, size_t end)
{
	size_t start = end;

	while (start && block->rows.items[start - 1].time == block->rows.items[end - 1].time)
		start--;
	return start;
}

bool wkl_stat_block_ends_short(const struct wkl_stat_block *block)
{
	size_t last = start_of_frame(block, block->rows.count);

	return block->aggregation != WKL_AGGREGATE_THREAD &&
	       block->rows.count - last < last - start_of_frame(block, last);
}

void wkl_stat_block_reset(struct wkl_stat_block *block)
{
	block->rows.count = block->stated.count = block->runs = 0;
	g_clear_pointer(&block->title, g_free);
	block->times = (struct wkl_run_times){ .elapsed = WKL_UNTIMED,
					       .user = WKL_UNTIMED,
					       .system = WKL_UNTIMED };
	block->elapsed_variance = NAN;
}

void wkl_stat_block_clear(struct wkl_stat_block *block)
{
	g_free(block->title);
	wkl_array_clear(&block->rows);
	wkl_array_clear(&block->stated);
	wkl_texts_clear(&block->texts);
}
