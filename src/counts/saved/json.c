/*
 * perf stat's JSON. No JSON parser will do: perf escapes nothing, writes decimal commas where the
 * locale has them, and in some versions leaves out commas and braces.
 */

#include "counts/saved/rows.h"

#include <json.h>
#include <math.h>

#define SPACE " \t\r\n"

struct object {
	struct wkl_stat_row row;
	bool has_value, is_damaged;
	struct wkl_stat_field metric_value, metric_label;
	char cpu[32];
};

static struct wkl_stat_figure figure_of(struct object *object, struct wkl_stat_field value)
{
	struct wkl_stat_figure figure;

	if (!wkl_stat_read_figure(value, memchr(value.text, ',', value.size) ? ',' : '.', &figure))
		object->is_damaged = true;
	return figure;
}

static void take_scope(struct object *object, struct wkl_stat_field key,
		       struct wkl_stat_field value)
{
	struct wkl_stat_row *row = &object->row;

	for (int aggregation = 1; aggregation < WKL_AGGREGATIONS; aggregation++) {
		if (!wkl_stat_field_is(key, wkl_aggregation_names[aggregation]))
			continue;
		row->aggregation = aggregation;
		row->scope = value;
		if (aggregation == WKL_AGGREGATE_CPU && g_ascii_isdigit(*value.text)) {
			g_snprintf(object->cpu, sizeof(object->cpu), "CPU%.*s", (int)value.size,
				   value.text);
			row->scope = (struct wkl_stat_field){ object->cpu, strlen(object->cpu) };
		}
	}
}

static void take_pair(struct object *object, struct wkl_stat_field key, struct wkl_stat_field value)
{
	struct wkl_stat_row *row = &object->row;
	char decimal_mark = memchr(value.text, ',', value.size) ? ',' : '.';

	if (wkl_stat_field_is(key, "counter-value")) {
		object->has_value = true;
		object->is_damaged |= !wkl_stat_read_value(value, decimal_mark, row);
		// These always have six decimals, so only a fraction tells of milliseconds.
		row->decimals *= row->count.value != floor(row->count.value);
	} else if (wkl_stat_field_is(key, "unit")) {
		row->unit = value;
	} else if (wkl_stat_field_is(key, "event")) {
		row->event = value;
	} else if (wkl_stat_field_is(key, "event-runtime") || wkl_stat_field_is(key, "runtime")) {
		row->count.running_ns = figure_of(object, value).value;
	} else if (wkl_stat_field_is(key, "pcnt-running")) {
		row->count.running_percent = figure_of(object, value).value;
	} else if (wkl_stat_field_is(key, "metric-value")) {
		object->metric_value = value;
		wkl_stat_read_figure(value, decimal_mark, &row->metric);
	} else if (wkl_stat_field_is(key, "metric-unit")) {
		object->metric_label = value;
	} else if (wkl_stat_field_is(key, "metricgroup") && value.size) {
		row->event = value;
		row->count.state = WKL_COUNT_METRICS_ONLY;
	} else if (wkl_stat_field_is(key, "interval") || wkl_stat_field_is(key, "timestamp")) {
		object->is_damaged |= !wkl_stat_read_time(value, &row->time);
	} else if (wkl_stat_field_is(key, "cgroup")) {
		row->cgroup = value;
	} else if (wkl_stat_field_is(key, "variance")) {
		row->count.variance = figure_of(object, value).value;
	} else if (wkl_stat_field_is(key, "aggregate-number") ||
		   wkl_stat_field_is(key, "counters")) {
		row->count.cpus = (uint32_t)fmin(figure_of(object, value).value, UINT16_MAX);
	} else {
		take_scope(object, key, value);
	}
}

/* Another program may have written it again, with escapes. It shrinks where it is. */
static size_t unescape(char *quote, size_t size)
{
	g_autofree char *quoted = g_strndup(quote, size + 2);
	json_object *string = json_tokener_parse(quoted);

	if (json_object_is_type(string, json_type_string) &&
	    strlen(json_object_get_string(string)) <= size) {
		size = strlen(json_object_get_string(string));
		memcpy(quote + 1, json_object_get_string(string), size);
	}
	json_object_put(string);
	return size;
}

/* A string ends at a quote that the next pair, or the end of the object or line, follows. */
static char *read_string(char *quote, struct wkl_stat_field *value)
{
	char *end = quote;

	while (*(end += 1 + strcspn(end + 1, "\"\n")) == '"') {
		const char *after = end + 1 + strspn(end + 1, " \t\r");

		if (*after == ',')
			after += 1 + strspn(after + 1, " \t\r");
		if (*after == '"' ? g_ascii_isalpha(after[1]) : strchr("}\n", *after) != NULL)
			break;
	}
	*value = (struct wkl_stat_field){ quote + 1, end - quote - 1 };
	if (*end == '"' && memchr(value->text, '\\', value->size))
		value->size = unescape(quote, value->size);
	return end + (*end == '"');
}

/* Returns where to go on. */
static char *read_pair(char *quote, struct object *object)
{
	struct wkl_stat_field key = { quote + 1 }, value;
	char *next = quote + 1;

	while (g_ascii_islower(*next) || *next == '-')
		next++;
	key.size = next - key.text;
	if (*next != '"')
		return next;
	next += 1 + strspn(next + 1, SPACE);
	if (*next != ':')
		return next;
	next += 1 + strspn(next + 1, SPACE);
	if (*next == '"') {
		next = read_string(next, &value);
	} else {
		value = (struct wkl_stat_field){ next, strcspn(next, SPACE "\"}") };
		next += value.size;
		value.size -= value.size && next[-1] == ',';
	}
	take_pair(object, key, value);
	return next;
}

static struct wkl_error *end_object(struct object *object, struct wkl_stat_block *block,
				    size_t *rows)
{
	struct wkl_stat_field value = { object->metric_value.text ?: "",
					object->metric_value.size };
	struct wkl_error *error = NULL;

	if (wkl_stat_field_starts(object->metric_label, "CPUs"))
		object->row.cpus_decimals = MAX(object->row.metric.decimals, 1);
	// For a count with no metric, some versions print a null label.
	if (!wkl_stat_field_is(object->metric_label, "(null)"))
		wkl_stat_take_metric(&object->row, value, object->metric_label,
				     wkl_stat_field_find(value, ",") ? ',' : '.');
	if (object->has_value && (object->is_damaged || !object->row.event.size))
		error = wkl_error_new("count number %zu lacks its event or has a damaged number; "
				      "copy the file again",
				      *rows + 1);
	else if (object->has_value || object->row.count.state == WKL_COUNT_METRICS_ONLY)
		error = wkl_stat_block_add(block, &object->row);
	else if (object->row.stated_count)
		error = wkl_stat_block_continue(block, &object->row);
	*rows += object->has_value;
	*object = (struct object){ WKL_STAT_EMPTY_ROW };
	return error;
}

struct wkl_error *wkl_stat_read_json(char *text, struct wkl_stat_block *block, size_t *rows,
				     bool *cut)
{
	struct object object = { WKL_STAT_EMPTY_ROW };
	bool is_open = false;

	while (*(text += strcspn(text, "{}\"#"))) {
		if (*text == '"') {
			text = is_open ? read_pair(text, &object) : text + 1;
			continue;
		}
		WKL_TRY(end_object(&object, block, rows));
		if (!strncmp(text, "# started on", strlen("# started on")))
			WKL_TRY(wkl_stat_block_flush(block));
		is_open = *text++ == '{';
	}
	*cut = is_open && text[-1] != '\n';
	return *cut ? NULL : end_object(&object, block, rows);
}
