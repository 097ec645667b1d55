/**
 * @file
 * Shows CTF event classes to consumers as event types.
 *
 * If every field of an event lies at a fixed, whole byte, its payload is the bytes in the packet.
 * Any other event gets a flat record: eight zero bytes, which the fields that nobody subscribed to
 * point at; a struct wkl_ctf_origin if it is to be described; the fields; then texts and arrays.
 */
#pragma once

#include "event/source.h"
#include "readers/ctf/layout.h"

#define WKL_CTF_ORIGIN_OFFSET 8

/** What it takes to walk an event's body again. */
struct wkl_ctf_origin {
	uintptr_t origin;
	uint64_t position, end;
	/** wkl_ctf_event.outer_slots of them */
	uint64_t slots[];
};

/** Adds a type to @p source for each event class. */
struct wkl_error *wkl_ctf_add_types(struct wkl_ctf_layout *layout, struct wkl_source *source);

/** Lays out the flat records for the fields that are subscribed now. */
void wkl_ctf_lay_out_records(struct wkl_ctf_layout *layout);
