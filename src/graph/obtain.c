#include "graph/obtain.h"

#include "graph/annotator.h"
#include "graph/rule_layers.h"

/*
 * The model reads the same events for any layers, so that layers which were built at different
 * times agree on the threads and on what the trace lacks.
 */
static struct wkl_model_options model_options(unsigned layers)
{
	// Rules alone need only to know whose each event is, and are never joined with other
	// layers.
	if (layers == WKL_RULE_LAYERS)
		return (struct wkl_model_options){ .states = 1U << WKL_STATE_RUNNING,
						   .interrupts = true,
						   .cgroups = true };
	return (struct wkl_model_options){ .states = WKL_ALL_STATES,
					   .layers = layers & (WKL_LINK_LAYERS | WKL_TIMELINES),
					   .idle_runs = true,
					   .holders = layers & WKL_TIMELINES,
					   .wakers = true,
					   .cgroups = true };
}

struct wkl_error *wkl_graph_build(struct wkl_trace *trace, unsigned layers,
				  const struct wkl_rules *rules, GPtrArray *notes,
				  struct wkl_graph **graph)
{
	const struct wkl_model_options options = model_options(layers);
	WKL_AUTO(wkl_model) struct wkl_model *model = NULL;
	WKL_AUTO(wkl_graph_builder)
	struct wkl_graph_builder *builder =
		wkl_graph_builder_new(trace->source, &trace->survey, layers);
	WKL_AUTO(wkl_annotator) struct wkl_annotator *annotator = NULL;
	WKL_AUTO_CLEAR(wkl_rule_links) struct wkl_rule_links links = { .builder = builder };
	struct wkl_observer observers[WKL_MAX_OBSERVERS] = {
		{ .context = builder, .take = wkl_graph_builder_take },
	};
	size_t count = 1;

	WKL_TRY(wkl_trace_new_model(trace, &options, &model));
	WKL_TRY(wkl_annotator_new(trace, builder, &observers[count++], &annotator));
	if (layers & WKL_RULE_LAYERS) {
		WKL_TRY(wkl_rule_links_begin(&links, rules, trace->source, model));
		observers[count++] = wkl_matcher_observer(links.matcher);
		observers[count++] =
			(struct wkl_observer){ .context = &links, .take = wkl_rule_links_take };
	}
	WKL_TRY(wkl_trace_run(trace, model, observers, count));
	if (links.matcher)
		WKL_TRY(wkl_rule_links_finish(&links, notes));
	if (annotator)
		WKL_TRY(wkl_annotator_finish(annotator));
	return wkl_graph_builder_finish(builder, model, graph);
}
