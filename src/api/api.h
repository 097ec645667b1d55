/**
 * @file
 * What the files behind wakeline.h share.
 */
#pragma once

#include "report/option.h"
#include "table/arrow.h"

#include <wakeline.h>

/** The options that every query has, besides its report's. */
struct wkl_delivery {
	const char *output;
	/** enum wkl_format, then the painters; WKL_NOT_GIVEN if it was not. */
	int format;
	int64_t jobs;
};

/** The options of struct wkl_delivery that suit @p report. */
const struct wkl_option *wkl_delivery_options(const struct wkl_report *report);

/** Makes an error fit to leave the library. NULL passes through. */
struct wkl_error *wkl_error_publish(struct wkl_error *error);

/** A result is a table under a name that tells the caller nothing of its layout. */
static inline const struct wkl_arrow_table *wkl_result_table(const struct wkl_result *result)
{
	return (const struct wkl_arrow_table *)result;
}
