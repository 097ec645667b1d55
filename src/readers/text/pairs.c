#include "readers/text/pairs.h"

#include "readers/text/words.h"

#define MAX_KEY_SIZE 64
#define POINTER_DIGITS 16

/* The length of the key at @p text, or 0. */
static size_t key_size_at(const struct wkl_pairs *pairs, const char *text)
{
	const char *end = text;

	while (g_ascii_isalnum(*end) || *end == '_')
		end++;
	if (g_ascii_isdigit(*text) || end - text > MAX_KEY_SIZE || end >= pairs->end)
		return 0;
	return (*end == '=' && !wkl_after(end, "==>")) ||
			       (pairs->are_arguments && wkl_after(end, ": "))
		       ? end - text
		       : 0;
}

static void read_integer(struct wkl_pair *pair, bool is_argument)
{
	const char *text = pair->value, *end = text + pair->value_size;

	// A name and an offset tell more than the address does.
	if (end[-1] == ')' && !g_ascii_isalpha(*text) && *text != '_' &&
	    wkl_field_number_at(text, &pair->integer) == end) {
		pair->is_integer = true;
		pair->is_hex = wkl_after(text, "0x") &&
			       strcspn(text, " ") == strlen("0x") + POINTER_DIGITS;
		pair->is_negative = !pair->is_hex && (int64_t)pair->integer < 0;
		return;
	}

	const char *after = wkl_signed_at(text, &pair->integer);

	// The kernel prints pointers as 16 digits with no "0x".
	pair->is_hex = is_argument || wkl_after(text, "0x") ||
		       (pair->value_size == POINTER_DIGITS && (after != end || *text == '0'));
	if (pair->is_hex)
		after = wkl_hex_at(text, &pair->integer);
	pair->is_negative = *text == '-';
	pair->is_integer = after && (after == end || (wkl_after(after, " [") && end[-1] == ']'));
}

static bool key_ends_with(const struct wkl_pair *pair, const char word[4])
{
	return pair->key_size >= 4 && !memcmp(pair->key + pair->key_size - 4, word, 4);
}

bool wkl_pairs_next(struct wkl_pairs *pairs, struct wkl_pair *pair)
{
	const char *start = wkl_skip_spaces(pairs->next), *end;

	if (start >= pairs->end)
		return false;

	size_t key_size = key_size_at(pairs, start);
	bool is_argument = key_size && start[key_size] == ':';

	*pair = (struct wkl_pair){ .key = key_size ? start : WKL_TEXT_KEY,
				   .key_size = key_size ?: strlen(WKL_TEXT_KEY),
				   .value = key_size ? start + key_size + 1 + is_argument : start };
	for (end = pair->value; (end = wkl_find_byte(end, pairs->end, ' ')) < pairs->end; end++)
		if (key_size_at(pairs, end + 1))
			break;
	pairs->next = end = MIN(end, pairs->end);
	pair->value = MIN(pair->value, end);

	bool is_name = !is_argument && (key_ends_with(pair, "comm") || key_ends_with(pair, "name"));

	while (!is_name && end > pair->value && end < pairs->end &&
	       (end[-1] == ',' || end[-1] == ' '))
		end--;
	pair->value_size = end - pair->value;
	if (key_size && !is_name)
		read_integer(pair, is_argument);
	return true;
}
