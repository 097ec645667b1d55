#include "readers/text/line.h"

/* The time's colon lies within this many bytes of a line's start. */
#define MAX_COLUMNS_SIZE 512
#define MAX_TYPE_NAME_SIZE 256
#define MAX_COMM_SIZE 15
#define SHORT_COMM_SIZE 8
#define NS_PER_SECOND 1000000000
/* How much of struct wkl_columns lies before the colon. */
#define COLUMNS_WINDOW 30

/* By the number of decimals. */
static const uint32_t fraction_scales[] = { 0,	   100000000, 10000000, 1000000, 100000,
					    10000, 1000,      100,	10,	 1 };

/* Reads digits that make a pid or a CPU, and returns their start or NULL. */
WKL_HOT const char *id_before(const char *end, int32_t *id)
{
	uint64_t value;
	const char *start = wkl_number_before(end, &value);

	*id = (int32_t)value;
	return (size_t)(end - start) - 1 < 10 && value <= INT32_MAX ? start : NULL;
}

/* "5.000001", "5000" (ticks) or "5us+". Returns its start or NULL. */
static const char *time_before(const char *colon, struct wkl_line *line)
{
	uint64_t last, seconds;
	const char *start = wkl_number_before(colon, &last);
	size_t digits = colon - start;

	line->in_ticks = false;
	if (G_LIKELY(start[-1] == '.' && digits - 1 < 9)) {
		const char *point = start - 1;

		start = wkl_number_before(point, &seconds);
		line->time = seconds * NS_PER_SECOND + last * fraction_scales[digits];
		return (size_t)(point - start) - 1 < 10 && seconds < WKL_MAX_TIME / NS_PER_SECOND
			       ? start
			       : NULL;
	}
	if (digits) {
		line->in_ticks = true;
		line->time = last;
		return digits <= 19 && last <= WKL_MAX_TIME ? start : NULL;
	}
	if (!wkl_after(colon - 3, "us") || colon[-1] == '\n')
		return NULL;
	start = wkl_number_before(colon - 3, &last);
	line->time = last * 1000;
	return (size_t)(colon - 3 - start) - 1 < 15 ? start : NULL;
}

/* The context is the third flag, or the fourth where PREEMPT_RT adds one before it. */
WKL_HOT enum wkl_context context_of(const char *flags, size_t count)
{
	static const uint8_t by_letter[256] = {
		['s'] = WKL_CONTEXT_SOFTIRQ, ['h'] = WKL_CONTEXT_HARDIRQ,
		['H'] = WKL_CONTEXT_HARDIRQ, ['z'] = WKL_CONTEXT_HARDIRQ,
		['Z'] = WKL_CONTEXT_HARDIRQ,
	};
	uint64_t bits;

	if (!count)
		return WKL_CONTEXT_UNKNOWN;
	if (G_UNLIKELY(*flags == '-'))
		return wkl_hex_at(flags + 1, &bits) ? wkl_context_from_flags(bits)
						    : WKL_CONTEXT_UNKNOWN;
	if (count < 4)
		return WKL_CONTEXT_UNKNOWN;

	uint8_t context = by_letter[(uint8_t)flags[2]] | by_letter[(uint8_t)flags[3]];

	return MAX(context, WKL_CONTEXT_THREAD);
}

/* The start of the word that ends at @p end, which has at most 8 bytes or begins with the CPU. */
static const char *flags_before(const char *end)
{
	for (int i = 0; i < 2; i++, end -= 8) {
		uint64_t word = wkl_word_at(end - 8);
		uint64_t stops = wkl_bytes_below(word, '!') | wkl_bytes_equal(word, ']');

		if (stops)
			return end - wkl_bytes_after(stops);
	}
	return end;
}

/* "[003]", "[003] d..2.", "[003]-0x1" or "3d..2.". Returns its start or NULL. */
static const char *cpu_and_flags_before(const char *end, struct wkl_line *line)
{
	for (int words = 0; end[-1] != ']'; words++) {
		const char *word = flags_before(end);
		uint64_t cpu;
		const char *flags = wkl_number_at(word, &cpu);

		if (words == 2 || (flags && *flags == ':'))
			return NULL;
		if (flags) {
			line->cpu = MIN(cpu, INT32_MAX);
			line->context = context_of(flags, end - flags);
			return line->context ? word : NULL;
		}
		line->context = context_of(word, end - word);
		end = wkl_skip_spaces_before(word);
	}
	end = id_before(end - 1, &line->cpu);
	return end && end[-1] == '[' ? end - 1 : NULL;
}

WKL_HOT bool parse_ftrace_thread(const char *end, struct wkl_line *line)
{
	if (end[-1] == ')') {
		end--;
		if (end[-1] == '-')
			while (end[-1] == '-')
				end--;
		else if (!(end = id_before(end, &line->pid)))
			return false;
		end = wkl_skip_spaces_before(end);
		if (end[-1] != '(')
			return false;
		end = wkl_skip_spaces_before(end - 1);
	}
	if (!(end = id_before(end, &line->tid)) || end[-1] != '-')
		return false;
	line->comm_end = end - 1;
	return true;
}

/* perf prints -1 for what it does not know. */
WKL_HOT const char *perf_id_before(const char *end, int32_t *id)
{
	end = id_before(end, id);
	if (!end || end[-1] != '-')
		return end;

	bool unknown = *id == 1;

	*id = WKL_NO_ID;
	return unknown ? end - 1 : NULL;
}

/* Steps back over the "2027-01-02 07:25:18.312367" of `-F +tod`, if that is there. */
static const char *date_before(const char *end)
{
	static const char shape[] = "0000-00-00 00:00:00.";
	const char *start = wkl_number_before(end, &(uint64_t){ 0 }) - strlen(shape);

	for (size_t i = strlen(shape); i--;)
		if ((g_ascii_isdigit(start[i]) ? '0' : start[i]) != shape[i])
			return end;
	return wkl_skip_spaces_before(start);
}

static bool follows_pid(const char *tid)
{
	const char *slash = tid - 1 - (tid[-1] == '-');
	const char *pid = *slash == '/' ? perf_id_before(slash, &(int32_t){ 0 }) : NULL;

	return pid && pid[-1] == ' ';
}

/* `-L` prints the CPU bare, in three columns. An id in its place would have five or more. */
static const char *bare_cpu_before(const char *end, struct wkl_line *line)
{
	int32_t cpu;
	const char *start = id_before(end, &cpu);

	if (!start || end - start > 3 || start[-1] != ' ')
		return end;

	const char *tid_end = wkl_skip_spaces_before(start),
		   *tid = id_before(tid_end, &(int32_t){ 0 });

	// After a pid, the tid is padded on its right.
	if (!tid || (tid_end != end - 4 && !follows_pid(tid)))
		return end;
	line->cpu = cpu;
	return start;
}

/* "[003]", "3" or nothing. Returns its start or NULL. */
static const char *perf_cpu_before(const char *end, struct wkl_line *line)
{
	if (line->in_ticks)
		return NULL;
	end = date_before(end);
	// The letters of `-F +misc`.
	if (G_UNLIKELY(g_ascii_isalpha(end[-1])))
		end = wkl_skip_spaces_before(flags_before(end));
	if (end[-1] != ']')
		return bare_cpu_before(end, line);
	end = perf_id_before(end - 1, &line->cpu);
	return end && end[-1] == '[' ? end - 1 : NULL;
}

WKL_HOT bool parse_perf_thread(const char *end, struct wkl_line *line)
{
	if (!(end = perf_id_before(end, &line->tid)))
		return false;
	if (end[-1] == '/' && !(end = perf_id_before(end - 1, &line->pid)))
		return false;
	line->comm_end = wkl_skip_spaces_before(end);
	return end[-1] == ' ' || end == line->start;
}

WKL_HOT uint64_t mix(uint64_t hash, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Finds the end of a name, at white space or a parenthesis, and hashes it on the way. */
WKL_HOT const char *hash_name(const char *text, uint64_t *key)
{
	for (uint64_t hash = 0;; text += 8) {
		uint64_t word = wkl_word_at(text), stops = wkl_first_below(word, '(' + 1);

		if (stops) {
			unsigned count = wkl_bytes_before(stops);

			*key = mix(hash, word & ((1ULL << 8 * count) - 1));
			return text + count;
		}
		hash = mix(hash, word);
	}
}

/* Names the type @p prefix and the line's text from @p name to @p name_end. */
static bool respell(struct wkl_line *line, const char *prefix, const char *name,
		    const char *name_end, const char *payload)
{
	line->name_prefix = prefix;
	line->name = name;
	line->name_end = name_end;
	line->key = mix(name == name_end ? 1 : line->key, g_str_hash(prefix));
	line->payload = MIN(wkl_skip_spaces(payload), line->end);
	return true;
}

/* The kernel prints some events with no name of their own, or no colon after it. */
static bool parse_unnamed_event(struct wkl_line *line, const char *word, const char *end)
{
	const char *call = wkl_after(word, "sys_");

	if (call && wkl_after(end, " -> "))
		return respell(line, "sys_exit_", call, end, end + strlen(" ->"));
	if (call && *end == '(' && line->end[-1] == ')') {
		line->end--;
		return respell(line, "sys_enter_", call, end, end + 1);
	}
	if (wkl_after(word, "<stack trace>"))
		return respell(line, "kernel_stack", word, word, line->end);
	if (wkl_after(word, "<user stack trace>"))
		return respell(line, "user_stack", word, word, line->end);
	return wkl_after(end, " <-") && respell(line, "function", word, word, word);
}

/* What `perf script --show-...-events` adds. A word after some names is part of the name. */
static bool parse_perf_record(struct wkl_line *line, const char *word, const char *end)
{
	static const char *const variants[] = { " exec:", " IN", " OUT preempt", " OUT", "" };
	const char *rest = NULL;

	// perf makes up records of what was there before it started.
	if (!line->time)
		line->time = WKL_NO_TIME;
	for (size_t i = 0; !rest; i++)
		rest = wkl_after(end, variants[i]);
	line->key += rest - end;
	return respell(line, "", word, rest - (rest[-1] == ':'), rest);
}

WKL_HOT bool parse_event_name(const char *word, struct wkl_line *line, enum wkl_dialect dialect)
{
	const char *end;

	word = wkl_skip_spaces(word);
	if (dialect == WKL_DIALECT_PERF && (end = wkl_number_at(word, &line->period)) &&
	    *end == ' ') {
		line->has_period = true;
		word = wkl_skip_spaces(end);
	} else if (G_UNLIKELY(*word == '(')) {
		// `trace-cmd report --ts-diff`
		end = wkl_find_byte(word, line->end, ')');
		word = wkl_skip_spaces(MIN(end + 1, line->end));
	}
	end = hash_name(word, &line->key);
	if (G_UNLIKELY((size_t)(end - word) - 2 >= MAX_TYPE_NAME_SIZE))
		return false;
	if (dialect == WKL_DIALECT_PERF && G_UNLIKELY(wkl_after(word, "PERF_RECORD_")))
		return parse_perf_record(line, word, end);
	if (G_UNLIKELY(end[-1] != ':'))
		return dialect == WKL_DIALECT_FTRACE && parse_unnamed_event(line, word, end);
	line->name_prefix = "";
	line->name = word;
	line->name_end = end - 1;
	line->payload = MIN(wkl_skip_spaces(end), line->end);
	return true;
}

static uint64_t digits_mask(size_t count)
{
	return WKL_EACH_BYTE(0x0f) << (64 - 8 * MIN(count, 8));
}

/* Takes the shape of "[003] d..2.  5.000001: ", if that is what lies from @p start on. */
static void learn_columns(struct wkl_columns *columns, const char *start, const char *time,
			  const char *colon)
{
	const char *window = colon - COLUMNS_WINDOW, *point = memchr(time, '.', colon - time);
	const char *cpu_end = wkl_number_at(start + 1, &(uint64_t){ 0 });
	uint8_t least[sizeof(columns->least)], range[sizeof(columns->range)];

	if (start < window || *start != '[' || !cpu_end || cpu_end - start > 8 || !point ||
	    point - time > 8)
		return;

	const char *flags = wkl_skip_spaces(cpu_end + 1);
	const char *flags_end = flags == time ? flags : wkl_find_byte(flags, time, ' ');

	for (size_t i = 0; i < sizeof(least); i++) {
		const char *at = window + i;
		bool is_flag = at >= flags && at < flags_end, is_digit = g_ascii_isdigit(*at);

		least[i] = at < start ? 0 : is_flag ? '!' : is_digit ? '0' : *at;
		range[i] = at < start ? UINT8_MAX : is_flag ? '~' - '!' : is_digit ? 9 : 0;
	}
	*columns = (struct wkl_columns){
		.cpu_mask = digits_mask(cpu_end - start - 1),
		.seconds_mask = digits_mask(point - time),
		.fraction_mask = digits_mask(colon - point - 1),
		.fraction_scale = fraction_scales[colon - point - 1],
		.ninth_digit_scale = colon - point - 1 == 9 ? NS_PER_SECOND / 10 : 0,
		.cpu_start = colon - start,
		.cpu_end = colon - cpu_end,
		.flags = colon - flags,
		.flag_count = flags_end - flags,
		.point = colon - point,
	};
	memcpy(columns->least, least, sizeof(least));
	memcpy(columns->range, range, sizeof(range));
}

/* Reads the CPU, flags and time if they have the known shape. Returns their start or NULL. */
WKL_HOT const char *known_columns_before(const char *colon, const struct wkl_columns *columns,
					 struct wkl_line *line)
{
	wkl_byte_vector text[2];
	uint64_t misfits[2];

	memcpy(&text[0], colon - COLUMNS_WINDOW, sizeof(text[0]));
	memcpy(&text[1], colon - COLUMNS_WINDOW + sizeof(text[0]), sizeof(text[1]));
	text[0] = (wkl_byte_vector)((text[0] - columns->least[0] > columns->range[0]) |
				    (text[1] - columns->least[1] > columns->range[1]));
	memcpy(misfits, &text[0], sizeof(misfits));
	if (misfits[0] | misfits[1] || !columns->point)
		return NULL;
	line->cpu = wkl_word_value(wkl_word_at(colon - columns->cpu_end - 8) & columns->cpu_mask);
	line->context = context_of(colon - columns->flags, columns->flag_count);
	line->in_ticks = false;
	line->time =
		wkl_word_value(wkl_word_at(colon - columns->point - 8) & columns->seconds_mask) *
			NS_PER_SECOND +
		(uint64_t)(colon[-9] & 0xf) * columns->ninth_digit_scale +
		wkl_word_value(wkl_word_at(colon - 8) & columns->fraction_mask) *
			columns->fraction_scale;
	return colon - columns->cpu_start;
}

/* The same for any shape. */
static const char *any_columns_before(const char *colon, struct wkl_columns *columns,
				      struct wkl_line *line, enum wkl_dialect dialect)
{
	const char *time = colon[1] == ' ' ? time_before(colon, line) : NULL;

	if (!time || time[-1] != ' ')
		return NULL;
	line->cpu = WKL_NO_ID;
	line->context = WKL_CONTEXT_UNKNOWN;

	const char *end = wkl_skip_spaces_before(time);
	const char *start = dialect == WKL_DIALECT_PERF ? perf_cpu_before(end, line)
							: cpu_and_flags_before(end, line);

	if (start)
		learn_columns(columns, start, time, colon);
	return start;
}

/* Reads the thread, which ends at @p end (NULL fails), and the event's name after @p colon. */
WKL_HOT bool parse_around(const char *end, const char *colon, struct wkl_line *line,
			  enum wkl_dialect dialect)
{
	if (!end || line->cpu >= WKL_MAX_CPUS)
		return false;
	line->pid = WKL_NO_ID;
	line->comm = line->start;
	line->has_period = false;
	line->frames = line->frames_end = NULL;
	end = wkl_skip_spaces_before(end);
	return (dialect == WKL_DIALECT_PERF ? parse_perf_thread(end, line)
					    : parse_ftrace_thread(end, line)) &&
	       parse_event_name(colon + 1, line, dialect);
}

/* Corrections that only lines off the fast path can need. */
static void mend_rare_line(struct wkl_line *line, enum wkl_dialect dialect)
{
	// systrace ends with a line of its own making, whose time of zero is no time.
	if (!line->time && wkl_after(line->payload, "trace_event_clock_sync:"))
		line->time = WKL_NO_TIME;
	// `perf script -L` cuts names short, and a cut one must not replace the whole one.
	if (dialect == WKL_DIALECT_PERF && line->cpu != WKL_NO_ID && *line->start != ' ' &&
	    line->comm_end - line->start == SHORT_COMM_SIZE &&
	    !memchr(line->comm_end, '[', line->name - line->comm_end))
		line->comm_end = line->comm;
}

/* Tries each colon as the time's. */
static G_GNUC_NO_INLINE bool search_line(struct wkl_line *line, enum wkl_dialect dialect,
					 struct wkl_columns *columns)
{
	const char *limit = MIN(line->end, line->start + MAX_COLUMNS_SIZE);

	for (const char *colon = line->start; (colon = memchr(colon, ':', limit - colon));
	     colon++) {
		const char *start = known_columns_before(colon, columns, line)
					    ?: any_columns_before(colon, columns, line, dialect);

		if (parse_around(start, colon, line, dialect)) {
			columns->colon = colon - line->start;
			mend_rare_line(line, dialect);
			return true;
		}
	}
	return false;
}

WKL_HOT bool parse_line(struct wkl_line *line, enum wkl_dialect dialect,
			struct wkl_columns *columns)
{
	size_t size = line->end - line->start;
	const char *colon = line->start + MIN(columns->colon, size);

	if (G_UNLIKELY(size > WKL_MAX_LINE_SIZE || wkl_after(line->start, "# ")))
		return false;
	return G_LIKELY(parse_around(known_columns_before(colon, columns, line), colon, line,
				     dialect)) ||
	       search_line(line, dialect, columns);
}

void wkl_line_parse(struct wkl_line *line, enum wkl_dialect dialect, struct wkl_columns *columns)
{
	line->is_event = dialect == WKL_DIALECT_PERF
				 ? parse_line(line, WKL_DIALECT_PERF, columns)
				 : parse_line(line, WKL_DIALECT_FTRACE, columns);
}

char *wkl_line_type_name(const struct wkl_line *line)
{
	return g_strdup_printf("%s%.*s", line->name_prefix, (int)(line->name_end - line->name),
			       line->name);
}

size_t wkl_line_payload_indent(const struct wkl_line *line, enum wkl_dialect dialect)
{
	// trace-cmd pads an event's name to 20 columns.
	ptrdiff_t name_width =
		MAX(line->name_end - line->name, dialect == WKL_DIALECT_PERF ? 0 : 20);
	ptrdiff_t indent = line->payload - line->name - name_width - (ptrdiff_t)strlen(": ");

	return *line->name_prefix ? 0 : MAX(indent, 0);
}

struct wkl_bytes wkl_line_comm(const struct wkl_line *line)
{
	const char *start = line->comm, *end = line->comm_end;

	while (start < end && (*start == ' ' || *start == '\t'))
		start++;
	// trace-cmd puts "INSTANCE: " or "FILE: " before the padding.
	for (const char *colon;
	     end - start > MAX_COMM_SIZE && (colon = memmem(start, end - start, ": ", 2));)
		start = MIN(wkl_skip_spaces(colon + 1), end);

	// perf prints ":TID".
	bool unknown = (end - start == 5 && !memcmp(start, "<...>", 5)) ||
		       (*start == ':' && id_before(end, &(int32_t){ 0 }) == start + 1);

	return (struct wkl_bytes){ (const uint8_t *)start, unknown ? 0 : end - start };
}
