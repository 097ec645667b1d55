/**
 * @file
 * Typed growing arrays whose growth can fail, for anything sized by the input. All zeros is an
 * empty array. Growth moves the items.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define WKL_ARRAY(type)                 \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

/** Returns the grown allocation and updates @p capacity, or returns NULL and changes nothing. */
void *wkl_array_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/** Makes room for @p needed items in all. False if memory ran out. */
#define wkl_array_reserve(array, needed)                                                     \
	({                                                                                   \
		bool fits_ = (needed) <= (array)->capacity;                                  \
		if (G_UNLIKELY(!fits_)) {                                                    \
			void *grown_ =                                                       \
				wkl_array_grow((array)->items, &(array)->capacity, (needed), \
					       sizeof(__typeof__(*(array)->items)));         \
			if (grown_) {                                                        \
				(array)->items = grown_;                                     \
				fits_ = true;                                                \
			}                                                                    \
		}                                                                            \
		fits_;                                                                       \
	})

/** Adds one item, not initialised, and returns it. NULL if memory ran out. */
#define wkl_array_push(array) \
	(wkl_array_reserve(array, (array)->count + 1) ? &(array)->items[(array)->count++] : NULL)

/** Adds a copy of the value. False if memory ran out. */
#define wkl_array_append(array, ...)                     \
	(wkl_array_reserve(array, (array)->count + 1) && \
	 ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))

/** Extends the array with zeroed items until it has @p wanted. False if memory ran out. */
#define wkl_array_extend(array, wanted)                                                           \
	({                                                                                        \
		size_t wanted_ = (wanted);                                                        \
		bool extended_ = wkl_array_reserve(array, wanted_);                               \
		if (extended_ && G_UNLIKELY(wanted_ > (array)->count)) {                          \
			memset((array)->items + (array)->count, 0,                                \
			       (wanted_ - (array)->count) * sizeof(__typeof__(*(array)->items))); \
			(array)->count = wanted_;                                                 \
		}                                                                                 \
		extended_;                                                                        \
	})

/** Replaces the items of @p to with those of @p from. False if memory ran out. */
#define wkl_array_copy(to, from)                                                  \
	({                                                                        \
		bool copied_ = wkl_array_reserve(to, (from)->count);              \
		if (copied_ && ((to)->count = (from)->count))                     \
			memcpy((to)->items, (from)->items,                        \
			       (from)->count * sizeof(__typeof__(*(to)->items))); \
		copied_;                                                          \
	})

#define wkl_array_sort(array, compare)                                                             \
	do {                                                                                       \
		if ((array)->count > 1)                                                            \
			qsort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), \
			      compare);                                                            \
	} while (0)

/** By binary search, how many of @p count items, sorted by @p member, have it below @p key. */
#define wkl_count_before(items, count, member, key)            \
	({                                                     \
		const __auto_type sorted_ = (items);           \
		const __auto_type sought_ = (key);             \
		size_t low_ = 0;                               \
                                                               \
		for (size_t high_ = (count); low_ < high_;) {  \
			size_t middle_ = (low_ + high_) / 2;   \
                                                               \
			if (sorted_[middle_].member < sought_) \
				low_ = middle_ + 1;            \
			else                                   \
				high_ = middle_;               \
		}                                              \
		low_;                                          \
	})

#define wkl_reverse(items, count)                                                          \
	do {                                                                               \
		for (size_t front_ = 0, back_ = (count); front_ + 1 < back_--; front_++) { \
			__auto_type swapped_ = (items)[front_];                            \
                                                                                           \
			(items)[front_] = (items)[back_];                                  \
			(items)[back_] = swapped_;                                         \
		}                                                                          \
	} while (0)

/** Replaces the root of a binary heap of @p size items. @p is_above takes two items' addresses. */
#define wkl_heap_replace_root(heap, size, item, is_above)                                 \
	do {                                                                              \
		const __typeof__(*(heap)) item_ = (item);                                 \
		size_t place_ = 0, size_ = (size);                                        \
                                                                                          \
		for (size_t child_; (child_ = 2 * place_ + 1) < size_; place_ = child_) { \
			child_ += child_ + 1 < size_ &&                                   \
				  is_above(&(heap)[child_ + 1], &(heap)[child_]);         \
			if (!is_above(&(heap)[child_], &item_))                           \
				break;                                                    \
			(heap)[place_] = (heap)[child_];                                  \
		}                                                                         \
		(heap)[place_] = item_;                                                   \
	} while (0)

#define wkl_array_clear(array)                          \
	do {                                            \
		free((array)->items);                   \
		(array)->items = NULL;                  \
		(array)->count = (array)->capacity = 0; \
	} while (0)

/** Loops with @p item pointing at each item in turn. The array must not grow meanwhile. */
#define WKL_FOR_EACH(item, array)                                                               \
	for (__auto_type item = (array)->items; item && item < (array)->items + (array)->count; \
	     item++)

/** -1, 0 or 1, for sorting. */
#define WKL_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/** Defines a function for sorting, from a list such as `WKL_RISING(time) ?: WKL_FALLING(cpu)`. */
#define WKL_DEFINE_ORDER(name, type, order)                  \
	static int name(const void *left, const void *right) \
	{                                                    \
		const type *left_ = left, *right_ = right;   \
		return order;                                \
	}
#define WKL_RISING(member) WKL_COMPARE(left_->member, right_->member)
#define WKL_FALLING(member) WKL_COMPARE(right_->member, left_->member)
#define WKL_ALPHABETICAL(member) strcmp(left_->member, right_->member)
/* These two take a function of an item's address. */
#define WKL_RISING_BY(key) WKL_COMPARE(key(left_), key(right_))
#define WKL_FALLING_BY(key) WKL_COMPARE(key(right_), key(left_))
