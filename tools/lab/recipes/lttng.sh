# Every workload under LTTng, and one run under all three tracers at once.
# shellcheck source=common.sh
. /lab/recipes/common.sh
lttng_daemon

for w in chain lock disk tcp preempt oddnames; do
	lttng_full $w "workloads $w"
done
lttng_full forktree "few_pids workloads forktree"
lttng_full chain-syscalls "workloads chain" \
	"lttng_syscalls; lttng -q add-context -k -c k -t tid -t pid -t procname"
lttng_full messages "workloads-ust messages" \
	"lttng -q enable-event -u 'lab:*'; lttng -q add-context -u -t vtid -t vpid -t procname"

record lttng/messaging-discarded "lttng_begin @ '--subbuf-size=4k --num-subbuf=2 --discard'; lttng -q start; bursts; lttng -q destroy >&2"

record lttng/chain-same-run "lttng_begin @; trace-cmd start -C mono -b 4096 $FTRACE_FULL >&2; lttng -q start; perf record -a -k mono $PERF_FULL -o ../perf/@.data -- workloads chain; trace-cmd stop; lttng -q destroy; trace-cmd extract --compression zstd -o ../ftrace/@.dat >&2"
cp /tmp/out/lttng/chain-same-run.truth /tmp/out/perf/
cp /tmp/out/lttng/chain-same-run.truth /tmp/out/ftrace/
