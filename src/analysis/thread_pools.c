#include "analysis/thread_pools.h"

#include "base/map.h"

static const struct wkl_text *pattern_of(struct wkl_texts *patterns, const struct wkl_text *name)
{
	size_t end = name->length;

	while (end && !g_ascii_isdigit(name->bytes[end - 1]))
		end--;

	size_t start = end;

	while (start && g_ascii_isdigit(name->bytes[start - 1]))
		start--;
	if (!start)
		return wkl_texts_intern(patterns, name->bytes, SIZE_MAX);

	g_autofree char *pattern =
		g_strdup_printf("%.*s*%s", (int)start, name->bytes, name->bytes + end);

	return wkl_texts_intern(patterns, pattern, SIZE_MAX);
}

struct wkl_error *wkl_thread_pools_find(struct wkl_graph *graph, struct wkl_thread_pools *pools)
{
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map by_name = { 0 };
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map by_pattern = { 0 };

	WKL_TRY_ALLOC(wkl_array_extend(&pools->of, graph->thread_count));
	for (uint32_t i = 0; i < graph->thread_count; i++) {
		const struct wkl_graph_thread *thread = &graph->threads[i];
		const struct wkl_text *name = i ? wkl_graph_text(graph, thread->name) : NULL,
				      *pattern = NULL;
		uint64_t host = (uint64_t)thread->host << 32;
		uint32_t place = name ? wkl_map_get(&by_name, host | thread->name) : 0;

		if (name && !place) {
			WKL_TRY_ALLOC(pattern = pattern_of(&pools->patterns, name));
			place = wkl_map_get(&by_pattern, host | pattern->index);
		}
		if (!place) {
			WKL_TRY_ALLOC(wkl_array_append(
				&pools->list,
				(struct wkl_thread_pool){ .first = i, .pattern = pattern }));
			place = pools->list.count;
		}
		WKL_TRY_ALLOC(!pattern || (wkl_map_put(&by_name, host | thread->name, place) &&
					   wkl_map_put(&by_pattern, host | pattern->index, place)));

		struct wkl_thread_pool *pool = &pools->list.items[place - 1];

		pools->of.items[i] = place - 1;
		pool->size++;
		pool->names_differ |= thread->name != graph->threads[pool->first].name;
	}
	return NULL;
}

void wkl_thread_pools_clear(struct wkl_thread_pools *pools)
{
	wkl_array_clear(&pools->list);
	wkl_array_clear(&pools->of);
	wkl_texts_clear(&pools->patterns);
}
