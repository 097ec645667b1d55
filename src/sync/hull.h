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

/*
 * Clocks drift by less than 0.1%, even while NTP slews them. A fit beyond that usually comes from a
 * short burst of messages, and would stretch every duration on the host.
 */
#define WKL_MAX_LIKELY_DRIFT (WKL_DRIFT_ONE / 1000)

/** From the worst to the best. */
enum wkl_quality {
	/** No messages. */
	WKL_QUALITY_ABSENT,
	/** The messages do not go both ways in turn, and no offset alone fits them. */
	WKL_QUALITY_INCOMPLETE,
	/** No line lets every message arrive after it was sent. */
	WKL_QUALITY_FAILED,
	/** The messages bound the offset but hardly the drift, so the least that fits is taken. */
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
	/** If it is approximate: the same two with the drift at one limit, then the other. */
	struct wkl_clock_map drifted[4];
	/** The drift nearest to 0 that the messages allow, if they bound it. */
	int64_t least_drift;
};

/** Sorts the crossings. False if memory ran out. */
bool wkl_fit_hull(struct wkl_crossing *crossings, size_t count, struct wkl_fit *fit);
/** Replaces a fit by the one with the least drift, if a clock could have that. */
bool wkl_fit_least_drift(const struct wkl_crossing *crossings, size_t count, struct wkl_fit *fit);
/** How far the true line can be from the fit, anywhere from @p from to @p to on x. */
int64_t wkl_fit_error(const struct wkl_fit *fit, int64_t from, int64_t to);
