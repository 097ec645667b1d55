#include "analysis/heuristics.h"

#include <fnmatch.h>

#define FIRST_CLIENT_PORT 32768
/* Two ticks at the slowest rate. Even on a virtual CPU, a longer one is out of the ordinary. */
#define MAX_HOUSEKEEPING (20 * WKL_MILLISECOND)

/* @p patterns are globs, each followed by a space. */
static bool matches(const char *patterns, const char *name)
{
	char pattern[64];

	for (size_t length; *patterns; patterns += length + 1) {
		length = strcspn(patterns, " ");
		if (*patterns != '*' && *patterns != *name)
			continue;
		g_strlcpy(pattern, patterns, MIN(length + 1, sizeof(pattern)));
		if (!fnmatch(pattern, name, 0))
			return true;
	}
	return false;
}

enum wkl_kernel_activity wkl_kernel_activity(const char *function)
{
	static const char *const functions[] = {
		[WKL_IN_KERNEL_LOCK] =
			"__mutex_lock* rwsem_down_* __rwbase_read_lock* rwbase_write_lock* "
			"rt_mutex_slowlock* __rt_mutex_slowlock* rtlock_slowlock* __down "
			"__down_common "
			"percpu_rwsem_wait __lock_sock ",
		[WKL_IN_FILE_LOCK] = "locks_lock_inode_wait flock_lock_inode_wait fcntl_setlk* "
				     "posix_lock_inode_wait do_lock_file_wait ",
		[WKL_IN_FULL_PIPE] = "*pipe_write pipe_wait_writable ",
		[WKL_IN_TCP_CONNECT] = "*inet_stream_connect inet_wait_for_connect ",
		[WKL_IN_FREEZER] = "do_freezer_trap* __refrigerator ",
		[WKL_IN_SIGNAL_STOP] = "do_signal_stop* ",
		[WKL_IN_DEBUGGER_STOP] = "ptrace_stop* ",
		[WKL_IN_DISK_IO] =
			"io_schedule* folio_wait_bit* wait_on_page_bit* balance_dirty_pages* "
			"jbd2_log_wait_commit wait_transaction_locked xlog_wait* xlog_cil_force* "
			"btrfs_commit_transaction btrfs_sync_log submit_bio_wait "
			"blkcg_maybe_throttle* ",
		[WKL_IN_PAGE_FAULT] = "filemap_fault do_swap_page shmem_fault ",
		[WKL_IN_RECLAIM] =
			"try_to_free_pages try_to_free_mem_cgroup_pages reclaim_throttle "
			"try_to_compact_pages node_reclaim ",
		[WKL_IN_MEMORY_HIGH] = "*mem_cgroup_handle_over_high* ",
	};

	for (enum wkl_kernel_activity kind = WKL_IN_KERNEL_LOCK; kind < G_N_ELEMENTS(functions);
	     kind++)
		if (matches(functions[kind], function))
			return kind;
	return WKL_IN_OTHER;
}

bool wkl_delivers_signals(const char *function)
{
	return !strcmp(function, "get_signal");
}

bool wkl_waits_for_thaw(const char *lock_taker)
{
	return matches("mnt_want_write* sb_start_* __sb_start_write* vfs_write vfs_writev ",
		       lock_taker);
}

bool wkl_is_in_served_files(const char *function)
{
	return matches("fuse_* nfs_* nfs4_* cifs_* ceph_* v9fs_* ", function);
}

bool wkl_is_locking_primitive(const char *function)
{
	return matches("mutex_lock* down down_* __down* rt_mutex_* __rt_mutex_* rt_spin_lock* "
		       "rt_read_lock rt_write_lock __percpu_down* percpu_down* lock_sock* ",
		       function);
}

enum wkl_call_kind wkl_call_kind(const char *call)
{
	static const char *const calls[] = {
		[WKL_CALL_ACCEPT] = "accept accept4 ",
		[WKL_CALL_POLL] = "epoll_*wait* poll ppoll* select _newselect pselect6* ",
		[WKL_CALL_READ] = "read readv pread* recv* msgrcv mq_timedreceive* ",
		[WKL_CALL_WRITE] = "write writev pwrite* send* msgsnd mq_timedsend* connect ",
		[WKL_CALL_SYNC] = "fsync fdatasync msync sync syncfs sync_file_range* ",
		[WKL_CALL_FUTEX] = "futex futex_time64 ",
		[WKL_CALL_SEMAPHORE] = "semop semtimedop* ",
		[WKL_CALL_FILE_LOCK] = "flock fcntl fcntl64 ",
		[WKL_CALL_CHILD] = "wait4 waitid waitpid vfork clone clone3 ",
		[WKL_CALL_SLEEP] = "nanosleep clock_nanosleep* ",
		[WKL_CALL_SUSPEND] = "rt_sigsuspend sigsuspend ",
	};

	for (enum wkl_call_kind kind = WKL_CALL_ACCEPT; kind < G_N_ELEMENTS(calls); kind++)
		if (matches(calls[kind], call))
			return kind;
	return strchr(call, ' ') ? WKL_CALL_UNKNOWN : WKL_CALL_OTHER;
}

bool wkl_is_kernel_plumbing(const char *function)
{
	return matches(
		"perf_trace_* trace_event_* __traceiter_* lttng_* __event_probe__* __schedule "
		"__sched_text_start __switch_to schedule schedule_timeout* schedule_hrtimeout* "
		"schedule_preempt_disabled schedule_rtlock io_schedule* *preempt_schedule* "
		"*_cond_resched *wait_for_common* wait_for_completion* wait_woken bit_wait* "
		"folio_wait_bit* wait_on_page_bit* *_wait_on_bit* futex_wait_queue* futex_do_wait "
		"__futex_wait try_to_wake_up* ttwu_* *_wake_function __wake_up* wake_up_* "
		"swake_up* "
		"pollwake wake_page_function folio_wake_bit complete complete_all ",
		function);
}

/* Counts the words of a name in snake_case or CamelCase that match, and those that do not. */
static void count_words(const char *name, const char *patterns, unsigned counts[2])
{
	char word[32];
	size_t length = 0;

	for (const char *at = name; length || (*at && *at != '('); at += *at && *at != '(') {
		bool begins = length && g_ascii_isupper(*at) &&
			      (g_ascii_islower(at[-1]) || g_ascii_islower(at[1]));

		if (length && (begins || !g_ascii_isalpha(*at))) {
			word[MIN(length, sizeof(word) - 1)] = '\0';
			counts[matches(patterns, word)]++;
			length = 0;
		}
		if (g_ascii_isalpha(*at) && length++ < sizeof(word) - 1)
			word[length - 1] = g_ascii_tolower(*at);
	}
}

bool wkl_is_user_plumbing(const char *function, const char *module)
{
	unsigned counts[2] = { 0 };

	if (matches("libc.so* libc-* libpthread* libstdc++* libc++* libgcc* ld-* *vdso* ",
		    module) ||
	    matches("std::* core::* __* pthread_* runtime[./]* sync.* syscall.* internal/* os.* "
		    "io.* net.* time.* bufio.* ",
		    function))
		return true;
	count_words(function,
		    "wait* *sleep lock rwlock rdlock wrlock mutex cond sem semaphore futex park* "
		    "*poll acquire event set latch proc on for timed extended slow block syscall ",
		    counts);
	return !counts[false];
}

unsigned wkl_named_waits(const char *function)
{
	unsigned locks[2] = { 0 }, barriers[2] = { 0 };

	count_words(function, "lock rwlock rdlock wrlock mutex ", locks);
	count_words(function, "barrier ", barriers);
	return (locks[true] ? WKL_NAMES_LOCK : 0) | (barriers[true] ? WKL_NAMES_BARRIER : 0);
}

enum wkl_spin_kind wkl_spin_kind(const char *function, const char *module)
{
	if (module && matches("libgomp*.so* libomp*.so* libiomp*.so* ", module))
		return WKL_SPIN_OPENMP;
	if (!function)
		return WKL_SPIN_NONE;
	// The kernel's own spin locks are part of a call's work, unless they are contended.
	if (strstr(function, "queued_spin_lock_slowpath"))
		return WKL_SPIN_KERNEL;
	return strstr(function, "sched_yield") ||
			       (module && matches("*spin_lock* *spinlock* *SpinLock* *spin_wait* "
						  "*SpinWait* *SpinPause* *busy_wait* *cpu_relax* ",
						  function))
		       ? WKL_SPIN_NAMED
		       : WKL_SPIN_NONE;
}

bool wkl_collects_garbage(const char *function)
{
	return matches(
		"v8::*Scaveng* v8::*MarkCompact* v8::*Marking* v8::*Sweep* v8::*Evacuat* "
		"runtime.gc[A-Z]* runtime.scanobject runtime.greyobject runtime.markroot* "
		"runtime.*sweep* G1ParScan* G1CM* G1FullGC* PSPromotionManager::* "
		"PSParallelCompact::* ParCompactionManager::* MarkSweep::* DefNewGeneration::copy* "
		"gc_collect* gc_mark* gc_sweep* zend_gc_collect* GC_mark* ",
		function);
}

const char *wkl_awaited_in(const struct wkl_text *function)
{
	static const struct {
		const char *functions, *words;
	} places[] = {
		{ "wait_for_partner* fifo_open ", "the other end of a FIFO to be opened" },
		{ "*pipe_write pipe_wait_writable ", "room in a full pipe" },
		{ "*pipe_read pipe_wait_readable ", "data from a pipe" },
		{ "n_tty_read ", "input from a terminal" },
		{ "n_tty_write ", "a terminal to take its output" },
		{ "sk_stream_wait_memory sock_alloc_send_pskb* ",
		  "its peer to take data from a full socket" },
		{ "__wait_rcu_gp synchronize_rcu* ", "grace periods of the kernel's RCU" },
		{ "unix_wait_for_peer ", "room in the queue of a Unix socket" },
	};

	for (size_t i = 0; function && i < G_N_ELEMENTS(places); i++)
		if (matches(places[i].functions, function->bytes))
			return places[i].words;
	return NULL;
}

bool wkl_is_housekeeping(const struct wkl_text *interrupt, int64_t length)
{
	static const char *const names[] = { "hrtimer",	    "local_timer",
					     "arch_timer",  "TIMER softirq",
					     "RCU softirq", "SCHED softirq",
					     NULL };

	return length < MAX_HOUSEKEEPING && interrupt && g_strv_contains(names, interrupt->bytes);
}

bool wkl_runs_briefly(const char *name)
{
	return matches("rcu_preempt rcu_sched ksoftirqd/* ", name);
}

bool wkl_is_recorder_name(const char *name)
{
	return matches("perf simpleperf trace-cmd atrace lttng lttng-sessiond lttng-consumerd "
		       "perfetto tracebox traced traced_probes wakeline ",
		       name);
}

bool wkl_is_server_port(const struct wkl_text *peer, bool *is_known)
{
	const char *colon = strrchr(peer->bytes, ':');
	guint64 port = 0;

	// A bare IPv6 address has colons too.
	*is_known = colon && (*peer->bytes == '[' || colon == strchr(peer->bytes, ':')) &&
		    g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT16_MAX, &port, NULL);
	return port < FIRST_CLIENT_PORT;
}

bool wkl_is_sleep_command(const struct wkl_text *name)
{
	return name && !strcmp(name->bytes, "sleep");
}
