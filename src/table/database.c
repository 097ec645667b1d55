#include "table/database.h"

#include "base/file.h"
#include "table/escape.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

/* Starting a statement costs more than a row does. */
#define ROWS_PER_STATEMENT 64
#define ROWS_PER_BATCH (64 * ROWS_PER_STATEMENT)
#define PAGE_BYTES 32768
#define COPY_SIZE (1 << 20)
/* How the files beside a database begin. The log's last bit tells its checksums' byte order. */
#define LOG_MAGIC 0x377f0682U
#define LOG_INDEX_VERSION 3007000U
#define JOURNAL_MAGIC 0xd9d505f9U

struct database {
	struct wkl_sink sink;
	/** Inserts one batch while the report fills the other. */
	struct wkl_job job;
	struct wkl_rows batches[2], *inserting;
	int status;

	struct wkl_output *output;
	struct wkl_pool *pool;
	/** The output's draft or, if the output is a pipe or a device, a temporary file. */
	struct wkl_file file;
	bool is_spooled;
	sqlite3 *connection;

	const char *name;
	sqlite3_stmt *insert_many, *insert_one;
	/** The places of the columns that are stored. */
	uint8_t stored[WKL_MAX_COLUMNS];
	size_t stored_count;
};

/* SQLite's status does not say whether the database or the sorter failed, so try the first. */
static int find_write_failure(const struct database *database)
{
	int code = 0, fd = database->file.fd;

	sqlite3_file_control(database->connection, NULL, SQLITE_FCNTL_LAST_ERRNO, &code);
	return code ?: posix_fallocate(fd, lseek(fd, 0, SEEK_END), PAGE_BYTES);
}

static struct wkl_error *check(const struct database *database, int status)
{
	const char *name = wkl_output_name(database->output);

	if (status == SQLITE_OK)
		return NULL;
	if (status == SQLITE_NOMEM)
		return wkl_error_no_memory();
	if (status != SQLITE_FULL && status != SQLITE_IOERR && status != SQLITE_CANTOPEN)
		return wkl_error_new("cannot write %s: %s", name,
				     sqlite3_errmsg(database->connection));

	int code = find_write_failure(database);

	if (code)
		return wkl_error_errno(
			code, "cannot write %s%s", name,
			database->is_spooled
				? " through the temporary folder (TMPDIR names another)"
				: "");
	return wkl_error_new("cannot write %s: no room to sort its indexes in the temporary "
			     "folder; name another in TMPDIR",
			     name);
}

static struct wkl_error *execute(struct database *database, const char *sql)
{
	return check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

WKL_HOT int bind_text(sqlite3_stmt *statement, int place, const struct wkl_text *text)
{
	if (!text)
		return sqlite3_bind_null(statement, place);
	if (G_LIKELY(text->plain) || g_utf8_validate_len(text->bytes, text->length, NULL))
		return sqlite3_bind_text(statement, place, text->bytes, (int)text->length,
					 SQLITE_STATIC);
	return sqlite3_bind_text(statement, place,
				 wkl_escape_string(text->bytes, WKL_ESCAPE_NOTHING), -1, g_free);
}

WKL_HOT int bind_cell(sqlite3_stmt *statement, int place, enum wkl_column_type type,
		      union wkl_cell cell)
{
	if (type == WKL_COLUMN_TEXT)
		return bind_text(statement, place, cell.text);
	// SQLite stores NAN as NULL.
	if (type > WKL_COLUMN_BOOLEAN)
		return sqlite3_bind_double(statement, place, cell.real);
	return cell.integer == WKL_ABSENT ? sqlite3_bind_null(statement, place)
					  : sqlite3_bind_int64(statement, place, cell.integer);
}

static int insert(const struct database *database, sqlite3_stmt *statement,
		  const union wkl_cell *row, size_t count)
{
	const struct wkl_table *table = &database->sink.table;
	int place = 0, status = SQLITE_OK;

	for (; count--; row += table->column_count) {
		for (size_t i = 0; i < database->stored_count && status == SQLITE_OK; i++) {
			size_t column = database->stored[i];

			status = bind_cell(statement, ++place, table->columns[column].type,
					   row[column]);
		}
	}
	if (status != SQLITE_OK)
		return status;
	sqlite3_step(statement);
	return sqlite3_reset(statement);
}

static void insert_batch(struct wkl_job *job)
{
	struct database *database = (void *)((char *)job - offsetof(struct database, job));
	const struct wkl_rows *rows = database->inserting;

	for (size_t done = 0, count; done < rows->count && database->status == SQLITE_OK;
	     done += count) {
		count = rows->count - done >= ROWS_PER_STATEMENT ? ROWS_PER_STATEMENT : 1;
		database->status =
			insert(database, count > 1 ? database->insert_many : database->insert_one,
			       rows->cells + done * database->sink.table.column_count, count);
	}
}

static struct wkl_error *wait_for_batch(struct database *database)
{
	wkl_pool_wait(database->pool, &database->job);
	return check(database, database->status);
}

static struct wkl_error *take_rows(struct wkl_sink *sink)
{
	struct database *database = (struct database *)sink;
	struct wkl_error *error = wait_for_batch(database);

	// SQLite would fill its cache up to the last byte that a limit allows.
	if (!error && !wkl_has_room(0))
		error = wkl_error_no_memory();
	if (!error && !sink->error) {
		database->inserting = sink->rows;
		sink->rows = &database->batches[sink->rows == database->batches];
		wkl_pool_submit(database->pool, &database->job, insert_batch);
	}
	wkl_rows_reset(sink->rows);
	return error;
}

static struct wkl_error *prepare_insert(struct database *database, size_t rows,
					sqlite3_stmt **statement)
{
	g_autoptr(GString) sql = g_string_new(NULL);

	// Undoing a failed statement would take a journal.
	g_string_printf(sql, "INSERT OR FAIL INTO \"%s\" VALUES (?", database->name);
	for (size_t i = 1; i < rows * database->stored_count; i++)
		g_string_append(sql, i % database->stored_count ? ",?" : "),(?");
	g_string_append_c(sql, ')');
	return check(database,
		     sqlite3_prepare_v2(database->connection, sql->str, -1, statement, NULL));
}

static const char *type_name(enum wkl_column_type type)
{
	return type == WKL_COLUMN_TEXT ? "TEXT" : type > WKL_COLUMN_BOOLEAN ? "REAL" : "INTEGER";
}

static struct wkl_error *begin(struct wkl_sink *sink)
{
	struct database *database = (struct database *)sink;
	g_autoptr(GString) sql = g_string_new(NULL);

	g_string_printf(sql, "CREATE TABLE IF NOT EXISTS \"%s\" (", database->name);
	database->stored_count = 0;
	for (size_t i = 0; i < sink->table.column_count; i++) {
		const struct wkl_column *column = &sink->columns[i];

		if (!column->name || column->type == WKL_COLUMN_VALUES)
			continue;
		g_string_append_printf(sql, "%s\"%s\" %s", database->stored_count ? ", " : "",
				       column->name, type_name(column->type));
		database->stored[database->stored_count++] = i;
	}
	g_string_append_c(sql, ')');
	WKL_TRY(execute(database, sql->str));
	WKL_TRY(prepare_insert(database, ROWS_PER_STATEMENT, &database->insert_many));
	WKL_TRY(prepare_insert(database, 1, &database->insert_one));
	WKL_TRY_ALLOC(wkl_has_room(G_N_ELEMENTS(database->batches) * ROWS_PER_BATCH *
				   sink->table.column_count * sizeof(union wkl_cell)));
	for (size_t i = 0; i < G_N_ELEMENTS(database->batches); i++)
		wkl_rows_init(&database->batches[i], (size_t)ROWS_PER_BATCH, &sink->table);
	sink->rows = database->batches;
	return NULL;
}

static struct wkl_error *end(struct wkl_sink *sink)
{
	return take_rows(sink) ?: wait_for_batch((struct database *)sink);
}

static void abandon(struct wkl_sink *sink)
{
	struct database *database = (struct database *)sink;

	wkl_pool_wait(database->pool, &database->job);
	sqlite3_finalize(g_steal_pointer(&database->insert_many));
	sqlite3_finalize(g_steal_pointer(&database->insert_one));
	for (size_t i = 0; i < G_N_ELEMENTS(database->batches); i++)
		wkl_rows_clear(&database->batches[i]);
	sink->rows = NULL;
}

static void free_database(struct wkl_sink *sink)
{
	struct database *database = (struct database *)sink;

	sqlite3_close(database->connection);
	wkl_file_clear(&database->file);
	g_free(database);
}

static struct wkl_error *open_connection(struct database *database)
{
	g_autofree char *spool = NULL;
	const char *path = NULL;

	WKL_TRY(wkl_output_name_draft(database->output, &path));
	database->is_spooled = !path;
	if (path)
		database->file =
			(struct wkl_file){ .fd = open(path, O_RDWR | O_CLOEXEC), .open = true };
	else
		WKL_TRY(wkl_file_open_named_spool(&database->file, &spool));

	// Nobody else opens the file, so it needs no locks.
	int status = sqlite3_open_v2(path ?: spool, &database->connection,
				     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, "unix-none");
	int code = sqlite3_system_errno(database->connection) ?: ENAMETOOLONG;

	if (spool)
		unlink(spool);
	if (status == SQLITE_CANTOPEN)
		return wkl_error_errno(code, "cannot write %s", wkl_output_name(database->output));
	return check(database, status);
}

struct wkl_error *wkl_database_new(struct wkl_output *output, struct wkl_pool *pool,
				   struct wkl_sink **result)
{
	static const struct wkl_sink_ops ops = { .begin = begin,
						 .take_rows = take_rows,
						 .end = end,
						 .abandon = abandon,
						 .free = free_database };
	struct database *database = g_new(struct database, 1);
	WKL_AUTO(wkl_sink) struct wkl_sink *sink = &database->sink;
	// A draft that fails is thrown away, so it needs no journal.
	g_autofree char *settings = g_strdup_printf(
		"PRAGMA page_size = %d; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
		"PRAGMA cache_size = -8192; PRAGMA threads = %u; BEGIN",
		PAGE_BYTES, wkl_pool_threads(pool) - 1);

	*database = (struct database){ .sink = { .ops = &ops, .joins_tables = true },
				       .output = output,
				       .pool = pool };
	WKL_TRY(open_connection(database));
	WKL_TRY(execute(database, settings));
	*result = g_steal_pointer(&sink);
	return NULL;
}

void wkl_database_name_tables(struct wkl_sink *sink, const char *name)
{
	((struct database *)sink)->name = name;
}

struct wkl_error *wkl_database_index(struct wkl_sink *sink, const char *table, const char *column)
{
	g_autofree char *sql = g_strdup_printf("CREATE INDEX \"%s_by_%s\" ON \"%s\" (\"%s\")",
					       table, column, table, column);

	return execute((struct database *)sink, sql);
}

static struct wkl_error *copy_spool(struct database *database)
{
	g_autofree char *bytes = g_malloc(COPY_SIZE);
	struct wkl_file *spool = &database->file;

	spool->size = MAX(lseek(spool->fd, 0, SEEK_END), 0);
	for (uint64_t done = 0; done < spool->size; done += COPY_SIZE) {
		size_t size = MIN(spool->size - done, COPY_SIZE);

		WKL_TRY(wkl_file_read(spool, done, bytes, size));
		WKL_TRY(wkl_output_write(database->output, bytes, size));
	}
	return NULL;
}

/* Whether the file is SQLite's. It ignores one that begins otherwise, so that one can stay. */
static bool is_leftover(const char *path)
{
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file file = { 0 };
	uint32_t start = 0;

	// One that is empty, zeroed or unreadable goes too.
	wkl_error_free(wkl_file_open(&file, path)
			       ?: wkl_file_read(&file, 0, &start, MIN(file.size, sizeof(start))));
	return g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
	       (!start || start == LOG_INDEX_VERSION ||
		(GUINT32_FROM_BE(start) & ~1U) == LOG_MAGIC ||
		GUINT32_FROM_BE(start) == JOURNAL_MAGIC);
}

/* SQLite would play an earlier database's log or journal into the new one. */
static void displace_leftovers(struct wkl_output *output)
{
	static const char *const suffixes[] = { "-wal", "-shm", "-journal" };

	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		g_autofree char *path = g_strconcat(wkl_output_target(output), suffixes[i], NULL);

		if (is_leftover(path))
			wkl_output_displace(output, path);
	}
}

struct wkl_error *wkl_database_finish(struct wkl_sink *sink)
{
	struct database *database = (struct database *)sink;

	WKL_TRY(execute(database, "COMMIT"));
	if (database->is_spooled)
		return copy_spool(database);
	displace_leftovers(database->output);
	return NULL;
}
