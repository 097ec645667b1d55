/**
 * @file
 * Lists the packets of each stream, from a walk over their headers.
 *
 * File names prove nothing: a stream may be split over files and rotated chunks, and snapshots may
 * repeat its packets. After a damaged header, the walk looks for the next good one.
 */
#pragma once

#include "base/pool.h"
#include "readers/ctf/recording.h"

/** Fills in each file's packets and damage, and the recording's `packets`. */
struct wkl_error *wkl_ctf_list_packets(struct wkl_ctf_recording *recording, struct wkl_pool *pool);

/** Reads from a stream file, which it opens if it must. Adds WKL_CTF_PADDING zeros. */
struct wkl_error *wkl_ctf_read(const struct wkl_ctf_file *file, uint64_t offset, uint8_t *bytes,
			       size_t size);

bool wkl_ctf_is_same_stream(const struct wkl_ctf_packet *a, const struct wkl_ctf_packet *b);

/** Whether the packet gives the whole value of the clock at its start. */
static inline bool wkl_ctf_sets_clock(const struct wkl_ctf_packet *packet)
{
	return packet->roles.bits[WKL_CTF_TIME] == 64;
}

/** Whether a file starts as a packet usually does. */
bool wkl_ctf_is_stream(const uint8_t *head, size_t size);
