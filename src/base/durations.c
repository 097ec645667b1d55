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
 * Counts the values by bucket, moves those of the bucket that holds the rank to the front, and
 * narrows the count and the rank to them. Unlike quickselect, it never takes more than a few
 * passes.
 */
#define NARROW(values, count, rank, bucket_count, bucket_of)      \
	do {                                                      \
		uint32_t sizes[bucket_count] = { 0 }, bucket = 0; \
		size_t kept = 0;                                  \
		for (size_t i = 0; i < (count); i++) {            \
			uint32_t value = (values)[i];             \
			sizes[bucket_of]++;                       \
		}                                                 \
		while ((rank) >= sizes[bucket])                   \
			(rank) -= sizes[bucket++];                \
		for (size_t i = 0; i < (count); i++) {            \
			uint32_t value = (values)[i];             \
			if ((bucket_of) == bucket) {              \
				(values)[i] = (values)[kept];     \
				(values)[kept++] = value;         \
			}                                         \
		}                                                 \
		(count) = kept;                                   \
	} while (0)

static uint32_t select_small(uint32_t *values, size_t count, size_t rank)
{
	if (count >= MANY)
		NARROW(values, count, rank, 1 << BUCKET_BITS, magnitude_bucket(value));
	while (count >= SORT_BELOW) {
		uint32_t differing = 0;

		for (size_t i = 1; i < count; i++)
			differing |= values[i] ^ values[0];
		if (!differing)
			return values[0];

		unsigned shift = 24 - __builtin_clz(differing | 0xff);

		NARROW(values, count, rank, 256, value >> shift & 0xff);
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
 * Moves to the front the values of the buckets that hold the ranks from @p low to @p high, so that
 * each of those ranks is found among few. Returns how many they are, and sets how many are smaller.
 */
static size_t gather_ranks(uint32_t *values, size_t count, size_t low, size_t high, size_t *smaller)
{
	uint32_t sizes[1 << BUCKET_BITS] = { 0 }, first = 0, last;
	size_t kept = 0, reached;

	for (size_t i = 0; i < count; i++)
		sizes[magnitude_bucket(values[i])]++;
	for (*smaller = 0; *smaller + sizes[first] <= low; first++)
		*smaller += sizes[first];
	for (last = first, reached = *smaller + sizes[first]; reached <= high;)
		reached += sizes[++last];
	for (size_t i = 0; i < count; i++) {
		uint32_t value = values[i];

		if (magnitude_bucket(value) - first <= last - first) {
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

int64_t wkl_durations_select(struct wkl_durations *durations, size_t rank)
{
	if (rank < durations->small.count)
		return select_small(durations->small.items, durations->small.count, rank);
	wkl_array_sort(&durations->large, compare_large);
	return durations->large.items[rank - durations->small.count];
}

static size_t rank_of(size_t count, unsigned percent)
{
	return MAX((count * percent + 99) / 100, 1) - 1;
}

int64_t wkl_durations_percentile(struct wkl_durations *durations, unsigned percent)
{
	return wkl_durations_select(durations, rank_of(wkl_durations_count(durations), percent));
}

double wkl_durations_percentile_error(struct wkl_durations *durations, unsigned percent)
{
	size_t count = wkl_durations_count(durations), rank = rank_of(count, percent);
	// The number below the true percentile is binomial. At the top end that has no width.
	double deviation = sqrt((double)count * percent * (100 - percent)) / 100;
	size_t reach = MAX((size_t)ceil(2 * deviation), 2);

	if (count < FEWEST_FOR_BOUNDS)
		return NAN;

	size_t first = rank - MIN(reach, rank), last = MIN(rank + reach, count - 1), smaller = 0;
	struct wkl_durations near = *durations;

	if (count >= MANY && last < near.small.count)
		near.small.count =
			gather_ranks(near.small.items, near.small.count, first, last, &smaller);

	int64_t middle = wkl_durations_select(&near, rank - smaller);
	int64_t low = wkl_durations_select(&near, first - smaller);
	int64_t high = wkl_durations_select(&near, last - smaller);

	return (double)MAX(middle - low, high - middle) / 2;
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
