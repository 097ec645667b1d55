#include "event/source.h"

#include <inttypes.h>

const char *wkl_loss_kind_name(enum wkl_loss_kind kind)
{
	static const char *const names[] = {
		[WKL_LOSS_DROPPED] = "dropped",	  [WKL_LOSS_OVERWRITTEN] = "overwritten",
		[WKL_LOSS_DAMAGED] = "damaged",	  [WKL_LOSS_NOT_RECORDED] = "not_recorded",
		[WKL_LOSS_INFERRED] = "inferred",
	};

	return names[kind];
}

static void describe_loss(G_GNUC_UNUSED const struct wkl_event_type *type,
			  const struct wkl_event *event, struct wkl_values *values)
{
	const struct wkl_loss *loss = (const void *)event->payload;

	wkl_values_add_text(values, "cause", wkl_loss_kind_name(loss->kind), SIZE_MAX);
	wkl_values_add(values, "until_ns", WKL_VALUE_SIGNED, loss->end);
	if (loss->count != WKL_UNKNOWN_COUNT)
		wkl_values_add(values, "count", WKL_VALUE_SIGNED, loss->count);
	if (loss->user_space)
		wkl_values_add(values, "user_space", WKL_VALUE_BOOLEAN, true);
}

void *wkl_source_new(size_t size, const struct wkl_source_ops *ops, const char *path)
{
	struct wkl_source *source = g_malloc0(size);
	struct wkl_event_type *loss = wkl_event_type_new("lost", WKL_ROLE_LOSS);

	source->ops = ops;
	source->path = g_strdup(path);
	source->start = source->end = WKL_NO_TIME;
	source->diagnostics = wkl_diagnostics_new();
	loss->describe = describe_loss;
	loss->source = source;
	source->types.items = g_memdup2(&loss, sizeof(struct wkl_event_type *));
	source->types.count = source->types.capacity = 1;
	return source;
}

static void clear_facts(struct wkl_trace_facts *facts)
{
	g_free(facts->format);
	g_free(facts->recorder);
	g_free(facts->command);
	g_free(facts->host);
	g_free(facts->boot_id);
	g_free(facts->kernel);
	g_free(facts->architecture);
	g_free(facts->cpu_model);
	g_free(facts->clock);
	g_clear_pointer(&facts->build_ids, g_hash_table_unref);
}

void wkl_source_free(struct wkl_source *source)
{
	source->ops->clear(source);
	clear_facts(&source->facts);
	WKL_FOR_EACH (type, &source->types)
		wkl_event_type_free(*type);
	wkl_array_clear(&source->types);
	wkl_array_clear(&source->block_times);
	wkl_array_clear(&source->losses);
	wkl_array_clear(&source->cpus);
	wkl_hosts_clear(&source->hosts);
	g_clear_pointer(&source->snapshot, wkl_snapshot_free);
	g_clear_pointer(&source->names, wkl_carried_names_free);
	g_array_unref(source->diagnostics);
	g_free(source->damage);
	g_free(source->switch_advice);
	g_free(source->path);
	g_free(source);
}

struct wkl_error *wkl_source_add_type(struct wkl_source *source, struct wkl_event_type *type)
{
	bool full = source->types.count == WKL_MAX_EVENT_TYPES;

	type->source = source;
	if (!full && wkl_array_append(&source->types, type))
		return NULL;
	wkl_event_type_free(type);
	return full ? wkl_error_new("it has more than %d event types, the limit",
				    WKL_MAX_EVENT_TYPES)
		    : wkl_error_no_memory();
}

struct wkl_error *wkl_source_cover(struct wkl_source *source, int64_t cpu,
				   struct wkl_cpu_extent extent)
{
	if (source->start == WKL_NO_TIME || extent.first < source->start)
		source->start = extent.first;
	source->end = MAX(source->end, extent.last);
	if (cpu == WKL_NO_ID)
		return NULL;
	if (cpu < 0 || cpu >= WKL_MAX_CPUS)
		return wkl_error_new("it names CPU %" PRId64 ", and the limit is %d CPUs", cpu,
				     WKL_MAX_CPUS);
	WKL_TRY_ALLOC(wkl_array_extend(&source->cpus, cpu + 1));

	struct wkl_cpu_extent *known = &source->cpus.items[cpu];
	int64_t last = known->has_events ? MAX(known->last, extent.last) : extent.last;

	if (!known->has_events || extent.first < known->first)
		*known = extent;
	known->has_events = true;
	known->last = last;
	return NULL;
}

// clang-format off
WKL_DEFINE_ORDER(compare_losses, struct wkl_loss,
		 WKL_RISING(start) ?: WKL_RISING(cpu) ?: WKL_RISING(end))
// clang-format on

void wkl_source_finish_index(struct wkl_source *source)
{
	WKL_FOR_EACH (loss, &source->losses) {
		if (loss->end == WKL_NO_TIME)
			loss->end = source->end;
		if (loss->start == WKL_NO_TIME)
			loss->start = source->start;
		loss->start = MIN(loss->start, loss->end);
	}
	wkl_array_sort(&source->losses, compare_losses);
	source->facts.cpu_count = MAX(source->facts.cpu_count, source->cpus.count);
}

void wkl_source_note_damage(struct wkl_source *source, const char *format, ...)
{
	if (!source->damage)
		source->damage = WKL_FORMAT_ARGUMENTS(format);
}

void wkl_source_unsubscribe_all(struct wkl_source *source)
{
	WKL_FOR_EACH (type, &source->types) {
		(*type)->subscription = 0;
		WKL_FOR_EACH (field, &(*type)->fields)
			field->subscribed = false;
	}
}

void wkl_event_type_subscribe(struct wkl_event_type *type, unsigned subscription)
{
	type->subscription |= subscription | WKL_SUBSCRIBE_EVENTS;
	if (!(subscription & WKL_SUBSCRIBE_EVERYTHING))
		return;
	type->subscription |= WKL_SUBSCRIBE_SAMPLES;
	WKL_FOR_EACH (field, &type->fields)
		field->subscribed = true;
}

void wkl_event_buffer_clear(struct wkl_event_buffer *buffer)
{
	wkl_array_clear(&buffer->events);
	wkl_array_clear(&buffer->bytes);
	wkl_arena_clear(&buffer->arena);
	g_clear_pointer(&buffer->first_skipped, g_free);
}

void wkl_event_buffer_skip(struct wkl_event_buffer *buffer, const char *format, ...)
{
	if (!buffer->skipped++)
		buffer->first_skipped = WKL_FORMAT_ARGUMENTS(format);
}
