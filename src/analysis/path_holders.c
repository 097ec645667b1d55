#include "analysis/path_holders.h"

void wkl_path_holders_clear(struct wkl_path_holders *holders)
{
	wkl_array_clear(&holders->longest);
	wkl_holds_clear(&holders->moved);
	*holders = (struct wkl_path_holders){ .by_segment = holders->by_segment };
}

static bool is_move(const struct wkl_segment *from, const struct wkl_segment *to)
{
	return from->state == WKL_PATH_RUNNABLE && to->state == WKL_PATH_RUNNABLE &&
	       from->thread == to->thread && from->cpu != to->cpu;
}

static bool is_in_own_moved_wait(const struct wkl_path *path, size_t index)
{
	const struct wkl_segment *segment = &path->segments.items[index];

	return segment->thread == path->thread &&
	       ((index && is_move(segment - 1, segment)) ||
		(index + 1 < path->segments.count && is_move(segment, segment + 1)));
}

static void check_inversion(struct wkl_path_holders *holders, const struct wkl_path *path,
			    size_t index, const struct wkl_hold *hold)
{
	const struct wkl_segment *segment = &path->segments.items[index];
	int64_t length = segment->end - segment->start;

	if (segment->own_priority >= segment->priority || segment->own_priority >= hold->priority ||
	    segment->own_priority == WKL_NO_PRIORITY || hold->kind != WKL_HOLD_THREAD ||
	    segment->thread == path->thread || hold->thread == path->thread)
		return;
	holders->inversion.total += length;
	if (length >= holders->inversion.longest) {
		holders->inversion.longest = length;
		holders->inversion.longest_segment = index;
		holders->inversion.hold = *hold;
	}
}

/** One piece's holds for one reason. */
struct reason_holds {
	uint32_t reason;
	struct wkl_holds holds;
};

struct piece {
	/** Its `longest` stays empty. */
	struct wkl_path_holders holders;
	WKL_ARRAY(struct reason_holds) reasons;
};

struct search {
	struct wkl_path_holders *holders;
	const struct wkl_path_causes *causes;
	const struct wkl_path *path;
	WKL_ARRAY(struct piece) pieces;
};

static void search_clear(struct search *search)
{
	WKL_FOR_EACH (piece, &search->pieces) {
		wkl_path_holders_clear(&piece->holders);
		WKL_FOR_EACH (reason, &piece->reasons)
			wkl_holds_clear(&reason->holds);
		wkl_array_clear(&piece->reasons);
	}
	wkl_array_clear(&search->pieces);
}

static bool add_holds(struct wkl_holds *sum, const struct wkl_holds *holds)
{
	WKL_FOR_EACH (hold, &holds->list)
		if (!wkl_holds_add(sum, *hold))
			return false;
	return true;
}

static bool find_in_piece(const struct search *search, struct wkl_graph *graph, size_t index,
			  struct piece *piece)
{
	WKL_AUTO_CLEAR(wkl_holder_finder)
	struct wkl_holder_finder finder = wkl_graph_holder_finder(graph);
	WKL_AUTO_CLEAR(wkl_holds) struct wkl_holds holds = { 0 };
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map places = { 0 };
	const struct wkl_path *path = search->path;

	// Backwards, which is the way that timelines read fastest.
	for (size_t i = wkl_path_piece_end(path, index),
		    first = wkl_path_piece_end(path, index + 1);
	     i-- > first;) {
		const struct wkl_segment *segment = &path->segments.items[i];

		if (!wkl_segment_has_holders(search->causes, segment))
			continue;

		struct wkl_queueing queueing = wkl_segment_queueing(segment);
		struct reason_holds *reason =
			wkl_find_or_append(&piece->reasons, &places, segment->reason,
					   (struct reason_holds){ .reason = segment->reason });

		wkl_holds_empty(&holds);
		if (!reason || !wkl_find_holds(&finder, &queueing, 1, &holds))
			return false;

		struct wkl_hold longest = wkl_holds_longest(&holds);

		if (search->holders->by_segment) {
			search->holders->longest.items[i] = longest;
			continue;
		}
		check_inversion(&piece->holders, path, i, &longest);
		if (!add_holds(&reason->holds, &holds) ||
		    (is_in_own_moved_wait(path, i) && !add_holds(&piece->holders.moved, &holds)))
			return false;
	}
	return true;
}

static void search_piece(struct wkl_waits *waits, void *context, size_t index)
{
	struct search *search = context;
	struct piece piece = { 0 };

	waits->failed |= !find_in_piece(search, waits->graph, index, &piece);
	search->pieces.items[index] = piece;
}

struct wkl_error *wkl_path_holders_find(struct wkl_path_holders *holders,
					struct wkl_path_causes *causes, const struct wkl_path *path)
{
	WKL_AUTO_CLEAR(search)
	struct search search = { .holders = holders, .causes = causes, .path = path };
	size_t count = wkl_path_piece_count(path);

	wkl_path_holders_clear(holders);
	WKL_TRY_ALLOC(wkl_array_extend(&search.pieces, count) &&
		      wkl_array_extend(&holders->longest,
				       holders->by_segment ? path->segments.count : 0));
	if (count > 1)
		wkl_waits_share(causes->waits, count, path->segments.count, search_piece, &search);
	else
		search_piece(causes->waits, &search, 0);
	WKL_TRY_ALLOC(!causes->waits->failed);
	WKL_FOR_EACH (piece, &search.pieces) {
		int64_t inverted = holders->inversion.total + piece->holders.inversion.total;

		if (piece->holders.inversion.longest >= holders->inversion.longest)
			holders->inversion = piece->holders.inversion;
		holders->inversion.total = inverted;
		WKL_TRY_ALLOC(add_holds(&holders->moved, &piece->holders.moved));
		WKL_FOR_EACH (reason, &piece->reasons)
			WKL_TRY_ALLOC(add_holds(&causes->reasons.items[reason->reason].holds,
						&reason->holds));
	}
	return NULL;
}

struct wkl_error *wkl_path_holders_put_off(struct wkl_path_causes *causes,
					   const struct wkl_path *path)
{
	WKL_FOR_EACH (segment, &path->segments)
		if (wkl_segment_has_holders(causes, segment))
			WKL_TRY_ALLOC(
				wkl_array_append(&causes->reasons.items[segment->reason].put_off,
						 wkl_segment_queueing(segment)));
	return NULL;
}
