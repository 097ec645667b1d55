/**
 * @file
 * The packets that a host has lately sent. Their events name no socket, so a connection claims
 * them by their size, their time and their sender.
 */
#pragma once

#include "base/array.h"

#include <stdint.h>

struct wkl_sent_packet {
	int64_t time;
	/** Of its buffer. */
	uint64_t address;
	/** The start of its name, padded with zeros. */
	char device[8];
	uint32_t size;
	/** WKL_IDLE if an interrupt sent it. */
	uint32_t thread;
	/** The first argument of the system call that sent it, or -1. */
	int32_t descriptor;
	/** This host received it too. */
	bool looped;
	/** By the socket that sent it; by the one that received it. */
	bool claimed, delivered;
};

/** All zeros is empty. */
struct wkl_sent_packets {
	/** In time order. Adding one moves them. */
	WKL_ARRAY(struct wkl_sent_packet) list;
};

/** What a socket's sequence numbers show it to have sent. */
struct wkl_claim {
	int64_t since;
	uint32_t bytes;
	/** Of IP and TCP. */
	uint32_t header;
	/** The likeliest sender, or WKL_IDLE. */
	uint32_t thread;
};

/** False if memory ran out. */
bool wkl_sent_packets_add(struct wkl_sent_packets *packets, struct wkl_sent_packet packet);
/** Whether a packet that the host receives is one of its own. */
bool wkl_sent_packets_loop(struct wkl_sent_packets *packets,
			   const struct wkl_sent_packet *received);
/** The host's own packet that a segment came in, or NULL. @p address is 0 if it is not known. */
struct wkl_sent_packet *wkl_sent_packets_deliver(struct wkl_sent_packets *packets, uint64_t address,
						 uint32_t bytes, uint32_t header);
/** The first of one sender's packets that add up to the claim, or NULL. */
struct wkl_sent_packet *wkl_sent_packets_find(struct wkl_sent_packets *packets,
					      const struct wkl_claim *claim);
/** The next unclaimed one with data that can belong with a packet of @p thread, or NULL. */
struct wkl_sent_packet *wkl_sent_packets_next(struct wkl_sent_packets *packets,
					      struct wkl_sent_packet *after, uint32_t thread,
					      uint32_t header);
/** The last unclaimed one with data that the claim's thread sent, or NULL. */
struct wkl_sent_packet *wkl_sent_packets_last(struct wkl_sent_packets *packets,
					      const struct wkl_claim *claim);
/** 0 if it is too small to have any. */
uint32_t wkl_packet_data(const struct wkl_sent_packet *packet, uint32_t header);
