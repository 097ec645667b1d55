# Everyday scripts and jobs with planted bottlenecks, as in plants.sh. Leaves OUT/errands/NAME.data,
# and in NAME.truth what was planted. ARGS names the cases. The guest needs python3.
# shellcheck disable=SC2016
SUITE=errands
# shellcheck source=cases.sh
. /lab/recipes/cases.sh

ON_SLOW_DISK=()
OTHERS=(
	straggler forks flocked forked-pool polling synced niced unix-server event-loop bounded-queue
	connection-pool frozen-cgroup frozen-disk thin-link slow-reads calm-server calm-pool calm-jobs
	starved-pool calm-executors stuck-reader full-backlog leftover-child lock-leak real-time-hog
	paused-service jobserver calm-locked-reads
	timed-hang timed-lock thread-deadlock slow-consumer fixed-retry many-threads calm-prefork
)

# The first run of each program is slowed by reading it from the disk.
mkdir -p /dev/shm
python3 -c 'import asyncio, concurrent.futures.process, concurrent.futures.thread, multiprocessing.pool, multiprocessing.synchronize, queue'
perl -MIO::Socket::UNIX -e 1
seq 30000 >small
seq 1500000 >large
echo small | xargs flock lock nice gzip -c | sort | sha256sum >/dev/null

limit_disk() {
	mkdir $CGROUPS/batch
	echo +io >$CGROUPS/cgroup.subtree_control
	echo "$(cat /sys/block/vda/dev) $1" >$CGROUPS/batch/io.max
}

straggler() {
	take 'One gzip of nine has fifty times the input.' -- sh -c \
		'echo small small small large small small small small small | xargs -n1 -P3 gzip -9c >/dev/null'
}
forks() {
	take 'The middle stage of a pipeline starts expr for each line.' -- sh -c \
		'seq 100 | while read n; do expr $n \* 2; done | sort -n >/dev/null'
}
flocked() {
	take 'Four jobs compress under one file lock.' -- sh -c \
		'for _ in 1 2 3 4; do (for _ in 1 2 3 4 5; do flock lock gzip -9c small small; done) & done >/dev/null; wait'
}
forked-pool() {
	take 'Four processes share a lock, and sleep while they hold it.' -- python3 errands.py forked_pool
}
polling() {
	background sh -c 'until [ -e started ]; do sleep 0.2; done; sleep 3; touch ready'
	take 'A script looks for a file twice a second, and sleeps between.' -- sh -c \
		'touch started; until [ -e ready ]; do sleep 0.5; done; gzip -c small >/dev/null'
}
synced() {
	limit_disk wiops=5
	take 'Each line of a log is synced, under an io.max of five writes a second.' \
		-- in-cgroup batch python3 errands.py synced_log
}
niced() {
	background taskset -c 1 sha256sum /dev/zero
	take 'A nice gzip shares its CPU with sha256sum.' \
		-- taskset -c 1 nice -n 10 sh -c 'exec gzip -9c small small small >/dev/null'
}
unix-server() {
	background perl lookup.pl serve 0.05
	await test -S lookup.sock
	take 'Four clients queue at a server that sleeps 50 ms for each.' -- sh -c \
		'for _ in 1 2 3 4; do perl lookup.pl ask 15 0 & done; wait'
	rm lookup.sock
}
event-loop() {
	background python3 errands.py event_loop
	await sh -c 'ss -ltn | grep 8080'
	for _ in 1 2 3; do background python3 errands.py client; done
	await sh -c '[ $(ss -tn dport = 8080 | grep -c ESTAB) = 3 ]'
	take 'An asyncio handler calls time.sleep, so three clients queue.' --duration 3
}
bounded-queue() {
	take 'A producer waits on a full queue for a thread that sleeps 60 ms for each item.' \
		-- python3 errands.py bounded_queue
}
connection-pool() {
	take 'Eight threads share a semaphore of two, and sleep while they hold it.' \
		-- python3 errands.py connection_pool
}
frozen-cgroup() {
	mkdir $CGROUPS/batch
	background sh -c "while :; do echo 1 >$CGROUPS/batch/cgroup.freeze; sleep 0.8
		echo 0 >$CGROUPS/batch/cgroup.freeze; sleep 0.1; done"
	take 'The cgroup of gzip is frozen for 0.8 s in each 0.9 s.' \
		-- in-cgroup batch sh -c 'exec gzip -9c small small small small >/dev/null'
}
frozen-disk() {
	fsfreeze --version >/dev/null
	background sh -c 'until [ -e frozen ]; do sleep 0.2; done; sleep 3; fsfreeze -u /'
	fsfreeze -f /
	take 'cp waits for a file system that a backup has frozen.' -- sh -c ': >frozen; cp small /var/copy'
}
thin-link() {
	ip link set lo mtu 1500
	tc qdisc add dev lo root tbf rate 2mbit burst 8k latency 200ms
	trap 'tc qdisc del dev lo root; ip link set lo mtu 65536' EXIT
	background sh -c 'head -c 800000 large | busybox nc -l -p 9000'
	await sh -c 'ss -ltn | grep 9000'
	take 'A download over a link of 2 Mbit/s.' -- bash -c 'sha256sum </dev/tcp/127.0.0.1/9000'
}
slow-reads() {
	head -c 3M large | dd of=/var/cold bs=1M iflag=fullblock oflag=direct status=none
	limit_disk rbps=1000000
	take 'tar and zstd pack a file that io.max lets them read at 1 MB/s.' \
		-- in-cgroup batch sh -c 'tar c -C /var cold | zstd -1 >/dev/null'
}
calm-server() {
	background perl lookup.pl serve 0
	await test -S lookup.sock
	for _ in 1 2 3; do background perl lookup.pl ask 9999 0.2; done
	sleep 2
	take 'Control: three clients ask a quick server five times a second.' --duration 3
	rm lookup.sock
}
calm-pool() {
	background python3 errands.py paced_pool
	await sh -c '[ $(pgrep -c python3) -ge 4 ]'
	sleep 2
	take 'Control: a pool of processes gets a brief job five times a second.' --duration 3
}
calm-jobs() {
	: >app.log
	background sh -c 'while :; do date; sleep 0.5; done >>app.log'
	background sh -c 'tail -f app.log | grep --line-buffered UTC | cat >/dev/null'
	background sh -c 'while :; do flock lock true; sleep 1; done'
	sleep 1
	take 'Control: a log is written and followed, and a job runs each second.' --duration 3
}
starved-pool() {
	take 'A pool idles, since the thread that feeds it sleeps 0.1 s for each item.' \
		-- python3 errands.py starved_pool
}
calm-executors() {
	background python3 errands.py paced_executors
	await sh -c '[ $(ps -L -C python3 | wc -l) -ge 12 ]'
	sleep 1
	take 'Control: executors of processes and threads get ten brief jobs a second.' --duration 3
}
stuck-reader() {
	mkfifo log.fifo
	background sh -c 'exec <log.fifo; exec perl -e "sleep 3; 1 while <STDIN>"'
	take 'cat writes to a FIFO whose reader sleeps for 3 s.' -- sh -c 'cat small >log.fifo'
}
full-backlog() {
	background perl -MIO::Socket::INET -e '$0 = "acceptor";
		$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:9001", Listen => 1); sleep 99'
	await sh -c 'ss -ltn | grep 9001'
	take 'A server accepts nobody, so the third connect hangs until timeout ends it.' -- sh -c \
		'timeout 4 bash -c "for _ in 1 2 3 4; do exec {fd}</dev/tcp/127.0.0.1/9001; done"; true'
}
leftover-child() {
	take 'A command substitution waits for a background sleep that keeps its pipe open.' \
		-- sh -c 'reply=$(sleep 3 & echo started)'
}
lock-leak() {
	background flock lock sh -c ': >locked; until [ -e wanted ]; do sleep 0.2; done; gzip -9c large >/dev/null'
	await test -e locked
	take 'A job waits for a file lock that another holds while it compresses.' \
		-- sh -c ': >wanted; flock lock true'
}
real-time-hog() {
	background taskset -c 2 chrt -f 10 sh -c 'while :; do :; done'
	take 'gzip shares its CPU with a real-time loop.' -- sh -c 'taskset -c 2 gzip -c small >/dev/null'
}
paused-service() {
	mkdir $CGROUPS/web
	in-cgroup web perl lookup.pl serve 0 &
	await test -S lookup.sock
	background perl lookup.pl ask 9999 0.05
	background sh -c "while sleep 0.5; do echo 1 >$CGROUPS/web/cgroup.freeze; sleep 1
		echo 0 >$CGROUPS/web/cgroup.freeze; done"
	sleep 1
	take "The server's cgroup is frozen for 1 s at a time." --duration 4
	rm lookup.sock
}
jobserver() {
	printf 'all: a b c d e f\na b c d e f:\n\t@flock lock sleep 0.6\n' >jobs.mk
	take 'The jobs of make -j4 all take one file lock, and sleep under it.' -- make -j4 -f jobs.mk
}
calm-locked-reads() {
	mkfifo jobs.fifo
	for _ in 1 2 3; do
		background perl -e '$0 = "acceptor"; open L, "<lock"; open F, "+<", "jobs.fifo";
			while (1) { flock L, 2; sysread F, $job, 1; flock L, 8; select undef, undef, undef, 0.005 }'
	done
	background perl -e '$0 = "feeder"; open F, "+<", "jobs.fifo";
		while (1) { syswrite F, "x"; select undef, undef, undef, 0.2 }'
	sleep 2
	take 'Control: idle workers take turns, by a file lock, at waiting for a job.' --duration 3
}
timed-hang() {
	mkfifo never.fifo
	take 'Python kills a child that opens a FIFO which nobody writes.' -- python3 errands.py timed_child
}
timed-lock() {
	background flock lock sleep 99
	sleep 1
	take 'flock -w gives up on a lock whose holder sleeps.' -- sh -c 'flock -w 3 lock true; true'
}
thread-deadlock() {
	take 'Two threads take two locks in opposite orders, until timeout ends them.' \
		-- sh -c 'timeout 6 python3 errands.py deadlock; true'
}
slow-consumer() {
	take 'The last stage of a pipeline sleeps between reads.' -- sh -c \
		'head -c 2M large | cat | perl -e "select undef, undef, undef, 0.1 while sysread STDIN, \$_, 65536"'
}
fixed-retry() {
	take 'A client tries a closed port every 0.2 s.' -- python3 errands.py fixed_retry
}
many-threads() {
	take 'Eight gzip share one CPU.' -- taskset -c 1 sh -c \
		'for _ in 1 2 3 4 5 6 7 8; do gzip -9c small small small & done >/dev/null; wait'
}
calm-prefork() {
	background perl -MIO::Socket::INET -e '$0 = "prefork";
		$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:9002", Listen => 9); fork; fork;
		open L, "<lock"; while (1) { flock L, 2; $c = $s->accept; flock L, 8; print $c scalar <$c>; close $c }'
	await sh -c 'ss -ltn | grep 9002'
	background perl -MIO::Socket::INET -e '$0 = "visitor"; while (1) {
		$c = IO::Socket::INET->new("127.0.0.1:9002"); print $c "get\n"; <$c>; select undef, undef, undef, 0.3 }'
	sleep 2
	take 'Control: a preforking server with a lock around accept gets three requests a second.' --duration 3
}

run_cases "$@"
