/* A stage of a pipeline. It computes for each block, which it reads unless it is given a count. */

#define _GNU_SOURCE
#include "clock.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	static char block[16384];

	if (argc != 2 && argc != 3) {
		fputs("usage: stage MILLISECONDS [BLOCKS]\n", stderr);
		return 2;
	}
	setvbuf(stdin, NULL, _IONBF, 0);
	setvbuf(stdout, NULL, _IONBF, 0);
	for (int i = 0; argc == 3 ? i < atoi(argv[2]) : fread(block, sizeof(block), 1, stdin);
	     i++) {
		use_cpu(atol(argv[1]) * MILLISECOND);
		fwrite(block, sizeof(block), 1, stdout);
	}
	return 0;
}
