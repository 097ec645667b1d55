/**
 * @file
 * From the cycles of a stream's clock to the recording's time.
 */
#pragma once

#include "readers/ctf/recording.h"

/**
 * Gives every stream its frequency and offset, and the source its clock's facts. Each tracer
 * measures the offset for itself, so traces that share a clock all take the main trace's.
 */
void wkl_ctf_align_clocks(struct wkl_ctf_recording *recording);

/** The UUID of the clock of the layout's first stream, or NULL. LTTng's is the boot id. */
const char *wkl_ctf_clock_uuid(const struct wkl_ctf_layout *layout);

/** @p cycles must be at most the stream's `max_cycles`. */
WKL_HOT int64_t wkl_ctf_time(const struct wkl_ctf_stream *stream, uint64_t cycles)
{
	if (G_UNLIKELY(stream->frequency != WKL_CTF_NANOSECONDS))
		cycles = (unsigned __int128)cycles * WKL_CTF_NANOSECONDS / stream->frequency;
	return stream->offset + (int64_t)cycles;
}

/** The clock after a timestamp that gives only the bits of @p mask, and may have wrapped once. */
WKL_HOT uint64_t wkl_ctf_advance_clock(uint64_t cycles, uint64_t timestamp, uint64_t mask)
{
	return cycles + ((timestamp - cycles) & mask);
}
