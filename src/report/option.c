#include "report/option.h"

#include "base/number.h"

const struct wkl_option wkl_no_options[] = { { 0 } };

static struct wkl_error *set_choice(const struct wkl_option *option, int *value, const char *text)
{
	g_auto(GStrv) choices = g_strsplit(option->value, "|", 0);
	g_autofree char *listed = g_strjoinv(", ", choices);

	for (int i = 0; choices[i]; i++) {
		if (!g_ascii_strcasecmp(choices[i], text)) {
			*value = i;
			return NULL;
		}
	}
	return wkl_error_usage("--%s '%s': choose one of %s", option->name, text, listed);
}

struct wkl_error *wkl_option_set(const struct wkl_option *option, void *values, const char *text)
{
	void *value = (char *)values + option->offset;

	switch (option->type) {
	case WKL_OPTION_FLAG:
		if (option->counts)
			*(uint8_t *)value += *(uint8_t *)value < UINT8_MAX;
		else
			*(bool *)value = true;
		break;
	case WKL_OPTION_TEXT:
		*(const char **)value = text;
		break;
	case WKL_OPTION_LIST:
	case WKL_OPTION_LINES: {
		g_autofree char *before = *(char **)value;
		const char *separator = option->type == WKL_OPTION_LIST ? "," : "\n";

		*(char **)value =
			before ? g_strconcat(before, separator, text, NULL) : g_strdup(text);
		break;
	}
	case WKL_OPTION_COUNT:
		if (!g_ascii_string_to_signed(text, 10, 0, INT64_MAX, value, NULL))
			return wkl_error_usage("--%s '%s': give a whole number, 0 or more",
					       option->name, text);
		break;
	case WKL_OPTION_DURATION:
		if (!wkl_parse_duration(text, value))
			return wkl_error_usage("--%s '%s': give a duration with its unit "
					       "(" WKL_DURATION_UNITS "), such as 1.5ms",
					       option->name, text);
		break;
	case WKL_OPTION_CHOICE:
		return set_choice(option, value, text);
	}
	return NULL;
}

void wkl_options_clear(const struct wkl_option *options, void *values)
{
	for (const struct wkl_option *option = options; option->name; option++)
		if (option->type == WKL_OPTION_LIST || option->type == WKL_OPTION_LINES)
			g_clear_pointer((char **)((char *)values + option->offset), g_free);
}
