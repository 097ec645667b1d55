/*
 * Each tree is kept as its Euler tour, in a splay tree. A member has two stops on the tour, with
 * all that are below it in between, so a subtree moves by splitting and joining tours.
 */

#include "analysis/forest.h"

#include "base/headroom.h"

#include <glib.h>

enum side {
	BEFORE,
	AFTER
};

/** By member: where the tour arrives, which has the weight, then where it leaves. 0 is none. */
struct wkl_stop {
	uint32_t up, down[2];
	uint32_t own, sum;
};

static uint32_t arrival(uint32_t member)
{
	return 2 * member;
}

static uint32_t departure(uint32_t member)
{
	return 2 * member + 1;
}

static void add_up(struct wkl_stop *stops, uint32_t at)
{
	struct wkl_stop *stop = &stops[at];

	stop->sum = stops[stop->down[BEFORE]].sum + stop->own + stops[stop->down[AFTER]].sum;
}

/* Returns what was on that side, which the caller must give a new place. */
static uint32_t attach(struct wkl_stop *stops, uint32_t at, enum side side, uint32_t below)
{
	uint32_t old = stops[at].down[side];

	stops[at].down[side] = below;
	stops[old].up = 0;
	stops[below].up = at;
	add_up(stops, at);
	return old;
}

static enum side side_of(const struct wkl_stop *stops, uint32_t at)
{
	return stops[stops[at].up].down[AFTER] == at;
}

static void rotate(struct wkl_stop *stops, uint32_t at)
{
	uint32_t parent = stops[at].up, top = stops[parent].up;
	enum side side = side_of(stops, at);
	uint32_t inner = stops[at].down[!side];

	if (top)
		stops[top].down[side_of(stops, parent)] = at;
	stops[at].sum = stops[parent].sum;
	stops[parent].down[side] = inner;
	stops[inner].up = parent;
	add_up(stops, parent);
	stops[at].down[!side] = parent;
	stops[parent].up = at;
	stops[at].up = top;
}

static uint32_t splay(struct wkl_stop *stops, uint32_t at)
{
	for (uint32_t parent; (parent = stops[at].up); rotate(stops, at))
		if (stops[parent].up)
			rotate(stops, side_of(stops, at) == side_of(stops, parent) ? parent : at);
	return at;
}

/* The first or last stop of the tour that @p at is on, brought to the top. */
static uint32_t tour_end(struct wkl_stop *stops, uint32_t at, enum side side)
{
	for (splay(stops, at); stops[at].down[side];)
		at = stops[at].down[side];
	return splay(stops, at);
}

bool wkl_forest_init(struct wkl_forest *forest, size_t count)
{
	forest->stops = wkl_try_new0(struct wkl_stop, 2 * count);
	for (uint32_t member = 1; forest->stops && member < count; member++)
		attach(forest->stops, arrival(member), AFTER, departure(member));
	return forest->stops;
}

void wkl_forest_clear(struct wkl_forest *forest)
{
	g_clear_pointer(&forest->stops, g_free);
}

void wkl_forest_hang(struct wkl_forest *forest, uint32_t root, uint32_t above)
{
	struct wkl_stop *stops = forest->stops;
	uint32_t rest = attach(stops, splay(stops, arrival(above)), AFTER, 0);

	attach(stops, splay(stops, departure(root)), AFTER, rest);
	attach(stops, arrival(above), AFTER, departure(root));
}

void wkl_forest_cut(struct wkl_forest *forest, uint32_t member)
{
	struct wkl_stop *stops = forest->stops;
	uint32_t before = attach(stops, splay(stops, arrival(member)), BEFORE, 0);
	uint32_t after = attach(stops, splay(stops, departure(member)), AFTER, 0);

	if (before)
		attach(stops, tour_end(stops, before, AFTER), AFTER, after);
}

uint32_t wkl_forest_root(struct wkl_forest *forest, uint32_t member)
{
	return tour_end(forest->stops, arrival(member), BEFORE) / 2;
}

void wkl_forest_set_weight(struct wkl_forest *forest, uint32_t member, uint32_t weight)
{
	forest->stops[splay(forest->stops, arrival(member))].own = weight;
	add_up(forest->stops, arrival(member));
}

uint32_t wkl_forest_weight(struct wkl_forest *forest, uint32_t member)
{
	return forest->stops[splay(forest->stops, arrival(member))].sum;
}

uint32_t wkl_forest_outer_waiter(struct wkl_forest *forest, uint32_t member)
{
	struct wkl_stop *stops = forest->stops;
	uint32_t at = splay(stops, arrival(member));

	for (;;) {
		if (stops[stops[at].down[AFTER]].sum)
			at = stops[at].down[AFTER];
		else if (stops[at].own)
			return splay(stops, at) / 2;
		else
			at = stops[at].down[BEFORE];
	}
}
