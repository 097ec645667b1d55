#include "table/value_text.h"

#include "base/number.h"

#include <math.h>

size_t wkl_values_text_bound(const struct wkl_value *value)
{
	size_t bound = WKL_NUMBER_ROOM;

	for (size_t depth = 1; depth; value++) {
		depth += wkl_value_opens(value) - (value->kind == WKL_VALUE_CLOSE);
		bound += WKL_NUMBER_ROOM + ((value->name ? strlen(value->name) : 0) + value->size) *
						   WKL_ESCAPE_GROWTH;
	}
	return bound;
}

static char *put_quoted(char *out, const char *bytes, size_t size, enum wkl_escape language)
{
	bool json = language == WKL_ESCAPE_JSON;

	*out = '"';
	out = wkl_escape(out + json, bytes, size, language);
	*out = '"';
	return out + json;
}

static char *put_bytes(char *out, const struct wkl_value *value, bool json)
{
	*out = '"';
	out += json;
	for (uint32_t i = 0; i < value->size; i++) {
		*out++ = "0123456789abcdef"[(uint8_t)value->bytes[i] >> 4];
		*out++ = "0123456789abcdef"[value->bytes[i] & 15];
	}
	*out = '"';
	return out + json;
}

static char *put_scalar(char *out, const struct wkl_value *value, enum wkl_escape language)
{
	bool json = language == WKL_ESCAPE_JSON;

	switch (value->kind) {
	case WKL_VALUE_SIGNED:
		return wkl_put_signed(out, (int64_t)value->number, 0);
	case WKL_VALUE_HEX:
		return json ? wkl_put_unsigned(out, value->number, 0)
			    : wkl_put_hex(out, value->number);
	case WKL_VALUE_REAL:
		if (json && !isfinite(value->real))
			return stpcpy(out, "null");
		return out + strlen(g_ascii_dtostr(out, G_ASCII_DTOSTR_BUF_SIZE, value->real));
	case WKL_VALUE_BOOLEAN:
		return stpcpy(out, value->number ? "true" : "false");
	case WKL_VALUE_TEXT:
		return put_quoted(out, value->bytes, value->size, language);
	case WKL_VALUE_BYTES:
		return put_bytes(out, value, json);
	default:
		return wkl_put_unsigned(out, value->number, 0);
	}
}

/* Writes up to the matching CLOSE, and leaves @p next after it. Readers limit the nesting. */
static char *put_members(char *out, const struct wkl_value **next, bool is_list,
			 enum wkl_escape language)
{
	bool json = language == WKL_ESCAPE_JSON;

	for (bool first = true;; first = false) {
		const struct wkl_value *value = (*next)++;

		if (value->kind == WKL_VALUE_CLOSE)
			return out;
		if (!first)
			*out++ = json || is_list ? ',' : ' ';
		if (!is_list) {
			const char *name = value->name ?: "";

			out = put_quoted(out, name, strlen(name), language);
			*out++ = json ? ':' : '=';
		}
		if (!wkl_value_opens(value)) {
			out = put_scalar(out, value, language);
			continue;
		}

		bool opens_list = value->kind == WKL_VALUE_OPEN_LIST;

		*out++ = opens_list ? '[' : '{';
		out = put_members(out, next, opens_list, language);
		*out++ = opens_list ? ']' : '}';
	}
}

char *wkl_put_values(char *out, const struct wkl_value *values, enum wkl_escape language)
{
	return put_members(out, &values, false, language);
}
