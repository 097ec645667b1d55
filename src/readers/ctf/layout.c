#include "readers/ctf/layout.h"

#include <inttypes.h>

/* Bounds the searches for names, whose work could grow as the square of the nodes. */
#define MAX_SEARCH_STEPS ((size_t)100 * WKL_CTF_MAX_NODES)
#define TOO_MANY "it describes more than " G_STRINGIFY(WKL_CTF_MAX_NODES) " fields, the limit"
#define ROLE(name) (1 << WKL_CTF_##name)

struct builder {
	struct wkl_ctf_layout *layout;
	struct wkl_ctf_metadata *metadata;
	struct wkl_ctf_stream *stream;
	struct wkl_ctf_event *event;
	/* The scope that is being built, and those before it. */
	enum wkl_ctf_scope scope;
	struct wkl_ctf_node *roots[WKL_CTF_SCOPE_COUNT];
	uint32_t slots;
	bool has_time;
	const char *mapped_clock;
	size_t nodes_left, search_steps;
	/* What a location was found to mean: one node, or one in each option of a variant. */
	WKL_ARRAY(struct wkl_ctf_node *) targets;
	WKL_ARRAY(struct wkl_ctf_choice) choices;
	bool out_of_memory;
};

static const struct wkl_ctf_class body_class = { .kind = WKL_CTF_STRUCT, .alignment = 1 };

static struct wkl_error *allocate_nodes(struct builder *builder, size_t count,
					struct wkl_ctf_node **nodes)
{
	if (count > builder->nodes_left)
		return wkl_error_new(TOO_MANY);
	builder->nodes_left -= count;
	WKL_TRY_ALLOC(*nodes = wkl_arena_alloc(&builder->metadata->arena, count * sizeof(**nodes)));
	return NULL;
}

/* TSDL gives meaning by name; CTF 2 says it, but for the CPU. */
static uint16_t find_roles(const struct builder *builder, const struct wkl_ctf_node *node)
{
	static const struct {
		enum wkl_ctf_scope scope;
		uint16_t role;
		const char *name;
	} known[] = {
		{ WKL_CTF_PACKET_HEADER, ROLE(MAGIC), "magic" },
		{ WKL_CTF_PACKET_HEADER, ROLE(UUID), "uuid" },
		{ WKL_CTF_PACKET_HEADER, ROLE(STREAM_CLASS), "stream_id" },
		{ WKL_CTF_PACKET_HEADER, ROLE(STREAM_INSTANCE), "stream_instance_id" },
		{ WKL_CTF_PACKET_CONTEXT, ROLE(TIME), "timestamp_begin" },
		{ WKL_CTF_PACKET_CONTEXT, ROLE(END_TIME), "timestamp_end" },
		{ WKL_CTF_PACKET_CONTEXT, ROLE(CONTENT_SIZE), "content_size" },
		{ WKL_CTF_PACKET_CONTEXT, ROLE(PACKET_SIZE), "packet_size" },
		{ WKL_CTF_PACKET_CONTEXT, ROLE(SEQUENCE), "packet_seq_num" },
		{ WKL_CTF_PACKET_CONTEXT, ROLE(DISCARDED), "events_discarded" },
		{ WKL_CTF_PACKET_CONTEXT, ROLE(CPU), "cpu_id" },
		{ WKL_CTF_EVENT_HEADER, ROLE(EVENT_CLASS), "id" },
		{ WKL_CTF_EVENT_HEADER, ROLE(TIME), "timestamp" },
	};
	uint16_t roles = node->class->roles, possible = 0;

	if (builder->scope > WKL_CTF_EVENT_HEADER)
		return 0;
	if (builder->scope == WKL_CTF_EVENT_HEADER && node->class->clock)
		roles |= ROLE(TIME);
	for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
		if (known[i].scope != builder->scope)
			continue;
		possible |= known[i].role;
		if ((!builder->metadata->is_json || known[i].role == ROLE(CPU)) &&
		    !g_strcmp0(node->name, known[i].name))
			roles |= known[i].role;
	}
	if (node->kind == WKL_CTF_INTEGER || node->kind == WKL_CTF_LEB128)
		return roles & possible & ~ROLE(UUID);
	if (node->kind == WKL_CTF_ARRAY || node->kind == WKL_CTF_BLOB)
		return node->fixed && node->bits == 128 ? roles & possible & ROLE(UUID) : 0;
	return 0;
}

static struct wkl_ctf_node *enclosing_structure(const struct wkl_ctf_node *node)
{
	struct wkl_ctf_node *around = node->parent;

	while (around && around->kind != WKL_CTF_STRUCT)
		around = around->parent;
	return around && around->class != &body_class ? around : NULL;
}

/* The child of @p around that is being built, or NULL if it is complete. */
static struct wkl_ctf_node *unfinished_child(const struct wkl_ctf_node *around)
{
	return around->child_count < around->class->member_count
		       ? &around->children[around->child_count]
		       : NULL;
}

/* Adds the earlier integers that @p path leads to from @p node to the targets. */
static void follow(struct builder *builder, struct wkl_ctf_node *node, const char **path,
		   size_t count)
{
	if (!node || builder->search_steps++ > MAX_SEARCH_STEPS)
		return;

	struct wkl_ctf_node *unfinished = unfinished_child(node);

	if (node->kind < WKL_CTF_ARRAY) {
		if (!count && node->kind <= WKL_CTF_LEB128 && node->kind != WKL_CTF_REAL)
			builder->out_of_memory |= !wkl_array_append(&builder->targets, node);
	} else if (node->kind == WKL_CTF_STRUCT && count && !*path) {
		follow(builder, enclosing_structure(node), path + 1, count - 1);
	} else if (node->kind == WKL_CTF_STRUCT ||
		   (node->kind == WKL_CTF_VARIANT && !builder->metadata->is_json)) {
		// The member that is wanted is usually the last but one.
		for (size_t i = node->child_count + !!unfinished; count && i--;) {
			builder->search_steps++;
			if (!strcmp(node->class->members[i].name, *path)) {
				follow(builder, &node->children[i], path + 1, count - 1);
				break;
			}
		}
	} else if (unfinished) {
		follow(builder, unfinished, path, count);
	} else if (node->kind != WKL_CTF_ARRAY) {
		for (size_t i = 0; i < node->child_count; i++)
			follow(builder, &node->children[i], path, count);
	}
}

/* Finds the targets of the node's location, and returns their scope. */
static int find_targets(struct builder *builder, const struct wkl_ctf_node *node)
{
	const struct wkl_ctf_location *location = node->class->location;
	int scope = builder->scope;

	builder->targets.count = 0;
	if (location->has_origin) {
		if (location->origin <= builder->scope)
			follow(builder, builder->roots[location->origin], location->path,
			       location->count);
		return location->origin;
	}
	// TSDL looks outwards, then in earlier scopes. Valid CTF 2 matches at once.
	for (struct wkl_ctf_node *around = enclosing_structure(node);
	     around && !builder->targets.count; around = enclosing_structure(around))
		follow(builder, around, location->path, location->count);
	while (!builder->targets.count && scope > 0)
		follow(builder, builder->roots[--scope], location->path, location->count);
	return scope;
}

static struct wkl_error *find_source(struct builder *builder, struct wkl_ctf_node *node)
{
	const struct wkl_ctf_location *location = node->class->location;
	int scope = find_targets(builder, node);

	WKL_TRY_ALLOC(!builder->out_of_memory);
	if (builder->search_steps > MAX_SEARCH_STEPS)
		return wkl_error_new(TOO_MANY);
	if (!builder->targets.count)
		return wkl_error_new("a length or selector, '%.80s', is not an earlier integer",
				     location->path[location->count - 1] ?: "");
	node->source = builder->targets.items[0];
	WKL_FOR_EACH (target, &builder->targets) {
		(*target)->slot = node->source->slot;
		wkl_ctf_node_want(*target, WKL_CTF_NEEDED);
	}
	if (builder->scope >= WKL_CTF_EVENT_HEADER && scope < WKL_CTF_EVENT_HEADER)
		builder->stream->needs_packet_slots = true;
	if (builder->scope > WKL_CTF_EVENT_HEADER && scope <= WKL_CTF_EVENT_HEADER) {
		builder->stream->needs_header_slots = true;
		builder->event->outer_slots = builder->stream->header_slots;
	}
	return NULL;
}

static bool is_label_of(const char *label, const char *option)
{
	// A name may be protected by an underscore that its label lacks.
	return !g_strcmp0(label, option) || (*option == '_' && !g_strcmp0(label, option + 1));
}

static struct wkl_error *add_choices(struct builder *builder, struct wkl_ctf_node *variant)
{
	static const struct wkl_ctf_range is_true = { 1, UINT64_MAX };
	const struct wkl_ctf_class *selector = variant->source->class;
	bool by_label = !builder->metadata->is_json;

	builder->choices.count = 0;
	for (size_t i = 0; i < variant->child_count; i++) {
		const struct wkl_ctf_member *member = &variant->class->members[i];
		struct wkl_ctf_ranges ranges = by_label ? selector->labels : member->selected_by;

		if (selector->kind == WKL_CTF_BOOLEAN)
			ranges = (struct wkl_ctf_ranges){ &is_true, 1 };
		builder->search_steps += ranges.count;
		if (builder->search_steps > MAX_SEARCH_STEPS ||
		    builder->choices.count > builder->nodes_left)
			return wkl_error_new(TOO_MANY);
		WKL_FOR_EACH (range, &ranges)
			if (!by_label || is_label_of(range->label, member->name))
				WKL_TRY_ALLOC(wkl_array_append(
					&builder->choices,
					(struct wkl_ctf_choice){ range->low, range->high,
								 &variant->children[i] }));
	}
	builder->nodes_left -= MIN(builder->choices.count, builder->nodes_left);
	variant->choice_count = builder->choices.count;
	WKL_TRY_ALLOC(variant->choices = wkl_ctf_metadata_keep(
			      builder->metadata, builder->choices.items,
			      builder->choices.count * sizeof(*builder->choices.items)));
	return NULL;
}

static void measure_members(struct wkl_ctf_node *node)
{
	for (size_t i = 0; i < node->child_count; i++) {
		const struct wkl_ctf_node *child = &node->children[i];

		node->alignment = MAX(node->alignment, child->alignment);
		node->fixed &= child->fixed;
		node->bits = wkl_ctf_align(node->bits, child->alignment) + child->bits;
	}
}

static void measure(struct wkl_ctf_node *node)
{
	const struct wkl_ctf_class *class = node->class;

	node->fixed =
		!class->location && node->kind != WKL_CTF_STRING && node->kind != WKL_CTF_LEB128;
	if (node->kind == WKL_CTF_STRUCT || node->kind == WKL_CTF_ARRAY)
		measure_members(node);
	else
		node->bits = class->bits;
	if (node->kind == WKL_CTF_ARRAY)
		node->bits = wkl_ctf_array_bits(node->children, class->length);
	if (node->kind == WKL_CTF_TEXT || node->kind == WKL_CTF_BLOB)
		node->bits = MIN(class->length, UINT64_MAX / 8) * 8;
	// A walk finds out that it does not fit, and sums of sizes cannot overflow.
	if (!node->fixed || node->bits > 8 * WKL_CTF_MAX_EVENT_BYTES) {
		node->fixed = false;
		node->bits = 0;
	}
}

static struct wkl_error *build(struct builder *builder, struct wkl_ctf_node *node,
			       struct wkl_ctf_node *parent, const struct wkl_ctf_member *member,
			       unsigned depth)
{
	const struct wkl_ctf_class *class = member->class;
	const struct wkl_ctf_metadata *metadata = builder->metadata;
	bool is_variant = class->kind >= WKL_CTF_VARIANT;

	if (depth == WKL_CTF_MAX_DEPTH)
		return wkl_error_new(WKL_CTF_TOO_DEEP);
	*node = (struct wkl_ctf_node){
		.class = class,
		.parent = parent,
		.name = member->name,
		.alignment = is_variant ? 1 : class->alignment,
		.kind = class->kind,
		.interest = WKL_CTF_DESCRIBED,
		.big_endian = class->byte_order ? class->byte_order == WKL_CTF_BIG_ENDIAN
						: metadata->big_endian,
	};
	if (!metadata->is_json && node->name && node->name[0] == '_')
		node->name++;
	if (class->kind <= WKL_CTF_LEB128)
		node->slot = builder->slots++;
	if (class->member_count)
		WKL_TRY(allocate_nodes(builder, class->member_count, &node->children));
	for (; node->child_count < class->member_count; node->child_count++)
		WKL_TRY(build(builder, &node->children[node->child_count], node,
			      &class->members[node->child_count], depth + 1));
	if (is_variant && !class->location)
		return wkl_error_new("a variant has no selector");
	if (class->location)
		WKL_TRY(find_source(builder, node));
	if (is_variant)
		WKL_TRY(add_choices(builder, node));
	measure(node);
	node->roles = find_roles(builder, node);
	if (node->roles)
		wkl_ctf_node_want(node, WKL_CTF_NEEDED);
	if (node->roles & ROLE(TIME)) {
		builder->has_time = true;
		builder->mapped_clock = class->clock ?: builder->mapped_clock;
	}
	return NULL;
}

/* Builds a scope, as the next part of @p body if there is one. Without a class, it is absent. */
static struct wkl_error *build_scope(struct builder *builder, enum wkl_ctf_scope scope,
				     const struct wkl_ctf_class *class, struct wkl_ctf_node *body)
{
	struct wkl_ctf_node **root = &builder->roots[scope];

	builder->scope = scope;
	*root = NULL;
	if (!class)
		return NULL;
	if (class->kind != WKL_CTF_STRUCT)
		return wkl_error_new("a header, context or payload is not a structure");

	struct wkl_ctf_node *node;

	if (body)
		node = &body->children[body->child_count++];
	else
		WKL_TRY(allocate_nodes(builder, 1, &node));
	WKL_TRY(build(builder, *root = node, body, &(struct wkl_ctf_member){ .class = class }, 0));
	builder->layout->slot_count = MAX(builder->layout->slot_count, builder->slots);
	return NULL;
}

static const struct wkl_ctf_clock *find_clock(struct builder *builder, const char *id)
{
	const struct wkl_ctf_metadata *metadata = builder->metadata;

	builder->search_steps += metadata->clocks.count;
	WKL_FOR_EACH (clock, &metadata->clocks)
		if (!id || !g_strcmp0(clock->id, id))
			return clock;
	return NULL;
}

static struct wkl_error *build_stream(struct builder *builder, struct wkl_ctf_stream *stream)
{
	struct wkl_ctf_layout *layout = builder->layout;
	size_t index = stream - layout->streams.items;
	const struct wkl_ctf_stream_class *class = &builder->metadata->streams.items[index];

	if (wkl_ctf_layout_stream(layout, class->id))
		return wkl_error_new("two stream classes have the id %" PRIu64, class->id);
	WKL_TRY_ALLOC(wkl_map_put(&layout->stream_ids, class->id, index + 1));
	stream->class = class;
	builder->stream = stream;
	builder->has_time = false;
	builder->mapped_clock = class->clock;
	WKL_TRY(build_scope(builder, WKL_CTF_PACKET_CONTEXT, class->packet_context, NULL));
	stream->packet_context = builder->roots[WKL_CTF_PACKET_CONTEXT];
	stream->packet_slots = builder->slots;
	WKL_TRY(build_scope(builder, WKL_CTF_EVENT_HEADER, class->event_header, NULL));
	stream->event_header = builder->roots[WKL_CTF_EVENT_HEADER];
	stream->header_slots = builder->slots;
	stream->has_time = builder->has_time;
	stream->clock = find_clock(builder, builder->mapped_clock);
	if (stream->clock && !stream->clock->frequency)
		return wkl_error_new("a clock has no frequency");
	return builder->search_steps > MAX_SEARCH_STEPS ? wkl_error_new(TOO_MANY) : NULL;
}

static struct wkl_error *build_body(struct builder *builder, struct wkl_ctf_event *event)
{
	const struct wkl_ctf_class *scopes[] = { builder->stream->class->common_context,
						 event->class->specific_context,
						 event->class->payload };
	struct wkl_ctf_node *body = &event->body;

	*body = (struct wkl_ctf_node){ .class = &body_class,
				       .kind = WKL_CTF_STRUCT,
				       .alignment = 1,
				       .interest = WKL_CTF_DESCRIBED };
	WKL_TRY(allocate_nodes(builder, !!scopes[0] + !!scopes[1] + !!scopes[2], &body->children));
	for (size_t i = 0; i < G_N_ELEMENTS(scopes); i++)
		WKL_TRY(build_scope(builder, WKL_CTF_COMMON_CONTEXT + i, scopes[i], body));
	measure(body);
	// Unlike members, later scopes do not align the first, so the padding before them may vary.
	if (body->child_count && body->alignment > body->children->alignment) {
		body->alignment = body->children->alignment;
		body->fixed = false;
	}
	builder->stream->largest_fixed_body = MAX(builder->stream->largest_fixed_body, body->bits);
	event->payload = builder->roots[WKL_CTF_PAYLOAD];
	event->slot_count = builder->slots;
	return NULL;
}

static struct wkl_error *build_event(struct builder *builder, size_t index)
{
	struct wkl_ctf_layout *layout = builder->layout;
	struct wkl_ctf_event_class *class = &builder->metadata->events.items[index];

	if (!class->has_stream_id)
		class->stream_id = layout->streams.items[0].class->id;

	struct wkl_ctf_stream *stream = wkl_ctf_layout_stream(layout, class->stream_id);

	if (!stream)
		return wkl_error_new("its stream class, %" PRIu64 ", is not declared",
				     class->stream_id);
	if (wkl_map_get(&stream->events, class->id))
		return wkl_error_new("another event has its id, %" PRIu64, class->id);
	WKL_TRY_ALLOC(wkl_map_put(&stream->events, class->id, index + 1));
	stream->last_event_id = class->id;
	builder->stream = stream;
	builder->event = &layout->events.items[index];
	builder->event->class = class;
	builder->roots[WKL_CTF_PACKET_CONTEXT] = stream->packet_context;
	builder->roots[WKL_CTF_EVENT_HEADER] = stream->event_header;
	builder->slots = stream->header_slots;
	return build_body(builder, builder->event);
}

static struct wkl_error *build_layout(struct builder *builder)
{
	struct wkl_ctf_layout *layout = builder->layout;
	struct wkl_ctf_metadata *metadata = builder->metadata;

	if (metadata->events.count > builder->nodes_left ||
	    metadata->streams.count > builder->nodes_left)
		return wkl_error_new(TOO_MANY);
	// TSDL may leave out a stream that has nothing to say.
	WKL_TRY_ALLOC(wkl_array_extend(&metadata->streams, 1) &&
		      wkl_array_extend(&layout->streams, metadata->streams.count) &&
		      wkl_array_extend(&layout->events, metadata->events.count));
	WKL_TRY(build_scope(builder, WKL_CTF_PACKET_HEADER, metadata->packet_header, NULL));
	layout->packet_header = builder->roots[WKL_CTF_PACKET_HEADER];

	uint32_t header_slots = builder->slots;

	WKL_FOR_EACH (stream, &layout->streams) {
		builder->slots = header_slots;
		WKL_TRY(build_stream(builder, stream));
	}
	for (size_t i = 0; i < layout->events.count; i++)
		WKL_TRY(wkl_error_prefix(build_event(builder, i), "event '%.80s'",
					 metadata->events.items[i].name ?: ""));
	return NULL;
}

struct wkl_error *wkl_ctf_layout_new(struct wkl_ctf_metadata *metadata, size_t *nodes_left,
				     struct wkl_ctf_layout **result)
{
	WKL_AUTO(wkl_ctf_layout) struct wkl_ctf_layout *layout = g_new0(struct wkl_ctf_layout, 1);
	struct builder builder = { layout, metadata, .nodes_left = *nodes_left };
	const char *tracer = wkl_ctf_metadata_value(metadata, "tracer_name");
	const char *major = wkl_ctf_metadata_value(metadata, "tracer_major");
	const char *minor = wkl_ctf_metadata_value(metadata, "tracer_minor");
	const char *domain = wkl_ctf_metadata_value(metadata, "domain");

	layout->metadata = metadata;
	layout->is_lttng = tracer && g_str_has_prefix(tracer, "lttng");
	layout->is_old_lttng = layout->is_lttng && strverscmp(major ?: "2", "3") < 0 &&
			       strverscmp(minor ?: "0", "11") < 0;
	layout->is_perf = !g_strcmp0(tracer, "perf");
	layout->user_space = domain && strcmp(domain, "kernel") != 0;

	struct wkl_error *error = build_layout(&builder);

	wkl_array_clear(&builder.targets);
	wkl_array_clear(&builder.choices);
	*nodes_left = builder.nodes_left;
	if (!error)
		*result = g_steal_pointer(&layout);
	return error;
}

void wkl_ctf_layout_free(struct wkl_ctf_layout *layout)
{
	WKL_FOR_EACH (stream, &layout->streams) {
		wkl_map_clear(&stream->events);
		free(stream->short_header.steps);
		free(stream->short_header.strides);
	}
	wkl_array_clear(&layout->streams);
	wkl_array_clear(&layout->events);
	wkl_map_clear(&layout->stream_ids);
	wkl_ctf_metadata_free(layout->metadata);
	g_free(layout);
}

struct wkl_ctf_stream *wkl_ctf_layout_stream(const struct wkl_ctf_layout *layout, uint64_t id)
{
	uint32_t place = wkl_map_get(&layout->stream_ids, id);

	return place ? &layout->streams.items[place - 1] : NULL;
}
