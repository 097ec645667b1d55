# Records programs for the table in docs/what-if.md, into OUT/what-if. A case named NAME-CHANGE is
# NAME with that change really made. Record NAME, predict, and only then record NAME-CHANGE.
# Give ICOUNT=1 and one CPU for gzip and hashes, and IOPS=20 for dsync and 40 for dsync-disk.
SUITE=what-if
# shellcheck source=cases.sh
. /lab/recipes/cases.sh

ON_SLOW_DISK=(dsync dsync-disk)
OTHERS=(
	build build-big build-near build-small batch batch-long pipeline pipeline-middle
	crowded crowded-middle pool pool-workers fed fed-feeder lock lock-sleep
	gzip gzip-level hashes hashes-rounds
)

for copy in burn-{gen,big,near,small,link,long,short}; do
	cp /usr/local/bin/burn "/usr/local/bin/$copy"
done
for copy in first middle last; do
	cp /usr/local/bin/stage "/usr/local/bin/$copy"
done

make_with() { take "make $*" -- make -j3 -f build.mk "$@"; }
build() { make_with; }
build-big() { make_with BIG=550; }
build-near() { make_with NEAR=500; }
build-small() { make_with EACH_SMALL=125; }

run_batch() {
	for _ in 1 2 3; do
		echo "burn-long $1 burn-short 300 burn-short 200 burn-short 400"
	done >batch.txt
	take "Long jobs take $1 ms." -- xargs -a batch.txt -P3 -n2 env
}
batch() { run_batch 1200; }
batch-long() { run_batch 600; }

pipe_on() {
	take "On CPUs $1, the middle stage takes $2 ms a block." -- \
		taskset -c "$1" sh -c "first 20 80 | middle $2 | last 28 >/dev/null"
}
pipeline() { pipe_on 0-3 40; }
pipeline-middle() { pipe_on 0-3 20; }
crowded() { pipe_on 1 40; }
crowded-middle() { pipe_on 1 20; }

run_crew() { take "crew $*" -- crew "$@"; }
pool() { run_crew 30 150 0; }
pool-workers() { run_crew 30 75 0; }
fed() { run_crew 50 100 0; }
fed-feeder() { run_crew 25 100 0; }
lock() { run_crew 0 70 50; }
lock-sleep() { run_crew 0 70 25; }

# The truth has what gzip takes alone at both levels, which is the change to ask about.
compress() {
	seq 150000 >numbers
	for level in 6 1; do
		perf stat -x, -e task-clock -- gzip "-$level" <numbers 2>&1 >/dev/null
	done
	take "gzip -$1" -- sh -c "seq 150000 | gzip -$1 | gunzip | sort -r | sha256sum"
}
gzip() { compress 6; }
gzip-level() { compress 1; }

hash_with() {
	seq 400000 >numbers
	take "sha512sum reads: $*" -- \
		sh -c "sha512sum $* & md5sum numbers & sort numbers | uniq | wc; wait"
}
hashes() { hash_with numbers{,,,,,,,}; }
hashes-rounds() { hash_with numbers{,,,}; }

dsync() { take "$IOPS writes a second." -- dd if=/dev/zero of=/var/out bs=4k count=30 oflag=dsync; }
dsync-disk() { dsync; }

run_cases "$@"
