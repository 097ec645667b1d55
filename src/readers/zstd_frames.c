#include "readers/zstd_frames.h"

#include "base/array.h"

#include <pthread.h>
#include <zstd.h>

struct wkl_zstd_contexts {
	pthread_mutex_t lock;
	WKL_ARRAY(ZSTD_DCtx *) idle;
};

struct wkl_zstd_contexts *wkl_zstd_contexts_new(void)
{
	struct wkl_zstd_contexts *contexts = g_new0(struct wkl_zstd_contexts, 1);

	pthread_mutex_init(&contexts->lock, NULL);
	return contexts;
}

void wkl_zstd_contexts_free(struct wkl_zstd_contexts *contexts)
{
	WKL_FOR_EACH (context, &contexts->idle)
		ZSTD_freeDCtx(*context);
	wkl_array_clear(&contexts->idle);
	pthread_mutex_destroy(&contexts->lock);
	g_free(contexts);
}

struct wkl_error *wkl_zstd_unpack_frame(struct wkl_zstd_contexts *contexts, const void *frame,
					size_t frame_size, void *content, size_t room, size_t *size)
{
	pthread_mutex_lock(&contexts->lock);

	ZSTD_DCtx *context =
		contexts->idle.count ? contexts->idle.items[--contexts->idle.count] : NULL;

	pthread_mutex_unlock(&contexts->lock);
	WKL_TRY_ALLOC(context = context ?: ZSTD_createDCtx());
	*size = ZSTD_decompressDCtx(context, content, room, frame, frame_size);
	if (ZSTD_isError(*size))
		*size = SIZE_MAX;
	pthread_mutex_lock(&contexts->lock);
	if (!wkl_array_append(&contexts->idle, context))
		ZSTD_freeDCtx(context);
	pthread_mutex_unlock(&contexts->lock);
	return NULL;
}
