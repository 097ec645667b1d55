#include "readers/ctf/tsdl_lexer.h"

#include <errno.h>

static inline bool is_word_start(char c)
{
	return g_ascii_isalpha(c) || c == '_';
}

static const char *skip_space_and_comments(const char *at)
{
	for (;;) {
		while (g_ascii_isspace(*at))
			at++;
		if (at[0] != '/')
			return at;
		if (at[1] == '/') {
			at = strchrnul(at, '\n');
		} else if (at[1] == '*') {
			const char *end = strstr(at + 2, "*/");

			at = end ? end + 2 : at + strlen(at);
		} else {
			return at;
		}
	}
}

void wkl_tsdl_advance(struct wkl_tsdl_token *token)
{
	const char *at = token->start = skip_space_and_comments(token->end);

	if (is_word_start(*at) || g_ascii_isdigit(*at)) {
		token->kind = g_ascii_isdigit(*at) ? WKL_TSDL_NUMBER : WKL_TSDL_WORD;
		while (g_ascii_isalnum(*at) || *at == '_' || (*at == '.' && is_word_start(at[1])))
			at++;
	} else if (*at == '"') {
		for (at++; *at && *at != '"'; at++)
			at += at[0] == '\\' && at[1];
		token->kind = *at ? WKL_TSDL_STRING : WKL_TSDL_END;
		at += *at != '\0';
	} else if (at[0] == ':' && at[1] == '=') {
		token->kind = WKL_TSDL_DEFINE;
		at += 2;
	} else if (at[0] == '.' && at[1] == '.' && at[2] == '.') {
		token->kind = WKL_TSDL_ELLIPSIS;
		at += 3;
	} else {
		token->kind = (uint8_t)*at;
		at += *at != '\0';
	}
	token->end = at;
}

struct wkl_error *wkl_tsdl_expect(struct wkl_tsdl_token *token, char symbol)
{
	if (wkl_tsdl_accept(token, symbol))
		return NULL;
	return wkl_tsdl_unexpected(token, (char[]){ '\'', symbol, '\'', '\0' });
}

struct wkl_error *wkl_tsdl_number(struct wkl_tsdl_token *token, __int128 *number)
{
	bool negative = !wkl_tsdl_accept(token, '+') && wkl_tsdl_accept(token, '-');
	char *end;

	if (token->kind != WKL_TSDL_NUMBER)
		return wkl_tsdl_unexpected(token, "a number");
	errno = 0;
	*number = strtoull(token->start, &end, 0);
	if (errno || (end != token->end && end + strspn(end, "uUlL") != token->end))
		return wkl_tsdl_unexpected(token, "a number of up to 64 bits");
	if (negative)
		*number = -*number;
	wkl_tsdl_advance(token);
	return NULL;
}

char *wkl_tsdl_text(const struct wkl_tsdl_token *token)
{
	if (token->kind != WKL_TSDL_STRING)
		return g_strndup(token->start, token->end - token->start);

	g_autofree char *escaped = g_strndup(token->start + 1, token->end - token->start - 2);

	return g_strcompress(escaped);
}
