#include "base/error.h"

#include <errno.h>

static char no_memory_message[] = "out of memory";
static struct wkl_error no_memory = { .message = no_memory_message };

static struct wkl_error *take_message(enum wkl_error_kind kind, char *message)
{
	struct wkl_error *error = g_new0(struct wkl_error, 1);

	error->kind = kind;
	error->message = message;
	return error;
}

struct wkl_error *(wkl_error_new)(const char *format, ...)
{
	return take_message(WKL_ERROR_FAILED, WKL_FORMAT_ARGUMENTS(format));
}

struct wkl_error *(wkl_error_usage)(const char *format, ...)
{
	return take_message(WKL_ERROR_USAGE, WKL_FORMAT_ARGUMENTS(format));
}

struct wkl_error *wkl_error_errno(int code, const char *format, ...)
{
	g_autofree char *what = WKL_FORMAT_ARGUMENTS(format);

	return take_message(code == EPIPE ? WKL_ERROR_CLOSED : WKL_ERROR_FAILED,
			    g_strconcat(what, ": ", g_strerror(code), NULL));
}

struct wkl_error *(wkl_error_no_memory)(void)
{
	return &no_memory;
}

struct wkl_error *wkl_error_if_cancelled(const atomic_bool *cancelled)
{
	return cancelled && *cancelled ? take_message(WKL_ERROR_CANCELLED, g_strdup("cancelled"))
				       : NULL;
}

struct wkl_error *wkl_error_prefix(struct wkl_error *error, const char *format, ...)
{
	if (!error || error == &no_memory)
		return error;

	g_autofree char *prefix = WKL_FORMAT_ARGUMENTS(format);
	g_autofree char *cause = error->message;

	error->message = g_strconcat(prefix, ": ", cause, NULL);
	return error;
}

struct wkl_error *wkl_error_advise(struct wkl_error *error, const char *advice)
{
	if (!error || error == &no_memory)
		return error;

	g_autofree char *cause = error->message;

	error->message = g_strconcat(cause, "; ", advice, NULL);
	return error;
}

void wkl_error_free(struct wkl_error *error)
{
	if (!error || error == &no_memory)
		return;
	g_free(error->message);
	g_free(error->excerpt);
	g_free(error);
}
