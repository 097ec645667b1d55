#include "record/presets.h"

#define WAKING "sched:sched_waking"
#define WAKEUP "sched:sched_wakeup"

static const struct {
	enum wkl_preset first_preset;
	const char *name;
	/** What kernels without it have instead. */
	const char *older;
} tracepoints[] = {
	{ WKL_PRESET_TASKS, "sched:sched_process_fork" },
	{ WKL_PRESET_TASKS, "sched:sched_process_exec" },
	{ WKL_PRESET_TASKS, "sched:sched_process_exit" },
	{ WKL_PRESET_WHY, WAKING, WAKEUP },
	{ WKL_PRESET_WHY, "sched:sched_wakeup_new" },
	{ WKL_PRESET_WHY, "sched:sched_migrate_task" },
	{ WKL_PRESET_WHY, "irq:irq_handler_entry" },
	{ WKL_PRESET_WHY, "irq:irq_handler_exit" },
	{ WKL_PRESET_WHY, "irq:softirq_entry" },
	{ WKL_PRESET_WHY, "irq:softirq_exit" },
	{ WKL_PRESET_WHY, "timer:hrtimer_expire_entry" },
	{ WKL_PRESET_WHY, "timer:hrtimer_expire_exit" },
	{ WKL_PRESET_WHY, "block:block_rq_issue" },
	{ WKL_PRESET_WHY, "block:block_rq_complete" },
	{ WKL_PRESET_WHY, "net:net_dev_queue" },
	{ WKL_PRESET_WHY, "net:netif_receive_skb" },
	{ WKL_PRESET_WHY, "tcp:tcp_probe" },
	{ WKL_PRESET_WHY, "sock:inet_sock_set_state" },
};

gboolean wkl_tracepoint_is_in(const char *const *available, const char *tracepoint)
{
	return !available || g_strv_contains(available, tracepoint);
}

void wkl_preset_select(enum wkl_preset preset, const char *const *available, GPtrArray *present,
		       GPtrArray *absent)
{
	for (size_t i = 0; i < G_N_ELEMENTS(tracepoints); i++) {
		const char *name = tracepoints[i].name, *older = tracepoints[i].older;

		if (preset < tracepoints[i].first_preset)
			continue;
		if (wkl_tracepoint_is_in(available, name))
			g_ptr_array_add(present, (char *)name);
		else if (older && wkl_tracepoint_is_in(available, older))
			g_ptr_array_add(present, (char *)older);
		else
			g_ptr_array_add(absent, (char *)name);
	}
}

gboolean wkl_tracepoint_wakes(const char *tracepoint)
{
	return g_str_equal(tracepoint, WAKING) || g_str_equal(tracepoint, WAKEUP);
}
