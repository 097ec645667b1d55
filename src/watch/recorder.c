#include "watch/recorder.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* The descriptor on which perf takes orders. */
#define CONTROL_FD 3

/* A program would inherit that main() ignores these. */
static void restore_signals(G_GNUC_UNUSED void *unused)
{
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
}

static void tie_to_parent(void *parent)
{
	restore_signals(NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != GPOINTER_TO_INT(parent))
		_exit(1);
}

static void note_end(G_GNUC_UNUSED GPid pid, int wait_status, void *data)
{
	struct wkl_child *child = data;

	child->wait_status = wait_status;
	child->waiter = 0;
}

struct wkl_error *wkl_recorder_start(struct wkl_recorder *recorder, struct wkl_record_plan *plan)
{
	g_autoptr(GError) failure = NULL;
	int control[2];

	if (!g_unix_open_pipe(control, FD_CLOEXEC, &failure))
		return wkl_error_new("%s", failure->message);
	g_ptr_array_add(plan->options, g_strdup("--control=fd:" G_STRINGIFY(CONTROL_FD)));

	g_auto(GStrv) command = wkl_record_plan_command(plan, "-");

	g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)command, NULL,
					 G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
					 tie_to_parent, GINT_TO_POINTER(getpid()), -1, -1, -1,
					 control, &(int){ CONTROL_FD }, 1, &recorder->perf.pid,
					 NULL, &recorder->output, NULL, &failure);
	close(control[0]);
	if (failure) {
		close(control[1]);
		return wkl_error_new("%s", failure->message);
	}
	recorder->control = control[1];
	fcntl(recorder->control, F_SETFL, O_NONBLOCK);
	fcntl(recorder->output, F_SETFD, FD_CLOEXEC);
	recorder->perf.waiter = g_child_watch_add(recorder->perf.pid, note_end, &recorder->perf);
	return NULL;
}

struct wkl_error *wkl_recorder_start_command(struct wkl_recorder *recorder, char **words)
{
	const GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
				  G_SPAWN_CHILD_INHERITS_STDIN | G_SPAWN_LEAVE_DESCRIPTORS_OPEN;
	struct wkl_child *command = &recorder->command;
	g_autoptr(GError) failure = NULL;

	if (!g_spawn_async(NULL, words, NULL, flags, restore_signals, NULL, &command->pid,
			   &failure))
		return wkl_error_new("%s", failure->message);
	command->waiter = g_child_watch_add(command->pid, note_end, command);
	return NULL;
}

void wkl_recorder_flush(const struct wkl_recorder *recorder)
{
	static const char order[] = "ping\n";

	// If the pipe is full, perf has orders enough.
	G_GNUC_UNUSED ssize_t ignored = write(recorder->control, order, strlen(order));
}

void wkl_recorder_stop(const struct wkl_recorder *recorder)
{
	if (recorder->perf.waiter)
		kill(recorder->perf.pid, SIGINT);
}

void wkl_recorder_clear(struct wkl_recorder *recorder)
{
	if (!recorder->perf.pid)
		return;
	if (recorder->command.waiter) {
		kill(recorder->command.pid, SIGTERM);
		g_source_remove(recorder->command.waiter);
	}
	if (recorder->perf.waiter) {
		kill(recorder->perf.pid, SIGKILL);
		g_source_remove(recorder->perf.waiter);
		waitpid(recorder->perf.pid, NULL, 0);
	}
	close(recorder->output);
	close(recorder->control);
	*recorder = (struct wkl_recorder){ 0 };
}
