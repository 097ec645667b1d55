/**
 * @file
 * Android's Binder transactions, from their sending to their receipt.
 *
 * They are a layer beside the rules'. A wakeup already leads a path along most of them. The others
 * waited until one of the service's threads was free, and the timelines keep those as causes.
 */
#pragma once

#include "graph/rule_layers.h"

struct wkl_binder;

/**
 * Gives NULL if the trace has no transactions. @p links has begun, if the graph is to have the
 * rules' layers. Subscribe after the model has.
 */
struct wkl_error *wkl_binder_new(struct wkl_source *source, struct wkl_model *model,
				 struct wkl_rule_links *links, struct wkl_binder **binder);
struct wkl_observer wkl_binder_observer(struct wkl_binder *binder);
void wkl_binder_free(struct wkl_binder *binder);
WKL_DEFINE_AUTO(wkl_binder)
