/* The two containers: version 6 is one fixed sequence, and version 7 has linked sections. */
#include "base/number.h"
#include "readers/ftrace/dat.h"

#define FIRST_LOAD_SIZE ((uint64_t)64 * 1024)
#define TAG_SIZE 10
#define MAX_SECTIONS 4096
#define MAX_OPTIONS_MIB 256

/* Reads a file in order. As with a cursor, running off its end sticks. */
struct walk {
	const struct wkl_dat *dat;
	uint64_t offset;
	uint8_t *loaded;
	struct wkl_error *error;
};

static void walk_clear(struct walk *walk)
{
	g_free(walk->loaded);
	wkl_error_free(walk->error);
}

/* The result is valid until the next step. */
static struct wkl_cursor walk_take(struct walk *walk, uint64_t size)
{
	g_clear_pointer(&walk->loaded, g_free);
	if (!walk->error)
		walk->error = wkl_file_load(&walk->dat->file, walk->offset, size, &walk->loaded);
	walk->offset += size;
	return wkl_cursor_over(walk->loaded, walk->error ? 0 : size, walk->dat->tracing.swap);
}

static uint64_t walk_number(struct walk *walk, uint32_t size)
{
	struct wkl_cursor bytes = walk_take(walk, size);

	return bytes.size ? wkl_load_integer(bytes.base, size, false, bytes.swap) : 0;
}

/* Steps over a 32-bit size and that much text, which is what version 7 makes a section of. */
static struct wkl_dat_section walk_over_text(struct walk *walk)
{
	struct wkl_dat_section section = { .offset = walk->offset };

	section.size = 4 + walk_number(walk, 4);
	walk->offset = section.offset + section.size;
	return section;
}

static const char *walk_tag(struct walk *walk)
{
	return (const char *)walk_take(walk, TAG_SIZE).base ?: "";
}

/* Lines of "TID NAME". Any other line is the rest of a name that holds a newline. */
static struct wkl_error *read_thread_names(struct wkl_dat *dat, struct wkl_cursor content)
{
	g_autofree char *text = wkl_dat_copy_text(content);
	struct wkl_thread_name *latest = NULL;

	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && (rest || *line);) {
		char *name;
		uint64_t tid = g_ascii_strtoull(line, &name, 10);

		if (!g_ascii_isdigit(*line) || *name++ != ' ' || tid > INT32_MAX) {
			if (latest) {
				g_strlcat(latest->comm, "\n", sizeof(latest->comm));
				g_strlcat(latest->comm, line, sizeof(latest->comm));
			}
		} else if (tid && strcmp(name, "<...>") != 0) {
			WKL_TRY_ALLOC(wkl_thread_names_add(&dat->names, WKL_NO_TIME, tid, name,
							   strlen(name)));
			latest = &dat->names.list.items[dat->names.list.count - 1];
		}
	}
	return NULL;
}

static struct wkl_error *cut_formats_error(void)
{
	return wkl_error_new("its tracepoint formats are cut short or damaged");
}

/* The formats come with no overall size, so load more and more until they fit. */
static struct wkl_error *read_v6_formats(struct wkl_dat *dat, uint64_t *end)
{
	for (uint64_t size = FIRST_LOAD_SIZE;; size *= 4) {
		g_autofree uint8_t *bytes = NULL;

		size = MIN(size, dat->file.size);
		WKL_TRY(wkl_file_load(&dat->file, 0, size, &bytes));

		struct wkl_cursor cursor = wkl_cursor_over(bytes, size, false);

		wkl_tracing_data_clear(&dat->tracing);
		WKL_TRY(wkl_tracing_data_read(&dat->tracing, &cursor));
		*end = cursor.offset;
		if (!cursor.overrun)
			return NULL;
		if (size == dat->file.size || size > 1024 * FIRST_LOAD_SIZE)
			return cut_formats_error();
	}
}

static struct wkl_error *read_v6_table(struct wkl_dat *dat, struct walk *walk, uint32_t instance,
				       uint32_t cpus)
{
	struct wkl_cursor table = walk_take(walk, 2 * sizeof(uint64_t) * cpus);

	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		struct wkl_dat_stream stream = { .instance = instance, .cpu = cpu };

		stream.offset = wkl_cursor_u64(&table);
		stream.size = wkl_cursor_u64(&table);
		stream.cut = table.overrun;
		WKL_TRY(wkl_dat_add_stream(dat, stream));
	}
	return NULL;
}

static struct wkl_error *read_v6(struct wkl_dat *dat)
{
	WKL_AUTO_CLEAR(walk) struct walk walk = { .dat = dat };

	WKL_TRY(read_v6_formats(dat, &walk.offset));
	WKL_TRY(wkl_dat_add_instance(
		dat, "", NULL, (struct wkl_dat_instance){ .page_size = dat->tracing.page_size }));
	dat->symbols_section = walk_over_text(&walk);
	dat->printk_section = walk_over_text(&walk);
	WKL_TRY(read_thread_names(dat, walk_take(&walk, walk_number(&walk, 8))));

	uint32_t cpus = walk_number(&walk, 4);
	const char *tag = walk_tag(&walk);

	if (!strcmp(tag, "options  ")) {
		for (uint16_t id; (id = walk_number(&walk, 2));)
			WKL_TRY(wkl_dat_read_option(dat, id,
						    walk_take(&walk, walk_number(&walk, 4))));
		tag = walk_tag(&walk);
	}
	if (walk.error)
		return g_steal_pointer(&walk.error);
	dat->has_latency_text = !strcmp(tag, "latency  ");
	if (dat->has_latency_text)
		return NULL;
	if (strcmp(tag, "flyrecord") != 0 || cpus > WKL_MAX_CPUS)
		return wkl_error_new("its table of CPUs is damaged");
	dat->source.facts.cpu_count = cpus;
	WKL_TRY(read_v6_table(dat, &walk, 0, cpus));
	if (dat->has_clock_option) {
		uint64_t size = walk_number(&walk, 8);

		wkl_dat_read_clock_name(dat, walk_take(&walk, MIN(size, FIRST_LOAD_SIZE)));
	}
	for (uint32_t i = 1; i < dat->instances.count; i++) {
		g_clear_pointer(&walk.error, wkl_error_free);
		walk.offset = dat->instances.items[i].table_offset + TAG_SIZE;
		WKL_TRY(read_v6_table(dat, &walk, i, cpus));
	}
	return NULL;
}

/* Sets @p offset to the next section of options, or 0. Leaves it if this one is unusable. */
static struct wkl_error *read_v7_options(struct wkl_dat *dat, uint64_t *offset, uint64_t *loaded)
{
	g_autofree uint8_t *bytes = NULL;
	struct wkl_dat_section section;
	struct wkl_cursor options;

	if (!wkl_dat_find_section(dat, *offset, &section) || section.id != WKL_DAT_OPTIONS ||
	    !wkl_file_holds(&dat->file, section.offset, section.size))
		return NULL;
	WKL_TRY(wkl_dat_load_section(dat, section, &bytes, &options));
	// Sections may overlap and be compressed, so the file's size does not bound their sum.
	*loaded += MAX(section.size, options.size);
	if (*loaded > (uint64_t)MAX_OPTIONS_MIB << 20)
		return wkl_error_new("its options take more than %d MiB, the limit",
				     MAX_OPTIONS_MIB);
	for (;;) {
		uint16_t id = wkl_cursor_u16(&options);
		struct wkl_cursor option = wkl_cursor_split(&options, wkl_cursor_u32(&options));

		if (options.overrun)
			return NULL;
		if (id == WKL_DAT_OPTIONS) {
			*offset = wkl_cursor_u64(&option);
			return NULL;
		}
		WKL_TRY(wkl_dat_read_option(dat, id, option));
	}
}

/* Sections lie end to end, so those that no option leads to can still be found. */
static void find_sections(struct wkl_dat *dat, uint64_t offset, struct wkl_dat_section *buffer)
{
	struct wkl_dat_section section;

	for (int i = 0; i < MAX_SECTIONS && wkl_dat_find_section(dat, offset, &section); i++) {
		if (section.id == WKL_DAT_BUFFER) {
			*buffer = section;
			return;
		}
		if (section.id < WKL_DAT_SECTION_IDS && !dat->section_offsets[section.id])
			dat->section_offsets[section.id] = offset;
		if (!wkl_file_holds(&dat->file, section.offset, section.size))
			return;
		offset = section.offset + section.size;
	}
}

static struct wkl_error *read_v7_section(struct wkl_dat *dat, enum wkl_dat_section_id id)
{
	g_autofree uint8_t *bytes = NULL;
	struct wkl_dat_section section;
	struct wkl_cursor content;

	if (!dat->section_offsets[id] && id != WKL_DAT_HEADERS)
		return NULL;
	if (!wkl_dat_find_section(dat, dat->section_offsets[id], &section) || section.id != id)
		return cut_formats_error();
	WKL_TRY(wkl_dat_load_section(dat, section, &bytes, &content));
	if (id == WKL_DAT_THREAD_NAMES)
		return read_thread_names(dat, wkl_cursor_split(&content, wkl_cursor_u64(&content)));
	if (id == WKL_DAT_HEADERS)
		wkl_tracing_data_read_headers(&dat->tracing, &content);
	else if (id == WKL_DAT_FTRACE_FORMATS)
		WKL_TRY(wkl_tracing_data_read_ftrace_formats(&dat->tracing, &content));
	else
		WKL_TRY(wkl_tracing_data_read_event_formats(&dat->tracing, &content));
	return content.overrun ? cut_formats_error() : NULL;
}

static struct wkl_error *read_v7(struct wkl_dat *dat, struct wkl_cursor *head,
				 struct wkl_dat_section *unlisted)
{
	const char *method = wkl_cursor_string(head);

	wkl_cursor_string(head); // the compressor's version

	uint64_t next = wkl_cursor_u64(head), previous = 0, loaded = 0;

	if (!strcmp(method, "zstd"))
		dat->compression = WKL_DAT_ZSTD;
	else if (!strcmp(method, "zlib"))
		dat->compression = WKL_DAT_ZLIB;
	else if (!head->overrun && strcmp(method, "none") != 0)
		return wkl_error_new("it is compressed with '%.16s', not zstd or zlib", method);
	// Each section of options is written after the one that points to it.
	while (next > previous) {
		previous = next;
		WKL_TRY(read_v7_options(dat, &next, &loaded));
	}
	if (next || !(dat->instances.count || dat->has_latency_text)) {
		struct wkl_dat_section buffer = { 0 };

		find_sections(dat, head->offset, &buffer);
		if (!dat->instances.count)
			*unlisted = buffer;
		if (dat->instances.count)
			wkl_source_note_damage(&dat->source,
					       "its last options are cut off or damaged, and with "
					       "them any further instance");
		else if (!buffer.offset)
			return wkl_error_new("it ends before its first event");
	}
	WKL_TRY(read_v7_section(dat, WKL_DAT_HEADERS));
	WKL_TRY(read_v7_section(dat, WKL_DAT_FTRACE_FORMATS));
	WKL_TRY(read_v7_section(dat, WKL_DAT_EVENT_FORMATS));
	wkl_dat_find_section(dat, dat->section_offsets[WKL_DAT_PRINTK_FORMATS],
			     &dat->printk_section);
	wkl_dat_find_section(dat, dat->section_offsets[WKL_DAT_SYMBOLS], &dat->symbols_section);

	struct wkl_error *error = read_v7_section(dat, WKL_DAT_THREAD_NAMES);

	if (error == wkl_error_no_memory())
		return error;
	if (error)
		wkl_source_note_damage(&dat->source, "its list of thread names is damaged");
	wkl_error_free(error);
	return NULL;
}

/* The preamble gives the size of trace-cmd's `long`, which a 64-bit kernel need not share. */
static struct wkl_error *find_long_size(struct wkl_dat *dat)
{
	const char *commit = strstr(dat->tracing.header_page ?: "", " commit;");

	dat->long_size = wkl_number_after(commit ?: "", "size:", dat->tracing.long_size);
	if (dat->long_size != 4 && dat->long_size != 8)
		return wkl_error_new("its description of a page is damaged");
	return NULL;
}

struct wkl_error *wkl_dat_read_layout(struct wkl_dat *dat)
{
	WKL_AUTO_CLEAR(walk) struct walk walk = { .dat = dat };
	struct wkl_cursor head = walk_take(&walk, MIN(dat->file.size, 256));
	struct wkl_dat_section unlisted = { 0 };

	wkl_tracing_data_read_preamble(&dat->tracing, &head);
	if (head.overrun)
		return wkl_error_new("its header is cut short");
	if (!strcmp(dat->tracing.version, "6"))
		WKL_TRY(read_v6(dat));
	else if (!strcmp(dat->tracing.version, "7"))
		WKL_TRY(read_v7(dat, &head, &unlisted));
	else
		return wkl_error_new("it is a trace.dat of version '%.8s', not 6 or 7",
				     dat->tracing.version);
	WKL_TRY(find_long_size(dat));
	return unlisted.offset ? wkl_dat_salvage(dat, unlisted) : NULL;
}
