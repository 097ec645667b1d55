/**
 * @file
 * The guesses that the analyses make, each with its evidence. tests/unit/test_path.c has a case
 * for each where it must not fire.
 */
#pragma once

#include "base/number.h"

/**
 * A waker counts as exiting if it is gone this soon after the wakeup. A child wakes its parent as
 * its last act, in exit_notify(), but may be preempted before its last switch.
 */
#define WKL_MAX_EXIT_TIME (50 * WKL_MILLISECOND)
/** After a long wait, the exit may also take one part in so many of that wait. */
#define WKL_EXIT_FRACTION 20

/** Linux starts kthreadd, the parent of all kernel threads, second. A container's 2 is another. */
#define WKL_KTHREADD_TID 2

/**
 * A shorter wait for an idle CPU is put down to its waking up. The deepest idle states take about
 * this long to leave, and a cgroup quota throttles for longer.
 */
#define WKL_MAX_IDLE_EXIT WKL_MILLISECOND

/**
 * A path is serial where all else uses less than this percentage of one CPU. Daemons and kernel
 * threads always use a little, and a second worker uses all of one.
 */
#define WKL_SERIAL_PERCENT 25
