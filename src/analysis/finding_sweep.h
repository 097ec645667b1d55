/**
 * @file
 * Charges one stretch of time to findings. findings.c cuts the window, and joins the stretches.
 */
#pragma once

#include "analysis/command.h"
#include "analysis/findings.h"

/** Findings, with what tells them and their shares apart. All zeros is empty. */
struct wkl_ledger {
	struct wkl_findings findings;
	/** From what a finding or a share is to 1 + its place; the first of each stays empty. */
	struct wkl_map finding_places, share_places;
};

bool wkl_ledger_open(struct wkl_ledger *ledger);
/** Keeps only `findings`. */
void wkl_ledger_close(struct wkl_ledger *ledger);
/** The place of the share that is like this one, which starts with no time. 0 for lack of memory.
 */
uint32_t wkl_ledger_share(struct wkl_ledger *ledger, const struct wkl_share *like);

/** Fills an empty ledger. Lack of memory sets the waits' `failed`. */
void wkl_sweep_stretch(struct wkl_waits *waits, const struct wkl_finding_options *options,
		       const struct wkl_command *command, struct wkl_window stretch,
		       struct wkl_ledger *ledger);
