/**
 * @file
 * Splits a payload that no pattern knows into `key=value` pairs. A value runs to the next key, so
 * it may hold spaces and `=`. What comes before the first key is given the key `text`.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WKL_TEXT_KEY "text"

struct wkl_pairs {
	const char *next, *end;
	/** A system call's arguments: `key: value` counts too, with a hexadecimal value. */
	bool are_arguments;
};

struct wkl_pair {
	const char *key, *value;
	size_t key_size, value_size;
	/** Set if the value is a number, perhaps with a unit in brackets. */
	bool is_integer, is_negative, is_hex;
	uint64_t integer;
};

/** False at the end. */
bool wkl_pairs_next(struct wkl_pairs *pairs, struct wkl_pair *pair);
