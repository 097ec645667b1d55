/**
 * @file
 * Scratch objects that no job is using, so that there are only as many as run at once.
 *
 * The thread sanitizer cannot see the lock of GLib's own queue.
 */
#pragma once

#include <glib.h>
#include <pthread.h>

struct wkl_spares {
	pthread_mutex_t lock;
	/** The owner may read it while no job runs. */
	GPtrArray *idle;
};

static inline struct wkl_spares wkl_no_spares(void)
{
	return (struct wkl_spares){ PTHREAD_MUTEX_INITIALIZER, g_ptr_array_new() };
}

/** It leaves the objects to their owner. */
static inline void wkl_spares_clear(struct wkl_spares *spares)
{
	g_ptr_array_unref(spares->idle);
}

/** NULL if there is none. */
static inline void *wkl_spares_take(struct wkl_spares *spares)
{
	pthread_mutex_lock(&spares->lock);

	GPtrArray *idle = spares->idle;
	void *spare = idle->len ? g_ptr_array_steal_index(idle, idle->len - 1) : NULL;

	pthread_mutex_unlock(&spares->lock);
	return spare;
}

static inline void wkl_spares_give(struct wkl_spares *spares, void *spare)
{
	pthread_mutex_lock(&spares->lock);
	g_ptr_array_add(spares->idle, spare);
	pthread_mutex_unlock(&spares->lock);
}
