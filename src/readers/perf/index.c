/*
 * Builds the index from scans of every stream.
 *
 * A stream is cut into stretches at fixed offsets, which are scanned side by side, each from a
 * guess at its first record. Joining them checks each guess against where the stretch before it
 * ended, and scans again where it was wrong. So a guess can cost time but cannot change the result.
 */

#include "readers/perf/record.h"
#include "readers/perf/scan.h"
#include "readers/spool.h"

#include <inttypes.h>

#define STRETCH_SIZE ((uint64_t)8 * 1024 * 1024)
#define MAX_DAMAGED_PLACES 1000
#define MAX_TRAILING_TEXT 4096

struct lane {
	struct wkl_perf_lane seen;
	/** The CPU's events may be missing from its last one to its next. */
	bool after_damage;
};

struct index {
	struct wkl_perf *perf;
	struct wkl_pool *pool;
	/** By CPU + 1, over all streams. */
	WKL_ARRAY(struct lane) lanes;
	unsigned damaged_places;
};

struct stream_scans {
	WKL_ARRAY(struct wkl_perf_scan) list;
};

static void stream_scans_clear(struct stream_scans *scans)
{
	WKL_FOR_EACH (scan, &scans->list)
		wkl_perf_scan_clear(scan);
	wkl_array_clear(&scans->list);
}

static void scan_from_guess(void *context, size_t index)
{
	struct wkl_perf_scan *scan = (struct wkl_perf_scan *)context + index;

	if (index)
		scan->error = wkl_perf_find_record(scan->perf, scan->stream, scan->start,
						   scan->limit, &scan->start);
	if (!scan->error)
		wkl_perf_scan_run(scan);
}

/* perf's closing message follows the records when its two outputs went to one file. */
static bool is_trailing_text(const struct wkl_perf *perf, const struct wkl_perf_stream *stream,
			     uint64_t offset)
{
	uint64_t size = stream->end - offset;
	g_autofree uint8_t *text = NULL;

	if (!perf->is_pipe || size > MAX_TRAILING_TEXT)
		return false;

	struct wkl_error *error = wkl_perf_stream_load(
		stream, (struct wkl_perf_span){ .offset = offset, .size = size }, &text);

	wkl_error_free(error);
	return !error && text[size - 1] == '\n' &&
	       g_utf8_validate_len((const char *)text, size, NULL);
}

/* Moves into @p joined scans that follow on from each other, or from the damage between them. */
static struct wkl_error *join_scans(struct stream_scans *guessed, struct stream_scans *joined)
{
	uint64_t offset = guessed->list.items[0].start;
	unsigned damaged_places = 0;
	bool compressed = false;

	WKL_FOR_EACH (guess, &guessed->list) {
		const struct wkl_perf_scan stretch = { .perf = guess->perf,
						       .stream = guess->stream,
						       .limit = guess->limit,
						       .stop_at_bad_sample =
							       guess->stop_at_bad_sample };

		while (offset < stretch.limit) {
			struct wkl_perf_scan *scan = wkl_array_push(&joined->list);

			WKL_TRY_ALLOC(scan);
			if (guess->perf && guess->start == offset) {
				*scan = *guess;
				*guess = (struct wkl_perf_scan){ 0 };
			} else {
				*scan = stretch;
				scan->start = offset;
				wkl_perf_scan_run(scan);
			}
			WKL_TRY(g_steal_pointer(&scan->error));
			offset = scan->end;
			compressed |= scan->compressed.count > 0;
			if (scan->ending == WKL_PERF_SCAN_COMPLETE)
				continue;
			if (is_trailing_text(scan->perf, scan->stream, offset)) {
				scan->ending = WKL_PERF_SCAN_COMPLETE;
				return NULL;
			}
			// Nothing after a hole in a zstd stream can be decompressed.
			if (compressed || ++damaged_places == MAX_DAMAGED_PLACES)
				return NULL;
			if (scan->ending == WKL_PERF_SCAN_BAD_SAMPLE) {
				offset += scan->bad_sample_size;
				continue;
			}
			WKL_TRY(wkl_perf_find_record(scan->perf, scan->stream, offset + 1,
						     scan->stream->end, &offset));
			if (offset < scan->stream->end)
				scan->ending = WKL_PERF_SCAN_DAMAGED;
		}
	}
	return NULL;
}

static struct wkl_error *scan_stream(struct index *index, const struct wkl_perf_stream *stream,
				     bool stop_at_bad_sample, struct stream_scans *joined)
{
	WKL_AUTO_CLEAR(stream_scans) struct stream_scans guessed = { 0 };

	stream_scans_clear(joined);
	WKL_TRY(wkl_perf_tabulate_ids(index->perf));
	for (uint64_t start = stream->start; start < stream->end; start += STRETCH_SIZE) {
		struct wkl_perf_scan scan = { index->perf, stream, start,
					      MIN(start + STRETCH_SIZE, stream->end),
					      .stop_at_bad_sample = stop_at_bad_sample };

		WKL_TRY_ALLOC(wkl_array_append(&guessed.list, scan));
	}
	wkl_pool_for_each(index->pool, guessed.list.count, scan_from_guess, guessed.list.items);
	return guessed.list.count ? join_scans(&guessed, joined) : NULL;
}

static struct wkl_error *read_metadata(struct wkl_perf *perf, const struct wkl_perf_scan *scan,
				       uint64_t from)
{
	WKL_FOR_EACH (span, &scan->metadata) {
		g_autofree uint8_t *record = NULL;

		if (span->offset < from)
			continue;
		WKL_TRY(wkl_perf_stream_load(scan->stream, *span, &record));
		WKL_TRY(wkl_perf_read_metadata(perf, record, span->size));
	}
	return NULL;
}

/* The content of all the compressed records of a file becomes a stream of ours. */
static struct wkl_error *add_content(struct index *index, size_t file_number,
				     const struct stream_scans *scans)
{
	struct wkl_perf *perf = index->perf;
	const struct wkl_perf_stream *outer = &perf->streams.items[file_number];
	WKL_AUTO_CLEAR(wkl_perf_stream)
	struct wkl_perf_stream content = {
		.file = outer->file,
		.label = g_strconcat("the decompressed content of ", outer->label, NULL),
		.file_label = outer->label,
	};
	// Blocks of frames may part events of equal time, whose order a backward buffer must mend.
	bool needs_spool = perf->overwrites;
	uint64_t packed_size = 0;

	content.file.open = false;
	WKL_FOR_EACH (scan, &scans->list) {
		WKL_FOR_EACH (found, &scan->compressed) {
			struct wkl_perf_compressed frame = { .record = found->record,
							     .content_end = content.end +=
							     found->content_size };

			WKL_TRY_ALLOC(wkl_array_append(&content.frames, frame));
			needs_spool |= !found->content_size;
			packed_size += found->record.size - WKL_PERF_HEADER_SIZE;
		}
		perf->lacks_end |= scan->ending != WKL_PERF_SCAN_COMPLETE && content.frames.count;
	}
	if (!content.frames.count)
		return NULL;
	content.zstd = perf->zstd = perf->zstd ?: wkl_zstd_contexts_new();
	WKL_TRY(needs_spool ? wkl_perf_stream_spool(&content, perf, index->pool)
			    : wkl_check_expansion(packed_size, content.end));
	WKL_TRY_ALLOC(wkl_array_append(&perf->streams, content));
	content = (struct wkl_perf_stream){ 0 };
	perf->is_compressed = true;
	return NULL;
}

static struct wkl_error *add_loss(struct index *index, size_t lane, struct wkl_loss loss)
{
	const struct wkl_cpu_extent *extent = &index->lanes.items[lane].seen.extent;

	loss.cpu = (int32_t)lane - 1;
	if (loss.start == WKL_NO_TIME && extent->has_events && lane)
		loss.start = extent->last;
	WKL_TRY_ALLOC(wkl_array_append(&index->perf->source.losses, loss));
	return NULL;
}

/* A loss from the CPU's last event so far until @p end. */
static struct wkl_error *add_gap(struct index *index, size_t lane, int64_t end,
				 enum wkl_loss_kind kind)
{
	const struct wkl_cpu_extent *extent = &index->lanes.items[lane].seen.extent;

	return add_loss(index, lane,
			(struct wkl_loss){ extent->has_events ? extent->last : WKL_NO_TIME, end,
					   WKL_UNKNOWN_COUNT, 0, kind });
}

static struct wkl_error *add_lanes(struct index *index, size_t count)
{
	size_t old = index->lanes.count;

	WKL_TRY_ALLOC(wkl_array_extend(&index->lanes, count));
	for (size_t i = old; i < count; i++)
		index->lanes.items[i].after_damage = index->damaged_places;
	return NULL;
}

static struct wkl_error *commit_lanes(struct index *index, const struct wkl_perf_scan *scan)
{
	WKL_TRY(add_lanes(index, scan->lanes.count));
	WKL_FOR_EACH (loss, &scan->losses)
		WKL_TRY(add_loss(index, loss->cpu + 1, *loss));
	for (size_t i = 0; i < scan->lanes.count; i++) {
		const struct wkl_perf_lane *found = &scan->lanes.items[i];
		struct lane *lane = &index->lanes.items[i];

		lane->seen.drops_told += found->drops_told;
		lane->seen.drops_in_all += found->drops_in_all;
		if (!found->extent.has_events)
			continue;
		if (lane->after_damage)
			WKL_TRY(add_gap(index, i, found->extent.first, WKL_LOSS_DAMAGED));
		lane->after_damage = false;
		lane->seen.extent.has_events = true;
		lane->seen.extent.last = MAX(lane->seen.extent.last, found->extent.last);
		WKL_TRY(wkl_source_cover(&index->perf->source, (int64_t)i - 1, found->extent));
	}
	return NULL;
}

static struct wkl_error *commit_scan(struct index *index, const struct wkl_perf_scan *scan)
{
	struct wkl_perf *perf = index->perf;
	struct wkl_source *source = &perf->source;

	WKL_FOR_EACH (found, &scan->blocks) {
		struct wkl_perf_block block = { found->span.offset, found->span.size,
						scan->stream - perf->streams.items };

		WKL_TRY_ALLOC(wkl_array_append(&perf->blocks, block) &&
			      wkl_array_append(&source->block_times, found->time));
	}
	for (size_t i = 0; i < WKL_PERF_VARIANTS; i++)
		perf->variant_seen[i] |= scan->variant_seen[i];
	WKL_FOR_EACH (clue, &scan->workload_clues)
		WKL_TRY_ALLOC(wkl_perf_workload_add(&perf->workload, *clue));
	source->dropped_samples += scan->dropped_samples;
	perf->totals_time = MAX(perf->totals_time, scan->latest_other);
	WKL_TRY(commit_lanes(index, scan));

	if (scan->ending == WKL_PERF_SCAN_CUT) {
		perf->lacks_end = true;
		wkl_source_note_damage(
			source, "%s is cut short inside the record at offset %#" PRIx64 "; %s",
			scan->stream->label, scan->end,
			perf->is_compressed ? "'perf record -z' can fail to write its last events"
					    : "copy it again to get the rest");
	} else if (scan->ending != WKL_PERF_SCAN_COMPLETE) {
		if (++index->damaged_places == MAX_DAMAGED_PLACES) {
			g_clear_pointer(&source->damage, g_free);
			wkl_source_note_damage(
				source,
				"%s is damaged in %d places, and the events after offset %#" PRIx64
				" are left out; copy or record it again",
				scan->stream->label, MAX_DAMAGED_PLACES, scan->end);
		}
		WKL_FOR_EACH (lane, &index->lanes)
			lane->after_damage = true;
		wkl_source_note_damage(
			source,
			"%s is damaged at offset %#" PRIx64
			", and the events there are missing; copy or record it again to get them",
			scan->stream->label, scan->end);
	}
	return NULL;
}

static struct wkl_error *survey_stream(struct index *index, const struct wkl_perf_stream *stream,
				       struct stream_scans *scans)
{
	struct wkl_perf *perf = index->perf;
	WKL_AUTO_CLEAR(wkl_perf_scan)
	struct wkl_perf_scan head = {
		perf,
		stream,
		stream->start,
		MIN(stream->end, stream->start + STRETCH_SIZE),
		.stop_at_sample = true,
	};

	// What describes the samples nearly always comes before them, so one full scan is enough.
	wkl_perf_scan_run(&head);
	WKL_TRY(g_steal_pointer(&head.error));
	WKL_TRY(read_metadata(perf, &head, 0));

	unsigned layout_version = perf->layout_version;
	bool has_bad_samples = false;

	WKL_TRY(scan_stream(index, stream, false, scans));
	WKL_FOR_EACH (scan, &scans->list) {
		WKL_TRY(read_metadata(perf, scan, head.end));
		has_bad_samples |= scan->bad_sample_size > 0;
	}
	// Only now that every id is known does a sample that fits none of them mean damage.
	if (has_bad_samples || perf->layout_version != layout_version)
		WKL_TRY(scan_stream(index, stream, true, scans));
	return NULL;
}

static struct wkl_error *index_stream(struct index *index, size_t number, bool may_be_compressed)
{
	struct wkl_perf_stream *stream = &index->perf->streams.items[number];
	WKL_AUTO_CLEAR(stream_scans) struct stream_scans scans = { 0 };
	struct wkl_error *error = survey_stream(index, stream, &scans);

	// A frame is damaged. Spooling finds out which, and keeps what comes before it.
	if (error && stream->frames.count) {
		wkl_error_free(error);
		error = wkl_perf_stream_spool(stream, index->perf, index->pool)
				?: survey_stream(index, stream, &scans);
	}
	WKL_TRY(error);
	WKL_FOR_EACH (scan, &scans.list)
		WKL_TRY(commit_scan(index, scan));
	return may_be_compressed ? add_content(index, number, &scans) : NULL;
}

static bool is_watched(const struct wkl_perf *perf, size_t cpu)
{
	return cpu < perf->watched_cpus.count && perf->watched_cpus.items[cpu];
}

/* Adds the losses that no record marks: those at the ends of a CPU, and whole CPUs. */
static struct wkl_error *add_edge_losses(struct index *index)
{
	struct wkl_perf *perf = index->perf;
	size_t watched = 0;

	WKL_FOR_EACH (cpu, &perf->watched_cpus)
		watched += *cpu;
	WKL_TRY(add_lanes(index, 1 + MAX(perf->watched_cpus.count, perf->cpus_online)));

	for (size_t i = 0; i < index->lanes.count; i++) {
		const struct lane *lane = &index->lanes.items[i];
		bool has_events = lane->seen.extent.has_events;

		if (i && !has_events && watched && watched < perf->cpus_online &&
		    !is_watched(perf, i - 1)) {
			WKL_TRY(add_gap(index, i, WKL_NO_TIME, WKL_LOSS_NOT_RECORDED));
			continue;
		}
		// Events either all have a CPU or all lack one.
		if (!has_events && (!i || index->lanes.items[0].seen.extent.has_events))
			continue;
		if (lane->after_damage || perf->lacks_end)
			WKL_TRY(add_gap(index, i, WKL_NO_TIME, WKL_LOSS_DAMAGED));
		// A buffer that stayed full to the end never got its LOST record.
		if (i && lane->seen.drops_in_all > lane->seen.drops_told)
			WKL_TRY(add_loss(index, i,
					 (struct wkl_loss){ WKL_NO_TIME, WKL_NO_TIME,
							    (int64_t)(lane->seen.drops_in_all -
								      lane->seen.drops_told) }));
		if (i && has_events && perf->overwrites &&
		    perf->source.cpus.items[i - 1].first > perf->source.start) {
			struct wkl_loss loss = { perf->source.start,
						 perf->source.cpus.items[i - 1].first,
						 WKL_UNKNOWN_COUNT, 0, WKL_LOSS_OVERWRITTEN };

			WKL_TRY(add_loss(index, i, loss));
		}
	}
	return NULL;
}

/* At the trace's end, the maps that name their frames are known, and its extent stays true. */
static void place_totals(struct wkl_perf *perf)
{
	if (perf->source.end != WKL_NO_TIME)
		perf->totals_time = perf->source.end;
	WKL_FOR_EACH (attr, &perf->attrs) {
		if (!wkl_perf_attr_is_bpf_output(attr))
			continue;
		WKL_FOR_EACH (time, &perf->source.block_times)
			*time = MIN(*time, perf->totals_time);
		return;
	}
}

static void index_clear(struct index *index)
{
	wkl_array_clear(&index->lanes);
}

struct wkl_error *wkl_perf_index(struct wkl_perf *perf, struct wkl_pool *pool)
{
	WKL_AUTO_CLEAR(index) struct index index = { perf, pool };
	size_t files = perf->streams.count;

	for (size_t i = 0; i < perf->streams.count; i++)
		WKL_TRY(index_stream(&index, i, i < files));
	if (perf->is_folder && perf->ring_files < perf->ring_count) {
		perf->lacks_end = true;
		wkl_source_note_damage(&perf->source,
				       "its file data.%u is missing; copy the whole folder",
				       perf->ring_files);
	}
	place_totals(perf);
	return add_edge_losses(&index);
}
