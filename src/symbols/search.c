#include "symbols/search.h"

#include "base/number.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

void wkl_search_init(struct wkl_search *search, const struct wkl_symbol_options *options)
{
	const char *cache = options->build_id_folder ?: g_getenv("PERF_BUILDID_DIR");

	*search = (struct wkl_search){
		options->symfs ?: "",
		cache ? g_strdup(cache) : g_build_filename(g_get_home_dir(), ".debug", NULL),
	};
}

void wkl_search_clear(struct wkl_search *search)
{
	g_free(search->cache);
	g_clear_pointer(&search->loose_files, g_hash_table_unref);
}

bool wkl_build_id_matches(const char *recorded, const char *found)
{
	size_t length = strlen(found);

	return length && !strncmp(recorded, found, length) &&
	       !recorded[length + strspn(recorded + length, "0")];
}

bool wkl_module_is_from_here(const struct wkl_module *module)
{
	return !strcmp(module->host, g_get_host_name());
}

static char *path_by_build_id(const char *root, const char *folder, const char *build_id,
			      const char *ending)
{
	return g_strdup_printf("%s%s/.build-id/%.2s/%s%s", root, folder, build_id,
			       build_id + strnlen(build_id, 2), ending);
}

char *wkl_search_cache_path(const struct wkl_search *search, const char *build_id,
			    const char *entry)
{
	return path_by_build_id(search->cache, "", build_id, entry);
}

/* Takes @p path. */
static bool open_build(struct wkl_elf *elf, const char *build_id, char *path)
{
	bool matches = path && wkl_elf_open(elf, path) &&
		       wkl_build_id_matches(build_id, elf->build_id.hex);

	g_free(path);
	return matches;
}

static bool open_debug_build(const struct wkl_search *search, const char *build_id,
			     struct wkl_elf *elf)
{
	return open_build(elf, build_id,
			  path_by_build_id(search->symfs, DEBUG_FOLDER, build_id, ".debug")) ||
	       open_build(elf, build_id, path_by_build_id("", DEBUG_FOLDER, build_id, ".debug")) ||
	       open_build(elf, build_id, wkl_search_cache_path(search, build_id, "/debug"));
}

/* A debug file has its program's build id too, but not its layout. */
static bool holds_code(const struct wkl_elf *elf)
{
	GElf_Shdr header;
	const char *name;

	for (Elf_Scn *section = NULL;
	     (section = wkl_elf_next_section(elf, section, &header, &name));)
		if (header.sh_flags & SHF_EXECINSTR && header.sh_type == SHT_PROGBITS)
			return true;
	return false;
}

static void list_loose_files(struct wkl_search *search)
{
	g_autoptr(GDir) listing = *search->symfs ? g_dir_open(search->symfs, 0, NULL) : NULL;
	WKL_AUTO_CLEAR(wkl_elf) struct wkl_elf elf = { 0 };

	search->loose_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		g_autofree char *path = g_build_filename(search->symfs, name, NULL);

		if (wkl_elf_open(&elf, path) && holds_code(&elf) &&
		    (wkl_elf_has_full_symbols(&elf) ||
		     !g_hash_table_contains(search->loose_files, elf.build_id.hex)))
			g_hash_table_insert(search->loose_files, g_strdup(elf.build_id.hex),
					    g_steal_pointer(&path));
	}
}

static bool open_loose_file(struct wkl_search *search, const char *build_id, struct wkl_elf *elf)
{
	if (!search->loose_files)
		list_loose_files(search);
	return open_build(elf, build_id,
			  g_strdup(g_hash_table_lookup(search->loose_files, build_id)));
}

static enum wkl_finding search_by_build_id(struct wkl_search *search,
					   const struct wkl_module *module, struct wkl_elf *elf)
{
	// Early caches had the file itself where later ones have a folder.
	static const char *const entries[] = { "/elf", "/vdso", "" };
	const char *id = module->build_id;
	bool has_path = *module->path == '/';

	if (has_path && open_build(elf, id, g_strconcat(search->symfs, module->path, NULL)))
		return WKL_FOUND;

	bool has_another = elf->elf;

	if (open_loose_file(search, id, elf))
		return WKL_FOUND;
	for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
		if (open_build(elf, id, wkl_search_cache_path(search, id, entries[i])))
			return WKL_FOUND;
	if ((has_path && *search->symfs && open_build(elf, id, g_strdup(module->path))) ||
	    (module->kind == WKL_MODULE_KERNEL && open_debug_build(search, id, elf)) ||
	    (!strcmp(module->path, WKL_VDSO_NAME) && wkl_elf_open_vdso(elf) &&
	     wkl_build_id_matches(id, elf->build_id.hex)))
		return WKL_FOUND;
	return has_another ? WKL_FOUND_ANOTHER : WKL_FOUND_NOTHING;
}

/* A new build often gets the old one's inode number, and an upgrade keeps its package's date. */
static enum wkl_finding judge_without_build_id(const struct wkl_module *module,
					       const struct stat *status)
{
	double changed = (double)status->st_mtime * WKL_SECOND + (double)status->st_mtim.tv_nsec;

	if (*module->host ? !wkl_module_is_from_here(module) : !module->inode)
		return WKL_FOUND_DOUBTFUL;
	if ((module->inode && module->inode != status->st_ino) ||
	    changed > (double)module->recorded_by)
		return WKL_FOUND_ANOTHER;
	return WKL_FOUND;
}

enum wkl_finding wkl_search_file(struct wkl_search *search, const struct wkl_module *module,
				 struct wkl_elf *elf)
{
	if (*module->build_id)
		return search_by_build_id(search, module, elf);

	g_autofree char *path = g_strconcat(search->symfs, module->path, NULL);

	if (*module->path != '/' || !wkl_elf_open(elf, path))
		return WKL_FOUND_NOTHING;
	// Whoever names a folder vouches for it.
	return *search->symfs ? WKL_FOUND : judge_without_build_id(module, &elf->status);
}

static bool has_checksum(const struct wkl_file *file, uint32_t wanted)
{
	uint8_t piece[65536];
	uLong checksum = 0;

	for (uint64_t offset = 0; offset < file->size; offset += sizeof(piece)) {
		size_t size = MIN(sizeof(piece), file->size - offset);
		struct wkl_error *error = wkl_file_read(file, offset, piece, size);

		if (error) {
			wkl_error_free(error);
			return false;
		}
		checksum = crc32(checksum, piece, size);
	}
	return checksum == wanted;
}

static bool follow_debug_link(const struct wkl_search *search, const struct wkl_elf *stripped,
			      const char *path, struct wkl_elf *debug)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "/" }, { "", "/.debug/" }, { DEBUG_FOLDER, "/" } };
	GElf_Word checksum;
	const char *name = dwelf_elf_gnu_debuglink(stripped->elf, &checksum);
	g_autofree char *folder = g_path_get_dirname(path);

	for (size_t i = 0; name && i <= G_N_ELEMENTS(places); i++) {
		g_autofree char *candidate =
			i < G_N_ELEMENTS(places) ? g_strconcat(search->symfs, places[i].before,
							       folder, places[i].after, name, NULL)
						 : g_strconcat(search->symfs, "/", name, NULL);

		if (wkl_elf_open(debug, candidate) && wkl_elf_has_full_symbols(debug) &&
		    (*stripped->build_id.hex
			     ? wkl_build_id_matches(stripped->build_id.hex, debug->build_id.hex)
			     : has_checksum(&debug->file, checksum)))
			return true;
	}
	return false;
}

bool wkl_search_debug_file(const struct wkl_search *search, const struct wkl_elf *stripped,
			   const char *path, struct wkl_elf *debug)
{
	const char *id = stripped->build_id.hex;

	// A file that was stripped after the recording is still whole in the cache.
	if (*id && ((open_debug_build(search, id, debug) && wkl_elf_has_full_symbols(debug)) ||
		    (open_build(debug, id, wkl_search_cache_path(search, id, "/elf")) &&
		     wkl_elf_has_full_symbols(debug))))
		return true;
	return follow_debug_link(search, stripped, path, debug);
}
