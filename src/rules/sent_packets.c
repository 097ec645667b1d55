#include "rules/sent_packets.h"

#include "kernel/heuristics.h"
#include "kernel/model.h"

#include <net/ethernet.h>

/* Between this many and twice as many are kept. A segment is acknowledged long before that. */
#define KEPT 32768
/* A host takes its own packets in almost at once. */
#define LOOP_REACH 64
/* So many first packets are tried for data that was sent in several. */
#define MAX_TRIES 32

uint32_t wkl_packet_data(const struct wkl_sent_packet *packet, uint32_t header)
{
	return packet->size - MIN(packet->size, header + ETH_HLEN);
}

static bool on_one_device(const struct wkl_sent_packet *a, const struct wkl_sent_packet *b)
{
	return !memcmp(a->device, b->device, sizeof(a->device));
}

bool wkl_sent_packets_add(struct wkl_sent_packets *packets, struct wkl_sent_packet packet)
{
	struct wkl_sent_packet *list = packets->list.items;
	size_t count = packets->list.count;

	// The same packet again, on its way through a bridge or out of a container.
	if (count && list[count - 1].address == packet.address &&
	    list[count - 1].size == packet.size && !on_one_device(&list[count - 1], &packet) &&
	    !list[count - 1].claimed) {
		list[count - 1].looped = false;
		return true;
	}
	if (count == (size_t)2 * KEPT) {
		memcpy(list, list + KEPT, KEPT * sizeof(*list));
		packets->list.count = KEPT;
	}
	return wkl_array_append(&packets->list, packet);
}

static struct wkl_sent_packet *recent(struct wkl_sent_packets *packets, size_t back)
{
	return back < MIN(packets->list.count, LOOP_REACH)
		       ? &packets->list.items[packets->list.count - 1 - back]
		       : NULL;
}

/* Any device reuses a packet's memory; only loopback and virtual pairs hand the packet back. */
bool wkl_sent_packets_loop(struct wkl_sent_packets *packets, const struct wkl_sent_packet *received)
{
	struct wkl_sent_packet *packet;

	for (size_t back = 0; (packet = recent(packets, back)); back++) {
		if (packet->address != received->address)
			continue;
		if (packet->delivered || !wkl_sizes_match(packet->size, received->size) ||
		    (on_one_device(packet, received) && memcmp(packet->device, "lo", 3) != 0))
			return false;
		return packet->looped = true;
	}
	return false;
}

/* A socket that is locked takes its segments in later, and may have joined them meanwhile. */
struct wkl_sent_packet *wkl_sent_packets_deliver(struct wkl_sent_packets *packets, uint64_t address,
						 uint32_t bytes, uint32_t header)
{
	struct wkl_sent_packet *packet, *found = NULL;

	for (size_t back = 0; (packet = recent(packets, back)); back++) {
		uint32_t data = wkl_packet_data(packet, header);

		if (!packet->looped || packet->delivered)
			continue;
		if (address ? packet->address == address : data == bytes) {
			found = packet;
			break;
		}
	}
	if (found)
		found->delivered = true;
	return found;
}

struct wkl_sent_packet *wkl_sent_packets_next(struct wkl_sent_packets *packets,
					      struct wkl_sent_packet *after, uint32_t thread,
					      uint32_t header)
{
	for (struct wkl_sent_packet *packet = after + 1;
	     packet < packets->list.items + packets->list.count; packet++)
		if (!packet->claimed && wkl_packet_data(packet, header) &&
		    (packet->thread == thread || packet->thread == WKL_IDLE))
			return packet;
	return NULL;
}

static bool adds_up(struct wkl_sent_packets *packets, struct wkl_sent_packet *first,
		    const struct wkl_claim *claim)
{
	uint64_t sum = 0;

	for (struct wkl_sent_packet *packet = first; packet && sum < claim->bytes;
	     packet = wkl_sent_packets_next(packets, packet, first->thread, claim->header))
		sum += wkl_packet_data(packet, claim->header);
	return sum == claim->bytes;
}

/* Connections claim in the order of their deadlines, so the earliest leaves one for each other. */
struct wkl_sent_packet *wkl_sent_packets_find(struct wkl_sent_packets *packets,
					      const struct wkl_claim *claim)
{
	struct wkl_sent_packet *list = packets->list.items, *best = NULL;
	size_t count = packets->list.count, tries = 0;
	unsigned best_score = 0;

	for (size_t i = wkl_count_before(list, count, time, claim->since); i < count; i++) {
		uint32_t data = wkl_packet_data(&list[i], claim->header);
		bool whole = data == claim->bytes, likely = list[i].thread == claim->thread;
		unsigned score = 1 + whole + 2 * (likely && claim->thread != WKL_IDLE);

		if (list[i].claimed || !data || data > claim->bytes || score <= best_score ||
		    (!whole && (++tries > MAX_TRIES || !adds_up(packets, &list[i], claim))))
			continue;
		best = &list[i];
		best_score = score;
		if (whole && (likely || claim->thread == WKL_IDLE))
			break;
	}
	return best;
}

struct wkl_sent_packet *wkl_sent_packets_last(struct wkl_sent_packets *packets,
					      const struct wkl_claim *claim)
{
	struct wkl_sent_packet *packet;

	for (size_t back = 0; (packet = recent(packets, back)) && packet->time >= claim->since;
	     back++)
		if (!packet->claimed && packet->thread == claim->thread &&
		    wkl_packet_data(packet, claim->header))
			return packet;
	return NULL;
}
