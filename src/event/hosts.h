/**
 * @file
 * The machines that a set of traces came from. Their CPUs are numbered on from one host to the
 * next, so that one number names a CPU; people get the host and its own number back.
 */
#pragma once

#include "base/text.h"

#define WKL_MAX_HOSTS 255

struct wkl_host {
	/** No two are equal. */
	const struct wkl_text *name;
	uint32_t first_cpu;
	/** Its times cannot be set against another host's. A saved graph does not keep this. */
	bool unfitted;
};

/** All zeros stands for one trace. */
struct wkl_hosts {
	WKL_ARRAY(struct wkl_host) list;
	struct wkl_arena names;
	/** How long after the earliest time of any host the first of the fitted ones starts. */
	int64_t fitted_after;
};

/** False if memory ran out. */
bool wkl_hosts_add(struct wkl_hosts *hosts, const char *name, uint32_t first_cpu);
bool wkl_hosts_copy(struct wkl_hosts *copy, const struct wkl_hosts *hosts);
void wkl_hosts_clear(struct wkl_hosts *hosts);

static inline bool wkl_hosts_are_several(const struct wkl_hosts *hosts)
{
	return hosts->list.count > 1;
}

/** NULL unless there are several. */
static inline const struct wkl_text *wkl_host_name(const struct wkl_hosts *hosts, unsigned host)
{
	return wkl_hosts_are_several(hosts) ? hosts->list.items[host].name : NULL;
}

static inline unsigned wkl_host_of_cpu(const struct wkl_hosts *hosts, int cpu)
{
	unsigned host = 0;

	while (host + 1 < hosts->list.count && (int)hosts->list.items[host + 1].first_cpu <= cpu)
		host++;
	return host;
}

/** The number that the CPU has on its own host. A negative one stays. */
static inline int wkl_host_cpu(const struct wkl_hosts *hosts, int cpu)
{
	return wkl_hosts_are_several(hosts)
		       ? cpu - (int)hosts->list.items[wkl_host_of_cpu(hosts, cpu)].first_cpu
		       : cpu;
}

/** The reverse: the one number of a host's CPU. Negative if that is a later host's. */
static inline int wkl_cpu_among_hosts(const struct wkl_hosts *hosts, unsigned host, int own)
{
	int cpu = own + (hosts->list.count ? (int)hosts->list.items[host].first_cpu : 0);

	return wkl_host_of_cpu(hosts, cpu) == host ? cpu : -1;
}
