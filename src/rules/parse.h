/**
 * @file
 * What the parts of the parser share, and the one call that runs a pattern.
 */
#pragma once

#include "rules/rules.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/** Adds the text's rules. */
struct wkl_error *wkl_rules_parse(struct wkl_rules *rules, const struct wkl_rule_text *text);

/**
 * Chooses the cheapest test for the condition's `pattern`, which stands at @p place, and numbers
 * its groups after the rule's earlier ones. Sets the bits of the slots that it fills in @p slots.
 */
struct wkl_error *wkl_pattern_compile(struct wkl_rule *rule, struct wkl_condition *condition,
				      struct wkl_rule_place place, unsigned *slots);
