# Records everyday programs with wakeline record: two of them before and after a change.
# shellcheck source=checks.sh
. /lab/recipes/checks.sh
mkdir /tmp/out/tutorials
cp /lab/programs/* /tmp/
cd /tmp || exit

take() { check wakeline record -o "out/tutorials/$1.data" "${@:2}"; }

# The first run of each program is slowed by reading it from the disk.
python3 writers.py 40
python3 -c 'import concurrent.futures.thread'
seq 1 | tr 0-9 a-j | gzip | sha256sum

take sqlite-before --syscalls -- python3 writers.py 1
take sqlite-after --syscalls -- python3 writers.py 40
take pipeline-before -- sh -c 'seq 500000 | tr 0-9 a-j | gzip -9 | sha256sum'
take pipeline-after -- sh -c 'seq 500000 | tr 0-9 a-j | gzip -1 | sha256sum'
take threads -- python3 primes.py

[ "$failures" = 0 ]
