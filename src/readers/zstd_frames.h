/**
 * @file
 * Unpacks whole zstd frames on any thread. It keeps zstd's contexts for the next frame: making one
 * asks the CPU for its features, which in a virtual machine takes as long as unpacking 100 kB.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

#include <stdint.h>

struct wkl_zstd_contexts *wkl_zstd_contexts_new(void);
void wkl_zstd_contexts_free(struct wkl_zstd_contexts *contexts);
WKL_DEFINE_AUTO(wkl_zstd_contexts)

/** Sets @p size to that of the content; to SIZE_MAX if it is damaged or exceeds @p room. */
struct wkl_error *wkl_zstd_unpack_frame(struct wkl_zstd_contexts *contexts, const void *frame,
					size_t frame_size, void *content, size_t room,
					size_t *size);
