/* Workers survey parts of the file, each alone; their findings are then added in file order. */
#include "readers/coverage.h"
#include "readers/heuristics.h"
#include "readers/text/trace.h"

#include <inttypes.h>

#define BLOCK_SIZE ((uint64_t)192 * 1024)
#define BLOCKS_PER_PART 16
/* Bounds the memory that findings take before they are added. */
#define PARTS_PER_ROUND 256
#define SMALL_WINDOW 2048
#define LARGE_WINDOW (BLOCK_SIZE - 1)

/* Some of one CPU's sequence: events with no gap between them, or a gap. */
struct stretch {
	struct wkl_cpu_extent extent;
	int64_t lost;
	int32_t cpu;
};

struct strange_lines {
	uint64_t count, first_number;
	char *first;
};

struct part {
	struct wkl_error *error;
	uint64_t line_count;
	struct wkl_text_types types;
	WKL_ARRAY(struct stretch) stretches;
	/* By CPU + 1: 1 + the place of the stretch that its next event would extend, or 0. */
	WKL_ARRAY(uint32_t) open_stretches;
	struct wkl_thread_names names;
	/* From a tid to 1 + the place of its latest name. */
	struct wkl_map named;
	/* Before the part's first event, and after it. */
	struct strange_lines strange[2];
	bool in_ticks, ends_in_strange_line, has_mock_flags;
};

struct indexer {
	struct wkl_text_trace *trace;
	struct part *parts;
	size_t first_part;

	/* By CPU + 1. */
	WKL_ARRAY(struct wkl_coverage) cpus;
	struct wkl_map named;
	struct strange_lines strange;
	uint64_t line_count;
	bool has_events, in_ticks, is_cut;
};

/* Moves @p offset on to the start of an event, or failing that of a line, if one is near. */
static struct wkl_error *find_cut(const struct wkl_text_trace *trace,
				  struct wkl_event_buffer *buffer, uint64_t *offset)
{
	const char *last_line = NULL;
	struct wkl_scanner scanner;

	for (size_t window = SMALL_WINDOW;; window = LARGE_WINDOW) {
		size_t size = MIN(window, trace->file.size - *offset), events = 0;

		WKL_TRY(wkl_text_scan(trace, *offset, size, buffer, &scanner));
		for (const struct wkl_line *line; (line = wkl_scanner_next(&scanner));) {
			last_line = scanner.item_start;
			// The first event's name may start before the window.
			if (line->is_event && ++events == 2) {
				*offset += scanner.item_start - scanner.start;
				return NULL;
			}
		}
		if (*offset + size == trace->file.size) {
			*offset += size;
			return NULL;
		}
		if (window == LARGE_WINDOW) {
			// Inside one line, leave enough of it before the cut to be too long.
			*offset += last_line ? last_line - scanner.start : WKL_MAX_LINE_SIZE + 1;
			return NULL;
		}
	}
}

static struct wkl_error *add_gap(struct part *part, uint64_t cpu, int64_t lost)
{
	if (cpu + 1 < part->open_stretches.count)
		part->open_stretches.items[cpu + 1] = 0;
	WKL_TRY_ALLOC(wkl_array_append(&part->stretches,
				       (struct stretch){ .lost = lost, .cpu = (int32_t)cpu }));
	return NULL;
}

/*
 * "CPU:2 [LOST 57 EVENTS]", "CPU:2 [57 EVENTS DROPPED]", either with no count, or
 * "##### CPU 2 buffer started ####".
 */
static bool read_loss_mark(const char *text, uint64_t *cpu, uint64_t *count)
{
	const char *rest = wkl_after(text, "##### CPU ");

	*count = 0;
	if (rest)
		return (rest = wkl_number_at(rest, cpu)) && wkl_after(rest, " buffer started");
	if (!(rest = wkl_after(text, "CPU:")) || !(rest = wkl_number_at(rest, cpu)) ||
	    !(rest = wkl_after(rest, " [")))
		return false;
	rest = wkl_after(rest, "LOST ") ?: rest;
	rest = wkl_skip_spaces(wkl_number_at(rest, count) ?: rest);
	return wkl_after(rest, "EVENTS");
}

static struct wkl_error *survey_other_line(struct part *part, const struct wkl_line *line,
					   uint64_t number)
{
	const char *text = wkl_skip_spaces(line->start);
	// trace-cmd names the instance first.
	const char *mark = memmem(line->start, MIN(line->end - line->start, 256), "CPU:", 4);
	struct strange_lines *strange = &part->strange[part->types.list.count > 0];
	uint64_t cpu = 0, count = 0;

	if (read_loss_mark(mark ?: text, &cpu, &count) && cpu < WKL_MAX_CPUS)
		return add_gap(part, cpu, MIN(count, INT64_MAX));
	if (*text == '#' || wkl_after(text, "cpus=") || wkl_after(text, "PERF_RECORD_FINISHED_"))
		return NULL;
	if (!strange->count++) {
		strange->first_number = number;
		strange->first = wkl_text_excerpt(line);
	}
	part->ends_in_strange_line = true;
	return NULL;
}

/*
 * ftrace prints the last name that it knew on all of a thread's lines. perf prints the name of
 * the moment, so its changes are kept, with their times.
 */
WKL_HOT struct wkl_error *survey_comm(struct part *part, const struct wkl_line *line,
				      enum wkl_dialect dialect)
{
	uint32_t place = wkl_map_get(&part->named, line->tid);

	if ((place && dialect == WKL_DIALECT_FTRACE) || line->tid <= 0)
		return NULL;

	struct wkl_bytes comm = wkl_line_comm(line);
	const char *known = place ? part->names.list.items[place - 1].comm : "";

	comm.size = MIN(comm.size, G_SIZEOF_MEMBER(struct wkl_thread_name, comm) - 1);
	if (!comm.size || (place && !memcmp(known, comm.start, comm.size) && !known[comm.size]))
		return NULL;
	WKL_TRY_ALLOC(wkl_thread_names_add(&part->names, line->time, line->tid,
					   (const char *)comm.start, comm.size) &&
		      wkl_map_put(&part->named, line->tid, part->names.list.count));
	return NULL;
}

WKL_HOT struct wkl_error *survey_extent(struct part *part, const struct wkl_line *line)
{
	WKL_TRY_ALLOC(wkl_array_extend(&part->open_stretches, line->cpu + 2));

	uint32_t *open = &part->open_stretches.items[line->cpu + 1];

	if (G_UNLIKELY(!*open)) {
		struct stretch stretch = { .extent = { true, INT64_MAX, INT64_MIN },
					   .cpu = line->cpu };

		WKL_TRY_ALLOC(wkl_array_append(&part->stretches, stretch));
		*open = part->stretches.count;
	}

	struct wkl_cpu_extent *extent = &part->stretches.items[*open - 1].extent;

	if (G_UNLIKELY(line->time < extent->first))
		*extent = (struct wkl_cpu_extent){ true, line->time, extent->last, line->pid,
						   line->tid };
	extent->last = MAX(extent->last, line->time);
	return NULL;
}

WKL_HOT struct wkl_error *survey_event(const struct wkl_text_trace *trace, struct part *part,
				       const struct wkl_line *line)
{
	const struct wkl_text_type *type = wkl_text_types_find(&part->types, line->key);
	uint64_t lost;

	if (!type)
		part->has_mock_flags |=
			wkl_after(line->name, "sched_switch:") &&
			wkl_guess_filler_flags(line->start, line->name - line->start);
	if (!type || !type->settled)
		WKL_TRY(wkl_text_types_learn(&part->types, trace->grammars, line));
	part->in_ticks |= line->in_ticks;
	part->ends_in_strange_line = false;
	if (G_UNLIKELY(line->time == WKL_NO_TIME))
		return NULL;
	if (trace->dialect == WKL_DIALECT_PERF && wkl_after(line->name, "PERF_RECORD_LOST ") &&
	    wkl_after(line->payload, "lost ") &&
	    wkl_number_at(line->payload + strlen("lost "), &lost))
		WKL_TRY(add_gap(part, line->cpu, MIN(lost, INT64_MAX)));
	WKL_TRY(survey_comm(part, line, trace->dialect));
	return survey_extent(part, line);
}

static struct wkl_error *survey_block(struct wkl_text_trace *trace, size_t number, uint64_t start,
				      uint64_t end, struct wkl_event_buffer *buffer,
				      struct part *part)
{
	int64_t earliest = WKL_MAX_TIME;
	struct wkl_scanner scanner;

	trace->blocks.items[number] =
		(struct wkl_text_block){ start, part->line_count, end - start };
	WKL_TRY(wkl_text_scan(trace, start, end - start, buffer, &scanner));
	for (const struct wkl_line *line; (line = wkl_scanner_next(&scanner));) {
		if (G_LIKELY(line->is_event)) {
			earliest = MIN(earliest, line->time);
			WKL_TRY(survey_event(trace, part, line));
		} else {
			WKL_TRY(survey_other_line(part, line,
						  part->line_count + scanner.line_number));
		}
	}
	// A block may end inside a line that is too long, and the file need not end with a newline.
	bool open_line = start < end && scanner.end[-1] != '\n';

	part->line_count += scanner.line_number - open_line;
	if (start < end)
		part->ends_in_strange_line &= open_line && end == trace->file.size;
	trace->source.block_times.items[number + 1] = earliest;
	return NULL;
}

static size_t count_keys(const struct wkl_line *line)
{
	size_t count = 0;

	for (const char *at = line->payload; at < line->end; at++)
		count += *at == '=';
	return count;
}

/* Whether the last event has no newline, and fewer keys than any other of its type nearby. */
static struct wkl_error *ends_in_cut_event(const struct wkl_text_trace *trace, bool *cut)
{
	WKL_AUTO_CLEAR(wkl_event_buffer) struct wkl_event_buffer buffer = { 0 };
	// From a type's key to 1 + the fewest keys.
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map fewest = { 0 };
	size_t size = MIN(trace->file.size, WKL_MAX_LINE_SIZE);
	struct wkl_scanner scanner;

	WKL_TRY(wkl_text_scan(trace, trace->file.size - size, size, &buffer, &scanner));
	if (!size || scanner.end[-1] == '\n')
		return NULL;
	for (const struct wkl_line *line; (line = wkl_scanner_next(&scanner));) {
		*cut = false;
		if (!line->is_event)
			continue;

		uint32_t known = wkl_map_get(&fewest, line->key), keys = 1 + count_keys(line);

		*cut = keys < known;
		if (!known || *cut)
			WKL_TRY_ALLOC(wkl_map_put(&fewest, line->key, keys));
	}
	return NULL;
}

static struct wkl_error *survey_blocks(struct wkl_text_trace *trace, size_t first,
				       struct wkl_event_buffer *buffer, struct part *part)
{
	uint64_t start = first * BLOCK_SIZE;

	if (first)
		WKL_TRY(find_cut(trace, buffer, &start));
	for (size_t i = first; i < MIN(first + BLOCKS_PER_PART, trace->blocks.count); i++) {
		uint64_t end = MIN((i + 1) * BLOCK_SIZE, trace->file.size);

		WKL_TRY(find_cut(trace, buffer, &end));
		if (end < start)
			return wkl_error_new("the file changed while it was read");
		WKL_TRY(survey_block(trace, i, start, end, buffer, part));
		start = end;
	}
	return NULL;
}

static void survey_part(void *context, size_t index)
{
	const struct indexer *indexer = context;
	struct wkl_event_buffer buffer = { 0 };
	// Not in place, where it would share a cache line with another thread's part.
	struct part part = { 0 };

	part.error = survey_blocks(indexer->trace, (indexer->first_part + index) * BLOCKS_PER_PART,
				   &buffer, &part);
	wkl_array_clear(&part.open_stretches);
	wkl_map_clear(&part.named);
	wkl_array_clear(&buffer.bytes);
	indexer->parts[index] = part;
}

static void part_clear(struct part *part)
{
	wkl_error_free(part->error);
	wkl_text_types_clear(&part->types);
	wkl_array_clear(&part->stretches);
	wkl_thread_names_clear(&part->names);
	g_free(part->strange[0].first);
	g_free(part->strange[1].first);
}

static struct wkl_error *add_stretch(struct indexer *indexer, const struct stretch *stretch)
{
	struct wkl_text_trace *trace = indexer->trace;

	while (indexer->cpus.count < (size_t)stretch->cpu + 2)
		WKL_TRY_ALLOC(wkl_array_append(&indexer->cpus,
					       WKL_COVERAGE_OF((int32_t)indexer->cpus.count - 1)));

	struct wkl_coverage *coverage = &indexer->cpus.items[stretch->cpu + 1];
	enum wkl_loss_kind kind = trace->dialect == WKL_DIALECT_PERF
					  ? WKL_LOSS_DROPPED
					  : wkl_coverage_marked_kind(coverage);

	// The header does not say whose buffers wrapped, so any CPU's may have.
	if (!stretch->extent.has_events || (trace->overwritten && kind == WKL_LOSS_OVERWRITTEN))
		WKL_TRY(wkl_coverage_add_gap(coverage, &trace->source, kind, stretch->lost));
	return stretch->extent.has_events
		       ? wkl_coverage_add_events(coverage, &trace->source, stretch->extent)
		       : NULL;
}

static struct wkl_error *add_name(struct indexer *indexer, struct wkl_thread_name name)
{
	struct wkl_thread_names *names = &indexer->trace->names;
	uint32_t place = wkl_map_get(&indexer->named, name.tid);

	if (!place)
		name.time = WKL_NO_TIME;
	else if (indexer->trace->dialect == WKL_DIALECT_FTRACE ||
		 !strcmp(names->list.items[place - 1].comm, name.comm))
		return NULL;
	WKL_TRY_ALLOC(wkl_array_append(&names->list, name) &&
		      wkl_map_put(&indexer->named, name.tid, names->list.count));
	return NULL;
}

static void add_strange_lines(struct indexer *indexer, struct strange_lines *lines)
{
	if (!indexer->strange.count) {
		indexer->strange.first = g_steal_pointer(&lines->first);
		indexer->strange.first_number = indexer->line_count + lines->first_number + 1;
	}
	indexer->strange.count += lines->count;
}

static struct wkl_error *add_part(struct indexer *indexer, struct part *part, size_t first_block)
{
	struct wkl_text_trace *trace = indexer->trace;

	WKL_TRY(g_steal_pointer(&part->error));
	WKL_TRY(wkl_text_types_merge(&trace->types, &part->types));
	WKL_FOR_EACH (stretch, &part->stretches)
		WKL_TRY(add_stretch(indexer, stretch));
	WKL_FOR_EACH (name, &part->names.list)
		WKL_TRY(add_name(indexer, *name));
	add_strange_lines(indexer, &part->strange[0]);
	// Anything may stand above the first event.
	if (!indexer->has_events && part->types.list.count) {
		indexer->has_events = true;
		indexer->strange.count = 0;
		g_clear_pointer(&indexer->strange.first, g_free);
	}
	add_strange_lines(indexer, &part->strange[1]);
	for (size_t i = first_block; i < MIN(first_block + BLOCKS_PER_PART, trace->blocks.count);
	     i++)
		trace->blocks.items[i].first_line += indexer->line_count + 1;
	indexer->line_count += part->line_count;
	indexer->in_ticks |= part->in_ticks;
	indexer->trace->has_mock_flags |= part->has_mock_flags;
	if (part->ends_in_strange_line && indexer->has_events && indexer->strange.count == 1) {
		indexer->strange.count = 0;
		indexer->is_cut = true;
	}
	return NULL;
}

static struct wkl_error *add_parts(struct indexer *indexer, struct wkl_pool *pool)
{
	size_t total = (indexer->trace->blocks.count + BLOCKS_PER_PART - 1) / BLOCKS_PER_PART;
	struct wkl_error *error = NULL;

	for (; indexer->first_part < total && !error; indexer->first_part += PARTS_PER_ROUND) {
		size_t count = MIN(total - indexer->first_part, PARTS_PER_ROUND);
		g_autofree struct part *parts = g_new0(struct part, count);

		indexer->parts = parts;
		wkl_pool_for_each(pool, count, survey_part, indexer);
		for (size_t i = 0; i < count; i++) {
			error = error
					?: add_part(indexer, &parts[i],
						    (indexer->first_part + i) * BLOCKS_PER_PART);
			part_clear(&parts[i]);
		}
	}
	return error;
}

static struct wkl_error *tell_findings(const struct indexer *indexer)
{
	const struct strange_lines *strange = &indexer->strange;
	struct wkl_source *source = &indexer->trace->source;

	if (strange->count && !indexer->has_events)
		return wkl_error_new("no line of it is an event, which has a thread, a time and a "
				     "name; line %" PRIu64 " is: %s",
				     strange->first_number, strange->first);
	WKL_DIAGNOSE(source->diagnostics, LINES_SKIPPED, strange->count,
		     .amount = strange->first_number, .details = { strange->first });
	if (indexer->in_ticks)
		WKL_DIAGNOSE(source->diagnostics, TEXT_IN_TICKS, 1);
	return NULL;
}

static void indexer_clear(struct indexer *indexer)
{
	wkl_array_clear(&indexer->cpus);
	wkl_map_clear(&indexer->named);
	g_free(indexer->strange.first);
}

struct wkl_error *wkl_text_index(struct wkl_text_trace *trace, struct wkl_pool *pool)
{
	WKL_AUTO_CLEAR(indexer) struct indexer indexer = { .trace = trace };
	struct wkl_source *source = &trace->source;
	size_t count = (trace->file.size + BLOCK_SIZE - 1) / BLOCK_SIZE;

	WKL_TRY(wkl_thread_names_attach(&trace->names, source));
	WKL_TRY_ALLOC(wkl_array_extend(&trace->blocks, count) &&
		      wkl_array_extend(&source->block_times, count + 1));
	WKL_TRY(add_parts(&indexer, pool));
	if (!indexer.is_cut)
		WKL_TRY(ends_in_cut_event(trace, &indexer.is_cut));
	if (indexer.is_cut)
		wkl_source_note_damage(source, "the file is cut short in line %" PRIu64,
				       indexer.line_count + 1);
	// The header's count is of all CPUs together.
	if (trace->overwritten && indexer.has_events) {
		struct wkl_loss loss = { source->start, source->start, trace->overwritten,
					 WKL_NO_ID, WKL_LOSS_OVERWRITTEN };

		WKL_TRY_ALLOC(wkl_array_append(&source->losses, loss));
	}
	WKL_TRY(tell_findings(&indexer));
	return wkl_text_types_finish(&trace->types, source);
}
