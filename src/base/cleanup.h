/**
 * @file
 * Scope-bound ownership. Hand an object over with g_steal_pointer().
 */
#pragma once

/** Lets `WKL_AUTO(name) struct name *x` call name_free() when x goes out of scope. */
#define WKL_DEFINE_AUTO(name)                                  \
	static inline void name##_cleanup(struct name **owner) \
	{                                                      \
		if (*owner)                                    \
			name##_free(*owner);                   \
	}
#define WKL_AUTO(name) __attribute__((cleanup(name##_cleanup)))

/** For an object held by value: calls name_clear() when it goes out of scope. */
#define WKL_AUTO_CLEAR(name) __attribute__((cleanup(name##_clear)))

#define WKL_CACHE_LINE 64

/** Claims the memory a little past @p place, which another core may have read last. */
#define WKL_PREPARE_TO_WRITE(place) __builtin_prefetch((const void *)((uintptr_t)(place) + 1024), 1)

#define WKL_PREPARE_TO_READ(place) __builtin_prefetch((const void *)((uintptr_t)(place) + 1024))

/** For the few functions that every event passes through. */
#define WKL_HOT static inline __attribute__((always_inline))
