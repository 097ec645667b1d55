/*
 * Some ways of printing a trace give lines that look like events and mean something else. Text does
 * not say how it was printed, so this judges by a few stretches of it.
 */
#include "readers/text/foreign.h"
#include "readers/text/trace.h"

#define STRETCHES 8
#define STRETCH_SIZE ((uint64_t)128 * 1024)
#define MAX_STRANGE_LINES 256

struct evidence {
	const struct wkl_grammar *switch_grammar;
	uint64_t events;
	/* Lines that are no events: since the first event, if there is one. */
	uint64_t strange;
	GString *strange_text;

	uint64_t steps_back;
	int64_t first, previous, least, most;

	uint64_t switches, switches_without_cpu, wrapped_switches;
	/* Switches by whether the line's only id is the thread that leaves. */
	uint64_t own_ids, other_ids;
	/* From that id to the thread that left last under it, and how often that changed. */
	struct wkl_map leavers;
	uint64_t leaver_changes;
};

static void evidence_clear(struct evidence *evidence)
{
	g_string_free(evidence->strange_text, true);
	wkl_map_clear(&evidence->leavers);
}

static void see_strange_line(struct evidence *evidence, const struct wkl_line *line)
{
	// Comments and the frames of call chains tell nothing.
	if (*line->start == '#' || *line->start == '\t' || evidence->strange++ >= MAX_STRANGE_LINES)
		return;

	g_autofree char *excerpt = wkl_text_excerpt(line);

	g_string_append_printf(evidence->strange_text, "%s\n", excerpt);
}

static void see_event(struct evidence *evidence, int64_t time)
{
	if (!evidence->events++) {
		evidence->strange = 0;
		g_string_truncate(evidence->strange_text, 0);
		evidence->first = evidence->least = evidence->previous = time;
	}
	evidence->steps_back += time < evidence->previous;
	evidence->previous = time;
	evidence->least = MIN(evidence->least, time);
	evidence->most = MAX(evidence->most, time);
}

static bool is_switch(const struct wkl_line *line)
{
	static const char name[] = "sched_switch";

	return line->name_end - line->name >= (ptrdiff_t)strlen(name) &&
	       wkl_after(line->name_end - strlen(name), name);
}

static struct wkl_error *see_leaver(struct evidence *evidence, const struct wkl_line *line,
				    uint32_t leaver)
{
	if (line->pid != WKL_NO_ID || line->tid <= 0)
		return NULL;

	uint32_t last = wkl_map_get(&evidence->leavers, line->tid);

	evidence->own_ids += leaver == (uint32_t)line->tid;
	evidence->other_ids += leaver != (uint32_t)line->tid;
	evidence->leaver_changes += last && last != leaver;
	WKL_TRY_ALLOC(wkl_map_put(&evidence->leavers, line->tid, leaver));
	return NULL;
}

static struct wkl_error *see_stretch(struct evidence *evidence, struct wkl_scanner *scanner)
{
	enum {
		PREV_PID_SLOT = 1
	};
	bool after_partial_switch = false;

	for (const struct wkl_line *line; (line = wkl_scanner_next(scanner));) {
		evidence->wrapped_switches += after_partial_switch && !line->is_event;
		after_partial_switch = false;
		if (!line->is_event)
			see_strange_line(evidence, line);
		if (!line->is_event || line->time == WKL_NO_TIME)
			continue;
		see_event(evidence, line->time);
		if (!is_switch(line))
			continue;

		uint64_t slots[WKL_MAX_SLOTS];
		struct wkl_match match = { .start = line->payload,
					   .end = line->end,
					   .slots = slots };

		evidence->switches++;
		evidence->switches_without_cpu += line->cpu == WKL_NO_ID;
		if (wkl_grammar_match(evidence->switch_grammar, &match))
			WKL_TRY(see_leaver(evidence, line, slots[PREV_PID_SLOT]));
		else
			after_partial_switch = true;
	}
	return NULL;
}

/* perf prints in time order, so times that keep falling, and by much, are differences. */
static bool has_delta_times(const struct evidence *evidence)
{
	return evidence->steps_back > evidence->events / 8 + (evidence->first ? 1 : 0) &&
	       evidence->least < evidence->most / 2;
}

/* Under a PID namespace no id is the payload's, but each still stands for one thread. */
static bool has_process_ids(const struct evidence *evidence)
{
	return (evidence->own_ids && evidence->other_ids > 1) ||
	       evidence->leaver_changes > MAX(evidence->other_ids / 4, 1);
}

static const char *find_perf_fault(const struct evidence *evidence)
{
	if (has_delta_times(evidence))
		return "its times are the differences that 'perf script --deltatime' prints; print "
		       "it again without that option";
	// perf records every tracepoint with its CPU.
	if (evidence->switches_without_cpu > evidence->switches / 2)
		return "it is perf script text without the CPU column" WKL_PRINT_ALL_COLUMNS;
	if (has_process_ids(evidence))
		return "it is perf script text with the pid column but not the tid column, so the "
		       "threads of a process cannot be told apart" WKL_PRINT_ALL_COLUMNS;
	return NULL;
}

static const char *find_fault(const struct evidence *evidence, enum wkl_dialect dialect)
{
	const GString *strange = evidence->strange_text;
	const char *fault = NULL;

	if (evidence->wrapped_switches > evidence->switches / 4 + 1 ||
	    (evidence->switches && evidence->wrapped_switches == evidence->switches))
		return WKL_WRAPPED_LINES;
	// A thread's name can make a few such lines pass for events.
	if (evidence->strange > evidence->events / 8)
		fault = wkl_name_foreign(
			strange->str, strange->len,
			evidence->events ? MIN(evidence->strange, MAX_STRANGE_LINES) / 2 + 2 : 1);
	return fault || dialect != WKL_DIALECT_PERF ? fault : find_perf_fault(evidence);
}

struct wkl_error *wkl_text_check_printing(const struct wkl_text_trace *trace)
{
	WKL_AUTO_CLEAR(wkl_event_buffer) struct wkl_event_buffer buffer = { 0 };
	WKL_AUTO_CLEAR(evidence)
	struct evidence evidence = {
		.switch_grammar = wkl_grammars_find(trace->grammars, "sched_switch"),
		.strange_text = g_string_new(NULL),
	};
	uint64_t size = trace->file.size;

	for (uint64_t offset = 0; offset < size; offset += MAX(STRETCH_SIZE, size / STRETCHES)) {
		struct wkl_scanner scanner;

		WKL_TRY(wkl_text_scan(trace, offset, MIN(STRETCH_SIZE, size - offset), &buffer,
				      &scanner));
		WKL_TRY(see_stretch(&evidence, &scanner));
	}

	const char *fault = find_fault(&evidence, trace->dialect);

	return fault ? wkl_error_new("%s", fault) : NULL;
}

void wkl_text_check_switches(struct wkl_source *source)
{
	WKL_FOR_EACH (type, &source->types) {
		if (source->missing_formats || source->damage ||
		    strcmp(wkl_event_type_short_name(*type), "sched_switch") != 0 ||
		    wkl_event_type_field(*type, "next_pid"))
			continue;
		source->missing_formats = true;
		if ((*type)->fields.count)
			WKL_DIAGNOSE(source->diagnostics, SWITCHES_UNREADABLE, 1);
		else
			WKL_DIAGNOSE(source->diagnostics, SWITCHES_EMPTY, 1);
	}
}
