/**
 * @file
 * Which of a model's threads the selection accepts: after a pass, or remembered from event to
 * event.
 */
#pragma once

#include "analysis/thread_groups.h"
#include "report/report.h"

/**
 * Chooses by the threads' last names, so that a whole life is in or out, with a note if none is.
 * @p living_only leaves out those that the trace only mentions.
 */
struct wkl_error *wkl_run_choose_threads(const struct wkl_run *run, const struct wkl_model *model,
					 bool living_only, struct wkl_chosen *chosen);

struct wkl_choice {
	/* What the answer was based on; a tid of 0 means that there is no answer yet. */
	const struct wkl_text *name, *cgroup;
	int32_t tid, pid, container_pid;
	uint32_t ancestors;
	bool accepted;
};

/** Set `selection`, and zero the rest. */
struct wkl_choices {
	const struct wkl_selection *selection;
	WKL_ARRAY(struct wkl_choice) threads;
	bool failed;
};

/** For a thread under a name and ids that need not be its latest. */
bool wkl_choices_accept(struct wkl_choices *choices, const struct wkl_model *model, uint32_t thread,
			const struct wkl_text *name, int32_t tid, int32_t pid);
bool wkl_choices_accept_thread(struct wkl_choices *choices, const struct wkl_model *model,
			       uint32_t thread);
void wkl_choices_clear(struct wkl_choices *choices);
