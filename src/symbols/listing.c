#include "symbols/listing.h"

#include "base/cleanup.h"
#include "readers/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define KERNEL_PAGE_SIZE UINT64_C(4096)
/* A kallsyms rank is these bits and the line's number: of aliases, perf shows the last. */
#define IS_CODE (UINT64_C(1) << 63)
#define HAS_OWNER 1

void wkl_listing_clear(struct wkl_listing *listing)
{
	wkl_symbol_table_clear(&listing->table);
	g_clear_pointer(&listing->text, g_free);
}

static struct wkl_error *open_whole(const char *path, struct wkl_file *file)
{
	struct stat status;

	if (stat(path, &status))
		return wkl_error_errno(errno, "cannot open");
	// Pipes and the files of /proc have no size.
	if (!S_ISFIFO(status.st_mode) && (!S_ISREG(status.st_mode) || status.st_size))
		return wkl_file_open(file, path);

	WKL_AUTO_CLEAR(wkl_file)
	struct wkl_file stream = { .fd = open(path, O_RDONLY | O_CLOEXEC) };

	stream.open = stream.fd >= 0;
	return stream.open ? wkl_spool_stream(stream.fd, file)
			   : wkl_error_errno(errno, "cannot open");
}

struct wkl_error *wkl_listing_load(struct wkl_listing *listing, const char *path)
{
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file file = { 0 };
	g_autofree char *damage = NULL;

	WKL_TRY(open_whole(path, &file));
	WKL_TRY(wkl_spool_decompress(&file, NULL, &damage));
	if (damage)
		return wkl_error_new("%s; copy it again", damage);
	return wkl_file_load(&file, 0, file.size, (uint8_t **)&listing->text);
}

/* Ends the line at @p rest, without its trailing space, and steps over it. NULL at the end. */
static char *take_line(char **rest)
{
	char *line = *rest, *end = strchrnul(line, '\n');

	if (!*line)
		return NULL;
	*rest = end + !!*end;
	while (end > line && g_ascii_isspace(end[-1]))
		end--;
	*end = '\0';
	return line;
}

static char *skip_byte_order_mark(char *text)
{
	static const char mark[] = "\xef\xbb\xbf";

	return text + (g_str_has_prefix(text, mark) ? strlen(mark) : 0);
}

/* Steps over a hexadecimal number and the space that must follow it. */
static bool take_number(char **rest, uint64_t *number)
{
	/* Each one's value plus one. */
	static const uint8_t digits[256] = { ['0'] = 1, 2,  3,		4,  5,	6,  7,	8,
					     9,		10, ['a'] = 11, 12, 13, 14, 15, 16 };
	char *start = *rest, *at = start;
	uint64_t value = 0;

	// A kernel has 100,000 of these, and strtoull() takes five times as long.
	for (uint8_t digit; (digit = digits[(uint8_t)*at]); at++)
		value = value * 16 + digit - 1;
	if (*at != ' ' || at == start)
		value = strtoull(start, &at, 16);
	if (at == start || !g_ascii_isspace(*at))
		return false;
	while (*at == ' ' || *at == '\t')
		at++;
	*rest = at;
	*number = value;
	return true;
}

const char *wkl_kallsyms_owner(const struct wkl_table_symbol *symbol)
{
	const char *after = symbol->name + strlen(symbol->name) + 1;

	return symbol->rank & HAS_OWNER ? after + strspn(after, " \t") : "";
}

bool wkl_kallsyms_is_code(const struct wkl_table_symbol *symbol)
{
	return symbol->rank & IS_CODE;
}

/* Nothing gives a size, so each reaches to the next; the last of a module, to its page's end. */
static void set_kernel_ends(struct wkl_symbol_table *table)
{
	struct wkl_table_symbol *symbols = table->symbols.items;

	for (size_t i = table->symbols.count; i--;) {
		const struct wkl_table_symbol *next =
			i + 1 < table->symbols.count ? &symbols[i + 1] : NULL;
		uint64_t page_end = (symbols[i].start | (KERNEL_PAGE_SIZE - 1)) + 1;

		if (!next)
			symbols[i].end = page_end;
		else if (next->start == symbols[i].start)
			symbols[i].end = next->end;
		else if ((symbols[i].rank | next->rank) & HAS_OWNER &&
			 strcmp(wkl_kallsyms_owner(&symbols[i]), wkl_kallsyms_owner(next)) != 0)
			symbols[i].end = MIN(next->start, page_end);
		else
			symbols[i].end = next->start;
	}
}

struct wkl_error *wkl_listing_parse_kallsyms(struct wkl_listing *listing)
{
	uint64_t lines = 0, address;

	for (char *rest = skip_byte_order_mark(listing->text), *line; (line = take_line(&rest));) {
		if (!take_number(&line, &address) || !line[0] || line[1] != ' ')
			continue;
		lines++;

		char *name = line + 2, *end = name + strcspn(name, " \t");
		uint64_t rank = ((*line | ' ') == 't' || (*line | ' ') == 'w' ? IS_CODE : 0) |
				lines << 1 | (*end ? HAS_OWNER : 0);

		*end = '\0';
		// Arm marks code and data with $ names.
		if (address && *name != '$')
			WKL_TRY_ALLOC(wkl_array_append(
				&listing->table.symbols,
				(struct wkl_table_symbol){ address, .name = name, .rank = rank }));
	}
	if (!lines)
		return wkl_error_new(
			"it has no lines like 'ffffffff81000000 T _text'; give a copy of "
			"/proc/kallsyms, plain or compressed with zstd or gzip");
	if (!listing->table.symbols.count)
		return wkl_error_new("its addresses are all zero; copy /proc/kallsyms as root");
	wkl_symbol_table_sort(&listing->table);
	set_kernel_ends(&listing->table);
	return NULL;
}

/* The file does not say when memory went from one function to another. */
static void forget_reused_code(struct wkl_symbol_table *table)
{
	struct wkl_table_symbol *farthest = NULL;

	WKL_FOR_EACH (symbol, &table->symbols) {
		if (farthest && symbol->start < farthest->end &&
		    g_strcmp0(symbol->name, farthest->name) != 0)
			symbol->name = farthest->name = NULL;
		if (!farthest || symbol->end > farthest->end)
			farthest = symbol;
	}
}

struct wkl_error *wkl_listing_parse_jit_map(struct wkl_listing *listing)
{
	uint64_t start, size;

	for (char *rest = skip_byte_order_mark(listing->text), *line; (line = take_line(&rest));)
		if (take_number(&line, &start) && take_number(&line, &size) && size)
			WKL_TRY_ALLOC(wkl_array_append(
				&listing->table.symbols,
				(struct wkl_table_symbol){ start, start + size, line }));
	wkl_symbol_table_sort(&listing->table);
	forget_reused_code(&listing->table);
	return NULL;
}
