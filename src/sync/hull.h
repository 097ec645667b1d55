/**
 * @file
 * Fits one clock to another from messages, by the convex-hull method of Poirier, Roy and Dagenais.
 *
 * No message arrives before it is sent. So with one clock as x and the other as y, the line between
 * them passes below each message that went out and above each that came back. The fit is the mean
 * of the steepest and the flattest such line. All comparisons are exact.
 */
#pragma once

#include "sync/clock.h"

/** From the worst to the best. */
enum wkl_quality {
	/** No messages. */
	WKL_QUALITY_ABSENT,
	/** The messages do not go both ways in turn, and no offset alone fits them. */
	WKL_QUALITY_INCOMPLETE,
	/** No line lets every message arrive after it was sent. */
	WKL_QUALITY_FAILED,
	/** The messages bound the offset but not the drift, which is taken as 0. */
	WKL_QUALITY_APPROXIMATE,
	WKL_QUALITY_ACCURATE,
};

const char *wkl_quality_name(enum wkl_quality quality);

struct wkl_crossing {
	int64_t x, y;
	/** It was sent at x and arrived at y; otherwise the reverse. */
	bool outward;
};

struct wkl_fit {
	enum wkl_quality quality;
	/** The x of the first and the last message. */
	int64_t first, last;
	/** From x to y, if the quality is approximate or better: the fit and its two extremes. */
	struct wkl_clock_map line, highest, lowest;
};

/** Sorts the crossings. False if memory ran out. */
bool wkl_fit_hull(struct wkl_crossing *crossings, size_t count, struct wkl_fit *fit);
/** Replaces a fit by the best one with no drift, if there is one. */
bool wkl_fit_without_drift(const struct wkl_crossing *crossings, size_t count, struct wkl_fit *fit);
/** How far the true line can be from the fit, anywhere from @p from to @p to on x. */
int64_t wkl_fit_error(const struct wkl_fit *fit, int64_t from, int64_t to);
