/*
 * usage: limited_host KIB REPORT TRACE [OPTION VALUE]...
 *
 * Runs a report with so much address space to spare, and prints its rows' number or "no memory".
 * Like a host that is deep in its own calls, it has no stack left that is mapped already.
 */

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <wakeline.h>

#define STACK_IN_USE (512 * 1024)

static void leave_to_spare(unsigned long kibibytes)
{
	FILE *sizes = fopen("/proc/self/statm", "r");
	unsigned long pages;
	struct rlimit limit;

	if (!sizes || fscanf(sizes, "%lu", &pages) != 1 || getrlimit(RLIMIT_AS, &limit))
		exit(2);
	fclose(sizes);
	limit.rlim_cur = pages * (unsigned long)getpagesize() + kibibytes * 1024;
	if (setrlimit(RLIMIT_AS, &limit))
		exit(2);
}

int main(int count, char **words)
{
	volatile char frames[STACK_IN_USE];
	struct wkl_query *query;
	struct wkl_result *result;

	frames[0] = 0;
	if (count < 4 || wkl_query_new(words[2], &query))
		return 2;
	wkl_query_add_trace(query, words[3]);
	for (int i = 4; i + 1 < count; i += 2)
		if (wkl_query_set(query, words[i], words[i + 1]))
			return 2;
	leave_to_spare(strtoul(words[1], NULL, 10));

	struct wkl_error *error = wkl_query_run(query, &result);

	if (error)
		puts(wkl_error_code(error) == WKL_CODE_NO_MEMORY ? "no memory"
								 : wkl_error_message(error));
	else
		printf("%zu\n", wkl_result_rows(result));
	return frames[0];
}
