#include "trace/selection.h"

#include "kernel/model.h"

#include <fnmatch.h>
#include <stdatomic.h>

/* The kernel cuts names to this length. */
#define MAX_NAME_LENGTH 15

/* The lists that name a thread, and with --children its descendants. */
enum naming {
	WANTED = 1,
	UNWANTED = 2,
	IN_CONTAINER = 4,
};

struct ancestor {
	/** The rest holds only if this is the ancestry's. */
	uint32_t epoch;
	/** The one that the climb came from. */
	uint32_t child;
	/** enum naming: of itself, and of itself or any above it. */
	uint8_t own, inherited;
};

/* What is known of distant ancestors, so that a long line of them is climbed only once. */
struct wkl_ancestry {
	GMutex lock;
	const void *threads;
	_Atomic uint32_t epoch;
	WKL_ARRAY(struct ancestor) ancestors;
};

GStrv wkl_split_list(const char *list)
{
	g_autoptr(GStrvBuilder) items = g_strv_builder_new();
	g_autoptr(GString) item = g_string_new(NULL);

	for (const char *at = list; at; at = *at ? at + 1 : NULL) {
		if (at[0] == '\\' && at[1] == ',') {
			g_string_append_c(item, *++at);
		} else if (*at && *at != ',') {
			g_string_append_c(item, *at);
		} else if (item->len || !*list) {
			g_strv_builder_add(items, item->str);
			g_string_truncate(item, 0);
		}
	}
	return g_strv_builder_end(items);
}

static int32_t parse_id(const char *text)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(text));
	guint64 id;

	return g_ascii_string_to_unsigned(trimmed, 10, 0, INT32_MAX, &id, NULL) ? (int32_t)id : -1;
}

const char *wkl_skip_host(const char *text, const struct wkl_text *host)
{
	text += strspn(text, " ");
	return host && g_str_has_prefix(text, host->bytes) && text[host->length] == '/'
		       ? text + host->length + 1
		       : NULL;
}

void wkl_selectors_add(struct wkl_selectors *selectors, const char *text)
{
	size_t count = selectors->list.capacity = ++selectors->list.count;

	// They are few, and come from the user.
	selectors->list.items = g_renew(struct wkl_selector, selectors->list.items, count);
	selectors->list.items[count - 1] =
		(struct wkl_selector){ .text = g_strdup(text), .id = parse_id(text) };
}

void wkl_selectors_clear(struct wkl_selectors *selectors)
{
	WKL_FOR_EACH (selector, &selectors->list)
		g_free(selector->text);
	wkl_array_clear(&selectors->list);
}

static bool pattern_matches(const char *pattern, const char *name)
{
	return !strcmp(pattern, name) || !fnmatch(pattern, name, 0) ||
	       (strlen(name) == MAX_NAME_LENGTH && g_str_has_prefix(pattern, name));
}

bool wkl_selector_matches_name(const struct wkl_selector *selector, const char *name)
{
	const char *text = selector->text;

	// People type a space after a comma, but a name can also begin with one.
	return name && (pattern_matches(text, name) ||
			(*text == ' ' && pattern_matches(text + strspn(text, " "), name)));
}

static bool selector_matches(const struct wkl_selector *selector,
			     const struct wkl_identity *identity)
{
	const char *rest = wkl_skip_host(selector->text, identity->host);
	struct wkl_selector own =
		rest ? (struct wkl_selector){ .text = (char *)rest, .id = parse_id(rest) }
		     : *selector;

	return (own.id >= 0 && (own.id == identity->tid || own.id == identity->pid)) ||
	       wkl_selector_matches_name(&own, identity->name) ||
	       (rest && wkl_selector_matches_name(selector, identity->name));
}

static void add_list(struct wkl_selectors *selectors, const char *list)
{
	g_auto(GStrv) items = wkl_split_list(list);

	for (char **item = items; *item; item++)
		wkl_selectors_add(selectors, *item);
}

void wkl_selection_init(struct wkl_selection *selection,
			const struct wkl_selection_options *options)
{
	*selection = (struct wkl_selection){ 0 };
	if (options->children)
		selection->ancestry = g_new0(struct wkl_ancestry, 1);
	add_list(&selection->wanted, options->limit_to_tasks);
	add_list(&selection->unwanted, options->filter_tasks);
	add_list(&selection->cgroups, options->cgroup);
	add_list(&selection->container_pids, options->container_pids);
	selection->active = wkl_selection_is_given(options);
}

void wkl_selection_clear(struct wkl_selection *selection)
{
	wkl_selectors_clear(&selection->wanted);
	wkl_selectors_clear(&selection->unwanted);
	wkl_selectors_clear(&selection->cgroups);
	wkl_selectors_clear(&selection->container_pids);
	if (selection->ancestry)
		wkl_array_clear(&selection->ancestry->ancestors);
	g_clear_pointer(&selection->ancestry, g_free);
}

static bool matches_container_pid(const struct wkl_selector *selector,
				  const struct wkl_identity *identity)
{
	return selector->id >= 0 && selector->id == identity->container_pid;
}

/* A cgroup includes those below it. The path may be given as it is under /sys/fs/cgroup. */
static bool matches_cgroup(const struct wkl_selector *selector, const struct wkl_identity *identity)
{
	static const char mount_point[] = "/sys/fs/cgroup";
	const char *text =
		selector->text +
		(g_str_has_prefix(selector->text, mount_point) ? strlen(mount_point) : 0);
	g_autofree char *pattern = g_canonicalize_filename(text, "/");

	return identity->cgroup &&
	       (!strcmp(pattern, "/") || !fnmatch(pattern, identity->cgroup, FNM_LEADING_DIR) ||
		!fnmatch(pattern, identity->cgroup, FNM_LEADING_DIR | FNM_NOESCAPE));
}

static bool any_matches(const struct wkl_selectors *selectors,
			bool (*matches)(const struct wkl_selector *, const struct wkl_identity *),
			const struct wkl_identity *identity)
{
	bool any = false;

	WKL_FOR_EACH (selector, &selectors->list) {
		uint8_t untried = WKL_SELECTOR_UNTRIED;

		if (any && selector->fate == WKL_SELECTOR_MATCHED)
			continue;
		if (matches(selector, identity)) {
			selector->fate = WKL_SELECTOR_MATCHED;
			any = true;
		} else {
			atomic_compare_exchange_strong(&selector->fate, &untried,
						       WKL_SELECTOR_MISSED);
		}
	}
	return any;
}

void wkl_selectors_list_missed(const struct wkl_selectors *selectors, GPtrArray *texts)
{
	WKL_FOR_EACH (selector, &selectors->list)
		if (selector->fate == WKL_SELECTOR_MISSED)
			g_ptr_array_add(texts, selector->text);
}

GPtrArray *wkl_selection_missed(const struct wkl_selection *selection)
{
	GPtrArray *texts = g_ptr_array_new();

	wkl_selectors_list_missed(&selection->wanted, texts);
	wkl_selectors_list_missed(&selection->unwanted, texts);
	wkl_selectors_list_missed(&selection->cgroups, texts);
	wkl_selectors_list_missed(&selection->container_pids, texts);
	return texts;
}

static unsigned naming_of(const struct wkl_selection *selection,
			  const struct wkl_identity *identity)
{
	return WANTED * any_matches(&selection->wanted, selector_matches, identity) |
	       UNWANTED * any_matches(&selection->unwanted, selector_matches, identity) |
	       IN_CONTAINER *
		       any_matches(&selection->container_pids, matches_container_pid, identity);
}

void wkl_selection_try(const struct wkl_selection *selection, struct wkl_identity identity)
{
	naming_of(selection, &identity);
	any_matches(&selection->cgroups, matches_cgroup, &identity);
}

static struct ancestor *known_ancestor(const struct wkl_ancestry *ancestry, uint32_t thread)
{
	return thread < ancestry->ancestors.count &&
			       ancestry->ancestors.items[thread].epoch == ancestry->epoch
		       ? &ancestry->ancestors.items[thread]
		       : NULL;
}

/* Of all above @p thread. Meeting a known one also ends a circle, which damage can make. */
static unsigned naming_of_distant(const struct wkl_selection *selection, uint32_t thread,
				  struct wkl_lineage lineage)
{
	struct wkl_ancestry *ancestry = selection->ancestry;
	struct wkl_identity identity;
	uint32_t top = 0;

	while ((thread = lineage.parent_of(lineage.threads, thread, &identity)) &&
	       !known_ancestor(ancestry, thread)) {
		// The run ends with an error then, by wkl_failed_allocations().
		if (!wkl_array_extend(&ancestry->ancestors, (size_t)thread + 1))
			return 0;
		ancestry->ancestors.items[thread] =
			(struct ancestor){ .epoch = ancestry->epoch,
					   .child = top,
					   .own = naming_of(selection, &identity) };
		top = thread;
	}

	unsigned naming = thread ? ancestry->ancestors.items[thread].inherited : 0;

	for (; top; top = ancestry->ancestors.items[top].child) {
		naming |= ancestry->ancestors.items[top].own;
		ancestry->ancestors.items[top].inherited = naming;
	}
	return naming;
}

static unsigned naming_of_ancestors(const struct wkl_selection *selection, uint32_t thread,
				    unsigned own, struct wkl_lineage lineage)
{
	struct wkl_ancestry *ancestry = selection->ancestry;
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ancestry->lock);
	const struct ancestor *known = known_ancestor(ancestry, thread);
	struct wkl_identity identity;
	unsigned naming = 0;

	if (ancestry->threads != lineage.threads || (known && known->own != own))
		ancestry->epoch++;
	ancestry->threads = lineage.threads;
	for (int generation = 0; generation < WKL_NEAR_GENERATIONS; generation++) {
		if (!(thread = lineage.parent_of(lineage.threads, thread, &identity)))
			return naming;
		naming |= naming_of(selection, &identity);
	}
	return naming | naming_of_distant(selection, thread, lineage);
}

uint32_t wkl_selection_epoch(const struct wkl_selection *selection)
{
	return selection->ancestry->epoch;
}

bool wkl_selection_accepts(const struct wkl_selection *selection,
			   const struct wkl_identity *identity, uint32_t thread,
			   struct wkl_lineage lineage)
{
	unsigned naming = naming_of(selection, identity);
	bool in_cgroup = any_matches(&selection->cgroups, matches_cgroup, identity);

	if (selection->ancestry)
		naming |= naming_of_ancestors(selection, thread, naming, lineage);
	return (!selection->wanted.list.count || naming & WANTED) &&
	       (!selection->container_pids.list.count || naming & IN_CONTAINER) &&
	       (!selection->cgroups.list.count || in_cgroup) && !(naming & UNWANTED);
}

struct wkl_identity wkl_model_identity(const struct wkl_model *model, uint32_t index)
{
	const struct wkl_thread *thread = &model->threads.items[index];

	return (struct wkl_identity){
		.name = thread->name ? thread->name->bytes : NULL,
		.cgroup = thread->cgroup ? thread->cgroup->bytes : NULL,
		.tid = thread->tid,
		.pid = thread->pid,
		.container_pid = thread->container_pid,
		.host = thread->host_name,
	};
}

static uint32_t model_parent(const void *model, uint32_t thread, struct wkl_identity *identity)
{
	uint32_t parent = ((const struct wkl_model *)model)->threads.items[thread].parent;

	*identity = wkl_model_identity(model, parent);
	return parent;
}

struct wkl_lineage wkl_model_lineage(const struct wkl_model *model)
{
	return (struct wkl_lineage){ .parent_of = model_parent, .threads = model };
}
