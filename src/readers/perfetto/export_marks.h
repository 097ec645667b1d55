/**
 * @file
 * What `export --to perfetto` and the reader agree on, beyond Perfetto's schema.
 */
#pragma once

#include "readers/reader.h"

/** An export names this as its tracing service, followed by the version. */
#define WKL_EXPORT_RECORDER "wakeline "
/**
 * The state at a switch that never happened, but bounds a run whose start or end was not seen.
 * Perfetto shows it as N, "No Load", which alone is no kernel's state.
 */
#define WKL_EXPORT_UNKNOWN_STATE 0x400
#define WKL_EXPORT_UNKNOWN_PRIORITY (-1)

/** Whether a Perfetto trace is an export of this version or an earlier one, and so no recording. */
bool wkl_is_perfetto_export(const struct wkl_reader_input *input);
