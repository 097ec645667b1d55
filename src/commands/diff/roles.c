/* What the threads of each name have to do with the recorded command. */

#include "commands/diff/diff.h"

#include "base/number.h"

/* What starting and stopping add to the time that a command was told to run, besides a tenth. */
#define STARTING_TIME (300 * WKL_MILLISECOND)

/* These two only say how long to record. */
static bool sets_the_time(const struct wkl_thread *command)
{
	return command->name && (g_str_equal(command->name->bytes, "sleep") ||
				 g_str_equal(command->name->bytes, "timeout"));
}

/* Whether an argument, as in `pgbench -T 60` or `wrk -d30s`, is about as long as the trace. */
static bool names_the_length(const struct wkl_source *source)
{
	const char *line = source->facts.command ?: "";
	g_autoptr(GRegex) times =
		g_regex_new("(?: -[a-zA-Z]|[ =])([0-9.]+)(ms|s|m|)(?= |$)", G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	int64_t length = source->end - source->start;

	g_regex_match(times, strstr(line, " -- ") ?: line, 0, &match);
	for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
		g_autofree char *number = g_match_info_fetch(match, 1),
				*unit = g_match_info_fetch(match, 2);
		const char *digits = number;
		int64_t time, scale = g_str_equal(unit, "ms")  ? WKL_MILLISECOND
				      : g_str_equal(unit, "m") ? WKL_MINUTE
							       : WKL_SECOND;

		if (wkl_parse_decimal(&digits, scale, &time) && time && time <= length &&
		    length - time <= time / 10 + STARTING_TIME)
			return true;
	}
	return false;
}

static const struct wkl_thread *find_command(const struct wkl_run *run,
					     const struct wkl_model *model)
{
	int32_t pid = run->trace->source->facts.workload_pid;

	WKL_FOR_EACH (thread, &model->threads)
		if (pid && thread->tid == pid)
			return thread;
	return NULL;
}

static GPtrArray *copy_unmatched(const struct wkl_selection *selection)
{
	g_autoptr(GPtrArray) missed = g_ptr_array_new();
	GPtrArray *copies = g_ptr_array_new_with_free_func(g_free);

	wkl_selectors_list_missed(&selection->wanted, missed);
	wkl_selectors_list_missed(&selection->cgroups, missed);
	wkl_selectors_list_missed(&selection->container_pids, missed);
	for (guint i = 0; i < missed->len; i++)
		g_ptr_array_add(copies, g_strdup(missed->pdata[i]));
	return copies;
}

struct wkl_error *wkl_diff_read_roles(struct wkl_diff *diff, struct wkl_diff_input *input,
				      const struct wkl_run *run, const struct wkl_model *model)
{
	const struct wkl_thread *command = find_command(run, model);
	bool is_timed = command && sets_the_time(command);
	g_autofree bool *of_command = wkl_try_new0(bool, model->threads.count);

	WKL_TRY_ALLOC(of_command);
	input->is_one_job = command && wkl_thread_exits(command) && !is_timed &&
			    !run->request->common.time_limit;
	input->may_be_timed = names_the_length(run->trace->source);
	input->unmatched = copy_unmatched(&run->selection);
	input->roles = g_hash_table_new(NULL, NULL);
	// A parent is seen before its children.
	for (uint32_t i = WKL_IDLE + 1; i < model->threads.count; i++) {
		const struct wkl_thread *thread = &model->threads.items[i];

		of_command[i] = of_command[thread->parent] ||
				(command && (thread == command || thread->pid == command->tid));
		if (!thread->name)
			continue;

		const struct wkl_text *name =
			wkl_texts_intern(&diff->texts, thread->name->bytes, SIZE_MAX);
		unsigned role = GPOINTER_TO_UINT(g_hash_table_lookup(input->roles, name));

		WKL_TRY_ALLOC(name);
		if (of_command[i])
			role |= WKL_NAME_OF_COMMAND;
		if (is_timed || !thread->parent || !wkl_thread_exits(thread) ||
		    !wkl_window_holds(run->window, thread->born, thread->died))
			role |= WKL_NAME_OUTLASTS;
		g_hash_table_insert(input->roles, (void *)name, GUINT_TO_POINTER(role));
	}
	return NULL;
}

unsigned wkl_diff_role(const struct wkl_diff *diff, const struct wkl_change *change)
{
	unsigned role = 0;

	for (int side = 0; side < WKL_SIDES; side++)
		if (diff->inputs[side].roles)
			role |= GPOINTER_TO_UINT(
				g_hash_table_lookup(diff->inputs[side].roles, change->name));
	return role;
}
