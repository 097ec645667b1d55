/* Computes until it has used some CPU time. Copies under other names stand for different jobs. */

#define _GNU_SOURCE
#include "clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void compute(void)
{
	for (volatile int i = 0; i < 100000; i++)
		continue;
}

int main(int argc, char **argv)
{
	/* The process has already used some, as the programs that came before exec. */
	int64_t start = now(), used = read_clock(CLOCK_PROCESS_CPUTIME_ID);

	if (argc != 2) {
		fputs("usage: burn MILLISECONDS\n", stderr);
		return 2;
	}
	while (read_clock(CLOCK_PROCESS_CPUTIME_ID) - used < atol(argv[1]) * MILLISECOND)
		compute();
	printf("%s pid %d start %.6f end %.6f cpu_s %.3f\n", program_invocation_short_name,
	       getpid(), seconds(start), seconds(now()),
	       seconds(read_clock(CLOCK_PROCESS_CPUTIME_ID) - used));
	return 0;
}
