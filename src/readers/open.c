#include "readers/open.h"

#include "base/graph_magic.h"
#include "readers/archive.h"
#include "readers/members.h"
#include "readers/reader.h"
#include "readers/spool.h"
#include "readers/text/foreign.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEAD_SIZE ((size_t)64 * 1024)
#define SUPPORTED                                                                              \
	"give a perf.data, an LTTng folder, a trace.dat, a Perfetto trace, or ftrace or perf " \
	"script text"

/* The first that recognises an input reads it. */
static const struct wkl_reader *const readers[] = {
	&wkl_perf_reader,     &wkl_ctf_reader,	&wkl_trace_dat_reader,
	&wkl_perfetto_reader, &wkl_text_reader,
};

const struct wkl_reader *wkl_reader_for(const struct wkl_reader_input *input)
{
	for (size_t i = 0; i < G_N_ELEMENTS(readers); i++)
		if (readers[i]->recognises(input))
			return readers[i];
	return NULL;
}

static struct wkl_error *access_error(int code)
{
	struct wkl_error *error = wkl_error_errno(code, "cannot open");

	if (code == ENOENT)
		return wkl_error_advise(error, "name a trace, or make one with 'wakeline record'");
	if (code == EACCES)
		return wkl_error_advise(
			error,
			"run as its owner, or have it made readable (sudo chown \"$USER\" FILE)");
	return error;
}

static struct wkl_error *open_file(struct wkl_reader_input *input, const char *path)
{
	if (!strcmp(path, "-")) {
		if (isatty(STDIN_FILENO))
			return wkl_error_new(
				"it is a terminal; pipe a trace into it, or name a file");
		return wkl_spool_stream(STDIN_FILENO, &input->file);
	}

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct wkl_error *error = NULL;
	struct stat status;

	if (fd < 0)
		return access_error(errno);
	if (fstat(fd, &status)) {
		error = access_error(errno);
	} else if (S_ISDIR(status.st_mode)) {
		input->is_folder = true;
	} else if (S_ISREG(status.st_mode) && status.st_size) {
		input->file = (struct wkl_file){ .size = status.st_size, .fd = fd, .open = true };
		return wkl_file_watch(&input->file);
	} else {
		// A pipe, or a file that makes up its content as it is read, as tracefs does.
		error = wkl_spool_stream(fd, &input->file);
	}
	close(fd);
	return error;
}

struct wkl_error *wkl_reader_input_load_head(struct wkl_reader_input *input)
{
	input->head_size = MIN(input->file.size, HEAD_SIZE);
	return wkl_file_load(&input->file, 0, input->head_size, &input->head);
}

struct wkl_error *wkl_reader_input_open(struct wkl_reader_input *input, char **damage)
{
	size_t length = wkl_archive_prefix(input->path) ?: strlen(input->path);
	g_autofree char *path = g_strndup(input->path, length);
	const char *member = input->path + length;

	WKL_TRY(open_file(input, path));
	if (input->is_folder)
		return NULL;

	uint64_t allowance = wkl_allowance_for(input->file.size);

	WKL_TRY(wkl_spool_decompress(&input->file, input->pool, damage));
	WKL_TRY(wkl_reader_input_load_head(input));
	if (wkl_is_archive(input->head, input->head_size))
		WKL_TRY(wkl_enter_archive(input, strcmp(path, "-") ? path : "/dev/stdin", member,
					  allowance - MIN(allowance, input->file.size), damage));
	else if (*member)
		return access_error(ENOTDIR);
	if (!input->is_folder && !input->file.size)
		return wkl_error_new("%s; record or copy it again", *damage ?: "the file is empty");
	return NULL;
}

void wkl_reader_input_clear(struct wkl_reader_input *input)
{
	wkl_file_clear(&input->file);
	g_clear_pointer(&input->head, g_free);
	g_clear_pointer(&input->tree, wkl_tree_unref);
	g_clear_pointer(&input->member_path, g_free);
}

/* It comes first, as the cause of whatever the reader found. */
static void add_wrappers_damage(struct wkl_source *source, const char *damage)
{
	g_autofree char *own = g_steal_pointer(&source->damage);

	wkl_source_note_damage(source, "%s%s%s", damage, own ? "; " : "", own ?: "");
}

static struct wkl_error *open_input(struct wkl_reader_input *input, wkl_head_test *holds_counts,
				    struct wkl_source **source)
{
	g_autofree char *damage = NULL;

	WKL_TRY(wkl_reader_input_open(input, &damage));
	if (input->head && wkl_has_graph_magic(input->head, input->head_size))
		return wkl_error_new("it is a saved graph, which holds no events; give its name to "
				     "'wakeline graph', 'why', 'spans' or 'view'");

	const struct wkl_reader *reader = wkl_reader_for(input);

	if (reader) {
		struct wkl_error *error = reader->open(input, source);

		// What the reader misses may be what the archive has lost.
		if (error)
			return input->tree && damage ? wkl_error_prefix(error, "%s", damage)
						     : error;
		wkl_source_finish_index(*source);
		if (damage)
			add_wrappers_damage(*source, damage);
		return NULL;
	}
	if (input->head && holds_counts && holds_counts(input->head, input->head_size))
		return wkl_error_new("it holds perf stat's counts, and no events; give it to "
				     "'wakeline stat'");

	const char *foreign =
		input->head ? wkl_name_foreign((const char *)input->head, input->head_size, 1)
			    : NULL;

	if (foreign)
		return wkl_error_new("%s", foreign);
	return wkl_error_new("%s; " SUPPORTED,
			     input->is_folder ? "this folder holds no trace" : "not a trace");
}

struct wkl_error *wkl_source_open(const char *path, struct wkl_pool *pool,
				  const struct wkl_source *formats_from,
				  wkl_head_test *holds_counts, struct wkl_source **source)
{
	struct wkl_reader_input input = { .path = path,
					  .pool = pool,
					  .formats_from = formats_from };
	struct wkl_error *error = open_input(&input, holds_counts, source);
	const char *name = strcmp(path, "-") ? path : "standard input";

	wkl_reader_input_clear(&input);
	if (!error && name != path) {
		g_free((*source)->path);
		(*source)->path = g_strdup(name);
	}
	return wkl_error_prefix(error, "%s", name);
}
