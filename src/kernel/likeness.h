/**
 * @file
 * Copies and compares all state that bears on what a model does next, for one that can be
 * replicated. That leaves out idle time, the counts, and what only the audit reads.
 */
#pragma once

#include "kernel/model.h"

/** An empty one to copy @p model into. NULL if memory ran out. */
struct wkl_model *wkl_model_new_like(const struct wkl_model *model);
/** The texts that both already have stay where they are. False if memory ran out. */
bool wkl_model_copy(struct wkl_model *to, const struct wkl_model *from);
/** For two that agreed before, and have since touched only these @p threads. */
bool wkl_models_agree(struct wkl_model *one, const struct wkl_model *other, const uint32_t *threads,
		      size_t count);
