#include "analysis/finding_ledger.h"

#include "analysis/heuristics.h"
#include "analysis/holds.h"

bool wkl_ledger_open(struct wkl_ledger *ledger)
{
	return wkl_array_extend(&ledger->findings.list, 1) &&
	       wkl_array_extend(&ledger->findings.shares, 1);
}

void wkl_ledger_close(struct wkl_ledger *ledger)
{
	wkl_map_clear(&ledger->finding_places);
	wkl_map_clear(&ledger->share_places);
}

bool wkl_ledger_post(struct wkl_ledger *ledger)
{
	__auto_type shares = &ledger->findings.shares;
	uint32_t places[WKL_PENDING_SHARES];
	size_t count = ledger->pending_count;

	for (size_t i = 0; i < count; i++) {
		size_t known = shares->count;
		const struct wkl_share *share = wkl_find_or_append(
			shares, &ledger->share_places, ledger->pending_keys[i], ledger->pending[i]);

		if (shares->count > known)
			shares->items[known].time = 0;
		ledger->failed |= !share;
		places[i] = share ? share - shares->items : 0;
		__builtin_prefetch(&shares->items[places[i]].time);
	}
	for (size_t i = 0; i < count; i++)
		wkl_add_time(&shares->items[places[i]].time, ledger->pending[i].time);
	ledger->pending_count = 0;
	return !ledger->failed;
}

void wkl_ledger_clear(struct wkl_ledger *ledger)
{
	wkl_ledger_close(ledger);
	wkl_findings_clear(&ledger->findings);
}

/* @p part is of the stretch that ends at @p end. */
static void add_spells(struct wkl_finding *sum, const struct wkl_finding *part, int64_t end)
{
	int64_t spell = MAX(sum->spell - MAX(sum->since - end, 0) / WKL_SPELL_GAP_DIVISOR, 0);

	sum->worst_spell = MAX(sum->worst_spell, part->worst_spell);
	if (part->most_net_spell)
		sum->worst_spell = MAX(sum->worst_spell, spell + part->most_net_spell);
	sum->spell = MAX(part->spell, spell + part->net_spell);
	sum->since = part->since;
}

static void add_finding(struct wkl_finding *sum, const struct wkl_finding *part)
{
	wkl_add_time(&sum->blocking, part->blocking);
	wkl_add_time(&sum->seen, part->seen);
	wkl_add_time(&sum->held, part->held);
	wkl_add_time(&sum->counted, part->counted);
	sum->elapsed += part->elapsed;
	sum->on_path += part->on_path;
	sum->waits += part->waits;
	sum->longest = MAX(sum->longest, part->longest);
	sum->longest_real_time = MAX(sum->longest_real_time, part->longest_real_time);
	sum->most_waiters = MAX(sum->most_waiters, part->most_waiters);
	sum->open = MAX(sum->open, part->open);
}

bool wkl_ledger_add_stretch(struct wkl_ledger *ledger, const struct wkl_findings *part, int64_t end)
{
	struct wkl_findings *all = &ledger->findings;
	g_autofree uint32_t *places = wkl_try_new0(uint32_t, part->list.count);

	if (!places)
		return false;
	for (size_t i = 1; i < part->list.count; i++) {
		const struct wkl_finding *finding = &part->list.items[i];
		struct wkl_finding *sum = wkl_find_or_append(
			&all->list, &ledger->finding_places, finding->key,
			(struct wkl_finding){ .cause = finding->cause,
					      .target = finding->target,
					      .thread = finding->thread,
					      .state = finding->state,
					      .is_commands_own = finding->is_commands_own });

		if (!sum)
			return false;
		places[i] = sum - all->list.items;
		add_finding(sum, finding);
		add_spells(sum, finding, end);
	}
	for (size_t i = 1; i < part->shares.count; i++) {
		struct wkl_share share = part->shares.items[i];

		share.finding = places[share.finding];
		wkl_ledger_add_share(ledger, share);
	}
	wkl_add_time(&all->left_out, part->left_out);
	wkl_add_time(&all->unknown, part->unknown);
	all->path_length += part->path_length;
	return wkl_ledger_post(ledger);
}
