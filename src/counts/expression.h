/**
 * @file
 * The arithmetic of a user's metric, over the events of one list of counters.
 */
#pragma once

#include "base/error.h"
#include "counts/counter.h"

/** One allocation: free it with g_free(). */
struct wkl_expression;

/**
 * Reads @p definition from @p start on. Names can hold `-` and `/`, so only the counters tell
 * where one ends.
 */
struct wkl_error *wkl_expression_parse(const char *definition, size_t start,
				       const struct wkl_counter *counters, size_t count,
				       struct wkl_expression **expression);
/** A copy that reads the partners of counter @p own, or NULL if it does not start with that. */
struct wkl_expression *wkl_expression_bind(const struct wkl_expression *expression,
					   const struct wkl_counter *counters, size_t count,
					   size_t own);
/** Of a bound copy; NAN if any step has no value. */
double wkl_expression_value(const struct wkl_expression *expression, const double *counts,
			    double elapsed_ns);
