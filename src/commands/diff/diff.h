/**
 * @file
 * What the parts of `wakeline diff` share. inputs.c runs other reports on each input, and
 * traces.c and stat.c take figures from their tables. diff.c pairs them,
 * verdicts.c judges and ranks them, conditions.c applies --fail-if, and tables.c
 * writes the result.
 */
#pragma once

#include "base/file.h"
#include "base/number.h"
#include "report/report.h"
#include "table/memory.h"

/* Three, not two, since a trace has hundreds of figures and some would pass by chance. */
#define WKL_STANDARD_ERRORS 3
/* One recording cannot show what differs between runs, such as placement and clock speed. */
#define WKL_LEAST_PERCENT 5

struct wkl_diff_options {
	const char *thread, *new_thread, *span, *new_time_limit;
	char *conditions;
	bool totals, scaled, ignore_noise, count_noise;
	int64_t top;
};

enum wkl_diff_side {
	WKL_OLD,
	WKL_NEW,
	WKL_SIDES
};

/** In the order that they are shown. */
enum wkl_figure_kind {
	WKL_FIGURE_LENGTH,
	WKL_FIGURE_SPAN,
	WKL_FIGURE_PATH,
	WKL_FIGURE_SLOW_PATH,
	WKL_FIGURE_STATE,
	WKL_FIGURE_DELAY,
	WKL_FIGURE_METRIC,
	WKL_FIGURE_COUNT,
	WKL_FIGURE_KINDS
};

/** The measures that are judged or shown in a way of their own. */
enum wkl_measure_role {
	WKL_MEASURE_PLAIN,
	WKL_MEASURE_RUNNING,
	/** Time spent waiting for a CPU or a device. */
	WKL_MEASURE_WAIT,
	/** A part of such a wait, which has its own row already. */
	WKL_MEASURE_PART_OF_WAIT,
};

/** How a measure is compared. */
struct wkl_measure_traits {
	/** enum wkl_measure_role */
	uint8_t role;
	/** How many of each hundred in its sample a change in it is about. */
	uint8_t reach;
	/** It grows with the length of the trace, or of the path. */
	bool is_total : 1;
	/** If the other input lacks it, it is 0 there, as with a part of a path. */
	bool zero_if_missing : 1;
	/** It means something else in a trace that has no wakeup events. */
	bool needs_wakeups : 1;
	/** Time before a thread is first seen is unknown, and was most likely this. */
	bool may_be_unknown : 1;
	/** It fills whatever time is left, so an idle thread's only repeats the trace's length. */
	bool is_remainder : 1;
};

/** What one input says of one thing. Its texts are borrowed. */
struct wkl_figure {
	enum wkl_figure_kind kind;
	/** Of a thread, a span or a scope; and such as "p99_ns". */
	const char *name, *measure;
	/** `error` is a standard error, or NAN. */
	double value, error;
	struct wkl_measure_traits traits;
};

/** What some figures were taken from. All zeros says nothing. */
struct wkl_figure_sample {
	/** Of the delays or the spans; for a metric, the sum of its weights. */
	double count;
	/** Of the threads of one name: their number, their lives' sum, and its unknown part. */
	double threads, life, unknown;
	/** Of spans: the value and error with the unfinished ones left out. 0 if there are none. */
	double finished_value, finished_error;
};

/** In rank order. */
enum wkl_verdict {
	WKL_CHANGED,
	/** Large enough, but it is a single measurement on each side. */
	WKL_UNTESTED,
	WKL_ONLY_NEW,
	WKL_ONLY_OLD,
	WKL_NOISE,
	WKL_SAME,
};

/** Whether a user is likely to be after a change. In rank order. */
enum wkl_concern {
	/** It is of the recorded command, or of the spans or path that the user chose. */
	WKL_OWN,
	WKL_OTHER,
	/** The sleep of a thread outside the command, which only follows the trace's length. */
	WKL_BYSTANDER,
};

/** How the new trace's totals are set against the old one's. */
enum wkl_basis {
	WKL_BASIS_TOTALS,
	WKL_BASIS_SCALED,
	/** Scaled, but for the names whose threads all start and exit within both traces. */
	WKL_BASIS_GUESSED,
};

/** Bits that tell of the threads of one name. */
enum wkl_name_role {
	/** One belongs to the recorded command, or descends from it. */
	WKL_NAME_OF_COMMAND = 1,
	/** One is there before the trace starts or after it ends, or its time is set by a timer. */
	WKL_NAME_OUTLASTS = 2,
};

/** Each name of a thread has over a dozen, so it keeps only what ranking needs. */
struct wkl_change {
	/** Interned in the diff. */
	const struct wkl_text *name, *measure;
	/** A side that lacks it has the value NAN. */
	double values[WKL_SIDES], errors[WKL_SIDES];
	/** Places among the diff's samples. */
	uint32_t samples[WKL_SIDES];
	/** What it is ranked by within its kind. */
	double impact;
	struct wkl_measure_traits traits;
	/** enum wkl_figure_kind, enum wkl_concern and enum wkl_verdict */
	uint8_t kind, concern, verdict;
	/** Chance could explain it, however large it is in percent. */
	bool is_chance : 1;
	bool is_gain : 1, fails : 1;
};

/** The numbers of a change. NAN where not known. */
struct wkl_comparison {
	/** The old value, and the new one at the old length, which `scale` takes it to. */
	double base, scaled, scale;
	double change, percent;
	/** How large a change may be chance, and how much of that is time that a trace hides. */
	double noise, unseen;
};

struct wkl_diff_input {
	/** As it was given, or "standard input". */
	const char *name;
	char *path;
	/** A stream is copied here, since each report reads the input afresh. */
	struct wkl_file spool;
	bool is_stat;
	struct wkl_extent extent;
	/** It shows one command from start to exit, which set its length. */
	bool is_one_job;
	/** One of that command's arguments may have told it how long to run. */
	bool may_be_timed;
	/** From a thread's name, as the diff interns it, to its enum wkl_name_role bits. */
	GHashTable *roles;
	/** The selectors that should keep threads but match none, as written. */
	GPtrArray *unmatched;
	/** Of the path of --thread. */
	double path_length;
};

struct wkl_diff {
	struct wkl_run *run;
	const struct wkl_diff_options *options;
	struct wkl_diff_input inputs[WKL_SIDES];
	WKL_ARRAY(struct wkl_change) changes;
	/** The first says nothing. */
	WKL_ARRAY(struct wkl_figure_sample) samples;
	/** From a figure's key to 1 + its place in `changes`. */
	struct wkl_map places;
	struct wkl_texts texts;
	/** The remarks that were passed on, since each report would repeat them. */
	GHashTable *remarks;
};

static inline enum wkl_basis wkl_diff_basis(const struct wkl_diff *diff)
{
	const struct wkl_diff_input *old = &diff->inputs[WKL_OLD], *new = &diff->inputs[WKL_NEW];
	bool same_work =
		old->is_one_job && new->is_one_job && !(old->may_be_timed && new->may_be_timed);

	if (diff->options->scaled)
		return WKL_BASIS_SCALED;
	return diff->options->totals || same_work ? WKL_BASIS_TOTALS : WKL_BASIS_GUESSED;
}

static inline bool wkl_change_is_duration(const struct wkl_change *change)
{
	return change->kind <= WKL_FIGURE_DELAY;
}

/* diff.c */
/**
 * Adds figures of one name, which must be of the same measures whenever the first is. One whose
 * value is NAN is left out. @p sample may be NULL.
 */
struct wkl_error *wkl_diff_add_all(struct wkl_diff *diff, enum wkl_diff_side side,
				   const struct wkl_figure *figures, size_t count,
				   const struct wkl_figure_sample *sample);

static inline struct wkl_error *wkl_diff_add(struct wkl_diff *diff, enum wkl_diff_side side,
					     const struct wkl_figure *figure)
{
	return wkl_diff_add_all(diff, side, figure, 1, NULL);
}

/* inputs.c */
struct wkl_error *wkl_diff_open_input(struct wkl_diff *diff, enum wkl_diff_side side);
/** Runs a report on one input. @p settings are names and values in turn, ending with NULL. */
struct wkl_error *wkl_diff_ask(struct wkl_diff *diff, enum wkl_diff_side side,
			       const struct wkl_report *report, const char *const *settings,
			       struct wkl_memory_table *table);

/* roles.c */
/** Learns from an input's model what its threads have to do with the recorded command. */
struct wkl_error *wkl_diff_read_roles(struct wkl_diff *diff, struct wkl_diff_input *input,
				      const struct wkl_run *run, const struct wkl_model *model);
/** The enum wkl_name_role bits of a change's name, in either input. */
unsigned wkl_diff_role(const struct wkl_diff *diff, const struct wkl_change *change);

/* cut_spans.c */
/** Takes `span`, and gives a row with the `duration_ns` seen of each such span. */
extern const struct wkl_report wkl_cut_spans_report;

/* verdicts.c */
struct wkl_comparison wkl_diff_compare(const struct wkl_diff *diff, enum wkl_basis basis,
				       const struct wkl_change *change);
/** Fills in all that follows from a change's two sides. */
struct wkl_comparison wkl_diff_judge(const struct wkl_diff *diff, enum wkl_basis basis,
				     struct wkl_change *change);
void wkl_diff_rank(struct wkl_diff *diff);

/* traces.c */
struct wkl_error *wkl_diff_read_threads(struct wkl_diff *diff, enum wkl_diff_side side);
/** The metrics, and the path or the spans. It comes after the threads. */
struct wkl_error *wkl_diff_read_details(struct wkl_diff *diff, enum wkl_diff_side side);

/* stat.c */
struct wkl_error *wkl_diff_read_stat(struct wkl_diff *diff, enum wkl_diff_side side);

/* conditions.c */
struct wkl_error *wkl_diff_check_conditions(const char *conditions);
/** Marks the changes that fail, and sets @p failure to the threshold error, if any do. */
struct wkl_error *wkl_diff_apply_conditions(struct wkl_diff *diff, struct wkl_error **failure);

/* tables.c */
struct wkl_error *wkl_diff_write(struct wkl_diff *diff);
/** A value of this change for people, with its unit. */
struct wkl_words wkl_change_words(const struct wkl_change *change, double value);
