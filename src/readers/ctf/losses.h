/**
 * @file
 * What the packets' counters, numbers and faults say is missing.
 */
#pragma once

#include "readers/ctf/recording.h"

/** Adds the source's losses, once the packets have been scanned. */
struct wkl_error *wkl_ctf_find_losses(struct wkl_ctf_recording *recording);
