#include "base/values.h"

#include <string.h>

void wkl_values_add_real(struct wkl_values *values, const char *name, double real)
{
	values->failed |= !wkl_array_append(
		&values->list,
		(struct wkl_value){ .name = name, .kind = WKL_VALUE_REAL, .real = real });
}

static void add_copy(struct wkl_values *values, const char *name, enum wkl_value_kind kind,
		     const void *bytes, uint32_t size)
{
	char *copy = wkl_arena_alloc(values->arena, size);
	struct wkl_value value = { .name = name, .kind = kind, .size = size, .bytes = copy };

	if (copy && wkl_array_append(&values->list, value))
		memcpy(copy, bytes, size);
	else
		values->failed = true;
}

void wkl_values_add_text(struct wkl_values *values, const char *name, const void *bytes,
			 size_t limit)
{
	add_copy(values, name, WKL_VALUE_TEXT, bytes, strnlen(bytes, MIN(limit, UINT32_MAX)));
}

void wkl_values_add_bytes(struct wkl_values *values, const char *name, const void *bytes,
			  size_t size)
{
	add_copy(values, name, WKL_VALUE_BYTES, bytes, MIN(size, UINT32_MAX));
}

const struct wkl_value *wkl_values_finish(struct wkl_values *values)
{
	wkl_values_close(values);

	size_t size = values->list.count * sizeof(struct wkl_value);
	void *copy = values->failed ? NULL : wkl_arena_alloc(values->arena, size);

	values->list.count = 0;
	return copy ? memcpy(copy, values->list.items, size) : NULL;
}
