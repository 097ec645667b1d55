/* The bars of a row at a pixel width: what is narrower than a pixel merges with its neighbours. */

#include "server/answers.h"

#define EXACT (-1)
/* A hidden delay is marked if it is among the longest few, and either this long or this many times
 * as long as is usual for a pixel of its row. */
#define NOTABLE_DELAY WKL_MILLISECOND
#define NOTABLE_FACTOR 4
#define PIXELS_PER_MARK 100
#define LEAST_MARKS 4

struct bar {
	int64_t start, end, value, busy;
};

struct painter {
	struct wkl_series_walk walk;
	enum wkl_series_kind kind;
	struct wkl_json *json;
	int64_t pixel;
	/** What starts in the current pixel, which ends at `cell_end`; and its last item. */
	struct wkl_digest cell;
	int64_t cell_end;
	struct wkl_item last;
	/** A merged bar that may yet grow; it is empty if it ends at 0. */
	struct bar held;
	/** The longest delay of each merged pixel that shows another state. */
	WKL_ARRAY(struct wkl_item) delays;
};

static void write_held(struct painter *painter)
{
	const struct bar *held = &painter->held;

	if (held->end)
		WKL_JSON_INTEGERS(painter->json, held->start, held->end, held->value, held->busy);
	painter->held.end = 0;
}

static void write_exact(struct painter *painter, const struct wkl_item *item)
{
	int64_t value = painter->kind == WKL_SERIES_CPU ? (int64_t)item->value - 1 : item->value;

	if (painter->kind == WKL_SERIES_THREAD)
		value = wkl_item_state(painter->kind, item);
	write_held(painter);
	WKL_JSON_INTEGERS(painter->json, item->start, item->end, value, EXACT);
}

static int64_t merged_value(enum wkl_series_kind kind, const struct wkl_digest *cell)
{
	unsigned most = 0;

	for (unsigned state = 1; state < WKL_STATE_COUNT; state++)
		most = cell->time[state] > cell->time[most] ? state : most;
	if (kind == WKL_SERIES_THREAD)
		return most;
	if (kind == WKL_SERIES_PLAIN)
		return cell->longest.value;
	if (most == WKL_STATE_UNKNOWN)
		return -1;
	return cell->time[WKL_STATE_RUNNING] ? cell->longest.value - 1 : WKL_IDLE;
}

static void hold_merged(struct painter *painter)
{
	const struct wkl_digest *cell = &painter->cell;
	double share = (double)cell->time[WKL_STATE_RUNNING] / (double)(cell->end - cell->start);
	struct bar bar = { .start = cell->start,
			   .end = cell->end,
			   .value = merged_value(painter->kind, cell),
			   .busy = wkl_busy_percentage(share) };
	struct bar *held = &painter->held;

	if (painter->kind == WKL_SERIES_THREAD && bar.value != WKL_STATE_RUNNABLE &&
	    wkl_item_length(&cell->longest) > 0)
		painter->json->out_of_memory |= !wkl_array_append(&painter->delays, cell->longest);
	if (held->end && held->value == bar.value && held->busy == bar.busy &&
	    bar.start - held->end < painter->pixel) {
		held->end = bar.end;
		return;
	}
	write_held(painter);
	*held = bar;
}

static void close_cell(struct painter *painter)
{
	if (painter->cell.count == 1)
		write_exact(painter, &painter->last);
	else if (painter->cell.count)
		hold_merged(painter);
	painter->cell = WKL_EMPTY_DIGEST;
}

WKL_HOT void reach(struct painter *painter, int64_t start)
{
	if (start < painter->cell_end)
		return;
	close_cell(painter);
	painter->cell_end = wkl_cell_end(start, painter->pixel);
}

static void take_items(struct wkl_series_walk *walk, const struct wkl_item *items, size_t count)
{
	struct painter *painter = (struct painter *)walk;

	for (const struct wkl_item *item = items; item < items + count; item++) {
		if (item->end == walk->from || item->start == walk->to)
			continue;
		if (wkl_item_length(item) >= painter->pixel) {
			close_cell(painter);
			write_exact(painter, item);
			continue;
		}
		reach(painter, item->start);
		wkl_digest_add(&painter->cell, painter->kind, item);
		painter->last = *item;
	}
}

static void take_digest(struct wkl_series_walk *walk, const struct wkl_digest *digest)
{
	struct painter *painter = (struct painter *)walk;

	reach(painter, digest->start);
	wkl_digest_merge(&painter->cell, digest);
	// This is its item, if it has only one.
	painter->last = (struct wkl_item){ .start = digest->start,
					   .end = digest->end,
					   .value = merged_value(painter->kind, digest) +
						    (painter->kind == WKL_SERIES_CPU) };
}

/* Those of about the median length are never marked, so a tally by powers of two is enough. */
static int64_t usual_delay(const struct painter *painter)
{
	size_t tally[64] = { 0 }, seen = 0;
	unsigned bits = 0;

	WKL_FOR_EACH (delay, &painter->delays)
		tally[g_bit_storage(wkl_item_length(delay))]++;
	while ((seen += tally[bits]) * 2 < painter->delays.count)
		bits++;
	return INT64_C(1) << MIN(bits, 56);
}

static void write_delays(struct painter *painter, int64_t width)
{
	int64_t least = MIN(usual_delay(painter) * NOTABLE_FACTOR, NOTABLE_DELAY);
	struct wkl_item *delays = painter->delays.items;
	size_t count = 0;

	WKL_FOR_EACH (delay, &painter->delays)
		if (wkl_item_length(delay) >= least)
			delays[count++] = *delay;
	painter->delays.count =
		wkl_keep_longest(delays, count, LEAST_MARKS + width / PIXELS_PER_MARK);
	WKL_FOR_EACH (delay, &painter->delays)
		WKL_JSON_INTEGERS(painter->json, delay->start, delay->end);
}

void wkl_write_row_bars(struct wkl_json *json, uint32_t row, const struct wkl_series *series,
			struct wkl_view view)
{
	int64_t pixel = wkl_view_pixel(view);
	struct painter painter = { .walk = { .from = view.from,
					     .to = view.to,
					     .grain = pixel - 1,
					     .take_items = take_items,
					     .take_digest = take_digest },
				   .kind = series->kind,
				   .json = json,
				   .pixel = pixel,
				   .cell = WKL_EMPTY_DIGEST };

	if (json->too_large)
		return;
	wkl_json_open(json, NULL, '{');
	wkl_json_integer(json, "id", row);
	wkl_json_open(json, "bars", '[');
	wkl_series_walk(series, &painter.walk);
	close_cell(&painter);
	write_held(&painter);
	wkl_json_close(json, ']');
	wkl_json_open(json, "delays", '[');
	write_delays(&painter, view.width);
	wkl_json_close(json, ']');
	wkl_json_close(json, '}');
	wkl_array_clear(&painter.delays);
}

struct wkl_error *wkl_answer_bars(struct wkl_answer *answer)
{
	static const struct wkl_series none;
	const struct wkl_viewer *viewer = answer->viewer;
	struct wkl_view view = wkl_query_view(&answer->query);
	struct wkl_ids rows;

	wkl_query_ids(&answer->query, "rows", viewer->rows.count, &rows);
	WKL_TRY(wkl_query_check(&answer->query));
	wkl_json_open(&answer->json, NULL, '{');
	wkl_json_open(&answer->json, "rows", '[');
	for (const uint32_t *row = rows.items; row < rows.items + rows.count; row++)
		wkl_write_row_bars(&answer->json, *row,
				   *row < wkl_rows_with_bars(viewer)
					   ? &viewer->summary.series.items[*row]
					   : &none,
				   view);
	wkl_json_close(&answer->json, ']');
	wkl_json_close(&answer->json, '}');
	return NULL;
}
