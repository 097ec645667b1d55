/* wakeline sync: each host's clock against the first one's. */

#include "report/report.h"
#include "rules/matcher.h"
#include "trace/trace_set.h"

enum column {
	HOST,
	DRIFT,
	DRIFT_PPM,
	OFFSET,
	ERROR,
	MATCHES,
	QUALITY,
	PEER,
	AT,
	TRACE_ERROR,
	EARLY,
	COLUMN_COUNT
};

static const struct wkl_column columns[COLUMN_COUNT] = {
	{ "host", "Host", WKL_COLUMN_TEXT, .left_aligned = true },
	{ "drift", NULL, WKL_COLUMN_RATIO },
	{ NULL, "Drift (ppm)", WKL_COLUMN_RATIO },
	{ "offset_ns", "Offset (s)", WKL_COLUMN_TIME },
	{ "error_ns", "Error", WKL_COLUMN_DURATION },
	{ "matches", "Matches", WKL_COLUMN_INTEGER, .expendable = 1 },
	{ "quality", "Quality", WKL_COLUMN_TEXT, .left_aligned = true },
	{ "peer", "Matched with", WKL_COLUMN_TEXT, .left_aligned = true },
	{ "first_match_ns", "First match", WKL_COLUMN_TIME, .expendable = 2 },
	{ "trace_error_ns", "Error at the ends", WKL_COLUMN_DURATION },
	{ "early", NULL, WKL_COLUMN_INTEGER },
};

static void fill_fit(union wkl_cell *row, const struct wkl_trace_set *set, unsigned host)
{
	const struct wkl_host_clock *clocks = set->clocks.items, *clock = &clocks[host];
	const struct wkl_source *view = &set->views.items[host];

	row[DRIFT].real =
		(double)wkl_clock_map_invert(clock->to_first).drift / (double)WKL_DRIFT_ONE;
	row[DRIFT_PPM].real = row[DRIFT].real * 1e6;
	row[OFFSET].integer = clock->to_first.from - clock->to_first.to;
	row[ERROR].integer = wkl_sync_error(clocks, host, clock->first_match, clock->last_match);
	row[EARLY].integer = (int64_t)clock->early;
	if (host)
		row[AT].integer = clock->first_match;
	row[TRACE_ERROR].integer = wkl_sync_error(clocks, host, view->start, view->end);
}

static struct wkl_error *try_rules(void *context, struct wkl_event_batch batch)
{
	struct wkl_matcher *matcher = context;

	matcher->sightings.count = 0;
	return wkl_matcher_step(matcher, batch.events, batch.count);
}

/* The fit saw one trace at a time, and only all of them together show a rule's mistakes. */
static struct wkl_error *check_rules(struct wkl_run *run)
{
	WKL_AUTO(wkl_matcher) struct wkl_matcher *matcher = NULL;
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);

	WKL_TRY(wkl_matcher_new(run->rules, run->trace->source, NULL, WKL_MATCH_KEYS_ONLY,
				&matcher));
	WKL_TRY(wkl_trace_read(run->trace, try_rules, matcher));
	WKL_TRY(wkl_matcher_finish(matcher, notes));
	for (guint i = 0; i < notes->len; i++)
		wkl_run_note(run, "%s", (const char *)notes->pdata[i]);
	return NULL;
}

static struct wkl_error *run_sync(struct wkl_run *run)
{
	struct wkl_sink *sink = run->sink;

	WKL_TRY(wkl_run_open(run));
	if (run->rules)
		WKL_TRY(check_rules(run));

	const struct wkl_trace_set *set = run->trace->set;
	const struct wkl_host *hosts = run->trace->source->hosts.list.items;

	WKL_TRY(WKL_SINK_BEGIN(sink, "clocks", columns, .exact_times = true));
	for (unsigned host = 0; host < set->clocks.count; host++) {
		const struct wkl_host_clock *clock = &set->clocks.items[host];
		union wkl_cell *row = wkl_sink_row(sink);

		for (size_t i = 0; i < COLUMN_COUNT; i++)
			row[i].integer = WKL_ABSENT;
		row[DRIFT].real = row[DRIFT_PPM].real = NAN;
		row[HOST].text = hosts[host].name;
		row[MATCHES].integer = host ? (int64_t)clock->matches : WKL_ABSENT;
		row[QUALITY].text =
			wkl_sink_text(sink, host ? wkl_quality_name(clock->quality) : "reference");
		row[PEER].text = clock->matches ? hosts[clock->peer].name : NULL;
		if (clock->fitted)
			fill_fit(row, set, host);
	}
	return wkl_sink_end(sink);
}

static struct wkl_error *check_sync(const struct wkl_request *request)
{
	return wkl_request_has_several(request)
		       ? NULL
		       : wkl_error_usage("give two or more traces, one from each host");
}

const struct wkl_report wkl_sync_report = {
	.name = "sync",
	.summary = "each host's clock against the first one's",
	.description = "Fits the offset and drift of each host's clock from the messages between "
		       "the hosts. The offset is that host's clock minus the first one's, at the "
		       "first match. Every command applies these fits when it gets several traces.",
	.options = wkl_no_options,
	.needs_several = true,
	.takes_rules = true,
	.check = check_sync,
	.run = run_sync,
};
