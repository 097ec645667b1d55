/**
 * @file
 * `wakeline why` without a thread: the findings.
 */
#pragma once

#include "analysis/explanation.h"
#include "commands/why/why.h"

static inline bool wkl_finding_is_seen(const struct wkl_finding *finding)
{
	return finding->seen > finding->blocking / 2;
}

/** Appends the sentence that names the cause to @p first, and to @p rest more, each after a space.
 */
void wkl_word_finding(struct wkl_waits *waits, const struct wkl_findings *findings,
		      const struct wkl_finding *finding, const struct wkl_explanation *explanation,
		      GString *first, GString *rest);
/** Appends a sentence on what the holder of a lock or a queue's server did, if that is known. */
void wkl_word_holders_doing(struct wkl_waits *waits, const struct wkl_explanation *explanation,
			    const char *subject, GString *words);

/** For --waits. The findings in @p rows are numbered from 1. */
struct wkl_error *wkl_why_write_waits(struct wkl_run *run, struct wkl_waits *waits,
				      const struct wkl_finding_options *scope,
				      const struct wkl_explained_finding *rows, size_t count);
