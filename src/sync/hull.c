#include "sync/hull.h"

#include "base/headroom.h"

/* What an approximate fit's error allows for: two crystals, each within 100 ppm of its rate. */
#define UNSEEN_DRIFT (WKL_DRIFT_ONE / 5000)

const char *wkl_quality_name(enum wkl_quality quality)
{
	static const char *const names[] = { "absent", "incomplete", "failed", "approximate",
					     "accurate" };

	return names[quality];
}

struct point {
	int64_t x, y;
};

/** From an earlier point to a later one; both x are equal if there is none. */
struct chord {
	struct point from, to;
};

static bool exists(struct chord chord)
{
	return chord.from.x < chord.to.x;
}

static int compare_slopes(struct chord a, struct chord b)
{
	return WKL_COMPARE((__int128)(a.to.y - a.from.y) * (b.to.x - b.from.x),
			   (__int128)(b.to.y - b.from.y) * (a.to.x - a.from.x));
}

static struct chord mirror(struct chord chord)
{
	return (struct chord){ { chord.from.x, -chord.from.y }, { chord.to.x, -chord.to.y } };
}

/* Adds a point at the right end of an upper hull, and returns the hull's new size. */
static size_t extend_hull(struct point *hull, size_t size, struct point point)
{
	if (size && hull[size - 1].x == point.x) {
		if (hull[size - 1].y >= point.y)
			return size;
		size--;
	}
	while (size > 1 && compare_slopes((struct chord){ hull[size - 2], hull[size - 1] },
					  (struct chord){ hull[size - 1], point }) <= 0)
		size--;
	hull[size] = point;
	return size + 1;
}

/* The flattest chord from an upper hull to a point on its right. */
static struct chord tangent(const struct point *hull, size_t size, struct point point)
{
	size_t low = 0, high = size - 1;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_slopes((struct chord){ hull[middle + 1], point },
				   (struct chord){ hull[middle], point }) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return (struct chord){ hull[low], point };
}

/*
 * The steepest line is the flattest chord from a point that it must pass above to a later one that
 * it must pass below. With y upside down (@p sign -1), the same search finds the flattest line.
 */
static struct chord find_steepest(const struct wkl_crossing *crossings, size_t count, int64_t sign,
				  struct point *hull)
{
	struct chord best = { 0 };
	size_t size = 0, added = 0;

	for (const struct wkl_crossing *at = crossings; at < crossings + count; at++) {
		if (at->outward != (sign > 0))
			continue;
		for (; crossings[added].x < at->x; added++)
			if (crossings[added].outward != at->outward)
				size = extend_hull(hull, size,
						   (struct point){ crossings[added].x,
								   sign * crossings[added].y });
		if (!size)
			continue;

		struct chord chord = tangent(hull, size, (struct point){ at->x, sign * at->y });

		if (!exists(best) || compare_slopes(chord, best) < 0)
			best = chord;
	}
	return best;
}

WKL_DEFINE_ORDER(compare_crossings, struct wkl_crossing,
		 WKL_RISING(x) ?: WKL_RISING(y) ?: WKL_RISING(outward))

/* Chords need two different x, so they miss two messages that contradict each other at one. */
static bool clash_at_one_time(const struct wkl_crossing *crossings, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (crossings[i - 1].x == crossings[i].x && crossings[i - 1].outward &&
		    !crossings[i].outward)
			return true;
	return false;
}

/* False if it is too steep to bound any clock, or for the arithmetic. */
static bool line_through(struct chord chord, struct wkl_clock_map *line)
{
	int64_t run = chord.to.x - chord.from.x;
	__int128 gain = (__int128)(chord.to.y - chord.from.y) - run;

	if (ABS(gain) >= 4 * (__int128)run)
		return false;
	*line = (struct wkl_clock_map){ .from = chord.from.x,
					.to = chord.from.y,
					.drift = (int64_t)(gain * WKL_DRIFT_ONE / run) };
	return true;
}

static struct wkl_clock_map mean_line(const struct wkl_fit *fit)
{
	__int128 sum = wkl_clock_map_wide(&fit->highest, fit->first) +
		       wkl_clock_map_wide(&fit->lowest, fit->first);

	return (struct wkl_clock_map){ .from = fit->first,
				       .to = wkl_clamp_time(sum >> 1),
				       .drift = (fit->highest.drift + fit->lowest.drift) / 2 };
}

/* The highest and the lowest line of this drift that messages of one direction each allow. */
static void bound_offset(const struct wkl_crossing *crossings, size_t count, int64_t drift,
			 struct wkl_clock_map *highest, struct wkl_clock_map *lowest)
{
	bool found[2] = { false, false };

	for (const struct wkl_crossing *at = crossings; at < crossings + count; at++) {
		struct wkl_clock_map *bound = at->outward ? highest : lowest;
		__int128 allowed = found[at->outward] ? wkl_clock_map_wide(bound, at->x) : 0;

		if (!found[at->outward] || (at->outward ? at->y < allowed : at->y > allowed))
			*bound = (struct wkl_clock_map){ .from = at->x,
							 .to = at->y,
							 .drift = drift };
		found[at->outward] = true;
	}
}

bool wkl_fit_least_drift(const struct wkl_crossing *crossings, size_t count, struct wkl_fit *fit)
{
	struct wkl_fit least = *fit;

	if (ABS(fit->least_drift) > WKL_MAX_LIKELY_DRIFT)
		return false;
	bound_offset(crossings, count, fit->least_drift, &least.highest, &least.lowest);
	if (wkl_clock_map_wide(&least.highest, least.lowest.from) < least.lowest.to)
		return false;
	bound_offset(crossings, count, fit->least_drift - UNSEEN_DRIFT, &least.drifted[0],
		     &least.drifted[1]);
	bound_offset(crossings, count, fit->least_drift + UNSEEN_DRIFT, &least.drifted[2],
		     &least.drifted[3]);
	least.quality = WKL_QUALITY_APPROXIMATE;
	least.line = mean_line(&least);
	*fit = least;
	return true;
}

/* At the very limit two messages would take no time, and rounding could put them out of order. */
static int64_t least_drift(const struct wkl_fit *fit)
{
	int64_t margin =
		MIN(WKL_DRIFT_ONE / 1000000, fit->highest.drift / 2 - fit->lowest.drift / 2);

	if (fit->highest.drift < 0)
		return fit->highest.drift - margin;
	return fit->lowest.drift > 0 ? fit->lowest.drift + margin : 0;
}

bool wkl_fit_hull(struct wkl_crossing *crossings, size_t count, struct wkl_fit *fit)
{
	size_t outward = 0;

	*fit = (struct wkl_fit){ .quality = WKL_QUALITY_ABSENT };
	if (!count)
		return true;
	qsort(crossings, count, sizeof(*crossings), compare_crossings);
	*fit = (struct wkl_fit){ .quality = WKL_QUALITY_INCOMPLETE,
				 .first = crossings[0].x,
				 .last = crossings[count - 1].x };
	for (size_t i = 0; i < count; i++)
		outward += crossings[i].outward;
	if (!outward || outward == count)
		return true;

	g_autofree struct point *hull = wkl_try_new0(struct point, count);

	if (!hull)
		return false;

	struct chord steepest = find_steepest(crossings, count, 1, hull);
	struct chord flattest = mirror(find_steepest(crossings, count, -1, hull));

	if (exists(steepest) && exists(flattest))
		fit->quality = WKL_QUALITY_FAILED;
	if (fit->quality == WKL_QUALITY_FAILED && compare_slopes(flattest, steepest) <= 0 &&
	    !clash_at_one_time(crossings, count) && line_through(steepest, &fit->highest) &&
	    line_through(flattest, &fit->lowest)) {
		fit->line = mean_line(fit);
		fit->least_drift = least_drift(fit);
		if (fit->line.drift >= -WKL_DRIFT_ONE / 2 && fit->line.drift <= WKL_DRIFT_ONE)
			fit->quality = WKL_QUALITY_ACCURATE;
	}
	if (fit->quality != WKL_QUALITY_ACCURATE)
		wkl_fit_least_drift(crossings, count, fit);
	return true;
}

/*
 * After the last message, no line within the limits of drift passes above the highest one at the
 * upper limit, or below the lowest one at the lower limit. Before the first, the limits swap.
 */
static __int128 drifted_error(const struct wkl_fit *fit, int64_t time, bool is_after)
{
	__int128 fitted = wkl_clock_map_wide(&fit->line, time);
	__int128 above = wkl_clock_map_wide(&fit->drifted[is_after ? 2 : 0], time) - fitted;
	__int128 below = fitted - wkl_clock_map_wide(&fit->drifted[is_after ? 1 : 3], time);

	return MAX(above, below);
}

/*
 * Outside the messages the extreme lines enclose all others, and the distance to the farthest line
 * is convex in x, so it is greatest at an end. Rounding adds up to two nanoseconds.
 */
int64_t wkl_fit_error(const struct wkl_fit *fit, int64_t from, int64_t to)
{
	const int64_t ends[] = { MIN(from, fit->first), MAX(to, fit->last) };
	__int128 widest = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
		__int128 width = wkl_clock_map_wide(&fit->highest, ends[i]) -
				 wkl_clock_map_wide(&fit->lowest, ends[i]);

		if (fit->quality == WKL_QUALITY_APPROXIMATE)
			width = 2 * drifted_error(fit, ends[i], i);
		widest = MAX(widest, ABS(width));
	}
	return wkl_clamp_time(widest / 2 + 2);
}
