/**
 * @file
 * Breaks lines between words, for a terminal. A number stays with its unit and a name with its id.
 * A command to paste, which runs from ": wakeline " to the end of the line, stays whole, as does a
 * word that is longer than the terminal.
 */
#pragma once

#include <glib.h>

/** Further lines start under the text that follows an indent, a label, "- " or "1. ". */
#define WKL_HANG_UNDER_TEXT (-1)

/**
 * Appends @p line, which is escaped already and may hold colours, and a newline. Further lines are
 * indented by @p hang. A @p width of 0 is no limit.
 */
void wkl_wrap(GString *out, const char *line, int width, int hang);
