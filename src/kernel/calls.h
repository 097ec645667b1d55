/**
 * @file
 * Which system call each thread is in, from raw_syscalls, syscalls:sys_enter_* or LTTng's events.
 */
#pragma once

#include "kernel/model.h"

struct wkl_calls;

bool wkl_source_has_calls(const struct wkl_source *source);
/** On a @p machine as `uname -m` prints it, which may be NULL. Negative if it is not known. */
int wkl_call_number(const char *machine, const char *name);

/** Adds its subscriptions to the source's. Borrows it. */
struct wkl_error *wkl_calls_new(struct wkl_source *source, struct wkl_calls **calls);
void wkl_calls_free(struct wkl_calls *calls);
WKL_DEFINE_AUTO(wkl_calls)

/** Whether the event's meaning depends on its process being a 32-bit or a 64-bit one. */
bool wkl_calls_need_bits(const struct wkl_calls *calls, const struct wkl_event *event);
/** Takes every observation. @p bits is 32, 64, or 0 if not known. False if memory ran out. */
bool wkl_calls_see(struct wkl_calls *calls, struct wkl_model *model,
		   const struct wkl_observation *seen, unsigned bits);
/**
 * The call that the observation's thread is in, as an index of the model's texts; 0 for none or not
 * known. @p needs_one says that what it does can hardly be done outside a call.
 */
uint32_t wkl_calls_current(const struct wkl_calls *calls, const struct wkl_observation *seen,
			   bool needs_one);

/** That call's first WKL_CALL_ARGUMENTS if it is futex(), or NULL. Valid until the next event. */
const uint64_t *wkl_calls_arguments(const struct wkl_calls *calls,
				    const struct wkl_observation *seen);

/** Whether the thread is seen to have returned from its last call, and to have begun no other. */
bool wkl_calls_has_returned(const struct wkl_calls *calls, const struct wkl_observation *seen);

/** A call whose number has no name is this and the number. */
#define WKL_NUMBERED_CALL "syscall "
