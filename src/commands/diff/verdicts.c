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

static const struct wkl_figure_sample *
sample_of(const struct wkl_diff *diff, const struct wkl_change *change, enum wkl_diff_side side)
{
	return &diff->samples.items[change->samples[side]];
}

/**
 * Totals grow with the trace only if the threads do, in number or in lifetime. A program that ran
 * once in each trace is the same, however long the recorder ran before and after it.
 */
static double scale_of_threads(const struct wkl_figure_sample *old,
			       const struct wkl_figure_sample *new, double old_length,
			       double new_length)
{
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
	const struct wkl_figure_sample *before = sample_of(diff, change, WKL_OLD),
				       *after = sample_of(diff, change, WKL_NEW);

	if (basis == WKL_BASIS_TOTALS || !change->traits.is_total)
		return 1;
	if (change->kind == WKL_FIGURE_PATH)
		return old->path_length / new->path_length;
	if (basis == WKL_BASIS_GUESSED && after->threads && before->threads == after->threads &&
	    !(wkl_diff_role(diff, change) & WKL_NAME_OUTLASTS))
		return 1;
	return scale_of_threads(before, after, (double)old->extent.length,
				(double)new->extent.length);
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
	return change->kind == WKL_FIGURE_DELAY || change->traits.role == WKL_MEASURE_WAIT ||
	       change->traits.role == WKL_MEASURE_PART_OF_WAIT;
}

/** One stall makes its own side's scatter as large as itself, and would always pass for chance. */
static bool is_beyond_luck(const struct wkl_change *change, const struct wkl_comparison *numbers)
{
	struct luck luck = is_about_waits(change) ? luck_with_waits : luck_with_work;

	return wkl_change_is_duration(change) &&
	       fabs(numbers->change) - numbers->unseen >
		       fmax(luck.amount, (luck.factor - 1) * fmin(numbers->base, numbers->scaled));
}

static void give_verdict(struct wkl_change *change, const struct wkl_comparison *numbers)
{
	double size = fabs(numbers->change);
	// Of delays and spans with no error, there were too few to tell.
	bool is_within_noise = isnan(numbers->noise) ? wkl_change_is_duration(change) &&
							       change->kind != WKL_FIGURE_LENGTH
						     : size <= numbers->noise;

	change->is_chance = size > 0 && is_within_noise && !is_beyond_luck(change, numbers);
	if (isnan(size))
		change->verdict = isnan(numbers->scaled) ? WKL_ONLY_OLD : WKL_ONLY_NEW;
	else if (!size)
		change->verdict = WKL_SAME;
	else if (change->is_chance || fabs(numbers->percent) < WKL_LEAST_PERCENT)
		change->verdict = WKL_NOISE;
	else
		change->verdict = size > numbers->noise ? WKL_CHANGED : WKL_UNTESTED;
}

/** The part of the threads' lives that a remainder leaves. */
static double busy_time(const struct wkl_diff *diff, const struct wkl_change *change,
			enum wkl_diff_side side)
{
	const struct wkl_figure_sample *sample = sample_of(diff, change, side);

	return fmax(sample->life - change->values[side] - sample->unknown, 1);
}

static double impact_of(const struct wkl_diff *diff, const struct wkl_change *change,
			const struct wkl_comparison *numbers)
{
	double size = fabs(numbers->change), impact = fmax(size - numbers->unseen, 0);
	double count = fmax(sample_of(diff, change, WKL_OLD)->count,
			    sample_of(diff, change, WKL_NEW)->count);

	// The figures of a stat file, and metrics, share no unit; so they go by relative change.
	if (isnan(size))
		impact = fmax(numbers->base, numbers->scaled);
	else if (change->kind == WKL_FIGURE_METRIC || diff->inputs[WKL_OLD].is_stat)
		impact = size ? size / fmax(fabs(numbers->base), fabs(numbers->scaled)) : 0;
	else if (change->traits.is_remainder)
		impact = fmin(impact, fmax(busy_time(diff, change, WKL_OLD),
					   numbers->scale * busy_time(diff, change, WKL_NEW)));
	if (change->is_gain)
		impact /= LOSS_WEIGHT;
	return impact * fmax(change->traits.reach / 100.0 * count, 1);
}

static enum wkl_concern concern_of(const struct wkl_diff *diff, const struct wkl_change *change,
				   const struct wkl_comparison *numbers)
{
	if (change->kind < WKL_FIGURE_STATE || wkl_diff_role(diff, change) & WKL_NAME_OF_COMMAND)
		return WKL_OWN;

	// Near 1 for a sleep that only grew or shrank with the trace.
	double of_life =
		numbers->change / (numbers->scale * sample_of(diff, change, WKL_NEW)->life -
				   sample_of(diff, change, WKL_OLD)->life);

	if (change->traits.is_remainder && of_life > 0.5 && of_life < 1.5 &&
	    !diff->run->selection.wanted.list.count &&
	    wkl_diff_role(diff, change) & WKL_NAME_OUTLASTS)
		return WKL_BYSTANDER;
	return WKL_OTHER;
}

/** One input's part in a comparison. */
struct side {
	double value, error;
	const struct wkl_figure_sample *sample;
};

static struct side side_of(const struct wkl_diff *diff, const struct wkl_change *change,
			   enum wkl_diff_side side)
{
	return (struct side){ .value = change->values[side],
			      .error = change->errors[side],
			      .sample = sample_of(diff, change, side) };
}

/** Spans that never end in the old trace would hide a rise in those that do. */
static void prefer_finished(struct side *old, struct side *new)
{
	double old_value = old->sample->finished_value;
	double new_value = new->sample->finished_value ?: new->value;

	if (!old_value || new_value / old_value <= new->value / old->value)
		return;
	old->value = old_value;
	old->error = old->sample->finished_error;
	new->error = new->sample->finished_value ? new->sample->finished_error : new->error;
	new->value = new_value;
}

struct wkl_comparison wkl_diff_compare(const struct wkl_diff *diff, enum wkl_basis basis,
				       const struct wkl_change *change)
{
	struct side old = side_of(diff, change, WKL_OLD), new = side_of(diff, change, WKL_NEW);
	struct wkl_comparison numbers = { .scale = scale_of(diff, basis, change) };
	bool is_sampled = change->kind == WKL_FIGURE_DELAY || change->kind == WKL_FIGURE_SPAN;

	if (change->traits.may_be_unknown)
		numbers.unseen = fabs(numbers.scale * new.sample->unknown - old.sample->unknown);
	prefer_finished(&old, &new);
	numbers.base = old.value;
	numbers.scaled = numbers.scale * new.value;
	numbers.noise = hypot(errors_allowed(is_sampled ? old.sample->count : 0) * old.error,
			      errors_allowed(is_sampled ? new.sample->count : 0) * numbers.scale *
				      new.error) +
			numbers.unseen;
	if (wkl_change_is_duration(change)) {
		numbers.scaled = round(numbers.scaled);
		numbers.noise = round(numbers.noise);
	}
	numbers.change = numbers.scaled - numbers.base;
	numbers.percent = numbers.change ? 100 * numbers.change / fabs(numbers.base) : 0;
	return numbers;
}

struct wkl_comparison wkl_diff_judge(const struct wkl_diff *diff, enum wkl_basis basis,
				     struct wkl_change *change)
{
	for (int side = 0; side < WKL_SIDES; side++)
		if (isnan(change->values[side]) && change->traits.zero_if_missing)
			change->values[side] = change->errors[side] = 0;

	struct wkl_comparison numbers = wkl_diff_compare(diff, basis, change);

	give_verdict(change, &numbers);
	// More of a count in a stat file may be good or bad.
	change->is_gain =
		!diff->inputs[WKL_OLD].is_stat &&
		(change->kind == WKL_FIGURE_METRIC ? numbers.change > 0 : numbers.change < 0);
	change->impact = impact_of(diff, change, &numbers);
	change->concern = concern_of(diff, change, &numbers);
	return numbers;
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
