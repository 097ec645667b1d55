#include "graph/rule_layers.h"

#include "graph/store.h"
#include "kernel/sockets.h"

/* How far a link is moved to its place here. The builder sorts the few that must go further. */
#define REACH 256

static const char *const built_in_layers[WKL_BUILT_IN_COUNT] = { WKL_MARKERS_LAYER,
								 WKL_REQUESTS_LAYER,
								 WKL_MESSAGES_LAYER };

bool wkl_is_built_in_rule_layer(const char *name)
{
	for (size_t i = 0; i < WKL_BUILT_IN_COUNT; i++)
		if (!g_ascii_strcasecmp(name, built_in_layers[i]))
			return true;
	return false;
}

static struct wkl_error *check_name(const struct wkl_rule_word *title)
{
	bool taken =
		!g_ascii_strcasecmp(title->name, "all") || wkl_is_built_in_rule_layer(title->name);

	for (unsigned layer = 0; layer < WKL_GRAPH_PART_COUNT; layer++)
		taken |= !g_ascii_strcasecmp(title->name, wkl_layer_name(layer));
	if (!taken)
		return NULL;
	return wkl_rule_error(title->place,
			      "'%s' is the name of a built-in layer; name the rule something else, "
			      "as in 'layer my-%s: ...'",
			      title->name, title->name);
}

struct wkl_error *wkl_rule_links_begin(struct wkl_rule_links *links, const struct wkl_rules *rules,
				       struct wkl_source *source, struct wkl_model *model)
{
	struct wkl_graph *graph = wkl_graph_builder_graph(links->builder);
	size_t count = rules ? rules->list.count : 0;
	size_t built_in = wkl_source_shows_segments(source) ? WKL_BUILT_IN_COUNT : 1;

	for (size_t i = 0; i < count + built_in; i++) {
		const struct wkl_rule *rule = i < count ? &rules->list.items[i] : NULL;
		const struct wkl_text *name = wkl_texts_intern(
			&model->texts, rule ? rule->title.name : built_in_layers[i - count],
			SIZE_MAX);

		WKL_TRY_ALLOC(name);
		if (rule)
			WKL_TRY(check_name(&rule->title));
		graph->rules[graph->rule_count++] =
			(struct wkl_graph_rule){ .name = name->index,
						 .kind = rule ? rule->kind
							      : WKL_RULE_MARKERS + (i - count) };
	}
	return wkl_matcher_new(rules, source, model, WKL_MATCH_BUILT_IN, &links->matcher);
}

/* Passes the links on to the builder, but for the last @p kept. */
static struct wkl_error *flush(struct wkl_rule_links *links, size_t kept)
{
	struct wkl_link *held = links->held.items;
	size_t count = links->held.count - kept;

	WKL_TRY_ALLOC(wkl_graph_builder_add_links(links->builder, held, count));
	memmove(held, held + count, kept * sizeof(*held));
	links->held.count = kept;
	return NULL;
}

struct wkl_error *wkl_rule_links_take(void *context, G_GNUC_UNUSED const struct wkl_model *model,
				      G_GNUC_UNUSED const struct wkl_batch *batch)
{
	struct wkl_rule_links *links = context;
	struct wkl_matcher *matcher = links->matcher;

	WKL_TRY_ALLOC(
		wkl_array_reserve(&links->held, links->held.count + matcher->matches.count + 1));

	struct wkl_link *held = links->held.items;

	WKL_FOR_EACH (match, &matcher->matches) {
		size_t place = links->held.count++, nearest = place - MIN(place, REACH);
		int64_t time = match->from.time;

		if (!nearest || held[nearest - 1].from_time <= time)
			for (; place > nearest && held[place - 1].from_time > time; place--)
				held[place] = held[place - 1];
		held[place] = (struct wkl_link){
			.from_time = time,
			.to_time = MAX(match->to.time, time),
			.from = match->from.object,
			.to = match->to.object,
			.label = match->label,
			.cpu = match->to.cpu,
			.layer = WKL_FIRST_RULE_LAYER + match->rule,
			.nested = match->asynchronous,
		};
	}
	matcher->matches.count = 0;
	return links->held.count < (size_t)8 * REACH ? NULL : flush(links, REACH);
}

struct wkl_error *wkl_rule_links_finish(struct wkl_rule_links *links, GPtrArray *notes)
{
	for (bool more = true; more;) {
		WKL_TRY(wkl_matcher_next_requests(links->matcher, &more));
		WKL_TRY(wkl_rule_links_take(links, NULL, NULL));
	}
	return wkl_matcher_finish(links->matcher, notes) ?: flush(links, 0);
}

void wkl_rule_links_clear(struct wkl_rule_links *links)
{
	g_clear_pointer(&links->matcher, wkl_matcher_free);
	wkl_array_clear(&links->held);
}

uint64_t wkl_graph_rules_of_kind(const struct wkl_graph *graph, enum wkl_rule_kind kind)
{
	uint64_t rules = 0;

	for (size_t i = 0; i < graph->rule_count; i++)
		rules |= (uint64_t)(graph->rules[i].kind == kind) << i;
	return rules;
}

const char *wkl_graph_layer_name(struct wkl_graph *graph, unsigned layer)
{
	return layer < WKL_FIRST_RULE_LAYER
		       ? wkl_layer_name(layer)
		       : wkl_graph_text(graph, graph->rules[layer - WKL_FIRST_RULE_LAYER].name)
				 ->bytes;
}

/* Of two that arrive together, the one that was sent last is what the receiver waited for. */
WKL_DEFINE_ORDER(compare_causes, struct wkl_cause,
		 WKL_RISING(is_transaction) ?: WKL_RISING(receiver) ?: WKL_RISING(received) ?: WKL_RISING(sent)
		 ?: WKL_RISING(sender) ?: WKL_RISING(name))

static void index_causes(struct wkl_graph_store *store)
{
	struct wkl_graph *graph = &store->graph;
	uint64_t rules = wkl_graph_rules_of_kind(graph, WKL_RULE_CAUSE);
	WKL_AUTO(wkl_link_reader)
	struct wkl_link_reader *reader =
		wkl_link_reader_new(graph, rules ? WKL_RULE_LAYERS : 0, WKL_NO_TIME);

	store->has_causes = true;
	for (const struct wkl_link *link; (link = wkl_link_reader_next(reader));) {
		unsigned rule = link->layer - WKL_FIRST_RULE_LAYER;
		struct wkl_cause cause = {
			.sent = link->from_time,
			.received = link->to_time,
			.sender = wkl_object_kind(link->from) == WKL_OBJECT_THREAD ? link->from
										   : WKL_IDLE,
			.receiver = link->to,
			.name = graph->rules[rule].name,
		};

		if (rules >> rule & 1 && !wkl_array_append(&store->causes, cause))
			graph->out_of_memory = true;
	}
	WKL_FOR_EACH (transaction, &store->parts[WKL_TIMELINE_PART].transactions) {
		if (wkl_array_append(&store->causes, *transaction))
			store->causes.items[store->causes.count - 1].is_transaction = true;
		else
			graph->out_of_memory = true;
	}
	wkl_array_sort(&store->causes, compare_causes);
}

bool wkl_graph_may_have_causes(const struct wkl_graph *graph)
{
	return graph->rule_count ||
	       wkl_store_of(graph)->parts[WKL_TIMELINE_PART].transactions.count;
}

const struct wkl_cause *wkl_graph_cause_until(struct wkl_graph *graph, uint32_t thread,
					      int64_t time, bool of_transactions)
{
	struct wkl_graph_store *store = wkl_store_of(graph);

	if (!store->has_causes)
		index_causes(store);

	const struct wkl_cause *causes = store->causes.items;
	size_t low = 0, high = store->causes.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if ((WKL_COMPARE(causes[middle].is_transaction, of_transactions) ?: WKL_COMPARE(causes[middle].receiver, thread) ?: WKL_COMPARE(causes[middle].received, time)) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low && causes[low - 1].receiver == thread &&
			       causes[low - 1].is_transaction == of_transactions
		       ? &causes[low - 1]
		       : NULL;
}
