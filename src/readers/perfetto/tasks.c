/*
 * What the trace says of threads, gathered from all CPUs and from the process trees. The model gets
 * it as the records that perf would have written: of forks, and of names and processes.
 */

#include "readers/perfetto/trace.h"

#include <sched.h>

#define TASKS_PER_BLOCK 2048

static int32_t id_in(struct wkl_cursor message, uint32_t number)
{
	return (int32_t)wkl_wire_find(message, number).value;
}

static void set_comm(struct wkl_pft_task *task, struct wkl_cursor name)
{
	wkl_wire_pad_text(task->comm, sizeof(task->comm), name);
	task->has_comm = name.size;
}

static struct wkl_error *add_task(struct wkl_pft *pft, const struct wkl_pft_task *task)
{
	WKL_TRY_ALLOC(task->tid <= 0 || wkl_array_append(&pft->tasks, *task));
	return NULL;
}

struct wkl_error *wkl_pft_take_task_event(struct wkl_pft *pft, int cpu,
					  const struct wkl_pft_event *event)
{
	struct wkl_cursor message = event->message;
	struct wkl_pft_task task = {
		.time = event->time, .pid = WKL_NO_ID, .ptid = event->tid, .cpu = (int16_t)cpu
	};

	if (event->id == WKL_PFT_EVENT_NEW_TASK) {
		task.tid = id_in(message, WKL_PFT_NEW_TASK_TID);
		task.change = id_in(message, WKL_PFT_NEW_TASK_FLAGS) & CLONE_THREAD
				      ? WKL_PFT_NEW_THREAD
				      : WKL_PFT_NEW_PROCESS;
	} else if (event->id == WKL_PFT_EVENT_FORK) {
		task.tid = id_in(message, WKL_PFT_FORK_CHILD);
		task.change = WKL_PFT_FORKED;
	} else if (event->id == WKL_PFT_EVENT_RENAME) {
		// Some kernels leave out whom it is about. That is nearly always the caller.
		task.tid = id_in(message, WKL_PFT_RENAME_TID) ?: event->tid;
		task.change = WKL_PFT_RENAMED;
		set_comm(&task, wkl_wire_find(message, WKL_PFT_RENAME_COMM).bytes);
	} else if (event->id == WKL_PFT_EVENT_EXEC) {
		task.ptid = id_in(message, WKL_PFT_EXEC_OLD_TID);
		task.tid = id_in(message, WKL_PFT_EXEC_TID);
		task.change = WKL_PFT_TOOK_OVER;
		if (task.ptid <= 0 || task.ptid == task.tid)
			return NULL;
	}
	return add_task(pft, &task);
}

/* A kernel thread's name, such as kworker/0:1, is no path. */
static struct wkl_cursor program_name(struct wkl_cursor command)
{
	const uint8_t *slash = command.size && (*command.base == '/' || *command.base == '.')
				       ? memrchr(command.base, '/', command.size)
				       : NULL;

	return slash ? wkl_cursor_over(slash + 1, command.base + command.size - slash - 1, false)
		     : command;
}

struct wkl_error *wkl_pft_take_process_tree(struct wkl_pft *pft, struct wkl_cursor tree,
					    int64_t time)
{
	WKL_FOR_EACH_FIELD (entry, tree) {
		struct wkl_pft_task task = { .time = time, .cpu = WKL_NO_ID };

		if (entry.number == WKL_PFT_TREE_PROCESS) {
			task.change = WKL_PFT_LISTED_PROCESS;
			task.tid = task.pid = id_in(entry.bytes, WKL_PFT_PROCESS_PID);
			task.ptid = id_in(entry.bytes, WKL_PFT_PROCESS_PARENT);
			set_comm(
				&task,
				program_name(
					wkl_wire_find(entry.bytes, WKL_PFT_PROCESS_COMMAND).bytes));
		} else if (entry.number == WKL_PFT_TREE_THREAD) {
			task.change = WKL_PFT_LISTED_THREAD;
			task.tid = id_in(entry.bytes, WKL_PFT_THREAD_TID);
			task.pid = id_in(entry.bytes, WKL_PFT_THREAD_PID);
			set_comm(&task, wkl_wire_find(entry.bytes, WKL_PFT_THREAD_NAME).bytes);
		}
		WKL_TRY(add_task(pft, &task));
	}
	return NULL;
}

WKL_DEFINE_ORDER(compare_tasks, struct wkl_pft_task,
		 WKL_RISING(time) ?: WKL_RISING(change) ?: WKL_RISING(tid))

static bool is_listed(const struct wkl_pft_task *task)
{
	return task->change >= WKL_PFT_LISTED_PROCESS;
}

/* Sessions that record at once each have the same events. */
static void sort_tasks(struct wkl_pft *pft)
{
	size_t kept = 0;

	// A process tree is dated by the boot clock.
	WKL_FOR_EACH (task, &pft->tasks)
		if (is_listed(task))
			task->time = CLAMP(task->time - pft->boot_offset, 0, WKL_MAX_TIME);
	wkl_array_sort(&pft->tasks, compare_tasks);
	WKL_FOR_EACH (task, &pft->tasks)
		if (!kept || compare_tasks(task, &pft->tasks.items[kept - 1]))
			pft->tasks.items[kept++] = *task;
	pft->tasks.count = kept;
}

/*
 * A tree is read from /proc some time after the events that it explains, so its names are only for
 * threads that the kernel never names. Puts the first threads' processes in @p pids.
 */
static struct wkl_error *find_first_lives(struct wkl_pft *pft, struct wkl_map *pids,
					  bool *has_births)
{
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map born = { 0 };

	WKL_FOR_EACH (task, &pft->tasks) {
		uint32_t known = wkl_map_get(pids, task->tid);

		if (task->change <= WKL_PFT_FORKED) {
			WKL_TRY_ALLOC(wkl_map_put(&born, task->tid, true));
			*has_births = true;
		} else if (is_listed(task)) {
			task->from_start = !wkl_map_get(&born, task->tid) &&
					   (!known || known == (uint32_t)task->pid);
			task->has_comm &= task->from_start;
			WKL_TRY_ALLOC(!task->from_start ||
				      wkl_map_put(pids, task->tid, MAX(task->pid, 0)));
		}
	}
	return NULL;
}

/* A new thread is in its maker's process. */
static struct wkl_error *pass_on_pids(struct wkl_pft *pft, struct wkl_map *pids)
{
	WKL_FOR_EACH (task, &pft->tasks) {
		if (task->change == WKL_PFT_NEW_PROCESS)
			task->pid = task->tid;
		else if (task->change == WKL_PFT_NEW_THREAD)
			task->pid = (int32_t)wkl_map_get(pids, (uint32_t)task->ptid) ?: WKL_NO_ID;
		else if (!is_listed(task))
			continue;
		WKL_TRY_ALLOC(wkl_map_put(pids, task->tid, MAX(task->pid, 0)));
	}
	return NULL;
}

static struct wkl_error *add_record_type(struct wkl_pft *pft, const char *name, enum wkl_role role,
					 uint16_t *index)
{
	struct wkl_event_type *type = wkl_event_type_new(name, role);

	*index = pft->source.types.count;
	WKL_TRY(wkl_source_add_type(&pft->source, type));
	WKL_TRY_ALLOC(WKL_PFT_ADD_MEMBER(type, wkl_pft_task, pid, 0) &&
		      WKL_PFT_ADD_MEMBER(type, wkl_pft_task, tid, 0));
	WKL_TRY_ALLOC(role == WKL_ROLE_FORK
			      ? WKL_PFT_ADD_MEMBER(type, wkl_pft_task, ptid, 0)
			      : WKL_PFT_ADD_MEMBER(type, wkl_pft_task, comm,
						   offsetof(struct wkl_pft_task, has_comm) + 1));
	return NULL;
}

static int64_t time_of(const struct wkl_pft *pft, const struct wkl_pft_task *task)
{
	return task->from_start ? WKL_NO_TIME
				: CLAMP(task->time, pft->source.start, pft->source.end);
}

struct wkl_error *wkl_pft_finish_tasks(struct wkl_pft *pft)
{
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map pids = { 0 };
	__auto_type times = &pft->source.block_times;
	bool has_births = false;

	if (!pft->tasks.count)
		return NULL;
	sort_tasks(pft);
	WKL_TRY(find_first_lives(pft, &pids, &has_births));
	WKL_TRY(pass_on_pids(pft, &pids));
	WKL_TRY(add_record_type(pft, "thread_name", WKL_ROLE_NAME, &pft->name_type));
	// The model takes this type as a promise that every birth is shown.
	if (has_births)
		WKL_TRY(add_record_type(pft, "thread_fork", WKL_ROLE_FORK, &pft->fork_type));
	for (size_t i = 0; i < pft->tasks.count; i++) {
		if (i % TASKS_PER_BLOCK == 0)
			WKL_TRY_ALLOC(wkl_array_append(times, WKL_MAX_TIME));
		times->items[times->count - 1] =
			MIN(times->items[times->count - 1], time_of(pft, &pft->tasks.items[i]));
	}
	pft->task_blocks = times->count;
	return NULL;
}

static bool add_record(const struct wkl_pft *pft, const struct wkl_pft_task *task, uint16_t type,
		       struct wkl_event_buffer *buffer)
{
	struct wkl_event event = {
		.time = time_of(pft, task),
		.payload = (const uint8_t *)task,
		.payload_size = sizeof(*task),
		.pid = WKL_NO_ID,
		.tid = is_listed(task) ? task->tid : task->ptid,
		.cpu = task->cpu,
		.type = type,
	};

	return !type || !pft->source.types.items[type]->subscription ||
	       wkl_array_append(&buffer->events, event);
}

struct wkl_error *wkl_pft_decode_tasks(const struct wkl_pft *pft, size_t block,
				       struct wkl_event_buffer *buffer)
{
	for (size_t i = block * TASKS_PER_BLOCK;
	     i < MIN((block + 1) * TASKS_PER_BLOCK, pft->tasks.count); i++) {
		const struct wkl_pft_task *task = &pft->tasks.items[i];

		if (task->change < WKL_PFT_FORKED || (task->from_start && task->ptid > 0))
			WKL_TRY_ALLOC(add_record(pft, task, pft->fork_type, buffer));
		if (task->change == WKL_PFT_RENAMED || is_listed(task))
			WKL_TRY_ALLOC(add_record(pft, task, pft->name_type, buffer));
	}
	return NULL;
}
