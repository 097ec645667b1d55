#include "readers/perf/addendum.h"

#include <inttypes.h>
#include <xxhash.h>

#define MAGIC "wakeline-addendum\t"
#define VERSION 1
#define MAX_HEADING 80
#define MAX_FIELDS 16

enum field_type {
	FIELD_END,
	FIELD_TEXT,
	FIELD_LETTER,
	FIELD_INT32,
	/** From WKL_SNAPSHOT_NONE to WKL_MAX_TIME. */
	FIELD_INT64,
	FIELD_HEX,
};

/* A line is its kind's word and then its fields, with a tab before each. */
struct line_kind {
	const char *word;
	struct field {
		enum field_type type;
		size_t offset;
	} fields[MAX_FIELDS];
};

// clang-format off
#define FIELD(kind, structure, member) { .type = FIELD_##kind, .offset = offsetof(struct structure, member) }
// clang-format on
#define SNAPSHOT(type, member) FIELD(type, wkl_snapshot, member)
#define CGROUP(type, member) FIELD(type, wkl_snapshot_cgroup, member)
#define COUNTER(name) CGROUP(INT64, counters[WKL_CGROUP_##name])
#define IO_LIMIT(type, member) FIELD(type, wkl_snapshot_io_limit, member)
#define THREAD(type, member) FIELD(type, wkl_snapshot_thread, member)
#define STUCK(type, member) FIELD(type, wkl_stuck_thread, member)
#define DISK(type, member) FIELD(type, wkl_snapshot_disk, member)
#define MODULE(type, member) FIELD(type, wkl_module_key, member)
#define SYMBOL(type, member) FIELD(type, wkl_table_symbol, member)

enum line {
	LINE_SNAPSHOT,
	LINE_CGROUP,
	LINE_IO_LIMIT,
	LINE_THREAD,
	LINE_STUCK,
	LINE_DISK,
	LINE_MODULE,
	/* In the order of enum wkl_symbol_kind. */
	LINE_FUNCTION,
	LINE_VARIABLE,
	LINE_KINDS,
};

static const struct line_kind line_kinds[LINE_KINDS] = {
	[LINE_SNAPSHOT] = { .word = "snapshot",
			    .fields = { SNAPSHOT(INT64, start), SNAPSHOT(INT64, end),
					SNAPSHOT(INT64, rt_runtime), SNAPSHOT(INT64, rt_period) } },
	[LINE_CGROUP] = { .word = "cgroup",
			  .fields = { CGROUP(TEXT, path), CGROUP(INT64, quota),
				      CGROUP(INT64, period), CGROUP(INT64, memory_high),
				      CGROUP(INT64, memory_max), CGROUP(INT64, from),
				      CGROUP(INT64, to), COUNTER(CPU_TIME), COUNTER(PERIODS),
				      COUNTER(THROTTLES), COUNTER(THROTTLED_TIME),
				      COUNTER(MEMORY_HIGH_EVENTS), COUNTER(MEMORY_MAX_EVENTS),
				      COUNTER(OOM_KILLS) } },
	[LINE_IO_LIMIT] = { .word = "io-limit",
			    .fields = { IO_LIMIT(TEXT, path), IO_LIMIT(TEXT, key),
					IO_LIMIT(INT64, amount), IO_LIMIT(INT64, time) } },
	[LINE_THREAD] = { .word = "thread",
			  .fields = { THREAD(INT32, tid), THREAD(INT32, pid), THREAD(TEXT, name),
				      THREAD(INT32, policy), THREAD(INT32, priority),
				      THREAD(INT32, nice), THREAD(TEXT, cgroup),
				      THREAD(TEXT, memory_cgroup) } },
	[LINE_STUCK] = { .word = "stuck",
			 .fields = { STUCK(INT32, tid), STUCK(INT32, pid), STUCK(TEXT, name),
				     STUCK(LETTER, state), STUCK(INT64, call),
				     STUCK(HEX, arguments[0]), STUCK(HEX, arguments[1]),
				     STUCK(HEX, arguments[2]), STUCK(TEXT, variable),
				     STUCK(HEX, variable_offset), STUCK(HEX, pc),
				     STUCK(TEXT, function), STUCK(TEXT, module),
				     STUCK(TEXT, kernel_stack) } },
	[LINE_DISK] = { .word = "disk",
			.fields = { DISK(INT32, major), DISK(INT32, minor), DISK(TEXT, name) } },
	[LINE_MODULE] = { .word = "module",
			  .fields = { MODULE(TEXT, path), MODULE(TEXT, build_id),
				      MODULE(HEX, instance) } },
	[LINE_FUNCTION] = { .word = "function",
			    .fields = { SYMBOL(HEX, start), SYMBOL(HEX, end),
					SYMBOL(TEXT, name) } },
	[LINE_VARIABLE] = { .word = "variable",
			    .fields = { SYMBOL(HEX, start), SYMBOL(HEX, end),
					SYMBOL(TEXT, name) } },
};

static void put_text(GString *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '\\' || g_ascii_iscntrl(*text))
			g_string_append_printf(out, "\\%03o", *text);
		else
			g_string_append_c(out, *text);
	}
}

static void put_line(GString *out, enum line line, const void *item)
{
	g_string_append(out, line_kinds[line].word);
	for (const struct field *field = line_kinds[line].fields; field->type; field++) {
		const void *value = (const char *)item + field->offset;

		g_string_append_c(out, '\t');
		if (field->type == FIELD_TEXT)
			put_text(out, *(const char *const *)value);
		else if (field->type == FIELD_LETTER)
			g_string_append_c(out, *(const char *)value);
		else if (field->type == FIELD_INT32)
			g_string_append_printf(out, "%" PRId32, *(const int32_t *)value);
		else if (field->type == FIELD_INT64)
			g_string_append_printf(out, "%" PRId64, *(const int64_t *)value);
		else
			g_string_append_printf(out, "%" PRIx64, *(const uint64_t *)value);
	}
	g_string_append_c(out, '\n');
}

static void put_snapshot(GString *out, const struct wkl_snapshot *snapshot)
{
	put_line(out, LINE_SNAPSHOT, snapshot);
	WKL_FOR_EACH (cgroup, &snapshot->cgroups)
		put_line(out, LINE_CGROUP, cgroup);
	WKL_FOR_EACH (limit, &snapshot->io_limits)
		put_line(out, LINE_IO_LIMIT, limit);
	WKL_FOR_EACH (thread, &snapshot->threads)
		put_line(out, LINE_THREAD, thread);
	WKL_FOR_EACH (thread, &snapshot->stuck)
		put_line(out, LINE_STUCK, thread);
	WKL_FOR_EACH (disk, &snapshot->disks)
		put_line(out, LINE_DISK, disk);
}

static void put_module(void *data, void *out)
{
	const struct wkl_carried_module *module = data;

	put_line(out, LINE_MODULE, &module->key);
	for (int kind = 0; kind < WKL_SYMBOL_KINDS; kind++)
		WKL_FOR_EACH (symbol, &module->symbols[kind].symbols)
			put_line(out, LINE_FUNCTION + kind, symbol);
}

GString *wkl_addendum_format(const struct wkl_snapshot *snapshot,
			     const struct wkl_carried_names *names)
{
	GString *out = g_string_new(NULL);

	if (snapshot)
		put_snapshot(out, snapshot);
	if (names)
		g_ptr_array_foreach(names->modules, put_module, out);

	g_autofree char *heading =
		g_strdup_printf(MAGIC "%d\t%zu\t%" PRIx64 "\n", VERSION, out->len,
				(uint64_t)XXH3_64bits(out->str, out->len));

	return g_string_prepend(out, heading);
}

struct parser {
	struct wkl_snapshot *snapshot;
	bool has_snapshot;
	struct wkl_carried_names *names;
	/** The one that symbols now belong to, or NULL. */
	struct wkl_carried_module *module;
};

static void parser_clear(struct parser *parser)
{
	g_clear_pointer(&parser->snapshot, wkl_snapshot_free);
	g_clear_pointer(&parser->names, wkl_carried_names_free);
}

static bool take_text(struct parser *parser, const char *text, const char **value)
{
	for (const char *escape = text; (escape = strchr(escape, '\\')); escape++)
		if (strspn(escape + 1, "01234567") < 3)
			return false;

	g_autofree char *plain = g_strcompress(text);

	*value = wkl_snapshot_keep(parser->snapshot, plain);
	return true;
}

static bool take_field(struct parser *parser, enum field_type type, const char *text, void *value)
{
	gint64 number = 0;
	bool is_sound;

	switch (type) {
	case FIELD_TEXT:
		return take_text(parser, text, value);
	case FIELD_LETTER:
		*(char *)value = *text;
		return g_ascii_isalpha(*text) && !text[1];
	case FIELD_INT32:
		is_sound = g_ascii_string_to_signed(text, 10, INT32_MIN, INT32_MAX, &number, NULL);
		*(int32_t *)value = (int32_t)number;
		return is_sound;
	case FIELD_INT64:
		return g_ascii_string_to_signed(text, 10, WKL_SNAPSHOT_NONE, WKL_MAX_TIME, value,
						NULL);
	default:
		return g_ascii_string_to_unsigned(text, 16, 0, UINT64_MAX, value, NULL);
	}
}

/* Later versions may add fields, so more are no fault. */
static bool take_fields(struct parser *parser, enum line line, char *rest, void *item)
{
	for (const struct field *field = line_kinds[line].fields; field->type; field++) {
		const char *text = strsep(&rest, "\t");

		if (!text || !take_field(parser, field->type, text, (char *)item + field->offset))
			return false;
	}
	return true;
}

static bool take_symbol(struct parser *parser, enum line line, char *rest)
{
	struct wkl_table_symbol symbol = { .name = "" };

	return parser->module && take_fields(parser, line, rest, &symbol) && *symbol.name &&
	       wkl_carried_names_add_symbol(parser->names, parser->module, line - LINE_FUNCTION,
					    symbol);
}

static bool take_item(struct parser *parser, enum line line, char *rest, void *item)
{
	return item && take_fields(parser, line, rest, item);
}

static bool take_line(struct parser *parser, char *rest)
{
	struct wkl_snapshot *snapshot = parser->snapshot;
	const char *word = strsep(&rest, "\t");
	struct wkl_module_key key;
	enum line line = 0;

	while (line < LINE_KINDS && !g_str_equal(word, line_kinds[line].word))
		line++;
	switch (line) {
	case LINE_SNAPSHOT:
		parser->has_snapshot = true;
		return take_item(parser, line, rest, snapshot);
	case LINE_CGROUP:
		return take_item(parser, line, rest, wkl_array_push(&snapshot->cgroups));
	case LINE_IO_LIMIT:
		return take_item(parser, line, rest, wkl_array_push(&snapshot->io_limits));
	case LINE_THREAD:
		return take_item(parser, line, rest, wkl_array_push(&snapshot->threads));
	case LINE_STUCK:
		return take_item(parser, line, rest, wkl_array_push(&snapshot->stuck));
	case LINE_DISK:
		return take_item(parser, line, rest, wkl_array_push(&snapshot->disks));
	case LINE_MODULE:
		return take_item(parser, line, rest, &key) &&
		       (parser->module = wkl_carried_names_add_module(parser->names, key));
	case LINE_FUNCTION:
	case LINE_VARIABLE:
		return take_symbol(parser, line, rest);
	default:
		// Later versions may add kinds of line too.
		return true;
	}
}

static struct wkl_error *take_body(struct wkl_source *source, char *body)
{
	WKL_AUTO_CLEAR(parser)
	struct parser parser = { .snapshot = wkl_snapshot_new(), .names = wkl_carried_names_new() };

	for (size_t number = 2; body; number++)
		if (!take_line(&parser, strsep(&body, "\n")))
			return wkl_error_new("is damaged in its line %zu", number);
	wkl_snapshot_sort(parser.snapshot);
	wkl_carried_names_sort(parser.names);
	if (parser.has_snapshot)
		source->snapshot = g_steal_pointer(&parser.snapshot);
	if (parser.module)
		source->names = g_steal_pointer(&parser.names);
	return NULL;
}

static bool take_number(char **rest, unsigned base, guint64 *number)
{
	return g_ascii_string_to_unsigned(strsep(rest, "\t") ?: "", base, 0, UINT64_MAX, number,
					  NULL);
}

/* The message goes on from "its addendum". */
static struct wkl_error *read_addendum(struct wkl_source *source, const struct wkl_file *file,
				       uint64_t offset)
{
	char heading[MAX_HEADING + 1] = { 0 }, *rest = heading + strlen(MAGIC);
	size_t length = MIN(file->size - offset, MAX_HEADING);
	g_autofree char *body = NULL;
	guint64 version = 0, size, checksum;

	WKL_TRY(wkl_error_prefix(wkl_file_read(file, offset, heading, length), "cannot be read"));
	if (!length || memcmp(heading, MAGIC, MIN(length, strlen(MAGIC))) != 0)
		return NULL;

	char *end = strchr(heading, '\n');

	if (!end)
		return wkl_error_new(length < MAX_HEADING ? "is cut short" : "is damaged");
	*end = '\0';
	offset += end + 1 - heading;
	if (take_number(&rest, 10, &version) && version > VERSION)
		return wkl_error_new("is of version %" PRIu64 ", which needs a newer wakeline",
				     version);
	if (version != VERSION || !take_number(&rest, 10, &size) ||
	    !take_number(&rest, 16, &checksum))
		return wkl_error_new("is damaged");
	if (!wkl_file_holds(file, offset, size))
		return wkl_error_new("is cut short");
	WKL_TRY(wkl_error_prefix(wkl_file_load(file, offset, size, (uint8_t **)&body),
				 "cannot be read"));
	if (XXH3_64bits(body, size) != checksum || strlen(body) != size)
		return wkl_error_new("is damaged");
	return take_body(source, body);
}

void wkl_addendum_read(struct wkl_source *source, const struct wkl_file *file, uint64_t offset)
{
	struct wkl_error *error = read_addendum(source, file, offset);

	if (error)
		WKL_DIAGNOSE(source->diagnostics, ADDENDUM_UNUSABLE, 1,
			     .details = { error->message });
	wkl_error_free(error);
}
