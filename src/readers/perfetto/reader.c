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

	WKL_TRY(wkl_pft_read_packets(pft));
	// The machine that ran the service need not have been traced itself.
	if (!pft->blocks.count && pft->other_bundles) {
		pft = new_trace(input->path, &pft->file, pft->other_machine);
		wkl_source_free(source);
		source = &pft->source;
		WKL_TRY(wkl_pft_read_packets(pft));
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

/* It has no magic number, and a packet's tag is also a newline. */
static bool recognises(const struct wkl_reader_input *input)
{
	struct wkl_cursor head = wkl_cursor_over(input->head, input->head_size, false);
	size_t count = 0;

	for (bool is_whole; count < PACKETS_TO_RECOGNISE && wkl_cursor_left(&head) > 2; count++) {
		struct wkl_cursor packet = next_packet(&head, &is_whole);

		if (packet.overrun)
			return false;
		for (struct wkl_wire_field field; wkl_wire_next(&packet, &field);)
			continue;
		if (packet.overrun &&
		    (is_whole || (!count && input->head_size == input->file.size)))
			return false;
	}
	return count && !is_text(input->head, head.offset);
}

/* The service stamps each packet with its writer's user, and other recorders begin with clocks. */
bool wkl_is_perfetto_export(const struct wkl_reader_input *input)
{
	struct wkl_cursor head = wkl_cursor_over(input->head, input->head_size, false);
	bool is_whole, has_sequence = false;
	struct wkl_cursor packet = next_packet(&head, &is_whole);

	WKL_FOR_EACH_FIELD (field, packet) {
		if (field.number == WKL_PFT_PACKET_SYSTEM_INFO) {
			g_autofree char *recorder =
				wkl_wire_copy_text(field.bytes, WKL_PFT_SYSTEM_RECORDER);

			if (recorder && !g_str_has_prefix(recorder, WKL_EXPORT_RECORDER))
				return false;
		} else if (field.number == WKL_PFT_PACKET_SEQUENCE) {
			has_sequence = true;
		} else if (field.number != WKL_PFT_PACKET_BUNDLE &&
			   field.number != WKL_PFT_PACKET_PROCESS_TREE &&
			   field.number != WKL_PFT_PACKET_TIME &&
			   field.number != WKL_PFT_PACKET_FLAGS &&
			   field.number != WKL_PFT_PACKET_TRACK &&
			   field.number != WKL_PFT_PACKET_MACHINE) {
			return false;
		}
	}
	return has_sequence && !packet.overrun;
}

const struct wkl_reader wkl_perfetto_reader = { .recognises = recognises, .open = open_trace };
