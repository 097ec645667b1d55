# Measures docs/what-if.md's errors, in OUT/what-if/NAME.truth. Each case records a program,
# predicts a change, records it with the change really made, and then once more as it was.
# Give ICOUNT=1 and one CPU for gzip and hashes. Run dsync with IOPS=20, and then with 40.
SUITE=what-if
# shellcheck source=cases.sh
. /lab/recipes/cases.sh

ON_SLOW_DISK=(dsync)
OTHERS=(build batch pipeline crowded pool fed lock gzip hashes)

for copy in burn-{gen,big,near,small,link,long,short}; do
	cp /usr/local/bin/burn "/usr/local/bin/$copy"
done
for copy in first middle last; do
	cp /usr/local/bin/stage "/usr/local/bin/$copy"
done

# predict CHANGE: old_ns,new_ns,gain_ns,low_ns,high_ns of the last recording.
predict() {
	wakeline why "/tmp/out/$SUITE/$name.data" --what-if "$1" --format csv | tail -n 1 | cut -d, -f1-5
}
length() { predict cause:work=100% | cut -d, -f1; }

# trial RECORDER SETTING [CHANGE CHANGED_SETTING]...
trial() {
	local recorder=$1 setting=$2 changes=("${@:3}") i

	"$recorder" "$setting" >&2
	for ((i = 0; i < ${#changes[@]}; i += 2)); do
		echo "${changes[i]} predicted $(predict "${changes[i]}")"
	done
	for ((i = 0; i < ${#changes[@]}; i += 2)); do
		name=$name-$i "$recorder" "${changes[i + 1]}" >&2
		echo "${changes[i]} measured $(name=$name-$i length)"
	done
	name=$name-again "$recorder" "$setting" >&2
	echo "unchanged measured $(name=$name-again length)"
}

# Jobs are long, so that the emulator's delays, which vary with the host's load, count for little.
run_make() {
	take "$1" -- make -j3 -f build.mk GEN=1200 BIG=3300 EACH_SMALL=750 NEAR=3000 LINK=900 "$1"
}
build() {
	trial run_make BIG=3300 burn-big=50% BIG=1650 burn-near=50% NEAR=1500 \
		burn-small=50% EACH_SMALL=375
}

run_batch() {
	for _ in 1 2 3; do
		echo "burn-long $1 burn-short 900 burn-short 600 burn-short 1200"
	done >batch.txt
	take "$1" -- xargs -a batch.txt -P3 -n2 env
}
batch() { trial run_batch 3600 burn-long=50% 1800; }

run_pipeline() {
	take "$1" -- taskset -c "${cpus:?}" sh -c "first 120 30 | middle $1 | last 170 >/dev/null"
}
pipeline() { cpus=0-3 trial run_pipeline 240 middle=50% 120; }
crowded() { cpus=1,2 trial run_pipeline 240 middle=50% 120; }

# shellcheck disable=SC2086
run_crew() { take "$1" -- crew $1; }
pool() { trial run_crew '150 750 0' 'worker-*=50%' '150 375 0'; }
fed() { trial run_crew '250 500 0' crew=50% '125 500 0'; }
lock() { trial run_crew '0 350 250' cause:sleep=50% '0 350 125'; }

run_gzip() { take "$1" -- sh -c "seq 150000 | squeeze -$1 | gunzip | sort -r | sha256sum"; }
time_alone() { perf stat -x, -e task-clock -- "$@" <numbers 2>&1 >/dev/null | cut -d. -f1; }
gzip() {
	cp "$(type -P gzip)" /usr/local/bin/squeeze
	seq 150000 >numbers
	trial run_gzip 6 "squeeze=$((100 * $(time_alone squeeze -1) / $(time_alone squeeze -6)))%" 1
}

run_hashes() {
	take "$1" -- sh -c "sha512sum $1 & md5sum numbers & sort numbers | uniq | wc; wait"
}
hashes() {
	seq 400000 >numbers
	trial run_hashes "$(echo numbers{,,,,,,,})" sha512sum=50% "$(echo numbers{,,,})"
}

dsync() {
	take "$IOPS" -- dd if=/dev/zero of=/var/out bs=4k count=30 oflag=dsync >&2
	echo "cause:disk=50% predicted $(predict cause:disk=50%)"
}

run_cases "$@"
