/* What the library can do, from the reports' descriptors. */

#include "api/api.h"
#include "export/export.h"
#include "export/painters.h"
#include "report/call.h"

#define DELIVERY(member) offsetof(struct wkl_delivery, member)
// clang-format off
#define DELIVERY_OPTIONS(formats)                                              \
	{                                                                      \
		{ "format", WKL_OPTION_CHOICE, DELIVERY(format), formats,      \
		  "the form of the output file (default: by its extension)" }, \
		{ "output", WKL_OPTION_TEXT, DELIVERY(output), "FILE",         \
		  "write the result to this file, in place of returning it" }, \
		WKL_JOBS_OPTION(DELIVERY(jobs)),                               \
		{ 0 },                                                         \
	}
// clang-format on

const struct wkl_option *wkl_delivery_options(const struct wkl_report *report)
{
	static const struct wkl_option tables[] = DELIVERY_OPTIONS("text|csv|json");
	static const struct wkl_option pictures[] =
		DELIVERY_OPTIONS("text|csv|json|" WKL_PAINTER_NAMES);

	// A report with a file format of its own takes no --format.
	if (report->writes_file)
		return tables + 1;
	return report->draws ? pictures : tables;
}

const char *wkl_version(void)
{
	return WKL_VERSION;
}

const struct wkl_report *wkl_report_at(size_t index)
{
	const struct wkl_report *const *report = wkl_reports;

	for (; *report && index; index--)
		report++;
	// `export` is not in wkl_reports, since it runs those.
	return *report ?: index ? NULL : &wkl_export_report;
}

const char *wkl_report_name(const struct wkl_report *report)
{
	return report->name;
}

const char *wkl_report_summary(const struct wkl_report *report)
{
	return report->summary;
}

const char *wkl_report_description(const struct wkl_report *report)
{
	return report->description;
}

bool wkl_report_reads_traces(const struct wkl_report *report)
{
	return !report->takes_no_trace;
}

const struct wkl_option *wkl_option_at(const struct wkl_report *report, size_t index)
{
	union wkl_option_lists shared = wkl_report_options(report);
	const struct wkl_option *lists[G_N_ELEMENTS(shared.all) + 2] = { report->options };

	memcpy(lists + 1, shared.all, sizeof(shared.all));
	lists[G_N_ELEMENTS(lists) - 1] = wkl_delivery_options(report);
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		for (const struct wkl_option *option = lists[i]; option->name; option++)
			if (!index--)
				return option;
	return NULL;
}

const char *wkl_option_name(const struct wkl_option *option)
{
	return option->name;
}

enum wkl_takes wkl_option_takes(const struct wkl_option *option)
{
	static const enum wkl_takes takes[] = {
		[WKL_OPTION_FLAG] = WKL_TAKES_FLAG,	[WKL_OPTION_TEXT] = WKL_TAKES_TEXT,
		[WKL_OPTION_LIST] = WKL_TAKES_LIST,	[WKL_OPTION_LINES] = WKL_TAKES_LIST,
		[WKL_OPTION_COUNT] = WKL_TAKES_COUNT,	[WKL_OPTION_DURATION] = WKL_TAKES_DURATION,
		[WKL_OPTION_CHOICE] = WKL_TAKES_CHOICE,
	};

	return takes[option->type];
}

const char *wkl_option_value(const struct wkl_option *option)
{
	return option->value;
}

const char *wkl_option_help(const struct wkl_option *option)
{
	return option->help;
}
