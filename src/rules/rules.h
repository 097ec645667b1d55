/**
 * @file
 * The user's rules, parsed. They say nothing of any trace until a matcher binds them to one.
 * docs/rules.md has the language.
 */
#pragma once

#include "base/error.h"
#include "rules/value.h"

#define WKL_MAX_RULES 60
/** \1 to \9. Slot 0 is not used. */
#define WKL_CAPTURE_SLOTS 10

/** Graph files hold these numbers. */
enum wkl_rule_kind {
	WKL_RULE_LAYER,
	/** Paths follow it. */
	WKL_RULE_CAUSE,
	WKL_RULE_SPAN,
	/** Stands for all B| and E| markers; a match's label is its span's name. */
	WKL_RULE_MARKERS,
	/** The spans of requests on TCP connections, likewise labelled with their names. */
	WKL_RULE_REQUESTS,
	/**
	 * Their messages, labelled with the client's address. A request's comes right after its
	 * span, and the next with that label is the reply.
	 */
	WKL_RULE_MESSAGES,
};

/** A file, or the text of --rule, as valid UTF-8. */
struct wkl_rule_text {
	char *name, *bytes;
};

struct wkl_rule_place {
	const struct wkl_rule_text *text;
	const char *at;
};

/** A name, and where it was written. */
struct wkl_rule_word {
	char *name;
	struct wkl_rule_place place;
};

enum wkl_test {
	/** `(.*)`, `.*` or `\1` */
	WKL_TEST_ANY,
	WKL_TEST_LITERAL,
	WKL_TEST_PATTERN,
	WKL_TEST_LESS,
	WKL_TEST_GREATER,
};

struct wkl_condition {
	struct wkl_rule_word field;
	/** As written, for messages. */
	char *spelling;
	enum wkl_test test;
	bool negated;
	/** The value of a literal or a bound, which points into `pattern`. */
	struct wkl_rule_value literal;
	char *pattern;
	/** A pcre2_code. */
	void *code;
	/** The slot that each group fills, or that the whole value does for WKL_TEST_ANY. */
	uint8_t slots[2 * WKL_CAPTURE_SLOTS];
	uint8_t group_count;
};

enum wkl_rule_object_kind {
	WKL_RULE_OBJECT_TASK,
	WKL_RULE_OBJECT_CPU,
	WKL_RULE_OBJECT_OTHER,
};

/** One end of a rule's edges: an event, and the object that it stands for. */
struct wkl_rule_side {
	struct wkl_rule_word event;
	WKL_ARRAY(struct wkl_condition) conditions;
	enum wkl_rule_object_kind object_kind;
	/** The word for another kind of object. */
	char *object_word;
	/** Says which object it is. With no name, it is the event's own thread or CPU. */
	struct wkl_rule_word object_field;
};

enum {
	WKL_FROM,
	WKL_TO
};

struct wkl_rule {
	struct wkl_rule_word title;
	enum wkl_rule_kind kind;
	/** It joins two events. Otherwise both ends are the first side's event. */
	bool is_pair;
	/** A new first event replaces a waiting one; and it waits on after a match. */
	bool latest, many;
	/** Both events must be of one host. */
	bool local;
	struct wkl_rule_side sides[2];
	/** Bits by slot: what the first event captures, and what of that the second must equal. */
	unsigned first_slots, key_slots;
	unsigned capture_count;
	/** The longest time between the two events. */
	int64_t within;
	/** With \1 to \9 for captures; NULL for none. */
	char *label;
	unsigned label_slots;
};

struct wkl_rules {
	WKL_ARRAY(struct wkl_rule) list;
	/** Of struct wkl_rule_text. */
	GPtrArray *texts;
};

/** @p paths has a file's name on each line, and @p text has rules. Either may be NULL. */
struct wkl_error *wkl_rules_load(const char *paths, const char *text, struct wkl_rules **rules);
void wkl_rules_free(struct wkl_rules *rules);
WKL_DEFINE_AUTO(wkl_rules)

/** A new string that differs whenever the rules, or what messages call their files, do. */
char *wkl_rules_digest(const struct wkl_rules *rules);

/** An error that starts with the place, and carries its line for a caret. */
struct wkl_error *wkl_rule_error(struct wkl_rule_place place, const char *format, ...)
	G_GNUC_PRINTF(2, 3) __attribute__((returns_nonnull));

/** Finds the known name that is most like a wrong one. Set `wrong`, and zero the rest. */
struct wkl_nearest {
	const char *wrong, *name;
	size_t distance;
};

/** @p name must outlive @p nearest. */
void wkl_nearest_offer(struct wkl_nearest *nearest, const char *name);
/** "; did you mean 'NAME'?" if a name is close, and otherwise "". A new string. */
char *wkl_nearest_words(const struct wkl_nearest *nearest);
