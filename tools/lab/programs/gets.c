/* Four clients send GETs to the local Redis for 3 s. redis-benchmark has no limit of time. */

#include "clock.h"

#include <err.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	CLIENTS = 4,
	MOST_REQUESTS = 1000000,
	REDIS_PORT = 6379,
};

static int64_t latencies[MOST_REQUESTS + CLIENTS];
static atomic_size_t requests;

static void *send_gets(void *end)
{
	static const char request[] = "GET absent\r\n";
	const struct sockaddr_in server = { .sin_family = AF_INET,
					    .sin_port = htons(REDIS_PORT),
					    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	char reply[64];

	if (connect(fd, (const struct sockaddr *)&server, sizeof(server)) != 0)
		err(1, "connect");
	for (int64_t start = now(); start < *(int64_t *)end && requests < MOST_REQUESTS;
	     start = now()) {
		if (write(fd, request, sizeof(request) - 1) < 0 ||
		    read(fd, reply, sizeof(reply)) <= 0)
			err(1, "GET");
		latencies[requests++] = now() - start;
	}
	close(fd);
	return NULL;
}

static int compare_times(const void *a, const void *b)
{
	int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;

	return (first > second) - (first < second);
}

int main(void)
{
	pthread_t clients[CLIENTS];
	int64_t end = now() + 3 * SECOND;

	for (int i = 0; i < CLIENTS; i++)
		pthread_create(&clients[i], NULL, send_gets, &end);
	for (int i = 0; i < CLIENTS; i++)
		pthread_join(clients[i], NULL);
	if (!requests)
		errx(1, "no request was sent in time");
	qsort(latencies, requests, sizeof(*latencies), compare_times);
	printf("requests %zu p50_s %.6f p99_s %.6f max_s %.6f\n", (size_t)requests,
	       seconds(latencies[requests / 2]), seconds(latencies[requests * 99 / 100]),
	       seconds(latencies[requests - 1]));
	return 0;
}
