#include "commands/tasks/tasks.h"

static struct wkl_error *add_rename(struct wkl_tasks_look *look, const char *item)
{
	g_auto(GStrv) parts = g_strsplit(item, ":", 2);
	guint64 tid;

	if (!g_ascii_string_to_unsigned(g_strstrip(parts[0]), 10, 0, INT32_MAX, &tid, NULL))
		return wkl_error_usage("--rename-comms-by-tids '%s': give each as TID:NAME", item);

	const struct wkl_text *name = wkl_texts_intern(&look->names, parts[1], SIZE_MAX);

	WKL_TRY_ALLOC(name && wkl_map_put(&look->renamed, tid, name->index + 1));
	return NULL;
}

static struct wkl_error *add_highlight(struct wkl_tasks_look *look, char *item)
{
	// In the order of enum wkl_colour.
	static const char *const names[] = { "grey", "red", "green", "yellow", "blue", "violet" };
	char *colon = strrchr(item, ':');
	enum wkl_colour colour = WKL_COLOUR_RED;

	// A colon before anything but a word is part of a name, as in kworker/0:1.
	if (colon && colon[1] && !colon[1 + strspn(colon + 1, G_CSET_A_2_Z G_CSET_a_2_z)]) {
		size_t place = 0;

		while (place < G_N_ELEMENTS(names) && g_ascii_strcasecmp(names[place], colon + 1))
			place++;
		if (place == G_N_ELEMENTS(names))
			return wkl_error_usage("--highlight-tasks: '%s' is not a colour; choose "
					       "grey, red, green, yellow, blue or violet",
					       colon + 1);
		colour = WKL_COLOUR_GREY + place;
		*colon = '\0';
	}
	wkl_selectors_add(&look->highlighted, item);
	WKL_TRY_ALLOC(wkl_array_append(&look->colours, colour));
	return NULL;
}

struct wkl_error *wkl_tasks_look_init(struct wkl_tasks_look *look, const struct wkl_run *run,
				      const char *renames, const char *highlights)
{
	g_auto(GStrv) renamed = wkl_split_list(renames), highlighted = wkl_split_list(highlights);

	for (char **item = renamed; *item; item++) {
		if (strchr(*item, ':'))
			WKL_TRY(add_rename(look, *item));
		else
			wkl_run_note(run,
				     "--rename-comms-by-tids: '%s' is not TID:NAME, and is skipped",
				     *item);
	}
	for (char **item = highlighted; *item; item++)
		WKL_TRY(add_highlight(look, *item));
	return NULL;
}

void wkl_tasks_look_clear(struct wkl_tasks_look *look)
{
	wkl_map_clear(&look->renamed);
	wkl_texts_clear(&look->names);
	wkl_selectors_clear(&look->highlighted);
	wkl_array_clear(&look->colours);
	wkl_array_clear(&look->answers);
}

/* A name wins over a TID, and a TID over a PID. */
static enum wkl_colour find_colour(const struct wkl_tasks_look *look,
				   const struct wkl_interval *run, const struct wkl_text *name)
{
	enum wkl_colour colour = WKL_COLOUR_NONE;
	int best = 1;

	for (size_t i = 0; i < look->colours.count; i++) {
		const struct wkl_selector *selector = &look->highlighted.list.items[i];
		int rank = selector->id < 0	      ? 0
			   : selector->id == run->tid ? 2
						      : selector->id == run->pid;

		if (wkl_selector_matches_name(selector, name ? name->bytes : NULL))
			rank = 3;
		if (rank >= best) {
			best = rank;
			colour = look->colours.items[i];
		}
	}
	return colour;
}

enum wkl_colour wkl_tasks_look_colour(struct wkl_tasks_look *look, const struct wkl_interval *run,
				      const struct wkl_text *name)
{
	if (!wkl_array_extend(&look->answers, run->thread + 1))
		return find_colour(look, run, name);

	struct wkl_highlight *answer = &look->answers.items[run->thread];

	if (answer->name != name || answer->tid != run->tid || answer->pid != run->pid)
		*answer = (struct wkl_highlight){ .name = name,
						  .tid = run->tid,
						  .pid = run->pid,
						  .colour = find_colour(look, run, name) };
	return answer->colour;
}
