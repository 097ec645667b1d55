#include "symbols/modules.h"

#include <inttypes.h>

static const char *keep(struct wkl_modules *modules, const char *text)
{
	return g_string_chunk_insert_const(modules->strings, text ?: "");
}

static bool append(struct wkl_modules *modules, struct wkl_module module)
{
	struct wkl_module *kept = wkl_arena_alloc(&modules->arena, sizeof(*kept));
	const char **strings[] = { &module.path,  &module.name,		&module.build_id,
				   &module.host,  &module.architecture, &module.kernel_build_id,
				   &module.anchor };

	if (!kept)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
		*strings[i] = keep(modules, *strings[i]);
	*kept = module;
	return wkl_array_append(&modules->list, kept);
}

bool wkl_modules_init(struct wkl_modules *modules)
{
	*modules = (struct wkl_modules){
		.numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.strings = g_string_chunk_new(4096),
	};
	return append(modules, (struct wkl_module){ .name = "[unknown]" });
}

void wkl_modules_clear(struct wkl_modules *modules)
{
	wkl_array_clear(&modules->list);
	wkl_arena_clear(&modules->arena);
	g_hash_table_unref(modules->numbers);
	g_hash_table_unref(modules->by_path);
	g_string_chunk_free(modules->strings);
}

/* A trace lists one build id for each path. Of two files at one path, it may be either's. */
static void take_listed_build_id(struct wkl_modules *modules, const struct wkl_event_type *type,
				 struct wkl_module *module)
{
	GHashTable *listed = type->source->facts.build_ids;
	const char *id = listed ? g_hash_table_lookup(listed, module->path) : NULL;
	g_autofree char *key = g_strdup_printf("%u %s", type->input, module->path);
	struct wkl_module *first = g_hash_table_lookup(modules->by_path, key);

	if (first && first->inode && module->inode && first->inode != module->inode) {
		first->build_id = "";
		return;
	}
	module->build_id = keep(modules, id);
	if (!first)
		g_hash_table_insert(modules->by_path, g_steal_pointer(&key), module);
}

static uint32_t add(struct wkl_modules *modules, const struct wkl_mapped_file *file,
		    struct wkl_module module)
{
	const struct wkl_trace_facts *facts = &file->type->source->facts;
	g_autofree char *key = g_strdup_printf("%u %u %s %" PRIx64 " %" PRIx64 " %s",
					       file->type->input, module.kind, file->build_id.hex,
					       module.inode, module.start, module.path);
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(modules->numbers, key));

	if (number)
		return number;
	number = modules->list.count;
	module.build_id = file->build_id.hex;
	module.host = facts->host;
	module.architecture = facts->architecture;
	module.recorded_by = facts->recorded_by;
	if (!append(modules, module))
		return 0;
	g_hash_table_insert(modules->numbers, g_steal_pointer(&key), GUINT_TO_POINTER(number));

	struct wkl_module *added = modules->list.items[number];

	if (!*module.build_id)
		take_listed_build_id(modules, file->type, added);
	added->carried = wkl_carried_names_module(file->type->source->names, wkl_module_key(added));
	return number;
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static bool is_anonymous(const struct wkl_mapped_file *file)
{
	static const char *const prefixes[] = {
		"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
		"[heap]", "[stack",    "[anon",		 "/memfd:"
	};

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(file->path, prefixes[i]))
			return !*file->build_id.hex;
	return !*file->path;
}

uint32_t wkl_modules_add_user(struct wkl_modules *modules, const struct wkl_mapped_file *file,
			      int64_t started)
{
	if (!is_anonymous(file))
		return add(modules, file,
			   (struct wkl_module){ WKL_MODULE_FILE, file->path, base_name(file->path),
						.inode = file->inode });

	g_autofree char *path = g_strdup_printf("/tmp/perf-%" PRId32 ".map", file->pid);
	g_autofree char *name = g_strdup_printf("[JIT] tid %" PRId32, file->pid);

	return add(modules, file,
		   (struct wkl_module){ WKL_MODULE_JIT, path, name, .started = started,
					.trace_end = MAX(file->type->source->end, 0) });
}

uint32_t wkl_modules_add_kernel(struct wkl_modules *modules, const struct wkl_mapped_file *file)
{
	// The record's name ends in a symbol, and its offset is that symbol's address.
	return add(modules, file,
		   (struct wkl_module){ WKL_MODULE_KERNEL, WKL_KERNEL_NAME, WKL_KERNEL_NAME,
					.anchor = file->path + strlen(WKL_KERNEL_NAME),
					.anchor_address = file->offset, .start = file->start,
					.size = file->size });
}

uint32_t wkl_modules_add_kernel_module(struct wkl_modules *modules,
				       const struct wkl_mapped_file *file, uint32_t kernel)
{
	const struct wkl_module *core = modules->list.items[kernel];
	const char *base = base_name(file->path), *suffix = strstr(base, ".ko");
	g_autofree char *name =
		suffix ? g_strdup_printf("[%.*s]", (int)(suffix - base), base) : g_strdup(base);

	return add(modules, file,
		   (struct wkl_module){ WKL_MODULE_KERNEL_MODULE, file->path,
					g_strdelimit(name, "-", '_'),
					.kernel_build_id = core->build_id, .anchor = core->anchor,
					.anchor_address = core->anchor_address,
					.start = file->start, .size = file->size });
}

uint32_t wkl_modules_add_kernel_code(struct wkl_modules *modules,
				     const struct wkl_mapped_file *file)
{
	return add(modules, file,
		   (struct wkl_module){ WKL_MODULE_KERNEL_CODE, file->path, file->path });
}
