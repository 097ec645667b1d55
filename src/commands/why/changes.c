/* Reads the values of --what-if. */

#include "commands/why/what_if.h"

#define CAUSE_PREFIX "cause:"
#define PERCENT WKL_MILLISECOND
#define MAX_PERCENT 10000

static void change_clear(void *change)
{
	g_free(((struct wkl_scaling *)change)->tasks);
}

/* WKL_CAUSE_COUNT if none has that name. */
static int cause_named(const char *name)
{
	int cause = 0;

	while (cause < WKL_CAUSE_COUNT && g_ascii_strcasecmp(name, wkl_wait_cause_name(cause)))
		cause++;
	return cause;
}

static struct wkl_error *parse_cause(const char *name, struct wkl_scaling *change)
{
	g_autoptr(GString) names = g_string_new(NULL);

	change->cause = cause_named(name);
	if (change->cause != WKL_CAUSE_COUNT)
		return NULL;
	for (int cause = 0; cause < WKL_CAUSE_COUNT; cause++)
		g_string_append_printf(names, "%s%s", cause ? ", " : "",
				       wkl_wait_cause_name(cause));
	return wkl_error_usage("--what-if: '%s' is no cause; those are %s", name, names->str);
}

static bool parse_share(const char *text, int64_t *share)
{
	g_autofree char *stripped = g_strstrip(g_strdup(text));
	const char *rest = stripped;

	return wkl_parse_decimal(&rest, PERCENT, share) &&
	       g_str_equal(rest + (*rest == ' '), "%") && *share <= MAX_PERCENT * PERCENT;
}

static struct wkl_error *parse(const char *text, struct wkl_scaling *change)
{
	const char *equals = strrchr(text, '=');
	int64_t share;

	if (!equals || equals == text + strspn(text, ", ") || !parse_share(equals + 1, &share))
		return wkl_error_usage(
			"--what-if '%s': give tasks or a cause and how long they would "
			"take, from 0%% to %d%%, as in cc1=50%% or cause:disk=0%%",
			text, MAX_PERCENT);

	g_autofree char *what = g_strstrip(g_strndup(text, equals - text));

	if (g_pattern_match_simple("*=*%*", what))
		return wkl_error_usage("--what-if '%s': give the option once for each change",
				       text);

	change->factor = (double)share / (100 * PERCENT);
	if (g_str_has_prefix(what, CAUSE_PREFIX))
		return parse_cause(g_strchug(what + strlen(CAUSE_PREFIX)), change);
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

	if (!missed->len)
		return NULL;

	const char *name = missed->pdata[0];

	if (cause_named(name) != WKL_CAUSE_COUNT)
		return wkl_error_new(
			"%s: --what-if: no task matches '%s'; for the cause, write " CAUSE_PREFIX
			"%s",
			wkl_run_trace_name(run), name, name);
	return wkl_error_new("%s: --what-if: no task matches '%s'; 'wakeline tasks' lists them",
			     wkl_run_trace_name(run), name);
}

struct wkl_error *wkl_apply_changes(const struct wkl_run *run, const GArray *changes,
				    struct wkl_what_if *what_if)
{
	for (guint i = 0; i < changes->len; i++)
		WKL_TRY(apply(run, &g_array_index(changes, struct wkl_scaling, i), what_if));
	return NULL;
}
