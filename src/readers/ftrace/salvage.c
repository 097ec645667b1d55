/*
 * Version 7 writes the table of streams after the streams, so a file that is cut short has none.
 * The streams still lie in the order of their CPUs, each from a page boundary, and the statistics
 * before them tell which CPUs have events and how many.
 */
#include "readers/ftrace/dat.h"
#include "readers/ftrace/page.h"

static uint64_t round_up(uint64_t offset, uint32_t page_size)
{
	return (offset + page_size - 1) / page_size * page_size;
}

/* A plain stream ends when it has all its events, or where time steps back. */
static struct wkl_error *measure_plain(const struct wkl_dat *dat, struct wkl_dat_stream *stream,
				       uint64_t end, uint64_t events)
{
	uint32_t page_size = dat->tracing.page_size;
	g_autofree uint8_t *bytes = wkl_try_malloc(page_size);
	uint64_t offset = stream->offset, latest = 0, seen = 0;

	WKL_TRY_ALLOC(bytes);
	for (; offset < end && seen < events; offset += page_size) {
		size_t size = MIN(page_size, end - offset);
		struct wkl_bytes payload;

		WKL_TRY(wkl_file_read(&dat->file, offset, bytes, size));

		struct wkl_dat_page page = wkl_dat_page_open(bytes, size, page_size, dat->long_size,
							     dat->tracing.swap);

		if (page.next != page.end && page.time < latest)
			break;
		latest = MAX(latest, page.time);
		while (wkl_dat_page_next(&page, dat->tracing.swap, &payload))
			seen++;
	}
	stream->size = MIN(offset, end) - stream->offset;
	stream->cut = offset >= dat->file.size && seen < events;
	return NULL;
}

static struct wkl_error *add_next_stream(struct wkl_dat *dat, uint32_t cpu, uint64_t events,
					 uint64_t *offset, uint64_t end)
{
	struct wkl_dat_stream *stream;

	WKL_TRY(wkl_dat_add_stream(dat, (struct wkl_dat_stream){ .offset = *offset, .cpu = cpu }));
	stream = &dat->streams.items[dat->streams.count - 1];
	if (*offset >= end) {
		stream->cut = true;
	} else if (dat->instances.items->compressed) {
		stream->size = end - *offset;
		WKL_TRY(wkl_dat_cut_blocks(dat, dat->streams.count - 1));
		dat->blocks.count = 0;
	} else {
		WKL_TRY(measure_plain(dat, stream, end, events));
	}
	*offset = stream->cut || !stream->size
			  ? end
			  : round_up(*offset + stream->size, dat->tracing.page_size);
	return NULL;
}

struct wkl_error *wkl_dat_salvage(struct wkl_dat *dat, struct wkl_dat_section buffer)
{
	struct wkl_dat_instance instance = { .page_size = dat->tracing.page_size,
					     .compressed = buffer.compressed };
	bool whole = buffer.size && wkl_file_holds(&dat->file, buffer.offset, buffer.size);
	uint64_t end = whole ? buffer.offset + buffer.size : dat->file.size;

	WKL_TRY(wkl_dat_add_instance(dat, "", NULL, instance));

	uint64_t offset = round_up(buffer.offset, instance.page_size);

	WKL_FOR_EACH (stats, &dat->stats)
		if (!*stats->instance && stats->events)
			WKL_TRY(add_next_stream(dat, stats->cpu, stats->events, &offset, end));
	if (!dat->streams.count)
		return wkl_error_new(
			"it is cut short, and nothing tells which CPU its pages are from");
	wkl_source_note_damage(&dat->source,
			       "the file is cut short or damaged before its table of CPUs, which "
			       "was rebuilt from their statistics");
	return NULL;
}
