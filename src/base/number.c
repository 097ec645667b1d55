#include "base/number.h"

#define EIGHT_DIGITS 100000000

/* Each counts one digit from 0 to 9. */
#define ONES(d)                                                                        \
	(d) + 0x0, (d) + 0x1000000, (d) + 0x2000000, (d) + 0x3000000, (d) + 0x4000000, \
		(d) + 0x5000000, (d) + 0x6000000, (d) + 0x7000000, (d) + 0x8000000,    \
		(d) + 0x9000000
#define TENS(d)                                                                         \
	ONES((d) + 0x0), ONES((d) + 0x10000), ONES((d) + 0x20000), ONES((d) + 0x30000), \
		ONES((d) + 0x40000), ONES((d) + 0x50000), ONES((d) + 0x60000),          \
		ONES((d) + 0x70000), ONES((d) + 0x80000), ONES((d) + 0x90000)
#define HUNDREDS(d)                                                                         \
	TENS((d) + 0x0), TENS((d) + 0x100), TENS((d) + 0x200), TENS((d) + 0x300),           \
		TENS((d) + 0x400), TENS((d) + 0x500), TENS((d) + 0x600), TENS((d) + 0x700), \
		TENS((d) + 0x800), TENS((d) + 0x900)
#define THOUSANDS(d)                                                                        \
	HUNDREDS((d) + 0x0), HUNDREDS((d) + 0x1), HUNDREDS((d) + 0x2), HUNDREDS((d) + 0x3), \
		HUNDREDS((d) + 0x4), HUNDREDS((d) + 0x5), HUNDREDS((d) + 0x6),              \
		HUNDREDS((d) + 0x7), HUNDREDS((d) + 0x8), HUNDREDS((d) + 0x9)

const uint32_t wkl_four_digits[10000] = { THOUSANDS(0x30303030) };

/*
 * GLib makes its C locale for the first number that it reads. A thread that waits for another to do
 * so can get EAGAIN in errno, and g_ascii_string_to_unsigned() then refuses a good number.
 */
__attribute__((constructor)) static void make_glib_locale(void)
{
	g_ascii_strtoull("0", NULL, 10);
}

char *wkl_put_long_number(char *out, uint64_t number, int width)
{
	uint64_t high = number / EIGHT_DIGITS;

	if (high >= EIGHT_DIGITS) {
		out = wkl_put_unsigned(out, high / EIGHT_DIGITS, width - 16);
		out = wkl_put_spread(out, wkl_spread_digits(high % EIGHT_DIGITS), 8);
	} else {
		out = wkl_put_unsigned(out, high, width - 8);
	}
	return wkl_put_spread(out, wkl_spread_digits(number % EIGHT_DIGITS), 8);
}

char *wkl_put_negative(char *out, uint64_t magnitude, int width)
{
	char digits[WKL_NUMBER_ROOM];
	int count = (int)(wkl_put_unsigned(digits, magnitude, 0) - digits);

	out = wkl_put_spaces(out, width - count - 1);
	*out++ = '-';
	return mempcpy(out, digits, count);
}

char *wkl_put_hex(char *out, uint64_t number)
{
	*out++ = '0';
	*out++ = 'x';
	for (int shift = (63 - __builtin_clzll(number | 1)) & ~3; shift >= 0; shift -= 4)
		*out++ = "0123456789abcdef"[number >> shift & 15];
	return out;
}

char *wkl_put_duration(char *out, int64_t nanoseconds, int width)
{
	uint64_t size = nanoseconds < 0 ? -(uint64_t)nanoseconds : (uint64_t)nanoseconds;

	if (!size)
		return wkl_put_unsigned(out, 0, width);
	if (size < WKL_MICROSECOND)
		return stpcpy(wkl_put_signed(out, nanoseconds, width - 3), " ns");

	// The bounds are where rounding would reach 1000 of the smaller unit.
	int64_t unit = size < 999950	  ? WKL_MICROSECOND
		       : size < 999950000 ? WKL_MILLISECOND
					  : WKL_SECOND;
	const char *name = unit == WKL_MICROSECOND ? " us" : unit == WKL_MILLISECOND ? " ms" : " s";

	width -= (int)strlen(name);
	if (unit == WKL_SECOND || size < (uint64_t)unit * 9995 / 1000)
		out = wkl_put_decimal(out, wkl_divide_rounding(nanoseconds, unit / 100), 100, 2,
				      width);
	else
		out = wkl_put_decimal(out, wkl_divide_rounding(nanoseconds, unit / 10), 10, 1,
				      width);
	return stpcpy(out, name);
}

struct wkl_words wkl_duration_words(int64_t nanoseconds)
{
	struct wkl_words words;

	*wkl_put_duration(words.text, nanoseconds, 0) = '\0';
	return words;
}

struct wkl_words wkl_time_words(int64_t nanoseconds)
{
	struct wkl_words words;

	*wkl_put_decimal(words.text, nanoseconds, WKL_SECOND, 9, 0) = '\0';
	return words;
}

/* Works from the last decimal to the first, in halves, so that it is exact for any unit. */
static int64_t round_fraction(const char *decimals, size_t count, int64_t unit)
{
	int64_t halves = 0;

	while (count--)
		halves = (halves + 2 * unit * (decimals[count] - '0')) / 10;
	return (halves + 1) / 2;
}

bool wkl_parse_decimal(const char **text, int64_t unit, int64_t *nanoseconds)
{
	const char *at = *text;
	int64_t whole = 0;
	bool has_whole = g_ascii_isdigit(*at);

	for (; g_ascii_isdigit(*at); at++)
		if (__builtin_mul_overflow(whole, 10, &whole) ||
		    __builtin_add_overflow(whole, *at - '0', &whole))
			return false;
	at += *at == '.';

	size_t decimals = strspn(at, "0123456789");

	// A fraction of a nanosecond, written as such, is more likely a slip in the unit.
	if (unit == 1 && strspn(at, "0") < decimals)
		return false;
	*text = at + decimals;
	return (has_whole || decimals) && !__builtin_mul_overflow(whole, unit, &whole) &&
	       !__builtin_add_overflow(whole, round_fraction(at, decimals, unit), nanoseconds);
}

bool wkl_parse_duration(const char *text, int64_t *nanoseconds)
{
	static const struct {
		const char *name;
		int64_t size;
	} units[] = {
		{ "ns", 1 },
		{ "us", WKL_MICROSECOND },
		{ "\u00b5s", WKL_MICROSECOND }, // the micro sign, and the Greek letter
		{ "\u03bcs", WKL_MICROSECOND },
		{ "ms", WKL_MILLISECOND },
		{ "s", WKL_SECOND },
		{ "min", WKL_MINUTE },
		{ "h", WKL_HOUR },
		{ "", 1 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		const char *at = text;

		if (wkl_parse_decimal(&at, units[i].size, nanoseconds) &&
		    !strcmp(at + (*at == ' '), units[i].name))
			return *units[i].name || !*nanoseconds;
	}
	return false;
}

uint64_t wkl_number_after(const char *text, const char *label, uint64_t otherwise)
{
	const char *found = strstr(text, label);
	char *end;
	uint64_t number = found ? g_ascii_strtoull(found += strlen(label), &end, 10) : 0;

	return found && end > found ? number : otherwise;
}
