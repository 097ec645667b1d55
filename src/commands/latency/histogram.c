#include "base/number.h"
#include "commands/latency/latency.h"

#define BAR_WIDTH 50
/* Bounds of 1, 2 and 5 times each power of ten, from a microsecond to 500,000 seconds. */
#define BUCKETS 37

struct histogram {
	/** Bucket i holds the delays from bounds[i] to below bounds[i + 1]. */
	int64_t bounds[BUCKETS + 1], counts[BUCKETS];
	/** By a delay's number of bits, the first bucket that it can be in. */
	uint8_t first_bucket[64];
};

static void histogram_init(struct histogram *histogram)
{
	*histogram = (struct histogram){ .bounds = { 0, WKL_MICROSECOND } };
	for (size_t i = 2; i < BUCKETS; i++)
		histogram->bounds[i] =
			i % 3 ? histogram->bounds[i - 1] * 2 : histogram->bounds[i - 1] / 2 * 5;
	histogram->bounds[BUCKETS] = INT64_MAX;
	for (size_t bit = 0, bucket = 0; bit < 63; bit++) {
		while (INT64_C(1) << bit >= histogram->bounds[bucket + 1])
			bucket++;
		histogram->first_bucket[bit] = bucket;
	}
}

static void histogram_add(struct histogram *histogram, int64_t delay)
{
	size_t bucket = histogram->first_bucket[63 - __builtin_clzll(delay | 1)];

	// No two bounds are less than twice apart.
	histogram->counts[bucket + (delay >= histogram->bounds[bucket + 1])]++;
}

struct wkl_error *wkl_latency_write_histogram(const struct wkl_latency *latency)
{
	static const struct wkl_column columns[] = {
		{ "from_ns", "Delay from", WKL_COLUMN_DURATION },
		{ "to_ns", "to below", WKL_COLUMN_DURATION },
		{ "count", "Count", WKL_COLUMN_INTEGER },
		{ NULL, "", WKL_COLUMN_TEXT, .left_aligned = true },
	};
	struct wkl_sink *sink = latency->run->sink;
	struct histogram histogram;
	size_t first = BUCKETS, end = 0;
	int64_t most = 0;

	histogram_init(&histogram);
	WKL_FOR_EACH (account, &latency->accounts.threads) {
		if (!account->present)
			continue;
		WKL_FOR_EACH (delay, &account->delays.all.small)
			histogram_add(&histogram, *delay);
		WKL_FOR_EACH (delay, &account->delays.all.large)
			histogram_add(&histogram, *delay);
	}
	for (size_t i = 0; i < BUCKETS; i++) {
		first = histogram.counts[i] ? MIN(first, i) : first;
		end = histogram.counts[i] ? i + 1 : end;
		most = MAX(most, histogram.counts[i]);
	}
	WKL_TRY(WKL_SINK_BEGIN(sink, "histogram", columns));
	for (size_t i = first; i < end; i++) {
		union wkl_cell *row = wkl_sink_row(sink);
		// Rounded up, so that a rare long delay still shows.
		g_autofree char *bar =
			g_strnfill((histogram.counts[i] * BAR_WIDTH + most - 1) / most, '#');

		row[0].integer = histogram.bounds[i];
		row[1].integer = i + 1 < BUCKETS ? histogram.bounds[i + 1] : WKL_ABSENT;
		row[2].integer = histogram.counts[i];
		row[3].text = wkl_sink_text(sink, bar);
	}
	return wkl_sink_end(sink);
}
