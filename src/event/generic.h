/**
 * @file
 * The kernel's generic events, and the names that perf takes for them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** The type and config of a generic hardware, software or cache event, by any name for it. */
bool wkl_generic_event_find(const char *name, uint32_t *type, uint64_t *config);
/** Its usual name as a new string, or NULL if it is not a generic event. */
char *wkl_generic_event_name(uint32_t type, uint64_t config);
