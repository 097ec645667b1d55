/**
 * @file
 * Writes JSON of mostly numbers, straight into one buffer. Commas are put in as needed. A failure
 * sticks, so a caller writes everything and checks once.
 */
#pragma once

#include "base/array.h"
#include "base/number.h"

/** Set `limit`, and zero the rest. Its owner clears `text`. */
struct wkl_json {
	size_t limit;
	/** While a list or an object is open, each value in it is followed by a comma. */
	WKL_ARRAY(char) text;
	bool out_of_memory, too_large;
};

/** Where to write up to @p size bytes, or NULL after a failure. */
char *wkl_json_room(struct wkl_json *json, size_t size);

/* A key is NULL in a list. A bracket is one of `[{` or `]}`. */
void wkl_json_open(struct wkl_json *json, const char *key, char bracket);
void wkl_json_close(struct wkl_json *json, char bracket);
void wkl_json_integer(struct wkl_json *json, const char *key, int64_t number);
/** null unless it is @p known. */
void wkl_json_optional(struct wkl_json *json, const char *key, bool known, int64_t number);
/** null if it is not finite. */
void wkl_json_real(struct wkl_json *json, const char *key, double number);
void wkl_json_boolean(struct wkl_json *json, const char *key, bool value);
/** Any bytes; NULL gives null. It has no `<`, so it is also safe inside a script element. */
void wkl_json_text(struct wkl_json *json, const char *key, const char *text);
/** Adds them to the open list. */
void wkl_json_integers(struct wkl_json *json, const int64_t *numbers, size_t count);
/** Adds a value that is JSON already. */
void wkl_json_verbatim(struct wkl_json *json, const char *key, const char *value, size_t size);
/** Takes away the comma after the outermost value. */
void wkl_json_finish(struct wkl_json *json);

#define WKL_JSON_INTEGERS(json, ...)                              \
	wkl_json_integers(json, (const int64_t[]){ __VA_ARGS__ }, \
			  sizeof((const int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t))
