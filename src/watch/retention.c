/* What the feed may forget, and what is set aside when memory makes it forget more. */

#include "watch/parts.h"

/* It is open, and will meet its condition if it lasts. */
static bool may_be_caught(const struct wkl_stall *stall)
{
	return stall->condition && (stall->is_selected || stall->kind == WKL_STALL_SPAN) &&
	       !wkl_stall_meets_condition(stall);
}

int64_t wkl_watch_first_start(const struct wkl_watch *watch, int64_t from, bool of_spans_only)
{
	const struct wkl_stall *caught = &watch->caught;
	int64_t first = INT64_MAX;

	if (watch->save_at && caught->start >= from &&
	    (!of_spans_only || caught->kind == WKL_STALL_SPAN))
		first = caught->start;
	WKL_FOR_EACH (span, &watch->spans.open.list)
		if (span->start >= from && may_be_caught(span))
			first = MIN(first, span->start);
	WKL_FOR_EACH (wait, &watch->waits.open.list)
		if (wait->start >= from && !of_spans_only && may_be_caught(wait))
			first = MIN(first, wait->start);
	return first;
}

struct wkl_excerpt *wkl_watch_excerpt_with(struct wkl_watch *watch, int64_t time)
{
	for (int i = 0; i < WKL_MOST_EXCERPTS; i++)
		if (watch->excerpts[i].file.open &&
		    wkl_window_holds(watch->excerpts[i].window, time, time))
			return &watch->excerpts[i];
	return NULL;
}

static bool is_needed(const struct wkl_watch *watch, const struct wkl_excerpt *excerpt)
{
	return excerpt->file.open &&
	       wkl_watch_first_start(watch, excerpt->window.from, false) <= excerpt->window.to;
}

/* Sets aside the starts of the stalls that may yet be caught, before the feed forgets them. */
static struct wkl_error *take_excerpts(struct wkl_watch *watch, int64_t tail)
{
	const struct wkl_feed *feed = &watch->feed;
	uint64_t most = watch->options->memory / WKL_WATCH_WEIGHING_FRACTION;
	struct wkl_excerpt *excerpt = watch->excerpts, *end = excerpt + WKL_MOST_EXCERPTS;

	for (int64_t start = feed->tail;
	     (start = wkl_watch_first_start(watch, start, false)) < tail; start++) {
		while (excerpt < end && is_needed(watch, excerpt))
			excerpt++;
		if (excerpt == end || wkl_watch_excerpt_with(watch, start))
			continue;

		int64_t reach = watch->options->last;

		do {
			excerpt->window =
				(struct wkl_window){ .from = MAX(start - reach / 4, feed->tail),
						     .to = MIN(start + reach, watch->checked) };
		} while ((reach /= 2) && wkl_ring_size_of(&feed->ring, excerpt->window) > most);
		WKL_TRY(wkl_memory_file_open(&excerpt->file));
		WKL_TRY(wkl_feed_write(feed,
				       &(struct wkl_feed_cut){ .window = excerpt->window,
							       .detail = WKL_LEDGER_EVERYTHING },
				       &excerpt->file));
	}
	return NULL;
}

static void tell_of_memory(struct wkl_watch *watch, int64_t tail)
{
	if (watch->told_of_memory || watch->checked - tail >= watch->options->last)
		return;
	watch->told_of_memory = true;
	wkl_watch_remark(watch->observer, WKL_REMARK_NOTE,
			 "at this rate of events, --memory holds only the last %s",
			 wkl_duration_words(watch->checked - tail).text);
}

struct wkl_error *wkl_watch_forget(struct wkl_watch *watch)
{
	struct wkl_feed *feed = &watch->feed;
	int64_t lead = MAX(wkl_watch_moment(watch), wkl_long_spans_lead(&watch->spans));
	int64_t wanted = MIN(watch->checked - MAX(watch->options->last, lead + WKL_WATCH_OVERLAP),
			     wkl_watch_first_start(watch, feed->tail, false) - lead);
	size_t room = watch->options->memory - watch->options->memory / WKL_WATCH_WEIGHING_FRACTION;

	wkl_feed_forget(feed, wanted);
	if (wkl_feed_size(feed) <= room)
		return NULL;

	// The names and maps go with the events of their time.
	double share = (double)feed->ring.size / (double)wkl_feed_size(feed);
	int64_t tail = wkl_ring_reach(&feed->ring,
				      (struct wkl_window){ .from = feed->tail, .to = feed->newest },
				      (uint64_t)(share * (double)room));

	tail = MIN(tail, watch->checked - WKL_WATCH_OVERLAP);
	WKL_TRY(take_excerpts(watch, tail));
	for (int64_t start = feed->tail; (start = wkl_watch_first_start(watch, start, true)) < tail;
	     start++)
		WKL_TRY(wkl_long_spans_keep_beginning(&watch->spans, feed, start, tail));
	tell_of_memory(watch, tail);
	wkl_feed_forget(feed, tail);
	if (wkl_feed_size(feed) / 2 > watch->options->memory)
		return wkl_error_new("%s of its events take twice the --memory; give it more",
				     wkl_duration_words(feed->newest - feed->tail).text);
	return NULL;
}
