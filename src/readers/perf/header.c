#include "readers/perf/header.h"
#include "readers/perf/addendum.h"
#include "readers/perf/perf.h"

#include <inttypes.h>

#define MAGIC_SIZE 8
#define HEADER_SIZE_WITHOUT_FEATURES offsetof(struct wkl_perf_file_header, features)
#define SECTION_SIZE sizeof(struct wkl_perf_section)
#define EVENT_TYPE_SIZE 72
/* The other features can be large (symbol tables, BPF programs) and tell us nothing. */
#define LAST_PERF_FEATURE_READ WKL_PERF_FEATURE_CLOCK

bool wkl_perf_has_magic(const uint8_t *bytes, size_t size)
{
	return size >= MAGIC_SIZE &&
	       (!memcmp(bytes, "PERFILE2", MAGIC_SIZE) || !memcmp(bytes, "2ELIFREP", MAGIC_SIZE) ||
		!memcmp(bytes, "PERFFILE", MAGIC_SIZE));
}

static struct wkl_perf_section read_section(struct wkl_cursor *cursor)
{
	struct wkl_perf_section section;

	section.offset = wkl_cursor_u64(cursor);
	section.size = wkl_cursor_u64(cursor);
	return section;
}

static const struct wkl_file *main_file(const struct wkl_perf *perf)
{
	return &perf->streams.items[0].file;
}

static struct wkl_error *load(const struct wkl_perf *perf, struct wkl_perf_section section,
			      uint8_t **bytes, struct wkl_cursor *cursor)
{
	WKL_TRY(wkl_file_load(main_file(perf), section.offset, section.size, bytes));
	*cursor = wkl_cursor_over(*bytes, section.size, perf->swap);
	return NULL;
}

struct wkl_error *wkl_perf_add_attr(struct wkl_perf *perf, struct wkl_cursor attr,
				    struct wkl_cursor ids)
{
	size_t index = perf->attrs.count;

	if (index == WKL_PERF_MAX_ATTRS)
		return wkl_error_new("it describes more than %d events, the limit",
				     WKL_PERF_MAX_ATTRS);
	WKL_TRY_ALLOC(wkl_array_append(&perf->attrs, wkl_perf_attr_read(attr)));
	perf->overwrites |= perf->attrs.items[index].write_backward &&
			    !wkl_perf_attr_is_tracking(&perf->attrs.items[index]);
	perf->attrs.items[index].has_ids = wkl_cursor_left(&ids);
	while (wkl_cursor_left(&ids) >= sizeof(uint64_t))
		WKL_TRY_ALLOC(wkl_map_put(&perf->ids, wkl_cursor_u64(&ids),
					  wkl_perf_id_value(index, WKL_NO_ID)));
	// All attributes agree on where the id is, or nothing could tell them apart.
	perf->sample_id_at = wkl_perf_attr_sample_id_at(&perf->attrs.items[0]);
	perf->trailer_id_at = wkl_perf_attr_trailer_id_at(&perf->attrs.items[0]);
	perf->layout_version++;
	return NULL;
}

static struct wkl_error *read_attrs(struct wkl_perf *perf, struct wkl_perf_section section,
				    uint64_t entry_size)
{
	g_autofree uint8_t *bytes = NULL;
	struct wkl_cursor table;
	uint64_t ids_size = 0;

	// The records may yet tell what a file with no events is.
	if (!section.size)
		return NULL;
	if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || section.size < entry_size)
		return wkl_error_new("it has %" PRIu64 " bytes in entries of %" PRIu64,
				     section.size, entry_size);
	WKL_TRY(load(perf, section, &bytes, &table));
	while (wkl_cursor_left(&table) >= entry_size) {
		struct wkl_cursor attr = wkl_cursor_split(&table, entry_size - SECTION_SIZE), ids;
		struct wkl_perf_section ids_section = read_section(&table);
		g_autofree uint8_t *id_bytes = NULL;

		WKL_TRY(load(perf, ids_section, &id_bytes, &ids));
		ids_size += ids_section.size;
		if (ids_size > main_file(perf)->size)
			return wkl_error_new("its lists of ids overlap");
		WKL_TRY(wkl_perf_add_attr(perf, attr, ids));
	}
	return NULL;
}

static struct wkl_error *read_event_types(struct wkl_perf *perf, struct wkl_perf_section section)
{
	g_autofree uint8_t *bytes = NULL;
	struct wkl_cursor table;

	if (!wkl_file_holds(main_file(perf), section.offset, section.size))
		return NULL;
	WKL_TRY(load(perf, section, &bytes, &table));
	while (wkl_cursor_left(&table) >= EVENT_TYPE_SIZE)
		wkl_perf_read_event_type(perf, wkl_cursor_split(&table, EVENT_TYPE_SIZE));
	return NULL;
}

/* It is an array of the writer's `long`, whose size shows only in a bit that is always set. */
static void read_feature_bits(struct wkl_cursor bitmap, bool *present)
{
	bool big_endian = bitmap.swap != WKL_HOST_IS_BIG_ENDIAN;
	struct wkl_cursor probe = bitmap;
	unsigned width =
		big_endian && !(wkl_cursor_u64(&probe) >> WKL_PERF_FEATURE_HOSTNAME & 1) ? 32 : 64;

	for (unsigned first = 0; first < WKL_PERF_FEATURE_COUNT; first += width) {
		uint64_t word = width == 32 ? wkl_cursor_u32(&bitmap) : wkl_cursor_u64(&bitmap);

		for (unsigned bit = 0; bit < width; bit++)
			present[first + bit] = word >> bit & 1;
	}
}

static struct wkl_error *read_features(struct wkl_perf *perf, uint64_t table_offset,
				       const bool *present)
{
	const struct wkl_file *file = main_file(perf);
	struct wkl_perf_section whole = { table_offset,
					  MIN(file->size - table_offset,
					      (uint64_t)WKL_PERF_FEATURE_COUNT * SECTION_SIZE) };
	g_autofree uint8_t *table_bytes = NULL;
	struct wkl_cursor table;
	uint64_t end = table_offset;

	WKL_TRY(load(perf, whole, &table_bytes, &table));
	for (unsigned feature = 0; feature < WKL_PERF_FEATURE_COUNT; feature++) {
		if (!present[feature])
			continue;

		struct wkl_perf_section section = read_section(&table);
		g_autofree uint8_t *bytes = NULL;
		struct wkl_cursor content;

		if (table.overrun || !wkl_file_holds(file, section.offset, section.size)) {
			wkl_source_note_damage(&perf->source,
					       "the file is cut short or damaged after its events, "
					       "at offset %#" PRIx64
					       " or later, so part of its description is missing",
					       table_offset);
			continue;
		}
		end = MAX(end, section.offset + section.size);
		if (feature > LAST_PERF_FEATURE_READ && feature != WKL_PERF_FEATURE_SIMPLEPERF_META)
			continue;
		WKL_TRY(load(perf, section, &bytes, &content));
		WKL_TRY(wkl_perf_read_feature(perf, feature, content));
	}
	if (perf->source.damage)
		return NULL;
	perf->source.facts.addendum_at = MAX(end, table_offset + table.offset);
	wkl_addendum_read(&perf->source, file, perf->source.facts.addendum_at);
	return NULL;
}

static struct wkl_error *header_error(const char *cause)
{
	return wkl_error_new("%s; copy or record it again", cause);
}

static struct wkl_perf_section stored_section(const struct wkl_perf_section *stored, bool swap)
{
	struct wkl_cursor cursor = wkl_cursor_over(stored, sizeof(*stored), swap);

	return read_section(&cursor);
}

/* The file has the first @p size bytes of @p header. */
static struct wkl_error *read_file_header(struct wkl_perf *perf,
					  const struct wkl_perf_file_header *header, size_t size)
{
	struct wkl_perf_stream *stream = &perf->streams.items[0];
	uint64_t file_size = stream->file.size,
		 attr_size = wkl_load_u64(&header->attr_size, perf->swap);
	struct wkl_perf_section attrs = stored_section(&header->attrs, perf->swap);
	struct wkl_perf_section data = stored_section(&header->data, perf->swap);
	bool features[WKL_PERF_FEATURE_COUNT];
	struct wkl_error *error = read_attrs(perf, attrs, attr_size);

	if (error)
		return wkl_error_advise(wkl_error_prefix(error,
							 "its list of events, at offset %#" PRIx64
							 ", cannot be read",
							 attrs.offset),
					"copy or record it again");
	if (data.offset > file_size || data.offset < size)
		return header_error(
			"the file is cut short before its first event, or its header is damaged");
	WKL_TRY(read_event_types(perf, stored_section(&header->event_types, perf->swap)));
	read_feature_bits(wkl_cursor_over(header->features,
					  size == sizeof(*header) ? sizeof(header->features) : 0,
					  perf->swap),
			  features);
	perf->is_folder = features[WKL_PERF_FEATURE_DIR_FORMAT];

	stream->start = data.offset;
	stream->end = file_size;
	perf->lacks_end = !data.size || data.size > file_size - data.offset;
	if (!data.size) {
		wkl_source_note_damage(&perf->source,
				       "the recorder was killed or is still running, so the last "
				       "events on each CPU are missing");
		return NULL;
	}
	if (perf->lacks_end) {
		wkl_source_note_damage(
			&perf->source,
			"the file is cut short at offset %#" PRIx64
			" and holds %.0f%% of its event data; copy it again to get the rest",
			file_size, 100.0 * (double)(file_size - data.offset) / (double)data.size);
		return NULL;
	}
	stream->end = data.offset + data.size;
	return read_features(perf, stream->end, features);
}

struct wkl_error *wkl_perf_read_header(struct wkl_perf *perf)
{
	struct wkl_perf_stream *stream = &perf->streams.items[0];
	struct wkl_perf_file_header header = { 0 };

	WKL_TRY(wkl_file_read(&stream->file, 0, &header, MIN(sizeof(header), stream->file.size)));
	perf->swap = wkl_perf_is_swapped(&header);

	uint64_t size = wkl_load_u64(&header.size, perf->swap);

	if (stream->file.size < MIN(MAX(size, WKL_PERF_PIPE_HEADER_SIZE), sizeof(header)))
		return header_error("the file is cut short inside its perf.data header");
	if (size == WKL_PERF_PIPE_HEADER_SIZE) {
		perf->is_pipe = true;
		stream->start = size;
		stream->end = stream->file.size;
		return NULL;
	}
	if (size < HEADER_SIZE_WITHOUT_FEATURES || size > stream->file.size)
		return header_error(
			"its perf.data header is damaged at offset 0x8, where it gives its size");
	return read_file_header(perf, &header, MIN(size, sizeof(header)));
}
