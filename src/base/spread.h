/**
 * @file
 * How far chance alone would move a mean or a total, judged from the scatter of its parts.
 */
#pragma once

#include <math.h>
#include <stdbool.h>

/** Fewer values than this say nothing of their scatter. */
#define WKL_FEWEST_FOR_SPREAD 3

/** All zeros is no values. */
struct wkl_spread {
	double count, sum, squares, cubes;
};

static inline void wkl_spread_add(struct wkl_spread *spread, double value)
{
	spread->count++;
	spread->sum += value;
	spread->squares += value * value;
	spread->cubes += value * value * value;
}

static inline void wkl_spread_absorb(struct wkl_spread *to, const struct wkl_spread *from)
{
	to->count += from->count;
	to->sum += from->sum;
	to->squares += from->squares;
	to->cubes += from->cubes;
}

/** The variance of the sum. With too few values, each is taken to vary by its own size. */
static inline double wkl_spread_variance(const struct wkl_spread *spread)
{
	if (spread->count < WKL_FEWEST_FOR_SPREAD)
		return spread->squares;
	return fmax(spread->squares * spread->count - spread->sum * spread->sum, 0) /
	       (spread->count - 1);
}

/** The standard error of the mean; NAN with too few values. */
static inline double wkl_spread_mean_error(const struct wkl_spread *spread)
{
	return spread->count < WKL_FEWEST_FOR_SPREAD
		       ? NAN
		       : sqrt(wkl_spread_variance(spread)) / spread->count;
}

/**
 * The variance of the sum of lengths that follow a program's own rhythm. Each counts by its length,
 * so that brief ones among regular long ones are no scatter. For random, exponential lengths it
 * equals wkl_spread_variance().
 */
static inline double wkl_spread_rhythm_variance(const struct wkl_spread *spread)
{
	// One or two lengths make up the sum.
	if (spread->sum * spread->sum <= (WKL_FEWEST_FOR_SPREAD - 0.5) * spread->squares)
		return spread->squares;
	return fmax(spread->cubes * spread->sum / spread->squares - spread->squares, 0);
}

/** A total, its variance, and the sum of its parts' squares. */
struct wkl_total {
	double sum, variance, squares;
};

/** Waits for a CPU or a device come in bursts, and have no rhythm. */
static inline struct wkl_total wkl_spread_total(const struct wkl_spread *spread, bool has_rhythm)
{
	return (struct wkl_total){ spread->sum,
				   has_rhythm ? wkl_spread_rhythm_variance(spread)
					      : wkl_spread_variance(spread),
				   spread->squares };
}

static inline void wkl_total_add(struct wkl_total *whole, struct wkl_total part)
{
	whole->sum += part.sum;
	whole->variance += part.variance;
	whole->squares += part.squares;
}

/**
 * The standard error of one of the parts that tile a fixed time, where they crowd each other. It is
 * no more than if its own stays, or the others', came wholly at random: one long sleep beside
 * thousands of short runs does not put their total in doubt.
 */
static inline double wkl_total_part_error(struct wkl_total whole, struct wkl_total part)
{
	double share = whole.sum ? part.sum / whole.sum : 0;
	double crowded = (1 - share) * (1 - share) * part.variance +
			 share * share * fmax(whole.variance - part.variance, 0);

	return sqrt(fmin(crowded, fmin(part.squares, fmax(whole.squares - part.squares, 0))));
}

/** A ratio of two sums, gathered as its parts' ratios and their divisors. All zeros is none. */
struct wkl_ratio {
	struct wkl_spread weights, products;
	/** Of each weight times its product. */
	double mixed;
};

static inline void wkl_ratio_add(struct wkl_ratio *ratio, double value, double weight)
{
	wkl_spread_add(&ratio->weights, weight);
	wkl_spread_add(&ratio->products, value * weight);
	ratio->mixed += value * weight * weight;
}

static inline double wkl_ratio_value(const struct wkl_ratio *ratio)
{
	return ratio->products.sum / ratio->weights.sum;
}

/** Its standard error; NAN with too few parts. */
static inline double wkl_ratio_error(const struct wkl_ratio *ratio)
{
	double value = wkl_ratio_value(ratio), count = ratio->weights.count;
	double residuals = ratio->products.squares - 2 * value * ratio->mixed +
			   value * value * ratio->weights.squares;

	return count < WKL_FEWEST_FOR_SPREAD
		       ? NAN
		       : sqrt(fmax(residuals, 0) * count / (count - 1)) / ratio->weights.sum;
}
