#include "report/target_words.h"

#include "analysis/heuristics.h"
#include "base/number.h"
#include "event/snapshot.h"
#include "graph/annotations.h"

#include <inttypes.h>

static const struct wkl_text *pool_name(const struct wkl_waits *waits, uint32_t place)
{
	const struct wkl_thread_pool *pool = &waits->pools.list.items[place];

	return pool->names_differ
		       ? pool->pattern
		       : wkl_graph_text(waits->graph, waits->graph->threads[pool->first].name);
}

char *wkl_target_name(const struct wkl_waits *waits, uint32_t place)
{
	const struct wkl_target *target = &waits->targets.items[place];
	const struct wkl_text *name = target->name;

	switch (target->kind) {
	case WKL_TARGET_FUTEX:
		name = wkl_resolve_variable(waits->resolver, target->place);
		return name ? g_strdup(name->bytes)
			    : g_strdup_printf("0x%" PRIx64, target->address);
	case WKL_TARGET_SEMAPHORE:
		return g_strdup_printf("semaphore set %d", (int)target->address);
	case WKL_TARGET_FILE_LOCK:
		return g_strdup("file lock");
	case WKL_TARGET_POOL:
	case WKL_TARGET_POOL_LOCK:
		name = pool_name(waits, target->pool);
		break;
	default:
		break;
	}
	return name && name->length ? g_strdup(name->bytes) : NULL;
}

const char *wkl_target_kind_name(enum wkl_target_kind kind)
{
	static const char *const names[] = {
		[WKL_TARGET_POOL] = "threads",
		[WKL_TARGET_IDLE_CPU] = "idle-cpu",
		[WKL_TARGET_POOL_LOCK] = "threads",
		[WKL_TARGET_FUTEX] = "futex",
		[WKL_TARGET_FILE_LOCK] = "file-lock",
		[WKL_TARGET_SEMAPHORE] = "semaphore",
		[WKL_TARGET_KERNEL_LOCK] = "kernel-lock",
		[WKL_TARGET_DEVICE] = "device",
		[WKL_TARGET_CPU_MAX] = "cpu.max",
		[WKL_TARGET_REAL_TIME_LIMIT] = "real-time-limit",
		[WKL_TARGET_IO_MAX] = "io.max",
		[WKL_TARGET_MEMORY_HIGH] = "memory.high",
		[WKL_TARGET_RECLAIM] = "reclaim",
		[WKL_TARGET_MAJOR_FAULT] = "major-fault",
		[WKL_TARGET_STOP_SIGNAL] = "signal",
		[WKL_TARGET_DEBUGGER] = "debugger",
		[WKL_TARGET_FREEZER] = "freezer",
		[WKL_TARGET_UNINTERRUPTIBLE] = "uninterruptible",
	};

	return names[kind];
}

static char *lock_words(enum wkl_target_kind kind, const char *name)
{
	if (kind == WKL_TARGET_FUTEX)
		return g_strdup_printf(
			g_str_has_prefix(name, "0x") ? "the lock at %s" : "the lock %s", name);
	if (kind == WKL_TARGET_SEMAPHORE)
		return g_strdup(name);
	if (kind == WKL_TARGET_KERNEL_LOCK && name && wkl_waits_for_thaw(name))
		return g_strdup("the lock of a frozen file system");
	if (kind == WKL_TARGET_KERNEL_LOCK)
		return name ? g_strdup_printf("a kernel lock that %s takes", name)
			    : g_strdup("a kernel lock");
	return g_strdup(kind == WKL_TARGET_FILE_LOCK ? "a file lock" : "a lock");
}

static char *limit_words(const struct wkl_target *target, const char *file)
{
	const struct wkl_limit_reached *reached = target->limit;
	GString *words = g_string_new(NULL);

	g_string_printf(words, "%s's %s", target->name ? target->name->bytes : "a cgroup", file);
	if (reached && reached->limit == WKL_LIMIT_CPU_MAX)
		g_string_append_printf(words, " (%g ms in every %g ms)",
				       (double)reached->amount / WKL_MILLISECOND,
				       (double)reached->period / WKL_MILLISECOND);
	else if (reached && reached->limit >= WKL_LIMIT_BYTES_READ)
		g_string_append_printf(words, " (%s=%" PRId64 ")",
				       wkl_io_limit_keys[reached->limit - WKL_LIMIT_BYTES_READ],
				       reached->amount);
	else if (reached)
		g_string_append_printf(words, " (%g MiB)", (double)reached->amount / (1 << 20));
	return g_string_free(words, false);
}

static char *shortage_words(const struct wkl_target *target)
{
	g_autofree char *limit =
		!target->limit ? NULL
			       : limit_words(target, target->limit->limit == WKL_LIMIT_MEMORY_HIGH
							     ? "memory.high"
							     : "memory.max");

	return g_strconcat(target->kind == WKL_TARGET_RECLAIM ? "memory reclaim"
							      : "major page faults",
			   limit ? " at " : NULL, limit, NULL);
}

char *wkl_target_words(const struct wkl_waits *waits, enum wkl_wait_cause cause, uint32_t place)
{
	const struct wkl_target *target = &waits->targets.items[place];
	g_autofree char *name = wkl_target_name(waits, place);
	const struct wkl_text *host = wkl_host_name(&waits->graph->hosts, target->host);

	switch (cause) {
	case WKL_CAUSE_LOCK:
		return lock_words(target->kind, name);
	case WKL_CAUSE_QUOTA:
		return target->kind == WKL_TARGET_CPU_MAX
			       ? limit_words(target, "cpu.max")
			       : g_strdup("the limit on real-time threads");
	case WKL_CAUSE_STOPPED:
		if (target->kind == WKL_TARGET_FREEZER)
			return g_strconcat("the freezer", name ? ", in the cgroup " : NULL, name,
					   NULL);
		return g_strdup(target->kind == WKL_TARGET_DEBUGGER
					? "a debugger or tracer (ptrace)"
					: "a stop signal");
	case WKL_CAUSE_RETRY:
		return g_strdup("something that it retries");
	case WKL_CAUSE_MEMORY:
		return target->kind == WKL_TARGET_MEMORY_HIGH ? limit_words(target, "memory.high")
							      : shortage_words(target);
	case WKL_CAUSE_DISK:
		if (target->kind == WKL_TARGET_IO_MAX)
			return limit_words(target, "io.max");
		return g_strconcat(name ? "the disk " : "a disk", name ?: "", host ? " on " : NULL,
				   host ? host->bytes : NULL, NULL);
	case WKL_CAUSE_NETWORK:
		return name ? g_strdup_printf("the network (%s)", name) : g_strdup("the network");
	case WKL_CAUSE_INTERRUPT:
		return name ? g_strdup_printf("an interrupt (%s)", name) : g_strdup("an interrupt");
	default:
		return g_strdup(cause == WKL_CAUSE_CPU ? "a CPU" : "something that is not shown");
	}
}

const struct wkl_text *wkl_party_name(const struct wkl_waits *waits, const struct wkl_party *party)
{
	if (party->thread == WKL_IDLE)
		return NULL;
	return party->names_differ ? pool_name(waits, wkl_pool_of(waits, party->thread))
				   : wkl_graph_text(waits->graph, party->name);
}

struct wkl_who wkl_party_words(const struct wkl_waits *waits, const struct wkl_party *party)
{
	const struct wkl_text *host = waits->graph->threads[party->thread].host_name;
	struct wkl_who who = wkl_who_as(waits->graph, party->thread, party->name);

	if (party->threads > 1)
		g_snprintf(who.text, sizeof(who.text), "%.80s (%u %s%s%.80s)",
			   wkl_party_name(waits, party)->bytes, party->threads,
			   party->pids_differ && !party->has_side_threads ? "processes" : "threads",
			   host ? " on " : "", host ? host->bytes : "");
	return who;
}
