/*
 * Threads whose waits are known, to check what a recording carries.
 *
 *     blocked deadlock     two threads take first_lock and second_lock in opposite orders
 *     blocked busy         for a second, a thread waits for table.lock while its holder runs JIT
 * code
 */

#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t first_lock, second_lock;
static pthread_barrier_t both_hold;
static struct {
	char rows[64];
	pthread_mutex_t lock;
} table;

static void *take_both(void *first)
{
	pthread_setname_np(pthread_self(), first == &first_lock ? "forwards" : "backwards");
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(first == &first_lock ? &second_lock : &first_lock);
	return NULL;
}

static void *wait_for_table(void *unused)
{
	pthread_setname_np(pthread_self(), "waiter");
	pthread_mutex_lock(&table.lock);
	return unused;
}

/* It refers to nothing, so a copy of it runs anywhere. */
static void count_down(volatile long count)
{
	while (count)
		count--;
}

static int run_copied_code(void)
{
	enum {
		CODE_SIZE = 128
	};
	char name[64], *code = mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	snprintf(name, sizeof(name), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(name, "w");

	if (!map || code == MAP_FAILED)
		return 1;
	fprintf(map, "%lx %x copied_code\n", (unsigned long)code, CODE_SIZE);
	fclose(map);
	memcpy(code, (const void *)count_down, CODE_SIZE);
	__builtin___clear_cache(code, code + CODE_SIZE);
	for (clock_t end = clock() + CLOCKS_PER_SEC; clock() < end;)
		((void (*)(long))code)(1000000);
	return 0;
}

int main(int argc, char **argv)
{
	pthread_t other;

	if (argc == 2 && !strcmp(argv[1], "deadlock")) {
		pthread_barrier_init(&both_hold, NULL, 2);
		pthread_create(&other, NULL, take_both, &second_lock);
		take_both(&first_lock);
	}
	printf("table.lock %p\n", (void *)&table.lock);
	pthread_mutex_lock(&table.lock);
	pthread_create(&other, NULL, wait_for_table, NULL);

	int status = run_copied_code();

	pthread_mutex_unlock(&table.lock);
	pthread_join(other, NULL);
	return status;
}
