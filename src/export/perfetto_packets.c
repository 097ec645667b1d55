#include "export/perfetto.h"
#include "table/escape.h"

#define HELD_BYTES (256 << 10)
#define SEQUENCE_STARTS 1
/* Perfetto joins no flow across machines, so all tracks are on the one that stands for no host. */
#define NO_MACHINE 0

void wkl_perfetto_clear(struct wkl_perfetto *perfetto)
{
	wkl_error_free(perfetto->error);
	g_clear_pointer(&perfetto->model, wkl_model_free);
	wkl_array_clear(&perfetto->chosen.threads);
	wkl_array_clear(&perfetto->bytes);
	wkl_texts_clear(&perfetto->repaired);
	wkl_array_clear(&perfetto->track_starts);
	wkl_map_clear(&perfetto->thread_tracks);
	wkl_map_clear(&perfetto->process_tracks);
}

static void run_out_of_memory(struct wkl_perfetto *perfetto)
{
	perfetto->error = perfetto->error ?: wkl_error_no_memory();
}

static const struct wkl_hosts *hosts_of(const struct wkl_perfetto *perfetto)
{
	return &perfetto->run->trace->source->hosts;
}

static void write_held(struct wkl_perfetto *perfetto)
{
	if (!perfetto->error)
		perfetto->error = wkl_output_write(perfetto->output, perfetto->bytes.items,
						   perfetto->bytes.count);
	perfetto->bytes.count = 0;
}

struct wkl_error *wkl_perfetto_flush(struct wkl_perfetto *perfetto)
{
	write_held(perfetto);
	return g_steal_pointer(&perfetto->error);
}

static void put(struct wkl_perfetto *perfetto, unsigned machine, Wkl__Pb__Packet *packet)
{
	Wkl__Pb__Trace trace = WKL__PB__TRACE__INIT;

	packet->has_sequence = true;
	packet->sequence = machine + 1;
	packet->has_machine_id = machine != NO_MACHINE;
	packet->machine_id = machine;
	trace.n_packets = 1;
	trace.packets = &packet;

	size_t size = wkl__pb__trace__get_packed_size(&trace);

	if (!wkl_array_reserve(&perfetto->bytes, perfetto->bytes.count + size)) {
		run_out_of_memory(perfetto);
		return;
	}
	perfetto->bytes.count +=
		wkl__pb__trace__pack(&trace, perfetto->bytes.items + perfetto->bytes.count);
	if (perfetto->bytes.count >= HELD_BYTES)
		write_held(perfetto);
}

void wkl_perfetto_put(struct wkl_perfetto *perfetto, unsigned host, Wkl__Pb__Packet *packet)
{
	put(perfetto, wkl_hosts_are_several(hosts_of(perfetto)) ? host + 1 : NO_MACHINE, packet);
}

char *wkl_perfetto_string(struct wkl_perfetto *perfetto, const struct wkl_text *text)
{
	if (G_UNLIKELY(text && !text->plain && !g_utf8_validate(text->bytes, -1, NULL))) {
		g_autofree char *valid = wkl_escape_string(text->bytes, WKL_ESCAPE_NOTHING);

		if (!(text = wkl_texts_intern(&perfetto->repaired, valid, SIZE_MAX)))
			run_out_of_memory(perfetto);
	}
	// The packer only reads it.
	return (char *)(text ? text->bytes : "");
}

static int64_t start_of(const struct wkl_perfetto *perfetto, uint64_t track)
{
	return track < perfetto->track_starts.count ? perfetto->track_starts.items[track] : 0;
}

/*
 * Perfetto looks a track's thread or process up at the time of its descriptor, or of a child's. One
 * that is not forked by then is made up, and stays as a nameless twin. @p start is 0 for any time.
 */
static uint32_t put_track(struct wkl_perfetto *perfetto, Wkl__Pb__Track *track, int64_t start)
{
	Wkl__Pb__Packet packet = WKL__PB__PACKET__INIT;

	packet.has_timestamp = start > 0;
	packet.timestamp = start;
	packet.has_sequence_flags = !perfetto->track_count;
	packet.sequence_flags = SEQUENCE_STARTS;
	packet.track_descriptor = track;
	track->uuid = ++perfetto->track_count;
	if (wkl_array_extend(&perfetto->track_starts, track->uuid + 1))
		perfetto->track_starts.items[track->uuid] = start;
	else
		run_out_of_memory(perfetto);
	put(perfetto, NO_MACHINE, &packet);
	return perfetto->track_count;
}

uint32_t wkl_perfetto_track(struct wkl_perfetto *perfetto, uint32_t parent, bool is_counter,
			    const char *format, ...)
{
	Wkl__Pb__Track track = WKL__PB__TRACK__INIT;
	Wkl__Pb__Counter counter = WKL__PB__COUNTER__INIT;
	g_autofree char *name = WKL_FORMAT_ARGUMENTS(format);
	g_autofree char *valid = wkl_escape_string(name, WKL_ESCAPE_NOTHING);

	track.name = valid;
	track.has_parent_uuid = parent != 0;
	track.parent_uuid = parent;
	track.counter = is_counter ? &counter : NULL;
	return put_track(perfetto, &track, start_of(perfetto, parent));
}

static uint32_t put_owned_track(struct wkl_perfetto *perfetto, int32_t pid, int32_t tid,
				int64_t start)
{
	Wkl__Pb__Track track = WKL__PB__TRACK__INIT;
	Wkl__Pb__Owner owner = WKL__PB__OWNER__INIT;

	owner.pid = pid;
	owner.has_tid = tid != WKL_NO_ID;
	owner.tid = tid;
	*(owner.has_tid ? &track.thread : &track.process) = &owner;
	return put_track(perfetto, &track, start);
}

static uint32_t start_thread_track(struct wkl_perfetto *perfetto, struct wkl_perfetto_thread thread)
{
	const struct wkl_text *host = wkl_host_name(hosts_of(perfetto), thread.host);
	g_autofree char *life = g_strdup_printf("#%u", thread.incarnation + 1);

	// Perfetto finds a track's thread by its pid and tid alone.
	if (!host && thread.pid > 0 && !thread.incarnation)
		return put_owned_track(perfetto, thread.pid, thread.tid,
				       thread.forked_at > 0 ? thread.forked_at + 1 : 0);
	return wkl_perfetto_track(perfetto, 0, false, "%s (%s%s%d%s)",
				  thread.name ? thread.name->bytes : "?", host ? host->bytes : "",
				  host ? "/" : "", thread.tid, thread.incarnation ? life : "");
}

uint32_t wkl_perfetto_thread_track(struct wkl_perfetto *perfetto, struct wkl_perfetto_thread thread)
{
	uint64_t key = wkl_thread_key(thread.host, thread.tid, thread.incarnation);
	uint32_t track = wkl_map_get(&perfetto->thread_tracks, key);

	if (!track && !wkl_map_put(&perfetto->thread_tracks, key,
				   track = start_thread_track(perfetto, thread)))
		run_out_of_memory(perfetto);
	return track;
}

uint32_t wkl_perfetto_model_track(struct wkl_perfetto *perfetto, uint32_t index)
{
	const struct wkl_thread *thread = &perfetto->model->threads.items[index];

	return wkl_perfetto_thread_track(
		perfetto,
		(struct wkl_perfetto_thread){ .tid = thread->tid,
					      .pid = thread->pid,
					      .incarnation = thread->incarnation,
					      .host = thread->host,
					      .forked_at = thread->parent ? thread->born : 0,
					      .name = thread->name });
}

uint32_t wkl_perfetto_process_track(struct wkl_perfetto *perfetto, unsigned host, int32_t pid,
				    int64_t time)
{
	const struct wkl_text *name = wkl_host_name(hosts_of(perfetto), host);
	uint64_t key = wkl_thread_key(host, pid, 0);
	uint32_t track = wkl_map_get(&perfetto->process_tracks, key);

	if (track)
		return track;
	track = name ? wkl_perfetto_track(perfetto, 0, false, "Process %s/%d", name->bytes, pid)
		     : put_owned_track(perfetto, pid, WKL_NO_ID, time);
	if (!wkl_map_put(&perfetto->process_tracks, key, track))
		run_out_of_memory(perfetto);
	return track;
}

Wkl__Pb__TrackEvent wkl_perfetto_event(Wkl__Pb__TrackEvent__Type type, uint32_t track)
{
	Wkl__Pb__TrackEvent event = WKL__PB__TRACK_EVENT__INIT;

	event.type = type;
	event.track_uuid = track;
	return event;
}

void wkl_perfetto_put_event(struct wkl_perfetto *perfetto, int64_t time, Wkl__Pb__TrackEvent *event)
{
	Wkl__Pb__Packet packet = WKL__PB__PACKET__INIT;

	packet.has_timestamp = true;
	packet.timestamp = MAX(time, start_of(perfetto, event->track_uuid));
	packet.track_event = event;
	put(perfetto, NO_MACHINE, &packet);
}

void wkl_perfetto_put_slice(struct wkl_perfetto *perfetto, uint32_t track, int64_t start,
			    int64_t end, const char *name)
{
	Wkl__Pb__TrackEvent first = wkl_perfetto_event(WKL__PB__TRACK_EVENT__TYPE__BEGIN, track),
			    last = wkl_perfetto_event(WKL__PB__TRACK_EVENT__TYPE__END, track);

	first.name = (char *)name;
	wkl_perfetto_put_event(perfetto, MAX(start, perfetto->run->window.from), &first);
	wkl_perfetto_put_event(perfetto, MIN(end, perfetto->run->window.to), &last);
}
