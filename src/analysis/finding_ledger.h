/**
 * @file
 * Findings while they are being added up.
 */
#pragma once

#include "analysis/findings.h"

// There are millions of shares, and a call for each hash would show.
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Nearly every share misses the cache twice. So many are looked up together, and miss at once. */
#define WKL_PENDING_SHARES 32

/** Findings, with what tells them and their shares apart. All zeros is empty. */
struct wkl_ledger {
	struct wkl_findings findings;
	/** From what a finding or a share is to 1 + its place; the first of each stays empty. */
	struct wkl_map finding_places, share_places;
	/** What is yet to be added to the shares. */
	struct wkl_share pending[WKL_PENDING_SHARES];
	uint64_t pending_keys[WKL_PENDING_SHARES];
	size_t pending_count;
	bool failed;
};

bool wkl_ledger_open(struct wkl_ledger *ledger);
/** Keeps only `findings`. */
void wkl_ledger_close(struct wkl_ledger *ledger);
/** Adds what is pending. False if memory has run out, now or before. */
bool wkl_ledger_post(struct wkl_ledger *ledger);
/** Adds the stretch that ends at @p end, before all that it has. False if memory ran out. */
bool wkl_ledger_add_stretch(struct wkl_ledger *ledger, const struct wkl_findings *part,
			    int64_t end);
void wkl_ledger_clear(struct wkl_ledger *ledger);

/** Its time will go to the share that is like it. */
WKL_HOT void wkl_ledger_add_share(struct wkl_ledger *ledger, struct wkl_share share)
{
	// In whole words, as the hash reads them: a load of several fresh stores stalls.
	const uint64_t identity[] = {
		(uint64_t)share.finding << 32 | share.thread,
		(uint64_t)share.other << 32 | share.serving,
		(uint64_t)share.target << 32 | share.resolved->number,
		share.kind << 16 | share.cause << 8 | share.state,
	};
	uint64_t key = XXH3_64bits(identity, sizeof(identity));

	wkl_map_prefetch(&ledger->share_places, key);
	ledger->pending_keys[ledger->pending_count] = key;
	ledger->pending[ledger->pending_count] = share;
	if (++ledger->pending_count == WKL_PENDING_SHARES)
		wkl_ledger_post(ledger);
}
