# perf stat, as perf.data and as text.  The emulated CPU has no PMU, so the
# hardware events are "<not supported>".
# shellcheck source=common.sh
. /lab/recipes/common.sh

run='workloads preempt'
events='-e cpu-clock,context-switches,cpu-migrations,page-faults,msr/tsc/,cycles'

# What perf stat printed while it recorded is kept as NAME.txt.
record stat/record-plain "perf stat record -o @.data -- $run 2>@.txt"
record stat/record-interval "perf stat record -I 100 -o @.data -- $run 2>@.txt"
record stat/record-per-cpu "perf stat record -a -A $events -o @.data -- $run 2>@.txt"
record stat/record-per-core "perf stat record -a --per-core $events -o @.data -- $run 2>@.txt"
record stat/record-per-cpu-interval "perf stat record -a -A -I 100 $events -o @.data -- $run 2>@.txt"
record stat/record-pipe "{ perf stat record -- sh -c 'exec $run >&3' | cat >@.data; } 3>&1"

for format in 'csv -x,' 'json -j'; do
	read -r suffix option <<<"$format"
	record "stat/$suffix-plain" "perf stat $option -o @.$suffix -- $run"
	record "stat/$suffix-interval" "perf stat $option -I 100 -o @.$suffix -- $run"
	record "stat/$suffix-per-cpu" "perf stat $option -a -A $events -o @.$suffix -- $run"
	record "stat/$suffix-per-core" "perf stat $option -a --per-core $events -o @.$suffix -- $run"
	record "stat/$suffix-repeat" "perf stat $option -r 3 -o @.$suffix -- $run"
done
