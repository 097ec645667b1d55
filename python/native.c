/* wakeline._native: wakeline.h in Python's terms. It uses only the stable ABI. */

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <wakeline.h>

// After Python.h, which must come first.
#include "base/pool.h"

#define QUERY "wakeline.query"
#define RESULT "wakeline.result"
/* The Arrow PyCapsule interface fixes these two. */
#define STREAM "arrow_array_stream"
#define SCHEMA "arrow_schema"

#define UNUSED __attribute__((unused))

/* Takes the error, and returns NULL. */
static PyObject *raise_error(struct wkl_error *error)
{
	enum wkl_code code = wkl_error_code(error);
	PyObject *errors = code == WKL_CODE_NO_MEMORY ? PyErr_NoMemory()
						      : PyImport_ImportModule("wakeline._errors");
	const char *name = code == WKL_CODE_USAGE ? "UsageError" : "Error";
	PyObject *type = errors ? PyObject_GetAttrString(errors, name) : NULL;

	if (type)
		PyErr_SetString(type, wkl_error_message(error));
	Py_XDECREF(type);
	Py_XDECREF(errors);
	wkl_error_free(error);
	return NULL;
}

/* Takes @p item. On failure it drops the list and returns NULL, as it does if given NULL. */
static PyObject *append(PyObject *list, PyObject *item)
{
	if (list && (!item || PyList_Append(list, item)))
		Py_CLEAR(list);
	Py_XDECREF(item);
	return list;
}

static int to_query(PyObject *capsule, struct wkl_query **query)
{
	return (*query = PyCapsule_GetPointer(capsule, QUERY)) != NULL;
}

static int to_result(PyObject *capsule, struct wkl_result **result)
{
	return (*result = PyCapsule_GetPointer(capsule, RESULT)) != NULL;
}

static void free_query(PyObject *capsule)
{
	wkl_query_free(PyCapsule_GetPointer(capsule, QUERY));
}

static void free_result(PyObject *capsule)
{
	wkl_result_free(PyCapsule_GetPointer(capsule, RESULT));
}

/* A consumer that moved the stream or the schema out has cleared `release`. */
static void free_stream(PyObject *capsule)
{
	struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM);

	if (stream->release)
		stream->release(stream);
	free(stream);
}

static void free_schema(PyObject *capsule)
{
	struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, SCHEMA);

	if (schema->release)
		schema->release(schema);
	free(schema);
}

static PyObject *version(UNUSED PyObject *module, UNUSED PyObject *nothing)
{
	return PyUnicode_FromString(wkl_version());
}

static PyObject *has_room_for_thread(UNUSED PyObject *module, UNUSED PyObject *nothing)
{
	WKL_AUTO(wkl_pool) struct wkl_pool *pool = wkl_pool_new(2);

	return PyBool_FromLong(wkl_pool_threads(pool) > 1);
}

static PyObject *list_options(const struct wkl_report *report)
{
	static const char *const kinds[] = {
		[WKL_TAKES_FLAG] = "flag",	   [WKL_TAKES_TEXT] = "text",
		[WKL_TAKES_LIST] = "list",	   [WKL_TAKES_COUNT] = "count",
		[WKL_TAKES_DURATION] = "duration", [WKL_TAKES_CHOICE] = "choice",
	};
	PyObject *list = PyList_New(0);
	const struct wkl_option *option;

	for (size_t i = 0; list && (option = wkl_option_at(report, i)); i++)
		list = append(list,
			      Py_BuildValue("sszs", wkl_option_name(option),
					    kinds[wkl_option_takes(option)],
					    wkl_option_value(option), wkl_option_help(option)));
	return list;
}

static PyObject *reports(UNUSED PyObject *module, UNUSED PyObject *nothing)
{
	PyObject *list = PyList_New(0);
	const struct wkl_report *report;

	for (size_t i = 0; list && (report = wkl_report_at(i)); i++)
		list = append(list, Py_BuildValue("sssNN", wkl_report_name(report),
						  wkl_report_summary(report),
						  wkl_report_description(report),
						  PyBool_FromLong(wkl_report_reads_traces(report)),
						  list_options(report)));
	return list;
}

static PyObject *new_query(UNUSED PyObject *module, PyObject *arguments)
{
	const char *report;
	struct wkl_query *query;

	if (!PyArg_ParseTuple(arguments, "s", &report))
		return NULL;

	struct wkl_error *error = wkl_query_new(report, &query);
	PyObject *capsule = error ? raise_error(error) : PyCapsule_New(query, QUERY, free_query);

	if (!capsule)
		wkl_query_free(query);
	return capsule;
}

static PyObject *add_trace(UNUSED PyObject *module, PyObject *arguments)
{
	struct wkl_query *query;
	const char *path;

	if (!PyArg_ParseTuple(arguments, "O&y", to_query, &query, &path))
		return NULL;
	wkl_query_add_trace(query, path);
	return Py_NewRef(Py_None);
}

static PyObject *set_option(UNUSED PyObject *module, PyObject *arguments)
{
	struct wkl_query *query;
	const char *name, *value;

	if (!PyArg_ParseTuple(arguments, "O&sy", to_query, &query, &name, &value))
		return NULL;

	struct wkl_error *error = wkl_query_set(query, name, value);

	return error ? raise_error(error) : Py_NewRef(Py_None);
}

static PyObject *cancel(UNUSED PyObject *module, PyObject *capsule)
{
	struct wkl_query *query;

	if (!to_query(capsule, &query))
		return NULL;
	wkl_query_cancel(query);
	return Py_NewRef(Py_None);
}

/* The result, and the message if it passed a threshold. */
static PyObject *run(UNUSED PyObject *module, PyObject *capsule)
{
	struct wkl_query *query;
	struct wkl_result *result;

	if (!to_query(capsule, &query))
		return NULL;

	PyThreadState *thread = PyEval_SaveThread();
	struct wkl_error *error = wkl_query_run(query, &result);

	PyEval_RestoreThread(thread);
	if (!result)
		return raise_error(error);

	PyObject *wrapped = PyCapsule_New(result, RESULT, free_result);
	PyObject *pair = Py_BuildValue("Nz", wrapped, error ? wkl_error_message(error) : NULL);

	if (!wrapped)
		wkl_result_free(result);
	wkl_error_free(error);
	return pair;
}

static PyObject *list_remarks(PyObject *capsule,
			      const char *(*remark)(const struct wkl_query *, size_t))
{
	struct wkl_query *query;
	PyObject *list = to_query(capsule, &query) ? PyList_New(0) : NULL;

	for (size_t i = 0; list && remark(query, i); i++)
		list = append(list, PyUnicode_FromString(remark(query, i)));
	return list;
}

static PyObject *notes(UNUSED PyObject *module, PyObject *capsule)
{
	return list_remarks(capsule, wkl_query_note);
}

static PyObject *warnings(UNUSED PyObject *module, PyObject *capsule)
{
	return list_remarks(capsule, wkl_query_warning);
}

static PyObject *row_count(UNUSED PyObject *module, PyObject *capsule)
{
	struct wkl_result *result;

	return to_result(capsule, &result) ? PyLong_FromSize_t(wkl_result_rows(result)) : NULL;
}

static PyObject *columns(UNUSED PyObject *module, PyObject *capsule)
{
	struct wkl_result *result;
	PyObject *list = to_result(capsule, &result) ? PyList_New(0) : NULL;

	for (size_t i = 0; list && i < wkl_result_columns(result); i++)
		list = append(list, PyUnicode_FromString(wkl_result_column_name(result, i)));
	return list;
}

static PyObject *cell(const struct wkl_result *result, size_t row, size_t column)
{
	int64_t integer;
	double real;
	const char *text;
	size_t length;

	if (wkl_result_integer(result, row, column, &integer))
		return wkl_result_column_type(result, column) == WKL_TYPE_BOOLEAN
			       ? PyBool_FromLong(integer)
			       : PyLong_FromLongLong(integer);
	if (wkl_result_real(result, row, column, &real))
		return PyFloat_FromDouble(real);
	if (wkl_result_text(result, row, column, &text, &length))
		return PyUnicode_FromStringAndSize(text, length);
	return Py_NewRef(Py_None);
}

static PyObject *cells(UNUSED PyObject *module, PyObject *arguments)
{
	struct wkl_result *result;
	Py_ssize_t row;

	if (!PyArg_ParseTuple(arguments, "O&n", to_result, &result, &row))
		return NULL;

	PyObject *list = PyList_New(0);

	for (size_t i = 0; list && i < wkl_result_columns(result); i++)
		list = append(list, cell(result, row, i));
	return list;
}

/* A capsule of zeroed memory, which @p destroy frees. */
static PyObject *new_box(size_t size, const char *name, PyCapsule_Destructor destroy)
{
	void *memory = calloc(1, size);
	PyObject *box = memory ? PyCapsule_New(memory, name, destroy) : PyErr_NoMemory();

	if (!box)
		free(memory);
	return box;
}

static PyObject *stream(UNUSED PyObject *module, PyObject *capsule)
{
	struct wkl_result *result;
	PyObject *box = to_result(capsule, &result)
				? new_box(sizeof(struct ArrowArrayStream), STREAM, free_stream)
				: NULL;

	if (box)
		wkl_result_stream(result, PyCapsule_GetPointer(box, STREAM));
	return box;
}

static PyObject *schema(UNUSED PyObject *module, PyObject *capsule)
{
	struct wkl_result *result;
	struct ArrowArrayStream source;
	PyObject *box = to_result(capsule, &result)
				? new_box(sizeof(struct ArrowSchema), SCHEMA, free_schema)
				: NULL;

	if (box) {
		wkl_result_stream(result, &source);
		source.get_schema(&source, PyCapsule_GetPointer(box, SCHEMA));
		source.release(&source);
	}
	return box;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
	static PyMethodDef functions[] = {
		{ "version", version, METH_NOARGS },
		{ "has_room_for_thread", has_room_for_thread, METH_NOARGS },
		{ "reports", reports, METH_NOARGS },
		{ "new_query", new_query, METH_VARARGS },
		{ "add_trace", add_trace, METH_VARARGS },
		{ "set_option", set_option, METH_VARARGS },
		{ "cancel", cancel, METH_O },
		{ "run", run, METH_O },
		{ "notes", notes, METH_O },
		{ "warnings", warnings, METH_O },
		{ "row_count", row_count, METH_O },
		{ "columns", columns, METH_O },
		{ "cells", cells, METH_VARARGS },
		{ "stream", stream, METH_O },
		{ "schema", schema, METH_O },
		{ 0 },
	};
	static PyModuleDef module = { PyModuleDef_HEAD_INIT, "_native", .m_methods = functions };

	return PyModuleDef_Init(&module);
}
