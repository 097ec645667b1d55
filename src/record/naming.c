#include "record/naming.h"

#include "base/map.h"
#include "event/merge.h"
#include "symbols/search.h"
#include "symbols/spaces.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>
#include <xxhash.h>

#define RECENT_STACKS 16384

struct address {
	uint64_t offset;
	uint32_t module;
	/** A process in which it was met. */
	int32_t pid;
	enum wkl_symbol_kind kind;
};

struct naming {
	struct wkl_source *source;
	const struct wkl_processes *processes;
	struct wkl_spaces *spaces;
	struct wkl_carried_names *names;
	/** Each once; and the hashes of those. */
	WKL_ARRAY(struct address) addresses;
	struct wkl_map seen;
	/** Counts the changes of any address space. */
	uint64_t epoch;
	/** Hashes of stacks whose frames are among the addresses. */
	uint64_t *recent;
	bool has_32_bit_process;
};

static void naming_clear(struct naming *naming)
{
	g_clear_pointer(&naming->spaces, wkl_spaces_free);
	g_clear_pointer(&naming->names, wkl_carried_names_free);
	wkl_array_clear(&naming->addresses);
	wkl_map_clear(&naming->seen);
	g_free(naming->recent);
}

static bool add_address(struct naming *naming, int32_t pid, enum wkl_symbol_kind kind,
			struct wkl_place place)
{
	const struct address address = { .offset = place.offset - place.is_return,
					 .module = place.module,
					 .pid = pid,
					 .kind = kind };
	uint64_t hash = XXH3_64bits_withSeed(&address.offset, sizeof(address.offset),
					     (uint64_t)place.module * WKL_SYMBOL_KINDS + kind);

	return !place.module || wkl_map_get(&naming->seen, hash) ||
	       (wkl_map_put(&naming->seen, hash, 1) &&
		wkl_array_append(&naming->addresses, address));
}

static bool add_stack(struct naming *naming, const struct wkl_event *event)
{
	const struct wkl_sample *sample = event->sample;
	uint64_t hash = XXH3_64bits_withSeed(sample->stack, sample->stack_depth * sizeof(uint64_t),
					     naming->epoch << 32 | (uint32_t)event->pid);

	if (naming->recent[hash % RECENT_STACKS] == hash)
		return true;
	naming->recent[hash % RECENT_STACKS] = hash;
	for (uint32_t i = 0; i < sample->stack_depth; i++)
		if (!add_address(naming, event->pid, WKL_SYMBOL_FUNCTION,
				 wkl_spaces_locate_frame(naming->spaces, event, i)))
			return false;
	return true;
}

static bool add_sample(struct naming *naming, const struct wkl_event *event)
{
	const struct wkl_sample *sample = event->sample;

	naming->has_32_bit_process |= wkl_spaces_address_bits(naming->spaces, event) == 32;
	return add_address(naming, event->pid, WKL_SYMBOL_FUNCTION,
			   wkl_spaces_locate_ip(naming->spaces, event)) &&
	       (!sample->stack_depth || add_stack(naming, event)) &&
	       (!sample->arguments ||
		add_address(naming, event->pid, WKL_SYMBOL_VARIABLE,
			    wkl_spaces_locate_data(naming->spaces, event, sample->arguments[0])));
}

static struct wkl_error *collect_addresses(struct naming *naming, struct wkl_pool *pool)
{
	const __auto_type types = &naming->source->types;
	WKL_AUTO(wkl_merge) struct wkl_merge *merge = NULL;
	struct wkl_event_batch batch;

	wkl_source_unsubscribe_all(naming->source);
	WKL_FOR_EACH (type, types)
		if ((*type)->counter.has_ip)
			wkl_event_type_subscribe(*type,
						 WKL_SUBSCRIBE_EVENTS | WKL_SUBSCRIBE_SAMPLES);
	WKL_TRY(wkl_spaces_new(naming->source, &naming->spaces));
	WKL_TRY(wkl_merge_new(naming->source, pool, &merge));
	do {
		WKL_TRY(wkl_merge_next(merge, &batch));
		for (size_t i = 0; i < batch.count; i++) {
			const struct wkl_event *event = batch.events[i];

			naming->epoch += types->items[event->type]->role >= WKL_ROLE_NAME;
			WKL_TRY(wkl_spaces_step(naming->spaces, event));
			WKL_TRY_ALLOC(!event->sample || add_sample(naming, event));
		}
	} while (batch.count);
	return NULL;
}

/* By the maps as they were at the end of the trace. */
static void locate_stuck(struct naming *naming, const struct wkl_stuck_thread *stuck,
			 struct wkl_place places[WKL_SYMBOL_KINDS])
{
	const struct wkl_sample sample = { .ip = stuck->pc, .mode = WKL_MODE_USER };
	const struct wkl_event event = { .pid = stuck->pid, .sample = &sample };

	places[WKL_SYMBOL_FUNCTION] = wkl_spaces_locate_ip(naming->spaces, &event);
	places[WKL_SYMBOL_VARIABLE] =
		wkl_spaces_locate_data(naming->spaces, &event, stuck->arguments[0]);
}

static bool add_stuck(struct naming *naming, const struct wkl_stuck_thread *stuck)
{
	struct wkl_place places[WKL_SYMBOL_KINDS];

	locate_stuck(naming, stuck, places);
	return add_address(naming, stuck->pid, WKL_SYMBOL_FUNCTION, places[WKL_SYMBOL_FUNCTION]) &&
	       add_address(naming, stuck->pid, WKL_SYMBOL_VARIABLE, places[WKL_SYMBOL_VARIABLE]);
}

static void name_stuck(struct naming *naming, struct wkl_snapshot *snapshot,
		       struct wkl_stuck_thread *stuck)
{
	struct wkl_place places[WKL_SYMBOL_KINDS];

	locate_stuck(naming, stuck, places);
	for (int kind = 0; kind < WKL_SYMBOL_KINDS; kind++) {
		if (!places[kind].module)
			continue;

		const struct wkl_module *module =
			wkl_spaces_module(naming->spaces, places[kind].module);
		const struct wkl_table_symbol *symbol = wkl_carried_module_find(
			wkl_carried_names_module(naming->names, wkl_module_key(module)), kind,
			places[kind].offset);
		const char *name = wkl_snapshot_keep(snapshot, symbol ? symbol->name : NULL);

		if (kind == WKL_SYMBOL_FUNCTION) {
			stuck->function = name;
			stuck->module = wkl_snapshot_keep(snapshot, module->name);
		} else if (symbol) {
			stuck->variable = name;
			stuck->variable_offset = places[kind].offset - symbol->start;
		}
	}
}

static char *path_of_descriptor(int fd)
{
	return g_strdup_printf("/proc/self/fd/%d", fd);
}

static bool is_found(struct wkl_search *search, const struct wkl_module *module)
{
	WKL_AUTO_CLEAR(wkl_elf) struct wkl_elf file = { 0 };

	return wkl_search_file(search, module, &file) == WKL_FOUND;
}

/* Gives @p fd back if it is the module's file. Otherwise closes it and gives -1. */
static int keep_if_same(struct wkl_search *search, struct wkl_module module, int fd)
{
	g_autofree char *path = path_of_descriptor(fd);

	module.path = path;
	if (fd < 0 || is_found(search, &module))
		return fd;
	close(fd);
	return -1;
}

/* A descriptor for a module that is in a container, or has been deleted; otherwise -1. */
static int open_elsewhere(const struct naming *naming, struct wkl_search *search,
			  const struct wkl_module *module, int32_t pid)
{
	const struct wkl_processes *processes = naming->processes;

	if (processes && module->kind == WKL_MODULE_JIT)
		return wkl_processes_open_jit_map(processes, pid);
	if (!processes || module->kind != WKL_MODULE_FILE || *module->path != '/' ||
	    (!*module->build_id && !module->inode) || is_found(search, module))
		return -1;

	g_autofree char *program = g_strdup_printf("/proc/%" PRId32 "/exe", pid);
	int fd = keep_if_same(search, *module, open(program, O_PATH | O_CLOEXEC));

	// Any root will do, since the file is checked; a brief process was never seen in its own.
	for (unsigned root = 0; fd < 0 && root < wkl_processes_root_count(processes); root++)
		fd = keep_if_same(search, *module,
				  wkl_processes_open_in_root(processes, root, module->path));
	return fd;
}

/* The addresses are all of one module, whose file is at @p path. */
static struct wkl_error *name_in_module(struct naming *naming, struct wkl_namer *namer,
					const char *path, const struct address *first,
					const struct address *end)
{
	const struct wkl_module *module = wkl_spaces_module(naming->spaces, first->module);
	struct wkl_module moved = *module;
	WKL_AUTO_CLEAR(wkl_elf) struct wkl_elf vdso = { 0 };

	moved.path = path;
	// Its map has no build id. It is ours, but for a 32-bit process, whose map looks the same.
	if (g_str_equal(path, WKL_VDSO_NAME) && !naming->has_32_bit_process &&
	    wkl_elf_open_vdso(&vdso))
		moved.build_id = vdso.build_id.hex;
	for (const struct address *address = first; address < end; address++) {
		const struct wkl_place place = { .offset = address->offset,
						 .module = address->module };
		struct wkl_table_symbol symbol;

		WKL_TRY(wkl_namer_find_range(namer, &moved, place, address->kind, &symbol));
		if (!wkl_namer_has_read(namer, address->module))
			break;

		struct wkl_carried_module *carried =
			wkl_carried_names_add_module(naming->names, wkl_module_key(module));

		WKL_TRY_ALLOC(!symbol.name || wkl_carried_names_add_symbol(naming->names, carried,
									   address->kind, symbol));
	}
	return NULL;
}

WKL_DEFINE_ORDER(compare_modules, struct address, WKL_RISING(module))

static struct wkl_error *name_addresses(struct naming *naming)
{
	const struct wkl_symbol_options options = { .reads_variables = true };
	WKL_AUTO(wkl_namer) struct wkl_namer *namer = NULL;
	WKL_AUTO_CLEAR(wkl_search) struct wkl_search search;
	const struct address *addresses = naming->addresses.items;

	wkl_search_init(&search, &options);
	WKL_TRY(wkl_namer_new(&options, &namer));
	wkl_array_sort(&naming->addresses, compare_modules);
	for (size_t first = 0, end = 0; first < naming->addresses.count; first = end) {
		uint32_t number = addresses[first].module;
		const struct wkl_module *module = wkl_spaces_module(naming->spaces, number);
		int fd = open_elsewhere(naming, &search, module, addresses[first].pid);
		g_autofree char *path = fd < 0 ? g_strdup(module->path) : path_of_descriptor(fd);

		while (end < naming->addresses.count && addresses[end].module == number)
			end++;
		// One module that cannot be read costs only its own names.
		wkl_error_free(
			name_in_module(naming, namer, path, addresses + first, addresses + end));
		wkl_namer_unload(namer, number);
		if (fd >= 0)
			close(fd);
	}
	wkl_carried_names_sort(naming->names);
	return NULL;
}

struct wkl_error *wkl_name_addresses(struct wkl_source *source, struct wkl_pool *pool,
				     const struct wkl_processes *processes,
				     struct wkl_snapshot *snapshot,
				     struct wkl_carried_names **names)
{
	WKL_AUTO_CLEAR(naming)
	struct naming naming = { .source = source,
				 .processes = processes,
				 .names = wkl_carried_names_new(),
				 .recent = g_new0(uint64_t, RECENT_STACKS) };
	size_t stuck_count = snapshot ? snapshot->stuck.count : 0;

	WKL_TRY(collect_addresses(&naming, pool));
	for (size_t i = 0; i < stuck_count; i++)
		WKL_TRY_ALLOC(add_stuck(&naming, &snapshot->stuck.items[i]));
	WKL_TRY(name_addresses(&naming));
	for (size_t i = 0; i < stuck_count; i++)
		name_stuck(&naming, snapshot, &snapshot->stuck.items[i]);
	*names = g_steal_pointer(&naming.names);
	return NULL;
}
