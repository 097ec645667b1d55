#include "kernel/cluster.h"

#include "kernel/packets.h"

/* A second trace of a host repeats these, or lacks the switches that give them sense. */
#define LEADING_KINDS                                                                     \
	(WKL_SWITCH_KINDS | WKL_WAKE_KINDS | WKL_KIND(WAKEUP_NEW) | WKL_KIND(MIGRATION) | \
	 WKL_KIND(FORK) | WKL_KIND(EXEC) | WKL_KIND(EXIT) | WKL_KIND(FORK_RECORD) |       \
	 WKL_KIND(EXEC_RECORD) | WKL_KIND(EXIT_RECORD))

bool wkl_cluster_note_threads(struct wkl_cluster *cluster)
{
	bool extended = wkl_array_extend(&cluster->shared.touched, cluster->model.threads.count);

	WKL_FOR_EACH (member, &cluster->members) {
		member->machine.threads = cluster->model.threads.items;
		member->machine.touched = cluster->shared.touched.items;
	}
	return extended;
}

static struct wkl_error *start_machine(struct wkl_cluster *cluster, struct wkl_machine *machine,
				       const struct wkl_survey_part *part)
{
	*machine = (struct wkl_machine){ .model = &cluster->model,
					 .shared = &cluster->shared,
					 .options = cluster->model.options,
					 .meanings = cluster->meanings,
					 .host = part->host };
	WKL_TRY_ALLOC(wkl_cluster_note_threads(cluster));
	wkl_machine_configure(machine, part->source, part->survey);
	return wkl_machine_start(machine, part->host_view);
}

static struct wkl_error *start_hosts(struct wkl_cluster *cluster, const struct wkl_survey *survey)
{
	const struct wkl_hosts *hosts = &cluster->source->hosts;

	for (const struct wkl_survey_part *part = survey->parts;
	     part < survey->parts + survey->part_count; part++) {
		struct wkl_member *member = &cluster->members.items[part->host];
		struct wkl_machine *machine = &member->machine;

		if (member->part || !part->leads)
			continue;
		member->part = part;
		WKL_TRY(start_machine(cluster, machine, part));
		machine->host_name = wkl_host_name(hosts, part->host);
		machine->first_cpu = hosts->list.items[part->host].first_cpu;
		machine->own_cpus = part->host + 1U < cluster->members.count
					    ? hosts->list.items[part->host + 1].first_cpu
					    : cluster->source->facts.cpu_count;
		machine->own_cpus -= machine->first_cpu;
	}
	return NULL;
}

static void subscribe_hosts(struct wkl_cluster *cluster)
{
	const struct wkl_source *source = cluster->source;

	for (size_t i = 0; i < source->types.count; i++) {
		struct wkl_event_type *type = source->types.items[i];
		const struct wkl_survey_part *part = &cluster->parts[type->input];
		struct wkl_member *member = &cluster->members.items[part->host];
		uint64_t kinds = part->survey->kinds;
		// The leading trace may never have seen this one's threads.
		bool only_names = !part->leads &&
				  (type->role == WKL_ROLE_NAME ||
				   type->role == WKL_ROLE_EXEC_NAME || type->role == WKL_ROLE_FORK);

		if (!part->leads && !only_names)
			kinds &= ~(LEADING_KINDS | member->part->survey->kinds);
		wkl_machine_subscribe(&member->machine, i,
				      i == WKL_LOSS_TYPE ? WKL_KIND(LOSS) : kinds);
		if (only_names && cluster->meanings[i].kind != WKL_MEANS_NOTHING)
			cluster->meanings[i].kind = WKL_MEANS_IDENTITY;
		if (cluster->model.options.wakers && part->on_first_clock &&
		    wkl_hosts_are_several(&source->hosts))
			wkl_packet_type_subscribe(&cluster->packets[i], type);
	}
}

struct wkl_error *wkl_cluster_start(struct wkl_cluster *cluster, const struct wkl_source *source,
				    const struct wkl_survey *survey)
{
	cluster->source = source;
	cluster->survey = survey;
	cluster->parts = survey->parts;
	cluster->meanings = g_new0(struct wkl_meaning, source->types.count);
	WKL_TRY_ALLOC(
		wkl_array_extend(&cluster->members, survey->parts ? source->hosts.list.count : 1) &&
		cluster->members.items);
	if (survey->parts) {
		cluster->packets = g_new0(struct wkl_packet_type, source->types.count);
		WKL_TRY(start_hosts(cluster, survey));
		subscribe_hosts(cluster);
		return NULL;
	}

	struct wkl_machine *machine = &cluster->members.items->machine;
	struct wkl_survey_part whole = { .survey = survey, .source = source, .host_view = source };

	WKL_TRY(start_machine(cluster, machine, &whole));
	for (size_t i = 0; i < source->types.count; i++)
		wkl_machine_subscribe(machine, i, survey->kinds);
	return NULL;
}

struct wkl_machine *wkl_machine_for(struct wkl_model *model, const struct wkl_event *event)
{
	struct wkl_cluster *cluster = wkl_cluster_of(model);

	if (!cluster->parts)
		return &cluster->members.items->machine;

	struct wkl_member *member = &cluster->members.items[wkl_event_host(cluster->source, event)];
	const struct wkl_survey_part *part =
		&cluster->parts[cluster->source->types.items[event->type]->input];

	if (part != member->part && part->leads && event->type != WKL_LOSS_TYPE &&
	    event->time != WKL_NO_TIME) {
		member->part = part;
		wkl_machine_configure(&member->machine, part->source, part->survey);
	}
	return &member->machine;
}

/* The first to send a packet stays its sender, through other devices and through routers. */
static void send_packet(struct wkl_cluster *cluster, struct wkl_machine *machine, uint64_t key,
			const struct wkl_event *event)
{
	const struct wkl_transit *known = wkl_transit_find(&cluster->transits, key);

	if (known &&
	    (known->host != machine->host || machine->now - known->time <= WKL_MAX_HOP_TIME))
		return;

	struct wkl_waker origin;

	wkl_interrupt_blame(machine, wkl_cpu_of(machine, event), &machine->meanings[event->type],
			    event, WKL_IDLE, &origin);
	machine->failed |= !wkl_transit_open(
		&cluster->transits, key,
		(struct wkl_transit){ .time = machine->now,
				      .object = wkl_waker_object(machine, &origin),
				      .host = machine->host });
}

static void receive_packet(struct wkl_cluster *cluster, struct wkl_machine *machine, uint64_t key,
			   const struct wkl_event *event)
{
	struct wkl_transit *sent = wkl_transit_find(&cluster->transits, key);

	if (!sent || sent->host == machine->host || sent->time > machine->now)
		return;
	// The same header again, much later, is a repetition whose sending was not recorded.
	if (sent->last_host == machine->host + 1 && machine->now - sent->arrived > WKL_MAX_HOP_TIME)
		return;
	sent->last_host = machine->host + 1;
	sent->arrived = machine->now;
	wkl_delivery_from_afar(machine, wkl_cpu_of(machine, event), event, sent);
}

/* How many of the events are from the first one's trace, up to and with the next packet. */
static size_t count_run(const struct wkl_cluster *cluster, const struct wkl_event *const *events,
			size_t count)
{
	struct wkl_event_type *const *types = cluster->source->types.items;
	size_t length = 1;

	if (events[0]->type == WKL_LOSS_TYPE || events[0]->time == WKL_NO_TIME)
		return 1;
	while (length < count && !cluster->packets[events[length - 1]->type].shows_headers &&
	       events[length]->type != WKL_LOSS_TYPE &&
	       types[events[length]->type]->input == types[events[0]->type]->input)
		length++;
	return length;
}

struct wkl_error *wkl_cluster_step(struct wkl_cluster *cluster,
				   const struct wkl_event *const *events, size_t count)
{
	for (size_t done = 0, length; done < count; done += length) {
		length = count_run(cluster, events + done, count - done);

		const struct wkl_event *last = events[done + length - 1];
		const struct wkl_packet_type *packets = &cluster->packets[last->type];
		struct wkl_machine *machine = wkl_machine_for(&cluster->model, last);
		uint64_t key;

		WKL_TRY(wkl_machine_step(machine, events + done, length));
		if (packets->shows_headers && last->time == machine->now &&
		    wkl_packet_key(packets, last, &key))
			(packets->sends ? send_packet : receive_packet)(cluster, machine, key,
									last);
		WKL_TRY_ALLOC(!machine->failed);
	}
	return NULL;
}
