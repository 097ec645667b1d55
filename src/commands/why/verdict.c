/* Writes the summary of a path: what matters most in words, and a table. */

#include "analysis/path_summary.h"
#include "base/durations.h"
#include "report/ranking.h"

#define SCREENFUL 10
#define MAX_CHAIN_NAMED 6
/* In percent of the window: what is worth a sentence. */
#define NOTABLE 10
#define WORTH_WARNING 1
/* A detail stands for its row without a share if it has this many percent of it. */
#define NEARLY_ALL 95

static enum wkl_path_state longest_state(const int64_t *states, enum wkl_path_state except)
{
	enum wkl_path_state longest =
		except == WKL_PATH_UNKNOWN ? WKL_PATH_RUNNING : WKL_PATH_UNKNOWN;

	for (enum wkl_path_state state = 0; state < WKL_PATH_STATE_COUNT; state++)
		if (state != except && states[state] > states[longest])
			longest = state;
	return longest;
}

/* A new string, or NULL. */
static char *describe_row(const struct wkl_why_summary *summary, const struct wkl_why_group *group,
			  enum wkl_path_state state)
{
	if (!group->causes[state])
		return NULL;

	const struct wkl_why_cause *cause = &summary->causes.items[group->causes[state] - 1];
	g_autofree char *words = wkl_why_describe(summary->why, state, &cause->detail);
	double share = wkl_percent(cause->total, group->states[state]);

	if (!words || share >= NEARLY_ALL)
		return g_steal_pointer(&words);
	return g_strdup_printf("%s (%.0f%% of this)", words, share);
}

/* "in read (pipe_read)" or "at 0.25 IPC", as a new string; or NULL. */
static char *annotation_words(const struct wkl_why_summary *summary,
			      const struct wkl_why_group *group, enum wkl_path_state state)
{
	struct wkl_stack_weight weight = wkl_stack_tally_heaviest(
		&summary->resolver, wkl_why_row_number(summary, group, state));
	g_autofree char *speed =
		state == WKL_PATH_RUNNING ? wkl_speed_words(group->ipc, group->mhz) : NULL;

	if (!weight.resolved->words)
		return speed ? g_strconcat("at ", speed, NULL) : NULL;

	double share = wkl_percent(weight.total, group->states[state]);

	if (share >= NEARLY_ALL)
		return g_strconcat("in ", weight.resolved->words->bytes, NULL);
	return g_strdup_printf("in %s for %.0f%% of this", weight.resolved->words->bytes, share);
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
static char *state_words(const struct wkl_why_summary *summary, const struct wkl_why_group *group,
			 enum wkl_path_state state)
{
	const struct wkl_why_cause *cause =
		group->causes[state] ? &summary->causes.items[group->causes[state] - 1] : NULL;
	bool telling = cause && state != WKL_PATH_TIMER && cause->total * 2 >= group->states[state];
	g_autofree char *detail =
		telling ? wkl_why_describe(summary->why, state, &cause->detail) : NULL;

	if (!detail)
		return g_strdup(wkl_why_activity(state));

	bool alone = wkl_percent(cause->total, group->states[state]) >= NEARLY_ALL;

	if (state == WKL_PATH_RUNNABLE)
		return g_strdup_printf("%s: %s%s", wkl_why_activity(state),
				       alone ? "" : "for most of that, ", detail);
	return g_strdup_printf("%s (%s%s)", wkl_why_activity(state), alone ? "" : "mostly ",
			       detail);
}

static char *activity_words(const struct wkl_why_summary *summary,
			    const struct wkl_why_group *group, enum wkl_path_state state)
{
	return join_words(state_words(summary, group, state),
			  state == WKL_PATH_BLOCKED ? ", " : " ",
			  annotation_words(summary, group, state));
}

static void say_verdict(const struct wkl_why_summary *summary)
{
	const struct wkl_why *why = summary->why;
	const struct wkl_why_group *own = summary->groups.items, *other = NULL;
	enum wkl_path_state own_wait = longest_state(own->states, WKL_PATH_RUNNING);
	int64_t ran = summary->own[WKL_PATH_RUNNING], by_others = summary->window - own->total;
	g_autoptr(GString) words = g_string_new(NULL);

	for (size_t i = 1; i < summary->groups.count; i++)
		if (!other || summary->groups.items[i].total > other->total)
			other = &summary->groups.items[i];

	bool uncertain = other && wkl_why_hidden_interrupts(why->graph);

	g_string_printf(words, "%s took %s%s. ", wkl_who(why->graph, why->thread).text,
			wkl_duration_words(summary->window).text,
			uncertain ? ", and who woke it is uncertain: in this trace a thread that "
				    "was merely interrupted looks like a waker"
				  : "");
	// The last waker's chain passes over whatever else the thread ran meanwhile.
	g_string_append(words, why->walk == WKL_WALK_LAST ? "On this path it" : "It");
	if (ran)
		g_string_append_printf(words, " ran for %s", wkl_duration_words(ran).text);
	else
		g_string_append(words, " was not seen to run");

	if (wkl_percent(summary->window - ran, summary->window) < NOTABLE) {
		g_autofree char *speed = annotation_words(summary, own, WKL_PATH_RUNNING);

		g_string_append_printf(words, " (%.0f%%): its own work is what takes the time%s%s.",
				       wkl_percent(ran, summary->window), speed ? ", " : "",
				       speed ?: "");
	} else if (other && by_others > own->states[own_wait]) {
		enum wkl_path_state state = longest_state(other->states, WKL_PATH_STATE_COUNT);
		g_autofree char *activity = activity_words(summary, other, state);

		if (other->total * 2 < by_others)
			g_string_append_printf(
				words,
				"; %s (%.0f%%) went to waiting for %zu others. The largest part,",
				wkl_duration_words(by_others).text,
				wkl_percent(by_others, summary->window), summary->groups.count - 1);
		else
			g_string_append_c(words, ';');
		g_string_append_printf(
			words, " %s (%.0f%%)%s %s to waiting for %s, which was %s%s.",
			wkl_duration_words(other->total).text,
			wkl_percent(other->total, summary->window),
			other->total * 2 < by_others ? "," : "",
			uncertain ? "may have gone" : "went",
			wkl_why_group_words(why, other->representative).text,
			wkl_percent(other->states[state], other->total) < NEARLY_ALL ? "mostly "
										     : "",
			activity);
	} else if (own->states[own_wait]) {
		g_autofree char *activity = activity_words(summary, own, own_wait);

		g_string_append_printf(words, "; for %s (%.0f%%) it%s was %s.",
				       wkl_duration_words(own->states[own_wait]).text,
				       wkl_percent(own->states[own_wait], summary->window),
				       own->states[own_wait] > summary->own[own_wait]
					       ? ", or a thread that shares its row,"
					       : "",
				       activity);
	} else {
		g_string_append(words, "; the rest is the work of the threads that share its row.");
	}
	wkl_sink_say(why->run->sink, "%s", words->str);
	wkl_sink_blank_line(why->run->sink);
}

/* When the path is last in each wait, or below it. The caller frees it. NULL: no memory. */
static int64_t *find_wait_ends(const struct wkl_path *path)
{
	int64_t *ends = g_try_new(int64_t, path->waits.count);

	if (!ends)
		return NULL;
	for (size_t i = 0; i < path->waits.count; i++)
		ends[i] = WKL_NO_TIME;
	WKL_FOR_EACH (segment, &path->segments)
		ends[segment->wait] = segment->end;
	for (size_t i = path->waits.count - 1; i > 0; i--)
		ends[path->waits.items[i].waiter] = MAX(ends[path->waits.items[i].waiter], ends[i]);
	return ends;
}

/* Says where the waiter mostly slept in one of the path's waits, and where its waker was. */
static void say_locations(const struct wkl_why *why, uint32_t wait)
{
	const struct wkl_path_wait *waits = why->path.waits.items;
	const struct wkl_text
		*slept = wkl_stack_tally_heaviest(&why->annotated.waiters, wait).resolved->words,
		*woke = wkl_stack_tally_heaviest(&why->annotated.wakers, wait).resolved->words;
	struct wkl_who waiter = wkl_who(why->graph, waits[waits[wait].waiter].thread);

	if (slept && woke)
		wkl_sink_say(why->run->sink, "  %s slept in %s, and was woken from %s.",
			     waiter.text, slept->bytes, woke->bytes);
	else if (slept || woke)
		wkl_sink_say(why->run->sink, "  %s %s %s.", waiter.text,
			     slept ? "slept in" : "was woken from", (slept ?: woke)->bytes);
}

/* Goes down from the path's own thread, each time to the thread that it waited longest for. */
static struct wkl_error *say_chain(const struct wkl_why_summary *summary)
{
	const struct wkl_why *why = summary->why;
	const struct wkl_path_wait *waits = why->path.waits.items;
	g_autofree int64_t *totals = wkl_why_sum_waits(&why->path);
	g_autofree int64_t *ends = find_wait_ends(&why->path);
	g_autofree uint32_t *longest = g_try_new0(uint32_t, why->path.waits.count);
	g_autoptr(GString) words = g_string_new(wkl_who(why->graph, why->thread).text);
	uint32_t last = 0, named = 0;

	WKL_TRY_ALLOC(totals && ends && longest);
	for (uint32_t i = 1; i < why->path.waits.count; i++)
		if (!longest[waits[i].waiter] || totals[i] > totals[longest[waits[i].waiter]])
			longest[waits[i].waiter] = i;
	for (; longest[last] && wkl_percent(totals[longest[last]], summary->window) >= NOTABLE;
	     last = longest[last]) {
		uint32_t next = waits[longest[last]].thread;
		const struct wkl_graph_thread *waiter = &why->graph->threads[waits[last].thread];
		bool forked = waiter->forked && waiter->parent == next &&
			      ends[longest[last]] <= waiter->born;
		const struct wkl_resolved_stack *resolved =
			wkl_stack_tally_heaviest(&why->annotated.waiters, longest[last]).resolved;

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
		say_locations(why, wait = longest[wait]);
	return NULL;
}

static void say_inversion(const struct wkl_why_summary *summary)
{
	const struct wkl_why *why = summary->why;

	if (wkl_percent(summary->inversion.total, summary->window) < WORTH_WARNING)
		return;

	const struct wkl_segment *segment = &why->path.segments.items[summary->inversion.segment];
	const struct wkl_hold *hold = &why->holders.longest.items[summary->inversion.segment];

	wkl_why_tell(why->run,
		     "priority inversion for %s: %s, at priority %d, waited for %s, at %d, which "
		     "%s, at %d, kept off CPU %d",
		     wkl_duration_words(summary->inversion.total).text,
		     wkl_who(why->graph, why->thread).text, segment->own_priority,
		     wkl_who(why->graph, segment->thread).text, segment->priority,
		     wkl_who_as(why->graph, hold->thread, hold->name).text, hold->priority,
		     wkl_host_cpu(&why->graph->hosts, hold->cpu));
}

static void say_starvation(const struct wkl_why_summary *summary)
{
	const struct wkl_why *why = summary->why;

	if (wkl_percent(why->path.starved, summary->window) >= WORTH_WARNING)
		wkl_why_tell(
			why->run,
			"an interrupt was handled up to %s late in all, as its thread could not "
			"run; that counts from the thread's waking, which may have been for "
			"earlier work",
			wkl_duration_words(why->path.starved).text);
}

/* A disk or a busy machine can take a little from each of many rows. */
static void say_states(const struct wkl_why_summary *summary)
{
	g_autoptr(GString) words = g_string_new(NULL);
	int64_t left[WKL_PATH_STATE_COUNT];

	memcpy(left, summary->all, sizeof(left));
	for (enum wkl_path_state state;
	     wkl_percent(left[state = longest_state(left, WKL_PATH_STATE_COUNT)],
			 summary->window) >= WORTH_WARNING;
	     left[state] = 0)
		g_string_append_printf(words, "%s%s %.0f%%", words->len ? ", " : "",
				       wkl_path_state_name(state),
				       wkl_percent(left[state], summary->window));
	wkl_sink_say(summary->why->run->sink, "The whole path by state: %s.", words->str);
}

static void say_next_steps(const struct wkl_why_summary *summary, size_t hidden_rows)
{
	const struct wkl_why *why = summary->why;
	struct wkl_sink *sink = why->run->sink;

	if (why->walk == WKL_WALK_LAST && why->options->walk == WKL_NOT_GIVEN)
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

static struct wkl_error *add_row(const struct wkl_why_summary *summary,
				 const struct wkl_why_group *group, enum wkl_path_state state,
				 struct wkl_ranking *ranking)
{
	struct wkl_why *why = summary->why;
	g_autofree char *detail = describe_row(summary, group, state);
	union wkl_cell *row = wkl_ranking_add(ranking);
	bool runs = state == WKL_PATH_RUNNING;

	WKL_TRY_ALLOC(row);
	if (why->run->sink->for_people)
		detail = join_words(detail, ", ", annotation_words(summary, group, state));
	wkl_path_annotations_fill(
		&why->annotated, row + COLUMN_COUNT,
		wkl_stack_tally_heaviest(&summary->resolver,
					 wkl_why_row_number(summary, group, state))
			.resolved,
		runs ? group->ipc : NAN, runs ? group->mhz : NAN);
	row[SHARE].real = wkl_percent(group->states[state], summary->window);
	row[TIME].integer = group->states[state];
	return wkl_why_fill_row(why, row + HOST, group->representative, state, detail);
}

/* A row's words are dear, so only those that can be among the @p top are made. */
static struct wkl_error *add_rows(const struct wkl_why_summary *summary, size_t top,
				  struct wkl_ranking *ranking, size_t *left_out)
{
	WKL_AUTO_CLEAR(wkl_durations) struct wkl_durations times = { 0 };

	WKL_FOR_EACH (group, &summary->groups)
		for (enum wkl_path_state state = 0; state < WKL_PATH_STATE_COUNT; state++)
			WKL_TRY_ALLOC(!group->states[state] ||
				      wkl_durations_add(&times, group->states[state]));
	*left_out = wkl_durations_count(&times) - MIN(top, wkl_durations_count(&times));

	int64_t least = *left_out ? wkl_durations_select(&times, *left_out) : 1;
	size_t ties = top;

	WKL_FOR_EACH (group, &summary->groups) {
		for (enum wkl_path_state state = 0; state < WKL_PATH_STATE_COUNT; state++) {
			if (group->states[state] < least ||
			    (group->states[state] == least && !ties))
				continue;
			ties -= group->states[state] == least;
			WKL_TRY(add_row(summary, group, state, ranking));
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
	WKL_AUTO_CLEAR(wkl_why_summary)
	struct wkl_why_summary summary = { why, .window = why->to - why->from };
	WKL_AUTO_CLEAR(wkl_ranking)
	struct wkl_ranking ranking = { { "path", columns, COLUMN_COUNT } };
	struct wkl_sink *sink = why->run->sink;
	size_t top = wkl_top_rows(why->options->top, SCREENFUL, sink), left_out = 0;

	wkl_path_annotations_add_columns(&why->annotated, &ranking.table, columns);
	WKL_TRY(wkl_why_sum_up(&summary));
	g_assert(summary.groups.items);
	WKL_TRY(add_rows(&summary, top, &ranking, &left_out));
	say_verdict(&summary);
	WKL_TRY(wkl_ranking_write(&ranking, TIME, 0, top, sink));
	wkl_sink_blank_line(sink);
	if (left_out)
		say_states(&summary);
	WKL_TRY(say_chain(&summary));
	wkl_why_say_moves(why);
	say_inversion(&summary);
	say_starvation(&summary);
	wkl_why_say_turns(why);
	wkl_why_say_limits(why->run, why->graph, summary.all);
	say_next_steps(&summary, left_out);
	return NULL;
}
