/* Turns the text after a field's `=` into a test. */

#include "rules/parse.h"

#define SPECIAL "\\^$.[|()?*+{"

static bool is_reference(const char *at)
{
	return at[0] == '\\' && at[1] >= '1' && at[1] <= '9';
}

static struct wkl_error *add_capture(struct wkl_rule *rule, struct wkl_rule_place place,
				     uint8_t *slot)
{
	if (rule->capture_count + 1 == WKL_CAPTURE_SLOTS)
		return wkl_rule_error(place,
				      "a rule can capture %d values; write (?:...) for a group "
				      "that need not capture",
				      WKL_CAPTURE_SLOTS - 1);
	*slot = ++rule->capture_count;
	return NULL;
}

/*
 * A reference to another field's capture becomes a group that takes any text, which the matcher
 * then compares. That lets events be paired through a hash, with each pattern compiled once.
 * @p origins gets the offset in the pattern of each byte of the result.
 */
static struct wkl_error *rewrite(const struct wkl_rule *rule, const char *pattern,
				 struct wkl_rule_place place, GString *result, GArray *origins)
{
	unsigned seen = 0;

	for (guint at = 0; pattern[at];) {
		guint size = pattern[at] == '\\' && pattern[at + 1] ? 2 : 1;

		if (is_reference(pattern + at)) {
			unsigned slot = pattern[at + 1] - '0';

			if (slot > rule->capture_count)
				return wkl_rule_error(
					(struct wkl_rule_place){ place.text, place.at + at },
					"\\%u refers to nothing: the fields before it capture %u "
					"value%s; capture one with (.*)",
					slot, rule->capture_count,
					rule->capture_count == 1 ? "" : "s");
			g_string_append_printf(
				result, seen >> slot & 1 ? "\\k<slot%u>" : "(?<slot%u>.*)", slot);
			seen |= 1U << slot;
		} else {
			g_string_append_len(result, pattern + at, size);
		}
		while (origins->len < result->len)
			g_array_append_val(origins, at);
		at += size;
	}
	return NULL;
}

static struct wkl_error *number_groups(struct wkl_rule *rule, struct wkl_condition *condition,
				       struct wkl_rule_place place)
{
	uint32_t count = 0;
	uint8_t ignored;

	pcre2_pattern_info(condition->code, PCRE2_INFO_CAPTURECOUNT, &count);
	// So many groups cannot all be references.
	while (count >= G_N_ELEMENTS(condition->slots))
		WKL_TRY(add_capture(rule, place, &ignored));
	for (unsigned slot = 1; slot <= rule->capture_count; slot++) {
		char name[] = { 's', 'l', 'o', 't', (char)('0' + slot), 0 };
		int group = pcre2_substring_number_from_name(condition->code, (PCRE2_SPTR)name);

		if (group > 0)
			condition->slots[group] = slot;
	}
	for (uint32_t group = 1; group <= count; group++)
		if (!condition->slots[group])
			WKL_TRY(add_capture(rule, place, &condition->slots[group]));
	condition->group_count = count;
	return NULL;
}

static struct wkl_error *compile(struct wkl_rule *rule, struct wkl_condition *condition,
				 struct wkl_rule_place place)
{
	g_autoptr(GString) pattern = g_string_new(NULL);
	g_autoptr(GArray) origins = g_array_new(FALSE, FALSE, sizeof(guint));
	PCRE2_UCHAR reason[160];
	PCRE2_SIZE offset;
	int code;

	WKL_TRY(rewrite(rule, condition->pattern, place, pattern, origins));
	if (is_reference(condition->pattern) && !condition->pattern[2] && !condition->negated) {
		condition->slots[0] = condition->pattern[1] - '0';
		return NULL;
	}
	condition->test = WKL_TEST_PATTERN;
	condition->code =
		pcre2_compile((PCRE2_SPTR)pattern->str, pattern->len,
			      PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOTALL | PCRE2_NEVER_UTF,
			      &code, &offset, NULL);
	if (!condition->code) {
		pcre2_get_error_message(code, reason, sizeof(reason));
		place.at += offset < origins->len ? g_array_index(origins, guint, offset)
						  : strlen(condition->pattern);
		return wkl_rule_error(place, "this is not a regular expression: %s", reason);
	}
	// Where there is no JIT, matching falls to the interpreter by itself.
	pcre2_jit_compile(condition->code, PCRE2_JIT_COMPLETE);
	if (!condition->negated)
		return number_groups(rule, condition, place);
	if (pattern->len != strlen(condition->pattern))
		return wkl_rule_error(place, "a capture can only be compared with =, not with !=");
	return NULL;
}

struct wkl_error *wkl_pattern_compile(struct wkl_rule *rule, struct wkl_condition *condition,
				      struct wkl_rule_place place, unsigned *slots)
{
	const char *pattern = condition->pattern;

	if (!pattern[strcspn(pattern, SPECIAL)]) {
		condition->test = WKL_TEST_LITERAL;
		condition->literal = wkl_rule_value_of_text(pattern, strlen(pattern));
	} else if (!strcmp(pattern, "(.*)") && !condition->negated) {
		WKL_TRY(add_capture(rule, place, &condition->slots[0]));
	} else if (strcmp(pattern, ".*") != 0) {
		WKL_TRY(compile(rule, condition, place));
	}
	for (unsigned group = 0; group <= condition->group_count; group++)
		*slots |= 1U << condition->slots[group] & ~1U;
	return NULL;
}
