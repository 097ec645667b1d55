/**
 * @file
 * Copies of a model that each take some of the stretches, at the same time.
 *
 * A replica skims the outlines of the stretches before its own, and then takes all of that one.
 * The original skims them all. If it then is as the replica is, the skimming was right, and so was
 * the state in which the next replica began. If not, it becomes as the replica is, and the others
 * must start again. Either way, what it gets from the replica is what it would have made itself.
 */
#pragma once

#include "kernel/outline.h"

/** Set `model`, and zero the rest. */
struct wkl_original {
	struct wkl_model *model;
	/** Skimming misses idle time. The true one now, and as each thread's interval began. */
	struct wkl_idleness idleness;
	WKL_ARRAY(struct wkl_idleness) idleness_at_start;
};

/** All zeros is none yet. */
struct wkl_replica {
	struct wkl_model *model;
	/** The original's texts, as far as it had them. */
	WKL_ARRAY(const struct wkl_text *) texts;
	/** The places of the intervals that lack what only the original knows. */
	WKL_ARRAY(size_t) unfinished;
	/** The threads that its stretch concerned. */
	WKL_ARRAY(uint32_t) touched;
};

/** Whether its events are of the kinds that outlines are made for. */
bool wkl_model_can_be_replicated(const struct wkl_model *model);

/* Those that return a bool give false if memory ran out. */

/** From now on the model takes only what replicas give it. Nothing may have ended in it. */
bool wkl_original_begin(struct wkl_original *original);
/** It takes events itself again. */
void wkl_original_end(struct wkl_original *original);
void wkl_original_clear(struct wkl_original *original);

/** Makes the replica as the original is. It only reads that, so several may do so at once. */
bool wkl_replica_restart(struct wkl_replica *replica, const struct wkl_original *original);
/** Call it before the replica goes to its worker. */
bool wkl_replica_prepare(struct wkl_replica *replica, const struct wkl_original *original);
/** Takes all events of the next stretch. */
bool wkl_replica_take(struct wkl_replica *replica, const struct wkl_event *const *events,
		      size_t count);
/**
 * Brings the original to the end of the replica's stretch, whose outline is given. What ended
 * there is then ready in the replica's model.
 */
bool wkl_original_accept(struct wkl_original *original, struct wkl_replica *replica,
			 const struct wkl_outline *outline, bool *was_foreseen);
void wkl_replica_clear(struct wkl_replica *replica);
