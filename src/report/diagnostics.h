/**
 * @file
 * The words for diagnostics: a note for each minor one, and one warning for all the others.
 */
#pragma once

#include "table/table.h"
#include "trace/diagnose.h"

/** The clauses of the warning, as a new string; or NULL. */
char *wkl_diagnostics_warning(const GArray *diagnostics);
/** The same for what is known of an open trace so far. */
char *wkl_trace_warning(const struct wkl_trace *trace);
/** @p name is what to call the trace. Notes on scheduling are given only if @p of_scheduling. */
GStrv wkl_diagnostics_notes(const GArray *diagnostics, const char *name, bool of_scheduling);
struct wkl_error *wkl_diagnostics_write(const GArray *diagnostics, const char *name,
					struct wkl_sink *sink);
