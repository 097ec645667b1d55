#include "watch/heading.h"

#include <errno.h>
#include <unistd.h>

static void set_feature(struct wkl_heading *heading, uint64_t feature, const uint8_t *bytes,
			size_t size)
{
	// An empty one marks the end of the list.
	if (feature < WKL_PERF_FEATURE_COUNT && size && !heading->features[feature])
		heading->features[feature] = g_bytes_new(bytes, size);
}

void wkl_heading_add(struct wkl_heading *heading, const uint8_t *record, size_t size)
{
	struct wkl_perf_header header = wkl_perf_header(record, heading->swap);
	const uint8_t *body = record + WKL_PERF_HEADER_SIZE;

	if (!heading->attrs) {
		heading->attrs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
		heading->records = g_byte_array_new();
	}
	if (header.type == WKL_PERF_ATTR) {
		if (size >= WKL_PERF_HEADER_SIZE + PERF_ATTR_SIZE_VER0)
			g_ptr_array_add(heading->attrs,
					g_bytes_new(body, size - WKL_PERF_HEADER_SIZE));
	} else if (header.type == WKL_PERF_TRACING_DATA) {
		set_feature(heading, WKL_PERF_FEATURE_TRACING_DATA, record + header.size,
			    size - header.size);
	} else if (header.type == WKL_PERF_FEATURE) {
		if (size > WKL_PERF_PREFIX_SIZE)
			set_feature(heading, wkl_load_u64(body, heading->swap),
				    record + WKL_PERF_PREFIX_SIZE, size - WKL_PERF_PREFIX_SIZE);
	} else if (header.type != WKL_PERF_FINISHED_ROUND) {
		g_byte_array_append(heading->records, record, size);
	}
}

void wkl_heading_clear(struct wkl_heading *heading)
{
	g_clear_pointer(&heading->attrs, g_ptr_array_unref);
	g_clear_pointer(&heading->records, g_byte_array_unref);
	for (int i = 0; i < WKL_PERF_FEATURE_COUNT; i++)
		g_clear_pointer(&heading->features[i], g_bytes_unref);
}

static void add_word(const struct wkl_heading *heading, GByteArray *bytes, uint64_t word)
{
	g_byte_array_set_size(bytes, bytes->len + sizeof(word));
	wkl_store_u64(bytes->data + bytes->len - sizeof(word), word, heading->swap);
}

/* All before the features is 64-bit words, and those are written as such too. */
static void add_header(const struct wkl_heading *heading, GByteArray *bytes,
		       struct wkl_perf_file_header header)
{
	for (size_t at = 0; at < offsetof(struct wkl_perf_file_header, features);
	     at += sizeof(uint64_t))
		add_word(heading, bytes, wkl_load_u64((const uint8_t *)&header + at, false));
	for (int first = 0; first < WKL_PERF_FEATURE_COUNT; first += 64) {
		uint64_t bits = 0;

		for (int bit = 0; bit < 64; bit++)
			bits |= (uint64_t)(heading->features[first + bit] != NULL) << bit;
		add_word(heading, bytes, bits);
	}
}

static size_t attr_size(const struct wkl_heading *heading, GBytes *entry)
{
	const uint8_t *attr = g_bytes_get_data(entry, NULL);
	size_t size = wkl_load_u32(attr + offsetof(struct perf_event_attr, size), heading->swap)
			      ?: PERF_ATTR_SIZE_VER0;

	return MIN(size, g_bytes_get_size(entry));
}

/* The header, the ids and the attributes, for a file whose events end at @p end. */
static GByteArray *format_start(const struct wkl_heading *heading, uint64_t end)
{
	GByteArray *start = g_byte_array_new();
	g_autoptr(GByteArray) ids = g_byte_array_new(), attrs = g_byte_array_new();
	size_t widest = 0;

	for (guint i = 0; i < heading->attrs->len; i++)
		widest = MAX(widest, attr_size(heading, heading->attrs->pdata[i]));
	for (guint i = 0; i < heading->attrs->len; i++) {
		size_t size, own = attr_size(heading, heading->attrs->pdata[i]);
		const uint8_t *entry = g_bytes_get_data(heading->attrs->pdata[i], &size);

		g_byte_array_set_size(attrs, attrs->len + widest);
		memcpy(memset(attrs->data + attrs->len - widest, 0, widest), entry, own);
		add_word(heading, attrs, sizeof(struct wkl_perf_file_header) + ids->len);
		add_word(heading, attrs, size - own);
		g_byte_array_append(ids, entry + own, size - own);
	}

	uint64_t attrs_at = sizeof(struct wkl_perf_file_header) + ids->len,
		 data_at = attrs_at + attrs->len;

	add_header(heading, start,
		   (struct wkl_perf_file_header){
			   .magic = WKL_PERF_MAGIC,
			   .size = sizeof(struct wkl_perf_file_header),
			   .attr_size = widest + sizeof(struct wkl_perf_section),
			   .attrs = { .offset = attrs_at, .size = attrs->len },
			   .data = { .offset = data_at, .size = end - MIN(end, data_at) },
		   });
	g_byte_array_append(start, ids->data, ids->len);
	return g_byte_array_append(start, attrs->data, attrs->len);
}

static struct wkl_error *write_error(int code)
{
	return wkl_error_errno(code, "cannot write");
}

struct wkl_error *wkl_heading_put(struct wkl_file *file, const void *bytes, size_t size)
{
	int code = wkl_write_all(file->fd, bytes, size);

	file->size += size;
	return code ? write_error(code) : NULL;
}

static struct wkl_error *put_start(const struct wkl_heading *heading, struct wkl_file *file,
				   uint64_t end)
{
	g_autoptr(GByteArray) start = format_start(heading, end);
	int code = lseek(file->fd, 0, SEEK_SET) ? errno
						: wkl_write_all(file->fd, start->data, start->len);

	file->size = MAX(file->size, start->len);
	return code ? write_error(code) : NULL;
}

struct wkl_error *wkl_heading_begin_file(const struct wkl_heading *heading, struct wkl_file *file)
{
	file->size = 0;
	return put_start(heading, file, 0)
		       ?: wkl_heading_put(file, heading->records->data, heading->records->len);
}

struct wkl_error *wkl_heading_end_file(const struct wkl_heading *heading, struct wkl_file *file)
{
	g_autoptr(GByteArray) table = g_byte_array_new(), sections = g_byte_array_new();
	uint64_t end = file->size, sections_at = end;

	for (int i = 0; i < WKL_PERF_FEATURE_COUNT; i++)
		sections_at += heading->features[i] ? sizeof(struct wkl_perf_section) : 0;
	for (int i = 0; i < WKL_PERF_FEATURE_COUNT; i++) {
		if (!heading->features[i])
			continue;

		size_t size;
		const uint8_t *bytes = g_bytes_get_data(heading->features[i], &size);

		add_word(heading, table, sections_at + sections->len);
		add_word(heading, table, size);
		g_byte_array_append(sections, bytes, size);
	}
	WKL_TRY(wkl_heading_put(file, table->data, table->len));
	WKL_TRY(wkl_heading_put(file, sections->data, sections->len));
	// It may have held a longer clip.
	if (ftruncate(file->fd, (off_t)file->size))
		return write_error(errno);
	return put_start(heading, file, end);
}
