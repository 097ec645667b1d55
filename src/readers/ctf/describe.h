/**
 * @file
 * How single CTF values are shown.
 */
#pragma once

#include "readers/ctf/layout.h"

/** An integer with labels becomes a record of its `value` and, if any applies, its `label`. */
void wkl_ctf_describe_number(struct wkl_values *values, const struct wkl_ctf_node *node,
			     uint64_t value);
void wkl_ctf_describe_bytes(struct wkl_values *values, const struct wkl_ctf_node *node,
			    const uint8_t *bytes, size_t size);
