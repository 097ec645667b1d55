/* One source with the types, blocks, CPUs and losses of several, so that one merge orders them. */

#include "trace/trace_set.h"

#include "kernel/packets.h"

struct combined {
	struct wkl_source source;
	const struct wkl_trace_set *set;
};

static struct wkl_error *prepare(struct wkl_source *source)
{
	WKL_FOR_EACH (input, &((struct combined *)source)->set->inputs) {
		struct wkl_source *own = input->trace->source;

		if (own->ops->prepare)
			WKL_TRY(wkl_error_prefix(own->ops->prepare(own), "%s", own->path));
	}
	return NULL;
}

/* No input's own type for losses is taken over: the merge makes those events. */
static uint16_t renumber_type(const struct wkl_input *input, uint16_t type)
{
	return input->first_type + type - (WKL_LOSS_TYPE + 1);
}

static int renumber_cpu(const struct wkl_source *source, const struct wkl_input *input, int cpu)
{
	return cpu >= 0 && (uint32_t)cpu < input->trace->source->facts.cpu_count
		       ? cpu + (int)source->hosts.list.items[input->host].first_cpu
		       : WKL_NO_ID;
}

/* The events of one sample may share it, so this changes a copy. False if memory ran out. */
static bool renumber_readings(const struct wkl_input *input, struct wkl_event *event,
			      struct wkl_arena *arena)
{
	size_t count = event->sample->reading_count;
	struct wkl_sample *sample = wkl_arena_alloc(arena, sizeof(*sample));
	struct wkl_reading *readings = wkl_arena_alloc(arena, count * sizeof(*readings));

	if (!sample || !readings)
		return false;
	*sample = *event->sample;
	for (size_t i = 0; i < count; i++) {
		readings[i] = sample->readings[i];
		readings[i].type = renumber_type(input, readings[i].type);
	}
	sample->readings = readings;
	event->sample = sample;
	return true;
}

static struct wkl_error *decode(const struct wkl_source *source, size_t block,
				struct wkl_event_buffer *buffer)
{
	const struct wkl_trace_set *set = ((const struct combined *)source)->set;
	const struct wkl_input *input = &set->inputs.items[set->inputs.count - 1];

	while (input->first_block > block)
		input--;

	const struct wkl_source *own = input->trace->source;

	WKL_TRY(wkl_error_prefix(own->ops->decode(own, block - input->first_block, buffer), "%s",
				 own->path));
	WKL_FOR_EACH (event, &buffer->events) {
		event->time = wkl_clock_map_time(&input->to_first, event->time);
		event->type = renumber_type(input, event->type);
		event->cpu = (int16_t)renumber_cpu(source, input, event->cpu);
		if (event->sample && event->sample->reading_count)
			WKL_TRY_ALLOC(renumber_readings(input, event, &buffer->arena));
	}
	return NULL;
}

static void clear(struct wkl_source *source)
{
	source->types.count = WKL_LOSS_TYPE + 1;
}

struct wkl_source *wkl_combined_new(const struct wkl_trace_set *set, const char *name)
{
	static const struct wkl_source_ops ops = { .prepare = prepare,
						   .decode = decode,
						   .clear = clear };
	struct combined *combined = wkl_source_new(sizeof(*combined), &ops, name);

	combined->set = set;
	return &combined->source;
}

static struct wkl_error *add_types_and_blocks(struct wkl_source *source, struct wkl_input *input,
					      size_t number)
{
	const struct wkl_source *own = input->trace->source;

	input->first_type = source->types.count;
	input->first_block = source->block_times.count;
	if (source->types.count + own->types.count - 1 > WKL_MAX_EVENT_TYPES)
		return wkl_error_new("together the traces have more than %d event types, the "
				     "limit; give fewer of them",
				     WKL_MAX_EVENT_TYPES);
	for (size_t i = WKL_LOSS_TYPE + 1; i < own->types.count; i++) {
		own->types.items[i]->input = number;
		own->types.items[i]->host = input->host;
		WKL_TRY_ALLOC(wkl_array_append(&source->types, own->types.items[i]));
	}
	WKL_FOR_EACH (time, &own->block_times)
		WKL_TRY_ALLOC(wkl_array_append(&source->block_times,
					       wkl_clock_map_time(&input->to_first, *time)));
	return NULL;
}

static struct wkl_cpu_extent whole_extent(const struct wkl_input *input)
{
	return (struct wkl_cpu_extent){
		.first = wkl_clock_map_time(&input->to_first, input->trace->source->start),
		.last = wkl_clock_map_time(&input->to_first, input->trace->source->end),
	};
}

/* Adds an input's extents to @p target, which is the combined source or a host's view of it. */
static struct wkl_error *cover(struct wkl_source *target, const struct wkl_source *source,
			       const struct wkl_input *input)
{
	const struct wkl_source *own = input->trace->source;

	if (own->start == WKL_NO_TIME)
		return NULL;
	for (int cpu = 0; cpu < (int)own->cpus.count; cpu++) {
		struct wkl_cpu_extent extent = own->cpus.items[cpu];

		if (!extent.has_events)
			continue;
		extent.first = wkl_clock_map_time(&input->to_first, extent.first);
		extent.last = wkl_clock_map_time(&input->to_first, extent.last);
		WKL_TRY(wkl_source_cover(target, renumber_cpu(source, input, cpu), extent));
	}
	return wkl_source_cover(target, WKL_NO_ID, whole_extent(input));
}

static struct wkl_error *add_loss(struct wkl_source *source, struct wkl_source *view,
				  struct wkl_loss loss)
{
	WKL_TRY_ALLOC(wkl_array_append(&source->losses, loss) &&
		      wkl_array_append(&view->losses, loss));
	return NULL;
}

static struct wkl_error *add_losses(struct wkl_source *source, const struct wkl_trace_set *set,
				    const struct wkl_input *input)
{
	struct wkl_source *view = &set->views.items[input->host];
	struct wkl_loss gap = { .start = whole_extent(input).last,
				.end = WKL_MAX_TIME,
				.count = WKL_UNKNOWN_COUNT,
				.cpu = WKL_NO_ID,
				.kind = WKL_LOSS_NOT_RECORDED,
				.host = input->host };

	WKL_FOR_EACH (own, &input->trace->source->losses) {
		struct wkl_loss loss = *own;

		loss.start = wkl_clock_map_time(&input->to_first, loss.start);
		loss.end = wkl_clock_map_time(&input->to_first, loss.end);
		loss.cpu = renumber_cpu(source, input, loss.cpu);
		loss.user_space |= !input->leads;
		loss.host = input->host;
		WKL_TRY(add_loss(source, view, loss));
	}
	// What happened between two recordings of a host is not known.
	WKL_FOR_EACH (next, &set->inputs)
		if (next != input && next->host == input->host && next->leads &&
		    whole_extent(next).first >= gap.start)
			gap.end = MIN(gap.end, whole_extent(next).first);
	return input->leads && gap.start != WKL_NO_TIME && gap.end != WKL_MAX_TIME
		       ? add_loss(source, view, gap)
		       : NULL;
}

static struct wkl_error *add_input(struct wkl_trace *trace, struct wkl_input *input)
{
	struct wkl_trace_set *set = trace->set;
	struct wkl_source *source = trace->source, *view = &set->views.items[input->host];
	const struct wkl_source *own = input->trace->source;
	const struct wkl_survey *survey = &input->trace->survey;

	WKL_TRY(add_types_and_blocks(source, input, set->parts.count));
	WKL_TRY(cover(source, source, input));
	WKL_TRY(add_losses(source, set, input));
	if (input->leads) {
		WKL_TRY(cover(view, source, input));
		source->facts.per_task |= own->facts.per_task && survey->kinds & WKL_SWITCH_KINDS;
		trace->survey.has_context_flags |= survey->has_context_flags;
		trace->survey.has_readings |= survey->has_readings;
		trace->survey.has_stacks |= survey->has_stacks;
		trace->survey.states.shifted |= survey->states.shifted;
	}
	trace->survey.kinds |= survey->kinds;
	// Events that only show headers give packets between hosts, though none within one.
	WKL_FOR_EACH (type, &own->types)
		if (wkl_hosts_are_several(&source->hosts) &&
		    wkl_packet_type_subscribe(&(struct wkl_packet_type){ 0 }, *type))
			trace->survey.kinds |= WKL_KIND(PACKET_SENT) | WKL_KIND(PACKET_RECEIVED);
	WKL_TRY_ALLOC(wkl_array_append(
		&set->parts, (struct wkl_survey_part){
				     .survey = survey,
				     .source = own,
				     .host_view = view,
				     .host = input->host,
				     .leads = input->leads,
				     .on_first_clock = set->clocks.items[input->host].fitted }));
	return NULL;
}

static int64_t time_until_fitted(const struct wkl_source *source, const struct wkl_trace_set *set)
{
	int64_t start = WKL_MAX_TIME;

	WKL_FOR_EACH (input, &set->inputs)
		if (set->clocks.items[input->host].fitted &&
		    input->trace->source->start != WKL_NO_TIME)
			start = MIN(start, whole_extent(input).first);
	return start == WKL_MAX_TIME ? 0 : start - source->start;
}

struct wkl_error *wkl_combined_fill(struct wkl_trace *trace)
{
	struct wkl_trace_set *set = trace->set;
	struct wkl_source *source = trace->source;

	WKL_TRY_ALLOC(wkl_array_extend(&set->views, source->hosts.list.count));
	WKL_FOR_EACH (view, &set->views)
		view->start = view->end = WKL_NO_TIME;
	WKL_FOR_EACH (input, &set->inputs)
		WKL_TRY(add_input(trace, input));
	wkl_source_finish_index(source);
	source->hosts.fitted_after = time_until_fitted(source, set);
	WKL_FOR_EACH (view, &set->views) {
		view->types = source->types;
		view->facts.cpu_count = source->facts.cpu_count;
		wkl_source_finish_index(view);
	}
	trace->survey.parts = set->parts.items;
	trace->survey.part_count = set->parts.count;
	return NULL;
}
