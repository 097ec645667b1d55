/*
 * Workloads whose scheduling behaviour is known by construction.
 *
 * usage: workloads NAME [key=value...]
 *
 * The truth goes to standard output as tab-separated lines once the workload
 * is over, so that no output disturbs it.  Times are CLOCK_MONOTONIC in ns.
 *
 *   workload NAME
 *   param    KEY VALUE
 *   begin    TIME TID PID COMM          (COMM has \xNN for unprintable bytes)
 *   mark     TIME TID LABEL A B
 *   end      TIME TID CPU_NS VOLUNTARY_SWITCHES INVOLUNTARY_SWITCHES
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#ifdef WITH_UST
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "messages-tp.h"
#else
#define lttng_ust_tracepoint(...) ((void)0)
#endif

static int rounds, spin_ms, sleep_ms, width;
static int request[MAX_THREADS][2], reply[MAX_THREADS][2];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void make_pipes(int n)
{
	CHECK(n <= MAX_THREADS);
	for (int i = 0; i < n; i++)
		CHECK(!pipe(request[i]) && !pipe(reply[i]));
}

/*
 * chain: A asks B over a pipe (through "relays" more threads), B asks C over a
 * condition variable, and C spins and then sleeps.  The noise threads talk to
 * nobody, so they are never on A's critical path.
 */

static pthread_cond_t asked = PTHREAD_COND_INITIALIZER, answered = PTHREAD_COND_INITIALIZER;
static int asked_count, answered_count;
static atomic_bool chain_over;

static void post(pthread_cond_t *cond, int *count)
{
	pthread_mutex_lock(&mutex);
	++*count;
	pthread_mutex_unlock(&mutex);
	pthread_cond_signal(cond);
}

static void await(pthread_cond_t *cond, const int *count, int round)
{
	pthread_mutex_lock(&mutex);
	while (*count <= round)
		pthread_cond_wait(cond, &mutex);
	pthread_mutex_unlock(&mutex);
}

static void chain_a(int link)
{
	for (int r = 0; r < rounds; r++) {
		settle();
		mark("request", r, 0);
		put(request[link][1], r);
		get(reply[link][0]);
		mark("response", r, 0);
	}
	chain_over = 1;
}

static void chain_relay(int link)
{
	for (int r = 0; r < rounds; r++) {
		put(request[link + 1][1], get(request[link][0]));
		put(reply[link][1], get(reply[link + 1][0]));
	}
}

static void chain_b(int link)
{
	for (int r = 0; r < rounds; r++) {
		get(request[link][0]);
		mark("ask", r, 0);
		post(&asked, &asked_count);
		await(&answered, &answered_count, r);
		mark("answered", r, 0);
		put(reply[link][1], r);
	}
}

static void chain_c(int index)
{
	for (int r = 0; r < rounds; r++) {
		await(&asked, &asked_count, r);
		mark("spin", r, index);
		spin(spin_ms);
		mark("sleep", r, index);
		nap(sleep_ms);
		mark("awake", r, index);
		post(&answered, &answered_count);
	}
}

static void chain_noise(int index)
{
	while (!chain_over) {
		spin(2);
		nap(3 + index);
	}
}

static void chain(void)
{
	int relays = param("relays", 0), noise = param("noise", 1);

	rounds = param("rounds", 3);
	spin_ms = param("spin_ms", 30);
	sleep_ms = param("sleep_ms", 50);
	make_pipes(relays + 1);
	for (int i = 0; i < noise; i++)
		start("noise-#", chain_noise, i);
	start("chain-C", chain_c, 0);
	start("chain-B", chain_b, relays);
	for (int i = 0; i < relays; i++)
		start("chain-relay-#", chain_relay, i);
	start("chain-A", chain_a, 0);
}

/* lock: threads take turns spinning under one mutex. */

static void lock_worker(int index)
{
	settle();
	for (int r = 0; r < rounds; r++) {
		mark("want", r, index);
		pthread_mutex_lock(&mutex);
		mark("acquired", r, index);
		spin(spin_ms);
		mark("releasing", r, index);
		pthread_mutex_unlock(&mutex);
		nap(sleep_ms);
	}
}

static void lock(void)
{
	width = param("threads", 4);
	rounds = param("rounds", 5);
	spin_ms = param("hold_ms", 10);
	sleep_ms = param("pause_ms", 5);
	for (int i = 0; i < width; i++)
		start("lock-#", lock_worker, i);
}

/* disk: each waiter asks its writer for an O_DIRECT write and an fsync. */

static int block_size;

static void disk_writer(int index)
{
	int fd = open("/var/tmp", O_TMPFILE | O_WRONLY | O_DIRECT, 0600);
	char *block = aligned_alloc(4096, block_size);

	CHECK(fd >= 0 && block);
	memset(block, 'x', block_size);
	for (int r = 0; r < rounds; r++) {
		get(request[index][0]);
		mark("write", r, block_size);
		CHECK(write(fd, block, block_size) == block_size);
		mark("fsync", r, 0);
		CHECK(!fsync(fd));
		mark("synced", r, 0);
		put(reply[index][1], r);
	}
	free(block);
	close(fd);
}

static void disk_waiter(int index)
{
	for (int r = 0; r < rounds; r++) {
		settle();
		mark("request", r, index);
		put(request[index][1], r);
		get(reply[index][0]);
		mark("response", r, index);
	}
}

static void disk(void)
{
	width = param("writers", 1);
	rounds = param("rounds", 5);
	block_size = param("kib", 1024) * 1024;
	make_pipes(width);
	for (int i = 0; i < width; i++) {
		start("disk-writer-#", disk_writer, i);
		start("disk-waiter-#", disk_waiter, i);
	}
}

/*
 * tcp: calls to a server that spins before it answers; client N uses port
 * 7000 + N.  tcp-server and tcp-client are its halves, for two linked guests.
 */

static const char *server_host = "127.0.0.1";
static int listeners[MAX_THREADS];

static int tcp_socket(int index, int (*attach)(int, const struct sockaddr *, socklen_t))
{
	struct sockaddr_in at = { .sin_family = AF_INET, .sin_port = htons(7000 + index) };
	int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;

	inet_pton(AF_INET, server_host, &at.sin_addr);
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
	CHECK(!attach(fd, (struct sockaddr *)&at, sizeof at));
	return fd;
}

static int bind_and_listen(int fd, const struct sockaddr *at, socklen_t size)
{
	return bind(fd, at, size) || listen(fd, 1);
}

static int connect_to(int fd, const struct sockaddr *at, socklen_t size)
{
	return connect(fd, at, size);
}

static void tcp_serve(int index)
{
	int fd = accept(listeners[index], NULL, NULL);

	for (int r = 0; r < rounds; r++) {
		get(fd);
		mark("think", r, index);
		spin(spin_ms);
		mark("reply", r, index);
		put(fd, r);
	}
	close(fd);
}

static void tcp_call(int index)
{
	int fd = tcp_socket(index, connect_to);

	settle();
	for (int r = 0; r < rounds; r++) {
		nap(sleep_ms);
		mark("request", r, index);
		put(fd, r);
		get(fd);
		mark("response", r, index);
	}
	close(fd);
}

static void tcp_start(int servers, int clients)
{
	width = param("clients", 1);
	rounds = param("rounds", 5);
	spin_ms = param("think_ms", 20);
	sleep_ms = param("pause_ms", 10);
	CHECK(width <= MAX_THREADS);
	if (!servers || !clients)
		server_host = "192.0.2.1";
	for (int i = 0; servers && i < width; i++) {
		listeners[i] = tcp_socket(i, bind_and_listen);
		start("tcp-server-#", tcp_serve, i);
	}
	for (int i = 0; clients && i < width; i++)
		start("tcp-client-#", tcp_call, i);
}

static void tcp(void)
{
	tcp_start(1, 1);
}
static void tcp_server(void)
{
	tcp_start(1, 0);
}
static void tcp_client(void)
{
	tcp_start(0, 1);
}

/* preempt: spinners share one CPU, which a SCHED_FIFO thread takes in bursts. */

static int shared_cpu, total_ms;

static void preempt_spinner(int index)
{
	pin(shared_cpu);
	settle();
	mark("spin", index, shared_cpu);
	spin(total_ms);
	mark("done", index, shared_cpu);
}

static void preempt_intruder(int priority)
{
	pin(shared_cpu);
	CHECK(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority }));
	settle();
	for (int r = 0; r < rounds; r++) {
		nap(sleep_ms);
		mark("burst", r, shared_cpu);
		spin(spin_ms);
		mark("burst-end", r, shared_cpu);
	}
}

static void preempt(void)
{
	width = param("spinners", 2);
	shared_cpu = param("cpu", 1);
	total_ms = param("total_ms", 400);
	rounds = param("bursts", 4);
	spin_ms = param("burst_ms", 20);
	sleep_ms = param("pause_ms", 50);
	for (int i = 0; i < width; i++)
		start("spinner-#", preempt_spinner, i);
	start("fifo-intruder", preempt_intruder, param("priority", 50));
}

/*
 * forktree: waves of short-lived process trees whose leaves exec, and then a
 * process that execs from a thread other than its leader, which gives that
 * thread the leader's tid.  With a low pid_max the waves reuse tids.
 */

static void exec_leaf(int ms)
{
	char text[16];

	snprintf(text, sizeof text, "%d", ms);
	mark("exec", ms, 0);
	execl("/proc/self/exe", "workloads", "leaf", text, NULL);
	CHECK(!"exec");
}

static void run_children(int n, void (*body)(int, int), int depth)
{
	pid_t pid;

	for (int i = 0; i < n; i++) {
		CHECK((pid = fork()) >= 0);
		if (!pid) {
			body(depth, i);
			end();
			_exit(0);
		}
		mark("forked", pid, 0);
	}
	while ((pid = wait(NULL)) > 0)
		mark("reaped", pid, 0);
}

static void tree_node(int depth, int index)
{
	begin(depth > 1 ? "tree-node" : "tree-fork");
	if (depth > 1)
		run_children(width, tree_node, depth - 1);
	else
		exec_leaf(spin_ms * (index + 1));
}

static void exec_leader(int ms, int index)
{
	begin("exec-leader");
	mark("leader", index, 0);
	start("exec-thread", exec_leaf, ms);
	pause();
}

static void forktree(void)
{
	int depth = param("depth", 2);

	width = param("fanout", 3);
	rounds = param("waves", 4);
	spin_ms = param("leaf_ms", 2);
	for (int r = 0; r < rounds; r++) {
		mark("wave", r, 0);
		run_children(width, tree_node, depth);
	}
	run_children(1, exec_leader, 10);
}

/*
 * throttled: a spinner that uses up its cgroup's CPU quota, and a process in a
 * PID namespace of its own.  Only the spinner's process joins the cgroup
 * /limited, which the recipe makes.  The "contained" mark gives the pid that the
 * process sees, and the one that the rest of the system sees.
 */

static void limited_spinner(int ms, int index)
{
	int fd = open("/sys/fs/cgroup/limited/cgroup.procs", O_WRONLY);

	begin("limited-spinner");
	CHECK(fd >= 0 && write(fd, "0", 1) == 1);
	pin(shared_cpu);
	mark("spin", index, shared_cpu);
	spin(ms);
	mark("done", index, shared_cpu);
}

static void contained(int ms, int index)
{
	char outer_pid[16] = "";

	// /proc was mounted outside the namespace, so it gives the outer number.
	CHECK(readlink("/proc/self", outer_pid, sizeof outer_pid - 1) > 0);
	begin_as("contained", atoi(outer_pid), atoi(outer_pid));
	mark("contained", getpid(), atoi(outer_pid));
	for (int r = 0; r < rounds; r++) {
		nap(ms + index);
		spin(2);
	}
}

static void throttled(void)
{
	shared_cpu = param("cpu", 1);
	rounds = param("rounds", 5);
	run_children(1, limited_spinner, param("total_ms", 500));
	CHECK(!unshare(CLONE_NEWPID));
	run_children(1, contained, 10);
}

/* oddnames: thread names that trip up parsers and output formats. */

static void odd_worker(int index)
{
	for (int r = 0; r < 3; r++) {
		nap(10 + index);
		spin(1);
	}
}

static void odd_renamer(int index)
{
	odd_worker(index);
	begin("after rename");
	odd_worker(index);
}

static void oddnames(void)
{
	static const char *const names[] = {
		"two words",  " edge spaces ", "a,b,c",	      "a;b;c",	      "say \"hi\" it's",
		"=1+2",	      "<script>",      "a&b</td>",    "ääääääää",     "日本語スレッド",
		"pool:1-2:3", "x-123 [001]",   "a ==> b",     "x next_pid=1", "back\\slash %s",
		"tab\there",  "new\nline",     "\033[31mred", "12345",	      "swapper/0",
		"",
	};

	for (int i = 0; i < COUNT(names); i++)
		start(names[i], odd_worker, i);
	start("before rename", odd_renamer, 0);
}

/*
 * messages: the sender writes to receiver "to" (1, 2, ...), which waits
 * to * delay_ms before it reports the message.  Numbers restart for each
 * receiver, so only (to, number) identifies a pair.  The last message to
 * receiver 1 is never reported.  The events are LTTng-UST tracepoints, targets
 * for uprobes, and with marker=1 lines in trace_marker.
 */

static int marker_fd = -1;

NOINLINE void my_send_event(int to, int packet_no)
{
	lttng_ust_tracepoint(lab, my_send_event, to, packet_no);
	if (marker_fd >= 0)
		dprintf(marker_fd, "my_send_event: to=%d packet_no=%d\n", to, packet_no);
	mark("send", to, packet_no);
}

NOINLINE void my_receive_event(int to, int sequence)
{
	lttng_ust_tracepoint(lab, my_receive_event, to, sequence);
	if (marker_fd >= 0)
		dprintf(marker_fd, "my_receive_event: to=%d sequence=%d\n", to, sequence);
	mark("receive", to, sequence);
}

static void message_sender(int receivers)
{
	for (int r = 0; r < rounds; r++) {
		settle();
		for (int to = 1; to <= receivers; to++) {
			my_send_event(to, r);
			put(request[to][1], r);
		}
	}
}

static void message_receiver(int to)
{
	for (int r = 0; r < rounds; r++) {
		int sequence = get(request[to][0]);

		nap(to * sleep_ms);
		if (to != 1 || r != rounds - 1)
			my_receive_event(to, sequence);
	}
}

static void messages(void)
{
	width = param("receivers", 2);
	rounds = param("rounds", 10);
	sleep_ms = param("delay_ms", 5);
	if (param("marker", 0))
		CHECK((marker_fd = open("/sys/kernel/tracing/trace_marker", O_WRONLY)) >= 0);
	make_pipes(width + 1);
	for (int to = 1; to <= width; to++)
		start("receiver-#", message_receiver, to);
	start("sender", message_sender, width);
}

/*
 * pool: the client puts a request in a queue every gap_ms.  The workers poll
 * the queue and never sleep on it, so no wakeup links them to the client.  One
 * request in 100 makes its worker ask the store, which sleeps for stall_ms.
 * The events are targets for uprobes, and with marker=1 lines in trace_marker.
 */

static atomic_int submitted, taken;
static int stall_ms;

static void pool_event(const char *name, int id)
{
	if (marker_fd >= 0)
		dprintf(marker_fd, "pool_%s: id=%d\n", name, id);
	mark(name, id, 0);
}

NOINLINE void pool_submit(int id)
{
	pool_event("submit", id);
}

NOINLINE void pool_take(int id)
{
	pool_event("take", id);
}

NOINLINE void pool_done(int id)
{
	pool_event("done", id);
}

static void pool_client(int requests)
{
	settle();
	for (int id = 0; id < requests; id++) {
		pool_submit(id);
		submitted++;
		nap(sleep_ms);
	}
}

static void pool_worker(int index)
{
	for (int id; (id = taken) < rounds;) {
		if (id >= submitted || !atomic_compare_exchange_strong(&taken, &id, id + 1))
			continue;
		pool_take(id);
		if (marker_fd >= 0)
			dprintf(marker_fd, "B|%d|handle\n", getpid());
		spin(spin_ms);
		if (id % 100 == 50) {
			put(request[0][1], index);
			get(reply[index][0]);
		}
		if (marker_fd >= 0)
			dprintf(marker_fd, "E|%d\n", getpid());
		pool_done(id);
	}
}

static void pool_store(int stalls)
{
	for (int i = 0; i < stalls; i++) {
		int worker = get(request[0][0]);

		mark("stall", i, worker);
		nap(stall_ms);
		put(reply[worker][1], i);
	}
}

static void pool(void)
{
	width = param("workers", 2);
	rounds = param("requests", 300);
	sleep_ms = param("gap_ms", 5);
	spin_ms = param("work_ms", 1);
	stall_ms = param("stall_ms", 100);
	if (param("marker", 0))
		CHECK((marker_fd = open("/sys/kernel/tracing/trace_marker", O_WRONLY)) >= 0);
	make_pipes(width);
	start("pool-store", pool_store, (rounds + 49) / 100);
	for (int i = 0; i < width; i++)
		start("pool-worker-#", pool_worker, i);
	start("pool-client", pool_client, rounds);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} all[] = {
		{ "chain", chain },
		{ "lock", lock },
		{ "disk", disk },
		{ "tcp", tcp },
		{ "tcp-server", tcp_server },
		{ "tcp-client", tcp_client },
		{ "preempt", preempt },
		{ "forktree", forktree },
		{ "oddnames", oddnames },
		{ "messages", messages },
		{ "throttled", throttled },
		{ "pool", pool },
	};

	if (argc == 3 && !strcmp(argv[1], "leaf")) {
		map_truth();
		begin("tree-leaf");
		spin(atoi(argv[2]));
		end();
		return 0;
	}
	for (int i = 0; argc > 1 && i < COUNT(all); i++) {
		if (strcmp(argv[1], all[i].name))
			continue;
		create_truth(all[i].name, argv + 2);
		begin("lab-main");
		all[i].run();
		join_all();
		end();
		print_truth();
		return 0;
	}
	fputs("usage: workloads NAME [key=value...], where NAME is one of:", stderr);
	for (int i = 0; i < COUNT(all); i++)
		fprintf(stderr, " %s", all[i].name);
	fputc('\n', stderr);
	return 2;
}
