#include "watch/conditions.h"

#include "base/number.h"
#include "event/event.h"

#define SPAN_PREFIX "span:"

const char *wkl_stall_kind_name(enum wkl_stall_kind kind)
{
	static const char *const names[] = { "delay", "blocked", "span" };

	return names[kind];
}

/* A span's name may hold any character, so the last `>` is the one. */
static struct wkl_error *parse(const char *text, struct wkl_watch_condition *condition)
{
	g_autofree char *subject = g_strdup(text);
	char *limit = strrchr(subject, '>');

	// Unquoted, the shell has taken the rest for a file to write to.
	if (!limit)
		return wkl_error_usage("--until '%s' has no limit; write 'delay>10ms', "
				       "'blocked>1s' or 'span:NAME>200ms', with the quotes",
				       text);
	*limit++ = '\0';
	if (!wkl_parse_duration(g_strstrip(limit), &condition->threshold) ||
	    condition->threshold <= 0 || condition->threshold > WKL_MAX_TIME / 2)
		return wkl_error_usage("--until '%s': give a time above zero, with its unit "
				       "(" WKL_DURATION_UNITS "), such as 10ms",
				       text);
	g_strstrip(subject);
	if (g_str_equal(subject, wkl_stall_kind_name(WKL_STALL_DELAY)))
		condition->kind = WKL_STALL_DELAY;
	else if (g_str_equal(subject, wkl_stall_kind_name(WKL_STALL_BLOCKED)))
		condition->kind = WKL_STALL_BLOCKED;
	else if (g_str_has_prefix(subject, SPAN_PREFIX) && subject[strlen(SPAN_PREFIX)])
		condition->kind = WKL_STALL_SPAN;
	else
		return wkl_error_usage("--until '%s': '%s' is not delay, blocked or span:NAME",
				       text, subject);
	if (condition->kind == WKL_STALL_SPAN)
		condition->span = g_strdup(subject + strlen(SPAN_PREFIX));
	condition->text = g_strdup(text);
	return NULL;
}

struct wkl_error *wkl_watch_conditions_parse(struct wkl_watch_conditions *conditions,
					     const char *lines)
{
	g_auto(GStrv) texts = g_strsplit(lines ?: "", "\n", 0);

	if (lines && !*texts)
		return parse("", &(struct wkl_watch_condition){ 0 });
	for (char **text = texts; *text; text++) {
		WKL_TRY_ALLOC(wkl_array_extend(&conditions->list, conditions->list.count + 1));
		WKL_TRY(parse(*text, &conditions->list.items[conditions->list.count - 1]));
	}
	return NULL;
}

void wkl_watch_conditions_clear(struct wkl_watch_conditions *conditions)
{
	WKL_FOR_EACH (condition, &conditions->list) {
		g_free(condition->text);
		g_free(condition->span);
	}
	wkl_array_clear(&conditions->list);
}

const struct wkl_watch_condition *
wkl_watch_condition_for(const struct wkl_watch_conditions *conditions, enum wkl_stall_kind kind,
			const char *span)
{
	const struct wkl_watch_condition *lowest = NULL;

	WKL_FOR_EACH (condition, &conditions->list)
		if (condition->kind == kind && !g_strcmp0(condition->span, span) &&
		    (!lowest || condition->threshold < lowest->threshold))
			lowest = condition;
	return lowest;
}
