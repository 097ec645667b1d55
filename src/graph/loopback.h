/**
 * @file
 * Finds the senders of local packets in a trace that has no packet events.
 */
#pragma once

#include "graph/graph.h"

/**
 * Of the threads that are marked `on_loopback`, as all that a softirq woke are at first, leaves
 * only those whose bystanders probably sent what woke them. False if memory ran out.
 */
bool wkl_find_loopback(struct wkl_graph *graph);
