#include "readers/ctf/tsdl_types.h"

/* Whether a type is followed by the name that it declares, which is then not one of its words. */
enum naming {
	UNNAMED,
	NAMED
};

static struct wkl_error *parse_type(struct wkl_tsdl_parser *parser, enum naming naming,
				    const struct wkl_ctf_class **class);
static struct wkl_error *parse_statement(struct wkl_tsdl_parser *parser, bool has_members);

void wkl_tsdl_parser_init(struct wkl_tsdl_parser *parser, struct wkl_ctf_metadata *metadata,
			  const char *text)
{
	*parser = (struct wkl_tsdl_parser){ .token.end = text,
					    .metadata = metadata,
					    .aliases = g_hash_table_new(g_str_hash, g_str_equal),
					    .name = g_string_new(NULL) };
	wkl_tsdl_advance(&parser->token);
}

void wkl_tsdl_parser_clear(struct wkl_tsdl_parser *parser)
{
	g_hash_table_unref(parser->aliases);
	wkl_array_clear(&parser->hidden);
	wkl_array_clear(&parser->members);
	wkl_array_clear(&parser->labels);
	g_string_free(parser->name, true);
}

char *wkl_tsdl_keep(struct wkl_tsdl_parser *parser, const struct wkl_tsdl_token *token)
{
	if (token->kind != WKL_TSDL_STRING)
		return wkl_ctf_metadata_keep(parser->metadata, token->start,
					     token->end - token->start);

	g_autofree char *text = wkl_tsdl_text(token);

	return wkl_ctf_metadata_keep(parser->metadata, text, strlen(text));
}

static struct wkl_error *keep_class(struct wkl_tsdl_parser *parser,
				    const struct wkl_ctf_class *class,
				    const struct wkl_ctf_class **kept)
{
	WKL_TRY_ALLOC(*kept = wkl_ctf_metadata_keep(parser->metadata, class, sizeof(*class)));
	return NULL;
}

static struct wkl_error *define(struct wkl_tsdl_parser *parser, const char *name,
				const struct wkl_ctf_class *class)
{
	char *kept = wkl_ctf_metadata_keep(parser->metadata, name, strlen(name));
	struct wkl_tsdl_alias before = { kept, g_hash_table_lookup(parser->aliases, name) };

	WKL_TRY_ALLOC(kept && wkl_array_append(&parser->hidden, before));
	g_hash_table_insert(parser->aliases, kept, (void *)class);
	return NULL;
}

static struct wkl_error *look_up(struct wkl_tsdl_parser *parser, const char *name,
				 const struct wkl_ctf_class **class)
{
	*class = g_hash_table_lookup(parser->aliases, name);
	return *class ? NULL : wkl_error_new("the type '%.80s' is not declared", name);
}

void wkl_tsdl_end_scope(struct wkl_tsdl_parser *parser, size_t mark)
{
	while (parser->hidden.count > mark) {
		struct wkl_tsdl_alias before = parser->hidden.items[--parser->hidden.count];

		g_hash_table_insert(parser->aliases, (void *)before.name, (void *)before.class);
	}
}

struct wkl_error *wkl_tsdl_parse_attribute(struct wkl_tsdl_parser *parser,
					   struct wkl_tsdl_attribute *attribute)
{
	struct wkl_tsdl_token *token = &parser->token;

	*attribute = (struct wkl_tsdl_attribute){ .name = *token, .value = *token };
	if (!wkl_tsdl_accept(token, WKL_TSDL_WORD))
		return wkl_tsdl_unexpected(token, "a name");
	WKL_TRY(wkl_tsdl_expect(token, '='));
	attribute->value = *token;
	if (!wkl_tsdl_accept(token, WKL_TSDL_WORD) && !wkl_tsdl_accept(token, WKL_TSDL_STRING)) {
		attribute->value.kind = WKL_TSDL_NUMBER;
		WKL_TRY(wkl_tsdl_number(token, &attribute->number));
	}
	return wkl_tsdl_expect(token, ';');
}

struct wkl_error *wkl_tsdl_byte_order(const struct wkl_tsdl_token *value,
				      enum wkl_ctf_byte_order *order)
{
	if (wkl_tsdl_is_word(value, "le"))
		*order = WKL_CTF_LITTLE_ENDIAN;
	else if (wkl_tsdl_is_word(value, "be") || wkl_tsdl_is_word(value, "network"))
		*order = WKL_CTF_BIG_ENDIAN;
	else if (wkl_tsdl_is_word(value, "native"))
		*order = WKL_CTF_NATIVE;
	else
		return wkl_tsdl_unexpected(value, "a byte order");
	return NULL;
}

static struct wkl_error *set_scalar_attribute(struct wkl_tsdl_parser *parser,
					      const struct wkl_tsdl_attribute *attribute,
					      struct wkl_ctf_class *class, uint64_t *bits)
{
	const struct wkl_tsdl_token *name = &attribute->name, *value = &attribute->value;

	if (wkl_tsdl_is_word(name, "size")) {
		*bits = attribute->number;
	} else if (wkl_tsdl_is_word(name, "align")) {
		return wkl_ctf_class_set_alignment(class, attribute->number);
	} else if (wkl_tsdl_is_word(name, "signed")) {
		class->is_signed = attribute->number || g_ascii_tolower(*value->start) == 't';
	} else if (wkl_tsdl_is_word(name, "encoding")) {
		class->is_character = g_ascii_strncasecmp(value->start, "none", 4) != 0;
	} else if (wkl_tsdl_is_word(name, "base")) {
		// hexadecimal, hex, x, X or p
		class->hex = attribute->number == 16 || strchr("hxXp", *value->start);
	} else if (wkl_tsdl_is_word(name, "byte_order")) {
		return wkl_tsdl_byte_order(value, &class->byte_order);
	} else if (wkl_tsdl_is_word(name, "exp_dig") || wkl_tsdl_is_word(name, "mant_dig")) {
		*bits += (uint64_t)attribute->number;
	} else if (wkl_tsdl_is_word(name, "map")) {
		char *path = wkl_tsdl_keep(parser, value);

		WKL_TRY_ALLOC(path);
		if (g_str_has_prefix(path, "clock.")) {
			path += strlen("clock.");
			*strchrnul(path, '.') = '\0';
			class->clock = path;
		}
	}
	return NULL;
}

static struct wkl_error *parse_scalar(struct wkl_tsdl_parser *parser, enum wkl_ctf_kind kind,
				      const struct wkl_ctf_class **result)
{
	struct wkl_ctf_class class = { .kind = kind };
	uint64_t bits = kind == WKL_CTF_STRING ? 8 : 0;

	if (kind != WKL_CTF_STRING || parser->token.kind == '{') {
		WKL_TRY(wkl_tsdl_expect(&parser->token, '{'));
		while (!wkl_tsdl_accept(&parser->token, '}')) {
			struct wkl_tsdl_attribute attribute;

			WKL_TRY(wkl_tsdl_parse_attribute(parser, &attribute));
			WKL_TRY(set_scalar_attribute(parser, &attribute, &class, &bits));
		}
	}
	if (kind == WKL_CTF_STRING)
		bits = class.alignment = 8;
	if (!class.alignment)
		class.alignment = bits % 8 ? 1 : 8;
	WKL_TRY(wkl_ctf_class_set_size(&class, bits));
	return keep_class(parser, &class, result);
}

static struct wkl_error *parse_location(struct wkl_tsdl_parser *parser,
					const struct wkl_ctf_location **result)
{
	static const char *const origins[WKL_CTF_SCOPE_COUNT] = {
		"trace.packet.header.",	 "stream.packet.context.", "stream.event.header.",
		"stream.event.context.", "event.context.",	   "event.fields.",
	};
	struct wkl_ctf_location location = { 0 };
	const char *names[WKL_CTF_MAX_DEPTH];

	if (parser->token.kind != WKL_TSDL_WORD)
		return wkl_tsdl_unexpected(&parser->token, "the name of a field");

	char *path = wkl_tsdl_keep(parser, &parser->token);

	WKL_TRY_ALLOC(path);
	for (int scope = 0; scope < WKL_CTF_SCOPE_COUNT && !location.has_origin; scope++) {
		if (g_str_has_prefix(path, origins[scope])) {
			location = (struct wkl_ctf_location){ .has_origin = true, .origin = scope };
			path += strlen(origins[scope]);
		}
	}
	while (path && location.count < G_N_ELEMENTS(names))
		names[location.count++] = strsep(&path, ".");
	if (path)
		return wkl_tsdl_unexpected(&parser->token, "a shorter path");
	location.path =
		wkl_ctf_metadata_keep(parser->metadata, names, location.count * sizeof(*names));
	*result = wkl_ctf_metadata_keep(parser->metadata, &location, sizeof(location));
	WKL_TRY_ALLOC(location.path && *result);
	wkl_tsdl_advance(&parser->token);
	return NULL;
}

static struct wkl_error *parse_length(struct wkl_tsdl_parser *parser, struct wkl_ctf_class *array)
{
	struct wkl_tsdl_token *token = &parser->token;

	if (token->kind == WKL_TSDL_NUMBER) {
		__int128 length;

		WKL_TRY(wkl_tsdl_number(token, &length));
		array->length = length;
		return NULL;
	}
	if (strncmp(token->start, "env.", strlen("env.")) != 0)
		return parse_location(parser, &array->location);

	g_autofree char *name = wkl_tsdl_text(token);
	const char *value = wkl_ctf_metadata_value(parser->metadata, name + strlen("env."));

	if (!value || !g_ascii_string_to_unsigned(value, 10, 0, UINT64_MAX, &array->length, NULL))
		return wkl_tsdl_unexpected(token, "a length");
	wkl_tsdl_advance(token);
	return NULL;
}

/* Wraps @p class in an array for each `[LENGTH]` that follows; the first is the outermost. */
static struct wkl_error *parse_dimensions(struct wkl_tsdl_parser *parser, unsigned depth,
					  const struct wkl_ctf_class **class)
{
	if (!wkl_tsdl_accept(&parser->token, '['))
		return NULL;
	if (depth == WKL_CTF_MAX_DEPTH)
		return wkl_error_new(WKL_CTF_TOO_DEEP);

	struct wkl_ctf_class array = { .kind = WKL_CTF_ARRAY, .alignment = 1 };

	WKL_TRY(parse_length(parser, &array));
	WKL_TRY(wkl_tsdl_expect(&parser->token, ']'));
	WKL_TRY(parse_dimensions(parser, depth + 1, class));

	struct wkl_ctf_member element = { .class = *class };

	if (element.class->kind == WKL_CTF_INTEGER && element.class->is_character &&
	    element.class->bits == 8 && element.class->alignment == 8) {
		array.kind = WKL_CTF_TEXT;
		array.bits = array.alignment = 8;
	} else {
		array.members = wkl_ctf_metadata_keep(parser->metadata, &element, sizeof(element));
		array.member_count = 1;
		WKL_TRY_ALLOC(array.members);
	}
	return keep_class(parser, &array, class);
}

static struct wkl_error *parse_members(struct wkl_tsdl_parser *parser, struct wkl_ctf_class *class)
{
	size_t first = parser->members.count, scope = parser->hidden.count;

	while (!wkl_tsdl_accept(&parser->token, '}'))
		WKL_TRY(parse_statement(parser, true));
	wkl_tsdl_end_scope(parser, scope);
	class->member_count = parser->members.count - first;
	parser->members.count = first;
	if (class->member_count)
		WKL_TRY_ALLOC(class->members = wkl_ctf_metadata_keep(
				      parser->metadata, parser->members.items + first,
				      class->member_count * sizeof(*class->members)));
	return NULL;
}

static struct wkl_error *parse_labels(struct wkl_tsdl_parser *parser, struct wkl_ctf_class *class)
{
	struct wkl_tsdl_token *token = &parser->token;
	__int128 high = -1;

	parser->labels.count = 0;
	while (!wkl_tsdl_accept(token, '}')) {
		if (token->kind != WKL_TSDL_WORD && token->kind != WKL_TSDL_STRING)
			return wkl_tsdl_unexpected(token, "a label");

		const char *label = wkl_tsdl_keep(parser, token);
		__int128 low = high + 1;

		wkl_tsdl_advance(token);
		if (wkl_tsdl_accept(token, '='))
			WKL_TRY(wkl_tsdl_number(token, &low));
		high = low;
		if (wkl_tsdl_accept(token, WKL_TSDL_ELLIPSIS))
			WKL_TRY(wkl_tsdl_number(token, &high));
		WKL_TRY_ALLOC(label);
		if (low <= high)
			WKL_TRY_ALLOC(wkl_array_append(&parser->labels,
						       (struct wkl_ctf_range){ low, high, label }));
		if (token->kind != '}')
			WKL_TRY(wkl_tsdl_expect(token, ','));
	}
	class->labels.count = parser->labels.count;
	class->labels.items =
		wkl_ctf_metadata_keep(parser->metadata, parser->labels.items,
				      parser->labels.count * sizeof(*parser->labels.items));
	WKL_TRY_ALLOC(class->labels.items);
	return NULL;
}

/* Steps over the name that may follow @p keyword, and returns both for the caller to free. */
static char *parse_tag(struct wkl_tsdl_parser *parser, const char *keyword)
{
	struct wkl_tsdl_token name = parser->token;

	if (!wkl_tsdl_accept(&parser->token, WKL_TSDL_WORD))
		return NULL;
	return g_strdup_printf("%s %.*s", keyword, (int)(name.end - name.start), name.start);
}

static struct wkl_error *keep_tagged(struct wkl_tsdl_parser *parser, const char *tag,
				     const struct wkl_ctf_class *class,
				     const struct wkl_ctf_class **kept)
{
	WKL_TRY(keep_class(parser, class, kept));
	return tag ? define(parser, tag, *kept) : NULL;
}

static struct wkl_error *parse_enum(struct wkl_tsdl_parser *parser,
				    const struct wkl_ctf_class **result)
{
	g_autofree char *tag = parse_tag(parser, "enum");

	if (wkl_tsdl_accept(&parser->token, ':'))
		WKL_TRY(parse_type(parser, UNNAMED, result));
	else if (tag && parser->token.kind != '{')
		return look_up(parser, tag, result);
	else
		WKL_TRY(look_up(parser, "int", result));

	struct wkl_ctf_class class = **result;

	if (class.kind != WKL_CTF_INTEGER)
		return wkl_error_new("an enumeration is not based on an integer");
	WKL_TRY(wkl_tsdl_expect(&parser->token, '{'));
	WKL_TRY(parse_labels(parser, &class));
	return keep_tagged(parser, tag, &class, result);
}

/* Steps over `align(N)`, if that is next; a field may be called `align` too. */
static struct wkl_error *parse_alignment(struct wkl_tsdl_token *token, struct wkl_ctf_class *class)
{
	struct wkl_tsdl_token next = *token;
	__int128 alignment;

	if (!wkl_tsdl_accept_word(&next, "align") || !wkl_tsdl_accept(&next, '('))
		return NULL;
	*token = next;
	WKL_TRY(wkl_tsdl_number(token, &alignment));
	WKL_TRY(wkl_ctf_class_set_alignment(class, alignment));
	return wkl_tsdl_expect(token, ')');
}

static struct wkl_error *parse_compound(struct wkl_tsdl_parser *parser, enum wkl_ctf_kind kind,
					const struct wkl_ctf_class **result)
{
	struct wkl_tsdl_token *token = &parser->token;
	g_autofree char *tag = parse_tag(parser, kind == WKL_CTF_STRUCT ? "struct" : "variant");
	struct wkl_ctf_class class = { .kind = kind, .alignment = 1 };
	const struct wkl_ctf_location *selector = NULL;

	if (kind == WKL_CTF_VARIANT && wkl_tsdl_accept(token, '<')) {
		WKL_TRY(parse_location(parser, &selector));
		WKL_TRY(wkl_tsdl_expect(token, '>'));
	}
	if (tag && token->kind != '{') {
		WKL_TRY(look_up(parser, tag, result));
		class = **result;
		g_clear_pointer(&tag, g_free);
	} else {
		WKL_TRY(wkl_tsdl_expect(token, '{'));
		WKL_TRY(parse_members(parser, &class));
	}
	if (selector)
		class.location = selector;
	if (kind == WKL_CTF_STRUCT)
		WKL_TRY(parse_alignment(token, &class));
	return keep_tagged(parser, tag, &class, result);
}

static bool is_part_of_name(const struct wkl_tsdl_token *token)
{
	return token->kind == WKL_TSDL_WORD || token->kind == '*';
}

/* Puts the words of an alias, such as "unsigned long", in `name`. */
static struct wkl_error *parse_alias_name(struct wkl_tsdl_parser *parser, enum naming naming)
{
	struct wkl_tsdl_token *token = &parser->token;
	GString *name = g_string_truncate(parser->name, 0);

	for (struct wkl_tsdl_token next = *token; is_part_of_name(token); *token = next) {
		wkl_tsdl_advance(&next);
		if (naming == NAMED && name->len && !is_part_of_name(&next))
			break;
		if (wkl_tsdl_is_word(token, "const"))
			continue;
		if (name->len)
			g_string_append_c(name, ' ');
		g_string_append_len(name, token->start, token->end - token->start);
	}
	return name->len ? NULL : wkl_tsdl_unexpected(token, "a type");
}

static struct wkl_error *parse_specifier(struct wkl_tsdl_parser *parser, enum naming naming,
					 const struct wkl_ctf_class **class)
{
	struct wkl_tsdl_token *token = &parser->token;

	wkl_tsdl_accept_word(token, "const");
	if (wkl_tsdl_accept_word(token, "integer"))
		return parse_scalar(parser, WKL_CTF_INTEGER, class);
	if (wkl_tsdl_accept_word(token, "string"))
		return parse_scalar(parser, WKL_CTF_STRING, class);
	if (wkl_tsdl_accept_word(token, "floating_point"))
		return parse_scalar(parser, WKL_CTF_REAL, class);
	if (wkl_tsdl_accept_word(token, "struct"))
		return parse_compound(parser, WKL_CTF_STRUCT, class);
	if (wkl_tsdl_accept_word(token, "variant"))
		return parse_compound(parser, WKL_CTF_VARIANT, class);
	if (wkl_tsdl_accept_word(token, "enum"))
		return parse_enum(parser, class);
	WKL_TRY(parse_alias_name(parser, naming));
	return look_up(parser, parser->name->str, class);
}

static struct wkl_error *parse_type(struct wkl_tsdl_parser *parser, enum naming naming,
				    const struct wkl_ctf_class **class)
{
	if (parser->depth == WKL_CTF_MAX_DEPTH)
		return wkl_error_new(WKL_CTF_TOO_DEEP);
	parser->depth++;
	WKL_TRY(parse_specifier(parser, naming, class));
	parser->depth--;
	return NULL;
}

struct wkl_error *wkl_tsdl_parse_type(struct wkl_tsdl_parser *parser,
				      const struct wkl_ctf_class **class)
{
	return parse_type(parser, UNNAMED, class);
}

static struct wkl_error *parse_typealias(struct wkl_tsdl_parser *parser)
{
	const struct wkl_ctf_class *class;

	WKL_TRY(parse_type(parser, UNNAMED, &class));
	WKL_TRY(parse_dimensions(parser, 0, &class));
	if (!wkl_tsdl_accept(&parser->token, WKL_TSDL_DEFINE))
		return wkl_tsdl_unexpected(&parser->token, "':='");
	WKL_TRY(parse_alias_name(parser, UNNAMED));
	WKL_TRY(define(parser, parser->name->str, class));
	return wkl_tsdl_expect(&parser->token, ';');
}

static struct wkl_error *parse_statement(struct wkl_tsdl_parser *parser, bool has_members)
{
	struct wkl_tsdl_token *token = &parser->token;
	const struct wkl_ctf_class *class;

	if (wkl_tsdl_accept_word(token, "typealias"))
		return parse_typealias(parser);

	bool is_typedef = wkl_tsdl_accept_word(token, "typedef");

	WKL_TRY(parse_type(parser, NAMED, &class));
	while (token->kind == WKL_TSDL_WORD && (is_typedef || has_members)) {
		struct wkl_ctf_member member = { wkl_tsdl_keep(parser, token), class };

		WKL_TRY_ALLOC(member.name);
		wkl_tsdl_advance(token);
		WKL_TRY(parse_dimensions(parser, 0, &member.class));
		if (is_typedef)
			WKL_TRY(define(parser, member.name, member.class));
		else
			WKL_TRY_ALLOC(wkl_array_append(&parser->members, member));
		if (!wkl_tsdl_accept(token, ','))
			break;
	}
	return wkl_tsdl_expect(token, ';');
}

bool wkl_tsdl_at_declaration(const struct wkl_tsdl_parser *parser)
{
	const struct wkl_tsdl_token *token = &parser->token;

	return wkl_tsdl_is_word(token, "typealias") || wkl_tsdl_is_word(token, "typedef") ||
	       wkl_tsdl_is_word(token, "struct") || wkl_tsdl_is_word(token, "variant") ||
	       wkl_tsdl_is_word(token, "enum");
}

struct wkl_error *wkl_tsdl_parse_declaration(struct wkl_tsdl_parser *parser)
{
	return parse_statement(parser, false);
}
