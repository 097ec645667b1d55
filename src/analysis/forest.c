/*
 * Each tree is kept as its Euler tour, in a splay tree. A member has two stops on the tour, with
 * all that are below it in between, so a subtree moves by splitting and joining tours.
 *
 * Most members hang with nobody below them. Such a leaf stays loose, off the tour: if it counts, it
 * queues at the member above it, whose arrival has its weight.
 */

#include "analysis/forest.h"

#include "base/headroom.h"

#include <glib.h>

/* Nearly all trees are no deeper, and climbing them costs less than a splay. */
#define SHALLOW 8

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
	forest->members = wkl_try_new0(struct wkl_member, count);
	for (uint32_t member = 1; forest->stops && member < count; member++)
		attach(forest->stops, arrival(member), AFTER, departure(member));
	return forest->stops && forest->members;
}

void wkl_forest_clear(struct wkl_forest *forest)
{
	g_clear_pointer(&forest->stops, g_free);
	g_clear_pointer(&forest->members, g_free);
}

static void add_weight(struct wkl_forest *forest, uint32_t member, int change)
{
	struct wkl_stop *stop = &forest->stops[splay(forest->stops, arrival(member))];

	stop->own += change;
	stop->sum += change;
}

static void join_queue(struct wkl_forest *forest, uint32_t leaf)
{
	struct wkl_member *members = forest->members, *above = &members[members[leaf].above];

	members[leaf].earlier = above->last_leaf;
	members[leaf].later = 0;
	*(above->last_leaf ? &members[above->last_leaf].later : &above->first_leaf) = leaf;
	above->last_leaf = leaf;
	add_weight(forest, members[leaf].above, 1);
}

static void leave_queue(struct wkl_forest *forest, uint32_t leaf)
{
	struct wkl_member *members = forest->members, *above = &members[members[leaf].above];
	uint32_t earlier = members[leaf].earlier, later = members[leaf].later;

	*(earlier ? &members[earlier].later : &above->first_leaf) = later;
	*(later ? &members[later].earlier : &above->last_leaf) = earlier;
	add_weight(forest, members[leaf].above, -1);
}

static void join_tour(struct wkl_forest *forest, uint32_t member)
{
	struct wkl_stop *stops = forest->stops;
	struct wkl_member *own = &forest->members[member];

	if (own->counts)
		add_weight(forest, member, 1);
	own->is_loose = false;

	uint32_t rest = attach(stops, splay(stops, arrival(own->above)), AFTER, 0);

	attach(stops, splay(stops, departure(member)), AFTER, rest);
	attach(stops, arrival(own->above), AFTER, departure(member));
}

static void leave_tour(struct wkl_forest *forest, uint32_t member)
{
	struct wkl_stop *stops = forest->stops;

	if (forest->members[member].counts)
		add_weight(forest, member, -1);

	uint32_t before = attach(stops, splay(stops, arrival(member)), BEFORE, 0);
	uint32_t after = attach(stops, splay(stops, departure(member)), AFTER, 0);

	attach(stops, tour_end(stops, before, AFTER), AFTER, after);
}

/* Those that queue before it go first, so that the tour has them in the order of their hanging. */
static void take_on_tour(struct wkl_forest *forest, uint32_t member)
{
	const struct wkl_member *own = &forest->members[member];

	for (uint32_t leaf; own->is_loose && (leaf = forest->members[own->above].first_leaf);) {
		leave_queue(forest, leaf);
		join_tour(forest, leaf);
	}
	if (own->is_loose)
		join_tour(forest, member);
}

void wkl_forest_hang(struct wkl_forest *forest, uint32_t root, uint32_t above, bool counts)
{
	struct wkl_member *own = &forest->members[root];

	if (forest->members[above].is_loose)
		take_on_tour(forest, above);
	forest->members[above].children++;
	own->above = above;
	own->counts = counts;
	own->is_loose = true;
	if (own->children)
		take_on_tour(forest, root);
	else if (counts)
		join_queue(forest, root);
}

void wkl_forest_cut(struct wkl_forest *forest, uint32_t member)
{
	struct wkl_member *own = &forest->members[member];

	if (!own->is_loose)
		leave_tour(forest, member);
	else if (own->counts)
		leave_queue(forest, member);
	forest->members[own->above].children--;
	own->above = 0;
	own->is_loose = false;
}

uint32_t wkl_forest_root(struct wkl_forest *forest, uint32_t member)
{
	for (unsigned depth = 0; depth < SHALLOW; depth++) {
		if (!forest->members[member].above)
			return member;
		member = forest->members[member].above;
	}
	return tour_end(forest->stops, arrival(member), BEFORE) / 2;
}

uint32_t wkl_forest_weight(struct wkl_forest *forest, uint32_t root)
{
	return forest->stops[splay(forest->stops, arrival(root))].sum;
}

uint32_t wkl_forest_outer_waiter(struct wkl_forest *forest, uint32_t root)
{
	struct wkl_stop *stops = forest->stops;
	uint32_t at = splay(stops, arrival(root));

	for (;;) {
		if (stops[stops[at].down[AFTER]].sum)
			at = stops[at].down[AFTER];
		else if (stops[at].own)
			return forest->members[splay(stops, at) / 2].first_leaf ?: at / 2;
		else
			at = stops[at].down[BEFORE];
	}
}
