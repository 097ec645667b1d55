# What recording costs pgbench and redis-benchmark, in throughput and in bytes: OUT/overhead.tsv.
# ARGS is the number of rounds.  If OUT/baseline holds another wakeline, from pack-program, that is
# measured too.  With ICOUNT=1 the figures do not depend on what else the host is doing.
# shellcheck source=checks.sh
. /lab/recipes/checks.sh
cd /tmp || exit

RECORDERS=(none perf-sched wakeline)
[ -d /out/baseline ] && cp -r /out/baseline /tmp/ && RECORDERS+=(baseline)

bin=(/usr/lib/postgresql/*/bin) config=(/etc/postgresql/*/main)
export PATH=${bin[0]}:$PATH PGUSER=postgres
install -d -o postgres /run/postgresql
chmod 1777 /tmp /dev/shm
echo 'local all all trust' >"${config[0]}/pg_hba.conf"
pg_ctlcluster "$(ls /etc/postgresql)" main start -- \
	-o '-c ssl=off -c autovacuum=off -c synchronous_commit=off'
redis-server --save '' --daemonize yes >/dev/null
pgbench -i -q 2>/dev/null

# Each prints its operations a second.  The work is fixed, so that the files can be compared.
pgbench_rate() { "$@" pgbench -n -c 4 -j 2 -t 100 | awk '$1 == "tps" { print $3 }'; }
redis_rate() { "$@" redis-benchmark -t get -c 4 -n 5000 --csv | awk -F'"' '$2 == "GET" { print $4 }'; }

# under RECORDER COMMAND...
under() {
	case $1 in
	none) "${@:2}" ;;
	perf-sched) perf sched record -g -o trace.data -- "${@:2}" ;;
	wakeline) wakeline record -o trace.data -- "${@:2}" ;;
	baseline) /tmp/baseline/program/wakeline record -o trace.data -- "${@:2}" ;;
	esac 2>>/tmp/out/logs/overhead.log
}

pgbench_rate under none >/dev/null # warms the caches
printf 'program\trecorder\tper_second\tbytes\n' >/out/overhead.tsv
for _ in $(seq "${1:-3}"); do
	for program in redis pgbench; do
		for recorder in "${RECORDERS[@]}"; do
			rate=$("${program}_rate" under "$recorder")
			bytes=$(stat -c %s trace.data 2>/dev/null)
			check test -n "$rate"
			printf '%s\t%s\t%s\t%s\n' "$program" "$recorder" "$rate" "$bytes" >>/out/overhead.tsv
			[ -z "$bytes" ] || mv trace.data "/tmp/out/perf/$program-$recorder.data"
		done
	done
done

[ "$failures" = 0 ]
