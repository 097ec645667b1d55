/**
 * @file
 * Makes the series of threads and CPUs, and the overview. Each worker has a maker of its own.
 */
#pragma once

#include "server/summary.h"

struct wkl_row_maker;

/** It reads a twin of @p graph. NULL if memory ran out. */
struct wkl_row_maker *wkl_row_maker_new(const struct wkl_graph *graph);
/** The series lies in the maker's slabs. False if memory ran out. */
bool wkl_row_maker_make(struct wkl_row_maker *maker, uint32_t row, struct wkl_series *series);
/**
 * Gives the summary the makers' slabs and their overview, and @p graph their faults; and frees
 * them. False if memory ran out.
 */
bool wkl_row_makers_finish(GPtrArray *makers, struct wkl_graph *graph, struct wkl_summary *summary);
