#include "record/plan.h"

#include "counts/live/system.h"
#include "readers/perf/attr.h"
#include "record/trial.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
	/** Buffers are locked in memory, so together they get at most this fraction of it. */
	MEMORY_FRACTION = 32,
	MOST_BUFFER_MIB = 32,
	MOST_COMMAND_BUFFER_MIB = 4,
};

#define COMMAND_ONLY_LACKS                                                                    \
	"It shows when those threads ran, but not who woke them, who held their CPU, or any " \
	"interrupt, disk or network event, stack or counter"
#define WITH_PRIVILEGE "with sudo, on a kernel whose tracefs is mounted at /sys/kernel/tracing"
#define HOW_TO_GET_PRIVILEGE "run wakeline record " WITH_PRIVILEGE

/* 99 Hz, so as not to keep step with the timer tick. `I` leaves out the idle task. */
#define CPU_SAMPLES "cpu-clock/period=10101010,call-graph=fp,name=cpu-clock/I"

/** Options that improve a recording, where this perf and this kernel have them. */
struct extra {
	const char *option, *value;
	bool is_wanted;
	/** The note if it is refused. */
	const char *without;
};

static void add(GPtrArray *words, const char *word)
{
	g_ptr_array_add(words, g_strdup(word));
}

static GPtrArray *new_words(void)
{
	return g_ptr_array_new_null_terminated(8, g_free, true);
}

/** Tries the options, and if perf refuses them, takes back all but the first @p sound ones. */
static bool keep_if_accepted(struct wkl_record_plan *plan, unsigned sound)
{
	struct wkl_error *refusal = plan->try_options(plan->options);

	if (!refusal)
		return true;
	wkl_error_free(refusal);
	g_ptr_array_set_size(plan->options, (int)sound);
	return false;
}

static unsigned wanted_buffer_mib(bool system_wide)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	uint64_t share = memory / MEMORY_FRACTION / sysconf(_SC_NPROCESSORS_ONLN) >> 20;
	unsigned mib = system_wide ? MOST_BUFFER_MIB : MOST_COMMAND_BUFFER_MIB;

	while (mib > 1 && mib > share)
		mib /= 2;
	return mib;
}

static void add_buffer(GPtrArray *options, unsigned mib)
{
	add(options, "-m");
	g_ptr_array_add(options, g_strdup_printf("%uM", mib));
}

static void add_largest_buffer(struct wkl_record_plan *plan)
{
	for (unsigned mib = wanted_buffer_mib(plan->system_wide); mib > 0; mib /= 4) {
		unsigned sound = plan->options->len;

		add_buffer(plan->options, mib);
		if (keep_if_accepted(plan, sound))
			return;
	}
	add(plan->notes, "The buffers are perf's small default ones, so events may be lost. "
			 "Raise `ulimit -l` or kernel.perf_event_mlock_kb for larger ones.");
}

static bool has_switch_stacks(const struct wkl_record_request *request)
{
	return request->stacks || request->preset >= WKL_PRESET_WHY;
}

static bool samples_frequency(const struct wkl_record_request *request)
{
	return request->frequency && request->preset != WKL_PRESET_COUNTERS;
}

/* NULL where the registers are not known. */
static char *argument_registers_option(void)
{
	struct utsname system;
	const struct wkl_argument_registers *registers =
		uname(&system) == 0 ? wkl_argument_registers(system.machine) : NULL;

	return registers ? g_strconcat("--user-regs=", registers->names, NULL) : NULL;
}

static void add_extra(GPtrArray *options, const struct extra *extra)
{
	add(options, extra->option);
	if (extra->value)
		add(options, extra->value);
}

/** Fails if perf refuses the options as they are. Usually it takes everything at the first try. */
static struct wkl_error *add_extras(struct wkl_record_plan *plan,
				    const struct wkl_record_request *request)
{
	bool explains = plan->system_wide && request->preset >= WKL_PRESET_WHY;
	g_autofree char *registers = argument_registers_option();
	const struct extra extras[] = {
		/* Saves a thread, and the second that perf waits for it at the end. */
		{ .option = "--no-bpf-event", .is_wanted = true },
		{ .option = "--all-cgroups",
		  .is_wanted = plan->system_wide,
		  .without = "Cgroups are not recorded: perf refuses --all-cgroups here." },
		{ .option = "--namespaces",
		  .is_wanted = plan->system_wide,
		  .without = "Namespaces are not recorded: perf refuses --namespaces here." },
		/* Without it, files are told apart by their inode numbers. */
		{ .option = "--buildid-mmap", .is_wanted = plan->has_addresses },
		/* Only tried: a perf that takes it can read a compressed file. */
		{ .option = "-z",
		  .is_wanted = plan->system_wide && has_switch_stacks(request),
		  .without = "The file will be about ten times as large: this perf cannot read a "
			     "compressed one." },
		{ .option = registers,
		  .is_wanted = explains && registers,
		  .without = "Locks will have no addresses: perf refuses --user-regs here." },
		{ .option = "-e",
		  .value = CPU_SAMPLES,
		  .is_wanted = explains && !samples_frequency(request),
		  .without = "Running code is not sampled: perf refuses cpu-clock here." },
	};
	const struct extra *end = extras + G_N_ELEMENTS(extras);
	unsigned sound = plan->options->len;

	for (const struct extra *extra = extras; extra < end; extra++) {
		if (extra->is_wanted)
			add_extra(plan->options, extra);
	}
	if (!request->buffer)
		add_buffer(plan->options, wanted_buffer_mib(plan->system_wide));
	if (keep_if_accepted(plan, sound))
		return NULL;

	WKL_TRY(plan->try_options(plan->options));
	for (const struct extra *extra = extras; extra < end; extra++) {
		if (!extra->is_wanted)
			continue;
		sound = plan->options->len;
		add_extra(plan->options, extra);
		if (!keep_if_accepted(plan, sound) && extra->without)
			add(plan->notes, extra->without);
	}
	if (!request->buffer)
		add_largest_buffer(plan);
	return NULL;
}

static void add_event(GPtrArray *options, const char *event, bool stack)
{
	add(options, "-e");
	g_ptr_array_add(options, g_strconcat(event, stack ? "/call-graph=fp/" : "", NULL));
}

/** Counters that are read at each sample of a leader. Their options are the plan's last. */
struct group {
	unsigned first_option;
	/** The leader, and then the members. */
	GPtrArray *events;
};

/** The PMU of each kind of core, or none if all cores are alike. */
static GPtrArray *hybrid_pmus(void)
{
	GPtrArray *pmus = wkl_pmus_load();

	for (unsigned i = pmus->len; i-- > 0;)
		if (!((struct wkl_pmu *)pmus->pdata[i])->is_core)
			g_ptr_array_remove_index(pmus, i);
	if (pmus->len == 1)
		g_ptr_array_set_size(pmus, 0);
	return pmus;
}

static gboolean is_core_event(const void *event, G_GNUC_UNUSED const void *unused)
{
	return g_str_has_suffix(event, "cycles") || g_str_equal(event, "instructions");
}

/** @p pmu may be NULL. */
static void add_group_for(GPtrArray *options, const GPtrArray *events, const struct wkl_pmu *pmu)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned i = 0; i < events->len; i++) {
		const char *event = events->pdata[i];

		g_string_append_c(text, i ? ',' : '{');
		if (pmu && is_core_event(event, NULL))
			g_string_append_printf(text, "%s/%s/", pmu->name, event);
		else
			g_string_append(text, event);
	}
	add_event(options, g_string_append(text, "}:S")->str, false);
}

/*
 * A group cannot span PMUs. Left to itself, perf splits one by kind of core, and the leader then
 * reads only the first kind.
 */
static void write_group(struct wkl_record_plan *plan, const struct group *group)
{
	g_autoptr(GPtrArray) pmus = hybrid_pmus();

	g_ptr_array_set_size(plan->options, (int)group->first_option);
	if (group->events->len == 1)
		add_event(plan->options, group->events->pdata[0], false);
	else if (!pmus->len ||
		 !g_ptr_array_find_with_equal_func(group->events, NULL, is_core_event, NULL))
		add_group_for(plan->options, group->events, NULL);
	else
		for (unsigned i = 0; i < pmus->len; i++)
			add_group_for(plan->options, group->events, pmus->pdata[i]);
}

/** Adds @p more, which is one event or several with commas, if perf records them all. */
static bool grow_group(struct wkl_record_plan *plan, const struct group *group, const char *more)
{
	g_auto(GStrv) events = g_strsplit(more, ",", -1);
	unsigned sound = group->events->len;

	for (char **event = events; *event; event++)
		add(group->events, *event);
	write_group(plan, group);
	if (keep_if_accepted(plan, group->first_option))
		return true;
	g_ptr_array_set_size(group->events, (int)sound);
	if (sound)
		write_group(plan, group);
	return false;
}

/** Adds the four events that go with cycles, and says which of the five are missing. */
static void add_frequency_events(struct wkl_record_plan *plan, const struct group *group,
				 bool has_cycles)
{
	// GH keeps perf from excluding guests, which msr refuses; perf would then give up -k.
	static const char *const events[] = { "ref-cycles", "msr/tsc/GH", "msr/aperf/GH",
					      "msr/mperf/GH" };
	g_autoptr(GString) missing = g_string_new(has_cycles ? NULL : "cycles");

	for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
		if (!grow_group(plan, group, events[i]))
			g_string_append_printf(missing, "%s%.*s", missing->len ? ", " : "",
					       (int)strcspn(events[i], "G"), events[i]);
	if (missing->len)
		g_ptr_array_add(plan->notes,
				g_strdup_printf("For --perf-freq, perf cannot count %s here.",
						missing->str));
}

/** Replaces the switch event at @p place with a group that reads the counters at each switch. */
static void add_counters(struct wkl_record_plan *plan, unsigned place, bool frequency)
{
	g_autoptr(GPtrArray) events = new_words();

	add(events, plan->options->pdata[place]);
	g_ptr_array_remove_range(plan->options, place - 1, 2);

	const struct group group = { .first_option = plan->options->len, .events = events };
	bool has_cycles = grow_group(plan, &group, "cycles,instructions");

	if (!has_cycles)
		add(plan->notes,
		    "Counters are not recorded: this machine does not count cycles and "
		    "instructions, as is usual in a virtual machine.");
	if (frequency)
		add_frequency_events(plan, &group, has_cycles);
}

/** Adds samples that read the frequency events, led by cycles or else by a timer. */
static void add_frequency_samples(struct wkl_record_plan *plan)
{
	g_autoptr(GPtrArray) events = new_words();
	const struct group group = { .first_option = plan->options->len, .events = events };
	bool has_cycles = grow_group(plan, &group, "cycles");

	plan->frequency_leader = has_cycles ? "cycles" : "cpu-clock";
	if (!has_cycles)
		add(events, plan->frequency_leader);
	add_frequency_events(plan, &group, has_cycles);
	// With nothing else to divide cycles by, as on Arm, a clock still gives GHz.
	if (has_cycles && events->len == 1)
		grow_group(plan, &group, "cpu-clock");
	// With nothing to read, the samples would give no frequency.
	if (events->len == 1) {
		g_ptr_array_set_size(plan->options, (int)group.first_option);
		plan->frequency_leader = NULL;
	}
}

static void add_tracepoints(struct wkl_record_plan *plan, const struct wkl_record_request *request,
			    const char *const *available)
{
	static const char *const calls[] = { "raw_syscalls:sys_enter", "raw_syscalls:sys_exit" };
	g_autoptr(GPtrArray) present = g_ptr_array_new();
	g_autoptr(GPtrArray) absent = g_ptr_array_new_null_terminated(8, NULL, true);

	wkl_preset_select(request->preset, available, present, absent);
	for (unsigned i = 0; i < present->len; i++) {
		const char *name = present->pdata[i];

		add_event(plan->options, name, request->stacks && wkl_tracepoint_wakes(name));
	}
	for (size_t i = 0; request->syscalls && i < G_N_ELEMENTS(calls); i++) {
		if (!wkl_tracepoint_is_in(available, calls[i])) {
			g_ptr_array_add(absent, (char *)calls[i]);
			continue;
		}
		add_event(plan->options, calls[i], false);
		/* Or each write of perf's own would give it more to write. */
		add(plan->options, "--exclude-perf");
	}
	if (absent->len) {
		g_autofree char *names = g_strjoinv(", ", (char **)absent->pdata);

		g_ptr_array_add(plan->notes, g_strdup_printf("This kernel lacks %s.", names));
	}
}

static void start_options(struct wkl_record_plan *plan, const struct wkl_record_request *request,
			  bool system_wide)
{
	plan->system_wide = system_wide;
	plan->has_addresses = request->frequency || (system_wide && has_switch_stacks(request));
	g_ptr_array_set_size(plan->options, 0);
	if (system_wide)
		add(plan->options, "-a");
	add(plan->options, "-k");
	add(plan->options, "monotonic");
	/* perf would read the file again to list them, and copy each program to its cache. */
	add(plan->options, "--no-buildid");
}

/** Gives NULL if tracefs is not mounted, for root: perf then mounts it. */
static struct wkl_error *read_tracefs(char ***names)
{
	g_autofree char *path = wkl_sysfs_path("kernel/tracing/available_events");
	g_autofree char *listing = NULL;
	g_autoptr(GError) failure = NULL;

	if (g_file_get_contents(path, &listing, NULL, &failure))
		*names = g_strsplit(listing, "\n", -1);
	else if (geteuid() != 0)
		return wkl_error_new("%s", failure->message);
	return NULL;
}

static struct wkl_error *list_tracepoints(bool dry_run, char ***names)
{
	char *list[] = { "perf", "list", "--raw-dump", "tracepoint", NULL };
	g_autofree char *listing = NULL;

	/* To make its list, a recent perf opens events. */
	if (dry_run)
		return read_tracefs(names);
	WKL_TRY(wkl_perf_ask(list, &listing));
	*names = g_strsplit_set(listing, " \n", -1);
	return NULL;
}

static struct wkl_error *plan_system_wide(struct wkl_record_plan *plan,
					  const struct wkl_record_request *request)
{
	g_auto(GStrv) available = NULL;
	unsigned switch_place;

	WKL_TRY(list_tracepoints(request->dry_run, &available));
	if (!wkl_tracepoint_is_in((const char *const *)available, WKL_SWITCH_TRACEPOINT))
		return wkl_error_new("perf cannot see the kernel's tracepoints");

	start_options(plan, request, true);
	/* Not a second event, filtered to sleeps: `perf sched` would read only one of the two. */
	add_event(plan->options, WKL_SWITCH_TRACEPOINT, has_switch_stacks(request));
	switch_place = plan->options->len - 1;
	WKL_TRY(add_extras(plan, request));
	/* Never both: two groups could take turns on the PMU, and switches would be missed. */
	if (request->preset == WKL_PRESET_COUNTERS)
		add_counters(plan, switch_place, request->frequency);
	else if (request->frequency)
		add_frequency_samples(plan);
	/* Last, because each tracepoint would add tens of milliseconds to every trial. */
	add_tracepoints(plan, request, (const char *const *)available);
	return NULL;
}

static struct wkl_error *plan_command_only(struct wkl_record_plan *plan,
					   const struct wkl_record_request *request)
{
	struct wkl_error *error;

	start_options(plan, request, false);
	add(plan->options, "--switch-events");
	add(plan->options, "--sample-cpu");
	add_event(plan->options, "dummy:u", false);
	error = add_extras(plan, request);
	if (!error && request->frequency)
		add_frequency_samples(plan);
	return wkl_error_prefix(error, "cannot record even your own command; use sudo, or allow it "
				       "with `sudo sysctl kernel.perf_event_paranoid=2`");
}

static struct wkl_error *plan_options(struct wkl_record_plan *plan,
				      const struct wkl_record_request *request)
{
	struct wkl_error *refusal;

	if (request->command_only) {
		add(plan->notes, "Recording only the command's switches. " COMMAND_ONLY_LACKS ".");
		return plan_command_only(plan, request);
	}
	refusal = plan_system_wide(plan, request);
	if (!refusal)
		return NULL;

	g_autofree char *cause = g_strdup(refusal->message);

	wkl_error_free(refusal);
	if (request->watches)
		return wkl_error_new(
			"cannot watch the system: %s; run wakeline watch " WITH_PRIVILEGE, cause);
	if (!request->workload)
		return wkl_error_new("cannot record the whole system: %s; " HOW_TO_GET_PRIVILEGE
				     ", or name a command of your own: wakeline record -- COMMAND",
				     cause);
	g_ptr_array_add(plan->notes,
			g_strdup_printf("Recording only the command's switches, because the whole "
					"system cannot be recorded: %s. " COMMAND_ONLY_LACKS
					". For those, " HOW_TO_GET_PRIVILEGE ".",
					cause));
	return plan_command_only(plan, request);
}

static bool is_runnable(const char *program)
{
	g_autofree char *found = g_find_program_in_path(program);

	return found != NULL;
}

static struct wkl_error *check_request(const struct wkl_record_request *request)
{
	if (request->workload && request->duration_ns)
		return wkl_error_usage("give either --duration or a command; to limit a command, "
				       "use: wakeline record -- timeout SECONDS COMMAND");
	if (request->command_only && !request->workload)
		return wkl_error_usage("--command-only needs a command after --");
	if (request->buffer &&
	    !g_regex_match_simple("^[1-9][0-9]{0,6}[KMG]$", request->buffer, 0, 0))
		return wkl_error_usage("--buffer takes a size such as 512K or 64M, not '%s'",
				       request->buffer);
	if (request->workload && !is_runnable(request->workload[0]))
		return wkl_error_new("%s: no such program, or not executable; a shell line needs: "
				     "wakeline record -- sh -c 'LINE'",
				     request->workload[0]);
	if (!is_runnable("perf"))
		return wkl_error_new(
			"recording needs perf, which is not on PATH; install the package "
			"linux-perf (Debian), linux-tools-generic (Ubuntu) or perf");
	return NULL;
}

struct wkl_error *wkl_record_plan_new(const struct wkl_record_request *request,
				      struct wkl_record_plan **ret)
{
	WKL_AUTO(wkl_record_plan) struct wkl_record_plan *plan = g_new0(struct wkl_record_plan, 1);

	plan->options = new_words();
	plan->workload = new_words();
	plan->notes = new_words();
	plan->try_options = request->dry_run ? wkl_trial_predict : wkl_trial_run;
	WKL_TRY(check_request(request));
	WKL_TRY(plan_options(plan, request));

	unsigned place;

	plan->compresses =
		g_ptr_array_find_with_equal_func(plan->options, "-z", g_str_equal, &place);
	if (plan->compresses)
		g_ptr_array_remove_index(plan->options, place);
	if (request->buffer) {
		add(plan->options, "-m");
		add(plan->options, request->buffer);
	}

	for (char *const *word = request->workload; word && *word; word++)
		add(plan->workload, *word);
	/* perf starts its workload once the events are on, so its own start-up does not count. */
	if (request->duration_ns) {
		char seconds[G_ASCII_DTOSTR_BUF_SIZE];

		add(plan->workload, "sleep");
		add(plan->workload, g_ascii_formatd(seconds, sizeof(seconds), "%.15g",
						    (double)request->duration_ns / 1e9));
	}
	*ret = g_steal_pointer(&plan);
	return NULL;
}

void wkl_record_plan_free(struct wkl_record_plan *plan)
{
	g_ptr_array_unref(plan->options);
	g_ptr_array_unref(plan->workload);
	g_ptr_array_unref(plan->notes);
	g_free(plan);
}

char **wkl_record_plan_command(const struct wkl_record_plan *plan, const char *output)
{
	return wkl_perf_record_command(plan->options, output,
				       (const char *const *)plan->workload->pdata);
}

char *wkl_shell_join(char *const *words)
{
	static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=:,./@%";
	GString *line = g_string_new(NULL);

	for (char *const *word = words; *word; word++) {
		g_autofree char *quoted = g_shell_quote(*word);
		bool is_plain = **word && !(*word)[strspn(*word, plain)];

		g_string_append_printf(line, "%s%s", word == words ? "" : " ",
				       is_plain ? *word : quoted);
	}
	return g_string_free(line, false);
}
