#include "table/narrow.h"

#include "table/wrap.h"

#include <string.h>

/* For a last column of text: the room that is worth other columns, and the least to wrap in. */
#define AMPLE_ROOM 30
#define LEAST_ROOM 20
#define FOLD "\n    "
#define FOLD_INDENT ((int)strlen(FOLD) - 1)

static bool wraps(const struct wkl_layout *layout, const struct wkl_slot *slot)
{
	return slot == &layout->slots[layout->slot_count - 1] && slot->left_aligned;
}

static int room_needed(const struct wkl_layout *layout, const struct wkl_slot *slot, int to_wrap)
{
	return wraps(layout, slot) && slot->has_spaces ? MIN(slot->width, to_wrap) : slot->width;
}

static int width_needed(const struct wkl_layout *layout)
{
	int width = 0;

	for (size_t i = 0; i < layout->slot_count; i++)
		width += layout->slots[i].lead_size +
			 room_needed(layout, &layout->slots[i], AMPLE_ROOM);
	return width;
}

static uint8_t expendability(const struct wkl_layout *layout, size_t slot)
{
	// The rows of a streamed table that are still to come may fill an empty column.
	if (slot && !layout->slots[slot].has_values && !layout->table->streamed)
		return UINT8_MAX;
	return layout->table->columns[layout->slots[slot].cell].expendable;
}

/* False if all that are left must stay. */
static bool drop_most_expendable(struct wkl_layout *layout)
{
	const char *heading = NULL;
	uint8_t most = 0;
	size_t kept = 0;

	for (size_t i = 0; i < layout->slot_count; i++)
		most = MAX(most, expendability(layout, i));
	if (!most)
		return false;
	for (size_t i = 0; i < layout->slot_count; i++) {
		heading = layout->slots[i].heading ?: heading;
		if (expendability(layout, i) == most)
			continue;
		layout->slots[kept] = layout->slots[i];
		layout->slots[kept++].heading = g_steal_pointer(&heading);
	}
	layout->slot_count = kept;
	layout->slots[0].lead_size = 0;
	return true;
}

/* The columns under one heading go to a further line together, if one holds them. */
static int room_for_group(const struct wkl_layout *layout, const struct wkl_slot *first)
{
	int alone = room_needed(layout, first, LEAST_ROOM), room = alone;

	for (const struct wkl_slot *slot = first + 1;
	     first->heading && slot < layout->slots + layout->slot_count && !slot->heading; slot++)
		room += slot->lead_size + room_needed(layout, slot, LEAST_ROOM);
	return FOLD_INDENT + room <= layout->width ? room : alone;
}

static void fold(struct wkl_layout *layout)
{
	const char *heading = NULL;
	int edge = 0;

	for (struct wkl_slot *slot = layout->slots; slot < layout->slots + layout->slot_count;
	     slot++) {
		int start = edge + slot->lead_size;

		heading = slot->heading ?: heading;
		if (edge && start + room_for_group(layout, slot) > layout->width) {
			slot->lead_size = (int)g_strlcpy(slot->lead, FOLD, sizeof(slot->lead));
			slot->heading = heading;
			start = FOLD_INDENT;
		}
		layout->hang = wraps(layout, slot) && start + LEAST_ROOM <= layout->width
				       ? start
				       : FOLD_INDENT;
		edge = start + slot->width;
	}
}

size_t wkl_layout_narrow(struct wkl_layout *layout, int width)
{
	size_t count = layout->slot_count;

	layout->width = width;
	while (width_needed(layout) > width && drop_most_expendable(layout))
		;
	fold(layout);
	return count - layout->slot_count;
}

bool wkl_layout_wrap(const struct wkl_layout *layout, struct wkl_page *page)
{
	if (!layout->width || !page->bytes.count)
		return true;

	g_autoptr(GString) lines = g_string_new(NULL);
	char *end = page->bytes.items + page->bytes.count;

	for (char *line = page->bytes.items, *newline; line < end; line = newline + 1) {
		newline = memchr(line, '\n', end - line);
		*newline = '\0';
		// A further line of a row may have only empty cells.
		if (*g_strchomp(line))
			wkl_wrap(lines, line, layout->width, layout->hang);
	}
	if (!wkl_array_reserve(&page->bytes, lines->len))
		return false;
	memcpy(page->bytes.items, lines->str, lines->len);
	page->bytes.count = lines->len;
	return true;
}
