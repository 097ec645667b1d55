# Switches that lead a group for each kind of core, as wakeline record asks on a hybrid CPU.
# QEMU emulates none, so a made-up sysfs gives perf two PMUs of software events. Needs 4 CPUs.
# shellcheck source=common.sh
. /lab/recipes/common.sh

export SYSFS_PATH=/tmp/sys
pmus=$SYSFS_PATH/bus/event_source/devices
mkdir -p $pmus
ln -s /sys/{devices,kernel,fs} $SYSFS_PATH/
ln -s /sys/bus/event_source/devices/* $pmus/

groups=
for kind in big:0-1 little:2-3; do
	pmu=${kind%:*}
	mkdir -p "$pmus/$pmu/format"
	echo 1 >"$pmus/$pmu/type"
	echo "${kind#*:}" >"$pmus/$pmu/cpus"
	echo config:0-63 >"$pmus/$pmu/format/event"
	# cpu-clock on that kind of core, and page faults on all, as msr events would be.
	groups+=" -e '{sched:sched_switch,$pmu/event=0/,software/config=2/}:S'"
done
record perf/chain-hybrid "perf record -a -k mono --no-buildid $groups -o @.data -- workloads chain"
