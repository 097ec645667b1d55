#include "analysis/stack_resolver.h"

#include "analysis/path.h"
#include "base/map.h"
#include "graph/annotations.h"
#include "kernel/calls.h"

#include <fnmatch.h>
#include <inttypes.h>

/* Whatever lies inside these is the tracer, named or not. */
static const char *const tracing_callers[] = { "__schedule", "try_to_wake_up", NULL };

/* Every sleep or waking goes through some of these, so they say nothing of its reason. */
static const char *const plumbing[] = {
	"perf_trace_*",
	"trace_event_*",
	"__traceiter_*",
	"lttng_*",
	"__event_probe__*",
	"__schedule",
	"__sched_text_start",
	"__switch_to",
	"schedule",
	"schedule_timeout*",
	"schedule_hrtimeout*",
	"schedule_preempt_disabled",
	"schedule_rtlock",
	"io_schedule*",
	"*preempt_schedule*",
	"*_cond_resched",
	"*wait_for_common*",
	"wait_for_completion*",
	"wait_woken",
	"bit_wait*",
	"folio_wait_bit*",
	"wait_on_page_bit*",
	"*_wait_on_bit*",
	"futex_wait_queue*",
	"futex_do_wait",
	"__futex_wait",
	"try_to_wake_up*",
	"ttwu_*",
	"*_wake_function",
	"__wake_up*",
	"wake_up_*",
	"swake_up*",
	"pollwake",
	"wake_page_function",
	"folio_wake_bit",
	"complete",
	"complete_all",
	NULL,
};

/* The kernel's wrappers around a system call. */
static const char *const call_prefixes[] = {
	"__x64_sys_", "__ia32_sys_", "__arm64_sys_", "__riscv_sys_", "__s390x_sys_", "__se_sys_",
	"__do_sys_",  "SyS_",	     "sys_",	     "ksys_",	     NULL,
};

struct named_frame {
	/** NULL until it is asked for. */
	const struct wkl_text *name, *call;
	bool is_function, is_plumbing, calls_tracer;
};

struct wkl_stack_resolver {
	struct wkl_graph *graph;
	const struct wkl_annotations *annotations;
	struct wkl_namer *namer;
	bool skips_callers;
	/** By frame number. */
	WKL_ARRAY(struct named_frame) frames;
	/** From a spot to 1 + a place in `resolver`. */
	struct wkl_map places;
	WKL_ARRAY(const struct wkl_resolved_stack *) resolver;
	struct wkl_texts texts;
};

const struct wkl_resolved_stack wkl_no_stack;

struct wkl_error *wkl_stack_resolver_new(struct wkl_graph *graph,
					 const struct wkl_symbol_options *options,
					 struct wkl_stack_resolver **result)
{
	WKL_AUTO(wkl_stack_resolver)
	struct wkl_stack_resolver *resolver = g_new0(struct wkl_stack_resolver, 1);

	resolver->graph = graph;
	resolver->annotations = wkl_graph_annotations(graph);
	WKL_TRY(wkl_namer_new(options, &resolver->namer));
	WKL_TRY_ALLOC(!resolver->annotations ||
		      wkl_array_extend(&resolver->frames, resolver->annotations->frames.count));
	*result = g_steal_pointer(&resolver);
	return NULL;
}

void wkl_stack_resolver_free(struct wkl_stack_resolver *resolver)
{
	g_clear_pointer(&resolver->namer, wkl_namer_free);
	wkl_array_clear(&resolver->frames);
	wkl_map_clear(&resolver->places);
	wkl_array_clear(&resolver->resolver);
	wkl_texts_clear(&resolver->texts);
	g_free(resolver);
}

void wkl_stack_resolver_skip_callers(struct wkl_stack_resolver *resolver)
{
	resolver->skips_callers = true;
}

GStrv wkl_stack_resolver_notes(const struct wkl_stack_resolver *resolver)
{
	return wkl_namer_notes(resolver->namer);
}

static bool is_plumbing(const char *name)
{
	for (const char *const *pattern = plumbing; *pattern; pattern++)
		if (!fnmatch(*pattern, name, 0))
			return true;
	return false;
}

static struct wkl_error *name_frame(struct wkl_stack_resolver *resolver,
				    const struct wkl_stack_frame *frame, struct named_frame *named)
{
	const struct wkl_module *module =
		&resolver->annotations->modules.items[frame->place.module];
	struct wkl_symbol symbol = { 0 };
	g_autofree char *address = NULL;

	if (frame->is_nameless)
		WKL_TRY(wkl_namer_excuse(resolver->namer, frame->place.module));
	if (frame->name)
		WKL_TRY_ALLOC(symbol.name = wkl_namer_spell(resolver->namer, frame->name));
	else
		WKL_TRY(wkl_namer_find(resolver->namer, module, frame->place, &symbol));

	const char *name = symbol.name ? symbol.name->bytes : NULL;
	bool in_file = module->kind == WKL_MODULE_FILE;

	if (!name)
		address = g_strdup_printf("%s%s0x%" PRIx64, in_file ? module->name : "",
					  in_file ? "+" : "", frame->place.offset);
	WKL_TRY_ALLOC(named->name = wkl_texts_intern(&resolver->texts, name ?: address, SIZE_MAX));
	named->is_function = name;
	if (!name || !frame->place.in_kernel)
		return NULL;
	named->is_plumbing = is_plumbing(name);
	named->calls_tracer = g_strv_contains(tracing_callers, name);
	for (const char *const *prefix = call_prefixes; *prefix; prefix++) {
		if (!g_str_has_prefix(name, *prefix))
			continue;
		name += strlen(*prefix);
		WKL_TRY_ALLOC(named->call =
				      wkl_texts_intern(&resolver->texts, name, strcspn(name, ".")));
		break;
	}
	return NULL;
}

/* Sets the site's frames and function; and its call, if the stack shows one. */
static struct wkl_error *read_stack(struct wkl_stack_resolver *resolver, uint32_t stack,
				    struct wkl_resolved_stack *resolved)
{
	const struct wkl_annotations *annotations = resolver->annotations;
	const uint32_t *ends = annotations->stack_ends.items + stack,
		       *numbers = annotations->stack_frames.items + ends[-1];
	const struct named_frame *named = resolver->frames.items;
	size_t depth = ends[0] - ends[-1], first = 0;

	for (size_t i = 0; i < depth; i++) {
		const struct wkl_stack_frame *frame = &annotations->frames.items[numbers[i]];

		if (resolver->skips_callers && i && !frame->place.in_kernel) {
			depth = i;
			break;
		}
		if (!named[numbers[i]].name)
			WKL_TRY(name_frame(resolver, frame, &resolver->frames.items[numbers[i]]));
		resolved->call = named[numbers[i]].call ?: resolved->call;
		if (!first && named[numbers[i]].calls_tracer)
			first = i + 1;
	}
	while (first < depth && named[numbers[first]].is_plumbing)
		first++;
	if (first == depth)
		return NULL;

	struct wkl_resolved_frame *frames =
		wkl_arena_alloc(&resolver->texts.arena, (depth - first) * sizeof(*frames));

	WKL_TRY_ALLOC(resolved->frames = frames);
	for (size_t i = first; i < depth; i++)
		frames[resolved->depth++] = (struct wkl_resolved_frame){
			named[numbers[i]].name,
			annotations->frames.items[numbers[i]].place.in_kernel
		};
	resolved->function = named[numbers[first]].is_function ? frames->name : NULL;
	return NULL;
}

static struct wkl_error *add_resolved(struct wkl_stack_resolver *resolver,
				      struct wkl_stack_id stack_id, bool in_interrupt)
{
	struct wkl_resolved_stack *resolved =
		wkl_arena_alloc(&resolver->texts.arena, sizeof(*resolved));
	const struct wkl_text *call =
		stack_id.call ? wkl_graph_text(resolver->graph, stack_id.call) : NULL;

	WKL_TRY_ALLOC(resolved && wkl_array_append(&resolver->resolver, resolved));
	*resolved = (struct wkl_resolved_stack){ .number = resolver->resolver.count };
	if (stack_id.stack)
		WKL_TRY(read_stack(resolver, stack_id.stack, resolved));
	if (call && !(resolved->call && g_str_has_prefix(call->bytes, WKL_NUMBERED_CALL)))
		resolved->call = call;
	// The call on such a stack is that of whichever thread was interrupted.
	if (in_interrupt)
		resolved->call = NULL;

	g_autofree char *both = resolved->call && resolved->function
					? g_strdup_printf("%s (%s)", resolved->call->bytes,
							  resolved->function->bytes)
					: NULL;
	const struct wkl_text *either = resolved->call ?: resolved->function;

	WKL_TRY_ALLOC(!either || (resolved->words = wkl_texts_intern(
					  &resolver->texts, both ?: either->bytes, SIZE_MAX)));
	return NULL;
}

static const struct wkl_resolved_stack *
find_resolved(struct wkl_stack_resolver *resolver, struct wkl_stack_id stack_id, bool in_interrupt)
{
	uint64_t key = (uint64_t)stack_id.stack << 32 | stack_id.call << 1 | in_interrupt;
	uint32_t place = wkl_map_get(&resolver->places, key);

	if (G_LIKELY(place) || !(stack_id.stack | stack_id.call))
		return place ? resolver->resolver.items[place - 1] : &wkl_no_stack;

	struct wkl_error *error = add_resolved(resolver, stack_id, in_interrupt);

	if (!error && wkl_map_put(&resolver->places, key, resolver->resolver.count))
		return resolver->resolver.items[resolver->resolver.count - 1];
	wkl_error_free(error);
	resolver->graph->out_of_memory = true;
	return &wkl_no_stack;
}

struct wkl_wait_stacks wkl_resolve_stacks_before(struct wkl_stack_resolver *resolver,
						 uint32_t thread, int64_t time)
{
	struct wkl_graph *graph = resolver->graph;
	const struct wkl_thread_interval *interval =
		resolver->annotations ? wkl_graph_interval_before(graph, thread, time) : NULL;
	struct wkl_wait_stacks found = { &wkl_no_stack, &wkl_no_stack };

	if (!interval || interval->end < time || interval->state == WKL_STATE_RUNNING)
		return found;

	const struct wkl_interval_stacks *stack_ids =
		wkl_graph_stacks(graph, thread, interval->start);

	// A thread that has been woken is still where it slept.
	if (!stack_ids && interval->state == WKL_STATE_RUNNABLE &&
	    interval->begin == WKL_TRANSITION_WAKEUP) {
		int64_t woken = interval->start;

		interval = wkl_graph_interval_before(graph, thread, woken);
		stack_ids = interval && interval->end == woken
				    ? wkl_graph_stacks(graph, thread, interval->start)
				    : NULL;
	}
	if (!stack_ids)
		return found;
	if (interval->state != WKL_STATE_UNKNOWN)
		found.waiter = find_resolved(resolver, stack_ids->own, false);
	if (interval->finish == WKL_TRANSITION_WAKEUP &&
	    wkl_interval_path_state(interval) != WKL_PATH_UNKNOWN)
		found.waker = find_resolved(resolver, stack_ids->waker,
					    interval->waker.kind != WKL_WAKER_THREAD);
	return found;
}
