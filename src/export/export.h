/**
 * @file
 * wakeline export: the model as a file for other tools. It fills no table, but writes to the
 * request's `output`.
 */
#pragma once

#include "report/report.h"

#define WKL_EXPORT_SUMMARY "the model as a SQLite database or a Perfetto trace"

extern const struct wkl_report wkl_export_report;
