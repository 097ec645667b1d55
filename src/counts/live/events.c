#include "counts/live/events.h"

#include <errno.h>
#include <unistd.h>

#include "base/runs.h"

#define MODIFIERS "ukhIGHpPSDWe"
#define MOST_PRECISE 3

/** One event of the list, cut up: HEAD[/TERMS/][:MODIFIERS]. */
struct spelling {
	char *head, *terms, *modifiers;
};

static void clear_spelling(struct spelling *spelling)
{
	g_free(spelling->head);
	g_free(spelling->terms);
	g_free(spelling->modifiers);
}

static void clear_event(void *data)
{
	struct wkl_live_event *event = data;

	g_free(event->name);
	g_free(event->unit);
}

void wkl_live_events_clear(struct wkl_live_events *events)
{
	g_clear_pointer(&events->list, g_array_unref);
	g_clear_pointer(&events->pmus, g_ptr_array_unref);
}

static size_t count_events(struct wkl_live_events *events)
{
	if (!events->list) {
		events->list = g_array_new(FALSE, FALSE, sizeof(struct wkl_live_event));
		g_array_set_clear_func(events->list, clear_event);
	}
	return events->list->len;
}

static const GPtrArray *pmus_of(struct wkl_live_events *events)
{
	if (!events->pmus)
		events->pmus = wkl_pmus_load();
	return events->pmus;
}

/** Adds a copy of @p model, and takes @p name. The result is valid until the next is added. */
static struct wkl_live_event *add_event(struct wkl_live_events *events,
					const struct wkl_live_event *model, char *name)
{
	struct wkl_live_event event = *model;
	size_t place = count_events(events);

	event.name = name;
	event.unit = g_strdup(model->unit);
	event.scale = model->scale ?: 1;
	g_array_append_val(events->list, event);
	return wkl_live_event_at(events, place);
}

static bool are_modifiers(const char *text)
{
	return *text && !text[strspn(text, MODIFIERS)];
}

void wkl_live_event_modify(struct wkl_live_event *event, const char *modifiers)
{
	struct perf_event_attr *attr = &event->attr;

	if (!*modifiers)
		return;
	if (strpbrk(modifiers, "ukh")) {
		attr->exclude_user = !strchr(modifiers, 'u');
		attr->exclude_kernel = !strchr(modifiers, 'k');
		attr->exclude_hv = !strchr(modifiers, 'h');
	}
	if (strpbrk(modifiers, "GH")) {
		attr->exclude_guest = !strchr(modifiers, 'G');
		attr->exclude_host = !strchr(modifiers, 'H');
	}
	attr->exclude_idle |= strchr(modifiers, 'I') != NULL;
	attr->pinned |= strchr(modifiers, 'D') != NULL;
	attr->exclusive |= strchr(modifiers, 'e') != NULL;
	event->weak |= strchr(modifiers, 'W') != NULL;
	for (const char *letter = modifiers; *letter; letter++)
		attr->precise_ip += *letter == 'p' && attr->precise_ip < MOST_PRECISE;
	if (event->renamed)
		return;

	g_autofree char *old = event->name;
	const char *last = strrchr(old, '/') ?: strrchr(old, ':');
	bool joins = last && (!last[1] || are_modifiers(last + 1));

	event->name = g_strconcat(old, joins ? "" : ":", modifiers, NULL);
}

static struct wkl_error *apply_terms(struct wkl_live_event *event, const char *terms,
				     bool from_user);

static struct wkl_error *apply_alias(struct wkl_live_event *event, const char *path)
{
	g_autofree char *terms = wkl_read_line(path, NULL);
	g_autofree char *scale_path = g_strconcat(path, ".scale", NULL);
	g_autofree char *unit_path = g_strconcat(path, ".unit", NULL);
	g_autofree char *snapshot_path = g_strconcat(path, ".snapshot", NULL);
	g_autofree char *scale = wkl_read_line(scale_path, NULL);

	if (!terms)
		return wkl_error_new("cannot read %s", path);
	event->scale = (scale ? g_ascii_strtod(scale, NULL) : 0) ?: 1;
	g_free(event->unit);
	event->unit = wkl_read_line(unit_path, NULL);
	event->snapshot = g_file_test(snapshot_path, G_FILE_TEST_EXISTS);
	return apply_terms(event, terms, false);
}

static bool is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/** Ties a generic or raw event to one kind of core. */
static void tie_to_core(struct wkl_live_event *event, const struct wkl_pmu *pmu)
{
	event->pmu = pmu;
	event->hybrid = true;
	if (is_generic(&event->attr))
		event->attr.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	else
		event->attr.type = pmu->type;
}

/* A word alone: a named event of the PMU, a flag, a generic event or a raw code. */
static struct wkl_error *apply_word(struct wkl_live_event *event, const char *word)
{
	const struct wkl_pmu *pmu = event->pmu;
	g_autofree char *alias = pmu ? wkl_pmu_find_alias(pmu, word) : NULL;
	struct wkl_live_event builtin = { 0 };

	if (alias)
		return apply_alias(event, alias);

	bool is_builtin =
		pmu && !wkl_pmu_has_term(pmu, word) && wkl_live_builtin_name(word, &builtin);

	clear_event(&builtin);
	if (is_builtin && builtin.attr.type == PERF_TYPE_RAW) {
		event->attr.config = builtin.attr.config;
	} else if (is_builtin && is_generic(&builtin.attr) &&
		   (pmu->is_core || pmu->type == PERF_TYPE_RAW)) {
		event->attr.type = builtin.attr.type;
		event->attr.config = builtin.attr.config;
		if (event->hybrid)
			tie_to_core(event, pmu);
	} else {
		return wkl_pmu_set_term(pmu, word, 1, &event->attr);
	}
	return NULL;
}

static struct wkl_error *apply_setting(struct wkl_live_event *event, const char *term,
				       const char *value, bool from_user)
{
	uint64_t number;

	if (g_str_equal(term, "name")) {
		g_free(event->name);
		event->name = g_shell_unquote(value, NULL) ?: g_strdup(value);
		event->renamed = true;
		return *event->name ? NULL : wkl_error_usage("name= needs a name");
	}
	// The first two matter only to sampling. A `?` in sysfs is for the user to fill in.
	if (g_str_equal(term, "period") || g_str_equal(term, "freq") ||
	    (!from_user && g_str_equal(value, "?")))
		return NULL;
	if (wkl_parse_setting(value, &number))
		return wkl_pmu_set_term(event->pmu, term, number, &event->attr);
	if (from_user && g_str_equal(term, "event"))
		return apply_word(event, value);
	return wkl_error_usage("%s takes a number, not '%s'", term, value);
}

/** Words go first, so that a setting overrides what a named event sets. */
static struct wkl_error *apply_terms(struct wkl_live_event *event, const char *terms,
				     bool from_user)
{
	// At the commas outside quotes.
	g_auto(GStrv) list = g_regex_split_simple(",(?=[^']*(?:'[^']*'[^']*)*$)", terms, 0, 0);

	for (char **term = list; *term; term++) {
		if (!*g_strstrip(*term) || strchr(*term, '='))
			continue;
		WKL_TRY(from_user ? apply_word(event, *term)
				  : wkl_pmu_set_term(event->pmu, *term, 1, &event->attr));
	}
	for (char **term = list; *term; term++) {
		char *equals = strchr(*term, '=');

		if (!equals)
			continue;
		*equals = '\0';
		WKL_TRY(apply_setting(event, g_strchomp(*term), g_strchug(equals + 1), from_user));
	}
	return NULL;
}

static bool is_hybrid(struct wkl_live_events *events)
{
	const GPtrArray *pmus = pmus_of(events);
	unsigned kinds = 0;

	for (guint i = 0; i < pmus->len; i++)
		kinds += ((const struct wkl_pmu *)pmus->pdata[i])->is_core;
	return kinds > 1;
}

static char *full_name(const struct spelling *spelling)
{
	return spelling->terms ? g_strdup_printf("%s/%s/", spelling->head, spelling->terms)
			       : g_strdup(spelling->head);
}

/** Adds an event that has its attributes already, once for each kind of core if it needs one. */
static struct wkl_error *add_known(struct wkl_live_events *events,
				   const struct wkl_live_event *model,
				   const struct spelling *spelling)
{
	const char *terms = spelling->terms ?: "";

	if (!(is_generic(&model->attr) || model->attr.type == PERF_TYPE_RAW) || !is_hybrid(events))
		return apply_terms(add_event(events, model, full_name(spelling)), terms, true);

	for (guint i = 0; i < events->pmus->len; i++) {
		const struct wkl_pmu *pmu = events->pmus->pdata[i];

		if (!pmu->is_core)
			continue;

		struct wkl_live_event *event = add_event(
			events, model, g_strdup_printf("%s/%s/", pmu->name, spelling->head));

		tie_to_core(event, pmu);
		WKL_TRY(apply_terms(event, terms, true));
	}
	return NULL;
}

/** Adds the event of each PMU that the head names or, if @p by_alias, that has it as an event. */
static struct wkl_error *add_from_pmus(struct wkl_live_events *events,
				       const struct spelling *spelling, bool by_alias)
{
	const GPtrArray *pmus = pmus_of(events);
	bool hybrid = is_hybrid(events), merges = false;
	g_autofree char *terms =
		g_strjoin(",", by_alias ? spelling->head : "", spelling->terms, NULL);

	for (guint i = 0; i < pmus->len; i++) {
		const struct wkl_pmu *pmu = pmus->pdata[i];
		g_autofree char *alias = by_alias ? wkl_pmu_find_alias(pmu, spelling->head) : NULL;
		bool apart = hybrid && pmu->is_core;

		if (by_alias ? !alias : !wkl_pmu_is_called(pmu, spelling->head))
			continue;

		const struct wkl_live_event model = { .attr.type = pmu->type,
						      .pmu = pmu,
						      .merges = merges && !apart,
						      .hybrid = apart };
		char *name = apart ? g_strdup_printf("%s/%s/", pmu->name, terms + !by_alias)
				   : full_name(spelling);

		WKL_TRY(apply_terms(add_event(events, &model, name), terms, true));
		merges = !apart;
	}
	return NULL;
}

static char *find_tracepoints(void)
{
	char *folder = wkl_sysfs_path("kernel/tracing/events");

	if (access(folder, F_OK) == 0 || errno == EACCES)
		return folder;
	g_free(folder);
	return wkl_sysfs_path("kernel/debug/tracing/events");
}

static struct wkl_error *add_tracepoints(struct wkl_live_events *events,
					 const struct spelling *spelling)
{
	g_auto(GStrv) globs = g_strsplit(spelling->head, ":", 0);

	if (g_strv_length(globs) != 2)
		return NULL;

	g_autofree char *root = find_tracepoints();
	g_autoptr(GPtrArray) systems = wkl_list_folder(root, globs[0]);

	for (char **system = (char **)systems->pdata; *system; system++) {
		g_autofree char *folder = g_build_filename(root, *system, NULL);
		g_autoptr(GPtrArray) names = wkl_list_folder(folder, globs[1]);

		for (char **name = (char **)names->pdata; *name; name++) {
			g_autofree char *file = g_build_filename(*name, "id", NULL);
			g_autofree char *text = wkl_read_line(folder, file);
			uint64_t id;

			if (!text || !wkl_parse_setting(text, &id))
				continue;

			const struct wkl_live_event model = { .attr = { PERF_TYPE_TRACEPOINT,
									.config = id } };

			WKL_TRY(apply_terms(
				add_event(events, &model, g_strjoin(":", *system, *name, NULL)),
				spelling->terms ?: "", true));
		}
	}
	return NULL;
}

static struct wkl_error *refuse_name(const struct spelling *spelling)
{
	g_autofree char *tracepoints = find_tracepoints();
	g_autofree char *pmus = wkl_sysfs_path("bus/event_source/devices");

	if (spelling->terms)
		return wkl_error_usage("there is no such PMU in %s, and no such event", pmus);
	if (strchr(spelling->head, ':') && !strstr(spelling->head, "::") &&
	    access(tracepoints, R_OK) != 0)
		return wkl_error_errno(errno, "a tracepoint needs root and a mounted tracefs: %s",
				       tracepoints);
	return wkl_error_usage("neither the kernel nor libpfm4 knows it; 'perf list' shows the "
			       "events, and the modifiers are " MODIFIERS);
}

/** libpfm4 knows the PMU's type, but not which CPUs it counts on. */
static void find_pmu_by_type(struct wkl_live_events *events, struct wkl_live_event *event)
{
	const GPtrArray *pmus = pmus_of(events);

	for (guint i = 0; i < pmus->len; i++)
		if (((const struct wkl_pmu *)pmus->pdata[i])->type == event->attr.type)
			event->pmu = pmus->pdata[i];
}

static struct wkl_error *add_named(struct wkl_live_events *events, const struct spelling *spelling)
{
	__attribute__((cleanup(clear_event))) struct wkl_live_event model = { 0 };
	size_t before = count_events(events);
	bool found;

	if (wkl_live_builtin_name(spelling->head, &model))
		return add_known(events, &model, spelling);
	if (spelling->terms)
		WKL_TRY(add_from_pmus(events, spelling, false));
	if (count_events(events) == before)
		WKL_TRY(strchr(spelling->head, ':') ? add_tracepoints(events, spelling)
						    : add_from_pmus(events, spelling, true));
	if (count_events(events) > before)
		return NULL;

	WKL_TRY(wkl_live_pfm_name(spelling->head, &model, &found));
	if (!found)
		return refuse_name(spelling);
	find_pmu_by_type(events, &model);
	return apply_terms(add_event(events, &model, full_name(spelling)), spelling->terms ?: "",
			   true);
}

static bool is_breakpoint(const char *text)
{
	return g_str_has_prefix(text, "mem:");
}

static struct wkl_error *cut_up(const char *text, struct spelling *spelling)
{
	const char *open = is_breakpoint(text) ? NULL : strchr(text, '/');
	const char *close = strrchr(text, '/'), *colon = strrchr(text, ':');

	if (open && open == close)
		return wkl_error_usage("its terms need a closing /");
	if (open) {
		spelling->head = g_strndup(text, open - text);
		spelling->terms = g_strndup(open + 1, close - open - 1);
		spelling->modifiers = g_strdup(close + 1 + (close[1] == ':'));
		if (*spelling->modifiers && !are_modifiers(spelling->modifiers))
			return wkl_error_usage("the modifiers are " MODIFIERS);
	} else if (colon && are_modifiers(colon + 1)) {
		spelling->head = g_strndup(text, colon - text);
		spelling->modifiers = g_strdup(colon + 1);
	} else {
		spelling->head = g_strdup(text);
		spelling->modifiers = g_strdup("");
	}
	return *spelling->head ? NULL : wkl_error_usage("a name is missing");
}

/** The length of the event that @p text starts with. Between slashes, a comma is part of it. */
static size_t measure_event(const char *text)
{
	bool in_terms = false, in_quotes = false;
	size_t length = 0;

	for (; text[length] && (in_terms || !strchr(",{}", text[length])); length++) {
		in_quotes ^= text[length] == '\'';
		in_terms ^= text[length] == '/' && !in_quotes && !is_breakpoint(text);
	}
	return length;
}

static struct wkl_error *parse_event(struct wkl_live_events *events, const char **text,
				     const char *group_modifiers)
{
	__attribute__((cleanup(clear_spelling))) struct spelling spelling = { 0 };
	size_t first = count_events(events), length = measure_event(*text);
	g_autofree char *own = g_strstrip(g_strndup(*text, length));
	struct wkl_error *error = cut_up(own, &spelling) ?: add_named(events, &spelling);

	if (error)
		return wkl_error_prefix(error, "event '%s'", own);

	g_autofree char *modifiers = g_strconcat(spelling.modifiers, group_modifiers, NULL);

	for (size_t i = first; i < count_events(events); i++)
		wkl_live_event_modify(wkl_live_event_at(events, i), modifiers);
	*text += length;
	return NULL;
}

/** The kernel keeps a group on one hardware PMU. NULL for an event that can join any group. */
static const struct wkl_pmu *group_key(const struct wkl_live_event *event)
{
	return event->pmu && event->pmu->cpus && (event->hybrid || !event->pmu->is_core)
		       ? event->pmu
		       : NULL;
}

static bool has_earlier_group(const struct wkl_live_event *a, const struct wkl_live_event *b)
{
	const struct wkl_pmu *first = group_key(a), *second = group_key(b);

	return strverscmp(first ? first->name : "", second ? second->name : "") < 0;
}

WKL_DEFINE_RUN_SORT(sort_by_group, struct wkl_live_event, has_earlier_group)

/** Makes the events from @p first on into a group for each PMU among them. */
static struct wkl_error *form_groups(struct wkl_live_events *events, size_t first)
{
	struct wkl_live_event *members = wkl_live_event_at(events, first);
	size_t count = count_events(events) - first;

	WKL_TRY_ALLOC(sort_by_group(members, count));
	for (size_t i = 1; i < count; i++) {
		members[i].follows = group_key(&members[i]) == group_key(&members[i - 1]);
		// The kernel takes these from a leader only.
		members[i].attr.pinned &= !members[i].follows;
		members[i].attr.exclusive &= !members[i].follows;
	}
	return NULL;
}

static struct wkl_error *parse_group(struct wkl_live_events *events, const char **text)
{
	size_t first = count_events(events);
	const char *end = *text;

	do
		end += 1 + measure_event(end + 1);
	while (*end == ',');
	if (*end != '}')
		return wkl_error_usage("the group '%s' needs a closing }, and cannot hold another",
				       *text);
	end += 1 + (end[1] == ':');

	g_autofree char *modifiers = g_strndup(end, strspn(end, MODIFIERS));

	do {
		++*text;
		WKL_TRY(parse_event(events, text, modifiers));
	} while (**text == ',');
	*text = end + strlen(modifiers);
	return form_groups(events, first);
}

struct wkl_error *wkl_live_events_parse(struct wkl_live_events *events, const char *text)
{
	for (const char *rest = text;; rest++) {
		// A group may have a name, which nothing uses.
		const char *brace = rest + measure_event(rest);

		if (*brace == '{')
			rest = brace;
		WKL_TRY(*rest == '{' ? parse_group(events, &rest) : parse_event(events, &rest, ""));
		if (!*rest)
			return NULL;
		if (*rest != ',')
			return wkl_error_usage("unexpected '%s' in the events '%s'", rest, text);
	}
}

struct wkl_error *wkl_live_events_add_defaults(struct wkl_live_events *events, const char *clock,
					       int detail)
{
	static const char *const details[] = {
		"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
		("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
		 "iTLB-load-misses"),
		"L1-dcache-prefetches,L1-dcache-prefetch-misses",
	};

	if (!count_events(events)) {
		WKL_TRY(wkl_live_events_parse(events, clock));
		WKL_TRY(wkl_live_events_parse(
			events, "context-switches,cpu-migrations,page-faults,cycles"));

		size_t stalls = count_events(events);

		WKL_TRY(wkl_live_events_parse(events,
					      "stalled-cycles-frontend,stalled-cycles-backend"));
		for (; stalls < count_events(events); stalls++)
			wkl_live_event_at(events, stalls)->optional = true;
		WKL_TRY(wkl_live_events_parse(events, "instructions,branches,branch-misses"));
	}
	for (int level = 0; level < MIN(detail, (int)G_N_ELEMENTS(details)); level++)
		WKL_TRY(wkl_live_events_parse(events, details[level]));
	return NULL;
}
