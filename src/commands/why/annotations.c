/* The notes and columns that stacks and counters add to a path. */

#include "graph/annotations.h"
#include "commands/why/why.h"
#include "report/rates.h"

void wkl_why_note_annotations(const struct wkl_why *why)
{
	const struct wkl_path_annotations *annotations = &why->annotations;
	const struct wkl_graph *graph = why->graph;
	struct wkl_run *run = why->run;
	const struct wkl_annotations *stored = wkl_graph_annotations(graph);

	if (!stored)
		return;
	wkl_run_give_notes(run, wkl_stack_resolver_notes(annotations->resolver));
	for (size_t host = 0; host < stored->rates.count && annotations->work.count; host++) {
		const struct wkl_text *name = wkl_host_name(&graph->hosts, host);

		wkl_run_note_rate(run, name ? name->bytes : wkl_run_trace_name(run),
				  annotations->rates[host], WKL_MHZ_BY_TIME);
	}
}

void wkl_why_add_annotation_columns(const struct wkl_path_annotations *annotations,
				    struct wkl_table *table, struct wkl_column *columns)
{
	if (annotations->has_locations) {
		columns[table->column_count++] =
			(struct wkl_column){ .name = "syscall", .type = WKL_COLUMN_TEXT };
		columns[table->column_count++] =
			(struct wkl_column){ .name = "function", .type = WKL_COLUMN_TEXT };
	}
	if (annotations->has_work) {
		columns[table->column_count++] =
			(struct wkl_column){ .name = "ipc", .type = WKL_COLUMN_RATIO };
		columns[table->column_count++] =
			(struct wkl_column){ .name = "freq_mhz", .type = WKL_COLUMN_RATIO };
	}
}

union wkl_cell *wkl_why_fill_annotations(const struct wkl_path_annotations *annotations,
					 union wkl_cell *cells,
					 const struct wkl_resolved_stack *resolved,
					 const struct wkl_cause_account *account, double ipc,
					 double mhz)
{
	if (annotations->has_locations) {
		(cells++)->text = resolved->call;
		(cells++)->text = account->function ?: resolved->function;
	}
	if (annotations->has_work) {
		(cells++)->real = ipc;
		(cells++)->real = mhz;
	}
	return cells;
}

char *wkl_speed_words(double ipc, double mhz)
{
	if (isnan(mhz))
		return isnan(ipc) ? NULL : g_strdup_printf("%.2f IPC", ipc);
	return isnan(ipc) ? g_strdup_printf("%.0f MHz", mhz)
			  : g_strdup_printf("%.2f IPC and %.0f MHz", ipc, mhz);
}
