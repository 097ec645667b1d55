/**
 * @file
 * EventHeader, a convention for `user_events` tracepoints that Microsoft's LinuxTracepoints
 * defines. Many events share one tracepoint, so each carries its own name and field types.
 */
#pragma once

#include "event/event.h"

/** If @p type's fields are those of an EventHeader, makes its events describe themselves. */
void wkl_eventheader_adopt(struct wkl_event_type *type);
