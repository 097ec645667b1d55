/*
 * A local packet is received in a softirq that its sender runs, inside its own system call. Any
 * other softirq lands on whoever is on the CPU, and so on the idle task for as much of the time as
 * that is there. Threads of one name are judged together, since clients may come and go.
 */

#include "graph/loopback.h"

#include "base/map.h"
#include "graph/store.h"
#include "kernel/heuristics.h"

/* After so many of a name's wakings, only every so manyth is compared, which takes two look-ups. */
#define COMPARED_WAKINGS 64

/** The wakings in a softirq of all threads with one name. */
struct sleepers {
	uint64_t wakings, on_idle;
	/** Of some with a bystander: whether its CPU was idle halfway through the sleep. */
	uint64_t compared, idle_meanwhile;
	/** Those whose bystanders are of a name that is fit, or is proven and woken in return. */
	uint64_t by_fit, by_proven;
	bool is_proven;
};

struct pair {
	uint32_t sleepers, bystanders;
	uint64_t wakings;
};

struct search {
	struct wkl_graph *graph;
	/** By the index of a text. */
	struct sleepers *names;
	WKL_ARRAY(struct pair) pairs;
	struct wkl_map pair_places;
};

static void search_clear(struct search *search)
{
	g_free(search->names);
	wkl_array_clear(&search->pairs);
	wkl_map_clear(&search->pair_places);
}

static bool may_be_packet(struct wkl_graph *graph, const struct wkl_thread_interval *sleep)
{
	const struct wkl_waker *waker = &sleep->waker;

	return sleep->state == WKL_STATE_SLEEPING && waker->relay == WKL_IDLE &&
	       (waker->kind == WKL_WAKER_NETWORK ||
		(waker->kind == WKL_WAKER_INTERRUPT && waker->detail &&
		 !strcmp(wkl_graph_text(graph, waker->detail)->bytes, WKL_SOME_SOFTIRQ)));
}

static bool was_idle_meanwhile(struct wkl_graph *graph, const struct wkl_thread_interval *sleep)
{
	int64_t halfway = sleep->end - (sleep->end - sleep->start) / 2;
	const struct wkl_thread_interval *run =
		wkl_graph_interval_before(graph, sleep->waker.thread, sleep->end);
	const struct wkl_cpu_slice *slice =
		run ? wkl_graph_slice_before(graph, run->cpu, halfway) : NULL;
	bool was_idle = slice && slice->end >= halfway && slice->thread == WKL_IDLE;

	wkl_graph_release_intervals(graph, sleep->waker.thread);
	return was_idle;
}

static bool count_wakings(struct search *search, uint32_t thread)
{
	struct wkl_graph *graph = search->graph;
	uint32_t name = graph->threads[thread].name;
	struct sleepers *own = &search->names[name];
	const struct wkl_thread_interval *interval;

	for (int64_t time = INT64_MAX;
	     (interval = wkl_graph_interval_before(graph, thread, time));) {
		const struct wkl_thread_interval sleep = *interval;

		time = sleep.start;
		if (!may_be_packet(graph, &sleep))
			continue;
		own->wakings++;
		own->on_idle += sleep.waker.thread == WKL_IDLE;

		uint32_t other = graph->threads[sleep.waker.thread].name;

		if (sleep.waker.thread == WKL_IDLE || other == WKL_NO_TEXT)
			continue;

		struct pair *pair = wkl_find_or_append(
			&search->pairs, &search->pair_places, (uint64_t)name << 32 | other,
			(struct pair){ .sleepers = name, .bystanders = other });

		if (!pair)
			return false;
		pair->wakings++;
		if (own->compared < COMPARED_WAKINGS || own->wakings % COMPARED_WAKINGS == 0) {
			own->compared++;
			own->idle_meanwhile += was_idle_meanwhile(graph, &sleep);
		}
	}
	wkl_graph_release_intervals(graph, thread);
	return true;
}

static bool is_nearly_all(uint64_t part, const struct sleepers *sleepers)
{
	return sleepers->wakings - part <= sleepers->wakings / WKL_STRAY_WAKINGS_DIVISOR;
}

/* A thread that a network card wakes is unfit: the rest of that burst would land on it. */
static bool is_fit(const struct sleepers *sleepers)
{
	return is_nearly_all(sleepers->wakings - sleepers->on_idle, sleepers);
}

/* Chance would have put many of the wakings on the idle task. */
static bool avoids_idle(const struct sleepers *sleepers)
{
	return sleepers->idle_meanwhile >= WKL_MIN_IDLE_CHANCES &&
	       (double)sleepers->idle_meanwhile * (double)sleepers->wakings >=
		       WKL_MIN_IDLE_CHANCES * (double)sleepers->on_idle *
			       (double)sleepers->compared;
}

/* A busy server leaves its CPU no idle time to compare with. But it answers the way it is asked. */
static bool prove_by_replies(struct search *search)
{
	bool has_proved = false;

	WKL_FOR_EACH (pair, &search->pairs)
		search->names[pair->sleepers].by_proven = 0;
	WKL_FOR_EACH (pair, &search->pairs) {
		struct sleepers *own = &search->names[pair->sleepers];

		if (own->is_proven || !search->names[pair->bystanders].is_proven ||
		    !wkl_map_get(&search->pair_places,
				 (uint64_t)pair->bystanders << 32 | pair->sleepers))
			continue;
		own->by_proven += pair->wakings;
		own->is_proven = own->by_proven > own->wakings / WKL_REPLY_WAKINGS_DIVISOR &&
				 is_nearly_all(own->by_fit, own);
		has_proved |= own->is_proven;
	}
	return has_proved;
}

static void judge(struct search *search)
{
	WKL_FOR_EACH (pair, &search->pairs)
		if (is_fit(&search->names[pair->bystanders]))
			search->names[pair->sleepers].by_fit += pair->wakings;
	WKL_FOR_EACH (pair, &search->pairs) {
		struct sleepers *own = &search->names[pair->sleepers];

		own->is_proven = is_nearly_all(own->by_fit, own) && avoids_idle(own);
	}
	for (unsigned tier = 0; tier < WKL_MAX_TIERS && prove_by_replies(search); tier++)
		continue;
}

bool wkl_find_loopback(struct wkl_graph *graph)
{
	struct wkl_graph_store *store = wkl_store_of(graph);
	WKL_AUTO_CLEAR(search) struct search search = { .graph = graph };

	if (!(search.names = wkl_try_new0(struct sleepers, store->texts.all.count)))
		return false;
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
		if (graph->threads[i].on_loopback && !count_wakings(&search, i))
			return false;
	judge(&search);
	WKL_FOR_EACH (thread, &store->threads)
		thread->on_loopback = thread->on_loopback && search.names[thread->name].is_proven;
	wkl_graph_release_timelines(graph);
	return !graph->out_of_memory;
}
