/**
 * @file
 * A stable sort for items that come as a few runs, each in order: it merges those in pairs.
 */
#pragma once

#include "base/array.h"

/**
 * Defines `bool name(type *items, size_t count)`, which is false if memory ran out.
 * @p is_before takes two items' addresses.
 */
#define WKL_DEFINE_RUN_SORT(name, type, is_before)                                                 \
	static void name##_merge(const type *left, const type *middle, const type *end, type *out) \
	{                                                                                          \
		const type *right = middle;                                                        \
                                                                                                   \
		/* Without branches, since which comes first cannot be predicted. */               \
		while (left < middle && right < end) {                                             \
			bool from_right = is_before(right, left);                                  \
                                                                                                   \
			*out++ = *(from_right ? right : left);                                     \
			right += from_right;                                                       \
			left += !from_right;                                                       \
		}                                                                                  \
		memcpy(out, left, (middle - left) * sizeof(*out));                                 \
		memcpy(out + (middle - left), right, (end - right) * sizeof(*out));                \
	}                                                                                          \
                                                                                                   \
	static bool name(type *items, size_t count)                                                \
	{                                                                                          \
		size_t runs = 1;                                                                   \
                                                                                                   \
		for (size_t i = 1; i < count; i++)                                                 \
			runs += is_before(&items[i], &items[i - 1]);                               \
		if (runs == 1)                                                                     \
			return true;                                                               \
                                                                                                   \
		g_autofree size_t *starts = wkl_try_new(size_t, runs + 2);                         \
		g_autofree type *spare = wkl_try_new(type, count);                                 \
		type *from = items, *to = spare;                                                   \
                                                                                                   \
		if (!starts || !spare)                                                             \
			return false;                                                              \
		starts[0] = 0;                                                                     \
		for (size_t i = 1, run = 1; i < count; i++) {                                      \
			starts[run] = i;                                                           \
			run += is_before(&items[i], &items[i - 1]);                                \
		}                                                                                  \
		for (; runs > 1; runs = (runs + 1) / 2) {                                          \
			type *merged = to;                                                         \
                                                                                                   \
			starts[runs] = starts[runs + 1] = count;                                   \
			for (size_t i = 0; i < runs; i += 2) {                                     \
				name##_merge(from + starts[i], from + starts[i + 1],               \
					     from + starts[i + 2], to + starts[i]);                \
				starts[i / 2] = starts[i];                                         \
			}                                                                          \
			to = from;                                                                 \
			from = merged;                                                             \
		}                                                                                  \
		if (from != items)                                                                 \
			memcpy(items, from, count * sizeof(*items));                               \
		return true;                                                                       \
	}
