/* Follows disk requests from issue to completion, and packets from sender to receiver. */

#include "kernel/heuristics.h"
#include "kernel/machine.h"

#include <arpa/inet.h>

#define MINOR_BITS 20
/* Packets that leave the machine are never matched, so the table is rebuilt now and then. */
#define TRANSITS_BEFORE_SWEEP 65536
#define IPV4_SIZE 4
#define IPV6_SIZE 16
#define SOCKADDR_IN6_SIZE 28

void wkl_transits_clear(struct wkl_transits *transits)
{
	wkl_map_clear(&transits->by_key);
	wkl_array_clear(&transits->list);
}

static bool add_transit(struct wkl_transits *transits, uint64_t key, struct wkl_transit transit)
{
	return wkl_array_append(&transits->list, transit) &&
	       wkl_map_put(&transits->by_key, key, transits->list.count);
}

/* Drops the transits that are over, or too old to be under way. */
static bool sweep_transits(struct wkl_transits *transits, int64_t now)
{
	WKL_AUTO_CLEAR(wkl_transits) struct wkl_transits old = *transits;

	*transits = (struct wkl_transits){ 0 };
	for (size_t i = 0; i <= old.by_key.mask; i++) {
		const __auto_type slot = &old.by_key.slots[i];
		const struct wkl_transit *transit =
			slot->used ? &old.list.items[slot->value - 1] : NULL;

		if (transit && transit->open && now - transit->time < WKL_MAX_TRANSIT_TIME &&
		    !add_transit(transits, slot->key, *transit))
			return false;
	}
	transits->count_after_sweep = transits->list.count;
	return true;
}

bool wkl_transit_open(struct wkl_transits *transits, uint64_t key, struct wkl_transit transit)
{
	if (transits->list.count > 2 * transits->count_after_sweep + TRANSITS_BEFORE_SWEEP &&
	    !sweep_transits(transits, transit.time))
		return false;

	uint32_t place = wkl_map_get(&transits->by_key, key);

	transit.open = true;
	if (place)
		transits->list.items[place - 1] = transit;
	return place || add_transit(transits, key, transit);
}

struct wkl_transit *wkl_transit_find(struct wkl_transits *transits, uint64_t key)
{
	uint32_t place = wkl_map_get(&transits->by_key, key);

	return place && transits->list.items[place - 1].open ? &transits->list.items[place - 1]
							     : NULL;
}

/* NULL if none is open. */
static const struct wkl_transit *close_transit(struct wkl_machine *machine, uint64_t key)
{
	struct wkl_transit *transit = wkl_transit_find(&machine->transits, key);

	if (transit)
		transit->open = false;
	return transit;
}

void wkl_delivery_link(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t woken)
{
	struct wkl_delivery *delivery = &cpu->delivery;

	if (!delivery->link_pending || (woken != WKL_IDLE && delivery->depth != cpu->depth))
		return;
	delivery->link_pending = false;
	wkl_add_link(
		machine,
		(struct wkl_link){ .from_time = delivery->waker.time,
				   .to_time = delivery->time,
				   .from = delivery->sender,
				   .to = woken ?: wkl_object(WKL_OBJECT_DEVICE, delivery->device),
				   .label = delivery->waker.detail,
				   .cpu = cpu->number,
				   .layer = WKL_LAYER_NET });
}

void wkl_delivery_end(struct wkl_machine *machine, struct wkl_cpu *cpu)
{
	wkl_delivery_link(machine, cpu, WKL_IDLE);
	cpu->delivery = (struct wkl_delivery){ 0 };
}

static struct wkl_delivery *begin_delivery(struct wkl_machine *machine, struct wkl_cpu *cpu,
					   const struct wkl_event *event, enum wkl_waker_kind kind,
					   uint32_t device)
{
	wkl_delivery_end(machine, cpu);
	cpu->delivery = (struct wkl_delivery){
		.waker = { .time = machine->now, .detail = device, .kind = kind },
		.time = machine->now,
		.depth = cpu->depth,
		.context = event->context,
		.device = device,
	};
	return &cpu->delivery;
}

static struct wkl_transit start_transit(struct wkl_machine *machine, struct wkl_cpu *cpu,
					const struct wkl_meaning *meaning,
					const struct wkl_event *event)
{
	struct wkl_waker origin;

	wkl_interrupt_blame(machine, cpu, meaning, event, WKL_IDLE, &origin);
	return (struct wkl_transit){
		.time = machine->now,
		.object = wkl_waker_object(machine, &origin),
		.label = wkl_label_bytes(machine, wkl_part_bytes(meaning, WKL_PART_NAME, event)),
		.size = wkl_part_or(meaning, WKL_PART_SIZE, event, 0),
		.cpu = cpu->number,
	};
}

static uint64_t request_key(const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	uint64_t sector = wkl_part(meaning, WKL_PART_SECTOR, event);

	// A flush has no sector, which its issue gives as 0 and its completion as -1.
	return wkl_mix(wkl_part(meaning, WKL_PART_NUMBER, event),
		       sector == UINT64_MAX ? 0 : sector);
}

static uint32_t label_disk(struct wkl_machine *machine, uint32_t number)
{
	uint32_t major = number >> MINOR_BITS, minor = number & ((1U << MINOR_BITS) - 1);
	uint64_t key = wkl_label_key(WKL_LABEL_DISK, number);
	const char *name = wkl_snapshot_disk_name(machine->snapshot, major, minor);

	return name ? wkl_label_set(machine, key, "%s", name)
		    : wkl_label_set(machine, key, "%u:%u", major, minor);
}

static uint32_t disk_of(struct wkl_machine *machine, const struct wkl_meaning *meaning,
			const struct wkl_event *event)
{
	uint32_t number = wkl_part(meaning, WKL_PART_NUMBER, event);

	return wkl_map_get(&machine->labels, wkl_label_key(WKL_LABEL_DISK, number))
		       ?: label_disk(machine, number);
}

static void issue_request(struct wkl_machine *machine, struct wkl_cpu *cpu,
			  const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	struct wkl_transit request = start_transit(machine, cpu, meaning, event);

	request.disk = disk_of(machine, meaning, event);
	machine->failed |=
		!wkl_transit_open(&machine->transits, request_key(meaning, event), request);
}

void wkl_devices_finish(struct wkl_machine *machine)
{
	WKL_FOR_EACH (request, &machine->transits.list) {
		if (!request->open || !request->disk ||
		    wkl_object_kind(request->object) != WKL_OBJECT_THREAD)
			continue;

		struct wkl_thread *issuer = wkl_thread_at(machine, request->object);

		if (wkl_awaits_request(request->time, issuer->since))
			issuer->owed_by = request->disk;
	}
}

static void complete_request(struct wkl_machine *machine, struct wkl_cpu *cpu,
			     const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	uint32_t device = disk_of(machine, meaning, event);
	const struct wkl_transit *request = close_transit(machine, request_key(meaning, event));
	// A handler may complete several requests before it wakes anyone.
	int64_t earlier =
		cpu->delivery.waker.kind == WKL_WAKER_DISK ? cpu->delivery.issued : WKL_NEVER;
	struct wkl_delivery *delivery = begin_delivery(machine, cpu, event, WKL_WAKER_DISK, device);

	if (!request)
		return;
	wkl_add_link(machine, (struct wkl_link){ .from_time = request->time,
						 .to_time = machine->now,
						 .from = request->object,
						 .to = wkl_object(WKL_OBJECT_DEVICE, device),
						 .label = request->label,
						 .cpu = cpu->number,
						 .layer = WKL_LAYER_BLOCK });
	delivery->issued = MIN(earlier, request->time);
	if (wkl_object_kind(request->object) == WKL_OBJECT_THREAD) {
		delivery->issuer = request->object;
		wkl_thread_at(machine, request->object)->request_done = machine->now;
	}
}

static void name_peer(struct wkl_machine *machine, struct wkl_delivery *delivery,
		      const uint8_t *address, size_t size, int64_t port)
{
	uint64_t key = wkl_mix_bytes(wkl_mix(WKL_LABEL_PEER, port), address, size);
	char text[INET6_ADDRSTRLEN];

	if ((delivery->waker.detail = wkl_map_get(&machine->labels, key)))
		return;
	inet_ntop(size == IPV4_SIZE ? AF_INET : AF_INET6, address, text, sizeof(text));
	if (port < 0)
		delivery->waker.detail = wkl_label_set(machine, key, "%s", text);
	else
		delivery->waker.detail = wkl_label_set(
			machine, key, size == IPV4_SIZE ? "%s:%d" : "[%s]:%d", text, (int)port);
}

/* LTTng gives an address as an array of bytes or of 16-bit groups, in the reader's own widths. */
static void name_peer_from_header(struct wkl_machine *machine, struct wkl_delivery *delivery,
				  const struct wkl_meaning *meaning, const struct wkl_event *event,
				  bool is_ipv6)
{
	enum wkl_part part = is_ipv6 ? WKL_PART_ADDRESS_6 : WKL_PART_ADDRESS;
	struct wkl_bytes bytes = wkl_part_bytes(meaning, part, event);
	const struct wkl_field *field = meaning->parts[part];
	size_t count = is_ipv6 ? IPV6_SIZE / 2 : IPV4_SIZE;
	uint8_t address[IPV6_SIZE], *out = address;

	if (!bytes.start || bytes.size != count * field->element_size)
		return;
	for (size_t i = 0; i < count; i++) {
		uint64_t group = wkl_load_integer(bytes.start + i * field->element_size,
						  field->element_size, false, field->swap);

		if (is_ipv6)
			*out++ = group >> 8;
		*out++ = group;
	}
	name_peer(machine, delivery, address, out - address,
		  wkl_part_or(meaning, is_ipv6 ? WKL_PART_PORT_6 : WKL_PART_PORT, event, -1));
}

static uint64_t packet_key(const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	return wkl_part(meaning, WKL_PART_NUMBER, event);
}

static void send_packet(struct wkl_machine *machine, struct wkl_cpu *cpu,
			const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	struct wkl_transit packet = start_transit(machine, cpu, meaning, event);

	if (wkl_object_kind(packet.object) == WKL_OBJECT_THREAD && !wkl_is_bare_ack(packet.size))
		wkl_thread_at(machine, packet.object)->has_sent = true;
	machine->failed |=
		!wkl_transit_open(&machine->transits, packet_key(meaning, event), packet);
}

static void name_sender(struct wkl_delivery *delivery, const struct wkl_transit *sent)
{
	delivery->link_pending = true;
	delivery->sender = sent->object;
	delivery->waker.time = sent->time;
	delivery->waker.thread =
		wkl_object_kind(sent->object) == WKL_OBJECT_THREAD ? sent->object : WKL_IDLE;
}

static void receive_packet(struct wkl_machine *machine, struct wkl_cpu *cpu,
			   const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	uint32_t device = wkl_label_bytes(machine, wkl_part_bytes(meaning, WKL_PART_NAME, event));
	struct wkl_delivery *delivery =
		begin_delivery(machine, cpu, event, WKL_WAKER_NETWORK, device);
	const struct wkl_transit *sent = close_transit(machine, packet_key(meaning, event));

	name_peer_from_header(machine, delivery, meaning, event, false);
	name_peer_from_header(machine, delivery, meaning, event, true);
	if (sent && wkl_sizes_match(sent->size, wkl_part_or(meaning, WKL_PART_SIZE, event, 0)) &&
	    wkl_is_handed_straight_on(machine->model->texts.all.items[sent->label],
				      machine->model->texts.all.items[device],
				      sent->cpu == cpu->number, machine->now - sent->time))
		name_sender(delivery, sent);
}

void wkl_delivery_from_afar(struct wkl_machine *machine, struct wkl_cpu *cpu,
			    const struct wkl_event *event, const struct wkl_transit *sent)
{
	// An event of the socket layer names no device, and may be the first sign of the packet.
	if (machine->meanings[event->type].kind != WKL_MEANS_PACKET_RECEIVED)
		begin_delivery(machine, cpu, event, WKL_WAKER_NETWORK,
			       wkl_label_word(machine, "TCP"));
	name_sender(&cpu->delivery, sent);
}

/* tcp_probe has the peer as a struct sockaddr_in or sockaddr_in6, or in text traces as printed. */
static void probe_peer(struct wkl_machine *machine, struct wkl_cpu *cpu,
		       const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	struct wkl_bytes socket = wkl_part_bytes(meaning, WKL_PART_ADDRESS, event);
	struct wkl_delivery *delivery = &cpu->delivery;
	int64_t port = wkl_part_or(meaning, WKL_PART_PORT, event, -1);

	if (delivery->waker.kind != WKL_WAKER_NETWORK)
		return;
	// Perfetto leaves arrays out.
	if (!socket.start && !meaning->parts[WKL_PART_NAME] && port >= 0) {
		delivery->waker.detail =
			wkl_label(machine, wkl_mix(WKL_LABEL_PEER, port), "?:%d", (int)port);
		return;
	}
	if (socket.size != SOCKADDR_IN6_SIZE) {
		delivery->waker.detail =
			wkl_label_bytes(machine, wkl_part_bytes(meaning, WKL_PART_NAME, event))
				?: delivery->waker.detail;
		return;
	}
	if (wkl_load_u16(socket.start, meaning->parts[WKL_PART_ADDRESS]->swap) == AF_INET)
		name_peer(machine, delivery, socket.start + offsetof(struct sockaddr_in, sin_addr),
			  IPV4_SIZE, port);
	else
		name_peer(machine, delivery,
			  socket.start + offsetof(struct sockaddr_in6, sin6_addr), IPV6_SIZE, port);
}

void wkl_devices_take_event(struct wkl_machine *machine, struct wkl_cpu *cpu,
			    const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	switch (meaning->kind) {
	case WKL_MEANS_BLOCK_ISSUE:
		issue_request(machine, cpu, meaning, event);
		break;
	case WKL_MEANS_BLOCK_COMPLETE:
		complete_request(machine, cpu, meaning, event);
		break;
	case WKL_MEANS_BLOCK_DEVICE:
		machine->failed |= !wkl_map_put(
			&machine->labels,
			wkl_label_key(WKL_LABEL_DISK,
				      (uint32_t)wkl_part(meaning, WKL_PART_NUMBER, event)),
			wkl_label_bytes(machine, wkl_part_bytes(meaning, WKL_PART_NAME, event)));
		break;
	case WKL_MEANS_PACKET_SENT:
		send_packet(machine, cpu, meaning, event);
		break;
	case WKL_MEANS_PACKET_RECEIVED:
		receive_packet(machine, cpu, meaning, event);
		break;
	default:
		probe_peer(machine, cpu, meaning, event);
		break;
	}
}
