/*
 * Steps through every event once, to cut packets into blocks that fit in a cache, and to learn the
 * times, the CPUs and the damage before the first event is delivered.
 */

#include "readers/ctf/events.h"
#include "readers/ctf/packets.h"

#define BLOCK_BYTES ((uint64_t)64 * 1024)
/* A job takes packets until it has this many bytes. */
#define JOB_BYTES ((uint64_t)1024 * 1024)
/* LTTng's longest event header, with the padding around it. */
#define MAX_HEADER_BITS ((uint64_t)8 * 32)

struct cpu_extent {
	int32_t cpu;
	struct wkl_cpu_extent extent;
};

/* Consecutive packets of one stream; the first does not depend on the clock before it. */
struct job {
	struct wkl_ctf_packet **packets;
	size_t packet_count;
	WKL_ARRAY(struct wkl_ctf_block) blocks;
	WKL_ARRAY(struct cpu_extent) cpus;
	/* From a CPU to 1 + its index in `cpus`. */
	struct wkl_map cpu_places;
	struct wkl_error *error;
};

struct scanner {
	struct job *job;
	struct wkl_ctf_cursor cursor;
	struct wkl_event_buffer buffer;
	struct wkl_ctf_place place;
	/* Of the packet's events so far. */
	uint64_t largest_body;
};

static bool cover(struct scanner *scanner, int32_t cpu, struct wkl_cpu_extent extent)
{
	struct job *job = scanner->job;
	struct cpu_extent *known = wkl_find_or_append(&job->cpus, &job->cpu_places, cpu,
						      (struct cpu_extent){ cpu, extent });

	if (!known)
		return wkl_ctf_fail(&scanner->cursor.walk, WKL_CTF_NO_MEMORY);
	extent.last = known->extent.last = MAX(known->extent.last, extent.last);
	if (extent.first < known->extent.first)
		known->extent = extent;
	return true;
}

static bool cover_event(struct scanner *scanner, struct wkl_ctf_place place)
{
	struct wkl_ctf_cursor *cursor = &scanner->cursor;
	struct wkl_event event;

	wkl_ctf_fill_event(cursor, &place, &event);
	cursor->record_all = cursor->packet->stream->has_event_cpu;
	if (!wkl_ctf_identify(place.event, &event))
		return wkl_ctf_fail(&cursor->walk, WKL_CTF_BAD_CPU);
	// perf gives the time 0 to its records of what existed before it started.
	if (!place.cycles && cursor->packet->file->trace->layout->is_perf)
		return true;
	return cover(scanner, event.cpu,
		     (struct wkl_cpu_extent){ .has_events = true,
					      .first = event.time,
					      .last = event.time,
					      .pid = event.pid,
					      .tid = event.tid });
}

/* Of a block's events so far. */
struct tally {
	uint64_t earliest, latest, largest_body;
	uint32_t count;
};

/* Time does not step back within a run, so its last event is its latest. */
static G_GNUC_NO_INLINE void skim_run(const struct wkl_ctf_cursor *cursor,
				      struct wkl_ctf_place *place, struct tally *tally)
{
	const struct wkl_ctf_short_header header = cursor->packet->stream->short_header;
	struct wkl_ctf_run run = wkl_ctf_run_from(cursor, place);
	uint64_t largest = header.bits / 8, count = 0;

	for (uint64_t size, id; (size = wkl_ctf_run_next(&run, &header, &id)); count++)
		largest = MAX(largest, size);
	wkl_ctf_run_finish(&run, cursor, place);
	tally->latest = MAX(tally->latest, run.cycles);
	tally->largest_body = MAX(tally->largest_body, 8 * largest - header.bits);
	tally->count += count;
}

/* Makes a block of the whole events that the cursor has loaded, if there are any. */
static bool scan_block(struct scanner *scanner, struct wkl_ctf_packet *packet)
{
	struct wkl_ctf_cursor *cursor = &scanner->cursor;
	const struct wkl_ctf_stream *stream = packet->stream;
	const struct wkl_ctf_short_header header = stream->short_header;
	struct wkl_ctf_place place = scanner->place;
	struct wkl_ctf_block block = { .packet = packet,
				       .start = place.position,
				       .cycles = place.cycles };
	struct tally tally = { .earliest = UINT64_MAX, .largest_body = scanner->largest_body };

	// The first event tells who was on the CPU; the others matter if they name their own.
	cursor->record_all = true;
	for (struct wkl_ctf_place next = place;
	     next.position < cursor->walk.end && wkl_ctf_next(cursor, &header, &next);
	     place = next) {
		if (G_UNLIKELY(cursor->record_all) && !cover_event(scanner, next))
			break;
		tally.earliest = MIN(tally.earliest, next.cycles);
		tally.latest = MAX(tally.latest, next.cycles);
		tally.largest_body = MAX(tally.largest_body, next.position - next.body);
		tally.count++;
		if (header.step_count && !cursor->record_all)
			skim_run(cursor, &next, &tally);
	}
	if (!tally.count)
		return false;
	scanner->place = place;
	scanner->largest_body = tally.largest_body;
	block.end = place.position;
	block.event_count = tally.count;
	block.time = wkl_ctf_time(stream, tally.earliest);
	packet->last_event_time = wkl_ctf_time(stream, tally.latest);
	if (!stream->has_event_cpu)
		cover(scanner, packet->cpu,
		      (struct wkl_cpu_extent){ .has_events = true,
					       .first = block.time,
					       .last = packet->last_event_time,
					       .pid = WKL_NO_ID,
					       .tid = WKL_NO_ID });
	if (!wkl_array_append(&scanner->job->blocks, block))
		cursor->walk.fault = WKL_CTF_NO_MEMORY;
	return true;
}

/* Leaves the reason in the walk if it stops before the packet's end. */
static struct wkl_error *scan_events(struct scanner *scanner, struct wkl_ctf_packet *packet)
{
	struct wkl_ctf_walk *walk = &scanner->cursor.walk;
	const uint64_t *position = &scanner->place.position;

	walk->fault = WKL_CTF_NO_FAULT;
	for (uint64_t bytes = BLOCK_BYTES; *position < packet->end;) {
		uint64_t end = MIN(packet->end, *position + 8 * bytes);

		WKL_TRY(wkl_ctf_cursor_load(&scanner->cursor, *position, end, &scanner->buffer));
		bytes = scan_block(scanner, packet) ? BLOCK_BYTES : 2 * bytes;
		WKL_TRY_ALLOC(walk->fault != WKL_CTF_NO_MEMORY);
		if (walk->fault && (walk->fault != WKL_CTF_OVERRUN || end == packet->end))
			break;
		if (bytes > WKL_CTF_MAX_EVENT_BYTES) {
			walk->fault = WKL_CTF_EVENT_TOO_LARGE;
			break;
		}
	}
	// Without a content size, the last byte may be partly padding.
	if (packet->end - *position < 8 && !wkl_ctf_has(&packet->roles, WKL_CTF_CONTENT_SIZE))
		walk->fault = WKL_CTF_NO_FAULT;
	return NULL;
}

/* Finds the first event after which the packet had no room for its stream's largest. */
static struct wkl_error *find_full_time(struct scanner *scanner, struct wkl_ctf_packet *packet)
{
	const struct wkl_ctf_stream *stream = packet->stream;
	uint64_t size = packet->roles.values[WKL_CTF_PACKET_SIZE];
	uint64_t room = MAX(scanner->largest_body, stream->largest_fixed_body) + MAX_HEADER_BITS;

	if (size < packet->start + room || packet->end <= size - room || packet->fault)
		return NULL;

	const struct wkl_ctf_block *block =
		&scanner->job->blocks.items[scanner->job->blocks.count - 1];

	while (block->start > size - room)
		block--;

	struct wkl_ctf_place place = { .position = block->start, .cycles = block->cycles };

	WKL_TRY(wkl_ctf_cursor_load(&scanner->cursor, block->start, block->end, &scanner->buffer));
	while (place.position <= size - room)
		if (!wkl_ctf_next(&scanner->cursor, &stream->short_header, &place))
			return NULL;
	packet->full_time = wkl_ctf_time(stream, place.cycles);
	return NULL;
}

static uint64_t clock_after(uint64_t cycles, const struct wkl_ctf_roles *roles,
			    enum wkl_ctf_role role)
{
	if (!wkl_ctf_has(roles, role))
		return cycles;
	return wkl_ctf_advance_clock(cycles, roles->values[role], wkl_ctf_mask(roles->bits[role]));
}

static struct wkl_error *scan_packet(struct scanner *scanner, struct wkl_ctf_packet *packet)
{
	const struct wkl_ctf_stream *stream = packet->stream;
	struct wkl_ctf_place *place = &scanner->place;
	uint64_t first = clock_after(place->cycles, &packet->roles, WKL_CTF_TIME);

	*place = (struct wkl_ctf_place){ .position = packet->start, .cycles = first };
	packet->first_time = wkl_ctf_time(stream, MIN(first, stream->max_cycles));
	packet->last_event_time = packet->first_time;
	packet->full_time = WKL_NO_TIME;
	scanner->largest_body = 0;
	WKL_TRY(wkl_ctf_cursor_enter(&scanner->cursor, packet));
	WKL_TRY(scan_events(scanner, packet));
	packet->fault = scanner->cursor.walk.fault;
	packet->fault_position = place->position;

	uint64_t last = clock_after(first, &packet->roles, WKL_CTF_END_TIME);

	packet->has_last_time = last > first && last <= stream->max_cycles;
	packet->last_time = packet->last_event_time;
	if (packet->has_last_time)
		packet->last_time = MAX(packet->last_time, wkl_ctf_time(stream, last));
	if (packet->file->trace->layout->is_lttng && packet->roles.values[WKL_CTF_DISCARDED] &&
	    scanner->largest_body)
		return find_full_time(scanner, packet);
	return NULL;
}

static void run_job(void *jobs, size_t index)
{
	struct job *job = (struct job *)jobs + index;
	struct scanner scanner = { .job = job };

	for (size_t i = 0; i < job->packet_count && !job->error; i++)
		job->error = scan_packet(&scanner, job->packets[i]);
	wkl_ctf_cursor_clear(&scanner.cursor);
	wkl_array_clear(&scanner.buffer.bytes);
}

static struct wkl_error *collect(struct wkl_ctf_recording *recording, struct job *job)
{
	struct wkl_source *source = &recording->source;
	// A program's events do not show that the kernel's were recorded at the time.
	bool is_secondary = job->packets[0]->file->trace->layout->user_space &&
			    !recording->main->layout->user_space;

	WKL_TRY(g_steal_pointer(&job->error));
	WKL_FOR_EACH (block, &job->blocks)
		WKL_TRY_ALLOC(wkl_array_append(&recording->blocks, *block) &&
			      wkl_array_append(&source->block_times, block->time));
	for (size_t i = 0; i < job->packet_count; i++)
		WKL_TRY_ALLOC(wkl_array_extend(&source->cpus, job->packets[i]->cpu + 1));
	WKL_FOR_EACH (found, &job->cpus) {
		WKL_TRY_ALLOC(wkl_array_extend(&source->cpus, found->cpu + 1));
		if (found->extent.first != WKL_NO_TIME)
			WKL_TRY(wkl_source_cover(source, is_secondary ? WKL_NO_ID : found->cpu,
						 found->extent));
	}
	return NULL;
}

struct wkl_error *wkl_ctf_scan(struct wkl_ctf_recording *recording, struct wkl_pool *pool)
{
	WKL_ARRAY(struct job) jobs = { 0 };
	struct wkl_error *error = NULL;
	uint64_t bytes = 0;

	WKL_FOR_EACH (packet, &recording->packets) {
		if (!jobs.count || !wkl_ctf_is_same_stream(packet[-1], *packet) ||
		    (bytes >= JOB_BYTES && wkl_ctf_sets_clock(*packet))) {
			if (!wkl_array_append(&jobs, (struct job){ .packets = packet })) {
				wkl_array_clear(&jobs);
				return wkl_error_no_memory();
			}
			bytes = 0;
		}
		jobs.items[jobs.count - 1].packet_count++;
		bytes += (*packet)->end / 8;
	}
	wkl_pool_for_each(pool, jobs.count, run_job, jobs.items);
	WKL_FOR_EACH (job, &jobs) {
		if (!error)
			error = collect(recording, job);
		wkl_error_free(job->error);
		wkl_array_clear(&job->blocks);
		wkl_array_clear(&job->cpus);
		wkl_map_clear(&job->cpu_places);
	}
	wkl_array_clear(&jobs);
	return error;
}
