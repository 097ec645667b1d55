#include "rules/value.h"

#include "base/number.h"

struct wkl_rule_value wkl_rule_value_of_text(const char *bytes, size_t size)
{
	const struct wkl_rule_value text = { bytes, .size = size };
	const char *at = bytes, *end = bytes + size;
	bool minus = size && *at == '-';
	uint64_t number = 0;

	at += minus;

	bool hex = end - at > 2 && at[0] == '0' && g_ascii_tolower(at[1]) == 'x';

	at += hex ? 2 : 0;
	if (at == end)
		return text;
	for (; at < end; at++) {
		int digit = hex ? g_ascii_xdigit_value(*at) : g_ascii_digit_value(*at);

		if (digit < 0 || __builtin_mul_overflow(number, hex ? 16 : 10, &number) ||
		    __builtin_add_overflow(number, digit, &number))
			return text;
	}
	if (minus && number > (uint64_t)INT64_MAX + 1)
		return text;
	return (struct wkl_rule_value){
		bytes, minus ? -number : number, size, true, minus && number, hex && !minus,
	};
}

char *wkl_rule_value_put(char *out, const struct wkl_rule_value *value, bool hex)
{
	if (hex)
		return wkl_put_hex(out, value->number);
	return value->negative ? wkl_put_signed(out, (int64_t)value->number, 0)
			       : wkl_put_unsigned(out, value->number, 0);
}

void wkl_rule_value_append(GString *text, const struct wkl_rule_value *value)
{
	char digits[WKL_NUMBER_ROOM];

	if (value->is_number)
		g_string_append_len(text, digits,
				    wkl_rule_value_put(digits, value, value->hex) - digits);
	else
		g_string_append_len(text, value->bytes, value->size);
}

struct wkl_rule_value wkl_rule_value_unpack(const uint8_t **at)
{
	const char *text = (const char *)*at + WKL_PACKED_HEAD;
	uint64_t tag, word;

	memcpy(&tag, *at, sizeof(tag));
	memcpy(&word, *at + sizeof(tag), sizeof(word));
	*at += WKL_PACKED_HEAD;
	if (tag != WKL_PACKED_TEXT)
		return wkl_rule_value_of_integer((int64_t)word, tag == WKL_PACKED_NEGATIVE,
						 tag == WKL_PACKED_HEX);
	*at += wkl_packed_text_size(word);
	return (struct wkl_rule_value){ text, .size = word };
}
