/**
 * @file
 * What build.c, which encodes a graph, shares with finish.c, which makes it ready to read.
 */
#pragma once

#include "graph/build.h"
#include "graph/store.h"

#include <pthread.h>
#include <stdatomic.h>

/* Marks the number of a line of annotations, until the number of threads is known. */
#define WKL_ANNOTATING (1U << 31)
/* Likewise for a line of pauses, and for one of queues. */
#define WKL_PAUSING (1U << 30)
#define WKL_QUEUEING (1U << 29)

/** The open chunk of a line, and what its next record is encoded against. */
struct wkl_open_line {
	uint8_t *bytes;
	int64_t first, time;
	uint16_t size, capacity, count;
	int16_t cpu, priority;
	uint8_t transition;
	uint32_t number;

	/* Of a thread. */
	bool forked, has_soft_wakings;
	int64_t running;
	uint64_t runs;
};

typedef WKL_ARRAY(struct wkl_open_line) wkl_open_lines;

struct wkl_graph_builder {
	struct wkl_graph_store *store;
	/** The CPUs come first here, since the number of threads is only known at the end. */
	wkl_open_lines timelines;
	wkl_open_lines annotations, pauses, queues;
	struct wkl_open_line layers[WKL_GRAPH_PART_COUNT];
	/** Links that began before an earlier one of their layer did. */
	WKL_ARRAY(struct wkl_link) overtaken[WKL_GRAPH_PART_COUNT];
	/** Around the parts' chunks and slabs, which annotations share with the rest. */
	pthread_mutex_t lock;
	atomic_bool failed;
	bool has_bystanders;
};

/** Gives the line's memory back, which matters when threads come and go by the million. */
void wkl_builder_close_line(struct wkl_graph_builder *builder, unsigned part,
			    struct wkl_open_line *line);
/** Gives each CPU and thread a line. False if memory ran out. */
bool wkl_builder_add_timelines(struct wkl_graph_builder *builder, size_t thread_count);
