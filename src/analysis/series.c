#include "analysis/series.h"

#include "graph/varint.h"

#define BRANCHES 8
#define MAX_LEVELS 24
/* An item is its value with this flag, then any gap since the last one's end, then its length. */
#define HAS_GAP 1
#define ITEM_ROOM ((size_t)3 * WKL_VARINT_ROOM)

WKL_HOT uint8_t *encode(uint8_t *out, const struct wkl_item *item, int64_t last_end)
{
	int64_t gap = item->start - last_end;

	out = wkl_put_varint(out, (uint64_t)item->value << 1 | (gap ? HAS_GAP : 0));
	if (gap)
		out = wkl_put_varint(out, wkl_zigzag(gap));
	return wkl_put_varint(out, wkl_item_length(item));
}

/* Most pairs of rows have a few arrows, for which arrays of the usual first size would be waste. */
static bool start_small(struct wkl_series *series)
{
	series->nodes.items = wkl_try_malloc(sizeof(*series->nodes.items));
	series->offsets.items = wkl_try_malloc(sizeof(*series->offsets.items));
	series->bytes.items = wkl_try_malloc(2 * ITEM_ROOM);
	if (!series->nodes.items || !series->offsets.items || !series->bytes.items)
		return false;
	series->nodes.capacity = series->offsets.capacity = 1;
	series->bytes.capacity = 2 * ITEM_ROOM;
	return true;
}

static bool begin_leaf(struct wkl_series *series, int64_t start)
{
	series->last_end = start;
	return (series->nodes.items || start_small(series)) &&
	       wkl_array_append(&series->nodes, WKL_EMPTY_DIGEST) &&
	       wkl_array_append(&series->offsets, series->bytes.count);
}

bool wkl_series_add(struct wkl_series *series, struct wkl_item item)
{
	if (G_UNLIKELY(!series->nodes.count ||
		       series->nodes.items[series->nodes.count - 1].count == WKL_LEAF_ITEMS) &&
	    !begin_leaf(series, item.start))
		return false;
	if (!wkl_array_reserve(&series->bytes, series->bytes.count + ITEM_ROOM))
		return false;
	wkl_digest_add(&series->nodes.items[series->nodes.count - 1], series->kind, &item);
	series->bytes.count =
		encode(series->bytes.items + series->bytes.count, &item, series->last_end) -
		series->bytes.items;
	series->last_end = item.end;
	return true;
}

WKL_HOT void fill_leaf(struct wkl_series *series, enum wkl_series_kind kind,
		       const struct wkl_item *items, size_t count)
{
	struct wkl_digest digest = WKL_EMPTY_DIGEST;
	uint8_t *out = series->bytes.items + series->bytes.count;
	int64_t last_end = items->start;

	for (size_t i = 0; i < count; i++) {
		const struct wkl_item item = items[i];

		out = encode(out, &item, last_end);
		last_end = item.end;
		wkl_digest_add(&digest, kind, &item);
	}
	series->bytes.count = out - series->bytes.items;
	series->nodes.items[series->nodes.count - 1] = digest;
}

bool wkl_series_add_leaf(struct wkl_series *series, const struct wkl_item *items, size_t count)
{
	if (!begin_leaf(series, items->start) ||
	    !wkl_array_reserve(&series->bytes, series->bytes.count + count * ITEM_ROOM))
		return false;
	// A constant kind takes its tests out of the loop.
	if (series->kind == WKL_SERIES_THREAD)
		fill_leaf(series, WKL_SERIES_THREAD, items, count);
	else
		fill_leaf(series, series->kind, items, count);
	return true;
}

void wkl_series_reverse_leaves(struct wkl_series *series)
{
	wkl_reverse(series->nodes.items, series->nodes.count);
	wkl_reverse(series->offsets.items, series->offsets.count);
}

bool wkl_series_finish(struct wkl_series *series)
{
	for (size_t first = 0, end; (end = series->nodes.count) - first > 1; first = end) {
		for (size_t i = first; i < end; i += BRANCHES) {
			struct wkl_digest parent = WKL_EMPTY_DIGEST;

			for (size_t child = i; child < MIN(i + BRANCHES, end); child++)
				wkl_digest_merge(&parent, &series->nodes.items[child]);
			if (!wkl_array_append(&series->nodes, parent))
				return false;
		}
	}
	// Reading a number touches the bytes after it. Whole words keep stored series aligned.
	return !series->bytes.count ||
	       wkl_array_extend(&series->bytes,
				(series->bytes.count + WKL_VARINT_ROOM + 7) / 8 * 8);
}

#define MOVE(array)                                                            \
	({                                                                     \
		size_t size_ = from->array.count * sizeof(*from->array.items); \
                                                                               \
		to->array.count = from->array.count;                           \
		from->array.count = 0;                                         \
		!size_ || ((to->array.items = wkl_slabs_take(slabs, size_)) && \
			   memcpy(to->array.items, from->array.items, size_)); \
	})

bool wkl_series_move(struct wkl_series *from, struct wkl_slabs *slabs, struct wkl_series *to)
{
	*to = (struct wkl_series){ .kind = from->kind };
	return MOVE(nodes) && MOVE(offsets) && MOVE(bytes);
}

void wkl_series_clear(struct wkl_series *series)
{
	wkl_array_clear(&series->nodes);
	wkl_array_clear(&series->offsets);
	wkl_array_clear(&series->bytes);
}

static void open_leaf(const struct wkl_series *series, size_t leaf, struct wkl_series_walk *walk)
{
	const struct wkl_digest *node = &series->nodes.items[leaf];
	const uint8_t *at = series->bytes.items + series->offsets.items[leaf];
	struct wkl_item items[WKL_LEAF_ITEMS];
	int64_t time = node->start;
	size_t count = 0;

	for (size_t i = 0; i < node->count; i++) {
		uint64_t head = wkl_take_varint(&at);
		int64_t start = head & HAS_GAP ? time + wkl_unzigzag(wkl_take_varint(&at)) : time;

		if (start > walk->to)
			break;
		time = start + (int64_t)wkl_take_varint(&at);
		items[count] = (struct wkl_item){ .start = start, .end = time, .value = head >> 1 };
		count += time >= walk->from;
	}
	walk->take_items(walk, items, count);
}

/* @p firsts has each level's first node, and after those the number of nodes. */
static void visit(const struct wkl_series *series, const size_t *firsts, unsigned level,
		  size_t place, struct wkl_series_walk *walk)
{
	size_t first = firsts[level] + place * BRANCHES;

	for (size_t i = first; i < MIN(first + BRANCHES, firsts[level + 1]); i++) {
		const struct wkl_digest *node = &series->nodes.items[i];

		if (node->start > walk->to)
			return;
		if (node->end < walk->from)
			continue;
		if (node->start >= walk->from && node->end <= walk->to &&
		    node->end - node->start <= walk->grain)
			walk->take_digest(walk, node);
		else if (level)
			visit(series, firsts, level - 1, i - firsts[level], walk);
		else
			open_leaf(series, i, walk);
	}
}

void wkl_series_walk(const struct wkl_series *series, struct wkl_series_walk *walk)
{
	size_t firsts[MAX_LEVELS], count = series->offsets.count;
	unsigned level = 0;

	firsts[0] = 0;
	for (firsts[1] = count; count > 1; level++) {
		count = (count + BRANCHES - 1) / BRANCHES;
		firsts[level + 2] = firsts[level + 1] + count;
	}
	visit(series, firsts, level, 0, walk);
}

struct sum {
	struct wkl_series_walk walk;
	enum wkl_series_kind kind;
	struct wkl_digest total;
};

static void sum_items(struct wkl_series_walk *walk, const struct wkl_item *items, size_t count)
{
	struct sum *sum = (struct sum *)walk;

	for (const struct wkl_item *item = items; item < items + count; item++) {
		int64_t inside = MIN(item->end, walk->to) - MAX(item->start, walk->from);

		if (sum->kind != WKL_SERIES_PLAIN && !inside)
			continue;
		wkl_digest_add(&sum->total, sum->kind, item);
		sum->total.time[wkl_item_state(sum->kind, item)] -= wkl_item_length(item) - inside;
	}
}

static void sum_digest(struct wkl_series_walk *walk, const struct wkl_digest *digest)
{
	wkl_digest_merge(&((struct sum *)walk)->total, digest);
}

struct wkl_digest wkl_series_sum(const struct wkl_series *series, int64_t from, int64_t to)
{
	struct sum sum = { .walk = { .from = from,
				     .to = to,
				     .grain = INT64_MAX,
				     .take_items = sum_items,
				     .take_digest = sum_digest },
			   .kind = series->kind,
			   .total = WKL_EMPTY_DIGEST };

	wkl_series_walk(series, &sum.walk);
	return sum.total;
}

int wkl_compare_item_starts(const void *a, const void *b)
{
	return WKL_COMPARE(((const struct wkl_item *)a)->start,
			   ((const struct wkl_item *)b)->start);
}

WKL_DEFINE_ORDER(compare_lengths, struct wkl_item,
		 WKL_FALLING_BY(wkl_item_length) ?: WKL_RISING(start))

size_t wkl_keep_longest(struct wkl_item *items, size_t count, size_t most)
{
	if (count <= most)
		return count;
	qsort(items, count, sizeof(*items), compare_lengths);
	qsort(items, most, sizeof(*items), wkl_compare_item_starts);
	return most;
}
