# Every workload under perf, then the variants of the perf.data format.
# shellcheck source=common.sh
. /lab/recipes/common.sh

for w in chain lock disk tcp preempt oddnames; do
	perf_full $w-full "workloads $w"
done
perf_full forktree-full "few_pids workloads forktree"
# Without --exclude-perf the trace fills up with perf's own writes.
perf_full chain-syscalls "workloads chain" \
	"-e raw_syscalls:sys_enter --exclude-perf -e raw_syscalls:sys_exit --exclude-perf"

mkdir /tmp/make
for n in 1 2 3 4 5; do echo "int f$n(void) { return $n; }" >/tmp/make/f$n.c; done
echo 'int main(void) { return 0; }' >/tmp/make/main.c
echo 'main: main.o f1.o f2.o f3.o f4.o f5.o' >/tmp/make/Makefile
make -s -C /tmp/make && rm /tmp/make/*.o /tmp/make/main
perf_full make-full "make -s -j4 -C /tmp/make"

switch='-e sched:sched_switch'
both='-e sched:sched_switch,sched:sched_waking'
for w in chain preempt oddnames; do
	record perf/$w-switch "perf record $switch -a -o @.data -- workloads $w"
done
record perf/forktree-switch "perf record $switch -a -o @.data -- few_pids workloads forktree"
record perf/chain-sched-record "perf sched record -o @.data -- workloads chain"
record perf/chain-callchains "perf record -a -g -k mono $both -o @.data -- workloads chain"
record perf/chain-many-fields "perf record -a -k mono $both --call-graph dwarf,512 -I -d --phys-data --data-page-size --code-page-size --sample-identifier --namespaces --all-cgroups -o @.data -- workloads chain"
record perf/chain-compressed "perf record -a -z -k mono $both -o @.data -- workloads chain"
record perf/chain-pipe "{ perf record -a -k mono $both -o - -- sh -c 'exec workloads chain >&3' | cat >@.data; } 3>&1"
record perf/chain-threads "perf record -a --threads -k mono $both -o @.data -- workloads chain"
record perf/chain-per-task "perf record -k mono $both -o @.data -- workloads chain"
record perf/chain-switch-events-all "perf record -a --switch-events -e dummy -k mono -o @.data -- workloads chain"
record perf/chain-overwrite "perf record -a --overwrite -m 2 -k mono $both -o @.data -- workloads chain rounds=10"
record perf/messaging-lost "perf record -a -m 1 -k mono $both -o @.data -- perf bench sched messaging -g 1 -l 20 >&2"
record perf/chain-killed "perf record -a -m 4 -k mono $both -o @.data -- sh -c 'workloads chain rounds=10; kill -KILL \$PPID'"

echo 2 >/proc/sys/kernel/perf_event_paranoid
as_user='setpriv --reuid=user --regid=user --clear-groups env HOME=/home/user'
record perf/chain-switch-events-user "$as_user perf record --switch-events -e dummy:u -k mono -o @.data -- workloads chain"

record perf/preempt-cpu-clock "perf record -e cpu-clock -F 499 -g -k mono -o @.data -- workloads preempt"
# The msr PMU refuses -k mono, so these two are on perf's own clock.
record perf/preempt-group-read "perf record -a -e '{cpu-clock,msr/tsc/,page-faults}:S' -c 4000000 -o @.data -- workloads preempt"
record perf/preempt-group-read-switch "perf record -a -e '{sched:sched_switch,cpu-clock,msr/tsc/,page-faults}:S' -o @.data -- workloads preempt"

perf probe -q -x /usr/local/bin/workloads -a 'lab:my_send_event=my_send_event to=%di:s32 packet_no=%si:s32'
perf probe -q -x /usr/local/bin/workloads -a 'lab:my_receive_event=my_receive_event to=%di:s32 sequence=%si:s32'
perf_full messages-uprobes "workloads messages" "-e lab:my_send_event,lab:my_receive_event"

# Addresses change with each boot, so these belong with the files above.
zstd -q -12 </proc/kallsyms >/tmp/out/perf/kallsyms.zst
cp /usr/local/bin/workloads /tmp/out/perf/workloads.elf
