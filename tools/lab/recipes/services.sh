# Servers, runtimes and tools from Debian with planted bottlenecks, as in errands.sh. Leaves
# OUT/services/NAME.data, and in NAME.truth what was planted. ARGS names the cases. The guest needs the
# stage services.
# shellcheck disable=SC2016
SUITE=services
# shellcheck source=cases.sh
. /lab/recipes/cases.sh

ON_SLOW_DISK=()
OTHERS=(
	proxy-limit few-workers uv-pool busy-loop ruby-lock slow-terminal omp-uneven omp-critical serial-step
	rsync-limit mmap-lock small-cpuset slow-cgi git-hook slow-syslog job-queue
	calm-proxy calm-node calm-gunicorn calm-ruby
	go-mutex go-procs spin-lock slow-fuse swapping lossy-link pid-limit shared-file
	slow-upstream calm-go calm-queue calm-fuse
)

seq 30000 >small
seq 1000000 >large

# The first run of each program is slowed by reading it from the disk.
warm() { "$@" >/dev/null 2>&1 || true; }

serve() {
	background "${@:2}" >/dev/null 2>&1
	await curl -sf "127.0.0.1:$1"
	warm ab -n 2 "127.0.0.1:$1"
}
proxy() {
	printf '%s\n' defaults 'mode http' 'timeout client 30s' 'timeout server 30s' 'timeout connect 30s' \
		'listen web' 'bind :8080' "server origin 127.0.0.1:$1" >haproxy.cfg
	serve 8080/0 haproxy -f haproxy.cfg
}
lighttpd_site() {
	echo ok >./0
	printf '%s\n' 'server.document-root = "/tmp/work"' 'server.port = 8000' 'server.modules = ("mod_cgi")' \
		'cgi.assign = (".sh" => "/bin/sh")' >lighttpd.conf
	serve 8000/0 lighttpd -D -f lighttpd.conf
}
visit() {
	background perl -MIO::Socket::INET -e '$0 = "visitor"; while (1) { $c = IO::Socket::INET->new("127.0.0.1:8080");
		print $c "GET /0 HTTP/1.0\r\n\r\n"; 1 while <$c>; select undef, undef, undef, 0.4 }'
	sleep 3
}

proxy-limit() {
	serve 8000/0 python3 origin.py
	proxy '8000 maxconn 1'
	take 'Six clients queue in haproxy, whose maxconn is 1, for a server that sleeps 100 ms.' \
		-- ab -q -n 24 -c 6 127.0.0.1:8080/100
}
few-workers() {
	serve 8000/0 gunicorn -w 2 origin
	background ab -q -n 9999 -c 8 127.0.0.1:8000/150
	take 'Eight clients queue for two gunicorn workers, which sleep 150 ms for each.' --duration 3
}
uv-pool() {
	warm node -e 'require("crypto").pbkdf2Sync("", "", 1, 1, "sha256"); require("http")'
	take "Sixteen hashes queue for the one thread of libuv's pool." \
		-- env UV_THREADPOOL_SIZE=1 node hashes.js pool
}
busy-loop() {
	serve 8080/0 node hashes.js loop
	background ab -q -n 9999 -c 4 127.0.0.1:8080/0
	take 'Four clients queue for node, which hashes on its event loop.' --duration 3
}
ruby-lock() {
	warm ruby threads.rb
	take "Four threads compute under Ruby's global lock." -- ruby --disable-gems threads.rb compute
}
slow-terminal() {
	warm ruby threads.rb
	mkdir -p /dev/pts
	mount -t devpts devpts /dev/pts
	background python3 -c 'import os, time
master, slave = os.openpty()
os.symlink(os.ttyname(slave), "terminal")
while os.read(master, 4096): time.sleep(0.1)'
	await test -e terminal
	take 'Four threads log to a terminal whose reader, python3, sleeps between reads.' \
		-- sh -c 'exec ruby --disable-gems threads.rb log >terminal'
	rm terminal
}
omp-uneven() {
	warm grid even
	take 'One of four OpenMP threads has ten times the work, in smooth_row.' -- grid uneven
}
omp-critical() {
	warm grid even
	take 'Four OpenMP threads do most of their work in a critical section, in merge_row.' -- grid critical
}
serial-step() {
	cat >build.ninja <<-'END'
		rule sum
		  command = sha256sum small >$out
		rule pack
		  command = gzip -9c large >$out
		build a: sum
		build b: sum
		build c: sum
		build archive: pack a b c
		build d: sum archive
		build e: sum archive
	END
	warm ninja a
	take 'All of a ninja build waits for one gzip.' -- sh -c 'ninja -t clean; ninja -j4'
}
rsync-limit() {
	warm rsync small copy
	take 'The sender of rsync sleeps to keep to --bwlimit.' -- rsync -I --bwlimit=2000 large copy
}
mmap-lock() {
	take 'The handlers wait for mmap_lock, which indexer holds while it fills a mapping.' -- mapper
}
small-cpuset() {
	warm pigz -c small
	echo +cpuset >$CGROUPS/cgroup.subtree_control
	mkdir $CGROUPS/batch
	echo 1 >$CGROUPS/batch/cpuset.cpus
	take 'The four threads of pigz have a cpuset of one CPU.' \
		-- in-cgroup batch sh -c 'exec pigz -9 -p 4 -c large >/dev/null'
}
slow-cgi() {
	printf '%s\n' 'flock lock sleep 0.2; printf "\r\nok\n"' >page.sh
	lighttpd_site
	take 'The CGI scripts of lighttpd take one file lock, and sleep under it.' \
		-- ab -q -n 16 -c 4 127.0.0.1:8000/page.sh
}
git-hook() {
	serve 8000/0 python3 origin.py
	git init -q repository
	cd repository
	git config user.name lab
	git config user.email lab@localhost
	git commit -q --allow-empty -m first
	printf '#!/bin/sh\ncurl -s 127.0.0.1:8000/2500\n' >.git/hooks/pre-commit
	chmod +x .git/hooks/pre-commit
	take 'A hook of git commit asks a server, python3, that sleeps 2.5 s.' -- git commit -q --allow-empty -m second
}
slow-syslog() {
	rm -f log.sock
	background perl -MIO::Socket::UNIX -e '$0 = "syslogd";
		$s = IO::Socket::UNIX->new(Type => SOCK_DGRAM, Local => "log.sock");
		select undef, undef, undef, 0.05 while defined $s->recv($line, 999)'
	await test -S log.sock
	warm logger -u log.sock first
	take 'logger fills the datagram socket of a syslogd that sleeps 50 ms for each line.' \
		-- sh -c 'seq 70 | logger -d -u log.sock'
}
redis_worker() {
	background redis-server --save '' >/dev/null
	await redis-cli ping
	background perl -MIO::Socket::INET -e '$0 = "worker"; $r = IO::Socket::INET->new("127.0.0.1:6379"); while (1) {
		print $r "BLPOP jobs 0\r\n"; <$r> for 1 .. 5; select undef, undef, undef, $ARGV[0];
		print $r "RPUSH results 1\r\n"; <$r> }' "$1"
}
job-queue() {
	redis_worker 0.3
	take 'A client waits, through Redis, for a worker that sleeps 0.3 s for each job.' -- sh -c \
		'for _ in 1 2 3 4 5 6 7 8 9 10; do echo RPUSH jobs 1; echo BLPOP results 0; done | redis-cli >/dev/null'
}
calm-proxy() {
	lighttpd_site
	proxy 8000
	visit
	take 'Control: haproxy and lighttpd serve a file twice a second.' --duration 3
}
calm-node() {
	serve 8080/0 node hashes.js calm
	visit
	take 'Control: node answers twice a second.' --duration 3
}
calm-gunicorn() {
	serve 8080/0 gunicorn -b :8080 -w 2 --threads 3 origin
	visit
	take 'Control: the threads of two gunicorn workers answer twice a second.' --duration 3
}
calm-ruby() {
	warm ruby threads.rb
	background ruby --disable-gems threads.rb calm
	sleep 3
	take 'Control: four Ruby threads get ten brief jobs a second.' --duration 3
}
go-mutex() {
	warm tally none
	take 'Four goroutines share a mutex, and sleep while they hold it.' -- tally locked
}
go-procs() {
	warm tally none
	take 'Four goroutines compute in addUp, with a GOMAXPROCS of 1.' -- env GOMAXPROCS=1 tally compute
}
spin-lock() {
	take 'Three threads do all their work under a spin lock.' -- counter
}
mount_slowly() {
	modprobe fuse
	mkdir -p remote mounted
	cp large remote/
	background bindfs -f "--read-rate=$1" remote mounted
	trap 'umount -l mounted' EXIT
	await test -e mounted/large
}
slow-fuse() {
	mount_slowly 2M
	take 'wc reads from a FUSE daemon, bindfs, which sleeps to keep to 2 MB/s.' -- wc -l mounted/large
}
swapping() {
	dd if=/dev/zero of=/var/swap bs=1M count=64 status=none
	chmod 600 /var/swap
	mkswap -q /var/swap
	swapon /var/swap
	mkdir $CGROUPS/batch
	echo 16M >$CGROUPS/batch/memory.max
	take 'perl scans 24 MB under a memory.max of 16 MiB, and so swaps.' \
		-- in-cgroup batch perl -e '$text = "x"; $text x= 24e6; index $text, "y" for 1 .. 2'
	swapoff /var/swap
}
lossy-link() {
	lighttpd_site
	tc qdisc add dev lo root netem loss 10%
	trap 'tc qdisc del dev lo root' EXIT
	take 'ab asks lighttpd over a link that loses a tenth of its packets.' -- ab -q -n 12 127.0.0.1:8000/0
}
pid-limit() {
	echo +pids >$CGROUPS/cgroup.subtree_control
	mkdir $CGROUPS/batch
	echo 1 >$CGROUPS/batch/pids.max
	background sh -c "until [ -e forking ]; do sleep 0.2; done; sleep 5; echo max >$CGROUPS/batch/pids.max"
	take 'bash sleeps and retries a fork that pids.max refuses.' \
		-- in-cgroup batch bash -c ': >forking; /bin/true; :'
}
shared-file() {
	take "Four dd write to one file, and so take turns at its inode's lock." -- sh -c \
		'for _ in 1 2 3 4; do dd if=/dev/zero of=shared bs=8M count=8 conv=notrunc status=none & done; wait'
	rm shared
}
slow-upstream() {
	serve 8000/0 python3 origin.py
	proxy 8000
	for _ in 1 2; do background ab -q -n 9999 127.0.0.1:8080/400; done
	take 'Two clients wait, through haproxy, for a server that sleeps 0.4 s.' --duration 3
}
calm-go() {
	background tally calm
	sleep 1
	take 'Control: four goroutines do a little twice a second.' --duration 3
}
calm-queue() {
	redis_worker 0
	background redis-cli -r -1 -i 0.3 RPUSH jobs 1 >/dev/null
	sleep 2
	take 'Control: a worker waits in Redis for three brief jobs a second.' --duration 3
}
calm-fuse() {
	mount_slowly 999M
	background perl -e 'while (1) { open F, "<", "mounted/large"; close F; select undef, undef, undef, 0.3 }'
	sleep 1
	take 'Control: a file of a FUSE daemon is opened three times a second.' --duration 3
}

run_cases "$@"
