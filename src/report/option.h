/**
 * @file
 * A typed option, stated once. Parsing and help, in any interface, come from it.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum wkl_option_type {
	/** bool */
	WKL_OPTION_FLAG,
	/** const char *, borrowed */
	WKL_OPTION_TEXT,
	/** char *, owned: a comma list, which grows if the option is repeated */
	WKL_OPTION_LIST,
	/** char *, owned: a line for each time that the option is given */
	WKL_OPTION_LINES,
	/** int64_t, not negative */
	WKL_OPTION_COUNT,
	/** int64_t nanoseconds */
	WKL_OPTION_DURATION,
	/** int, the place in `value` */
	WKL_OPTION_CHOICE,
};

/** A list of them ends with one that has no name. */
struct wkl_option {
	const char *name;
	enum wkl_option_type type;
	/** Of the value, in the structure that the list describes. */
	size_t offset;
	/** What help calls the value; for a choice, the choices, separated by `|`. */
	const char *value;
	const char *help;
	/** A short form, or 0. */
	char letter;
	/** A flag whose value is a uint8_t: how many times it was given. */
	bool counts;
};

/** The empty list. */
extern const struct wkl_option wkl_no_options[];

/** For an int64_t at @p offset. */
#define WKL_JOBS_OPTION(offset)                                              \
	{                                                                    \
		"jobs", WKL_OPTION_COUNT, offset, "N",                       \
			"threads to use (default: one for each CPU allowed)" \
	}

/** For a count or a duration that was not given. */
#define WKL_NOT_GIVEN (-1)

/** @p text is ignored for a flag. */
struct wkl_error *wkl_option_set(const struct wkl_option *option, void *values, const char *text);
/** Frees what the options own. */
void wkl_options_clear(const struct wkl_option *options, void *values);
