#include "event/hosts.h"

bool wkl_hosts_add(struct wkl_hosts *hosts, const char *name, uint32_t first_cpu)
{
	struct wkl_host host = { wkl_text_new(&hosts->names, name, SIZE_MAX), first_cpu };

	return host.name && wkl_array_append(&hosts->list, host);
}

bool wkl_hosts_copy(struct wkl_hosts *copy, const struct wkl_hosts *hosts)
{
	WKL_FOR_EACH (host, &hosts->list)
		if (!wkl_hosts_add(copy, host->name->bytes, host->first_cpu))
			return false;
	copy->fitted_after = hosts->fitted_after;
	return true;
}

void wkl_hosts_clear(struct wkl_hosts *hosts)
{
	wkl_array_clear(&hosts->list);
	wkl_arena_clear(&hosts->names);
}
