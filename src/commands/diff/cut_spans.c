/*
 * The spans that the end of the trace or the time limit cuts short. A graph holds only whole spans,
 * so these take a pass of their own.
 */

#include "commands/diff/diff.h"
#include "rules/matcher.h"

struct cut_spans_options {
	const char *span;
};

struct pass {
	struct wkl_run *run;
	struct wkl_model *model;
	struct wkl_matcher *matcher;
};

static void pass_clear(struct pass *pass)
{
	wkl_sink_abandon(pass->run->sink);
	g_clear_pointer(&pass->matcher, wkl_matcher_free);
	g_clear_pointer(&pass->model, wkl_model_free);
}

static bool is_wanted(const struct pass *pass, const struct wkl_match *match)
{
	const struct cut_spans_options *options = pass->run->request->options;
	const struct wkl_rules *rules = pass->run->rules;

	if (!rules || match->rule >= rules->list.count)
		return match->label &&
		       g_str_equal(pass->model->texts.all.items[match->label]->bytes,
				   options->span);
	return rules->list.items[match->rule].kind == WKL_RULE_SPAN &&
	       g_str_equal(rules->list.items[match->rule].title.name, options->span);
}

static void write_matches(struct pass *pass, bool are_unfinished)
{
	struct wkl_window window = pass->run->window;

	WKL_FOR_EACH (match, &pass->matcher->matches) {
		int64_t seen = wkl_window_overlap(window, match->from.time, match->to.time);

		if (seen &&
		    (are_unfinished ||
		     !wkl_window_holds(window, match->from.time, match->to.time)) &&
		    is_wanted(pass, match))
			wkl_sink_row(pass->run->sink)->integer = seen;
	}
	pass->matcher->matches.count = 0;
}

static struct wkl_error *take_matches(void *context, G_GNUC_UNUSED const struct wkl_model *model,
				      G_GNUC_UNUSED const struct wkl_batch *batch)
{
	struct pass *pass = context;

	write_matches(pass, false);
	return wkl_sink_check(pass->run->sink);
}

static struct wkl_error *run_cut_spans(struct wkl_run *run)
{
	static const struct wkl_column column = { "duration_ns", NULL, WKL_COLUMN_DURATION };
	WKL_AUTO_CLEAR(pass) struct pass pass = { .run = run };

	WKL_TRY(wkl_run_open(run));

	struct wkl_source *source = run->trace->source;

	WKL_TRY(wkl_trace_new_model(run->trace, &(struct wkl_model_options){ .names_only = true },
				    &pass.model));
	WKL_TRY(wkl_matcher_new(run->rules, source, pass.model, WKL_MATCH_BUILT_IN, &pass.matcher));
	WKL_TRY(wkl_sink_begin(run->sink, &(struct wkl_table){ "cut_spans", &column, 1 }));

	const struct wkl_observer observers[] = { wkl_matcher_observer(pass.matcher),
						  { .context = &pass, .take = take_matches } };

	WKL_TRY(wkl_trace_run(run->trace, pass.model, observers, G_N_ELEMENTS(observers)));
	for (bool more = true; more; write_matches(&pass, false))
		WKL_TRY(wkl_matcher_next_requests(pass.matcher, &more));
	WKL_TRY(wkl_matcher_end_spans(pass.matcher, source->end));
	write_matches(&pass, true);
	return wkl_sink_end(run->sink);
}

const struct wkl_report wkl_cut_spans_report = {
	.name = "diff",
	.options = (const struct wkl_option[]){ { "span", WKL_OPTION_TEXT,
						  offsetof(struct cut_spans_options, span) },
						{ 0 } },
	.defaults = &(const struct cut_spans_options){ 0 },
	.options_size = sizeof(struct cut_spans_options),
	.can_be_narrowed = true,
	.takes_rules = true,
	.run = run_cut_spans,
};
