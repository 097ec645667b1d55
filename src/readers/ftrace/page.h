/**
 * @file
 * Walks one page of the kernel's ring buffer: a time, a length, then records that each start with
 * a 5-bit kind and a 27-bit step in time.
 */
#pragma once

#include "event/source.h"

/* Every tracepoint's record starts with these. */
#define WKL_DAT_TYPE_OFFSET 0
#define WKL_DAT_FLAGS_OFFSET 2
#define WKL_DAT_PID_OFFSET 4
#define WKL_DAT_COMMON_SIZE 8

struct wkl_dat_page {
	const uint8_t *next, *end;
	/** Of the latest record, uncorrected. */
	uint64_t time;
	/** How many events were lost before this page: 0, a count or WKL_UNKNOWN_COUNT. */
	int64_t missed;
	/** Set by the end of the walk if some of the page made no sense, or is not there. */
	bool damaged;
};

/** @p size is less than @p page_size where the file ends inside the page. */
WKL_HOT struct wkl_dat_page wkl_dat_page_open(const uint8_t *bytes, size_t size, size_t page_size,
					      uint32_t long_size, bool swap)
{
	const uint32_t length_mask = (1U << 27) - 1, missed_stored = 1U << 30, missed = 1U << 31;
	size_t header_size = sizeof(uint64_t) + long_size;
	struct wkl_dat_page page = { .next = bytes, .end = bytes, .damaged = true };

	size = MIN(size, page_size);
	if (size < header_size)
		return page;

	uint32_t commit = wkl_load_integer(bytes + sizeof(uint64_t), long_size, false, swap);
	size_t used = header_size + (commit & length_mask);

	if (used > page_size)
		return page;
	page.time = wkl_load_u64(bytes, swap);
	page.next = bytes + header_size;
	page.end = bytes + MIN(used, size);
	page.damaged = used > size;
	if (commit & missed) {
		bool stored = (commit & missed_stored) && used + long_size <= size;

		page.missed = stored ? wkl_load_integer(bytes + used, long_size, false, swap) : 0;
		page.missed = page.missed ?: WKL_UNKNOWN_COUNT;
	}
	return page;
}

/** Steps to the next event, whose payload has at least the common fields. False at the end. */
WKL_HOT bool wkl_dat_page_next(struct wkl_dat_page *page, bool swap, struct wkl_bytes *payload)
{
	enum {
		LONG_EVENT = 0,
		PADDING = 29,
		TIME_EXTEND = 30,
		KIND_BITS = 5,
		STEP_BITS = 27,
		ABSOLUTE_BITS = 59,
	};
	bool big_endian = swap != WKL_HOST_IS_BIG_ENDIAN;

	while (page->end - page->next >= 4) {
		const uint8_t *body = page->next + 4;
		size_t left = page->end - body;
		uint32_t header = wkl_load_u32(page->next, swap);
		uint32_t kind = big_endian ? header >> STEP_BITS : header & ((1 << KIND_BITS) - 1);
		uint32_t step = big_endian ? header & ((1 << STEP_BITS) - 1) : header >> KIND_BITS;
		uint64_t size = kind * 4;

		wkl_prefetch_ahead(body);
		if (G_UNLIKELY(kind == LONG_EVENT || kind >= PADDING)) {
			if (kind == PADDING && !step)
				return false;
			if (left < 4)
				break;

			uint64_t word = wkl_load_u32(body, swap);

			if (kind > PADDING) {
				if (kind != TIME_EXTEND)
					page->time &= UINT64_MAX << ABSOLUTE_BITS;
				page->time += (word << STEP_BITS) + step;
				page->next = body + 4;
				continue;
			}
			// The word is a length that counts itself.
			if (word < 4)
				break;
			size = (word - 4 + 3) & ~(uint64_t)3;
			body += 4;
			left -= 4;
			if (kind == PADDING && size <= left) {
				page->time += step;
				page->next = body + size;
				continue;
			}
		}
		if (G_UNLIKELY(size > left || size < WKL_DAT_COMMON_SIZE))
			break;
		page->time += step;
		page->next = body + size;
		*payload = (struct wkl_bytes){ body, size };
		return true;
	}
	page->damaged |= page->next != page->end;
	return false;
}
