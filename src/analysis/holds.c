#include "analysis/holds.h"

#define HOLDS_BEFORE_MERGING 64

// clang-format off
WKL_DEFINE_ORDER(compare_holds, struct wkl_hold,
		 WKL_RISING(kind) ?: WKL_RISING(thread) ?: WKL_RISING(name) ?:
		 WKL_RISING(cpu) ?: WKL_RISING(priority) ?: WKL_RISING(inferred))
// clang-format on

void wkl_holds_merge(struct wkl_holds *holds)
{
	struct wkl_hold *list = holds->list.items;
	size_t kept = 0;

	if (holds->merged == holds->list.count)
		return;
	wkl_array_sort(&holds->list, compare_holds);
	for (size_t i = 0; i < holds->list.count; i++) {
		if (kept && !compare_holds(&list[kept - 1], &list[i]))
			wkl_add_time(&list[kept - 1].time, list[i].time);
		else
			list[kept++] = list[i];
	}
	holds->list.count = holds->merged = kept;
}

bool wkl_holds_add_at(struct wkl_holds *holds, size_t *place, const struct wkl_hold *hold)
{
	if (*place < holds->list.count && !compare_holds(&holds->list.items[*place], hold)) {
		wkl_add_time(&holds->list.items[*place].time, hold->time);
		return true;
	}
	*place = holds->list.count;
	return !hold->time || wkl_array_append(&holds->list, *hold);
}

bool wkl_holds_add(struct wkl_holds *holds, struct wkl_hold hold)
{
	if (holds->list.count > 2 * holds->merged + HOLDS_BEFORE_MERGING)
		wkl_holds_merge(holds);

	size_t last = holds->list.count - 1;

	return wkl_holds_add_at(holds, &last, &hold);
}

/* The idle task is one holder, whatever the reason. */
static bool have_one_holder(const struct wkl_hold *a, const struct wkl_hold *b)
{
	return a->thread == b->thread &&
	       (a->kind == WKL_HOLD_UNKNOWN) == (b->kind == WKL_HOLD_UNKNOWN);
}

struct wkl_hold wkl_holds_longest_of(struct wkl_holds *holds, int64_t known)
{
	struct wkl_hold longest = { .kind = WKL_HOLD_UNKNOWN }, unknown = longest;

	wkl_holds_merge(holds);
	for (size_t i = 0; i < holds->list.count;) {
		struct wkl_hold holder = holds->list.items[i];
		int64_t total = 0;

		for (; i < holds->list.count && have_one_holder(&holder, &holds->list.items[i]);
		     i++) {
			wkl_add_time(&total, holds->list.items[i].time);
			if (holds->list.items[i].time > holder.time)
				holder = holds->list.items[i];
		}
		holder.time = total;
		if (holder.kind == WKL_HOLD_UNKNOWN)
			unknown = holder;
		else if (total > longest.time)
			longest = holder;
	}
	return unknown.time > known ? unknown : longest;
}

struct wkl_hold wkl_holds_longest(struct wkl_holds *holds)
{
	int64_t known = 0;

	if (holds->list.count == 1)
		return holds->list.items[0];
	WKL_FOR_EACH (hold, &holds->list)
		if (hold->kind != WKL_HOLD_UNKNOWN)
			wkl_add_time(&known, hold->time);
	return wkl_holds_longest_of(holds, known);
}

void wkl_holds_clear(struct wkl_holds *holds)
{
	wkl_array_clear(&holds->list);
	holds->merged = 0;
}
