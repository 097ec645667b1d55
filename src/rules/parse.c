/* The grammar of rules. A line break is only white space, so a rule may take several lines. */

#include "rules/parse.h"

#include "base/number.h"

#define WORD G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"
#define FIELD_NAME WORD "$."
#define EVENT_NAME WORD ":-"
#define RULE_NAME WORD "-."
#define DEPENDENCY ":dependency"

struct parser {
	const struct wkl_rule_text *text;
	const char *at;
	/** The end of the last token, which is where something is missing. */
	const char *last;
	struct wkl_rule *rule;
};

static struct wkl_rule_place here(const struct parser *parser)
{
	return (struct wkl_rule_place){ parser->text, parser->at };
}

/* Moves past a token, and the space and comments after it. */
static void advance(struct parser *parser, size_t size)
{
	parser->last = parser->at += size;
	while (*(parser->at += strspn(parser->at, " \t\n")) == '#')
		parser->at += strcspn(parser->at, "\n");
}

static bool accept(struct parser *parser, const char *token)
{
	size_t size = strlen(token);

	if (!g_str_has_prefix(parser->at, token) ||
	    (g_ascii_isalpha(token[size - 1]) && strspn(parser->at + size, WORD)))
		return false;
	advance(parser, size);
	return true;
}

static struct wkl_error *expected(const struct parser *parser, const char *what)
{
	struct wkl_rule_place place = here(parser);

	if (!*parser->at || memchr(parser->last, '\n', parser->at - parser->last))
		place.at = parser->last;
	return wkl_rule_error(place, "expected %s", what);
}

static struct wkl_error *expect(struct parser *parser, const char *token)
{
	if (accept(parser, token))
		return NULL;

	g_autofree char *quoted = g_strdup_printf("'%s'", token);

	return expected(parser, quoted);
}

static struct wkl_error *take_word(struct parser *parser, const char *letters, const char *what,
				   struct wkl_rule_word *word)
{
	size_t size = strspn(parser->at, letters);

	if (!size)
		return expected(parser, what);
	g_free(word->name);
	*word = (struct wkl_rule_word){ g_strndup(parser->at, size), here(parser) };
	advance(parser, size);
	return NULL;
}

/* Backslashes stay, for the pattern or the label to read. */
static struct wkl_error *take_quoted(struct parser *parser, char **text)
{
	const char *end = parser->at + 1;

	for (; *end != '"'; end += *end == '\\' && end[1] && end[1] != '\n' ? 2 : 1)
		if (!*end || *end == '\n')
			return wkl_rule_error(here(parser), "this quotation mark is never closed");
	g_free(*text);
	*text = g_strndup(parser->at + 1, end - parser->at - 1);
	advance(parser, end + 1 - parser->at);
	return NULL;
}

/* A bare pattern ends at the first comma or parenthesis that is not its own. */
static size_t bare_pattern_size(const char *start)
{
	const char *at = start, *class = NULL;

	for (size_t depth = 0; *at && *at != '\n'; at++) {
		if (*at == '\\' && at[1] && at[1] != '\n')
			at++;
		else if (class && g_str_has_prefix(at, "[:") &&
			 at[2 + strspn(at + 2, WORD "^")] == ':')
			at += 2 + strspn(at + 2, WORD "^") +
			      (at[3 + strspn(at + 2, WORD "^")] == ']');
		else if (class)
			class = *at == ']' && at > class ? NULL : class;
		else if (*at == '[')
			class = at + 1 + (at[1] == '^');
		else if (*at == '(' || *at == '{')
			depth++;
		else if (depth && (*at == ')' || *at == '}'))
			depth--;
		else if (!depth && (*at == ')' || *at == ','))
			break;
	}
	while (at > start && g_ascii_isspace(at[-1]))
		at--;
	return at - start;
}

static struct wkl_error *take_operator(struct parser *parser, struct wkl_condition *condition)
{
	static const struct {
		const char *token;
		enum wkl_test test;
		bool negated;
	} operators[] = {
		{ "==", WKL_TEST_ANY },	       { "=", WKL_TEST_ANY },
		{ "!=", WKL_TEST_ANY, true },  { "<=", WKL_TEST_GREATER, true },
		{ ">=", WKL_TEST_LESS, true }, { "<", WKL_TEST_LESS },
		{ ">", WKL_TEST_GREATER },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
		if (accept(parser, operators[i].token)) {
			condition->test = operators[i].test;
			condition->negated = operators[i].negated;
			return NULL;
		}
	}
	return expected(parser, "=, !=, <, <=, > or >= after the field's name");
}

static struct wkl_error *take_condition(struct parser *parser, struct wkl_condition *condition,
					unsigned *slots)
{
	const char *start = parser->at;

	WKL_TRY(take_word(parser, FIELD_NAME, "the name of a field", &condition->field));
	WKL_TRY(take_operator(parser, condition));

	struct wkl_rule_place place = here(parser);

	if (*parser->at == '"') {
		place.at++;
		WKL_TRY(take_quoted(parser, &condition->pattern));
	} else {
		size_t size = bare_pattern_size(parser->at);

		if (!size)
			return expected(parser, "a value; (.*) captures any, and \"\" is empty");
		condition->pattern = g_strndup(parser->at, size);
		advance(parser, size);
	}
	condition->spelling = g_strndup(start, parser->last - start);
	if (condition->test == WKL_TEST_ANY)
		return wkl_pattern_compile(parser->rule, condition, place, slots);
	condition->literal = wkl_rule_value_of_text(condition->pattern, strlen(condition->pattern));
	return condition->literal.is_number
		       ? NULL
		       : wkl_rule_error(place, "<, <=, > and >= need a whole number");
}

static struct wkl_error *take_conditions(struct parser *parser, struct wkl_rule_side *side,
					 unsigned *slots)
{
	if (!accept(parser, "("))
		return NULL;
	while (!accept(parser, ")")) {
		WKL_TRY_ALLOC(wkl_array_extend(&side->conditions, side->conditions.count + 1));
		WKL_TRY(take_condition(parser, &side->conditions.items[side->conditions.count - 1],
				       slots));
		if (!accept(parser, ",") && *parser->at != ')')
			return expected(parser, "',' or ')'");
	}
	return NULL;
}

static struct wkl_error *take_event(struct parser *parser, struct wkl_rule_side *side,
				    unsigned *slots)
{
	WKL_TRY(take_word(parser, EVENT_NAME, "the name of an event", &side->event));
	return take_conditions(parser, side, slots);
}

static struct wkl_error *take_object(struct parser *parser, struct wkl_rule_side *side)
{
	struct wkl_rule_word word = { 0 };

	WKL_TRY(take_word(parser, WORD, "an object, such as task, cpu or lock(event.addr)", &word));
	g_free(side->object_word);
	side->object_word = word.name;
	side->object_kind = !g_strcmp0(word.name, "task")  ? WKL_RULE_OBJECT_TASK
			    : !g_strcmp0(word.name, "cpu") ? WKL_RULE_OBJECT_CPU
							   : WKL_RULE_OBJECT_OTHER;
	if (!accept(parser, "("))
		return NULL;
	if (!accept(parser, "event."))
		return expected(parser, "event.FIELD, the field that says which one it is");
	WKL_TRY(take_word(parser, FIELD_NAME, "the name of a field", &side->object_field));
	return expect(parser, ")");
}

/* For a word that is none of @p words, which are separated by spaces. */
static struct wkl_error *unknown_word(const struct parser *parser, const char *words,
				      const char *what)
{
	g_auto(GStrv) known = g_strsplit(words, " ", 0);
	g_autofree char *word = g_strndup(parser->at, strspn(parser->at, WORD));
	struct wkl_nearest nearest = { word };

	if (!*word)
		return expected(parser, what);
	for (char **name = known; *name; name++)
		wkl_nearest_offer(&nearest, *name);

	g_autofree char *advice = wkl_nearest_words(&nearest);

	return wkl_rule_error(here(parser), "expected %s, not '%s'%s", what, word, advice);
}

static struct wkl_error *take_single(struct parser *parser)
{
	struct wkl_rule *rule = parser->rule;
	struct wkl_rule_side *side = &rule->sides[WKL_FROM];

	WKL_TRY(take_event(parser, side, &rule->first_slots));

	char *name = side->event.name, *colon = strrchr(name, ':');

	// With no conditions between them, the event's name has swallowed the next word.
	if (colon && !side->conditions.count && *parser->at != ':') {
		*colon = 0;
		parser->at = side->event.place.at + (colon - name);
	}
	if (!accept(parser, ":"))
		return expected(parser, "'" DEPENDENCY "' after the event");
	if (!accept(parser, "dependency"))
		return unknown_word(parser, "dependency", "'dependency'");
	for (unsigned end = WKL_FROM; end <= WKL_TO; end++) {
		if (!accept(parser, end ? "to" : "from"))
			return unknown_word(parser, end ? "to" : "from", end ? "'to'" : "'from'");
		WKL_TRY(take_object(parser, &rule->sides[end]));
	}
	return NULL;
}

static struct wkl_error *take_pair(struct parser *parser)
{
	struct wkl_rule *rule = parser->rule;
	const struct parser start = *parser;

	rule->is_pair = true;
	WKL_TRY(take_event(parser, &rule->sides[WKL_FROM], &rule->first_slots));
	if (!accept(parser, ".")) {
		if (parser->last[-1] != ')' && strspn(parser->at, WORD))
			return unknown_word(&start, "layer cause span event",
					    "layer, cause, span, event: or EVENT(...).match(...)");
		return expected(parser, "'.match(' and a second event");
	}
	if (!accept(parser, "match"))
		return unknown_word(parser, "match", "'match'");
	WKL_TRY(expect(parser, "("));
	WKL_TRY(take_event(parser, &rule->sides[WKL_TO], &rule->key_slots));
	rule->key_slots &= rule->first_slots;
	return expect(parser, ")");
}

static struct wkl_error *take_within(struct parser *parser)
{
	g_autofree char *text = g_strndup(parser->at, strspn(parser->at, WORD "."));

	if (!wkl_parse_duration(text, &parser->rule->within))
		return expected(parser,
				"a duration with its unit (" WKL_DURATION_UNITS "), such as 1.5ms");
	advance(parser, strlen(text));
	return NULL;
}

static struct wkl_error *take_label(struct parser *parser)
{
	struct wkl_rule *rule = parser->rule;
	const char *start = parser->at + 1;

	if (*parser->at != '"')
		return expected(parser, "the label, in quotation marks");
	WKL_TRY(take_quoted(parser, &rule->label));
	for (const char *at = rule->label; (at = strchr(at, '\\')); at += 2) {
		int slot = g_ascii_digit_value(at[1]);

		if (!slot || slot > (int)rule->capture_count)
			return wkl_rule_error(
				(struct wkl_rule_place){ parser->text, start + (at - rule->label) },
				"\\%d refers to nothing; capture a value with (.*)", slot);
		rule->label_slots |= slot > 0 ? 1U << slot : 0;
	}
	return NULL;
}

/* A keyword is the name of an event, and so starts the next rule, if one of these follows it. */
static bool accept_keyword(struct parser *parser, const char *keyword)
{
	struct parser next = *parser;

	if (!accept(&next, keyword) || (*next.last && strchr("(.:-", *next.last)))
		return false;
	*parser = next;
	return true;
}

static struct wkl_error *take_options(struct parser *parser)
{
	struct wkl_rule *rule = parser->rule;

	for (;;) {
		if (accept_keyword(parser, "label"))
			WKL_TRY(take_label(parser));
		else if (rule->is_pair && accept_keyword(parser, "within"))
			WKL_TRY(take_within(parser));
		else if (rule->is_pair && accept_keyword(parser, "from"))
			WKL_TRY(take_object(parser, &rule->sides[WKL_FROM]));
		else if (rule->is_pair && accept_keyword(parser, "to"))
			WKL_TRY(take_object(parser, &rule->sides[WKL_TO]));
		else if (rule->is_pair && accept_keyword(parser, "latest"))
			rule->latest = true;
		else if (rule->is_pair && accept_keyword(parser, "local"))
			rule->local = true;
		else if (rule->is_pair && accept_keyword(parser, "many"))
			rule->latest = rule->many = true;
		else
			break;
	}
	if (accept(parser, ";") || !*parser->at ||
	    memchr(parser->last, '\n', parser->at - parser->last))
		return NULL;
	return rule->is_pair
		       ? unknown_word(parser, "within latest many local label from to",
				      "within, latest, many, local, label, from, to or a new line")
		       : unknown_word(parser, "label", "label or a new line");
}

static struct wkl_error *take_heading(struct parser *parser)
{
	static const char *const kinds[] = {
		[WKL_RULE_LAYER] = "layer", [WKL_RULE_CAUSE] = "cause", [WKL_RULE_SPAN] = "span"
	};

	for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
		struct parser next = *parser;

		if (!accept(&next, kinds[kind]) || !*next.last || !strchr(" \t:", *next.last) ||
		    (*next.last == ':' && !g_ascii_isspace(next.last[1])))
			continue;
		*parser = next;
		parser->rule->kind = kind;
		if (*parser->at != ':')
			WKL_TRY(take_word(parser, RULE_NAME, "a name", &parser->rule->title));
		return expect(parser, ":");
	}
	return NULL;
}

static bool is_taken(const struct wkl_rules *rules, const char *name)
{
	for (size_t i = 0; i + 1 < rules->list.count; i++)
		if (!g_ascii_strcasecmp(rules->list.items[i].title.name, name))
			return true;
	return false;
}

/* Equal tids, pids and CPU numbers mean nothing from one host to another. */
static bool pairs_by_own_id(const struct wkl_rule *rule)
{
	for (unsigned side = WKL_FROM; side <= WKL_TO; side++)
		WKL_FOR_EACH (condition, &rule->sides[side].conditions)
			if (*condition->field.name == '$' &&
			    strcmp(condition->field.name, "$comm") != 0 &&
			    rule->key_slots >> (condition->slots[0] ?: condition->slots[1]) & 1)
				return true;
	return false;
}

/* Likewise the fields of the scheduler's events, such as prev_pid. */
static bool is_scheduler_event(const char *name)
{
	const char *colon = strrchr(name, ':');

	return g_str_has_prefix(colon ? colon + 1 : name, "sched_");
}

/* A rule with no name goes by its first event's. One with no label is labelled by its key. */
static struct wkl_error *complete(const struct wkl_rules *rules, struct wkl_rule *rule)
{
	const struct wkl_rule_word *event = &rule->sides[WKL_FROM].event;
	const char *colon = strrchr(event->name, ':'), *base = colon ? colon + 1 : event->name;

	if (rule->title.name && is_taken(rules, rule->title.name))
		return wkl_rule_error(rule->title.place, "an earlier rule is named '%s' too",
				      rule->title.name);
	if (!rule->title.name)
		rule->title = (struct wkl_rule_word){ g_strdup(base), event->place };
	for (unsigned number = 2; is_taken(rules, rule->title.name); number++) {
		g_free(rule->title.name);
		rule->title.name = g_strdup_printf("%s-%u", base, number);
	}
	if (rule->kind == WKL_RULE_CAUSE && rule->sides[WKL_TO].object_kind != WKL_RULE_OBJECT_TASK)
		return wkl_rule_error(rule->title.place, "a cause must lead to a task");
	if (rule->kind == WKL_RULE_SPAN && !rule->is_pair)
		return wkl_rule_error(rule->title.place,
				      "a span needs two events: FIRST(...).match(LAST(...))");
	rule->local |=
		pairs_by_own_id(rule) || (rule->is_pair && is_scheduler_event(event->name) &&
					  is_scheduler_event(rule->sides[WKL_TO].event.name));
	if (rule->label || !rule->key_slots)
		return NULL;

	GString *label = g_string_new(NULL);

	for (unsigned slot = 1; slot < WKL_CAPTURE_SLOTS; slot++)
		if (rule->key_slots >> slot & 1)
			g_string_append_printf(label, "%s\\%u", label->len ? " " : "", slot);
	rule->label = g_string_free(label, FALSE);
	rule->label_slots = rule->key_slots;
	return NULL;
}

struct wkl_error *wkl_rules_parse(struct wkl_rules *rules, const struct wkl_rule_text *text)
{
	struct parser parser = { text, text->bytes };

	for (advance(&parser, 0); *parser.at;) {
		if (rules->list.count == WKL_MAX_RULES)
			return wkl_rule_error(here(&parser), "there can be at most %d rules",
					      WKL_MAX_RULES);
		WKL_TRY_ALLOC(parser.rule = wkl_array_push(&rules->list));
		*parser.rule = (struct wkl_rule){ .within = INT64_MAX };
		parser.last = parser.at;
		WKL_TRY(take_heading(&parser));

		struct parser next = parser;

		if (accept(&next, "event") && accept(&next, ":")) {
			parser = next;
			WKL_TRY(take_single(&parser));
		} else {
			WKL_TRY(take_pair(&parser));
		}
		WKL_TRY(take_options(&parser));
		WKL_TRY(complete(rules, parser.rule));
	}
	return NULL;
}
