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

struct wkl_sites {
	struct wkl_graph *graph;
	const struct wkl_annotations *annotations;
	struct wkl_namer *namer;
	bool skips_callers;
	/** By frame number. */
	WKL_ARRAY(struct named_frame) frames;
	/** From a spot to 1 + a place in `sites`. */
	struct wkl_map places;
	WKL_ARRAY(const struct wkl_site *) sites;
	struct wkl_texts texts;
};

const struct wkl_site wkl_no_site;

struct wkl_error *wkl_sites_new(struct wkl_graph *graph, const struct wkl_symbol_options *options,
				struct wkl_sites **result)
{
	WKL_AUTO(wkl_sites) struct wkl_sites *sites = g_new0(struct wkl_sites, 1);

	sites->graph = graph;
	sites->annotations = wkl_graph_annotations(graph);
	WKL_TRY(wkl_namer_new(options, &sites->namer));
	WKL_TRY_ALLOC(!sites->annotations ||
		      wkl_array_extend(&sites->frames, sites->annotations->frames.count));
	*result = g_steal_pointer(&sites);
	return NULL;
}

void wkl_sites_free(struct wkl_sites *sites)
{
	g_clear_pointer(&sites->namer, wkl_namer_free);
	wkl_array_clear(&sites->frames);
	wkl_map_clear(&sites->places);
	wkl_array_clear(&sites->sites);
	wkl_texts_clear(&sites->texts);
	g_free(sites);
}

void wkl_sites_skip_callers(struct wkl_sites *sites)
{
	sites->skips_callers = true;
}

GStrv wkl_sites_notes(const struct wkl_sites *sites)
{
	return wkl_namer_notes(sites->namer);
}

static bool is_plumbing(const char *name)
{
	for (const char *const *pattern = plumbing; *pattern; pattern++)
		if (!fnmatch(*pattern, name, 0))
			return true;
	return false;
}

static struct wkl_error *name_frame(struct wkl_sites *sites, const struct wkl_stack_frame *frame,
				    struct named_frame *named)
{
	const struct wkl_module *module = &sites->annotations->modules.items[frame->place.module];
	struct wkl_symbol symbol = { 0 };
	g_autofree char *address = NULL;

	if (!frame->name)
		WKL_TRY(wkl_namer_find(sites->namer, module, frame->place, &symbol));

	const char *name = symbol.name ? symbol.name->bytes : frame->name;
	bool in_file = module->kind == WKL_MODULE_FILE;

	if (!name)
		address = g_strdup_printf("%s%s0x%" PRIx64, in_file ? module->name : "",
					  in_file ? "+" : "", frame->place.offset);
	WKL_TRY_ALLOC(named->name = wkl_texts_intern(&sites->texts, name ?: address, SIZE_MAX));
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
				      wkl_texts_intern(&sites->texts, name, strcspn(name, ".")));
		break;
	}
	return NULL;
}

/* Sets the site's frames and function; and its call, if the stack shows one. */
static struct wkl_error *read_stack(struct wkl_sites *sites, uint32_t stack, struct wkl_site *site)
{
	const struct wkl_annotations *annotations = sites->annotations;
	const uint32_t *ends = annotations->stack_ends.items + stack,
		       *numbers = annotations->stack_frames.items + ends[-1];
	const struct named_frame *named = sites->frames.items;
	size_t depth = ends[0] - ends[-1], first = 0;

	for (size_t i = 0; i < depth; i++) {
		const struct wkl_stack_frame *frame = &annotations->frames.items[numbers[i]];

		if (sites->skips_callers && i && !frame->place.in_kernel) {
			depth = i;
			break;
		}
		if (!named[numbers[i]].name)
			WKL_TRY(name_frame(sites, frame, &sites->frames.items[numbers[i]]));
		site->call = named[numbers[i]].call ?: site->call;
		if (!first && named[numbers[i]].calls_tracer)
			first = i + 1;
	}
	while (first < depth && named[numbers[first]].is_plumbing)
		first++;
	if (first == depth)
		return NULL;

	struct wkl_site_frame *frames =
		wkl_arena_alloc(&sites->texts.arena, (depth - first) * sizeof(*frames));

	WKL_TRY_ALLOC(site->frames = frames);
	for (size_t i = first; i < depth; i++)
		frames[site->depth++] = (struct wkl_site_frame){
			named[numbers[i]].name,
			annotations->frames.items[numbers[i]].place.in_kernel
		};
	site->function = named[numbers[first]].is_function ? frames->name : NULL;
	return NULL;
}

static struct wkl_error *add_site(struct wkl_sites *sites, struct wkl_spot spot, bool in_interrupt)
{
	struct wkl_site *site = wkl_arena_alloc(&sites->texts.arena, sizeof(*site));
	const struct wkl_text *call = spot.call ? wkl_graph_text(sites->graph, spot.call) : NULL;

	WKL_TRY_ALLOC(site && wkl_array_append(&sites->sites, site));
	*site = (struct wkl_site){ .number = sites->sites.count };
	if (spot.stack)
		WKL_TRY(read_stack(sites, spot.stack, site));
	if (call && !(site->call && g_str_has_prefix(call->bytes, WKL_NUMBERED_CALL)))
		site->call = call;
	// The call on such a stack is that of whichever thread was interrupted.
	if (in_interrupt)
		site->call = NULL;

	g_autofree char *both =
		site->call && site->function
			? g_strdup_printf("%s (%s)", site->call->bytes, site->function->bytes)
			: NULL;
	const struct wkl_text *either = site->call ?: site->function;

	WKL_TRY_ALLOC(!either || (site->words = wkl_texts_intern(&sites->texts,
								 both ?: either->bytes, SIZE_MAX)));
	return NULL;
}

static const struct wkl_site *find_site(struct wkl_sites *sites, struct wkl_spot spot,
					bool in_interrupt)
{
	uint64_t key = (uint64_t)spot.stack << 32 | spot.call << 1 | in_interrupt;
	uint32_t place = wkl_map_get(&sites->places, key);

	if (G_LIKELY(place) || !(spot.stack | spot.call))
		return place ? sites->sites.items[place - 1] : &wkl_no_site;

	struct wkl_error *error = add_site(sites, spot, in_interrupt);

	if (!error && wkl_map_put(&sites->places, key, sites->sites.count))
		return sites->sites.items[sites->sites.count - 1];
	wkl_error_free(error);
	sites->graph->out_of_memory = true;
	return &wkl_no_site;
}

struct wkl_wait_sites wkl_sites_before(struct wkl_sites *sites, uint32_t thread, int64_t time)
{
	struct wkl_graph *graph = sites->graph;
	const struct wkl_step *step =
		sites->annotations ? wkl_graph_step_before(graph, thread, time) : NULL;
	struct wkl_wait_sites found = { &wkl_no_site, &wkl_no_site };

	if (!step || step->end < time || step->state == WKL_STATE_RUNNING)
		return found;

	const struct wkl_step_spots *spots = wkl_graph_spots(graph, thread, step->start);

	// A thread that has been woken is still where it slept.
	if (!spots && step->state == WKL_STATE_RUNNABLE && step->begin == WKL_EDGE_WAKEUP) {
		int64_t woken = step->start;

		step = wkl_graph_step_before(graph, thread, woken);
		spots = step && step->end == woken ? wkl_graph_spots(graph, thread, step->start)
						   : NULL;
	}
	if (!spots)
		return found;
	if (step->state != WKL_STATE_UNKNOWN)
		found.waiter = find_site(sites, spots->own, false);
	if (step->finish == WKL_EDGE_WAKEUP && wkl_step_path_state(step) != WKL_PATH_UNKNOWN)
		found.waker = find_site(sites, spots->waker, step->waker.kind != WKL_WAKER_THREAD);
	return found;
}
