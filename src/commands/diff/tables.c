/* The result of diff: one table for programs, and a short one of each kind for people. */

#include "commands/diff/diff.h"
#include "report/ranking.h"

#define ROWS_OF_A_KIND 8
/* Noise only fills a table up to this share of that. */
#define FILLED_FRACTION 3
/* Lengths that differ by less than this factor are the same for a reader. */
#define NOTABLE_RATIO 1.02

static const char *const kind_names[WKL_FIGURE_KINDS] = { "length", "span",  "path",   "slow_path",
							  "state",  "delay", "metric", "count" };
static const char *const verdict_names[] = { "changed",	 "untested", "only_new",
					     "only_old", "noise",    "same" };

struct wkl_words wkl_change_words(const struct wkl_change *change, double value)
{
	struct wkl_words words = { "-" };

	if (isnan(value))
		return words;
	if (wkl_change_is_duration(change))
		return wkl_duration_words((int64_t)fmin(value, 9e18));
	g_ascii_formatd(words.text, sizeof(words.text),
			value >= 1000 && value < 1e20 ? "%.0f" : "%.3g", value);
	return words;
}

static struct wkl_error *write_for_programs(const struct wkl_diff *diff)
{
	static const struct wkl_column columns[] = {
		{ "kind", NULL, WKL_COLUMN_TEXT },
		{ "name", NULL, WKL_COLUMN_TEXT },
		{ "measure", NULL, WKL_COLUMN_TEXT },
		{ "old", NULL, WKL_COLUMN_RATIO, .all_digits = true },
		{ "new", NULL, WKL_COLUMN_RATIO, .all_digits = true },
		{ "new_scaled", NULL, WKL_COLUMN_RATIO, .all_digits = true },
		{ "change", NULL, WKL_COLUMN_RATIO, .all_digits = true },
		{ "change_pct", NULL, WKL_COLUMN_PERCENT },
		{ "noise", NULL, WKL_COLUMN_RATIO, .all_digits = true },
		{ "verdict", NULL, WKL_COLUMN_TEXT },
		{ "fails", NULL, WKL_COLUMN_BOOLEAN },
	};
	struct wkl_sink *sink = diff->run->sink;
	size_t top = wkl_top_rows(diff->options->top, SIZE_MAX, sink),
	       shown[WKL_FIGURE_KINDS] = { 0 };

	WKL_TRY(WKL_SINK_BEGIN(sink, "diff", columns));
	WKL_FOR_EACH (change, &diff->changes) {
		if (shown[change->kind]++ >= top && !change->fails)
			continue;

		union wkl_cell *cell = wkl_sink_row(sink);
		struct wkl_comparison numbers =
			wkl_diff_compare(diff, wkl_diff_basis(diff), change);

		cell++->text = wkl_sink_text(sink, kind_names[change->kind]);
		cell++->text = change->name;
		cell++->text = change->measure;
		cell++->real = numbers.base;
		cell++->real = change->values[WKL_NEW];
		cell++->real = numbers.scaled;
		cell++->real = numbers.change;
		cell++->real = isfinite(numbers.percent) ? numbers.percent : NAN;
		cell++->real = numbers.noise;
		cell++->text = wkl_sink_text(sink, verdict_names[change->verdict]);
		cell->integer = change->fails;
	}
	return wkl_sink_end(sink);
}

static bool is_one_sided(const struct wkl_change *change)
{
	return change->verdict == WKL_ONLY_OLD || change->verdict == WKL_ONLY_NEW;
}

/** Threads on one side only have a table of their own, and what is derived would repeat a row. */
static bool is_worth_a_row(const struct wkl_diff *diff, const struct wkl_change *change)
{
	if (change->fails)
		return true;
	if (change->concern == WKL_BYSTANDER && diff->options->top == WKL_NOT_GIVEN)
		return false;
	return change->verdict != WKL_SAME && change->kind != WKL_FIGURE_LENGTH &&
	       (!is_one_sided(change) || diff->inputs[WKL_OLD].is_stat) &&
	       change->traits.role != WKL_MEASURE_PART_OF_WAIT;
}

/** A new string. */
static char *measure_words(const struct wkl_change *change)
{
	const char *measure = change->measure->bytes, *kind = kind_names[change->kind];

	if (!wkl_change_is_duration(change))
		return g_strdup(measure);
	if (g_str_has_prefix(measure, kind))
		measure += strlen(kind) + 1;
	return g_strndup(measure, strlen(measure) - strlen("_ns"));
}

static void add_row(const struct wkl_diff *diff, const struct wkl_change *change)
{
	static const char *const marks[] = {
		"", "untested", "only in the new", "only in the old", "noise", "same"
	};
	struct wkl_sink *sink = diff->run->sink;
	struct wkl_comparison numbers = wkl_diff_compare(diff, wkl_diff_basis(diff), change);
	union wkl_cell *cell = wkl_sink_row(sink);
	const char *mark = marks[change->verdict];
	g_autofree char *measure = measure_words(change);

	cell++->text = change->name;
	cell++->text = wkl_sink_text(sink, measure);
	cell++->text = wkl_sink_text(sink, wkl_change_words(change, numbers.base).text);
	cell++->text = wkl_sink_text(sink, wkl_change_words(change, numbers.scaled).text);
	cell++->text =
		is_one_sided(change)
			? NULL
			: wkl_sink_printf(sink, "%c%s", numbers.change < 0 ? '-' : '+',
					  wkl_change_words(change, fabs(numbers.change)).text);
	cell++->text =
		isfinite(numbers.percent)
			? wkl_sink_printf(sink, fabs(numbers.percent) < 10 ? "%+.1f%%" : "%+.0f%%",
					  numbers.percent)
			: NULL;
	cell++->text = wkl_sink_text(sink, wkl_change_words(change, numbers.noise).text);
	cell++->text = wkl_sink_printf(sink, "%s%s%s", change->fails ? "FAILS" : "",
				       change->fails && *mark ? ", " : "", mark);
	cell->integer = wkl_style(change->fails			 ? WKL_COLOUR_RED
				  : change->verdict >= WKL_NOISE ? WKL_COLOUR_GREY
								 : WKL_COLOUR_NONE,
				  WKL_COLOUR_NONE, 0);
}

static const char *title_of(const struct wkl_diff *diff, enum wkl_figure_kind kind)
{
	static const char *const titles[WKL_FIGURE_KINDS] = {
		"Lengths",
		"Spans",
		"The critical path",
		"The critical path of a slow span",
		"Time in each state",
		"Scheduling delays",
		"Metrics",
		"Counts",
	};

	return kind == WKL_FIGURE_PATH && diff->options->span
		       ? "The critical path of a typical span"
		       : titles[kind];
}

/** Adds to @p hidden the trusted changes that do not fit. */
static struct wkl_error *write_kind(const struct wkl_diff *diff, enum wkl_figure_kind kind,
				    size_t *hidden)
{
	static const struct wkl_column columns[] = {
		{ NULL, "Name", WKL_COLUMN_TEXT, .left_aligned = true },
		{ NULL, "Measure", WKL_COLUMN_TEXT, .left_aligned = true },
		{ NULL, "Old", WKL_COLUMN_TEXT },
		{ NULL, "New", WKL_COLUMN_TEXT },
		{ NULL, "Change", WKL_COLUMN_TEXT },
		{ NULL, "", WKL_COLUMN_TEXT },
		{ NULL, "Noise", WKL_COLUMN_TEXT },
		{ NULL, "", WKL_COLUMN_TEXT, .left_aligned = true },
		{ NULL, NULL, WKL_COLUMN_STYLE },
	};
	struct wkl_sink *sink = diff->run->sink;
	size_t screenful = diff->inputs[WKL_OLD].is_stat ? 3 * ROWS_OF_A_KIND : ROWS_OF_A_KIND;
	size_t top = wkl_top_rows(diff->options->top, screenful, sink), shown = 0;

	WKL_FOR_EACH (change, &diff->changes) {
		if (change->kind != kind || !is_worth_a_row(diff, change))
			continue;
		if (!shown) {
			wkl_sink_blank_line(sink);
			wkl_sink_say(sink, "%s", title_of(diff, kind));
			WKL_TRY(WKL_SINK_BEGIN(sink, kind_names[kind], columns));
		}

		bool is_filler =
			change->verdict == WKL_NOISE && diff->options->top == WKL_NOT_GIVEN;

		if (shown++ < (is_filler ? top / FILLED_FRACTION + 1 : top) || change->fails)
			add_row(diff, change);
		else
			*hidden += change->verdict <= WKL_UNTESTED;
	}
	return shown ? wkl_sink_end(sink) : NULL;
}

static void say_one_sided(const struct wkl_diff *diff, enum wkl_diff_side side)
{
	g_autoptr(GString) names = g_string_new(NULL);
	size_t top = wkl_top_rows(diff->options->top, ROWS_OF_A_KIND, diff->run->sink), count = 0;

	WKL_FOR_EACH (change, &diff->changes)
		if (change->kind == WKL_FIGURE_STATE && isnan(change->values[!side]) &&
		    change->traits.role == WKL_MEASURE_RUNNING && count++ < top)
			g_string_append_printf(names, "%s%s (%s)", names->len ? ", " : "",
					       change->name->bytes,
					       wkl_change_words(change, change->values[side]).text);
	if (count > top)
		g_string_append_printf(names, " and %zu more", count - top);
	if (count)
		wkl_sink_say(diff->run->sink,
			     "Threads only in the %s trace, with their time running: %s.",
			     side == WKL_OLD ? "old" : "new", names->str);
}

static bool differ(double old, double new)
{
	return old > new *NOTABLE_RATIO || new > old *NOTABLE_RATIO;
}

static void say_inputs(const struct wkl_diff *diff)
{
	const struct wkl_diff_input *old = &diff->inputs[WKL_OLD], *new = &diff->inputs[WKL_NEW];
	struct wkl_sink *sink = diff->run->sink;

	for (const struct wkl_diff_input *input = old; input <= new; input++) {
		g_autoptr(GString) line = g_string_new(input->name);

		if (!input->is_stat)
			g_string_append_printf(line, ", %s",
					       wkl_duration_words(input->extent.length).text);
		if (diff->options->thread)
			g_string_append_printf(
				line, "; the path takes %s",
				wkl_duration_words((int64_t)input->path_length).text);
		wkl_sink_say(sink, "%s: %s", input == old ? "Old" : "New", line->str);
	}
	if (diff->options->totals ||
	    !(differ((double)old->extent.length, (double)new->extent.length) ||
	      differ(old->path_length, new->path_length)))
		return;
	if (wkl_diff_basis(diff) == WKL_BASIS_TOTALS)
		wkl_sink_say(sink,
			     "Each is one run of a command, so totals are compared as they are. "
			     "If the command runs for a set time, give --scaled.");
	else
		wkl_sink_say(
			sink,
			"New totals are scaled to the old length, except for threads whose lives "
			"do not follow it. If both hold the same work, --totals scales nothing.");
}

static void say_worst(const struct wkl_diff *diff)
{
	struct wkl_sink *sink = diff->run->sink;

	WKL_FOR_EACH (change, &diff->changes) {
		if (change->concern != WKL_OWN || change->verdict > WKL_UNTESTED ||
		    !wkl_change_is_duration(change) || !is_worth_a_row(diff, change) ||
		    change->kind == WKL_FIGURE_LENGTH)
			continue;
		// Beside a far larger gain, a small loss is no headline.
		if (change->is_gain)
			return;

		g_autofree char *measure = measure_words(change);
		struct wkl_comparison numbers =
			wkl_diff_compare(diff, wkl_diff_basis(diff), change);

		wkl_sink_say(sink, "Worse%s: %s, %s%s, from %s to %s.",
			     change->kind < WKL_FIGURE_STATE ? "" : " in the recorded command",
			     change->name->bytes, measure,
			     change->kind == WKL_FIGURE_DELAY ? " delay" : "",
			     wkl_change_words(change, numbers.base).text,
			     wkl_change_words(change, numbers.scaled).text);
		return;
	}
}

static struct wkl_error *write_for_people(const struct wkl_diff *diff)
{
	struct wkl_sink *sink = diff->run->sink;
	size_t verdicts[WKL_SAME + 1] = { 0 }, hidden = 0;

	say_inputs(diff);
	say_worst(diff);
	WKL_FOR_EACH (change, &diff->changes)
		verdicts[change->verdict] += is_worth_a_row(diff, change);
	if (!verdicts[WKL_CHANGED] && !verdicts[WKL_UNTESTED])
		wkl_sink_say(sink, "Among what is in both, no change is large enough to trust.");
	for (int kind = 0; kind < WKL_FIGURE_KINDS; kind++)
		WKL_TRY(write_kind(diff, kind, &hidden));
	if (hidden || verdicts[WKL_NOISE] || verdicts[WKL_UNTESTED] || verdicts[WKL_CHANGED])
		wkl_sink_blank_line(sink);
	say_one_sided(diff, WKL_NEW);
	say_one_sided(diff, WKL_OLD);
	if (verdicts[WKL_NOISE])
		wkl_sink_say(sink,
			     "noise: too small to trust. It is within the Noise column (%d "
			     "standard errors, or more for few samples), under %d%%, or from too "
			     "few to tell.",
			     WKL_STANDARD_ERRORS, WKL_LEAST_PERCENT);
	if (verdicts[WKL_UNTESTED])
		wkl_sink_say(
			sink,
			"untested: there are too few measurements to show how much it varies%s.",
			diff->inputs[WKL_OLD].is_stat ? "; perf stat -r 5 gives more" : "");
	wkl_say_left_out(sink, hidden, "more change");
	return NULL;
}

struct wkl_error *wkl_diff_write(struct wkl_diff *diff)
{
	return diff->run->sink->for_people ? write_for_people(diff) : write_for_programs(diff);
}
