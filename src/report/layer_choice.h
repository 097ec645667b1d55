/**
 * @file
 * What `--layer` names: built-in layers, and those of rules, which only the graph can list.
 */
#pragma once

#include "graph/graph.h"
#include "report/report.h"

/**
 * Sets the bits of the layers in @p list, which may be NULL; "all" gives @p all. Any name that may
 * be a rule's gives WKL_RULE_LAYERS.
 */
struct wkl_error *wkl_layers_parse(const struct wkl_request *request, const char *list,
				   unsigned all, unsigned *layers);
/** Sets the bits, by place, of the graph's rules in @p list. With no list, those are the user's. */
struct wkl_error *wkl_layers_find_rules(struct wkl_graph *graph, const char *list, uint64_t *rules);
