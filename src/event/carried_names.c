#include "event/carried_names.h"

static guint hash_key(const void *data)
{
	const struct wkl_module_key *key = data;

	return g_str_hash(key->path) ^ g_str_hash(key->build_id) ^ g_int64_hash(&key->instance);
}

static gboolean is_same_key(const void *left, const void *right)
{
	const struct wkl_module_key *a = left, *b = right;

	return a->instance == b->instance && g_str_equal(a->path, b->path) &&
	       g_str_equal(a->build_id, b->build_id);
}

static void free_module(void *data)
{
	struct wkl_carried_module *module = data;

	for (int kind = 0; kind < WKL_SYMBOL_KINDS; kind++)
		wkl_symbol_table_clear(&module->symbols[kind]);
	g_free(module);
}

struct wkl_carried_names *wkl_carried_names_new(void)
{
	struct wkl_carried_names *names = g_new(struct wkl_carried_names, 1);

	names->modules = g_ptr_array_new_with_free_func(free_module);
	names->by_key = g_hash_table_new(hash_key, is_same_key);
	names->strings = g_string_chunk_new(4096);
	return names;
}

void wkl_carried_names_free(struct wkl_carried_names *names)
{
	g_hash_table_unref(names->by_key);
	g_ptr_array_unref(names->modules);
	g_string_chunk_free(names->strings);
	g_free(names);
}

struct wkl_carried_module *wkl_carried_names_module(const struct wkl_carried_names *names,
						    struct wkl_module_key key)
{
	return names ? g_hash_table_lookup(names->by_key, &key) : NULL;
}

struct wkl_carried_module *wkl_carried_names_add_module(struct wkl_carried_names *names,
							struct wkl_module_key key)
{
	struct wkl_carried_module *module = wkl_carried_names_module(names, key);

	if (module)
		return module;
	key.path = g_string_chunk_insert(names->strings, key.path);
	key.build_id = g_string_chunk_insert(names->strings, key.build_id);
	module = g_new0(struct wkl_carried_module, 1);
	module->key = key;
	g_ptr_array_add(names->modules, module);
	g_hash_table_insert(names->by_key, &module->key, module);
	return module;
}

bool wkl_carried_names_add_symbol(struct wkl_carried_names *names,
				  struct wkl_carried_module *module, enum wkl_symbol_kind kind,
				  struct wkl_table_symbol symbol)
{
	symbol.name = g_string_chunk_insert_const(names->strings, symbol.name);
	return wkl_array_append(&module->symbols[kind].symbols, symbol);
}

void wkl_carried_names_sort(struct wkl_carried_names *names)
{
	for (unsigned i = 0; i < names->modules->len; i++) {
		struct wkl_carried_module *module = names->modules->pdata[i];

		for (int kind = 0; kind < WKL_SYMBOL_KINDS; kind++) {
			wkl_symbol_table_sort(&module->symbols[kind]);
			wkl_symbol_table_drop_aliases(&module->symbols[kind]);
		}
	}
}

size_t wkl_carried_names_count(const struct wkl_carried_names *names, enum wkl_symbol_kind kind)
{
	size_t count = 0;

	for (unsigned i = 0; i < names->modules->len; i++) {
		const struct wkl_carried_module *module = names->modules->pdata[i];

		count += module->symbols[kind].symbols.count;
	}
	return count;
}
