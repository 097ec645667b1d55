/*
 * Clients of a server on the loopback, whose replies end with "END\r\n". A path is asked for by
 * HTTP, and anything else is sent as a line. They run for SECONDS, or until SIGTERM.
 */

#define _GNU_SOURCE
#include "clock.h"

#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int port, think_ms, requests_per_connection;
static char request[256];
static _Atomic int64_t replies, waited;

static int connect_to_server(void)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		err(1, "port %d", port);
	return fd;
}

static void call_server(int fd)
{
	char reply[4096];
	size_t length = 0;

	if (write(fd, request, strlen(request)) < 0)
		err(1, "write");
	while (!memmem(reply, length, "END\r\n", 5)) {
		ssize_t count = read(fd, reply + length, sizeof(reply) - length);

		if (count <= 0)
			errx(1, "the reply has no end");
		length += count;
	}
}

static void *run_client(void *unused)
{
	for (;;) {
		int64_t start = now();
		int fd = connect_to_server();

		for (int i = 0; i < requests_per_connection; i++) {
			call_server(fd);
			waited += now() - start;
			replies++;
			if (think_ms)
				usleep(think_ms * 1000);
			start = now();
		}
		close(fd);
	}
	return unused;
}

int main(int argc, char **argv)
{
	int64_t start = now();
	pthread_t client;
	sigset_t stop;

	if (argc != 7)
		errx(2, "usage: ask PORT REQUEST CLIENTS THINK_MS REQUESTS_PER_CONNECTION SECONDS");
	port = atoi(argv[1]);
	snprintf(request, sizeof(request),
		 argv[2][0] == '/' ? "GET %s HTTP/1.1\r\nHost: lab\r\n\r\n" : "%s\r\n", argv[2]);
	think_ms = atoi(argv[4]);
	requests_per_connection = atoi(argv[5]);

	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
	for (int i = 0; i < atoi(argv[3]); i++)
		pthread_create(&client, NULL, run_client, NULL);
	sigtimedwait(&stop, NULL, &(struct timespec){ .tv_sec = atoi(argv[6]) });

	double wall = seconds(now() - start);

	printf("wall_s %.3f replies_per_s %.1f mean_ms %.2f\n", wall, replies / wall,
	       1000 * seconds(waited) / replies);
	return 0;
}
