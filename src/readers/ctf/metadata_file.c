#include "readers/ctf/metadata_file.h"

#include "base/cursor.h"
#include "base/file.h"

#define MAX_MEBIBYTES 64
#define PACKET_MAGIC 0x75d11d57
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define RECORD_SEPARATOR '\x1e'

static bool is_packetised(const uint8_t *bytes, size_t size)
{
	return size >= 4 && (wkl_load_u32(bytes, false) == PACKET_MAGIC ||
			     wkl_load_u32(bytes, true) == PACKET_MAGIC);
}

static const char *skip_blanks(const char *text)
{
	if (g_str_has_prefix(text, BYTE_ORDER_MARK))
		text += strlen(BYTE_ORDER_MARK);
	return text + strspn(text, " \t\r\n");
}

bool wkl_ctf_is_metadata(const uint8_t *head, size_t size)
{
	const char *text = skip_blanks((const char *)head);

	if (*text == RECORD_SEPARATOR)
		return strstr(text, "\"preamble\"");
	return is_packetised(head, size) || g_str_has_prefix(text, "/* CTF 1") ||
	       g_str_has_prefix(text, "typealias ") || g_str_has_prefix(text, "trace {");
}

/* Moves the packets' contents to the front, and shrinks @p size to them. */
static struct wkl_error *join_packets(uint8_t *bytes, size_t *size, bool *cut)
{
	bool swap = wkl_load_u32(bytes, false) != PACKET_MAGIC;
	struct wkl_cursor file = wkl_cursor_over(bytes, *size, swap);

	for (*size = 0; wkl_cursor_left(&file) && !*cut;) {
		size_t start = file.offset;
		uint32_t magic = wkl_cursor_u32(&file);

		wkl_cursor_take(&file, 16 + 4); // UUID and checksum

		size_t content_end = start + wkl_cursor_u32(&file) / 8;
		size_t packet_end = start + wkl_cursor_u32(&file) / 8;
		uint8_t compression = wkl_cursor_u8(&file), encryption = wkl_cursor_u8(&file);

		wkl_cursor_u8(&file); // checksum scheme

		uint8_t major = wkl_cursor_u8(&file);

		// The minor version; CTF 2 pads it and adds the header's size.
		wkl_cursor_take(&file, major == 2 ? 8 : 1);
		*cut = file.overrun || magic != PACKET_MAGIC || content_end < file.offset ||
		       packet_end < content_end;
		if (*cut)
			break;
		if (compression || encryption)
			return wkl_error_new(
				"it is compressed or encrypted, which is not supported");

		size_t length = MIN(content_end, file.size) - file.offset;

		memmove(bytes + *size, bytes + file.offset, length);
		*size += length;
		*cut = packet_end > file.size;
		file.offset = MIN(packet_end, file.size);
	}
	bytes[*size] = '\0';
	return NULL;
}

struct wkl_error *wkl_ctf_load_metadata(const struct wkl_tree *tree, const char *path, char **text,
					bool *cut)
{
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file file = { 0 };
	g_autofree uint8_t *bytes = NULL;

	WKL_TRY(wkl_tree_open(tree, path, &file));
	if (file.size > MAX_MEBIBYTES << 20)
		return wkl_error_new("it is larger than %d MiB, the limit", MAX_MEBIBYTES);
	WKL_TRY(wkl_file_load(&file, 0, file.size, &bytes));

	size_t size = file.size;

	*cut = false;
	if (is_packetised(bytes, size))
		WKL_TRY(join_packets(bytes, &size, cut));
	// Zeros at the end are padding; anywhere else they are a hole, and the text ends there.
	while (size && !bytes[size - 1])
		size--;
	*cut |= strlen((char *)bytes) < size;
	*text = (char *)g_steal_pointer(&bytes);
	return NULL;
}

struct wkl_error *wkl_ctf_parse_metadata(const char *text, struct wkl_ctf_metadata **result)
{
	WKL_AUTO(wkl_ctf_metadata) struct wkl_ctf_metadata *metadata = wkl_ctf_metadata_new();

	text = skip_blanks(text);
	if (!*text)
		return wkl_error_new("it holds no text");
	metadata->is_json = *text == RECORD_SEPARATOR;
	WKL_TRY(metadata->is_json ? wkl_ctf_parse_json(metadata, text)
				  : wkl_ctf_parse_tsdl(metadata, text));
	if (metadata->cut && !metadata->events.count)
		return wkl_error_new("it is cut short before it describes any event");
	*result = g_steal_pointer(&metadata);
	return NULL;
}
