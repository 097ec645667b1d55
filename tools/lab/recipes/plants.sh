# More real programs with planted bottlenecks, to test wakeline why blind: a name does not give the
# answer away, and ../plants.tsv has the answers. Leaves OUT/plants/NAME.data, and in NAME.truth the
# program's own figures, without the plant and with it. ARGS names the plants.
SUITE=plants
# shellcheck source=cases.sh
. /lab/recipes/cases.sh

ON_SLOW_DISK=(go-a)
OTHERS=(
	mariadb-a mariadb-b memcached-a memcached-b go-b node apache git-gc sqlite pipeline router cron
	redis-a redis-b redis-c rpc resolver shipper ledger mixer solver-a solver-b solver-c dump
)

# without ARGUMENT...: the run to compare with. It is recorded too, so that it pays the same price.
without() {
	echo '# Without the plant.'
	wakeline record -o "/tmp/$name-without.data" "$@"
	rm -r "/tmp/$name-without.data"*
}

# under_load 'LOAD' COMMAND...: LOAD runs from before COMMAND until after it.
under_load() {
	# shellcheck disable=SC2086
	background $1
	local load=$!
	sleep 0.5
	"${@:2}"
	kill $load
	wait $load
}

# Runs a line of shell, and adds its time to the truth.
# shellcheck disable=SC2016
TIMED=(bash -c 'exec 2>&1; time eval "$0"')

start_bystander() { background taskset -c 3 md5sum /dev/zero; }
await_http() { await busybox wget -O - http://127.0.0.1:8080/; }

# Databases

MARIADB=(--no-defaults --host=127.0.0.1 --user=root)
start_mariadb() {
	mkdir "$name"
	background mariadbd --no-defaults --user=root --datadir="$PWD/$name" --socket="$PWD/$name.sock" \
		--bind-address=127.0.0.1 --skip-grant-tables --skip-name-resolve \
		--innodb-buffer-pool-size=16M --innodb-log-file-size=8M --innodb-use-native-aio=0 >&2
	await mariadb "${MARIADB[@]}" -e 'select 1'
	mariadb "${MARIADB[@]}" -e 'create database shop; create table shop.orders(n int)'
}
mariadb-a() {
	start_mariadb
	for _ in {1..22}; do echo 'insert into orders values (1); do sleep(0.1);'; done >paced.sql
	take 'Control: one client inserts ten rows a second.' \
		-- "${TIMED[@]}" "mariadb ${MARIADB[*]} shop <paced.sql"
}
mariadb-b() {
	local clients=(mariadb-slap "${MARIADB[@]}" --create-schema=shop --concurrency=4
		--number-of-queries=32 --query='insert into orders values (1)')
	start_mariadb
	without -- "${clients[@]}"
	background sh -c "while echo 'unlock tables; lock tables orders write;'; do sleep 0.4; done |
		mariadb ${MARIADB[*]} shop"
	sleep 1
	take 'A loader keeps the table locked, and idles for 0.4 s at a time.' -- "${clients[@]}"
}

sqlite() {
	read_ahead=/sys/block/vda/queue/read_ahead_kb
	# shellcheck disable=SC2064
	trap "echo $(cat $read_ahead) >$read_ahead" EXIT
	sqlite3 items.db 'create table items(body);
		insert into items select zeroblob(3900) from generate_series(1, 12000)'
	dd if=items.db of=/var/items.db bs=4M oflag=direct status=none
	mkdir $CGROUPS/web
	in-cgroup web cat /var/items.db >/dev/null
	in-cgroup web python3 lookups.py /var/items.db >lookups.log &
	await grep lookups lookups.log
	# A slow volume, which costs nothing while the database is cached.
	echo +io >$CGROUPS/cgroup.subtree_control
	echo "$(cat /sys/block/vda/dev) riops=30" >$CGROUPS/web/io.max
	without --duration 2
	tail -n 2 lookups.log
	echo 0 >$read_ahead # so that a fault is one read, and little copying
	echo 20M >$CGROUPS/web/memory.max
	take 'The mapped database no longer fits in the memory.max of /web.' --duration 3
	tail -n 4 lookups.log
	cat $CGROUPS/web/memory.pressure
}

# Other servers

start_memcached() {
	mkdir $CGROUPS/web
	in-cgroup web memcached -u root -l 127.0.0.1 -t 2 &
	await ask 11211 'get key' 1 100 1 1
	start_bystander
}
memcached-a() {
	start_memcached
	without -- ask 11211 'get key' 4 0 100000 1
	echo '10000 100000' >$CGROUPS/web/cpu.max
	take 'memcached may use 10 ms in 100. md5sum is a bystander.' -- ask 11211 'get key' 4 0 100000 3
	cat $CGROUPS/web/cpu.stat
}
memcached-b() {
	start_memcached
	under_load 'ask 11211 stats 2 100 100000 600' \
		take 'Control: a light load. md5sum is a bystander.' --duration 3
}

start_orders() {
	background orders 127.0.0.1:8080 "$1"
	await_http
}
go-a() {
	start_orders /var/orders
	without -- ask 8080 / 4 0 100000 1
	take 'recordOrder syncs each order to a slow disk.' -- ask 8080 /synced 4 0 100000 3
}
go-b() {
	start_orders orders.log
	under_load 'ask 8080 / 3 100 100000 600' take 'Control: a light load.' --duration 3
}

node() {
	background node --interpreted-frames-native-stack --perf-basic-prof tokens.js 8080
	await_http
	ask 8080 /fresh 1 0 100000 1 >/dev/null
	under_load 'ask 8080 / 3 20 100000 600' without --duration 1
	under_load 'ask 8080 /fresh 3 20 100000 600' \
		take 'The event loop waits in execFileSync for a helper that sleeps.' --duration 3
}

# start_apache PORT WORKERS
start_apache() {
	printf 'END\r\n' >page
	cat >"apache-$1.conf" <<-END
		LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
		LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
		ServerName lab
		Listen 127.0.0.1:$1
		User www-data
		Group www-data
		DocumentRoot $PWD
		PidFile $PWD/apache-$1.pid
		ErrorLog $PWD/apache-$1.log
		StartServers $2
		MaxRequestWorkers $2
	END
	background setsid apache2 -f "$PWD/apache-$1.conf" -D FOREGROUND
	await ask "$1" /page 1 100 1 1
}
apache() {
	start_apache 8081 10
	without -- ask 8081 /page 10 150 2 2
	kill "$(cat apache-8081.pid)"
	start_apache 8080 2
	take 'Ten clients queue for two workers, which idle on kept-alive connections.' \
		-- ask 8080 /page 10 150 2 3
}

router() {
	under_load 'router outside' without --duration 1
	under_load 'router inside' take 'reload_routes parses with routes_lock held for writing.' --duration 3
}

# Jobs

git-gc() {
	local gc='taskset -c 1 git gc --quiet'
	git init --quiet --initial-branch=main history
	for commit in {1..20}; do
		printf 'commit refs/heads/main\ncommitter Lab <lab@lab> %d +0000\ndata 0\n' "$commit"
		printf 'M 644 inline file\ndata <<END\n%s\nEND\n' "$(seq "$commit" 500)"
	done | git -C history fast-import --quiet
	cd history
	# Fewer steps keep the recording short.
	for step in packRefs writeCommitGraph; do git config gc.$step false; done
	for step in reflogExpire{,Unreachable}; do git config "gc.$step" never; done
	git gc --quiet
	without -- "${TIMED[@]}" "$gc"
	mkdir $CGROUPS/batch
	echo 300 >$CGROUPS/batch/cpu.weight
	for _ in 1 2; do in-cgroup batch taskset -c 1 sha256sum /dev/zero & done
	take 'Two sha256sum in /batch outweigh git on the one CPU that it may use.' -- "${TIMED[@]}" "$gc"
}

pipeline() {
	seq 100000 >table
	xz <<<'reads it from the disk' | tar cf /dev/null table
	start_bystander
	without -- "${TIMED[@]}" 'tar c table | cat | wc -c'
	take 'tar fills the pipe to xz, which computes. md5sum is a bystander.' \
		-- "${TIMED[@]}" 'tar c table | xz -6 | wc -c'
}

cron() {
	background sh -c 'while sleep 0.4; do
		echo started; flock /tmp/work/report.lock echo finished &
	done' >>jobs.log
	without --duration 2
	sort jobs.log | uniq -c
	mkfifo silent
	background flock report.lock cat silent
	sleep 0.5
	: >jobs.log
	take 'Jobs pile up on a file lock, whose holder hung before the recording.' --duration 3
	sort jobs.log | uniq -c
}

# Connections and services

start_redis() {
	background redis-server --bind 127.0.0.1 --save '' --pidfile "$PWD/redis.pid" >/dev/null
	await redis-cli ping
}
redis-a() {
	start_redis
	trap 'tc qdisc del dev lo root' EXIT
	tc qdisc add dev lo root netem delay 25ms
	take 'One client asks for 45 keys in turn, over a link with a round trip of 50 ms.' \
		-- "${TIMED[@]}" 'redis-cli -r 45 get key >/dev/null'
}
redis-b() {
	start_redis
	take 'Control: one client asks ten times a second.' \
		-- "${TIMED[@]}" 'redis-cli -r 20 -i 0.1 get key >/dev/null'
}
redis-c() {
	start_redis
	# shellcheck disable=SC2016
	background bash -c 'while kill -STOP $0; do sleep 0.45; kill -CONT $0; sleep 0.03; done' \
		"$(cat redis.pid)"
	take 'A limiter stops Redis with SIGSTOP for 0.45 s at a time.' \
		-- "${TIMED[@]}" 'timeout 2.5 redis-cli -r -1 -i 0.01 get key | wc -l'
}

# take_logged PLANTED: records a service that prints its figures to NAME.log.
take_logged() {
	await grep wall_s "$name.log"
	take "$1" --duration 3
	tail -n 5 "$name.log"
}

rpc() {
	start_redis
	background python3 chores.py ping 2>"$name.log"
	take_logged 'A request is two writes without TCP_NODELAY, so the second waits for a delayed ACK.'
}

resolver() {
	rm -f /etc/resolv.conf
	printf 'nameserver 127.0.0.1\noptions timeout:1 attempts:1\n' >/etc/resolv.conf
	background socat -u UDP-RECV:53,bind=127.0.0.1 /dev/null
	background python3 chores.py resolve 2>"$name.log"
	take_logged 'The name server never answers, so each lookup times out after a second.'
}

shipper() {
	background sh -c 'python3 chores.py log |
		while head -c 8192 >/dev/null; do sleep 0.3; done' 2>"$name.log"
	take_logged 'The service logs to a pipe, whose reader pauses for 0.3 s after every two lines.'
}

ledger() {
	sqlite3 ledger.db 'create table entries(n)'
	background sh -c "while echo 'begin immediate;'; do sleep 1.5; echo 'commit;'; sleep 0.1; done |
		sqlite3 -cmd '.timeout 60000' ledger.db"
	background python3 chores.py insert 2>"$name.log"
	take_logged 'sqlite3 idles in a write transaction, and python3 sleeps and retries for the lock.'
}

# Threads and writeback

mixer() {
	background mixer >"$name.log"
	await grep wall_s "$name.log"
	cat "$name.log"
	background taskset -c 1 sha256sum /dev/zero
	take_logged 'Priority inversion: sha256sum keeps the holder of the mutex from its CPU.'
}

solver-a() { take 'One part has ten times the work of the others.' -- solver 20 20 200 20; }
solver-b() { take 'Five threads may use only one CPU of four.' -- taskset -c 2 solver 40 40 40 40 40; }
solver-c() { take 'Control: two equal parts, each with a CPU.' -- solver 170 170; }

dump() {
	trap 'echo 20 >/proc/sys/vm/dirty_ratio' EXIT
	mkdir $CGROUPS/batch
	echo +io >$CGROUPS/cgroup.subtree_control
	sync
	echo "$(cat /sys/block/vda/dev) wbps=1000000" >$CGROUPS/batch/io.max
	echo 2000000 >/proc/sys/vm/dirty_bytes
	in-cgroup batch dd if=/dev/zero of=/var/dump bs=64k count=1000 status=progress 2>"$name.log" &
	sleep 2
	take 'Buffered writes reach the dirty limit, on a volume that takes 1 MB a second.' --duration 3
	for _ in {1..10}; do cat /proc/$!/wchan; echo; sleep 0.1; done | sort | uniq -c
	tr '\r' '\n' <"$name.log"
	cat $CGROUPS/batch/{io.pressure,cpu.stat}
	echo "$(cat /sys/block/vda/dev) wbps=max" >$CGROUPS/batch/io.max
}

run_cases "$@"
