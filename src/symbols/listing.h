/**
 * @file
 * Symbols that come as lines of text: kallsyms or System.map, and the map files of JIT compilers.
 */
#pragma once

#include "base/file.h"
#include "base/symbol_table.h"

/** All zeros is an empty one. */
struct wkl_listing {
	/** Its names point into `text`. */
	struct wkl_symbol_table table;
	char *text;
};

void wkl_listing_clear(struct wkl_listing *listing);

/** Reads a file or a pipe, which may be compressed, into `text`. The message does not name it. */
struct wkl_error *wkl_listing_load(struct wkl_listing *listing, const char *path);

/** Makes the table from `text`. Aliases stay, so that any can be looked up. */
struct wkl_error *wkl_listing_parse_kallsyms(struct wkl_listing *listing);
/** For a symbol of such a table: its kernel module, as "[name]", or "". */
const char *wkl_kallsyms_owner(const struct wkl_table_symbol *symbol);
/** Whether it names code. The others only show where code ends. */
bool wkl_kallsyms_is_code(const struct wkl_table_symbol *symbol);

struct wkl_error *wkl_listing_parse_jit_map(struct wkl_listing *listing);
