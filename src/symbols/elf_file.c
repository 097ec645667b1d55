#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* A rank's bits, from the most telling down. They prefer the alias that perf shows. */
#define HAS_SIZE (UINT64_C(1) << 63)
#define IS_STRONG (UINT64_C(1) << 62)
#define IS_GLOBAL (UINT64_C(1) << 61)
#define UNDERSCORES_SHIFT 52
#define LENGTH_SHIFT 32

bool wkl_open_regular_file(const char *path, struct wkl_file *file, struct stat *status)
{
	// Merely opening a device can set it off, and opening a FIFO releases its writer.
	if (stat(path, status) || !S_ISREG(status->st_mode))
		return false;
	wkl_error_free(wkl_file_open(file, path));
	return file->open && !fstat(file->fd, status);
}

void wkl_elf_clear(struct wkl_elf *elf)
{
	elf_end(elf->elf);
	wkl_file_clear(&elf->file);
	*elf = (struct wkl_elf){ 0 };
}

static void start_opening(struct wkl_elf *elf)
{
	elf_version(EV_CURRENT);
	wkl_elf_clear(elf);
}

static bool finish_opening(struct wkl_elf *elf)
{
	const void *id;

	if (elf_kind(elf->elf) != ELF_K_ELF) {
		wkl_elf_clear(elf);
		return false;
	}

	ssize_t size = dwelf_elf_gnu_build_id(elf->elf, &id);

	if (size > 0)
		elf->build_id = wkl_build_id_of(id, size);
	return true;
}

bool wkl_elf_open(struct wkl_elf *elf, const char *path)
{
	start_opening(elf);
	if (wkl_open_regular_file(path, &elf->file, &elf->status))
		elf->elf = elf_begin(elf->file.fd, ELF_C_READ, NULL);
	return finish_opening(elf);
}

/* libelf may write to an image in memory, and libdw unpacks only files. */
static bool open_copy(struct wkl_elf *elf, const void *bytes, size_t size)
{
	elf->file.fd = memfd_create("elf", MFD_CLOEXEC);
	elf->file.open = elf->file.fd >= 0;
	if (elf->file.open && !wkl_write_all(elf->file.fd, bytes, size))
		elf->elf = dwelf_elf_begin(elf->file.fd);
	return finish_opening(elf);
}

bool wkl_elf_open_vdso(struct wkl_elf *elf)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands it over as a number
	const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);

	start_opening(elf);
	return image &&
	       open_copy(elf, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize);
}

Elf_Scn *wkl_elf_next_section(const struct wkl_elf *elf, Elf_Scn *previous, GElf_Shdr *header,
			      const char **name)
{
	Elf_Scn *section = elf_nextscn(elf->elf, previous);
	size_t names;

	if (!section || !gelf_getshdr(section, header) || elf_getshdrstrndx(elf->elf, &names))
		return NULL;
	*name = elf_strptr(elf->elf, names, header->sh_name) ?: "";
	return section;
}

bool wkl_elf_open_mini_debug(struct wkl_elf *elf, const struct wkl_elf *outer)
{
	GElf_Shdr header;
	const char *name;

	start_opening(elf);
	for (Elf_Scn *section = NULL;
	     (section = wkl_elf_next_section(outer, section, &header, &name));) {
		Elf_Data *data = strcmp(name, ".gnu_debugdata") ? NULL : elf_rawdata(section, NULL);

		if (data && data->d_buf)
			return open_copy(elf, data->d_buf, data->d_size);
	}
	return false;
}

static Elf_Scn *find_section(const struct wkl_elf *elf, unsigned type, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	const char *name;

	do
		section = wkl_elf_next_section(elf, section, header, &name);
	while (section && header->sh_type != type);
	return section;
}

bool wkl_elf_has_full_symbols(const struct wkl_elf *elf)
{
	return find_section(elf, SHT_SYMTAB, &(GElf_Shdr){ 0 });
}

static uint64_t rank_of(const GElf_Sym *symbol, const char *name, uint32_t place)
{
	unsigned binding = GELF_ST_BIND(symbol->st_info);
	uint64_t underscores = strspn(name, "_"), length = strlen(name);

	return (symbol->st_size ? HAS_SIZE : 0) | (binding != STB_WEAK ? IS_STRONG : 0) |
	       (binding == STB_GLOBAL ? IS_GLOBAL : 0) |
	       (UINT8_MAX - MIN(underscores, UINT8_MAX)) << UNDERSCORES_SHIFT |
	       MIN(length, UINT16_MAX) << LENGTH_SHIFT | (UINT32_MAX - place);
}

static bool is_code(const GElf_Sym *symbol, const char *name)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);

	// Arm and RISC-V mark code and data with $ names; annobin's notes are hidden labels.
	if (type == STT_NOTYPE)
		return *name != '$' && !g_str_has_prefix(name, ".L") &&
		       GELF_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT;
	return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static bool is_variable(const GElf_Sym *symbol)
{
	return GELF_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size;
}

/* @p home_flag is SHF_EXECINSTR for functions, and SHF_WRITE for variables. */
static bool add_symbols(const struct wkl_elf *elf, unsigned section_type, uint64_t home_flag,
			struct wkl_symbol_table *table)
{
	bool wants_code = home_flag == SHF_EXECINSTR;
	GElf_Shdr header = { 0 }, home;
	GElf_Ehdr file;
	GElf_Sym symbol;
	Elf_Data *data = elf_getdata(find_section(elf, section_type, &header), NULL);

	if (!data || !gelf_getehdr(elf->elf, &file))
		return true;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf->elf, header.sh_link, symbol.st_name);

		// Among exported symbols alone, nothing shows where one without a size ends.
		if (!name || !*name ||
		    !(wants_code ? is_code(&symbol, name) : is_variable(&symbol)) ||
		    (!symbol.st_size && section_type == SHT_DYNSYM) ||
		    !gelf_getshdr(elf_getscn(elf->elf, symbol.st_shndx), &home) ||
		    !(home.sh_flags & home_flag))
			continue;

		// The lowest bit marks Thumb code.
		uint64_t start = symbol.st_value -
				 (wants_code && file.e_machine == EM_ARM && symbol.st_value & 1);
		struct wkl_table_symbol added = { start,
						  symbol.st_size ? start + symbol.st_size
								 : home.sh_addr + home.sh_size,
						  wkl_symbol_table_keep(table, name, ""),
						  rank_of(&symbol, name, i) };

		if (!added.name || !wkl_array_append(&table->symbols, added))
			return false;
	}
	return true;
}

bool wkl_elf_add_functions(const struct wkl_elf *elf, unsigned section_type,
			   struct wkl_symbol_table *table)
{
	return add_symbols(elf, section_type, SHF_EXECINSTR, table);
}

bool wkl_elf_add_variables(const struct wkl_elf *elf, unsigned section_type,
			   struct wkl_symbol_table *table)
{
	return add_symbols(elf, section_type, SHF_WRITE, table);
}

void wkl_elf_finish_functions(struct wkl_symbol_table *table)
{
	struct wkl_table_symbol *symbols = table->symbols.items;
	uint64_t covered_to = 0;
	size_t kept = 0;

	wkl_symbol_table_sort(table);
	wkl_symbol_table_drop_aliases(table);
	// A label inside a function is no function. Any other reaches to the next symbol.
	for (size_t i = 0; i < table->symbols.count; i++) {
		if (symbols[i].rank & HAS_SIZE)
			covered_to = MAX(covered_to, symbols[i].end);
		else if (symbols[i].start < covered_to)
			continue;
		else if (i + 1 < table->symbols.count)
			symbols[i].end = MIN(symbols[i].end, symbols[i + 1].start);
		symbols[kept++] = symbols[i];
	}
	table->symbols.count = kept;
}
