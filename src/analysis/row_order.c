#include "analysis/row_order.h"

#include "base/array.h"

#include <string.h>

/* Each round takes a few times the square of the rows; this keeps the whole near 40 ms. */
#define WORK 2000000
#define MAX_ROUNDS 300

struct search {
	const uint32_t *arrows;
	size_t count;
	uint32_t order[WKL_MAX_ROWS];
	/** By row: its arrows to earlier rows, less those to later ones. */
	int64_t balance[WKL_MAX_ROWS];
	int64_t cost;
};

struct pair {
	uint32_t arrows, first, second;
};

static int64_t between(const struct search *search, uint32_t a, uint32_t b)
{
	return search->arrows[a * search->count + b];
}

WKL_DEFINE_ORDER(compare_pairs, struct pair,
		 WKL_FALLING(arrows) ?: WKL_RISING(first) ?: WKL_RISING(second))

static void start_with_heaviest_pairs(struct search *search)
{
	g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(struct pair));
	bool placed[WKL_MAX_ROWS] = { 0 };
	size_t filled = 0;

	for (uint32_t a = 0; a < search->count; a++)
		for (uint32_t b = a + 1; b < search->count; b++)
			g_array_append_vals(pairs,
					    &(struct pair){ .arrows = between(search, a, b),
							    .first = a,
							    .second = b },
					    1);
	g_array_sort(pairs, compare_pairs);
	for (guint i = 0; i < 2 * pairs->len; i++) {
		const struct pair *pair = &g_array_index(pairs, struct pair, i / 2);
		uint32_t row = i % 2 ? pair->second : pair->first;

		if (!placed[row])
			search->order[filled++] = row;
		placed[row] = true;
	}
}

static void measure(struct search *search)
{
	search->cost = 0;
	memset(search->balance, 0, sizeof(search->balance));
	for (size_t i = 0; i < search->count; i++) {
		for (size_t j = i + 1; j < search->count; j++) {
			int64_t arrows = between(search, search->order[i], search->order[j]);

			search->cost += arrows * (int64_t)(j - i);
			search->balance[search->order[i]] -= arrows;
			search->balance[search->order[j]] += arrows;
		}
	}
}

static void swap_with_next(struct search *search, size_t place)
{
	uint32_t a = search->order[place], b = search->order[place + 1];
	int64_t twice = 2 * between(search, a, b);

	search->cost += search->balance[a] - search->balance[b] + twice;
	search->balance[a] += twice;
	search->balance[b] -= twice;
	search->order[place] = b;
	search->order[place + 1] = a;
}

/* Tries the row at @p place everywhere, and leaves it where it costs least. */
static void sift(struct search *search, size_t place)
{
	const uint32_t *order = search->order, row = order[place];
	size_t best = place;
	int64_t least = 0, change = 0, balance = search->balance[row];

	// Each step costs what swap_with_next() would add. Of equal gains the earliest place wins.
	for (size_t i = place; i--;) {
		int64_t twice = 2 * between(search, row, order[i]);

		change += search->balance[order[i]] - balance + twice;
		balance -= twice;
		if (change < 0 && change <= least) {
			least = change;
			best = i;
		}
	}
	change = 0;
	balance = search->balance[row];
	for (size_t i = place + 1; i < search->count; i++) {
		int64_t twice = 2 * between(search, row, order[i]);

		change += balance - search->balance[order[i]] + twice;
		balance += twice;
		if (change < least) {
			least = change;
			best = i;
		}
	}
	while (place < best)
		swap_with_next(search, place++);
	while (place > best)
		swap_with_next(search, --place);
}

static void descend(struct search *search)
{
	measure(search);
	for (int64_t before = INT64_MAX; search->cost < before;) {
		before = search->cost;
		for (size_t place = 0; place < search->count; place++)
			sift(search, place);
	}
}

/* No move of one row does this, which is how a folded chain gets straight. */
static void reverse_stretch(struct search *search, GRand *random)
{
	int a = g_rand_int_range(random, 0, (int)search->count),
	    b = g_rand_int_range(random, 0, (int)search->count);

	for (int low = MIN(a, b), high = MAX(a, b); low < high; low++, high--) {
		uint32_t row = search->order[low];

		search->order[low] = search->order[high];
		search->order[high] = row;
	}
}

void wkl_order_rows(const uint32_t *arrows, size_t count, uint32_t *order)
{
	struct search best = { .arrows = arrows, .count = count };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	g_assert(count <= WKL_MAX_ROWS);
	start_with_heaviest_pairs(&best);
	descend(&best);
	for (size_t left = count > 2 ? MIN(WORK / count / count, MAX_ROUNDS) : 0; left; left--) {
		struct search trial = best;

		reverse_stretch(&trial, random);
		reverse_stretch(&trial, random);
		descend(&trial);
		if (trial.cost < best.cost)
			best = trial;
	}
	for (size_t place = 0; place < count; place++)
		order[place] = best.order[place];
}
