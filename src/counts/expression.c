#include "counts/expression.h"

#include <math.h>
#include <string.h>

#define MAX_LENGTH 1000
#define MAX_NESTING 32
/* A level of nesting holds at most an argument, a sum and a product. */
#define STACK_SIZE (3 * (MAX_NESTING + 2))
#define NAME_SIZE 128
#define WORD_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.:"
#define NAMES_LISTED 12

/* The others are their own signs. */
enum operation {
	NUMBER,
	EVENT,
	ELAPSED,
	NEGATE,
	MINIMUM,
	MAXIMUM,
};

struct step {
	int operation, counter;
	/** For an event, its scale. */
	double number;
	char name[NAME_SIZE];
};

struct wkl_expression {
	size_t count;
	/** In postfix order. */
	struct step steps[];
};

struct parser {
	const char *definition, *next;
	const struct wkl_counter *counters;
	size_t counter_count;
	GArray *steps;
	int nesting;
};

static struct wkl_error *mistake(const struct parser *parser, const char *what)
{
	struct wkl_error *error = wkl_error_usage("--metric: %s", what);

	error->excerpt = g_strdup(parser->definition);
	error->caret = parser->next - parser->definition;
	return error;
}

static char peek(struct parser *parser)
{
	while (g_ascii_isspace(*parser->next))
		parser->next++;
	return *parser->next;
}

static struct wkl_error *expect(struct parser *parser, char sign)
{
	if (peek(parser) != sign)
		return mistake(parser, sign == ')' ? "')' is missing" : "',' is missing");
	parser->next++;
	return NULL;
}

static struct wkl_error *emit(struct parser *parser, struct step step)
{
	g_array_append_val(parser->steps, step);
	return NULL;
}

static bool is_counted(const struct parser *parser, const char *name)
{
	for (size_t i = 0; i < parser->counter_count; i++)
		if (wkl_counter_is_called(&parser->counters[i], name))
			return true;
	return false;
}

static struct wkl_error *unknown_event(const struct parser *parser, const char *name)
{
	g_autoptr(GString) what = g_string_new(NULL);

	g_string_printf(what, "no event is called '%s'; there are", name);
	for (size_t i = 0; i < MIN(parser->counter_count, NAMES_LISTED); i++)
		g_string_append_printf(what, "%s %s", i ? "," : "", parser->counters[i].name);
	if (parser->counter_count > NAMES_LISTED)
		g_string_append(what, " and more");
	return mistake(parser, what->str);
}

static struct wkl_error *parse_quoted_event(struct parser *parser)
{
	struct step step = { EVENT };
	const char *end = strchr(parser->next + 1, *parser->next);

	if (!end)
		return mistake(parser, "this quote is not closed");
	g_strlcpy(step.name, parser->next + 1, MIN(end - parser->next, NAME_SIZE));
	if (!is_counted(parser, step.name))
		return unknown_event(parser, step.name);
	parser->next = end + 1;
	return emit(parser, step);
}

/* The longest name wins, so `cycles-t` is an event and `cycles-instructions` a difference. */
static struct wkl_error *parse_event(struct parser *parser)
{
	struct step step = { EVENT };
	const char *text = parser->next;

	for (size_t length = MIN(strspn(text, WORD_CHARACTERS "-/=,"), NAME_SIZE - 1); length;
	     length--) {
		if (text[length] && strchr(WORD_CHARACTERS, text[length]))
			continue;
		g_strlcpy(step.name, text, length + 1);
		if (!strcmp(step.name, "elapsed") || !strcmp(step.name, "duration_time"))
			step.operation = ELAPSED;
		else if (!is_counted(parser, step.name))
			continue;
		parser->next += length;
		return emit(parser, step);
	}
	g_strlcpy(step.name, text, MIN(strspn(text, WORD_CHARACTERS "-") + 1, NAME_SIZE));
	return unknown_event(parser, step.name);
}

static struct wkl_error *parse_sum(struct parser *parser);
static struct wkl_error *parse_operand(struct parser *parser);

static struct wkl_error *parse_extreme(struct parser *parser, enum operation operation)
{
	parser->next += strlen("min(");
	WKL_TRY(parse_sum(parser));
	WKL_TRY(expect(parser, ','));
	WKL_TRY(parse_sum(parser));
	WKL_TRY(expect(parser, ')'));
	return emit(parser, (struct step){ operation });
}

static struct wkl_error *parse_by_first_sign(struct parser *parser)
{
	char first = peek(parser);

	if (first == '(' || first == '-') {
		parser->next++;
		if (first == '(')
			return parse_sum(parser) ?: expect(parser, ')');
		return parse_operand(parser) ?: emit(parser, (struct step){ NEGATE });
	}
	if (g_str_has_prefix(parser->next, "min(") || g_str_has_prefix(parser->next, "max("))
		return parse_extreme(parser, parser->next[1] == 'i' ? MINIMUM : MAXIMUM);
	if (first == '"' || first == '\'')
		return parse_quoted_event(parser);
	if (g_ascii_isalpha(first) || first == '_')
		return parse_event(parser);

	char *end;
	double number = g_ascii_strtod(parser->next, &end);

	if (end == parser->next || !isfinite(number))
		return mistake(parser, "an event, a number or '(' must come here");
	parser->next = end;
	return emit(parser, (struct step){ NUMBER, .number = number });
}

static struct wkl_error *parse_operand(struct parser *parser)
{
	if (parser->nesting++ > MAX_NESTING)
		return mistake(parser, "it nests deeper than " G_STRINGIFY(MAX_NESTING) " levels");
	WKL_TRY(parse_by_first_sign(parser));
	parser->nesting--;
	return NULL;
}

static struct wkl_error *parse_chain(struct parser *parser, const char *signs,
				     struct wkl_error *(*parse_part)(struct parser *))
{
	WKL_TRY(parse_part(parser));
	for (char sign; (sign = peek(parser)) && strchr(signs, sign);) {
		parser->next++;
		WKL_TRY(parse_part(parser));
		emit(parser, (struct step){ sign });
	}
	return NULL;
}

static struct wkl_error *parse_product(struct parser *parser)
{
	return parse_chain(parser, "*/", parse_operand);
}

static struct wkl_error *parse_sum(struct parser *parser)
{
	return parse_chain(parser, "+-", parse_product);
}

static struct wkl_expression *new_expression(const void *steps, size_t count)
{
	struct wkl_expression *expression =
		g_malloc(sizeof(*expression) + count * sizeof(struct step));

	expression->count = count;
	memcpy(expression->steps, steps, count * sizeof(struct step));
	return expression;
}

struct wkl_error *wkl_expression_parse(const char *definition, size_t start,
				       const struct wkl_counter *counters, size_t count,
				       struct wkl_expression **expression)
{
	g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(struct step));
	struct parser parser = { definition, definition + start, counters, count, steps };

	if (strlen(definition) > MAX_LENGTH)
		return wkl_error_usage("--metric: it is longer than %d characters, the limit",
				       MAX_LENGTH);
	WKL_TRY(parse_sum(&parser));
	if (peek(&parser))
		return mistake(&parser, "one of + - * / must come here");
	*expression = new_expression(steps->data, steps->len);
	return NULL;
}

/* A name that is written in full may cross PMUs and modifiers: the user has asked for just that. */
static int find_partner(const struct wkl_counter *counters, size_t count,
			const struct wkl_counter *own, bool own_in_full, const char *name)
{
	const int in_full = 8;
	int best = -1, best_score = 0;

	for (size_t i = 0; i < count; i++) {
		const struct wkl_counter *other = &counters[i];
		int score = wkl_counter_affinity(own, other);

		if ((own_in_full || strpbrk(name, ":/")) && !strcmp(other->name, name) &&
		    !g_strcmp0(own->cgroup, other->cgroup))
			score += in_full;
		if (score > best_score && wkl_counter_is_called(other, name)) {
			best = (int)i;
			best_score = score;
		}
	}
	return best;
}

struct wkl_expression *wkl_expression_bind(const struct wkl_expression *expression,
					   const struct wkl_counter *counters, size_t count,
					   size_t own)
{
	const char *first = NULL;

	for (size_t i = expression->count; i--;)
		if (expression->steps[i].operation == EVENT)
			first = expression->steps[i].name;
	if (first ? !wkl_counter_is_called(&counters[own], first) : own != 0)
		return NULL;

	struct wkl_expression *copy = new_expression(expression->steps, expression->count);

	for (struct step *step = copy->steps; first && step < copy->steps + copy->count; step++) {
		if (step->operation != EVENT)
			continue;
		step->counter =
			!strcmp(step->name, first)
				? (int)own
				: find_partner(counters, count, &counters[own],
					       !strcmp(counters[own].name, first), step->name);
		step->number = step->counter < 0 ? NAN : counters[step->counter].scale;
	}
	return copy;
}

static double combine(int operation, double left, double right)
{
	switch (operation) {
	case '+':
		return left + right;
	case '-':
		return left - right;
	case '*':
		return left * right;
	case '/':
		return right ? left / right : NAN;
	default:
		return operation == MINIMUM ? MIN(left, right) : MAX(left, right);
	}
}

double wkl_expression_value(const struct wkl_expression *expression, const double *counts,
			    double elapsed_ns)
{
	double stack[STACK_SIZE] = { 0 }, *top = stack;

	for (size_t i = 0; i < expression->count; i++) {
		const struct step *step = &expression->steps[i];

		if (step->operation == NUMBER) {
			*++top = step->number;
		} else if (step->operation == EVENT) {
			*++top = step->counter < 0 ? NAN : counts[step->counter] * step->number;
		} else if (step->operation == ELAPSED) {
			*++top = elapsed_ns / 1e9;
		} else if (step->operation == NEGATE) {
			*top = -*top;
		} else if (top > stack) {
			top--;
			*top = combine(step->operation, top[0], top[1]);
		}
		if (!isfinite(*top))
			return NAN;
	}
	return *top;
}
