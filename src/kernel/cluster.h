/**
 * @file
 * The private side of a model: a machine for each host, and the packets between the hosts.
 */
#pragma once

#include "kernel/machine.h"

struct wkl_member {
	struct wkl_machine machine;
	/** Of several traces, the one whose way of recording the machine is set to. */
	const struct wkl_survey_part *part;
};

struct wkl_cluster {
	struct wkl_model model;
	struct wkl_shared shared;
	const struct wkl_source *source;
	const struct wkl_survey *survey;
	/** By host. */
	WKL_ARRAY(struct wkl_member) members;
	/** By event type. The fields' offsets are settled only when the first events come. */
	struct wkl_meaning *meanings;
	bool knows_offsets;
	/** So many of its texts are known to be those of its replicas. */
	size_t agreed_texts;
	/** NULL for a single trace, which needs nothing below. */
	const struct wkl_survey_part *parts;
	/** By event type. */
	struct wkl_packet_type *packets;
	struct wkl_transits transits;
};

static inline struct wkl_cluster *wkl_cluster_of(struct wkl_model *model)
{
	return (struct wkl_cluster *)model;
}

/** Makes the machines, which subscribe to their events. */
struct wkl_error *wkl_cluster_start(struct wkl_cluster *cluster, const struct wkl_source *source,
				    const struct wkl_survey *survey);
/** Call it when the register has grown, and so may have moved. False if memory ran out. */
bool wkl_cluster_note_threads(struct wkl_cluster *cluster);
/** For several traces: deals the events out to their hosts. */
struct wkl_error *wkl_cluster_step(struct wkl_cluster *cluster,
				   const struct wkl_event *const *events, size_t count);
/** The machine that takes @p event. */
struct wkl_machine *wkl_machine_for(struct wkl_model *model, const struct wkl_event *event);
