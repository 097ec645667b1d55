/**
 * @file
 * The guesses that a replay rests on. docs/what-if.md outlines the method.
 */
#pragma once

/** From nice 10 on, a bystander takes little from a thread that wants its CPU. */
#define WKL_YIELDING_PRIORITY 130
/** Threads that wait for a CPU for this part of their runs would use any that they may. */
#define WKL_CROWDED_SHARE 0.1
/** They then may not use one on which they ran for under this part of their time on the busiest. */
#define WKL_UNUSED_CPU_DIVISOR 20
/** Nor one with under this part, if they hardly waited for it: they would have moved there. */
#define WKL_SHUNNED_CPU_DIVISOR 3
/** A buffer holds what its reader or writer deals with in at least, and at most, so many waits. */
#define WKL_MIN_BUFFERED 4
#define WKL_MAX_BUFFERED 256

/** Of a timer's period and its sleeps' length, the one that varies this many times less is set. */
#define WKL_STEADIER 3
/** Failing that, a period is set if it is within this of two digits: 10.02 ms, but not 10.3. */
#define WKL_MAX_ODDNESS 0.05
/** A thread that runs for under this part of a sleep before the next one may be polling. */
#define WKL_GLANCE_DIVISOR 20

/** A reordered replay that misses the unchanged recording by this part has misread it. */
#define WKL_MAX_MISFIT 0.1

/* There is no estimate from these shares of the path on. */
#define WKL_MAX_LOST_SHARE 0.05
#define WKL_MAX_DOUBTFUL_SHARE 0.5
#define WKL_MAX_SPINNING_SHARE 0.1
/** Spans that overlap for this many times as long as threads are seen to queue may hide a queue. */
#define WKL_HIDDEN_QUEUE_RATIO 10
/** A sleep for this part of a run, which ends as close to its end, times that run. */
#define WKL_TIMEKEEPING_SHARE 0.8
/** A command that takes what its arguments state, and at most this much more, is timed by them. */
#define WKL_OVERRUN_DIVISOR 10
#define WKL_START_UP_TIME WKL_SECOND
/** A run that ends within this part of another thread's life after its exit was waiting for it. */
#define WKL_COINCIDENCE_DIVISOR 500

/** A range's margin where all the time is changed, and what it grows by if all is crowded. */
#define WKL_MARGIN 0.02
#define WKL_CROWDED_MARGIN 0.2
/** And more for workers that even out whole jobs, or for locks, whose holds are seen in part. */
#define WKL_REORDERING_MARGIN 0.1
/** A change in length by less than this part of it is none. */
#define WKL_NEGLIGIBLE_SHARE 0.001
