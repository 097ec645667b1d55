/*
 * Sweeps all threads' timelines together, backwards in time. At each moment the waits form a
 * forest: a thread that waits for another's work hangs under it. Each root's own activity is
 * charged for the waiters in its tree.
 */

#include "analysis/finding_sweep.h"

#include "analysis/finding_sweep_state.h"

static void sweep_clear(struct sweep *sweep)
{
	wkl_forest_clear(&sweep->forest);
	wkl_array_clear(&sweep->heap);
	g_free(sweep->nodes);
}

/* Sums over many waiters of a long trace can pass the range. */
static void add_time(int64_t *sum, int64_t length, uint32_t times)
{
	if (__builtin_mul_overflow(length, times, &length) ||
	    __builtin_add_overflow(*sum, length, sum))
		*sum = INT64_MAX;
}

static bool has_children(const struct sweep *sweep, uint32_t thread)
{
	return sweep->forest.members[thread].children;
}

static bool is_own_doing(const struct wkl_activity *activity)
{
	return activity->cause == WKL_CAUSE_WORK || activity->cause == WKL_CAUSE_SLEEP;
}

void wkl_sweep_look_finding_up(struct sweep *sweep, uint32_t thread)
{
	struct node *node = &sweep->nodes[thread];
	const struct wkl_activity *activity = &node->activity;
	struct wkl_findings *findings = sweep->findings;
	uint8_t cause = activity->follows ? WKL_CAUSE_UNKNOWN : activity->cause, state = 0;
	uint32_t target = activity->follows ? 0 : activity->target, last = WKL_IDLE;
	bool is_commands_own = node->in_command && is_own_doing(activity);
	uint64_t key = (uint64_t)is_commands_own << 40 | (uint64_t)cause << 32 | target;

	if (sweep->options->by_thread) {
		bool is_device = !activity->follows && activity->target_kind == WKL_TARGET_DEVICE &&
				 cause != WKL_CAUSE_INTERRUPT;

		last = is_device ? WKL_IDLE : thread;
		state = is_device && cause == WKL_CAUSE_DISK ? WKL_PATH_DISK : activity->state;
		key = (uint64_t)is_device << 56 | (uint64_t)state << 48 |
		      (is_device ? target
				 : wkl_graph_group_key(sweep->waits->graph, sweep->options->by,
						       thread));
	}

	uint32_t *known = &node->last_findings[activity->state == WKL_PATH_RUNNING];

	if (!*known || findings->list.items[*known].key != key) {
		const struct wkl_finding *found =
			wkl_find_or_append(&findings->list, &sweep->ledger->finding_places, key,
					   (struct wkl_finding){ .cause = cause,
								 .target = target,
								 .thread = last,
								 .state = state,
								 .is_commands_own = is_commands_own,
								 .key = key,
								 .since = sweep->stretch.to });

		sweep->failed |= !found;
		*known = found ? found - findings->list.items : 0;
	}
	node->finding = *known;
}

WKL_HOT void add_share(struct sweep *sweep, enum wkl_share_kind kind, uint32_t finding,
		       uint32_t thread, uint32_t other, int64_t length, uint32_t times)
{
	const struct wkl_activity *activity = &sweep->nodes[thread].activity;
	struct wkl_share share = { .finding = finding,
				   .thread = thread,
				   .other = other,
				   .serving = activity->serving,
				   .target = activity->target,
				   .resolved = activity->resolved,
				   .kind = kind,
				   .cause = activity->cause,
				   .state = activity->state };

	add_time(&share.time, length, times);
	wkl_ledger_add_share(sweep->ledger, share);
}

void wkl_sweep_charge(struct sweep *sweep, uint32_t thread, int64_t length, uint32_t blocked,
		      uint32_t a_waiter)
{
	const struct wkl_activity *activity = &sweep->nodes[thread].activity;
	struct wkl_finding *finding = finding_of(sweep, thread);
	const struct wkl_activity *waiting = &sweep->nodes[a_waiter].activity;
	// Only a wakeup would show whom that is for.
	bool is_guess = waiting->open && waiting->follows;
	bool has_inferred_sender =
		waiting->follows && wkl_has_inferred_sender(sweep->waits, a_waiter, waiting->state);

	add_time(&finding->blocking, length, blocked);
	add_time(&finding->seen, length,
		 activity->seen && !is_guess && !has_inferred_sender ? blocked : 0);
	finding->open = MAX(finding->open, is_guess ? waiting->whole : 0);
	add_share(sweep, WKL_SHARE_WAIT, sweep->nodes[thread].finding, thread, a_waiter, length,
		  blocked);
}

/* A change that is undone at the same moment leaves no trace. */
WKL_HOT void count_waiters(struct sweep *sweep, struct wkl_finding *finding, int32_t change)
{
	int64_t length = MAX(finding->since - sweep->time, 0);

	if (finding->waiters && length) {
		finding->elapsed += length;
		finding->most_waiters = MAX(finding->most_waiters, finding->waiters);
		finding->spell += length;
		finding->worst_spell = MAX(finding->worst_spell, finding->spell);
		finding->net_spell += length;
		finding->most_net_spell = MAX(finding->most_net_spell, finding->net_spell);
	} else {
		finding->net_spell -= length / WKL_SPELL_GAP_DIVISOR;
		finding->spell = MAX(finding->spell - length / WKL_SPELL_GAP_DIVISOR, 0);
	}
	finding->since = sweep->time;
	finding->waiters += change;
}

static void charge_up_to_now(struct sweep *sweep, uint32_t thread)
{
	struct node *node = &sweep->nodes[thread];
	int64_t length = node->charged_to - sweep->time;

	if (node->contenders && !node->contends && node->activity.cause != WKL_CAUSE_LOCK)
		add_share(sweep, WKL_SHARE_HOLD, node->holds, thread,
			  node->activity.follows ? node->activity.waker : WKL_IDLE, length, 1);
	if (node->held) {
		add_time(&finding_of(sweep, thread)->held, length, node->held);
		wkl_sweep_charge(sweep, thread, length, node->blocked, node->a_waiter);
	}
}

/* Call it before a thread's activity, its tree or its contenders change. */
WKL_HOT void settle(struct sweep *sweep, uint32_t thread)
{
	struct node *node = &sweep->nodes[thread];

	if (node->is_watched)
		wkl_sweep_charge_path(sweep);
	if (node->held | node->contenders && node->charged_to != sweep->time)
		charge_up_to_now(sweep, thread);
	node->charged_to = sweep->time;
}

WKL_HOT void set_weight(struct sweep *sweep, uint32_t thread, uint32_t blocked, uint32_t held)
{
	struct node *node = &sweep->nodes[thread];

	settle(sweep, thread);
	if (blocked != node->blocked) {
		uint32_t waiters = finding_of(sweep, thread)->waiters;

		// The path adds to a finding's `elapsed` while nobody else does.
		if ((!waiters || waiters == node->blocked - blocked) && sweep->explainer)
			wkl_sweep_charge_path(sweep);
		count_waiters(sweep, finding_of(sweep, thread), (int32_t)(blocked - node->blocked));
	}
	node->blocked = blocked;
	node->held = held;
}

/* Of a chain of waiters, the first outside the root's process; else the one furthest behind. */
static uint32_t find_client(struct sweep *sweep, uint32_t root)
{
	const struct wkl_graph_thread *threads = sweep->waits->graph->threads;
	uint32_t client = wkl_forest_outer_waiter(&sweep->forest, root), thread = client;

	for (unsigned depth = 0;
	     depth < WKL_LOOK_THROUGH && thread != WKL_IDLE && !sweep->options->by_thread;
	     depth++) {
		if (sweep->nodes[thread].counts && threads[thread].pid != threads[root].pid)
			client = thread;
		thread = sweep->forest.members[thread].above;
	}
	return client;
}

/* Call it when a root's tree has changed. */
static void survey_tree(struct sweep *sweep, uint32_t root)
{
	struct node *node = &sweep->nodes[root];

	node->below = has_children(sweep, root) ? wkl_forest_weight(&sweep->forest, root) : 0;
	node->client = node->below ? find_client(sweep, root) : WKL_IDLE;
}

/* Brings a root's charge in line with its tree. */
WKL_HOT void weigh_root(struct sweep *sweep, uint32_t root)
{
	struct node *node = &sweep->nodes[root];
	bool own_doing = is_own_doing(&node->activity), by_thread = sweep->options->by_thread;
	uint32_t held = node->below + node->counts;

	// Only the command's path can tell which of its own jobs keep it.
	if ((own_doing && node->in_command && !by_thread) ||
	    node->activity.state == WKL_PATH_SUSPENDED || node->is_left_out)
		held = 0;
	// Those behind a thread that waits for a lock or a resource do not wait for that
	// themselves.
	set_weight(sweep, root, own_doing || by_thread ? held : MIN(held, 1), held);
	node->a_waiter = node->client ?: root;
}

static void reweigh_tree(struct sweep *sweep, uint32_t root)
{
	survey_tree(sweep, root);
	weigh_root(sweep, root);
}

/* After a cut in its tree, a root whose wait closed a circle may hang after all. */
static bool hang_at_last(struct sweep *sweep, uint32_t root)
{
	struct node *node = &sweep->nodes[root];

	if (node->refused == WKL_IDLE || wkl_forest_root(&sweep->forest, node->refused) == root)
		return false;
	set_weight(sweep, root, 0, 0);
	wkl_forest_hang(&sweep->forest, root, node->refused, node->counts);
	node->refused = WKL_IDLE;
	return true;
}

WKL_HOT void leave_activity(struct sweep *sweep, uint32_t thread)
{
	struct node *node = &sweep->nodes[thread];
	uint32_t above = sweep->forest.members[thread].above;

	set_weight(sweep, thread, 0, 0);
	if (node->contends) {
		settle(sweep, node->activity.waker);
		sweep->nodes[node->activity.waker].contenders--;
	}
	if (above != WKL_IDLE) {
		wkl_forest_cut(&sweep->forest, thread);

		uint32_t root = wkl_forest_root(&sweep->forest, above);
		bool is_below_thread = hang_at_last(sweep, root);

		survey_tree(sweep, thread);
		if (!is_below_thread && (node->counts || has_children(sweep, thread)))
			reweigh_tree(sweep, root);
	}
	node->refused = WKL_IDLE;
	node->contends = false;
	node->finding = 0;
}

WKL_HOT void note_wait(struct sweep *sweep, uint32_t thread)
{
	const struct wkl_activity *activity = &sweep->nodes[thread].activity;
	struct wkl_finding *finding = finding_of(sweep, thread);
	int64_t length = MIN(activity->whole, sweep->options->to - sweep->options->from);

	finding->waits += activity->ends_wait;
	finding->open = MAX(finding->open, activity->open ? length : 0);
	finding->longest_real_time =
		MAX(finding->longest_real_time,
		    activity->is_real_time ? sweep->time - activity->start : 0);
	if (activity->whole)
		finding->longest = MAX(finding->longest,
				       sweep->time - MAX(activity->began, sweep->options->from));
	add_time(&finding->counted, sweep->time - MAX(activity->start, sweep->stretch.from), 1);
}

static bool is_before_its_fork(const struct sweep *sweep, uint32_t thread)
{
	return sweep->nodes[thread].activity.start == WKL_NO_TIME &&
	       sweep->waits->graph->threads[thread].forked && !sweep->nodes[thread].is_left_out;
}

/* Before its fork a thread hangs under its parent, but only from when somebody waits for it. */
static void hang_under_parents(struct sweep *sweep, uint32_t thread)
{
	while (is_before_its_fork(sweep, thread) &&
	       sweep->forest.members[thread].above == WKL_IDLE) {
		uint32_t parent = sweep->waits->graph->threads[thread].parent;

		if (parent == WKL_IDLE || wkl_forest_root(&sweep->forest, parent) == thread)
			return;
		set_weight(sweep, thread, 0, 0);
		wkl_forest_hang(&sweep->forest, thread, parent, sweep->nodes[thread].counts);
		thread = parent;
	}
}

/* Puts the thread in its `activity`, which is what it was doing just before now. */
static void enter_activity(struct sweep *sweep, uint32_t thread)
{
	const struct wkl_finding_options *options = sweep->options;
	const struct wkl_graph_thread *facts = &sweep->waits->graph->threads[thread];
	struct node *node = &sweep->nodes[thread];
	const struct wkl_activity *activity = &node->activity;
	bool contends = activity->cause == WKL_CAUSE_LOCK || activity->cause == WKL_CAUSE_QUEUE;
	bool counts =
		node->is_chosen && (activity->holds_up || (options->all && is_asleep(activity)));
	uint32_t above =
		activity->follows || (contends && options->by_thread) ? activity->waker : WKL_IDLE;
	int64_t length = sweep->time - MAX(activity->start, sweep->stretch.from);

	// By thread, waiting for a CPU shows only where others wait for the thread.
	counts &= !options->by_thread || activity->state != WKL_PATH_RUNNABLE;
	if (is_before_its_fork(sweep, thread) && has_children(sweep, thread))
		above = facts->parent;
	if (node->is_left_out)
		above = WKL_IDLE;
	if (node->is_chosen && !counts && is_asleep(activity))
		add_time(&sweep->findings->left_out, length, 1);
	if (node->is_chosen && activity->whole && activity->state == WKL_PATH_UNKNOWN)
		add_time(&sweep->findings->unknown, length, 1);
	node->counts = counts;
	if (above != WKL_IDLE)
		hang_under_parents(sweep, above);
	// Times that were rounded, or wrong, can make threads wait for each other in a circle.
	uint32_t root = above == WKL_IDLE ? thread : wkl_forest_root(&sweep->forest, above);

	node->refused = root == thread ? above : WKL_IDLE;
	if (root != thread)
		wkl_forest_hang(&sweep->forest, thread, above, counts);
	else if (counts)
		note_wait(sweep, thread);
	if (contends && !options->by_thread && activity->waker != WKL_IDLE &&
	    (counts || has_children(sweep, thread))) {
		finding_of(sweep, thread);
		settle(sweep, activity->waker);
		sweep->nodes[activity->waker].holds = node->finding;
		sweep->nodes[activity->waker].contenders++;
		node->contends = true;
	}
	if (!counts && !has_children(sweep, thread))
		return;
	if (root == thread)
		weigh_root(sweep, root);
	else
		reweigh_tree(sweep, root);
}

static void go_back_to(struct sweep *sweep, int64_t time)
{
	if (time < sweep->path_due && time < sweep->time)
		wkl_sweep_follow_path(sweep, time);
	sweep->time = time;
}

static bool start_sweep(struct sweep *sweep)
{
	const struct wkl_finding_options *options = sweep->options;
	const struct wkl_path *path = &sweep->command->path;
	size_t count = sweep->waits->threads.count;

	sweep->nodes = wkl_try_new0(struct node, count);
	if (!sweep->nodes || !wkl_forest_init(&sweep->forest, count) ||
	    !wkl_array_reserve(&sweep->heap, count) || !wkl_ledger_open(sweep->ledger))
		return false;
	sweep->time = sweep->stretch.to;
	sweep->path_due = INT64_MAX;
	sweep->segments_left =
		wkl_count_before(path->segments.items, path->segments.count, start, sweep->time);
	for (uint32_t i = WKL_IDLE + 1; i < count; i++) {
		const struct wkl_thread_waits *thread = &sweep->waits->threads.items[i];

		sweep->nodes[i] = (struct node){
			.activity.resolved = &wkl_no_stack,
			.charged_to = sweep->time,
			.is_chosen = options->chosen ? options->chosen[i]
						     : !thread->in_kernel && !thread->records,
			.is_left_out = thread->records && !options->chosen && !options->all &&
				       !options->by_thread,
			.records = thread->records,
			.in_command = sweep->command->lead && sweep->command->has.items[i],
		};
	}
	return true;
}

/* Without branches, since which of two comes first cannot be predicted. */
static bool comes_first(const struct turn *a, const struct turn *b)
{
	return a->time > b->time - (a->thread < b->thread);
}

WKL_DEFINE_ORDER(compare_turns, struct turn, WKL_FALLING(time) ?: WKL_RISING(thread))

/*
 * The activity that is under way as the stretch ends, and when that ends: both as a sweep of the
 * whole window would have met them, so that the cut changes nothing.
 */
static struct wkl_activity activity_at_cut(struct sweep *sweep, uint32_t thread, int64_t *end)
{
	struct wkl_graph *graph = sweep->waits->graph;
	const struct wkl_thread_interval *interval =
		wkl_graph_interval_before(graph, thread, sweep->time);
	struct wkl_activity activity;

	*end = !interval			      ? graph->threads[thread].born
	       : interval->state == WKL_STATE_RUNNING ? sweep->time
						      : interval->end;
	*end = CLAMP(*end, sweep->time, sweep->options->to);
	while ((activity = wkl_activity_before(sweep->waits, thread, interval ? *end : sweep->time))
		       .start >= sweep->time)
		*end = activity.start;
	activity.ends_wait &= *end == sweep->time;
	return activity;
}

static bool enter_stretch(struct sweep *sweep)
{
	size_t count = sweep->waits->threads.count;
	g_autofree struct wkl_activity *activities = wkl_try_new0(struct wkl_activity, count);
	struct turn *turns = sweep->heap.items;

	if (!activities)
		return false;
	for (uint32_t i = WKL_IDLE + 1; i < count; i++) {
		turns[i - 1].thread = i;
		activities[i] = activity_at_cut(sweep, i, &turns[i - 1].time);
		if (activities[i].start <= sweep->stretch.from)
			wkl_graph_release_intervals(sweep->waits->graph, i);
	}
	qsort(turns, count - 1, sizeof(*turns), compare_turns);
	for (size_t i = 0; i < count - 1; i++) {
		uint32_t thread = turns[i].thread;

		leave_activity(sweep, thread);
		sweep->nodes[thread].activity = activities[thread];
		enter_activity(sweep, thread);
		if (activities[thread].start > sweep->stretch.from)
			turns[sweep->heap.count++] =
				(struct turn){ .time = activities[thread].start, .thread = thread };
	}
	// What is sorted is a heap.
	wkl_array_sort(&sweep->heap, compare_turns);
	return true;
}

static void take_turn(struct sweep *sweep)
{
	struct turn turn = sweep->heap.items[0];
	struct node *node = &sweep->nodes[turn.thread];

	go_back_to(sweep, turn.time);
	leave_activity(sweep, turn.thread);
	wkl_read_activity(sweep->waits, turn.thread, turn.time, &node->activity);
	enter_activity(sweep, turn.thread);
	turn.time = node->activity.start;
	if (turn.time <= sweep->stretch.from) {
		wkl_graph_release_intervals(sweep->waits->graph, turn.thread);
		turn = sweep->heap.items[--sweep->heap.count];
	}
	wkl_heap_replace_root(sweep->heap.items, sweep->heap.count, turn, comes_first);
}

void wkl_sweep_stretch(struct wkl_waits *waits, const struct wkl_finding_options *options,
		       const struct wkl_command *command, struct wkl_window stretch,
		       struct wkl_ledger *ledger)
{
	WKL_AUTO_CLEAR(sweep)
	struct sweep sweep = { .waits = waits,
			       .options = options,
			       .ledger = ledger,
			       .findings = &ledger->findings,
			       .stretch = stretch,
			       .command = command };

	if (!start_sweep(&sweep) || !enter_stretch(&sweep)) {
		waits->failed = true;
		return;
	}
	while (sweep.heap.count)
		take_turn(&sweep);
	go_back_to(&sweep, stretch.from);
	wkl_sweep_charge_path(&sweep);
	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count; i++)
		set_weight(&sweep, i, 0, 0);
	waits->failed |= sweep.failed || !wkl_ledger_post(ledger);
}
