/* The blocks of TSDL: trace, env, clock, stream and event. Others are parsed and ignored. */
#include "readers/ctf/tsdl_types.h"

#define DEFAULT_FREQUENCY 1000000000

struct block {
	struct wkl_tsdl_token keyword;
	struct wkl_ctf_clock clock;
	struct wkl_ctf_stream_class stream;
	struct wkl_ctf_event_class event;
};

static struct wkl_error *parse_uuid(const struct wkl_tsdl_token *value, uint8_t uuid[16])
{
	g_autofree char *text = wkl_tsdl_text(value);
	const char *digit = text;

	if (!g_uuid_string_is_valid(text))
		return wkl_tsdl_unexpected(value, "a UUID");
	for (int i = 0; i < 16; i++, digit += 2) {
		digit += *digit == '-';
		uuid[i] = g_ascii_xdigit_value(digit[0]) * 16 + g_ascii_xdigit_value(digit[1]);
	}
	return NULL;
}

static struct wkl_error *set_trace_attribute(struct wkl_ctf_metadata *metadata,
					     const struct wkl_tsdl_attribute *attribute)
{
	if (wkl_tsdl_is_word(&attribute->name, "uuid")) {
		WKL_TRY(parse_uuid(&attribute->value, metadata->uuid));
		metadata->has_uuid = true;
	} else if (wkl_tsdl_is_word(&attribute->name, "byte_order")) {
		enum wkl_ctf_byte_order order = WKL_CTF_NATIVE;

		WKL_TRY(wkl_tsdl_byte_order(&attribute->value, &order));
		metadata->big_endian = order == WKL_CTF_BIG_ENDIAN;
	}
	return NULL;
}

static struct wkl_error *set_clock_attribute(struct wkl_tsdl_parser *parser,
					     struct wkl_ctf_clock *clock,
					     const struct wkl_tsdl_attribute *attribute)
{
	const struct wkl_tsdl_token *name = &attribute->name;

	if (wkl_tsdl_is_word(name, "name"))
		WKL_TRY_ALLOC(clock->id = clock->name = wkl_tsdl_keep(parser, &attribute->value));
	else if (wkl_tsdl_is_word(name, "uuid"))
		WKL_TRY_ALLOC(clock->uuid = wkl_tsdl_keep(parser, &attribute->value));
	else if (wkl_tsdl_is_word(name, "freq"))
		clock->frequency = attribute->number;
	else if (wkl_tsdl_is_word(name, "offset_s"))
		clock->offset_seconds = attribute->number;
	else if (wkl_tsdl_is_word(name, "offset"))
		// Old tracers print a negative offset as if it were unsigned.
		clock->offset_cycles = (int64_t)attribute->number;
	return NULL;
}

static struct wkl_error *set_event_attribute(struct wkl_tsdl_parser *parser,
					     struct wkl_ctf_event_class *event,
					     const struct wkl_tsdl_attribute *attribute)
{
	if (wkl_tsdl_is_word(&attribute->name, "name")) {
		WKL_TRY_ALLOC(event->name = wkl_tsdl_keep(parser, &attribute->value));
	} else if (wkl_tsdl_is_word(&attribute->name, "id")) {
		event->id = attribute->number;
	} else if (wkl_tsdl_is_word(&attribute->name, "stream_id")) {
		event->stream_id = attribute->number;
		event->has_stream_id = true;
	}
	return NULL;
}

static struct wkl_error *parse_attribute(struct wkl_tsdl_parser *parser, struct block *block)
{
	const struct wkl_tsdl_token *keyword = &block->keyword;
	struct wkl_tsdl_attribute attribute;

	WKL_TRY(wkl_tsdl_parse_attribute(parser, &attribute));
	if (wkl_tsdl_is_word(keyword, "event"))
		return set_event_attribute(parser, &block->event, &attribute);
	if (wkl_tsdl_is_word(keyword, "trace"))
		return set_trace_attribute(parser->metadata, &attribute);
	if (wkl_tsdl_is_word(keyword, "clock"))
		return set_clock_attribute(parser, &block->clock, &attribute);
	if (wkl_tsdl_is_word(keyword, "stream") && wkl_tsdl_is_word(&attribute.name, "id"))
		block->stream.id = attribute.number;
	if (wkl_tsdl_is_word(keyword, "env"))
		g_hash_table_insert(parser->metadata->environment, wkl_tsdl_text(&attribute.name),
				    attribute.value.kind == WKL_TSDL_NUMBER
					    ? g_strdup_printf("%lld", (long long)attribute.number)
					    : wkl_tsdl_text(&attribute.value));
	return NULL;
}

/* Parses the `TYPE;` after `NAME :=`. */
static struct wkl_error *parse_scope(struct wkl_tsdl_parser *parser, struct block *block,
				     const struct wkl_tsdl_token *name)
{
	const struct wkl_ctf_class *class;

	WKL_TRY(wkl_tsdl_parse_type(parser, &class));
	if (wkl_tsdl_is_word(name, "fields"))
		block->event.payload = class;
	else if (wkl_tsdl_is_word(name, "context"))
		block->event.specific_context = class;
	else if (wkl_tsdl_is_word(name, "event.context"))
		block->stream.common_context = class;
	else if (wkl_tsdl_is_word(name, "event.header"))
		block->stream.event_header = class;
	else if (wkl_tsdl_is_word(name, "packet.context"))
		block->stream.packet_context = class;
	else if (wkl_tsdl_is_word(name, "packet.header"))
		parser->metadata->packet_header = class;
	return wkl_tsdl_expect(&parser->token, ';');
}

static struct wkl_error *parse_entry(struct wkl_tsdl_parser *parser, struct block *block)
{
	struct wkl_tsdl_token name = parser->token, next = name;

	if (wkl_tsdl_at_declaration(parser))
		return wkl_tsdl_parse_declaration(parser);
	if (!wkl_tsdl_accept(&next, WKL_TSDL_WORD) || !wkl_tsdl_accept(&next, WKL_TSDL_DEFINE))
		return parse_attribute(parser, block);
	parser->token = next;
	return parse_scope(parser, block, &name);
}

static struct wkl_error *parse_block(struct wkl_tsdl_parser *parser)
{
	struct wkl_ctf_metadata *metadata = parser->metadata;
	struct block block = { .keyword = parser->token, .clock.frequency = DEFAULT_FREQUENCY };
	size_t scope = parser->hidden.count;

	if (!wkl_tsdl_accept(&parser->token, WKL_TSDL_WORD))
		return wkl_tsdl_unexpected(&parser->token, "a declaration");
	WKL_TRY(wkl_tsdl_expect(&parser->token, '{'));
	while (!wkl_tsdl_accept(&parser->token, '}'))
		WKL_TRY(parse_entry(parser, &block));
	WKL_TRY(wkl_tsdl_expect(&parser->token, ';'));
	wkl_tsdl_end_scope(parser, scope);

	if (wkl_tsdl_is_word(&block.keyword, "event"))
		WKL_TRY_ALLOC(wkl_array_append(&metadata->events, block.event));
	else if (wkl_tsdl_is_word(&block.keyword, "stream"))
		WKL_TRY_ALLOC(wkl_array_append(&metadata->streams, block.stream));
	else if (wkl_tsdl_is_word(&block.keyword, "clock"))
		WKL_TRY_ALLOC(wkl_array_append(&metadata->clocks, block.clock));
	return NULL;
}

static size_t line_number(const char *text, const char *at)
{
	size_t line = 1;

	for (; text < at; text++)
		line += *text == '\n';
	return line;
}

struct wkl_error *wkl_ctf_parse_tsdl(struct wkl_ctf_metadata *metadata, const char *text)
{
	WKL_AUTO_CLEAR(wkl_tsdl_parser) struct wkl_tsdl_parser parser;
	struct wkl_error *error = NULL;

	wkl_tsdl_parser_init(&parser, metadata, text);
	while (!error && parser.token.kind != WKL_TSDL_END)
		error = wkl_tsdl_at_declaration(&parser) ? wkl_tsdl_parse_declaration(&parser)
							 : parse_block(&parser);
	if (!error)
		return NULL;
	// If no statement ends after the fault, the fault is that the text ends.
	metadata->cut = parser.token.kind == WKL_TSDL_END ||
			(metadata->events.count && !strchr(parser.token.start, ';'));
	if (!metadata->cut)
		return wkl_error_prefix(error, "line %zu", line_number(text, parser.token.start));
	wkl_error_free(error);
	return NULL;
}
