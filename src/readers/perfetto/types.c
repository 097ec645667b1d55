/* Event types: from the catalog, from the trace's own descriptors, or from the events alone. */

#include "readers/perfetto/trace.h"

#include <inttypes.h>
#include <sys/sysmacros.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define MAX_NAME_SIZE 128
#define KERNEL_MINOR_BITS 20
#define ADDRESS_TEXT_SIZE sizeof("0xffffffffffffffff")

static uint64_t id_key(uint32_t recording, uint32_t id)
{
	return wkl_pft_pair(id < WKL_PFT_FIRST_DESCRIBED_EVENT ? 0 : recording, id);
}

/* A generic event has nothing but its name to tell its type. */
static uint64_t name_key(struct wkl_cursor generic)
{
	struct wkl_cursor name = wkl_wire_find(generic, WKL_PFT_GENERIC_NAME).bytes;

	return XXH3_64bits(name.base, name.size);
}

uint16_t wkl_pft_type_of(const struct wkl_pft *pft, uint32_t recording,
			 const struct wkl_pft_event *event)
{
	return event->id == WKL_PFT_EVENT_GENERIC
		       ? wkl_map_get(&pft->types_by_name, name_key(event->message))
		       : wkl_map_get(&pft->types_by_id, id_key(recording, event->id));
}

static char *copy_name(struct wkl_cursor message, uint32_t number)
{
	struct wkl_cursor name = wkl_wire_find(message, number).bytes;

	return name.size && *name.base
		       ? g_strndup((const char *)name.base, MIN(name.size, MAX_NAME_SIZE))
		       : NULL;
}

static bool lacks_slot(const struct wkl_pft_layout *layout, uint64_t number)
{
	if (number > WKL_PFT_MAX_FIELDS)
		return !layout->is_cut;
	return number && (number > layout->slots.count || !layout->slots.items[number - 1].kind);
}

/* Takes @p name, which may be NULL. */
static struct wkl_error *set_slot(struct wkl_pft_layout *layout, uint64_t number, char *name,
				  enum wkl_pft_kind kind)
{
	g_autofree char *owned = name ?: g_strdup_printf("field_%" PRIu64, number);

	layout->is_cut |= number > WKL_PFT_MAX_FIELDS;
	if (!number || number > WKL_PFT_MAX_FIELDS)
		return NULL;
	WKL_TRY_ALLOC(wkl_array_extend(&layout->slots, number));
	g_free(layout->slots.items[number - 1].name);
	layout->slots.items[number - 1] =
		(struct wkl_pft_slot){ .name = g_steal_pointer(&owned), .kind = kind };
	return NULL;
}

static struct wkl_error *add_type(struct wkl_pft *pft, struct wkl_map *map, uint64_t key,
				  const char *name, uint16_t *type)
{
	*type = pft->source.types.count;
	WKL_TRY(wkl_source_add_type(&pft->source, wkl_event_type_new(name, WKL_ROLE_EVENT)));
	WKL_TRY_ALLOC(wkl_array_extend(&pft->layouts, *type + 1) && wkl_map_put(map, key, *type));
	pft->layouts.items[*type].is_open = true;
	return NULL;
}

static struct wkl_error *add_numbered_type(struct wkl_pft *pft, uint32_t recording, uint32_t id,
					   uint16_t *type)
{
	g_autofree char *entry = wkl_pft_look_up(id) ?: g_strdup_printf("event_%" PRIu32, id);
	g_auto(GStrv) words = g_strsplit(entry, " ", 0);

	WKL_TRY(add_type(pft, &pft->types_by_id, id_key(recording, id), words[0], type));

	struct wkl_pft_layout *layout = &pft->layouts.items[*type];

	if (id == WKL_PFT_EVENT_SWITCH || id == WKL_PFT_EVENT_WAKING) {
		*(id == WKL_PFT_EVENT_SWITCH ? &pft->switch_type : &pft->waking_type) = *type;
		layout->is_open = false;
	}
	for (size_t i = 1; words[i]; i++) {
		WKL_TRY(set_slot(layout, i, g_strdup(words[i] + 2),
				 (enum wkl_pft_kind) * words[i]));
		layout->symbol_count += *words[i] == WKL_PFT_SYMBOL;
		layout->is_open = false;
	}
	return NULL;
}

/* The value of a generic event's field. */
static struct wkl_wire_field generic_value(struct wkl_cursor field)
{
	WKL_FOR_EACH_FIELD (part, field)
		if (part.number >= WKL_PFT_GENERIC_TEXT && part.number <= WKL_PFT_GENERIC_UNSIGNED)
			return part;
	return (struct wkl_wire_field){ 0 };
}

static struct wkl_error *learn_generic_fields(struct wkl_pft_layout *layout,
					      struct wkl_cursor message)
{
	static const enum wkl_pft_kind kinds[] = { [WKL_PFT_GENERIC_TEXT] = WKL_PFT_TEXT,
						   [WKL_PFT_GENERIC_SIGNED] = WKL_PFT_SIGNED,
						   [WKL_PFT_GENERIC_UNSIGNED] = WKL_PFT_UNSIGNED };
	uint64_t number = 0;

	WKL_FOR_EACH_FIELD (field, message)
		if (field.number == WKL_PFT_GENERIC_FIELD && lacks_slot(layout, ++number))
			WKL_TRY(set_slot(layout, number,
					 copy_name(field.bytes, WKL_PFT_GENERIC_FIELD_NAME),
					 kinds[generic_value(field.bytes).number]));
	return NULL;
}

struct wkl_error *wkl_pft_learn_type(struct wkl_pft *pft, uint32_t recording,
				     const struct wkl_pft_event *event, uint16_t *type)
{
	struct wkl_cursor message = event->message;
	bool is_generic = event->id == WKL_PFT_EVENT_GENERIC;

	*type = wkl_pft_type_of(pft, recording, event);
	if (!*type && is_generic) {
		g_autofree char *name = copy_name(message, WKL_PFT_GENERIC_NAME);

		WKL_TRY(add_type(pft, &pft->types_by_name, name_key(message), name ?: "generic",
				 type));
	} else if (!*type) {
		WKL_TRY(add_numbered_type(pft, recording, event->id, type));
	}

	struct wkl_pft_layout *layout = &pft->layouts.items[*type];

	if (G_LIKELY(!layout->is_open))
		return NULL;
	if (is_generic)
		return learn_generic_fields(layout, message);
	WKL_FOR_EACH_FIELD (field, message)
		if (lacks_slot(layout, field.number))
			WKL_TRY(set_slot(layout, field.number, NULL,
					 field.type == WKL_WIRE_BYTES ? WKL_PFT_TEXT
								      : WKL_PFT_SIGNED));
	return NULL;
}

uint16_t wkl_pft_settled_type(const struct wkl_pft *pft, uint32_t recording,
			      const struct wkl_pft_event *event)
{
	uint16_t type = wkl_pft_type_of(pft, recording, event);
	struct wkl_cursor message = event->message;
	uint64_t generic_fields = 0;

	if (!type || G_LIKELY(!pft->layouts.items[type].is_open))
		return type;
	WKL_FOR_EACH_FIELD (field, message) {
		generic_fields += field.number == WKL_PFT_GENERIC_FIELD;
		if (lacks_slot(&pft->layouts.items[type],
			       event->id == WKL_PFT_EVENT_GENERIC ? generic_fields : field.number))
			return 0;
	}
	return type;
}

static enum wkl_pft_kind kind_of_described(uint64_t type)
{
	if (type == WKL_PFT_TYPE_STRING || type == WKL_PFT_TYPE_BYTES)
		return WKL_PFT_TEXT;
	return type == WKL_PFT_TYPE_INT64 || type == WKL_PFT_TYPE_INT32 ? WKL_PFT_SIGNED
									: WKL_PFT_UNSIGNED;
}

/* It may come after events that it describes, and again and again. */
struct wkl_error *wkl_pft_take_descriptor(struct wkl_pft *pft, uint32_t recording,
					  struct wkl_cursor descriptor)
{
	struct wkl_pft_event event = {
		.id = wkl_wire_find(descriptor, WKL_PFT_DESCRIPTOR_ID).value
	};
	struct wkl_cursor message = wkl_wire_find(descriptor, WKL_PFT_DESCRIPTOR_MESSAGE).bytes;
	g_autofree char *name = copy_name(message, WKL_PFT_MESSAGE_NAME);
	uint16_t type;

	if (!name || event.id == WKL_PFT_EVENT_GENERIC)
		return NULL;
	WKL_TRY(wkl_pft_learn_type(pft, recording, &event, &type));

	struct wkl_pft_layout *layout = &pft->layouts.items[type];

	if (!layout->is_open)
		return NULL;
	layout->is_open = false;
	g_free(pft->source.types.items[type]->name);
	pft->source.types.items[type]->name = g_steal_pointer(&name);
	WKL_FOR_EACH_FIELD (field, message)
		if (field.number == WKL_PFT_MESSAGE_FIELD)
			WKL_TRY(set_slot(
				layout, wkl_wire_find(field.bytes, WKL_PFT_FIELD_NUMBER).value,
				copy_name(field.bytes, WKL_PFT_FIELD_NAME),
				kind_of_described(
					wkl_wire_find(field.bytes, WKL_PFT_FIELD_TYPE).value)));
	return NULL;
}

static bool is_text(enum wkl_pft_kind kind)
{
	return kind == WKL_PFT_TEXT || kind == WKL_PFT_SYMBOL;
}

static bool add_slot_fields(struct wkl_event_type *type, const struct wkl_pft_layout *layout)
{
	for (uint32_t i = 0; i < layout->slots.count; i++) {
		const struct wkl_pft_slot *slot = &layout->slots.items[i];
		struct wkl_field field = {
			.offset = i * WKL_PFT_SLOT_SIZE,
			.size = WKL_PFT_SLOT_SIZE,
			.guard = layout->slots.count * WKL_PFT_SLOT_SIZE + i + 1,
			.kind = is_text(slot->kind) ? WKL_FIELD_TEXT : WKL_FIELD_INTEGER,
			.place = is_text(slot->kind) ? WKL_PLACE_SPAN : WKL_PLACE_FIXED,
			.is_signed = slot->kind == WKL_PFT_SIGNED,
			.hex = slot->kind == WKL_PFT_HEX,
		};

		if (slot->kind && !wkl_event_type_add_field(type, slot->name, field))
			return false;
	}
	return true;
}

/* The model's fast path takes no guards on numbers, so their values say what is not known. */
static void describe_known(const struct wkl_event_type *type, const struct wkl_event *event,
			   struct wkl_values *values)
{
	WKL_FOR_EACH (field, &type->fields)
		if (field->kind == WKL_FIELD_TEXT ||
		    wkl_field_integer(field, event) !=
			    (g_str_has_suffix(field->name, "prio") ? WKL_NO_PRIORITY : WKL_NO_ID))
			wkl_field_describe(field, event, values);
}

#define ADD_SWITCH_FIELD(member, guard) WKL_PFT_ADD_MEMBER(type, wkl_pft_switch, member, guard)
#define ADD_WAKING_FIELD(member) WKL_PFT_ADD_MEMBER(type, wkl_pft_waking, member, 0)

static bool add_switch_fields(struct wkl_event_type *type)
{
	type->describe = describe_known;
	return ADD_SWITCH_FIELD(prev_comm, offsetof(struct wkl_pft_switch, has_prev_comm) + 1) &&
	       ADD_SWITCH_FIELD(prev_pid, 0) && ADD_SWITCH_FIELD(prev_prio, 0) &&
	       ADD_SWITCH_FIELD(prev_state, 0) && ADD_SWITCH_FIELD(next_comm, 0) &&
	       ADD_SWITCH_FIELD(next_pid, 0) && ADD_SWITCH_FIELD(next_prio, 0);
}

static bool add_waking_fields(struct wkl_event_type *type, bool is_export)
{
	type->describe = describe_known;
	return ADD_WAKING_FIELD(comm) && ADD_WAKING_FIELD(pid) && ADD_WAKING_FIELD(prio) &&
	       ADD_WAKING_FIELD(target_cpu) && (!is_export || wkl_pft_add_cause_fields(type));
}

struct wkl_error *wkl_pft_finish_types(struct wkl_pft *pft)
{
	for (size_t i = WKL_LOSS_TYPE + 1; i < pft->layouts.count; i++) {
		struct wkl_event_type *type = pft->source.types.items[i];

		WKL_TRY_ALLOC(i == pft->switch_type ? add_switch_fields(type)
			      : i == pft->waking_type
				      ? add_waking_fields(type, pft->is_export)
				      : add_slot_fields(type, &pft->layouts.items[i]));
	}
	return NULL;
}

/* A payload in the making. */
struct filler {
	const struct wkl_pft *pft;
	const struct wkl_pft_layout *layout;
	uint32_t symbol_table;
	uint8_t *payload;
	uint32_t size;
};

static void put_text(struct filler *filler, size_t slot, const void *bytes, uint32_t size)
{
	const uint32_t span[] = { filler->size, size };

	memcpy(filler->payload + slot * WKL_PFT_SLOT_SIZE, span, sizeof(span));
	memcpy(filler->payload + filler->size, bytes, size);
	filler->size += size;
}

/* An id that has no name says nothing, and must not pass for an address. */
static bool put_symbol(struct filler *filler, size_t slot, uint64_t value)
{
	const struct wkl_pft *pft = filler->pft;

	if (value > INT32_MAX) {
		char address[ADDRESS_TEXT_SIZE];

		put_text(filler, slot, address,
			 g_snprintf(address, sizeof(address), "%#" PRIx64, value));
		return true;
	}

	uint32_t place = wkl_map_get(&pft->symbols, wkl_pft_pair(filler->symbol_table, value));

	if (place)
		put_text(filler, slot, pft->symbol_names.all.items[place - 1]->bytes,
			 pft->symbol_names.all.items[place - 1]->length);
	return place;
}

WKL_HOT void put_value(struct filler *filler, size_t slot, const struct wkl_wire_field *field)
{
	const struct wkl_pft_layout *layout = filler->layout;

	if (slot >= layout->slots.count || !field->number)
		return;

	uint8_t *guard = filler->payload + layout->slots.count * WKL_PFT_SLOT_SIZE + slot;
	enum wkl_pft_kind kind = layout->slots.items[slot].kind;
	uint64_t value = field->value;

	if (*guard || field->type != (kind == WKL_PFT_TEXT ? WKL_WIRE_BYTES : WKL_WIRE_VARINT))
		return;
	*guard = true;
	if (kind == WKL_PFT_DEVICE)
		value = (uint64_t)major(value) << KERNEL_MINOR_BITS | minor(value);
	if (kind == WKL_PFT_TEXT)
		put_text(filler, slot, field->bytes.base, field->bytes.size);
	else if (kind == WKL_PFT_SYMBOL)
		*guard = put_symbol(filler, slot, value);
	else
		memcpy(filler->payload + slot * WKL_PFT_SLOT_SIZE, &value, sizeof(value));
}

bool wkl_pft_make_payload(const struct wkl_pft *pft, const struct wkl_pft_block *block,
			  const struct wkl_pft_event *plain, struct wkl_arena *arena,
			  struct wkl_event *event)
{
	const struct wkl_pft_layout *layout = &pft->layouts.items[event->type];
	struct wkl_cursor message = plain->message;
	struct filler filler = { .pft = pft,
				 .layout = layout,
				 .symbol_table = block->symbol_table,
				 .size = layout->slots.count * (WKL_PFT_SLOT_SIZE + 1) };
	size_t room = filler.size + message.size + 1, position = 0;

	room += layout->symbol_count * MAX(pft->longest_symbol, ADDRESS_TEXT_SIZE);
	if (!(filler.payload = wkl_arena_alloc(arena, room)))
		return false;
	memset(filler.payload, 0, filler.size);
	WKL_FOR_EACH_FIELD (field, message) {
		if (plain->id != WKL_PFT_EVENT_GENERIC) {
			put_value(&filler, field.number - 1, &field);
		} else if (field.number == WKL_PFT_GENERIC_FIELD) {
			struct wkl_wire_field value = generic_value(field.bytes);

			put_value(&filler, position++, &value);
		}
	}
	event->payload = filler.payload;
	event->payload_size = filler.size;
	return true;
}

void wkl_pft_clear_layouts(struct wkl_pft *pft)
{
	WKL_FOR_EACH (layout, &pft->layouts) {
		WKL_FOR_EACH (slot, &layout->slots)
			g_free(slot->name);
		wkl_array_clear(&layout->slots);
	}
	wkl_array_clear(&pft->layouts);
}
