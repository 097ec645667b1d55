#include "report/edge_words.h"

void wkl_named_edges_clear(struct wkl_named_edges *edges)
{
	wkl_edges_clear(&edges->chosen);
	wkl_texts_clear(&edges->texts);
	for (size_t kind = 0; kind < G_N_ELEMENTS(edges->objects); kind++)
		wkl_array_clear(&edges->objects[kind]);
	wkl_map_clear(&edges->labels);
	edges->failed = false;
}

struct wkl_error *wkl_named_edges_choose(struct wkl_named_edges *edges, struct wkl_graph *graph,
					 unsigned layers)
{
	wkl_named_edges_clear(edges);
	return wkl_edges_choose(&edges->chosen, graph, layers, edges->run->window,
				&edges->run->selection);
}

const struct wkl_text *wkl_edges_printf(struct wkl_named_edges *edges, const char *format, ...)
{
	g_autofree char *bytes = WKL_FORMAT_ARGUMENTS(format);

	const struct wkl_text *text = wkl_texts_intern(&edges->texts, bytes, SIZE_MAX);

	edges->failed |= !text;
	return text;
}

static struct wkl_object_words name_thread(struct wkl_named_edges *edges, uint32_t index)
{
	const struct wkl_graph_thread *thread = &edges->chosen.graph->threads[index];

	return (struct wkl_object_words){
		.id = wkl_edges_printf(edges, "task:%s", wkl_thread_id_words(thread).text),
		.title = wkl_edges_printf(
			edges, "%s",
			index == WKL_IDLE ? "idle" : wkl_who(edges->chosen.graph, index).text),
		.comm = wkl_graph_text(edges->chosen.graph, thread->name),
	};
}

static struct wkl_object_words name_cpu(struct wkl_named_edges *edges, int cpu)
{
	const struct wkl_hosts *hosts = &edges->chosen.graph->hosts;
	const struct wkl_text *host = wkl_host_name(hosts, wkl_host_of_cpu(hosts, cpu));

	return (struct wkl_object_words){
		.id = wkl_edges_printf(edges, "cpu:%s%s%d", host ? host->bytes : "",
				       host ? "/" : "", wkl_host_cpu(hosts, cpu)),
		.title =
			wkl_edges_printf(edges, "%s", wkl_cpu_words(edges->chosen.graph, cpu).text),
	};
}

static struct wkl_object_words name_object(struct wkl_named_edges *edges, uint32_t object)
{
	uint32_t number = wkl_object_number(object);
	enum wkl_object_kind kind = wkl_object_kind(object);

	if (kind == WKL_OBJECT_THREAD)
		return name_thread(edges, number);
	if (kind == WKL_OBJECT_CPU)
		return name_cpu(edges, (int)number);

	const struct wkl_text *text = wkl_graph_text(edges->chosen.graph, number);

	if (kind == WKL_OBJECT_NAMED)
		return (struct wkl_object_words){
			.id = text, .title = wkl_edges_printf(edges, "[%s]", text->bytes)
		};

	const char *name = text->length ? text->bytes : "unknown";
	const char *word = kind == WKL_OBJECT_DEVICE ? "device" : "irq";

	return (struct wkl_object_words){ .id = wkl_edges_printf(edges, "%s:%s", word, name),
					  .title = wkl_edges_printf(edges, "[%s]", name) };
}

const struct wkl_object_words *wkl_edges_name_slow(struct wkl_named_edges *edges, uint32_t object)
{
	static const struct wkl_object_words none;
	const __auto_type known = &edges->objects[wkl_object_kind(object)];
	uint32_t number = wkl_object_number(object);

	if (!wkl_array_extend(known, (size_t)number + 1)) {
		edges->failed = true;
		return &none;
	}
	known->items[number] = name_object(edges, object);
	return &known->items[number];
}

/* What a label says, besides a graph's text or a CPU. Those of a path's states come first. */
enum phrase {
	WAITS_FOR = WKL_PATH_STATE_COUNT,
	LEADS_TO,
	ON_CPU,
	NESTED_ON_CPU,
	NEW_PROCESS,
	NEW_THREAD,
};

static const struct wkl_text *word_phrase(struct wkl_named_edges *edges, unsigned phrase,
					  uint32_t number)
{
	static const char *const fixed[] = { [WAITS_FOR] = "waits for",
					     [LEADS_TO] = "leads to",
					     [NEW_PROCESS] = "new process",
					     [NEW_THREAD] = "new thread" };

	if (phrase == ON_CPU || phrase == NESTED_ON_CPU)
		return wkl_edges_printf(edges, "%s%s",
					wkl_cpu_words(edges->chosen.graph, (int)number).text,
					phrase == ON_CPU ? "" : ", nested");
	if (phrase >= WAITS_FOR)
		return wkl_edges_printf(edges, "%s", fixed[phrase]);

	const struct wkl_text *detail = wkl_graph_text(edges->chosen.graph, number);

	return wkl_edges_printf(edges, "%s%s%s", wkl_path_state_name(phrase),
				detail->length ? ": " : "", detail->bytes);
}

static const struct wkl_text *say(struct wkl_named_edges *edges, unsigned phrase, uint32_t number)
{
	uint64_t key = (uint64_t)phrase << 32 | number;
	uint32_t place = wkl_map_get(&edges->labels, key);

	if (G_LIKELY(place))
		return edges->texts.all.items[place - 1];

	const struct wkl_text *text = word_phrase(edges, phrase, number);

	edges->failed |= text && !wkl_map_put(&edges->labels, key, text->index + 1);
	return text;
}

static const struct wkl_text *label_path_edge(struct wkl_named_edges *edges,
					      const struct wkl_link *edge)
{
	const struct wkl_segment *segment = &edges->chosen.path.segments.items[edge->label];
	const struct wkl_path_wait *waits = edges->chosen.path.waits.items;
	uint32_t wait = segment->wait;

	if (edge->from == edge->to)
		return say(edges, segment->state, segment->detail);
	while (waits[wait].depth > waits[segment[-1].wait].depth)
		wait = waits[wait].waiter;
	return say(edges, wait == segment[-1].wait ? WAITS_FOR : LEADS_TO, 0);
}

const struct wkl_text *wkl_edges_label(struct wkl_named_edges *edges, const struct wkl_link *edge,
				       bool for_people)
{
	if (edge->layer == WKL_LAYER_PATH)
		return label_path_edge(edges, edge);
	if (edge->layer == WKL_LAYER_MIGRATION) {
		const struct wkl_object_words *moved = wkl_edges_name(edges, edge->label);

		return for_people ? moved->title : moved->id;
	}
	if (edge->layer == WKL_LAYER_FORK && wkl_object_kind(edge->to) == WKL_OBJECT_THREAD) {
		const struct wkl_graph_thread *child = &edges->chosen.graph->threads[edge->to];

		if (child->pid == WKL_NO_ID)
			return NULL;
		return say(edges, child->pid == child->tid ? NEW_PROCESS : NEW_THREAD, 0);
	}
	if (edge->label)
		return wkl_graph_text(edges->chosen.graph, edge->label);
	return edge->cpu == WKL_NO_ID || edge->layer >= WKL_FIRST_RULE_LAYER
		       ? NULL
		       : say(edges, edge->nested ? NESTED_ON_CPU : ON_CPU, edge->cpu);
}
