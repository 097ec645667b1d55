/* export --to perfetto: the hosts, the losses and the counters, and the order of the parts. */

#include "export/perfetto.h"

#include "export/perfetto_bundle.h"
#include "readers/perfetto/export_marks.h"
#include "report/choice.h"
#include "report/rates.h"
#include "trace/tracks.h"

#include <inttypes.h>

static void put_hosts(struct wkl_perfetto *perfetto, const struct wkl_hosts *hosts)
{
	for (unsigned host = 0; host < MAX(hosts->list.count, 1); host++) {
		Wkl__Pb__Packet packet = WKL__PB__PACKET__INIT;
		Wkl__Pb__SystemInfo info = WKL__PB__SYSTEM_INFO__INIT;

		info.tracing_service_version = WKL_EXPORT_RECORDER WKL_VERSION;
		if (wkl_hosts_are_several(hosts))
			info.machine_name =
				wkl_perfetto_string(perfetto, wkl_host_name(hosts, host));
		packet.system_info = &info;
		wkl_perfetto_put(perfetto, host, &packet);
	}
}

/* "CPU 2" or "Any CPU", with " of HOST" if there are several. A new string. */
static char *name_cpu(const struct wkl_hosts *hosts, unsigned host, int cpu)
{
	const struct wkl_text *name = wkl_host_name(hosts, host);
	g_autofree char *number = g_strdup_printf("CPU %d", wkl_host_cpu(hosts, cpu));

	return g_strconcat(cpu < 0 ? "Any CPU" : number, name ? " of " : "",
			   name ? name->bytes : NULL, NULL);
}

static struct wkl_error *put_losses(struct wkl_perfetto *perfetto, const struct wkl_source *source)
{
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map tracks = { 0 };
	struct wkl_window window = perfetto->run->window;
	uint32_t parent = 0;

	WKL_FOR_EACH (loss, &source->losses) {
		if (loss->end < window.from || loss->start > window.to)
			continue;

		uint64_t key = wkl_thread_key(loss->host, loss->cpu, loss->user_space);
		uint32_t track = wkl_map_get(&tracks, key);

		parent = parent ?: wkl_perfetto_track(perfetto, 0, false, "Lost events");
		if (!track) {
			g_autofree char *cpu = name_cpu(&source->hosts, loss->host, loss->cpu);

			track = wkl_perfetto_track(perfetto, parent, false, "%s%s", cpu,
						   loss->user_space ? ", user space" : "");
			WKL_TRY_ALLOC(wkl_map_put(&tracks, key, track));
		}

		const char *kind = wkl_loss_kind_name(loss->kind);
		g_autofree char *counted = g_strdup_printf("%s: %" PRId64, kind, loss->count);

		wkl_perfetto_put_slice(perfetto, track, loss->start, loss->end,
				       loss->count == WKL_UNKNOWN_COUNT ? kind : counted);
		if (!loss->user_space)
			wkl_bundle_put_loss(perfetto, loss);
	}
	return NULL;
}

struct counters {
	struct wkl_perfetto *perfetto;
	/** Perfetto's, by the number of ours. */
	WKL_ARRAY(uint32_t) tracks;
	uint32_t parent;
};

static void counters_clear(struct counters *counters)
{
	wkl_array_clear(&counters->tracks);
}

static uint32_t start_counter(struct counters *counters, const struct wkl_track_point *point)
{
	struct wkl_perfetto *perfetto = counters->perfetto;
	const struct wkl_track *track = point->track;
	const char *name = track->name->bytes;

	if (track->tid > 0 && point->has_thread && point->thread < perfetto->model->threads.count)
		return wkl_perfetto_track(perfetto,
					  wkl_perfetto_model_track(perfetto, point->thread), true,
					  "%s", name);
	if (track->pid > 0)
		return wkl_perfetto_track(
			perfetto,
			wkl_perfetto_process_track(perfetto, track->host, track->pid, point->time),
			true, "%s", name);

	g_autofree char *owner = track->tid > 0 ? g_strdup_printf("Thread %d", track->tid)
						: name_cpu(&perfetto->run->trace->source->hosts,
							   track->host, track->cpu);

	counters->parent = counters->parent ?: wkl_perfetto_track(perfetto, 0, false, "Counters");
	return wkl_perfetto_track(perfetto, counters->parent, true, "%s: %s", owner, name);
}

static struct wkl_error *put_point(void *context, G_GNUC_UNUSED const struct wkl_model *model,
				   const struct wkl_track_point *point)
{
	struct counters *counters = context;
	struct wkl_perfetto *perfetto = counters->perfetto;
	// In Perfetto, a value holds from its time on.
	int64_t from = point->start == WKL_NO_TIME ? point->time : point->start;

	if (!wkl_window_holds(perfetto->run->window, from, point->time) ||
	    (point->track->cpu < 0 && point->has_thread &&
	     !wkl_is_chosen(&perfetto->chosen, point->thread)))
		return NULL;
	WKL_TRY_ALLOC(wkl_array_extend(&counters->tracks, (size_t)point->track->number + 1));

	uint32_t *track = &counters->tracks.items[point->track->number];

	*track = *track ?: start_counter(counters, point);

	Wkl__Pb__TrackEvent event = wkl_perfetto_event(WKL__PB__TRACK_EVENT__TYPE__COUNTER, *track);

	event.has_value = true;
	event.value = point->value;
	wkl_perfetto_put_event(perfetto, from, &event);
	return g_steal_pointer(&perfetto->error);
}

static struct wkl_error *put_counters(struct wkl_perfetto *perfetto)
{
	struct wkl_run *run = perfetto->run;
	WKL_AUTO_CLEAR(counters) struct counters counters = { .perfetto = perfetto };
	WKL_AUTO(wkl_frequency_meter) struct wkl_frequency_meter *meter = NULL;

	WKL_TRY(wkl_run_settled_meter(run, run->trace, &meter));
	WKL_TRY(wkl_trace_read_metered_tracks(run->trace, meter, put_point, &counters));
	wkl_run_note_rates(run, meter, WKL_MHZ_BY_TIME);
	return NULL;
}

struct wkl_error *wkl_export_perfetto(struct wkl_exporter *exporter)
{
	struct wkl_run *run = exporter->run;
	const struct wkl_source *source = run->trace->source;
	WKL_AUTO_CLEAR(wkl_perfetto)
	struct wkl_perfetto perfetto = { .run = run, .output = exporter->output };
	bool has_counters = wkl_trace_may_have_tracks(run->trace);

	if (!source->cpus.count)
		return wkl_error_new("%s: its events do not say on which CPU they happened, which "
				     "Perfetto needs; record with 'perf record --sample-cpu'",
				     source->path);
	exporter->steps = 3 + run->selection.active + has_counters;
	put_hosts(&perfetto, &source->hosts);
	WKL_TRY(wkl_perfetto_write_graph(&perfetto, exporter->options));
	WKL_TRY(wkl_perfetto_write_answers(&perfetto, exporter));
	if (run->selection.active) {
		WKL_AUTO(wkl_model) struct wkl_model *model = NULL;

		WKL_TRY(wkl_export_find_threads(run->trace, &model));
		WKL_TRY(wkl_run_choose_threads(run, model, false, &perfetto.chosen));
	}
	WKL_TRY(wkl_perfetto_write_scheduling(&perfetto));
	WKL_TRY(put_losses(&perfetto, source));
	if (has_counters)
		WKL_TRY(put_counters(&perfetto));
	return wkl_perfetto_flush(&perfetto);
}
