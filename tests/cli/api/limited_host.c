/*
 * usage: limited_host main|thread KIB REPORT TRACE [OPTION VALUE]...
 *
 * Runs a report with so much address space to spare, and prints its rows' number or "no memory".
 * Like a host that is deep in its own calls, it has no stack left that is mapped already.
 */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

static void *run(void *query)
{
	struct wkl_result *result;
	struct wkl_error *error = wkl_query_run(query, &result);

	if (error)
		puts(wkl_error_code(error) == WKL_CODE_NO_MEMORY ? "no memory"
								 : wkl_error_message(error));
	else
		printf("%zu\n", wkl_result_rows(result));
	return NULL;
}

/* It starts under the limit, so that glibc may have no arena for it. */
static void run_in_thread(struct wkl_query *query)
{
	static char stack[STACK_IN_USE];
	pthread_attr_t attributes;
	pthread_t thread;

	if (pthread_attr_init(&attributes) ||
	    pthread_attr_setstack(&attributes, stack, sizeof(stack)) ||
	    pthread_create(&thread, &attributes, run, query) || pthread_join(thread, NULL))
		exit(2);
}

int main(int count, char **words)
{
	volatile char frames[STACK_IN_USE];
	struct wkl_query *query;

	frames[0] = 0;
	if (count < 5 || wkl_query_new(words[3], &query))
		return 2;
	wkl_query_add_trace(query, words[4]);
	for (int i = 5; i + 1 < count; i += 2)
		if (wkl_query_set(query, words[i], words[i + 1]))
			return 2;
	leave_to_spare(strtoul(words[2], NULL, 10));
	if (!strcmp(words[1], "thread"))
		run_in_thread(query);
	else
		run(query);
	return frames[0];
}
