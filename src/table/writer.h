/**
 * @file
 * The sink that writes tables as text, CSV or JSON. Batches of rows are formatted on the pool and
 * written in order, so the bytes are the same for any number of threads.
 */
#pragma once

#include "base/output.h"
#include "base/pool.h"
#include "table/table.h"

enum wkl_format {
	WKL_FORMAT_TEXT,
	WKL_FORMAT_CSV,
	WKL_FORMAT_JSON,
	/** task-analyzer's files: the titles and numbers of the text form, separated by `;`. */
	WKL_FORMAT_SEMICOLONS,
};

/** Borrows @p output and @p pool. Text fits the output, if that is a terminal. */
struct wkl_sink *wkl_writer_new(struct wkl_output *output, struct wkl_pool *pool,
				enum wkl_format format, bool colour);
