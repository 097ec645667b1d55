#include "readers/recordings.h"

#include "base/output.h"
#include "readers/archive.h"
#include "readers/perfetto/export_marks.h"
#include "readers/reader.h"
#include "readers/spool.h"
#include "readers/text/foreign.h"

/* How `perf stat -o` begins a file. Ours have perf's layouts, but not this line. */
#define PERF_STAT_START "# started on "

static struct wkl_error *load_head(struct wkl_reader_input *input)
{
	WKL_TRY(wkl_file_open(&input->file, input->path));
	return wkl_reader_input_load_head(input);
}

static bool has_file_for(const struct wkl_reader *reader, const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	WKL_AUTO_CLEAR(wkl_reader_input) struct wkl_reader_input input = { .path = path };

	wkl_error_free(load_head(&input));
	return input.head && reader->recognises(&input);
}

/* By its name: a stream may be empty or begin with anything, and a new one would be read too. */
static bool is_part_of_folder(const char *path)
{
	g_autofree char *real = wkl_output_resolve(path);
	g_autofree char *name = g_path_get_basename(real), *folder = g_path_get_dirname(real);
	g_autofree char *inner = g_path_get_basename(folder), *outer = g_path_get_dirname(folder);
	bool is_numbered = *name != '.' && g_ascii_isdigit(name[strlen(name) - 1]);

	return (is_numbered && has_file_for(&wkl_ctf_reader, folder, WKL_CTF_METADATA_NAME)) ||
	       (g_str_equal(inner, "index") && g_str_has_suffix(name, ".idx") &&
		has_file_for(&wkl_ctf_reader, outer, WKL_CTF_METADATA_NAME)) ||
	       (is_numbered && g_str_has_prefix(name, WKL_PERF_HEADER_NAME ".") &&
		has_file_for(&wkl_perf_reader, folder, WKL_PERF_HEADER_NAME)) ||
	       (g_str_has_prefix(inner, "kcore_dir") &&
		has_file_for(&wkl_perf_reader, outer, WKL_PERF_HEADER_NAME));
}

/* What the file is, if it must be kept. */
static const char *describe(const struct wkl_reader_input *input)
{
	// No result is compressed or an archive, so what is inside need not be looked at.
	if (wkl_is_compressed(input->head, input->head_size))
		return "a compressed file, which may hold a recording";
	if (wkl_is_archive(input->head, input->head_size))
		return "an archive, which may hold a recording";

	const struct wkl_reader *reader = wkl_reader_for(input);

	if (reader)
		return reader == &wkl_perfetto_reader && wkl_is_perfetto_export(input)
			       ? NULL
			       : "a recording";
	if (g_str_has_prefix((const char *)input->head, PERF_STAT_START))
		return "a recording of perf stat";
	if (wkl_name_foreign((const char *)input->head, input->head_size, 1))
		return "another tool's recording";
	return NULL;
}

struct wkl_error *wkl_check_not_recording(const char *path)
{
	if (is_part_of_folder(path))
		return wkl_error_usage("%s: that name belongs to the recording in its folder; "
				       "choose another name",
				       path);
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return NULL;

	struct wkl_reader_input input = { .path = path };
	struct wkl_error *error = load_head(&input);
	const char *what = error || !input.head_size ? NULL : describe(&input);

	wkl_reader_input_clear(&input);
	if (what)
		return wkl_error_usage("%s: writing it would replace %s; give the output a name of "
				       "its own",
				       path, what);
	return wkl_error_prefix(error, "cannot write %s, which may be a recording", path);
}

char *wkl_recording_root(const char *path)
{
	g_autofree char *name = g_path_get_basename(path), *folder = g_path_get_dirname(path);
	g_autofree char *first_part = g_strconcat(path, ".0", NULL);
	size_t archive_length = wkl_archive_prefix(path);

	if (archive_length)
		return g_strndup(path, archive_length);
	if (g_str_equal(name, WKL_CTF_METADATA_NAME)
		    ? has_file_for(&wkl_ctf_reader, folder, name)
		    : g_str_equal(name, WKL_PERF_HEADER_NAME) &&
			      g_file_test(first_part, G_FILE_TEST_EXISTS))
		return g_steal_pointer(&folder);
	return g_strdup(path);
}
