/**
 * @file
 * Where an address lies: in which file of code, and how far into it.
 *
 * Finding that needs the trace (spaces.h) and no file. Naming it needs the files (namer.h) and no
 * trace. These two structures are all that passes between the steps, so they can be saved.
 */
#pragma once

#include "event/carried_names.h"

enum wkl_module_kind {
	/** No map holds the address, which is then the offset. */
	WKL_MODULE_UNKNOWN,
	/** A program, a library or the vdso. Offsets are into the file. */
	WKL_MODULE_FILE,
	/** Memory with no file behind it. `path` is its JIT map file, and offsets are addresses. */
	WKL_MODULE_JIT,
	/* In the rest, offsets are addresses too. */
	WKL_MODULE_KERNEL,
	WKL_MODULE_KERNEL_MODULE,
	/** Code that the kernel made, such as a BPF program. `name` is its one symbol. */
	WKL_MODULE_KERNEL_CODE,
};

/** Strings are never NULL, but may be empty. Zero is "not known". */
struct wkl_module {
	enum wkl_module_kind kind;
	/** As the trace gives it, and as people are shown it: "libc.so.6", "[kernel.kallsyms]". */
	const char *path, *name;
	/** In hexadecimal. For a kernel module, `kernel_build_id` is that of its kernel. */
	const char *build_id, *kernel_build_id;
	/** The machine that recorded it. */
	const char *host, *architecture;
	/** For the kernel and its modules: a symbol of the kernel, such as "_text", and its
	 * address. */
	const char *anchor;
	uint64_t anchor_address;
	union {
		/** For those too: the addresses that it covered. */
		struct {
			uint64_t start, size;
		};
		/** For JIT code: when its process started and the trace ended, in trace time. */
		struct {
			int64_t started, trace_end;
		};
	};
	union {
		/** For a file: its inode number as it was mapped. */
		uint64_t inode;
		/** For JIT code: its process ended in the trace. */
		uint64_t has_exited;
	};
	/** As in struct wkl_trace_facts. A file that changed later is not the recorded one. */
	int64_t recorded_by;
	/** The names that its trace carries, while that is open; or NULL. */
	const struct wkl_carried_module *carried;
};

/** It stays the same from the module's first map record to the end of its trace. */
static inline struct wkl_module_key wkl_module_key(const struct wkl_module *module)
{
	uint64_t instance =
		module->kind == WKL_MODULE_JIT ? (uint64_t)module->started : module->inode;

	return (struct wkl_module_key){ .path = module->path,
					.build_id = instance ? "" : module->build_id,
					.instance = instance };
}

struct wkl_place {
	uint64_t offset;
	/** Counts the modules from 0, which is of kind WKL_MODULE_UNKNOWN. */
	uint32_t module;
	bool in_kernel;
	/** A return address. It belongs to the call before it, which may end a function. */
	bool is_return;
};
