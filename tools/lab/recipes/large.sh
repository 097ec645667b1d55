# Benchmark traces of millions of events; use 8 CPUs and MEMORY=4G.
# ARGS: "perf [MMAP_SIZE]", "why [MMAP_SIZE]", "ftrace" or "lttng".
# "why" is perf with interrupts, timers, disk and network events as well.
# shellcheck source=common.sh
. /lab/recipes/common.sh

cat >/usr/local/bin/mixed-load <<'END'
#!/bin/bash
switches() { awk '$1 == "ctxt" { print $2 }' /proc/stat; }
goal=$(($(switches) + $1))
while [ "$(switches)" -lt $goal ]; do
	perf bench sched messaging -g 2 -l 60 &
	perf bench sched pipe -l 30000 &
	perf bench sched pipe -T -l 30000 &
	stress-ng -q --temp-path /tmp --switch 2 --futex 1 --yield 1 --fork 1 --fork-ops 100 -t 5 &
	workloads lock threads=6 rounds=50 hold_ms=1 pause_ms=2 &
	eval "${EXTRA:-}" &
	wait
	echo "$((goal - $(switches))) switches to go" >/dev/console
done >/dev/null
END
chmod +x /usr/local/bin/mixed-load

switches=2100000
events=(sched:sched_{switch,waking,wakeup_new,migrate_task} sched:sched_process_{fork,exec,exit})
case $1 in
perf)
	record perf/large "perf record -a -k mono -m ${2:-32M} -e $(commas "${events[@]}") -o @.data -- mixed-load $switches"
	;;
why)
	events+=(
		irq:irq_handler_{entry,exit} irq:softirq_{entry,exit} timer:hrtimer_expire_{entry,exit}
		block:block_rq_{issue,complete} net:net_dev_queue net:netif_receive_skb
	)
	record perf/large-why "EXTRA='workloads disk; workloads tcp' perf record -a -k mono -m ${2:-32M} -e $(commas "${events[@]}") -o @.data -- mixed-load 1500000"
	;;
ftrace)
	record ftrace/large "trace-cmd record -C mono -b 32768 --compression none ${events[*]/#/-e } -o @.dat mixed-load $switches >&2"
	;;
lttng)
	lttng_daemon
	LTTNG_FULL=("${events[@]#sched:}" lttng_statedump_{start,end,process_state})
	record lttng/large "lttng_begin @ '--subbuf-size=4M --num-subbuf=8'; lttng -q start; mixed-load $switches; lttng -q destroy"
	;;
esac
