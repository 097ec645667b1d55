#include "analysis/serial.h"

#include "analysis/heuristics.h"

#define BINS 1000

/** Equal parts of the path's window. */
struct bins {
	struct wkl_window window;
	int64_t width;
	/** The CPU time beside the path, or not known. */
	int64_t busy[BINS];
};

static int64_t bin_start(const struct bins *bins, size_t bin)
{
	return MIN(bins->window.from + (int64_t)bin * bins->width, bins->window.to);
}

/* Adds the time from @p start to @p end, times @p sign, to the bins that it lies in. */
static void add_to_bins(struct bins *bins, int64_t start, int64_t end, int sign)
{
	start = MAX(start, bins->window.from) - bins->window.from;
	end = MIN(end, bins->window.to) - bins->window.from;
	for (int64_t bin = start / bins->width; start < end; start = ++bin * bins->width)
		bins->busy[bin] += sign * (MIN(end, (bin + 1) * bins->width) - start);
}

static void measure_busy(struct bins *bins, struct wkl_graph *graph, const struct wkl_path *path)
{
	const struct wkl_cpu_slice *slice;

	for (int cpu = 0; cpu < (int)graph->cpu_count; cpu++) {
		// A CPU with no events at all was idle or offline.
		if (!wkl_graph_slice_before(graph, cpu, INT64_MAX))
			continue;
		// Any other is busy unless it is seen to be idle, which in a loss it is not.
		add_to_bins(bins, path->window.from, path->window.to, 1);
		for (int64_t time = path->window.to;
		     time > path->window.from && (slice = wkl_graph_slice_before(graph, cpu, time));
		     time = slice->start)
			if (slice->thread == WKL_IDLE)
				add_to_bins(bins, slice->start, slice->end, -1);
	}
	WKL_FOR_EACH (segment, &path->segments)
		if (segment->state != WKL_PATH_RUNNABLE && segment->cpu != WKL_NO_ID)
			add_to_bins(bins, segment->start, segment->end, -1);
}

static bool is_serial(const struct bins *bins, size_t bin)
{
	int64_t length = bin_start(bins, bin + 1) - bin_start(bins, bin);

	return length && 100.0 * (double)bins->busy[bin] / (double)length < WKL_SERIAL_PERCENT;
}

/** A thread's time by state in the stretch that begins at `start`. */
struct tally {
	int64_t start, states[WKL_PATH_STATE_COUNT];
};

/* @p next is the first segment that the stretch can reach, and @p tallies are by thread. */
static void name_stretch(struct wkl_serial_stretch *stretch, const struct wkl_path *path,
			 struct tally *tallies, size_t *next)
{
	const struct wkl_segment *segments = path->segments.items;
	struct wkl_window window = stretch->window;
	int64_t most = 0;

	while (segments[*next].end <= window.from)
		++*next;
	for (size_t i = *next; i < path->segments.count && segments[i].start < window.to; i++) {
		struct tally *tally = &tallies[segments[i].thread];
		int64_t *time = &tally->states[segments[i].state];

		if (tally->start != window.from)
			*tally = (struct tally){ .start = window.from };
		if ((*time += wkl_window_overlap(window, segments[i].start, segments[i].end)) >
		    most) {
			most = *time;
			stretch->thread = segments[i].thread;
			stretch->state = segments[i].state;
		}
	}
}

struct wkl_error *wkl_serial_find(struct wkl_serial *serial, struct wkl_graph *graph,
				  const struct wkl_path *path)
{
	struct bins bins = { .window = path->window,
			     .width = (path->window.to - path->window.from + BINS - 1) / BINS };
	g_autofree struct tally *tallies = wkl_try_new0(struct tally, graph->thread_count);
	size_t next = 0;

	WKL_TRY_ALLOC(tallies);
	serial->stretches.count = 0;
	measure_busy(&bins, graph, path);
	for (size_t first = 0, end; first < BINS; first = end + 1) {
		for (end = first; end < BINS && is_serial(&bins, end);)
			end++;
		if (end == first)
			continue;

		struct wkl_serial_stretch stretch = { .window = { .from = bin_start(&bins, first),
								  .to = bin_start(&bins, end) } };

		name_stretch(&stretch, path, tallies, &next);
		WKL_TRY_ALLOC(wkl_array_append(&serial->stretches, stretch));
	}
	return NULL;
}
