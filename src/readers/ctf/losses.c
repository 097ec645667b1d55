/* What the packets' counters, numbers and faults say is missing. */

#include "readers/ctf/packets.h"

#include <inttypes.h>

/* Adds the part of a loss that lies between the recording's first and last event. */
static struct wkl_error *add_loss(struct wkl_source *source, struct wkl_loss loss)
{
	// Only a count of events is worth telling when it falls outside.
	if (loss.count == WKL_UNKNOWN_COUNT && loss.kind != WKL_LOSS_DAMAGED &&
	    loss.end <= source->start)
		return NULL;
	if (loss.start != WKL_NO_TIME)
		loss.start = CLAMP(loss.start, source->start, source->end);
	if (loss.end != WKL_NO_TIME)
		loss.end = CLAMP(loss.end, source->start, source->end);
	WKL_TRY_ALLOC(wkl_array_append(&source->losses, loss));
	return NULL;
}

static struct wkl_loss loss_in(const struct wkl_ctf_packet *packet, enum wkl_loss_kind kind,
			       int64_t start, int64_t end)
{
	return (struct wkl_loss){ .start = start,
				  .end = end,
				  .count = WKL_UNKNOWN_COUNT,
				  .cpu = packet->cpu,
				  .kind = kind,
				  .user_space = packet->file->trace->layout->user_space };
}

/* How much a counter that may wrap has risen; 0 if it is absent, or has fallen. */
static uint64_t rise(const struct wkl_ctf_packet *before, const struct wkl_ctf_packet *packet,
		     enum wkl_ctf_role role)
{
	if (!wkl_ctf_has(&packet->roles, role))
		return 0;

	uint64_t mask = wkl_ctf_mask(packet->roles.bits[role]);
	uint64_t change = packet->roles.values[role] - (before ? before->roles.values[role] : 0);

	// More than a tracer can lose between two packets, yet small enough to be summed.
	return (change & mask) >> 40 ? 0 : change & mask;
}

static struct wkl_error *add_discards(struct wkl_source *source,
				      const struct wkl_ctf_packet *before,
				      const struct wkl_ctf_packet *packet)
{
	uint64_t count = rise(before, packet, WKL_CTF_DISCARDED);
	struct wkl_loss loss =
		loss_in(packet, WKL_LOSS_DROPPED, before ? before->last_time : packet->first_time,
			packet->last_time);

	// LTTng discards an event that does not fit while the next packet is not free. Unless it
	// had no packet open for a while, that was only once this one was full.
	if (packet->full_time != WKL_NO_TIME &&
	    (!before || packet->first_time <= before->last_time))
		loss.start = packet->full_time;
	// The total of a first packet may include events from before it, unless it is number 0.
	if (before || (wkl_ctf_has(&packet->roles, WKL_CTF_SEQUENCE) &&
		       !packet->roles.values[WKL_CTF_SEQUENCE]))
		loss.count = (int64_t)count;
	return count ? add_loss(source, loss) : NULL;
}

static struct wkl_error *add_late_start(struct wkl_source *source,
					const struct wkl_ctf_packet *packet, int64_t class_start)
{
	struct wkl_loss loss =
		loss_in(packet, WKL_LOSS_OVERWRITTEN, WKL_NO_TIME, packet->first_time);
	// LTTng opens a channel's first packets before it records, so one that starts after another
	// CPU's events is not the first, whether or not packets are numbered.
	bool is_late =
		wkl_ctf_has(&packet->roles, WKL_CTF_SEQUENCE)
			? packet->roles.values[WKL_CTF_SEQUENCE] > 0
			: packet->file->trace->layout->is_lttng && packet->first_time > class_start;

	if (packet->file->starts_badly)
		loss.kind = WKL_LOSS_DAMAGED;
	return is_late || packet->file->starts_badly ? add_loss(source, loss) : NULL;
}

/* Adds what is missing from the packet's last good event up to the packet @p after, if any. */
static struct wkl_error *add_gap(struct wkl_ctf_recording *recording,
				 const struct wkl_ctf_packet *packet,
				 const struct wkl_ctf_packet *after)
{
	bool lacks_events = packet->fault || packet->is_cut;
	bool lacks_packets = packet->ends_badly ||
			     (after && after->file != packet->file && after->file->starts_badly);
	bool skips_numbers = after && rise(packet, after, WKL_CTF_SEQUENCE) > 1;
	struct wkl_loss loss =
		loss_in(packet, lacks_events || lacks_packets ? WKL_LOSS_DAMAGED : WKL_LOSS_DROPPED,
			lacks_events ? packet->last_event_time : packet->last_time,
			after ? after->first_time : WKL_NO_TIME);

	// The numbers may show that the damage hid no packet.
	if (after && rise(packet, after, WKL_CTF_SEQUENCE) == 1)
		lacks_packets = false;
	if (!lacks_packets && !skips_numbers && packet->has_last_time)
		loss.end = packet->last_time;
	if (packet->fault)
		wkl_source_note_damage(&recording->source,
				       "%s is damaged at offset %#" PRIx64 ": %s",
				       wkl_ctf_short_path(recording, packet->file->path),
				       packet->offset + packet->fault_position / 8,
				       wkl_ctf_fault_text(packet->fault));
	return lacks_events || lacks_packets || skips_numbers ? add_loss(&recording->source, loss)
							      : NULL;
}

static uint64_t class_key(const struct wkl_ctf_packet *packet)
{
	return (uint64_t)packet->file->trace->identity << 32 | (uint32_t)packet->stream->class->id;
}

static struct wkl_error *add_stream_losses(struct wkl_ctf_recording *recording,
					   struct wkl_map *earliest_blocks)
{
	struct wkl_ctf_packet **packets = recording->packets.items;
	const struct wkl_ctf_block *blocks = recording->blocks.items;
	size_t count = recording->packets.count;

	for (size_t i = 0; i < recording->blocks.count; i++) {
		uint32_t known = wkl_map_get(earliest_blocks, class_key(blocks[i].packet));

		if (!known || blocks[i].time < blocks[known - 1].time)
			WKL_TRY_ALLOC(
				wkl_map_put(earliest_blocks, class_key(blocks[i].packet), i + 1));
	}
	for (size_t i = 0; i < count; i++) {
		const struct wkl_ctf_packet *packet = packets[i];
		bool is_first = !i || !wkl_ctf_is_same_stream(packets[i - 1], packet);
		bool is_last = i + 1 == count || !wkl_ctf_is_same_stream(packet, packets[i + 1]);

		if (is_first) {
			uint32_t earliest = wkl_map_get(earliest_blocks, class_key(packet));

			WKL_TRY(add_late_start(&recording->source, packet,
					       earliest ? blocks[earliest - 1].time : INT64_MAX));
		}
		WKL_TRY(add_discards(&recording->source, is_first ? NULL : packets[i - 1], packet));
		WKL_TRY(add_gap(recording, packet, is_last ? NULL : packets[i + 1]));
	}
	return NULL;
}

/* Without one good packet, only a file's name tells its CPU: LTTng's end with it. */
static struct wkl_error *add_lost_file(struct wkl_source *source, const struct wkl_ctf_file *file)
{
	const char *suffix = strrchr(file->path, '_');
	guint64 cpu;

	if (!suffix || !g_ascii_string_to_unsigned(suffix + 1, 10, 0, WKL_MAX_CPUS - 1, &cpu, NULL))
		return NULL;
	// Then the number counts the pieces of a stream, whose other packets show the gap.
	if (cpu < source->cpus.count && source->cpus.items[cpu].has_events)
		return NULL;
	WKL_TRY_ALLOC(wkl_array_extend(&source->cpus, cpu + 1));
	return add_loss(source, (struct wkl_loss){ .start = WKL_NO_TIME,
						   .end = WKL_NO_TIME,
						   .count = WKL_UNKNOWN_COUNT,
						   .cpu = (int32_t)cpu,
						   .kind = WKL_LOSS_DAMAGED,
						   .user_space = file->trace->layout->user_space });
}

struct wkl_error *wkl_ctf_find_losses(struct wkl_ctf_recording *recording)
{
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map earliest_blocks = { 0 };

	WKL_TRY(add_stream_losses(recording, &earliest_blocks));
	WKL_FOR_EACH (file, &recording->files)
		if (file->starts_badly && !file->packets.count && file->trace->layout->is_lttng)
			WKL_TRY(add_lost_file(&recording->source, file));
	return NULL;
}
