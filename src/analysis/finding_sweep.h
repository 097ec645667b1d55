/**
 * @file
 * Charges one stretch of time to findings. findings.c cuts the window, and joins the stretches.
 */
#pragma once

#include "analysis/command.h"
#include "analysis/finding_ledger.h"

/** Fills an empty ledger. Lack of memory sets the waits' `failed`. */
void wkl_sweep_stretch(struct wkl_waits *waits, const struct wkl_finding_options *options,
		       const struct wkl_command *command, struct wkl_window stretch,
		       struct wkl_ledger *ledger);
