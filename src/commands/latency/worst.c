#include "base/number.h"
#include "commands/latency/latency.h"
#include "kernel/holes.h"
#include "report/holder_words.h"
#include "report/ranking.h"

#define SCREENFUL 30

static size_t count_wanted(const struct wkl_latency_options *options)
{
	return options->worst > 0 ? (size_t)options->worst : SIZE_MAX;
}

size_t wkl_latency_worst_limit(const struct wkl_latency *latency)
{
	const struct wkl_latency_options *options = latency->options;
	size_t wanted = count_wanted(options);

	return MIN(wanted, wkl_top_rows(options->top, options->worst > 0 ? wanted : SCREENFUL,
					latency->run->sink));
}

enum column {
	HOST,
	PID,
	TID,
	COMM,
	PRIORITY,
	DELAY,
	READY,
	IN,
	AFTER,
	CPU,
	HOLDER_TID,
	HOLDER_COMM,
	HOLDER_PRIORITY,
	HELD,
	OTHER_IDLE,
	CAUSE,
	HELD_CPU,
	COLUMN_COUNT
};

static const struct wkl_column columns[COLUMN_COUNT] = {
	WKL_HOST_COLUMN,
	{ "pid", NULL, WKL_COLUMN_INTEGER },
	{ "tid", "TID", WKL_COLUMN_INTEGER },
	{ "comm", "Comm", WKL_COLUMN_TEXT, .left_aligned = true },
	{ "priority", "Prio", WKL_COLUMN_INTEGER },
	{ "delay_ns", "Delay", WKL_COLUMN_DURATION },
	{ "ready_ns", "Ready at", WKL_COLUMN_TIME },
	{ "in_ns", NULL, WKL_COLUMN_TIME },
	{ "after", "After", WKL_COLUMN_TEXT, .left_aligned = true },
	{ "cpu", "CPU", WKL_COLUMN_INTEGER },
	{ "held_by_tid", "TID", WKL_COLUMN_INTEGER, .heading = "Held longest by" },
	{ "held_by_comm", "Comm", WKL_COLUMN_TEXT, .left_aligned = true },
	{ "held_by_priority", "Prio", WKL_COLUMN_INTEGER },
	{ "held_ns", "For", WKL_COLUMN_DURATION },
	{ "other_cpu_idle", "Other idle", WKL_COLUMN_BOOLEAN, .heading = "" },
	{ "note", "Note", WKL_COLUMN_TEXT, .left_aligned = true },
	{ "held_cpu", NULL, WKL_COLUMN_INTEGER },
};

static int64_t priority_cell(int16_t priority)
{
	return priority == WKL_NO_PRIORITY ? WKL_ABSENT : priority;
}

/* A new string, or NULL if it had one queue. */
static char *queue_words(const struct wkl_latency *latency, const struct wkl_long_delay *delay)
{
	WKL_AUTO_CLEAR(wkl_holds) struct wkl_holds queues = { 0 };

	WKL_FOR_EACH (part, &delay->parts)
		if (!wkl_holds_add(&queues, (struct wkl_hold){ .time = part->end - part->start,
							       .cpu = part->cpu }))
			return NULL;
	return queues.list.count ? wkl_queue_words(&queues, &latency->run->trace->source->hosts)
				 : NULL;
}

static const struct wkl_text *note_on(const struct wkl_latency *latency,
				      const struct wkl_long_delay *delay)
{
	const char *idle = wkl_idle_hold_words(delay->hold.kind);
	const char *likely = delay->hold.inferred ? " likely" : "";
	bool elsewhere =
		delay->hold.time && (delay->hold.cpu != delay->wait.cpu || delay->hold.inferred);
	struct wkl_sink *sink = latency->run->sink;
	g_autofree char *queues = queue_words(latency, delay);

	if (!queues && !elsewhere)
		return idle ? wkl_sink_printf(sink, "the CPU was %s", idle) : NULL;

	int cpu = wkl_host_cpu(&latency->run->trace->source->hosts, delay->hold.cpu);
	g_autoptr(GString) note = g_string_new(NULL);

	if (queues)
		g_string_printf(note, "it%s queued on %s", likely, queues);
	else
		g_string_printf(note, "it%s queued on CPU %d", likely, cpu);
	if (idle)
		g_string_append_printf(note, "; CPU %d was %s", cpu, idle);
	return wkl_sink_text(sink, note->str);
}

/* To say no takes a view of every CPU throughout. */
static int64_t other_idle_cell(const struct wkl_latency *latency, const struct wkl_holes *holes,
			       const struct wkl_long_delay *delay)
{
	uint8_t host = latency->model->threads.items[delay->wait.thread].host;

	if (wkl_trace_host_facts(latency->run->trace, host).per_task)
		return WKL_ABSENT;
	if (delay->idle_meanwhile)
		return true;
	return wkl_holes_first(holes, WKL_ANY_CPU, delay->wait.start, delay->wait.end) == WKL_NEVER
		       ? false
		       : WKL_ABSENT;
}

static void write_delay(const struct wkl_latency *latency, const struct wkl_holes *holes,
			const struct wkl_long_delay *delay)
{
	struct wkl_sink *sink = latency->run->sink;
	const struct wkl_thread *thread = &latency->model->threads.items[delay->wait.thread];
	const struct wkl_thread *holder = &latency->model->threads.items[delay->hold.thread];
	const struct wkl_hosts *hosts = &latency->run->trace->source->hosts;
	bool held = delay->hold.kind == WKL_HOLD_THREAD;
	union wkl_cell *row = wkl_sink_row(sink);

	row[HOST].text = thread->host_name;
	row[PID].integer = wkl_id_cell(thread->pid);
	row[TID].integer = delay->tid;
	row[COMM].text = thread->name;
	row[PRIORITY].integer = priority_cell(delay->priority);
	row[DELAY].integer = wkl_delay_length(delay);
	row[READY].integer = delay->wait.start;
	row[IN].integer = delay->wait.end;
	row[AFTER].text =
		wkl_sink_text(sink, delay->wait.after_preemption ? "preemption" : "wakeup");
	row[CPU].integer = wkl_id_cell(wkl_host_cpu(hosts, delay->wait.cpu));
	row[HOLDER_TID].integer = held ? holder->tid : WKL_ABSENT;
	row[HOLDER_COMM].text = held && delay->hold.name != WKL_NO_TEXT
					? latency->model->texts.all.items[delay->hold.name]
					: NULL;
	row[HOLDER_PRIORITY].integer = held ? priority_cell(delay->hold.priority) : WKL_ABSENT;
	row[HELD].integer = held ? delay->hold.time : WKL_ABSENT;
	row[OTHER_IDLE].integer = other_idle_cell(latency, holes, delay);
	row[CAUSE].text = note_on(latency, delay);
	row[HELD_CPU].integer = delay->hold.kind == WKL_HOLD_UNKNOWN
					? WKL_ABSENT
					: wkl_host_cpu(hosts, delay->hold.cpu);
}

/* A thread that starves until the trace ends has no delay, yet it is the worst sufferer. */
static void note_longer_wait(const struct wkl_latency *latency)
{
	const struct wkl_worst *worst = &latency->accounts.worst;
	const struct wkl_thread *thread = &latency->model->threads.items[worst->cut.thread];

	if (worst->cut.length > (worst->delays.count ? wkl_delay_length(&worst->delays.items[0])
						     : MAX(latency->options->over, 0)))
		wkl_run_note(
			latency->run,
			"%s (%s%s%d) waited at least %s for a CPU from %s; that is not listed, "
			"since the wait's start or end is not seen or is outside the time limit",
			thread->name ? thread->name->bytes : "a thread",
			thread->host_name ? thread->host_name->bytes : "",
			thread->host_name ? "/" : "", thread->tid,
			wkl_duration_words(worst->cut.length).text,
			wkl_time_words(worst->cut.start).text);
}

struct wkl_error *wkl_latency_write_worst(struct wkl_latency *latency)
{
	struct wkl_worst *worst = &latency->accounts.worst;
	struct wkl_sink *sink = latency->run->sink;
	size_t listed = MIN(worst->offered, count_wanted(latency->options));
	WKL_AUTO_CLEAR(wkl_holes) struct wkl_holes holes = { 0 };

	WKL_TRY_ALLOC(wkl_holes_init(&holes, latency->run->trace->source));
	WKL_TRY(WKL_SINK_BEGIN(sink, "worst", columns));
	WKL_FOR_EACH (delay, &worst->delays)
		write_delay(latency, &holes, delay);
	WKL_TRY(wkl_sink_end(sink));
	note_longer_wait(latency);
	if (worst->delays.count < listed) {
		wkl_sink_blank_line(sink);
		wkl_sink_say(sink, "These are the %zu longest of %zu; --top 0 shows all.",
			     worst->delays.count, listed);
	}
	return NULL;
}
