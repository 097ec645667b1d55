/**
 * @file
 * The names that a recording carries for the addresses in it, so that no file is needed.
 */
#pragma once

#include "base/cleanup.h"
#include "base/symbol_table.h"

enum wkl_symbol_kind {
	WKL_SYMBOL_FUNCTION,
	WKL_SYMBOL_VARIABLE,
	WKL_SYMBOL_KINDS,
};

/** What tells a module from the others of its trace. */
struct wkl_module_key {
	const char *path, *build_id;
	/** A file's inode number, or when the process of a JIT map started. */
	uint64_t instance;
};

/** A file, the kernel or a JIT map, whose symbols the recorder could read. */
struct wkl_carried_module {
	struct wkl_module_key key;
	/** They cover offsets as struct wkl_place counts them. */
	struct wkl_symbol_table symbols[WKL_SYMBOL_KINDS];
};

struct wkl_carried_names {
	/** Of struct wkl_carried_module, in the order in which they were added. */
	GPtrArray *modules;
	GHashTable *by_key;
	GStringChunk *strings;
};

struct wkl_carried_names *wkl_carried_names_new(void);
void wkl_carried_names_free(struct wkl_carried_names *names);
WKL_DEFINE_AUTO(wkl_carried_names)

/** NULL if there is no such module, or @p names is NULL. */
struct wkl_carried_module *wkl_carried_names_module(const struct wkl_carried_names *names,
						    struct wkl_module_key key);
/** Finds the module, or adds it. */
struct wkl_carried_module *wkl_carried_names_add_module(struct wkl_carried_names *names,
							struct wkl_module_key key);
/** Copies the symbol's name. False if memory ran out. */
bool wkl_carried_names_add_symbol(struct wkl_carried_names *names,
				  struct wkl_carried_module *module, enum wkl_symbol_kind kind,
				  struct wkl_table_symbol symbol);
/** Sorts the symbols, once all are added, and keeps one for each start. */
void wkl_carried_names_sort(struct wkl_carried_names *names);
size_t wkl_carried_names_count(const struct wkl_carried_names *names, enum wkl_symbol_kind kind);

/** NULL if no symbol holds @p offset, or @p module is NULL. */
static inline const struct wkl_table_symbol *
wkl_carried_module_find(const struct wkl_carried_module *module, enum wkl_symbol_kind kind,
			uint64_t offset)
{
	return module ? wkl_symbol_table_find(&module->symbols[kind], offset) : NULL;
}
