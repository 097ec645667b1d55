/**
 * @file
 * What the files that put a finding in words share.
 */
#pragma once

#include "analysis/finding_details.h"
#include "commands/why/findings.h"

/* In percent: a place or a party stands for the whole, or is at least worth naming. */
#define NEARLY_ALL 90
#define WORTH_NAMING 10

struct wording {
	struct wkl_waits *waits;
	const struct wkl_finding *finding;
	const struct wkl_explanation *explanation;
	struct wkl_finding_details details;
	GString *first, *rest;
};

static inline const char *mostly(int64_t part, int64_t whole)
{
	return wkl_percent(part, whole) < NEARLY_ALL ? "mostly " : "";
}

/** ", in refresh_cache" or ", mostly in write_log (fdatasync)". */
void wkl_word_place(GString *words, const struct wkl_code_place *place, bool with_call);
/** For the causes work and sleep. */
void wkl_word_work(struct wording *wording);
