/**
 * @file
 * Steps through text, an event at a time.
 *
 * Most events are one line. A newline in a thread's name breaks a line in its first column or in
 * its payload, and a stack follows its event; the scanner joins these, in place.
 */
#pragma once

#include "base/file.h"
#include "event/source.h"
#include "readers/text/line.h"

struct wkl_scanner {
	enum wkl_dialect dialect;
	GHashTable *grammars;
	struct wkl_columns columns;
	const char *start, *next, *end;
	/** The line being returned, and the one after it. */
	struct wkl_line lines[2];
	unsigned ahead;
	/** The text starts the file. */
	bool at_top;
	/** Counted from 0: the first line of what was returned last, and the line ahead. */
	uint64_t line_number, ahead_number;
	/** Where the text of what was returned last starts. */
	const char *item_start;
	char joined_comm[2 * WKL_LINE_MARGIN];
};

/** Loads a part of @p file, between margins, into `buffer->bytes`, and starts there. */
struct wkl_error *wkl_scanner_load(struct wkl_scanner *scanner, const struct wkl_file *file,
				   uint64_t offset, size_t size, struct wkl_event_buffer *buffer);

/** The next event, or the next other line that is not blank. NULL at the end. */
const struct wkl_line *wkl_scanner_next(struct wkl_scanner *scanner);

/** Reads a line of a call chain and steps @p text to the next. False if it has no address. */
bool wkl_frame_read(const char **text, uint64_t *address);
