/* Three threads map and touch a page at a time, while a fourth maps and fills 64 MiB again and
 * again. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

static void map_once(size_t size)
{
	munmap(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		    -1, 0),
	       size);
}

static void *load_index(void *unused)
{
	pthread_setname_np(pthread_self(), "indexer");
	while (true)
		map_once(64 << 20);
	return unused;
}

static void *handle_requests(void *unused)
{
	pthread_setname_np(pthread_self(), "handler");
	for (int i = 0; i < 60; i++) {
		map_once(4096);
		usleep(2000);
	}
	return unused;
}

int main(void)
{
	pthread_t indexer, handlers[3];

	pthread_create(&indexer, NULL, load_index, NULL);
	for (int i = 0; i < 3; i++)
		pthread_create(&handlers[i], NULL, handle_requests, NULL);
	for (int i = 0; i < 3; i++)
		pthread_join(handlers[i], NULL);
	return 0;
}
