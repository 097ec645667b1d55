#include "readers/ctf/metadata.h"

#include <inttypes.h>

struct wkl_ctf_metadata *wkl_ctf_metadata_new(void)
{
	struct wkl_ctf_metadata *metadata = g_new0(struct wkl_ctf_metadata, 1);

	metadata->environment = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return metadata;
}

void wkl_ctf_metadata_free(struct wkl_ctf_metadata *metadata)
{
	g_hash_table_unref(metadata->environment);
	wkl_array_clear(&metadata->clocks);
	wkl_array_clear(&metadata->streams);
	wkl_array_clear(&metadata->events);
	wkl_arena_clear(&metadata->arena);
	g_free(metadata);
}

void *wkl_ctf_metadata_keep(struct wkl_ctf_metadata *metadata, const void *bytes, size_t size)
{
	char *copy = wkl_arena_alloc(&metadata->arena, size + 1);

	if (!copy)
		return NULL;
	copy[size] = '\0';
	return size ? memcpy(copy, bytes, size) : copy;
}

const char *wkl_ctf_metadata_value(const struct wkl_ctf_metadata *metadata, const char *name)
{
	return g_hash_table_lookup(metadata->environment, name);
}

struct wkl_error *wkl_ctf_class_set_size(struct wkl_ctf_class *class, uint64_t bits)
{
	if (class->kind == WKL_CTF_REAL ? bits == 32 || bits == 64 : bits >= 1 && bits <= 64) {
		class->bits = bits;
		return NULL;
	}
	if (!bits || bits % 8 || class->alignment < 8)
		return wkl_error_new("a number of %" PRIu64 " bits is not supported", bits);
	// No C type holds it, but its bytes can be shown.
	*class = (struct wkl_ctf_class){
		.kind = WKL_CTF_BLOB, .alignment = class->alignment, .bits = 8, .length = bits / 8
	};
	return NULL;
}

struct wkl_error *wkl_ctf_class_set_alignment(struct wkl_ctf_class *class, uint64_t alignment)
{
	if (!alignment || alignment & (alignment - 1) || alignment > WKL_CTF_MAX_ALIGNMENT)
		return wkl_error_new("the alignment %" PRIu64 " is not a power of two up to %d",
				     alignment, WKL_CTF_MAX_ALIGNMENT);
	class->alignment = alignment;
	return NULL;
}
