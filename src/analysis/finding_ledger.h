/**
 * @file
 * Findings while they are being added up.
 */
#pragma once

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
/** Adds the stretch that ends at @p end, before all that it has. False if memory ran out. */
bool wkl_ledger_add_stretch(struct wkl_ledger *ledger, const struct wkl_findings *part,
			    int64_t end);
void wkl_ledger_clear(struct wkl_ledger *ledger);
