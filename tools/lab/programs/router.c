/*
 * Four threads look routes up under a read-write lock, until SIGTERM, while another reloads them.
 * It parses them "inside" or "outside" the lock.
 */

#define _GNU_SOURCE
#include "clock.h"

#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
	FORWARDERS = 4
};

static pthread_rwlock_t routes_lock = PTHREAD_RWLOCK_INITIALIZER;
static _Atomic int64_t lookups, waited;
static bool parses_inside;

static void lookup_route(void)
{
	int64_t start = now();

	pthread_rwlock_rdlock(&routes_lock);
	waited += now() - start;
	lookups++;
	pthread_rwlock_unlock(&routes_lock);
}

static void *forward(void *name)
{
	pthread_setname_np(pthread_self(), name);
	for (;;) {
		lookup_route();
		usleep(5000);
	}
	return NULL;
}

static void parse_routes(void)
{
	for (int64_t end = now() + 250 * MILLISECOND; now() < end;)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

static void *reload_routes(void *name)
{
	pthread_setname_np(pthread_self(), name);
	for (;;) {
		if (!parses_inside)
			parse_routes();
		pthread_rwlock_wrlock(&routes_lock);
		if (parses_inside)
			parse_routes();
		pthread_rwlock_unlock(&routes_lock);
		usleep(30000);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	int64_t start = now();
	char names[FORWARDERS][16];
	pthread_t thread;
	sigset_t stop;

	if (argc != 2 || (strcmp(argv[1], "inside") != 0 && strcmp(argv[1], "outside") != 0))
		errx(2, "usage: router inside|outside");
	parses_inside = strcmp(argv[1], "inside") == 0;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
	for (int i = 0; i < FORWARDERS; i++) {
		snprintf(names[i], sizeof(names[i]), "forward-%d", i);
		pthread_create(&thread, NULL, forward, names[i]);
	}
	pthread_create(&thread, NULL, reload_routes, "reloader");
	sigwaitinfo(&stop, NULL);

	double wall = seconds(now() - start);

	printf("wall_s %.3f lookups_per_s %.1f routes_lock %p waited_s %.3f\n", wall,
	       lookups / wall, (void *)&routes_lock, seconds(waited));
	return 0;
}
