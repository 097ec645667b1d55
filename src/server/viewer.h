/**
 * @file
 * An open trace that answers the page's queries. web/src/protocol.ts gives their types, and
 * docs/view.md the server's guards.
 */
#pragma once

#include "report/report.h"

struct wkl_viewer;

/** Make it the first member of the options of a request for wkl_view_report. */
struct wkl_view_options {
	/** Whose path to show first, or NULL. */
	const char *thread;
	/** `use` answers queries, one of which lists every thread. */
	bool serves;
	/** Called once the trace is ready. The viewer lasts until it returns. */
	struct wkl_error *(*use)(const struct wkl_view_options *options, struct wkl_viewer *viewer);
};

/** It fills no table, but the request needs a sink all the same. */
extern const struct wkl_report wkl_view_report;

enum wkl_status {
	WKL_STATUS_OK = 200,
	WKL_STATUS_BAD_QUERY = 400,
	WKL_STATUS_FORBIDDEN = 403,
	WKL_STATUS_NOT_FOUND = 404,
	WKL_STATUS_BAD_METHOD = 405,
	/** The query is sound, and this trace has no answer to it. */
	WKL_STATUS_FAILED = 422,
};

struct wkl_response {
	enum wkl_status status;
	const char *type;
	/** The caller frees it with free(). */
	char *body;
	size_t size;
	/** The ending of a file name, if the browser is to save it. */
	const char *download;
};

/** A page drops a query when its user moves on. One that had to queue is then not worked on. */
struct wkl_asker {
	bool (*has_left)(void *context);
	void *context;
};

/**
 * @p target is what follows "api/", as in "bars?rows=1". @p asker may be NULL. Any number of
 * threads may call it.
 */
struct wkl_response wkl_viewer_answer(struct wkl_viewer *viewer, const char *target,
				      const struct wkl_asker *asker);
struct wkl_response wkl_reply_failure(enum wkl_status status, const char *message);

/**
 * Puts a new graph and its summary in the cache, while other threads answer queries. Call it in
 * `use`, on that thread, once the user has nothing more to wait for.
 */
void wkl_viewer_fill_cache(struct wkl_viewer *viewer);

/** Writes one page that needs no server. */
struct wkl_error *wkl_viewer_write_page(struct wkl_viewer *viewer, struct wkl_output *output);
