#include "readers/ctf/packets.h"

#include "readers/heuristics.h"

#include <inttypes.h>
#include <unistd.h>

#define PACKET_MAGIC 0xc1fc1fc1
#define INDEX_MAGIC 0xc1f1dcc1
#define FILES_KEPT_OPEN 64
#define USUAL_HEADER_BYTES ((size_t)256)
/* Also the size of the pieces in which a file is searched. */
#define MAX_HEADER_BYTES ((size_t)64 * 1024)

struct lister {
	struct wkl_ctf_file *file;
	const struct wkl_ctf_layout *layout;
	struct wkl_ctf_walk walk;
	uint8_t *header, *searched;
	/* Why the last header was refused; NULL if it was not. */
	const char *refusal;
	/* The size in bytes of the last packet that was not. */
	uint64_t size;
};

static const char cut_header[] = "a packet's header is cut short";

bool wkl_ctf_is_stream(const uint8_t *head, size_t size)
{
	return size >= 4 && (wkl_load_u32(head, false) == PACKET_MAGIC ||
			     wkl_load_u32(head, true) == PACKET_MAGIC);
}

struct wkl_error *wkl_ctf_read(const struct wkl_ctf_file *file, uint64_t offset, uint8_t *bytes,
			       size_t size)
{
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file opened = { 0 };
	struct wkl_error *error =
		file->file.open ? NULL : wkl_tree_open(file->trace->tree, file->path, &opened);
	struct wkl_file known = file->file;

	memset(bytes + size, 0, WKL_CTF_PADDING);
	if (opened.open)
		known.fd = opened.fd;
	return wkl_error_prefix(error ?: wkl_file_read(&known, offset, bytes, size), "%s",
				file->path);
}

/* Walks the packet's header and context. Returns why they are no good, or NULL. */
static const char *walk_header(struct lister *lister, struct wkl_ctf_packet *packet)
{
	const struct wkl_ctf_layout *layout = lister->layout;
	struct wkl_ctf_walk *walk = &lister->walk;
	const struct wkl_ctf_roles *roles = &walk->roles;
	bool whole = !layout->packet_header || wkl_ctf_walk(walk, layout->packet_header);

	if (wkl_ctf_has(roles, WKL_CTF_MAGIC) &&
	    (uint32_t)roles->values[WKL_CTF_MAGIC] != PACKET_MAGIC)
		return "a packet lacks its magic number";
	if (whole) {
		if (wkl_ctf_has(roles, WKL_CTF_UUID) && layout->metadata->has_uuid &&
		    memcmp(wkl_ctf_bytes_at(walk, roles->values[WKL_CTF_UUID]),
			   layout->metadata->uuid, sizeof(layout->metadata->uuid)) != 0)
			return "a packet's UUID is not that of the metadata";
		packet->stream =
			wkl_ctf_has(roles, WKL_CTF_STREAM_CLASS)
				? wkl_ctf_layout_stream(layout, roles->values[WKL_CTF_STREAM_CLASS])
				: layout->streams.items;
		if (!packet->stream)
			return "a packet's stream is not in the metadata";
		whole = !packet->stream->packet_context ||
			wkl_ctf_walk(walk, packet->stream->packet_context);
	}
	if (whole)
		return NULL;
	return walk->fault == WKL_CTF_OVERRUN ? cut_header : "a packet's header is malformed";
}

/* Settles the packet's bounds and CPU, given the @p left bytes of its file. As walk_header(). */
static const char *measure_packet(struct lister *lister, struct wkl_ctf_packet *packet,
				  uint64_t left)
{
	const struct wkl_ctf_roles *roles = &packet->roles;
	const uint64_t *values = roles->values;
	bool has_size = wkl_ctf_has(roles, WKL_CTF_PACKET_SIZE);
	uint64_t content = has_size ? values[WKL_CTF_PACKET_SIZE] : 8 * left;

	if (wkl_ctf_has(roles, WKL_CTF_CONTENT_SIZE))
		content = values[WKL_CTF_CONTENT_SIZE];
	lister->size = has_size ? values[WKL_CTF_PACKET_SIZE] / 8 : content / 8 + !!(content % 8);
	if (!lister->size || content < packet->start ||
	    (has_size &&
	     (content > values[WKL_CTF_PACKET_SIZE] || values[WKL_CTF_PACKET_SIZE] % 8)))
		return "a packet's sizes contradict each other";
	if (values[WKL_CTF_CPU] >= WKL_MAX_CPUS)
		return "a packet's CPU is out of range";
	if (values[WKL_CTF_TIME] > packet->stream->max_cycles ||
	    (lister->layout->is_lttng && values[WKL_CTF_END_TIME] &&
	     values[WKL_CTF_END_TIME] < values[WKL_CTF_TIME]))
		return "a packet's time is out of range";
	packet->cpu = wkl_ctf_has(roles, WKL_CTF_CPU) ? (int32_t)values[WKL_CTF_CPU] : WKL_NO_ID;
	packet->is_cut = content > 8 * left;
	packet->end = MIN(content, 8 * left);
	return NULL;
}

/* Sets `refusal` if there is no packet at the packet's offset. */
static struct wkl_error *read_header(struct lister *lister, struct wkl_ctf_packet *packet)
{
	struct wkl_ctf_walk *walk = &lister->walk;
	uint64_t left = lister->file->file.size - packet->offset;

	for (size_t size = USUAL_HEADER_BYTES;; size *= 16) {
		WKL_TRY(wkl_ctf_read(lister->file, packet->offset, lister->header,
				     MIN(size, left)));
		walk->position = 0;
		walk->end = 8 * MIN(size, left);
		walk->roles = (struct wkl_ctf_roles){ 0 };
		lister->refusal = walk_header(lister, packet);
		if (lister->refusal != cut_header || size >= MIN(left, MAX_HEADER_BYTES))
			break;
	}
	packet->start = walk->position;
	packet->roles = walk->roles;
	if (!lister->refusal)
		lister->refusal = measure_packet(lister, packet, left);
	return NULL;
}

/* Finds the first good packet from @p from on. Without one, its offset is the file's size. */
static struct wkl_error *search_packet(struct lister *lister, uint64_t from, uint64_t *offset)
{
	const struct wkl_ctf_node *header = lister->layout->packet_header;
	uint64_t file_size = lister->file->file.size;

	*offset = file_size;
	if (!header || !header->child_count || !(header->children->roles >> WKL_CTF_MAGIC & 1))
		return NULL;

	uint32_t magic = header->children->big_endian ? GUINT32_TO_BE(PACKET_MAGIC)
						      : GUINT32_TO_LE(PACKET_MAGIC);

	for (; from < file_size; from += MAX_HEADER_BYTES - (sizeof(magic) - 1)) {
		size_t size = MIN(file_size - from, MAX_HEADER_BYTES);
		const uint8_t *start = lister->searched;

		WKL_TRY(wkl_ctf_read(lister->file, from, lister->searched, size));
		for (const uint8_t *at = start;
		     (at = memmem(at, start + size - at, &magic, sizeof(magic))); at++) {
			struct wkl_ctf_packet packet = { .offset = from + (at - start) };

			WKL_TRY(read_header(lister, &packet));
			if (!lister->refusal) {
				*offset = packet.offset;
				return NULL;
			}
		}
	}
	return NULL;
}

static void note_damage(struct wkl_ctf_file *file, uint64_t offset, const char *cause)
{
	if (file->packets.count)
		file->packets.items[file->packets.count - 1].ends_badly = true;
	else
		file->starts_badly = true;
	if (file->damage)
		return;
	file->damage =
		cause && cause != cut_header
			? g_strdup_printf("is damaged at offset %#" PRIx64 ": %s", offset, cause)
			: g_strdup_printf("is cut short at %" PRIu64 " bytes", file->file.size);
}

static struct wkl_error *add_packet(struct lister *lister, struct wkl_ctf_packet *packet)
{
	struct wkl_ctf_file *file = lister->file;

	if (packet->stream->needs_packet_slots) {
		size_t size = packet->stream->packet_slots * sizeof(uint64_t);
		void *slots = wkl_arena_alloc(&file->arena, size);

		WKL_TRY_ALLOC(slots);
		packet->slots = memcpy(slots, lister->walk.slots, size);
	}
	WKL_TRY_ALLOC(wkl_array_append(&file->packets, *packet));
	return NULL;
}

/* LTTng's index of a file shows one that is cut between packets. Its numbers are big-endian. */
static bool index_has_more(const struct wkl_ctf_file *file)
{
	g_autofree char *path =
		g_strdup_printf("%s/index%s.idx", file->trace->folder, strrchr(file->path, '/'));
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file index = { 0 };
	struct {
		uint32_t magic, major, minor, entry_size;
	} header = { 0 };
	struct wkl_error *error = wkl_tree_open(file->trace->tree, path, &index)
					  ?: wkl_file_read(&index, 0, &header, sizeof(header));
	uint64_t entry_size = GUINT32_FROM_BE(header.entry_size), offset = 0;
	uint64_t entries = entry_size ? (index.size - sizeof(header)) / entry_size : 0;
	bool usable = GUINT32_FROM_BE(header.magic) == INDEX_MAGIC && entries;

	if (!error && usable)
		error = wkl_file_read(&index, sizeof(header) + (entries - 1) * entry_size, &offset,
				      sizeof(offset));
	usable &= !error;
	wkl_error_free(error);
	return usable && GUINT64_FROM_BE(offset) >= file->file.size;
}

static struct wkl_error *list_file(struct lister *lister)
{
	struct wkl_ctf_file *file = lister->file;
	uint64_t size = file->file.size;

	for (uint64_t offset = 0; offset < size;) {
		struct wkl_ctf_packet packet = { .file = file, .offset = offset };

		WKL_TRY(read_header(lister, &packet));
		if (lister->refusal) {
			note_damage(file, offset, lister->refusal);
			if (wkl_guess_stray_file(file->path, !file->starts_badly))
				return NULL;
			WKL_TRY(search_packet(lister, offset + 1, &offset));
			continue;
		}
		WKL_TRY(add_packet(lister, &packet));
		if (lister->size <= size - offset) {
			offset += lister->size;
			continue;
		}

		// Either the file is cut, or the size is wrong and more packets follow.
		uint64_t next;

		WKL_TRY(search_packet(lister, offset + 1, &next));
		note_damage(file, offset, next < size ? "a packet's size is too large" : NULL);
		if (packet.end > 8 * (next - offset))
			file->packets.items[file->packets.count - 1].end =
				MAX(8 * (next - offset), packet.start);
		offset = next;
	}
	if (!file->damage && index_has_more(file))
		note_damage(file, size, NULL);
	return NULL;
}

static void run_lister(void *context, size_t index)
{
	struct wkl_ctf_file *file = &((struct wkl_ctf_recording *)context)->files.items[index];
	const struct wkl_ctf_layout *layout = file->trace->layout;
	g_autofree uint8_t *header = g_malloc(MAX_HEADER_BYTES + WKL_CTF_PADDING);
	g_autofree uint8_t *searched = g_malloc(MAX_HEADER_BYTES + WKL_CTF_PADDING);
	g_autofree uint64_t *slots = wkl_try_new0(uint64_t, layout->slot_count + 1);
	struct lister lister = {
		file,
		layout,
		{ .origin = (uintptr_t)header, .interest = WKL_CTF_NEEDED, .slots = slots },
		header,
		searched,
	};

	file->error =
		slots ? wkl_error_prefix(wkl_tree_open(file->trace->tree, file->path, &file->file)
						 ?: wkl_file_watch(&file->file),
					 "%s", file->path)
		      : wkl_error_no_memory();
	if (!file->error)
		file->error = list_file(&lister);
	// Other hosts' traces need descriptors too. The size and the fingerprint stay.
	if (file->file.open &&
	    (index >= FILES_KEPT_OPEN || file->file.fd >= sysconf(_SC_OPEN_MAX) / 2)) {
		close(file->file.fd);
		file->file.open = false;
	}
}

static int compare_streams(const struct wkl_ctf_packet *a, const struct wkl_ctf_packet *b)
{
	return WKL_COMPARE(a->file->trace->identity, b->file->trace->identity)
		       ?: WKL_COMPARE(a->stream->class->id, b->stream->class->id)
				  ?: WKL_COMPARE(a->instance, b->instance);
}

bool wkl_ctf_is_same_stream(const struct wkl_ctf_packet *a, const struct wkl_ctf_packet *b)
{
	return !compare_streams(a, b);
}

/* Orders by stream, and by what the packets say of their place in it. */
static int compare_places(const struct wkl_ctf_packet *a, const struct wkl_ctf_packet *b)
{
	const uint64_t *x = a->roles.values, *y = b->roles.values;
	int order = compare_streams(a, b);

	if (!order)
		order = WKL_COMPARE(wkl_ctf_sets_clock(a) ? x[WKL_CTF_TIME] : 0,
				    wkl_ctf_sets_clock(b) ? y[WKL_CTF_TIME] : 0);
	// A short sequence number wraps, and then the order in the file is the better guide.
	if (!order)
		order = WKL_COMPARE(a->roles.bits[WKL_CTF_SEQUENCE] >= 32 ? x[WKL_CTF_SEQUENCE] : 0,
				    b->roles.bits[WKL_CTF_SEQUENCE] >= 32 ? y[WKL_CTF_SEQUENCE]
									  : 0);
	return order;
}

static int compare_packets(const void *left, const void *right)
{
	const struct wkl_ctf_packet *a = *(void *const *)left, *b = *(void *const *)right;

	return compare_places(a, b) ?: WKL_COMPARE(a->file, b->file) ?: WKL_COMPARE(a->offset, b->offset);
}

static bool is_repeat(const struct wkl_ctf_packet *a, const struct wkl_ctf_packet *b)
{
	if (a->file == b->file || compare_places(a, b) || !wkl_ctf_sets_clock(a))
		return false;
	// With its number, a packet is known again even if it has grown since.
	return wkl_ctf_has(&a->roles, WKL_CTF_SEQUENCE)
		       ? a->roles.values[WKL_CTF_SEQUENCE] == b->roles.values[WKL_CTF_SEQUENCE]
		       : a->roles.values[WKL_CTF_END_TIME] == b->roles.values[WKL_CTF_END_TIME] &&
				 a->roles.values[WKL_CTF_CONTENT_SIZE] ==
					 b->roles.values[WKL_CTF_CONTENT_SIZE];
}

static void drop_repeats(struct wkl_ctf_recording *recording)
{
	struct wkl_ctf_packet **kept = recording->packets.items;
	size_t count = 0;

	WKL_FOR_EACH (packet, &recording->packets) {
		if (!count || !is_repeat(kept[count - 1], *packet))
			kept[count++] = *packet;
		else if ((*packet)->end > kept[count - 1]->end ||
			 ((*packet)->end == kept[count - 1]->end && !(*packet)->ends_badly))
			kept[count - 1] = *packet;
	}
	recording->packets.count = count;
}

static uint64_t find_instance(const struct wkl_ctf_packet *packet, size_t file_number)
{
	if (wkl_ctf_has(&packet->roles, WKL_CTF_STREAM_INSTANCE))
		return packet->roles.values[WKL_CTF_STREAM_INSTANCE];
	// Before LTTng numbered its streams, a channel had one for each CPU.
	return packet->file->trace->layout->is_lttng && packet->cpu != WKL_NO_ID
		       ? (uint64_t)packet->cpu
		       : file_number;
}

struct wkl_error *wkl_ctf_list_packets(struct wkl_ctf_recording *recording, struct wkl_pool *pool)
{
	wkl_pool_for_each(pool, recording->files.count, run_lister, recording);
	WKL_FOR_EACH (file, &recording->files) {
		WKL_TRY(g_steal_pointer(&file->error));
		WKL_FOR_EACH (packet, &file->packets) {
			packet->instance = find_instance(packet, file - recording->files.items);
			WKL_TRY_ALLOC(wkl_array_append(&recording->packets, packet));
		}
	}
	WKL_FOR_EACH (file, &recording->files) {
		const char *name = wkl_ctf_short_path(recording, file->path);

		if (wkl_guess_stray_file(file->path, !file->starts_badly) &&
		    recording->packets.count) {
			WKL_DIAGNOSE(recording->source.diagnostics, STRAY_FILE, 1, .subject = name);
			file->starts_badly = false;
		} else if (file->damage) {
			wkl_source_note_damage(&recording->source, "%s %s", name, file->damage);
		}
	}
	wkl_array_sort(&recording->packets, compare_packets);
	drop_repeats(recording);
	return NULL;
}
