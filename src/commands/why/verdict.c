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

/* "in read (pipe_read)" or "at 0.25 IPC", as a new string; or NULL. */
static char *annotation_words(const struct wkl_why *why, const struct wkl_path_row *row,
			      const struct wkl_cause_account *account)
{
	const struct wkl_path_group *group = &why->summary.groups.items[row->group];
	struct wkl_weight weight =
		wkl_heaviest_in(&why->summary.stacks, row - why->summary.rows.items);
	const struct wkl_resolved_stack *stack = weight.example;
	const struct wkl_text *place = stack ? stack->words : account->function;
	double share = stack ? wkl_percent(weight.total, row->time) : account->function_share;
	g_autofree char *speed =
		row->state == WKL_PATH_RUNNING ? wkl_speed_words(group->ipc, group->mhz) : NULL;
	char *words = NULL;

	if (place && share >= WKL_NEARLY_ALL)
		words = g_strconcat("in ", place->bytes, NULL);
	else if (place)
		words = g_strdup_printf("in %s for %.0f%% of this", place->bytes, share);
	return wkl_join_words(words, ", ", speed ? g_strconcat("at ", speed, NULL) : NULL);
}

/* "waiting for a disk (vda)", as a new string. */
static char *state_words(const struct wkl_why *why, const struct wkl_path_row *row)
{
	enum wkl_path_state state = row->state;
	bool telling = state != WKL_PATH_RUNNING && state != WKL_PATH_TIMER &&
		       wkl_why_has_main_detail(row);
	g_autofree char *detail = telling ? wkl_why_describe(why, state, &row->detail) : NULL;

	if (!detail)
		return g_strdup(wkl_path_activity(state));

	bool alone = wkl_percent(row->detail_time, row->time) >= WKL_NEARLY_ALL;

	if (state == WKL_PATH_RUNNABLE)
		return g_strdup_printf("%s: %s%s", wkl_path_activity(state),
				       alone ? "" : "for most of that, ", detail);
	return g_strdup_printf("%s (%s%s)", wkl_path_activity(state), alone ? "" : "mostly ",
			       detail);
}

/* The group must have time in the state. */
static struct wkl_path_row *row_of(const struct wkl_why *why, const struct wkl_path_group *group,
				   enum wkl_path_state state)
{
	return &why->summary.rows.items[group->rows[state] - 1];
}

static struct wkl_error *add_activity(struct wkl_why *why, GString *words, struct wkl_path_row *row)
{
	struct wkl_cause_account account;

	WKL_TRY(wkl_why_account_for_row(why, row, &account));

	g_autofree char *activity = wkl_join_words(
		wkl_join_words(state_words(why, row), row->state == WKL_PATH_BLOCKED ? ", " : " ",
			       annotation_words(why, row, &account)),
		", ", wkl_why_cause_words(why, &account));

	g_string_append(words, activity);
	return NULL;
}

/* The group, other than the path's own, that has the most of it; or NULL. */
static const struct wkl_path_group *find_most_awaited(const struct wkl_why *why)
{
	const struct wkl_path_group *other = NULL;

	for (size_t i = 1; i < why->summary.groups.count; i++)
		if (!other || why->summary.groups.items[i].total > other->total)
			other = &why->summary.groups.items[i];
	return other;
}

static bool has_uncertain_wakers(const struct wkl_why *why)
{
	return why->summary.groups.count > 1 && wkl_why_hidden_interrupts(why->graph);
}

/* "make (412) took 3.2 s and ran for 40 ms", as a new string. */
static GString *begin_verdict(const struct wkl_why *why)
{
	int64_t ran = why->summary.own[WKL_PATH_RUNNING];
	GString *words = g_string_new(wkl_who(why->graph, why->path.thread).text);

	if (why->threads.count > 1)
		g_string_printf(words, "The %zu threads that match '%s'", why->threads.count,
				why->options->thread);
	// The last waker's chain passes over whatever else the thread ran meanwhile.
	g_string_append_printf(words, " took %s%s and%s ",
			       wkl_duration_words(wkl_why_length(why)).text,
			       why->threads.count > 1 ? " in all" : "",
			       why->path.walk == WKL_WALK_LAST ? ", on this path," : "");
	if (ran)
		g_string_append_printf(words, "ran for %s", wkl_duration_words(ran).text);
	else
		g_string_append_printf(words, "%s not seen to run",
				       why->threads.count > 1 ? "were" : "was");
	return words;
}

static struct wkl_error *add_own_work(struct wkl_why *why, GString *words)
{
	struct wkl_path_row *row = row_of(why, why->summary.groups.items, WKL_PATH_RUNNING);
	struct wkl_cause_account account;

	WKL_TRY(wkl_why_account_for_row(why, row, &account));

	g_autofree char *place = annotation_words(why, row, &account);

	g_string_append_printf(words, " (%.0f%%): its own work is what takes the time%s%s",
			       wkl_why_share(why, why->summary.own[WKL_PATH_RUNNING]),
			       place ? ", " : "", place ?: "");
	return NULL;
}

static struct wkl_error *add_awaited(struct wkl_why *why, GString *words,
				     const struct wkl_path_group *other, int64_t by_others)
{
	struct wkl_path_row *row =
		row_of(why, other, longest_state(other->states, WKL_PATH_STATE_COUNT));
	bool is_one_of_many = other->total * 2 < by_others;

	if (is_one_of_many)
		g_string_append_printf(
			words, "; %s (%.0f%%) went to waiting for %zu others. The largest part,",
			wkl_duration_words(by_others).text, wkl_why_share(why, by_others),
			why->summary.groups.count - 1);
	else
		g_string_append_c(words, ';');
	g_string_append_printf(
		words, " %s (%.0f%%)%s %s to waiting for %s, which was %s",
		wkl_duration_words(other->total).text, wkl_why_share(why, other->total),
		is_one_of_many ? "," : "", has_uncertain_wakers(why) ? "may have gone" : "went",
		wkl_why_group_words(why->graph, why->options->by, other->representative).text,
		wkl_percent(row->time, other->total) < WKL_NEARLY_ALL ? "mostly " : "");
	return add_activity(why, words, row);
}

/* What the threads of one row have in common. */
static const char *kinship(const struct wkl_why *why)
{
	return why->options->by == WKL_BY_PROCESS ? "of its process" : "of the same name";
}

/* Says whom and what the one thread mostly waited for. */
static struct wkl_error *add_main_wait(struct wkl_why *why, GString *words)
{
	const struct wkl_path_group *own = why->summary.groups.items,
				    *other = find_most_awaited(why);
	enum wkl_path_state own_wait = longest_state(own->states, WKL_PATH_RUNNING);
	int64_t by_others = wkl_why_length(why) - own->total;
	int64_t idle = wkl_time_awaiting_work(&why->waits, why->path.thread, why->path.window);

	if (wkl_why_share(why, wkl_why_length(why) - why->summary.own[WKL_PATH_RUNNING]) < NOTABLE)
		return add_own_work(why, words);
	// An event loop's idle time leads all over the system, and to nobody who is at fault.
	if (other && other->total * 2 < by_others && idle * 2 > wkl_why_length(why)) {
		g_string_append_printf(
			words,
			"; for %s (%.0f%%) it was probably waiting for work, so "
			"narrow the path to one job%s",
			wkl_duration_words(idle).text, wkl_why_share(why, idle),
			wkl_advice(why->run->sink, " with --span or --time-limit", ""));
		return NULL;
	}
	if (other && by_others > own->states[own_wait])
		return add_awaited(why, words, other, by_others);
	if (!own->states[own_wait]) {
		g_string_append_printf(words, "; the rest is the work of other threads %s",
				       kinship(why));
		return NULL;
	}

	struct wkl_path_row *row = row_of(why, own, own_wait);

	g_string_append_printf(words, "; for %s (%.0f%%) it ", wkl_duration_words(row->time).text,
			       wkl_why_share(why, row->time));
	if (own->states[own_wait] > why->summary.own[own_wait])
		g_string_append_printf(words, "or another thread %s ", kinship(why));
	g_string_append(words, "was ");
	return add_activity(why, words, row);
}

/* Of several threads' paths: the longest row that has a part in the first finding. */
static struct wkl_error *add_main_part(struct wkl_why *why, GString *words,
				       const struct wkl_finding *finding)
{
	struct wkl_path_row *row = NULL;

	for (size_t i = 0; i < why->causes.reasons.count; i++) {
		struct wkl_path_row *other = &why->summary.rows.items[why->summary.row_of.items[i]];

		if (&why->findings.list.items[why->causes.reasons.items[i].finding] == finding &&
		    (!row || other->time > row->time))
			row = other;
	}
	g_assert(row);
	g_string_append_printf(
		words, "; for %s (%.0f%%), %s was ", wkl_duration_words(row->time).text,
		wkl_why_share(why, row->time),
		wkl_why_group_words(why->graph, why->options->by, row->representative).text);
	return add_activity(why, words, row);
}

/* Whether a disk or a pool ranks first, in parts that one thread and state would understate. */
static bool is_spread_out(const struct wkl_why *why, const struct wkl_finding *finding)
{
	const struct wkl_path_group *other = find_most_awaited(why);

	if (finding->cause == WKL_CAUSE_WORK || finding->cause == WKL_CAUSE_SLEEP)
		return !finding->is_commands_own && other && finding->blocking > other->total &&
		       !has_uncertain_wakers(why);
	WKL_FOR_EACH (row, &why->summary.rows)
		if (row->state == WKL_PATH_DISK && row->time > wkl_why_length(why) / 2)
			return false;
	return finding->cause == WKL_CAUSE_DISK;
}

static struct wkl_error *say_verdict(struct wkl_why *why)
{
	const struct wkl_finding *finding = &why->findings.list.items[*why->findings.ranking.items];
	g_autoptr(GString) words = begin_verdict(why);

	if (wkl_why_needs_naming(why, finding) || is_spread_out(why, finding)) {
		WKL_TRY(wkl_why_say_finding(why, finding, ""));
		g_string_append_printf(words, "; the cause above accounts for %.0f%% of the time",
				       wkl_why_share(why, finding->blocking));
	} else {
		WKL_TRY(why->threads.count > 1 ? add_main_part(why, words, finding)
					       : add_main_wait(why, words));
	}
	wkl_sink_say(why->run->sink, "%s.%s", words->str,
		     has_uncertain_wakers(why)
			     ? " Who woke it is uncertain: in this trace a thread that was merely "
			       "interrupted looks like a waker."
			     : "");
	wkl_sink_blank_line(why->run->sink);
	return NULL;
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
	const struct wkl_hold *hold = &why->holders.inversion.hold;

	wkl_why_tell(why->run,
		     "priority inversion for %s: %s at %s waited for %s at %s, which "
		     "was kept off CPU %d by %s at %s",
		     wkl_duration_words(why->holders.inversion.total).text,
		     wkl_who(why->graph, why->path.thread).text,
		     wkl_priority_words(why->graph, why->path.thread, segment->own_priority).text,
		     wkl_who(why->graph, segment->thread).text,
		     wkl_priority_words(why->graph, segment->thread, segment->priority).text,
		     wkl_host_cpu(&why->graph->hosts, hold->cpu),
		     wkl_who_as(why->graph, hold->thread, hold->name).text,
		     wkl_priority_words(why->graph, hold->thread, hold->priority).text);
}

static void say_starvation(const struct wkl_why *why)
{
	if (wkl_why_share(why, why->path.starved) >= WORTH_WARNING)
		wkl_why_tell(why->run,
			     "an interrupt was handled up to %s late in all, because its thread "
			     "could not "
			     "run. That counts from when the thread was woken, perhaps for "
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
		wkl_sink_say(
			sink,
			"It waits for its children, so this is the chain that finished last%s.",
			wkl_advice(sink, "; --walk wait explains each wait instead", ""));
	wkl_say_left_out(sink, hidden_rows, "smaller row");
	if (sink->is_interactive)
		return;
	wkl_sink_say(sink, "More%s: --segments (each step), --tree (who waited for whom), %s.",
		     wkl_advice(sink, "", ", with 'wakeline why'"),
		     hidden_rows && why->options->by == WKL_BY_THREAD
			     ? "--by comm (rows by name)"
			     : "--serial (what ran alone)");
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

static struct wkl_error *add_row(struct wkl_why *why, struct wkl_path_row *row,
				 struct wkl_ranking *ranking)
{
	const struct wkl_path_group *group = &why->summary.groups.items[row->group];
	union wkl_cell *cells = wkl_ranking_add(ranking);
	bool runs = row->state == WKL_PATH_RUNNING;
	struct wkl_cause_account account;

	WKL_TRY_ALLOC(cells);
	WKL_TRY(wkl_why_account_for_row(why, row, &account));

	g_autofree char *detail = wkl_join_words(
		wkl_why_describe_row(why, row, &account), ", ",
		why->run->sink->for_people ? annotation_words(why, row, &account) : NULL);
	union wkl_cell *cause = wkl_why_fill_annotations(
		&why->annotations, cells + COLUMN_COUNT,
		wkl_heaviest_stack(&why->summary.stacks, row - why->summary.rows.items), &account,
		runs ? group->ipc : NAN, runs ? group->mhz : NAN);

	cells[SHARE].real = wkl_why_share(why, row->time);
	cells[TIME].integer = row->time;
	WKL_TRY(wkl_why_fill_cause(why, cause, &account));
	return wkl_why_fill_row(why, cells + HOST, row->representative, row->state, detail);
}

static bool is_negligible(const struct wkl_why *why, const struct wkl_path_row *row)
{
	return wkl_is_negligible(wkl_why_share(why, row->time), why->summary.rows.count,
				 why->options->top, why->run->sink);
}

/* A row's words are dear, so only those that can be among the @p top are made. */
static struct wkl_error *add_rows(struct wkl_why *why, size_t top, struct wkl_ranking *ranking,
				  size_t *left_out)
{
	WKL_AUTO_CLEAR(wkl_durations) struct wkl_durations times = { 0 };

	WKL_FOR_EACH (row, &why->summary.rows)
		WKL_TRY_ALLOC(is_negligible(why, row) || wkl_durations_add(&times, row->time));
	*left_out = wkl_durations_count(&times) - MIN(top, wkl_durations_count(&times));

	int64_t least = *left_out ? wkl_durations_select(&times, *left_out) : 1;
	size_t ties = top;

	if (wkl_durations_count(&times) - *left_out >= WKL_MIN_CROWD)
		WKL_TRY(wkl_why_ask_crowd(why));
	WKL_FOR_EACH (row, &why->summary.rows) {
		if (row->time < least || (row->time == least && !ties) || is_negligible(why, row))
			continue;
		ties -= row->time == least;
		WKL_TRY(add_row(why, row, ranking));
	}
	return NULL;
}

struct wkl_error *wkl_why_write_verdict(struct wkl_why *why)
{
	static const char *const who_titles[] = { "Thread", "Process", "Name", "Name" };
	struct wkl_column columns[COLUMN_COUNT + WKL_ANNOTATION_COLUMNS + WKL_CAUSE_COLUMNS] = {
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
	wkl_why_add_cause_columns(&ranking.table, columns);
	g_assert(why->summary.groups.items);
	WKL_TRY(add_rows(why, top, &ranking, &left_out));
	WKL_TRY(say_verdict(why));
	WKL_TRY(wkl_ranking_write(&ranking, TIME, 0, top, sink));
	wkl_sink_blank_line(sink);
	if (left_out)
		say_states(why);
	if (why->threads.count == 1) {
		say_chain(why);
		say_moves(why);
		say_inversion(why);
		say_starvation(why);
	}
	wkl_why_say_limits(why->run, why->graph, why->summary.all);
	say_next_steps(why, left_out);
	return NULL;
}
