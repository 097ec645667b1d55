/* What the text of `perf script` says of its own coverage. kernel/audit.c infers the rest. */
#include "readers/text/trace.h"

void wkl_text_judge_scope(struct wkl_source *source)
{
	// It prints them only with --show-lost-events.
	source->facts.hides_losses = !source->losses.count;
	// Only a recording of whole CPUs is sure to number them.
	source->facts.per_task = !source->cpus.count;
	WKL_FOR_EACH (type, &source->types) {
		if (g_str_has_prefix((*type)->name, "PERF_RECORD_SWITCH")) {
			source->facts.per_task = !strstr((*type)->name, "CPU_WIDE");
			source->facts.states_scope = true;
			break;
		}
	}
}
