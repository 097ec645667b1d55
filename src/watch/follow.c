#include "watch/follow.h"

#include "base/number.h"
#include "watch/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/wait.h>

/* The most that Linux allows without privilege. perf's own pipe holds what comes during a pause. */
#define PIPE_SIZE (1 << 20)
#define PERF_PIPE_SIZE (64 << 20)
/* It stays in the core's cache. */
#define READ_SIZE ((size_t)256 * 1024)
#define FLUSH_MILLISECONDS 200
#define LONGEST_NAP_MILLISECONDS 16
/* After a signal, perf gets so long without a byte; whatever writes to a pipe, so long in all. */
#define PERF_GRACE (10 * G_TIME_SPAN_SECOND)
#define PIPE_GRACE G_TIME_SPAN_SECOND
#define TOLERATED_LAG (3 * WKL_SECOND)

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };

struct follower {
	struct wkl_watch *watch;
	struct wkl_recorder recorder;
	char **command;
	int fd;
	/** The sources in the main context. */
	unsigned reader, ticker, signals[G_N_ELEMENTS(stop_signals)];
	/** How long to rest when the pipe is empty, and what has come since the last rest. */
	unsigned nap;
	size_t gained;
	/** The monotonic clock less the stream's, when the pipe was last empty. */
	int64_t lead;
	bool is_behind;
	/** A signal has come; and when to give up on the rest of the stream, or 0. */
	bool is_stopped;
	int64_t deadline;
	/** No more is to be read; and that is since the stream has ended. */
	bool is_done, is_at_end;
	/** What is wrong with the stream, and with anything else. */
	struct wkl_error *fault, *error;
};

static void follower_clear(struct follower *follower)
{
	g_clear_handle_id(&follower->reader, g_source_remove);
	g_clear_handle_id(&follower->ticker, g_source_remove);
	wkl_recorder_clear(&follower->recorder);
	for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
		g_clear_handle_id(&follower->signals[i], g_source_remove);
	g_clear_pointer(&follower->watch->saver.lookout, wkl_lookout_free);
	wkl_error_free(follower->fault);
	wkl_error_free(follower->error);
}

static bool is_live(const struct follower *follower)
{
	return follower->recorder.perf.pid;
}

static void wind_down(struct follower *follower)
{
	wkl_recorder_stop(&follower->recorder);
	follower->deadline = g_get_monotonic_time() + (is_live(follower) ? PERF_GRACE : PIPE_GRACE);
}

static gboolean stop(void *data)
{
	struct follower *follower = data;

	if (!follower->deadline)
		wind_down(follower);
	follower->is_stopped = true;
	return G_SOURCE_CONTINUE;
}

static gboolean tick(void *data)
{
	struct follower *follower = data;

	if (is_live(follower))
		wkl_recorder_flush(&follower->recorder);
	return G_SOURCE_CONTINUE;
}

static int64_t lead_now(const struct follower *follower)
{
	return g_get_monotonic_time() * WKL_MICROSECOND - follower->watch->feed.newest;
}

/* While there is always more to read, the stream's clock should keep up with ours. */
static void check_lag(struct follower *follower, bool is_drained)
{
	int64_t lag = follower->lead ? lead_now(follower) - follower->lead : 0;

	if (!follower->watch->feed.newest)
		return;
	if (is_drained || !follower->lead || lag < 0) {
		follower->lead = lead_now(follower);
		follower->is_behind = false;
	} else if (lag > TOLERATED_LAG && !follower->is_behind) {
		follower->is_behind = true;
		wkl_watch_remark(follower->watch->observer, WKL_REMARK_WARNING,
				 "falling behind: events wait %s to be read, and perf loses those "
				 "that its buffers cannot hold; give watch more --jobs",
				 wkl_duration_words(lag).text);
	}
}

static gboolean read_some(int fd, GIOCondition condition, void *data);

static gboolean resume(void *data)
{
	struct follower *follower = data;

	follower->reader = g_unix_fd_add(follower->fd, G_IO_IN, read_some, follower);
	return G_SOURCE_REMOVE;
}

/*
 * To wait on the pipe would have each of perf's writes wake us, which makes events for it to write,
 * without end. So an empty pipe is left alone, for as long as it takes to fill in part.
 */
static bool takes_nap(struct follower *follower)
{
	if (follower->gained > PIPE_SIZE / 2)
		follower->nap /= 2;
	else if (follower->gained < PIPE_SIZE / 8)
		follower->nap = CLAMP(2 * follower->nap, 1, LONGEST_NAP_MILLISECONDS);
	follower->gained = 0;
	if (follower->nap)
		follower->reader = g_timeout_add(follower->nap, resume, follower);
	return follower->nap;
}

static struct wkl_error *take(struct follower *follower, size_t size)
{
	struct wkl_watch *watch = follower->watch;

	follower->gained += size;
	if ((follower->fault = wkl_feed_take(&watch->feed, size)))
		return NULL;
	if (follower->deadline && is_live(follower))
		follower->deadline = g_get_monotonic_time() + PERF_GRACE;
	if (follower->command && watch->feed.newest && !follower->deadline)
		WKL_TRY(wkl_recorder_start_command(&follower->recorder,
						   g_steal_pointer(&follower->command)));
	return wkl_watch_advance(watch);
}

static gboolean read_some(int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
	struct follower *follower = data;
	uint8_t *room = wkl_feed_room(&follower->watch->feed, READ_SIZE);
	ssize_t size = room ? read(fd, room, READ_SIZE) : 0;
	bool is_drained = size < 0 || !poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0);

	if (!room)
		follower->error = wkl_error_no_memory();
	else if (size < 0 && errno != EINTR && errno != EAGAIN)
		follower->fault = wkl_error_errno(errno, "cannot read");
	else if (size > 0)
		follower->error = take(follower, size);
	follower->is_at_end = !size;
	follower->is_done =
		!size || follower->fault || follower->error || wkl_watch_is_over(follower->watch);
	if (follower->is_done) {
		follower->reader = 0;
		return G_SOURCE_REMOVE;
	}
	check_lag(follower, is_drained);
	return is_drained && takes_nap(follower) ? G_SOURCE_REMOVE : G_SOURCE_CONTINUE;
}

static void catch_signals(struct follower *follower)
{
	for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
		struct sigaction action;

		// As under nohup.
		if (stop_signals[i] == SIGHUP && !sigaction(SIGHUP, NULL, &action) &&
		    action.sa_handler == SIG_IGN)
			continue;
		follower->signals[i] = g_unix_signal_add(stop_signals[i], stop, follower);
	}
}

static void read_stream(struct follower *follower)
{
	const struct wkl_child *command = &follower->recorder.command;

	fcntl(follower->fd, F_SETPIPE_SZ, PIPE_SIZE);
	if (is_live(follower))
		fcntl(follower->fd, F_SETPIPE_SZ, PERF_PIPE_SIZE);
	follower->ticker = g_timeout_add(FLUSH_MILLISECONDS, tick, follower);
	resume(follower);
	while (!follower->is_done &&
	       (!follower->deadline || g_get_monotonic_time() < follower->deadline)) {
		g_main_context_iteration(NULL, true);
		if (((command->pid && !command->waiter) || follower->watch->output_error) &&
		    !follower->deadline)
			wind_down(follower);
	}
	g_clear_handle_id(&follower->reader, g_source_remove);
	// Ctrl-C reaches perf too, which may be the first to act on it.
	while (follower->is_at_end && follower->recorder.perf.waiter)
		g_main_context_iteration(NULL, true);
	g_main_context_iteration(NULL, false);
}

/* A new string. */
static char *ending_words(int status)
{
	return WIFEXITED(status)
		       ? g_strdup_printf("with status %d", WEXITSTATUS(status))
		       : g_strconcat("by a signal: ", g_strsignal(WTERMSIG(status)), NULL);
}

static struct wkl_error *finish(struct follower *follower)
{
	struct wkl_watch *watch = follower->watch;
	const struct wkl_watch_options *options = watch->options;

	WKL_TRY(g_steal_pointer(&follower->error));
	if (wkl_watch_is_over(watch))
		return NULL;
	if (!follower->fault && is_live(follower) && !follower->deadline) {
		g_autofree char *how = ending_words(follower->recorder.perf.wait_status);

		follower->fault = wkl_error_new("it ended %s (see its messages above)", how);
	}
	if (!follower->fault && !follower->is_stopped && !watch->output_error)
		follower->fault = wkl_feed_end(&watch->feed);
	if (watch->feed.newest) {
		bool is_whole = follower->is_at_end && !follower->fault && !watch->feed.input.count;

		WKL_TRY(wkl_watch_finish(watch, is_whole,
					 follower->is_stopped ||
						 (options->output && !options->until)));
	} else if (!follower->fault) {
		wkl_watch_remark(watch->observer, WKL_REMARK_NOTE,
				 "no event had come, so nothing is saved");
	}
	wkl_error_prefix(follower->fault, "%s", is_live(follower) ? "perf" : "standard input");
	if (!follower->fault || !watch->catches)
		return g_steal_pointer(&follower->fault);
	wkl_watch_remark(watch->observer, WKL_REMARK_WARNING, "%s", follower->fault->message);
	return NULL;
}

struct wkl_error *wkl_follow_input(struct wkl_watch *watch)
{
	WKL_AUTO_CLEAR(follower) struct follower follower = { .watch = watch, .fd = STDIN_FILENO };

	if (isatty(STDIN_FILENO))
		return wkl_error_new(
			"standard input is a terminal; pipe 'perf record -o -' into it");
	catch_signals(&follower);
	read_stream(&follower);
	return finish(&follower) ?: g_steal_pointer(&watch->output_error);
}

struct wkl_error *wkl_follow_system(struct wkl_watch *watch, struct wkl_record_plan *plan,
				    char **command)
{
	WKL_AUTO_CLEAR(follower) struct follower follower = { .watch = watch, .command = command };
	const struct wkl_child *child = &follower.recorder.command;

	catch_signals(&follower);
	watch->saver.lookout = wkl_lookout_new(watch->options->last);
	watch->saver.compresses = plan->compresses;
	WKL_TRY(wkl_recorder_start(&follower.recorder, plan));
	follower.fd = follower.recorder.output;
	if (wkl_pids_are_global()) {
		watch->clip.own_pids[0] = getpid();
		watch->clip.own_pids[1] = follower.recorder.perf.pid;
	}
	read_stream(&follower);
	if (child->wait_status && !follower.is_stopped) {
		g_autofree char *how = ending_words(child->wait_status);

		wkl_watch_remark(watch->observer, WKL_REMARK_NOTE, "%s ended %s", *command, how);
	}
	return finish(&follower) ?: g_steal_pointer(&watch->output_error);
}
