# Sourced by the recipes that record planted bottlenecks into OUT/$SUITE. Each case is a function,
# listed in ON_SLOW_DISK if it needs IOPS, else in OTHERS.
# shellcheck source=checks.sh
. /lab/recipes/checks.sh

mkdir "/tmp/out/$SUITE" /tmp/work
cp /lab/programs/* /tmp/work/
cd /tmp/work || exit

CGROUPS=/sys/fs/cgroup
mount -t cgroup2 cgroup2 $CGROUPS
echo +cpu +memory >$CGROUPS/cgroup.subtree_control
cat >/usr/local/bin/in-cgroup <<'END'
#!/bin/sh
echo $$ >"/sys/fs/cgroup/$1/cgroup.procs"
shift
exec "$@"
END
chmod +x /usr/local/bin/in-cgroup

# take PLANTED ARGUMENT...: records the current case, whose output is its truth.
take() {
	echo "# Linux $(uname -r). $1"
	printf '%s/%s\twakeline record %s\n' "$SUITE" "$name" "${*:2}" >>/tmp/out/commands.tsv
	wakeline record -o "/tmp/out/$SUITE/$name.data" "${@:2}"
}

# Runs a command until the case ends.
background() { in-cgroup background "$@" & }

await() {
	for _ in {1..300}; do
		"$@" >/dev/null 2>&1 && return
		sleep 0.3
	done
	echo "gave up waiting for: $*" >&2
	return 1
}

# Ends what a case started, so that the next has the machine to itself.
remove_cgroups() {
	for cgroup in "$CGROUPS"/{background,web,batch}; do
		[ -d "$cgroup" ] || continue
		echo 1 >"$cgroup/cgroup.kill"
		check await rmdir "$cgroup"
	done
}

# run_cases NAME...: the default is those of the slow disk if IOPS is set, else all others.
run_cases() {
	if [ $# = 0 ] && [ -n "$IOPS" ]; then
		set -- "${ON_SLOW_DISK[@]}"
	elif [ $# = 0 ]; then
		set -- "${OTHERS[@]}"
	fi
	for name; do
		if [[ " ${OTHERS[*]} ${IOPS:+${ON_SLOW_DISK[*]}} " != *" $name "* ]]; then
			echo "$name is not one of ${OTHERS[*]}, or with IOPS, ${ON_SLOW_DISK[*]}"
			exit 2
		fi
	done
	for name; do
		start=$SECONDS
		mkdir $CGROUPS/background
		(
			set -e
			"$name"
		) >"/tmp/out/$SUITE/$name.truth" 2>"/tmp/out/logs/$SUITE-$name.log"
		status=$?
		echo "$SUITE/$name: status $status, $((SECONDS - start)) s"
		check test "$status" = 0
		remove_cgroups
		cp -ru /tmp/out/. /out/ # now, in case the guest crashes later
	done

	[ "$failures" = 0 ]
}
