# Tests what plain wakeline record adds to the events, with the real perf.  Also for run-arm64.
# Leaves OUT/perf/addendum.data.
# shellcheck source=checks.sh
. /lab/recipes/checks.sh
cd /tmp/out/perf || exit

[ -x /usr/local/bin/blocked ] ||
	gcc -O1 -fno-inline -fno-omit-frame-pointer -pthread /lab/programs/blocked.c -o /usr/local/bin/blocked
busybox mount -t cgroup2 cgroup2 /sys/fs/cgroup
echo +cpu +memory >/sys/fs/cgroup/cgroup.subtree_control
nice -n 7 blocked deadlock &

# A container that comes and goes during the recording, with a cgroup, a /tmp and pids of its own.
cat >/tmp/container <<'END'
box=/sys/fs/cgroup/box
mkdir $box
echo '50000 100000' >$box/cpu.max
echo 64M >$box/memory.high
echo $$ >$box/cgroup.procs
busybox unshare -m -p -f bash -c \
	'busybox mount -t tmpfs tmpfs /tmp; cp /usr/local/bin/blocked /tmp/boxed; exec /tmp/boxed busy'
cat $box/cpu.stat
END
record perf/addendum "wakeline record -o @.data -- bash /tmp/container"
check grep -F "no events lost" ../logs/perf-addendum.log
check test -z "$(grep -F note: ../logs/perf-addendum.log)"

tr '\0\t' '\n ' <addendum.data | sed -n 's/.*wakeline-addendum/wakeline-addendum/; /^wakeline-addendum/,$p' >/tmp/addendum
carries() { grep -E "^$1" /tmp/addendum; }
check carries 'cgroup /box 50000000 100000000 67108864 -1 [0-9]+ [0-9]+ [0-9]+ [1-9][0-9]* [1-9]'
check carries 'thread [0-9]+ [0-9]+ forwards 0 0 7 / /$'
check carries 'thread [0-9]+ [0-9]+ boxed 0 0 0 /box /box$'
check carries 'stuck [0-9]+ [0-9]+ forwards S .* second_lock 0 .* libc.so.6 .*futex_wait'
check carries 'stuck [0-9]+ [0-9]+ backwards S .* first_lock 0 '
check carries 'variable .* table$'
check carries 'function .* copied_code$'
check test -z "$(carries 'stuck [0-9]+ [0-9]+ (kthreadd|waiter) ')"

check test -z "$(wakeline report addendum.data 2>&1 >/dev/null)"

lock=$(awk '$1 == "table.lock" { print $2 }' addendum.truth)
wakeline dump addendum.data >/tmp/dump
check grep -E "prev_comm=waiter .*arguments=\[$lock,0x80,0x2\]" /tmp/dump
check test -z "$(grep -E ' swapper[/0-9]* +cpu-clock' /tmp/dump)"
check grep -E ' boxed +cpu-clock' /tmp/dump

# perf reads the file as it reads the same without the addendum.
head -c "-$(wc -c </tmp/addendum)" addendum.data >/tmp/bare.data
check grep -E "^Names" <(wakeline info addendum.data)
check test -z "$(wakeline info /tmp/bare.data 2>&1 | grep -E "^Names|its addendum|cut short")"
for command in script 'report --stdio' 'sched latency' 'sched timehist'; do
	read -ra words <<<"$command"
	check perf "${words[@]}" -i addendum.data 2>"../logs/$command.errors"
	check cmp "../logs/$command.errors" <(perf "${words[@]}" -i /tmp/bare.data 2>&1 >"../logs/$command.log")
done
check test "$(grep -c sched:sched_switch ../logs/script.log)" = "$(grep -c sched:sched_switch /tmp/dump)"
check grep -F waiter '../logs/sched latency.log'

[ "$failures" = 0 ]
