#include "trace/stamp.h"

#include "base/build_id.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "readers/recordings.h"

#include <inttypes.h>
#include <link.h>
#include <sys/stat.h>
#include <xxhash.h>

/* A folder beyond these is hardly a trace, and may be a circle of links. */
#define MAX_DEPTH 32
#define MAX_ENTRIES 100000
#define SAMPLE_SIZE 4096
/* The kernel's clock for files moves a tick at a time, and a tick is at most 10 ms. */
#define SETTLING_MICROSECONDS 12000

struct stamp {
	/** A sum, since a folder lists its files in any order. */
	uint64_t sum, size, entries;
	/** In microseconds. */
	int64_t last_change;
};

/* Looks for the program or library that holds this very function. */
static int take_build_id(struct dl_phdr_info *object, G_GNUC_UNUSED size_t size, void *result)
{
	uintptr_t here = (uintptr_t)take_build_id - object->dlpi_addr;
	struct wkl_build_id id = { 0 };
	bool is_ours = false;

	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		// NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
		const void *bytes = (const void *)(object->dlpi_addr + segment->p_vaddr);

		is_ours |= segment->p_type == PT_LOAD && here - segment->p_vaddr < segment->p_memsz;
		if (segment->p_type == PT_NOTE && !*id.hex)
			id = wkl_build_id_in_notes(bytes, segment->p_memsz);
	}
	if (is_ours && *id.hex)
		*(uint64_t *)result = XXH3_64bits(id.hex, strlen(id.hex));
	return is_ours;
}

/* For file systems whose times are coarse. A recording's first and last bytes hold its times. */
static bool add_samples(struct stamp *stamp, const char *path)
{
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file file = { 0 };
	struct wkl_error *error = wkl_file_open(&file, path);
	size_t size = MIN(file.size, SAMPLE_SIZE);
	uint8_t bytes[2 * SAMPLE_SIZE];

	error = error ?: wkl_file_read(&file, 0, bytes, size)
			 ?: wkl_file_read(&file, file.size - size, bytes + size, size);
	if (error) {
		wkl_error_free(error);
		return false;
	}
	stamp->sum += XXH3_64bits(bytes, 2 * size);
	return true;
}

static void add_status(struct stamp *stamp, const char *name, const struct stat *status)
{
	const int64_t facts[] = {
		(int64_t)status->st_dev, (int64_t)status->st_ino, status->st_size,
		status->st_mtim.tv_sec,	 status->st_mtim.tv_nsec, status->st_ctim.tv_sec,
		status->st_ctim.tv_nsec,
	};

	stamp->sum += XXH3_64bits_withSeed(facts, sizeof(facts), XXH3_64bits(name, strlen(name)));
	stamp->size += status->st_size;
	stamp->last_change = MAX(stamp->last_change, status->st_ctim.tv_sec * G_USEC_PER_SEC +
							     status->st_ctim.tv_nsec / 1000);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static bool add_folder(struct stamp *stamp, const char *path, size_t root_length, int depth)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

	if (!folder || depth > MAX_DEPTH)
		return false;
	for (const char *name; (name = g_dir_read_name(folder));) {
		g_autofree char *inner = g_strconcat(path, "/", name, NULL);
		struct stat status;

		if (++stamp->entries > MAX_ENTRIES)
			return false;
		if (stat(inner, &status))
			continue;
		if (S_ISREG(status.st_mode))
			add_status(stamp, inner + root_length, &status);
		else if (S_ISDIR(status.st_mode) &&
			 !add_folder(stamp, inner, root_length, depth + 1))
			return false;
	}
	return true;
}

char *wkl_stamp_take(const char *path, uint64_t least_size)
{
	g_autofree char *whole = wkl_recording_root(path);
	struct stamp stamp = { 0 };
	uint64_t build = 0;
	struct stat status;

	dl_iterate_phdr(take_build_id, &build);
	if (!build || !strcmp(path, "-") || stat(whole, &status))
		return NULL;
	// A file of no size may make up its content as it is read, as those of tracefs do.
	if (S_ISREG(status.st_mode) && status.st_size && add_samples(&stamp, whole))
		add_status(&stamp, "", &status);
	else if (!S_ISDIR(status.st_mode) || !add_folder(&stamp, whole, strlen(whole), 0))
		return NULL;
	if (stamp.size < least_size)
		return NULL;

	// A second change within the tick of the first would leave the same times.
	int64_t age = g_get_real_time() - stamp.last_change;

	if (age >= 0 && age < SETTLING_MICROSECONDS)
		g_usleep(SETTLING_MICROSECONDS - age);
	return g_strdup_printf("%016" PRIx64 "%016" PRIx64, build, stamp.sum);
}
