#include "graph/binder.h"

#include "graph/store.h"

/* The kernel's TF_ONE_WAY. */
#define ONE_WAY_FLAG 1

enum manner {
	CALL,
	ONE_WAY,
	REPLY,
	MANNER_COUNT,
};

struct binder_type {
	/** Of a sending or a receipt. */
	struct wkl_field *id;
	/** Of a sending; `flags` may be NULL. */
	struct wkl_field *reply, *flags;
	/** Of a waking. */
	struct wkl_field *woken;
};

struct sending {
	struct wkl_match_end end;
	enum manner manner;
	bool is_open;
};

struct wkl_binder {
	const struct wkl_source *source;
	struct wkl_graph *graph;
	/** NULL unless the graph gets the layer, which then has this place among the rules. */
	struct wkl_matcher *matcher;
	uint16_t layer;
	/** Indexes of texts. */
	uint32_t name, labels[MANNER_COUNT];
	WKL_ARRAY(struct binder_type) types;
	WKL_ARRAY(struct sending) sendings;
	/** From a host and a transaction's id to 1 + its place. */
	struct wkl_map places;
	/** From a thread and a tid to how many sendings there had been when it last woke that. */
	struct wkl_map wakings;
};

static struct wkl_field *integer_field(const struct wkl_event_type *type, const char *name)
{
	struct wkl_field *field = wkl_event_type_field(type, name);

	return field && field->kind == WKL_FIELD_INTEGER ? field : NULL;
}

static struct binder_type read_type(const struct wkl_event_type *type)
{
	const char *name = wkl_event_type_short_name(type);
	struct wkl_meaning meaning = wkl_meaning_of(type);
	// Text has the name that the kernel prints.
	struct wkl_field *id =
		integer_field(type, "debug_id") ?: integer_field(type, "transaction");
	struct wkl_field *reply = integer_field(type, "reply");

	if (UINT64_C(1) << meaning.kind & WKL_WAKE_KINDS)
		return (struct binder_type){ .woken = meaning.parts[WKL_PART_TID] };
	if (type->recorded && !strcmp(name, "binder_transaction_received"))
		return (struct binder_type){ .id = id };
	if (type->recorded && !strcmp(name, "binder_transaction") && id && reply)
		return (struct binder_type){ .id = id,
					     .reply = reply,
					     .flags = integer_field(type, "flags") };
	return (struct binder_type){ 0 };
}

static bool has_transactions(const struct wkl_source *source)
{
	WKL_FOR_EACH (type, &source->types)
		if (read_type(*type).reply)
			return true;
	return false;
}

static bool intern(struct wkl_model *model, const char *word, uint32_t *index)
{
	const struct wkl_text *text = wkl_texts_intern(&model->texts, word, SIZE_MAX);

	*index = text ? text->index : 0;
	return text;
}

/* A rule of the user's own may have the name. */
static void add_layer(struct wkl_binder *binder, struct wkl_matcher *matcher)
{
	struct wkl_graph *graph = binder->graph;

	for (size_t i = 0; i < graph->rule_count; i++)
		if (graph->rules[i].name == binder->name)
			return;
	binder->matcher = matcher;
	binder->layer = graph->rule_count;
	graph->rules[graph->rule_count++] =
		(struct wkl_graph_rule){ .name = binder->name, .kind = WKL_RULE_LAYER };
}

struct wkl_error *wkl_binder_new(struct wkl_source *source, struct wkl_model *model,
				 struct wkl_rule_links *links, struct wkl_binder **result)
{
	struct wkl_graph *graph = wkl_graph_builder_graph(links->builder);

	if (!(graph->layers & (WKL_TIMELINES | WKL_RULE_LAYERS)) || !has_transactions(source))
		return NULL;

	WKL_AUTO(wkl_binder) struct wkl_binder *binder = g_new0(struct wkl_binder, 1);

	binder->source = source;
	binder->graph = graph;
	WKL_TRY_ALLOC(intern(model, WKL_BINDER_LAYER, &binder->name) &&
		      intern(model, "call", &binder->labels[CALL]) &&
		      intern(model, "one-way", &binder->labels[ONE_WAY]) &&
		      intern(model, "reply", &binder->labels[REPLY]));
	if (links->matcher)
		add_layer(binder, links->matcher);
	WKL_FOR_EACH (type, &source->types) {
		struct binder_type own = read_type(*type);

		WKL_TRY_ALLOC(wkl_array_append(&binder->types, own));
		if (own.id)
			wkl_event_type_subscribe(*type, WKL_SUBSCRIBE_EVERYTHING);
	}
	*result = g_steal_pointer(&binder);
	return NULL;
}

void wkl_binder_free(struct wkl_binder *binder)
{
	wkl_array_clear(&binder->types);
	wkl_array_clear(&binder->sendings);
	wkl_map_clear(&binder->places);
	wkl_map_clear(&binder->wakings);
	g_free(binder);
}

static uint64_t pair(uint32_t high, int64_t low)
{
	return (uint64_t)high << 32 | (uint32_t)low;
}

static struct wkl_error *receive(struct wkl_binder *binder, uint32_t place, int32_t tid,
				 struct wkl_match_end end)
{
	struct sending *sent = &binder->sendings.items[place - 1];
	struct wkl_match match = { .from = sent->end,
				   .to = end,
				   .label = binder->labels[sent->manner],
				   .rule = binder->layer };
	struct wkl_cause cause = { .sent = sent->end.time,
				   .received = end.time,
				   .sender = sent->end.object,
				   .receiver = end.object,
				   .name = binder->name };
	// A caller waits for its reply, so that never queues.
	bool queued = sent->manner != REPLY && cause.sent < cause.received &&
		      wkl_map_get(&binder->wakings, pair(cause.sender, tid)) < place;

	sent->is_open = false;
	if (binder->matcher)
		WKL_TRY_ALLOC(wkl_array_append(&binder->matcher->matches, match));
	if (queued && binder->graph->layers & WKL_TIMELINES)
		WKL_TRY_ALLOC(wkl_array_append(
			&wkl_store_of(binder->graph)->parts[WKL_TIMELINE_PART].transactions,
			cause));
	return NULL;
}

static enum manner manner_of(const struct binder_type *type, const struct wkl_event *event)
{
	if (wkl_field_integer(type->reply, event))
		return REPLY;
	return type->flags && wkl_field_integer(type->flags, event) & ONE_WAY_FLAG ? ONE_WAY : CALL;
}

static struct wkl_error *see(void *context, G_GNUC_UNUSED struct wkl_model *model,
			     const struct wkl_observation *seen)
{
	struct wkl_binder *binder = context;
	const struct wkl_event *event = seen->event;
	const struct binder_type *type = &binder->types.items[event->type];

	if (seen->thread <= WKL_IDLE || event->time == WKL_NO_TIME)
		return NULL;
	if (type->woken) {
		WKL_TRY_ALLOC(wkl_map_put(&binder->wakings,
					  pair(seen->thread, wkl_field_integer(type->woken, event)),
					  binder->sendings.count));
		return NULL;
	}

	uint64_t key =
		pair(wkl_event_host(binder->source, event), wkl_field_integer(type->id, event));
	uint32_t place = wkl_map_get(&binder->places, key);
	struct wkl_match_end end = {
		.time = CLAMP(event->time, binder->source->start, binder->source->end),
		.object = seen->thread,
		.type = event->type,
		.cpu = event->cpu,
	};

	if (!type->reply)
		return place && binder->sendings.items[place - 1].is_open
			       ? receive(binder, place, seen->tid, end)
			       : NULL;

	struct sending sending = { .end = end, .manner = manner_of(type, event), .is_open = true };

	WKL_TRY_ALLOC(wkl_array_append(&binder->sendings, sending) &&
		      wkl_map_put(&binder->places, key, binder->sendings.count));
	return NULL;
}

static bool wants(const void *context, size_t index)
{
	const struct wkl_binder *binder = context;
	const struct binder_type *type = &binder->types.items[index];

	return type->id || (type->woken && type->woken->subscribed);
}

struct wkl_observer wkl_binder_observer(struct wkl_binder *binder)
{
	return (struct wkl_observer){ .context = binder, .wants = wants, .after = see };
}
