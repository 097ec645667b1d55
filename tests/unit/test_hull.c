#include "unit.h"

#include "sync/hull.h"

#include <math.h>

#define EPOCH INT64_C(1700000000000000000)
#define SCALE 1000000

static double slope(struct wkl_clock_map line)
{
	return 1 + (double)line.drift / (double)WKL_DRIFT_ONE;
}

/* Trace Compass's vector, with its bounds recomputed. It calls the last one accurate. */
TEST(follows_the_test_vector)
{
	static const struct {
		struct wkl_crossing crossing;
		enum wkl_quality quality;
		double least, most, slope, intercept;
	} steps[] = {
		{ { 1, 1, false }, WKL_QUALITY_INCOMPLETE },
		{ { 1, 3, true }, WKL_QUALITY_APPROXIMATE, 1, 1, 1, 1 },
		{ { 3, 2, false }, WKL_QUALITY_APPROXIMATE, 1, 1, 1, 1 },
		{ { 3, 5, true }, WKL_QUALITY_ACCURATE, -0.5, 2, 0.75, 1.25 },
		{ { 4, 8, true }, WKL_QUALITY_ACCURATE, -0.5, 2, 0.75, 1.25 },
		{ { 5, 4, false }, WKL_QUALITY_ACCURATE, 0.25, 2, 1.125, 0.875 },
		{ { 6, 4, false }, WKL_QUALITY_ACCURATE, 0.25, 2, 1.125, 0.875 },
		{ { 6, 7, true }, WKL_QUALITY_ACCURATE, 0.25, 1.2, 0.725, 1.275 },
		{ { 7, 4, true }, WKL_QUALITY_FAILED },
	};
	struct wkl_crossing crossings[G_N_ELEMENTS(steps)];
	struct wkl_fit fit;

	assert_true(wkl_fit_hull(crossings, 0, &fit));
	assert_int_equal(fit.quality, WKL_QUALITY_ABSENT);
	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
		crossings[i] = steps[i].crossing;
		crossings[i].x = EPOCH + crossings[i].x * SCALE;
		crossings[i].y = EPOCH + crossings[i].y * SCALE;
		assert_true(wkl_fit_hull(crossings, i + 1, &fit));
		assert_int_equal(fit.quality, steps[i].quality);
		if (fit.quality < WKL_QUALITY_APPROXIMATE)
			continue;
		assert_true(fabs(slope(fit.lowest) - steps[i].least) < 1e-12);
		assert_true(fabs(slope(fit.highest) - steps[i].most) < 1e-12);
		assert_true(fabs(slope(fit.line) - steps[i].slope) < 1e-12);
		assert_int_equal(wkl_clock_map_time(&fit.line, EPOCH) - EPOCH,
				 llround(steps[i].intercept * SCALE));
	}
}

TEST(two_messages_can_clash_at_one_time)
{
	struct wkl_crossing crossings[] = { { 0, -900, false },	   { 0, 900, true },
					    { 1000, 999, true },   { 1000, 1000, false },
					    { 2000, 1100, false }, { 2000, 2900, true } };
	struct wkl_fit fit;

	assert_true(wkl_fit_hull(crossings, G_N_ELEMENTS(crossings), &fit));
	assert_int_equal(fit.quality, WKL_QUALITY_FAILED);
}

static void check_random_clock(GRand *chance)
{
	struct wkl_crossing crossings[64];
	size_t count = g_rand_int_range(chance, 2, G_N_ELEMENTS(crossings));
	int bits = g_rand_int_range(chance, 20, 52);
	struct wkl_clock_map truth = { EPOCH, (int64_t)random_magnitude(chance, 61),
				       g_rand_int_range(chance, -500, 500) *
					       (WKL_DRIFT_ONE / SCALE) };
	struct wkl_fit fit;

	for (size_t i = 0; i < count; i++) {
		int64_t x = EPOCH + (int64_t)g_rand_double_range(chance, 0, ldexp(1, bits));
		int64_t delay = 1 + (int64_t)random_magnitude(chance, bits - 8);

		crossings[i] = (struct wkl_crossing){
			x, wkl_clock_map_time(&truth, x) + (i % 2 ? delay : -delay), i % 2
		};
	}
	assert_true(wkl_fit_hull(crossings, count, &fit));
	assert_true(count < 16 || fit.quality == WKL_QUALITY_ACCURATE);
	if (fit.quality != WKL_QUALITY_ACCURATE)
		return;

	struct wkl_clock_map back = wkl_clock_map_invert(fit.line);

	for (size_t i = 0; i < count; i++) {
		int64_t x = crossings[i].x, fitted = wkl_clock_map_time(&fit.line, x);

		assert_true(crossings[i].outward ? crossings[i].y >= fitted - 1
						 : crossings[i].y <= fitted + 1);
		assert_true(ABS(fitted - wkl_clock_map_time(&truth, x)) <=
			    wkl_fit_error(&fit, x, x));
		assert_true(ABS(wkl_clock_map_time(&back, fitted) - x) <= 1);
	}
}

TEST(keeps_messages_in_order_and_the_truth_within_the_bound)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);

	for (int round = 0; round < 5000; round++)
		check_random_clock(chance);
}

/* A burst both ways, with messages one way long before it, long after it, or both. */
static bool check_random_burst(GRand *chance)
{
	struct wkl_crossing crossings[32];
	size_t burst = g_rand_int_range(chance, 2, 8),
	       count = burst + g_rand_int_range(chance, 0, 24);
	int64_t length = INT64_C(1) << g_rand_int_range(chance, 24, 42);
	double earliest = g_rand_int_range(chance, -1, 1), latest = g_rand_int_range(chance, 0, 2);
	bool outward = g_rand_boolean(chance);
	struct wkl_clock_map truth = { .from = EPOCH,
				       .to = (int64_t)random_magnitude(chance, 61),
				       .drift = g_rand_int_range(chance, -200, 201) *
						(WKL_DRIFT_ONE / SCALE) };
	struct wkl_fit fit;

	for (size_t i = 0; i < count; i++) {
		double share = earliest + (latest - earliest) * g_rand_double(chance);
		int64_t x = EPOCH + (i < burst ? g_rand_int_range(chance, 0, SCALE)
					       : (int64_t)(share * (double)length));
		int64_t delay = g_rand_int_range(chance, 1000, 100000);
		bool out = i < burst ? i % 2 : outward;

		crossings[i] = (struct wkl_crossing){ .x = x,
						      .y = wkl_clock_map_time(&truth, x) +
							   (out ? delay : -delay),
						      .outward = out };
	}
	assert_true(wkl_fit_hull(crossings, count, &fit));
	if (fit.quality == WKL_QUALITY_ACCURATE)
		assert_true(wkl_fit_least_drift(crossings, count, &fit));
	if (fit.quality != WKL_QUALITY_APPROXIMATE)
		return false;
	for (size_t i = 0; i <= count; i++) {
		int64_t x = i < count ? crossings[i].x : EPOCH + (outward ? 2 : -2) * length;
		int64_t fitted = wkl_clock_map_time(&fit.line, x);

		assert_true(ABS(fitted - wkl_clock_map_time(&truth, x)) <=
			    wkl_fit_error(&fit, x, x));
		assert_true(i == count || (crossings[i].outward ? crossings[i].y >= fitted - 1
								: crossings[i].y <= fitted + 1));
	}
	return true;
}

TEST(an_approximate_bound_allows_for_drift)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(2);
	int fitted = 0;

	for (int round = 0; round < 5000; round++)
		fitted += check_random_burst(chance);
	assert_true(fitted > 4000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(follows_the_test_vector),
		cmocka_unit_test(two_messages_can_clash_at_one_time),
		cmocka_unit_test(keeps_messages_in_order_and_the_truth_within_the_bound),
		cmocka_unit_test(an_approximate_bound_allows_for_drift),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
