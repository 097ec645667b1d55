#include "watch/ledger.h"

#define NAME_SIZE 16
/* The least that any of these records has, with its text. */
#define LEAST_SIZE 24
/* Exits can be lost, and the end of a cgroup or a map has no record. Past these, the oldest go. */
#define MOST_THREADS 131072
#define MOST_OBJECTS 16384
#define MOST_MAPS 4096

struct entry {
	int64_t time;
	uint8_t *record;
	uint16_t size, trailer_size;
};

struct process {
	/** Of GBytes: records without their trailer, the oldest first. A child shares the list. */
	GPtrArray *maps;
	bool shares_maps;
	unsigned threads;
};

/* Threads and objects begin with this: when they came, or WKL_NO_TIME if they were there. */
struct aged {
	int64_t born;
};

struct thread {
	struct aged age;
	struct wkl_ledger *ledger;
	int32_t pid, tid, parent_tid;
	char name[NAME_SIZE];
};

/* A cgroup, or code that the kernel has made. */
struct object {
	struct aged age;
	uint64_t key;
	GBytes *record;
};

struct wkl_ledger {
	const struct wkl_perf *perf;
	WKL_ARRAY(struct entry) queue;
	size_t size;
	/** By tid, by pid and by `key`. The kernel's maps are those of pid -1. */
	GHashTable *threads, *processes, *objects;
};

static void free_process(void *data)
{
	struct process *process = data;

	g_clear_pointer(&process->maps, g_ptr_array_unref);
	g_free(process);
}

static struct process *find_process(const struct wkl_ledger *ledger, int32_t pid)
{
	return g_hash_table_lookup(ledger->processes, GINT_TO_POINTER(pid));
}

static struct thread *find_thread(const struct wkl_ledger *ledger, int32_t tid)
{
	return g_hash_table_lookup(ledger->threads, GINT_TO_POINTER(tid));
}

static void free_thread(void *data)
{
	struct thread *thread = data;

	if (!--find_process(thread->ledger, thread->pid)->threads)
		g_hash_table_remove(thread->ledger->processes, GINT_TO_POINTER(thread->pid));
	g_free(thread);
}

static void free_object(void *data)
{
	g_bytes_unref(((struct object *)data)->record);
	g_free(data);
}

struct wkl_ledger *wkl_ledger_new(const struct wkl_perf *perf)
{
	struct wkl_ledger *ledger = g_new0(struct wkl_ledger, 1);

	ledger->perf = perf;
	ledger->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
	ledger->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
	ledger->objects = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_object);
	return ledger;
}

void wkl_ledger_free(struct wkl_ledger *ledger)
{
	WKL_FOR_EACH (entry, &ledger->queue)
		free(entry->record);
	wkl_array_clear(&ledger->queue);
	g_hash_table_unref(ledger->threads);
	g_hash_table_unref(ledger->processes);
	g_hash_table_unref(ledger->objects);
	g_free(ledger);
}

static bool is_code(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_KSYMBOL;
}

bool wkl_ledger_takes(uint32_t type)
{
	return is_code(type) || type == PERF_RECORD_COMM || type == PERF_RECORD_FORK ||
	       type == PERF_RECORD_EXIT || type == PERF_RECORD_CGROUP;
}

bool wkl_ledger_add(struct wkl_ledger *ledger, const uint8_t *record,
		    const struct wkl_perf_origin *origin)
{
	size_t size = wkl_perf_header(record, ledger->perf->swap).size;
	g_autofree uint8_t *copy = wkl_try_malloc(size);
	struct entry *entry = copy ? wkl_array_push(&ledger->queue) : NULL;

	if (!entry)
		return false;
	*entry = (struct entry){ .time = origin->time,
				 .record = memcpy(g_steal_pointer(&copy), record, size),
				 .size = size,
				 .trailer_size = origin->attr->trailer_size };
	ledger->size += sizeof(*entry) + size;
	return true;
}

size_t wkl_ledger_size(const struct wkl_ledger *ledger)
{
	return ledger->size;
}

static int32_t id_at(const struct wkl_ledger *ledger, const struct entry *entry, size_t offset)
{
	return (int32_t)wkl_load_u32(entry->record + offset, ledger->perf->swap);
}

static size_t own_size(const struct entry *entry)
{
	return entry->size - entry->trailer_size;
}

static struct thread *thread_of(struct wkl_ledger *ledger, int32_t pid, int32_t tid, int64_t time)
{
	struct thread *thread = find_thread(ledger, tid);

	if (thread && thread->pid == pid)
		return thread;
	g_hash_table_remove(ledger->threads, GINT_TO_POINTER(tid));
	if (!find_process(ledger, pid))
		g_hash_table_insert(ledger->processes, GINT_TO_POINTER(pid),
				    g_new0(struct process, 1));
	find_process(ledger, pid)->threads++;
	thread = g_new(struct thread, 1);
	*thread = (struct thread){ .age.born = time, .ledger = ledger, .pid = pid, .tid = tid };
	g_hash_table_insert(ledger->threads, GINT_TO_POINTER(tid), thread);
	return thread;
}

static void settle_name(struct wkl_ledger *ledger, const struct entry *entry, uint16_t misc)
{
	struct thread *thread =
		thread_of(ledger, id_at(ledger, entry, WKL_PERF_AT(COMM, pid)),
			  id_at(ledger, entry, WKL_PERF_AT(COMM, tid)), entry->time);

	memset(thread->name, 0, NAME_SIZE);
	memcpy(thread->name, entry->record + WKL_PERF_AT(COMM, comm),
	       MIN(own_size(entry) - WKL_PERF_AT(COMM, comm), NAME_SIZE - 1));
	if (misc & PERF_RECORD_MISC_COMM_EXEC)
		g_clear_pointer(&find_process(ledger, thread->pid)->maps, g_ptr_array_unref);
}

static void settle_fork(struct wkl_ledger *ledger, const struct entry *entry, uint16_t misc)
{
	int32_t tid = id_at(ledger, entry, WKL_PERF_AT(FORK, tid));

	if (entry->time != WKL_NO_TIME)
		g_hash_table_remove(ledger->threads, GINT_TO_POINTER(tid));

	struct thread *child =
		thread_of(ledger, id_at(ledger, entry, WKL_PERF_AT(FORK, pid)), tid, entry->time);

	child->parent_tid = id_at(ledger, entry, WKL_PERF_AT(FORK, ptid));

	const struct thread *parent = find_thread(ledger, child->parent_tid);
	struct process *own = find_process(ledger, child->pid),
		       *parents =
			       find_process(ledger, id_at(ledger, entry, WKL_PERF_AT(FORK, ppid)));

	if (parent && !*child->name)
		memmove(child->name, parent->name, NAME_SIZE);
	// perf makes up a fork for each process that it finds, and lists its maps itself.
	if (misc & PERF_RECORD_MISC_FORK_EXEC || !parents || !parents->maps || parents == own)
		return;
	g_clear_pointer(&own->maps, g_ptr_array_unref);
	own->maps = g_ptr_array_ref(parents->maps);
	own->shares_maps = parents->shares_maps = true;
}

static bool covers(const struct wkl_ledger *ledger, const uint8_t *map, const uint8_t *other)
{
	bool swap = ledger->perf->swap;
	uint64_t length = wkl_load_u64(map + WKL_PERF_AT(MAP, len), swap),
		 offset = wkl_load_u64(other + WKL_PERF_AT(MAP, addr), swap) -
			  wkl_load_u64(map + WKL_PERF_AT(MAP, addr), swap);

	return offset <= length &&
	       wkl_load_u64(other + WKL_PERF_AT(MAP, len), swap) <= length - offset;
}

static void settle_map(struct wkl_ledger *ledger, const struct entry *entry)
{
	int32_t pid = id_at(ledger, entry, WKL_PERF_AT(MAP, pid));

	if (own_size(entry) < WKL_PERF_AT(MAP, len) + sizeof(uint64_t))
		return;
	if (!find_process(ledger, pid))
		thread_of(ledger, pid, pid, entry->time);

	struct process *process = find_process(ledger, pid);

	if (!process->maps || process->shares_maps) {
		g_autoptr(GPtrArray) shared = process->maps;

		process->maps = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
		process->shares_maps = false;
		for (guint i = 0; shared && i < shared->len; i++)
			g_ptr_array_add(process->maps, g_bytes_ref(shared->pdata[i]));
	}
	// Old recorders let the kernel's image span its modules.
	for (guint i = process->maps->len; pid != WKL_NO_ID && i--;)
		if (covers(ledger, entry->record, g_bytes_get_data(process->maps->pdata[i], NULL)))
			g_ptr_array_remove_index(process->maps, i);
	// The first are the program and its libraries.
	if (process->maps->len == MOST_MAPS)
		g_ptr_array_remove_index(process->maps, MOST_MAPS / 2);
	g_ptr_array_add(process->maps, g_bytes_new(entry->record, own_size(entry)));
}

static void settle_object(struct wkl_ledger *ledger, const struct entry *entry, uint32_t type)
{
	bool swap = ledger->perf->swap;
	size_t key_at =
		type == PERF_RECORD_KSYMBOL ? WKL_PERF_AT(KSYMBOL, addr) : WKL_PERF_AT(CGROUP, id);
	struct object object = { .age.born = entry->time,
				 .key = wkl_load_u64(entry->record + key_at, swap) };

	g_hash_table_remove(ledger->objects, &object.key);
	if (type == PERF_RECORD_KSYMBOL &&
	    wkl_load_u16(entry->record + WKL_PERF_AT(KSYMBOL, flags), swap) &
		    PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		return;
	object.record = g_bytes_new(entry->record, own_size(entry));

	struct object *kept = g_memdup2(&object, sizeof(object));

	g_hash_table_insert(ledger->objects, &kept->key, kept);
}

static void settle(struct wkl_ledger *ledger, const struct entry *entry)
{
	struct wkl_perf_header header = wkl_perf_header(entry->record, ledger->perf->swap);

	if (own_size(entry) < LEAST_SIZE)
		return;
	if (header.type == PERF_RECORD_COMM)
		settle_name(ledger, entry, header.misc);
	else if (header.type == PERF_RECORD_FORK)
		settle_fork(ledger, entry, header.misc);
	else if (header.type == PERF_RECORD_EXIT)
		g_hash_table_remove(ledger->threads,
				    GINT_TO_POINTER(id_at(ledger, entry, WKL_PERF_AT(FORK, tid))));
	else if (header.type == PERF_RECORD_CGROUP || header.type == PERF_RECORD_KSYMBOL)
		settle_object(ledger, entry, header.type);
	else if (!(header.misc & PERF_RECORD_MISC_MMAP_DATA))
		settle_map(ledger, entry);
}

WKL_DEFINE_ORDER(compare_ages, struct aged, WKL_RISING(born))

static gboolean is_old(G_GNUC_UNUSED void *key, void *value, void *limit)
{
	const struct aged *age = value;

	return age->born != WKL_NO_TIME && age->born <= ((const struct aged *)limit)->born;
}

/* Drops the older half of those that came after the start, if they are over @p most. */
static void thin_out(GHashTable *table, size_t most)
{
	if (g_hash_table_size(table) <= most)
		return;

	g_autoptr(GArray) ages = g_array_new(false, false, sizeof(struct aged));
	GHashTableIter each;

	g_hash_table_iter_init(&each, table);
	for (void *value; g_hash_table_iter_next(&each, NULL, &value);)
		if (((const struct aged *)value)->born != WKL_NO_TIME)
			g_array_append_vals(ages, value, 1);
	g_array_sort(ages, compare_ages);
	if (ages->len > most)
		g_hash_table_foreach_remove(table, is_old,
					    &g_array_index(ages, struct aged, ages->len / 2));
}

WKL_DEFINE_ORDER(compare_entries, struct entry, WKL_RISING(time))

void wkl_ledger_settle(struct wkl_ledger *ledger, int64_t time)
{
	g_autoptr(GArray) due = g_array_new(false, false, sizeof(struct entry));
	size_t left = 0;

	WKL_FOR_EACH (entry, &ledger->queue) {
		if (entry->time < time)
			g_array_append_vals(due, entry, 1);
		else
			ledger->queue.items[left++] = *entry;
	}
	ledger->queue.count = left;
	// Each CPU's come in order, but a thread may be born on one and exit on another.
	g_array_sort(due, compare_entries);
	for (guint i = 0; i < due->len; i++) {
		struct entry *entry = &g_array_index(due, struct entry, i);

		settle(ledger, entry);
		ledger->size -= sizeof(*entry) + entry->size;
		free(entry->record);
	}
	thin_out(ledger->threads, MOST_THREADS);
	thin_out(ledger->objects, MOST_OBJECTS);
}

/* Appends a record with the trailer of one that perf makes up, which is zeros. Returns it. */
static uint8_t *make_up(const struct wkl_ledger *ledger, const void *record, size_t size,
			GByteArray *records)
{
	size_t at = records->len, trailer_size = ledger->perf->attrs.items[0].trailer_size;
	struct wkl_perf_header header = wkl_perf_header(record, ledger->perf->swap);

	size = MIN(size, (UINT16_MAX - trailer_size) & ~(size_t)7);
	header.size = size + trailer_size;
	g_byte_array_set_size(records, at + size + trailer_size);
	memcpy(records->data + at, record, size);
	memset(records->data + at + size, 0, trailer_size);
	wkl_perf_store_header(records->data + at, header, ledger->perf->swap);
	return records->data + at;
}

void wkl_ledger_write_name(const struct wkl_ledger *ledger, int32_t pid, int32_t tid,
			   const char *name, GByteArray *records)
{
	uint8_t record[WKL_PERF_AT(COMM, comm) + NAME_SIZE] = { 0 };
	bool swap = ledger->perf->swap;

	wkl_perf_store_header(record, (struct wkl_perf_header){ .type = PERF_RECORD_COMM }, swap);
	wkl_store_u32(record + WKL_PERF_AT(COMM, pid), pid, swap);
	wkl_store_u32(record + WKL_PERF_AT(COMM, tid), tid, swap);
	g_strlcpy((char *)record + WKL_PERF_AT(COMM, comm), name, NAME_SIZE);
	make_up(ledger, record, sizeof(record), records);
}

static void write_thread(const struct wkl_ledger *ledger, const struct thread *thread,
			 GByteArray *records)
{
	const struct thread *parent = find_thread(ledger, thread->parent_tid);
	uint8_t record[WKL_PERF_FORK_SIZE] = { 0 };
	bool swap = ledger->perf->swap;

	// A younger one has only inherited the tid.
	if (parent && parent->age.born <= thread->age.born) {
		const struct wkl_perf_header header = { .type = PERF_RECORD_FORK,
							.misc = PERF_RECORD_MISC_FORK_EXEC };

		wkl_perf_store_header(record, header, swap);
		wkl_store_u32(record + WKL_PERF_AT(FORK, pid), thread->pid, swap);
		wkl_store_u32(record + WKL_PERF_AT(FORK, ppid), parent->pid, swap);
		wkl_store_u32(record + WKL_PERF_AT(FORK, tid), thread->tid, swap);
		wkl_store_u32(record + WKL_PERF_AT(FORK, ptid), parent->tid, swap);
		make_up(ledger, record, sizeof(record), records);
	}
	if (*thread->name)
		wkl_ledger_write_name(ledger, thread->pid, thread->tid, thread->name, records);
}

static uint8_t *write_kept(const struct wkl_ledger *ledger, GBytes *record, GByteArray *records)
{
	return make_up(ledger, g_bytes_get_data(record, NULL), g_bytes_get_size(record), records);
}

static void write_maps(const struct wkl_ledger *ledger, int32_t pid, GByteArray *records)
{
	const GPtrArray *maps = find_process(ledger, pid)->maps;

	for (guint i = 0; maps && i < maps->len; i++) {
		uint8_t *record = write_kept(ledger, maps->pdata[i], records);

		// It may be inherited.
		wkl_store_u32(record + WKL_PERF_AT(MAP, pid), pid, ledger->perf->swap);
		wkl_store_u32(record + WKL_PERF_AT(MAP, tid), MAX(pid, 0), ledger->perf->swap);
	}
}

static void write_settled(const struct wkl_ledger *ledger, bool with_code, GByteArray *records)
{
	GHashTableIter each;

	g_hash_table_iter_init(&each, ledger->threads);
	for (void *thread; g_hash_table_iter_next(&each, NULL, &thread);)
		write_thread(ledger, thread, records);
	g_hash_table_iter_init(&each, ledger->processes);
	for (void *pid; with_code && g_hash_table_iter_next(&each, &pid, NULL);)
		write_maps(ledger, GPOINTER_TO_INT(pid), records);
	g_hash_table_iter_init(&each, ledger->objects);
	for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
		GBytes *record = ((struct object *)value)->record;

		if (with_code ||
		    !is_code(wkl_load_u32(g_bytes_get_data(record, NULL), ledger->perf->swap)))
			write_kept(ledger, record, records);
	}
}

void wkl_ledger_write(const struct wkl_ledger *ledger, int64_t from, int64_t to,
		      enum wkl_ledger_detail detail, GByteArray *records)
{
	bool with_code = detail == WKL_LEDGER_EVERYTHING;

	if (detail != WKL_LEDGER_CHANGES)
		write_settled(ledger, with_code, records);
	WKL_FOR_EACH (entry, &ledger->queue)
		if (entry->time <= to && (entry->time >= from || detail != WKL_LEDGER_CHANGES) &&
		    (with_code || !is_code(wkl_load_u32(entry->record, ledger->perf->swap))))
			g_byte_array_append(records, entry->record, entry->size);
}
