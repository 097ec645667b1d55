/**
 * @file
 * The address spaces of the kernel and of each process, as they are at the event last taken.
 *
 * It follows maps, forks and execs, and opens no file. It covers all the traces of a source.
 */
#pragma once

#include "event/source.h"
#include "symbols/module.h"

struct wkl_spaces;

/** Adds its subscriptions to the source's, so call it after wkl_model_new(). Borrows the source. */
struct wkl_error *wkl_spaces_new(struct wkl_source *source, struct wkl_spaces **spaces);
void wkl_spaces_free(struct wkl_spaces *spaces);
WKL_DEFINE_AUTO(wkl_spaces)

/** Takes the next event in time order. Those that it did not subscribe to do no harm. */
struct wkl_error *wkl_spaces_step(struct wkl_spaces *spaces, const struct wkl_event *event);

/** Where the `ip` of the event's sample lies. */
struct wkl_place wkl_spaces_locate_ip(struct wkl_spaces *spaces, const struct wkl_event *event);
/** The same for a frame of its stack, below `stack_depth`. */
struct wkl_place wkl_spaces_locate_frame(struct wkl_spaces *spaces, const struct wkl_event *event,
					 uint32_t frame);

/**
 * Where @p address would lie if it were in the data or bss of a file of the event's process. Only
 * code is mapped in a trace, so the offset runs on from the nearest code below it. Only a symbol
 * there shows that the address is the file's. The event needs no sample.
 */
struct wkl_place wkl_spaces_locate_data(const struct wkl_spaces *spaces,
					const struct wkl_event *event, uint64_t address);
/**
 * The variable that holds @p address in the event's process, as its file spells it, and how far
 * into it that is. NULL unless the trace carries its name. It lasts as long as the source.
 */
const char *wkl_spaces_name_variable(const struct wkl_spaces *spaces, const struct wkl_event *event,
				     uint64_t address, uint64_t *offset);

/** 32 or 64, if the maps show which kind the event's process is; otherwise 0. */
unsigned wkl_spaces_address_bits(const struct wkl_spaces *spaces, const struct wkl_event *event);

uint32_t wkl_spaces_module_count(const struct wkl_spaces *spaces);
/** It does not move, and lasts as long as @p spaces. */
const struct wkl_module *wkl_spaces_module(const struct wkl_spaces *spaces, uint32_t module);
