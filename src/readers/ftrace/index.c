#include "readers/coverage.h"
#include "readers/ftrace/dat.h"
#include "readers/ftrace/page.h"
#include "readers/spool.h"

#include <inttypes.h>

/* A job's blocks share its buffers. */
#define BLOCKS_PER_JOB 8

/* Pages in a row with nothing missing between them, and what is missing before and after. */
struct run {
	struct wkl_cpu_extent extent;
	int64_t missed_before;
	bool damage_after;
};

struct survey {
	WKL_ARRAY(struct run) runs;
	struct wkl_error *error;
};

struct indexer {
	const struct wkl_dat *dat;
	/* One for each block. */
	struct survey *surveys;
};

static void survey_page(const struct wkl_dat *dat, uint32_t cpu, struct wkl_dat_page page,
			uint32_t *counts, struct run *run)
{
	struct wkl_cpu_extent extent = run->extent;
	uint32_t id_limit = dat->id_limit;
	bool swap = dat->tracing.swap;
	struct wkl_bytes payload;
	int64_t time;

	while (wkl_dat_page_next(&page, swap, &payload)) {
		uint32_t id = wkl_load_u16(payload.start + WKL_DAT_TYPE_OFFSET, swap);

		if (G_UNLIKELY(!wkl_dat_clock_correct(&dat->clock, cpu, page.time, &time))) {
			page.damaged = true;
			break;
		}
		if (G_UNLIKELY(time < extent.first)) {
			extent.first = time;
			extent.tid = wkl_load_u32(payload.start + WKL_DAT_PID_OFFSET, swap);
			extent.has_events = true;
		}
		extent.last = MAX(extent.last, time);
		counts[MIN(id, id_limit)]++;
	}
	run->extent = extent;
	run->damage_after = page.damaged;
}

static struct wkl_error *survey_block(const struct wkl_dat *dat, const struct wkl_dat_block *block,
				      struct wkl_event_buffer *buffer, struct survey *survey)
{
	const struct wkl_dat_stream *stream = &dat->streams.items[block->stream];
	const struct wkl_dat_instance *instance = &dat->instances.items[stream->instance];
	g_autofree uint32_t *counts = g_new0(uint32_t, dat->id_limit + 1);
	struct run *run = NULL;

	WKL_TRY(wkl_dat_load_block(dat, block, buffer));

	size_t size = buffer->bytes.count;
	// A chunk that could not be unpacked counts as one more page, of no bytes.
	size_t end = size + (size < block->size);

	for (size_t at = 0; at < end; at += instance->page_size) {
		struct wkl_dat_page page =
			wkl_dat_page_open(buffer->bytes.items + at, size - at, instance->page_size,
					  dat->long_size, dat->tracing.swap);

		if (!run || run->damage_after || page.missed) {
			WKL_TRY_ALLOC(run = wkl_array_push(&survey->runs));
			*run = (struct run){
				.extent = { .first = INT64_MAX,
					    .last = INT64_MIN,
					    .pid = WKL_NO_ID },
				.missed_before = page.missed,
			};
		}
		survey_page(dat, stream->cpu, page, counts, run);
	}
	for (uint32_t id = 0; id < dat->id_limit; id++)
		if (counts[id])
			instance->counts[id] += counts[id];
	return NULL;
}

static void survey_blocks(void *context, size_t job)
{
	const struct indexer *indexer = context;
	const struct wkl_dat *dat = indexer->dat;
	struct wkl_event_buffer buffer = { 0 };

	for (size_t i = job * BLOCKS_PER_JOB;
	     i < MIN((job + 1) * BLOCKS_PER_JOB, dat->blocks.count); i++)
		indexer->surveys[i].error =
			survey_block(dat, &dat->blocks.items[i], &buffer, &indexer->surveys[i]);
	wkl_array_clear(&buffer.bytes);
}

static struct wkl_error *add_block(struct wkl_dat *dat, const struct wkl_dat_block *block,
				   struct survey *survey, struct wkl_coverage *coverage)
{
	struct wkl_source *source = &dat->source;
	int64_t earliest = WKL_MAX_TIME;

	WKL_TRY(g_steal_pointer(&survey->error));
	WKL_FOR_EACH (run, &survey->runs) {
		if (run->missed_before)
			WKL_TRY(wkl_coverage_add_gap(coverage, source,
						     wkl_coverage_marked_kind(coverage),
						     run->missed_before));
		if (run->extent.has_events)
			WKL_TRY(wkl_coverage_add_events(coverage, source, run->extent));
		if (run->damage_after) {
			wkl_source_note_damage(
				source, "a page of CPU %d is damaged, after offset %#" PRIx64,
				coverage->cpu, block->offset);
			WKL_TRY(wkl_coverage_add_gap(coverage, source, WKL_LOSS_DAMAGED,
						     WKL_UNKNOWN_COUNT));
		}
		earliest = MIN(earliest, run->extent.first);
	}
	WKL_TRY_ALLOC(wkl_array_append(&source->block_times, earliest));
	return NULL;
}

WKL_DEFINE_ORDER(compare_stats, struct wkl_dat_stats, WKL_RISING(cpu) ?: WKL_ALPHABETICAL(instance))

static struct wkl_dat_stats find_stats(const struct wkl_dat *dat,
				       const struct wkl_dat_stream *stream)
{
	struct wkl_dat_stats none = { .instance = dat->instances.items[stream->instance].name,
				      .cpu = stream->cpu };
	const struct wkl_dat_stats *found =
		dat->stats.count ? bsearch(&none, dat->stats.items, dat->stats.count, sizeof(none),
					   compare_stats)
				 : NULL;

	return found ? *found : none;
}

/* Adds the stream's blocks, which start at @p block, and steps that past them. */
static struct wkl_error *add_stream(const struct indexer *indexer, struct wkl_dat *dat,
				    uint32_t number, size_t *block)
{
	const struct wkl_dat_stream *stream = &dat->streams.items[number];
	struct wkl_coverage coverage = WKL_COVERAGE_OF(stream->cpu);
	struct wkl_dat_stats stats = find_stats(dat, stream);
	struct wkl_source *source = &dat->source;
	size_t first_loss = source->losses.count;

	for (; *block < dat->blocks.count && dat->blocks.items[*block].stream == number; ++*block)
		WKL_TRY(add_block(dat, &dat->blocks.items[*block], &indexer->surveys[*block],
				  &coverage));

	// A full page has no room for the count. If it marks the only loss, the statistics have it.
	struct wkl_loss *only =
		source->losses.count == first_loss + 1 ? &source->losses.items[first_loss] : NULL;

	if (only && only->kind != WKL_LOSS_DAMAGED && only->count == WKL_UNKNOWN_COUNT &&
	    !stream->cut && stats.overwritten && stats.overwritten <= WKL_MAX_LOST_COUNT)
		only->count = stats.overwritten;
	if (stream->cut)
		return wkl_coverage_add_gap(&coverage, source, WKL_LOSS_DAMAGED, WKL_UNKNOWN_COUNT);
	// With overwriting off, a full buffer refuses new events and no page says so.
	if (stats.dropped)
		return wkl_coverage_add_gap(&coverage, source, WKL_LOSS_DROPPED, stats.dropped);
	return NULL;
}

static struct wkl_error *cut_all_blocks(struct wkl_dat *dat)
{
	uint64_t total = 0, unpacked = 0;

	for (uint32_t i = 0; i < dat->streams.count; i++) {
		const struct wkl_dat_stream *stream = &dat->streams.items[i];

		WKL_TRY(wkl_dat_cut_blocks(dat, i));
		if (stream->cut)
			wkl_source_note_damage(
				&dat->source, "the file is cut short in the events of CPU %" PRIu32,
				stream->cpu);
		total += stream->size;
		if (total > dat->file.size)
			return wkl_error_new(
				"its table of CPUs is damaged; record or copy it again");
	}
	WKL_FOR_EACH (block, &dat->blocks)
		unpacked += block->size;
	return wkl_check_expansion(total, unpacked);
}

struct wkl_error *wkl_dat_index(struct wkl_dat *dat, struct wkl_pool *pool)
{
	WKL_TRY(cut_all_blocks(dat));
	wkl_array_sort(&dat->stats, compare_stats);

	g_autofree struct survey *surveys = wkl_try_new0(struct survey, dat->blocks.count + 1);
	struct indexer indexer = { dat, surveys };
	struct wkl_error *error = NULL;
	size_t block = 0;

	WKL_TRY_ALLOC(surveys);
	wkl_pool_for_each(pool, (dat->blocks.count + BLOCKS_PER_JOB - 1) / BLOCKS_PER_JOB,
			  survey_blocks, &indexer);
	for (uint32_t i = 0; i < dat->streams.count && !error; i++)
		error = add_stream(&indexer, dat, i, &block);
	for (size_t i = 0; i < dat->blocks.count; i++) {
		wkl_array_clear(&surveys[i].runs);
		wkl_error_free(surveys[i].error);
	}
	return error;
}
