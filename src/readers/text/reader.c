#include "readers/reader.h"
#include "base/number.h"
#include "readers/coverage.h"
#include "readers/text/trace.h"

/* Enough for perf's header on a machine with many CPUs. */
#define HEAD_SIZE ((uint64_t)256 * 1024)
#define LINES_TO_JUDGE 64

/* The dialect in which more of the first lines are events. False if the text is no trace. */
static bool judge(const struct wkl_file *file, enum wkl_dialect *dialect)
{
	g_autoptr(GHashTable) no_grammars = g_hash_table_new(g_str_hash, g_str_equal);
	struct wkl_event_buffer buffer = { 0 };
	size_t events[2] = { 0 };
	bool has_header = false;

	for (int i = WKL_DIALECT_FTRACE; i <= WKL_DIALECT_PERF; i++) {
		struct wkl_scanner scanner = { .dialect = i, .grammars = no_grammars };
		struct wkl_error *error =
			wkl_scanner_load(&scanner, file, 0, MIN(file->size, HEAD_SIZE), &buffer);

		for (const struct wkl_line *line;
		     !error && events[i] < LINES_TO_JUDGE && (line = wkl_scanner_next(&scanner));) {
			// An archive of traces is no trace.
			if (!events[i] && memchr(line->start, '\0', line->end - line->start))
				break;
			events[i] += line->is_event;
			has_header |= wkl_after(line->start, "# tracer: ") ||
				      (scanner.line_number < 2 && wkl_after(line->start, "cpus="));
		}
		wkl_error_free(error);
	}
	wkl_array_clear(&buffer.bytes);
	*dialect = events[WKL_DIALECT_PERF] > events[WKL_DIALECT_FTRACE] ? WKL_DIALECT_PERF
									 : WKL_DIALECT_FTRACE;
	return has_header || events[*dialect];
}

static bool recognises(const struct wkl_reader_input *input)
{
	enum wkl_dialect dialect;

	return !input->is_folder && (wkl_text_is_wrapped(input->head, input->head_size) ||
				     judge(&input->file, &dialect));
}

/* Sets @p fact to the rest of the line, if that starts with @p label. */
static void read_fact(const char *line, const char *label, char **fact)
{
	if (!*fact && g_str_has_prefix(line, label))
		*fact = g_strdup(line + strlen(label));
}

static void read_cpu_count(const char *line, const char *label, struct wkl_trace_facts *facts)
{
	uint64_t count = wkl_number_after(line, label, 0);

	if (count && count <= WKL_MAX_CPUS)
		facts->cpu_count = count;
}

/* What `perf script --header` prints. */
static void read_perf_header_line(const char *line, struct wkl_trace_facts *facts)
{
	g_autofree char *version = NULL;

	read_fact(line, "# hostname : ", &facts->host);
	read_fact(line, "# os release : ", &facts->kernel);
	read_fact(line, "# arch : ", &facts->architecture);
	read_fact(line, "# cpudesc : ", &facts->cpu_model);
	read_fact(line, "# cmdline : ", &facts->command);
	read_cpu_count(line, "# nrcpus avail : ", facts);
	read_fact(line, "# clockid: ", &facts->clock);
	if (facts->clock)
		facts->clock[strcspn(facts->clock, " ")] = '\0';
	read_fact(line, "# perf version : ", &version);
	if (version && !facts->recorder)
		facts->recorder = g_strconcat("perf ", version, NULL);
}

static void read_ftrace_header_line(const char *line, struct wkl_text_trace *trace)
{
	static const char entries_label[] = "# entries-in-buffer/entries-written: ";
	struct wkl_trace_facts *facts = &trace->source.facts;

	if (g_str_has_prefix(line, entries_label)) {
		char *slash;
		uint64_t kept = g_ascii_strtoull(line + strlen(entries_label), &slash, 10);
		uint64_t written = *slash == '/' ? g_ascii_strtoull(slash + 1, NULL, 10) : 0;

		trace->overwritten = written > kept ? MIN(written - kept, WKL_MAX_LOST_COUNT) : 0;
	}
	read_cpu_count(line, "#P:", facts);
	if (g_str_has_prefix(line, "cpus=") && !facts->recorder) {
		read_cpu_count(line, "cpus=", facts);
		facts->recorder = g_strdup("trace-cmd");
	}
}

static struct wkl_error *read_header(struct wkl_text_trace *trace)
{
	WKL_AUTO_CLEAR(wkl_event_buffer) struct wkl_event_buffer buffer = { 0 };
	struct wkl_scanner scanner;

	WKL_TRY(wkl_text_scan(trace, 0, MIN(trace->file.size, HEAD_SIZE), &buffer, &scanner));
	for (const struct wkl_line *line; (line = wkl_scanner_next(&scanner)) && !line->is_event;) {
		g_autofree char *text = g_strndup(line->start, line->end - line->start);

		if (trace->dialect == WKL_DIALECT_PERF)
			read_perf_header_line(text, &trace->source.facts);
		else
			read_ftrace_header_line(text, trace);
	}
	return NULL;
}

static void clear(struct wkl_source *source)
{
	struct wkl_text_trace *trace = (struct wkl_text_trace *)source;

	g_hash_table_unref(trace->grammars);
	wkl_text_types_clear(&trace->types);
	wkl_thread_names_clear(&trace->names);
	wkl_array_clear(&trace->blocks);
	wkl_file_clear(&trace->file);
}

static char *describe_format(const struct wkl_text_trace *trace, const char *wrapping)
{
	const char *name = trace->source.facts.recorder ? "trace-cmd report" : "ftrace";

	if (trace->dialect == WKL_DIALECT_PERF)
		name = "perf script";
	return wrapping ? g_strdup_printf("%s text (%s)", name, wrapping)
			: g_strconcat(name, " text", NULL);
}

static struct wkl_error *open_text(struct wkl_reader_input *input, struct wkl_source **result)
{
	static const struct wkl_source_ops ops = { .decode = wkl_text_decode, .clear = clear };
	WKL_AUTO(wkl_source)
	struct wkl_source *source =
		wkl_source_new(sizeof(struct wkl_text_trace), &ops, input->path);
	struct wkl_text_trace *trace = (struct wkl_text_trace *)source;
	const char *wrapping = NULL;

	trace->grammars = wkl_grammars_new();
	trace->file = input->file;
	input->file = (struct wkl_file){ 0 };
	WKL_TRY(wkl_text_unwrap(trace, input->head, input->head_size, &wrapping));
	judge(&trace->file, &trace->dialect);
	WKL_TRY(read_header(trace));
	WKL_TRY(wkl_text_check_printing(trace));
	WKL_TRY(wkl_text_index(trace, input->pool));
	wkl_text_check_switches(source);
	if (trace->dialect == WKL_DIALECT_PERF)
		wkl_text_judge_scope(source);
	source->facts.format = describe_format(trace, wrapping);
	*result = g_steal_pointer(&source);
	return NULL;
}

const struct wkl_reader wkl_text_reader = { .what = "a text trace",
					    .recognises = recognises,
					    .open = open_text };
