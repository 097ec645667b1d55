#include "readers/ftrace/clock.h"

#define INTERPOLATE 1

WKL_DEFINE_ORDER(compare_shifts, struct wkl_dat_shift, WKL_RISING(time))

static struct wkl_error *read_samples(struct wkl_dat_shifts *cpu, struct wkl_cursor *option)
{
	uint32_t count = wkl_cursor_u32(option);
	struct wkl_cursor times = wkl_cursor_split(option, count * sizeof(uint64_t));
	struct wkl_cursor offsets = wkl_cursor_split(option, count * sizeof(uint64_t));
	struct wkl_cursor scales = wkl_cursor_split(option, count * sizeof(uint64_t));

	WKL_TRY_ALLOC(wkl_array_extend(&cpu->samples, option->overrun ? 0 : count));
	WKL_FOR_EACH (sample, &cpu->samples) {
		sample->time = wkl_cursor_u64(&times);
		sample->offset = wkl_cursor_u64(&offsets);
		sample->scale = wkl_cursor_u64(&scales);
	}
	return NULL;
}

struct wkl_error *wkl_dat_clock_read_shifts(struct wkl_dat_clock *clock, struct wkl_cursor *option)
{
	wkl_dat_clock_clear(clock);
	wkl_cursor_u64(option); // the host's trace id
	clock->interpolate = wkl_cursor_u32(option) & INTERPOLATE;
	for (uint32_t left = wkl_cursor_u32(option); left && !option->overrun; left--) {
		WKL_TRY_ALLOC(wkl_array_extend(&clock->cpus, clock->cpus.count + 1));
		WKL_TRY(read_samples(&clock->cpus.items[clock->cpus.count - 1], option));
	}

	bool has_fractions = wkl_cursor_left(option);

	WKL_FOR_EACH (cpu, &clock->cpus) {
		WKL_FOR_EACH (sample, &cpu->samples)
			sample->fraction_bits = has_fractions ? wkl_cursor_u64(option) % 64 : 0;
		wkl_array_sort(&cpu->samples, compare_shifts);
	}
	return NULL;
}

void wkl_dat_clock_clear(struct wkl_dat_clock *clock)
{
	WKL_FOR_EACH (cpu, &clock->cpus)
		wkl_array_clear(&cpu->samples);
	wkl_array_clear(&clock->cpus);
}

static uint64_t shift_to_host(const struct wkl_dat_shifts *cpu, bool interpolate, uint64_t raw)
{
	const struct wkl_dat_shift *from = cpu->samples.items;

	if (cpu->samples.count < 2)
		return raw + (cpu->samples.count ? from->offset : 0);

	// The pair of samples around the time, or the nearest pair.
	for (size_t pairs = cpu->samples.count - 1; pairs > 1; pairs -= pairs / 2)
		if (from[pairs / 2].time <= (int64_t)raw)
			from += pairs / 2;

	__int128 span = (__int128)from[1].time - from->time;
	int64_t elapsed = raw - from->time, drift = (uint64_t)from[1].offset - from->offset;
	uint64_t offset = from->offset;

	if (interpolate && span)
		offset += ((__int128)elapsed * drift + span / 2) / span;
	return ((unsigned __int128)raw * from->scale >> from->fraction_bits) + offset;
}

uint64_t wkl_dat_clock_convert(const struct wkl_dat_clock *clock, uint32_t cpu, uint64_t raw)
{
	if (cpu < clock->cpus.count)
		raw = shift_to_host(&clock->cpus.items[cpu], clock->interpolate, raw);
	if (clock->tick_multiplier)
		raw = (unsigned __int128)raw * clock->tick_multiplier >> clock->tick_shift % 64;
	return raw;
}
