#include "report/layer_choice.h"

#include "graph/file.h"
#include "graph/rule_layers.h"

static unsigned find_built_in(const char *name, unsigned all)
{
	for (unsigned layer = 0; layer < WKL_FIRST_RULE_LAYER; layer++)
		if (!g_ascii_strcasecmp(name, wkl_layer_name(layer)))
			return 1U << layer;
	return g_ascii_strcasecmp(name, "all") ? 0 : all;
}

static struct wkl_error *unknown_layer(struct wkl_graph *graph, const char *name)
{
	g_autofree char *built_in = wkl_layer_list(WKL_LINK_LAYERS | WKL_TIMELINES);
	g_autoptr(GString) known = g_string_new(built_in);

	for (size_t i = 0; graph && i < graph->rule_count; i++)
		g_string_append_printf(known, ",%s",
				       wkl_graph_layer_name(graph, WKL_FIRST_RULE_LAYER + i));
	return wkl_error_usage("--layer '%s': choose among %s, or all", name, known->str);
}

static bool may_have_rules(const struct wkl_request *request)
{
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file file = { 0 };

	if (request->graph || request->common.rule_files || request->common.rule_text)
		return true;
	if (g_file_test(request->path, G_FILE_TEST_IS_REGULAR))
		wkl_error_free(wkl_file_open(&file, request->path));
	return file.open && wkl_graph_file_recognised(&file);
}

struct wkl_error *wkl_layers_parse(const struct wkl_request *request, const char *list,
				   unsigned all, unsigned *layers)
{
	g_auto(GStrv) names = wkl_split_list(list);

	*layers = 0;
	for (char **name = names; *name; name++) {
		unsigned found = find_built_in(g_strstrip(*name), all);

		if (!found && !wkl_is_built_in_rule_layer(*name) &&
		    g_ascii_strcasecmp(*name, WKL_BINDER_LAYER) != 0 && !may_have_rules(request))
			return unknown_layer(NULL, *name);
		*layers |= found ?: WKL_RULE_LAYERS;
	}
	return NULL;
}

struct wkl_error *wkl_layers_find_rules(struct wkl_graph *graph, const char *list, uint64_t *rules)
{
	g_auto(GStrv) names = wkl_split_list(list ?: "all");
	uint64_t users = wkl_graph_rules_of_kind(graph, WKL_RULE_LAYER) |
			 wkl_graph_rules_of_kind(graph, WKL_RULE_CAUSE) |
			 wkl_graph_rules_of_kind(graph, WKL_RULE_SPAN);

	*rules = 0;
	for (char **name = names; *name; name++) {
		uint64_t found = 0;

		if (!g_ascii_strcasecmp(g_strstrip(*name), "all") ||
		    !g_ascii_strcasecmp(*name, wkl_layer_name(WKL_FIRST_RULE_LAYER)))
			found = users;
		for (size_t i = 0; i < graph->rule_count; i++)
			if (!g_ascii_strcasecmp(
				    *name, wkl_graph_layer_name(graph, WKL_FIRST_RULE_LAYER + i)))
				found = UINT64_C(1) << i;
		if (!found && !g_ascii_strcasecmp(*name, WKL_BINDER_LAYER))
			return wkl_error_new("the layer " WKL_BINDER_LAYER
					     " needs the events binder_transaction and "
					     "binder_transaction_received; record them, as "
					     "atrace's category binder_driver does");
		if (!found && !find_built_in(*name, WKL_LINK_LAYERS))
			return unknown_layer(graph, *name);
		*rules |= found;
	}
	return NULL;
}
