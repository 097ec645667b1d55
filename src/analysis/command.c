#include "analysis/command.h"

#include "analysis/wait_passes.h"

void wkl_command_clear(struct wkl_command *command)
{
	wkl_array_clear(&command->has);
	wkl_path_clear(&command->path);
}

static int64_t life_within(const struct wkl_graph_thread *thread, int64_t from, int64_t to)
{
	return thread->born == WKL_NO_TIME
		       ? 0
		       : MAX(MIN(thread->died, to) - MAX(thread->born, from), 0);
}

/* Its life, less its own timers and its waiting for work. */
static int64_t time_engaged(const struct wkl_waits *waits, uint32_t thread, int64_t from,
			    int64_t to)
{
	int64_t time = life_within(&waits->graph->threads[thread], from, to);

	WKL_FOR_EACH_WAIT (wait, waits, thread)
		time -= wait->holds_up ? 0 : wkl_wait_overlap(wait, from, to);
	return time;
}

static bool lasts(const struct wkl_waits *waits, const struct wkl_command *command, uint32_t thread,
		  int64_t from, int64_t to)
{
	return command->has.items[thread] && life_within(&waits->graph->threads[thread], from,
							 to) >= (to - from) / WKL_IDLE_DIVISOR;
}

/* The one with the highest real-time priority is what the command is for. WKL_IDLE if none has. */
static uint32_t find_real_time_thread(struct wkl_waits *waits, const struct wkl_command *command,
				      int64_t from, int64_t to)
{
	uint32_t best = WKL_IDLE;
	int highest = WKL_DEFAULT_PRIORITY;

	for (uint32_t i = WKL_IDLE + 1; i < command->has.count; i++) {
		const struct wkl_graph_thread *thread = &waits->graph->threads[i];
		// A thread sets its policy after its start, and may give it up before its end.
		int64_t midlife = MAX(thread->born, from) + life_within(thread, from, to) / 2;
		const struct wkl_thread_interval *interval =
			lasts(waits, command, i, from, to)
				? wkl_graph_interval_before(waits->graph, i, midlife)
				: NULL;

		if (interval && wkl_is_real_time(interval->priority) &&
		    interval->priority < highest) {
			highest = interval->priority;
			best = i;
		}
	}
	return best;
}

/* The most engaged, and among near equals the eldest. */
static uint32_t find_worker(struct wkl_waits *waits, const struct wkl_command *command,
			    int64_t from, int64_t to)
{
	uint32_t best = WKL_IDLE;
	int64_t most = 0;

	for (uint32_t i = WKL_IDLE + 1; i < command->has.count; i++) {
		int64_t engaged =
			lasts(waits, command, i, from, to) ? time_engaged(waits, i, from, to) : 0;

		if (engaged - most > most / WKL_MAX_IMBALANCE) {
			most = engaged;
			best = i;
		}
	}
	return best;
}

/* The thread that was killed after the longest wait, if that was for half of @p length. */
static uint32_t find_victim(const struct wkl_waits *waits, const struct wkl_command *command,
			    int64_t length)
{
	uint32_t victim = WKL_IDLE;
	int64_t longest = length / 2;

	for (uint32_t i = WKL_IDLE + 1; i < command->has.count; i++) {
		const struct wkl_wait *wait = waits->threads.items[i].killed_in;

		if (wait && command->has.items[i] && wkl_wait_length(wait) > longest) {
			longest = wkl_wait_length(wait);
			victim = i;
		}
	}
	return victim;
}

static bool may_be_idle(const struct wkl_waits *waits, const struct wkl_segment *segment)
{
	return segment->state == WKL_PATH_TIMER || segment->state == WKL_PATH_INTERRUPT ||
	       segment->state == WKL_PATH_BLOCKED ||
	       (segment->state == WKL_PATH_NETWORK &&
		wkl_is_listening(wkl_wait_before(waits, segment->thread, segment->end)));
}

/*
 * Whether a thread only times the run, as a benchmark's main thread or `timeout` does: the path is
 * mostly in its sleep, and that sleep paces nobody. One that only accepts requests is like it.
 */
static bool has_timekeeper(const struct wkl_waits *waits, const struct wkl_command *command)
{
	uint32_t sleeper = WKL_IDLE;
	int64_t lead = 0, slept = 0, length = 0;

	// Boyer and Moore's vote finds the one candidate for a majority.
	WKL_FOR_EACH (segment, &command->path.segments) {
		uint32_t thread = may_be_idle(waits, segment) ? segment->thread : WKL_IDLE;

		lead += (thread == sleeper ? 1 : -1) * (segment->end - segment->start);
		sleeper = lead < 0 ? thread : sleeper;
		lead = ABS(lead);
	}
	if (!command->has.items[sleeper])
		return false;

	size_t sleeps = 0, pacing = 0;

	WKL_FOR_EACH (segment, &command->path.segments) {
		const struct wkl_wait *wait =
			segment->thread == sleeper ? wkl_wait_before(waits, sleeper, segment->end)
						   : NULL;

		length += segment->end - segment->start;
		if (!wait || wait->end < segment->end || wait->holds_up)
			continue;

		const struct wkl_wait *next = wkl_wait_beside(waits, sleeper, wait, 1);

		slept += segment->end - segment->start;
		sleeps++;
		pacing += next && !wkl_is_listening(wait) &&
			  wkl_replies_before(waits, sleeper, wait->end) !=
				  wkl_replies_before(waits, sleeper, next->start + 1);
	}
	return slept > length / 2 &&
	       (pacing < WKL_MIN_REPEATS || pacing < sleeps / WKL_MAX_IMBALANCE);
}

static struct wkl_error *walk(struct wkl_waits *waits, uint32_t lead, int64_t from, int64_t to,
			      struct wkl_command *command)
{
	const struct wkl_graph_thread *thread = &waits->graph->threads[lead];

	command->lead = lead;
	command->path.retries = wkl_waits_retries(waits);
	return wkl_path_walk(waits->graph, lead, MAX(from, thread->born), MIN(to, thread->died),
			     WKL_WALK_EXITS, &command->path);
}

struct wkl_error *wkl_command_find(struct wkl_waits *waits, int64_t from, int64_t to,
				   struct wkl_command *command)
{
	struct wkl_graph *graph = waits->graph;
	uint32_t first = WKL_IDLE;

	if (!graph->workload_pid)
		return NULL;
	WKL_TRY_ALLOC(wkl_array_extend(&command->has, graph->thread_count));
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++) {
		const struct wkl_graph_thread *thread = &graph->threads[i];
		bool is_it = !first && thread->tid == graph->workload_pid && !thread->host;

		first = is_it ? i : first;
		command->has.items[i] = is_it || command->has.items[thread->parent];
	}
	if (!first || !life_within(&graph->threads[first], from, to))
		return NULL;
	from = MAX(from, graph->threads[first].born);
	to = MIN(to, graph->threads[first].died);

	uint32_t urgent = find_real_time_thread(waits, command, from, to);

	command->is_real_time = urgent;
	WKL_TRY(walk(waits, urgent ?: first, from, to, command));
	if (urgent || !has_timekeeper(waits, command))
		return NULL;

	uint32_t worker = find_worker(waits, command, from, to);

	if (worker == first)
		worker = find_victim(waits, command, to - from);
	return worker == WKL_IDLE || worker == first ? NULL
						     : walk(waits, worker, from, to, command);
}
