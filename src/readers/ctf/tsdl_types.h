/**
 * @file
 * Parses TSDL's types and their declarations. tsdl.c parses the blocks around them.
 */
#pragma once

#include "readers/ctf/metadata.h"
#include "readers/ctf/tsdl_lexer.h"

struct wkl_tsdl_alias {
	const char *name;
	const struct wkl_ctf_class *class;
};

struct wkl_tsdl_parser {
	struct wkl_tsdl_token token;
	struct wkl_ctf_metadata *metadata;
	/** Classes by alias, or by "struct NAME" and the like. */
	GHashTable *aliases;
	/** What each name meant before its definition, to be restored when that scope ends. */
	WKL_ARRAY(struct wkl_tsdl_alias) hidden;
	/** The members of all the structures that are being parsed. */
	WKL_ARRAY(struct wkl_ctf_member) members;
	WKL_ARRAY(struct wkl_ctf_range) labels;
	GString *name;
	unsigned depth;
};

/** `NAME = VALUE;`, where the value is a number, a word or a string. */
struct wkl_tsdl_attribute {
	struct wkl_tsdl_token name, value;
	/** Zero unless the value is a number. */
	__int128 number;
};

void wkl_tsdl_parser_init(struct wkl_tsdl_parser *parser, struct wkl_ctf_metadata *metadata,
			  const char *text);
void wkl_tsdl_parser_clear(struct wkl_tsdl_parser *parser);

/** Parses a type that no name follows. */
struct wkl_error *wkl_tsdl_parse_type(struct wkl_tsdl_parser *parser,
				      const struct wkl_ctf_class **class);
/** Whether the next statement is a typealias, a typedef, or starts with a compound type. */
bool wkl_tsdl_at_declaration(const struct wkl_tsdl_parser *parser);
/** Parses such a statement. */
struct wkl_error *wkl_tsdl_parse_declaration(struct wkl_tsdl_parser *parser);
/** Forgets the names defined since `hidden.count` was @p mark. */
void wkl_tsdl_end_scope(struct wkl_tsdl_parser *parser, size_t mark);

struct wkl_error *wkl_tsdl_parse_attribute(struct wkl_tsdl_parser *parser,
					   struct wkl_tsdl_attribute *attribute);
struct wkl_error *wkl_tsdl_byte_order(const struct wkl_tsdl_token *value,
				      enum wkl_ctf_byte_order *order);
/** The text of a word or a string, kept with the metadata. NULL if memory ran out. */
char *wkl_tsdl_keep(struct wkl_tsdl_parser *parser, const struct wkl_tsdl_token *token);
