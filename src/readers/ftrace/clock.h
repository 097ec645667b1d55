/**
 * @file
 * The corrections that a trace.dat asks for, in trace-cmd's order: from a guest's clock to its
 * host's, from ticks to nanoseconds, then a fixed offset.
 */
#pragma once

#include "base/error.h"
#include "event/event.h"

struct wkl_dat_shift {
	int64_t time, offset;
	uint64_t scale, fraction_bits;
};

/** One CPU's samples of the host's clock, by time. */
struct wkl_dat_shifts {
	WKL_ARRAY(struct wkl_dat_shift) samples;
};

/** All zeros corrects nothing. */
struct wkl_dat_clock {
	WKL_ARRAY(struct wkl_dat_shifts) cpus;
	bool interpolate;
	uint32_t tick_multiplier, tick_shift;
	/** Modulo 2^64, since it may be negative. */
	uint64_t offset;
};

/** Reads the time-shift option. It leaves an overrun for the caller to find in the cursor. */
struct wkl_error *wkl_dat_clock_read_shifts(struct wkl_dat_clock *clock, struct wkl_cursor *option);
void wkl_dat_clock_clear(struct wkl_dat_clock *clock);

uint64_t wkl_dat_clock_convert(const struct wkl_dat_clock *clock, uint32_t cpu, uint64_t raw);

/** False if the time is too far from zero to be real. */
WKL_HOT bool wkl_dat_clock_correct(const struct wkl_dat_clock *clock, uint32_t cpu, uint64_t raw,
				   int64_t *time)
{
	if (G_UNLIKELY(clock->cpus.count || clock->tick_multiplier))
		raw = wkl_dat_clock_convert(clock, cpu, raw);
	*time = (int64_t)(raw + clock->offset);
	return *time >= -WKL_MAX_TIME && *time <= WKL_MAX_TIME;
}
