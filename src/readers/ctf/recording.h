/**
 * @file
 * A recording: all the CTF traces in a folder, read as one source.
 *
 * Opening it takes these steps. folders.c finds the traces and reads their metadata; clocks.h puts
 * them on one time line; packets.h lists each stream's packets; scan.c steps through all events
 * once, because they have no length and a packet can be cut into blocks in no other way; losses.c
 * says what is missing.
 */
#pragma once

#include "base/file.h"
#include "base/pool.h"
#include "event/source.h"
#include "readers/ctf/walk.h"
#include "readers/reader.h"

/** A folder with a `metadata` file. */
struct wkl_ctf_trace {
	const struct wkl_tree *tree;
	char *folder;
	/** Shared by traces whose metadata is the same; NULL if that cannot be read. */
	struct wkl_ctf_layout *layout;
	/** Rotated chunks and snapshots of one trace have the same number. */
	uint32_t identity;
	uint64_t metadata_size;
};

struct wkl_ctf_packet {
	const struct wkl_ctf_file *file;
	const struct wkl_ctf_stream *stream;
	/** Tells the streams of one class apart. */
	uint64_t instance;
	/** In the file, in bytes. */
	uint64_t offset;
	/** Where its events lie, in bits from its start. */
	uint64_t start, end;
	struct wkl_ctf_roles roles;
	/** wkl_ctf_stream.packet_slots of them if the stream needs them, else NULL. */
	const uint64_t *slots;
	int32_t cpu;
	/** The file ends before the packet's events do. */
	bool is_cut;
	/** What follows the packet in its file is damaged or missing. */
	bool ends_badly;

	/* The scan of its events fills in the rest. */
	/** The times that the packet claims; without `has_last_time`, that of its last event. */
	int64_t first_time, last_time;
	bool has_last_time;
	/** Of the last event that could be read; `first_time` if there is none. */
	int64_t last_event_time;
	/** If LTTng discarded events: from when on one might not have fitted, or WKL_NO_TIME. */
	int64_t full_time;
	/** Why the events from `fault_position` on cannot be read. */
	enum wkl_ctf_fault fault;
	uint64_t fault_position;
};

/** A file of packets. */
struct wkl_ctf_file {
	const struct wkl_ctf_trace *trace;
	char *path;
	/** Open only for the first few, as a recording can have thousands. */
	struct wkl_file file;
	WKL_ARRAY(struct wkl_ctf_packet) packets;
	/** Holds the packets' slots. */
	struct wkl_arena arena;
	/** The first thing that is wrong with it, as a clause; NULL if nothing is. */
	char *damage;
	/** Its first bytes are not a packet. */
	bool starts_badly;
	struct wkl_error *error;
};

/** Some events of one packet. */
struct wkl_ctf_block {
	const struct wkl_ctf_packet *packet;
	uint64_t start, end;
	/** The stream's clock before the first event, and the time of the earliest. */
	uint64_t cycles;
	int64_t time;
	uint32_t event_count;
};

struct wkl_ctf_recording {
	struct wkl_source source;
	/** The folder that was searched, and the archive's members if it is among them. */
	struct wkl_tree *tree;
	char *root;
	/** By folder name. */
	WKL_ARRAY(struct wkl_ctf_trace) traces;
	WKL_ARRAY(struct wkl_ctf_layout *) layouts;
	/** The kernel's trace if there is one, else the first. */
	const struct wkl_ctf_trace *main;
	WKL_ARRAY(struct wkl_ctf_file) files;
	/** Stream by stream, each in order and without repeats. */
	WKL_ARRAY(struct wkl_ctf_packet *) packets;
	WKL_ARRAY(struct wkl_ctf_block) blocks;
};

/** A path within the recording, as messages give it. */
static inline const char *wkl_ctf_short_path(const struct wkl_ctf_recording *recording,
					     const char *path)
{
	path += strlen(recording->root);
	return path + strspn(path, "/");
}

/* folders.c */
/** Whether there is a metadata file in @p folder or below it, or may be but for permissions. */
bool wkl_ctf_folder_has_trace(const struct wkl_tree *tree, const char *folder);
/**
 * Fills in `traces`, `layouts`, `main` and the paths of `files`. A trace whose metadata cannot be
 * read is damage, unless it is the only one. Traces of several recordings are an error.
 */
struct wkl_error *wkl_ctf_find_traces(struct wkl_ctf_recording *recording, bool recursive);

/* scan.c */
/** Fills in the recording's blocks, the source's extents and the packets' times and faults. */
struct wkl_error *wkl_ctf_scan(struct wkl_ctf_recording *recording, struct wkl_pool *pool);

/* losses.c */
/** Adds the source's losses, once the packets have been scanned. */
struct wkl_error *wkl_ctf_find_losses(struct wkl_ctf_recording *recording);
