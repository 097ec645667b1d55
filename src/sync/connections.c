#include "sync/connections.h"

#include "kernel/machine.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

static const struct wkl_field *subscribe(struct wkl_event_type *type, const char *name,
					 enum wkl_field_kind kind)
{
	struct wkl_field *field = wkl_event_type_field_as(type, name, kind);

	if (!field || field->guard)
		return NULL;
	field->subscribed = true;
	return field;
}

bool wkl_connection_type_subscribe(struct wkl_connection_type *connections,
				   struct wkl_event_type *type)
{
	const char *name = wkl_event_type_short_name(type);

	*connections = (struct wkl_connection_type){ 0 };
	if (!type->recorded || type->user_space ||
	    (strcmp(name, "inet_sock_set_state") != 0 && strcmp(name, "tcp_set_state") != 0))
		return false;

	// The kernel gives IPv4 addresses in these fields too, mapped.
	struct wkl_connection_type found = {
		subscribe(type, "oldstate", WKL_FIELD_INTEGER),
		subscribe(type, "newstate", WKL_FIELD_INTEGER),
		subscribe(type, "protocol", WKL_FIELD_INTEGER),
		{ subscribe(type, "sport", WKL_FIELD_INTEGER),
		  subscribe(type, "dport", WKL_FIELD_INTEGER) },
		{ subscribe(type, "saddr_v6", WKL_FIELD_ARRAY),
		  subscribe(type, "daddr_v6", WKL_FIELD_ARRAY) },
	};

	if (!found.old_state || !found.new_state || !found.ports[0] || !found.ports[1] ||
	    !found.addresses[0] || !found.addresses[1])
		return false;
	wkl_event_type_subscribe(type, WKL_SUBSCRIBE_EVENTS);
	*connections = found;
	return true;
}

static uint64_t mix_socket(uint64_t seed, const struct wkl_connection_type *connections,
			   const struct wkl_event *event, bool peer)
{
	struct wkl_bytes address = wkl_field_bytes(connections->addresses[peer], event);

	return wkl_mix_bytes(wkl_mix(seed, wkl_field_integer(connections->ports[peer], event)),
			     address.start, address.size);
}

bool wkl_connection_key(const struct wkl_connection_type *connections,
			const struct wkl_event *event, bool sends, uint64_t *key)
{
	// A socket changes state before it sends: the handshake's last ACK, a FIN, and its ACK.
	static const struct change {
		uint8_t from, to;
	} messages[][2] = {
		{ { TCP_SYN_SENT, TCP_ESTABLISHED }, { TCP_SYN_RECV, TCP_ESTABLISHED } },
		{ { TCP_ESTABLISHED, TCP_FIN_WAIT1 }, { TCP_ESTABLISHED, TCP_CLOSE_WAIT } },
		{ { TCP_ESTABLISHED, TCP_CLOSE_WAIT }, { TCP_FIN_WAIT1, TCP_FIN_WAIT2 } },
	};

	if (!connections->old_state ||
	    (connections->protocol &&
	     wkl_field_integer(connections->protocol, event) != IPPROTO_TCP))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(messages); i++) {
		struct change change = messages[i][!sends];

		if (wkl_field_integer(connections->old_state, event) != change.from ||
		    wkl_field_integer(connections->new_state, event) != change.to)
			continue;
		*key = mix_socket(mix_socket(i, connections, event, !sends), connections, event,
				  sends);
		return true;
	}
	return false;
}
