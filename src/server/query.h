/**
 * @file
 * The parameters of one query, parsed and bounded. It knows no socket. The first mistake sticks, so
 * a caller takes every parameter and checks once.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

#define WKL_MAX_QUERY_LENGTH 16384
#define WKL_MAX_WIDTH 8192
#define WKL_MAX_QUERY_ROWS 512

/** All zeros has no parameters. */
struct wkl_query {
	/** Those that have not been taken yet, and the values of those that have. */
	GHashTable *parameters;
	GPtrArray *taken;
	struct wkl_error *error;
};

/** @p text is what follows the `?`. */
void wkl_query_parse(struct wkl_query *query, const char *text);
void wkl_query_clear(struct wkl_query *query);
/** Hands over any mistake. A parameter that nobody took is one. */
struct wkl_error *wkl_query_check(struct wkl_query *query);

bool wkl_query_has(const struct wkl_query *query, const char *key);
/** NULL if it is absent. It lasts as long as the query. */
const char *wkl_query_text(struct wkl_query *query, const char *key);
/** It must be there. After a mistake it is @p least. */
int64_t wkl_query_integer(struct wkl_query *query, const char *key, int64_t least, int64_t most);
/** Since the start of the trace. It may lie outside, but no sum of two overflows. */
int64_t wkl_query_time(struct wkl_query *query, const char *key);
bool wkl_query_flag(struct wkl_query *query, const char *key);
/** The place among @p choices, which `|` separates; -1 if it is absent. */
int wkl_query_choice(struct wkl_query *query, const char *key, const char *choices);

struct wkl_ids {
	uint32_t items[WKL_MAX_QUERY_ROWS];
	size_t count;
};

/** A list of numbers below @p bound. An absent one is empty. */
void wkl_query_ids(struct wkl_query *query, const char *key, size_t bound, struct wkl_ids *ids);

struct wkl_view {
	int64_t from, to;
	/** 0 asks for every item as it is. */
	int64_t width;
};

/** `from` and `to`, which must be later; the width is 0. */
struct wkl_view wkl_query_stretch(struct wkl_query *query);
/** Those and `width`. */
struct wkl_view wkl_query_view(struct wkl_query *query);

/** The time that one pixel stands for; 0 if the view has no width. */
static inline int64_t wkl_view_pixel(struct wkl_view view)
{
	return view.width ? (view.to - view.from + view.width - 1) / view.width : 0;
}

/** The end of the cell that holds @p time. Cells count from 0, so they stay put during a pan. */
static inline int64_t wkl_cell_end(int64_t time, int64_t cell)
{
	return cell ? time - time % cell + cell : time;
}
