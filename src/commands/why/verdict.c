/* Writes the summary of a path: what matters most in words, and a table. */

#include "base/durations.h"
#include "commands/why/why.h"
#include "report/ranking.h"

#define SCREENFUL 10
#define MAX_CHAIN_NAMED 6
/* In percent of the window: what is worth a sentence. */
#define NOTABLE 10
#define WORTH_WARNING 1

static enum wkl_path_state longest_state(const int64_t *states, enum wkl_path_state except)
{
	enum wkl_path_state longest =
		except == WKL_PATH_UNKNOWN ? WKL_PATH_RUNNING : WKL_PATH_UNKNOWN;

	for (enum wkl_path_state state = 0; state < WKL_PATH_STATE_COUNT; state++)
		if (state != except && states[state] > states[longest])
			longest = state;
	return longest;
}

/* The group must have time in the state. */
static const struct wkl_path_row *
row_of(const struct wkl_why *why, const struct wkl_path_group *group, enum wkl_path_state state)
{
	return &why->summary.rows.items[group->rows[state] - 1];
}

/* "in read (pipe_read)" or "at 0.25 IPC", as a new string; or NULL. */
static char *annotation_words(const struct wkl_why *why, const struct wkl_path_group *group,
			      enum wkl_path_state state)
{
	struct wkl_weight weight = wkl_heaviest_in(&why->summary.stacks, group->rows[state] - 1);
	const struct wkl_resolved_stack *stack = weight.example;
	g_autofree char *speed =
		state == WKL_PATH_RUNNING ? wkl_speed_words(group->ipc, group->mhz) : NULL;

	if (!stack)
		return speed ? g_strconcat("at ", speed, NULL) : NULL;

	double share = wkl_percent(weight.total, group->states[state]);

	if (share >= WKL_NEARLY_ALL)
		return g_strconcat("in ", stack->words->bytes, NULL);
	return g_strdup_printf("in %s for %.0f%% of this", stack->words->bytes, share);
}

/* Takes @p first and @p second, either of which may be NULL. */
static char *join_words(char *first, const char *separator, char *second)
{
	if (!first || !second)
		return first ?: second;

	char *both = g_strconcat(first, separator, second, NULL);

	g_free(first);
	g_free(second);
	return both;
}

/* "waiting for a disk (vda)", as a new string. */
static char *state_words(const struct wkl_why *why, const struct wkl_path_group *group,
			 enum wkl_path_state state)
{
	const struct wkl_path_row *row = row_of(why, group, state);
	bool telling = state != WKL_PATH_RUNNING && state != WKL_PATH_TIMER &&
		       wkl_why_has_main_detail(row);
	g_autofree char *detail = telling ? wkl_why_describe(why, state, &row->detail) : NULL;

	if (!detail)
		return g_strdup(wkl_path_activity(state));

	bool alone = wkl_percent(row->detail_time, group->states[state]) >= WKL_NEARLY_ALL;

	if (state == WKL_PATH_RUNNABLE)
		return g_strdup_printf("%s: %s%s", wkl_path_activity(state),
				       alone ? "" : "for most of that, ", detail);
	return g_strdup_printf("%s (%s%s)", wkl_path_activity(state), alone ? "" : "mostly ",
			       detail);
}

static char *activity_words(const struct wkl_why *why, const struct wkl_path_group *group,
			    enum wkl_path_state state)
{
	return join_words(state_words(why, group, state), state == WKL_PATH_BLOCKED ? ", " : " ",
			  annotation_words(why, group, state));
}

static void say_verdict(const struct wkl_why *why)
{
	const struct wkl_path_group *own = why->summary.groups.items, *other = NULL;
	enum wkl_path_state own_wait = longest_state(own->states, WKL_PATH_RUNNING);
	int64_t ran = why->summary.own[WKL_PATH_RUNNING],
		by_others = wkl_why_length(why) - own->total;
	g_autoptr(GString) words = g_string_new(NULL);

	for (size_t i = 1; i < why->summary.groups.count; i++)
		if (!other || why->summary.groups.items[i].total > other->total)
			other = &why->summary.groups.items[i];

	bool uncertain = other && wkl_why_hidden_interrupts(why->graph);

	g_string_printf(words, "%s took %s%s. ", wkl_who(why->graph, why->path.thread).text,
			wkl_duration_words(wkl_why_length(why)).text,
			uncertain ? ", and who woke it is uncertain: in this trace a thread that "
				    "was merely interrupted looks like a waker"
				  : "");
	// The last waker's chain passes over whatever else the thread ran meanwhile.
	g_string_append(words, why->path.walk == WKL_WALK_LAST ? "On this path it" : "It");
	if (ran)
		g_string_append_printf(words, " ran for %s", wkl_duration_words(ran).text);
	else
		g_string_append(words, " was not seen to run");

	if (wkl_why_share(why, wkl_why_length(why) - ran) < NOTABLE) {
		g_autofree char *speed = annotation_words(why, own, WKL_PATH_RUNNING);

		g_string_append_printf(words, " (%.0f%%): its own work is what takes the time%s%s.",
				       wkl_why_share(why, ran), speed ? ", " : "", speed ?: "");
	} else if (other && by_others > own->states[own_wait]) {
		enum wkl_path_state state = longest_state(other->states, WKL_PATH_STATE_COUNT);
		g_autofree char *activity = activity_words(why, other, state);

		if (other->total * 2 < by_others)
			g_string_append_printf(
				words,
				"; %s (%.0f%%) went to waiting for %zu others. The largest part,",
				wkl_duration_words(by_others).text, wkl_why_share(why, by_others),
				why->summary.groups.count - 1);
		else
			g_string_append_c(words, ';');
		g_string_append_printf(
			words, " %s (%.0f%%)%s %s to waiting for %s, which was %s%s.",
			wkl_duration_words(other->total).text, wkl_why_share(why, other->total),
			other->total * 2 < by_others ? "," : "",
			uncertain ? "may have gone" : "went",
			wkl_why_group_words(why->graph, why->options->by, other->representative)
				.text,
			wkl_percent(other->states[state], other->total) < WKL_NEARLY_ALL ? "mostly "
											 : "",
			activity);
	} else if (own->states[own_wait]) {
		g_autofree char *activity = activity_words(why, own, own_wait);

		g_string_append_printf(words, "; for %s (%.0f%%) it%s was %s.",
				       wkl_duration_words(own->states[own_wait]).text,
				       wkl_why_share(why, own->states[own_wait]),
				       own->states[own_wait] > why->summary.own[own_wait]
					       ? ", or a thread that shares its row,"
					       : "",
				       activity);
	} else {
		g_string_append(words, "; the rest is the work of the threads that share its row.");
	}
	wkl_sink_say(why->run->sink, "%s", words->str);
	wkl_sink_blank_line(why->run->sink);
}

/* Says where the waiter mostly slept in one of the path's waits, and where its waker was. */
static void say_locations(const struct wkl_why *why, uint32_t wait)
{
	const struct wkl_path_wait *waits = why->path.waits.items;
	const struct wkl_text *slept = wkl_heaviest_stack(&why->annotations.waiters, wait)->words,
			      *woke = wkl_heaviest_stack(&why->annotations.wakers, wait)->words;
	struct wkl_who waiter = wkl_who(why->graph, waits[waits[wait].waiter].thread);

	if (slept && woke)
		wkl_sink_say(why->run->sink, "  %s slept in %s, and was woken from %s.",
			     waiter.text, slept->bytes, woke->bytes);
	else if (slept || woke)
		wkl_sink_say(why->run->sink, "  %s %s %s.", waiter.text,
			     slept ? "slept in" : "was woken from", (slept ?: woke)->bytes);
}

/* Goes down from the path's own thread, each time to the thread that it waited longest for. */
static void say_chain(const struct wkl_why *why)
{
	const struct wkl_path_wait *waits = why->path.waits.items;
	g_autoptr(GString) words = g_string_new(wkl_who(why->graph, why->path.thread).text);
	uint32_t last = 0, named = 0;

	for (uint32_t below;
	     (below = waits[last].longest) && wkl_why_share(why, waits[below].total) >= NOTABLE;
	     last = below) {
		uint32_t next = waits[below].thread;
		const struct wkl_graph_thread *waiter = &why->graph->threads[waits[last].thread];
		bool forked = waiter->forked && waiter->parent == next &&
			      waits[below].end <= waiter->born;
		const struct wkl_resolved_stack *resolved =
			wkl_heaviest_stack(&why->annotations.waiters, below);

		if (named++ >= MAX_CHAIN_NAMED)
			continue;
		g_string_append_printf(words, "%s %s %s", last ? ", which" : "",
				       forked ? "was started by" : "waited for",
				       wkl_who(why->graph, next).text);
		if (resolved->words)
			g_string_append_printf(words, " (%s)",
					       (resolved->function ?: resolved->words)->bytes);
	}
	if (named > MAX_CHAIN_NAMED)
		g_string_append_printf(words, ", and so on through %u more to %s",
				       named - MAX_CHAIN_NAMED,
				       wkl_who(why->graph, waits[last].thread).text);
	if (named)
		wkl_sink_say(why->run->sink, "%s.", words->str);
	for (uint32_t i = 0, wait = 0; i < MIN(named, MAX_CHAIN_NAMED); i++)
		say_locations(why, wait = waits[wait].longest);
}

/* A new string. */
static char *holder_words(const struct wkl_why *why, struct wkl_hold longest)
{
	g_autoptr(GString) words = g_string_new(NULL);
	int64_t there = 0;

	WKL_FOR_EACH (hold, &why->holders.moved.list)
		there +=
			hold->thread == longest.thread && hold->cpu == longest.cpu ? hold->time : 0;
	g_string_printf(words, "; %s held them longest, for %s",
			wkl_who_as(why->graph, longest.thread, longest.name).text,
			wkl_duration_words(longest.time).text);
	if (there < longest.time)
		g_string_append_printf(words, " (%s of it on CPU %d)",
				       wkl_duration_words(there).text,
				       wkl_host_cpu(&why->graph->hosts, longest.cpu));
	return g_strdup(words->str);
}

static void say_moves(struct wkl_why *why)
{
	struct wkl_holds *moved = &why->holders.moved;
	struct wkl_hold longest = wkl_holds_longest(moved);
	int64_t queued = 0;

	WKL_FOR_EACH (hold, &moved->list)
		queued += hold->time;
	if (wkl_why_share(why, queued) < NOTABLE)
		return;

	g_autofree char *queues = wkl_queue_words(moved, &why->graph->hosts);
	g_autofree char *holder =
		longest.kind == WKL_HOLD_THREAD ? holder_words(why, longest) : NULL;

	if (queues)
		wkl_sink_say(why->run->sink, "In waits that moved between CPUs, it queued on %s%s.",
			     queues, holder ?: "");
}

static void say_inversion(const struct wkl_why *why)
{
	if (wkl_why_share(why, why->holders.inversion.total) < WORTH_WARNING)
		return;

	const struct wkl_segment *segment =
		&why->path.segments.items[why->holders.inversion.longest_segment];
	const struct wkl_hold *hold =
		&why->holders.longest.items[why->holders.inversion.longest_segment];

	wkl_why_tell(why->run,
		     "priority inversion for %s: %s, at priority %d, waited for %s, at %d, which "
		     "%s, at %d, kept off CPU %d",
		     wkl_duration_words(why->holders.inversion.total).text,
		     wkl_who(why->graph, why->path.thread).text, segment->own_priority,
		     wkl_who(why->graph, segment->thread).text, segment->priority,
		     wkl_who_as(why->graph, hold->thread, hold->name).text, hold->priority,
		     wkl_host_cpu(&why->graph->hosts, hold->cpu));
}

static void say_starvation(const struct wkl_why *why)
{
	if (wkl_why_share(why, why->path.starved) >= WORTH_WARNING)
		wkl_why_tell(
			why->run,
			"an interrupt was handled up to %s late in all, as its thread could not "
			"run; that counts from the thread's waking, which may have been for "
			"earlier work",
			wkl_duration_words(why->path.starved).text);
}

/* A disk or a busy machine can take a little from each of many rows. */
static void say_states(const struct wkl_why *why)
{
	g_autoptr(GString) words = g_string_new(NULL);
	int64_t left[WKL_PATH_STATE_COUNT];

	memcpy(left, why->summary.all, sizeof(left));
	for (enum wkl_path_state state;
	     wkl_why_share(why, left[state = longest_state(left, WKL_PATH_STATE_COUNT)]) >=
	     WORTH_WARNING;
	     left[state] = 0)
		g_string_append_printf(words, "%s%s %.0f%%", words->len ? ", " : "",
				       wkl_path_state_name(state), wkl_why_share(why, left[state]));
	wkl_sink_say(why->run->sink, "The whole path by state: %s.", words->str);
}

static void say_next_steps(const struct wkl_why *why, size_t hidden_rows)
{
	struct wkl_sink *sink = why->run->sink;

	if (why->path.walk == WKL_WALK_LAST && why->options->walk == WKL_NOT_GIVEN)
		wkl_sink_say(sink, "It waits for its children, so this is the chain that finished "
				   "last; --walk wait explains each wait instead.");
	if (hidden_rows)
		wkl_sink_say(sink,
			     "%zu smaller rows are left out: --top 0 shows them, and --by comm "
			     "joins threads of one name.",
			     hidden_rows);
	wkl_sink_say(sink, "More: --segments lists the path, --tree shows who waited for whom, "
			   "--serial where nothing ran beside it.");
}

enum column {
	SHARE,
	TIME,
	HOST,
	PID,
	TID,
	COMM,
	WHO,
	STATE,
	DETAIL,
	COLUMN_COUNT
};

static struct wkl_error *add_row(struct wkl_why *why, const struct wkl_path_group *group,
				 enum wkl_path_state state, struct wkl_ranking *ranking)
{
	g_autofree char *detail = wkl_why_describe_row(why, row_of(why, group, state));
	union wkl_cell *row = wkl_ranking_add(ranking);
	bool runs = state == WKL_PATH_RUNNING;

	WKL_TRY_ALLOC(row);
	if (why->run->sink->for_people)
		detail = join_words(detail, ", ", annotation_words(why, group, state));
	wkl_why_fill_annotations(&why->annotations, row + COLUMN_COUNT,
				 wkl_heaviest_stack(&why->summary.stacks, group->rows[state] - 1),
				 runs ? group->ipc : NAN, runs ? group->mhz : NAN);
	row[SHARE].real = wkl_why_share(why, group->states[state]);
	row[TIME].integer = group->states[state];
	return wkl_why_fill_row(why, row + HOST, group->representative, state, detail);
}

/* A row's words are dear, so only those that can be among the @p top are made. */
static struct wkl_error *add_rows(struct wkl_why *why, size_t top, struct wkl_ranking *ranking,
				  size_t *left_out)
{
	WKL_AUTO_CLEAR(wkl_durations) struct wkl_durations times = { 0 };

	WKL_FOR_EACH (group, &why->summary.groups)
		for (enum wkl_path_state state = 0; state < WKL_PATH_STATE_COUNT; state++)
			WKL_TRY_ALLOC(!group->states[state] ||
				      wkl_durations_add(&times, group->states[state]));
	*left_out = wkl_durations_count(&times) - MIN(top, wkl_durations_count(&times));

	int64_t least = *left_out ? wkl_durations_select(&times, *left_out) : 1;
	size_t ties = top;

	WKL_FOR_EACH (group, &why->summary.groups) {
		for (enum wkl_path_state state = 0; state < WKL_PATH_STATE_COUNT; state++) {
			if (group->states[state] < least ||
			    (group->states[state] == least && !ties))
				continue;
			ties -= group->states[state] == least;
			WKL_TRY(add_row(why, group, state, ranking));
		}
	}
	return NULL;
}

struct wkl_error *wkl_why_write_verdict(struct wkl_why *why)
{
	static const char *const who_titles[] = { "Thread", "Process", "Name", "Name" };
	struct wkl_column columns[COLUMN_COUNT + WKL_ANNOTATION_COLUMNS] = {
		{ "share_pct", "Share", WKL_COLUMN_PERCENT, 7 },
		{ "time_ns", "Time", WKL_COLUMN_DURATION },
		WKL_UNTITLED_HOST_COLUMN("host"),
		{ "pid", NULL, WKL_COLUMN_INTEGER },
		{ "tid", NULL, WKL_COLUMN_INTEGER },
		{ "comm", NULL, WKL_COLUMN_TEXT },
		{ NULL, who_titles[why->options->by], WKL_COLUMN_TEXT, .left_aligned = true },
		{ "state", "State", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "detail", "Detail", WKL_COLUMN_TEXT, .left_aligned = true },
	};
	WKL_AUTO_CLEAR(wkl_ranking)
	struct wkl_ranking ranking = {
		.table = { .name = "path", .columns = columns, .column_count = COLUMN_COUNT }
	};
	struct wkl_sink *sink = why->run->sink;
	size_t top = wkl_top_rows(why->options->top, SCREENFUL, sink), left_out = 0;

	wkl_why_add_annotation_columns(&why->annotations, &ranking.table, columns);
	g_assert(why->summary.groups.items);
	WKL_TRY(add_rows(why, top, &ranking, &left_out));
	say_verdict(why);
	WKL_TRY(wkl_ranking_write(&ranking, TIME, 0, top, sink));
	wkl_sink_blank_line(sink);
	if (left_out)
		say_states(why);
	say_chain(why);
	say_moves(why);
	say_inversion(why);
	say_starvation(why);
	wkl_why_say_limits(why->run, why->graph, why->summary.all);
	say_next_steps(why, left_out);
	return NULL;
}
