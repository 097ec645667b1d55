# Requests of programs that log their own, under plain wakeline record, into OUT/requests.
# The chain needs two guests: ARGS=chain-back LINK=listen:SOCKET, then ARGS=chain-front
# LINK=connect:SOCKET. The other cases need one.
SUITE=requests
# shellcheck source=cases.sh
. /lab/recipes/cases.sh

ON_SLOW_DISK=()
OTHERS=(postgres pipelined unix chain-back chain-front)
[ $# != 0 ] || set -- postgres pipelined unix

# Over IPv6. One client holds a row for 200 ms, twice.
postgres() {
	local bin=(/usr/lib/postgresql/*/bin) config=(/etc/postgresql/*/main)
	export PATH=${bin[0]}:$PATH PGUSER=postgres PGHOST=::1 PGOPTIONS='-c synchronous_commit=off'
	install -d -o postgres /run/postgresql
	chmod 1777 /tmp /dev/shm
	printf '%s\n' 'local all all trust' 'host all all ::1/128 trust' >"${config[0]}/pg_hba.conf"
	trap 'pg_ctlcluster "$(ls /etc/postgresql)" main stop -m immediate' EXIT
	pg_ctlcluster "$(ls /etc/postgresql)" main start -- \
		-o '-c ssl=off -c autovacuum=off -c listen_addresses=::1'
	psql -qc 'drop table if exists counts; create table counts(id int, n int);
		insert into counts select generate_series(0, 9), 0'
	echo 'update counts set n = n + 1 where id = :client_id;' >script.sql
	echo 'begin; update counts set n = 0; select pg_sleep(0.2); commit;' >hold.sql
	cp "${bin[0]}/psql" /usr/local/bin/batch-job
	take 'Updates wait for the rows that batch-job holds. The log has microseconds in column 3.' \
		-- sh -c 'for _ in 1 2; do sleep 0.3; batch-job -qf hold.sql >/dev/null; done &
			pgbench -n -l -f script.sql -c 2 -j 2 -t 400 >/dev/null; wait'
	cat pgbench_log.*
}

pipelined() {
	background redis-server --save '' >/dev/null
	await redis-cli ping
	take 'Four requests are always under way on one connection.' \
		-- python3 tiers.py pipeline 127.0.0.1 300
}

unix() {
	background redis-server --save '' --unixsocket /tmp/redis.sock >/dev/null
	await redis-cli -s /tmp/redis.sock ping
	take 'GETs on a Unix socket, with system calls.' \
		--syscalls -- redis-benchmark -s /tmp/redis.sock -t get -c 3 -n 600 --csv
}

join_link() {
	hostname "$1"
	modprobe virtio_net
	ip address add "$2/24" dev eth0
	ip link set eth0 up
}

# The app and the store. The front's connections to ports 9001 and 9002 start and end the recording.
chain-back() {
	join_link back 192.0.2.1
	background python3 tiers.py store 127.0.0.1 >store.log
	await busybox nc 127.0.0.1 7000 -e true
	background python3 tiers.py app 192.0.2.1 127.0.0.1
	background python3 tiers.py reporter 127.0.0.1
	await busybox nc 192.0.2.1 8000 -e true
	busybox nc -l -p 9000 -e true
	take "Orders wait while the store computes for the reporter. This is the store's log." \
		-- sh -c 'busybox nc -l -p 9001 -e true; busybox nc -l -p 9002 -e true'
	cat store.log
}

# The clients, and nginx.
chain-front() {
	join_link front 192.0.2.2
	cat >nginx.conf <<-'END'
		daemon off; worker_processes 1; pid /tmp/work/nginx.pid; events {}
		http { access_log off; server { listen 8080; location / { proxy_pass http://192.0.2.1:8000; } } }
	END
	background nginx -c "$PWD/nginx.conf"
	python3 -c 'import ctypes, queue, selectors, socket' # reads them from the disk
	await busybox nc 192.0.2.1 9000 -e true
	await busybox nc 192.0.2.1 9001 -e true
	take "Orders pass through nginx to the other host. This is the clients' log." \
		-- python3 tiers.py shop 127.0.0.1 40
	busybox nc 192.0.2.1 9002 -e true
}

run_cases "$@"
