#include "readers/text/pattern.h"

#include "readers/text/words.h"

#include <arpa/inet.h>

#define MAX_STEPS (WKL_MAX_SLOTS + 1)
#define LITERAL_WORDS 4
#define KERNEL_COMM_SIZE 15
/* Room for "ARRAY[...]". A bound keeps the search for a name's end short. */
#define MAX_COMM_SIZE 80
#define MAX_PATH_SIZE 8192
#define MINOR_BITS 20
#define SOCKET_ADDRESS_SIZE 28

/* Literal text, then a conversion; the last step has none. */
struct step {
	uint64_t literal[LITERAL_WORDS], masks[LITERAL_WORDS];
	bool is_name, is_number;
	uint8_t length, slot;
	char first, conversion;
};

struct wkl_pattern {
	struct step steps[MAX_STEPS];
	uint32_t slots;
	bool starts_with_name;
};

static struct wkl_field slot_field(char conversion)
{
	if (strchr("wsft", conversion))
		return (struct wkl_field){ .kind = WKL_FIELD_TEXT };
	if (strchr("46A", conversion))
		return (struct wkl_field){ .kind = WKL_FIELD_ARRAY, .element_size = 1 };
	return (struct wkl_field){ .hex = strchr("xp", conversion),
				   .is_signed = strchr("dare", conversion) };
}

static unsigned add_slot(struct wkl_grammar *grammar, struct wkl_pattern *pattern,
			 const char **names, char conversion)
{
	size_t length = strcspn(*names, " ");
	g_autofree char *name = g_strndup(*names, length);
	unsigned slot = 0;

	*names += length + ((*names)[length] == ' ');
	while (slot < grammar->slot_count && strcmp(grammar->slots[slot].name, name) != 0)
		slot++;
	if (slot == grammar->slot_count) {
		grammar->slots[grammar->slot_count++] = slot_field(conversion);
		grammar->slots[slot].name = g_steal_pointer(&name);
	}
	pattern->slots |= 1U << slot;
	return slot;
}

static void add_pattern(struct wkl_grammar *grammar, const struct wkl_spelling *spelling)
{
	grammar->patterns =
		g_renew(struct wkl_pattern, grammar->patterns, grammar->pattern_count + 1);

	struct wkl_pattern *pattern = &grammar->patterns[grammar->pattern_count++];
	const char *format = spelling->format, *names = spelling->fields;

	*pattern = (struct wkl_pattern){ .starts_with_name = g_str_has_prefix(format, "%s") };
	for (struct step *step = pattern->steps;; step++, format += 2) {
		step->length = strcspn(format, "%");
		step->first = *format;
		memcpy(step->literal, format, step->length);
		memset(step->masks, 0xff, step->length);
		format += step->length;
		if (!*format)
			return;
		step->conversion = format[1];
		step->is_name = format[1] == 's' || format[1] == 'f';
		step->is_number = strchr("duxrpea", format[1]);
		if (step->conversion != '_')
			step->slot = add_slot(grammar, pattern, &names, step->conversion);
		if (step->conversion == 'u')
			step->conversion = 'd';
		if (step->conversion == 'A')
			add_slot(grammar, pattern, &names, 'd');
	}
}

static void free_grammar(void *pointer)
{
	struct wkl_grammar *grammar = pointer;

	for (unsigned i = 0; i < grammar->slot_count; i++)
		g_free(grammar->slots[i].name);
	g_free(grammar->patterns);
	g_free(grammar);
}

GHashTable *wkl_grammars_new(void)
{
	GHashTable *grammars = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_grammar);
	struct wkl_grammar *grammar = NULL;

	for (const struct wkl_spelling *spelling = wkl_spellings; spelling->event; spelling++) {
		if (!grammar || strcmp(grammar->event, spelling->event) != 0) {
			grammar = g_new0(struct wkl_grammar, 1);
			grammar->event = spelling->event;
			g_hash_table_insert(grammars, (char *)grammar->event, grammar);
		}
		add_pattern(grammar, spelling);
	}
	return grammars;
}

const struct wkl_grammar *wkl_grammars_find(GHashTable *grammars, const char *type_name)
{
	const char *colon = strchr(type_name, ':');
	const char *start = colon ? colon + 1 : type_name;
	g_autofree char *event = g_strndup(start, strcspn(start, ":"));

	return g_hash_table_lookup(grammars,
				   g_str_has_prefix(event, "sys_exit_") ? "sys_exit_*" : event);
}

WKL_HOT bool has_literal(const struct step *step, const char *text)
{
	if ((wkl_load_u64(text, false) & step->masks[0]) != step->literal[0])
		return false;
	for (size_t i = 1; 8 * i < step->length; i++)
		if ((wkl_load_u64(text + 8 * i, false) & step->masks[i]) != step->literal[i])
			return false;
	return true;
}

static const char *read_constant(const char *text, const char *end, uint64_t *value)
{
	static const struct {
		const char *name;
		uint16_t value;
	} constants[] = {
		{ "unhandled", 0 },	  { "handled", 1 },
		{ "false", 0 },		  { "true", 1 },
		{ "AF_INET", 2 },	  { "AF_INET6", 10 },
		{ "IPPROTO_TCP", 6 },	  { "IPPROTO_DCCP", 33 },
		{ "IPPROTO_SCTP", 132 },  { "IPPROTO_MPTCP", 262 },
		{ "TCP_ESTABLISHED", 1 }, { "TCP_SYN_SENT", 2 },
		{ "TCP_SYN_RECV", 3 },	  { "TCP_FIN_WAIT1", 4 },
		{ "TCP_FIN_WAIT2", 5 },	  { "TCP_TIME_WAIT", 6 },
		{ "TCP_CLOSE", 7 },	  { "TCP_CLOSE_WAIT", 8 },
		{ "TCP_LAST_ACK", 9 },	  { "TCP_LISTEN", 10 },
		{ "TCP_CLOSING", 11 },	  { "TCP_NEW_SYN_RECV", 12 },
	};
	size_t length = end - text;

	if (wkl_after(text, "0x"))
		return wkl_hex_at(text, value);
	for (size_t i = 0; i < G_N_ELEMENTS(constants); i++) {
		if (strlen(constants[i].name) == length &&
		    !memcmp(constants[i].name, text, length)) {
			*value = constants[i].value;
			return end;
		}
	}
	return wkl_signed_at(text, value);
}

static bool parse_address(const char *text, const char *end, int family, void *bytes)
{
	char copy[INET6_ADDRSTRLEN] = "";

	if (end < text || end - text >= (ptrdiff_t)sizeof(copy))
		return false;
	memcpy(copy, text, end - text);
	return inet_pton(family, copy, bytes) == 1;
}

/* "1.2.3.4:5" or "[::1]:5", as the struct sockaddr of a little-endian kernel. */
static bool parse_socket_address(const char *text, const char *end, uint8_t *bytes, uint64_t *port)
{
	const char *colon = wkl_number_before(end, port) - 1;
	bool is_v6 = *text == '[';

	bytes[0] = is_v6 ? 10 : 2;
	bytes[2] = *port >> 8;
	bytes[3] = *port;
	return colon > text && *colon == ':' &&
	       (is_v6 ? parse_address(text + 1, colon - 1, AF_INET6, bytes + 8)
		      : parse_address(text, colon, AF_INET, bytes + 4));
}

static const char *read_address(const struct step *step, const char *text, const char *end,
				struct wkl_match *match)
{
	uint8_t bytes[SOCKET_ADDRESS_SIZE] = { 0 };
	uint32_t size = step->conversion == 'A' ? sizeof(bytes) : step->conversion == '4' ? 4 : 16;
	uint32_t offset = match->text_offset + (match->end - match->start) + match->address_size;

	if (step->conversion == 'A'
		    ? !parse_socket_address(text, end, bytes, &match->slots[step->slot + 1])
		    : !parse_address(text, end, size == 4 ? AF_INET : AF_INET6, bytes))
		return NULL;
	if (match->record)
		memcpy(match->record + offset, bytes, size);
	match->slots[step->slot] = wkl_span_slot(offset, size);
	match->address_size += size;
	return end;
}

/* A word ends at white space, or where the next literal starts. */
WKL_HOT const char *word_end(const struct step *step, const char *text)
{
	for (;; text += 8) {
		uint64_t word = wkl_word_at(text);
		uint64_t stops = wkl_first_below(word, '!') |
				 wkl_first_below(word ^ WKL_EACH_BYTE(step[1].first), 1);

		if (stops)
			return text + wkl_bytes_before(stops);
	}
}

/* `trace-cmd report -R` prints a text that is not plain ASCII as "ARRAY[c3, a4, 00]". */
static size_t unpack_array(const char *text, const char *end, uint8_t *copy)
{
	size_t size = 0;
	uint64_t byte;

	for (text += strlen("ARRAY["); text < end && wkl_hex_at(text, &byte);
	     text += strlen("c3, "))
		copy[size++] = byte;
	return size;
}

WKL_HOT const char *set_text(const struct step *step, const char *text, const char *end,
			     struct wkl_match *match)
{
	uint32_t offset = match->text_offset + (text - match->start), size = end - text;

	if (G_UNLIKELY(wkl_after(text, "ARRAY[")) && size > strlen("ARRAY[") && end[-1] == ']' &&
	    match->record)
		size = unpack_array(text, end, match->record + offset);
	match->slots[step->slot] = wkl_span_slot(offset, size);
	return end;
}

static const char *read_rare_conversion(const struct step *step, const char *text,
					struct wkl_match *match)
{
	uint64_t *slot = &match->slots[step->slot], minor;

	switch (step->conversion) {
	case 'p':
		// "(____ptrval____)", "(null)" and the like
		if (*(text = wkl_skip_spaces(text)) != '(')
			return wkl_hex_at(text, slot);
		*slot = 0;
		match->filled &= ~(1U << step->slot);
		return word_end(step, text);
	case 'd':
		// perf pads some numbers.
		return wkl_signed_at(wkl_skip_spaces(text), slot);
	case 'x':
	case 'r':
		return wkl_hex_at(text, slot);
	case 'e':
		return read_constant(text, word_end(step, text), slot);
	case 'D':
		if (!(text = wkl_number_at(text, slot)) || *text != ',' ||
		    !(text = wkl_number_at(text + 1, &minor)))
			return NULL;
		*slot = *slot << MINOR_BITS | minor;
		return text;
	case '_':
		return word_end(step, text);
	case 't':
		return set_text(step, text, match->end, match);
	case 'w':
		return set_text(step, text, word_end(step, text), match);
	default:
		return read_address(step, text, word_end(step, text), match);
	}
}

WKL_HOT const char *read_number_or_word(const struct step *step, const char *text,
					struct wkl_match *match)
{
	const char *end = word_end(step, text);
	uint64_t *slot = &match->slots[step->slot];

	if (!(match->words >> step->slot & 1) &&
	    end == (wkl_after(text, "0x") ? wkl_hex_at(text, slot) : wkl_number_at(text, slot)))
		return end;
	match->words |= 1U << step->slot;
	return set_text(step, text, end, match);
}

/* The first place from @p from on where a name that starts at @p name can end, or NULL. */
WKL_HOT const char *find_name_end(const struct step *step, const char *name, const char *from,
				  const struct wkl_match *match)
{
	ptrdiff_t longest = step->conversion == 's' ? match->longest_comm : MAX_PATH_SIZE;
	const char *limit = name + MIN(match->end - name, longest + 1);

	for (; (from = wkl_find_byte(from, limit, step[1].first)) < limit; from++)
		if (has_literal(step + 1, from))
			return from;
	return NULL;
}

static bool retry_steps(const struct step *step, const char *text, bool whole,
			struct wkl_match *match);

/*
 * With @p whole, the steps must reach the end; otherwise they may stop before a space. Without
 * @p retry, each name ends at the first place that it can, which is nearly always right.
 */
WKL_HOT bool match_steps(const struct step *step, const char *text, bool whole, bool retry,
			 struct wkl_match *match)
{
	const char *const end = match->end;
	uint64_t *const slots = match->slots;

	for (bool checked = false; checked || has_literal(step, text); step++) {
		if ((text += step->length) > end)
			return false;
		checked = step->is_name;

		const char *number_end = retry && step->is_number
						 ? wkl_field_number_at(text, &slots[step->slot])
						 : NULL;

		if (number_end) {
			text = number_end;
		} else if (step->conversion == 'd') {
			text = wkl_number_at(text, &slots[step->slot])
				       ?: read_rare_conversion(step, text, match);
		} else if (step->is_name) {
			const char *stop = find_name_end(step, text, text, match);
			uint32_t words = match->words;

			for (; retry && stop; stop = find_name_end(step, text, stop + 1, match)) {
				if (retry_steps(step + 1, stop, whole, match))
					return set_text(step, text, stop, match);
				match->words = words;
			}
			text = stop ? set_text(step, text, stop, match) : NULL;
		} else if (!step->conversion) {
			match->rest = text;
			return text == end || (!whole && *text == ' ');
		} else if (step->conversion == 'a') {
			text = read_number_or_word(step, text, match);
		} else {
			text = read_rare_conversion(step, text, match);
		}
		if (!text)
			return false;
	}
	return false;
}

static bool retry_steps(const struct step *step, const char *text, bool whole,
			struct wkl_match *match)
{
	return match_steps(step, text, whole, true, match);
}

/* Returns where the pattern's text starts. */
WKL_HOT const char *begin(const struct wkl_pattern *pattern, struct wkl_match *match)
{
	match->filled = pattern->slots;
	match->address_size = 0;
	return match->start - (pattern->starts_with_name ? match->indent : 0);
}

static G_GNUC_NO_INLINE bool match_any(const struct wkl_grammar *grammar, uint32_t words,
				       struct wkl_match *match)
{
	// Where a line can be read in two ways, the one with names that the kernel allows is right.
	for (int pass = 0; pass < 3; pass++) {
		bool whole = pass < 2;

		match->longest_comm = pass ? MAX_COMM_SIZE : KERNEL_COMM_SIZE;
		for (unsigned i = 0; i < grammar->pattern_count; i++) {
			const struct wkl_pattern *pattern = &grammar->patterns[i];

			match->words = words;
			if (retry_steps(pattern->steps, begin(pattern, match), whole, match)) {
				match->pattern = i;
				return true;
			}
		}
	}
	return false;
}

bool wkl_grammar_match(const struct wkl_grammar *grammar, struct wkl_match *match)
{
	const struct wkl_pattern *pattern = &grammar->patterns[match->pattern];
	uint32_t words = match->words;

	match->longest_comm = KERNEL_COMM_SIZE;
	return match_steps(pattern->steps, begin(pattern, match), true, false, match) ||
	       match_any(grammar, words, match);
}

uint32_t wkl_grammar_slots_of(const struct wkl_grammar *grammar, unsigned pattern)
{
	return grammar->patterns[pattern].slots;
}
