# trace.dat in its three encodings, and the text that the kernel and
# trace-cmd report print.
# shellcheck source=common.sh
. /lab/recipes/common.sh

trace_cmd chain-v6 "workloads chain" "--file-version 6"
trace_cmd chain-v7-none "workloads chain" "--file-version 7 --compression none"
for w in chain disk tcp oddnames; do
	trace_cmd $w-v7-zstd "workloads $w" "--file-version 7 --compression zstd"
done
trace_cmd forktree-v7-zstd "few_pids workloads forktree" "--file-version 7 --compression zstd"
trace_cmd messages-v7-zstd "workloads messages marker=1" "--file-version 7 --compression zstd"
record ftrace/messaging-lost "trace-cmd record -b 4 -e sched:sched_switch -e sched:sched_waking --compression zstd -o @.dat bursts >&2"
record ftrace/preempt-instance "trace-cmd record -e sched:sched_switch -B second -e sched:sched_waking --compression zstd -o @.dat sh -c 'exec workloads preempt >&3' 3>&1 >&2"

cd /tmp/out/ftrace || exit
for t in chain oddnames messages; do
	trace-cmd report -i $t-v7-zstd.dat >$t-v7-zstd.report.txt
done
trace-cmd report -t -R -i chain-v7-zstd.dat >chain-v7-zstd.report-raw-ns.txt
trace-cmd report -l -i chain-v7-zstd.dat >chain-v7-zstd.report-latency.txt

TRACING=/sys/kernel/tracing

# kernel_text FILE TGID WORKLOAD...: the full event set, read from tracefs.
kernel_text() {
	trace-cmd reset
	echo 0 >$TRACING/tracing_on
	echo 4096 >$TRACING/buffer_size_kb
	echo mono >$TRACING/trace_clock
	echo "$2" >$TRACING/options/record-tgid
	echo "${FULL[*]}" >$TRACING/set_event
	echo 1 >$TRACING/tracing_on
	"${@:3}"
	echo 0 >$TRACING/tracing_on
	cat $TRACING/trace >"$1"
}
for w in chain lock preempt oddnames; do
	record ftrace/$w-text "kernel_text @.txt 0 workloads $w"
done
record ftrace/messages-text "kernel_text @.txt 0 workloads messages marker=1"
record ftrace/chain-text-tgid "kernel_text @.txt 1 workloads chain"
record ftrace/forktree-text-tgid "kernel_text @.txt 1 few_pids workloads forktree"
