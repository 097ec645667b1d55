# One workload with parameters of your choice, once under each tracer.
# ARGS: WORKLOAD [key=value...]
# shellcheck source=common.sh
. /lab/recipes/common.sh

run="workloads $*"
[ "$1" != forktree ] || run="few_pids $run"
perf_full "$1" "$run"
trace_cmd "$1" "$run" "--compression zstd"
lttng_daemon
lttng_full "$1" "$run"
