#include "server/json.h"

#include "table/escape.h"

#include <math.h>

char *wkl_json_room(struct wkl_json *json, size_t size)
{
	json->too_large |= json->text.count > json->limit;
	if (json->too_large ||
	    (json->out_of_memory |= !wkl_array_reserve(&json->text, json->text.count + size)))
		return NULL;
	return json->text.items + json->text.count;
}

/* Where to write a value of up to @p size bytes, and one more. */
static char *begin(struct wkl_json *json, const char *key, size_t size)
{
	char *out = wkl_json_room(json, size + (key ? strlen(key) : 0) + sizeof("\"\":,"));

	return out && key ? stpcpy(stpcpy(stpcpy(out, "\""), key), "\":") : out;
}

static void end(struct wkl_json *json, char *out, char last)
{
	*out++ = last;
	json->text.count = out - json->text.items;
}

void wkl_json_open(struct wkl_json *json, const char *key, char bracket)
{
	char *out = begin(json, key, 0);

	if (out)
		end(json, out, bracket);
}

void wkl_json_finish(struct wkl_json *json)
{
	json->text.count -= json->text.count && json->text.items[json->text.count - 1] == ',';
}

void wkl_json_close(struct wkl_json *json, char bracket)
{
	wkl_json_finish(json);
	wkl_json_verbatim(json, NULL, &bracket, 1);
}

void wkl_json_verbatim(struct wkl_json *json, const char *key, const char *value, size_t size)
{
	char *out = begin(json, key, size);

	if (out)
		end(json, mempcpy(out, value, size), ',');
}

static void put_word(struct wkl_json *json, const char *key, const char *word)
{
	wkl_json_verbatim(json, key, word, strlen(word));
}

void wkl_json_integer(struct wkl_json *json, const char *key, int64_t number)
{
	char *out = begin(json, key, WKL_NUMBER_ROOM);

	if (out)
		end(json, wkl_put_signed(out, number, 0), ',');
}

void wkl_json_integers(struct wkl_json *json, const int64_t *numbers, size_t count)
{
	char *out = wkl_json_room(json, count * WKL_NUMBER_ROOM);

	for (size_t i = 0; out && i < count; i++) {
		out = wkl_put_signed(out, numbers[i], 0);
		end(json, out++, ',');
	}
}

void wkl_json_optional(struct wkl_json *json, const char *key, bool known, int64_t number)
{
	if (known)
		wkl_json_integer(json, key, number);
	else
		put_word(json, key, "null");
}

void wkl_json_real(struct wkl_json *json, const char *key, double number)
{
	char digits[G_ASCII_DTOSTR_BUF_SIZE];

	put_word(json, key,
		 isfinite(number) ? g_ascii_formatd(digits, sizeof(digits), "%.15g", number)
				  : "null");
}

void wkl_json_boolean(struct wkl_json *json, const char *key, bool value)
{
	put_word(json, key, value ? "true" : "false");
}

void wkl_json_text(struct wkl_json *json, const char *key, const char *text)
{
	if (!text) {
		put_word(json, key, "null");
		return;
	}

	char *out = begin(json, key, strlen(text) * WKL_ESCAPE_GROWTH + sizeof("\"\""));

	if (!out)
		return;
	*out++ = '"';
	while (*text) {
		size_t size = strcspn(text, "<");

		out = size ? wkl_escape(out, text, size, WKL_ESCAPE_JSON) : stpcpy(out, "\\u003c");
		text += size ?: 1;
	}
	end(json, stpcpy(out, "\""), ',');
}
