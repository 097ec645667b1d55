/**
 * @file
 * Spreads the model's part of a pass over several cores. Replicas take the stretches in turn, as
 * kernel/replica.h tells, so the observers get just what one model would have given them.
 */
#pragma once

#include "trace/handover.h"
#include "trace/trace.h"

/** Whether the model, its observers and the number of cores allow it. */
bool wkl_pass_can_be_shared(const struct wkl_trace *trace, const struct wkl_model *model,
			    const struct wkl_handover *handover);
/** Brings the model up to the last event. */
struct wkl_error *wkl_pass_share(struct wkl_trace *trace, struct wkl_model *model,
				 struct wkl_handover *handover);
