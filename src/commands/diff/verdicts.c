/* Scales each pair of figures, judges its change against chance, and ranks the changes. */

#include "commands/diff/diff.h"

#define LEAST_FREEDOM 3
/* What got worse leads, unless a gain is this many times as large. */
#define LOSS_WEIGHT 4

/** The most that bad luck does to a time: it adds `amount`, or multiplies by `factor`. */
struct luck {
	double amount, factor;
};

/* A wait can fall behind a few time slices; other time can meet a cold cache or a slow clock. */
static const struct luck luck_with_waits = { .amount = 10e6, .factor = 5 },
			 luck_with_work = { .amount = 25e6, .factor = 1.5 };

/**
 * Totals grow with the trace only if the threads do, in number or in lifetime. A program that ran
 * once in each trace is the same, however long the recorder ran before and after it.
 */
static double scale_of_threads(const struct wkl_figure *sides, double old_length, double new_length)
{
	const struct wkl_figure *old = &sides[WKL_OLD], *new = &sides[WKL_NEW];
	double by_length = old_length / new_length;

	if (old->threads != new->threads || !(old->life > 0 && new->life > 0))
		return by_length;
	if (old->life < old->threads * old_length / 2 && new->life < new->threads *new_length / 2)
		return 1;
	return CLAMP(old->life / new->life, fmin(by_length, 1), fmax(by_length, 1));
}

/** What takes a new total to the old length. */
static double scale_of(const struct wkl_diff *diff, enum wkl_basis basis,
		       const struct wkl_change *change)
{
	const struct wkl_diff_input *old = &diff->inputs[WKL_OLD], *new = &diff->inputs[WKL_NEW];
	const struct wkl_figure *sides = change->sides;

	if (basis == WKL_BASIS_TOTALS || !sides[WKL_NEW].is_total)
		return 1;
	if (change->kind == WKL_FIGURE_PATH)
		return old->path_length / new->path_length;
	if (basis == WKL_BASIS_GUESSED && sides[WKL_NEW].threads &&
	    sides[WKL_OLD].threads == sides[WKL_NEW].threads &&
	    !(wkl_diff_role(diff, change) & WKL_NAME_OUTLASTS))
		return 1;
	return scale_of_threads(sides, (double)old->extent.length, (double)new->extent.length);
}

/** The errors to allow for when they come from a few values: Wallace's estimate of Student's t. */
static double errors_allowed(double support)
{
	double freedom = fmax(support - 1, LEAST_FREEDOM);
	double exponent = WKL_STANDARD_ERRORS * WKL_STANDARD_ERRORS * (freedom - 1.5) /
			  ((freedom - 1) * (freedom - 1));

	return support ? sqrt(freedom * expm1(exponent)) : WKL_STANDARD_ERRORS;
}

static bool is_about_waits(const struct wkl_change *change)
{
	return change->kind == WKL_FIGURE_DELAY || change->role == WKL_MEASURE_WAIT ||
	       change->role == WKL_MEASURE_PART_OF_WAIT;
}

/** One stall makes its own side's scatter as large as itself, and would always pass for chance. */
static bool is_beyond_luck(const struct wkl_change *change, double unseen)
{
	struct luck luck = is_about_waits(change) ? luck_with_waits : luck_with_work;

	return wkl_change_is_duration(change) &&
	       fabs(change->change) - unseen >
		       fmax(luck.amount, (luck.factor - 1) * fmin(change->base, change->scaled));
}

static void give_verdict(struct wkl_change *change, double unseen)
{
	double size = fabs(change->change);
	// Of delays and spans with no error, there were too few to tell.
	bool is_within_noise = isnan(change->noise) ? wkl_change_is_duration(change) &&
							      change->kind != WKL_FIGURE_LENGTH
						    : size <= change->noise;

	change->is_chance = size > 0 && is_within_noise && !is_beyond_luck(change, unseen);
	if (isnan(size))
		change->verdict = isnan(change->scaled) ? WKL_ONLY_OLD : WKL_ONLY_NEW;
	else if (!size)
		change->verdict = WKL_SAME;
	else if (change->is_chance || fabs(change->percent) < WKL_LEAST_PERCENT)
		change->verdict = WKL_NOISE;
	else
		change->verdict = size > change->noise ? WKL_CHANGED : WKL_UNTESTED;
}

static double impact_of(const struct wkl_diff *diff, const struct wkl_change *change, double scale,
			double unseen)
{
	const struct wkl_figure *old = &change->sides[WKL_OLD], *new = &change->sides[WKL_NEW];
	double size = fabs(change->change), impact = fmax(size - unseen, 0);

	// The figures of a stat file, and metrics, share no unit; so they go by relative change.
	if (isnan(size))
		impact = fmax(change->base, change->scaled);
	else if (change->kind == WKL_FIGURE_METRIC || diff->inputs[WKL_OLD].is_stat)
		impact = size ? size / fmax(fabs(change->base), fabs(change->scaled)) : 0;
	if (old->most_impact && new->most_impact)
		impact = fmin(impact, fmax(old->most_impact, scale * new->most_impact));
	if (change->is_gain)
		impact /= LOSS_WEIGHT;
	return impact * fmax(fmax(old->weight, new->weight), 1);
}

static enum wkl_concern concern_of(const struct wkl_diff *diff, const struct wkl_change *change,
				   double scale)
{
	const struct wkl_figure *old = &change->sides[WKL_OLD], *new = &change->sides[WKL_NEW];

	if (change->kind < WKL_FIGURE_STATE || wkl_diff_role(diff, change) & WKL_NAME_OF_COMMAND)
		return WKL_OWN;

	// Near 1 for a sleep that only grew or shrank with the trace.
	double of_life = change->change / (scale * new->life - old->life);

	if (old->most_impact && of_life > 0.5 && of_life < 1.5 &&
	    !diff->run->selection.wanted.list.count &&
	    wkl_diff_role(diff, change) & WKL_NAME_OUTLASTS)
		return WKL_BYSTANDER;
	return WKL_OTHER;
}

/** Spans that never end in the old trace would hide a rise in those that do. */
static void prefer_finished(struct wkl_figure *old, struct wkl_figure *new)
{
	double new_value = new->finished_value ?: new->value;

	if (!old->finished_value || new_value / old->finished_value <= new->value / old->value)
		return;
	old->value = old->finished_value;
	old->error = old->finished_error;
	new->error = new->finished_value ? new->finished_error : new->error;
	new->value = new_value;
}

void wkl_diff_judge(const struct wkl_diff *diff, enum wkl_basis basis, struct wkl_change *change)
{
	struct wkl_figure *sides = change->sides;

	for (int side = 0; side < WKL_SIDES; side++)
		if (isnan(sides[side].value) && sides[!side].zero_if_missing)
			sides[side].value = sides[side].error = 0;

	struct wkl_figure old = sides[WKL_OLD], new = sides[WKL_NEW];
	double scale = scale_of(diff, basis, change),
	       unseen = fabs(scale * new.unseen - old.unseen);

	prefer_finished(&old, &new);
	change->base = old.value;
	change->scaled = scale * new.value;
	change->noise = hypot(errors_allowed(old.support) * old.error,
			      errors_allowed(new.support) * scale * new.error) +
			unseen;
	if (wkl_change_is_duration(change)) {
		change->scaled = round(change->scaled);
		change->noise = round(change->noise);
	}
	change->change = change->scaled - change->base;
	change->percent = change->change ? 100 * change->change / fabs(change->base) : 0;
	give_verdict(change, unseen);
	// More of a count in a stat file may be good or bad.
	change->is_gain =
		!diff->inputs[WKL_OLD].is_stat &&
		(change->kind == WKL_FIGURE_METRIC ? change->change > 0 : change->change < 0);
	change->impact = impact_of(diff, change, scale, unseen);
	change->concern = concern_of(diff, change, scale);
}

/** Changed and untested rank as one. */
static int standing_of(const struct wkl_change *change)
{
	return MAX(change->verdict, WKL_UNTESTED);
}

// clang-format off
WKL_DEFINE_ORDER(compare_changes, struct wkl_change,
		 WKL_RISING(kind) ?: WKL_FALLING(fails) ?: WKL_RISING_BY(standing_of) ?:
		 WKL_RISING(concern) ?: WKL_FALLING(impact) ?: WKL_ALPHABETICAL(name->bytes) ?:
		 WKL_ALPHABETICAL(measure->bytes))
// clang-format on

void wkl_diff_rank(struct wkl_diff *diff)
{
	wkl_array_sort(&diff->changes, compare_changes);
}
