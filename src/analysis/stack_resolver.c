#include "analysis/stack_resolver.h"

#include "analysis/path.h"
#include "base/map.h"
#include "graph/annotations.h"
#include "kernel/calls.h"

#include <inttypes.h>

/* Whatever lies inside these is the tracer, named or not. */
static const char *const tracing_callers[] = { "__schedule", "try_to_wake_up", NULL };

/* The kernel's wrappers around a system call. */
static const char *const call_prefixes[] = {
	"__x64_sys_", "__ia32_sys_", "__arm64_sys_", "__riscv_sys_", "__s390x_sys_", "__se_sys_",
	"__do_sys_",  "SyS_",	     "sys_",	     "ksys_",	     NULL,
};

struct named_frame {
	/** NULL until it is asked for. */
	const struct wkl_text *name, *call;
	bool is_function, is_plumbing, calls_tracer, in_served_files, collects_garbage;
	/** enum wkl_kernel_activity and wkl_spin_kind, and bits of enum wkl_named_wait. */
	uint8_t activity, spin, named_waits;
};

struct wkl_stack_resolver {
	struct wkl_graph *graph;
	const struct wkl_annotations *annotations;
	struct wkl_namer *namer;
	bool skips_callers;
	/** By frame number. */
	WKL_ARRAY(struct named_frame) frames;
	/** From a stack id to 1 + a place in `stacks`. */
	struct wkl_map places;
	WKL_ARRAY(const struct wkl_resolved_stack *) stacks;
	struct wkl_texts texts;
	/** By a resolved stack's number: 1 + its named waits, once they have been asked for. */
	WKL_ARRAY(uint8_t) named_waits;
	/** Of a twin. */
	struct wkl_stack_resolver *origin;
	pthread_mutex_t *lock;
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

struct wkl_stack_resolver *wkl_stack_resolver_twin(struct wkl_stack_resolver *resolver,
						   struct wkl_graph *graph, pthread_mutex_t *lock)
{
	struct wkl_stack_resolver *twin = g_new(struct wkl_stack_resolver, 1);

	*twin = (struct wkl_stack_resolver){ .graph = graph,
					     .annotations = resolver->annotations,
					     .origin = resolver,
					     .lock = lock };
	return twin;
}

void wkl_stack_resolver_free(struct wkl_stack_resolver *resolver)
{
	wkl_array_clear(&resolver->named_waits);
	g_clear_pointer(&resolver->namer, wkl_namer_free);
	wkl_array_clear(&resolver->frames);
	wkl_map_clear(&resolver->places);
	wkl_array_clear(&resolver->stacks);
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
	named->spin = wkl_spin_kind(name, frame->place.in_kernel ? NULL : module->name);
	if (!name)
		return NULL;
	if (!frame->place.in_kernel) {
		named->is_plumbing = wkl_is_user_plumbing(name, module->name);
		named->named_waits = wkl_named_waits(name);
		named->collects_garbage = wkl_collects_garbage(name);
		return NULL;
	}
	named->is_plumbing = wkl_is_kernel_plumbing(name);
	named->activity = wkl_kernel_activity(name);
	named->in_served_files = wkl_is_in_served_files(name);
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

/* Sets its frames and function; and its call, if the stack shows one. */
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
		resolved->in_served_files |= named[numbers[i]].in_served_files;
		resolved->collects_garbage |= named[numbers[i]].collects_garbage;
		// A runtime that spins also calls the program's own work.
		if (!resolved->spin && (!i || frame->place.in_kernel))
			resolved->spin = named[numbers[i]].spin;
		if (!first && named[numbers[i]].calls_tracer)
			first = i + 1;
		// A caller tells what the I/O is for, but a lock is a lock whoever wants it.
		if (resolved->activity != WKL_IN_KERNEL_LOCK)
			resolved->activity = MAX(resolved->activity, named[numbers[i]].activity);
		else if (!resolved->lock_taker && named[numbers[i]].is_function &&
			 !named[numbers[i]].activity && frame->place.in_kernel &&
			 !wkl_is_locking_primitive(named[numbers[i]].name->bytes))
			resolved->lock_taker = named[numbers[i]].name;
	}
	// A lone frame is all that the trace says of the place.
	while (first < depth && depth > 1 && named[numbers[first]].is_plumbing &&
	       annotations->frames.items[numbers[first]].place.in_kernel)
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
	resolved->in_kernel = frames->in_kernel;
	if (resolved->in_kernel && resolved->function && wkl_delivers_signals(frames->name->bytes))
		resolved->activity = WKL_IN_FREEZER;
	return NULL;
}

static struct wkl_error *add_resolved(struct wkl_stack_resolver *resolver,
				      struct wkl_stack_id stack_id, bool in_interrupt)
{
	struct wkl_resolved_stack *resolved =
		wkl_arena_alloc(&resolver->texts.arena, sizeof(*resolved));
	const struct wkl_text *call =
		stack_id.call ? wkl_graph_text(resolver->graph, stack_id.call) : NULL;

	WKL_TRY_ALLOC(resolved && wkl_array_append(&resolver->stacks, resolved));
	*resolved = (struct wkl_resolved_stack){ .number = resolver->stacks.count,
						 .stack = stack_id.stack };
	if (stack_id.stack)
		WKL_TRY(read_stack(resolver, stack_id.stack, resolved));
	if (call && !(resolved->call && g_str_has_prefix(call->bytes, WKL_NUMBERED_CALL)))
		resolved->call = call;
	// The call on such a stack is that of whichever thread was interrupted.
	if (in_interrupt)
		resolved->call = NULL;
	resolved->call_kind =
		resolved->call ? wkl_call_kind(resolved->call->bytes) : WKL_CALL_UNKNOWN;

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
find_resolved(struct wkl_stack_resolver *resolver, struct wkl_stack_id stack_id, bool in_interrupt);

static struct wkl_error *borrow_resolved(struct wkl_stack_resolver *twin,
					 struct wkl_stack_id stack_id, bool in_interrupt)
{
	pthread_mutex_lock(twin->lock);

	const struct wkl_resolved_stack *resolved =
		find_resolved(twin->origin, stack_id, in_interrupt);

	pthread_mutex_unlock(twin->lock);
	WKL_TRY_ALLOC(wkl_array_append(&twin->stacks, resolved));
	return NULL;
}

static const struct wkl_resolved_stack *
find_resolved(struct wkl_stack_resolver *resolver, struct wkl_stack_id stack_id, bool in_interrupt)
{
	uint64_t key = (uint64_t)stack_id.stack << 32 | stack_id.call << 1 | in_interrupt;
	uint32_t place = wkl_map_get(&resolver->places, key);

	if (G_LIKELY(place) || !(stack_id.stack | stack_id.call))
		return place ? resolver->stacks.items[place - 1] : &wkl_no_stack;

	struct wkl_error *error = resolver->origin
					  ? borrow_resolved(resolver, stack_id, in_interrupt)
					  : add_resolved(resolver, stack_id, in_interrupt);

	if (!error && wkl_map_put(&resolver->places, key, resolver->stacks.count))
		return resolver->stacks.items[resolver->stacks.count - 1];
	wkl_error_free(error);
	resolver->graph->out_of_memory = true;
	return &wkl_no_stack;
}

const struct wkl_resolved_stack *wkl_resolve_stack(struct wkl_stack_resolver *resolver,
						   struct wkl_stack_id stack_id)
{
	return find_resolved(resolver, stack_id, false);
}

/* The program's frames from the innermost to its first own function, which is returned; or NULL. */
static const struct named_frame *find_own_frame(struct wkl_stack_resolver *resolver, uint32_t stack,
						unsigned *named_waits)
{
	const struct wkl_annotations *annotations = resolver->annotations;

	for (size_t i = stack ? annotations->stack_ends.items[stack - 1] : 0;
	     stack && i < annotations->stack_ends.items[stack]; i++) {
		uint32_t number = annotations->stack_frames.items[i];
		const struct wkl_stack_frame *frame = &annotations->frames.items[number];
		struct named_frame *named = &resolver->frames.items[number];

		if (frame->place.in_kernel)
			continue;

		struct wkl_error *error = named->name ? NULL : name_frame(resolver, frame, named);

		resolver->graph->out_of_memory |= error != NULL;
		wkl_error_free(error);
		*named_waits |= named->named_waits;
		if (named->is_function && !named->is_plumbing)
			return named;
	}
	return NULL;
}

const struct wkl_text *wkl_stack_own_function(struct wkl_stack_resolver *resolver,
					      const struct wkl_resolved_stack *resolved)
{
	const struct named_frame *frame =
		find_own_frame(resolver, resolved->stack, &(unsigned){ 0 });

	return frame ? frame->name : NULL;
}

const struct wkl_text *wkl_sample_own_name(struct wkl_stack_resolver *resolver,
					   const struct wkl_resolved_stack *resolved)
{
	const struct wkl_annotations *annotations = resolver->annotations;
	const struct wkl_text *function = wkl_stack_own_function(resolver, resolved);

	if (function || !resolved->stack)
		return function;

	uint32_t leaf =
		annotations->stack_frames.items[annotations->stack_ends.items[resolved->stack - 1]];
	const struct wkl_place *place = &annotations->frames.items[leaf].place;
	const struct wkl_module *module = &annotations->modules.items[place->module];

	return module->kind == WKL_MODULE_FILE && strstr(module->name, ".so")
		       ? wkl_texts_intern(&resolver->texts, module->name, SIZE_MAX)
		       : NULL;
}

unsigned wkl_stack_named_waits(struct wkl_stack_resolver *resolver,
			       const struct wkl_resolved_stack *resolved)
{
	unsigned named_waits = 0;

	if (resolved->number < resolver->named_waits.count &&
	    resolver->named_waits.items[resolved->number])
		return resolver->named_waits.items[resolved->number] - 1;
	if (resolver->origin) {
		pthread_mutex_lock(resolver->lock);
		named_waits = wkl_stack_named_waits(resolver->origin, resolved);
		pthread_mutex_unlock(resolver->lock);
	} else {
		find_own_frame(resolver, resolved->stack, &named_waits);
	}
	if (wkl_array_extend(&resolver->named_waits, (size_t)resolved->number + 1))
		resolver->named_waits.items[resolved->number] = named_waits + 1;
	return named_waits;
}

const struct wkl_text *wkl_resolve_variable(struct wkl_stack_resolver *resolver, uint32_t stack)
{
	return find_resolved(resolver, (struct wkl_stack_id){ .stack = stack }, false)->function;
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
