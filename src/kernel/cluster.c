#include "kernel/cluster.h"

#include "kernel/packets.h"

/* A second trace of a host repeats these, or lacks the switches that give them sense. */
#define LEADING_KINDS                                                                     \
	(WKL_SWITCH_KINDS | WKL_WAKE_KINDS | WKL_KIND(WAKEUP_NEW) | WKL_KIND(MIGRATION) | \
	 WKL_KIND(FORK) | WKL_KIND(EXEC) | WKL_KIND(EXIT) | WKL_KIND(FORK_RECORD) |       \
	 WKL_KIND(EXEC_RECORD) | WKL_KIND(EXIT_RECORD))

struct member {
	struct wkl_machine *machine;
	/** The trace whose way of recording the machine is set to. */
	const struct wkl_survey_part *part;
};

struct wkl_cluster {
	const struct wkl_survey_part *parts;
	/** By host. */
	WKL_ARRAY(struct member) members;
	/** By event type. */
	struct wkl_packet_type *packets;
};

static struct wkl_error *add_members(struct wkl_machine *front, const struct wkl_survey *survey)
{
	struct wkl_cluster *cluster = front->cluster;
	const struct wkl_host *hosts = front->source->hosts.list.items;

	WKL_TRY_ALLOC(wkl_array_extend(&cluster->members, front->source->hosts.list.count) &&
		      cluster->members.items);
	for (const struct wkl_survey_part *part = survey->parts;
	     part < survey->parts + survey->part_count; part++) {
		struct member *member = &cluster->members.items[part->host];

		if (member->machine || !part->leads)
			continue;
		*member = (struct member){ g_new0(struct wkl_machine, 1), part };
		member->machine->host = part->host;
		member->machine->host_name = wkl_host_name(&front->source->hosts, part->host);
		member->machine->meanings = front->meanings;
		member->machine->options = front->options;
		wkl_machine_configure(member->machine, part->source, part->survey);
		WKL_TRY(wkl_machine_start(member->machine, part->host_view));
		member->machine->first_cpu = hosts[part->host].first_cpu;
		member->machine->own_cpus = part->host + 1U < cluster->members.count
						    ? hosts[part->host + 1].first_cpu
						    : front->source->facts.cpu_count;
		member->machine->own_cpus -= member->machine->first_cpu;
	}
	return NULL;
}

struct wkl_error *wkl_cluster_start(struct wkl_machine *front, const struct wkl_survey *survey)
{
	struct wkl_cluster *cluster = front->cluster = g_new0(struct wkl_cluster, 1);
	const struct wkl_source *source = front->source;

	cluster->parts = survey->parts;
	WKL_TRY_ALLOC(cluster->packets = g_try_new0(struct wkl_packet_type, source->types.count));
	WKL_TRY(add_members(front, survey));
	for (size_t i = 0; i < source->types.count; i++) {
		struct wkl_event_type *type = source->types.items[i];
		const struct wkl_survey_part *part = &survey->parts[type->input];
		const struct member *member = &cluster->members.items[part->host];
		uint64_t kinds = part->survey->kinds;
		// The leading trace may never have seen this one's threads.
		bool only_names = !part->leads &&
				  (type->role == WKL_ROLE_NAME ||
				   type->role == WKL_ROLE_EXEC_NAME || type->role == WKL_ROLE_FORK);

		if (!part->leads && !only_names)
			kinds &= ~(LEADING_KINDS | member->part->survey->kinds);
		wkl_machine_subscribe(member->machine, i,
				      i == WKL_LOSS_TYPE ? WKL_KIND(LOSS) : kinds);
		if (only_names && front->meanings[i].kind != WKL_MEANS_NOTHING)
			front->meanings[i].kind = WKL_MEANS_IDENTITY;
		if (front->options.wakers && part->on_first_clock &&
		    wkl_hosts_are_several(&source->hosts))
			wkl_packet_type_subscribe(&cluster->packets[i], type);
	}
	return NULL;
}

void wkl_cluster_free(struct wkl_cluster *cluster)
{
	WKL_FOR_EACH (member, &cluster->members) {
		if (!member->machine)
			continue;
		member->machine->model = (struct wkl_model){ 0 };
		member->machine->meanings = NULL;
		wkl_model_free(&member->machine->model);
	}
	wkl_array_clear(&cluster->members);
	g_free(cluster->packets);
	g_free(cluster);
}

struct wkl_machine *wkl_machine_for(struct wkl_model *model, const struct wkl_event *event)
{
	struct wkl_machine *front = (struct wkl_machine *)model;

	if (!front->cluster)
		return front;

	struct member *member =
		&front->cluster->members.items[wkl_event_host(front->source, event)];
	const struct wkl_survey_part *part =
		&front->cluster->parts[front->source->types.items[event->type]->input];

	if (part != member->part && part->leads && event->type != WKL_LOSS_TYPE &&
	    event->time != WKL_NO_TIME) {
		member->part = part;
		wkl_machine_configure(member->machine, part->source, part->survey);
	}
	member->machine->model = *model;
	return member->machine;
}

void wkl_machine_return(struct wkl_model *model, struct wkl_machine *machine)
{
	if (model != &machine->model)
		*model = machine->model;
}

/* The first to send a packet stays its sender, through other devices and through routers. */
static void send_packet(struct wkl_machine *front, struct wkl_machine *machine, uint64_t key,
			const struct wkl_event *event)
{
	const struct wkl_transit *known = wkl_transit_find(front, key);

	if (known &&
	    (known->host != machine->host || machine->now - known->time <= WKL_MAX_HOP_TIME))
		return;

	struct wkl_waker origin =
		wkl_interrupt_blame(machine, wkl_cpu_of(machine, event),
				    &machine->meanings[event->type], event, WKL_IDLE);

	wkl_transit_open(front, key,
			 (struct wkl_transit){ .time = machine->now,
					       .object = wkl_waker_object(machine, &origin),
					       .host = machine->host });
}

static void receive_packet(struct wkl_machine *front, struct wkl_machine *machine, uint64_t key,
			   const struct wkl_event *event)
{
	struct wkl_transit *sent = wkl_transit_find(front, key);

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
static size_t count_run(const struct wkl_machine *front, const struct wkl_event *const *events,
			size_t count)
{
	struct wkl_event_type *const *types = front->source->types.items;
	size_t length = 1;

	if (events[0]->type == WKL_LOSS_TYPE || events[0]->time == WKL_NO_TIME)
		return 1;
	while (length < count && !front->cluster->packets[events[length - 1]->type].shows_headers &&
	       events[length]->type != WKL_LOSS_TYPE &&
	       types[events[length]->type]->input == types[events[0]->type]->input)
		length++;
	return length;
}

struct wkl_error *wkl_cluster_step(struct wkl_machine *front, const struct wkl_event *const *events,
				   size_t count)
{
	for (size_t done = 0, length; done < count; done += length) {
		length = count_run(front, events + done, count - done);

		const struct wkl_event *last = events[done + length - 1];
		const struct wkl_packet_type *packets = &front->cluster->packets[last->type];
		struct wkl_machine *machine = wkl_machine_for(&front->model, last);
		struct wkl_error *error = wkl_model_step(&machine->model, events + done, length);
		uint64_t key;

		front->now = MAX(front->now, last->time);
		if (!error && packets->shows_headers && last->time == machine->now &&
		    wkl_packet_key(packets, last, &key))
			(packets->sends ? send_packet : receive_packet)(front, machine, key, last);
		wkl_machine_return(&front->model, machine);
		WKL_TRY(error);
		WKL_TRY_ALLOC(!front->failed && !machine->failed);
	}
	return NULL;
}

struct wkl_error *wkl_cluster_finish(struct wkl_machine *front)
{
	WKL_FOR_EACH (member, &front->cluster->members) {
		member->machine->model = front->model;

		struct wkl_error *error = wkl_model_finish(&member->machine->model);

		wkl_machine_return(&front->model, member->machine);
		WKL_TRY(error);
	}
	return NULL;
}
