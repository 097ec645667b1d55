#include "event/merge.h"

#include "event/sort.h"

#define BATCH_SIZE 256
#define BLOCKS_AHEAD_PER_THREAD 6
#define MAX_BLOCKS_AHEAD 64
#define PREFETCH_EVENTS 24
#define STREAK_FOR_BURST 3

/* A place in the order: by time, then by rank, which is the block's number and then its leaf. */
struct key {
	int64_t time;
	uint64_t rank;
};

static const struct key last_key = { INT64_MAX, UINT64_MAX };

struct block {
	struct wkl_job job;
	const struct wkl_source *source;
	uint32_t number;
	struct wkl_event_buffer buffer;
	struct wkl_error *error;
	struct block *next;
};

struct leaf {
	const struct wkl_event *next, *end;
	struct block *block;
};

struct wkl_merge {
	const struct wkl_source *source;
	struct wkl_pool *pool;
	struct wkl_merge_tally tally;
	int64_t latest;

	/* Blocks by time: those before `entered` are or were in the tree, the next are decoding. */
	WKL_ARRAY(struct key) plan;
	size_t entered, submitted, ahead;
	struct block *decoding[MAX_BLOCKS_AHEAD];
	/* A block that is used up stays `spent` while the last batch may point into it. */
	struct block *spent, *spare;

	/* Node 1 is the root, node n has the children 2n and 2n + 1, and leaf i is node width + i.
	 */
	WKL_ARRAY(struct key) tree;
	WKL_ARRAY(struct leaf) leaves;
	WKL_ARRAY(uint32_t) free_leaves;

	const struct wkl_event *batch[BATCH_SIZE];
};

WKL_HOT bool is_before(struct key a, struct key b)
{
	return G_UNLIKELY(a.time == b.time) ? a.rank < b.rank : a.time < b.time;
}

/* Branchless except for ties, since a branch on which CPU comes next would be mispredicted. */
WKL_HOT struct key earlier(struct key a, struct key b)
{
	if (G_UNLIKELY(a.time == b.time))
		return (struct key){ a.time, MIN(a.rank, b.rank) };

	uint64_t take_b = -(uint64_t)(b.time < a.time);

	return (struct key){ MIN(a.time, b.time), a.rank ^ ((a.rank ^ b.rank) & take_b) };
}

/* Gives a leaf a new key and returns the new root. */
WKL_HOT struct key replay(struct key *tree, size_t node, struct key key)
{
	for (; node > 1; node /= 2) {
		tree[node] = key;
		key = earlier(key, tree[node ^ 1]);
	}
	return tree[1] = key;
}

static struct wkl_error *add_losses(const struct wkl_source *source,
				    struct wkl_event_buffer *buffer)
{
	WKL_FOR_EACH (loss, &source->losses) {
		struct wkl_event event = {
			.time = loss->start,
			.payload = (const uint8_t *)loss,
			.payload_size = sizeof(*loss),
			.pid = WKL_NO_ID,
			.tid = WKL_NO_ID,
			.cpu = (int16_t)loss->cpu,
			.type = WKL_LOSS_TYPE,
		};

		WKL_TRY_ALLOC(wkl_array_append(&buffer->events, event));
	}
	return NULL;
}

static void decode_block(struct wkl_job *job)
{
	struct block *block = (struct block *)job;
	const struct wkl_source *source = block->source;
	struct wkl_event_buffer *buffer = &block->buffer;

	buffer->events.count = 0;
	wkl_arena_reset(&buffer->arena);
	// The losses form the last block, so that each sorts after any event at its start time.
	block->error = block->number == source->block_times.count
			       ? add_losses(source, buffer)
			       : source->ops->decode(source, block->number, buffer);
	if (!block->error && !wkl_sort_events(buffer))
		block->error = wkl_error_no_memory();
}

static void decode_ahead(struct wkl_merge *merge)
{
	while (merge->submitted < MIN(merge->entered + merge->ahead, merge->plan.count)) {
		struct block *block = merge->spare ?: g_new0(struct block, 1);

		merge->spare = block->next;
		block->next = NULL;
		block->source = merge->source;
		block->number = merge->plan.items[merge->submitted].rank >> 32;
		merge->decoding[merge->submitted++ % merge->ahead] = block;
		wkl_pool_submit(merge->pool, &block->job, decode_block);
	}
}

static void push_block(struct block **list, struct block *block)
{
	block->next = *list;
	*list = block;
}

static struct wkl_error *widen_tree(struct wkl_merge *merge)
{
	size_t old = merge->leaves.count, width = MAX(2 * old, 1);

	WKL_TRY_ALLOC(wkl_array_extend(&merge->tree, 2 * width) &&
		      wkl_array_extend(&merge->leaves, width) &&
		      wkl_array_reserve(&merge->free_leaves, width));

	struct key *tree = merge->tree.items;

	for (size_t i = 0; i < width; i++)
		tree[width + i] = i < old ? tree[old + i] : last_key;
	for (size_t node = width - 1; node >= 1; node--)
		tree[node] = earlier(tree[2 * node], tree[2 * node + 1]);
	for (size_t i = width; i > old; i--)
		merge->free_leaves.items[merge->free_leaves.count++] = i - 1;
	return NULL;
}

static void tally_block(struct wkl_merge *merge, struct wkl_event_buffer *buffer)
{
	struct wkl_merge_tally *tally = &merge->tally;

	if (!tally->first_skipped)
		tally->first_skipped = g_steal_pointer(&buffer->first_skipped);
	g_clear_pointer(&buffer->first_skipped, g_free);
	tally->skipped += buffer->skipped;
	buffer->skipped = 0;
	for (size_t i = 0; i < buffer->events.count && buffer->events.items[i].time < merge->latest;
	     i++)
		tally->late++;
	tally->progress = (double)merge->entered / (double)merge->plan.count;
}

static struct wkl_error *enter_next_block(struct wkl_merge *merge)
{
	if (!merge->free_leaves.count)
		WKL_TRY(widen_tree(merge));
	decode_ahead(merge);

	struct block *block = merge->decoding[merge->entered++ % merge->ahead];
	const struct wkl_event_buffer *buffer = &block->buffer;

	wkl_pool_wait(merge->pool, &block->job);
	tally_block(merge, &block->buffer);
	if (block->error || !buffer->events.count) {
		push_block(&merge->spare, block);
		return wkl_error_prefix(g_steal_pointer(&block->error), "%s", merge->source->path);
	}

	uint32_t leaf = merge->free_leaves.items[--merge->free_leaves.count];
	const struct wkl_event *first = buffer->events.items;

	merge->leaves.items[leaf] =
		(struct leaf){ .next = first, .end = first + buffer->events.count, .block = block };
	replay(merge->tree.items, merge->leaves.count + leaf,
	       (struct key){ first->time, (uint64_t)block->number << 32 | leaf });
	return NULL;
}

/* The earliest time in any leaf but this one. */
WKL_HOT int64_t rival_time(const struct key *tree, size_t node)
{
	int64_t time = INT64_MAX;

	for (; node > 1; node /= 2)
		time = MIN(time, tree[node ^ 1].time);
	return time;
}

/* Prefetches the event's payload, which is still in the cache of the core that decoded it. */
WKL_HOT const struct wkl_event *fetch(const struct wkl_event *event)
{
	__builtin_prefetch(event + PREFETCH_EVENTS);
	__builtin_prefetch(event->payload);
	__builtin_prefetch((const void *)((uintptr_t)event->payload + event->payload_size - 1));
	return event;
}

/* Fills the batch from @p count on with events before @p limit, and returns the new count. */
static size_t take_events(struct wkl_merge *merge, size_t count, struct key limit)
{
	struct key *tree = merge->tree.items, key = tree[1];
	struct leaf *leaves = merge->leaves.items;
	size_t width = merge->leaves.count;
	uint32_t last_winner = UINT32_MAX, streak = 0;

	while (count < BATCH_SIZE && is_before(key, limit)) {
		uint32_t index = (uint32_t)key.rank;
		struct leaf *leaf = &leaves[index];
		const struct wkl_event *event = leaf->next, *end = leaf->end;

		merge->batch[count++] = fetch(event++);
		streak = index == last_winner ? streak + 1 : 0;
		last_winner = index;
		// Events come in bursts from one CPU. Take those before any other leaf's next event
		// without updating the tree.
		if (streak >= STREAK_FOR_BURST) {
			int64_t rival = rival_time(tree, width + index),
				until = MIN(rival, limit.time);

			while (event != end && count < BATCH_SIZE && event->time < until)
				merge->batch[count++] = fetch(event++);
		}
		leaf->next = event;
		if (G_LIKELY(event != end)) {
			key.time = event->time;
		} else {
			key = last_key;
			push_block(&merge->spent, g_steal_pointer(&leaf->block));
			merge->free_leaves.items[merge->free_leaves.count++] = index;
		}
		key = replay(tree, width + index, key);
	}
	if (count)
		merge->latest = MAX(merge->latest, merge->batch[count - 1]->time);
	return count;
}

struct wkl_error *wkl_merge_next(struct wkl_merge *merge, struct wkl_event_batch *batch)
{
	size_t count = 0;

	for (struct block *block; (block = merge->spent);) {
		merge->spent = block->next;
		push_block(&merge->spare, block);
	}
	for (;;) {
		bool more = merge->entered < merge->plan.count;

		count = take_events(merge, count,
				    more ? merge->plan.items[merge->entered] : last_key);
		// A batch ends with a spent block, or sparse events would keep hundreds of blocks
		// alive.
		if (count == BATCH_SIZE || !more || merge->spent)
			break;
		WKL_TRY(enter_next_block(merge));
	}
	*batch = (struct wkl_event_batch){ merge->batch, count };
	return NULL;
}

WKL_DEFINE_ORDER(compare_planned, struct key, WKL_RISING(time) ?: WKL_RISING(rank))

struct wkl_error *wkl_merge_new(struct wkl_source *source, struct wkl_pool *pool,
				struct wkl_merge **result)
{
	WKL_AUTO(wkl_merge) struct wkl_merge *merge = g_new0(struct wkl_merge, 1);
	size_t blocks = source->block_times.count, threads = wkl_pool_threads(pool);

	merge->source = source;
	merge->pool = pool;
	merge->latest = WKL_NO_TIME;
	merge->ahead = threads == 1 ? 1 : MIN(threads * BLOCKS_AHEAD_PER_THREAD, MAX_BLOCKS_AHEAD);
	if (source->ops->prepare)
		WKL_TRY(wkl_error_prefix(source->ops->prepare(source), "%s", source->path));
	for (uint64_t i = 0; i < blocks; i++)
		WKL_TRY_ALLOC(wkl_array_append(
			&merge->plan, (struct key){ source->block_times.items[i], i << 32 }));
	if (source->losses.count && source->types.items[WKL_LOSS_TYPE]->subscription)
		WKL_TRY_ALLOC(
			wkl_array_append(&merge->plan, (struct key){ source->losses.items[0].start,
								     (uint64_t)blocks << 32 }));
	wkl_array_sort(&merge->plan, compare_planned);
	WKL_TRY(widen_tree(merge));
	*result = g_steal_pointer(&merge);
	return NULL;
}

static void free_blocks(struct block *block)
{
	for (struct block *next; block; block = next) {
		next = block->next;
		wkl_event_buffer_clear(&block->buffer);
		wkl_error_free(block->error);
		g_free(block);
	}
}

void wkl_merge_free(struct wkl_merge *merge)
{
	for (size_t i = merge->entered; i < merge->submitted; i++) {
		struct block *block = merge->decoding[i % merge->ahead];

		wkl_pool_wait(merge->pool, &block->job);
		push_block(&merge->spare, block);
	}
	WKL_FOR_EACH (leaf, &merge->leaves)
		if (leaf->block)
			push_block(&merge->spare, leaf->block);
	free_blocks(merge->spent);
	free_blocks(merge->spare);
	wkl_array_clear(&merge->plan);
	wkl_array_clear(&merge->tree);
	wkl_array_clear(&merge->leaves);
	wkl_array_clear(&merge->free_leaves);
	g_free(merge->tally.first_skipped);
	g_free(merge);
}

const struct wkl_merge_tally *wkl_merge_tally(const struct wkl_merge *merge)
{
	return &merge->tally;
}
