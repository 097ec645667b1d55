#include "readers/thread_names.h"

bool wkl_thread_names_add(struct wkl_thread_names *names, int64_t time, int32_t tid,
			  const char *comm, size_t length)
{
	struct wkl_thread_name name = { .time = time, .tid = tid };

	memcpy(name.comm, comm, MIN(length, sizeof(name.comm) - 1));
	return wkl_array_append(&names->list, name);
}

struct wkl_error *wkl_thread_names_attach(struct wkl_thread_names *names, struct wkl_source *source)
{
	struct wkl_event_type *type = wkl_event_type_new("thread_name", WKL_ROLE_NAME);
	struct wkl_field tid = { .offset = offsetof(struct wkl_thread_name, tid),
				 .size = sizeof(int32_t),
				 .is_signed = true };
	struct wkl_field comm = { .offset = offsetof(struct wkl_thread_name, comm),
				  .size = G_SIZEOF_MEMBER(struct wkl_thread_name, comm),
				  .kind = WKL_FIELD_TEXT };

	names->type = source->types.count;
	WKL_TRY(wkl_source_add_type(source, type));
	WKL_TRY_ALLOC(wkl_event_type_add_field(type, "tid", tid) &&
		      wkl_event_type_add_field(type, "comm", comm) &&
		      wkl_array_append(&source->block_times, WKL_NO_TIME));
	return NULL;
}

struct wkl_error *wkl_thread_names_decode(const struct wkl_thread_names *names,
					  const struct wkl_source *source,
					  struct wkl_event_buffer *buffer)
{
	if (!source->types.items[names->type]->subscription)
		return NULL;
	WKL_FOR_EACH (name, &names->list) {
		struct wkl_event event = {
			.time = name->time,
			.payload = (const uint8_t *)name,
			.payload_size = sizeof(*name),
			.pid = WKL_NO_ID,
			.tid = name->tid,
			.cpu = WKL_NO_ID,
			.type = names->type,
		};

		WKL_TRY_ALLOC(wkl_array_append(&buffer->events, event));
	}
	return NULL;
}

void wkl_thread_names_clear(struct wkl_thread_names *names)
{
	wkl_array_clear(&names->list);
}
