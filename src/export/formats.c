#include "export/formats.h"

#include "commands/stat/options.h"
#include "export/painters.h"

/* The choices of --format that follow those of enum wkl_format, as in wkl_painters. */
enum {
	DOT = WKL_FORMAT_JSON + 1,
	MERMAID,
	SVG,
	NO_SUCH_FORMAT,
};

static int choice_for(const char *extension)
{
	static const struct {
		const char *extensions;
		int choice;
	} promises[] = {
		{ ".csv", WKL_FORMAT_CSV },
		{ ".json .jsonl .ndjson", WKL_FORMAT_JSON },
		{ ".dot .gv", DOT },
		{ ".mmd .mermaid", MERMAID },
		{ ".svg", SVG },
		{ ".html .png .pdf .xlsx .parquet .db .sqlite .pftrace", NO_SUCH_FORMAT },
	};
	g_autofree char *lower = g_ascii_strdown(extension, -1);

	for (size_t i = 0; i < G_N_ELEMENTS(promises); i++) {
		g_auto(GStrv) extensions = g_strsplit(promises[i].extensions, " ", 0);

		if (g_strv_contains((const char *const *)extensions, lower))
			return promises[i].choice;
	}
	return WKL_FORMAT_TEXT;
}

static bool has_own_format(const struct wkl_report *report, const struct wkl_request *request)
{
	const struct wkl_stat_options *stat = report == &wkl_stat_report ? request->options : NULL;

	return report->writes_file || (stat && (stat->separator || stat->json));
}

struct wkl_error *wkl_choose_format(const struct wkl_report *report, struct wkl_request *request,
				    int choice, enum wkl_format *format)
{
	const char *extension = strrchr(request->output_path ?: "", '.') ?: "";

	if (choice == WKL_NOT_GIVEN)
		choice = has_own_format(report, request) ? WKL_FORMAT_TEXT : choice_for(extension);
	if (choice == NO_SUCH_FORMAT || (choice >= DOT && !report->draws))
		return wkl_error_usage(
			"%s: '%s' writes no %s files; choose another name, or one of "
			"its formats with --format",
			request->output_path, report->name, extension);
	request->painter = choice >= DOT ? wkl_painters[choice - DOT] : NULL;
	*format = choice >= DOT ? WKL_FORMAT_TEXT : choice;
	return NULL;
}
