#include "report/suggestion.h"

static void add_word(GString *line, const char *word)
{
	bool plain = *word && !word[strspn(word, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-./+:")];
	g_autofree char *quoted = plain ? NULL : g_shell_quote(word);

	g_string_append_printf(line, " %s", quoted ?: word);
}

static void add_value(GString *line, const char *name, const char *value)
{
	if (!value)
		return;
	g_string_append_printf(line, " --%s", name);
	add_word(line, value);
}

/* If it was given. The one choice, --cache, is left out, since it must not change a result. */
static void add_option(GString *line, const struct wkl_option *option,
		       const struct wkl_common_options *common)
{
	const void *value = (const char *)common + option->offset;
	g_auto(GStrv) words = NULL;

	if (option->type == WKL_OPTION_FLAG) {
		if (*(const bool *)value)
			g_string_append_printf(line, " --%s", option->name);
	} else if (option->type == WKL_OPTION_LINES) {
		words = g_strsplit(*(char *const *)value ?: "", "\n", 0);
		for (char **word = words; *word; word++)
			add_value(line, option->name, *word);
	} else if (option->type == WKL_OPTION_TEXT || option->type == WKL_OPTION_LIST) {
		add_value(line, option->name, *(char *const *)value);
	}
}

char *wkl_suggest_command(const struct wkl_run *run, const char *command, const char *thread)
{
	static const struct wkl_option *const carried[] = { wkl_input_options, wkl_rule_options,
							    wkl_symbol_options,
							    wkl_frequency_options };
	const struct wkl_request *request = run->request;
	GString *line = g_string_new("wakeline");

	add_word(line, command);
	for (const char *const *path = request->paths; *path; path++) {
		bool looks_like_option = (*path)[0] == '-' && (*path)[1];
		g_autofree char *word = g_strconcat(looks_like_option ? "./" : "", *path, NULL);

		add_word(line, word);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(carried); i++)
		for (const struct wkl_option *option = carried[i]; option->name; option++)
			add_option(line, option, &request->common);
	add_value(line, "time-limit", request->common.time_limit);
	add_value(line, "thread", thread);
	return g_string_free(line, FALSE);
}

char *wkl_suggest_why_span(const struct wkl_run *run, const char *span)
{
	g_autofree char *command = wkl_suggest_command(run, "why", NULL);
	GString *line = g_string_new(command);

	add_value(line, "span", span);
	return g_string_free(line, FALSE);
}

char *wkl_narrowing_words(const struct wkl_run *run, bool is_shared)
{
	struct wkl_common_options common = run->request->common;
	GString *line = g_string_new(NULL);
	char withheld[] = "...";

	if (is_shared && common.selection.filter_tasks)
		common.selection.filter_tasks = withheld;
	for (const struct wkl_option *option = wkl_narrowing_options; option->name; option++)
		add_option(line, option, &common);
	return g_strchug(g_string_free(line, FALSE));
}
