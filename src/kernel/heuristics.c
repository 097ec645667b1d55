#include "kernel/heuristics.h"

#include <linux/futex.h>

#define ETHERNET_HEADER 14

#define HANDLER_TIME WKL_MILLISECOND
#define SAME_CALL_TIME (100 * WKL_MICROSECOND)
#define USUAL_DISPATCH_TIME (100 * WKL_MICROSECOND)
#define LONG_DISPATCH_TIME WKL_MILLISECOND
#define NOTABLE_PART 10
#define LONGEST_STAGE WKL_SECOND

static bool starts_with_any(const struct wkl_text *name, const char *const *prefixes)
{
	for (; name && *prefixes; prefixes++)
		if (name->bytes[0] == **prefixes && g_str_has_prefix(name->bytes, *prefixes))
			return true;
	return false;
}

/* A quarter, since idle is 0 in any namespace and makes up to half of all switches. */
bool wkl_ids_are_foreign(uint64_t disagreements, uint64_t switches)
{
	return disagreements * 4 > switches;
}

/* Workers and RCU's threads are the ones that commonly wait in TASK_IDLE. */
enum wkl_departure wkl_guess_departure(const struct wkl_text *name)
{
	static const char *const prefixes[] = { "kworker/", "rcu", NULL };

	return starts_with_any(name, prefixes) ? WKL_LEAVES_SLEEPING : WKL_LEAVES_RUNNABLE;
}

/* An exec waits for its leader to die, and then takes its tid at once. */
bool wkl_may_be_exec_takeover(const struct wkl_thread *leader, const struct wkl_thread *thread,
			      int64_t now)
{
	return leader->state == WKL_STATE_DEAD && leader->died >= thread->born &&
	       now - leader->died < WKL_SECOND;
}

/* The receiving side has already pulled the link's header off. */
bool wkl_sizes_match(uint32_t sent, uint32_t received)
{
	return sent == received || sent == received + ETHERNET_HEADER;
}

/* Any device reuses a packet's memory; only loopback and virtual pairs hand the same packet on. */
bool wkl_is_handed_straight_on(const struct wkl_text *from_device, const struct wkl_text *to_device,
			       bool same_cpu, int64_t age)
{
	return from_device == to_device ? g_str_equal(to_device->bytes, "lo")
					: same_cpu && age < WKL_MAX_HOP_TIME;
}

/*
 * The kernel's names for them: irq/N-handler, napi/device-N, ksoftirqd/CPU and, with PREEMPT_RT or
 * `threadirqs`, ktimers/CPU, which older real-time patches call ktimersoftd/CPU. The slash keeps
 * out programs such as irqbalance.
 */
bool wkl_serves_interrupts(const struct wkl_text *name)
{
	static const char *const prefixes[] = { "irq/",	    "napi/",	    "ksoftirqd/",
						"ktimers/", "ktimersoftd/", NULL };

	return starts_with_any(name, prefixes);
}

bool wkl_is_kworker(const struct wkl_text *name)
{
	return name && g_str_has_prefix(name->bytes, "kworker/");
}

/* Each CPU's stopper thread, which takes a running thread off it in order to move that. */
bool wkl_is_migration_thread(const struct wkl_text *name)
{
	return name && g_str_has_prefix(name->bytes, "migration/");
}

/* Most traces do not show that kthreadd is a thread's parent. These are the busy ones. */
bool wkl_is_kernel_name(const struct wkl_text *name)
{
	static const char *const prefixes[] = {
		"migration/", "jbd2/",		 "rcu_",      "rcuo",	   "rcuc/",
		"rcub/",      "kswapd",		 "kcompactd", "watchdog/", "kjournald",
		"xfsaild/",   "btrfs-transacti", "mmcqd/",    "scsi_eh_",  "usb-storage",
		"khugepaged", "khungtaskd",	 "kauditd",   NULL,
	};

	return wkl_is_kworker(name) || wkl_serves_interrupts(name) ||
	       starts_with_any(name, prefixes) || (name && g_str_equal(name->bytes, "kthreadd"));
}

/* A word is a run of letters: "nvme0q1" has "nvme", and "adc_data_ready" has no "ata". */
static bool has_word(const char *name, const char *word)
{
	for (const char *at = name; (at = strstr(at, word)); at++)
		if ((at == name || !g_ascii_isalpha(at[-1])) && !g_ascii_isalpha(at[strlen(word)]))
			return true;
	return false;
}

/*
 * Many disks complete requests in their hard interrupt, whose name is then the only evidence. These
 * are the names that their drivers register, as /proc/interrupts lists them: nvme0q1, ahci[...],
 * ata_piix, mmc0, megasas0-msix1, and virtio1-req.0 for a block device or virtio2-request for SCSI.
 * Timers have all sorts of names, such as arch_timer and gptimer; a retimer is part of a USB port.
 */
enum wkl_waker_kind wkl_kind_of_handler(const char *name)
{
	static const char *const disks[] = { "nvme",	"ahci",	  "ata",     "sata",
					     "pata",	"mmc",	  "megasas", "mpt2sas",
					     "mpt3sas", "ufshcd", "blkif" };

	if (strstr(name, "timer") && !has_word(name, "retimer"))
		return WKL_WAKER_TIMER;
	if (g_str_has_prefix(name, "virtio"))
		return strstr(name, "-req") ? WKL_WAKER_DISK : WKL_WAKER_INTERRUPT;
	for (size_t i = 0; i < G_N_ELEMENTS(disks); i++)
		if (has_word(name, disks[i]))
			return WKL_WAKER_DISK;
	return WKL_WAKER_INTERRUPT;
}

/*
 * The kernel wakes irq/N-handler just after it has traced the exit of that handler, so without
 * flags the waking would seem to be the interrupted thread's.
 */
const char *wkl_handler_that_must_wake(const struct wkl_thread *woken)
{
	const char *dash = woken->name && woken->state != WKL_STATE_UNINTERRUPTIBLE &&
					   g_str_has_prefix(woken->name->bytes, "irq/")
				   ? strchr(woken->name->bytes, '-')
				   : NULL;

	return dash ? dash + 1 : NULL;
}

/*
 * The kernel wakes a CPU's softirq threads as it leaves an interrupt, when the handler's exit has
 * been traced and the flags show the interrupted thread again. One that is uninterruptible waits
 * for a lock instead, which on PREEMPT_RT a thread does hand over.
 */
enum wkl_waker_kind wkl_kind_that_must_wake(const struct wkl_thread *woken)
{
	if (!woken->name || woken->name->bytes[0] != 'k' ||
	    woken->state == WKL_STATE_UNINTERRUPTIBLE || !wkl_serves_interrupts(woken->name))
		return WKL_WAKER_UNKNOWN;
	return g_str_has_prefix(woken->name->bytes, "ktimer") ? WKL_WAKER_TIMER
							      : WKL_WAKER_INTERRUPT;
}

/*
 * A handler is over within a millisecond even under emulation, but on a busy disk so is the gap to
 * the next tick, so nearness alone would give every timer's sleeper to the disk. It takes a tie
 * too:
 *
 * - The thread's own request has just completed.
 * - Or it sleeps as a wait for I/O does, uninterruptibly, or is the kworker that finishes requests;
 *   and no other program's thread is known to have issued this one. Kernel threads issue for
 *   anyone.
 *
 * With half a tie, as when two threads read one page, the waking must come at once. A wait for a
 * socket is always interruptible.
 */
bool wkl_delivery_explains(enum wkl_waker_kind kind, int64_t age, int64_t now,
			   const struct wkl_thread *woken, const struct wkl_thread *issuer)
{
	if (age >= HANDLER_TIME || !woken)
		return age < HANDLER_TIME;
	if (kind == WKL_WAKER_NETWORK)
		return woken->state != WKL_STATE_UNINTERRUPTIBLE;
	if (woken->request_done > MAX(now - HANDLER_TIME, MAX(woken->since, 1) - 1))
		return true;

	bool sleeps_for_io =
		woken->state == WKL_STATE_UNINTERRUPTIBLE || wkl_is_kworker(woken->name);
	bool may_be_its = !issuer || wkl_is_kernel_name(issuer->name) ||
			  (issuer->pid == woken->pid && woken->pid != WKL_NO_ID);

	return (sleeps_for_io && may_be_its) ||
	       ((sleeps_for_io || may_be_its) && age < SAME_CALL_TIME);
}

/*
 * An interrupt's thread that nothing is in the way of gets its CPU within tens of microseconds, and
 * that is part of how the device answers. A longer delay is named if it is a notable part of the
 * wait; one of a millisecond always is.
 */
bool wkl_is_starved(int64_t held_off, int64_t wait)
{
	return held_off >= LONG_DISPATCH_TIME ||
	       (held_off >= USUAL_DISPATCH_TIME && held_off * NOTABLE_PART >= wait);
}

/*
 * Suspend to RAM and hibernation are off during machine_suspend, and suspend to idle during
 * timekeeping_freeze. perf.data has only the address of a stage's name; the other stages take
 * milliseconds, or let threads run.
 */
bool wkl_is_machine_off(const char *action, int64_t length)
{
	if (!action)
		return length >= LONGEST_STAGE;
	return g_str_equal(action, "machine_suspend") || g_str_equal(action, "timekeeping_freeze");
}

bool wkl_is_blocked(const struct wkl_stuck_thread *stuck)
{
	return stuck->state == 'D' || strstr(stuck->kernel_stack, "_lock_inode_wait") ||
	       strstr(stuck->kernel_stack, "fcntl_setlk") ||
	       (strstr(stuck->kernel_stack, "futex_") &&
		wkl_is_lock_futex(stuck->arguments[1], stuck->arguments[2]));
}

bool wkl_is_lock_futex(uint32_t operation, uint32_t value)
{
	uint32_t command = operation & FUTEX_CMD_MASK;

	return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 ||
	       (command == FUTEX_WAIT && value == 2) ||
	       (command == FUTEX_WAIT_BITSET && (value == 2 || value == 3));
}
