#include "kernel/packets.h"

#include "kernel/machine.h"

#define NESTED_HEADERS                                              \
	{                                                           \
		"network_header.ipv4.transport_header.tcp.",        \
			"network_header.ipv6.transport_header.tcp." \
	}

static bool subscribe_header(struct wkl_tcp_header *header, struct wkl_event_type *type,
			     const char *prefix)
{
	static const char *const names[] = { "seq", "ack_seq", "flags" };
	struct wkl_field *fields[G_N_ELEMENTS(names)];

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autofree char *name = g_strconcat(prefix, names[i], NULL);

		fields[i] = wkl_event_type_field_as(type, name, WKL_FIELD_INTEGER);
		if (!fields[i])
			return false;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		fields[i]->subscribed = true;
	wkl_event_type_subscribe(type, WKL_SUBSCRIBE_EVENTS);
	*header = (struct wkl_tcp_header){ .sequence = fields[0],
					   .acknowledgement = fields[1],
					   .flags = fields[2] };
	return true;
}

bool wkl_packet_type_subscribe(struct wkl_packet_type *packets, struct wkl_event_type *type)
{
	static const struct {
		const char *name;
		bool sends;
		const char *prefixes[G_N_ELEMENTS(packets->headers)];
	} known[] = {
		{ "net_dev_queue", true, NESTED_HEADERS },
		{ "net_if_receive_skb", false, NESTED_HEADERS },
		{ "netif_receive_skb", false, NESTED_HEADERS },
		{ "inet_sock_local_out", true, { "" } },
		{ "inet_sock_local_in", false, { "" } },
	};
	const char *name = wkl_event_type_short_name(type);

	*packets = (struct wkl_packet_type){ 0 };
	for (size_t i = 0; i < G_N_ELEMENTS(known) && type->recorded && !type->user_space; i++) {
		if (strcmp(name, known[i].name) != 0)
			continue;
		packets->sends = known[i].sends;
		for (size_t j = 0; j < G_N_ELEMENTS(packets->headers) && known[i].prefixes[j]; j++)
			packets->shows_headers |=
				subscribe_header(&packets->headers[j], type, known[i].prefixes[j]);
	}
	return packets->shows_headers;
}

bool wkl_packet_key(const struct wkl_packet_type *packets, const struct wkl_event *event,
		    uint64_t *key)
{
	for (size_t i = 0; i < G_N_ELEMENTS(packets->headers); i++) {
		const struct wkl_tcp_header *header = &packets->headers[i];

		if (!header->sequence || !wkl_field_is_present(header->sequence, event))
			continue;
		*key = wkl_mix((uint64_t)wkl_field_integer(header->sequence, event) << 32 |
				       (uint32_t)wkl_field_integer(header->acknowledgement, event),
			       wkl_field_integer(header->flags, event));
		return true;
	}
	return false;
}
