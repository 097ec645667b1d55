/**
 * @file
 * Names what people take for a trace, but no reader can read.
 */
#pragma once

#include <stddef.h>

#define WKL_PRINT_ALL_COLUMNS "; give the perf.data, or print it again without -F"
#define WKL_WRAPPED_LINES                                                                      \
	"its long lines were wrapped, as by a mail program or a terminal; get the file as an " \
	"attachment, or join each event's lines"

/**
 * What these bytes are and what to do about it, as a message. NULL if no known sign occurs
 * @p least times in them.
 */
const char *wkl_name_foreign(const char *bytes, size_t size, unsigned least);
