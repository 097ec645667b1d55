# One end of the tcp workload across two guests whose wall clocks disagree.
# Start ARGS=server LINK=listen:SOCKET, then ARGS=client LINK=connect:SOCKET.
# shellcheck source=common.sh
. /lab/recipes/common.sh

case $1 in
server) own=192.0.2.1 peer=192.0.2.2 ;;
client) own=192.0.2.2 peer=192.0.2.1; date -s '+7 seconds' ;;
esac
hostname "lab-$1"
modprobe virtio_net
ip address add "$own/24" dev eth0
lttng_daemon

# The link comes up only once tracing is on, so the ends meet ready to go.
meet() {
	ip link set eth0 up
	until busybox ping -q -c 1 -W 1 "$peer" >&2; do :; done
	[ "$1" = server ] || sleep 2
}
lttng_full "two-hosts-$1" "meet $1; workloads tcp-$1 rounds=20"
