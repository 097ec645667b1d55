#include "base/headroom.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define HEADROOM ((size_t)4 << 20)
/* What may be allocated before the next look at the limits: near one, and far from any. */
#define NEAR_CREDIT ((size_t)256 << 10)
#define FAR_CREDIT ((size_t)16 << 20)
/* In a thread that could not get an arena of its own, glibc maps pages for each allocation. */
#define LEAST_COST 4096
#define HEADROOM_WITHOUT_ARENA ((size_t)32 << 20)
/* More than a thread's cache of freed memory holds, and well under a page. */
#define PROBE_SIZE 2000
/* From this size on, glibc grows an allocation by remapping it, with no copy. */
#define ALWAYS_MAPPED ((size_t)64 << 20)

/* The limits are the process's, so all runs share these. */
static atomic_llong credit;
static atomic_uint failures;

static size_t left_under(rlim_t limit, uint64_t pages)
{
	uint64_t used = pages * (uint64_t)getpagesize();

	return limit == RLIM_INFINITY ? SIZE_MAX : MIN(limit - MIN(limit, used), SIZE_MAX);
}

size_t wkl_spare_memory(void)
{
	// The fields of /proc/self/statm.
	enum {
		MAPPED,
		DATA = 5,
		FIELD_COUNT
	};
	struct rlimit space, data;
	char line[160] = "", *next = line;
	uint64_t pages[FIELD_COUNT];

	if (getrlimit(RLIMIT_AS, &space) || getrlimit(RLIMIT_DATA, &data) ||
	    (space.rlim_cur == RLIM_INFINITY && data.rlim_cur == RLIM_INFINITY))
		return SIZE_MAX;

	// Neither stdio nor GLib, which would allocate.
	int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return SIZE_MAX;

	ssize_t length = read(fd, line, sizeof(line) - 1);

	close(fd);
	if (length <= 0)
		return SIZE_MAX;
	for (size_t i = 0; i < FIELD_COUNT; i++)
		pages[i] = strtoull(next, &next, 10);
	return MIN(left_under(space.rlim_cur, pages[MAPPED]),
		   left_under(data.rlim_cur, pages[DATA]));
}

/* What the calling thread needs. The two are alike if @p left is more than either. */
static size_t headroom_for(size_t left)
{
	if (left >= HEADROOM_WITHOUT_ARENA)
		return HEADROOM;

	void *probe = malloc(PROBE_SIZE);
	bool has_arena = probe && malloc_usable_size(probe) < (size_t)2 * PROBE_SIZE;

	free(probe);
	return has_arena ? HEADROOM : HEADROOM_WITHOUT_ARENA;
}

bool wkl_has_room(size_t size)
{
	size_t spare = wkl_spare_memory();

	// What an earlier run freed may still be in the heap.
	if (spare < HEADROOM && malloc_trim(0))
		spare = wkl_spare_memory();

	bool fits = spare >= size && spare - size >= headroom_for(spare - size);

	credit = !fits ? 0 : spare - size > 4 * FAR_CREDIT ? FAR_CREDIT : NEAR_CREDIT;
	return fits;
}

static bool surely_fits(size_t size)
{
	long long cost = (long long)MAX(size, LEAST_COST);

	return (size <= FAR_CREDIT && atomic_fetch_sub(&credit, cost) >= cost) ||
	       wkl_has_room(size);
}

/* The heap may have freed memory to give, which the limits count as used. Only trying tells. */
static void *reuse_freed(size_t size)
{
	size_t before = wkl_spare_memory();
	void *fresh = malloc(size);
	size_t left = wkl_spare_memory(), headroom = headroom_for(left);

	if (fresh && left >= CLAMP(before, headroom / 2, headroom))
		return fresh;
	free(fresh);
	malloc_trim(0);
	return NULL;
}

static void *reallocate(void *old, size_t count, size_t size)
{
	size_t bytes, had = malloc_usable_size(old);

	if (__builtin_mul_overflow(count, size, &bytes))
		return NULL;
	if (surely_fits(had >= ALWAYS_MAPPED ? bytes - MIN(had, bytes) : bytes))
		return realloc(old, MAX(bytes, 1));

	void *fresh = reuse_freed(MAX(bytes, 1));

	if (fresh && old) {
		memcpy(fresh, old, MIN(had, bytes));
		free(old);
	}
	return fresh;
}

static void *allocate_zeroed(size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes))
		return NULL;
	if (surely_fits(bytes))
		return calloc(MAX(bytes, 1), 1);

	void *fresh = reuse_freed(MAX(bytes, 1));

	return fresh ? memset(fresh, 0, bytes) : NULL;
}

static void *count_failure(void *allocated)
{
	if (!allocated)
		failures++;
	return allocated;
}

void *wkl_try_realloc(void *old, size_t count, size_t size)
{
	return count_failure(reallocate(old, count, size));
}

void *wkl_try_calloc(size_t count, size_t size)
{
	return count_failure(allocate_zeroed(count, size));
}

unsigned wkl_failed_allocations(void)
{
	return failures;
}
