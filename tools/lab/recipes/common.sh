# Sourced by every recipe; runs in the guest.  Traces are recorded to memory
# and copied to /out at the end, with each command in /out/commands.tsv and
# what the recorder printed in /out/logs.

cp /lab/bin/* /usr/local/bin/
workloads 2>/dev/null # warm the page cache
mkdir -p /tmp/out/{perf,stat,ftrace,lttng,logs}
chmod -R 1777 /tmp/out
trap 'cp -r /tmp/out/. /out/' EXIT
echo 1000 >/proc/sys/kernel/ns_last_pid # keeps the low pids free for few_pids

FULL=(
	sched:sched_{switch,waking,wakeup,wakeup_new,migrate_task}
	sched:sched_process_{fork,exec,exit}
	irq:irq_handler_{entry,exit} irq:softirq_{entry,exit}
	timer:hrtimer_expire_{entry,exit} block:block_rq_{issue,complete}
	net:net_dev_queue net:netif_receive_skb
	tcp:tcp_probe sock:inet_sock_set_state
)
LTTNG_FULL=(
	sched_{switch,waking,wakeup,wakeup_new,migrate_task,pi_setprio}
	sched_process_{fork,exec,exit,free}
	irq_handler_{entry,exit} irq_softirq_{entry,exit,raise}
	timer_hrtimer_expire_{entry,exit} block_rq_{insert,issue,complete}
	net_dev_queue net_if_receive_skb
	lttng_statedump_{start,end,process_state,interrupt,network_interface,block_device}
)
commas() { local IFS=,; echo "$*"; }
PERF_FULL="-e $(commas "${FULL[@]}")"
FTRACE_FULL=$(printf -- '-e %s ' "${FULL[@]}")

# Runs a command with only 24 pids to go round, so that they get reused.
cat >/usr/local/bin/few_pids <<'END'
#!/bin/sh
echo 324 >/proc/sys/kernel/pid_max
"$@"
echo 32768 >/proc/sys/kernel/pid_max
echo 5000 >/proc/sys/kernel/ns_last_pid
END

# Bursts of real-time switching that starve a recorder, so that it loses events.
cat >/usr/local/bin/bursts <<'END'
#!/bin/sh
for _ in 1 2 3; do
	chrt -f 10 perf bench sched messaging -g 2 -l 60 >&2
	sleep 0.3
done
END
chmod +x /usr/local/bin/{few_pids,bursts}

# record DIR/NAME COMMAND: runs COMMAND in DIR, where its output becomes
# NAME.truth.  "@" in COMMAND stands for NAME.
record() {
	local dir=/tmp/out/${1%/*} name=${1#*/} start=$SECONDS
	local command=${2//@/$name}
	printf '%s\t%s\n' "$1" "${command//$'\n'/; }" >>/tmp/out/commands.tsv
	(cd "$dir" && eval "$command") >"$dir/$name.truth" 2>"/tmp/out/logs/${1/\//-}.log"
	echo "$1: status $?, $((SECONDS - start)) s"
	[ -s "$dir/$name.truth" ] || rm "$dir/$name.truth"
}

perf_full() { record "perf/$1" "perf record -a -k mono -m 1024 $PERF_FULL ${3:-} -o @.data -- $2"; }

# trace_cmd NAME WORKLOAD [OPTIONS].  trace-cmd's own messages go to stdout.
trace_cmd() {
	record "ftrace/$1" "trace-cmd record -C mono ${3:-} $FTRACE_FULL -o @.dat sh -c 'exec $2 >&3' 3>&1 >&2"
}

lttng_daemon() { lttng-sessiond --daemonize 2>/tmp/out/logs/lttng-sessiond.log; }

# lttng_begin NAME [CHANNEL_OPTIONS] prepares a trace of the full event set.
lttng_begin() {
	lttng -q create "$1" --output="/tmp/out/lttng/$1"
	# shellcheck disable=SC2086
	lttng -q enable-channel -k k ${2:---subbuf-size=1M --num-subbuf=4}
	lttng -q enable-event -k -c k "$(commas "${LTTNG_FULL[@]}")"
}

lttng_syscalls() {
	lttng -q enable-event -k -c k --syscall \
		read,write,futex,clock_nanosleep,fsync,connect,accept,clone,clone3,execve,wait4,exit_group
}

lttng_full() {
	record "lttng/$1" "lttng_begin @; ${3:+$3; }lttng -q start; $2; lttng -q destroy"
}
