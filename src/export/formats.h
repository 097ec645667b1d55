/**
 * @file
 * The form that a result takes: the one asked for, or the one that its file's name promises.
 */
#pragma once

#include "report/report.h"
#include "table/writer.h"

/**
 * Sets the request's `painter`, and gives the format of its sink. @p choice is the place of
 * --format's value, or WKL_NOT_GIVEN. The request has its `output_path`.
 */
struct wkl_error *wkl_choose_format(const struct wkl_report *report, struct wkl_request *request,
				    int choice, enum wkl_format *format);
