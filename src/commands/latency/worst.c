#include "base/number.h"
#include "commands/latency/latency.h"
#include "kernel/holes.h"
#include "report/holder_words.h"
#include "report/ranking.h"
#include "report/thread_words.h"

#include <sched.h>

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
	PRIORITY_WORDS,
	DELAY,
	READY,
	IN,
	AFTER,
	CPU,
	HOLDER_TID,
	HOLDER_COMM,
	HOLDER_PRIORITY,
	HOLDER_PRIORITY_WORDS,
	HELD,
	OTHER_IDLE,
	NOTE,
	HELD_CPU,
	CAUSE,
	ON,
	EVIDENCE,
	COLUMN_COUNT
};

static const struct wkl_column columns[COLUMN_COUNT] = {
	WKL_HOST_COLUMN,
	{ "pid", NULL, WKL_COLUMN_INTEGER },
	{ "tid", "TID", WKL_COLUMN_INTEGER },
	{ "comm", "Comm", WKL_COLUMN_TEXT, .left_aligned = true },
	{ "priority", NULL, WKL_COLUMN_INTEGER },
	{ NULL, "Priority", WKL_COLUMN_TEXT, .left_aligned = true, .expendable = 2 },
	{ "delay_ns", "Delay", WKL_COLUMN_DURATION },
	{ "ready_ns", "Ready at", WKL_COLUMN_TIME },
	{ "in_ns", NULL, WKL_COLUMN_TIME },
	{ "after", "After", WKL_COLUMN_TEXT, .left_aligned = true, .expendable = 4 },
	{ "cpu", "CPU", WKL_COLUMN_INTEGER },
	{ "held_by_tid", "TID", WKL_COLUMN_INTEGER, .heading = "Held longest by" },
	{ "held_by_comm", "Comm", WKL_COLUMN_TEXT, .left_aligned = true },
	{ "held_by_priority", NULL, WKL_COLUMN_INTEGER },
	{ NULL, "Priority", WKL_COLUMN_TEXT, .left_aligned = true, .expendable = 2 },
	{ "held_ns", "For", WKL_COLUMN_DURATION },
	{ "other_cpu_idle", "Other idle", WKL_COLUMN_BOOLEAN, .heading = "", .expendable = 3 },
	{ "note", "Note", WKL_COLUMN_TEXT, .left_aligned = true },
	{ "held_cpu", NULL, WKL_COLUMN_INTEGER },
	{ "cause", NULL, WKL_COLUMN_TEXT },
	{ "on", NULL, WKL_COLUMN_TEXT },
	{ "evidence", NULL, WKL_COLUMN_TEXT },
};

/* Two cells: the kernel's number for programs, and words for people. */
static void fill_priority(const struct wkl_latency *latency, union wkl_cell *cells, uint32_t thread,
			  int priority)
{
	cells[0].integer = priority == WKL_NO_PRIORITY ? WKL_ABSENT : priority;
	cells[1].text = NULL;
	if (priority == WKL_NO_PRIORITY || !latency->run->sink->for_people)
		return;

	const struct wkl_snapshot_thread *listed = wkl_snapshot_thread(
		wkl_latency_snapshot(latency, thread), latency->model->threads.items[thread].tid);

	cells[1].text = wkl_sink_text(
		latency->run->sink,
		wkl_policy_words(listed ? listed->policy : SCHED_OTHER, priority).text);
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
			const struct wkl_long_delay *delay, const struct wkl_throttling *throttling)
{
	struct wkl_sink *sink = latency->run->sink;
	const struct wkl_thread *thread = &latency->model->threads.items[delay->wait.thread];
	const struct wkl_thread *holder = &latency->model->threads.items[delay->hold.thread];
	const struct wkl_hosts *hosts = &latency->run->trace->source->hosts;
	// Whoever runs while a thread is throttled is not in its way.
	bool held = delay->hold.kind == WKL_HOLD_THREAD && !throttling->words;
	union wkl_cell *row = wkl_sink_row(sink);

	row[HOST].text = thread->host_name;
	row[PID].integer = wkl_id_cell(thread->pid);
	row[TID].integer = delay->tid;
	row[COMM].text = thread->name;
	fill_priority(latency, row + PRIORITY, delay->wait.thread, delay->priority);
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
	fill_priority(latency, row + HOLDER_PRIORITY, delay->hold.thread,
		      held ? delay->hold.priority : WKL_NO_PRIORITY);
	row[HELD].integer = held ? delay->hold.time : WKL_ABSENT;
	row[OTHER_IDLE].integer = other_idle_cell(latency, holes, delay);
	row[NOTE].text = throttling->words ?: note_on(latency, delay);
	row[CAUSE].text = wkl_sink_text(sink, throttling->words ? "quota" : "cpu");
	row[ON].text = held ? holder->cgroup : throttling->on;
	row[EVIDENCE].text =
		wkl_sink_text(sink, throttling->words && !throttling->seen ? "inferred" : "seen");
	row[HELD_CPU].integer = delay->hold.kind == WKL_HOLD_UNKNOWN || throttling->words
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

static bool is_unusual(int priority)
{
	return priority != WKL_NO_PRIORITY && priority != WKL_DEFAULT_PRIORITY;
}

static bool has_priorities(const struct wkl_worst *worst)
{
	WKL_FOR_EACH (delay, &worst->delays)
		if (is_unusual(delay->priority) ||
		    (delay->hold.kind == WKL_HOLD_THREAD && is_unusual(delay->hold.priority)))
			return true;
	return false;
}

struct wkl_error *wkl_latency_write_worst(struct wkl_latency *latency)
{
	struct wkl_worst *worst = &latency->accounts.worst;
	struct wkl_sink *sink = latency->run->sink;
	struct wkl_column shown[COLUMN_COUNT];
	size_t listed = MIN(worst->offered, count_wanted(latency->options));
	WKL_AUTO_CLEAR(wkl_holes) struct wkl_holes holes = { 0 };
	g_autofree struct wkl_throttling *checks =
		wkl_try_new(struct wkl_throttling, worst->delays.count + 1);

	WKL_TRY_ALLOC(checks && wkl_holes_init(&holes, latency->run->trace->source));
	WKL_TRY(wkl_latency_find_throttling(latency, checks));
	memcpy(shown, columns, sizeof(shown));
	if (has_priorities(worst))
		shown[PRIORITY_WORDS].expendable = shown[HOLDER_PRIORITY_WORDS].expendable = 0;
	WKL_TRY(WKL_SINK_BEGIN(sink, "worst", shown));
	WKL_FOR_EACH (delay, &worst->delays)
		write_delay(latency, &holes, delay, &checks[delay - worst->delays.items]);
	WKL_TRY(wkl_sink_end(sink));
	note_longer_wait(latency);
	if (worst->delays.count < listed) {
		wkl_sink_blank_line(sink);
		wkl_say_left_out(sink, listed - worst->delays.count, "shorter delay");
	}
	return NULL;
}
