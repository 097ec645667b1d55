/**
 * @file
 * How what is waited on, and who waits, are named.
 */
#pragma once

#include "analysis/explanation.h"
#include "report/thread_words.h"

/** For the column `on`: "cache_lock", "/web", "vda". A new string, or NULL. */
char *wkl_target_name(const struct wkl_waits *waits, uint32_t target);
/** For the column `on_kind`: "futex", "cpu.max", "threads". NULL for no target. */
const char *wkl_target_kind_name(enum wkl_target_kind kind);
/** For a sentence: "the lock cache_lock", "/web's cpu.max (20 ms in 100)". A new string. */
char *wkl_target_words(const struct wkl_waits *waits, enum wkl_wait_cause cause, uint32_t target);

/** "worker-*" or "postgres"; NULL for nobody. It lasts as long as the waits. */
const struct wkl_text *wkl_party_name(const struct wkl_waits *waits, const struct wkl_party *party);
/** "worker-* (4 threads)", or "make (412)" for one thread. */
struct wkl_who wkl_party_words(const struct wkl_waits *waits, const struct wkl_party *party);
