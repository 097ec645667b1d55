/**
 * @file
 * Makes a text table fit a terminal, and cuts no cell. Empty and expendable columns go first. Then
 * a last column of text wraps, and those that still do not fit move to a further line of each row.
 */
#pragma once

#include "table/layout.h"

/** For a layout whose columns are fitted. Returns how many it left out. */
size_t wkl_layout_narrow(struct wkl_layout *layout, int width);
/** Wraps the lines that a narrowed layout put in @p page. False if memory ran out. */
bool wkl_layout_wrap(const struct wkl_layout *layout, struct wkl_page *page);
