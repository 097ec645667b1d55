#include "symbols/spaces.h"

#include "base/map.h"
#include "symbols/mappings.h"
#include "symbols/modules.h"

#include <linux/perf_event.h>

/* Where PERF_RECORD_MMAP2 has these, in the bytes that identify a file. */
#define BUILD_ID_AT 4
#define INODE_AT 8

enum part {
	PID,
	TID,
	PARENT_PID,
	MISC,
	ADDRESS,
	LENGTH,
	OFFSET,
	FLAGS,
	IDENTITY,
	FILE_NAME,
	CODE_NAME,
	PART_COUNT,
};

static const char *const part_names[PART_COUNT] = { "pid",	"tid",	    "ppid",  "misc",
						    "addr",	"len",	    "pgoff", "flags",
						    "identity", "filename", "name" };

struct record {
	/** NULL if its events do not change an address space. */
	const struct wkl_event_type *type;
	const struct wkl_field *parts[PART_COUNT];
	uint8_t input;
};

/* A child shares its parent's. Whichever of them maps something does so in a layer of its own. */
struct space {
	struct wkl_mappings mappings;
	/** What shows through; NULL if nothing does. */
	struct space *below;
	/** How many mappings were added to this layer. */
	size_t count;
	unsigned users;
	/** 32, 64, or 0 if no mapping shows it. */
	uint8_t address_bits;
};

struct process {
	/** NULL if it has no maps. */
	struct space *space;
	/** 0 unless it was born in the trace. */
	uint32_t threads;
	/** The module of its JIT map file, or 0. */
	uint32_t jit;
	/** The time of its fork or last exec; 0 if that was before the trace. */
	int64_t started;
};

struct kernel {
	/** Old recorders let the image span the modules, so the two are kept apart. */
	struct wkl_mapping image;
	struct wkl_mappings additions;
};

struct wkl_spaces {
	/** By event type. */
	WKL_ARRAY(struct record) records;
	/** By input. */
	WKL_ARRAY(struct kernel) kernels;
	/** The first is no process. */
	WKL_ARRAY(struct process) processes;
	struct wkl_map by_pid;
	struct wkl_modules modules;
};

static void release_space(struct space *space)
{
	for (struct space *below; space && !--space->users; space = below) {
		below = space->below;
		wkl_mappings_clear(&space->mappings);
		free(space);
	}
}

static void leave_space(struct process *process)
{
	release_space(g_steal_pointer(&process->space));
}

void wkl_spaces_free(struct wkl_spaces *spaces)
{
	WKL_FOR_EACH (process, &spaces->processes)
		leave_space(process);
	WKL_FOR_EACH (kernel, &spaces->kernels)
		wkl_mappings_clear(&kernel->additions);
	wkl_array_clear(&spaces->records);
	wkl_array_clear(&spaces->kernels);
	wkl_array_clear(&spaces->processes);
	wkl_map_clear(&spaces->by_pid);
	wkl_modules_clear(&spaces->modules);
	g_free(spaces);
}

static struct record subscribe(struct wkl_event_type *type)
{
	struct record record = { .input = type->input };

	if (type->role != WKL_ROLE_MAP && type->role != WKL_ROLE_KERNEL_CODE &&
	    type->role != WKL_ROLE_FORK && type->role != WKL_ROLE_EXIT &&
	    type->role != WKL_ROLE_EXEC_NAME)
		return record;
	record.type = type;
	wkl_event_type_subscribe(type, WKL_SUBSCRIBE_EVENTS);
	for (int i = 0; i < PART_COUNT; i++) {
		struct wkl_field *field = wkl_event_type_field(type, part_names[i]);

		if (!field || (field->kind == WKL_FIELD_INTEGER) != (i < IDENTITY))
			continue;
		field->subscribed = true;
		record.parts[i] = field;
	}
	return record;
}

/* Until a record says where the kernel lies, it has every address of kernel mode. */
static struct wkl_error *assume_kernel(struct wkl_spaces *spaces, const struct wkl_event_type *type)
{
	WKL_TRY_ALLOC(wkl_array_extend(&spaces->kernels, type->input + 1));

	struct wkl_mapping *image = &spaces->kernels.items[type->input].image;

	if (image->module || type->role == WKL_ROLE_LOSS)
		return NULL;
	image->last = UINT64_MAX;
	WKL_TRY_ALLOC(
		image->module = wkl_modules_add_kernel(
			&spaces->modules, &(struct wkl_mapped_file){ type, WKL_KERNEL_NAME }));
	return NULL;
}

struct wkl_error *wkl_spaces_new(struct wkl_source *source, struct wkl_spaces **result)
{
	WKL_AUTO(wkl_spaces) struct wkl_spaces *spaces = g_new0(struct wkl_spaces, 1);

	WKL_TRY_ALLOC(wkl_modules_init(&spaces->modules) &&
		      wkl_array_extend(&spaces->processes, 1));
	WKL_FOR_EACH (type, &source->types) {
		WKL_TRY_ALLOC(wkl_array_append(&spaces->records, subscribe(*type)));
		WKL_TRY(assume_kernel(spaces, *type));
	}
	*result = g_steal_pointer(&spaces);
	return NULL;
}

static uint64_t number(const struct record *record, enum part part, const struct wkl_event *event)
{
	return record->parts[part] ? wkl_field_integer(record->parts[part], event) : 0;
}

static char *text(const struct record *record, enum part part, const struct wkl_event *event)
{
	struct wkl_bytes bytes = wkl_field_bytes(record->parts[part], event);

	return g_strndup((const char *)bytes.start, bytes.size);
}

static uint64_t process_key(const struct record *record, uint32_t pid)
{
	return (uint64_t)record->input << 32 | pid;
}

static struct process *find_process(const struct wkl_spaces *spaces, const struct record *record,
				    uint32_t pid)
{
	return &spaces->processes.items[wkl_map_get(&spaces->by_pid, process_key(record, pid))];
}

/* NULL if memory ran out. */
static struct process *find_or_add_process(struct wkl_spaces *spaces, const struct record *record,
					   uint32_t pid)
{
	size_t count = spaces->processes.count;

	if (find_process(spaces, record, pid) == spaces->processes.items &&
	    !(wkl_array_extend(&spaces->processes, count + 1) &&
	      wkl_map_put(&spaces->by_pid, process_key(record, pid), count)))
		return NULL;
	return find_process(spaces, record, pid);
}

/* Keeps each layer under half the size of the one below, so that there are few to search. */
static bool merge_layers(struct space *space)
{
	for (struct space *below; (below = space->below) && 2 * space->count >= below->count;) {
		struct wkl_mappings both = { 0 };

		if (!wkl_mappings_add_all(&both, &below->mappings) ||
		    !wkl_mappings_add_all(&both, &space->mappings)) {
			wkl_mappings_clear(&both);
			return false;
		}
		wkl_mappings_clear(&space->mappings);
		space->mappings = both;
		space->count += below->count;
		if ((space->below = below->below))
			space->below->users++;
		release_space(below);
	}
	return true;
}

/* Prepares it for one more mapping. */
static bool own_space(struct process *process)
{
	struct space *shared = process->space;

	if (!shared || shared->users > 1) {
		struct space *space =
			!shared || merge_layers(shared) ? wkl_try_malloc(sizeof(*space)) : NULL;

		if (!space)
			return false;
		*space = (struct space){ .below = shared,
					 .users = 1,
					 .address_bits = shared ? shared->address_bits : 0 };
		process->space = space;
	}
	process->space->count++;
	return true;
}

static struct wkl_mapping range_of(const struct wkl_mapped_file *file, uint32_t module)
{
	return (struct wkl_mapping){ file->start,
				     file->start + MIN(file->size - 1, UINT64_MAX - file->start),
				     .module = module };
}

/* The kernel puts these near the top of a process's addresses. 32-bit Arm may have no vdso. */
static bool shows_32_bits(const struct wkl_mapped_file *file)
{
	return file->start <= UINT32_MAX &&
	       (!strcmp(file->path, "[vdso]") || !strcmp(file->path, "[sigpage]"));
}

static bool map_in_process(struct wkl_spaces *spaces, const struct record *record,
			   const struct wkl_mapped_file *file)
{
	struct process *process = find_or_add_process(spaces, record, file->pid);

	if (!process || !own_space(process))
		return false;

	struct wkl_mapping mapping =
		range_of(file, wkl_modules_add_user(&spaces->modules, file, process->started));
	enum wkl_module_kind kind = spaces->modules.list.items[mapping.module]->kind;

	if (shows_32_bits(file))
		process->space->address_bits = 32;
	else if (file->start > UINT32_MAX)
		process->space->address_bits = 64;
	if (kind == WKL_MODULE_JIT)
		process->jit = mapping.module;
	// Old kernels give the vdso's address as its offset.
	if (kind == WKL_MODULE_FILE)
		mapping.to_offset = (*file->path == '[' ? 0 : file->offset) - file->start;
	return mapping.module && wkl_mappings_add(&process->space->mappings, mapping);
}

static bool map_in_kernel(struct wkl_spaces *spaces, struct kernel *kernel,
			  const struct wkl_mapped_file *file)
{
	struct wkl_modules *modules = &spaces->modules;

	// The size is 0 if the recorder was not allowed to see addresses.
	if (g_str_has_prefix(file->path, WKL_KERNEL_NAME))
		return (kernel->image = range_of(file, wkl_modules_add_kernel(modules, file)))
			.module;
	if (!file->size || !file->start)
		return true;

	uint32_t module =
		*file->path == '/' || *file->path == '['
			? wkl_modules_add_kernel_module(modules, file, kernel->image.module)
			: wkl_modules_add_kernel_code(modules, file);

	return module && wkl_mappings_add(&kernel->additions, range_of(file, module));
}

static void read_identity(const struct record *record, const struct wkl_event *event,
			  struct wkl_mapped_file *file)
{
	const struct wkl_field *field = record->parts[IDENTITY];
	const uint8_t *bytes = wkl_field_bytes(field, event).start;

	if (number(record, MISC, event) & PERF_RECORD_MISC_MMAP_BUILD_ID)
		file->build_id = wkl_build_id_of(bytes + BUILD_ID_AT, bytes[0]);
	else
		file->inode = wkl_load_u64(bytes + INODE_AT, field->swap);
}

static bool take_map(struct wkl_spaces *spaces, const struct record *record,
		     const struct wkl_event *event)
{
	uint64_t misc = number(record, MISC, event), mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (misc & PERF_RECORD_MISC_MMAP_DATA || mode > PERF_RECORD_MISC_USER)
		return true;

	g_autofree char *path = text(record, FILE_NAME, event);
	struct wkl_mapped_file file = { record->type,
					path,
					.start = number(record, ADDRESS, event),
					.size = number(record, LENGTH, event),
					.offset = number(record, OFFSET, event),
					.pid = (int32_t)number(record, PID, event) };

	if (record->parts[IDENTITY])
		read_identity(record, event, &file);
	if (mode == PERF_RECORD_MISC_KERNEL)
		return map_in_kernel(spaces, &spaces->kernels.items[record->input], &file);
	return !file.size || map_in_process(spaces, record, &file);
}

static bool take_kernel_code(struct wkl_spaces *spaces, const struct record *record,
			     const struct wkl_event *event)
{
	struct wkl_mappings *additions = &spaces->kernels.items[record->input].additions;
	g_autofree char *name = text(record, CODE_NAME, event);
	struct wkl_mapped_file file = { record->type, name, .start = number(record, ADDRESS, event),
					.size = (uint32_t)number(record, LENGTH, event) };
	struct wkl_mapping mapping = range_of(&file, 0);

	if (!file.size)
		return true;
	if (number(record, FLAGS, event) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		return wkl_mappings_remove(additions, mapping.first, mapping.last);
	mapping.module = wkl_modules_add_kernel_code(&spaces->modules, &file);
	return mapping.module && wkl_mappings_add(additions, mapping);
}

static void start_afresh(struct process *process, const struct wkl_event *event)
{
	leave_space(process);
	process->jit = 0;
	process->started = MAX(event->time, 0);
}

static bool take_fork(struct wkl_spaces *spaces, const struct record *record,
		      const struct wkl_event *event)
{
	uint32_t pid = number(record, PID, event), parent = number(record, PARENT_PID, event);
	struct process *process = find_or_add_process(spaces, record, pid);

	if (!process)
		return false;
	if (pid == parent || pid != (uint32_t)number(record, TID, event)) {
		process->threads += !!process->threads;
		return true;
	}
	// The recorder makes up a fork for each process that it finds, and lists its maps itself.
	if (number(record, MISC, event) & PERF_RECORD_MISC_FORK_EXEC)
		return true;
	start_afresh(process, event);
	process->threads = event->time != WKL_NO_TIME;
	if ((process->space = find_process(spaces, record, parent)->space))
		process->space->users++;
	return true;
}

static bool take_exec(struct wkl_spaces *spaces, const struct record *record,
		      const struct wkl_event *event)
{
	struct process *process = find_or_add_process(spaces, record, number(record, PID, event));

	if (process)
		start_afresh(process, event);
	return process;
}

static void take_exit(struct wkl_spaces *spaces, const struct record *record,
		      const struct wkl_event *event)
{
	uint32_t pid = number(record, PID, event);
	struct process *process = find_process(spaces, record, pid);

	if (process->jit && pid == (uint32_t)number(record, TID, event))
		spaces->modules.list.items[process->jit]->has_exited = true;
	if (process->threads && !--process->threads)
		leave_space(process);
}

struct wkl_error *wkl_spaces_step(struct wkl_spaces *spaces, const struct wkl_event *event)
{
	const struct record *record = &spaces->records.items[event->type];

	if (G_LIKELY(!record->type))
		return NULL;
	switch (record->type->role) {
	case WKL_ROLE_MAP:
		WKL_TRY_ALLOC(take_map(spaces, record, event));
		break;
	case WKL_ROLE_KERNEL_CODE:
		WKL_TRY_ALLOC(take_kernel_code(spaces, record, event));
		break;
	case WKL_ROLE_FORK:
		WKL_TRY_ALLOC(take_fork(spaces, record, event));
		break;
	case WKL_ROLE_EXIT:
		take_exit(spaces, record, event);
		break;
	default:
		WKL_TRY_ALLOC(take_exec(spaces, record, event));
		break;
	}
	return NULL;
}

static const struct wkl_mapping *find_in_kernel(struct kernel *kernel, uint64_t address)
{
	const struct wkl_mapping *image = &kernel->image;

	return wkl_mappings_find(&kernel->additions, address)
		       ?: address >= image->first && address <= image->last ? image
									    : NULL;
}

static struct wkl_place locate(struct wkl_spaces *spaces, const struct wkl_event *event,
			       uint64_t address, bool in_kernel, bool is_return)
{
	const struct record *record = &spaces->records.items[event->type];
	struct wkl_place place = { address, .in_kernel = in_kernel, .is_return = is_return };
	const struct wkl_mapping *mapping = NULL;

	if (event->sample->mode == WKL_MODE_FOREIGN)
		return place;
	// Where the tracer does not say, the upper half of the addresses is the kernel's.
	place.in_kernel |= event->sample->mode == WKL_MODE_UNKNOWN && address >> 63;
	if (place.in_kernel) {
		mapping = find_in_kernel(&spaces->kernels.items[record->input], address);
	} else {
		for (struct space *space = find_process(spaces, record, event->pid)->space;
		     space && !mapping; space = space->below)
			mapping = wkl_mappings_find(&space->mappings, address);
	}
	if (mapping) {
		place.offset += mapping->to_offset;
		place.module = mapping->module;
	}
	return place;
}

struct wkl_place wkl_spaces_locate_ip(struct wkl_spaces *spaces, const struct wkl_event *event)
{
	return locate(spaces, event, event->sample->ip, event->sample->mode == WKL_MODE_KERNEL,
		      false);
}

struct wkl_place wkl_spaces_locate_frame(struct wkl_spaces *spaces, const struct wkl_event *event,
					 uint32_t frame)
{
	const struct wkl_sample *sample = event->sample;

	return locate(spaces, event, sample->stack[frame], frame < sample->kernel_depth,
		      frame && frame != sample->kernel_depth);
}

struct wkl_place wkl_spaces_locate_data(const struct wkl_spaces *spaces,
					const struct wkl_event *event, uint64_t address)
{
	const struct record *record = &spaces->records.items[event->type];
	const struct wkl_mapping *nearest = NULL;

	for (const struct space *space = find_process(spaces, record, event->pid)->space; space;
	     space = space->below) {
		const struct wkl_mapping *code = wkl_mappings_find_below(&space->mappings, address);

		if (code && (!nearest || code->first > nearest->first))
			nearest = code;
	}
	if (!nearest || spaces->modules.list.items[nearest->module]->kind != WKL_MODULE_FILE)
		return (struct wkl_place){ .offset = address };
	return (struct wkl_place){ .offset = address + nearest->to_offset,
				   .module = nearest->module };
}

const char *wkl_spaces_name_variable(const struct wkl_spaces *spaces, const struct wkl_event *event,
				     uint64_t address, uint64_t *offset)
{
	struct wkl_place place = wkl_spaces_locate_data(spaces, event, address);
	const struct wkl_table_symbol *variable =
		wkl_carried_module_find(wkl_spaces_module(spaces, place.module)->carried,
					WKL_SYMBOL_VARIABLE, place.offset);

	*offset = variable ? place.offset - variable->start : 0;
	return variable ? variable->name : NULL;
}

unsigned wkl_spaces_address_bits(const struct wkl_spaces *spaces, const struct wkl_event *event)
{
	const struct space *space =
		find_process(spaces, &spaces->records.items[event->type], event->pid)->space;

	return space ? space->address_bits : 0;
}

uint32_t wkl_spaces_module_count(const struct wkl_spaces *spaces)
{
	return spaces->modules.list.count;
}

const struct wkl_module *wkl_spaces_module(const struct wkl_spaces *spaces, uint32_t module)
{
	return spaces->modules.list.items[module];
}
