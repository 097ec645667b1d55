#include "base/number.h"
#include "unit.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>

#define ROUNDS 100000
#define MAX_WIDTH 40

/* Compares what a writer put in `ours` with what printf makes of the other arguments. */
#define assert_prints(writer, ...)                                   \
	do {                                                         \
		char ours[MAX_WIDTH + WKL_NUMBER_ROOM], theirs[100]; \
		*(writer) = '\0';                                    \
		snprintf(theirs, sizeof(theirs), __VA_ARGS__);       \
		assert_string_equal(ours, theirs);                   \
	} while (0)

/* GLib gets this one, which leaves errno as a wait for another thread's call may. */
__attribute__((visibility("default"))) locale_t newlocale(int mask, const char *name, locale_t base)
{
	typeof(newlocale) *real = (typeof(newlocale) *)dlsym(RTLD_NEXT, "newlocale");
	locale_t locale = real(mask, name, base);

	errno = EAGAIN;
	return locale;
}

TEST(the_first_number_parses_whatever_its_locale_leaves_in_errno)
{
	guint64 number = 0;

	assert_true(g_ascii_string_to_unsigned("11", 10, 0, UINT64_MAX, &number, NULL));
	assert_int_equal(number, 11);
}

static void check_integer(uint64_t number, int width)
{
	assert_prints(wkl_put_unsigned(ours, number, width), "%*" PRIu64, width, number);
	assert_prints(wkl_put_signed(ours, (int64_t)number, width), "%*" PRId64, width,
		      (int64_t)number);
	assert_prints(wkl_put_signed(ours, (int64_t)-number, width), "%*" PRId64, width,
		      (int64_t)-number);
	assert_prints(wkl_put_hex(ours, number), "0x%" PRIx64, number);
}

TEST(integers_print_as_printf_does)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);
	uint64_t power = 1;

	for (int digits = 1; digits <= 20; digits++, power *= 10) {
		for (int width = 0; width <= MAX_WIDTH; width++) {
			check_integer(power - 1, width);
			check_integer(power, width);
		}
	}
	check_integer(UINT64_C(1) << 63, 0);
	check_integer(UINT64_MAX, 0);
	for (int i = 0; i < ROUNDS; i++)
		check_integer(random_magnitude(chance, 64), i % MAX_WIDTH);
}

TEST(decimals_print_as_printf_does)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(2);

	for (int decimals = 1, scale = 1; decimals <= 9; decimals++) {
		scale *= 10;
		for (int i = 0; i < ROUNDS / 10; i++) {
			int64_t size = (int64_t)random_magnitude(chance, 63);
			bool negative = size && i % 2;
			int width = i % MAX_WIDTH;
			char plain[40];

			snprintf(plain, sizeof(plain), "%s%" PRId64 ".%0*" PRId64,
				 negative ? "-" : "", size / scale, decimals, size % scale);
			assert_prints(wkl_put_decimal(ours, negative ? -size : size, scale,
						      decimals, width),
				      "%*s", width, plain);
		}
	}
}

TEST(halves_round_to_even)
{
	// These divisors leave the quotient exact as a double, which printf rounds to even.
	for (int divisor = 2; divisor <= 16; divisor *= 2)
		for (int number = 0; number < 200; number++) {
			assert_prints(wkl_put_signed(ours, wkl_divide_rounding(number, divisor), 0),
				      "%.0f", (double)number / divisor);
			assert_int_equal(wkl_divide_rounding(-number, divisor),
					 -wkl_divide_rounding(number, divisor));
		}
}

TEST(durations_take_the_unit_that_suits)
{
	static const struct {
		int64_t nanoseconds;
		const char *text;
	} cases[] = {
		{ 999, "999 ns" },	 { 1000, "1.00 us" },
		{ 9994, "9.99 us" },	 { 9996, "10.0 us" },
		{ 999949, "999.9 us" },	 { 999951, "1.00 ms" },
		{ 50200000, "50.2 ms" }, { 999999999, "1.00 s" },
		{ -1500, "-1.50 us" },	 { 3600 * WKL_SECOND, "3600.00 s" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_prints(wkl_put_duration(ours, cases[i].nanoseconds, 12), "%12s",
			      cases[i].text);
}

TEST(times_parse_to_the_nanosecond)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(3);

	for (int i = 0; i < ROUNDS; i++) {
		int64_t time = i ? (int64_t)random_magnitude(chance, 63) : INT64_MAX, parsed;
		char text[40];
		const char *at = text;

		snprintf(text, sizeof(text), "%" PRId64 ".%09" PRId64 ":", time / WKL_SECOND,
			 time % WKL_SECOND);
		assert_true(wkl_parse_decimal(&at, WKL_SECOND, &parsed));
		assert_int_equal(parsed, time);
		assert_string_equal(at, ":");
	}
}

TEST(durations_parse_or_are_refused)
{
	static const struct {
		const char *text;
		int64_t nanoseconds;
	} good[] = {
		{ "0", 0 },
		{ "7ns", 7 },
		{ "1.5us", 1500 },
		{ ".5ms", 500000 },
		{ "2s", 2000000000 },
		{ "1.000000001000s", 1000000001 },
		{ "2min", 120000000000 },
		{ "1.5 h", 5400000000000 },
		{ "0.5599999999999999s", 560000000 },
		{ "0.30000000000000004s", 300000000 },
		{ "0.9999999995s", 1000000000 },
		{ "0.99999999949999s", 999999999 },
		{ "0.000000000009min", 1 },
		{ "0.333333333333333333h", 1200000000000 },
	};
	static const char *const bad[] = {
		"",
		"5",
		"ms",
		".s",
		"-1ms",
		"1.5ns",
		"1e3ms",
		"1msx",
		"1m",
		"2562048h",
		"9223372036.8547758075s",
		"1.2.3s",
		"9223372036.854775808s",
		"99999999999999999999ns",
	};
	int64_t parsed;

	for (size_t i = 0; i < G_N_ELEMENTS(good); i++) {
		assert_true(wkl_parse_duration(good[i].text, &parsed));
		assert_int_equal(parsed, good[i].nanoseconds);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		if (wkl_parse_duration(bad[i], &parsed))
			fail_msg("'%s' was accepted", bad[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_number_parses_whatever_its_locale_leaves_in_errno),
		cmocka_unit_test(integers_print_as_printf_does),
		cmocka_unit_test(decimals_print_as_printf_does),
		cmocka_unit_test(halves_round_to_even),
		cmocka_unit_test(durations_take_the_unit_that_suits),
		cmocka_unit_test(times_parse_to_the_nanosecond),
		cmocka_unit_test(durations_parse_or_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
