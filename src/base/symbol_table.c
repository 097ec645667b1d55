#include "base/symbol_table.h"

#include "base/headroom.h"

#include <string.h>

/* Assembly may put a few functions inside another. */
#define MAX_NESTED 8

const char *wkl_symbol_table_keep(struct wkl_symbol_table *table, const char *name,
				  const char *suffix)
{
	char *copy = wkl_arena_alloc(&table->arena, strlen(name) + strlen(suffix) + 1);

	if (copy)
		g_stpcpy(g_stpcpy(copy, name), suffix);
	return copy;
}

WKL_DEFINE_ORDER(compare, struct wkl_table_symbol, WKL_RISING(start))

void wkl_symbol_table_sort(struct wkl_symbol_table *table)
{
	struct wkl_table_symbol *symbols = table->symbols.items;
	size_t count = table->symbols.count, head = 1;

	// A kernel lists its own in order, and then its modules': only those are sorted, and
	// merged.
	while (head < count && symbols[head - 1].start <= symbols[head].start)
		head++;
	if (head >= count)
		return;

	size_t left = count - head;
	g_autofree struct wkl_table_symbol *tail = wkl_try_new(struct wkl_table_symbol, left);

	if (!tail) {
		wkl_array_sort(&table->symbols, compare);
		return;
	}
	qsort(memcpy(tail, symbols + head, left * sizeof(*tail)), left, sizeof(*tail), compare);
	while (left)
		symbols[--count] = head && symbols[head - 1].start > tail[left - 1].start
					   ? symbols[--head]
					   : tail[--left];
}

void wkl_symbol_table_drop_aliases(struct wkl_symbol_table *table)
{
	size_t kept = 0;

	WKL_FOR_EACH (symbol, &table->symbols) {
		if (!kept || symbol->start != table->symbols.items[kept - 1].start)
			table->symbols.items[kept++] = *symbol;
		else if (symbol->rank > table->symbols.items[kept - 1].rank)
			table->symbols.items[kept - 1] = *symbol;
	}
	table->symbols.count = kept;
}

const struct wkl_table_symbol *wkl_symbol_table_find(const struct wkl_symbol_table *table,
						     uint64_t address)
{
	const struct wkl_table_symbol *symbols = table->symbols.items;
	size_t after = 0;

	for (size_t end = table->symbols.count; after < end;) {
		size_t middle = after + (end - after) / 2;

		if (symbols[middle].start <= address)
			after = middle + 1;
		else
			end = middle;
	}
	for (size_t back = 1; back <= MIN(after, MAX_NESTED); back++)
		if (address < symbols[after - back].end)
			return symbols[after - back].name ? &symbols[after - back] : NULL;
	return NULL;
}

void wkl_symbol_table_clear(struct wkl_symbol_table *table)
{
	wkl_array_clear(&table->symbols);
	wkl_arena_clear(&table->arena);
}
