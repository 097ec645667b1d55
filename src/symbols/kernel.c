#include "symbols/kernel.h"

#include "base/cursor.h"
#include "base/number.h"

#include <time.h>

#define KERNEL_PAGE_SIZE 4096
/* x86-64 keeps its kernel above this, in every boot, and arm64 below. */
#define TOP_TWO_GIGABYTES UINT64_C(0xffffffff80000000)

void wkl_kernel_symbols_clear(struct wkl_kernel_symbols *kernel)
{
	wkl_listing_clear(&kernel->listing);
	*kernel = (struct wkl_kernel_symbols){ 0 };
}

/* These are often aliases, so this comes before those are dropped. */
static void find_landmarks(struct wkl_kernel_symbols *kernel)
{
	WKL_FOR_EACH (symbol, &kernel->listing.table.symbols) {
		if (!kernel->is_image && *wkl_kallsyms_owner(symbol))
			continue;
		kernel->highest = MAX(kernel->highest, symbol->start);
		if (!strcmp(symbol->name, "_text"))
			kernel->text = symbol->start;
		else if (!strcmp(symbol->name, "_stext"))
			kernel->stext = symbol->start;
		else if (!strcmp(symbol->name, "_etext"))
			kernel->etext = symbol->start;
		else if (!strcmp(symbol->name, "_edata"))
			kernel->edata = symbol->start;
	}
}

static struct wkl_error *parse(struct wkl_kernel_symbols *kernel)
{
	WKL_TRY(wkl_listing_parse_kallsyms(&kernel->listing));
	find_landmarks(kernel);
	wkl_symbol_table_drop_aliases(&kernel->listing.table);
	return NULL;
}

struct wkl_error *wkl_kernel_symbols_load(struct wkl_kernel_symbols *kernel, const char *path)
{
	return wkl_error_prefix(wkl_listing_load(&kernel->listing, path) ?: parse(kernel), "%s",
				path);
}

/* 0 if either side lacks the anchor. */
static uint64_t shift_of(const struct wkl_kernel_symbols *kernel, const struct wkl_module *module)
{
	uint64_t listed = !strcmp(module->anchor, "_text")    ? kernel->text
			  : !strcmp(module->anchor, "_stext") ? kernel->stext
							      : 0;

	return listed && module->anchor_address ? listed - module->anchor_address : 0;
}

static bool can_move_by(const struct wkl_module *module, uint64_t shift)
{
	return shift % KERNEL_PAGE_SIZE == 0 &&
	       (module->anchor_address >= TOP_TWO_GIGABYTES) ==
		       (module->anchor_address + shift >= TOP_TWO_GIGABYTES);
}

/* perf ends the kernel's map at _etext or _edata, or in old versions beyond the whole image. */
bool wkl_kernel_symbols_can_compare_size(const struct wkl_kernel_symbols *kernel,
					 const struct wkl_module *module, uint64_t shift)
{
	return !kernel->is_image && kernel->etext && module->size &&
	       module->start == module->anchor_address &&
	       module->size <= kernel->highest - (module->start + shift);
}

static bool has_same_size(const struct wkl_kernel_symbols *kernel, const struct wkl_module *module,
			  uint64_t shift)
{
	uint64_t end = module->start + module->size + shift;

	return !wkl_kernel_symbols_can_compare_size(kernel, module, shift) ||
	       end == kernel->etext || end == kernel->edata;
}

/* Modules move on their own from boot to boot. A module's code starts in its first page. */
static bool is_loaded_alike(const struct wkl_kernel_symbols *kernel,
			    const struct wkl_module *module)
{
	WKL_FOR_EACH (symbol, &kernel->listing.table.symbols)
		if (wkl_kallsyms_is_code(symbol) &&
		    !strcmp(wkl_kallsyms_owner(symbol), module->name))
			return symbol->start - module->start < KERNEL_PAGE_SIZE;
	return false;
}

bool wkl_kernel_symbols_fit(const struct wkl_kernel_symbols *kernel,
			    const struct wkl_module *module, uint64_t *shift)
{
	*shift = shift_of(kernel, module);
	if (module->kind == WKL_MODULE_KERNEL_MODULE)
		return !kernel->is_image && !*shift && is_loaded_alike(kernel, module);
	return kernel->listing.table.symbols.count && can_move_by(module, *shift) &&
	       has_same_size(kernel, module, *shift);
}

const struct wkl_table_symbol *wkl_kernel_symbols_find(const struct wkl_kernel_symbols *kernel,
						       const struct wkl_module *module,
						       uint64_t address, uint64_t shift)
{
	const struct wkl_table_symbol *symbol =
		wkl_symbol_table_find(&kernel->listing.table, address + shift);

	if (!symbol || kernel->is_image)
		return symbol;

	const char *owner = wkl_kallsyms_owner(symbol);
	bool is_its_own = module->kind == WKL_MODULE_KERNEL ? !*owner || !shift
							    : !strcmp(owner, module->name);

	return is_its_own && wkl_kallsyms_is_code(symbol) ? symbol : NULL;
}

static struct wkl_build_id running_build_id(void)
{
	g_autofree char *bytes = NULL;
	gsize size = 0;

	g_file_get_contents("/sys/kernel/notes", &bytes, &size, NULL);
	return wkl_build_id_in_notes(bytes, size);
}

static bool may_be_this_boot(const struct wkl_module *module, const char *build_id)
{
	struct timespec uptime;

	clock_gettime(CLOCK_BOOTTIME, &uptime);
	return module->anchor_address &&
	       module->recorded_by / WKL_SECOND >= time(NULL) - uptime.tv_sec - 1 &&
	       (*build_id ? wkl_build_id_matches(build_id, running_build_id().hex)
			  : wkl_module_is_from_here(module));
}

/* A file that cannot be used is as good as none. */
static bool succeeded(struct wkl_kernel_symbols *kernel, struct wkl_error *error)
{
	if (error)
		wkl_kernel_symbols_clear(kernel);
	wkl_error_free(error);
	return !error;
}

static bool load_running(struct wkl_kernel_symbols *kernel, const struct wkl_module *module)
{
	if (!g_file_get_contents("/proc/kallsyms", &kernel->listing.text, NULL, NULL) ||
	    !succeeded(kernel, parse(kernel)))
		return false;
	// Each boot puts the kernel somewhere else.
	if (module->anchor_address == kernel->text || module->anchor_address == kernel->stext)
		return true;
	wkl_kernel_symbols_clear(kernel);
	return false;
}

static struct wkl_error *load_image(struct wkl_kernel_symbols *kernel, struct wkl_search *search,
				    const struct wkl_module *module)
{
	WKL_AUTO_CLEAR(wkl_elf) struct wkl_elf image = { 0 };

	if (wkl_search_file(search, module, &image) != WKL_FOUND)
		return NULL;
	kernel->is_image = true;
	WKL_TRY_ALLOC(wkl_elf_add_functions(&image, SHT_SYMTAB, &kernel->listing.table));
	find_landmarks(kernel);
	wkl_elf_finish_functions(&kernel->listing.table);
	if (!(strcmp(module->anchor, "_text") ? kernel->stext : kernel->text))
		wkl_kernel_symbols_clear(kernel);
	return NULL;
}

struct wkl_error *wkl_kernel_symbols_search(struct wkl_kernel_symbols *kernel,
					    struct wkl_search *search,
					    const struct wkl_module *module)
{
	struct wkl_module image = *module;

	if (module->kind == WKL_MODULE_KERNEL_MODULE)
		image.build_id = module->kernel_build_id;
	image.kind = WKL_MODULE_KERNEL;
	image.path = WKL_KERNEL_NAME;
	if (may_be_this_boot(module, image.build_id) && load_running(kernel, module))
		return NULL;
	// Without an anchor, nothing shows where that boot had the kernel.
	if (!*image.build_id || !module->anchor_address)
		return NULL;

	g_autofree char *saved = wkl_search_cache_path(search, image.build_id, "/kallsyms");

	if (g_file_test(saved, G_FILE_TEST_IS_REGULAR) &&
	    succeeded(kernel, wkl_kernel_symbols_load(kernel, saved)))
		return NULL;
	return load_image(kernel, search, &image);
}
