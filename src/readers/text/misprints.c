/*
 * Some ways of printing a trace give lines that look like events and mean something else. Text does
 * not say how it was printed, so this judges by a few stretches of it.
 */
#include "readers/heuristics.h"
#include "readers/text/foreign.h"
#include "readers/text/trace.h"

#define STRETCHES 8
#define STRETCH_SIZE ((uint64_t)128 * 1024)
#define MAX_STRANGE_LINES 256

struct evidence {
	const struct wkl_grammar *switch_grammar;
	struct wkl_printing seen;
	GString *strange_text;
	int64_t previous;
	/* From a line's only id to the thread that left a CPU last under it. */
	struct wkl_map leavers;
};

static void evidence_clear(struct evidence *evidence)
{
	g_string_free(evidence->strange_text, true);
	wkl_map_clear(&evidence->leavers);
}

static void see_strange_line(struct evidence *evidence, const struct wkl_line *line)
{
	// Comments and the frames of call chains tell nothing.
	if (*line->start == '#' || *line->start == '\t' ||
	    evidence->seen.strange++ >= MAX_STRANGE_LINES)
		return;

	g_autofree char *excerpt = wkl_text_excerpt(line);

	g_string_append_printf(evidence->strange_text, "%s\n", excerpt);
}

static void see_event(struct evidence *evidence, int64_t time)
{
	if (!evidence->seen.events++) {
		evidence->seen.strange = 0;
		g_string_truncate(evidence->strange_text, 0);
		evidence->seen.first = evidence->seen.least = evidence->previous = time;
	}
	evidence->seen.steps_back += time < evidence->previous;
	evidence->previous = time;
	evidence->seen.least = MIN(evidence->seen.least, time);
	evidence->seen.most = MAX(evidence->seen.most, time);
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

	evidence->seen.own_ids += leaver == (uint32_t)line->tid;
	evidence->seen.other_ids += leaver != (uint32_t)line->tid;
	evidence->seen.leaver_changes += last && last != leaver;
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
		evidence->seen.wrapped_switches += after_partial_switch && !line->is_event;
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

		evidence->seen.switches++;
		evidence->seen.switches_without_cpu += line->cpu == WKL_NO_ID;
		if (wkl_grammar_match(evidence->switch_grammar, &match))
			WKL_TRY(see_leaver(evidence, line, slots[PREV_PID_SLOT]));
		else
			after_partial_switch = true;
	}
	return NULL;
}

static const char *find_perf_fault(const struct wkl_printing *seen)
{
	if (wkl_guess_delta_times(seen))
		return "its times are the differences that 'perf script --deltatime' prints; print "
		       "it again without that option";
	if (wkl_guess_no_cpu_column(seen))
		return "it is perf script text without the CPU column" WKL_PRINT_ALL_COLUMNS;
	if (wkl_guess_no_tid_column(seen))
		return "it is perf script text with the pid column but not the tid column, so the "
		       "threads of a process cannot be told apart" WKL_PRINT_ALL_COLUMNS;
	return NULL;
}

static const char *find_fault(const struct evidence *evidence, enum wkl_dialect dialect)
{
	const struct wkl_printing *seen = &evidence->seen;
	const GString *strange = evidence->strange_text;
	const char *fault = NULL;

	if (wkl_guess_wrapped_lines(seen))
		return WKL_WRAPPED_LINES;
	if (wkl_guess_other_tool(seen))
		fault = wkl_name_foreign(
			strange->str, strange->len,
			seen->events ? MIN(seen->strange, MAX_STRANGE_LINES) / 2 + 2 : 1);
	return fault || dialect != WKL_DIALECT_PERF ? fault : find_perf_fault(seen);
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
