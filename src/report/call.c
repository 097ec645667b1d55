#include "report/call.h"

union wkl_option_lists wkl_report_options(const struct wkl_report *report)
{
	const struct wkl_option *none = wkl_no_options;

	return (union wkl_option_lists){
		.frequency = report->shows_frequency ? wkl_frequency_options : none,
		.symbols = report->names_addresses ? wkl_symbol_options : none,
		.rules = report->takes_no_trace || report->reads_counts ? none : wkl_rule_options,
		.narrowing = report->can_be_narrowed ? wkl_narrowing_options : none,
		.input = report->takes_no_trace ? none : wkl_input_options,
	};
}

const struct wkl_report *wkl_report_named(const char *name)
{
	const struct wkl_report *const *report = wkl_reports;

	while (*report && strcmp((*report)->name, name) != 0)
		report++;
	return *report;
}

struct wkl_call *wkl_call_new(const struct wkl_report *report)
{
	struct wkl_call *call = g_new0(struct wkl_call, 1);

	call->report = report;
	call->request.options = g_memdup2(report->defaults, report->options_size);
	call->extra_options = wkl_no_options;
	call->paths = g_ptr_array_new_null_terminated(1, g_free, TRUE);
	call->texts = g_ptr_array_new_with_free_func(g_free);
	return call;
}

void wkl_call_free(struct wkl_call *call)
{
	union wkl_option_lists lists = wkl_report_options(call->report);

	wkl_options_clear(call->report->options, call->request.options);
	for (size_t i = 0; i < G_N_ELEMENTS(lists.all); i++)
		wkl_options_clear(lists.all[i], &call->request.common);
	g_free(call->request.options);
	g_ptr_array_unref(call->paths);
	g_ptr_array_unref(call->texts);
	g_free(call);
}

void wkl_call_add_trace(struct wkl_call *call, const char *path)
{
	g_ptr_array_add(call->paths, g_strdup(path));
	call->request.paths = (const char *const *)call->paths->pdata;
	call->request.path = call->request.paths[0];
}

static const struct wkl_option *find_option(const struct wkl_option *option, const char *name)
{
	while (option->name && strcmp(option->name, name) != 0)
		option++;
	return option->name ? option : NULL;
}

static struct wkl_error *set_flag(const struct wkl_option *option, void *values, const char *value)
{
	bool on = !value || !strcmp(value, "true");

	if (!on && strcmp(value, "false") != 0)
		return wkl_error_usage("--%s '%s': give true or false", option->name, value);
	*(bool *)((char *)values + option->offset) = on;
	return NULL;
}

const struct wkl_option *wkl_call_find_option(struct wkl_call *call, const char *name,
					      void **values)
{
	g_autofree char *dashed = g_strdelimit(g_strdup(name), "_", '-');
	union wkl_option_lists lists = wkl_report_options(call->report);
	const struct wkl_option *option = find_option(call->report->options, dashed);

	*values = option ? call->request.options : &call->request.common;
	for (size_t i = 0; i < G_N_ELEMENTS(lists.all) && !option; i++)
		option = find_option(lists.all[i], dashed);
	if (!option)
		*values = call->extra_values;
	return option ?: find_option(call->extra_options, dashed);
}

struct wkl_error *wkl_call_set(struct wkl_call *call, const char *name, const char *value)
{
	void *values;
	const struct wkl_option *option = wkl_call_find_option(call, name, &values);

	if (!option)
		return wkl_error_usage("'%s' has no option '%s'", call->report->name, name);
	if (option->type == WKL_OPTION_FLAG)
		return set_flag(option, values, value);
	if (!value)
		return wkl_error_usage("--%s needs a value", option->name);

	char *kept = g_strdup(value);

	g_ptr_array_add(call->texts, kept);
	return wkl_option_set(option, values, kept);
}

struct wkl_error *wkl_call_run(struct wkl_call *call)
{
	if (!call->paths->len && !call->report->takes_no_trace)
		return wkl_error_usage("'%s' needs a trace", call->report->name);
	return wkl_report_run(call->report, &call->request);
}
