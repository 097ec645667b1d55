#include "kernel/sockets.h"

#include "kernel/calls.h"
#include "kernel/cluster.h"

#include <arpa/inet.h>

#define ADDRESS_SIZE sizeof(struct in6_addr)
#define IPV4_PLACE (ADDRESS_SIZE - sizeof(struct in_addr))

static const uint8_t mapped_prefix[IPV4_PLACE] = { [IPV4_PLACE - 2] = 0xff, 0xff };

static const struct wkl_field *field_of(const struct wkl_event_type *type, const char *name,
					enum wkl_field_kind kind)
{
	const struct wkl_field *field = wkl_event_type_field(type, name);

	return field && field->kind == kind ? field : NULL;
}

static const struct wkl_field *integer(const struct wkl_event_type *type, const char *name)
{
	return field_of(type, name, WKL_FIELD_INTEGER);
}

static bool find_endpoints(struct wkl_socket_type *found, const struct wkl_event_type *type,
			   const char *own, const char *peer)
{
	found->addresses[0] = field_of(type, own, WKL_FIELD_ARRAY);
	found->addresses[1] = field_of(type, peer, WKL_FIELD_ARRAY);
	found->ports[0] = integer(type, "sport");
	found->ports[1] = integer(type, "dport");
	return found->addresses[0] && found->addresses[1] && found->ports[0] && found->ports[1];
}

static enum wkl_socket_event find_by_name(struct wkl_socket_type *found,
					  const struct wkl_event_type *type)
{
	const char *name = wkl_event_type_short_name(type);

	if (!type->recorded || type->user_space)
		return WKL_SOCKET_UNRELATED;
	if (g_str_equal(name, "tcp_probe") && find_endpoints(found, type, "saddr", "daddr") &&
	    (found->size = integer(type, "data_len")) &&
	    (found->next_sequence = integer(type, "snd_nxt")) &&
	    (found->unacknowledged = integer(type, "snd_una")))
		return WKL_SOCKET_SEGMENT;
	if (g_str_equal(name, "inet_sock_set_state") &&
	    find_endpoints(found, type, "saddr_v6", "daddr_v6") &&
	    (found->old_state = integer(type, "oldstate")) &&
	    (found->new_state = integer(type, "newstate"))) {
		found->protocol = integer(type, "protocol");
		found->socket = integer(type, "skaddr");
		return WKL_SOCKET_STATE;
	}
	if (g_str_has_prefix(name, "sys_enter") &&
	    (found->value = field_of(type, "args", WKL_FIELD_ARRAY)
				    ?: integer(type, "arg0") ?: integer(type, "fd")))
		return WKL_SOCKET_CALL;
	if (g_str_has_prefix(name, "sys_exit") && (found->value = integer(type, "ret")))
		return WKL_SOCKET_RETURN;
	return WKL_SOCKET_UNRELATED;
}

bool wkl_source_shows_segments(const struct wkl_source *source)
{
	WKL_FOR_EACH (type, &source->types)
		if (find_by_name(&(struct wkl_socket_type){ 0 }, *type) == WKL_SOCKET_SEGMENT)
			return true;
	return false;
}

static enum wkl_socket_event find_by_meaning(enum wkl_meaning_kind meaning, uint64_t kinds)
{
	switch (meaning) {
	case WKL_MEANS_PACKET_SENT:
		return WKL_SOCKET_PACKET_SENT;
	case WKL_MEANS_PACKET_RECEIVED:
		return WKL_SOCKET_PACKET_RECEIVED;
	case WKL_MEANS_WAKING:
		return WKL_SOCKET_WAKING;
	case WKL_MEANS_WAKEUP:
		return kinds & WKL_KIND(WAKING) ? WKL_SOCKET_UNRELATED : WKL_SOCKET_WAKING;
	case WKL_MEANS_SWITCH:
		return WKL_SOCKET_SWITCH;
	case WKL_MEANS_SOFTIRQ_EXIT:
		return WKL_SOCKET_SOFTIRQ_EXIT;
	default:
		return WKL_SOCKET_UNRELATED;
	}
}

static void number_calls(struct wkl_socket_type *found, const struct wkl_event_type *type)
{
	static const struct {
		const char *name;
		enum wkl_socket_call kind;
	} calls[] = {
		{ "socket", WKL_SOCKET_OPEN },	  { "connect", WKL_SOCKET_CONNECT },
		{ "read", WKL_SOCKET_READ },	  { "readv", WKL_SOCKET_READ },
		{ "recvfrom", WKL_SOCKET_READ },  { "recvmsg", WKL_SOCKET_READ },
		{ "write", WKL_SOCKET_WRITE },	  { "writev", WKL_SOCKET_WRITE },
		{ "sendto", WKL_SOCKET_WRITE },	  { "sendmsg", WKL_SOCKET_WRITE },
		{ "sendfile", WKL_SOCKET_WRITE }, { "close", WKL_SOCKET_CLOSE },
	};

	found->number = integer(type, "id");
	for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
		int number = wkl_call_number(type->source->facts.architecture, calls[i].name);

		if (number >= 0 && number < WKL_SOCKET_CALL_NUMBERS)
			found->calls[number] = calls[i].kind;
	}
}

struct wkl_socket_type wkl_socket_type_subscribe(struct wkl_event_type *type, uint64_t kinds)
{
	struct wkl_socket_type found = { .meaning = wkl_meaning_of(type) };

	if (type->recorded && (found.kind = find_by_meaning(found.meaning.kind, kinds))) {
		wkl_meaning_subscribe(&found.meaning, type);
	} else if ((found.kind = find_by_name(&found, type))) {
		wkl_event_type_subscribe(type, WKL_SUBSCRIBE_EVENTS);
		WKL_FOR_EACH (field, &type->fields)
			field->subscribed = true;
	}
	if (found.kind == WKL_SOCKET_CALL &&
	    g_str_equal(wkl_event_type_short_name(type), "sys_enter"))
		number_calls(&found, type);
	return found;
}

/* tcp_probe has a struct sockaddr_in or sockaddr_in6; a change of state has the bare address. */
static bool read_address(const struct wkl_field *field, const struct wkl_event *event,
			 uint8_t *address)
{
	struct wkl_bytes bytes = wkl_field_bytes(field, event);

	if (bytes.size == ADDRESS_SIZE) {
		memcpy(address, bytes.start, ADDRESS_SIZE);
	} else if (bytes.size != sizeof(struct sockaddr_in6)) {
		return false;
	} else if (wkl_load_u16(bytes.start, field->swap) == AF_INET) {
		memcpy(address, mapped_prefix, IPV4_PLACE);
		memcpy(address + IPV4_PLACE, bytes.start + offsetof(struct sockaddr_in, sin_addr),
		       sizeof(struct in_addr));
	} else {
		memcpy(address, bytes.start + offsetof(struct sockaddr_in6, sin6_addr),
		       ADDRESS_SIZE);
	}
	return true;
}

bool wkl_socket_endpoints(const struct wkl_socket_type *type, const struct wkl_event *event,
			  struct wkl_endpoint endpoints[2])
{
	const struct wkl_field *last = type->unacknowledged ?: type->new_state;

	if (!wkl_field_is_present(last, event) ||
	    (type->protocol && wkl_field_integer(type->protocol, event) != IPPROTO_TCP))
		return false;
	for (size_t i = 0; i < 2; i++) {
		endpoints[i].port = (uint16_t)wkl_field_integer(type->ports[i], event);
		if (!read_address(type->addresses[i], event, endpoints[i].address))
			return false;
	}
	return true;
}

enum wkl_socket_call wkl_socket_call_kind(const struct wkl_socket_type *type,
					  const struct wkl_event *event)
{
	uint64_t number =
		type->number ? (uint64_t)wkl_field_integer(type->number, event) : UINT64_MAX;

	return number < WKL_SOCKET_CALL_NUMBERS ? type->calls[number] : WKL_SOCKET_OTHER_CALL;
}

int64_t wkl_socket_call_value(const struct wkl_socket_type *type, const struct wkl_event *event)
{
	const struct wkl_field *field = type->value;

	if (!wkl_field_is_present(field, event))
		return -1;
	if (field->kind == WKL_FIELD_INTEGER)
		return wkl_field_integer(field, event);

	struct wkl_bytes bytes = wkl_field_bytes(field, event);

	return bytes.size < field->element_size
		       ? -1
		       : (int64_t)wkl_load_integer(bytes.start, field->element_size, false,
						   field->swap);
}

uint32_t wkl_socket_event_thread(struct wkl_model *model, const struct wkl_socket_type *type,
				 const struct wkl_event *event)
{
	return wkl_map_get(&wkl_machine_for(model, event)->by_tid,
			   (uint32_t)wkl_part(&type->meaning, WKL_PART_TID, event));
}

bool wkl_endpoint_is_ipv4(const struct wkl_endpoint *endpoint)
{
	return !memcmp(endpoint->address, mapped_prefix, IPV4_PLACE);
}

bool wkl_endpoint_is_loopback(const struct wkl_endpoint *endpoint)
{
	return wkl_endpoint_is_ipv4(endpoint)
		       ? endpoint->address[IPV4_PLACE] == IN_LOOPBACKNET
		       : !memcmp(endpoint->address, &in6addr_loopback, ADDRESS_SIZE);
}

void wkl_endpoint_append(GString *text, const struct wkl_endpoint *endpoint)
{
	char address[INET6_ADDRSTRLEN];
	bool ipv4 = wkl_endpoint_is_ipv4(endpoint);

	inet_ntop(ipv4 ? AF_INET : AF_INET6, endpoint->address + (ipv4 ? IPV4_PLACE : 0), address,
		  sizeof(address));
	g_string_append_printf(text, ipv4 ? "%s:%u" : "[%s]:%u", address, (unsigned)endpoint->port);
}
