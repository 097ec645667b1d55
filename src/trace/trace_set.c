#include "trace/trace_set.h"

#include "base/number.h"

#include <sys/stat.h>

/* A thread's id, with its host, must fit in a struct wkl_thread_id. */
#define MAX_HOST_NAME 64
#define SCHEDULER_CLOCK "perf (the scheduler's clock)"

void wkl_trace_set_free(struct wkl_trace_set *set)
{
	WKL_FOR_EACH (input, &set->inputs)
		if (input->trace)
			wkl_trace_free(input->trace);
	WKL_FOR_EACH (view, &set->views) {
		wkl_array_clear(&view->losses);
		wkl_array_clear(&view->cpus);
	}
	wkl_array_clear(&set->inputs);
	wkl_array_clear(&set->clocks);
	wkl_array_clear(&set->views);
	wkl_array_clear(&set->parts);
	g_array_unref(set->clock_diagnostics);
	g_free(set);
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat x, y;

	return !strcmp(a, b) ||
	       (!stat(a, &x) && !stat(b, &y) && x.st_dev == y.st_dev && x.st_ino == y.st_ino);
}

static struct wkl_error *open_inputs(struct wkl_trace_set *set,
				     const struct wkl_trace_set_options *options,
				     struct wkl_pool *pool)
{
	const char *const *paths = options->paths;
	size_t count = g_strv_length((char **)paths);

	if (count > WKL_MAX_INPUTS)
		return wkl_error_usage("%zu traces are too many; the limit is %d", count,
				       WKL_MAX_INPUTS);
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < i; j++)
			if (is_same_file(paths[i], paths[j]))
				return wkl_error_usage("'%s' and '%s' are the same trace; give it "
						       "once",
						       paths[j], paths[i]);
	WKL_TRY_ALLOC(wkl_array_extend(&set->inputs, count));
	for (size_t i = 0; i < count; i++)
		WKL_TRY(wkl_trace_open(paths[i], options->formats_from, pool,
				       &set->inputs.items[i].trace));
	return NULL;
}

static const struct wkl_source *source_of(const struct wkl_input *input)
{
	return input->trace->source;
}

static bool schedules(const struct wkl_input *input)
{
	return input->trace->survey.kinds & WKL_SWITCH_KINDS;
}

static const struct wkl_input *first_of_host(const struct wkl_trace_set *set, unsigned host)
{
	const struct wkl_input *input = set->inputs.items;

	while (input->host != host)
		input++;
	return input;
}

/* Returns the number of hosts. */
static size_t assign_hosts(struct wkl_trace_set *set, bool same_host)
{
	size_t count = 0;

	WKL_FOR_EACH (input, &set->inputs) {
		const char *boot_id = source_of(input)->facts.boot_id;
		const struct wkl_input *mate = set->inputs.items;

		while (mate < input && !same_host &&
		       !(boot_id && !g_strcmp0(boot_id, source_of(mate)->facts.boot_id)))
			mate++;
		input->host = mate < input ? mate->host : count++;
	}
	WKL_FOR_EACH (input, &set->inputs) {
		input->leads = schedules(input) || input == first_of_host(set, input->host);
		WKL_FOR_EACH (other, &set->inputs)
			input->leads &=
				schedules(input) || other->host != input->host || !schedules(other);
	}
	return count;
}

static bool has_host_named(const struct wkl_hosts *hosts, const char *name)
{
	WKL_FOR_EACH (host, &hosts->list)
		if (!strcmp(host->name->bytes, name))
			return true;
	return false;
}

static struct wkl_error *add_host(struct wkl_trace *trace, unsigned host)
{
	struct wkl_source *source = trace->source;
	const char *hostname = NULL;
	uint32_t cpus = 0;

	WKL_FOR_EACH (input, &trace->set->inputs) {
		const struct wkl_trace_facts *facts = &source_of(input)->facts;

		if (input->host != host)
			continue;
		cpus = MAX(cpus, facts->cpu_count);
		hostname = hostname ?: facts->host && *facts->host ? facts->host : NULL;
	}

	g_autofree char *base =
		hostname ? g_strndup(hostname, MAX_HOST_NAME) : g_strdup_printf("host%u", host + 1);
	g_autofree char *name = g_strdup(base);

	for (unsigned number = 2; has_host_named(&source->hosts, name); number++) {
		g_free(name);
		name = g_strdup_printf("%s~%u", base, number);
	}
	if (strcmp(name, base) != 0 || !hostname)
		WKL_DIAGNOSE(source->diagnostics, HOST_ASSUMED, 1, .subject = name,
			     .trace = source_of(first_of_host(trace->set, host))->path);
	WKL_TRY_ALLOC(wkl_hosts_add(&source->hosts, name, source->facts.cpu_count));
	if (trace->set->clocks.count == 1)
		source->facts.host = g_strdup(hostname);
	if ((source->facts.cpu_count += cpus) > WKL_MAX_CPUS)
		return wkl_error_new("together the hosts have more than %d CPUs, the limit; give "
				     "fewer traces",
				     WKL_MAX_CPUS);
	return NULL;
}

/* Tracers have their own names for the kernel's clocks. NULL if it is not known. */
static const char *clock_family(const struct wkl_trace_facts *facts)
{
	static const char *const families[][2] = {
		{ "mono", "monotonic" },       { "mono_raw", "monotonic_raw" },
		{ "boot", "boottime" },	       { "local", SCHEDULER_CLOCK },
		{ "global", SCHEDULER_CLOCK }, { "perf", SCHEDULER_CLOCK },
	};

	for (size_t i = 0; facts->clock && i < G_N_ELEMENTS(families); i++)
		if (!strcmp(facts->clock, families[i][0]))
			return families[i][1];
	return facts->clock;
}

/* Traces of one host need no fit: they share a clock, or else the wall clock. */
static void align_within_host(struct wkl_trace_set *set, struct wkl_input *input)
{
	const struct wkl_source *first = source_of(first_of_host(set, input->host));
	const struct wkl_trace_facts *own = &source_of(input)->facts, *known = &first->facts;
	bool rebooted = own->boot_id && known->boot_id && strcmp(own->boot_id, known->boot_id) != 0;
	bool same_clock = clock_family(own) && !g_strcmp0(clock_family(own), clock_family(known));

	if (own == known)
		return;
	if ((rebooted || !same_clock) && own->has_clock_offset && known->has_clock_offset) {
		input->to_host.from = own->times_include_offset ? 0 : -own->clock_offset;
		input->to_host.to = known->times_include_offset ? 0 : -known->clock_offset;
		return;
	}
	input->to_host.from = own->times_include_offset ? own->clock_offset : 0;
	input->to_host.to = known->times_include_offset ? known->clock_offset : 0;
	if (!same_clock && (own->clock || known->clock))
		WKL_DIAGNOSE(set->clock_diagnostics, CLOCKS_ASSUMED_EQUAL, 1,
			     .subject = source_of(input)->path,
			     .details = { first->path, known->clock, own->clock });
}

static struct wkl_error *refuse_overlap(const struct wkl_input *a, const struct wkl_input *b)
{
	int64_t start = MAX(wkl_clock_map_time(&a->to_host, source_of(a)->start),
			    wkl_clock_map_time(&b->to_host, source_of(b)->start));
	int64_t end = MIN(wkl_clock_map_time(&a->to_host, source_of(a)->end),
			  wkl_clock_map_time(&b->to_host, source_of(b)->end));

	if (a->host != b->host || !schedules(a) || !schedules(b) || end == WKL_NO_TIME ||
	    start > end)
		return NULL;
	return wkl_error_new("%s and %s are from one host and both show its scheduler for %s, so "
			     "each switch would count twice; give only one of them",
			     source_of(a)->path, source_of(b)->path,
			     wkl_duration_words(end - start).text);
}

/* Anywhere in its traces. */
static int64_t error_of_host(const struct wkl_trace_set *set, unsigned host)
{
	int64_t error = 0;

	WKL_FOR_EACH (input, &set->inputs) {
		const struct wkl_source *source = source_of(input);

		if (input->host != host || source->start == WKL_NO_TIME)
			continue;

		int64_t own = wkl_sync_error(set->clocks.items, host,
					     wkl_clock_map_time(&input->to_first, source->start),
					     wkl_clock_map_time(&input->to_first, source->end));

		error = MAX(error, own);
	}
	return error;
}

static void diagnose_clock(struct wkl_trace *trace, unsigned host)
{
	const struct wkl_host_clock *clock = &trace->set->clocks.items[host];
	const struct wkl_host *hosts = trace->source->hosts.list.items;
	const char *peer = hosts[clock->peer].name->bytes, *name = hosts[host].name->bytes;
	GArray *found = trace->set->clock_diagnostics;

	WKL_DIAGNOSE(found, MESSAGES_EARLY, clock->early, .subject = name);
	if (clock->fitted && clock->quality == WKL_QUALITY_APPROXIMATE)
		WKL_DIAGNOSE(found, DRIFT_UNCERTAIN, 1, .subject = name,
			     .amount = error_of_host(trace->set, host));
	if (clock->fitted)
		return;
	if (clock->quality == WKL_QUALITY_FAILED)
		WKL_DIAGNOSE(found, CLOCK_UNSTEADY, 1, .subject = name, .details = { peer },
			     .amount = clock->matches);
	else if (clock->quality == WKL_QUALITY_INCOMPLETE)
		WKL_DIAGNOSE(found, MESSAGES_ONE_WAY, 1, .subject = name, .details = { peer });
	else
		WKL_DIAGNOSE(found, HOST_UNLINKED, 1, .subject = name, .details = { peer });
}

static struct wkl_error *fit_clocks(struct wkl_trace *trace, const struct wkl_rules *rules)
{
	struct wkl_trace_set *set = trace->set;
	WKL_AUTO_CLEAR(wkl_messages) struct wkl_messages messages = { 0 };

	WKL_FOR_EACH (input, &set->inputs)
		if (set->clocks.count > 1)
			WKL_TRY(wkl_messages_find(&messages, input->trace->source, trace->pool,
						  rules, input->host, input->to_host));
	WKL_TRY(wkl_messages_pair(&messages));
	WKL_TRY(wkl_sync(&messages, set->clocks.items, set->clocks.count));
	WKL_FOR_EACH (input, &set->inputs) {
		const struct wkl_clock_map *fit = &set->clocks.items[input->host].to_first;

		// Adding the shift keeps the line exact, where a chain would round it.
		input->to_first = *fit;
		input->to_first.from = wkl_clamp_time((__int128)fit->from + input->to_host.from -
						      input->to_host.to);
	}
	for (unsigned host = 0; host < set->clocks.count; host++) {
		trace->source->hosts.list.items[host].unfitted = !set->clocks.items[host].fitted;
		diagnose_clock(trace, host);
	}
	return NULL;
}

struct wkl_error *wkl_trace_open_set(const struct wkl_trace_set_options *options,
				     struct wkl_pool *pool, struct wkl_trace **result)
{
	if (!options->paths[1])
		return wkl_trace_open(options->paths[0], options->formats_from, pool, result);

	WKL_AUTO(wkl_trace) struct wkl_trace *trace = g_new0(struct wkl_trace, 1);
	struct wkl_trace_set *set = trace->set = g_new0(struct wkl_trace_set, 1);
	g_autofree char *name = g_strjoinv(", ", (char **)options->paths);

	set->clock_diagnostics = wkl_diagnostics_new();
	trace->pool = pool;
	trace->source = wkl_combined_new(set, name);
	WKL_TRY(open_inputs(set, options, pool));
	WKL_TRY_ALLOC(wkl_array_extend(&set->clocks, assign_hosts(set, options->same_host)));
	for (unsigned host = 0; host < set->clocks.count; host++)
		WKL_TRY(add_host(trace, host));
	WKL_FOR_EACH (input, &set->inputs) {
		align_within_host(set, input);
		for (const struct wkl_input *other = set->inputs.items; other < input; other++)
			WKL_TRY(refuse_overlap(other, input));
	}
	WKL_TRY(fit_clocks(trace, options->rules));
	WKL_TRY(wkl_combined_fill(trace));
	*result = g_steal_pointer(&trace);
	return NULL;
}
