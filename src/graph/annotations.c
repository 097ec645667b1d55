#include "graph/annotations.h"

#include "graph/store.h"

#define STRING_BLOCK_SIZE 4096

struct wkl_annotations *wkl_annotations_new(void)
{
	WKL_AUTO(wkl_annotations)
	struct wkl_annotations *annotations = g_new0(struct wkl_annotations, 1);

	annotations->strings = g_string_chunk_new(STRING_BLOCK_SIZE);
	return wkl_annotations_add_module(annotations, (struct wkl_module){ WKL_MODULE_UNKNOWN }) &&
			       wkl_annotations_end_stack(annotations)
		       ? g_steal_pointer(&annotations)
		       : NULL;
}

void wkl_annotations_free(struct wkl_annotations *annotations)
{
	wkl_array_clear(&annotations->rates);
	wkl_array_clear(&annotations->modules);
	wkl_array_clear(&annotations->frames);
	wkl_array_clear(&annotations->stack_frames);
	wkl_array_clear(&annotations->stack_ends);
	g_string_chunk_free(annotations->strings);
	g_free(annotations);
}

bool wkl_annotations_add_module(struct wkl_annotations *annotations, struct wkl_module module)
{
	const char **strings[] = WKL_MODULE_STRINGS(&module);

	for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
		*strings[i] = g_string_chunk_insert_const(annotations->strings, *strings[i] ?: "");
	// A graph outlasts its trace.
	module.carried = NULL;
	return wkl_array_append(&annotations->modules, module);
}

bool wkl_annotations_end_stack(struct wkl_annotations *annotations)
{
	return annotations->stack_frames.count < UINT32_MAX &&
	       wkl_array_append(&annotations->stack_ends, annotations->stack_frames.count);
}

const struct wkl_annotations *wkl_graph_annotations(const struct wkl_graph *graph)
{
	return wkl_store_of(graph)->parts[WKL_TIMELINE_PART].annotations;
}
