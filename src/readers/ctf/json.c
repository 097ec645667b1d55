/*
 * CTF 2 metadata: JSON objects, each after a record separator. The spellings of the
 * specification's release candidates are read too, as published traces have them.
 */
#include "readers/ctf/metadata.h"

#include <json.h>

#define RECORD_SEPARATOR '\x1e'
/* A member of a structure is three levels of JSON below it. */
#define MAX_JSON_DEPTH (3 * WKL_CTF_MAX_DEPTH + 8)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_tokener, json_tokener_free)

struct parser {
	struct wkl_ctf_metadata *metadata;
	GHashTable *aliases;
};

static struct wkl_error *parse_class(struct parser *parser, json_object *object,
				     const struct wkl_ctf_class **result);

/* NULL if there is no such property of this type. */
static json_object *get(json_object *object, const char *key, enum json_type type)
{
	json_object *value = json_object_object_get(object, key);

	return json_object_is_type(value, type) ? value : NULL;
}

static const char *get_text(json_object *object, const char *key)
{
	return json_object_get_string(get(object, key, json_type_string)) ?: "";
}

static __int128 number_of(json_object *value)
{
	int64_t number = json_object_get_int64(value);

	return number < 0 ? (__int128)number : (__int128)json_object_get_uint64(value);
}

static __int128 get_number(json_object *object, const char *key, int64_t otherwise)
{
	json_object *value = get(object, key, json_type_int);

	return value ? number_of(value) : otherwise;
}

static size_t length_of(json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static struct wkl_error *keep_text(struct parser *parser, const char *text, const char **kept)
{
	if (text && *text)
		WKL_TRY_ALLOC(*kept = wkl_ctf_metadata_keep(parser->metadata, text, strlen(text)));
	return NULL;
}

static bool get_uuid(json_object *object, uint8_t uuid[16])
{
	json_object *bytes = get(object, "uuid", json_type_array);

	if (length_of(bytes) != 16)
		return false;
	for (size_t i = 0; i < 16; i++)
		uuid[i] = json_object_get_int(json_object_array_get_idx(bytes, i));
	return true;
}

/* The index of @p name in @p names, or -1. */
static int index_of(const char *name, const char *const *names, int count)
{
	while (count-- && g_strcmp0(name, names[count]))
		continue;
	return count;
}

static struct wkl_error *parse_location(struct parser *parser, json_object *object,
					const struct wkl_ctf_location **result)
{
	static const char *const origins[WKL_CTF_SCOPE_COUNT] = {
		"packet-header",
		"packet-context",
		"event-record-header",
		"event-record-common-context",
		"event-record-specific-context",
		"event-record-payload",
	};
	// The release candidates have one array: the origin, then the path.
	size_t first = length_of(object) ? 1 : 0;
	json_object *path = first ? object : get(object, "path", json_type_array);
	const char *origin =
		json_object_get_string(first ? json_object_array_get_idx(object, 0)
					     : get(object, "origin", json_type_string));
	int scope = index_of(origin, origins, WKL_CTF_SCOPE_COUNT);
	const char *names[2 * WKL_CTF_MAX_DEPTH] = { 0 };
	struct wkl_ctf_location location = { .count = length_of(path) - first,
					     .has_origin = scope >= 0,
					     .origin = MAX(scope, 0) };

	if (!location.count || location.count > G_N_ELEMENTS(names) || (origin && scope < 0))
		return wkl_error_new("a field location is missing or malformed");
	for (size_t i = 0; i < location.count; i++)
		WKL_TRY(keep_text(
			parser, json_object_get_string(json_object_array_get_idx(path, first + i)),
			&names[i]));
	location.path =
		wkl_ctf_metadata_keep(parser->metadata, names, location.count * sizeof(*names));
	*result = wkl_ctf_metadata_keep(parser->metadata, &location, sizeof(location));
	WKL_TRY_ALLOC(location.path && *result);
	return NULL;
}

/* Reads `[[LOW, HIGH], ...]` into the room at @p ranges. */
static struct wkl_error *read_ranges(json_object *pairs, const char *label,
				     struct wkl_ctf_range *ranges)
{
	for (size_t i = 0; i < length_of(pairs); i++) {
		json_object *pair = json_object_array_get_idx(pairs, i);

		if (length_of(pair) != 2)
			return wkl_error_new("a range is not a pair of numbers");

		__int128 low = number_of(json_object_array_get_idx(pair, 0));
		__int128 high = number_of(json_object_array_get_idx(pair, 1));

		if (high < low)
			return wkl_error_new("a range ends before it starts");
		ranges[i] = (struct wkl_ctf_range){ low, high, label };
	}
	return NULL;
}

static struct wkl_ctf_range *allocate_ranges(struct parser *parser, struct wkl_ctf_ranges *ranges)
{
	struct wkl_ctf_range *room =
		wkl_arena_alloc(&parser->metadata->arena, ranges->count * sizeof(*room));

	ranges->items = room;
	return room;
}

static struct wkl_error *parse_labels(struct parser *parser, json_object *mappings,
				      struct wkl_ctf_ranges *labels)
{
	struct json_object_iter mapping;

	if (!mappings)
		return NULL;
	json_object_object_foreachC(mappings, mapping) labels->count += length_of(mapping.val);

	struct wkl_ctf_range *next = allocate_ranges(parser, labels);

	WKL_TRY_ALLOC(next);
	json_object_object_foreachC(mappings, mapping)
	{
		const char *label = "";

		WKL_TRY(keep_text(parser, mapping.key, &label));
		WKL_TRY(read_ranges(mapping.val, label, next));
		next += length_of(mapping.val);
	}
	return NULL;
}

static uint16_t parse_roles(json_object *roles)
{
	static const char *const names[WKL_CTF_ROLE_COUNT] = {
		[WKL_CTF_MAGIC] = "packet-magic-number",
		[WKL_CTF_UUID] = "metadata-stream-uuid",
		[WKL_CTF_STREAM_CLASS] = "data-stream-class-id",
		[WKL_CTF_STREAM_INSTANCE] = "data-stream-id",
		[WKL_CTF_TIME] = "default-clock-timestamp",
		[WKL_CTF_END_TIME] = "packet-end-default-clock-timestamp",
		[WKL_CTF_CONTENT_SIZE] = "packet-content-length",
		[WKL_CTF_PACKET_SIZE] = "packet-total-length",
		[WKL_CTF_SEQUENCE] = "packet-sequence-number",
		[WKL_CTF_DISCARDED] = "discarded-event-record-counter-snapshot",
		[WKL_CTF_EVENT_CLASS] = "event-record-class-id",
	};
	uint16_t mask = 0;

	for (size_t i = 0; i < length_of(roles); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(roles, i));
		int role = index_of(name ?: "", names, WKL_CTF_ROLE_COUNT);

		mask |= role < 0 ? 0 : 1 << role;
	}
	return mask;
}

static struct wkl_error *parse_number(struct parser *parser, json_object *object, const char *type,
				      struct wkl_ctf_class *class)
{
	json_object *flags = get(object, "flags", json_type_object);

	class->is_signed = strstr(type, "-signed-");
	class->hex = get_number(object, "preferred-display-base", 10) == 16;
	class->is_bit_map = flags;
	WKL_TRY(parse_labels(parser, flags ?: get(object, "mappings", json_type_object),
			     &class->labels));
	if (class->kind == WKL_CTF_LEB128) {
		class->alignment = 8;
		class->bits = 64;
		return NULL;
	}

	const char *order = get_text(object, "byte-order");
	bool big = !strcmp(order, "big-endian");

	if (!big && strcmp(order, "little-endian") != 0)
		return wkl_error_new("a number has no byte order");
	class->byte_order = big ? WKL_CTF_BIG_ENDIAN : WKL_CTF_LITTLE_ENDIAN;
	class->reversed =
		!strcmp(get_text(object, "bit-order"), big ? "first-to-last" : "last-to-first");
	WKL_TRY(wkl_ctf_class_set_alignment(class, get_number(object, "alignment", 1)));
	return wkl_ctf_class_set_size(class, get_number(object, "length", 0));
}

static void parse_encoding(json_object *object, struct wkl_ctf_class *class)
{
	const char *encoding = get_text(object, "encoding");

	class->alignment = class->bits = 8;
	if (g_str_has_prefix(encoding, "utf-16"))
		class->bits = 16;
	if (g_str_has_prefix(encoding, "utf-32"))
		class->bits = 32;
	class->byte_order =
		g_str_has_suffix(encoding, "be") ? WKL_CTF_BIG_ENDIAN : WKL_CTF_LITTLE_ENDIAN;
}

static struct wkl_error *parse_member(struct parser *parser, json_object *object, const char *key,
				      struct wkl_ctf_member *member)
{
	json_object *pairs = get(object, "selector-field-ranges", json_type_array);

	*member = (struct wkl_ctf_member){ .selected_by.count = length_of(pairs) };

	struct wkl_ctf_range *ranges = allocate_ranges(parser, &member->selected_by);

	WKL_TRY_ALLOC(ranges);
	WKL_TRY(read_ranges(pairs, NULL, ranges));
	WKL_TRY(keep_text(parser, get_text(object, "name"), &member->name));
	return parse_class(parser, json_object_object_get(object, key), &member->class);
}

static struct wkl_error *parse_members(struct parser *parser, json_object *object,
				       struct wkl_ctf_class *class)
{
	bool single = class->kind == WKL_CTF_ARRAY || class->kind == WKL_CTF_OPTIONAL;
	const char *key = class->kind == WKL_CTF_ARRAY ? "element-field-class" : "field-class";
	json_object *list =
		get(object, class->kind == WKL_CTF_STRUCT ? "member-classes" : "options",
		    json_type_array);
	size_t count = single ? 1 : length_of(list);
	struct wkl_ctf_member *members =
		wkl_arena_alloc(&parser->metadata->arena, count * sizeof(*members));

	WKL_TRY_ALLOC(members);
	class->members = members;
	class->member_count = count;
	for (size_t i = 0; i < count; i++) {
		WKL_TRY(parse_member(parser, single ? object : json_object_array_get_idx(list, i),
				     key, &members[i]));
		if (class->kind == WKL_CTF_STRUCT && !members[i].name)
			return wkl_error_new("a member of a structure has no name");
	}
	return wkl_ctf_class_set_alignment(class, get_number(object, "minimum-alignment", 1));
}

static struct wkl_error *find_kind(const char *type, enum wkl_ctf_kind *kind)
{
	static const struct {
		const char *type;
		enum wkl_ctf_kind kind;
	} kinds[] = {
		{ "fixed-length-unsigned-integer", WKL_CTF_INTEGER },
		{ "fixed-length-signed-integer", WKL_CTF_INTEGER },
		{ "structure", WKL_CTF_STRUCT },
		{ "null-terminated-string", WKL_CTF_STRING },
		{ "static-length-string", WKL_CTF_TEXT },
		{ "dynamic-length-string", WKL_CTF_TEXT },
		{ "static-length-array", WKL_CTF_ARRAY },
		{ "dynamic-length-array", WKL_CTF_ARRAY },
		{ "static-length-blob", WKL_CTF_BLOB },
		{ "dynamic-length-blob", WKL_CTF_BLOB },
		{ "variant", WKL_CTF_VARIANT },
		{ "optional", WKL_CTF_OPTIONAL },
		{ "fixed-length-floating-point-number", WKL_CTF_REAL },
		{ "fixed-length-boolean", WKL_CTF_BOOLEAN },
		{ "fixed-length-bit-array", WKL_CTF_INTEGER },
		{ "fixed-length-bit-map", WKL_CTF_INTEGER },
		{ "fixed-length-unsigned-enumeration", WKL_CTF_INTEGER },
		{ "fixed-length-signed-enumeration", WKL_CTF_INTEGER },
		{ "variable-length-unsigned-integer", WKL_CTF_LEB128 },
		{ "variable-length-signed-integer", WKL_CTF_LEB128 },
		{ "variable-length-unsigned-enumeration", WKL_CTF_LEB128 },
		{ "variable-length-signed-enumeration", WKL_CTF_LEB128 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		if (!strcmp(type, kinds[i].type)) {
			*kind = kinds[i].kind;
			return NULL;
		}
	}
	return wkl_error_new("the field class '%.80s' is not known", type);
}

static struct wkl_error *parse_class(struct parser *parser, json_object *object,
				     const struct wkl_ctf_class **result)
{
	if (json_object_is_type(object, json_type_string)) {
		const char *alias = json_object_get_string(object);

		*result = g_hash_table_lookup(parser->aliases, alias);
		return *result ? NULL : wkl_error_new("the alias '%.80s' is not declared", alias);
	}

	const char *type = get_text(object, "type"), *location = NULL;
	struct wkl_ctf_class class = { .roles =
					       parse_roles(get(object, "roles", json_type_array)) };

	WKL_TRY(find_kind(type, &class.kind));
	if (class.kind <= WKL_CTF_LEB128)
		WKL_TRY(parse_number(parser, object, type, &class));
	else if (class.kind <= WKL_CTF_BLOB)
		parse_encoding(object, &class);
	else
		WKL_TRY(parse_members(parser, object, &class));

	if (g_str_has_prefix(type, "static-"))
		class.length = get_number(object, "length", 0);
	else if (g_str_has_prefix(type, "dynamic-"))
		location = "length-field-location";
	else if (class.kind >= WKL_CTF_VARIANT)
		location = "selector-field-location";
	if (location)
		WKL_TRY(parse_location(parser, json_object_object_get(object, location),
				       &class.location));
	WKL_TRY_ALLOC(*result = wkl_ctf_metadata_keep(parser->metadata, &class, sizeof(class)));
	return NULL;
}

static struct wkl_error *parse_scope(struct parser *parser, json_object *fragment, const char *key,
				     const struct wkl_ctf_class **class)
{
	json_object *object = json_object_object_get(fragment, key);

	return object ? parse_class(parser, object, class) : NULL;
}

static struct wkl_error *parse_preamble(struct parser *parser, json_object *fragment)
{
	json_object *extensions = get(fragment, "extensions", json_type_object);

	if (get_number(fragment, "version", 0) != 2)
		return wkl_error_new("its CTF version is not 2");
	// An extension may change how streams decode, so the specification forbids reading on.
	if (extensions && json_object_object_length(extensions))
		return wkl_error_new("it needs extensions of CTF 2, which are not supported");
	parser->metadata->has_uuid = get_uuid(fragment, parser->metadata->uuid);
	return NULL;
}

static struct wkl_error *parse_alias(struct parser *parser, json_object *fragment)
{
	const struct wkl_ctf_class *class = NULL;

	WKL_TRY(parse_class(parser, json_object_object_get(fragment, "field-class"), &class));
	g_hash_table_insert(parser->aliases, g_strdup(get_text(fragment, "name")), (void *)class);
	return NULL;
}

static struct wkl_error *parse_trace(struct parser *parser, json_object *fragment)
{
	json_object *environment = get(fragment, "environment", json_type_object);
	struct json_object_iter entry;

	if (environment) {
		json_object_object_foreachC(environment, entry)
			g_hash_table_insert(parser->metadata->environment, g_strdup(entry.key),
					    g_strdup(json_object_get_string(entry.val)));
	}
	return parse_scope(parser, fragment, "packet-header-field-class",
			   &parser->metadata->packet_header);
}

static struct wkl_error *parse_clock(struct parser *parser, json_object *fragment)
{
	json_object *offset = get(fragment, "offset-from-origin", json_type_object)
				      ?: get(fragment, "offset", json_type_object);
	struct wkl_ctf_clock clock = { .frequency = get_number(fragment, "frequency", 0),
				       .offset_seconds = get_number(offset, "seconds", 0),
				       .offset_cycles = get_number(offset, "cycles", 0) };
	g_autoptr(GString) uid = g_string_new(get_text(fragment, "uid"));
	uint8_t uuid[16];

	if (!uid->len && get_uuid(fragment, uuid))
		for (int i = 0; i < 16; i++)
			g_string_append_printf(
				uid, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", uuid[i]);
	WKL_TRY(keep_text(parser, uid->str, &clock.uuid));
	WKL_TRY(keep_text(parser, get_text(fragment, "name"), &clock.name));
	clock.id = clock.name;
	WKL_TRY(keep_text(parser, get_text(fragment, "id"), &clock.id));
	WKL_TRY_ALLOC(wkl_array_append(&parser->metadata->clocks, clock));
	return NULL;
}

static struct wkl_error *parse_stream(struct parser *parser, json_object *fragment)
{
	struct wkl_ctf_stream_class stream = { .id = get_number(fragment, "id", 0) };

	WKL_TRY(keep_text(parser, get_text(fragment, "default-clock-class-name"), &stream.clock));
	WKL_TRY(keep_text(parser, get_text(fragment, "default-clock-class-id"), &stream.clock));
	WKL_TRY(parse_scope(parser, fragment, "packet-context-field-class",
			    &stream.packet_context));
	WKL_TRY(parse_scope(parser, fragment, "event-record-header-field-class",
			    &stream.event_header));
	WKL_TRY(parse_scope(parser, fragment, "event-record-common-context-field-class",
			    &stream.common_context));
	WKL_TRY_ALLOC(wkl_array_append(&parser->metadata->streams, stream));
	return NULL;
}

static struct wkl_error *parse_event(struct parser *parser, json_object *fragment)
{
	struct wkl_ctf_event_class event = {
		.id = get_number(fragment, "id", 0),
		.stream_id = get_number(fragment, "data-stream-class-id", 0),
		.has_stream_id = true,
	};

	WKL_TRY(keep_text(parser, get_text(fragment, "name"), &event.name));
	WKL_TRY(parse_scope(parser, fragment, "specific-context-field-class",
			    &event.specific_context));
	WKL_TRY(parse_scope(parser, fragment, "payload-field-class", &event.payload));
	WKL_TRY_ALLOC(wkl_array_append(&parser->metadata->events, event));
	return NULL;
}

static struct wkl_error *parse_fragment(struct parser *parser, json_object *fragment)
{
	static const struct {
		const char *type;
		struct wkl_error *(*parse)(struct parser *parser, json_object *fragment);
	} fragments[] = {
		{ "event-record-class", parse_event }, { "data-stream-class", parse_stream },
		{ "field-class-alias", parse_alias },  { "clock-class", parse_clock },
		{ "trace-class", parse_trace },	       { "preamble", parse_preamble },
	};
	const char *type = get_text(fragment, "type");

	for (size_t i = 0; i < G_N_ELEMENTS(fragments); i++)
		if (!strcmp(type, fragments[i].type))
			return fragments[i].parse(parser, fragment);
	return wkl_error_new("its type '%.80s' is not known", type);
}

struct wkl_error *wkl_ctf_parse_json(struct wkl_ctf_metadata *metadata, const char *text)
{
	g_autoptr(GHashTable) aliases =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(json_tokener) tokener = json_tokener_new_ex(MAX_JSON_DEPTH);
	struct parser parser = { metadata, aliases };

	WKL_TRY_ALLOC(tokener);
	for (size_t number = 1; *text; number++) {
		const char *start = text + 1 + strspn(text + 1, " \t\r\n");

		text = strchrnul(start, RECORD_SEPARATOR);
		if (text == start)
			continue;
		json_tokener_reset(tokener);

		g_autoptr(json_object) fragment =
			json_tokener_parse_ex(tokener, start, text - start);
		enum json_tokener_error fault = json_tokener_get_error(tokener);
		const char *rest = start + json_tokener_get_parse_end(tokener);

		if (fault == json_tokener_continue && !*text)
			metadata->cut = true;
		else if (fault == json_tokener_continue || (!fault && rest != text))
			return wkl_error_new("fragment %zu is not one JSON object", number);
		else if (fault)
			return wkl_error_new("fragment %zu: %s", number,
					     json_tokener_error_desc(fault));
		else
			WKL_TRY(wkl_error_prefix(parse_fragment(&parser, fragment), "fragment %zu",
						 number));
	}
	return NULL;
}
