#include "readers/text/scanner.h"

#include "readers/text/pattern.h"

/* The first column is this wide, padding and newlines included. */
#define COMM_WIDTH 16
/* Enough for an exec of a path of PATH_MAX bytes. */
#define MAX_JOINED_SIZE 5000
#define MAX_JOINED_LINES 32

/* Reads the line at @p text, which is before the end, and returns the start of the next. */
WKL_HOT const char *read_line(struct wkl_scanner *scanner, const char *text, struct wkl_line *line)
{
	const char *newline = rawmemchr(text, '\n'), *end = newline;

	while (G_UNLIKELY((uint8_t)end[-1] <= ' ') && end > text &&
	       (end[-1] == ' ' || end[-1] == '\r' || end[-1] == '\t'))
		end--;
	line->start = text;
	line->end = end;
	wkl_line_parse(line, scanner->dialect, &scanner->columns);
	return newline + 1;
}

/* Replaces the line ahead with the next that is not blank; at the end, with one of no start. */
WKL_HOT void advance(struct wkl_scanner *scanner)
{
	struct wkl_line *line = &scanner->lines[scanner->ahead];

	do {
		scanner->ahead_number++;
		if (G_UNLIKELY(scanner->next >= scanner->end)) {
			line->start = NULL;
			line->is_event = false;
			return;
		}
		scanner->next = read_line(scanner, scanner->next, line);
	} while (G_UNLIKELY(line->start == line->end));
}

static void advance_slowly(struct wkl_scanner *scanner)
{
	advance(scanner);
}

struct wkl_error *wkl_scanner_load(struct wkl_scanner *scanner, const struct wkl_file *file,
				   uint64_t offset, size_t size, struct wkl_event_buffer *buffer)
{
	WKL_TRY_ALLOC(wkl_array_reserve(&buffer->bytes, size + 2 * WKL_LINE_MARGIN));

	char *text = (char *)buffer->bytes.items + WKL_LINE_MARGIN;

	memset(text - WKL_LINE_MARGIN, '\n', WKL_LINE_MARGIN);
	memset(text + size, '\n', WKL_LINE_MARGIN);
	// The byte before tells whether the part starts inside a line, which is then not its own.
	WKL_TRY(wkl_file_read(file, offset - !!offset, text - !!offset, size + !!offset));
	scanner->start = scanner->next = text;
	scanner->end = text + size;
	scanner->at_top = !offset;
	scanner->ahead_number = -1;
	if (text[-1] != '\n') {
		scanner->next = (const char *)rawmemchr(text, '\n') + 1;
		scanner->ahead_number++;
	} else if (!offset && wkl_after(text, "\xef\xbb\xbf")) {
		text[2] = '\n';
		scanner->next += 3;
	}
	advance_slowly(scanner);
	return NULL;
}

/*
 * If the line ahead starts a first column that newlines have broken, puts the column together in
 * @p comm, leaves the rest of its event ahead and returns the column's length. Otherwise 0.
 */
static size_t join_comm(struct wkl_scanner *scanner, char comm[COMM_WIDTH])
{
	const struct wkl_line *line = &scanner->lines[scanner->ahead];
	size_t size = 0;

	// Only perf leaves the column unpadded, when it prints call chains.
	if (*line->start == '#' || (*line->start != ' ' && scanner->dialect != WKL_DIALECT_PERF))
		return 0;
	for (; line->start; advance_slowly(scanner)) {
		size_t piece = (line->is_event ? line->comm_end : line->end) - line->start;

		if (size + piece + !line->is_event > COMM_WIDTH)
			return 0;
		memcpy(comm + size, line->start, piece);
		size += piece;
		if (line->is_event)
			return size;
		comm[size++] = '\n';
	}
	return 0;
}

static bool comm_is_ahead(const struct wkl_scanner *scanner)
{
	const struct wkl_line *line = &scanner->lines[scanner->ahead];

	if (line->end - line->start >= COMM_WIDTH)
		return false;

	struct wkl_scanner trial = *scanner;

	return join_comm(&trial, trial.joined_comm);
}

bool wkl_frame_read(const char **text, uint64_t *address)
{
	const char *start = *text, *digits = wkl_skip_spaces(start + (*start == '\t'));
	const char *end = wkl_hex_at(digits, address);

	*text = (const char *)rawmemchr(digits, '\n') + 1;
	return end && (uint8_t)*end <= ' ' && (*start == '\t' || end - start > COMM_WIDTH);
}

static bool frame_is_ahead(const struct wkl_scanner *scanner)
{
	const struct wkl_line *line = &scanner->lines[scanner->ahead];
	const char *text = line->start;

	return scanner->dialect == WKL_DIALECT_PERF && text && !line->is_event &&
	       wkl_frame_read(&text, &(uint64_t){ 0 });
}

/* Moves the line ahead up to the end of @p event. */
static void append_ahead(struct wkl_scanner *scanner, struct wkl_line *event)
{
	const struct wkl_line *line = &scanner->lines[scanner->ahead];
	char *end = (char *)event->end;
	size_t size = line->end - line->start;

	*end++ = '\n';
	memmove(end, line->start, size);
	end[size] = '\n';
	event->end = end + size;
	advance_slowly(scanner);
}

static bool fits(const struct wkl_grammar *grammar, const char *start, const char *end)
{
	uint64_t slots[WKL_MAX_SLOTS];
	struct wkl_match match = { .start = start, .end = end, .slots = slots };

	return wkl_grammar_match(grammar, &match);
}

/* How many of the lines ahead the payload needs to fit a pattern; -1 if no number will do. */
static int count_needed_lines(const struct wkl_scanner *scanner, const struct wkl_line *event,
			      const struct wkl_grammar *grammar)
{
	struct wkl_scanner trial = *scanner;
	const struct wkl_line *line = &trial.lines[trial.ahead];
	char joined[MAX_JOINED_SIZE + 2 * WKL_LINE_MARGIN];
	char *start = joined + WKL_LINE_MARGIN, *end = start;
	ptrdiff_t room = MAX_JOINED_SIZE - (event->end - event->payload);

	if (fits(grammar, event->payload, event->end))
		return 0;
	if (room < 0)
		return -1;
	memset(joined, '\n', WKL_LINE_MARGIN);
	end = mempcpy(end, event->payload, event->end - event->payload);
	for (int count = 1; count <= MAX_JOINED_LINES && line->start && !line->is_event; count++) {
		if ((room -= line->end - line->start + 1) < 0)
			break;
		*end++ = '\n';
		end = mempcpy(end, line->start, line->end - line->start);
		memset(end, '\n', WKL_LINE_MARGIN);
		if (fits(grammar, start, end))
			return count;
		advance_slowly(&trial);
	}
	return -1;
}

/* With no pattern to go by, a payload goes on if it stops early in the value of a `comm=`. */
static bool stops_in_comm(const struct wkl_line *event)
{
	const char *equals = memrchr(event->payload, '=', event->end - event->payload);

	return equals && event->end - equals < COMM_WIDTH && wkl_after(equals - 4, "comm");
}

static void join_payload(struct wkl_scanner *scanner, struct wkl_line *event)
{
	const struct wkl_line *line = &scanner->lines[scanner->ahead];
	g_autofree char *name = wkl_line_type_name(event);
	const struct wkl_grammar *grammar = wkl_grammars_find(scanner->grammars, name);
	int count = grammar ? count_needed_lines(scanner, event, grammar) : -1;

	if (count < 0)
		count = stops_in_comm(event) && *line->start != '#' &&
			!wkl_after(line->start, "CPU:");
	for (; count; count--)
		append_ahead(scanner, event);
}

static bool caller_is_ahead(const struct wkl_scanner *scanner)
{
	const struct wkl_line *line = &scanner->lines[scanner->ahead];

	return line->start && !line->is_event && wkl_after(wkl_skip_spaces(line->start), "=> ");
}

/* Gives @p event whatever belongs to it of the lines ahead, the first of which is no event. */
static G_GNUC_NO_INLINE void gather(struct wkl_scanner *scanner, struct wkl_line *event)
{
	const struct wkl_line *line = &scanner->lines[scanner->ahead];

	if (!line->start || comm_is_ahead(scanner))
		return;
	if (!frame_is_ahead(scanner) && !caller_is_ahead(scanner))
		join_payload(scanner, event);
	while (caller_is_ahead(scanner))
		append_ahead(scanner, event);

	const char *last = line->start, *before_last = last;

	for (event->frames = event->frames_end = line->start; frame_is_ahead(scanner);
	     advance_slowly(scanner)) {
		before_last = event->frames_end;
		last = line->start;
		event->frames_end = line->end;
	}
	// Where deferred user frames never came, perf ends the chain with the number that stood for
	// them.
	if (last && memmem(last, event->frames_end - last, " (cookie)", strlen(" (cookie)")))
		event->frames_end = before_last;
}

static G_GNUC_NO_INLINE void mend_comm(struct wkl_scanner *scanner, struct wkl_line *line)
{
	char *comm = scanner->joined_comm + WKL_LINE_MARGIN / 2;

	// A short title is no part of the first name.
	if (scanner->at_top && *line->start != ' ' && !scanner->lines[scanner->ahead ^ 1].is_event)
		return;
	if (!comm_is_ahead(scanner))
		return;

	size_t size = join_comm(scanner, comm);

	line->comm = comm;
	line->comm_end = comm + size;
}

const struct wkl_line *wkl_scanner_next(struct wkl_scanner *scanner)
{
	struct wkl_line *line = &scanner->lines[scanner->ahead];

	scanner->line_number = scanner->ahead_number;
	scanner->item_start = line->start;
	if (G_UNLIKELY(!line->is_event)) {
		if (!line->start)
			return NULL;
		mend_comm(scanner, line);
	}
	scanner->ahead ^= 1;
	advance(scanner);
	if (G_UNLIKELY(!scanner->lines[scanner->ahead].is_event) && line->is_event)
		gather(scanner, line);
	return line;
}
