# Tests wakeline record with the real perf: on the whole system, and without privilege.
# shellcheck source=checks.sh
. /lab/recipes/checks.sh
cd /tmp/out/perf || exit

said() { grep -F -- "$2" "../logs/perf-$1.log"; }
ran() { wakeline tasks --summary-only --format csv "$1.data" | grep ",$2,[1-9]"; }
next_command_works() { eval "$(sed -n 's/^wakeline: next: //p' "../logs/perf-$1.log" | grep . || echo false)"; }
main_tid() { awk '$5 == "lab-main" { print $3 }' "$1.truth"; }

record perf/why "wakeline record -o @.data -- workloads tcp"
for event in sched:sched_{switch,waking} irq:softirq_entry timer:hrtimer_expire_entry net:net_dev_queue; do
	check has_event why "$event"
done
check said why "no events lost"
check said why "wakeline why --thread $(main_tid why) why.data"

record perf/busy "wakeline record -o @.data -- perf bench sched messaging -g 2 -l 200 >&2"
check said busy "no events lost"

record perf/stacks "wakeline record --stacks -o @.data -- workloads chain"
check grep -q futex_wait <(perf script -i stacks.data)

record perf/counters "wakeline record --preset counters -o @.data -- workloads chain"
check said counters "Counters are not recorded" # this guest has no PMU
check ran counters chain-C

record perf/frequency "wakeline record --perf-freq -o @.data -- workloads chain"
check said frequency "cannot count cycles"

opening=/sys/kernel/tracing/events/syscalls/sys_enter_perf_event_open/enable
echo 1 >$opening
check wakeline record --dry-run --preset counters --perf-freq
check test "$(grep -c perf_event_open /sys/kernel/tracing/trace)" = 0
echo 0 >$opening

record perf/duration "wakeline record --preset tasks --duration 0.5 -o @.data"
check has_event duration sched:sched_switch

# timeout signals the whole process group, as Ctrl-C does.
record perf/interrupted "timeout --preserve-status -s INT 15 wakeline record -o @.data"
check has_event interrupted sched:sched_switch
check said interrupted "no events lost"

printf '#!/no/such/interpreter\n' >/tmp/broken
chmod +x /tmp/broken
record perf/broken "wakeline record -o @.data -- /tmp/broken"
check said broken "/tmp/broken did not start"
check test -z "$(compgen -G 'broken.data*')"

as_user='setpriv --reuid=user --regid=user --clear-groups env HOME=/home/user'
echo 2 >/proc/sys/kernel/perf_event_paranoid
record perf/user "$as_user wakeline record -o @.data -- workloads chain"
check said user "Recording only the command's switches"
check ran user chain-C

for name in why stacks counters frequency duration interrupted user; do
	check next_command_works "$name"
	check test -z "$(said "$name" "could not open")"
done

echo 3 >/proc/sys/kernel/perf_event_paranoid # Debian's default
record perf/forbidden "$as_user wakeline record -o @.data -- workloads chain"
check said forbidden "kernel.perf_event_paranoid=2"

[ "$failures" = 0 ]
