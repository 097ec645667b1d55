# Hardware counters, for run-arm64: 1.000 GHz and 0.25 instructions per cycle.
# shellcheck source=common.sh
. /lab/recipes/common.sh

run='workloads preempt'
many=cycles
for n in 1 2 3 4 5 6 7 8 9; do many+=",instructions/name=insn$n/"; done

record stat/arm64-record-plain "perf stat record -o @.data -- $run 2>@.txt"
record stat/arm64-record-interval "perf stat record -a -A -I 100 -e cpu-clock,cycles,instructions -o @.data -- $run 2>@.txt"
record stat/arm64-record-multiplexed "perf stat record -e task-clock,$many -o @.data -- $run 2>@.txt"
record stat/arm64-csv-plain "perf stat -x, -o @.csv -- $run"
record stat/arm64-json-plain "perf stat -j -o @.json -- $run"
record perf/arm64-preempt-group-read "perf record -a -k mono -e '{cycles,instructions,cpu-clock}:S' -c 2000000 -o @.data -- $run"
record perf/arm64-chain-switch-counters "perf record -a -k mono -e '{sched:sched_switch,cycles,instructions}:S' -o @.data -- workloads chain"
perf_full arm64-chain-full "workloads chain"
