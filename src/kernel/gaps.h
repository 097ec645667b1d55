/**
 * @file
 * Events that are missing although the trace marks no loss, as those that are there give away.
 * The model calls these once it has taken account of the marked losses.
 */
#pragma once

#include "kernel/machine.h"

/** Looks at the source's losses and CPUs, as the model starts. */
void wkl_gaps_start(struct wkl_machine *machine);

/** The CPU's thread has left it unseen. A gap begins at the CPU's last switch. */
void wkl_gaps_open(struct wkl_machine *machine, struct wkl_cpu *cpu);
/** The CPU's switches go on, or the trace ends. */
void wkl_gaps_close(struct wkl_machine *machine, struct wkl_cpu *cpu);

/** A thread that is not running gets the CPU. */
void wkl_gaps_check_entry(struct wkl_machine *machine, const struct wkl_cpu *cpu, uint32_t index);
/** A thread that was woken, and not seen to run since, is woken for CPU @p target. */
void wkl_gaps_check_second_waking(struct wkl_machine *machine, uint32_t index, int target);
/** A thread that is not running is moved away from CPU @p from. */
void wkl_gaps_check_migration(struct wkl_machine *machine, uint32_t index, int from);
/** An event puts the thread on a CPU beyond those that the trace is known to have. */
void wkl_gaps_leave_trace(struct wkl_machine *machine, uint32_t index);
