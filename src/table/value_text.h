/**
 * @file
 * Writes a list of named values, as `name=value` or as the members of a JSON object.
 */
#pragma once

#include "base/values.h"
#include "table/escape.h"

/** The most room that wkl_put_values() needs. */
size_t wkl_values_text_bound(const struct wkl_value *values);
/** JSON if @p language is. Returns the end of what it wrote. */
char *wkl_put_values(char *out, const struct wkl_value *values, enum wkl_escape language);
