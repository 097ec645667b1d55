/* Dirties fresh memory, or reads a mapped file at random for 3 s. */

#include "clock.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static void dirty_memory(size_t size)
{
	volatile char *memory = malloc(size);

	if (!memory)
		err(1, "malloc");
	for (size_t at = 0, page = getpagesize(); at < size; at += page)
		memory[at] = 1;
	free((void *)memory);
}

static void read_at_random(const char *path)
{
	int fd = open(path, O_RDONLY);

	if (fd < 0)
		err(1, "%s", path);

	off_t size = lseek(fd, 0, SEEK_END);
	volatile char *file = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	if (file == MAP_FAILED)
		err(1, "%s", path);
	/* No reading ahead, so that each fault is one request to the disk. */
	madvise((void *)file, size, MADV_RANDOM);
	for (int64_t end = now() + 3 * SECOND; now() < end;)
		(void)file[random() % size];
}

int main(int argc, char **argv)
{
	int64_t start = now();
	struct rusage usage;

	if (argc == 3 && strcmp(argv[1], "dirty") == 0)
		dirty_memory((size_t)atol(argv[2]) << 20);
	else if (argc == 3 && strcmp(argv[1], "read") == 0)
		read_at_random(argv[2]);
	else
		errx(2, "usage: pages dirty MIB | pages read FILE");
	getrusage(RUSAGE_SELF, &usage);
	printf("wall_s %.3f cpu_s %.3f major_faults %ld minor_faults %ld\n", seconds(now() - start),
	       seconds(read_clock(CLOCK_PROCESS_CPUTIME_ID)), usage.ru_majflt, usage.ru_minflt);
	return 0;
}
