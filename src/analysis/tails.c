#include "analysis/tails.h"

#include "base/durations.h"
#include "base/map.h"
#include "base/number.h"

/* With fewer, p99 is just the slowest request. */
#define FEWEST_REQUESTS 100
/*
 * In the lab, healthy servers on a busy machine have a p99 of up to 7 times their median. A tail
 * within a few time slices is the scheduler's everyday work.
 */
#define HEAVY_FACTOR 10
#define LEAST_EXCESS (10 * WKL_MILLISECOND)
/* A stall holds up few requests if clients wait for their replies: the same test, at p99.9. */
#define RARER 10

struct port {
	uint32_t name;
	struct wkl_durations durations;
};

struct ports {
	WKL_ARRAY(struct port) list;
	struct wkl_map places;
};

static void ports_clear(struct ports *ports)
{
	WKL_FOR_EACH (port, &ports->list)
		wkl_durations_clear(&port->durations);
	wkl_array_clear(&ports->list);
	wkl_map_clear(&ports->places);
}

WKL_DEFINE_ORDER(compare_tails, struct wkl_tail, WKL_FALLING(high) ?: WKL_RISING(name))

static bool is_heavy(const struct wkl_tail *tail, size_t count)
{
	int64_t scale = tail->is_rare ? RARER : 1;

	return count / scale >= FEWEST_REQUESTS &&
	       tail->high / (HEAVY_FACTOR * scale) >= tail->median &&
	       tail->high - tail->median >= LEAST_EXCESS;
}

struct wkl_error *wkl_tails_find(struct wkl_tails *tails, const struct wkl_spans *spans)
{
	WKL_AUTO_CLEAR(ports) struct ports ports = { 0 };

	WKL_FOR_EACH (span, &spans->list) {
		if (!span->is_request)
			continue;

		struct port *port = wkl_find_or_append(&ports.list, &ports.places, span->name,
						       (struct port){ .name = span->name });

		WKL_TRY_ALLOC(port && wkl_durations_add(&port->durations, wkl_span_duration(span)));
	}
	WKL_FOR_EACH (port, &ports.list) {
		size_t count = wkl_durations_count(&port->durations);
		struct wkl_tail tail = {
			.name = port->name,
			.median = wkl_durations_percentile(&port->durations, 50),
			.high = wkl_durations_percentile(&port->durations, 99),
			.longest = wkl_durations_select(&port->durations, count - 1),
		};

		if ((tail.is_rare = !is_heavy(&tail, count)))
			tail.high = wkl_durations_select(
				&port->durations, count - 1 - count / FEWEST_REQUESTS / RARER);
		if (is_heavy(&tail, count))
			WKL_TRY_ALLOC(wkl_array_append(&tails->list, tail));
	}
	wkl_array_sort(&tails->list, compare_tails);
	return NULL;
}

void wkl_tails_clear(struct wkl_tails *tails)
{
	wkl_array_clear(&tails->list);
}
