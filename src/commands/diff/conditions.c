/* --fail-if */

#include "commands/diff/diff.h"

#define EXAMPLES "'p99_ns>+50%', 'max_ns>+2ms' or 'max_ns>10ms'"

struct condition {
	const char *text;
	size_t measure_length;
	bool above, or_equal, is_duration;
	enum {
		OF_LEVEL,
		OF_CHANGE,
		OF_PERCENT
	} subject;
	double bound;
};

static bool parse_bound(const char *text, struct condition *condition)
{
	bool is_signed = *text == '+' || *text == '-';
	const char *digits = text + is_signed;
	char *unit;
	int64_t duration;

	if (!g_ascii_isdigit(*digits))
		return false;
	condition->bound = g_ascii_strtod(digits, &unit);
	condition->subject = *unit == '%' ? OF_PERCENT : is_signed ? OF_CHANGE : OF_LEVEL;
	condition->is_duration = *unit && !g_str_equal(unit, "%");
	if (condition->is_duration && !wkl_parse_duration(digits, &duration))
		return false;
	if (condition->is_duration)
		condition->bound = (double)duration;
	if (*text == '-')
		condition->bound = -condition->bound;
	return isfinite(condition->bound);
}

static struct wkl_error *parse_condition(const char *text, struct condition *condition)
{
	size_t length = strcspn(text, "<>");
	const char *sign = text + length;

	while (length && text[length - 1] == ' ')
		length--;
	*condition = (struct condition){ text, length, *sign == '>', *sign && sign[1] == '=' };

	g_autofree char *bound =
		*sign ? g_strstrip(g_strdup(sign + 1 + condition->or_equal)) : NULL;

	if (!length || !bound || !parse_bound(bound, condition))
		return wkl_error_usage("--fail-if '%s': write it as %s, in quotes; a duration's "
				       "unit is " WKL_DURATION_UNITS,
				       text, EXAMPLES);
	return NULL;
}

static char **split_conditions(const char *conditions)
{
	return g_strsplit(conditions && !*conditions ? " " : conditions ?: "", "\n", 0);
}

struct wkl_error *wkl_diff_check_conditions(const char *conditions)
{
	g_auto(GStrv) texts = split_conditions(conditions);
	struct condition condition;

	for (char **text = texts; *text; text++)
		WKL_TRY(parse_condition(g_strstrip(*text), &condition));
	return NULL;
}

static char fold(char letter)
{
	return letter == ' ' ? '_' : g_ascii_tolower(letter);
}

/** `_ns` may be left out, and so may the event after a metric, and an event's modifiers. */
static bool is_about(const struct condition *condition, const char *measure)
{
	for (size_t i = 0; i < condition->measure_length; i++)
		if (fold(condition->text[i]) != fold(measure[i]))
			return false;

	const char *rest = measure + condition->measure_length;

	return !*rest || g_str_equal(rest, "_ns") || g_str_has_prefix(rest, " (") ||
	       (*rest == ':' && !rest[1 + strspn(rest + 1, "ukh")]);
}

/** A level is what the new input shows, whatever its length. NAN if there is nothing to test. */
static double tested_value(const struct condition *condition, const struct wkl_change *change,
			   struct wkl_comparison numbers)
{
	if (condition->subject == OF_LEVEL)
		return change->values[WKL_NEW];
	return condition->subject == OF_CHANGE ? numbers.change : numbers.percent;
}

static bool is_met(const struct condition *condition, double value)
{
	return (condition->above ? value > condition->bound : value < condition->bound) ||
	       (condition->or_equal && value == condition->bound);
}

/** A level is no change, and a condition's own bound says how small a change still matters. */
static bool is_excused(const struct wkl_diff_options *options, const struct condition *condition,
		       const struct wkl_change *change)
{
	if (condition->subject == OF_LEVEL || options->count_noise)
		return false;
	return options->ignore_noise ? change->verdict >= WKL_NOISE : change->is_chance;
}

/** The first change that would fail on this basis, with NULL for its name if none would. */
static struct wkl_change find_failure(const struct wkl_diff *diff,
				      const struct condition *condition, enum wkl_basis basis)
{
	WKL_FOR_EACH (change, &diff->changes) {
		if (!is_about(condition, change->measure->bytes))
			continue;

		struct wkl_change trial = *change;
		struct wkl_comparison numbers = wkl_diff_judge(diff, basis, &trial);

		if (is_met(condition, tested_value(condition, &trial, numbers)) &&
		    !is_excused(diff->options, condition, &trial))
			return trial;
	}
	return (struct wkl_change){ 0 };
}

static struct wkl_error *refuse_measure(const struct wkl_diff *diff,
					const struct condition *condition)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) known = g_string_new(NULL);

	if (!diff->options->span && g_str_has_prefix(condition->text, "span_"))
		return wkl_error_usage(
			"--fail-if '%s': name the spans with --span; 'wakeline spans' "
			"lists them",
			condition->text);
	WKL_FOR_EACH (change, &diff->changes)
		if (g_hash_table_add(seen, (void *)change->measure))
			g_string_append_printf(known, "%s%s", known->len ? ", " : "",
					       change->measure->bytes);
	return wkl_error_usage("--fail-if '%s': these inputs have no such measure; they have %s",
			       condition->text, known->str);
}

static void describe_failure(GString *words, const struct wkl_diff *diff, enum wkl_basis basis,
			     const struct condition *condition, const struct wkl_change *first,
			     size_t count)
{
	struct wkl_comparison numbers = wkl_diff_compare(diff, basis, first);

	g_string_append_printf(words, "%s'%s' is met by %s", words->len ? "; " : "",
			       condition->text,
			       first->name->length ? first->name->bytes : "the whole");
	if (condition->subject == OF_LEVEL)
		g_string_append_printf(words, " (%s)",
				       wkl_change_words(first, first->values[WKL_NEW]).text);
	else
		g_string_append_printf(words, " (from %s to %s%s)",
				       wkl_change_words(first, numbers.base).text,
				       wkl_change_words(first, numbers.scaled).text,
				       first->is_chance ? ", which may be noise" : "");
	if (count > 1)
		g_string_append_printf(words, " and %zu more", count - 1);
}

/** A thread that no longer runs, or has a new name, would pass unseen. */
static void note_untested(const struct wkl_diff *diff, const struct condition *condition,
			  const struct wkl_change *first, size_t count)
{
	g_autofree char *more = g_strdup_printf(" and %zu more", count - 1);

	wkl_run_note(diff->run, "'%s' was not tested on %s%s, for which %s has no such measure",
		     condition->text, first->name->bytes, count > 1 ? more : "",
		     diff->inputs[WKL_NEW].name);
}

static void note_excused(const struct wkl_diff *diff, const struct condition *condition,
			 const struct wkl_change *first, size_t count)
{
	g_autoptr(GString) words = g_string_new(NULL);

	describe_failure(words, diff, wkl_diff_basis(diff), condition, first, count);
	wkl_run_note(diff->run,
		     "%s, but noise fails no condition; a longer recording can tell more",
		     words->str);
}

static struct wkl_error *apply(struct wkl_diff *diff, const struct condition *condition,
			       GString *words)
{
	const struct wkl_change *first = NULL, *first_gone = NULL, *first_excused = NULL;
	size_t found = 0, tested = 0, failed = 0, gone = 0, excused = 0;

	WKL_FOR_EACH (change, &diff->changes) {
		if (!is_about(condition, change->measure->bytes))
			continue;
		if (condition->is_duration && !wkl_change_is_duration(change))
			return wkl_error_usage("--fail-if '%s': %s takes a plain number, or a "
					       "percentage",
					       condition->text, change->measure->bytes);

		double value = tested_value(condition, change,
					    wkl_diff_compare(diff, wkl_diff_basis(diff), change));

		found++;
		tested += !isnan(value);
		if (change->verdict == WKL_ONLY_OLD && !gone++)
			first_gone = change;
		if (!is_met(condition, value))
			continue;
		if (is_excused(diff->options, condition, change)) {
			first_excused = first_excused ?: change;
			excused++;
			continue;
		}
		change->fails = true;
		first = first ?: change;
		failed++;
	}
	if (!found)
		return refuse_measure(diff, condition);
	// A check that cannot fail must not pass.
	if (!tested)
		return wkl_error_new("--fail-if '%s' has nothing to test: no name has that measure "
				     "in both %s and %s",
				     condition->text, diff->inputs[WKL_OLD].name,
				     diff->inputs[WKL_NEW].name);
	if (first_gone)
		note_untested(diff, condition, first_gone, gone);
	if (first)
		describe_failure(words, diff, wkl_diff_basis(diff), condition, first, failed);
	else if (first_excused)
		note_excused(diff, condition, first_excused, excused);
	return NULL;
}

/** Refuses to guess whether the traces hold the same work or the same time, if that decides. */
static struct wkl_error *check_basis(const struct wkl_diff *diff, char **texts)
{
	static const enum wkl_basis bases[] = { WKL_BASIS_TOTALS, WKL_BASIS_SCALED,
						WKL_BASIS_GUESSED };
	g_autoptr(GString) words = g_string_new(NULL);
	size_t failing = 0;

	if (wkl_diff_basis(diff) != WKL_BASIS_GUESSED)
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(bases); i++) {
		struct wkl_change first = { 0 };
		struct condition condition;

		for (char **text = texts; *text && !first.name; text++) {
			WKL_TRY(parse_condition(g_strstrip(*text), &condition));
			first = find_failure(diff, &condition, bases[i]);
		}
		if (!first.name || failing++)
			continue;
		describe_failure(words, diff, bases[i], &condition, &first, 1);
		g_string_append(words, bases[i] == WKL_BASIS_TOTALS ? " as the totals stand"
								    : " once they are scaled");
	}
	if (!failing || failing == G_N_ELEMENTS(bases))
		return NULL;
	return wkl_error_usage(
		"the traces last %s and %s, and the verdict depends on why: %s. Give "
		"--totals if both hold the same work, or --scaled if they hold "
		"steady work for a set time",
		wkl_duration_words(diff->inputs[WKL_OLD].extent.length).text,
		wkl_duration_words(diff->inputs[WKL_NEW].extent.length).text, words->str);
}

/** What the new trace lacks goes untested. An id, though, may be there for the old trace alone. */
static struct wkl_error *check_selectors(const struct wkl_diff *diff)
{
	const struct wkl_diff_input *old = &diff->inputs[WKL_OLD], *new = &diff->inputs[WKL_NEW];

	for (guint i = 0; new->unmatched &&i < new->unmatched->len; i++) {
		const char *text = new->unmatched->pdata[i];
		bool in_neither =
			g_ptr_array_find_with_equal_func(old->unmatched, text, g_str_equal, NULL);

		if (in_neither || text[strspn(text, " 0123456789")])
			return wkl_error_new("--fail-if cannot test '%s': it matches no task in %s",
					     text, in_neither ? "either trace" : new->name);
	}
	return NULL;
}

struct wkl_error *wkl_diff_apply_conditions(struct wkl_diff *diff, struct wkl_error **failure)
{
	g_auto(GStrv) texts = split_conditions(diff->options->conditions);
	g_autoptr(GString) words = g_string_new(NULL);
	struct condition condition;

	if (*texts)
		WKL_TRY(check_selectors(diff));
	for (char **text = texts; *text; text++)
		WKL_TRY(parse_condition(g_strstrip(*text), &condition)
				?: apply(diff, &condition, words));
	WKL_TRY(check_basis(diff, texts));
	if (words->len) {
		*failure = wkl_error_new("%s", words->str);
		(*failure)->kind = WKL_ERROR_THRESHOLD;
	}
	return NULL;
}
