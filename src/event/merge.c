#include "event/merge.h"

#include "event/sort.h"
#include "event/stretch.h"

#define BLOCKS_AHEAD_PER_THREAD 4
#define MAX_BLOCKS_AHEAD 128
#define BLOCKS_PER_STRETCH 6
/* A stretch looks into every open block, which must stay a small part of its work. */
#define OPEN_BLOCKS_PER_NEW_ONE 8
/* So many are put in order at a time. */
#define MAX_STRETCHES_AHEAD 3
#define MAX_STRETCHES (WKL_MAX_HELD_STRETCHES + MAX_STRETCHES_AHEAD)

static const struct wkl_entry last_entry = { INT64_MAX, UINT64_MAX };

struct block {
	struct wkl_job job;
	const struct wkl_source *source;
	struct wkl_entry entry;
	struct wkl_event_buffer buffer;
	struct wkl_error *error;
	struct block *next;
};

struct ordering {
	struct wkl_job job;
	struct wkl_stretch stretch;
	bool failed;
	/* The blocks that end in it. */
	struct block *spent;
	/* What its new blocks left out. */
	uint64_t skipped;
	char *first_skipped;
	double progress;
};

struct wkl_merge {
	const struct wkl_source *source;
	struct wkl_pool *pool;
	struct wkl_merge_tally tally;
	int64_t latest;

	/* Blocks by time: those before `entered` are in a stretch, and the next are decoding. */
	WKL_ARRAY(struct wkl_entry) plan;
	size_t entered, submitted, ahead;
	struct block *decoding, **last_decoding;
	/* An open block has events after the stretches so far. */
	struct block *open, *spare;
	size_t open_count;

	/* A ring: those before `delivered` are held until released; the next are being ordered. */
	struct ordering orderings[MAX_STRETCHES];
	size_t released, delivered, cut;
	size_t ring_size, stretches_ahead, stretch_blocks;
	bool has_cut_all;
	/* That of the block which follows the last stretch. */
	struct wkl_error *error;
	/* What wkl_merge_next() has yet to give of the stretch that it holds. */
	struct wkl_event_batch rest;
};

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
	block->error = block->entry.block == source->block_times.count
			       ? add_losses(source, buffer)
			       : source->ops->decode(source, block->entry.block, buffer);
	if (!block->error && !wkl_sort_events(buffer))
		block->error = wkl_error_no_memory();
}

static void order_stretch(struct wkl_job *job)
{
	struct ordering *ordering = (struct ordering *)job;

	ordering->failed = !wkl_stretch_order(&ordering->stretch);
}

static void push_block(struct block **list, struct block *block)
{
	block->next = *list;
	*list = block;
}

static struct block *pop_block(struct block **list)
{
	struct block *block = *list;

	*list = g_steal_pointer(&block->next);
	return block;
}

/* Some merges only look at a trace's start, so each begins with little work in hand. */
static size_t ramp_up(const struct wkl_merge *merge, size_t blocks)
{
	return MIN(blocks, 1 + merge->entered);
}

static size_t stretch_length(const struct wkl_merge *merge)
{
	return ramp_up(merge,
		       MAX(merge->stretch_blocks, merge->open_count / OPEN_BLOCKS_PER_NEW_ONE));
}

static void decode_ahead(struct wkl_merge *merge)
{
	size_t ahead = merge->ahead ? ramp_up(merge, merge->ahead + stretch_length(merge)) : 1;

	while (merge->submitted < MIN(merge->entered + ahead, merge->plan.count)) {
		struct block *block =
			merge->spare ? pop_block(&merge->spare) : g_new0(struct block, 1);

		block->source = merge->source;
		block->entry = merge->plan.items[merge->submitted++];
		*(merge->decoding ? merge->last_decoding : &merge->decoding) = block;
		merge->last_decoding = &block->next;
		wkl_pool_submit(merge->pool, &block->job, decode_block);
	}
}

static struct wkl_entry next_entry(const struct wkl_merge *merge)
{
	return merge->entered < merge->plan.count ? merge->plan.items[merge->entered] : last_entry;
}

/* False if it could not be decoded. */
static bool enter_block(struct wkl_merge *merge, struct ordering *ordering)
{
	decode_ahead(merge);

	struct block *block = pop_block(&merge->decoding);
	struct wkl_event_buffer *buffer = &block->buffer;

	wkl_pool_wait(merge->pool, &block->job);
	if (!ordering->first_skipped)
		ordering->first_skipped = g_steal_pointer(&buffer->first_skipped);
	g_clear_pointer(&buffer->first_skipped, g_free);
	ordering->skipped += buffer->skipped;
	buffer->skipped = 0;
	merge->error = g_steal_pointer(&block->error);

	bool opens = !merge->error && buffer->events.count;

	push_block(opens ? &merge->open : &merge->spare, block);
	merge->open_count += opens;
	merge->entered += !merge->error;
	return !merge->error;
}

static struct wkl_error *cut_stretch(struct wkl_merge *merge)
{
	struct ordering *ordering = &merge->orderings[merge->cut++ % merge->ring_size];
	struct wkl_stretch *stretch = &ordering->stretch;
	size_t end = MIN(merge->entered + stretch_length(merge), merge->plan.count);

	stretch->from = next_entry(merge);
	while (merge->entered < end && enter_block(merge, ordering))
		continue;
	stretch->to = next_entry(merge);
	merge->has_cut_all = merge->error || merge->entered == merge->plan.count;
	ordering->progress = (double)merge->entered / (double)MAX(merge->plan.count, 1);
	stretch->blocks.count = 0;
	for (struct block **link = &merge->open; *link;) {
		const struct wkl_sorted_block sorted = { .entry = (*link)->entry,
							 .events = (*link)->buffer.events.items,
							 .count = (*link)->buffer.events.count };

		WKL_TRY_ALLOC(wkl_array_append(&stretch->blocks, sorted));
		if (wkl_block_ends_before(&sorted, stretch->to)) {
			push_block(&ordering->spent, pop_block(link));
			merge->open_count--;
		} else {
			link = &(*link)->next;
		}
	}
	wkl_pool_submit(merge->pool, &ordering->job, order_stretch);
	return NULL;
}

static void tally_stretch(struct wkl_merge *merge, struct ordering *ordering)
{
	struct wkl_merge_tally *tally = &merge->tally;
	const wkl_event_list *events = &ordering->stretch.events;

	if (!tally->first_skipped)
		tally->first_skipped = g_steal_pointer(&ordering->first_skipped);
	tally->skipped += ordering->skipped;
	ordering->skipped = 0;
	tally->progress = ordering->progress;
	// Otherwise the last is the latest.
	for (size_t i = ordering->stretch.has_late_events ? 0 : MAX(events->count, 1) - 1;
	     i < events->count; i++) {
		tally->late += events->items[i]->time < merge->latest;
		merge->latest = MAX(merge->latest, events->items[i]->time);
	}
}

void wkl_merge_plan_stretches(struct wkl_merge *merge, size_t blocks, size_t held)
{
	merge->stretch_blocks = blocks;
	merge->ring_size = held + merge->stretches_ahead;
}

struct wkl_error *wkl_merge_hold_stretch(struct wkl_merge *merge, struct wkl_event_batch *stretch)
{
	*stretch = (struct wkl_event_batch){ 0 };
	while (!merge->has_cut_all &&
	       merge->cut - merge->delivered <= MIN(merge->stretches_ahead, merge->delivered))
		WKL_TRY(cut_stretch(merge));
	if (merge->delivered == merge->cut)
		return wkl_error_prefix(g_steal_pointer(&merge->error), "%s", merge->source->path);

	struct ordering *ordering = &merge->orderings[merge->delivered++ % merge->ring_size];

	wkl_pool_wait(merge->pool, &ordering->job);
	WKL_TRY_ALLOC(!ordering->failed);
	tally_stretch(merge, ordering);
	*stretch = (struct wkl_event_batch){ .events = ordering->stretch.events.items,
					     .count = ordering->stretch.events.count };
	return NULL;
}

void wkl_merge_release_stretch(struct wkl_merge *merge)
{
	struct ordering *ordering = &merge->orderings[merge->released++ % merge->ring_size];

	while (ordering->spent)
		push_block(&merge->spare, pop_block(&ordering->spent));
}

struct wkl_error *wkl_merge_next(struct wkl_merge *merge, struct wkl_event_batch *batch)
{
	*batch = (struct wkl_event_batch){ 0 };
	while (!merge->rest.count) {
		if (merge->released < merge->delivered)
			wkl_merge_release_stretch(merge);
		WKL_TRY(wkl_merge_hold_stretch(merge, &merge->rest));
		if (!merge->rest.events)
			return NULL;
	}
	*batch = (struct wkl_event_batch){ .events = merge->rest.events,
					   .count = MIN(merge->rest.count, WKL_BATCH_SIZE) };
	merge->rest.events += batch->count;
	merge->rest.count -= batch->count;
	return NULL;
}

WKL_DEFINE_ORDER(compare_entries, struct wkl_entry, WKL_RISING(time) ?: WKL_RISING(block))

struct wkl_error *wkl_merge_new(struct wkl_source *source, struct wkl_pool *pool,
				struct wkl_merge **result)
{
	WKL_AUTO(wkl_merge) struct wkl_merge *merge = g_new0(struct wkl_merge, 1);
	size_t blocks = source->block_times.count, threads = wkl_pool_threads(pool);

	merge->source = source;
	merge->pool = pool;
	merge->latest = WKL_NO_TIME;
	merge->ahead = MIN((threads - 1) * BLOCKS_AHEAD_PER_THREAD, MAX_BLOCKS_AHEAD);
	merge->stretches_ahead = MIN(threads - 1, MAX_STRETCHES_AHEAD);
	wkl_merge_plan_stretches(merge, BLOCKS_PER_STRETCH, 1);
	if (source->ops->prepare)
		WKL_TRY(wkl_error_prefix(source->ops->prepare(source), "%s", source->path));
	for (uint64_t i = 0; i < blocks; i++)
		WKL_TRY_ALLOC(wkl_array_append(
			&merge->plan, (struct wkl_entry){ source->block_times.items[i], i }));
	if (source->losses.count && source->types.items[WKL_LOSS_TYPE]->subscription)
		WKL_TRY_ALLOC(wkl_array_append(
			&merge->plan, (struct wkl_entry){ source->losses.items[0].start, blocks }));
	wkl_array_sort(&merge->plan, compare_entries);
	*result = g_steal_pointer(&merge);
	return NULL;
}

static void free_blocks(struct wkl_pool *pool, struct block *list)
{
	while (list) {
		struct block *block = pop_block(&list);

		wkl_pool_wait(pool, &block->job);
		wkl_event_buffer_clear(&block->buffer);
		wkl_error_free(block->error);
		g_free(block);
	}
}

void wkl_merge_free(struct wkl_merge *merge)
{
	for (size_t i = 0; i < MAX_STRETCHES; i++)
		wkl_pool_wait(merge->pool, &merge->orderings[i].job);
	for (size_t i = 0; i < MAX_STRETCHES; i++) {
		struct ordering *ordering = &merge->orderings[i];

		wkl_stretch_clear(&ordering->stretch);
		free_blocks(merge->pool, ordering->spent);
		g_free(ordering->first_skipped);
	}
	free_blocks(merge->pool, merge->decoding);
	free_blocks(merge->pool, merge->open);
	free_blocks(merge->pool, merge->spare);
	wkl_array_clear(&merge->plan);
	wkl_error_free(merge->error);
	g_free(merge->tally.first_skipped);
	g_free(merge);
}

const struct wkl_merge_tally *wkl_merge_tally(const struct wkl_merge *merge)
{
	return &merge->tally;
}
