/**
 * @file
 * Named address ranges, added in any order and then searched. All zeros is an empty table.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"

struct wkl_table_symbol {
	/** `end` does not belong to it. */
	uint64_t start, end;
	/** As the file spells it; NULL for a range whose name cannot be known. */
	const char *name;
	/** Of those that start at one address, the highest is kept. */
	uint64_t rank;
};

struct wkl_symbol_table {
	WKL_ARRAY(struct wkl_table_symbol) symbols;
	/** For the names. */
	struct wkl_arena arena;
};

/** Copies a name, and a suffix after it, into the table's memory. NULL if memory ran out. */
const char *wkl_symbol_table_keep(struct wkl_symbol_table *table, const char *name,
				  const char *suffix);
/** By start. */
void wkl_symbol_table_sort(struct wkl_symbol_table *table);
/** In a sorted table, keeps the highest rank of each start. */
void wkl_symbol_table_drop_aliases(struct wkl_symbol_table *table);
/** The innermost that holds @p address, in a sorted table; NULL if none does, or it has no name. */
const struct wkl_table_symbol *wkl_symbol_table_find(const struct wkl_symbol_table *table,
						     uint64_t address);
void wkl_symbol_table_clear(struct wkl_symbol_table *table);
