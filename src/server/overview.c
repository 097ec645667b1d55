/* The strip that shows the whole trace at once. */

#include "server/answers.h"

static struct wkl_slice blend(const struct wkl_summary *summary, int64_t pixel, int64_t width)
{
	int64_t first = pixel * WKL_OVERVIEW_SLICES / width;
	int64_t count = (pixel + 1) * WKL_OVERVIEW_SLICES / width - first;
	struct wkl_slice blended = { 0 };

	for (const struct wkl_slice *slice = summary->slices.items + first;
	     slice < summary->slices.items + first + count; slice++) {
		blended.running += slice->running / (double)count;
		blended.runnable += slice->runnable / (double)count;
		if (wkl_item_length(&slice->longest_delay) >
		    wkl_item_length(&blended.longest_delay))
			blended.longest_delay = slice->longest_delay;
	}
	return blended;
}

static double to_thousandths(double number)
{
	return round(number * 1000) / 1000;
}

void wkl_write_overview(struct wkl_json *json, const char *key, const struct wkl_viewer *viewer,
			int64_t width)
{
	G_STATIC_ASSERT(WKL_MAX_WIDTH <= WKL_OVERVIEW_SLICES);
	wkl_json_open(json, key, '{');
	wkl_json_open(json, "running", '[');
	for (int64_t i = 0; i < width; i++)
		wkl_json_real(json, NULL,
			      to_thousandths(blend(&viewer->summary, i, width).running));
	wkl_json_close(json, ']');
	wkl_json_open(json, "runnable", '[');
	for (int64_t i = 0; i < width; i++)
		wkl_json_real(json, NULL,
			      to_thousandths(blend(&viewer->summary, i, width).runnable));
	wkl_json_close(json, ']');
	wkl_json_open(json, "delays", '[');
	for (int64_t i = 0; i < width; i++) {
		struct wkl_item delay = blend(&viewer->summary, i, width).longest_delay;

		wkl_json_open(json, NULL, '[');
		WKL_JSON_INTEGERS(json, delay.start, delay.end, delay.value);
		wkl_json_close(json, ']');
	}
	wkl_json_close(json, ']');
	wkl_json_close(json, '}');
}

struct wkl_error *wkl_answer_overview(struct wkl_answer *answer)
{
	int64_t width = wkl_query_integer(&answer->query, "width", 1, WKL_MAX_WIDTH);

	WKL_TRY(wkl_query_check(&answer->query));
	wkl_write_overview(&answer->json, NULL, answer->viewer, width);
	return NULL;
}
