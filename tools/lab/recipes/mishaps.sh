# More kinds of bottleneck, as in services.sh. Leaves OUT/mishaps/NAME.data, and in NAME.truth what
# was planted. ARGS names the cases. The guest needs the stage mishaps.
# shellcheck disable=SC2016
SUITE=mishaps
# shellcheck source=cases.sh
. /lab/recipes/cases.sh

ON_SLOW_DISK=()
OTHERS=(
	rate-limit slow-download unread-pipe lease scanner grace-periods laggard small-heap tiny-writes
	late-standby calm-beanstalk calm-postgres calm-php php-children
)

chmod a+rwx .
mkdir -p /dev/shm
PATH=$PATH:$(echo /usr/lib/postgresql/*/bin)
python3 -c 'import ctypes, fcntl, multiprocessing.synchronize, multiprocessing.heap, pathlib, subprocess'

nginx_site() {
	echo ok >page
	cat >nginx.conf <<-END
		daemon off; pid /tmp/work/nginx.pid; events {}
		http { access_log off; limit_req_zone \$server_port zone=all:1m rate=8r/s;
			server { listen 8080; root /tmp/work; $1 } }
	END
	background nginx -c /tmp/work/nginx.conf
	await curl -sf 127.0.0.1:8080/page
	ab -n 2 127.0.0.1:8080/page >/dev/null
}
php_site() {
	echo "<?php usleep($1); echo 'ok';" >page.php
	printf '%s\n' '[www]' 'user = www-data' 'listen = /tmp/work/php.sock' 'listen.mode = 0666' \
		'pm = static' 'pm.max_children = 2' >php.conf
	background /usr/sbin/php-fpm?.? -F -y php.conf
	nginx_site 'include /etc/nginx/fastcgi_params; fastcgi_param SCRIPT_FILENAME /tmp/work/page.php;
		location / { fastcgi_pass unix:/tmp/work/php.sock; }'
}
# postgres_at FOLDER PORT OPTION...
postgres_at() {
	background setpriv --reuid postgres --regid postgres --init-groups \
		postgres -D "$1" -k /tmp -p "$2" -c fsync=off "${@:3}"
	await pg_isready -h 127.0.0.1 -p "$2"
}
new_cluster() {
	cp -a /var/lib/postgresql/*/main "$1"
	: >"$1/postgresql.conf"
	printf 'host %s all 127.0.0.1/32 trust\n' all replication >"$1/pg_hba.conf"
}
export PGHOST=127.0.0.1 PGUSER=postgres
helper() {
	rm -f ready
	background python3 mishaps.py "$1"
	await test -e ready
}

rate-limit() {
	nginx_site 'limit_req zone=all burst=99;'
	take 'nginx delays requests on a timer, to keep to limit_req.' -- ab -q -n 24 -c 4 127.0.0.1:8080/page
}
slow-download() {
	head -c 60M /dev/zero >big
	nginx_site ''
	background curl -s --limit-rate 3M -o /dev/null 127.0.0.1:8080/big
	background python3 -c 'import socket
client = socket.create_server(("", 9000)).accept()[0]
while True: client.sendall(bytes(65536))'
	sleep 2
	background curl -s --http0.9 --limit-rate 3M -o /dev/null 127.0.0.1:9000
	sleep 1
	take 'python3 waits to send to a curl that sleeps to keep to --limit-rate.' --duration 3
}
unread-pipe() {
	take 'python3 waits for seq, which waits at a full pipe that python3 never reads.' \
		-- sh -c 'timeout 4 python3 mishaps.py unread_child; true'
}
lease() {
	: >leased
	helper lease_holder
	take 'tee waits in open for a lease, whose holder, python3, sleeps before it yields.' -- tee leased </dev/null
}
scanner() {
	mkdir scanned
	touch scanned/{1..25}
	helper scanner
	take 'Each open of cat awaits the consent of a fanotify scanner, python3, which sleeps.' -- cat scanned/*
}
grace-periods() {
	take 'Each close of a packet socket waits in the kernel for an RCU grace period.' \
		-- perl -e 'for (1 .. 120) { socket S, 17, 3, 0x300 or die; close S }'
}
laggard() {
	take 'Three processes wait at a barrier for a fourth, which sleeps.' -- python3 mishaps.py lockstep
}
small-heap() {
	background node --single-threaded-gc --max-old-space-size=24 -e 'kept = Array.from({length: 300000}, (_, i) => ({i}));
		http.createServer((_, reply) => { for (i = 0; i < 300000; i++) kept[i] = {i}; reply.end() }).listen(8080)'
	await curl -sf 127.0.0.1:8080
	background ab -q -n 9999 127.0.0.1:8080/
	sleep 3
	take 'node spends its time collecting garbage, since its heap is nearly full.' --duration 4
}
tiny-writes() {
	take 'dd writes a file a byte at a time, so its time goes to write calls.' \
		-- dd if=/dev/zero of=/var/bytes bs=1 count=60000 status=none
}
late-standby() {
	new_cluster primary
	cp -a primary standby
	touch standby/standby.signal
	postgres_at primary 5432
	psql -qc 'create table orders (id int)' -c "alter system set synchronous_standby_names = '*'" \
		-c 'alter system set synchronous_commit = remote_apply' -c 'select pg_reload_conf()' >/dev/null
	postgres_at standby 5433 -c 'primary_conninfo=host=127.0.0.1 user=postgres' -c recovery_min_apply_delay=300
	timeout 60 psql -qc 'insert into orders values (0)'
	printf 'insert into orders values (%s);\n' {1..10} >orders.sql
	take 'Each commit waits for a standby, whose postgres sleeps 0.3 s before it applies that.' -- psql -qf orders.sql
}
calm-beanstalk() {
	background beanstalkd -l 127.0.0.1
	sleep 1
	for _ in 1 2; do
		background perl -MIO::Socket::INET -e '$0 = "worker"; $s = IO::Socket::INET->new("127.0.0.1:11300");
			while (1) { print $s "reserve\r\n"; $id = (split " ", <$s>)[1]; <$s>; print $s "delete $id\r\n"; <$s> }'
	done
	background perl -MIO::Socket::INET -e '$0 = "producer"; $s = IO::Socket::INET->new("127.0.0.1:11300");
		while (1) { print $s "put 0 0 60 1\r\nx\r\n"; <$s>; select undef, undef, undef, 0.35 }'
	sleep 3
	take 'Control: two workers wait in beanstalkd for three brief jobs a second.' --duration 3
}
calm-postgres() {
	new_cluster calm
	postgres_at calm 5432
	echo 'select 1' >one.sql
	background pgbench -n -f one.sql -c 3 -R 6 -T 99 >/dev/null
	sleep 4
	take 'Control: three clients ask PostgreSQL six brief queries a second.' --duration 3
}
calm-php() {
	php_site 0
	background perl -MIO::Socket::INET -e '$0 = "visitor"; while (1) { $c = IO::Socket::INET->new("127.0.0.1:8080");
		print $c "GET /page HTTP/1.0\r\n\r\n"; 1 while <$c>; select undef, undef, undef, 0.4 }'
	sleep 3
	take 'Control: nginx and php-fpm answer twice a second.' --duration 3
}
php-children() {
	php_site 150000
	take 'Eight clients queue, through nginx, for the two children of php-fpm, which sleep 150 ms for each.' \
		-- ab -q -n 40 -c 8 127.0.0.1:8080/page
}

run_cases "$@"
