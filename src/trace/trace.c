#include "trace/trace.h"

#include "counts/saved/stat.h"
#include "readers/open.h"
#include "trace/trace_set.h"

struct wkl_error *wkl_trace_open(const char *path, const char *formats_from, struct wkl_pool *pool,
				 struct wkl_trace **result)
{
	WKL_AUTO(wkl_trace) struct wkl_trace *trace = g_new0(struct wkl_trace, 1);
	WKL_AUTO(wkl_source) struct wkl_source *lender = NULL;

	trace->pool = pool;
	if (formats_from)
		WKL_TRY(wkl_source_open(formats_from, pool, NULL, wkl_stat_is_text, &lender));
	WKL_TRY(wkl_source_open(path, pool, lender, wkl_stat_is_text, &trace->source));
	WKL_TRY(wkl_survey_take(trace->source, pool, &trace->survey));
	// The recorder's own number for it means another process to the tracepoints.
	if (trace->survey.foreign_ids)
		trace->source->facts.workload_pid = 0;
	*result = g_steal_pointer(&trace);
	return NULL;
}

void wkl_trace_free(struct wkl_trace *trace)
{
	if (trace->source)
		wkl_source_free(trace->source);
	if (trace->set)
		wkl_trace_set_free(trace->set);
	wkl_survey_clear(&trace->survey);
	g_free(trace->tally.first_skipped);
	g_free(trace);
}

struct wkl_host_facts wkl_trace_host_facts(const struct wkl_trace *trace, unsigned host)
{
	const struct wkl_source *source =
		trace->set ? &trace->set->views.items[host] : trace->source;
	struct wkl_host_facts facts = { source->start, source->end,
					trace->set ? 0 : trace->survey.kinds,
					source->facts.per_task };

	for (size_t i = 0; i < trace->survey.part_count; i++) {
		const struct wkl_survey_part *part = &trace->survey.parts[i];

		if (part->host != host)
			continue;
		facts.kinds |= part->survey->kinds;
		facts.per_task |= part->leads && part->source->facts.per_task;
	}
	return facts;
}
