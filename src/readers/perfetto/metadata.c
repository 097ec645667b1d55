/* The packets that are not bundles: what they say of the trace, and which of them are skipped. */

#include "readers/perfetto/export_marks.h"
#include "readers/perfetto/trace.h"

#include <inttypes.h>

#define MAX_SYMBOL_SIZE 512
#define MAX_KINDS_NAMED 8
#define MAX_EVENTS_NAMED 4

static const char *const packet_names[] = {
	[4] = "inode_file_map",
	[5] = "chrome_events",
	[7] = "sys_stats",
	[9] = "process_stats",
	[11] = "track_event",
	[37] = "profile_packet",
	[38] = "battery",
	[39] = "android_log",
	[40] = "power_rails",
	[43] = "process_descriptor",
	[44] = "thread_descriptor",
	[46] = "trigger",
	[47] = "packages_list",
	[49] = "perfetto_metatrace",
	[51] = "chrome_metadata",
	[52] = "gpu_counter_event",
	[53] = "gpu_render_stage_event",
	[54] = "streaming_profile_packet",
	[56] = "heap_graph",
	[57] = "graphics_frame_event",
	[61] = "module_symbols",
	[62] = "vulkan_memory_event",
	[63] = "gpu_log",
	[64] = "deobfuscation_mapping",
	[65] = "vulkan_api_event",
	[66] = "perf_sample",
	[68] = "smaps_packet",
	[70] = "initial_display_state",
	[71] = "gpu_mem_total_event",
	[73] = "memory_tracker_snapshot",
	[76] = "frame_timeline_event",
	[77] = "android_energy_estimation_breakdown",
	[78] = "ui_state",
	[83] = "android_game_intervention_list",
	[84] = "statsd_atom",
	[86] = "android_system_property",
	[88] = "network_packet",
	[91] = "entity_state_residency",
	[92] = "network_packet_bundle",
	[93] = "surfaceflinger_layers_snapshot",
	[94] = "surfaceflinger_transactions",
	[95] = "etw_events",
	[104] = "protolog_message",
	[107] = "remote_clock_sync",
	[112] = "winscope_extensions",
	[115] = "kernel_wakelock_data",
	[117] = "generic_kernel_task_state_event",
	[118] = "generic_kernel_cpu_freq_event",
	[119] = "cpu_per_uid_data",
	[120] = "generic_kernel_task_rename_event",
	[122] = "generic_kernel_process_tree",
	[132] = "journald_event",
	[135] = "stack_sample",
};

static void count_cpus(struct wkl_pft *pft, uint64_t count)
{
	if (count <= WKL_MAX_CPUS)
		pft->source.facts.cpu_count = MAX(pft->source.facts.cpu_count, count);
}

static void keep_first_text(char **fact, struct wkl_cursor message, uint32_t number)
{
	*fact = *fact ?: wkl_wire_copy_text(message, number);
}

static void take_system_info(struct wkl_pft *pft, struct wkl_cursor info)
{
	struct wkl_trace_facts *facts = &pft->source.facts;
	struct wkl_cursor utsname = wkl_wire_find(info, WKL_PFT_SYSTEM_UTSNAME).bytes;

	keep_first_text(&facts->recorder, info, WKL_PFT_SYSTEM_RECORDER);
	keep_first_text(&facts->host, info, WKL_PFT_SYSTEM_NAME);
	keep_first_text(&facts->kernel, utsname, WKL_PFT_UTSNAME_RELEASE);
	keep_first_text(&facts->architecture, utsname, WKL_PFT_UTSNAME_MACHINE);
	count_cpus(pft, wkl_wire_find(info, WKL_PFT_SYSTEM_CPU_COUNT).value);
	pft->is_export = g_str_has_prefix(facts->recorder ?: "", WKL_EXPORT_RECORDER);
}

static void take_clocks(struct wkl_pft *pft, struct wkl_cursor snapshot)
{
	int64_t times[WKL_PFT_BOOTTIME + 1] = { 0 };

	WKL_FOR_EACH_FIELD (clock, snapshot) {
		uint64_t id = wkl_wire_find(clock.bytes, WKL_PFT_CLOCK_ID).value;
		uint64_t time = wkl_wire_find(clock.bytes, WKL_PFT_CLOCK_TIME).value;

		if (clock.number == WKL_PFT_SNAPSHOT_CLOCK && id < G_N_ELEMENTS(times) &&
		    time <= WKL_MAX_TIME)
			times[id] = (int64_t)time;
	}
	if (pft->boottime || !times[WKL_PFT_REALTIME])
		return;
	pft->realtime = times[WKL_PFT_REALTIME];
	pft->boottime = times[WKL_PFT_BOOTTIME];
	pft->raw_time = times[WKL_PFT_MONOTONIC_RAW];
}

static struct wkl_error *take_symbols(struct wkl_pft *pft, uint32_t table, struct wkl_cursor data)
{
	WKL_FOR_EACH_FIELD (entry, data) {
		if (entry.number != WKL_PFT_INTERNED_KERNEL_SYMBOL)
			continue;

		uint64_t id = wkl_wire_find(entry.bytes, WKL_PFT_INTERNED_ID).value;
		struct wkl_cursor text = wkl_wire_find(entry.bytes, WKL_PFT_INTERNED_TEXT).bytes;

		if (!text.size || id > UINT32_MAX)
			continue;

		const struct wkl_text *name =
			wkl_texts_intern(&pft->symbol_names, (const char *)text.base,
					 MIN(text.size, MAX_SYMBOL_SIZE));

		WKL_TRY_ALLOC(name &&
			      wkl_map_put(&pft->symbols, wkl_pft_pair(table, id), name->index + 1));
		pft->longest_symbol = MAX(pft->longest_symbol, name->length);
	}
	return NULL;
}

static void take_ftrace_stats(struct wkl_pft *pft, struct wkl_cursor stats)
{
	WKL_FOR_EACH_FIELD (cpu, stats)
		if (cpu.number == WKL_PFT_FTRACE_STATS_CPU)
			count_cpus(pft,
				   wkl_wire_find(cpu.bytes, WKL_PFT_CPU_STATS_NUMBER).value + 1);
}

static void take_trace_stats(struct wkl_pft_recording *recording, struct wkl_cursor stats)
{
	recording->lacks_statistics = false;
	WKL_FOR_EACH_FIELD (buffer, stats) {
		if (buffer.number != WKL_PFT_STATS_BUFFER)
			continue;
		recording->wrapped |=
			!!wkl_wire_find(buffer.bytes, WKL_PFT_BUFFER_OVERWRITTEN).value;
		recording->filled |= !!wkl_wire_find(buffer.bytes, WKL_PFT_BUFFER_DISCARDED).value;
	}
}

static void take_service_event(struct wkl_pft_recording *recording, struct wkl_cursor event)
{
	recording->marks_start |= !!wkl_wire_find(event, WKL_PFT_SERVICE_STARTED).value;
	recording->marks_end |=
		recording->has_bundles && wkl_wire_find(event, WKL_PFT_SERVICE_DISABLED).value;
}

static struct wkl_error *skip(struct wkl_pft *pft, uint32_t field)
{
	struct wkl_pft_skipped *kind =
		wkl_find_or_append(&pft->skipped, &pft->skipped_places, field,
				   (struct wkl_pft_skipped){ .field = field });

	WKL_TRY_ALLOC(kind);
	kind->count++;
	return NULL;
}

struct wkl_error *wkl_pft_take_metadata(struct wkl_pft *pft, const struct wkl_pft_writer *writer,
					const struct wkl_wire_field *field, int64_t time)
{
	switch (field->number) {
	case WKL_PFT_PACKET_PROCESS_TREE:
		return wkl_pft_take_process_tree(pft, field->bytes, time);
	case WKL_PFT_PACKET_INTERNED:
		return take_symbols(pft, writer->symbol_table, field->bytes);
	case WKL_PFT_PACKET_SYSTEM_INFO:
		take_system_info(pft, field->bytes);
		return NULL;
	case WKL_PFT_PACKET_CLOCKS:
		take_clocks(pft, field->bytes);
		return NULL;
	case WKL_PFT_PACKET_FTRACE_STATS:
		take_ftrace_stats(pft, field->bytes);
		return NULL;
	case WKL_PFT_PACKET_TRACE_STATS:
		take_trace_stats(wkl_pft_latest_recording(pft), field->bytes);
		return NULL;
	case WKL_PFT_PACKET_SERVICE_EVENT:
		take_service_event(wkl_pft_latest_recording(pft), field->bytes);
		return NULL;
	// Bookkeeping, which nobody would miss.
	case WKL_PFT_PACKET_CONFIG:
	case WKL_PFT_PACKET_SYNC_MARKER:
	case WKL_PFT_PACKET_DEFAULTS:
	case WKL_PFT_PACKET_TRACK:
	case WKL_PFT_PACKET_CPU_INFO:
	case WKL_PFT_PACKET_EXTENSIONS:
	case WKL_PFT_PACKET_UUID:
	case WKL_PFT_PACKET_PROVENANCE:
		return NULL;
	default:
		return skip(pft, field->number);
	}
}

void wkl_pft_describe_clock(struct wkl_pft *pft)
{
	static const char *const names[] = { [WKL_PFT_FTRACE_BOOT] = "boot",
					     [WKL_PFT_FTRACE_GLOBAL] = "global",
					     [WKL_PFT_FTRACE_LOCAL] = "local",
					     [WKL_PFT_FTRACE_MONO_RAW] = "mono_raw" };
	struct wkl_trace_facts *facts = &pft->source.facts;

	if (pft->ftrace_clock == WKL_PFT_FTRACE_MONO_RAW && pft->raw_time && pft->boottime)
		pft->boot_offset = pft->boottime - pft->raw_time;
	// An export's times are those of whatever it was made from.
	if (pft->ftrace_clock < G_N_ELEMENTS(names) && !pft->is_export)
		facts->clock = g_strdup(names[pft->ftrace_clock]);

	int64_t offset = pft->realtime - pft->boottime + pft->boot_offset;

	facts->has_clock_offset = pft->boottime && ABS(offset) <= WKL_MAX_TIME &&
				  (pft->ftrace_clock == WKL_PFT_FTRACE_BOOT || pft->boot_offset);
	facts->clock_offset = facts->has_clock_offset ? offset : 0;
}

WKL_DEFINE_ORDER(compare_skipped, struct wkl_pft_skipped, WKL_FALLING(count) ?: WKL_RISING(field))

static char *list_skipped(struct wkl_pft *pft, uint64_t *total)
{
	GString *list = g_string_new(NULL);

	wkl_array_sort(&pft->skipped, compare_skipped);
	for (size_t i = 0; i < pft->skipped.count; i++) {
		struct wkl_pft_skipped kind = pft->skipped.items[i];

		*total += kind.count;
		if (i >= MAX_KINDS_NAMED)
			continue;
		g_string_append_printf(list, "%s%" PRIu64 " ", i ? ", " : "", kind.count);
		if (kind.field < G_N_ELEMENTS(packet_names) && packet_names[kind.field])
			g_string_append(list, packet_names[kind.field]);
		else
			g_string_append_printf(list, "of kind %" PRIu32, kind.field);
	}
	if (pft->skipped.count > MAX_KINDS_NAMED)
		g_string_append(list, " and others");
	return g_string_free(list, FALSE);
}

static char *advise(const struct wkl_pft *pft, const char *skipped)
{
	g_autoptr(GString) events = g_string_new(NULL);
	size_t count = 0;

	WKL_FOR_EACH (type, &pft->source.types)
		if ((*type)->role == WKL_ROLE_EVENT && count++ < MAX_EVENTS_NAMED)
			g_string_append_printf(events, "%s%s", count > 1 ? ", " : "the events ",
					       (*type)->name);
	if (count > MAX_EVENTS_NAMED)
		g_string_append(events, " and others");
	return g_strdup_printf(
		"it holds %s%s%s%s%s. Record again with the data source linux.ftrace, and "
		"\"sched/sched_switch\" and \"sched/sched_waking\" among its ftrace_events",
		count || *skipped ? "" : "no events at all", events->str,
		count && *skipped ? ", and " : "", *skipped ? "these packets: " : "", skipped);
}

static void diagnose_cut_types(const struct wkl_pft *pft)
{
	const char *first = NULL;
	uint64_t count = 0;

	for (size_t i = 0; i < pft->layouts.count; i++)
		if (pft->layouts.items[i].is_cut && !count++)
			first = pft->source.types.items[i]->name;
	WKL_DIAGNOSE(pft->source.diagnostics, FIELDS_SKIPPED, count, .amount = WKL_PFT_MAX_FIELDS,
		     .subject = first);
}

void wkl_pft_diagnose(struct wkl_pft *pft)
{
	GArray *diagnostics = pft->source.diagnostics;
	uint64_t total = 0;
	g_autofree char *skipped = list_skipped(pft, &total);

	WKL_DIAGNOSE(diagnostics, PACKETS_SKIPPED, total, .details = { skipped });
	WKL_DIAGNOSE(diagnostics, MACHINES_SKIPPED, pft->other_bundles,
		     .subject = pft->source.facts.host ?: "the first");
	diagnose_cut_types(pft);
	if (!pft->switch_type)
		pft->source.switch_advice = advise(pft, skipped);
}
