#include "readers/ctf/fields.h"

#include "readers/ctf/walk.h"

#define CONTEXT_PREFIX "context."
/* Every number, and every span, has this many bytes of a flat record. */
#define FLAT_SIZE 8
/* A field with a longer name is described, but has no handle. */
#define MAX_NAME 256

static bool is_number(const struct wkl_ctf_node *node)
{
	return node->kind <= WKL_CTF_LEB128;
}

/* Whether a wkl_field can stand for the node. */
static bool is_field(const struct wkl_ctf_node *node)
{
	if (node->kind == WKL_CTF_ARRAY)
		return node->children->kind == WKL_CTF_INTEGER;
	return is_number(node) || (node->kind <= WKL_CTF_BLOB && node->class->bits == 8);
}

static bool is_whole_word(const struct wkl_ctf_node *node)
{
	return node->bits >= 8 && !(node->bits & (node->bits - 1)) && !node->class->reversed &&
	       (node->kind != WKL_CTF_REAL || node->bits == 64);
}

/* Whether the fields of a fixed node at this offset can be read where they lie. */
static bool is_direct(const struct wkl_ctf_node *node, uint64_t offset)
{
	if (node->kind == WKL_CTF_STRUCT) {
		for (size_t i = 0; i < node->child_count; i++) {
			offset = wkl_ctf_align(offset, node->children[i].alignment);
			if (!is_direct(&node->children[i], offset))
				return false;
			offset += node->children[i].bits;
		}
		return true;
	}
	if (node->kind == WKL_CTF_ARRAY && is_field(node))
		return node->children->alignment <= node->children->bits &&
		       is_direct(node->children, offset);
	return offset % 8 == 0 && (!is_number(node) || is_whole_word(node));
}

static struct wkl_field make_field(const struct wkl_ctf_node *node, bool direct, uint64_t offset)
{
	const struct wkl_ctf_node *number = node->kind == WKL_CTF_ARRAY ? node->children : node;
	struct wkl_field field = {
		.size = FLAT_SIZE,
		.kind = node->kind == WKL_CTF_REAL ? WKL_FIELD_REAL : WKL_FIELD_INTEGER,
		.place = direct || is_number(node) ? WKL_PLACE_FIXED : WKL_PLACE_SPAN,
		.is_signed = number->class->is_signed,
		.hex = number->class->hex,
	};

	if (node->kind == WKL_CTF_STRING || node->kind == WKL_CTF_TEXT) {
		field.kind = WKL_FIELD_TEXT;
	} else if (!is_number(node)) {
		field.kind = WKL_FIELD_ARRAY;
		field.element_size = 1;
		while (8 * field.element_size < number->class->bits)
			field.element_size *= 2;
	}
	if (direct) {
		field.offset = offset / 8;
		field.size = node->bits / 8;
		field.swap = number->big_endian != WKL_HOST_IS_BIG_ENDIAN;
	}
	return field;
}

struct collector {
	struct wkl_ctf_event *event;
	GString *name;
	/* The node of each field. */
	WKL_ARRAY(struct wkl_ctf_node *) nodes;
};

static bool collect_fields(struct collector *collector, struct wkl_ctf_node *node, uint64_t offset,
			   bool is_context)
{
	struct wkl_ctf_event *event = collector->event;
	GString *name = collector->name;
	size_t length = name->len;

	if (is_field(node)) {
		struct wkl_field field = make_field(node, event->direct, offset);

		field.common = is_context;
		return wkl_event_type_add_field(event->type, name->str, field) &&
		       wkl_array_append(&collector->nodes, node);
	}
	for (size_t i = 0; node->kind != WKL_CTF_ARRAY && i < node->child_count; i++) {
		struct wkl_ctf_node *child = &node->children[i];

		if (node == &event->body) {
			is_context = child != event->payload;
			g_string_assign(name, is_context ? "context" : "");
		} else if (child->name) {
			g_string_append(name, length ? "." : "");
			g_string_append_len(name, child->name,
					    (gssize)strnlen(child->name, MAX_NAME + 1));
		}
		offset = wkl_ctf_align(offset, child->alignment);
		if (name->len <= MAX_NAME && !collect_fields(collector, child, offset, is_context))
			return false;
		offset += child->bits;
		g_string_truncate(name, length);
	}
	return true;
}

static void find_identity(struct wkl_ctf_event *event, bool is_perf)
{
	static const char *const names[][WKL_CTF_IDENTITY_COUNT] = {
		{ CONTEXT_PREFIX "tid", CONTEXT_PREFIX "pid", CONTEXT_PREFIX "cpu_id" },
		// Only a program's events take these: a kernel's are matched with the scheduler's
		// tids, which in a container are others.
		{ CONTEXT_PREFIX "vtid", CONTEXT_PREFIX "vpid", CONTEXT_PREFIX "cpu_id" },
		{ "perf_tid", "perf_pid", "perf_cpu", "common_flags" },
	};
	const char *const *wanted = names[is_perf ? 2 : event->type->user_space];

	for (int i = 0; i < WKL_CTF_IDENTITY_COUNT && wanted[i]; i++) {
		const struct wkl_field *field = wkl_event_type_field(event->type, wanted[i]);

		if (field && field->kind == WKL_FIELD_INTEGER) {
			event->identity[i] = field;
			event->has_identity = true;
		}
	}
}

/* Puts CONTEXT_PREFIX before the outermost names from @p first on. */
static void prefix_contexts(struct wkl_values *values, size_t first)
{
	for (size_t i = first, depth = 0; i < values->list.count; i++) {
		struct wkl_value *value = &values->list.items[i];

		if (!depth && value->name) {
			char *name = wkl_arena_alloc(values->arena,
						     sizeof(CONTEXT_PREFIX) + strlen(value->name));

			values->failed |= !name;
			if (!name)
				return;
			stpcpy(stpcpy(name, CONTEXT_PREFIX), value->name);
			value->name = name;
		}
		depth += value->kind == WKL_VALUE_OPEN_LIST || value->kind == WKL_VALUE_OPEN_RECORD;
		depth -= value->kind == WKL_VALUE_CLOSE;
	}
}

static void describe(const struct wkl_event_type *type, const struct wkl_event *found,
		     struct wkl_values *values)
{
	const struct wkl_ctf_event *event = type->reader_data;
	size_t slot_bytes = event->slot_count * sizeof(uint64_t);
	struct wkl_ctf_walk walk = { .origin = (uintptr_t)found->payload,
				     .end = event->body.bits,
				     .interest = WKL_CTF_DESCRIBED,
				     .slots = wkl_arena_alloc(values->arena, slot_bytes),
				     .values = values };

	values->failed |= !walk.slots;
	if (!walk.slots || !(type->subscription & WKL_SUBSCRIBE_EVERYTHING))
		return;
	memset(walk.slots, 0, slot_bytes);
	if (!event->direct) {
		const struct wkl_ctf_origin *origin =
			(const void *)(found->payload + WKL_CTF_ORIGIN_OFFSET);

		walk.origin = origin->origin;
		walk.position = origin->position;
		walk.end = origin->end;
		memcpy(walk.slots, origin->slots, event->outer_slots * sizeof(uint64_t));
	}
	for (size_t i = 0; i < event->body.child_count && !walk.fault; i++) {
		size_t first = values->list.count;

		wkl_ctf_walk_members(&walk, &event->body.children[i]);
		if (&event->body.children[i] != event->payload)
			prefix_contexts(values, first);
	}
}

static struct wkl_error *add_type(struct collector *collector, const struct wkl_ctf_layout *layout,
				  struct wkl_source *source)
{
	struct wkl_ctf_event *event = collector->event;
	struct wkl_ctf_node *body = &event->body;
	struct wkl_event_type *type = wkl_event_type_new(event->class->name ?: "", WKL_ROLE_EVENT);

	event->type_index = source->types.count;
	WKL_TRY(wkl_source_add_type(source, type));
	event->type = type;
	event->direct = body->fixed && (body->alignment >= 8 || !body->bits) && is_direct(body, 0);
	type->user_space = layout->user_space;
	type->describe = describe;
	type->reader_data = event;
	collector->nodes.count = 0;
	WKL_TRY_ALLOC(collect_fields(collector, body, 0, false));
	for (size_t i = 0; i < collector->nodes.count; i++)
		collector->nodes.items[i]->field = &type->fields.items[i];
	return NULL;
}

struct wkl_error *wkl_ctf_add_types(struct wkl_ctf_layout *layout, struct wkl_source *source)
{
	g_autoptr(GString) name = g_string_new(NULL);
	struct collector collector = { .name = name };
	struct wkl_error *error = NULL;

	WKL_FOR_EACH (event, &layout->events) {
		collector.event = event;
		error = add_type(&collector, layout, source);
		if (error)
			break;
		find_identity(event, layout->is_perf);
		if (event->identity[WKL_CTF_EVENT_CPU] || layout->is_perf)
			wkl_ctf_layout_stream(layout, event->class->stream_id)->has_event_cpu =
				true;
	}
	wkl_array_clear(&collector.nodes);
	return error;
}

static bool is_wanted(const struct wkl_ctf_event *event, const struct wkl_field *field)
{
	for (int i = 0; i < WKL_CTF_IDENTITY_COUNT; i++)
		if (field == event->identity[i])
			return true;
	return field->subscribed;
}

/* @p option is the innermost around the node, or NULL. */
static void place_fields(const struct wkl_ctf_event *event, struct wkl_ctf_node *node,
			 struct wkl_ctf_node *option)
{
	struct wkl_field *field = node->field;
	uint32_t *size = &event->type->fixed_size;

	node->interest &= ~WKL_CTF_STORED;
	node->guard = 0;
	if (!field) {
		for (size_t i = 0; i < node->child_count; i++)
			place_fields(event, &node->children[i],
				     node->kind >= WKL_CTF_VARIANT ? &node->children[i] : option);
	} else if (is_wanted(event, field)) {
		wkl_ctf_node_want(node, WKL_CTF_STORED);
		if (option && !option->guard)
			option->guard = ++*size;
		field->guard = option ? option->guard : 0;
		field->offset = *size;
		*size += FLAT_SIZE;
	} else {
		field->guard = option ? 1 : 0;
		field->offset = 0;
	}
}

void wkl_ctf_lay_out_records(struct wkl_ctf_layout *layout)
{
	WKL_FOR_EACH (event, &layout->events) {
		if (event->direct)
			continue;
		event->type->fixed_size = WKL_CTF_ORIGIN_OFFSET;
		if (event->type->subscription & WKL_SUBSCRIBE_EVERYTHING)
			event->type->fixed_size += sizeof(struct wkl_ctf_origin) +
						   event->outer_slots * sizeof(uint64_t);
		place_fields(event, &event->body, NULL);
	}
}
