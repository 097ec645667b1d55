#include "event/event.h"

#include <fnmatch.h>

struct wkl_event_type *wkl_event_type_new(const char *name, enum wkl_role role)
{
	struct wkl_event_type *type = g_new0(struct wkl_event_type, 1);

	type->name = g_strdup(name);
	type->role = role;
	type->recorded = true;
	return type;
}

void wkl_event_type_clear_format(struct wkl_event_type *type)
{
	WKL_FOR_EACH (field, &type->fields)
		g_free(field->name);
	wkl_array_clear(&type->fields);
	g_clear_pointer(&type->tracepoint, g_free);
	g_clear_pointer(&type->print_format, g_free);
	type->fixed_size = 0;
	type->describe = NULL;
}

void wkl_event_type_free(struct wkl_event_type *type)
{
	wkl_event_type_clear_format(type);
	g_free(type->name);
	g_free(type);
}

bool wkl_event_type_add_field(struct wkl_event_type *type, const char *name, struct wkl_field field)
{
	struct wkl_field *added = wkl_array_push(&type->fields);

	if (!added)
		return false;
	*added = field;
	added->name = g_strdup(name);
	type->fixed_size = MAX(type->fixed_size, MAX(field.offset + field.size, field.guard));
	return true;
}

struct wkl_field *wkl_event_type_field(const struct wkl_event_type *type, const char *name)
{
	WKL_FOR_EACH (field, &type->fields)
		if (!strcmp(field->name, name))
			return field;
	return NULL;
}

struct wkl_field *wkl_event_type_field_as(const struct wkl_event_type *type, const char *name,
					  enum wkl_field_kind kind)
{
	struct wkl_field *field = wkl_event_type_field(type, name);

	return field && field->kind == kind ? field : NULL;
}

const char *wkl_event_type_short_name(const struct wkl_event_type *type)
{
	// perf lets users rename an event, and appends modifiers after a second colon.
	if (type->tracepoint)
		return type->tracepoint;

	const char *colon = strchr(type->name, ':');

	return colon ? colon + 1 : type->name;
}

static enum wkl_value_kind integer_kind(const struct wkl_field *field)
{
	if (field->hex)
		return WKL_VALUE_HEX;
	return field->is_signed ? WKL_VALUE_SIGNED : WKL_VALUE_UNSIGNED;
}

static void describe_array(const struct wkl_field *field, struct wkl_bytes bytes,
			   struct wkl_values *values)
{
	uint32_t step = field->element_size;

	wkl_values_add(values, field->name, WKL_VALUE_OPEN_LIST, 0);
	for (uint32_t at = 0; step <= bytes.size - at; at += step)
		wkl_values_add(
			values, NULL, integer_kind(field),
			wkl_load_integer(bytes.start + at, step, field->is_signed, field->swap));
	wkl_values_close(values);
}

void wkl_field_describe(const struct wkl_field *field, const struct wkl_event *event,
			struct wkl_values *values)
{
	if (!wkl_field_is_present(field, event))
		return;

	struct wkl_bytes bytes = wkl_field_bytes(field, event);

	switch (field->kind) {
	case WKL_FIELD_INTEGER:
		wkl_values_add(values, field->name, integer_kind(field),
			       wkl_field_integer(field, event));
		break;
	case WKL_FIELD_REAL:
		// The value's number and real share their bits.
		wkl_values_add(values, field->name, WKL_VALUE_REAL,
			       wkl_load_u64(bytes.start, field->swap));
		break;
	case WKL_FIELD_TEXT:
		wkl_values_add_text(values, field->name, bytes.start, bytes.size);
		break;
	case WKL_FIELD_ARRAY:
		describe_array(field, bytes, values);
		break;
	}
}

void wkl_event_describe(const struct wkl_event_type *type, const struct wkl_event *event,
			struct wkl_values *values)
{
	if (type->describe) {
		type->describe(type, event, values);
		return;
	}
	WKL_FOR_EACH (field, &type->fields)
		if (!field->common)
			wkl_field_describe(field, event, values);
}

bool wkl_event_type_is_among(const struct wkl_event_type *type, GStrv patterns)
{
	for (char **pattern = patterns; *pattern; pattern++)
		if (!strcmp(*pattern, type->name) || !fnmatch(*pattern, type->name, 0) ||
		    !fnmatch(*pattern, wkl_event_type_short_name(type), 0))
			return true;
	return false;
}
