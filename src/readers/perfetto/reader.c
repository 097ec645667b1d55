#include "readers/reader.h"
#include "readers/perfetto/export_marks.h"
#include "readers/perfetto/trace.h"

#define PACKETS_TO_RECOGNISE 3

static struct wkl_error *decode(const struct wkl_source *source, size_t number,
				struct wkl_event_buffer *buffer)
{
	const struct wkl_pft *pft = (const struct wkl_pft *)source;

	if (number < pft->task_blocks)
		return wkl_pft_decode_tasks(pft, number, buffer);
	return wkl_pft_decode_bundle(pft, &pft->blocks.items[number - pft->task_blocks], buffer);
}

static void clear(struct wkl_source *source)
{
	struct wkl_pft *pft = (struct wkl_pft *)source;

	wkl_file_clear(&pft->file);
	wkl_file_clear(&pft->spool);
	wkl_array_clear(&pft->blocks);
	wkl_array_clear(&pft->recordings);
	wkl_array_clear(&pft->writers);
	wkl_array_clear(&pft->streams);
	wkl_array_clear(&pft->tasks);
	wkl_array_clear(&pft->skipped);
	wkl_pft_clear_layouts(pft);
	wkl_map_clear(&pft->types_by_id);
	wkl_map_clear(&pft->types_by_name);
	wkl_map_clear(&pft->written);
	wkl_map_clear(&pft->symbols);
	wkl_map_clear(&pft->writer_places);
	wkl_map_clear(&pft->stream_places);
	wkl_map_clear(&pft->skipped_places);
	wkl_texts_clear(&pft->symbol_names);
}

/* Takes @p file. */
static struct wkl_pft *new_trace(const char *path, struct wkl_file *file, uint32_t machine)
{
	static const struct wkl_source_ops ops = { .decode = decode, .clear = clear };
	struct wkl_pft *pft = wkl_source_new(sizeof(*pft), &ops, path);

	pft->file = *file;
	*file = (struct wkl_file){ 0 };
	pft->machine = machine;
	return pft;
}

static struct wkl_error *open_trace(struct wkl_reader_input *input, struct wkl_source **result)
{
	struct wkl_pft *pft = new_trace(input->path, &input->file, 0);
	WKL_AUTO(wkl_source) struct wkl_source *source = &pft->source;

	WKL_TRY(wkl_pft_read_packets(pft, input->pool));
	// The machine that ran the service need not have been traced itself.
	if (!pft->blocks.count && pft->other_bundles) {
		pft = new_trace(input->path, &pft->file, pft->other_machine);
		wkl_source_free(source);
		source = &pft->source;
		WKL_TRY(wkl_pft_read_packets(pft, input->pool));
	}
	wkl_pft_describe_clock(pft);
	WKL_TRY(wkl_pft_finish_types(pft));
	WKL_TRY(wkl_pft_join_streams(pft));
	WKL_TRY(wkl_pft_finish_tasks(pft));
	WKL_FOR_EACH (block, &pft->blocks)
		WKL_TRY_ALLOC(wkl_array_append(&source->block_times, block->first));
	wkl_pft_diagnose(pft);
	source->facts.format = pft->compression ? g_strdup_printf("Perfetto (%s)", pft->compression)
						: g_strdup("Perfetto");
	source->facts.states_scope = true;
	*result = g_steal_pointer(&source);
	return NULL;
}

/* The next packet, or as much of it as the head has. Its `overrun` is set if there is none. */
static struct wkl_cursor next_packet(struct wkl_cursor *head, bool *is_whole)
{
	head->overrun |= wkl_cursor_u8(head) != WKL_WIRE_TAG(WKL_PFT_PACKET, BYTES);

	uint64_t size = wkl_wire_varint(head);

	*is_whole = size <= wkl_cursor_left(head);
	return wkl_cursor_split(head, MIN(size, wkl_cursor_left(head)));
}

static bool is_text(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (bytes[i] < ' ' && !g_ascii_isspace(bytes[i]) && bytes[i] != '\e')
			return false;
	return true;
}

static bool begins_as_bundle(struct wkl_cursor bundle)
{
	struct wkl_wire_field first;

	return !bundle.size ||
	       (wkl_wire_next(&bundle, &first) &&
		(first.number != WKL_PFT_BUNDLE_CPU || first.type == WKL_WIRE_VARINT));
}

/* The low numbers have long been settled. */
static bool fits_packet(const struct wkl_wire_field *field)
{
	bool is_number =
		field->number == WKL_PFT_PACKET_USER || field->number == WKL_PFT_PACKET_TIME ||
		field->number == WKL_PFT_PACKET_SEQUENCE || field->number == WKL_PFT_PACKET_FLAGS;

	if (field->number > WKL_PFT_PACKET_FLAGS)
		return field->type == WKL_WIRE_VARINT || field->type == WKL_WIRE_BYTES;
	return field->type == (is_number ? WKL_WIRE_VARINT : WKL_WIRE_BYTES) &&
	       (field->number != WKL_PFT_PACKET_BUNDLE || begins_as_bundle(field->bytes));
}

static bool is_packet(struct wkl_cursor packet, bool is_whole)
{
	if (packet.overrun)
		return false;
	WKL_FOR_EACH_FIELD (field, packet)
		if (!fits_packet(&field))
			return false;
	return !packet.overrun || !is_whole;
}

/* It has no magic number. A packet's tag is also a newline, and begins many other protobufs. */
static bool recognises(const struct wkl_reader_input *input)
{
	struct wkl_cursor head = wkl_cursor_over(input->head, input->head_size, false);
	struct wkl_cursor length = head;
	bool is_whole;

	wkl_cursor_u8(&length);

	uint64_t first_size = wkl_wire_varint(&length);

	if (!first_size || length.overrun || first_size > input->file.size - length.offset)
		return false;
	for (size_t i = 0; i < PACKETS_TO_RECOGNISE && wkl_cursor_left(&head) > 2; i++) {
		struct wkl_cursor packet = next_packet(&head, &is_whole);

		if (!is_packet(packet, is_whole))
			return false;
	}
	return !is_text(input->head, head.offset);
}

/*
 * Released exports do not name their recorder. They number their sequences after the machines, and
 * their tracks from 1, and have none of what the service or another recorder begins with.
 */
bool wkl_is_perfetto_export(const struct wkl_reader_input *input)
{
	struct wkl_cursor head = wkl_cursor_over(input->head, input->head_size, false);
	bool is_whole;
	const struct wkl_cursor first = next_packet(&head, &is_whole);
	struct wkl_cursor packet = first;

	WKL_FOR_EACH_FIELD (field, packet) {
		if (field.number == WKL_PFT_PACKET_SYSTEM_INFO) {
			g_autofree char *recorder =
				wkl_wire_copy_text(field.bytes, WKL_PFT_SYSTEM_RECORDER);

			if (recorder && !g_str_has_prefix(recorder, WKL_EXPORT_RECORDER))
				return false;
		} else if (field.number == WKL_PFT_PACKET_TRACK) {
			if (wkl_wire_find(field.bytes, WKL_PFT_TRACK_ID).value != 1 ||
			    wkl_wire_find(first, WKL_PFT_PACKET_FLAGS).value !=
				    WKL_PFT_FLAG_STATE_CLEARED)
				return false;
		} else if (field.number != WKL_PFT_PACKET_BUNDLE &&
			   field.number != WKL_PFT_PACKET_PROCESS_TREE &&
			   field.number != WKL_PFT_PACKET_TIME &&
			   field.number != WKL_PFT_PACKET_SEQUENCE &&
			   field.number != WKL_PFT_PACKET_FLAGS &&
			   field.number != WKL_PFT_PACKET_MACHINE) {
			return false;
		}
	}
	return !packet.overrun && wkl_wire_find(first, WKL_PFT_PACKET_SEQUENCE).value ==
					  wkl_wire_find(first, WKL_PFT_PACKET_MACHINE).value + 1;
}

const struct wkl_reader wkl_perfetto_reader = { .what = "a Perfetto trace",
						.recognises = recognises,
						.open = open_trace };
