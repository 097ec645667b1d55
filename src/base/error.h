/**
 * @file
 * Errors are values. A function that can fail returns NULL on success, and each layer on the way
 * up adds what it knows with wkl_error_prefix().
 *
 * Memory whose size the input decides comes from arrays, maps, arenas or wkl_try_*(), and a lack of
 * it ends as wkl_error_no_memory(). A per-event loop may hold that back in a flag until its batch
 * ends. Small allocations are GLib's, which cannot fail: headroom.h keeps room for them.
 */
#pragma once

#include "base/headroom.h"

#include <glib.h>
#include <stdarg.h>
#include <stdatomic.h>

enum wkl_error_kind {
	WKL_ERROR_FAILED,
	/** The caller asked for something contradictory or malformed. */
	WKL_ERROR_USAGE,
	/** Whoever read our output has gone away. */
	WKL_ERROR_CLOSED,
	/** The result is whole, and passes a threshold that the caller set. */
	WKL_ERROR_THRESHOLD,
	/** The caller no longer wants the result. */
	WKL_ERROR_CANCELLED,
};

struct wkl_error {
	enum wkl_error_kind kind;
	char *message;
	/** For a mistake in a text of the user's: its line, or NULL, and its offset in that. */
	char *excerpt;
	size_t caret;
};

struct wkl_error *wkl_error_new(const char *format, ...) G_GNUC_PRINTF(1, 2)
	__attribute__((returns_nonnull));
struct wkl_error *wkl_error_usage(const char *format, ...) G_GNUC_PRINTF(1, 2)
	__attribute__((returns_nonnull));
/** Appends the description of the errno value @p code. */
struct wkl_error *wkl_error_errno(int code, const char *format, ...) G_GNUC_PRINTF(2, 3)
	__attribute__((returns_nonnull));
/** Allocates nothing. */
struct wkl_error *wkl_error_no_memory(void) __attribute__((returns_nonnull));
/** An error if @p cancelled, which may be NULL, is set. */
struct wkl_error *wkl_error_if_cancelled(const atomic_bool *cancelled);
/** Puts "PREFIX: " before the message. NULL passes through. */
struct wkl_error *wkl_error_prefix(struct wkl_error *error, const char *format, ...)
	G_GNUC_PRINTF(2, 3);
/** Puts "; ADVICE" after the message. NULL passes through. */
struct wkl_error *wkl_error_advise(struct wkl_error *error, const char *advice);
void wkl_error_free(struct wkl_error *error);

/** Stores @p error, which may be NULL, in @p first; or frees it if that holds one already. */
static inline void wkl_error_keep_first(struct wkl_error **first, struct wkl_error *error)
{
	if (*first)
		wkl_error_free(error);
	else
		*first = error;
}

/** In a function whose last parameters are `format, ...`: their text, as a new string. */
#define WKL_FORMAT_ARGUMENTS(format)                               \
	({                                                         \
		va_list arguments;                                 \
		va_start(arguments, format);                       \
		char *text_ = g_strdup_vprintf(format, arguments); \
		va_end(arguments);                                 \
		text_;                                             \
	})

#ifdef __clang_analyzer__
/* The analyzer ignores returns_nonnull, and would take these failures for successes. */
#define wkl_error_new(...) (wkl_error_new(__VA_ARGS__) ?: (__builtin_trap(), NULL))
#define wkl_error_usage(...) (wkl_error_usage(__VA_ARGS__) ?: (__builtin_trap(), NULL))
#define wkl_error_no_memory() (wkl_error_no_memory() ?: (__builtin_trap(), NULL))
#endif

/** Returns from the calling function if @p call fails. */
#define WKL_TRY(call)                              \
	do {                                       \
		struct wkl_error *error_ = (call); \
		if (G_UNLIKELY(error_))            \
			return error_;             \
	} while (0)

/** Returns from the calling function if an allocation gave false or NULL. */
#define WKL_TRY_ALLOC(result)                         \
	do {                                          \
		if (G_UNLIKELY(!(result)))            \
			return wkl_error_no_memory(); \
	} while (0)
