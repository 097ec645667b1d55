/**
 * @file
 * Thread names that a trace gives beside its events, delivered as one block of WKL_ROLE_NAME
 * events.
 */
#pragma once

#include "event/source.h"

struct wkl_thread_name {
	/** When the thread took the name, or WKL_NO_TIME. */
	int64_t time;
	int32_t tid;
	/** Android prints whole package names, which are longer than the kernel's 15 bytes. */
	char comm[68];
};

/** All zeros is empty. */
struct wkl_thread_names {
	WKL_ARRAY(struct wkl_thread_name) list;
	uint16_t type;
};

/** Cuts a name that is too long. False if memory ran out. */
bool wkl_thread_names_add(struct wkl_thread_names *names, int64_t time, int32_t tid,
			  const char *comm, size_t length);
/** Gives @p source the names' type and their block. Call it first, so that this is block 0. */
struct wkl_error *wkl_thread_names_attach(struct wkl_thread_names *names,
					  struct wkl_source *source);
struct wkl_error *wkl_thread_names_decode(const struct wkl_thread_names *names,
					  const struct wkl_source *source,
					  struct wkl_event_buffer *buffer);
void wkl_thread_names_clear(struct wkl_thread_names *names);
