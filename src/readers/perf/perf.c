#include "readers/perf/perf.h"

#include "base/number.h"

#include <errno.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAGIC_SIZE 8

static void clear(struct wkl_source *source)
{
	struct wkl_perf *perf = (struct wkl_perf *)source;

	WKL_FOR_EACH (attr, &perf->attrs)
		g_free(attr->name);
	WKL_FOR_EACH (stream, &perf->streams)
		wkl_perf_stream_clear(stream);
	wkl_array_clear(&perf->attrs);
	wkl_array_clear(&perf->streams);
	g_clear_pointer(&perf->zstd, wkl_zstd_contexts_free);
	wkl_array_clear(&perf->blocks);
	wkl_array_clear(&perf->watched_cpus);
	wkl_array_clear(&perf->split_record);
	for (int i = 0; i < WKL_PERF_KEPT_FEATURES; i++)
		g_bytes_unref(perf->kept_features[i]);
	wkl_map_clear(&perf->ids);
	wkl_array_clear(&perf->id_table.entries);
	wkl_perf_deferred_clear(&perf->deferred);
	wkl_map_clear(&perf->workload.perf_pids);
	g_clear_pointer(&perf->pmus, g_hash_table_unref);
	wkl_tracing_data_clear(&perf->tracing);
}

static const struct wkl_source_ops ops = { wkl_perf_prepare, wkl_perf_decode, clear };

static bool recognises(const struct wkl_reader_input *input)
{
	if (!input->is_folder)
		return wkl_perf_has_magic(input->head, input->head_size);

	g_autofree char *path = g_build_filename(input->path, WKL_PERF_HEADER_NAME, NULL);
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file file = { 0 };
	uint8_t magic[MAGIC_SIZE] = { 0 };

	// One that cannot be read is ours too, so that the user is told why.
	if (!input->tree && access(path, R_OK) && errno == EACCES)
		return true;
	wkl_error_free(wkl_tree_open(input->tree, path, &file)
			       ?: wkl_file_read(&file, 0, magic, sizeof(magic)));
	return wkl_perf_has_magic(magic, sizeof(magic));
}

/* Takes @p file. */
static struct wkl_error *add_stream(struct wkl_perf *perf, struct wkl_file *file, const char *label)
{
	struct wkl_perf_stream *stream = wkl_array_push(&perf->streams);

	WKL_TRY_ALLOC(stream);
	*stream = (struct wkl_perf_stream){ .file = *file,
					    .end = file->size,
					    .label = g_strdup(label) };
	*file = (struct wkl_file){ 0 };
	return NULL;
}

static struct wkl_error *add_folder_file(struct wkl_perf *perf, const struct wkl_tree *tree,
					 const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autofree char *label = g_strconcat("its file ", name, NULL);
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file file = { 0 };

	WKL_TRY(wkl_error_prefix(wkl_tree_open(tree, path, &file) ?: wkl_file_watch(&file), "%s",
				 name));
	return add_stream(perf, &file, label);
}

/* `perf record --threads` writes data.0, data.1 and so on beside the header. */
static struct wkl_error *add_thread_files(struct wkl_perf *perf, const struct wkl_tree *tree,
					  const char *folder)
{
	g_autoptr(GPtrArray) names = wkl_tree_list(tree, folder);
	guint64 count = 0, number;

	for (guint i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];

		if (g_str_has_prefix(name, WKL_PERF_HEADER_NAME ".") &&
		    g_ascii_string_to_unsigned(name + strlen(WKL_PERF_HEADER_NAME "."), 10, 0,
					       WKL_MAX_CPUS, &number, NULL))
			count = MAX(count, number + 1);
	}
	for (unsigned i = 0; i < count; i++) {
		g_autofree char *name = g_strdup_printf(WKL_PERF_HEADER_NAME ".%u", i);
		g_autofree char *path = g_build_filename(folder, name, NULL);

		if (tree ? wkl_tree_file_size(tree, path) >= 0
			 : g_file_test(path, G_FILE_TEST_EXISTS)) {
			WKL_TRY(add_folder_file(perf, tree, folder, name));
			perf->ring_files += perf->ring_files == i;
		} else {
			perf->ring_count = count;
		}
	}
	return NULL;
}

static const char *clock_name(const struct wkl_perf_attr *attr)
{
	if (!attr->use_clockid)
		return "perf (the scheduler's clock)";
	switch (attr->clockid) {
	case CLOCK_REALTIME:
		return "realtime";
	case CLOCK_MONOTONIC:
		return "monotonic";
	case CLOCK_MONOTONIC_RAW:
		return "monotonic_raw";
	case CLOCK_BOOTTIME:
		return "boottime";
	case CLOCK_TAI:
		return "tai";
	default:
		return NULL;
	}
}

static int64_t recorded_by(const struct wkl_perf *perf)
{
	const struct wkl_source *source = &perf->source;
	struct stat status;

	// The trace's own word outlasts a copy of the file.
	if (source->facts.has_clock_offset && source->end != WKL_NO_TIME)
		return source->end + source->facts.clock_offset;
	if (fstat(perf->streams.items[0].file.fd, &status) || status.st_mtime < 0 ||
	    status.st_mtime > WKL_MAX_TIME / WKL_SECOND)
		return 0;
	return status.st_mtime * WKL_SECOND + status.st_mtim.tv_nsec;
}

static void complete_facts(struct wkl_perf *perf)
{
	struct wkl_trace_facts *facts = &perf->source.facts;
	const char *form = perf->is_folder ? "folder" : "file";

	facts->format = g_strdup_printf("perf.data (%s%s%s%s%s)", perf->is_pipe ? "pipe" : form,
					perf->is_compressed ? ", zstd" : "",
					perf->swap != WKL_HOST_IS_BIG_ENDIAN ? ", big-endian" : "",
					perf->is_simpleperf ? ", by simpleperf" : "",
					perf->is_stat ? ", by perf stat" : "");
	facts->states_scope = true;
	facts->holds_counts = perf->is_stat;
	facts->clock = g_strdup(clock_name(&perf->attrs.items[0]));
	WKL_FOR_EACH (attr, &perf->attrs)
		facts->per_task |= attr->enable_on_exec && !wkl_perf_attr_is_tracking(attr);
	facts->recorded_by = recorded_by(perf);
	// Elsewhere the clock comes from a timer that has nothing to do with the CPU's speed.
	if (g_pattern_match_simple("*86*", facts->architecture ?: ""))
		facts->tsc_hz = perf->clock_source_hz;
	facts->workload_pid = wkl_perf_workload_pid(&perf->workload, facts->per_task);
}

static struct wkl_error *open_perf(struct wkl_reader_input *input, struct wkl_source **result)
{
	WKL_AUTO(wkl_source)
	struct wkl_source *source = wkl_source_new(sizeof(struct wkl_perf), &ops, input->path);
	struct wkl_perf *perf = (struct wkl_perf *)source;
	g_autofree char *folder =
		input->is_folder ? g_strdup(input->path) : g_path_get_dirname(input->path);

	WKL_TRY(input->is_folder ? add_folder_file(perf, input->tree, folder, WKL_PERF_HEADER_NAME)
				 : add_stream(perf, &input->file, "the file"));
	WKL_TRY(wkl_perf_read_header(perf));
	if (perf->is_folder || input->is_folder)
		WKL_TRY(add_thread_files(perf, input->tree, folder));
	WKL_TRY(wkl_perf_index(perf, input->pool));
	if (!perf->attrs.count)
		return wkl_error_new("%s; record it again",
				     source->damage ?: "it ends before it describes any event");
	WKL_TRY(wkl_perf_add_types(perf, input->formats_from));
	complete_facts(perf);
	*result = g_steal_pointer(&source);
	return NULL;
}

const struct wkl_reader wkl_perf_reader = { .what = "a perf.data",
					    .recognises = recognises,
					    .open = open_perf };
