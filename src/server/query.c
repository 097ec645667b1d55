#include "server/query.h"

#include <inttypes.h>

#define MAX_QUERY_TIME (INT64_MAX / 8)

void wkl_query_parse(struct wkl_query *query, const char *text)
{
	g_autoptr(GError) fault = NULL;

	if (strlen(text) > WKL_MAX_QUERY_LENGTH) {
		wkl_error_keep_first(
			&query->error,
			wkl_error_usage("a query may have at most %d bytes", WKL_MAX_QUERY_LENGTH));
		return;
	}
	query->taken = g_ptr_array_new_with_free_func(g_free);
	query->parameters = g_uri_parse_params(text, -1, "&", G_URI_PARAMS_WWW_FORM, &fault);
	if (!query->parameters)
		wkl_error_keep_first(&query->error,
				     wkl_error_usage("bad query: %s", fault->message));
}

void wkl_query_clear(struct wkl_query *query)
{
	g_clear_pointer(&query->parameters, g_hash_table_unref);
	g_clear_pointer(&query->taken, g_ptr_array_unref);
	g_clear_pointer(&query->error, wkl_error_free);
}

struct wkl_error *wkl_query_check(struct wkl_query *query)
{
	g_autoptr(GList) left = query->parameters ? g_hash_table_get_keys(query->parameters) : NULL;

	if (left)
		wkl_error_keep_first(&query->error, wkl_error_usage("this query takes no '%s'",
								    (const char *)left->data));
	return g_steal_pointer(&query->error);
}

bool wkl_query_has(const struct wkl_query *query, const char *key)
{
	return query->parameters && g_hash_table_contains(query->parameters, key);
}

const char *wkl_query_text(struct wkl_query *query, const char *key)
{
	void *own_key, *value;

	if (!query->parameters ||
	    !g_hash_table_steal_extended(query->parameters, key, &own_key, &value))
		return NULL;
	g_free(own_key);
	g_ptr_array_add(query->taken, value);
	return value;
}

static int64_t parse_integer(struct wkl_query *query, const char *key, const char *text,
			     int64_t least, int64_t most)
{
	gint64 number;

	if (text && least <= most && g_ascii_string_to_signed(text, 10, least, most, &number, NULL))
		return number;
	wkl_error_keep_first(&query->error,
			     least > most
				     ? wkl_error_usage("this trace has no '%s' to choose", key)
				     : wkl_error_usage("'%s' needs a whole number from %" PRId64
						       " to %" PRId64,
						       key, least, most));
	return least;
}

int64_t wkl_query_integer(struct wkl_query *query, const char *key, int64_t least, int64_t most)
{
	return parse_integer(query, key, wkl_query_text(query, key), least, most);
}

int64_t wkl_query_time(struct wkl_query *query, const char *key)
{
	return wkl_query_integer(query, key, -MAX_QUERY_TIME, MAX_QUERY_TIME);
}

int wkl_query_choice(struct wkl_query *query, const char *key, const char *choices)
{
	const char *text = wkl_query_text(query, key);
	g_auto(GStrv) names = g_strsplit(choices, "|", 0);

	for (int i = 0; text && names[i]; i++)
		if (!strcmp(text, names[i]))
			return i;
	if (text)
		wkl_error_keep_first(&query->error,
				     wkl_error_usage("'%s' is one of %s", key, choices));
	return -1;
}

bool wkl_query_flag(struct wkl_query *query, const char *key)
{
	return wkl_query_choice(query, key, "0|false|1|true") > 1;
}

void wkl_query_ids(struct wkl_query *query, const char *key, size_t bound, struct wkl_ids *ids)
{
	g_auto(GStrv) words = g_strsplit(wkl_query_text(query, key) ?: "", ",", 0);

	ids->count = 0;
	if (g_strv_length(words) > WKL_MAX_QUERY_ROWS)
		wkl_error_keep_first(&query->error, wkl_error_usage("'%s' may list at most %d", key,
								    WKL_MAX_QUERY_ROWS));
	for (char **word = words; *word && !query->error; word++)
		ids->items[ids->count++] = parse_integer(query, key, *word, 0, (int64_t)bound - 1);
}

struct wkl_view wkl_query_stretch(struct wkl_query *query)
{
	struct wkl_view view = { .from = wkl_query_time(query, "from") };

	if ((view.to = wkl_query_time(query, "to")) <= view.from)
		wkl_error_keep_first(&query->error,
				     wkl_error_usage("'to' must be later than 'from'"));
	return view;
}

struct wkl_view wkl_query_view(struct wkl_query *query)
{
	struct wkl_view view = wkl_query_stretch(query);

	view.width = wkl_query_integer(query, "width", 1, WKL_MAX_WIDTH);
	return view;
}
