/* Reads a text file in pieces of whole lines, so that a long log is never held whole. */

#include "counts/saved/rows.h"

#define UTF8_MARK "\ufeff"

static struct wkl_error *not_text(void)
{
	return wkl_error_new("it is not text in UTF-8, or in UTF-16 with a byte order "
			     "mark; " WKL_STAT_SUPPORTED);
}

static bool is_utf16(struct wkl_stat_field head)
{
	return wkl_stat_field_starts(head, "\xff\xfe") || wkl_stat_field_starts(head, "\xfe\xff");
}

static size_t mark_size(struct wkl_stat_field head)
{
	return wkl_stat_field_starts(head, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
}

char *wkl_stat_as_text(const uint8_t *bytes, size_t size)
{
	struct wkl_stat_field all = { (const char *)bytes, size };
	gsize taken, length = size - mark_size(all);
	char *text = is_utf16(all) ? g_convert(all.text, (gssize)size, "UTF-8", "UTF-16", &taken,
					       &length, NULL)
				   : g_strndup(all.text + mark_size(all), length);

	if (text && strlen(text) != length)
		g_clear_pointer(&text, g_free);
	return text;
}

struct wkl_error *wkl_stat_pieces_open(struct wkl_stat_pieces *pieces, const struct wkl_file *file)
{
	char bytes[sizeof(UTF8_MARK)];
	struct wkl_stat_field head = { bytes, MIN(file->size, sizeof(bytes)) };

	WKL_TRY(wkl_file_read(file, 0, bytes, head.size));
	pieces->file = file;
	pieces->start = pieces->offset = mark_size(head);
	if (!is_utf16(head))
		return NULL;

	g_autofree uint8_t *wide = NULL;

	WKL_TRY(wkl_file_load(file, 0, file->size, &wide));
	if (!(pieces->text = wkl_stat_as_text(wide, file->size)))
		return not_text();
	pieces->file = &pieces->converted;
	WKL_TRY(wkl_file_open_spool(&pieces->converted));
	return wkl_file_append(&pieces->converted, pieces->text, strlen(pieces->text));
}

/* The size of the whole lines, or objects, at the start of the text. */
static size_t whole_size(const struct wkl_stat_pieces *pieces, size_t size)
{
	const char *text = pieces->text, *end = text + size;

	while ((end = memrchr(text, '\n', end - text))) {
		const char *last = end;

		while (last > text && strchr(" ,\r\n", *last))
			last--;
		if (!pieces->is_json || *last == '}')
			return end + 1 - text;
		end = last;
	}
	return 0;
}

struct wkl_error *wkl_stat_pieces_next(struct wkl_stat_pieces *pieces)
{
	uint64_t left = pieces->file->size - pieces->offset, whole = 0;

	g_clear_pointer(&pieces->text, g_free);
	if (!left) {
		pieces->offset = pieces->start;
		return NULL;
	}
	for (uint64_t wanted = WKL_STAT_PIECE; !whole; wanted *= 2) {
		uint64_t size = MIN(wanted, left);

		g_clear_pointer(&pieces->text, g_free);
		WKL_TRY(wkl_file_load(pieces->file, pieces->offset, size,
				      (uint8_t **)&pieces->text));
		if (memchr(pieces->text, '\0', size))
			return not_text();
		whole = size == left ? size : whole_size(pieces, size);
	}
	pieces->text[whole] = '\0';
	pieces->offset += whole;
	wkl_stat_strip_colours(pieces->text);
	return NULL;
}

void wkl_stat_pieces_clear(struct wkl_stat_pieces *pieces)
{
	g_clear_pointer(&pieces->text, g_free);
	wkl_file_clear(&pieces->converted);
}
