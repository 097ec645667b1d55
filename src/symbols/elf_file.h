/**
 * @file
 * One ELF file: who it is, its functions, and where its code is loaded.
 */
#pragma once

#include "base/build_id.h"
#include "base/file.h"
#include "base/symbol_table.h"

#include <gelf.h>
#include <sys/stat.h>

/** All zeros is a closed one. */
struct wkl_elf {
	Elf *elf;
	struct wkl_file file;
	struct stat status;
	struct wkl_build_id build_id;
};

/** Opens a regular file, and touches nothing else: a trace can name any path. */
bool wkl_open_regular_file(const char *path, struct wkl_file *file, struct stat *status);

/* Each closes what @p elf held, and returns false if there is no such ELF file. */
bool wkl_elf_open(struct wkl_elf *elf, const char *path);
/** This process's own vdso. */
bool wkl_elf_open_vdso(struct wkl_elf *elf);
/** The symbols that some distributions compress into a section of a stripped file. */
bool wkl_elf_open_mini_debug(struct wkl_elf *elf, const struct wkl_elf *outer);
void wkl_elf_clear(struct wkl_elf *elf);

/** The next section after @p previous, which may be NULL, with its header and its name. */
Elf_Scn *wkl_elf_next_section(const struct wkl_elf *elf, Elf_Scn *previous, GElf_Shdr *header,
			      const char **name);
bool wkl_elf_has_full_symbols(const struct wkl_elf *elf);

/** Adds the functions in its SHT_SYMTAB or SHT_DYNSYM. False if memory ran out. */
bool wkl_elf_add_functions(const struct wkl_elf *elf, unsigned section_type,
			   struct wkl_symbol_table *table);
/** The same for its variables. Only sorting is left to do. */
bool wkl_elf_add_variables(const struct wkl_elf *elf, unsigned section_type,
			   struct wkl_symbol_table *table);
/** Sorts what was added, and settles aliases and labels. */
void wkl_elf_finish_functions(struct wkl_symbol_table *table);

/* plt.c */
/** Fills @p stubs with a NAME@plt for each stub that calls another file. False: no memory. */
bool wkl_elf_read_stubs(const struct wkl_elf *elf, const struct wkl_symbol_table *functions,
			struct wkl_symbol_table *stubs);
