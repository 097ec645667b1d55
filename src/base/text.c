#include "base/text.h"

#include <string.h>

static bool is_plain(const char *bytes, size_t length)
{
	bool plain = !length || !strchr("=+-@", bytes[0]);

	for (size_t i = 0; i < length; i++) {
		unsigned char c = bytes[i];

		plain &= c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != ',' && c != ';';
	}
	return plain;
}

struct wkl_text *wkl_text_new(struct wkl_arena *arena, const char *bytes, size_t limit)
{
	size_t length = strnlen(bytes, MIN(limit, UINT32_MAX));
	struct wkl_text *text =
		wkl_arena_alloc(arena, sizeof(*text) + MAX(length + 1, WKL_TEXT_PADDED));

	if (!text)
		return NULL;
	*text = (struct wkl_text){ .length = length, .plain = is_plain(bytes, length) };
	memset(text->bytes, 0, WKL_TEXT_PADDED);
	memcpy(text->bytes, bytes, length);
	text->bytes[length] = '\0';
	return text;
}

const struct wkl_text *wkl_texts_intern(struct wkl_texts *texts, const char *bytes, size_t limit)
{
	if (!texts->by_bytes) {
		texts->by_bytes = g_hash_table_new(g_str_hash, g_str_equal);
		texts->key = g_string_new(NULL);
	}
	g_string_append_len(g_string_truncate(texts->key, 0), bytes, (gssize)strnlen(bytes, limit));

	struct wkl_text *text = g_hash_table_lookup(texts->by_bytes, texts->key->str);

	if (text)
		return text;
	text = wkl_text_new(&texts->arena, bytes, limit);
	if (!text || !wkl_array_append(&texts->all, text))
		return NULL;
	text->index = texts->all.count - 1;
	g_hash_table_insert(texts->by_bytes, text->bytes, text);
	return text;
}

void wkl_texts_truncate(struct wkl_texts *texts, size_t count)
{
	while (texts->all.count > count)
		g_hash_table_remove(texts->by_bytes, texts->all.items[--texts->all.count]->bytes);
}

void wkl_texts_clear(struct wkl_texts *texts)
{
	if (texts->by_bytes) {
		g_hash_table_unref(texts->by_bytes);
		g_string_free(texts->key, TRUE);
	}
	wkl_array_clear(&texts->all);
	wkl_arena_clear(&texts->arena);
	*texts = (struct wkl_texts){ 0 };
}
