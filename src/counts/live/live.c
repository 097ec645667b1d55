#include "counts/live/live.h"

#include "base/number.h"
#include "counts/live/counters.h"
#include "counts/live/target.h"
#include "counts/live/workload.h"

#include <errno.h>
#include <sys/wait.h>
#include <time.h>

#define NEVER INT64_MAX
#define LEFT_OUT SIZE_MAX
/* How soon the end of a task that is not our child is noticed. */
#define WATCH_PERIOD (10 * WKL_MILLISECOND)
/* A year in milliseconds, which keeps sums of times far from overflow. */
#define LONGEST_WAIT (INT64_C(366) * 24 * 3600 * 1000)

struct session {
	const struct wkl_live_request *request;
	struct wkl_tally *tally;
	struct wkl_live_events events;
	struct wkl_target target;
	/** The command itself is what is counted. */
	bool counts_command;
	struct wkl_live_counters open;
	struct wkl_workload workload;
	struct wkl_inheritance inheritance;
	sigset_t awaited;
	/** A signal asked us to stop. */
	bool interrupted;
	/** A limit of the request ended this run. */
	bool cut_short;

	/* What the tally sees: without absent optional events, and with merged ones as one. */
	struct wkl_tally_plan plan;
	struct wkl_counter *counters;
	struct wkl_counter_reading *readings;
	/** Shaped as the events' readings: the levels of snapshot events, summed over intervals. */
	uint64_t *level_sums;
	/** For each event, its place in `counters`, or LEFT_OUT. */
	size_t *rows;
};

static void clear_session(struct session *session)
{
	wkl_live_counters_close(&session->open);
	wkl_live_events_clear(&session->events);
	wkl_target_clear(&session->target);
	g_free(session->counters);
	g_free(session->readings);
	g_free(session->level_sums);
	g_free(session->rows);
}

static struct wkl_error *check_request(const struct wkl_live_request *request)
{
	bool on_cpus = request->all_cpus || request->cpus;

	if (on_cpus + !!request->pids + !!request->tids > 1)
		return wkl_error_usage(
			"choose one target: CPUs (-a, -C), processes (-p) or threads "
			"(-t)");
	if (request->cpus && request->aggregation == WKL_AGGREGATE_THREAD)
		return wkl_error_usage("--per-thread cannot go with -C; use -p, -t or -a");
	if (request->more_runs && !request->command)
		return wkl_error_usage("--repeat needs a command");
	if (request->more_runs && request->interval)
		return wkl_error_usage("give either --repeat or --interval-print");
	if (request->most_intervals && !request->interval)
		return wkl_error_usage("--interval-count needs -I");
	if (MAX(request->interval, MAX(request->delay, request->timeout)) > LONGEST_WAIT)
		return wkl_error_usage("-I, -D and --timeout are in milliseconds, up to a year");
	return NULL;
}

static bool all_need_cpus(const struct wkl_live_events *events)
{
	bool some = false;

	for (size_t i = 0; events->list && i < events->list->len; i++) {
		const struct wkl_live_event *event = wkl_live_event_at(events, i);

		if (event->pmu && event->pmu->cpus && !event->pmu->is_core)
			some = true;
		else if (!event->tool)
			return false;
	}
	return some;
}

static struct wkl_error *choose_target(struct session *session, bool on_cpus)
{
	const struct wkl_live_request *request = session->request;
	enum wkl_aggregation by = request->aggregation;

	if (on_cpus && by == WKL_AGGREGATE_THREAD) {
		wkl_target_all_threads(&session->target);
		return NULL;
	}
	if (on_cpus)
		return wkl_target_cpus(&session->target, request->cpus, by > WKL_AGGREGATE_THREAD);
	if (by != WKL_AGGREGATE_ALL && by != WKL_AGGREGATE_THREAD)
		return wkl_error_usage("counts for each %s need -a or -C",
				       wkl_aggregation_names[by]);
	if (request->pids || request->tids)
		return wkl_target_tasks(&session->target, request->pids ?: request->tids,
					request->pids != NULL);
	if (by == WKL_AGGREGATE_THREAD)
		return wkl_error_usage(
			"--per-thread needs threads that exist already: -p, -t or -a");
	wkl_target_command(&session->target, request->command);
	session->counts_command = true;
	return NULL;
}

static struct wkl_error *prepare(struct session *session)
{
	const struct wkl_live_request *request = session->request;

	WKL_TRY(check_request(request));
	if (request->events)
		WKL_TRY(wkl_live_events_parse(&session->events, request->events));

	bool on_cpus = !request->pids && !request->tids &&
		       (request->all_cpus || request->cpus || !request->command ||
			all_need_cpus(&session->events));
	bool by_thread = request->aggregation == WKL_AGGREGATE_THREAD;

	WKL_TRY(wkl_live_events_add_defaults(&session->events,
					     on_cpus && !by_thread ? "cpu-clock" : "task-clock",
					     request->detail));
	WKL_TRY(choose_target(session, on_cpus));
	session->open = (struct wkl_live_counters){
		&session->events,
		(const struct wkl_counter_place *)session->target.places->data,
		session->target.places->len,
		.inherit = !request->no_inherit,
		.start_at_exec = session->counts_command && !request->delay,
	};
	return NULL;
}

static void take_signals(struct session *session)
{
	struct sigaction hangup;

	sigemptyset(&session->awaited);
	sigaddset(&session->awaited, SIGCHLD);
	sigaddset(&session->awaited, SIGINT);
	sigaddset(&session->awaited, SIGTERM);
	// Blocking it would undo nohup.
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&session->awaited, SIGHUP);
	// If our parent ignored it, the command's status would be thrown away.
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &session->awaited, &session->inheritance.blocked);
	getrlimit(RLIMIT_NOFILE, &session->inheritance.files);
}

static int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * WKL_SECOND + time.tv_nsec;
}

static bool is_over(struct session *session)
{
	if (session->request->command)
		return wkl_workload_reap(&session->workload);
	return session->interrupted || wkl_target_has_ended(&session->target);
}

/** False if the run is over before @p deadline. */
static bool wait_until(struct session *session, int64_t deadline)
{
	bool watches = !session->request->command && session->target.watched;

	while (!is_over(session)) {
		int64_t left = deadline - now();
		int64_t wait = CLAMP(left, 0, watches ? WATCH_PERIOD : 3600 * WKL_SECOND);
		siginfo_t sent;
		// Even when late, or short intervals would keep signals out.
		int taken =
			sigtimedwait(&session->awaited, &sent,
				     &(struct timespec){ wait / WKL_SECOND, wait % WKL_SECOND });

		if (taken < 0 && left <= wait && errno == EAGAIN)
			return true;
		if (taken < 0 || taken == SIGCHLD)
			continue;
		session->interrupted = true;
		// What comes from the terminal has reached the command too.
		if (session->workload.pid && sent.si_code != SI_KERNEL)
			kill(session->workload.pid, taken);
	}
	return false;
}

static void explain_event(const struct session *session, size_t place)
{
	const struct wkl_live_event *event = wkl_live_event_at(&session->events, place);
	const struct perf_event_attr *attr = &event->attr;
	int refusal = session->open.refusals[place];
	g_autofree char *sentence =
		g_strdup_printf("%s: type=%u config=%#llx config1=%#llx config2=%#llx%s%s%s%s%s%s",
				event->name, attr->type, attr->config, attr->config1, attr->config2,
				attr->exclude_user ? " exclude_user" : "",
				attr->exclude_kernel ? " exclude_kernel" : "",
				attr->exclude_hv ? " exclude_hv" : "",
				event->follows ? " (grouped with the one before)" : "",
				refusal ? ": " : "", refusal ? g_strerror(refusal) : "");

	session->request->explain(sentence);
}

static size_t find_row(const struct session *session, const char *name)
{
	for (size_t row = session->plan.counter_count; row-- > 0;)
		if (g_str_equal(session->counters[row].name, name))
			return row;
	return LEFT_OUT;
}

static void add_row(struct session *session, size_t place, uint32_t group)
{
	const struct wkl_live_event *event = wkl_live_event_at(&session->events, place);
	struct wkl_counter *counter = &session->counters[session->plan.counter_count];

	session->rows[place] = event->merges ? find_row(session, event->name) : LEFT_OUT;
	if (session->rows[place] != LEFT_OUT || (event->optional && session->open.refusals[place]))
		return;
	*counter = event->tool ? wkl_counter_from_name(event->name)
			       : wkl_counter_from_attr(event->name, &event->attr,
						       event->pmu ? event->pmu->name : NULL);
	counter->group = group;
	if (event->unit || event->scale != 1) {
		counter->unit = event->unit ?: "";
		counter->scale = event->scale;
	}
	session->rows[place] = session->plan.counter_count++;
}

/** Comes after the first opening, which settles the names and the groups. */
static struct wkl_error *begin_tally(struct session *session)
{
	const struct wkl_live_request *request = session->request;
	size_t count = session->events.list->len, leader = 0;

	session->counters = g_new(struct wkl_counter, count);
	session->rows = g_new(size_t, count);
	session->readings =
		wkl_try_new0(struct wkl_counter_reading, count * session->open.place_count);
	session->level_sums = wkl_try_new0(uint64_t, count * session->open.place_count);
	WKL_TRY_ALLOC(session->readings && session->level_sums);
	session->plan = (struct wkl_tally_plan){
		.title = session->target.title,
		.counters = session->counters,
		.places = session->open.places,
		.place_count = session->open.place_count,
		.aggregation = request->aggregation,
		.has_intervals = request->interval > 0,
		.repeats = request->more_runs != 0,
		.unscaled = request->unscaled,
	};
	for (size_t i = 0; i < count; i++) {
		bool leads = i + 1 < count && wkl_live_event_at(&session->events, i + 1)->follows;

		if (!wkl_live_event_at(&session->events, i)->follows)
			leader = i;
		add_row(session, i, leads || leader < i ? leader + 1 : 0);
		if (request->explain)
			explain_event(session, i);
	}
	if (session->open.user_only && request->note)
		request->note(
			"events marked u count user mode only, so switches and migrations read "
			"0; for the kernel too, use sudo or `sudo sysctl "
			"kernel.perf_event_paranoid=1`");
	return wkl_tally_begin(session->tally, &session->plan);
}

static void add_reading(struct wkl_counter_reading *sum, const struct wkl_counter_reading *part)
{
	sum->value += part->value;
	sum->enabled += part->enabled;
	sum->running += part->running;
	if (sum->state != WKL_COUNT_COUNTED && part->state != WKL_COUNT_ABSENT)
		sum->state = part->state;
}

static struct wkl_counter_reading read_tool(enum wkl_tool_event tool,
					    const struct wkl_run_times *times)
{
	int64_t time = tool == WKL_TOOL_DURATION    ? times->elapsed
		       : tool == WKL_TOOL_USER_TIME ? times->user
						    : times->system;

	if (time == WKL_UNTIMED)
		return (struct wkl_counter_reading){ .state = WKL_COUNT_NOT_COUNTED };
	return (struct wkl_counter_reading){ time, times->elapsed, times->elapsed,
					     WKL_COUNT_COUNTED };
}

/** Turns the events' readings into the tally's. */
static const struct wkl_counter_reading *gather(struct session *session,
						const struct wkl_run_times *times, bool is_interval)
{
	size_t places = session->open.place_count;

	memset(session->readings, 0,
	       session->plan.counter_count * places * sizeof(*session->readings));
	for (size_t i = 0; i < session->events.list->len; i++) {
		const struct wkl_live_event *event = wkl_live_event_at(&session->events, i);
		bool is_somewhere = false;

		if (session->rows[i] == LEFT_OUT)
			continue;

		struct wkl_counter_reading *row = session->readings + session->rows[i] * places;

		for (size_t place = 0; place < places; place++) {
			struct wkl_counter_reading part =
				session->open.readings[i * places + place];

			// The tally subtracts the interval before, which gives the level back.
			if (event->snapshot && is_interval)
				part.value = session->level_sums[i * places + place] += part.value;
			add_reading(&row[place], &part);
			is_somewhere |= row[place].state != WKL_COUNT_ABSENT;
		}
		if (event->tool)
			*row = read_tool(event->tool, times);
		else if (!is_somewhere)
			row->state = WKL_COUNT_NOT_COUNTED;
	}
	return session->readings;
}

static struct wkl_error *pass_interval(struct session *session, int64_t elapsed)
{
	const struct wkl_run_times times = { elapsed, WKL_UNTIMED, WKL_UNTIMED };

	return wkl_tally_interval(session->tally, gather(session, &times, true), elapsed);
}

/** Returns when the last interval, or the run, is over. */
static struct wkl_error *pass_intervals(struct session *session, int64_t start)
{
	const struct wkl_live_request *request = session->request;
	int64_t period = request->interval * WKL_MILLISECOND;
	int64_t end = request->timeout ? start + request->timeout * WKL_MILLISECOND : NEVER;

	for (int64_t number = 1;; number++) {
		// The ticks keep to their grid, whatever the reading and writing take.
		int64_t tick = period ? start + ((now() - start) / period + 1) * period : NEVER;

		if (!wait_until(session, MIN(tick, end)))
			return NULL;
		session->cut_short = tick >= end || number == request->most_intervals;
		if (session->cut_short)
			return NULL;

		int64_t elapsed = now() - start;

		wkl_live_counters_read(&session->open);
		WKL_TRY(pass_interval(session, elapsed));
	}
}

static int64_t nanoseconds(struct timeval time)
{
	return time.tv_sec * WKL_SECOND + time.tv_usec * WKL_MICROSECOND;
}

static struct wkl_error *release_command(struct session *session)
{
	if (!session->request->command || wkl_workload_release(&session->workload))
		return NULL;
	return wkl_error_errno(session->workload.failure, "cannot run %s",
			       session->request->command[0]);
}

static struct wkl_error *measure(struct session *session, struct wkl_run_times *times)
{
	int64_t delay = session->request->delay * WKL_MILLISECOND;

	if (delay) {
		WKL_TRY(release_command(session));
		wait_until(session, now() + delay);
	}

	// Each time is taken just before a sweep over the counters, so that their lags cancel.
	int64_t start = now();

	if (!session->open.start_at_exec)
		wkl_live_counters_enable(&session->open);
	if (!delay)
		WKL_TRY(release_command(session));
	WKL_TRY(pass_intervals(session, start));
	*times = (struct wkl_run_times){ now() - start, WKL_UNTIMED, WKL_UNTIMED };
	wkl_live_counters_read(&session->open);
	if (session->request->interval)
		WKL_TRY(pass_interval(session, times->elapsed));
	// The kernel's account is of the command's whole life, so it must be what was counted.
	if (session->open.start_at_exec && !session->cut_short) {
		times->user = nanoseconds(session->workload.usage.ru_utime);
		times->system = nanoseconds(session->workload.usage.ru_stime);
	}
	return NULL;
}

static int status_of_run(const struct session *session)
{
	return session->cut_short ? 0 : session->workload.wait_status;
}

/* Failed runs would pull the mean of whole ones down, so they count only until one succeeds. */
static struct wkl_error *add_run(struct session *session, const struct wkl_run_times *times,
				 struct wkl_live_outcome *outcome)
{
	bool failed = status_of_run(session), all_failed = outcome->failed_runs == outcome->runs;

	if (session->interrupted && outcome->runs)
		return NULL;
	outcome->runs++;
	outcome->failed_runs += failed;
	if (failed && !all_failed)
		return NULL;
	if (!failed && all_failed)
		wkl_tally_forget_runs(session->tally);
	return wkl_tally_run(session->tally, gather(session, times, false), times);
}

static struct wkl_error *run_once(struct session *session, struct wkl_live_outcome *outcome)
{
	char *const *command = session->request->command;
	struct wkl_run_times times;

	wkl_live_counters_close(&session->open);
	if (command)
		WKL_TRY(wkl_workload_fork(&session->workload, command, &session->inheritance));
	if (session->counts_command)
		g_array_index(session->target.places, struct wkl_counter_place, 0).tid =
			session->workload.pid;
	WKL_TRY(wkl_live_counters_open(&session->open));
	if (!outcome->runs)
		WKL_TRY(begin_tally(session));
	WKL_TRY(measure(session, &times));
	return add_run(session, &times, outcome);
}

/** The command never outlives us, even if its counts cannot be written. */
static void end_command(struct session *session, struct wkl_live_outcome *outcome)
{
	wkl_workload_cancel(&session->workload);
	if (session->workload.pid && session->cut_short)
		kill(session->workload.pid, SIGTERM);
	if (session->workload.pid)
		wait_until(session, NEVER);
	outcome->wait_status = status_of_run(session) ?: outcome->wait_status;
	outcome->start_failure = session->workload.failure;
	session->cut_short = false;
}

struct wkl_error *wkl_live_count(const struct wkl_live_request *request, struct wkl_tally *tally,
				 struct wkl_live_outcome *outcome)
{
	__attribute__((cleanup(clear_session))) struct session session = { request, tally };

	*outcome = (struct wkl_live_outcome){ 0 };
	WKL_TRY(prepare(&session));
	take_signals(&session);
	do {
		struct wkl_error *error = run_once(&session, outcome);

		end_command(&session, outcome);
		WKL_TRY(error);
	} while (!session.interrupted && !WIFSIGNALED(outcome->wait_status) &&
		 outcome->runs - 1 != request->more_runs);
	return wkl_tally_end(tally);
}
