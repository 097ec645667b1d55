/**
 * @file
 * The names, parents, maps and cgroups that a clip of a stream needs, however old they are.
 *
 * perf's records of these wait in a queue, as they came. Once older than any clip they are
 * settled, in time order, into an account of what is still alive. That is written as perf writes
 * what it finds at the start of a recording.
 */
#pragma once

#include "readers/perf/record.h"

struct wkl_ledger;

/** Borrows @p perf. */
struct wkl_ledger *wkl_ledger_new(const struct wkl_perf *perf);
void wkl_ledger_free(struct wkl_ledger *ledger);

/** Whether records of this type belong here. */
bool wkl_ledger_takes(uint32_t type);
/** False if memory ran out. */
bool wkl_ledger_add(struct wkl_ledger *ledger, const uint8_t *record,
		    const struct wkl_perf_origin *origin);
/** The bytes of the records that wait. */
size_t wkl_ledger_size(const struct wkl_ledger *ledger);
/** No clip will begin before @p time. */
void wkl_ledger_settle(struct wkl_ledger *ledger, int64_t time);

enum wkl_ledger_detail {
	/** Only what happens from the clip's start on, and no maps. */
	WKL_LEDGER_CHANGES,
	/** Also the threads and cgroups that were there before. */
	WKL_LEDGER_THREADS,
	WKL_LEDGER_EVERYTHING,
};

/** Appends the records for the clip from @p from to @p to. */
void wkl_ledger_write(const struct wkl_ledger *ledger, int64_t from, int64_t to,
		      enum wkl_ledger_detail detail, GByteArray *records);
/** Appends a record that names a thread from before the clip. */
void wkl_ledger_write_name(const struct wkl_ledger *ledger, int32_t pid, int32_t tid,
			   const char *name, GByteArray *records);
