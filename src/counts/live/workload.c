#include "counts/live/workload.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void become(char *const *command, int gate,
			     const struct wkl_inheritance *inheritance)
{
	char go;

	// The program ignores these two, to get errors in their place.
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	setrlimit(RLIMIT_NOFILE, &inheritance->files);
	sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
	if (read(gate, &go, 1) == 1) {
		execvp(command[0], command);
		send(gate, &errno, sizeof(errno), MSG_NOSIGNAL);
	}
	_exit(1);
}

struct wkl_error *wkl_workload_fork(struct wkl_workload *workload, char *const *command,
				    const struct wkl_inheritance *inheritance)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return wkl_error_errno(errno, "cannot start %s", command[0]);

	pid_t pid = fork();
	int code = errno;

	if (pid == 0) {
		close(ends[0]);
		become(command, ends[1], inheritance);
	}
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return wkl_error_errno(code, "cannot start %s", command[0]);
	}
	*workload = (struct wkl_workload){ pid, ends[0], .held = true };
	return NULL;
}

bool wkl_workload_release(struct wkl_workload *workload)
{
	send(workload->gate, "", 1, MSG_NOSIGNAL);
	// A successful exec closes the other end.
	if (read(workload->gate, &workload->failure, sizeof(workload->failure)) <= 0)
		workload->failure = 0;
	close(workload->gate);
	workload->held = false;
	return !workload->failure;
}

bool wkl_workload_reap(struct wkl_workload *workload)
{
	if (workload->pid &&
	    wait4(workload->pid, &workload->wait_status, WNOHANG, &workload->usage))
		workload->pid = 0;
	return !workload->pid;
}

void wkl_workload_cancel(struct wkl_workload *workload)
{
	if (!workload->held)
		return;
	close(workload->gate);
	waitpid(workload->pid, NULL, 0);
	*workload = (struct wkl_workload){ 0 };
}
