#include "symbols/namer.h"

#include "base/map.h"
#include "base/number.h"
#include "symbols/demangle.h"
#include "symbols/kernel.h"

#include <unistd.h>

#define MAX_NAMES_IN_NOTE 3
/* In seconds: a recorder takes a while to finish its file, and clocks drift apart. */
#define CLOCK_SLACK 60

/* Why a module has no symbols. The first few are those of enum wkl_finding. */
enum lack {
	LACKS_NOTHING = WKL_FOUND,
	LACKS_FILE = WKL_FOUND_NOTHING,
	LACKS_SAME_FILE = WKL_FOUND_ANOTHER,
	LACKS_PROOF = WKL_FOUND_DOUBTFUL,
	LACKS_JIT_MAP,
	LACKS_SAME_JIT_MAP,
	LACKS_KALLSYMS,
	LACKS_SAME_KALLSYMS,
	LACKS_SAME_BOOT,
	LACK_COUNT,
};

struct segment {
	uint64_t offset, size, address;
	bool is_code;
};

/* What was read for one module. */
struct loaded {
	bool is_tried, is_lacking, is_excused;
	/** Of an ELF file or a JIT map. */
	struct wkl_listing functions;
	struct wkl_symbol_table stubs, variables;
	WKL_ARRAY(struct segment) segments;
	const struct wkl_kernel_symbols *kernel;
	uint64_t shift;
};

struct wkl_namer {
	struct wkl_symbol_options options;
	struct wkl_search search;
	/** By module. */
	WKL_ARRAY(struct loaded) modules;
	/** Those of `--kallsyms`, and the others by what identifies a kernel and its boot. */
	struct wkl_kernel_symbols given_kernel;
	/** The trace has nothing to check the given ones by. */
	bool trusts_given_kernel;
	GHashTable *kernels;
	struct wkl_texts names;
	/** From the address of a name in a table to 1 + its index among the names. */
	struct wkl_map shown;
	/** The modules' names, by enum lack. */
	struct wkl_texts lacking[LACK_COUNT];
};

static void free_kernel(gpointer kernel)
{
	wkl_kernel_symbols_clear(kernel);
	g_free(kernel);
}

GHashTable *wkl_kernel_cache_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_kernel);
}

static struct wkl_error *check_folder(const char *option, const char *path)
{
	if (path && !g_file_test(path, G_FILE_TEST_IS_DIR))
		return wkl_error_new("%s: there is no such folder; correct %s", path, option);
	return NULL;
}

struct wkl_error *wkl_namer_new(const struct wkl_symbol_options *options, struct wkl_namer **result)
{
	WKL_AUTO(wkl_namer) struct wkl_namer *namer = g_new0(struct wkl_namer, 1);

	namer->options = *options;
	namer->kernels = options->kernel_cache ? g_hash_table_ref(options->kernel_cache)
					       : wkl_kernel_cache_new();
	wkl_search_init(&namer->search, options);
	WKL_TRY(check_folder("--symfs", options->symfs));
	WKL_TRY(check_folder("--buildid-dir", options->build_id_folder));
	if (options->kallsyms)
		WKL_TRY(wkl_kernel_symbols_load(&namer->given_kernel, options->kallsyms));
	*result = g_steal_pointer(&namer);
	return NULL;
}

void wkl_namer_unload(struct wkl_namer *namer, uint32_t module)
{
	if (module >= namer->modules.count)
		return;

	struct loaded *loaded = &namer->modules.items[module];

	wkl_listing_clear(&loaded->functions);
	wkl_symbol_table_clear(&loaded->stubs);
	wkl_symbol_table_clear(&loaded->variables);
	wkl_array_clear(&loaded->segments);
	*loaded = (struct loaded){ 0 };
}

void wkl_namer_free(struct wkl_namer *namer)
{
	for (uint32_t i = 0; i < namer->modules.count; i++)
		wkl_namer_unload(namer, i);
	for (int i = 0; i < LACK_COUNT; i++)
		wkl_texts_clear(&namer->lacking[i]);
	wkl_array_clear(&namer->modules);
	wkl_kernel_symbols_clear(&namer->given_kernel);
	g_hash_table_unref(namer->kernels);
	wkl_texts_clear(&namer->names);
	wkl_map_clear(&namer->shown);
	wkl_search_clear(&namer->search);
	g_free(namer);
}

static struct wkl_error *note_lack(struct wkl_namer *namer, struct loaded *loaded, enum lack lack,
				   const char *name)
{
	loaded->is_lacking = true;
	WKL_TRY_ALLOC(loaded->is_excused ||
		      wkl_texts_intern(&namer->lacking[lack], name, SIZE_MAX));
	return NULL;
}

static bool read_segments(const struct wkl_elf *elf, struct loaded *loaded)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf->elf, i, &header); i++)
		if (header.p_type == PT_LOAD &&
		    !wkl_array_append(&loaded->segments,
				      (struct segment){ .offset = header.p_offset,
							.size = header.p_filesz,
							.address = header.p_vaddr,
							.is_code = header.p_flags & PF_X }))
			return false;
	return true;
}

static bool add_symbols(const struct wkl_namer *namer, const struct wkl_elf *elf,
			unsigned section_type, struct loaded *loaded)
{
	return wkl_elf_add_functions(elf, section_type, &loaded->functions.table) &&
	       (!namer->options.reads_variables ||
		wkl_elf_add_variables(elf, section_type, &loaded->variables));
}

static struct wkl_error *load_file(struct wkl_namer *namer, const struct wkl_module *module,
				   struct loaded *loaded)
{
	WKL_AUTO_CLEAR(wkl_elf) struct wkl_elf file = { 0 };
	WKL_AUTO_CLEAR(wkl_elf) struct wkl_elf debug = { 0 };
	struct wkl_symbol_table *functions = &loaded->functions.table;
	enum wkl_finding finding = wkl_search_file(&namer->search, module, &file);

	if (finding != WKL_FOUND)
		return note_lack(namer, loaded, (enum lack)finding, module->name);
	if (wkl_elf_has_full_symbols(&file)) {
		WKL_TRY_ALLOC(add_symbols(namer, &file, SHT_SYMTAB, loaded));
	} else if (wkl_search_debug_file(&namer->search, &file, module->path, &debug)) {
		WKL_TRY_ALLOC(add_symbols(namer, &debug, SHT_SYMTAB, loaded));
	} else {
		WKL_TRY_ALLOC(add_symbols(namer, &file, SHT_DYNSYM, loaded));
		if (wkl_elf_open_mini_debug(&debug, &file))
			WKL_TRY_ALLOC(add_symbols(namer, &debug, SHT_SYMTAB, loaded));
	}
	wkl_elf_finish_functions(functions);
	wkl_symbol_table_sort(&loaded->variables);
	wkl_symbol_table_drop_aliases(&loaded->variables);
	WKL_TRY_ALLOC(read_segments(&file, loaded) &&
		      wkl_elf_read_stubs(&file, functions, &loaded->stubs));
	return NULL;
}

/* Map files outlast their processes, and pids come round again. */
static bool is_from_its_lifetime(const struct wkl_module *module, const struct stat *status)
{
	double written = (double)status->st_mtime, over = (double)module->recorded_by / WKL_SECOND;
	double boot = (double)(g_get_real_time() - g_get_monotonic_time()) / G_USEC_PER_SEC;
	// When the trace's clock read 0. Copying the trace makes one too late, a reboot the other.
	double zero = MIN(over - (double)module->trace_end / WKL_SECOND, boot);

	return !module->recorded_by ||
	       (written + CLOCK_SLACK >= zero + (double)module->started / WKL_SECOND &&
		(!module->has_exited || written - CLOCK_SLACK <= over));
}

static struct wkl_error *load_jit_map(struct wkl_namer *namer, const struct wkl_module *module,
				      struct loaded *loaded)
{
	g_autofree char *path = g_strconcat(namer->search.symfs, module->path, NULL);
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file file = { 0 };
	struct stat status;
	bool is_vouched_for = namer->options.symfs;

	// On another machine the pid means another process, and anyone can write to /tmp.
	if (!(is_vouched_for || wkl_module_is_from_here(module)) ||
	    !wkl_open_regular_file(path, &file, &status) ||
	    !(is_vouched_for || !geteuid() || !status.st_uid || status.st_uid == geteuid()))
		return note_lack(namer, loaded, LACKS_JIT_MAP, module->path);
	if (!is_vouched_for && !is_from_its_lifetime(module, &status))
		return note_lack(namer, loaded, LACKS_SAME_JIT_MAP, module->path);
	return wkl_error_prefix(
		wkl_file_load(&file, 0, file.size, (uint8_t **)&loaded->functions.text)
			?: wkl_listing_parse_jit_map(&loaded->functions),
		"%s", path);
}

static struct wkl_error *find_kernel(struct wkl_namer *namer, const struct wkl_module *module,
				     struct wkl_kernel_symbols **kernel)
{
	g_autofree char *key = g_strdup_printf(
		"%s %" G_GINT64_MODIFIER "x %s",
		module->kind == WKL_MODULE_KERNEL ? module->build_id : module->kernel_build_id,
		module->anchor_address, module->host);

	if ((*kernel = g_hash_table_lookup(namer->kernels, key)))
		return NULL;
	*kernel = g_new0(struct wkl_kernel_symbols, 1);
	g_hash_table_insert(namer->kernels, g_steal_pointer(&key), *kernel);
	return wkl_kernel_symbols_search(*kernel, &namer->search, module);
}

static struct wkl_error *load_kernel(struct wkl_namer *namer, const struct wkl_module *module,
				     struct loaded *loaded)
{
	struct wkl_kernel_symbols *kernel = &namer->given_kernel;

	if (!namer->options.kallsyms)
		WKL_TRY(find_kernel(namer, module, &kernel));
	if (!wkl_kernel_symbols_fit(kernel, module, &loaded->shift))
		return note_lack(namer, loaded,
				 namer->options.kallsyms ? LACKS_SAME_KALLSYMS : LACKS_KALLSYMS,
				 module->name);
	if (namer->options.kallsyms && module->kind == WKL_MODULE_KERNEL &&
	    !wkl_kernel_symbols_can_compare_size(kernel, module, loaded->shift)) {
		// Another kernel's, moved to fit, would give every address a name.
		if (loaded->shift)
			return note_lack(namer, loaded, LACKS_SAME_BOOT, module->name);
		namer->trusts_given_kernel = true;
	}
	loaded->kernel = kernel;
	return NULL;
}

static struct wkl_error *load(struct wkl_namer *namer, const struct wkl_module *module,
			      struct loaded *loaded)
{
	loaded->is_tried = true;
	if (module->kind == WKL_MODULE_FILE)
		return load_file(namer, module, loaded);
	if (module->kind == WKL_MODULE_JIT)
		return load_jit_map(namer, module, loaded);
	return load_kernel(namer, module, loaded);
}

/* @p shift is what was added to the offset to get the symbol's address. */
static const struct wkl_table_symbol *look_up_function(const struct loaded *loaded,
						       const struct wkl_module *module,
						       uint64_t offset, uint64_t *shift)
{
	*shift = loaded->shift;
	if (loaded->kernel)
		return wkl_kernel_symbols_find(loaded->kernel, module, offset, loaded->shift);
	if (module->kind == WKL_MODULE_JIT)
		return wkl_symbol_table_find(&loaded->functions.table, offset);
	WKL_FOR_EACH (segment, &loaded->segments) {
		*shift = segment->address - segment->offset;
		if (offset - segment->offset < segment->size)
			return wkl_symbol_table_find(&loaded->stubs, offset + *shift)
				       ?: wkl_symbol_table_find(&loaded->functions.table,
								offset + *shift);
	}
	return NULL;
}

/* The offset runs on from the last segment of code that lies before it. */
static const struct wkl_table_symbol *look_up_variable(const struct loaded *loaded, uint64_t offset,
						       uint64_t *shift)
{
	*shift = 0;
	WKL_FOR_EACH (segment, &loaded->segments)
		if (segment->is_code && segment->offset <= offset)
			*shift = segment->address - segment->offset;
	return wkl_symbol_table_find(&loaded->variables, offset + *shift);
}

bool wkl_namer_has_read(const struct wkl_namer *namer, uint32_t module)
{
	return module < namer->modules.count && namer->modules.items[module].is_tried &&
	       !namer->modules.items[module].is_lacking;
}

struct wkl_error *wkl_namer_excuse(struct wkl_namer *namer, uint32_t module)
{
	WKL_TRY_ALLOC(wkl_array_extend(&namer->modules, (size_t)module + 1));
	namer->modules.items[module].is_excused = true;
	return NULL;
}

struct wkl_error *wkl_namer_find_range(struct wkl_namer *namer, const struct wkl_module *module,
				       struct wkl_place place, enum wkl_symbol_kind kind,
				       struct wkl_table_symbol *range)
{
	uint64_t offset = place.offset - place.is_return, shift = 0;
	const struct wkl_table_symbol *found =
		wkl_carried_module_find(module->carried, kind, offset);

	*range = (struct wkl_table_symbol){ 0 };
	if (module->kind == WKL_MODULE_UNKNOWN || module->kind == WKL_MODULE_KERNEL_CODE)
		return NULL;
	if (!found) {
		WKL_TRY_ALLOC(wkl_array_extend(&namer->modules, (size_t)place.module + 1));

		struct loaded *loaded = &namer->modules.items[place.module];

		loaded->is_excused |= module->carried != NULL;
		if (!loaded->is_tried)
			WKL_TRY(load(namer, module, loaded));
		found = kind == WKL_SYMBOL_FUNCTION
				? look_up_function(loaded, module, offset, &shift)
				: look_up_variable(loaded, offset, &shift);
	}
	if (found)
		*range = (struct wkl_table_symbol){ .start = found->start - shift,
						    .end = found->end - shift,
						    .name = found->name };
	return NULL;
}

const struct wkl_text *wkl_namer_spell(struct wkl_namer *namer, const char *name)
{
	uint32_t known = wkl_map_get(&namer->shown, (uintptr_t)name);

	if (known)
		return namer->names.all.items[known - 1];

	g_autofree char *plain = namer->options.keep_mangled ? NULL : wkl_demangle(name);
	const struct wkl_text *text = wkl_texts_intern(&namer->names, plain ?: name, SIZE_MAX);

	return text && wkl_map_put(&namer->shown, (uintptr_t)name, text->index + 1) ? text : NULL;
}

struct wkl_error *wkl_namer_find(struct wkl_namer *namer, const struct wkl_module *module,
				 struct wkl_place place, struct wkl_symbol *symbol)
{
	struct wkl_table_symbol range;

	*symbol = (struct wkl_symbol){ 0 };
	if (module->kind == WKL_MODULE_KERNEL_CODE) {
		WKL_TRY_ALLOC(symbol->name =
				      wkl_texts_intern(&namer->names, module->name, SIZE_MAX));
		return NULL;
	}
	WKL_TRY(wkl_namer_find_range(namer, module, place, WKL_SYMBOL_FUNCTION, &range));
	symbol->start = range.start;
	WKL_TRY_ALLOC(!range.name || (symbol->name = wkl_namer_spell(namer, range.name)));
	return NULL;
}

/* The kernel comes before its modules. */
static int compare_names(const void *a, const void *b)
{
	const char *first = (*(const struct wkl_text *const *)a)->bytes,
		   *second = (*(const struct wkl_text *const *)b)->bytes;

	return g_str_has_prefix(second, "[kernel") - g_str_has_prefix(first, "[kernel")
		       ?: strcmp(first, second);
}

GStrv wkl_namer_notes(const struct wkl_namer *namer)
{
	static const char *const reasons[LACK_COUNT] = {
		[LACKS_FILE] = "not found on this machine; give --symfs a folder with the recorded "
			       "files",
		[LACKS_SAME_FILE] =
			"the file at that path is not the recorded build; give --symfs a "
			"folder with the recorded files",
		[LACKS_PROOF] = "the trace has no build id to check the file at that path by; give "
				"--symfs a folder with the recorded files, or / if they are here",
		[LACKS_JIT_MAP] =
			"no such JIT map file from that process is here; have the runtime "
			"write one, or put it under --symfs",
		[LACKS_SAME_JIT_MAP] = "it was not written while that process lived; if it is that "
				       "process's all the same, give --symfs /",
		[LACKS_SAME_BOOT] = "the --kallsyms file is from another boot, and the trace does "
				    "not show whether the kernel was the same; copy /proc/kallsyms "
				    "during the recorded boot, or put vmlinux under --symfs",
		[LACKS_KALLSYMS] = "give --kallsyms a copy of /proc/kallsyms that root made during "
				   "the recorded boot",
		[LACKS_SAME_KALLSYMS] = "the --kallsyms file is from another kernel or boot; copy "
					"/proc/kallsyms during the recorded boot",
	};
	g_autoptr(GStrvBuilder) notes = g_strv_builder_new();

	for (int lack = 0; lack < LACK_COUNT; lack++) {
		const struct wkl_texts *names = &namer->lacking[lack];
		size_t listed = MIN(names->all.count, MAX_NAMES_IN_NOTE);
		g_autoptr(GString) note = g_string_new("no symbols for ");

		// Several workers may have asked, in any order.
		g_autoptr(GPtrArray) sorted = g_ptr_array_new();

		for (size_t i = 0; i < names->all.count; i++)
			g_ptr_array_add(sorted, (void *)names->all.items[i]);
		g_ptr_array_sort(sorted, compare_names);
		for (size_t i = 0; i < listed; i++)
			g_string_append_printf(note, "%s%s", i ? ", " : "",
					       ((const struct wkl_text *)sorted->pdata[i])->bytes);
		if (names->all.count > listed)
			g_string_append_printf(note, " and %zu more", names->all.count - listed);
		if (listed) {
			g_string_append_printf(note, ": %s", reasons[lack]);
			g_strv_builder_add(notes, note->str);
		}
	}
	if (namer->trusts_given_kernel)
		g_strv_builder_add(
			notes, "the trace has no kernel size to check the --kallsyms file by; the "
			       "kernel's names are right only if it is from the recorded boot");
	return g_strv_builder_end(notes);
}
