/**
 * @file
 * Build ids, which say exactly which build a program, a library or a kernel is.
 */
#pragma once

#include "base/cursor.h"

#include <elf.h>
#include <glib.h>
#include <stdint.h>

/** The kernel and perf keep no more bytes of one than this. */
#define WKL_MAX_BUILD_ID 20
/** perf's name for the kernel, among paths. */
#define WKL_KERNEL_NAME "[kernel.kallsyms]"

struct wkl_build_id {
	char hex[2 * WKL_MAX_BUILD_ID + 1];
};

/** All zeros stands for none, and gives "". */
static inline struct wkl_build_id wkl_build_id_of(const uint8_t *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	struct wkl_build_id id = { 0 };
	uint8_t any = 0;

	for (size_t i = 0; i < MIN(size, WKL_MAX_BUILD_ID); i++) {
		id.hex[2 * i] = digits[bytes[i] >> 4];
		id.hex[2 * i + 1] = digits[bytes[i] & 0xf];
		any |= bytes[i];
	}
	return any ? id : (struct wkl_build_id){ 0 };
}

/** The build id among a segment's ELF notes, which are in this machine's byte order. */
static inline struct wkl_build_id wkl_build_id_in_notes(const void *bytes, size_t size)
{
	for (struct wkl_cursor notes = wkl_cursor_over(bytes, size, false); !notes.overrun;) {
		uint64_t name_size = wkl_cursor_u32(&notes), id_size = wkl_cursor_u32(&notes);
		uint32_t type = wkl_cursor_u32(&notes);
		const uint8_t *name = wkl_cursor_take(&notes, (name_size + 3) & ~3ULL);
		const uint8_t *id = wkl_cursor_take(&notes, (id_size + 3) & ~3ULL);

		if (id && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(name, ELF_NOTE_GNU, name_size))
			return wkl_build_id_of(id, id_size);
	}
	return (struct wkl_build_id){ 0 };
}
