/**
 * @file
 * The layers that the user's rules add to a graph. They share one part of it, WKL_RULE_LAYERS; a
 * link's `layer` is WKL_FIRST_RULE_LAYER plus its rule's place.
 */
#pragma once

#include "graph/build.h"
#include "rules/matcher.h"

/** Turns matches into a builder's links. Set `builder`, and zero the rest. */
struct wkl_rule_links {
	struct wkl_graph_builder *builder;
	struct wkl_matcher *matcher;
	/** Matches come as they end, and links are stored as they start. This sorts most. */
	WKL_ARRAY(struct wkl_link) held;
};

/** Makes the matcher, and a layer for each built-in rule and each of @p rules, if any. */
struct wkl_error *wkl_rule_links_begin(struct wkl_rule_links *links, const struct wkl_rules *rules,
				       struct wkl_source *source, struct wkl_model *model);
/** An observer's `take`. @p links is a struct wkl_rule_links. */
struct wkl_error *wkl_rule_links_take(void *links, const struct wkl_model *model,
				      const struct wkl_batch *batch);
/** After the pass. Adds to @p notes how the rules fared. */
struct wkl_error *wkl_rule_links_finish(struct wkl_rule_links *links, GPtrArray *notes);
void wkl_rule_links_clear(struct wkl_rule_links *links);

/** A link of a cause rule, or a Binder transaction that had to queue. */
struct wkl_cause {
	int64_t sent, received;
	/** The sender is WKL_IDLE if it is no thread. */
	uint32_t sender, receiver;
	/** The index of the text that names the rule. */
	uint32_t name;
	bool is_transaction;
};

bool wkl_graph_may_have_causes(const struct wkl_graph *graph);

/**
 * The last that @p thread received at @p time or before, or NULL. It lives as long as the graph.
 * It is one of the transactions, or else one of the rules'.
 */
const struct wkl_cause *wkl_graph_cause_until(struct wkl_graph *graph, uint32_t thread,
					      int64_t time, bool of_transactions);
/** Bits, by place, of the rules of one kind. */
uint64_t wkl_graph_rules_of_kind(const struct wkl_graph *graph, enum wkl_rule_kind kind);
bool wkl_is_built_in_rule_layer(const char *name);
/** Of any layer, a rule's included. */
const char *wkl_graph_layer_name(struct wkl_graph *graph, unsigned layer);
