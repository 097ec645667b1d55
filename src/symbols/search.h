/**
 * @file
 * Where to look for a module's files, and how to know that one is the file that was recorded.
 */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/namer.h"

#define WKL_VDSO_NAME "[vdso]"

struct wkl_search {
	/** "" if there is none. */
	const char *symfs;
	char *cache;
	/** From a build id to a file that lies directly in `symfs`; NULL until it is needed. */
	GHashTable *loose_files;
};

void wkl_search_init(struct wkl_search *search, const struct wkl_symbol_options *options);
void wkl_search_clear(struct wkl_search *search);

enum wkl_finding {
	WKL_FOUND,
	WKL_FOUND_NOTHING,
	/** There is a file at its path, but another. */
	WKL_FOUND_ANOTHER,
	/** There is a file at its path, and nothing to tell by. */
	WKL_FOUND_DOUBTFUL,
};

/** The file that was mapped, or the kernel's image. */
enum wkl_finding wkl_search_file(struct wkl_search *search, const struct wkl_module *module,
				 struct wkl_elf *elf);
/** A separate file with all the symbols of @p stripped, which was mapped from @p path. */
bool wkl_search_debug_file(const struct wkl_search *search, const struct wkl_elf *stripped,
			   const char *path, struct wkl_elf *debug);
/** The path of an entry of perf's build-id cache, such as "/elf". A new string. */
char *wkl_search_cache_path(const struct wkl_search *search, const char *build_id,
			    const char *entry);

/** Older recorders pad a short id with zeros. */
bool wkl_build_id_matches(const char *recorded, const char *found);
bool wkl_module_is_from_here(const struct wkl_module *module);
