#include "record/processes.h"

#include "counts/live/system.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's PROC_PID_INIT_INO and PF_KTHREAD. */
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
#define KERNEL_THREAD 0x00200000
/* Each holds two descriptors, of which a process usually has 1024. */
#define MAX_ROOTS 256

/* The numbers that proc(5) gives to the fields of `stat`. */
enum stat_field {
	STAT_STATE = 3,
	STAT_FLAGS = 9,
	STAT_NICE = 19,
	STAT_START_TIME = 22,
	STAT_RT_PRIORITY = 40,
	STAT_POLICY = 41,
};

/* In /proc/TID/syscall: the number, six arguments, sp and pc; or outside a call, -1, sp and pc. */
#define WORDS_IN_CALL 9

struct thread {
	struct wkl_snapshot_thread facts;
	char state;
	bool is_kernel;
	/** If neither changes between two looks, it has not left a CPU in between. */
	uint64_t start_time, switches;
	bool has_slept_throughout;
};

struct process {
	/** The first and the last search that met it. */
	unsigned first_search, search;
	/** 1 + its place among the roots; 0 if it has ours. */
	unsigned root;
	/** Its pid in its own namespace. */
	int32_t own_pid;
};

struct root {
	/**
	 * The folder and its mount namespace, held open to outlast their processes. A chroot in our
	 * own namespace has a path instead, or its file system could not be unmounted.
	 */
	int fd, namespace_fd;
	char *path;
};

struct wkl_processes {
	/** By tid and by pid. */
	GHashTable *threads, *processes;
	GArray *roots;
	/** From what identifies a root to its number in struct process. */
	GHashTable *root_numbers;
	ino_t own_namespace;
	unsigned searches;
	GStringChunk *strings;
};

bool wkl_pids_are_global(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) != 0 ||
	       namespace.st_ino == INITIAL_PID_NAMESPACE;
}

const char *wkl_text_after_key(const char *text, const char *key)
{
	for (const char *line = text; line; line = strchr(line, '\n'), line += !!line)
		if (g_str_has_prefix(line, key))
			return line + strlen(key);
	return NULL;
}

static uint64_t number_after_key(const char *text, const char *key)
{
	return g_ascii_strtoull(wkl_text_after_key(text, key) ?: "", NULL, 10);
}

/* Its name, in brackets, may hold any character. */
static bool read_stat(GStringChunk *strings, const char *folder, struct thread *thread)
{
	g_autofree char *text = wkl_read_line(folder, "stat");
	char *name = text ? strchr(text, '(') : NULL, *rest = name ? strrchr(name, ')') : NULL;
	int64_t fields[STAT_POLICY + 1];

	if (!rest || strlen(rest) < strlen(") S"))
		return false;
	*rest = '\0';
	rest += strlen(") ");
	thread->state = *rest++;
	for (int i = STAT_STATE + 1; i <= STAT_POLICY; i++)
		fields[i] = (int64_t)g_ascii_strtoull(rest, &rest, 10);
	thread->facts.name = g_string_chunk_insert_const(strings, name + 1);
	thread->facts.policy = (int32_t)fields[STAT_POLICY];
	thread->facts.priority = (int32_t)fields[STAT_RT_PRIORITY];
	thread->facts.nice = (int32_t)fields[STAT_NICE];
	thread->is_kernel = fields[STAT_FLAGS] & KERNEL_THREAD;
	thread->start_time = fields[STAT_START_TIME];
	return true;
}

/* Lines of "NUMBER:CONTROLLERS:PATH". That of version 2 has no controllers, and comes last. */
static void read_cgroups(GStringChunk *strings, const char *folder,
			 struct wkl_snapshot_thread *thread)
{
	g_autofree char *text = wkl_read_line(folder, "cgroup");

	thread->cgroup = thread->memory_cgroup = "";
	for (char *rest = text, *path; (path = strsep(&rest, "\n"));) {
		strsep(&path, ":");

		g_auto(GStrv) list = g_strsplit(strsep(&path, ":") ?: "", ",", -1);
		const char *const *controllers = (const char *const *)list;

		if (path && (*list ? g_strv_contains(controllers, "cpu") : !*thread->cgroup))
			thread->cgroup = g_string_chunk_insert_const(strings, path);
		if (path &&
		    (*list ? g_strv_contains(controllers, "memory") : !*thread->memory_cgroup))
			thread->memory_cgroup = g_string_chunk_insert_const(strings, path);
	}
}

/* Idle kernel threads sleep in state S or I, and tell nothing. */
static bool is_asleep(const struct thread *thread)
{
	return thread->state == 'D' || (!thread->is_kernel && strchr("STt", thread->state));
}

static char *thread_folder(int32_t pid, int32_t tid)
{
	return g_strdup_printf("/proc/%" PRId32 "/task/%" PRId32, pid, tid);
}

/* 0 if it is gone. */
static uint64_t count_switches(const char *folder)
{
	g_autofree char *status = wkl_read_line(folder, "status");

	return number_after_key(status, "voluntary_ctxt_switches:") +
	       number_after_key(status, "nonvoluntary_ctxt_switches:");
}

static void look_at_thread(struct wkl_processes *processes, int32_t pid, int32_t tid)
{
	g_autofree char *folder = thread_folder(pid, tid);
	const struct thread *earlier =
		g_hash_table_lookup(processes->threads, GINT_TO_POINTER(tid));
	struct thread thread = { .facts = { .tid = tid, .pid = pid } };
	bool is_first_look = processes->searches == 1;

	if (!read_stat(processes->strings, folder, &thread))
		return;
	read_cgroups(processes->strings, folder, &thread.facts);
	if (is_asleep(&thread) && is_first_look) {
		thread.switches = count_switches(folder);
		thread.has_slept_throughout = true;
	} else if (is_asleep(&thread) && earlier && earlier->start_time == thread.start_time) {
		thread.switches = earlier->switches;
		thread.has_slept_throughout = earlier->has_slept_throughout;
	}
	g_hash_table_insert(processes->threads, GINT_TO_POINTER(tid),
			    g_memdup2(&thread, sizeof(thread)));
}

static void find_root(struct wkl_processes *processes, const char *folder, struct process *process)
{
	g_autofree char *link = g_strconcat(folder, "/root", NULL);
	g_autofree char *mounts = g_strconcat(folder, "/ns/mnt", NULL);
	g_autofree char *path = g_file_read_link(link, NULL);
	struct stat namespace;

	if (!path || stat(mounts, &namespace) != 0)
		return;

	bool shares_mounts = namespace.st_ino == processes->own_namespace;

	if (shares_mounts && g_str_equal(path, "/"))
		return;

	// A namespace's root changes while a container starts.
	struct statx top;

	if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &top) != 0)
		return;

	g_autofree char *key = g_strdup_printf("%ju %ju %ju", (uintmax_t) namespace.st_ino,
					       (uintmax_t)top.stx_mnt_id, (uintmax_t)top.stx_ino);
	g_autofree char *status = wkl_read_line(folder, "status");

	// The innermost namespace's number comes last.
	for (char *rest = (char *)wkl_text_after_key(status, "NSpid:"); rest && *rest == '\t';)
		process->own_pid = (int32_t)g_ascii_strtoll(rest + 1, &rest, 10);
	process->root = GPOINTER_TO_UINT(g_hash_table_lookup(processes->root_numbers, key));
	if (process->root || processes->roots->len == MAX_ROOTS)
		return;

	struct root root = { .fd = shares_mounts ? -1 : open(link, O_PATH | O_CLOEXEC),
			     .namespace_fd =
				     shares_mounts ? -1 : open(mounts, O_RDONLY | O_CLOEXEC),
			     .path = shares_mounts ? g_steal_pointer(&path) : NULL };

	g_array_append_val(processes->roots, root);
	process->root = processes->roots->len;
	g_hash_table_insert(processes->root_numbers, g_steal_pointer(&key),
			    GUINT_TO_POINTER(process->root));
}

/* 0 after the last entry that is a number. */
static int32_t next_id(GDir *listing)
{
	for (const char *name; listing && (name = g_dir_read_name(listing));)
		if (g_ascii_isdigit(*name))
			return (int32_t)g_ascii_strtoll(name, NULL, 10);
	return 0;
}

static void look_at_process(struct wkl_processes *processes, int32_t pid, struct process *process)
{
	g_autofree char *folder = g_strdup_printf("/proc/%" PRId32, pid);
	g_autofree char *tasks = g_strconcat(folder, "/task", NULL);
	g_autoptr(GDir) listing = g_dir_open(tasks, 0, NULL);

	find_root(processes, folder, process);
	for (int32_t tid; (tid = next_id(listing));)
		look_at_thread(processes, pid, tid);
}

/* A new process soon joins a cgroup and starts threads. So it gets more looks, ever rarer. */
static bool is_due(const struct process *process)
{
	unsigned age = process->search - process->first_search;

	return process->first_search > 1 && !(age & (age - 1));
}

static void search(struct wkl_processes *processes, bool looks_at_all)
{
	g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);

	processes->searches++;
	for (int32_t pid; (pid = next_id(listing));) {
		struct process *process =
			g_hash_table_lookup(processes->processes, GINT_TO_POINTER(pid));

		// A pid that the last search did not meet is now another process's.
		if (!process || process->search + 1 != processes->searches) {
			process = g_new0(struct process, 1);
			process->first_search = processes->searches;
			g_hash_table_insert(processes->processes, GINT_TO_POINTER(pid), process);
		}
		process->search = processes->searches;
		if (looks_at_all || is_due(process))
			look_at_process(processes, pid, process);
	}
}

static void clear_root(void *data)
{
	struct root *root = data;

	if (root->fd >= 0)
		close(root->fd);
	if (root->namespace_fd >= 0)
		close(root->namespace_fd);
	g_free(root->path);
}

struct wkl_processes *wkl_processes_new(void)
{
	struct wkl_processes *processes = g_new0(struct wkl_processes, 1);
	struct stat namespace = { 0 };

	stat("/proc/self/ns/mnt", &namespace);
	processes->own_namespace = namespace.st_ino;
	processes->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	processes->processes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	processes->roots = g_array_new(false, false, sizeof(struct root));
	g_array_set_clear_func(processes->roots, clear_root);
	processes->root_numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	processes->strings = g_string_chunk_new(4096);
	search(processes, true);
	return processes;
}

void wkl_processes_free(struct wkl_processes *processes)
{
	g_hash_table_unref(processes->threads);
	g_hash_table_unref(processes->processes);
	g_array_unref(processes->roots);
	g_hash_table_unref(processes->root_numbers);
	g_string_chunk_free(processes->strings);
	g_free(processes);
}

void wkl_processes_look_at_new(struct wkl_processes *processes)
{
	search(processes, false);
}

static void read_call(const char *folder, struct wkl_stuck_thread *stuck)
{
	g_autofree char *text = wkl_read_line(folder, "syscall");
	g_auto(GStrv) words = g_strsplit(text ?: "", " ", -1);
	unsigned count = g_strv_length(words);

	if (count > 1)
		stuck->pc = g_ascii_strtoull(words[count - 1], NULL, 16);
	if (count != WORDS_IN_CALL)
		return;
	stuck->call = MAX(g_ascii_strtoll(words[0], NULL, 10), WKL_SNAPSHOT_NONE);
	for (int i = 0; i < WKL_CALL_ARGUMENTS; i++)
		stuck->arguments[i] = g_ascii_strtoull(words[1 + i], NULL, 16);
}

/* Lines of "[<0>] FUNCTION+0x1f/0x40 [MODULE]". */
static const char *read_kernel_stack(const char *folder, struct wkl_snapshot *snapshot)
{
	g_autofree char *text = wkl_read_line(folder, "stack");
	g_autoptr(GString) functions = g_string_new(NULL);

	for (const char *rest = text; rest && (rest = strstr(rest, ">] "));) {
		rest += strlen(">] ");
		g_string_append_printf(functions, "%s%.*s", functions->len ? " " : "",
				       (int)strcspn(rest, "+ \n"), rest);
	}
	return wkl_snapshot_keep(snapshot, functions->str);
}

static bool add_if_stuck(const struct thread *thread, struct wkl_snapshot *snapshot)
{
	g_autofree char *folder = thread_folder(thread->facts.pid, thread->facts.tid);
	struct wkl_stuck_thread stuck =
		wkl_snapshot_new_stuck(snapshot, &thread->facts, thread->state);

	read_call(folder, &stuck);
	stuck.kernel_stack = read_kernel_stack(folder, snapshot);
	// Counted last, so that the call and the stack are those of the one sleep.
	return !thread->switches || count_switches(folder) != thread->switches ||
	       wkl_array_append(&snapshot->stuck, stuck);
}

bool wkl_processes_report(struct wkl_processes *processes, struct wkl_snapshot *snapshot)
{
	GHashTableIter each;

	search(processes, true);
	g_hash_table_iter_init(&each, processes->threads);
	for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
		const struct thread *thread = value;
		struct wkl_snapshot_thread facts = thread->facts;

		facts.name = wkl_snapshot_keep(snapshot, facts.name);
		facts.cgroup = wkl_snapshot_keep(snapshot, facts.cgroup);
		facts.memory_cgroup = wkl_snapshot_keep(snapshot, facts.memory_cgroup);
		if (!wkl_array_append(&snapshot->threads, facts) ||
		    (thread->has_slept_throughout && !add_if_stuck(thread, snapshot)))
			return false;
	}
	wkl_snapshot_sort(snapshot);
	return true;
}

static bool add_if_blocked(int32_t pid, int32_t tid, struct wkl_snapshot *snapshot)
{
	g_autofree char *folder = thread_folder(pid, tid);
	struct thread thread = { .facts = { .tid = tid, .pid = pid } };

	if (!read_stat(snapshot->strings, folder, &thread) || thread.state != 'D')
		return true;
	read_cgroups(snapshot->strings, folder, &thread.facts);
	return wkl_array_append(&snapshot->threads, thread.facts) &&
	       wkl_array_append(&snapshot->stuck,
				wkl_snapshot_new_stuck(snapshot, &thread.facts, thread.state));
}

bool wkl_list_blocked_threads(struct wkl_snapshot *snapshot)
{
	g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);

	for (int32_t pid; (pid = next_id(listing));) {
		g_autofree char *folder = g_strdup_printf("/proc/%" PRId32 "/task", pid);
		g_autoptr(GDir) tasks = g_dir_open(folder, 0, NULL);

		for (int32_t tid; (tid = next_id(tasks));)
			if (!add_if_blocked(pid, tid, snapshot))
				return false;
	}
	wkl_snapshot_sort(snapshot);
	return true;
}

void wkl_describe_blocked_thread(struct wkl_snapshot *snapshot, struct wkl_stuck_thread *stuck)
{
	g_autofree char *folder = thread_folder(stuck->pid, stuck->tid);
	struct thread thread = { 0 };

	if (!read_stat(snapshot->strings, folder, &thread) || thread.state != 'D')
		return;
	read_call(folder, stuck);
	stuck->kernel_stack = read_kernel_stack(folder, snapshot);
}

unsigned wkl_processes_root_count(const struct wkl_processes *processes)
{
	return processes->roots->len;
}

int wkl_processes_open_in_root(const struct wkl_processes *processes, unsigned number,
			       const char *path)
{
	const struct root *root = &g_array_index(processes->roots, struct root, number);
	const struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int top = root->path ? open(root->path, O_PATH | O_CLOEXEC) : root->fd;
	int fd = top < 0 ? -1 : (int)syscall(SYS_openat2, top, path, &how, sizeof(how));

	if (root->path && top >= 0)
		close(top);
	return fd;
}

int wkl_processes_open_jit_map(const struct wkl_processes *processes, int32_t pid)
{
	const struct process *process =
		g_hash_table_lookup(processes->processes, GINT_TO_POINTER(pid));

	if (!process || !process->root)
		return -1;

	g_autofree char *path = g_strdup_printf("/tmp/perf-%" PRId32 ".map", process->own_pid);

	return wkl_processes_open_in_root(processes, process->root - 1, path);
}
