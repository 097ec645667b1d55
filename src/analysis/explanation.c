#include "analysis/explanation.h"

#include "analysis/crowd.h"
#include "analysis/finding_holds.h"
#include "analysis/heaviest.h"
#include "analysis/holder.h"
#include "analysis/wait_passes.h"
#include "base/spares.h"

/* Of one finding, since those of all are kept at once. */
#define MAX_WAITS_IN_CROWD 256

enum question {
	WAITERS,
	HOLDERS,
	HELPERS,
	SERVED,
	AWAITED,
	PLACES,
	STATES,
	HOLDER_DOINGS,
	HOLDER_PLACES,
	CGROUPS,
	QUESTION_COUNT
};

struct explainer {
	struct wkl_waits *waits;
	struct wkl_heaviest tallies[QUESTION_COUNT];
	bool failed;
};

static void explainer_clear(struct explainer *explainer)
{
	for (size_t i = 0; i < QUESTION_COUNT; i++)
		wkl_heaviest_clear(&explainer->tallies[i]);
}

static void add_named(struct explainer *explainer, enum question question, uint32_t thread,
		      uint32_t name, int64_t time, const void *example)
{
	if (thread != WKL_IDLE)
		wkl_heaviest_add(&explainer->tallies[question], (uint64_t)name << 32 | thread, time,
				 example);
}

static void add_thread(struct explainer *explainer, enum question question, uint32_t thread,
		       int64_t time)
{
	add_named(explainer, question, thread, explainer->waits->graph->threads[thread].name, time,
		  NULL);
}

uint64_t wkl_pool_key(const struct wkl_waits *waits, uint32_t thread, uint32_t name)
{
	return name == waits->graph->threads[thread].name ? wkl_pool_of(waits, thread)
							  : UINT64_C(1) << 32 | name;
}

static uint64_t pool_key(const struct wkl_waits *waits, const struct wkl_weight *row)
{
	return wkl_pool_key(waits, row->key, row->key >> 32);
}

static struct wkl_party party_of(struct explainer *explainer, enum question question)
{
	const struct wkl_heaviest *threads = &explainer->tallies[question];
	const struct wkl_graph_thread *facts = explainer->waits->graph->threads;
	WKL_AUTO_CLEAR(wkl_heaviest) struct wkl_heaviest pools = { 0 };

	WKL_FOR_EACH (row, &threads->weights)
		wkl_heaviest_add(&pools, pool_key(explainer->waits, row), row->total, row);
	explainer->failed |= pools.failed;

	struct wkl_weight pool = wkl_heaviest_of(&pools);
	const struct wkl_weight *heaviest = pool.example;

	if (!heaviest)
		return (struct wkl_party){ 0 };

	struct wkl_party party = { .thread = heaviest->key,
				   .name = heaviest->key >> 32,
				   .time = pool.total,
				   .total = pools.total,
				   .most = heaviest->total };

	WKL_FOR_EACH (row, &threads->weights) {
		if (pool_key(explainer->waits, row) != pool.key)
			continue;

		const struct wkl_graph_thread *member = &facts[(uint32_t)row->key];

		party.threads++;
		party.has_side_threads |= member->pid != member->tid;
		party.names_differ |= row->key >> 32 != party.name;
		party.pids_differ |= member->pid != facts[party.thread].pid;
	}
	return party;
}

static const struct wkl_text *own_name(struct explainer *explainer, const struct wkl_share *share)
{
	struct wkl_stack_resolver *resolver = explainer->waits->resolver;

	if (share->state == WKL_PATH_RUNNING)
		return wkl_sample_own_name(resolver, share->resolved);
	return wkl_stack_own_function(resolver, share->resolved);
}

static void add_place(struct explainer *explainer, enum question question,
		      const struct wkl_share *share)
{
	const struct wkl_resolved_stack *resolved = share->resolved;
	const struct wkl_text *innermost =
		share->state == WKL_PATH_RUNNING ? NULL : resolved->function;
	const struct wkl_text *name = own_name(explainer, share) ?: resolved->call ?: innermost;

	// Short runs have no samples, and are like those that have.
	if (resolved->number)
		wkl_heaviest_add(&explainer->tallies[question], (uintptr_t)name, share->time,
				 share);
}

static struct wkl_code_place place_of(struct explainer *explainer, enum question question)
{
	struct wkl_weight row = wkl_heaviest_of(&explainer->tallies[question]);
	const struct wkl_share *share = row.example;

	if (!row.key)
		return (struct wkl_code_place){ 0 };

	const struct wkl_resolved_stack *resolved = share->resolved;

	return (struct wkl_code_place){
		.function = own_name(explainer, share),
		.kernel_function = resolved->in_kernel ? resolved->function : NULL,
		.call = resolved->call,
		.is_routine = resolved->call_kind == WKL_CALL_FUTEX ||
			      resolved->call_kind == WKL_CALL_SLEEP ||
			      resolved->call_kind == WKL_CALL_POLL,
		.time = row.total,
		.total = explainer->tallies[question].total,
	};
}

static void take_wait(struct explainer *explainer, const struct wkl_share *share, bool by_thread)
{
	bool is_waited_for =
		by_thread || share->cause == WKL_CAUSE_WORK || share->cause == WKL_CAUSE_SLEEP;
	bool helps = explainer->waits->threads.items[share->thread].in_kernel &&
		     share->other != share->thread;

	add_thread(explainer, WAITERS, is_waited_for || helps ? share->other : share->thread,
		   share->time);
	if (is_waited_for || helps)
		add_thread(explainer, is_waited_for ? HOLDERS : HELPERS, share->thread,
			   share->time);
	add_thread(explainer, SERVED, share->serving, share->time);
	add_place(explainer, PLACES, share);
	wkl_heaviest_add(&explainer->tallies[STATES], share->state, share->time, NULL);
}

/* Waiting for any thread is one thing to be doing, and so is running in any pool. */
static uint64_t doing_of(const struct wkl_share *share)
{
	return share->other != WKL_IDLE ? UINT64_MAX : share->cause;
}

static void take_holders(struct explainer *explainer, const struct wkl_share *shares, size_t count,
			 struct wkl_explanation *explanation)
{
	for (const struct wkl_share *share = shares; share < shares + count; share++) {
		if (share->kind != WKL_SHARE_HOLD)
			continue;
		add_thread(explainer, HOLDERS, share->thread, share->time);
		wkl_heaviest_add(&explainer->tallies[HOLDER_DOINGS], doing_of(share), share->time,
				 share);
	}

	struct wkl_weight doing = wkl_heaviest_of(&explainer->tallies[HOLDER_DOINGS]);
	const struct wkl_share *example = doing.example;

	if (!example)
		return;
	for (const struct wkl_share *share = shares; share < shares + count; share++) {
		if (share->kind != WKL_SHARE_HOLD || doing_of(share) != doing.key)
			continue;
		add_place(explainer, HOLDER_PLACES, share);
		add_thread(explainer, AWAITED, share->other, share->time);
	}
	explanation->state = example->state;
	explanation->holder_cause = example->cause;
	explanation->holder_target = example->target;
	explanation->holder_time = doing.total;
	explanation->held_time = explainer->tallies[HOLDER_DOINGS].total;
	explanation->holder_place = place_of(explainer, HOLDER_PLACES);
	explanation->awaited = party_of(explainer, AWAITED);
}

static struct wkl_cpu_holders weigh_cpu_holders(struct explainer *explainer,
						const struct wkl_holds *holds)
{
	struct wkl_graph *graph = explainer->waits->graph;

	WKL_FOR_EACH (hold, &holds->list) {
		if (hold->kind != WKL_HOLD_THREAD)
			continue;
		add_named(explainer, HOLDERS, hold->thread, hold->name, hold->time, hold);
		wkl_heaviest_add(&explainer->tallies[CGROUPS], graph->threads[hold->thread].cgroup,
				 hold->time, NULL);
	}

	struct wkl_weight cgroup = wkl_heaviest_of(&explainer->tallies[CGROUPS]);
	struct wkl_cpu_holders holders = { .party = party_of(explainer, HOLDERS),
					   .priority = WKL_NO_PRIORITY,
					   .cgroup = cgroup.key,
					   .in_cgroup = cgroup.total };

	WKL_FOR_EACH (row, &explainer->tallies[HOLDERS].weights)
		if (row->key == ((uint64_t)holders.party.name << 32 | holders.party.thread))
			holders.priority = ((const struct wkl_hold *)row->example)->priority;
	return holders;
}

void wkl_explain_holders(struct wkl_graph *graph, const struct wkl_cpu_holders *holders,
			 struct wkl_explanation *explanation)
{
	explanation->holders = holders->party;
	explanation->priority = holders->priority;
	if (holders->in_cgroup > holders->party.total / 2)
		explanation->cgroup = wkl_graph_text(graph, holders->cgroup);
	explanation->state =
		holders->party.thread != WKL_IDLE ? WKL_PATH_RUNNING : WKL_PATH_RUNNABLE;
}

static bool explain_holds(struct wkl_waits *waits, const struct wkl_holds *holds,
			  struct wkl_explanation *explanation)
{
	WKL_AUTO_CLEAR(explainer) struct explainer explainer = { .waits = waits };
	const struct wkl_cpu_holders holders = weigh_cpu_holders(&explainer, holds);

	wkl_explain_holders(waits->graph, &holders, explanation);
	return !explainer.failed && !explainer.tallies[HOLDERS].failed &&
	       !explainer.tallies[CGROUPS].failed;
}

struct wkl_error *wkl_explain_holds(struct wkl_waits *waits, const struct wkl_holds *holds,
				    struct wkl_explanation *explanation)
{
	WKL_TRY_ALLOC(explain_holds(waits, holds, explanation));
	return NULL;
}

// clang-format off
WKL_DEFINE_ORDER(compare_shares, struct wkl_share,
		 WKL_RISING(finding) ?: WKL_RISING(thread) ?: WKL_FALLING(time))
// clang-format on

void wkl_findings_sort_shares(struct wkl_findings *findings)
{
	wkl_array_sort(&findings->shares, compare_shares);
}

struct wkl_share_range wkl_shares_of(const struct wkl_findings *findings,
				     const struct wkl_finding *finding)
{
	uint32_t number = finding - findings->list.items;
	const struct wkl_share *all = findings->shares.items;
	size_t first = wkl_count_before(all, findings->shares.count, finding, number),
	       end = wkl_count_before(all, findings->shares.count, finding, number + 1);

	return (struct wkl_share_range){ .items = all + first, .count = end - first };
}

static uint32_t find_pipe_reader(const struct wkl_waits *waits, uint32_t writer,
				 const struct wkl_finding_options *options)
{
	int64_t balance = 0, longest = 0;
	uint32_t reader = WKL_IDLE;

	WKL_FOR_EACH_WAIT (wait, waits, writer) {
		int64_t length =
			wait->holds_up ? wkl_wait_overlap(wait, options->from, options->to) : 0;
		bool is_at_pipe = wait->resolved->activity == WKL_IN_FULL_PIPE;

		balance += is_at_pipe ? length : -length;
		if (is_at_pipe && wait->waker != WKL_IDLE && length > longest) {
			longest = length;
			reader = wait->waker;
		}
	}
	return balance > 0 ? reader : WKL_IDLE;
}

struct wkl_error *wkl_explain(const struct wkl_findings *findings, struct wkl_waits *waits,
			      const struct wkl_finding_options *options,
			      const struct wkl_finding *finding,
			      struct wkl_explanation *explanation)
{
	WKL_AUTO_CLEAR(explainer) struct explainer explainer = { .waits = waits };
	struct wkl_share_range shares = wkl_shares_of(findings, finding);

	WKL_FOR_EACH (share, &shares)
		if (share->kind == WKL_SHARE_WAIT)
			take_wait(&explainer, share, options && options->by_thread);
	*explanation = (struct wkl_explanation){
		.state = wkl_heaviest_of(&explainer.tallies[STATES]).key,
		.priority = WKL_NO_PRIORITY,
	};
	take_holders(&explainer, shares.items, shares.count, explanation);
	explanation->contended_time = MAX(explanation->held_time,
					  finding->cause == WKL_CAUSE_LOCK ? finding->elapsed : 0);
	explanation->waiters = party_of(&explainer, WAITERS);
	explanation->holders = party_of(&explainer, HOLDERS);
	explanation->helpers = party_of(&explainer, HELPERS);
	if (explanation->helpers.time < finding->blocking / 2)
		explanation->helpers = (struct wkl_party){ 0 };
	explanation->served = party_of(&explainer, SERVED);
	explanation->place = place_of(&explainer, PLACES);
	for (size_t i = 0; i < QUESTION_COUNT; i++)
		explainer.failed |= explainer.tallies[i].failed;
	WKL_TRY_ALLOC(!explainer.failed);
	return NULL;
}

struct explaining {
	const struct wkl_findings *findings;
	struct wkl_waits *waits;
	const struct wkl_finding_options *options;
	struct wkl_explained_finding *rows;
	/** Twins of the graph that no worker uses. A new one costs as much as there are threads. */
	struct wkl_spares *twins;
	/** By row; or empty. */
	struct wkl_crowd *crowd;
	atomic_bool out_of_memory;
};

static bool has_cpu_holders(const struct explaining *explaining, const struct wkl_finding *finding)
{
	return finding->cause == WKL_CAUSE_CPU && !explaining->options->by_thread &&
	       explaining->waits->targets.items[finding->target].kind == WKL_TARGET_POOL;
}

static bool sample_queueings(const struct explaining *explaining, struct wkl_graph *graph,
			     const struct wkl_finding *finding, wkl_queueing_list *queueings)
{
	return wkl_sample_finding_queueings(explaining->waits, graph, explaining->options, finding,
					    wkl_shares_of(explaining->findings, finding),
					    queueings);
}

static bool ask_crowd(struct explaining *explaining, size_t count)
{
	if (count < WKL_MIN_CROWD)
		return true;
	if (!wkl_array_extend(&explaining->crowd->rows, count))
		return false;
	for (size_t i = 0; i < count; i++) {
		const struct wkl_finding *finding = explaining->rows[i].finding;

		if (has_cpu_holders(explaining, finding) && finding->waits <= MAX_WAITS_IN_CROWD &&
		    !sample_queueings(explaining, explaining->waits->graph, finding,
				      &explaining->crowd->rows.items[i].queueings))
			return false;
	}
	return wkl_crowd_answer(explaining->crowd, explaining->waits);
}

static bool read_holders_through(const struct explaining *explaining, struct wkl_graph *graph,
				 const struct wkl_crowd_row *known,
				 struct wkl_explained_finding *row)
{
	WKL_AUTO_CLEAR(wkl_holder_finder)
	struct wkl_holder_finder finder = wkl_graph_holder_finder(graph);
	WKL_AUTO_CLEAR(wkl_holds) struct wkl_holds holds = { 0 };
	wkl_queueing_list queueings = { 0 };
	bool may_stall = row->finding->longest >= WKL_MIN_CPU_STALL;
	bool is_read = ((known && !may_stall) ||
			sample_queueings(explaining, graph, row->finding, &queueings)) &&
		       (known || wkl_find_holds(&finder, queueings.items, queueings.count, &holds));

	if (may_stall)
		row->explanation.stalls = wkl_find_cpu_stalls(explaining->waits, graph,
							      queueings.items, queueings.count);
	wkl_array_clear(&queueings);
	if (wkl_is_mostly_stalled(&row->explanation))
		return is_read;
	if (known) {
		wkl_explain_holders(graph, &known->cpu, &row->explanation);
		return is_read;
	}
	// Of equal holders, the first thread is then named, as in a crowd.
	wkl_holds_merge(&holds);
	return is_read && explain_holds(explaining->waits, &holds, &row->explanation);
}

static void explain_cpu_holders(void *context, size_t index)
{
	struct explaining *explaining = context;
	struct wkl_graph *graph = explaining->waits->graph;
	struct wkl_explained_finding *row = &explaining->rows[index];

	if (!has_cpu_holders(explaining, row->finding))
		return;

	struct wkl_graph *twin = wkl_spares_take(explaining->twins) ?: wkl_graph_twin(graph);
	const struct wkl_crowd_row *known = wkl_crowd_answer_at(explaining->crowd, index);
	uint32_t waiter = row->explanation.waiters.thread;

	row->explanation.beside_idle_cpu =
		waiter != WKL_IDLE && wkl_waits_beside_idle_cpu(twin, waiter, explaining->options);
	if (!read_holders_through(explaining, twin, known, row))
		explaining->out_of_memory = true;
	wkl_spares_give(explaining->twins, twin);
}

struct wkl_error *wkl_explain_each(const struct wkl_findings *findings, struct wkl_waits *waits,
				   const struct wkl_finding_options *options,
				   struct wkl_explained_finding *rows, size_t count)
{
	WKL_AUTO_CLEAR(wkl_spares) struct wkl_spares twins = wkl_no_spares();
	WKL_AUTO_CLEAR(wkl_crowd) struct wkl_crowd crowd = { 0 };
	struct explaining explaining = { .findings = findings,
					 .waits = waits,
					 .options = options,
					 .rows = rows,
					 .twins = &twins,
					 .crowd = &crowd };
	// By thread, its reader plus one: one thread may be the waiter of very many findings.
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map readers = { 0 };

	if (!count)
		return NULL;
	for (struct wkl_explained_finding *row = rows; row < rows + count; row++) {
		WKL_TRY(wkl_explain(findings, waits, options, row->finding, &row->explanation));
		if (row->finding->cause != WKL_CAUSE_WORK && row->finding->cause != WKL_CAUSE_SLEEP)
			continue;

		uint32_t writer = row->explanation.waiters.thread;

		WKL_TRY_ALLOC(wkl_map_get(&readers, writer) ||
			      wkl_map_put(&readers, writer,
					  find_pipe_reader(waits, writer, options) + 1));
		row->explanation.pipe_reader = wkl_map_get(&readers, writer) - 1;
	}
	WKL_TRY_ALLOC(ask_crowd(&explaining, count));
	wkl_pool_for_each(options->pool, count, explain_cpu_holders, &explaining);
	for (struct wkl_graph *twin; (twin = wkl_spares_take(&twins));)
		wkl_graph_free_twin(waits->graph, twin);
	WKL_TRY_ALLOC(!explaining.out_of_memory);
	return NULL;
}
