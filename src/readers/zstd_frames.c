#include "readers/zstd_frames.h"

#include "base/spares.h"

#include <zstd.h>

struct wkl_zstd_contexts {
	struct wkl_spares spares;
};

struct wkl_zstd_contexts *wkl_zstd_contexts_new(void)
{
	struct wkl_zstd_contexts *contexts = g_new(struct wkl_zstd_contexts, 1);

	contexts->spares = wkl_no_spares();
	return contexts;
}

void wkl_zstd_contexts_free(struct wkl_zstd_contexts *contexts)
{
	for (ZSTD_DCtx *context; (context = wkl_spares_take(&contexts->spares));)
		ZSTD_freeDCtx(context);
	wkl_spares_clear(&contexts->spares);
	g_free(contexts);
}

struct wkl_error *wkl_zstd_unpack_frame(struct wkl_zstd_contexts *contexts, const void *frame,
					size_t frame_size, void *content, size_t room, size_t *size)
{
	ZSTD_DCtx *context = wkl_spares_take(&contexts->spares) ?: ZSTD_createDCtx();

	WKL_TRY_ALLOC(context);
	*size = ZSTD_decompressDCtx(context, content, room, frame, frame_size);
	if (ZSTD_isError(*size))
		*size = SIZE_MAX;
	wkl_spares_give(&contexts->spares, context);
	return NULL;
}
