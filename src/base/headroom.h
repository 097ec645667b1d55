/**
 * @file
 * Allocations that can fail, for anything sized by the input. free() and g_free() take them.
 *
 * Under a limit on the address space or on data, they fail while a few megabytes are left. That
 * headroom is for what cannot fail without ending the process: the growth of the main thread's
 * stack, and GLib's allocations. GLib aborts or, if its message does not fit either, recurses until
 * the stack is gone.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/** How much more the process's limits let it map; SIZE_MAX if it has none, or that is unknown. */
size_t wkl_spare_memory(void);
/** Whether @p size more bytes leave the headroom. Ask before taking memory in any other way. */
bool wkl_has_room(size_t size);

/** As realloc(), for @p count items of @p size bytes. */
void *wkl_try_realloc(void *old, size_t count, size_t size);
void *wkl_try_calloc(size_t count, size_t size);
/**
 * How many of those have failed in the process. Code that does without what it cannot read, such
 * as a format or a symbol, takes a failure for damage; so no result stands if this has changed.
 */
unsigned wkl_failed_allocations(void);

#define wkl_try_malloc(size) wkl_try_realloc(NULL, 1, size)
#define wkl_try_malloc0(size) wkl_try_calloc(1, size)
#define wkl_try_new(type, count) ((type *)wkl_try_realloc(NULL, count, sizeof(type)))
#define wkl_try_new0(type, count) ((type *)wkl_try_calloc(count, sizeof(type)))
