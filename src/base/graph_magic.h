/**
 * @file
 * How a saved graph begins. The readers of traces know it too, to say what such a file is.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#define WKL_GRAPH_MAGIC "\x89WKLGR\r\n"
#define WKL_GRAPH_MAGIC_SIZE 8

static inline bool wkl_has_graph_magic(const void *head, size_t size)
{
	return size >= WKL_GRAPH_MAGIC_SIZE && !memcmp(head, WKL_GRAPH_MAGIC, WKL_GRAPH_MAGIC_SIZE);
}
