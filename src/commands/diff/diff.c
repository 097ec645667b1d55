/* wakeline diff: pairs the figures of two inputs. */

#include "commands/diff/diff.h"

#include "counts/saved/stat.h"

static void wkl_diff_clear(struct wkl_diff *diff)
{
	wkl_sink_abandon(diff->run->sink);
	for (int side = 0; side < WKL_SIDES; side++) {
		g_free(diff->inputs[side].path);
		wkl_file_clear(&diff->inputs[side].spool);
		g_clear_pointer(&diff->inputs[side].roles, g_hash_table_unref);
		g_clear_pointer(&diff->inputs[side].unmatched, g_ptr_array_unref);
	}
	wkl_array_clear(&diff->changes);
	wkl_array_clear(&diff->samples);
	wkl_texts_clear(&diff->texts);
	wkl_map_clear(&diff->places);
	g_hash_table_unref(diff->remarks);
}

static bool add_changes(struct wkl_diff *diff, const struct wkl_text *name,
			const struct wkl_figure *figures, size_t count)
{
	for (const struct wkl_figure *figure = figures; figure < figures + count; figure++) {
		struct wkl_change change = {
			.kind = figure->kind,
			.name = name,
			.measure = wkl_texts_intern(&diff->texts, figure->measure, SIZE_MAX),
			.traits = figure->traits,
			.values = { NAN, NAN },
			.errors = { NAN, NAN },
		};

		if (!change.measure || !wkl_array_append(&diff->changes, change))
			return false;
	}
	return true;
}

struct wkl_error *wkl_diff_add_all(struct wkl_diff *diff, enum wkl_diff_side side,
				   const struct wkl_figure *figures, size_t count,
				   const struct wkl_figure_sample *sample)
{
	const struct wkl_text *name = wkl_texts_intern(&diff->texts, figures->name, SIZE_MAX);
	const struct wkl_text *measure = wkl_texts_intern(&diff->texts, figures->measure, SIZE_MAX);

	WKL_TRY_ALLOC(name && measure && (!sample || wkl_array_append(&diff->samples, *sample)));

	uint64_t key = (uint64_t)figures->kind << 60 | (uint64_t)name->index << 30 | measure->index;

	if (!wkl_map_get(&diff->places, key))
		WKL_TRY_ALLOC(wkl_map_put(&diff->places, key, diff->changes.count + 1) &&
			      add_changes(diff, name, figures, count));

	struct wkl_change *changes = &diff->changes.items[wkl_map_get(&diff->places, key) - 1];

	for (size_t i = 0; i < count; i++) {
		if (isnan(figures[i].value))
			continue;
		changes[i].values[side] = figures[i].value;
		changes[i].errors[side] = figures[i].error;
		changes[i].samples[side] = sample ? diff->samples.count - 1 : 0;
	}
	return NULL;
}

/** As a trace if it can be, else as a stat file. */
static struct wkl_error *read_input(struct wkl_diff *diff, enum wkl_diff_side side)
{
	WKL_TRY(wkl_diff_open_input(diff, side));

	struct wkl_error *as_trace = wkl_diff_read_threads(diff, side);

	if (!as_trace || as_trace->kind != WKL_ERROR_FAILED || diff->inputs[side].extent.is_known)
		return as_trace;

	struct wkl_error *as_stat = wkl_diff_read_stat(diff, side);
	bool blames_stat = !as_stat || diff->inputs[WKL_OLD].is_stat ||
			   wkl_stat_is_file(diff->inputs[side].path, diff->run->request->pool);

	diff->inputs[side].is_stat = !as_stat;
	wkl_error_free(blames_stat ? as_trace : as_stat);
	return blames_stat ? as_stat : as_trace;
}

static struct wkl_error *check_kinds(const struct wkl_diff *diff)
{
	const struct wkl_diff_input *old = &diff->inputs[WKL_OLD], *new = &diff->inputs[WKL_NEW];
	const struct wkl_diff_options *options = diff->options;

	if (old->is_stat != new->is_stat)
		return wkl_error_new("%s holds counts and %s is a trace; compare two of a kind",
				     (old->is_stat ? old : new)->name,
				     (old->is_stat ? new : old)->name);
	if (old->is_stat && (options->thread || options->span || options->new_time_limit ||
			     diff->run->request->common.time_limit || diff->run->selection.active))
		return wkl_error_usage("these files hold counts, which have no threads, spans or "
				       "times to choose from");
	return NULL;
}

static void keep_comparable(struct wkl_diff *diff)
{
	const struct wkl_diff_input *old = &diff->inputs[WKL_OLD], *new = &diff->inputs[WKL_NEW];
	// The way of recording would then pass for a change, or hide one.
	bool are_unlike = old->extent.has_wakeups != new->extent.has_wakeups;
	size_t kept = 0;

	WKL_FOR_EACH (change, &diff->changes)
		if (!(isnan(change->values[WKL_OLD]) && isnan(change->values[WKL_NEW])) &&
		    !(are_unlike && change->traits.needs_wakeups))
			diff->changes.items[kept++] = *change;
	diff->changes.count = kept;
	if (are_unlike)
		wkl_run_note(diff->run,
			     "only %s has wakeup events, so delays and time off the CPU are not "
			     "compared; record both in the same way",
			     (old->extent.has_wakeups ? old : new)->name);
}

static struct wkl_error *run_diff(struct wkl_run *run)
{
	WKL_AUTO_CLEAR(wkl_diff)
	struct wkl_diff diff = {
		.run = run,
		.options = run->request->options,
		.remarks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	struct wkl_error *failure = NULL;

	WKL_TRY_ALLOC(wkl_array_extend(&diff.samples, 1));
	for (int side = 0; side < WKL_SIDES; side++)
		WKL_TRY(read_input(&diff, side));
	WKL_TRY(check_kinds(&diff));
	for (int side = 0; side < WKL_SIDES && !diff.inputs[side].is_stat; side++)
		WKL_TRY(wkl_diff_read_details(&diff, side));
	keep_comparable(&diff);
	WKL_FOR_EACH (change, &diff.changes)
		wkl_diff_judge(&diff, wkl_diff_basis(&diff), change);
	// Conditions name the failure that ranks first, and failures then go to the top.
	wkl_diff_rank(&diff);
	WKL_TRY(wkl_diff_apply_conditions(&diff, &failure));
	if (failure)
		wkl_diff_rank(&diff);

	struct wkl_error *error = wkl_diff_write(&diff) ?: wkl_sink_check(run->sink);

	// A reader that has gone away must not turn a failure into success.
	bool hides_failure = error && (error->kind != WKL_ERROR_CLOSED || !failure);

	wkl_error_free(hides_failure ? failure : error);
	return hides_failure ? error : failure;
}

static struct wkl_error *check_diff(const struct wkl_request *request)
{
	const struct wkl_diff_options *options = request->options;
	struct wkl_window window;

	if (!wkl_request_has_several(request) || request->paths[2])
		return wkl_error_usage("give two traces or two stat files: the old, then the new");
	if (g_str_equal(request->paths[0], "-") && g_str_equal(request->paths[1], "-"))
		return wkl_error_usage("only one of the two can be standard input");
	if (options->thread && options->span)
		return wkl_error_usage("give either --thread or --span");
	if (options->totals && options->scaled)
		return wkl_error_usage("give either --totals or --scaled");
	if (options->new_thread && !options->thread)
		return wkl_error_usage("--new-thread needs --thread, for the old trace");
	if (!options->thread && !options->span &&
	    (request->common.rule_files || request->common.rule_text))
		return wkl_error_usage("rules are followed along a path; give --thread or --span");
	if (options->ignore_noise && options->count_noise)
		return wkl_error_usage("give either --ignore-noise or --count-noise");
	if ((options->ignore_noise || options->count_noise) && !options->conditions)
		return wkl_error_usage("--%s-noise needs --fail-if",
				       options->count_noise ? "count" : "ignore");
	WKL_TRY(wkl_window_parse(options->new_time_limit, WKL_NO_TIME, &window));
	return wkl_diff_check_conditions(options->conditions);
}

#define OPTION(member) offsetof(struct wkl_diff_options, member)

static const struct wkl_option diff_options[] = {
	{ "thread", WKL_OPTION_TEXT, OPTION(thread), "TASK",
	  "also compare the critical path of this thread: a name, a glob or a TID", 't' },
	{ "new-thread", WKL_OPTION_TEXT, OPTION(new_thread), "TASK",
	  "that thread in the new trace, if it goes by another name or TID there" },
	{ "span", WKL_OPTION_TEXT, OPTION(span), "NAME",
	  "also compare the spans of this name, and their critical paths" },
	{ "new-time-limit", WKL_OPTION_TEXT, OPTION(new_time_limit), "A:B",
	  "the time limit of the new trace, if it is not that of --time-limit" },
	{ "totals", WKL_OPTION_FLAG, OPTION(totals), NULL,
	  "both traces hold the same work: compare totals as they are (default: if each is of one "
	  "command, from start to exit)" },
	{ "scaled", WKL_OPTION_FLAG, OPTION(scaled), NULL,
	  "both hold steady work: scale the new totals to the old length" },
	{ "fail-if", WKL_OPTION_LINES, OPTION(conditions), "CONDITION",
	  "exit with status 3 if any name meets this: 'p99_ns>+50%', a change such as "
	  "'max_ns>+2ms', or a level such as 'max_ns>10ms'; may be repeated" },
	{ "count-noise", WKL_OPTION_FLAG, OPTION(count_noise), NULL,
	  "a change meets a condition even if chance could explain it" },
	{ "ignore-noise", WKL_OPTION_FLAG, OPTION(ignore_noise), NULL,
	  "a change of under 5% meets no condition, even if chance cannot explain it" },
	{ "top", WKL_OPTION_COUNT, OPTION(top), "N",
	  "only the first N rows of each kind; 0 for all (default: a few in text)" },
	{ 0 },
};

const struct wkl_report wkl_diff_report = {
	.name = "diff",
	.summary = "what changed between two recordings",
	.description =
		"Pairs the threads of two traces by name, and ranks the changes in their "
		"state times, delays and metrics; or compares two files of perf stat. It "
		"allows for different lengths, and marks changes that are too small to trust.",
	.operands = "OLD NEW",
	WKL_REPORT_OPTIONS(diff_options, wkl_diff_options, .top = WKL_NOT_GIVEN),
	.can_be_narrowed = true,
	.takes_rules = true,
	.shows_frequency = true,
	.check = check_diff,
	.run = run_diff,
};
