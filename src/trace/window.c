#include "trace/window.h"

#include "base/number.h"

static bool parse_end(const char *text, int64_t trace_start, int64_t *time)
{
	int64_t origin = *text == '+' ? trace_start : 0, offset;

	if (!*text)
		return true;
	text += *text == '+';

	const char *rest = text;

	if ((!wkl_parse_decimal(&rest, WKL_SECOND, &offset) || *rest) &&
	    !wkl_parse_duration(text, &offset))
		return false;
	*time = origin + MIN(offset, WKL_MAX_TIME - MAX(origin, 0));
	return true;
}

struct wkl_error *wkl_window_parse(const char *text, int64_t trace_start, struct wkl_window *window)
{
	g_auto(GStrv) ends = g_strsplit(text ?: ":", ":", 0);
	bool start_known = trace_start != WKL_NO_TIME;

	*window = (struct wkl_window){ -WKL_MAX_TIME, WKL_MAX_TIME };
	if (g_strv_length(ends) != 2 ||
	    !parse_end(g_strstrip(ends[0]), start_known ? trace_start : 0, &window->from) ||
	    !parse_end(g_strstrip(ends[1]), start_known ? trace_start : 0, &window->to))
		return wkl_error_usage("--time-limit '%s': give seconds as A:B, A: or :B, or "
				       "add a unit (" WKL_DURATION_UNITS "); +A counts from the "
				       "start of the trace",
				       text);
	if (window->from > window->to && (start_known || (*ends[0] == '+') == (*ends[1] == '+')))
		return wkl_error_usage("--time-limit '%s': it ends before it begins", text);
	return NULL;
}
