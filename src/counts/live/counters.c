#include "counts/live/counters.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CLOSED (-1)
/* Reading a group fails with ECHILD while a child that inherits it is forking or exiting. */
#define READ_TRIES 100

static size_t count_events(const struct wkl_live_counters *counters)
{
	return counters->events->list->len;
}

static struct wkl_live_event *event_at(const struct wkl_live_counters *counters, size_t event)
{
	return wkl_live_event_at(counters->events, event);
}

static int *descriptor(const struct wkl_live_counters *counters, size_t event, size_t place)
{
	return &counters->descriptors[event * counters->place_count + place];
}

/** Events from `first` up to `end`. At each place, the first that is open leads. */
struct group {
	size_t first, end;
};

static struct group group_from(const struct wkl_live_counters *counters, size_t first)
{
	size_t end = first + 1;

	while (end < count_events(counters) && event_at(counters, end)->follows)
		end++;
	return (struct group){ first, end };
}

#define FOR_EACH_GROUP(group, counters)                                                            \
	for (struct group group = group_from(counters, 0); (group).first < count_events(counters); \
	     (group) = group_from(counters, (group).end))

static bool has_several(struct group group)
{
	return group.end - group.first > 1;
}

static int find_leader(const struct wkl_live_counters *counters, struct group group, size_t place)
{
	for (size_t event = group.first; event < group.end; event++)
		if (*descriptor(counters, event, place) != CLOSED)
			return *descriptor(counters, event, place);
	return CLOSED;
}

static void close_group(struct wkl_live_counters *counters, struct group group)
{
	for (size_t i = group.first * counters->place_count; i < group.end * counters->place_count;
	     i++) {
		if (counters->descriptors[i] != CLOSED)
			close(counters->descriptors[i]);
		counters->descriptors[i] = CLOSED;
		counters->readings[i] = (struct wkl_counter_reading){ 0 };
	}
}

static bool raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= limit.rlim_max)
		return false;
	limit.rlim_cur = limit.rlim_max;
	return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

static bool is_denial(int code)
{
	return code == EACCES || code == EPERM;
}

/** Changes what made the kernel refuse with @p code, if anything can be. */
static bool adapt(struct wkl_live_counters *counters, struct wkl_live_event *event, int code)
{
	struct perf_event_attr *attr = &event->attr;

	if (code == EMFILE)
		return raise_file_limit();
	if (is_denial(code) && !attr->exclude_kernel && !attr->exclude_user) {
		wkl_live_event_modify(event, "u");
		counters->user_only = true;
		return true;
	}
	// Some PMUs, such as Apple's, cannot count in guests.
	if (code == EOPNOTSUPP && !attr->exclude_guest && !attr->exclude_host) {
		attr->exclude_guest = true;
		return true;
	}
	return false;
}

/** Returns the descriptor, or minus the errno. */
static int open_counter(struct wkl_live_counters *counters, struct wkl_live_event *event,
			const struct wkl_counter_place *place, int leader, bool in_group)
{
	for (;;) {
		struct perf_event_attr attr = event->attr;

		attr.size = sizeof(attr);
		attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
				   (in_group ? PERF_FORMAT_GROUP : 0);
		attr.inherit = counters->inherit && place->tid >= 0;
		attr.disabled = leader == CLOSED;
		attr.enable_on_exec = attr.disabled && counters->start_at_exec;

		int fd = (int)syscall(SYS_perf_event_open, &attr, place->tid, place->cpu, leader,
				      PERF_FLAG_FD_CLOEXEC);
		int code = errno;

		if (fd >= 0)
			return fd;
		if (!adapt(counters, event, code))
			return -code;
	}
}

static struct wkl_error *explain_denial(const struct wkl_live_event *event,
					const struct wkl_counter_place *place)
{
	g_autofree char *text = wkl_read_line("/proc/sys/kernel", "perf_event_paranoid");
	int level = text ? (int)g_ascii_strtoll(text, NULL, 10) : 0;
	int needed = place->tid < 0 ? 0 : event->attr.exclude_kernel ? 2 : 1;

	if (level > needed && geteuid() != 0)
		return wkl_error_new(
			"no permission to count %s, since kernel.perf_event_paranoid is "
			"%d; use sudo, or allow it with `sudo sysctl "
			"kernel.perf_event_paranoid=%d`",
			place->tid < 0 ? "on whole CPUs" : event->name, level, needed);
	return wkl_error_new("no permission to count %s; another user's process needs sudo, and a "
			     "container needs CAP_PERFMON",
			     event->name);
}

static struct wkl_error *explain(const struct wkl_live_counters *counters,
				 const struct wkl_live_event *event,
				 const struct wkl_counter_place *place, int code)
{
	if (is_denial(code))
		return explain_denial(event, place);
	if (code == EMFILE)
		return wkl_error_new(
			"%zu counters need more open files than the hard limit allows; "
			"count fewer events, or raise `ulimit -Hn`",
			count_events(counters) * counters->place_count);
	if (code == ENOSYS)
		return wkl_error_new("cannot count: this kernel or sandbox has no perf_event_open");
	if (code == EBUSY)
		return wkl_error_new("cannot count %s: another program has the PMU to itself",
				     event->name);
	return wkl_error_errno(code, "cannot count %s", event->name);
}

static bool means_unsupported(int code)
{
	return code == ENOENT || code == EINVAL || code == EOPNOTSUPP || code == ENXIO ||
	       code == ENODEV;
}

static bool counts_at(const struct wkl_live_event *event, const struct wkl_counter_place *place)
{
	return !event->tool && (place->cpu < 0 || !event->pmu || !event->pmu->cpus ||
				wkl_ranges_hold(event->pmu->cpus, place->cpu));
}

static bool opens_alone(struct wkl_live_counters *counters, struct wkl_live_event *event,
			const struct wkl_counter_place *place)
{
	int fd = open_counter(counters, event, place, CLOSED, false);

	return fd >= 0 && close(fd) == 0;
}

/** Stops, and sets @p misfit, at an event that can be counted but not in this group. */
static struct wkl_error *open_group_at(struct wkl_live_counters *counters, struct group group,
				       size_t place, struct wkl_live_event **misfit)
{
	const struct wkl_counter_place *where = &counters->places[place];

	for (size_t i = group.first; i < group.end; i++) {
		struct wkl_live_event *event = event_at(counters, i);
		struct wkl_counter_reading *reading =
			&counters->readings[i * counters->place_count + place];
		int leader = find_leader(counters, group, place);

		if (!counts_at(event, where))
			continue;

		int fd = open_counter(counters, event, where, leader, has_several(group));

		if (fd >= 0) {
			*descriptor(counters, i, place) = fd;
			reading->state = WKL_COUNT_COUNTED;
		} else if (fd == -ESRCH) {
			// The thread has ended since it was listed.
			return NULL;
		} else if (leader != CLOSED && (fd == -EINVAL || fd == -E2BIG) &&
			   opens_alone(counters, event, where)) {
			*misfit = event;
			return NULL;
		} else if (means_unsupported(-fd)) {
			counters->refusals[i] = -fd;
			reading->state = WKL_COUNT_NOT_SUPPORTED;
		} else {
			return explain(counters, event, where, -fd);
		}
	}
	return NULL;
}

/** A weak group that does not fit is broken up, and @p group becomes its first event. */
static struct wkl_error *open_group(struct wkl_live_counters *counters, struct group *group)
{
	struct wkl_live_event *misfit = NULL;

	for (size_t place = 0; place < counters->place_count && !misfit; place++)
		WKL_TRY(open_group_at(counters, *group, place, &misfit));
	if (!misfit)
		return NULL;
	if (!misfit->weak)
		return wkl_error_new("%s does not fit in its group on this machine; make the group "
				     "smaller, or write {...}:W to let it be broken up",
				     misfit->name);
	close_group(counters, *group);
	for (size_t i = group->first; i < group->end; i++)
		event_at(counters, i)->follows = false;
	group->end = group->first + 1;
	return open_group(counters, group);
}

struct wkl_error *wkl_live_counters_open(struct wkl_live_counters *counters)
{
	size_t count = count_events(counters) * counters->place_count;
	g_autofree int *descriptors = wkl_try_new(int, count);

	counters->readings = wkl_try_new0(struct wkl_counter_reading, count);
	counters->refusals = g_new0(int, count_events(counters));
	WKL_TRY_ALLOC(descriptors && counters->readings);
	for (size_t i = 0; i < count; i++)
		descriptors[i] = CLOSED;
	counters->descriptors = g_steal_pointer(&descriptors);
	FOR_EACH_GROUP (group, counters)
		WKL_TRY(open_group(counters, &group));
	return NULL;
}

void wkl_live_counters_close(struct wkl_live_counters *counters)
{
	if (counters->descriptors)
		close_group(counters, (struct group){ 0, count_events(counters) });
	g_clear_pointer(&counters->descriptors, g_free);
	g_clear_pointer(&counters->readings, g_free);
	g_clear_pointer(&counters->refusals, g_free);
}

void wkl_live_counters_enable(const struct wkl_live_counters *counters)
{
	for (size_t place = 0; place < counters->place_count; place++) {
		FOR_EACH_GROUP (group, counters) {
			int leader = find_leader(counters, group, place);

			if (leader != CLOSED)
				ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
		}
	}
}

/* The kernel's two layouts: with one event, `first` is its value; in a group, their number. */
struct answer {
	uint64_t first, enabled, running, values[];
};

/** One that cannot be read keeps its last reading, and so shows as not counted. */
static void read_group(struct wkl_live_counters *counters, struct group group, size_t place,
		       struct answer *answer, size_t size)
{
	int leader = find_leader(counters, group, place), tries = READ_TRIES;
	const uint64_t *value = has_several(group) ? answer->values : &answer->first;
	ssize_t got;

	if (leader == CLOSED)
		return;
	while ((got = read(leader, answer, size)) < 0 && errno == ECHILD && tries--)
		g_usleep(100);
	for (size_t event = group.first; event < group.end && got > 0; event++)
		if (*descriptor(counters, event, place) != CLOSED)
			counters->readings[event * counters->place_count + place] =
				(struct wkl_counter_reading){ *value++, answer->enabled,
							      answer->running, WKL_COUNT_COUNTED };
}

void wkl_live_counters_read(struct wkl_live_counters *counters)
{
	size_t size = sizeof(struct answer) + count_events(counters) * sizeof(uint64_t);
	g_autofree struct answer *answer = g_malloc(size);

	// By place first, so that the events of one CPU or thread are read close together.
	for (size_t place = 0; place < counters->place_count; place++)
		FOR_EACH_GROUP (group, counters)
			read_group(counters, group, place, answer, size);
}
