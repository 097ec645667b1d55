# What the rule files in examples/rules need. ARGS is "pool" (4 CPUs) or "kernel" (2 CPUs).
# shellcheck source=common.sh
. /lab/recipes/common.sh

if [ "$1" = pool ]; then
	trace_cmd pool-markers "workloads pool marker=1" "--file-version 7 --compression zstd"
	for event in pool_submit pool_take pool_done; do
		perf probe -q -x /usr/local/bin/workloads -a "lab:$event=$event id=%di:s32"
	done
	perf_full pool-uprobes "workloads pool" "-e lab:pool_submit,lab:pool_take,lab:pool_done"
else
	perf_full lock-futex "workloads lock" "-e syscalls:sys_enter_futex,syscalls:sys_exit_futex"
	perf_full chain-pipe-calls "workloads chain" \
		"-e syscalls:sys_enter_write --exclude-perf -e syscalls:sys_exit_read --exclude-perf"
	perf_full disk-workqueue "workloads disk" \
		"-e $(commas workqueue:workqueue_{queue_work,execute_start,execute_end})"
fi
