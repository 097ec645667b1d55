/**
 * @file
 * Names places, from what a trace carries, ELF files, kallsyms and JIT map files.
 *
 * A module's symbols are read when it is first asked about, and only from a file that can be shown
 * to be the recorded one: a wrong name is worse than none. Nothing is fetched from a network.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"
#include "symbols/module.h"

/** All zeros gives the defaults. The strings are borrowed. */
struct wkl_symbol_options {
	const char *kallsyms, *symfs, *build_id_folder;
	bool keep_mangled;
	/** Read files' variables too. */
	bool reads_variables;
	/** Optional, from wkl_kernel_cache_new(): successive namers then read a kernel once. */
	GHashTable *kernel_cache;
};

GHashTable *wkl_kernel_cache_new(void);

struct wkl_symbol {
	/** NULL if it is not known. Interned, and it lasts as long as the namer. */
	const struct wkl_text *name;
	/** Tells apart a module's functions of one name. */
	uint64_t start;
};

struct wkl_namer;

/** Fails if a file or folder that the options name cannot be used. */
struct wkl_error *wkl_namer_new(const struct wkl_symbol_options *options, struct wkl_namer **namer);
void wkl_namer_free(struct wkl_namer *namer);
WKL_DEFINE_AUTO(wkl_namer)

/**
 * @p module is the one that @p place counts, and one namer serves one such numbering. This takes a
 * binary search, so ask once for each distinct place. It fails only for lack of memory.
 */
struct wkl_error *wkl_namer_find(struct wkl_namer *namer, const struct wkl_module *module,
				 struct wkl_place place, struct wkl_symbol *symbol);

/**
 * The symbol as its file spells it, with the offsets in the module that it covers; or one with no
 * name. That lasts until the module is unloaded. A variable's place is from
 * wkl_spaces_locate_data().
 */
struct wkl_error *wkl_namer_find_range(struct wkl_namer *namer, const struct wkl_module *module,
				       struct wkl_place place, enum wkl_symbol_kind kind,
				       struct wkl_table_symbol *range);
/** Whether the module has been asked about, and its symbols were there to read. */
bool wkl_namer_has_read(const struct wkl_namer *namer, uint32_t module);
/** Frees the symbols of a module for which only ranges were asked. */
void wkl_namer_unload(struct wkl_namer *namer, uint32_t module);

/** Interns a name that outlasts the namer, demangled as the options ask. NULL if memory ran out. */
const struct wkl_text *wkl_namer_spell(struct wkl_namer *namer, const char *name);
/** Its trace names what the recorder could, so lacking its file is worth no note. */
struct wkl_error *wkl_namer_excuse(struct wkl_namer *namer, uint32_t module);

/** Sentences on the modules so far that got no symbols: why, and what to do. Ends with NULL. */
GStrv wkl_namer_notes(const struct wkl_namer *namer);
