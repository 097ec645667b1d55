/* How the kernel, trace-cmd and perf have printed the events whose fields matter. */
#include "readers/text/pattern.h"

#define SWITCH "prev_comm prev_pid prev_prio prev_state next_comm next_pid next_prio"
#define FORK "parent_comm parent_pid child_comm child_pid"
#define ISSUE_START "dev rwbs bytes cmd sector nr_sector"
#define COMPLETE_START "dev rwbs cmd sector nr_sector"
#define SOCKET_END "sport dport saddr daddr saddr_v6 daddr_v6 oldstate newstate"
#define SOCKET_END_FORMAT \
	"sport=%d dport=%d saddr=%4 daddr=%4 saddrv6=%6 daddrv6=%6 oldstate=%e newstate=%e"

// clang-format off
#define WAKEUP(event)                                                                             \
	{ event, "comm=%s pid=%d prio=%d target_cpu=%d", "comm pid prio target_cpu" },            \
	{ event, "comm=%s pid=%d prio=%d success=%d target_cpu=%d",                               \
	  "comm pid prio success target_cpu" },                                                   \
	{ event, "task %s:%d [%d] success=%d [%d]", "comm pid prio success target_cpu" },         \
	{ event, "task %s:%d [%d] success=%d", "comm pid prio success" },                         \
	{ event, "%s:%d [%d] CPU:%d", "comm pid prio target_cpu" },                               \
	{ event, "%s:%d [%d] success=%d CPU:%d", "comm pid prio success target_cpu" },            \
	{ event, "%s:%d [%d]<CANT FIND FIELD success> CPU:%d", "comm pid prio target_cpu" }
#define THREAD(event)                                                                             \
	{ event, "comm=%s pid=%d prio=%d", "comm pid prio" },                                     \
	{ event, "task %s:%d [%d]", "comm pid prio" }
#define DELAY(event)                                                                              \
	{ event, "comm=%s pid=%d delay=%d [ns]", "comm pid delay" },                              \
	{ event, "comm=%s pid=%d delay=%d", "comm pid delay" }
#define SOFTIRQ(event)                                                                            \
	{ event, "vec=%d [action=%_]", "vec" },                                                   \
	{ event, "vec=%d", "vec" }
#define REQUEST(event)                                                                            \
	{ event, "%D %w %d (%f) %u + %u [%s]", ISSUE_START " comm" },                             \
	{ event, "%D %w %d (%f) %u + %u %w [%s]", ISSUE_START " ioprio comm" }
#define REQUEST_END(event)                                                                        \
	{ event, "%D %w (%f) %u + %u [%d]", COMPLETE_START " error" },                            \
	{ event, "%D %w (%f) %u + %u %w [%d]", COMPLETE_START " ioprio error" }
#define PACKET(event)                                                                             \
	{ event, "dev=%w skbaddr=%p len=%d", "name skbaddr len" },                                \
	{ event, "skbaddr=%p len=%d name=%w", "skbaddr len name" }
#define PRINT(event)                                                                              \
	{ event, "ip=%w buf=%t", "ip buf" },                                                      \
	{ event, "%w: %t", "ip buf" },                                                            \
	{ event, "%w:", "ip" }

const struct wkl_spelling wkl_spellings[] = {
	{ "sched_switch", "prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%a ==> "
			  "next_comm=%s next_pid=%d next_prio=%d", SWITCH },
	{ "sched_switch", "prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%a "
			  "next_comm=%s next_pid=%d next_prio=%d", SWITCH },
	{ "sched_switch", "task %s:%d [%d] (%a) ==> %s:%d [%d]", SWITCH },
	{ "sched_switch", "%s:%d [%d] %a ==> %s:%d [%d]", SWITCH },
	WAKEUP("sched_waking"),
	WAKEUP("sched_wakeup"),
	WAKEUP("sched_wakeup_new"),
	{ "sched_migrate_task", "comm=%s pid=%d prio=%d orig_cpu=%d dest_cpu=%d",
	  "comm pid prio orig_cpu dest_cpu" },
	{ "sched_migrate_task", "task %s:%d [%d] from: %d  to: %d",
	  "comm pid prio orig_cpu dest_cpu" },
	{ "sched_process_fork", "comm=%s pid=%d child_comm=%s child_pid=%d", FORK },
	{ "sched_process_fork", "parent_comm=%s parent_pid=%d child_comm=%s child_pid=%d", FORK },
	{ "sched_process_fork", "parent %s:%d  child %s:%d", FORK },
	{ "sched_process_exec", "filename=%f pid=%d old_pid=%d", "filename pid old_pid" },
	THREAD("sched_process_exit"),
	{ "sched_process_exit", "comm=%s pid=%d prio=%d group_dead=%e", "comm pid prio group_dead" },
	THREAD("sched_process_free"),
	THREAD("sched_process_wait"),
	THREAD("sched_wait_task"),
	{ "sched_stat_runtime", "comm=%s pid=%d runtime=%d [ns] vruntime=%d [ns]",
	  "comm pid runtime vruntime" },
	{ "sched_stat_runtime", "comm=%s pid=%d runtime=%d [ns]", "comm pid runtime" },
	{ "sched_stat_runtime", "comm=%s pid=%d runtime=%d", "comm pid runtime" },
	DELAY("sched_stat_wait"),
	DELAY("sched_stat_sleep"),
	DELAY("sched_stat_iowait"),
	DELAY("sched_stat_blocked"),
	{ "sched_blocked_reason", "pid=%d iowait=%d caller=%t", "pid io_wait caller" },
	{ "task_newtask", "pid=%d comm=%s clone_flags=%x oom_score_adj=%d",
	  "pid comm clone_flags oom_score_adj" },
	{ "task_rename", "pid=%d oldcomm=%s newcomm=%s oom_score_adj=%d",
	  "pid oldcomm newcomm oom_score_adj" },
	{ "task_rename", "oldcomm=%s newcomm=%s oom_score_adj=%d", "oldcomm newcomm oom_score_adj" },
	{ "suspend_resume", "%f[%u] %w", "action val start" },

	{ "irq_handler_entry", "irq=%d name=%t", "irq name" },
	{ "irq_handler_entry", "irq=%d handler=%t", "irq name" },
	{ "irq_handler_exit", "irq=%d ret=%e", "irq ret" },
	{ "irq_handler_exit", "irq=%d return=%e", "irq ret" },
	SOFTIRQ("softirq_entry"),
	SOFTIRQ("softirq_exit"),
	SOFTIRQ("softirq_raise"),
	{ "hrtimer_expire_entry", "hrtimer=%p", "hrtimer" },
	{ "hrtimer_expire_exit", "hrtimer=%p", "hrtimer" },
	{ "hrtimer_start", "hrtimer=%p", "hrtimer" },
	{ "hrtimer_cancel", "hrtimer=%p", "hrtimer" },
	{ "workqueue_queue_work", "work struct=%p", "work" },
	{ "workqueue_activate_work", "work struct %p", "work" },
	{ "workqueue_execute_start", "work struct %p: function %t", "work function" },
	{ "workqueue_execute_end", "work struct %p: function %t", "work function" },
	{ "workqueue_execute_end", "work struct %p", "work" },

	REQUEST("block_rq_insert"),
	REQUEST("block_rq_issue"),
	REQUEST_END("block_rq_complete"),
	REQUEST_END("block_rq_requeue"),
	PACKET("net_dev_queue"),
	PACKET("netif_receive_skb"),
	PACKET("netif_rx"),
	{ "net_dev_xmit", "dev=%w skbaddr=%p len=%d rc=%d", "name skbaddr len rc" },
	{ "tcp_probe", "family=%e src=%A dest=%A mark=%x", "family saddr sport daddr dport mark" },
	{ "tcp_probe", "src=%A dest=%A mark=%x", "saddr sport daddr dport mark" },
	{ "inet_sock_set_state", "family=%e protocol=%e " SOCKET_END_FORMAT,
	  "family protocol " SOCKET_END },

	{ "sys_enter", "NR %d (%x, %x, %x, %x, %x, %x)", "id arg0 arg1 arg2 arg3 arg4 arg5" },
	{ "sys_enter", "NR %d", "id" },
	{ "sys_exit", "NR %d = %d", "id ret" },
	{ "sys_exit_*", "%r", "ret" },
	{ "function", "%w <-%t", "ip parent_ip" },
	{ "tracing_mark_write", "%t", "buf" },
	{ "0", "%t", "buf" },
	PRINT("print"),
	PRINT("bprint"),
	PRINT("bputs"),

	{ "PERF_RECORD_COMM", "%s:%d/%d", "comm pid tid" },
	{ "PERF_RECORD_COMM exec", "%s:%d/%d", "comm pid tid" },
	{ "PERF_RECORD_FORK", "(%d:%d):(%d:%d)", "pid tid ppid ptid" },
	{ "PERF_RECORD_EXIT", "(%d:%d):(%d:%d)", "pid tid ppid ptid" },
	{ "PERF_RECORD_CGROUP", "cgroup: %d %t", "id path" },
	{ "PERF_RECORD_SWITCH_CPU_WIDE IN", "prev pid/tid: %d/%d", "prev_pid prev_tid" },
	{ "PERF_RECORD_SWITCH_CPU_WIDE OUT", "next pid/tid: %d/%d", "next_pid next_tid" },
	{ "PERF_RECORD_SWITCH_CPU_WIDE OUT preempt", "next pid/tid: %d/%d", "next_pid next_tid" },
	{ NULL },
};
// clang-format on
