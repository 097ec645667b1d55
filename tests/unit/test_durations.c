#include "base/durations.h"
#include "unit.h"

#include <stdlib.h>

enum shape {
	RANDOM,
	FEW_VALUES,
	RISING,
	FALLING,
	AROUND_32_BITS,
	SHAPES
};

static int64_t make(GRand *chance, enum shape shape, size_t place, size_t count)
{
	switch (shape) {
	case RANDOM:
		return (int64_t)random_magnitude(chance, 40);
	case FEW_VALUES:
		return g_rand_int_range(chance, 0, 3);
	case RISING:
		return (int64_t)place;
	case FALLING:
		return (int64_t)(count - place) << 28;
	default:
		return (int64_t)UINT32_MAX + g_rand_int_range(chance, -2, 3);
	}
}

static int compare(const void *a, const void *b)
{
	int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;

	return (left > right) - (left < right);
}

/* Half the wider way to the values that lie two binomial deviations from the rank. */
static double expected_error(const int64_t *sorted, size_t count, size_t rank, unsigned percent)
{
	size_t reach = MAX((size_t)ceil(sqrt((double)count * percent * (100 - percent)) / 50), 2);
	int64_t below = sorted[rank] - sorted[rank - MIN(reach, rank)];
	int64_t above = sorted[MIN(rank + reach, count - 1)] - sorted[rank];

	return (double)MAX(below, above) / 2;
}

static void check(GRand *chance, enum shape shape, size_t count)
{
	g_autofree int64_t *sorted = g_new(int64_t, count);
	struct wkl_durations halves[2] = { 0 }, *all = halves;

	for (size_t i = 0; i < count; i++) {
		sorted[i] = make(chance, shape, i, count);
		assert_true(wkl_durations_add(&halves[i >= count / 2], sorted[i]));
	}
	assert_true(wkl_durations_absorb(all, &halves[1]));
	assert_int_equal(wkl_durations_count(all), count);
	assert_int_equal(wkl_durations_count(&halves[1]), 0);
	qsort(sorted, count, sizeof(*sorted), compare);
	for (int round = 0; round < 20; round++) {
		size_t rank = g_rand_int_range(chance, 0, (int)count);

		assert_int_equal(wkl_durations_select(all, rank), sorted[rank]);
	}
	for (unsigned percent = 1, covered = 0; percent <= 100; percent += count > 1000 ? 49 : 1) {
		while (covered * 100 < percent * count)
			covered++;
		assert_int_equal(wkl_durations_percentile(all, percent), sorted[covered - 1]);
		if (count >= 5)
			assert_true(wkl_durations_percentile_error(all, percent) ==
				    expected_error(sorted, count, covered - 1, percent));
	}
	wkl_durations_clear(all);
	wkl_durations_clear(&halves[1]);
}

TEST(ranks_and_percentiles_are_those_of_a_sorted_list)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);

	for (enum shape shape = 0; shape < SHAPES; shape++)
		for (size_t count = 1; count < 200000; count += 1 + count / 2)
			check(chance, shape, count);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ranks_and_percentiles_are_those_of_a_sorted_list),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
