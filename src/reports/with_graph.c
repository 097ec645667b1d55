#include "reports/with_graph.h"

#include "graph/build.h"

static struct wkl_error *build(struct wkl_run *run, unsigned layers, struct wkl_graph **graph)
{
	WKL_TRY(wkl_run_open(run));

	struct wkl_trace *trace = run->trace;
	const struct wkl_model_options options = wkl_graph_model_options(layers);
	WKL_AUTO(wkl_model) struct wkl_model *model = NULL;
	WKL_AUTO(wkl_graph_builder)
	struct wkl_graph_builder *builder =
		wkl_graph_builder_new(trace->source, &trace->survey, layers);

	WKL_TRY(wkl_trace_replay(trace, &options, wkl_graph_builder_take, builder, &model));
	return wkl_graph_builder_finish(builder, model, graph);
}

struct wkl_error *
wkl_run_with_graph(struct wkl_run *run, unsigned layers,
		   struct wkl_error *(*compute)(void *context, struct wkl_graph *graph),
		   struct wkl_error *(*show)(void *context, struct wkl_graph *graph), void *context)
{
	WKL_AUTO(wkl_graph) struct wkl_graph *graph = NULL;

	WKL_TRY(build(run, layers, &graph));
	WKL_TRY(compute(context, graph));
	WKL_TRY_ALLOC(!graph->out_of_memory);
	return show(context, graph);
}
