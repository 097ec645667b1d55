#include "event/diagnostic.h"

static void clear(void *item)
{
	struct wkl_diagnostic *diagnostic = item;

	g_free((char *)diagnostic->trace);
	g_free((char *)diagnostic->subject);
	for (size_t i = 0; i < WKL_DIAGNOSTIC_DETAILS; i++)
		g_free((char *)diagnostic->details[i]);
}

GArray *wkl_diagnostics_new(void)
{
	GArray *diagnostics = g_array_new(FALSE, FALSE, sizeof(struct wkl_diagnostic));

	g_array_set_clear_func(diagnostics, clear);
	return diagnostics;
}

void wkl_diagnostics_add(GArray *diagnostics, struct wkl_diagnostic diagnostic)
{
	if (!diagnostic.count)
		return;
	diagnostic.trace = g_strdup(diagnostic.trace);
	diagnostic.subject = g_strdup(diagnostic.subject);
	for (size_t i = 0; i < WKL_DIAGNOSTIC_DETAILS; i++)
		diagnostic.details[i] = g_strdup(diagnostic.details[i]);
	g_array_append_val(diagnostics, diagnostic);
}
