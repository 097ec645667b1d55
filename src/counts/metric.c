#include "counts/metric.h"

#include "counts/expression.h"

#include <math.h>
#include <string.h>

#define MEGA 1e6
#define NANOSECONDS 1e9

static double divide(double dividend, double divisor)
{
	return divisor > 0 ? dividend / divisor : NAN;
}

#define FORMULA(name, result)                                                                    \
	static double name(const double *in, const struct wkl_metric_basis *basis G_GNUC_UNUSED) \
	{                                                                                        \
		return result;                                                                   \
	}

FORMULA(ratio, divide(in[0], in[1]))
FORMULA(inverse, divide(in[1], in[0]))
FORMULA(percentage, 100 * divide(in[0], in[1]))
FORMULA(per_second, (NANOSECONDS * divide(in[0], in[1])))
FORMULA(per_elapsed, isnan(basis->elapsed_ns) && basis->stated_cpus > 0
			     ? basis->stated_cpus
			     : divide(in[0], basis->elapsed_ns))
FORMULA(worse_stall, divide(fmax(in[1], in[2]), in[0]))
FORMULA(aborted, 100 * divide(in[2] < in[0] ? 0 : in[2] - in[0], in[1]))
FORMULA(average_mhz, NANOSECONDS / MEGA * divide(in[0], isnan(in[1]) ? basis->enabled_ns : in[1]))
FORMULA(busy_mhz, basis->reference_hz / MEGA * divide(in[0], in[1]))
FORMULA(unhalted_mhz, basis->reference_hz / MEGA * divide(in[1], in[0]))

#define IN(first, second)                                 \
	{                                                 \
		WKL_COUNTER_##first, WKL_COUNTER_##second \
	}
#define IN3(first, second, third)                                              \
	{                                                                      \
		WKL_COUNTER_##first, WKL_COUNTER_##second, WKL_COUNTER_##third \
	}
#define MISS_RATIO(name, label, misses, all)                                                     \
	{                                                                                        \
		name, label, IN(misses, all), percentage, 2, true, .thresholds = { 5, 10, 20 },  \
								   .kind = WKL_METRIC_MISS_RATIO \
	}

/* The first that an event has takes the place of its rate. */
// clang-format off
static const struct wkl_metric own_metrics[] = {
	{ "cpus_utilized", "CPUs utilized", { WKL_COUNTER_CLOCK }, per_elapsed, 3 },
	{ "ghz", "GHz", IN(CYCLES, CLOCK), ratio, 3 },
	{ "insn_per_cycle", "insn per cycle", IN(INSTRUCTIONS, CYCLES), ratio, 2 },
	{ "frontend_idle_pct", "frontend cycles idle", IN(FRONTEND_STALLS, CYCLES), percentage,
	  2, true, { 10, 30, 50 } },
	{ "backend_idle_pct", "backend cycles idle", IN(BACKEND_STALLS, CYCLES), percentage,
	  2, true, { 20, 50, 75 } },
	MISS_RATIO("branch_miss_pct", "of all branches", BRANCH_MISSES, BRANCHES),
	MISS_RATIO("l1d_miss_pct", "of all L1-dcache accesses", L1D_MISSES, L1D_LOADS),
	MISS_RATIO("l1i_miss_pct", "of all L1-icache accesses", L1I_MISSES, L1I_LOADS),
	MISS_RATIO("llc_miss_pct", "of all LL-cache accesses", LLC_MISSES, LLC_LOADS),
	MISS_RATIO("dtlb_miss_pct", "of all dTLB cache accesses", DTLB_MISSES, DTLB_LOADS),
	MISS_RATIO("itlb_miss_pct", "of all iTLB cache accesses", ITLB_MISSES, ITLB_LOADS),
	MISS_RATIO("cache_miss_pct", "of all cache refs", CACHE_MISSES, CACHE_REFERENCES),
	{ "transactional_pct", "transactional cycles", IN(TRANSACTION_CYCLES, CYCLES), percentage,
	  2, true },
	{ "aborted_pct", "aborted cycles", IN3(COMMITTED_CYCLES, CYCLES, TRANSACTION_CYCLES),
	  aborted, 2, true },
	{ "cycles_per_transaction", "cycles / transaction", IN(TRANSACTIONS, TRANSACTION_CYCLES),
	  inverse, 0 },
	{ "cycles_per_elision", "cycles / elision", IN(ELISIONS, TRANSACTION_CYCLES), inverse, 0 },
};

static const struct wkl_metric rate = { "per_second", "/sec", IN(OTHER, CLOCK), per_second, 3, .kind = WKL_METRIC_RATE };

static const struct wkl_metric stalls = { "stalled_cycles_per_insn", "stalled cycles per insn",
	IN3(INSTRUCTIONS, FRONTEND_STALLS, BACKEND_STALLS), worse_stall, 2 };
static const struct wkl_metric freq =
	{ "freq_mhz", "FREQ MHz", IN(REF_CYCLES, CYCLES), unhalted_mhz, 0 };
static const struct wkl_metric avg = { "avg_mhz", "Avg_MHz", IN(APERF, CLOCK), average_mhz, 0 };
static const struct wkl_metric bzy = { "bzy_mhz", "Bzy_MHz", IN(APERF, MPERF), busy_mhz, 0 };
static const struct wkl_metric busy = { "busy_pct", "Busy%", IN(MPERF, TSC), percentage, 2 };
static const struct wkl_metric core_busy =
	{ "core_busy_pct", "CORE_BUSY%", IN(APERF, MPERF), percentage, 0 };
// clang-format on

/* These follow an event's first metric, if the list has their events. */
static const struct wkl_metric *const further_metrics[] = { &stalls, &freq, &avg, &bzy, &busy };

const struct wkl_metric *const wkl_rate_metric = &rate;
const struct wkl_metric *const wkl_freq_metric = &freq;
const struct wkl_metric *const wkl_busy_mhz_metric = &bzy;
const struct wkl_metric *const wkl_busy_metric = &busy;
const struct wkl_metric *const wkl_core_busy_metric = &core_busy;

bool wkl_metric_needs_reference(const struct wkl_metric *metric)
{
	return metric->formula == busy_mhz || metric->formula == unhalted_mhz;
}

static bool is_complete(const struct wkl_bound_metric *bound, bool has_reference)
{
	const struct wkl_metric *metric = bound->metric;

	if (metric->formula == worse_stall)
		return bound->inputs[1] >= 0 || bound->inputs[2] >= 0;
	if (metric->formula == average_mhz)
		return true;
	for (int i = 1; i < WKL_METRIC_INPUTS; i++)
		if (metric->inputs[i] && bound->inputs[i] < 0)
			return false;
	return has_reference || !wkl_metric_needs_reference(metric);
}

static struct wkl_bound_metric bind(const struct wkl_metric *metric,
				    const struct wkl_counter *counters, size_t count, size_t own,
				    bool has_reference)
{
	struct wkl_bound_metric bound = { metric,
					  { (int)own },
					  .scale = metric == &rate ? counters[own].scale : 1 };

	for (int i = 1; i < WKL_METRIC_INPUTS; i++)
		bound.inputs[i] = metric->inputs[i]
					  ? wkl_counter_partner(counters, count, &counters[own],
								metric->inputs[i])
					  : -1;
	bound.complete = is_complete(&bound, has_reference);
	return bound;
}

const struct wkl_metric *wkl_metric_beside(enum wkl_counter_kind kind)
{
	for (size_t i = 0; i < G_N_ELEMENTS(own_metrics); i++)
		if (own_metrics[i].inputs[0] == kind)
			return &own_metrics[i];
	return &rate;
}

struct user_metric {
	struct wkl_metric metric;
	struct wkl_expression *expression;
};

static void *keep(struct wkl_metrics *metrics, void *allocation)
{
	g_ptr_array_add(metrics->owned, allocation);
	return allocation;
}

static struct wkl_error *define(struct wkl_metrics *metrics, const char *definition,
				const struct wkl_counter *counters, size_t count,
				GPtrArray *defined)
{
	size_t length = strcspn(definition, "=");
	const char *name = g_strstrip(keep(metrics, g_strndup(definition, length)));
	struct user_metric *user = keep(metrics, g_new0(struct user_metric, 1));

	if (!definition[length] || !*name)
		return wkl_error_usage("--metric takes NAME=EXPRESSION, such as "
				       "'cpi=cycles/instructions', not '%s'",
				       definition);
	for (guint i = 0; i < defined->len; i++)
		if (!strcmp(((struct user_metric *)defined->pdata[i])->metric.name, name))
			return wkl_error_usage("--metric: '%s' is defined twice", name);
	user->metric = (struct wkl_metric){ name, name, .decimals = 3 };
	WKL_TRY(wkl_expression_parse(definition, length + 1, counters, count, &user->expression));
	keep(metrics, user->expression);
	g_ptr_array_add(defined, user);
	return NULL;
}

static struct wkl_error *bind_stated(struct wkl_metrics *metrics, struct wkl_stated_metrics stated,
				     size_t own)
{
	for (size_t i = 0; i < stated.count; i++) {
		struct wkl_metric *metric = keep(metrics, g_new(struct wkl_metric, 1));
		struct wkl_bound_metric bound = { .metric = metric,
						  .inputs = { (int)own, -1, -1, -1 },
						  .complete = true };

		*metric = (struct wkl_metric){ .name = stated.items[i].label,
					       .label = stated.items[i].label,
					       .decimals = stated.items[i].decimals,
					       .percent = stated.items[i].percent };
		WKL_TRY_ALLOC(wkl_array_append(&metrics->bound, bound));
	}
	return NULL;
}

struct wkl_error *wkl_metrics_bind(struct wkl_metrics *metrics, const struct wkl_counter *counters,
				   size_t count, const char *definitions, bool has_reference)
{
	g_auto(GStrv) lines = g_strsplit(definitions ?: "", "\n", 0);
	g_autoptr(GPtrArray) defined = g_ptr_array_new();

	metrics->owned = g_ptr_array_new_with_free_func(g_free);
	for (char **line = lines; *line; line++)
		WKL_TRY(define(metrics, *line, counters, count, defined));
	for (size_t own = 0; own < count; own++) {
		enum wkl_counter_kind kind = counters[own].kind;
		struct wkl_bound_metric bound =
			bind(wkl_metric_beside(kind), counters, count, own, has_reference);

		if (kind != WKL_COUNTER_METRIC_GROUP || !counters[own].stated.count)
			WKL_TRY_ALLOC(wkl_array_append(&metrics->bound, bound));
		WKL_TRY(bind_stated(metrics, counters[own].stated, own));
		for (size_t i = 0; i < G_N_ELEMENTS(further_metrics); i++) {
			if (further_metrics[i]->inputs[0] != kind)
				continue;
			bound = bind(further_metrics[i], counters, count, own, has_reference);
			WKL_TRY_ALLOC(!bound.complete || wkl_array_append(&metrics->bound, bound));
		}
		for (guint i = 0; i < defined->len; i++) {
			const struct user_metric *user = defined->pdata[i];

			bound = bind(&user->metric, counters, count, own, has_reference);
			bound.expression = keep(metrics, wkl_expression_bind(user->expression,
									     counters, count, own));
			WKL_TRY_ALLOC(!bound.expression ||
				      wkl_array_append(&metrics->bound, bound));
		}
	}
	return NULL;
}

void wkl_metrics_clear(struct wkl_metrics *metrics)
{
	wkl_array_clear(&metrics->bound);
	g_clear_pointer(&metrics->owned, g_ptr_array_unref);
}

static double stated_value(struct wkl_stated_metrics stated, const char *label)
{
	for (size_t i = 0; i < stated.count; i++)
		if (stated.items[i].label == label)
			return stated.items[i].value;
	return NAN;
}

double wkl_metric_value(const struct wkl_bound_metric *bound, const double *counts,
			const struct wkl_metric_basis *basis)
{
	double inputs[WKL_METRIC_INPUTS];

	if (bound->expression)
		return wkl_expression_value(bound->expression, counts, basis->elapsed_ns);
	if (!bound->metric->formula)
		return stated_value(basis->stated, bound->metric->label);
	for (int i = 0; i < WKL_METRIC_INPUTS; i++)
		inputs[i] = bound->inputs[i] < 0 ? NAN : counts[bound->inputs[i]];
	inputs[0] *= bound->scale;

	double value = bound->metric->formula(inputs, basis);

	return isfinite(value) ? value : NAN;
}

int wkl_metric_severity(const struct wkl_metric *metric, double value)
{
	int severity = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(metric->thresholds); i++)
		severity += metric->thresholds[i] && value > metric->thresholds[i];
	return severity;
}
