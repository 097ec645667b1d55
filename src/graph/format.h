/**
 * @file
 * What the writer and the reader of graph files share.
 */
#pragma once

#include "base/graph_magic.h"
#include "graph/file.h"
#include "graph/store.h"

#define WKL_GRAPH_VERSION 3

/* The header: the magic, and these offsets of 64-bit numbers. */
#define WKL_HEADER_VERSION 8
#define WKL_HEADER_INDEX_SIZE 16
#define WKL_HEADER_CHECKSUM 24
#define WKL_HEADER_SIZE 32

#define WKL_TRACE_HAS_CONTEXT_FLAGS 1
#define WKL_TRACE_PER_TASK 2
#define WKL_TRACE_HAS_HOSTS 4
#define WKL_TRACE_HAS_STATED_LENGTH 8
/* What the timelines hold besides intervals and slices. Before version 3, the version tells. */
#define WKL_EXTRA_ANNOTATIONS 1
#define WKL_EXTRA_QUEUES 2
#define WKL_EXTRA_PAUSES 4
#define WKL_EXTRA_TRANSACTIONS 8
#define WKL_ALL_EXTRAS \
	(WKL_EXTRA_ANNOTATIONS | WKL_EXTRA_QUEUES | WKL_EXTRA_PAUSES | WKL_EXTRA_TRANSACTIONS)
#define WKL_ANNOTATIONS_HAVE_STACKS 1
#define WKL_ANNOTATIONS_HAVE_CALLS 2
#define WKL_ANNOTATIONS_HAVE_WORK 4
#define WKL_ANNOTATIONS_HAVE_EVIDENCE 8
#define WKL_ANNOTATIONS_HAVE_SAMPLES 16
#define WKL_FRAME_IN_KERNEL 1
#define WKL_FRAME_IS_RETURN 2
#define WKL_FRAME_IS_NAMELESS 4
#define WKL_THREAD_SEEN 1
#define WKL_THREAD_FORKED 2
#define WKL_THREAD_SHARES_TID 4
#define WKL_THREAD_ON_LOOPBACK 8

/** The kind of event that each bit of a file's `kinds` stands for. */
static const uint8_t wkl_stored_kinds[] = {
	WKL_MEANS_SWITCH,
	WKL_MEANS_WAKING,
	WKL_MEANS_WAKEUP,
	WKL_MEANS_WAKEUP_NEW,
	WKL_MEANS_MIGRATION,
	WKL_MEANS_FORK,
	WKL_MEANS_EXEC,
	WKL_MEANS_EXIT,
	WKL_MEANS_IDENTITY,
	WKL_MEANS_CONTAINER_IDENTITY,
	WKL_MEANS_IRQ_ENTRY,
	WKL_MEANS_IRQ_EXIT,
	WKL_MEANS_SOFTIRQ_ENTRY,
	WKL_MEANS_SOFTIRQ_EXIT,
	WKL_MEANS_TIMER_ENTRY,
	WKL_MEANS_TIMER_EXIT,
	WKL_MEANS_VECTOR_ENTRY,
	WKL_MEANS_VECTOR_EXIT,
	WKL_MEANS_BLOCK_ISSUE,
	WKL_MEANS_BLOCK_COMPLETE,
	WKL_MEANS_BLOCK_DEVICE,
	WKL_MEANS_PACKET_SENT,
	WKL_MEANS_PACKET_RECEIVED,
	WKL_MEANS_PACKET_PEER,
	WKL_MEANS_SWITCH_IN_RECORD,
	WKL_MEANS_SWITCH_OUT_RECORD,
	WKL_MEANS_PREEMPT_RECORD,
	WKL_MEANS_FORK_RECORD,
	WKL_MEANS_EXEC_RECORD,
	WKL_MEANS_EXIT_RECORD,
	WKL_MEANS_CGROUP_RECORD,
	WKL_MEANS_LOSS,
	WKL_MEANS_SUSPEND,
};

_Static_assert(G_N_ELEMENTS(wkl_stored_kinds) == WKL_MEANS_LOSS,
	       "add a new kind of event to the end of wkl_stored_kinds");
_Static_assert(WKL_STATE_COUNT == 5 && WKL_TRANSITION_EXIT == 7 && WKL_WAKER_INTERRUPT == 5 &&
		       WKL_LAYER_COUNT == 7 && WKL_OBJECT_NAMED == 4 && WKL_RULE_MESSAGES == 5,
	       "graph files hold these numbers: see docs/graph-format.md");
_Static_assert(WKL_WORK_COUNTS == 9 && WKL_MODULE_KERNEL_CODE == 5 && WKL_RATE_STATED == 3,
	       "graph files hold these numbers too");
