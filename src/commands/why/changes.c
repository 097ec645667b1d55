/* Reads the values of --what-if. */

#include "commands/why/what_if.h"

#define CAUSE_PREFIX "cause:"
#define PERCENT WKL_MILLISECOND
#define MAX_PERCENT 10000

static void change_clear(void *change)
{
	g_free(((struct wkl_scaling *)change)->tasks);
}

static struct wkl_error *parse_cause(const char *name, struct wkl_scaling *change)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (change->cause = 0; change->cause < WKL_CAUSE_COUNT; change->cause++) {
		if (!strcmp(name, wkl_wait_cause_name(change->cause)))
			return NULL;
		g_string_append_printf(names, "%s%s", names->len ? ", " : "",
				       wkl_wait_cause_name(change->cause));
	}
	return wkl_error_usage("--what-if: '%s' is no cause; those are %s", name, names->str);
}

static struct wkl_error *parse(const char *text, struct wkl_scaling *change)
{
	const char *equals = strrchr(text, '='), *rest = equals ? equals + 1 : "";
	int64_t share;

	if (equals == text + strspn(text, ", ") || !wkl_parse_decimal(&rest, PERCENT, &share) ||
	    strcmp(rest, "%") != 0 || share > MAX_PERCENT * PERCENT)
		return wkl_error_usage(
			"--what-if '%s': give tasks or a cause and how long they would "
			"take, from 0%% to %d%%, as in cc1=50%% or cause:disk=0%%",
			text, MAX_PERCENT);

	g_autofree char *what = g_strndup(text, equals - text);

	change->factor = (double)share / (100 * PERCENT);
	if (g_str_has_prefix(what, CAUSE_PREFIX))
		return parse_cause(what + strlen(CAUSE_PREFIX), change);
	change->cause = WKL_CAUSE_WORK;
	change->tasks = g_steal_pointer(&what);
	return NULL;
}

struct wkl_error *wkl_parse_changes(const char *lines, GArray **changes)
{
	g_auto(GStrv) texts = g_strsplit(lines ?: "", "\n", 0);

	*changes = g_array_new(false, false, sizeof(struct wkl_scaling));
	g_array_set_clear_func(*changes, change_clear);
	if (lines && !*lines)
		return parse(lines, &(struct wkl_scaling){ 0 });
	for (char **text = texts; *text; text++) {
		struct wkl_scaling change = { 0 };

		WKL_TRY(parse(*text, &change));
		g_array_append_val(*changes, change);
	}
	return NULL;
}

static struct wkl_error *apply(const struct wkl_run *run, const struct wkl_scaling *change,
			       struct wkl_what_if *what_if)
{
	WKL_AUTO_CLEAR(wkl_selection) struct wkl_selection selection = { 0 };
	struct wkl_graph *graph = what_if->plan.waits->graph;

	if (change->cause != WKL_CAUSE_WORK) {
		wkl_what_if_scale(what_if, (struct wkl_time_part){ .cause = change->cause },
				  change->factor);
		return NULL;
	}
	wkl_selection_init(&selection,
			   &(struct wkl_selection_options){ .limit_to_tasks = change->tasks });
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
		if (wkl_is_selected(&selection, graph, i))
			what_if->factors.threads.items[i] *= change->factor;

	g_autoptr(GPtrArray) missed = wkl_selection_missed(&selection);

	if (missed->len)
		return wkl_error_new(
			"%s: --what-if: no task matches '%s'; 'wakeline tasks' lists them",
			wkl_run_trace_name(run), (const char *)missed->pdata[0]);
	return NULL;
}

struct wkl_error *wkl_apply_changes(const struct wkl_run *run, const GArray *changes,
				    struct wkl_what_if *what_if)
{
	for (guint i = 0; i < changes->len; i++)
		WKL_TRY(apply(run, &g_array_index(changes, struct wkl_scaling, i), what_if));
	return NULL;
}
