/**
 * @file
 * The tokens of TSDL, the C-like language of CTF 1.8 metadata.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

#define WKL_TSDL_MAX_QUOTED 40

/** Any other token is one character, and its kind is that character. */
enum {
	WKL_TSDL_END = 0,
	/** An identifier, or several joined by dots. */
	WKL_TSDL_WORD = 256,
	WKL_TSDL_NUMBER,
	WKL_TSDL_STRING,
	/** `:=` */
	WKL_TSDL_DEFINE,
	WKL_TSDL_ELLIPSIS,
};

/** A token is also the lexer's whole state, so a copy can look ahead. */
struct wkl_tsdl_token {
	int kind;
	const char *start, *end;
};

/** Moves to the token after this one. An unfinished comment or string is the end. */
void wkl_tsdl_advance(struct wkl_tsdl_token *token);

static inline bool wkl_tsdl_is_word(const struct wkl_tsdl_token *token, const char *word)
{
	size_t length = strlen(word);

	return token->kind == WKL_TSDL_WORD && (size_t)(token->end - token->start) == length &&
	       !memcmp(token->start, word, length);
}

/** Steps over the token if it is of this kind. */
static inline bool wkl_tsdl_accept(struct wkl_tsdl_token *token, int kind)
{
	if (token->kind != kind)
		return false;
	wkl_tsdl_advance(token);
	return true;
}

static inline bool wkl_tsdl_accept_word(struct wkl_tsdl_token *token, const char *word)
{
	return wkl_tsdl_is_word(token, word) && wkl_tsdl_accept(token, WKL_TSDL_WORD);
}

/** Says that @p wanted should stand where the token does. */
static inline struct wkl_error *wkl_tsdl_unexpected(const struct wkl_tsdl_token *token,
						    const char *wanted)
{
	return wkl_error_new("expected %s, found '%.*s'", wanted,
			     (int)MIN(token->end - token->start, WKL_TSDL_MAX_QUOTED),
			     token->start);
}

/** Steps over the character @p symbol. */
struct wkl_error *wkl_tsdl_expect(struct wkl_tsdl_token *token, char symbol);
/** Steps over an integer and its sign. */
struct wkl_error *wkl_tsdl_number(struct wkl_tsdl_token *token, __int128 *number);
/** A string without its quotes and escapes, or any other token as it is. The caller frees it. */
char *wkl_tsdl_text(const struct wkl_tsdl_token *token);
