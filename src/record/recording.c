#include "record/recording.h"

#include "readers/perf/addendum.h"
#include "record/compress.h"
#include "record/naming.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <stdio.h>
#include <sys/stat.h>

struct waiting {
	struct wkl_recording *recording;
	GPid perf;
	bool ended;
};

struct wkl_error *wkl_recording_check_path(const struct wkl_recording *recording)
{
	struct stat status;

	if (g_str_equal(recording->path, "-") || !*recording->path)
		return wkl_error_usage("a recording needs a file: use -o FILE");
	if (lstat(recording->path, &status) != 0)
		return NULL;
	if (!S_ISREG(status.st_mode))
		return wkl_error_new("%s exists and is not a plain file; name another with -o",
				     recording->path);
	if (!recording->replace)
		return wkl_error_new("%s exists; name another file with -o, or replace it with "
				     "--force",
				     recording->path);
	return NULL;
}

struct wkl_error *wkl_recording_create_draft(struct wkl_recording *recording)
{
	g_autofree char *draft = g_strconcat(recording->path, ".part-XXXXXX", NULL);
	int fd = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		return wkl_error_errno(errno, "cannot create %s", recording->path);
	recording->file = (struct wkl_file){ .fd = fd, .open = true };
	recording->draft = g_steal_pointer(&draft);
	return NULL;
}

static gboolean stop_perf(void *data)
{
	struct waiting *waiting = data;

	waiting->recording->stopped = true;
	if (!waiting->ended)
		kill(waiting->perf, SIGINT);
	return G_SOURCE_CONTINUE;
}

static void perf_ended(G_GNUC_UNUSED GPid pid, int wait_status, void *data)
{
	struct waiting *waiting = data;

	waiting->recording->wait_status = wait_status;
	waiting->ended = true;
}

struct wkl_error *wkl_recording_run(struct wkl_recording *recording,
				    const struct wkl_record_plan *plan)
{
	/* The workload gets the descriptors that it would have had on its own. */
	const GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
				  G_SPAWN_CHILD_INHERITS_STDIN | G_SPAWN_LEAVE_DESCRIPTORS_OPEN;
	struct waiting waiting = { .recording = recording };
	g_autoptr(GError) failure = NULL;
	g_auto(GStrv) command = NULL;
	unsigned on_interrupt, on_terminate;

	WKL_TRY(wkl_recording_create_draft(recording));
	command = wkl_record_plan_command(plan, recording->draft);
	if (plan->system_wide)
		recording->witness = wkl_witness_new();

	on_interrupt = g_unix_signal_add(SIGINT, stop_perf, &waiting);
	on_terminate = g_unix_signal_add(SIGTERM, stop_perf, &waiting);
	if (g_spawn_async(NULL, command, NULL, flags, NULL, NULL, &waiting.perf, &failure)) {
		g_child_watch_add(waiting.perf, perf_ended, &waiting);
		while (!waiting.ended)
			g_main_context_iteration(NULL, true);
	}
	g_source_remove(on_interrupt);
	g_source_remove(on_terminate);
	return failure ? wkl_error_new("%s", failure->message) : NULL;
}

/** A recording is readable by its owner alone, and the next command will run without sudo. */
static void give_to_sudo_user(int fd)
{
	const char *user = g_getenv("SUDO_UID"), *group = g_getenv("SUDO_GID");
	guint64 uid, gid;

	if (geteuid() != 0 || !user || !group ||
	    !g_ascii_string_to_unsigned(user, 10, 0, G_MAXUINT32, &uid, NULL) ||
	    !g_ascii_string_to_unsigned(group, 10, 0, G_MAXUINT32, &gid, NULL))
		return;

	/* On a file system without owners it stays as it is. */
	G_GNUC_UNUSED int ignored = fchown(fd, (uid_t)uid, (gid_t)gid);
}

struct wkl_error *wkl_recording_keep(struct wkl_recording *recording)
{
	g_autofree char *draft = g_steal_pointer(&recording->draft);
	struct wkl_error *error = wkl_recording_check_path(recording);

	give_to_sudo_user(recording->file.fd);
	if (!error && rename(draft, recording->path) != 0)
		error = wkl_error_errno(errno, "cannot rename it to %s", recording->path);
	return wkl_error_prefix(error, "the recording stays in %s", draft);
}

static struct wkl_error *append(int fd, off_t offset, const GString *addendum)
{
	int code = lseek(fd, offset, SEEK_SET) < 0
			   ? errno
			   : wkl_write_all(fd, addendum->str, addendum->len);

	if (!code)
		return NULL;

	// A part that stays is passed over by every reader.
	G_GNUC_UNUSED int ignored = ftruncate(fd, offset);

	return wkl_error_errno(code, "cannot write");
}

struct wkl_error *wkl_recording_add_snapshot(struct wkl_recording *recording,
					     struct wkl_source *source, struct wkl_pool *pool,
					     struct wkl_snapshot *snapshot,
					     const struct wkl_processes *processes, bool with_names)
{
	WKL_AUTO(wkl_carried_names) struct wkl_carried_names *names = NULL;

	if (with_names)
		WKL_TRY(wkl_name_addresses(source, pool, processes, snapshot, &names));

	g_autoptr(GString) addendum = wkl_addendum_format(snapshot, names);

	return append(recording->file.fd, (off_t)source->facts.addendum_at, addendum);
}

struct wkl_error *wkl_recording_add_addendum(struct wkl_recording *recording,
					     const struct wkl_record_plan *plan,
					     struct wkl_source *source)
{
	WKL_AUTO(wkl_pool) struct wkl_pool *pool = wkl_pool_new(0);
	WKL_AUTO(wkl_snapshot) struct wkl_snapshot *snapshot = NULL;

	// A file that perf did not finish has no end to put it at.
	if (!source->facts.addendum_at || (!recording->witness && !plan->has_addresses))
		return NULL;
	if (recording->witness)
		WKL_TRY(wkl_witness_report(recording->witness, source->start, source->end,
					   &snapshot));
	return wkl_recording_add_snapshot(recording, source, pool, snapshot,
					  wkl_witness_processes(recording->witness),
					  plan->has_addresses);
}

struct wkl_error *wkl_recording_compress(struct wkl_recording *recording)
{
	WKL_AUTO_CLEAR(wkl_recording)
	struct wkl_recording compressed = { .path = recording->path, .replace = true };

	recording->file.size = MAX(lseek(recording->file.fd, 0, SEEK_END), 0);
	WKL_TRY(wkl_recording_create_draft(&compressed));
	WKL_TRY(wkl_compress_recording(&recording->file, compressed.file.fd));
	return wkl_recording_keep(&compressed);
}

void wkl_recording_clear(struct wkl_recording *recording)
{
	wkl_file_clear(&recording->file);
	g_clear_pointer(&recording->witness, wkl_witness_free);
	if (recording->draft)
		unlink(recording->draft);
	g_clear_pointer(&recording->draft, g_free);
}
