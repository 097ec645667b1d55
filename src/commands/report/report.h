/**
 * @file
 * The parts of `wakeline report`. tally.c adds up the samples by address, and then by
 * symbol; tables.c writes the result.
 */
#pragma once

#include "base/map.h"
#include "counts/frequency.h"
#include "report/report.h"

enum wkl_sort_key {
	WKL_SORT_COMM,
	WKL_SORT_DSO,
	WKL_SORT_SYMBOL,
	WKL_SORT_CPU,
	WKL_SORT_TID,
	WKL_SORT_PID,
	WKL_SORT_KEYS,
};

struct wkl_samples_options {
	char *sort, *events, *metrics;
	int64_t top;
	bool frequency, one_group;
	/** Set by perf's options for what is done anyway. */
	bool unused;
};

/** What the samples of a row share; zero for whatever they are not sorted by. */
struct wkl_sample_key {
	/** An offset in `module`; once that is named, the start of `symbol`. */
	uint64_t address;
	const struct wkl_text *comm, *dso, *symbol;
	uint32_t module;
	int32_t pid, tid;
	int16_t cpu;
	uint16_t group;
	bool has_address;
	/** enum wkl_cpu_mode */
	uint8_t mode;
};

/* A row's sums, by their place. The members' counts follow. */
enum {
	WKL_SUM_FREQUENCY,
	WKL_SUM_SAMPLES = WKL_SUM_FREQUENCY + WKL_FREQUENCY_INPUTS,
	WKL_SUM_MEMBERS,
};

struct wkl_sample_row {
	struct wkl_sample_key key;
	double *sums;
};

/** All zeros has no rows. */
struct wkl_sample_rows {
	WKL_ARRAY(struct wkl_sample_row) list;
	/** From a key's hash to 1 + its row. */
	struct wkl_map by_hash;
	struct wkl_arena arena;
};

/** Events that share a table. */
struct wkl_sample_group {
	/** Their types, the leader first. Fixed once the group has a sample. */
	WKL_ARRAY(uint16_t) members;
	bool has_samples;
};

struct wkl_samples {
	struct wkl_run *run;
	const struct wkl_samples_options *options;
	enum wkl_sort_key keys[WKL_SORT_KEYS];
	size_t key_count;
	bool sorts_by[WKL_SORT_KEYS];

	/** By the leader's event type. */
	WKL_ARRAY(struct wkl_sample_group) groups;
	/** By group, and then the heaviest first. */
	struct wkl_sample_rows rows;
	/** NULL unless frequency was asked for and recorded. */
	struct wkl_frequency_meter *meter;
	/* These own the rows' texts. */
	struct wkl_model *model;
	struct wkl_namer *namer;
	struct wkl_texts dso_names, stand_in_names;
};

/** Reads the open trace, and fills `groups` and `rows`. */
struct wkl_error *wkl_samples_tally(struct wkl_samples *samples);
void wkl_sample_rows_clear(struct wkl_sample_rows *rows);

struct wkl_error *wkl_samples_write(const struct wkl_samples *samples);
