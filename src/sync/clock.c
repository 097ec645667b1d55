#include "sync/clock.h"

struct wkl_clock_map wkl_clock_map_invert(struct wkl_clock_map map)
{
	__int128 drift = -(__int128)map.drift * WKL_DRIFT_ONE / (WKL_DRIFT_ONE + map.drift);

	return (struct wkl_clock_map){ map.to, map.from, (int64_t)drift };
}

struct wkl_clock_map wkl_clock_map_chain(struct wkl_clock_map first, struct wkl_clock_map second)
{
	int64_t drift = first.drift + second.drift +
			(int64_t)((__int128)first.drift * second.drift >> WKL_DRIFT_BITS);

	return (struct wkl_clock_map){ first.from, wkl_clock_map_time(&second, first.to),
				       CLAMP(drift, -WKL_DRIFT_ONE / 2, WKL_DRIFT_ONE) };
}
