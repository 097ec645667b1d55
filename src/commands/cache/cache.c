/* Lists and clears the cache of graphs. */

#include "graph/cache.h"

#include "base/number.h"
#include "report/report.h"

struct cache_options {
	bool clear;
};

enum column {
	USED_NS,
	USED,
	BYTES,
	SIZE,
	LAYER,
	STATE,
	TRACE,
	PATH,
	COLUMN_COUNT,
};

static const struct wkl_column columns[COLUMN_COUNT] = {
	[USED_NS] = { "used_ns", NULL, WKL_COLUMN_INTEGER },
	[USED] = { NULL, "Last used", WKL_COLUMN_TEXT, .left_aligned = true },
	[BYTES] = { "bytes", NULL, WKL_COLUMN_INTEGER },
	[SIZE] = { NULL, "Size", WKL_COLUMN_TEXT },
	[LAYER] = { "layer", "Layer", WKL_COLUMN_TEXT, .left_aligned = true },
	[STATE] = { "state", "State", WKL_COLUMN_TEXT, .left_aligned = true },
	[TRACE] = { "trace", "Trace", WKL_COLUMN_TEXT, .left_aligned = true },
	[PATH] = { "file", NULL, WKL_COLUMN_TEXT },
};

static char *size_words(uint64_t bytes)
{
	return g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
}

static void add_row(struct wkl_sink *sink, const struct wkl_cache_entry *entry)
{
	g_autofree char *trace = NULL, *size = size_words(entry->size);
	const char *state = wkl_cache_examine(entry, &trace);
	g_autoptr(GDateTime) used = g_date_time_new_from_unix_local(entry->used / WKL_SECOND);
	g_autofree char *date = g_date_time_format(used, "%F %R");
	union wkl_cell *row = wkl_sink_row(sink);

	row[USED_NS].integer = entry->used;
	row[USED].text = wkl_sink_text(sink, date);
	row[BYTES].integer = (int64_t)entry->size;
	row[SIZE].text = wkl_sink_text(sink, size);
	row[LAYER].text = wkl_sink_text(sink, wkl_cache_entry_name(entry->layer));
	row[STATE].text = wkl_sink_text(sink, state);
	row[TRACE].text = wkl_sink_text(sink, trace);
	row[PATH].text = wkl_sink_text(sink, entry->path);
}

static struct wkl_error *run_cache(struct wkl_run *run)
{
	const struct cache_options *options = run->request->options;
	g_autoptr(GArray) entries = wkl_cache_list();
	bool has_table = !run->sink->for_people || (entries->len && !options->clear);
	uint64_t total = 0, limit;

	WKL_TRY(wkl_cache_limit(&limit));
	if (has_table)
		WKL_TRY(WKL_SINK_BEGIN(run->sink, "cache", columns));
	for (guint i = 0; i < entries->len; i++) {
		const struct wkl_cache_entry *entry =
			&g_array_index(entries, struct wkl_cache_entry, i);

		total += entry->size;
		if (has_table)
			add_row(run->sink, entry);
		if (options->clear)
			WKL_TRY(wkl_cache_remove(entry));
	}
	if (has_table) {
		WKL_TRY(wkl_sink_end(run->sink));
		wkl_sink_blank_line(run->sink);
	}

	g_autofree char *folder = wkl_cache_folder(), *size = size_words(total),
			*most = size_words(limit);
	const char *plural = entries->len == 1 ? "" : "s";

	if (options->clear)
		wkl_sink_say(run->sink, "Removed %u file%s, %s, from %s.", entries->len, plural,
			     size, folder);
	else
		wkl_sink_say(run->sink, "%s holds %u file%s, %s of at most %s.", folder,
			     entries->len, plural, size, most);
	return NULL;
}

static const struct wkl_option cache_options[] = {
	{ "clear", WKL_OPTION_FLAG, offsetof(struct cache_options, clear), NULL,
	  "remove them all; other files in the folder stay" },
	{ 0 },
};

const struct wkl_report wkl_cache_report = {
	.name = "cache",
	.summary = "list or clear the graphs that are kept for large traces",
	.description =
		"Lists the graph layers that are kept in $XDG_CACHE_HOME/wakeline (default: "
		"~/.cache/wakeline), to answer again without reading the trace. The least "
		"recently used go when the folder passes WAKELINE_CACHE_LIMIT (default: 2G).",
	WKL_REPORT_OPTIONS(cache_options, cache_options),
	.takes_no_trace = true,
	.run = run_cache,
};
