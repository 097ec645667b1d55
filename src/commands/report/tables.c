/*
 * The tables of `wakeline report`. People get one for each group. Programs get one in all, in which
 * a row leaves the columns of other groups empty.
 */

#include "commands/report/report.h"
#include "counts/deltas.h"
#include "counts/metric.h"

#include <inttypes.h>

/* The most columns that are there whatever the events: host, keys, and those of lay_out(). */
#define FIXED_COLUMNS (1 + WKL_SORT_KEYS + 8)
#define MAX_GROUP_COLUMNS (WKL_MAX_COLUMNS - FIXED_COLUMNS)

enum content {
	/* The first are those of enum wkl_sort_key. */
	HOST = WKL_SORT_KEYS,
	EVENT,
	MODE,
	SAMPLES,
	COUNT,
	SHARE,
	MHZ,
	CPU_PERCENT,
	CORE_BUSY_PERCENT,
	METRIC,
	NOTHING,
};

struct field {
	struct wkl_column column;
	enum content content;
	/** Which member or metric. */
	size_t index;
};

struct fields {
	struct field items[WKL_MAX_COLUMNS];
	size_t count;
};

struct section {
	const struct wkl_sample_group *group;
	const struct wkl_event_type *leader;
	const struct wkl_sample_row *rows;
	size_t row_count;
	WKL_ARRAY(double) totals;
	struct wkl_metrics metrics;
	/** Its members' and metrics' columns. */
	struct fields own;
};

struct writing {
	const struct wkl_samples *samples;
	struct wkl_sink *sink;
	WKL_ARRAY(struct section) sections;
	/** The columns' names and titles. */
	GStringChunk *strings;
	bool lacks_room;
};

static const struct {
	const char *mark, *name;
} modes[] = {
	[WKL_MODE_UNKNOWN] = { "[?] " },
	[WKL_MODE_KERNEL] = { "[k] ", "kernel" },
	[WKL_MODE_USER] = { "[.] ", "user" },
	[WKL_MODE_FOREIGN] = { "[g] ", "guest" },
};

static const struct wkl_metric_basis no_basis = { NAN, NAN };

static void writing_clear(struct writing *writing)
{
	wkl_sink_abandon(writing->sink);
	WKL_FOR_EACH (section, &writing->sections) {
		wkl_array_clear(&section->totals);
		wkl_metrics_clear(&section->metrics);
	}
	wkl_array_clear(&writing->sections);
	g_string_chunk_free(writing->strings);
}

static const struct wkl_event_type *member_type(const struct writing *writing,
						const struct section *section, size_t member)
{
	return writing->samples->run->trace->source->types
		.items[section->group->members.items[member]];
}

/* NULL if there is none of that name. */
static const struct field *find_field(const struct fields *fields, const char *name)
{
	for (size_t i = 0; i < fields->count; i++)
		if (!g_strcmp0(fields->items[i].column.name, name))
			return &fields->items[i];
	return NULL;
}

/* "msr/tsc/" and "count" give msr_tsc_count, with a number after it if that name is taken. */
static const char *make_name(struct writing *writing, const struct section *section,
			     const char *first, const char *second)
{
	g_autofree char *words = g_strconcat(first, " ", second, NULL);
	g_autoptr(GString) name = g_string_new(NULL);

	for (const char *at = words; *at; at++) {
		if (!g_ascii_isalnum(*at))
			continue;
		if (name->len && !g_ascii_isalnum(at[-1]))
			g_string_append_c(name, '_');
		g_string_append_c(name, g_ascii_tolower(*at));
	}
	for (size_t length = name->len, twin = 2; find_field(&section->own, name->str); twin++)
		g_string_append_printf(g_string_truncate(name, length), "_%zu", twin);
	return g_string_chunk_insert(writing->strings, name->str);
}

/* The sink takes titles as they are, and these come from the trace. */
static const char *make_title(struct writing *writing, const char *words)
{
	g_autofree char *title = g_strdup(words);

	for (char *at = title; *at; at++)
		*at = g_ascii_isprint(*at) ? *at : '?';
	return g_string_chunk_insert(writing->strings, title);
}

static void add(struct fields *fields, enum content content, size_t index, struct wkl_column column)
{
	fields->items[fields->count++] = (struct field){ column, content, index };
}

static bool has_room(struct writing *writing, const struct fields *fields, size_t wanted)
{
	bool fits = fields->count + wanted <= MAX_GROUP_COLUMNS;

	writing->lacks_room |= !fits;
	return fits;
}

static struct wkl_column number_column(const char *name, const char *title, int decimals,
				       bool percent)
{
	static const char *const formats[] = { "%.0f", "%.1f", "%.2f", "%.3f" };

	return (struct wkl_column){ name, title, percent ? WKL_COLUMN_PERCENT : WKL_COLUMN_RATIO,
				    .text_format = formats[MIN(decimals, 3)] };
}

static struct wkl_column count_column(const char *name)
{
	return (struct wkl_column){ name, NULL, WKL_COLUMN_RATIO, .all_digits = true };
}

static void add_members(struct writing *writing, struct section *section)
{
	for (size_t i = 1; i < section->group->members.count && has_room(writing, &section->own, 2);
	     i++) {
		const char *event = member_type(writing, section, i)->name;

		add(&section->own, COUNT, i,
		    count_column(make_name(writing, section, event, "count")));
		add(&section->own, SHARE, i,
		    number_column(make_name(writing, section, event, "pct"),
				  make_title(writing, event), 2, true));
	}
}

static void add_metrics(struct writing *writing, struct section *section)
{
	const double *totals = section->totals.items + WKL_SUM_MEMBERS;

	WKL_FOR_EACH (bound, &section->metrics.bound) {
		const struct wkl_metric *metric = bound->metric;
		const char *event = member_type(writing, section, bound->inputs[0])->name;
		bool is_rate = metric == wkl_rate_metric;
		g_autofree char *label = metric->kind == WKL_METRIC_MISS_RATIO
						 ? g_strconcat(event, " ", metric->label, NULL)
						 : g_strdup(metric->label);

		if (!bound->complete || (is_rate && writing->sink->for_people) ||
		    (!bound->expression && isnan(wkl_metric_value(bound, totals, &no_basis))) ||
		    !has_room(writing, &section->own, 1))
			continue;
		add(&section->own, METRIC, bound - section->metrics.bound.items,
		    number_column(make_name(writing, section, is_rate ? event : "", metric->name),
				  make_title(writing, label), metric->decimals, metric->percent));
	}
}

/* A metric of the user's need only suit one of the groups: @p unsuited keeps the first failure. */
static struct wkl_error *bind_metrics(struct writing *writing, struct section *section,
				      struct wkl_error **unsuited, bool *suited)
{
	size_t count = MIN(section->group->members.count, WKL_MAX_COLUMNS);
	struct wkl_counter counters[WKL_MAX_COLUMNS];

	for (size_t i = 0; i < count; i++)
		counters[i] = wkl_counter_of_type(member_type(writing, section, i));

	struct wkl_error *error = wkl_metrics_bind(&section->metrics, counters, count,
						   writing->samples->options->metrics, false);

	*suited |= !error;
	if (!error)
		return NULL;
	wkl_error_keep_first(unsuited, error);
	wkl_metrics_clear(&section->metrics);
	return wkl_metrics_bind(&section->metrics, counters, count, NULL, false);
}

static struct wkl_error *cut_into_sections(struct writing *writing)
{
	const struct wkl_samples *samples = writing->samples;
	struct section *section = NULL;

	WKL_FOR_EACH (row, &samples->rows.list) {
		const struct wkl_sample_group *group = &samples->groups.items[row->key.group];

		if (!section || section->group != group) {
			WKL_TRY_ALLOC(section = wkl_array_push(&writing->sections));
			*section = (struct section){ group, .rows = row };
			section->leader = member_type(writing, section, 0);
			WKL_TRY_ALLOC(wkl_array_extend(&section->totals,
						       WKL_SUM_MEMBERS + group->members.count));
		}
		section->row_count++;
		for (size_t i = 0; i < section->totals.count; i++)
			section->totals.items[i] += row->sums[i];
	}
	return NULL;
}

static struct wkl_error *choose_group_columns(struct writing *writing)
{
	struct wkl_error *unsuited = NULL, *error = NULL;
	bool suited = false;

	WKL_FOR_EACH (section, &writing->sections) {
		if ((error = bind_metrics(writing, section, &unsuited, &suited)))
			break;
		add_metrics(writing, section);
		add_members(writing, section);
	}
	if (!error && !suited)
		return unsuited;
	wkl_error_free(unsuited);
	return error;
}

static void add_keys(const struct wkl_samples *samples, struct fields *fields)
{
	static const struct wkl_column columns[WKL_SORT_KEYS] = {
		[WKL_SORT_COMM] = { "comm", "Command", WKL_COLUMN_TEXT, .left_aligned = true },
		[WKL_SORT_DSO] = { "dso", "Shared Object", WKL_COLUMN_TEXT, .left_aligned = true },
		[WKL_SORT_SYMBOL] = { "symbol", "Symbol", WKL_COLUMN_TEXT, .left_aligned = true },
		[WKL_SORT_CPU] = { "cpu", "CPU", WKL_COLUMN_INTEGER },
		[WKL_SORT_TID] = { "tid", "TID", WKL_COLUMN_INTEGER },
		[WKL_SORT_PID] = { "pid", "PID", WKL_COLUMN_INTEGER },
	};

	for (size_t i = 0; i < samples->key_count; i++)
		add(fields, (enum content)samples->keys[i], 0, columns[samples->keys[i]]);
}

/* People get the keys last, since a symbol may be long; programs get them first. */
static struct fields lay_out(const struct writing *writing, const struct fields *of_groups)
{
	const struct wkl_samples *samples = writing->samples;
	const struct wkl_column sample_count = { "samples", "Samples", WKL_COLUMN_INTEGER };
	bool for_people = writing->sink->for_people;
	struct fields fields = { 0 };

	if (!for_people) {
		add(&fields, HOST, 0, (struct wkl_column)WKL_UNTITLED_HOST_COLUMN("host"));
		add_keys(samples, &fields);
		add(&fields, SAMPLES, 0, sample_count);
		add(&fields, COUNT, 0, count_column("period"));
	}
	add(&fields, SHARE, 0, number_column("overhead_pct", "Overhead", 2, true));
	if (samples->options->frequency) {
		add(&fields, MHZ, 0, number_column("freq_mhz", "FREQ MHz", 0, false));
		add(&fields, CPU_PERCENT, 0, number_column("cpu_pct", "CPU%", 0, false));
		add(&fields, CORE_BUSY_PERCENT, 0,
		    number_column("core_busy_pct", "CORE_BUSY%", 0, false));
	}
	add(&fields, EVENT, 0, (struct wkl_column){ "event", NULL, WKL_COLUMN_TEXT });
	if (samples->sorts_by[WKL_SORT_SYMBOL])
		add(&fields, MODE, 0, (struct wkl_column){ "mode", NULL, WKL_COLUMN_TEXT });
	for (size_t i = 0; i < of_groups->count; i++)
		add(&fields, NOTHING, 0, of_groups->items[i].column);
	if (for_people) {
		add(&fields, SAMPLES, 0, sample_count);
		add_keys(samples, &fields);
	}
	return fields;
}

static const struct wkl_text *symbol_text(struct wkl_sink *sink, const struct wkl_sample_key *key)
{
	const char *mark = !sink->for_people ? "" : modes[key->mode].mark;

	if (key->symbol)
		return *mark ? wkl_sink_printf(sink, "%s%s", mark, key->symbol->bytes)
			     : key->symbol;
	return key->has_address ? wkl_sink_printf(sink, "%s0x%016" PRIx64, mark, key->address)
				: NULL;
}

static double number_of(const struct writing *writing, const struct section *section,
			const struct field *field, const double *sums)
{
	struct wkl_frequency_meter *meter = writing->samples->meter;
	size_t member = WKL_SUM_MEMBERS + field->index;
	struct wkl_frequency frequency;

	memcpy(frequency.counts, sums + WKL_SUM_FREQUENCY, sizeof(frequency.counts));
	switch (field->content) {
	case COUNT:
		return sums[member];
	case SHARE:
		return section->totals.items[member] > 0
			       ? 100 * sums[member] / section->totals.items[member]
			       : NAN;
	case MHZ:
		return wkl_frequency_mhz(
			&frequency,
			meter ? wkl_frequency_meter_rate(meter, section->leader->input).hz : 0);
	case CPU_PERCENT:
		return wkl_frequency_cpu_percent(&frequency);
	case CORE_BUSY_PERCENT:
		return wkl_frequency_core_busy_percent(&frequency);
	case METRIC:
		return wkl_metric_value(&section->metrics.bound.items[field->index],
					sums + WKL_SUM_MEMBERS, &no_basis);
	default:
		return NAN;
	}
}

static union wkl_cell cell_of(const struct writing *writing, const struct section *section,
			      const struct field *field, const struct wkl_sample_row *row)
{
	const struct wkl_hosts *hosts = &writing->samples->run->trace->source->hosts;
	const struct wkl_sample_key *key = &row->key;

	switch ((int)field->content) {
	case WKL_SORT_COMM:
		return (union wkl_cell){ .text = key->comm };
	case WKL_SORT_DSO:
		return (union wkl_cell){ .text = key->dso };
	case WKL_SORT_SYMBOL:
		return (union wkl_cell){ .text = symbol_text(writing->sink, key) };
	case WKL_SORT_CPU:
		return (union wkl_cell){ wkl_id_cell(wkl_host_cpu(hosts, key->cpu)) };
	case WKL_SORT_TID:
		return (union wkl_cell){ wkl_id_cell(key->tid) };
	case WKL_SORT_PID:
		return (union wkl_cell){ wkl_id_cell(key->pid) };
	case HOST:
		return (union wkl_cell){ .text = wkl_host_name(hosts, section->leader->host) };
	case EVENT:
		return (union wkl_cell){ .text = wkl_sink_text(writing->sink,
							       section->leader->name) };
	case MODE:
		return (union wkl_cell){ .text = wkl_sink_text(writing->sink,
							       modes[key->mode].name) };
	case SAMPLES:
		return (union wkl_cell){ (int64_t)row->sums[WKL_SUM_SAMPLES] };
	default:
		return (union wkl_cell){ .real = number_of(writing, section, field, row->sums) };
	}
}

static void write_rows(const struct writing *writing, const struct section *section,
		       struct fields fields)
{
	size_t top = (size_t)writing->samples->options->top ?: SIZE_MAX;

	for (size_t i = 0; i < fields.count; i++)
		if (fields.items[i].content == NOTHING)
			fields.items[i] = *(find_field(&section->own, fields.items[i].column.name)
						    ?: &fields.items[i]);
	for (size_t row = 0; row < MIN(section->row_count, top); row++) {
		union wkl_cell *cells = wkl_sink_row(writing->sink);

		for (size_t i = 0; i < fields.count; i++)
			cells[i] = cell_of(writing, section, &fields.items[i], &section->rows[row]);
	}
}

static struct wkl_error *begin(struct wkl_sink *sink, const struct fields *fields)
{
	struct wkl_column columns[WKL_MAX_COLUMNS];

	for (size_t i = 0; i < fields->count; i++)
		columns[i] = fields->items[i].column;
	return wkl_sink_begin(sink, &(struct wkl_table){ "samples", columns, fields->count });
}

static struct wkl_error *write_for_people(struct writing *writing)
{
	WKL_FOR_EACH (section, &writing->sections) {
		struct fields fields = lay_out(writing, &section->own);
		bool is_among_several = wkl_request_has_several(writing->samples->run->request);
		double count = section->totals.items[WKL_SUM_SAMPLES];

		if (section != writing->sections.items)
			wkl_sink_blank_line(writing->sink);
		wkl_sink_say(writing->sink, "%.0f sample%s of %s%s%s, for a count of %.0f", count,
			     count == 1 ? "" : "s", section->leader->name,
			     is_among_several ? " in " : "",
			     is_among_several ? section->leader->source->path : "",
			     section->totals.items[WKL_SUM_MEMBERS]);
		wkl_sink_blank_line(writing->sink);
		WKL_TRY(begin(writing->sink, &fields));
		write_rows(writing, section, fields);
		WKL_TRY(wkl_sink_end(writing->sink));
	}
	return NULL;
}

static struct wkl_error *write_for_programs(struct writing *writing)
{
	struct fields of_groups = { 0 };

	WKL_FOR_EACH (section, &writing->sections)
		for (size_t i = 0; i < section->own.count; i++)
			if (!find_field(&of_groups, section->own.items[i].column.name) &&
			    has_room(writing, &of_groups, 1))
				of_groups.items[of_groups.count++] = section->own.items[i];

	struct fields fields = lay_out(writing, &of_groups);

	WKL_TRY(begin(writing->sink, &fields));
	WKL_FOR_EACH (section, &writing->sections)
		write_rows(writing, section, fields);
	return wkl_sink_end(writing->sink);
}

struct wkl_error *wkl_samples_write(const struct wkl_samples *samples)
{
	WKL_AUTO_CLEAR(writing)
	struct writing writing = { .samples = samples,
				   .sink = samples->run->sink,
				   .strings = g_string_chunk_new(1024) };

	WKL_TRY(cut_into_sections(&writing));
	WKL_TRY(choose_group_columns(&writing));
	WKL_TRY(writing.sink->for_people ? write_for_people(&writing)
					 : write_for_programs(&writing));
	if (writing.lacks_room)
		wkl_run_note(
			samples->run,
			"only %d columns of members and metrics fit; choose events with --event",
			MAX_GROUP_COLUMNS);
	return NULL;
}
