# Tests wakeline watch with the real perf.  ARGS names the parts to run; the default is all but
# "cost".  With ICOUNT=1, a busy host makes no stalls of its own, and quiet minutes pass quickly.
# What was caught, and what watch printed, go to OUT/watch.
# shellcheck source=checks.sh
. /lab/recipes/checks.sh
mkdir /tmp/out/watch
cd /tmp/out/watch || exit

# start NAME ARGUMENT...: starts watch, and returns once it has shown an interval.
start() {
	env --default-signal=INT wakeline watch "${@:2}" >"$1.out" 2>"$1.err" &
	watcher=$!
	await_interval "$1"
}
await_interval() { while ! grep -qs events "$1.out" && kill -0 "$watcher"; do sleep 1; done; }
# ends_with STATUS: waits for watch, which must leave no perf behind.
ends_with() {
	local status=0
	for _ in $(seq 60); do
		kill -0 "$watcher" 2>/dev/null && sleep 1
	done
	kill -KILL "$watcher" 2>/dev/null
	wait "$watcher" || status=$?
	check test "$status" = "$1"
	# One that is killed takes a while to close its events.
	for _ in $(seq 10); do
		pgrep -x perf >/dev/null && sleep 1
	done
	check test -z "$(pgrep -x perf)"
}
# caught NAME PATTERN...: watch said each, and perf and wakeline read the private file.
caught() {
	local pattern
	sed -n '/^Caught/,$p' "$1.out" | tee "$1.caught"
	for pattern in "${@:2}"; do check grep -Eq "$pattern" "$1.caught"; done
	check test "$(stat -c %a "$1.data")" = 600
	check perf_reads "$1.data"
	check wakeline why "$1.data"
}
perf_reads() { perf script -i "$1" -F comm,tid,event 2>>perf.err | grep -c sched_switch; }

# A server with two clients, and a thread that wakes every 10 ms.
start_load() {
	redis-server --save '' --enable-debug-command yes --daemonize yes >/dev/null
	sleep 1
	for _ in 1 2; do redis-cli -r -1 -i 0.05 get key >/dev/null & done
	cyclictest -q -t1 -a0 -i 10000 -p 10 >/dev/null &
	sleep 1
}
stop_load() { pkill -x 'redis-cli|redis-server|cyclictest'; }

part_stall() {
	cp /usr/local/bin/burn /tmp/hog
	start_load
	start stall --until 'delay>30ms' -o stall.data
	sleep 60
	check kill -0 "$watcher"
	taskset -c 0 chrt -f 90 /tmp/hog 50
	ends_with 3
	stop_load
	caught stall 'waited for a CPU for [45][0-9]\.[0-9] ms' 'runnable .*hog'
}

# A writer to a frozen file system is uninterruptible until that is thawed.
hang() {
	cp /usr/bin/touch /tmp/writer
	check fsfreeze -f /
	/tmp/writer /root/file &
}

part_hang() {
	start hang --until 'blocked>5s' --last 2s -o hang.data
	hang
	ends_with 3
	caught hang 'writer .* was uninterruptible for [56]\.[0-9]+ s so far' 'percpu_rwsem|start_write'

	# It has no event at all in the next watch.
	start hung --until 'blocked>5s' --last 2s -o hung.data
	ends_with 3
	caught hung 'writer .* was uninterruptible for at least' 'percpu_rwsem|start_write'
	fsfreeze -u /
}

part_request() {
	start_load
	start request --until 'span:tcp:6379>200ms' -o request.data
	sleep 10
	check kill -0 "$watcher"
	redis-cli debug sleep 0.3
	ends_with 3
	stop_load
	caught request 'a span of redis-cli .* took (2[5-9]|3[0-4])[0-9]\.[0-9] ms' \
		'redis-server .*timer'
}

# A rule on events of the user's choice, met twice.
# shellcheck disable=SC2016
part_rule() {
	start rule -e syscalls:sys_enter_flock -e syscalls:sys_exit_flock --repeat 2 -o rule.data \
		--rule 'span locking: sys_enter_flock($tid=(.*)).match(sys_exit_flock($tid=\1))' \
		--until 'span:locking>500ms'
	for _ in 1 2; do
		flock /tmp/lock sleep 1 &
		sleep 0.2
		flock /tmp/lock true
		sleep 10
	done
	ends_with 3
	check test "$(grep -c '^Caught .* a span of flock' rule.out)" = 2
	check perf_reads rule-2.data
}

part_pipe() {
	perf record -q -a -m 16 -e sched:sched_switch,sched:sched_waking -o - |
		wakeline watch --until 'blocked>2s' -o pipe.data - >pipe.out 2>pipe.err &
	watcher=$!
	start_load # or perf's buffers would take long to fill
	await_interval pipe
	hang
	sleep 20
	fsfreeze -u /
	ends_with 3
	stop_load
	caught pipe 'writer .* was uninterruptible'
}

resident() { awk '$1 == "VmRSS:" { print $2 }' "/proc/$watcher/status"; }

part_quiet() {
	local sizes=()
	start quiet --until 'delay>30ms' --until 'blocked>1s' --until 'span:tcp:6379>200ms' \
		-o quiet.data
	for _ in $(seq 10); do
		for _ in $(seq 20); do sleep 3; done
		sizes+=("$(resident)")
	done
	echo "quiet: resident kB after each minute: ${sizes[*]}"
	check test "${sizes[9]}" -le $((sizes[1] * 105 / 100))
	check test ! -e quiet.data
	kill -INT "$watcher"
	ends_with 0
	check perf_reads quiet.data
}

part_endings() {
	local signal
	for signal in TERM HUP KILL; do
		start "$signal" -o "$signal.data"
		kill -"$signal" "$watcher"
		if [ "$signal" = KILL ]; then ends_with 137; else ends_with 0; fi
	done
	check perf_reads TERM.data
	# A terminal sends Ctrl-C to perf too.
	start INT -o INT.data
	kill -INT "$(pgrep -x perf)" "$watcher"
	ends_with 0
	check perf_reads INT.data
	start command --format json -o command.data -- workloads chain
	ends_with 0
	check perf_reads command.data
	setpriv --reuid 1 --regid 1 --clear-groups wakeline watch 2>unprivileged.err
	check grep 'run wakeline watch with sudo' unprivileged.err
}

ran() { awk '{ sum += $1 } END { printf "%.0f", sum }' "/proc/$1"/task/*/schedstat; }
# shares COMMAND...: what the command prints, and the share of a CPU that watch and perf took.
shares() {
	local perf start=${EPOCHREALTIME/./}
	perf=$(pgrep -x perf)
	local before=("$(ran "$watcher")" "$(ran "$perf")") result
	result=$("$@")
	local time=$((${EPOCHREALTIME/./} - start))
	echo "$result; thousandths of a CPU: watch $((($(ran "$watcher") - before[0]) / time))," \
		"perf $((($(ran "$perf") - before[1]) / time))"
}
redis_rate() { "$@" redis-benchmark -t get -c 4 -n 60000 --csv | awk -F'"' '$2 == "GET" { print $4 }'; }

# Requests a second of a server that fills the machine.  Give ICOUNT=1 and one CPU.
part_cost() {
	redis-server --save '' --daemonize yes >/dev/null
	sleep 1
	echo "cost: alone $(redis_rate)"
	echo "cost: recorded $(redis_rate wakeline record -o /tmp/cost.data -- 2>/dev/null)"
	start cost --until 'delay>10s' -o cost.data
	echo "cost: idle$(shares sleep 20)"
	echo "cost: watched $(shares redis_rate)"
	kill -KILL "$watcher"
	stop_load
}

[ $# != 0 ] || set -- stall hang request rule pipe endings quiet
for part; do
	"part_$part"
	echo "$part: $failures failures so far, at $SECONDS s"
	cp -r /tmp/out/. /out/
done
[ "$failures" = 0 ]
