# Cgroups and PID namespaces.
# shellcheck source=common.sh
. /lab/recipes/common.sh

mount -t cgroup2 cgroup2 /sys/fs/cgroup
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/limited
echo '20000 100000' >/sys/fs/cgroup/limited/cpu.max # 20 ms in every 100

events=$(commas sched:sched_{switch,waking,wakeup_new} sched:sched_process_{fork,exit})
record perf/throttled-cgroup "perf record -a -k mono --all-cgroups --namespaces -e $events -o @.data -- workloads throttled"
cp /sys/fs/cgroup/limited/cpu.stat /tmp/out/perf/throttled-cgroup.cpu.stat

# Sample headers and the truth have the namespace's numbers, and tracepoint fields the global ones.
record perf/chain-in-namespace "unshare --pid --fork --mount-proc perf record -a -k mono -e $events -o @.data -- workloads chain"
