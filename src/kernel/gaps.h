/**
 * @file
 * Events that are missing although the trace marks no loss, as those that are there give away.
 * The model calls these once it has taken account of the marked losses.
 */
#pragma once

#include "kernel/machine.h"

/** Looks at the source's losses and CPUs, as the model starts. */
void wkl_gaps_start(struct wkl_machine *machine);

/** Whether the CPU may be running a thread that no switch has shown. */
bool wkl_gaps_may_have_left_idle(const struct wkl_cpu *cpu);

/** The CPU's thread has left it unseen. A gap begins at the CPU's last switch. */
void wkl_gaps_open(struct wkl_machine *machine, struct wkl_cpu *cpu);
/** A gap that began at @p start is known to be open, for another reason. */
void wkl_gaps_open_at(struct wkl_machine *machine, struct wkl_cpu *cpu, int64_t start);
/** Events are missing on the CPU in a stretch that has ended. */
void wkl_gaps_add(struct wkl_machine *machine, const struct wkl_cpu *cpu, struct wkl_hole gap);
/** The CPU's switches go on, or the trace ends. */
void wkl_gaps_close(struct wkl_machine *machine, struct wkl_cpu *cpu);

/** A thread that is not running gets the CPU. */
void wkl_gaps_check_entry(struct wkl_machine *machine, const struct wkl_cpu *cpu, uint32_t index);
/** A thread is woken. @p target is its last CPU if @p is_waking, or else its next. */
void wkl_gaps_check_waking(struct wkl_machine *machine, uint32_t index, int target, bool is_waking);
/** A thread that is not running is moved away from CPU @p from. */
void wkl_gaps_check_migration(struct wkl_machine *machine, uint32_t index, int from);
/** The trace ends while the thread waits for a CPU. */
void wkl_gaps_check_last_wait(struct wkl_machine *machine, uint32_t index);
/** An event puts the thread on a CPU beyond those that the trace is known to have. */
void wkl_gaps_leave_trace(struct wkl_machine *machine, uint32_t index);
