/* Follows each CPU from bundle to bundle: who is on it, and where its events are missing. */

#include "readers/perfetto/trace.h"

static struct wkl_error *add_loss(struct wkl_pft *pft, int32_t cpu, enum wkl_loss_kind kind,
				  int64_t start, int64_t end)
{
	struct wkl_loss loss = {
		.start = start, .end = end, .count = WKL_UNKNOWN_COUNT, .cpu = cpu, .kind = kind
	};

	WKL_TRY_ALLOC(wkl_array_append(&pft->source.losses, loss));
	return NULL;
}

static void open_gap(struct wkl_pft_stream *stream, enum wkl_loss_kind kind)
{
	stream->gap = stream->has_gap ? MAX(stream->gap, kind) : kind;
	stream->has_gap = true;
	stream->occupant.tid = WKL_NO_ID;
}

static void find_gap(const struct wkl_pft *pft, struct wkl_pft_stream *stream,
		     const struct wkl_pft_survey *survey)
{
	const struct wkl_pft_writer *writer = &pft->writers.items[stream->writer];
	// Without the chain of times, any CPU's bundle may have been among the missing packets.
	bool breaks = survey->is_chained
			      ? survey->previous_end > MAX(stream->extent.last, 0)
			      : stream->drops != writer->drops || stream->faults != pft->faults;

	if (breaks && stream->faults != pft->faults)
		open_gap(stream, WKL_LOSS_DAMAGED);
	else if (breaks && !stream->extent.has_events && !writer->drops)
		open_gap(stream, WKL_LOSS_OVERWRITTEN);
	else if (breaks || survey->after_loss)
		open_gap(stream, WKL_LOSS_DROPPED);
	stream->drops = writer->drops;
	stream->faults = pft->faults;
	stream->is_chained |= survey->is_chained;
}

/* Unlike Perfetto, other recorders bundle a CPU's switches apart from its other events. */
static struct wkl_pft_occupant follow_occupant(struct wkl_pft_stream *stream,
					       const struct wkl_pft_survey *survey)
{
	bool is_known = stream->occupant.tid != WKL_NO_ID;
	struct wkl_pft_occupant before = survey->before;

	before.since = survey->first;
	if (survey->has_switches && is_known && stream->occupant.since <= survey->first_switch)
		before = stream->occupant;
	if (survey->has_switches)
		stream->occupant = survey->after;
	else if (!is_known)
		stream->occupant = WKL_PFT_OCCUPANT(survey->last, survey->before.tid);
	return before;
}

struct wkl_error *wkl_pft_extend_stream(struct wkl_pft *pft, uint32_t number,
					const struct wkl_pft_survey *survey,
					struct wkl_pft_block *block)
{
	struct wkl_pft_writer *writer = &pft->writers.items[number];
	struct wkl_pft_stream *stream = wkl_find_or_append(
		&pft->streams, &pft->stream_places, wkl_pft_pair(number, survey->cpu),
		(struct wkl_pft_stream){ .writer = number,
					 .cpu = survey->cpu,
					 .extent = { .first = INT64_MAX, .last = INT64_MIN },
					 .occupant = WKL_PFT_OCCUPANT(0, WKL_NO_ID),
					 .repeats_until = INT64_MIN });

	WKL_TRY_ALLOC(stream);
	find_gap(pft, stream, survey);
	if (survey->first > survey->last) {
		if (survey->first_error != INT64_MAX)
			open_gap(stream, WKL_LOSS_DROPPED);
		return NULL;
	}
	if (stream->has_gap && !stream->extent.has_events) {
		stream->lacks_start = true;
		stream->start_gap = stream->gap;
	} else if (stream->has_gap) {
		WKL_TRY(add_loss(pft, stream->cpu, stream->gap,
				 MIN(stream->extent.last, survey->first), survey->first));
	}
	stream->has_gap = false;
	// The recorder gave up on the rest of a page. It tells only when that page began.
	if (survey->first_error != INT64_MAX)
		WKL_TRY(add_loss(pft, stream->cpu, WKL_LOSS_DROPPED,
				 CLAMP(survey->first_error, survey->first, survey->last),
				 survey->last));
	block->stream = stream - pft->streams.items;
	block->occupant = follow_occupant(stream, survey);
	if (survey->first < stream->extent.first) {
		stream->extent.first = survey->first;
		stream->extent.pid = stream->extent.tid = WKL_NO_ID;
	}
	// Up to its first switch, a CPU has one thread.
	if (stream->extent.tid == WKL_NO_ID && !stream->has_switches)
		stream->extent.tid = block->occupant.tid;
	stream->extent.has_events = true;
	stream->extent.last = MAX(stream->extent.last, survey->last);
	stream->has_switches |= survey->has_switches;
	writer->first = MIN(writer->first, survey->first);
	writer->last = MAX(writer->last, survey->last);
	return NULL;
}

/* A stream, in the order in which each CPU's are joined. */
struct rank {
	int32_t cpu;
	bool has_switches;
	int64_t first;
	uint32_t stream;
};

WKL_DEFINE_ORDER(compare_ranks, struct rank,
		 WKL_RISING(cpu) ?: WKL_FALLING(has_switches) ?: WKL_RISING(first) ?: WKL_RISING(stream))

struct joiner {
	struct wkl_pft *pft;
	/** Of all writers: the earliest last event, and the latest first one. */
	int64_t first_end, last_start;
	uint64_t repeating;
};

static bool is_joined(const struct joiner *joiner)
{
	return joiner->last_start > joiner->first_end;
}

/* Whether its recorder lost events after its last ones. */
static bool lacks_end(const struct wkl_pft *pft, const struct wkl_pft_stream *stream)
{
	const struct wkl_pft_writer *writer = &pft->writers.items[stream->writer];

	return stream->has_gap || stream->drops != writer->drops ||
	       pft->recordings.items[writer->recording].filled;
}

/* A stretch in which the CPU had no stream. */
static struct wkl_error *add_pause(struct wkl_pft *pft, int32_t cpu, int64_t start, int64_t end,
				   bool is_seam)
{
	WKL_TRY(add_loss(pft, cpu, WKL_LOSS_DROPPED, start, end));
	pft->source.losses.items[pft->source.losses.count - 1].is_seam = is_seam;
	return NULL;
}

static struct wkl_error *add_leading_loss(const struct joiner *joiner,
					  const struct wkl_pft_stream *stream)
{
	struct wkl_pft *pft = joiner->pft;
	const struct wkl_pft_writer *writer = &pft->writers.items[stream->writer];
	enum wkl_loss_kind kind;

	if (stream->lacks_start)
		kind = stream->start_gap;
	else if (!stream->is_chained && !writer->shows_start &&
		 pft->recordings.items[writer->recording].wrapped)
		kind = WKL_LOSS_OVERWRITTEN;
	else if (writer->first > joiner->first_end)
		return add_pause(pft, stream->cpu, WKL_NO_TIME, stream->extent.first, true);
	else
		return NULL;
	return add_loss(pft, stream->cpu, kind, WKL_NO_TIME, stream->extent.first);
}

static struct wkl_error *add_trailing_loss(const struct joiner *joiner,
					   struct wkl_pft_stream *stream)
{
	struct wkl_pft *pft = joiner->pft;
	const struct wkl_pft_writer *writer = &pft->writers.items[stream->writer];
	const struct wkl_pft_recording *recording = &pft->recordings.items[writer->recording];

	if (stream->faults != pft->faults || wkl_pft_is_unfinished(recording))
		open_gap(stream, WKL_LOSS_DAMAGED);
	else if (!lacks_end(pft, stream) && writer->last < joiner->last_start)
		return add_pause(pft, stream->cpu, stream->extent.last, WKL_NO_TIME, true);
	else if (lacks_end(pft, stream))
		open_gap(stream, WKL_LOSS_DROPPED);
	return stream->has_gap
		       ? add_loss(pft, stream->cpu, stream->gap, stream->extent.last, WKL_NO_TIME)
		       : NULL;
}

/* Several sessions may record at once, and each gets its own copy of the events that they share. */
static struct wkl_error *join_cpu(struct joiner *joiner, const struct rank *ranks, size_t count)
{
	struct wkl_pft *pft = joiner->pft;
	struct wkl_pft_stream *leader = &pft->streams.items[ranks[0].stream];
	int64_t covered_from = leader->extent.first;

	WKL_TRY(add_leading_loss(joiner, leader));
	for (size_t i = 1; i < count; i++) {
		struct wkl_pft_stream *stream = &pft->streams.items[ranks[i].stream];
		bool leads = stream->has_switches == leader->has_switches &&
			     stream->extent.last > leader->extent.last;

		if (stream->extent.first <= leader->extent.last) {
			stream->original = leader->writer;
			stream->repeats_from = covered_from;
			stream->repeats_until = leader->extent.last;
			joiner->repeating += stream->has_switches;
		} else if (leads) {
			covered_from = stream->extent.first;
			WKL_TRY(add_pause(pft, stream->cpu, leader->extent.last, covered_from,
					  is_joined(joiner) && !lacks_end(pft, leader) &&
						  !stream->lacks_start));
		}
		leader = leads ? stream : leader;
	}
	return add_trailing_loss(joiner, leader);
}

/* The part of the file that is missing may have held all of a CPU's events. */
static struct wkl_error *add_silent_cpus(struct wkl_pft *pft)
{
	const struct wkl_source *source = &pft->source;

	for (size_t cpu = 0; cpu < MAX(source->facts.cpu_count, source->cpus.count); cpu++)
		if (cpu >= source->cpus.count || !source->cpus.items[cpu].has_events)
			WKL_TRY(add_loss(pft, (int32_t)cpu, WKL_LOSS_DAMAGED, WKL_NO_TIME,
					 WKL_NO_TIME));
	return NULL;
}

struct wkl_error *wkl_pft_join_streams(struct wkl_pft *pft)
{
	struct joiner joiner = { .pft = pft, .first_end = INT64_MAX, .last_start = INT64_MIN };
	g_autofree struct rank *ranks = wkl_try_new(struct rank, pft->streams.count + 1);
	size_t count = 0;

	WKL_TRY_ALLOC(ranks);
	WKL_FOR_EACH (stream, &pft->streams) {
		const struct wkl_pft_writer *writer = &pft->writers.items[stream->writer];

		if (!stream->extent.has_events)
			continue;
		WKL_TRY(wkl_source_cover(&pft->source, stream->cpu, stream->extent));
		ranks[count++] = (struct rank){ .cpu = stream->cpu,
						.has_switches = stream->has_switches,
						.first = stream->extent.first,
						.stream = stream - pft->streams.items };
		if (!stream->has_switches)
			continue;
		joiner.first_end = MIN(joiner.first_end, writer->last);
		joiner.last_start = MAX(joiner.last_start, writer->first);
	}
	qsort(ranks, count, sizeof(*ranks), compare_ranks);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && ranks[end].cpu == ranks[first].cpu)
			end++;
		WKL_TRY(join_cpu(&joiner, ranks + first, end - first));
	}
	WKL_DIAGNOSE(pft->source.diagnostics, SESSIONS_OVERLAP, !!joiner.repeating);
	WKL_DIAGNOSE(pft->source.diagnostics, RECORDINGS_JOINED, is_joined(&joiner));
	return pft->source.damage && count ? add_silent_cpus(pft) : NULL;
}
