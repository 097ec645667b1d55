/*
 * A thread that retries a lock is woken by its own timer, so no wakeup leads to the lock's holder.
 * What shows is that its peers work just when it does not. That is measured at evenly spaced
 * moments.
 */

#include "commands/why/why.h"

#define MOMENTS 1000
#define MAX_PEERS 256
/* Fewer sleeps can be a coincidence. */
#define MIN_SLEEPS 8
/* In percent: of the path on timers, and of the moments at work. */
#define MIN_TIMER_SHARE 10
#define MIN_WORK_SHARE 2
/* Of independent threads, the two shares would add up to 100 at most. */
#define USUALLY (200.0 / 3)

enum doing {
	OTHER,
	ON_TIMER,
	AT_WORK,
	DOING_COUNT
};

/* The thread with most of the path's time on timers, or WKL_IDLE if there is little of it. */
static struct wkl_error *find_sleeper(const struct wkl_why *why, uint32_t *sleeper)
{
	g_autofree int64_t *times = g_try_new0(int64_t, why->graph->thread_count);
	int64_t total = 0;

	WKL_TRY_ALLOC(times);
	*sleeper = WKL_IDLE;
	WKL_FOR_EACH (segment, &why->path.segments) {
		if (segment->state != WKL_PATH_TIMER)
			continue;
		total += segment->end - segment->start;
		times[segment->thread] += segment->end - segment->start;
		if (times[segment->thread] > times[*sleeper])
			*sleeper = segment->thread;
	}
	if (wkl_why_share(why, total) < MIN_TIMER_SHARE)
		*sleeper = WKL_IDLE;
	return NULL;
}

static enum doing doing_of(const struct wkl_thread_interval *interval)
{
	enum wkl_path_state state = wkl_interval_path_state(interval);

	if (state == WKL_PATH_RUNNING || state == WKL_PATH_DISK ||
	    interval->state == WKL_STATE_UNINTERRUPTIBLE)
		return AT_WORK;
	return state == WKL_PATH_TIMER ? ON_TIMER : OTHER;
}

static void sample(struct wkl_graph *graph, uint32_t thread, struct wkl_window window,
		   uint8_t *doings)
{
	// Backwards, which is the way that timelines read fastest.
	for (int i = MOMENTS; i--;) {
		int64_t time = window.from + 1 +
			       (int64_t)((double)(window.to - window.from) * (i + 0.5) / MOMENTS);
		const struct wkl_thread_interval *interval =
			wkl_graph_interval_before(graph, thread, time);

		doings[i] = interval && interval->end >= time ? doing_of(interval) : OTHER;
	}
	wkl_graph_release_intervals(graph, thread);
}

static bool is_peer(const struct wkl_graph_thread *one, const struct wkl_graph_thread *other,
		    struct wkl_window window)
{
	return one != other && one->host == other->host && other->born != WKL_NO_TIME &&
	       other->born < window.to && other->died > window.from &&
	       ((one->pid != WKL_NO_ID && one->pid == other->pid) ||
		(one->name != WKL_NO_TEXT && one->name == other->name));
}

static size_t count_sleeps(const struct wkl_why *why, uint32_t thread)
{
	size_t count = 0;

	for (const struct wkl_thread_interval *interval =
		     wkl_graph_interval_before(why->graph, thread, why->path.window.to);
	     interval && interval->end > why->path.window.from;
	     interval = wkl_graph_interval_before(why->graph, thread, interval->start))
		count += doing_of(interval) == ON_TIMER;
	return count;
}

struct wkl_error *wkl_why_find_turns(struct wkl_why *why)
{
	struct wkl_graph *graph = why->graph;
	struct wkl_turns turns = { 0 };
	uint8_t own[MOMENTS], other[MOMENTS];
	uint16_t working[MOMENTS] = { 0 };
	int64_t moments[DOING_COUNT] = { 0 }, with_one = 0, alone = 0;
	unsigned peers = 0;

	why->turns = turns;
	WKL_TRY(find_sleeper(why, &turns.thread));
	if (turns.thread == WKL_IDLE ||
	    (turns.sleeps = count_sleeps(why, turns.thread)) < MIN_SLEEPS)
		return NULL;

	const struct wkl_graph_thread *sleeper = &graph->threads[turns.thread];
	struct wkl_window window = { MAX(why->path.window.from, sleeper->born),
				     MIN(why->path.window.to, sleeper->died) };

	for (uint32_t peer = WKL_IDLE + 1; peer < graph->thread_count; peer++) {
		if (!is_peer(sleeper, &graph->threads[peer], window))
			continue;
		if (++peers > MAX_PEERS)
			return NULL;
		sample(graph, peer, window, other);
		for (size_t i = 0; i < MOMENTS; i++)
			working[i] += other[i] == AT_WORK;
	}
	sample(graph, turns.thread, window, own);
	for (size_t i = 0; i < MOMENTS; i++) {
		moments[own[i]]++;
		with_one += own[i] == ON_TIMER && working[i] == 1;
		alone += own[i] == AT_WORK && !working[i];
	}
	if (!moments[ON_TIMER] || wkl_percent(moments[AT_WORK], MOMENTS) < MIN_WORK_SHARE)
		return NULL;
	turns.with_one = wkl_percent(with_one, moments[ON_TIMER]);
	turns.alone = wkl_percent(alone, moments[AT_WORK]);
	if (turns.with_one >= USUALLY && turns.alone >= USUALLY)
		why->turns = turns;
	return NULL;
}

void wkl_why_say_turns(const struct wkl_why *why)
{
	const struct wkl_turns *turns = &why->turns;

	if (turns->thread != WKL_IDLE)
		wkl_why_tell(
			why->run,
			"threads seem to take turns, as at a lock that they retry: %s slept on "
			"a timer %zu times, and for %.0f%% of that time exactly one other "
			"thread of its process or name was at work; for %.0f%% of its own work, "
			"none was",
			wkl_who(why->graph, turns->thread).text, turns->sleeps, turns->with_one,
			turns->alone);
}
