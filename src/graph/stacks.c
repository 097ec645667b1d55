#include "graph/stacks.h"

#include "base/build_id.h"
#include "base/map.h"
#include "counts/deltas.h"
#include "symbols/listing.h"

#include <xxhash.h>

/* The kernel's own limit for perf is 127 frames, unless it was raised. */
#define MAX_DEPTH 1024
#define MAX_NAME 256
#define RECENT_STACKS 16384

struct stack_type {
	/** Return addresses in the kernel, or lines of text that name them. */
	struct wkl_field *callers;
	bool follows, changes_spaces, is_cpu_sample;
};

struct recent {
	uint64_t key;
	uint32_t stack;
};

struct wkl_stacks {
	const struct wkl_trace *trace;
	struct wkl_annotations *annotations;
	struct wkl_spaces *spaces;
	WKL_ARRAY(struct stack_type) types;
	/** From hashes to 1 + a frame's number, and to a stack's. */
	struct wkl_map frames, stacks;
	/** From the spaces' module to ours, and from a trace to its bare kernel's. */
	struct wkl_map modules, kernels;
	/** Counts the changes of any address space. */
	uint64_t epoch;
	/** Stacks by their bytes in the trace, so that most need no frame looked up. */
	struct recent recent[RECENT_STACKS];
};

static bool is_scheduling(const struct wkl_event_type *type)
{
	return (WKL_KIND(SWITCH) | WKL_WAKE_KINDS) >> wkl_meaning_of(type).kind & 1;
}

bool wkl_is_cpu_sample(const struct wkl_event_type *type)
{
	enum wkl_counter_kind kind = wkl_counter_of_type(type).kind;

	return type->recorded && type->counter.has_ip && !type->counter.after_leader &&
	       (kind == WKL_COUNTER_CLOCK || kind == WKL_COUNTER_CYCLES);
}

static struct stack_type read_type(const struct wkl_event_type *type)
{
	struct stack_type own = { .changes_spaces = type->role >= WKL_ROLE_NAME,
				  .is_cpu_sample = wkl_is_cpu_sample(type) };

	if (type->recorded && !strcmp(wkl_event_type_short_name(type), "kernel_stack")) {
		own.callers =
			wkl_event_type_field(type, "caller") ?: wkl_event_type_field(type, "text");
		own.follows = true;
	} else if (is_scheduling(type)) {
		own.callers = wkl_event_type_field(type, "context.callstack_kernel");
	}
	if (own.callers && own.callers->kind != WKL_FIELD_TEXT &&
	    (own.callers->kind != WKL_FIELD_ARRAY || own.callers->element_size < sizeof(uint32_t)))
		own.callers = NULL;
	return own;
}

bool wkl_trace_has_stacks(const struct wkl_trace *trace)
{
	WKL_FOR_EACH (type, &trace->source->types)
		if (read_type(*type).callers)
			return true;
	return trace->survey.has_stacks;
}

struct wkl_error *wkl_stacks_new(const struct wkl_trace *trace, struct wkl_annotations *annotations,
				 struct wkl_spaces *spaces, struct wkl_stacks **result)
{
	WKL_AUTO(wkl_stacks) struct wkl_stacks *stacks = g_new0(struct wkl_stacks, 1);

	stacks->trace = trace;
	stacks->annotations = annotations;
	stacks->spaces = spaces;
	WKL_FOR_EACH (type, &trace->source->types) {
		struct stack_type own = read_type(*type);
		struct wkl_meaning meaning = wkl_meaning_of(*type);

		WKL_TRY_ALLOC(wkl_array_append(&stacks->types, own));
		if (own.follows && own.callers)
			wkl_meaning_subscribe(&meaning, *type);
		if (own.callers)
			own.callers->subscribed = true;
		if (own.is_cpu_sample || ((*type)->subscription && is_scheduling(*type)))
			wkl_event_type_subscribe(*type, WKL_SUBSCRIBE_SAMPLES);
	}
	*result = g_steal_pointer(&stacks);
	return NULL;
}

void wkl_stacks_free(struct wkl_stacks *stacks)
{
	wkl_array_clear(&stacks->types);
	wkl_map_clear(&stacks->frames);
	wkl_map_clear(&stacks->stacks);
	wkl_map_clear(&stacks->modules);
	wkl_map_clear(&stacks->kernels);
	g_free(stacks);
}

void wkl_stacks_step(struct wkl_stacks *stacks, const struct wkl_event *event)
{
	stacks->epoch += stacks->types.items[event->type].changes_spaces;
}

bool wkl_stacks_is_follower(const struct wkl_stacks *stacks, const struct wkl_event *event)
{
	return stacks->types.items[event->type].follows;
}

/* Adds a frame to the stack that is being made. @p name may be empty. */
static bool add_frame(struct wkl_stacks *stacks, struct wkl_place place, struct wkl_bytes name)
{
	struct wkl_annotations *annotations = stacks->annotations;
	uint64_t seed = (uint64_t)place.module * 4 + (place.in_kernel ? 2 : 0) + place.is_return;
	uint64_t key = name.size ? ~XXH3_64bits_withSeed(name.start, name.size, seed)
				 : XXH3_64bits_withSeed(&place.offset, sizeof(place.offset), seed);
	uint32_t number = wkl_map_get(&stacks->frames, key);

	if (!number) {
		struct wkl_stack_frame frame = { place };

		if (name.size)
			frame.name = g_string_chunk_insert_len(annotations->strings,
							       (const char *)name.start, name.size);
		if (!wkl_array_append(&annotations->frames, frame) ||
		    !wkl_map_put(&stacks->frames, key, number = annotations->frames.count))
			return false;
	}
	return wkl_array_append(&annotations->stack_frames, number - 1);
}

/* The trace will not be at hand when its graph is read, so the names that it carries are kept. */
static void name_new_frame(struct wkl_stacks *stacks, struct wkl_stack_frame *frame,
			   uint32_t module)
{
	const struct wkl_carried_module *carried =
		wkl_spaces_module(stacks->spaces, module)->carried;
	const struct wkl_table_symbol *symbol = wkl_carried_module_find(
		carried, WKL_SYMBOL_FUNCTION, frame->place.offset - frame->place.is_return);

	frame->is_nameless = carried && !symbol;
	if (symbol)
		frame->name =
			g_string_chunk_insert_const(stacks->annotations->strings, symbol->name);
}

static bool add_sampled_frames(struct wkl_stacks *stacks, const struct wkl_event *event)
{
	uint32_t depth = event->sample->stack_depth;

	for (uint32_t i = 0; i < CLAMP(depth, 1, MAX_DEPTH); i++) {
		struct wkl_place place = depth ? wkl_spaces_locate_frame(stacks->spaces, event, i)
					       : wkl_spaces_locate_ip(stacks->spaces, event);
		uint32_t located = place.module, module = wkl_map_get(&stacks->modules, located);
		size_t known = stacks->annotations->frames.count;

		// It is filled in at the end, when the trace has said all about it.
		if (!module && place.module &&
		    !(wkl_annotations_add_module(stacks->annotations, (struct wkl_module){ 0 }) &&
		      wkl_map_put(&stacks->modules, place.module,
				  module = stacks->annotations->modules.count - 1)))
			return false;
		place.module = module;
		if (!add_frame(stacks, place, (struct wkl_bytes){ 0 }))
			return false;
		if (stacks->annotations->frames.count > known)
			name_new_frame(stacks, &stacks->annotations->frames.items[known], located);
	}
	return true;
}

/* The kernel of a trace that does not say where it was loaded. 0 if memory ran out. */
static uint32_t bare_kernel(struct wkl_stacks *stacks, const struct wkl_event *event)
{
	const struct wkl_event_type *type = stacks->trace->source->types.items[event->type];
	const struct wkl_trace_facts *facts = &type->source->facts;
	uint32_t module = wkl_map_get(&stacks->kernels, type->input);
	const struct wkl_module kernel = { WKL_MODULE_KERNEL, WKL_KERNEL_NAME, WKL_KERNEL_NAME,
					   .host = facts->host,
					   .architecture = facts->architecture };

	if (!module && !(wkl_annotations_add_module(stacks->annotations, kernel) &&
			 wkl_map_put(&stacks->kernels, type->input,
				     module = stacks->annotations->modules.count - 1)))
		return 0;
	return module;
}

static bool add_callers(struct wkl_stacks *stacks, const struct wkl_event *event,
			const struct wkl_field *field, struct wkl_bytes bytes)
{
	struct wkl_place place = { 0, bare_kernel(stacks, event), true, true };
	uint32_t size = field->element_size;

	for (uint32_t i = 0; i < MIN(bytes.size / size, MAX_DEPTH) && place.module; i++) {
		place.offset =
			wkl_load_integer(bytes.start + (size_t)i * size, size, false, field->swap);
		// These end a stack, or stand for the frames that did not fit.
		if (!place.offset || place.offset == UINT64_MAX >> (64 - 8 * size))
			break;
		if (!add_frame(stacks, place, (struct wkl_bytes){ 0 }))
			return false;
	}
	return place.module;
}

/* The function in "name+0x1f/0x40 [module] (file)"; empty if that is no name. */
static struct wkl_bytes function_in(const char *text)
{
	const char *end = strstr(text, "+0x") ?: g_strrstr(text, " (") ?: strstr(text, " <ffff");
	size_t size = end ? (size_t)(end - text) : strlen(text);

	if (g_str_has_prefix(text, "[unknown]") || *text == '(' ||
	    (size >= 8 && strspn(text, "0123456789abcdefx") >= size))
		size = 0;
	return (struct wkl_bytes){ (const uint8_t *)text, size };
}

/* Lines of ftrace's "=> FUNCTION", or of perf script's "ADDRESS FUNCTION (FILE)". */
static bool add_printed_frames(struct wkl_stacks *stacks, const struct wkl_event *event,
			       struct wkl_bytes text, bool of_ftrace)
{
	g_autofree char *copy = g_strndup((const char *)text.start, text.size);
	uint32_t kernel = bare_kernel(stacks, event);

	for (char *rest = copy, *line; kernel && (line = strsep(&rest, "\n"));) {
		char *after = g_strstrip(line);
		struct wkl_place place = { .in_kernel = true, .is_return = true };

		if (of_ftrace ? !g_str_has_prefix(line, "=> ") : !*line)
			continue;
		if (of_ftrace) {
			after += strlen("=> ");
			place.offset = g_ascii_strtoull(after, NULL, 16);
		} else {
			place.offset = g_ascii_strtoull(line, &after, 16);
			place.in_kernel = place.offset >> 63 || strstr(after, "[kernel.") ||
					  strstr(after, "vmlinux");
		}
		// perf's unwinder ends a stack with this where it gives up.
		if (place.offset == UINT64_MAX)
			continue;
		place.module = place.in_kernel ? kernel : 0;
		if (!add_frame(stacks, place, function_in(g_strchug(after))))
			return false;
	}
	return kernel;
}

/* Keeps the frames that were added since the last stack, unless they repeat one. */
static bool end_stack(struct wkl_stacks *stacks, uint32_t *stack)
{
	struct wkl_annotations *annotations = stacks->annotations;
	uint32_t first = annotations->stack_ends.items[annotations->stack_ends.count - 1];
	size_t depth = annotations->stack_frames.count - first;

	if (!depth)
		return true;

	uint64_t key =
		XXH3_64bits(annotations->stack_frames.items + first, depth * sizeof(uint32_t));

	if ((*stack = wkl_map_get(&stacks->stacks, key))) {
		annotations->stack_frames.count = first;
		return true;
	}
	*stack = annotations->stack_ends.count;
	return wkl_annotations_end_stack(annotations) && wkl_map_put(&stacks->stacks, key, *stack);
}

struct wkl_error *wkl_stacks_take(struct wkl_stacks *stacks, const struct wkl_event *event,
				  uint32_t *stack)
{
	const struct stack_type *type = &stacks->types.items[event->type];
	const struct wkl_sample *sample = event->sample;
	struct wkl_bytes bytes = { 0 };
	uint64_t seed = event->type;

	if (type->callers) {
		if (wkl_field_is_present(type->callers, event))
			bytes = wkl_field_bytes(type->callers, event);
	} else if (sample && sample->printed_stack) {
		bytes = (struct wkl_bytes){ (const uint8_t *)sample->printed_stack,
					    strlen(sample->printed_stack) };
	} else if (sample && !sample->stack_depth) {
		bytes = (struct wkl_bytes){ (const uint8_t *)&sample->ip,
					    type->is_cpu_sample ? sizeof(sample->ip) : 0 };
		seed += (stacks->epoch * G_MAXUINT32 + (uint32_t)event->pid) << 16;
	} else if (sample) {
		bytes = (struct wkl_bytes){ (const uint8_t *)sample->stack,
					    sample->stack_depth * sizeof(*sample->stack) };
		seed += (stacks->epoch * G_MAXUINT32 + (uint32_t)event->pid) << 16;
	}
	*stack = 0;
	if (!bytes.size)
		return NULL;

	uint64_t key = XXH3_64bits_withSeed(bytes.start, bytes.size, seed);
	struct recent *recent = &stacks->recent[key % RECENT_STACKS];

	if (G_LIKELY(recent->key == key)) {
		*stack = recent->stack;
		return NULL;
	}
	if (type->callers && type->callers->kind == WKL_FIELD_ARRAY)
		WKL_TRY_ALLOC(add_callers(stacks, event, type->callers, bytes));
	else if (type->callers || sample->printed_stack)
		WKL_TRY_ALLOC(add_printed_frames(stacks, event, bytes, type->callers));
	else
		WKL_TRY_ALLOC(add_sampled_frames(stacks, event));
	WKL_TRY_ALLOC(end_stack(stacks, stack));
	*recent = (struct recent){ key, *stack };
	return NULL;
}

struct wkl_error *wkl_stacks_take_caller(struct wkl_stacks *stacks, const struct wkl_event *event,
					 const struct wkl_field *field, uint32_t *stack)
{
	struct wkl_place place = { .module = bare_kernel(stacks, event),
				   .in_kernel = true,
				   .is_return = true };
	struct wkl_bytes name = { 0 };
	char text[MAX_NAME];

	*stack = 0;
	if (!wkl_field_is_present(field, event))
		return NULL;
	if (field->kind == WKL_FIELD_INTEGER) {
		place.offset = wkl_field_integer(field, event);
	} else {
		name = wkl_field_bytes(field, event);
		g_snprintf(text, sizeof(text), "%.*s", (int)name.size, (const char *)name.start);
		name = function_in(text);
		place.offset = name.size ? 0 : g_ascii_strtoull(text, NULL, 16);
	}
	WKL_TRY_ALLOC(place.module && add_frame(stacks, place, name) && end_stack(stacks, stack));
	return NULL;
}

struct wkl_error *wkl_stacks_take_names(struct wkl_stacks *stacks, const char *in_kernel,
					const char *in_program, uint32_t *stack)
{
	for (size_t size; *(in_kernel += strspn(in_kernel, " ")); in_kernel += size) {
		size = strcspn(in_kernel, " ");
		WKL_TRY_ALLOC(add_frame(stacks, (struct wkl_place){ .in_kernel = true },
					(struct wkl_bytes){ (const uint8_t *)in_kernel, size }));
	}
	WKL_TRY_ALLOC(!*in_program || add_frame(stacks, (struct wkl_place){ 0 },
						(struct wkl_bytes){ (const uint8_t *)in_program,
								    strlen(in_program) }));
	*stack = 0;
	WKL_TRY_ALLOC(end_stack(stacks, stack));
	return NULL;
}

/* The trace will not be at hand when its graph is read, so its own symbols are applied now. */
static void name_kernel_frames(struct wkl_annotations *annotations, const struct wkl_source *source,
			       uint32_t module)
{
	WKL_AUTO_CLEAR(wkl_listing)
	struct wkl_listing listing = { .text = source->ops->copy_kallsyms(source) };
	struct wkl_error *error = wkl_listing_parse_kallsyms(&listing);

	// Without them, --kallsyms can still name the frames.
	wkl_error_free(error);
	if (error)
		return;
	wkl_symbol_table_drop_aliases(&listing.table);
	WKL_FOR_EACH (frame, &annotations->frames) {
		const struct wkl_table_symbol *symbol =
			frame->place.module == module
				? wkl_symbol_table_find(&listing.table, frame->place.offset - 1)
				: NULL;

		if (symbol && wkl_kallsyms_is_code(symbol))
			frame->name =
				g_string_chunk_insert_const(annotations->strings, symbol->name);
	}
}

struct wkl_error *wkl_stacks_finish(struct wkl_stacks *stacks)
{
	struct wkl_annotations *annotations = stacks->annotations;

	uint32_t named = 0;

	WKL_FOR_EACH (type, &stacks->trace->source->types) {
		uint32_t module = wkl_map_get(&stacks->kernels, (*type)->input);

		if (module && (*type)->source->ops->copy_kallsyms && module != named)
			name_kernel_frames(annotations, (*type)->source, named = module);
	}
	for (uint32_t i = 0; i < wkl_spaces_module_count(stacks->spaces); i++) {
		uint32_t module = wkl_map_get(&stacks->modules, i);

		if (!module)
			continue;
		WKL_TRY_ALLOC(wkl_annotations_add_module(annotations,
							 *wkl_spaces_module(stacks->spaces, i)));
		annotations->modules.items[module] =
			annotations->modules.items[--annotations->modules.count];
	}
	return NULL;
}
