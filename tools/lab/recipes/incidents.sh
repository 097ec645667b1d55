# Real programs with planted bottlenecks, and their controls, under plain wakeline record.
# Leaves OUT/incidents/NAME.data, and in NAME.truth what was planted and the program's own figures.
# ARGS names the incidents. The default is those of the slow disk if IOPS is set, else all others.
SUITE=incidents
# shellcheck source=cases.sh
. /lab/recipes/cases.sh

ON_SLOW_DISK=(pg-fsync pg-nosync dsync)
OTHERS=(
	pg-hotrow pg-coldrow nginx redis-slow redis-fast redis-samples gil-plain gil-quiet
	java-gc java-smallpool pool-hot pool-fixed build build-big-halved
	throttle throttle-busy neighbour memhigh majfault cyclic
)

for copy in burn-{gen,big,near,small,link} bystander cruncher fifo-hog; do
	cp /usr/local/bin/burn "/usr/local/bin/$copy"
done

# PostgreSQL

start_postgres() {
	local bin=(/usr/lib/postgresql/*/bin) config=(/etc/postgresql/*/main)
	export PATH=${bin[0]}:$PATH PGUSER=postgres
	install -d -o postgres /run/postgresql
	chmod 1777 /tmp /dev/shm
	echo 'local all all trust' >"${config[0]}/pg_hba.conf"
	trap 'pg_ctlcluster "$(ls /etc/postgresql)" main stop -m immediate' EXIT
	pg_ctlcluster "$(ls /etc/postgresql)" main start -- \
		-o '-c ssl=off -c autovacuum=off -c track_wal_io_timing=on'
	psql -qc 'drop table if exists counts; create table counts(id int, n int);
		insert into counts select generate_series(0, 9), 0'
}

# update_rows PLANTED ROW
update_rows() {
	start_postgres
	export PGOPTIONS='-c synchronous_commit=off'
	printf '%s;\n' begin "update counts set n = n + 1 where id = $2" 'select pg_sleep(0.01)' commit >script.sql
	pgbench -n -f script.sql -t 5 >/dev/null
	take "$1" -- pgbench -n -r -f script.sql -c 6 -T 3
}
pg-hotrow() { update_rows 'Six clients update one row, and each holds it for 10 ms.' 1; }
pg-coldrow() { update_rows 'Control: each client has its own row.' :client_id; }

# insert_rows PLANTED SYNCHRONOUS_COMMIT
insert_rows() {
	local syncs='wal_sync as syncs, wal_sync_time as sync_ms from pg_stat_wal' reset=wal
	start_postgres
	if [ "$(ls /etc/postgresql)" -ge 18 ]; then
		syncs="sum(fsyncs) as syncs, sum(fsync_time) as sync_ms from pg_stat_io where object = 'wal'"
		reset=io
	fi
	export PGOPTIONS="-c synchronous_commit=$2"
	echo 'insert into counts values (10, 0);' >script.sql
	pgbench -n -f script.sql -t 5 >/dev/null
	sync
	psql -qc "select pg_stat_reset_shared('$reset')" >/dev/null
	take "$1" -- pgbench -n -f script.sql -c 4 -T 3
	psql -xtc "select $syncs"
}
pg-fsync() { insert_rows 'Each commit waits in fdatasync for a slow disk.' on; }
pg-nosync() { insert_rows 'Control: the disk is slow, but commits do not wait for it.' off; }

# Other servers

nginx() {
	cat >nginx.conf <<-'END'
		daemon off; worker_processes 2; pid /tmp/work/nginx.pid; events {}
		http { access_log off; server { listen 8080; location / { proxy_pass http://127.0.0.1:8000; } } }
	END
	background python3 backend.py >backend.log
	background nginx -c "$PWD/nginx.conf"
	await busybox wget -O - http://127.0.0.1:8080/
	take 'The one thread of the python3 backend computes for 150 ms in every 50th request.' \
		-- wrk -t 1 -c 4 -d 3 --latency http://127.0.0.1:8080/
	cat backend.log
}

start_redis() {
	background redis-server --save '' --slowlog-log-slower-than 20000 >/dev/null
	await redis-cli ping
}
lua_loop() { echo "local x = 0 for i = 1, $1 do x = x + i end return 1"; }
slow_scripts() {
	redis-cli slowlog get 128 | awk '$0 == "eval" { print "script_us", last } { last = $0 }'
}
redis-slow() {
	start_redis
	cp /usr/bin/redis-cli /usr/local/bin/batch-job
	# It starts with the GETs, but is no child of the recorded command.
	mkfifo start
	# shellcheck disable=SC2016
	background sh -c 'cat start; exec batch-job -r -1 -i 0.1 eval "$0" 0' "$(lua_loop 1500000)" >/dev/null
	take 'GETs wait while redis-server runs the scripts of batch-job.' \
		-- sh -c ': >start; gets; redis-cli config set slowlog-log-slower-than -1 >/dev/null'
	slow_scripts
}
redis-fast() {
	start_redis
	take 'Control: GETs alone.' -- gets
}
redis-samples() {
	start_redis
	take 'redis-server computes, in its Lua interpreter.' \
		-- timeout 3 redis-cli -r -1 eval "$(lua_loop 800000)" 0 | grep -vx 1
	slow_scripts
}

# Runtimes

python_threads() {
	python3 -c 'import concurrent.futures.thread' # reads it from the disk
	take "Four threads compute, and wait for Python's global lock." -- python3 gil.py "$@"
}
gil-plain() { python_threads; }
gil-quiet() { python_threads ticker; }

# java_service PLANTED CLASS OPTION...
java_service() {
	java -XX:TieredStopAtLevel=1 -m jdk.compiler/com.sun.tools.javac.Main "$2.java"
	background java -XX:TieredStopAtLevel=1 -XX:+PreserveFramePointer "${@:3}" "$2" >java.log
	await grep -x warm java.log
	take "$1" --duration 3
	cat java.log
}
java-gc() {
	java_service 'Collections of a nearly full heap stop every thread.' FullHeap \
		-Xms64m -Xmx64m -XX:+UseParallelGC -XX:ParallelGCThreads=2 -Xlog:gc::timenanos
}
java-smallpool() { java_service 'Eight callers queue for two workers.' SmallPool -XX:+UseSerialGC; }

pool-hot() { take 'refresh_cache holds cache_lock while it sleeps.' -- pool hot; }
pool-fixed() { take 'Control: the sleep is outside the lock.' -- pool fixed; }

build() { take 'The path is burn-gen, -small, -near and -link.' -- make -j3 -f build.mk; }
build-big-halved() { take 'Control: halving burn-big gains nothing.' -- make -j3 -f build.mk BIG=550; }

# Limits and neighbours

under_quota() {
	mkdir $CGROUPS/web
	echo '20000 100000' >$CGROUPS/web/cpu.max
	take "$1" -- in-cgroup web taskset -c 1 burn 500
	cat $CGROUPS/web/cpu.stat
}
throttle() { under_quota '/web may use 20 ms in 100.'; }
throttle-busy() {
	background taskset -c 1 nice -n 19 bystander 600000
	under_quota '/web may use 20 ms in 100, and a bystander at nice 19 takes the rest.'
}

neighbour() {
	mkdir $CGROUPS/{web,batch}
	for _ in 1 2 3; do
		in-cgroup batch taskset -c 1 sh -c 'while :; do cruncher 60; done' >/dev/null &
	done
	take 'Short-lived crunchers in /batch share the CPU of /web.' -- in-cgroup web taskset -c 1 burn 1500
	cat $CGROUPS/web/cpu.pressure
}

memhigh() {
	mkdir $CGROUPS/web
	echo 32M >$CGROUPS/web/memory.high
	# It would take minutes, so timeout ends it, with status 124.
	take '/web is over its memory.high.' -- in-cgroup web timeout 3 pages dirty 40
	cat $CGROUPS/web/memory.{events,pressure}
}

majfault() {
	dd if=/dev/zero of=/var/pages bs=1M count=64 oflag=direct status=none
	mkdir $CGROUPS/web
	echo 8M >$CGROUPS/web/memory.max
	take 'Under memory.max, faults read the disk.' -- in-cgroup web pages read /var/pages
	cat $CGROUPS/web/memory.pressure
}

cyclic() {
	background sh -c 'while :; do taskset -c 1 chrt -f 90 fifo-hog 40; sleep 0.4; done' >hog.log
	take 'fifo-hog at FIFO 90 takes the CPU of cyclictest at FIFO 80.' \
		-- cyclictest -q -m -p 80 -a 1 -t 1 -i 2000 -D 3
	cat hog.log
}

dsync() {
	take 'Each write waits for the journal on a slow disk.' \
		-- sh -c "exec dd if=/dev/zero of=/var/dsync bs=4k count=$IOPS oflag=dsync 2>&1"
}

run_cases "$@"
