#include "base/durations.h"

#define BUCKET_BITS 11
/* Enough to be worth clearing all buckets. */
#define MANY (1 << (BUCKET_BITS - 2))
#define SORT_BELOW 24
#define FEWEST_FOR_BOUNDS 5

/* Durations crowd at the low end, so the first pass goes by exponent and leading bits. */
WKL_HOT uint32_t magnitude_bucket(uint32_t value)
{
	unsigned shift = 25 - __builtin_clz(value | 64);

	return (shift << 6) + (value >> shift);
}

/*
 * Counts the values by their highest byte that differs, and keeps those with the rank's at the
 * front. Unlike quickselect, it never takes more than a few passes.
 */
static uint32_t select_small(uint32_t *values, size_t count, size_t rank)
{
	while (count >= SORT_BELOW) {
		uint32_t differing = 0, sizes[256] = { 0 }, bucket = 0;
		size_t kept = 0;

		for (size_t i = 1; i < count; i++)
			differing |= values[i] ^ values[0];
		if (!differing)
			return values[0];

		unsigned shift = 24 - __builtin_clz(differing | 0xff);

		for (size_t i = 0; i < count; i++)
			sizes[values[i] >> shift & 0xff]++;
		while (rank >= sizes[bucket])
			rank -= sizes[bucket++];
		for (size_t i = 0; i < count; i++) {
			uint32_t value = values[i];

			if ((value >> shift & 0xff) == bucket) {
				values[i] = values[kept];
				values[kept++] = value;
			}
		}
		count = kept;
	}
	for (size_t i = 1; i < count; i++) {
		uint32_t value = values[i];
		size_t place = i;

		for (; place && values[place - 1] > value; place--)
			values[place] = values[place - 1];
		values[place] = value;
	}
	return values[rank];
}

/*
 * Moves to the front the values of the buckets that hold these ranks, so that each is then found
 * among few. Returns how many they are, and changes the ranks to those among them.
 */
static size_t gather_ranks(uint32_t *values, size_t count, size_t *ranks, size_t rank_count)
{
	uint32_t sizes[1 << BUCKET_BITS] = { 0 }, bucket = 0;
	bool wanted[1 << BUCKET_BITS] = { false };
	size_t kept = 0, passed = 0, dropped = 0;

	for (size_t i = 0; i < count; i++)
		sizes[magnitude_bucket(values[i])]++;
	for (size_t *rank = ranks; rank < ranks + rank_count; rank++) {
		for (; passed + sizes[bucket] <= *rank; bucket++) {
			passed += sizes[bucket];
			dropped += wanted[bucket] ? 0 : sizes[bucket];
		}
		wanted[bucket] = true;
		*rank -= dropped;
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t value = values[i];

		if (wanted[magnitude_bucket(value)]) {
			values[i] = values[kept];
			values[kept++] = value;
		}
	}
	return kept;
}

static int compare_large(const void *left, const void *right)
{
	return WKL_COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

void wkl_durations_select_each(struct wkl_durations *durations, size_t *ranks, int64_t *found,
			       size_t count)
{
	size_t small = durations->small.count, few = small, low = 0;

	while (low < count && ranks[low] < small)
		low++;
	if (low && small >= MANY)
		few = gather_ranks(durations->small.items, small, ranks, low);
	if (low < count)
		wkl_array_sort(&durations->large, compare_large);
	for (size_t i = 0; i < count; i++)
		found[i] = i < low ? select_small(durations->small.items, few, ranks[i])
				   : durations->large.items[ranks[i] - small];
}

int64_t wkl_durations_select(struct wkl_durations *durations, size_t rank)
{
	int64_t found;

	wkl_durations_select_each(durations, &rank, &found, 1);
	return found;
}

size_t wkl_durations_rank(const struct wkl_durations *durations, unsigned percent)
{
	return MAX((wkl_durations_count(durations) * percent + 99) / 100, 1) - 1;
}

int64_t wkl_durations_percentile(struct wkl_durations *durations, unsigned percent)
{
	return wkl_durations_select(durations, wkl_durations_rank(durations, percent));
}

double wkl_durations_percentile_error(struct wkl_durations *durations, unsigned percent)
{
	size_t count = wkl_durations_count(durations),
	       rank = wkl_durations_rank(durations, percent);
	// The number below the true percentile is binomial. At the top end that has no width.
	double deviation = sqrt((double)count * percent * (100 - percent)) / 100;
	size_t reach = MAX((size_t)ceil(2 * deviation), 2);

	if (count < FEWEST_FOR_BOUNDS)
		return NAN;

	size_t ranks[] = { rank - MIN(reach, rank), rank, MIN(rank + reach, count - 1) };
	int64_t found[G_N_ELEMENTS(ranks)];

	wkl_durations_select_each(durations, ranks, found, G_N_ELEMENTS(ranks));
	return (double)MAX(found[1] - found[0], found[2] - found[1]) / 2;
}

struct wkl_spread wkl_durations_spread(const struct wkl_durations *durations)
{
	struct wkl_spread spread = { 0 };

	WKL_FOR_EACH (duration, &durations->small)
		wkl_spread_add(&spread, *duration);
	WKL_FOR_EACH (duration, &durations->large)
		wkl_spread_add(&spread, (double)*duration);
	return spread;
}

bool wkl_durations_absorb(struct wkl_durations *to, struct wkl_durations *from)
{
	if (!wkl_durations_count(to)) {
		wkl_durations_clear(to);
		*to = *from;
		*from = (struct wkl_durations){ 0 };
	}
	WKL_FOR_EACH (duration, &from->small)
		if (!wkl_durations_add(to, *duration))
			return false;
	WKL_FOR_EACH (duration, &from->large)
		if (!wkl_durations_add(to, *duration))
			return false;
	wkl_durations_clear(from);
	return true;
}

void wkl_durations_clear(struct wkl_durations *durations)
{
	wkl_array_clear(&durations->small);
	wkl_array_clear(&durations->large);
}
