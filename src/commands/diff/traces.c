/* The figures of a trace, from the tables of latency, tasks, why and spans. */

#include "analysis/path.h"
#include "base/durations.h"
#include "base/spread.h"
#include "commands/diff/diff.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
/** A total that is known only with wakeup events. */
#define OFF_CPU .is_total = true, .needs_wakeups = true

/** A column of `latency`. */
static const struct thread_measure {
	const char *column, *error_column;
	enum wkl_figure_kind kind;
	struct wkl_measure_traits traits;
} thread_measures[] = {
	{ "running_ns",
	  "running_error_ns",
	  WKL_FIGURE_STATE,
	  { .is_total = true, .role = WKL_MEASURE_RUNNING } },
	{ "runnable_ns",
	  "runnable_error_ns",
	  WKL_FIGURE_STATE,
	  { OFF_CPU, .role = WKL_MEASURE_WAIT } },
	{ "sleeping_ns",
	  "sleeping_error_ns",
	  WKL_FIGURE_STATE,
	  { OFF_CPU, .may_be_unknown = true, .is_remainder = true } },
	{ "uninterruptible_ns",
	  "uninterruptible_error_ns",
	  WKL_FIGURE_STATE,
	  { OFF_CPU, .role = WKL_MEASURE_WAIT, .may_be_unknown = true } },
	{ "unknown_ns", "unknown_error_ns", WKL_FIGURE_LENGTH, { OFF_CPU } },
	{ "runnable_while_idle_ns",
	  "runnable_error_ns",
	  WKL_FIGURE_STATE,
	  { OFF_CPU, .role = WKL_MEASURE_PART_OF_WAIT } },
	{ "life_ns", "", WKL_FIGURE_LENGTH, { .is_total = true } },
	{ "mean_ns", "mean_error_ns", WKL_FIGURE_DELAY, { .needs_wakeups = true, .reach = 100 } },
	{ "p50_ns", "p50_error_ns", WKL_FIGURE_DELAY, { .needs_wakeups = true, .reach = 50 } },
	{ "p99_ns", "p99_error_ns", WKL_FIGURE_DELAY, { .needs_wakeups = true, .reach = 1 } },
	{ "max_ns", "max_error_ns", WKL_FIGURE_DELAY, { .needs_wakeups = true } },
	{ "threads", "", WKL_FIGURE_COUNT },
	{ "delays", "", WKL_FIGURE_COUNT, { OFF_CPU } },
	{ "voluntary_switches", "", WKL_FIGURE_COUNT, { .is_total = true } },
	{ "forced_switches", "", WKL_FIGURE_COUNT, { .is_total = true } },
	{ "migrations", "", WKL_FIGURE_COUNT, { .is_total = true } },
};

struct wkl_error *wkl_diff_read_threads(struct wkl_diff *diff, enum wkl_diff_side side)
{
	enum {
		COMM,
		DELAYS,
		UNKNOWN,
		THREADS,
		LIFE,
		FIRST_MEASURE,
		RUNNING = FIRST_MEASURE
	};
	const char *names[FIRST_MEASURE + 2 * G_N_ELEMENTS(thread_measures) + 1] = {
		"comm", "delays", "unknown_ns", "threads", "life_ns"
	};

	for (size_t i = 0; i < G_N_ELEMENTS(thread_measures); i++) {
		names[FIRST_MEASURE + 2 * i] = thread_measures[i].column;
		names[FIRST_MEASURE + 2 * i + 1] = thread_measures[i].error_column;
	}

	WKL_AUTO(wkl_memory_table) struct wkl_memory_table *table = wkl_memory_table_new(names);

	WKL_TRY(wkl_diff_ask(diff, side, &wkl_latency_report, LIST("by", "name", "errors", "true"),
			     table));

	double length = (double)diff->inputs[side].extent.length;

	if (!length)
		return wkl_error_new("%s: there is no time in it to compare%s",
				     diff->inputs[side].name,
				     diff->run->request->common.time_limit
					     ? "; write --time-limit +A:+B to count from each start"
					     : "");
	WKL_TRY(wkl_diff_add(
		diff, side,
		&(struct wkl_figure){ WKL_FIGURE_LENGTH, "", "trace_ns", length, NAN }));
	for (size_t row = 0; row < table->row_count; row++) {
		struct wkl_figure figures[G_N_ELEMENTS(thread_measures)];
		const struct wkl_figure_sample sample = {
			.count = wkl_memory_number(table, row, DELAYS),
			.threads = wkl_memory_number(table, row, THREADS),
			.life = wkl_memory_number(table, row, LIFE),
			.unknown = wkl_memory_number(table, row, UNKNOWN),
		};
		// A trace that shows none of a thread's runs does not show that it had none.
		bool is_unseen = !wkl_memory_number(table, row, RUNNING) && sample.unknown;

		for (size_t i = 0; i < G_N_ELEMENTS(thread_measures); i++) {
			const struct thread_measure *measure = &thread_measures[i];
			struct wkl_figure *figure = &figures[i];

			*figure = (struct wkl_figure){
				.kind = measure->kind,
				.name = wkl_memory_text(table, row, COMM),
				.measure = measure->column,
				.value = wkl_memory_number(table, row, FIRST_MEASURE + 2 * i),
				.error = wkl_memory_number(table, row, FIRST_MEASURE + 2 * i + 1),
				.traits = measure->traits,
			};
			if (measure->kind == WKL_FIGURE_STATE && !figure->value && is_unseen)
				figure->value = NAN;
			// Events are taken to come at random; the threads are simply there.
			if (measure->kind == WKL_FIGURE_COUNT)
				figure->error =
					measure->traits.is_total ? sqrt(fmax(figure->value, 1)) : 0;
		}
		WKL_TRY(wkl_diff_add_all(diff, side, figures, G_N_ELEMENTS(figures), &sample));
	}
	return NULL;
}

/** The rows of a table that share a name and a second text. */
struct part {
	const char *name, *what;
	struct wkl_spread spread;
	struct wkl_ratio ratio;
};

static guint hash_part(const void *key)
{
	const struct part *part = key;

	return g_direct_hash(part->name) * 31 + g_direct_hash(part->what);
}

static gboolean is_same_part(const void *a, const void *b)
{
	const struct part *left = a, *right = b;

	return left->name == right->name && left->what == right->what;
}

static GHashTable *new_parts(void)
{
	return g_hash_table_new_full(hash_part, is_same_part, g_free, NULL);
}

/** Equal texts must have one address, as those of a memory table do. */
static struct part *find_part(GHashTable *parts, const char *name, const char *what)
{
	const struct part wanted = { name, what };
	struct part *part = g_hash_table_lookup(parts, &wanted);

	if (!part)
		g_hash_table_add(parts, part = g_memdup2(&wanted, sizeof(wanted)));
	return part;
}

static bool is_state(const char *name, enum wkl_path_state state)
{
	return g_str_equal(name, wkl_path_state_name(state));
}

static struct wkl_total path_total(const struct part *part)
{
	return wkl_spread_total(&part->spread, is_state(part->what, WKL_PATH_RUNNING) ||
						       is_state(part->what, WKL_PATH_TIMER));
}

/** @p figure lacks its measure and role, which follow from the path's @p state. */
static struct wkl_error *add_path_part(struct wkl_diff *diff, enum wkl_diff_side side,
				       const char *state, struct wkl_figure figure)
{
	g_autofree char *measure = g_strconcat(figure.kind == WKL_FIGURE_SLOW_PATH ? "slow_" : "",
					       "path_", state, "_ns", NULL);

	figure.measure = measure;
	figure.traits.zero_if_missing = true;
	if (is_state(state, WKL_PATH_RUNNABLE))
		figure.traits.role = WKL_MEASURE_WAIT;
	return wkl_diff_add(diff, side, &figure);
}

static struct wkl_error *read_path(struct wkl_diff *diff, enum wkl_diff_side side)
{
	enum {
		COMM,
		STATE,
		START,
		END
	};
	static const char *const names[] = { "comm", "state", "start_ns", "end_ns", NULL };
	const struct wkl_diff_options *options = diff->options;
	const char *thread = (side == WKL_NEW ? options->new_thread : NULL) ?: options->thread;
	WKL_AUTO(wkl_memory_table) struct wkl_memory_table *table = wkl_memory_table_new(names);
	g_autoptr(GHashTable) parts = new_parts();
	struct wkl_total whole = { 0 };

	WKL_TRY(wkl_diff_ask(diff, side, &wkl_why_report,
			     LIST("thread", thread, "segments", "true"), table));
	for (size_t row = 0; row < table->row_count; row++)
		wkl_spread_add(&find_part(parts, wkl_memory_text(table, row, COMM),
					  wkl_memory_text(table, row, STATE))
					->spread,
			       (double)(wkl_memory_integer(table, row, END) -
					wkl_memory_integer(table, row, START)));

	g_autoptr(GList) all = g_hash_table_get_keys(parts);

	for (const GList *link = all; link; link = link->next)
		wkl_total_add(&whole, path_total(link->data));
	for (const GList *link = all; link; link = link->next) {
		const struct part *part = link->data;
		struct wkl_figure figure = { .kind = WKL_FIGURE_PATH,
					     .name = part->name,
					     .value = part->spread.sum,
					     .error = wkl_total_part_error(whole, path_total(part)),
					     .traits.is_total = true };

		WKL_TRY(add_path_part(diff, side, part->what, figure));
	}
	diff->inputs[side].path_length = whole.sum;
	return wkl_diff_add(
		diff, side,
		&(struct wkl_figure){ WKL_FIGURE_LENGTH, "", "path_ns", whole.sum, NAN });
}

/** The standard errors of a typical span and of a slow one. */
struct span_errors {
	double typical, slow;
};

static const struct span_measure {
	const char *name;
	/** 0 for the mean. */
	unsigned percent;
} span_measures[] = { { "span_mean_ns", 0 },
		      { "span_p50_ns", 50 },
		      { "span_p90_ns", 90 },
		      { "span_p99_ns", 99 },
		      { "span_max_ns", 100 } };

static struct wkl_figure measure_spans(const char *name, const struct span_measure *measure,
				       struct wkl_durations *durations)
{
	struct wkl_figure figure = { .kind = WKL_FIGURE_SPAN,
				     .name = name,
				     .measure = measure->name };

	if (measure->percent) {
		figure.value = (double)wkl_durations_percentile(durations, measure->percent);
		figure.error = wkl_durations_percentile_error(durations, measure->percent);
	} else {
		struct wkl_spread spread = wkl_durations_spread(durations);

		figure.value = round(spread.sum / spread.count);
		figure.error = wkl_spread_mean_error(&spread);
	}
	return figure;
}

/** Adds the lengths over @p floor of the spans that @p report lists. */
static struct wkl_error *gather_spans(struct wkl_diff *diff, enum wkl_diff_side side,
				      const struct wkl_report *report, const char *const *settings,
				      double floor, struct wkl_durations *durations)
{
	static const char *const names[] = { "duration_ns", NULL };
	WKL_AUTO(wkl_memory_table) struct wkl_memory_table *table = wkl_memory_table_new(names);

	WKL_TRY(wkl_diff_ask(diff, side, report, settings, table));
	for (size_t row = 0; row < table->row_count; row++)
		if (wkl_memory_number(table, row, 0) > floor)
			WKL_TRY_ALLOC(
				wkl_durations_add(durations, wkl_memory_integer(table, row, 0)));
	return NULL;
}

static struct wkl_error *read_spans(struct wkl_diff *diff, enum wkl_diff_side side,
				    struct span_errors *errors)
{
	const char *name = diff->options->span;
	WKL_AUTO_CLEAR(wkl_durations) struct wkl_durations durations = { 0 };
	struct wkl_figure finished[G_N_ELEMENTS(span_measures)];

	WKL_TRY(gather_spans(diff, side, &wkl_spans_report, LIST("span", name, "list", "true"), -1,
			     &durations));

	size_t count = wkl_durations_count(&durations);

	if (!count)
		return wkl_error_new("%s: no '%s' span begins and ends in it",
				     diff->inputs[side].name, name);
	*errors = (struct span_errors){ wkl_durations_percentile_error(&durations, 50),
					wkl_durations_percentile_error(&durations, 99) };
	for (size_t i = 0; i < G_N_ELEMENTS(span_measures); i++)
		finished[i] = measure_spans(name, &span_measures[i], &durations);
	// The length of a cut span is only a lower bound, so one below the mean says nothing.
	WKL_TRY(gather_spans(diff, side, &wkl_cut_spans_report, LIST("span", name),
			     finished[0].value, &durations));

	size_t cut = wkl_durations_count(&durations) - count;

	if (cut)
		wkl_run_note(
			diff->run,
			"%s: the part seen of %zu unfinished '%s' span%s counts as a whole span",
			diff->inputs[side].name, cut, name, cut == 1 ? "" : "s");
	for (size_t i = 0; i < G_N_ELEMENTS(span_measures); i++) {
		struct wkl_figure figure =
			cut ? measure_spans(name, &span_measures[i], &durations) : finished[i];
		const struct wkl_figure_sample sample = { .count = (double)(count + cut),
							  .finished_value =
								  cut ? finished[i].value : 0,
							  .finished_error = finished[i].error };

		WKL_TRY(wkl_diff_add_all(diff, side, &figure, 1, &sample));
	}
	return wkl_diff_add(diff, side,
			    &(struct wkl_figure){ WKL_FIGURE_COUNT, name, "spans", (double)count,
						  sqrt((double)count), .traits.is_total = true });
}

static struct wkl_error *read_span_paths(struct wkl_diff *diff, enum wkl_diff_side side)
{
	enum {
		COMM,
		STATE,
		TYPICAL,
		SLOW
	};
	static const char *const names[] = { "comm", "state", "typical_ns", "slow_ns", NULL };
	WKL_AUTO(wkl_memory_table) struct wkl_memory_table *table = wkl_memory_table_new(names);
	struct span_errors errors = { 0 };

	WKL_TRY(read_spans(diff, side, &errors));
	WKL_TRY(wkl_diff_ask(diff, side, &wkl_why_report,
			     LIST("span", diff->options->span, "by", "name"), table));
	for (size_t column = TYPICAL; column <= SLOW; column++) {
		g_autoptr(GHashTable) parts = new_parts();
		bool slow = column == SLOW;

		// A name and a state have a row for each cause, so the last of them gives the sum.
		for (size_t row = 0; row < table->row_count; row++) {
			struct part *part = find_part(parts, wkl_memory_text(table, row, COMM),
						      wkl_memory_text(table, row, STATE));

			wkl_spread_add(&part->spread, wkl_memory_number(table, row, column));

			struct wkl_figure figure = { .kind = slow ? WKL_FIGURE_SLOW_PATH
								  : WKL_FIGURE_PATH,
						     .name = part->name,
						     .value = part->spread.sum,
						     .error = slow ? errors.slow : errors.typical };

			WKL_TRY(add_path_part(diff, side, part->what, figure));
		}
	}
	return NULL;
}

/** IPC and MHz, from each run's, weighted by what they are divided by. */
static struct wkl_error *read_metrics(struct wkl_diff *diff, enum wkl_diff_side side)
{
	enum {
		COMM,
		FIRST_METRIC,
		END = 5
	};
	static const char *const names[] = {
		"comm", "ipc", "cycles", "freq_mhz", "runtime_ns", NULL
	};
	WKL_AUTO(wkl_memory_table) struct wkl_memory_table *table = wkl_memory_table_new(names);
	g_autoptr(GHashTable) parts = new_parts();

	WKL_TRY(wkl_diff_ask(diff, side, &wkl_tasks_report, LIST(NULL), table));
	for (size_t row = 0; row < table->row_count; row++) {
		for (size_t column = FIRST_METRIC; column < END; column += 2) {
			double value = wkl_memory_number(table, row, column);
			double weight = wkl_memory_number(table, row, column + 1);

			if (isfinite(value) && weight > 0)
				wkl_ratio_add(&find_part(parts, wkl_memory_text(table, row, COMM),
							 names[column])
						       ->ratio,
					      value, weight);
		}
	}

	g_autoptr(GList) all = g_hash_table_get_keys(parts);

	for (const GList *link = all; link; link = link->next) {
		const struct part *part = link->data;
		const struct wkl_figure figure = { .kind = WKL_FIGURE_METRIC,
						   .name = part->name,
						   .measure = part->what,
						   .value = wkl_ratio_value(&part->ratio),
						   .error = wkl_ratio_error(&part->ratio),
						   .traits.reach = 100 };

		WKL_TRY(wkl_diff_add_all(
			diff, side, &figure, 1,
			&(struct wkl_figure_sample){ .count = part->ratio.weights.sum }));
	}
	return NULL;
}

struct wkl_error *wkl_diff_read_details(struct wkl_diff *diff, enum wkl_diff_side side)
{
	if (diff->inputs[WKL_OLD].extent.reads_counters &&
	    diff->inputs[WKL_NEW].extent.reads_counters)
		WKL_TRY(read_metrics(diff, side));
	if (diff->options->thread)
		return read_path(diff, side);
	return diff->options->span ? read_span_paths(diff, side) : NULL;
}
