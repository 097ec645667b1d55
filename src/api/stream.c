/*
 * A result as an Arrow C stream, a chunk to a batch. A consumer may move any child out of its
 * parent and keep it, so each schema and array holds the table by itself.
 */

#include "api/api.h"

struct position {
	struct wkl_arrow_table *table;
	size_t next_chunk;
};

struct schema_parts {
	struct wkl_arrow_table *table;
	struct ArrowSchema *children;
};

struct array_parts {
	struct wkl_arrow_table *table;
	struct ArrowArray *children;
	const void *buffers[3];
};

static void release_schema(struct ArrowSchema *schema)
{
	struct schema_parts *parts = schema->private_data;

	for (int64_t i = 0; i < schema->n_children; i++)
		if (parts->children[i].release)
			parts->children[i].release(&parts->children[i]);
	wkl_arrow_table_free(parts->table);
	g_free(schema->children);
	g_free(parts->children);
	g_free(parts);
	schema->release = NULL;
}

static void start_schema(struct ArrowSchema *schema, const struct wkl_arrow_table *table,
			 const char *format, const char *name, size_t child_count)
{
	struct schema_parts *parts = g_new(struct schema_parts, 1);

	parts->table = wkl_arrow_table_hold(table);
	parts->children = g_new(struct ArrowSchema, child_count);
	*schema = (struct ArrowSchema){ .format = format,
					.name = name,
					.n_children = child_count,
					.children = g_new(struct ArrowSchema *, child_count),
					.release = release_schema,
					.private_data = parts };
	for (size_t i = 0; i < child_count; i++)
		schema->children[i] = &parts->children[i];
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
	static const char *const formats[] = {
		[WKL_ARROW_INT64] = "l",
		[WKL_ARROW_FLOAT64] = "g",
		[WKL_ARROW_BITS] = "b",
		[WKL_ARROW_LARGE_UTF8] = "U",
	};
	const struct wkl_arrow_table *table = ((struct position *)stream->private_data)->table;

	start_schema(schema, table, "+s", "", table->column_count);
	for (size_t i = 0; i < table->column_count; i++) {
		start_schema(schema->children[i], table, formats[table->columns[i].layout],
			     table->columns[i].name, 0);
		schema->children[i]->flags = ARROW_FLAG_NULLABLE;
	}
	return 0;
}

static void release_array(struct ArrowArray *array)
{
	struct array_parts *parts = array->private_data;

	for (int64_t i = 0; i < array->n_children; i++)
		if (parts->children[i].release)
			parts->children[i].release(&parts->children[i]);
	wkl_arrow_table_free(parts->table);
	g_free(array->children);
	g_free(parts->children);
	g_free(parts);
	array->release = NULL;
}

static void start_array(struct ArrowArray *array, const struct wkl_arrow_table *table, size_t rows,
			size_t buffer_count, size_t child_count)
{
	struct array_parts *parts = g_new0(struct array_parts, 1);

	parts->table = wkl_arrow_table_hold(table);
	parts->children = g_new(struct ArrowArray, child_count);
	*array = (struct ArrowArray){ .length = rows,
				      .n_buffers = buffer_count,
				      .n_children = child_count,
				      .buffers = parts->buffers,
				      .children = g_new(struct ArrowArray *, child_count),
				      .release = release_array,
				      .private_data = parts };
	for (size_t i = 0; i < child_count; i++)
		array->children[i] = &parts->children[i];
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch)
{
	struct position *position = stream->private_data;
	const struct wkl_arrow_table *table = position->table;

	if (position->next_chunk == table->chunks.count) {
		*batch = (struct ArrowArray){ 0 };
		return 0;
	}

	const struct wkl_arrow_chunk *chunk = table->chunks.items[position->next_chunk++];

	start_array(batch, table, chunk->rows, 1, table->column_count);
	for (size_t i = 0; i < table->column_count; i++) {
		const struct wkl_arrow_array *array = &chunk->arrays[i];
		struct ArrowArray *child = batch->children[i];
		bool is_text = table->columns[i].layout == WKL_ARROW_LARGE_UTF8;

		start_array(child, table, chunk->rows, is_text ? 3 : 2, 0);
		child->null_count = array->unknown_count;
		child->buffers[0] = array->unknown_count ? array->known : NULL;
		child->buffers[1] = array->values;
		// Some consumers refuse a null pointer even for a buffer of no bytes.
		child->buffers[2] = array->text.items ?: array->values;
	}
	return 0;
}

static const char *get_last_error(G_GNUC_UNUSED struct ArrowArrayStream *stream)
{
	return NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
	struct position *position = stream->private_data;

	wkl_arrow_table_free(position->table);
	g_free(position);
	stream->release = NULL;
}

void wkl_result_stream(const struct wkl_result *result, struct ArrowArrayStream *stream)
{
	struct position *position = g_new0(struct position, 1);

	position->table = wkl_arrow_table_hold(wkl_result_table(result));
	*stream = (struct ArrowArrayStream){ get_schema, get_next, get_last_error, release_stream,
					     position };
}
