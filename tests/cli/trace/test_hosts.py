"""Every command with several traces."""

import shutil

import pytest
from hosts_support import MS, RULE, START, US, Host, converse, save, two_hosts
from script import NET_RX_SOFTIRQ
from support import seconds

SERVER, CLIENT = "lab-server", "lab-client"


def test_each_call_of_the_client_waits_for_the_servers_20_ms(wakeline, recorded, truth):
    client, _ = traces = two_hosts(recorded)[::-1]
    calls, thinker = truth("lttng/two-hosts-client"), truth("lttng/two-hosts-server")
    offset = wakeline.json("info", client)[0]["clock_offset_ns"]
    thread = f"{CLIENT}/{calls.tid('tcp-client-0')}"
    assert len(calls.marked("request")) == 20
    for request, response in zip(calls.marked("request"), calls.marked("response"), strict=True):
        window = f"{seconds(request.time + offset)}:{seconds(response.time + offset)}"
        rows = wakeline.csv("why", "-t", thread, f"--time-limit={window}", "--segments", *traces)
        assert all(a["end_ns"] == b["start_ns"] for a, b in zip(rows, rows[1:]))
        thinking = sum(
            row["end_ns"] - row["start_ns"]
            for row in rows
            if (row["host"], row["tid"]) == (SERVER, thinker.tid("tcp-server-0"))
        )
        assert 20 * MS <= thinking < response.time - request.time


@pytest.mark.parametrize(
    "command",
    [
        "dump",
        "tasks",
        "tasks --summary-only",
        "latency",
        "latency --by process",
        "latency --by name",
        "latency --by cpu",
        "latency --intervals",
        "latency --over 100us",
        "info --events",
    ],
)
def test_the_first_hosts_rows_are_those_of_its_trace_alone(wakeline, recorded, command):
    def rows(*traces):
        return wakeline.csv(*command.split(), *traces)

    for first, second in (two_hosts(recorded), two_hosts(recorded)[::-1]):
        alone, both = rows(first), rows(first, second)
        name = wakeline.json("info", first)[0]["host"]
        assert alone and "host" not in alone[0]
        assert {row["host"] for row in both} == {SERVER, CLIENT}
        own = [row for row in both if row.pop("host") == name]
        assert sorted(own, key=str) == sorted(alone, key=str)


def test_the_second_host_keeps_its_cpus_and_threads(wakeline, recorded):
    server, client = two_hosts(recorded)

    def stays(rows):
        return [(row["cpu"], row["tid"], row["state"]) for row in rows if row["duration_ns"] > 9]

    both = wakeline.csv("latency", "--intervals", server, client)
    assert stays(row for row in both if row["host"] == CLIENT) == stays(
        wakeline.csv("latency", "--intervals", client)
    )

    def moves(*traces):
        return [row["to"] for row in wakeline.csv("graph", "--layer", "migration", *traces)]

    expected = [cpu.replace(":", f":{CLIENT}/") for cpu in moves(client)]
    assert expected and [cpu for cpu in moves(server, client) if CLIENT in cpu] == expected


@pytest.mark.parametrize("options", ["", "--tree", "--serial", "--by process", "--by name"])
def test_whys_tables_name_the_host(wakeline, recorded, options):
    rows = wakeline.csv("why", "-t", "tcp-client-0", *options.split(), *two_hosts(recorded))
    assert rows and {row["host"] for row in rows} <= {SERVER, CLIENT}
    assert options == "--serial" or SERVER in {row["host"] for row in rows}


def test_the_ranking_blames_the_server(wakeline, recorded):
    rows = wakeline.csv("why", "--limit-to-tasks", "tcp-client-0", *two_hosts(recorded))
    assert (rows[0]["host"], rows[0]["comm"]) == (SERVER, "tcp-server-0")


def test_info_describes_each_trace(wakeline, recorded):
    traces = two_hosts(recorded)
    assert wakeline.json("info", *traces) == [wakeline.json("info", path)[0] for path in traces]
    assert wakeline("info", *traces).stdout.count("\nFirst event") == 2


def test_the_graph_and_its_pictures_cross_hosts(wakeline, recorded, truth):
    traces = two_hosts(recorded)
    client = f"{CLIENT}/{truth('lttng/two-hosts-client').tid('tcp-client-0')}"
    server = f"{SERVER}/{truth('lttng/two-hosts-server').tid('tcp-server-0')}"
    edges = wakeline.csv("graph", "--layer", "net", *traces)
    replies = [e for e in edges if (e["from"], e["to"]) == (f"task:{server}", f"task:{client}")]
    assert len(replies) == 20
    assert all(0 <= edge["to_ns"] - edge["from_ns"] < 10 * MS for edge in replies)
    for language in ("mermaid", "svg", "dot"):
        picture = wakeline("graph", "--layer", "net", "--format", language, *traces).stdout
        assert client in picture and server in picture


def test_a_saved_or_cached_graph_keeps_the_hosts(wakeline, recorded):
    server, client = two_hosts(recorded)
    wakeline("graph", "--save", "both.graph", server, client)
    for command in (["why", "-t", "tcp-client-0", "--segments"], ["graph", "--layer", "switch"]):
        fresh = wakeline.csv(*command, "--cache=never", server, client)
        assert wakeline.csv(*command, "both.graph") == fresh
        for _ in range(2):
            assert wakeline.csv(*command, "--cache=always", server, client) == fresh
    assert wakeline.csv("cache")
    assert "host" not in wakeline.csv("graph", "--layer", "switch", "--cache=always", server)[0]


def worker(name, offset=0, start=START, comm="worker", **options):
    host = Host(name, offset, comms={10: comm}, **options)
    host.switch(start, 0, 10)
    host.switch(start + MS, 0, 0, "S")
    host.waking(start + 2 * MS, 0, 10)
    host.switch(start + 3 * MS, 0, 10)
    host.switch(start + 4 * MS, 0, 0, "S")
    return host


def test_the_cache_notices_a_change_in_any_trace(wakeline, tmp_path):
    for comm in ("before", "after"):
        second = worker("b", comm=comm).save(tmp_path)
        first = tmp_path / "a.data" if comm == "after" else worker("a").save(tmp_path)
        rows = wakeline.csv("why", "-t", "b/10", "--cache=always", first, second)
        assert {row["comm"] for row in rows} == {comm}


def test_equal_hostnames_and_tids_are_told_apart(wakeline, tmp_path):
    traces = [worker("vm", comm=comm).save(tmp_path, comm) for comm in ("one", "two")]
    rows = wakeline.csv("tasks", "--summary-only", *traces)
    assert [(row["host"], row["comm"]) for row in rows] == [("vm", "one"), ("vm~2", "two")]
    assert "--same-host" in wakeline("tasks", *traces).stderr
    errors = wakeline("why", "--thread", "10", *traces, status=1).stderr
    assert "vm/10" in errors and "vm~2/10" in errors
    for selector in ("vm~2/10", "vm~2/t*"):
        assert {row["comm"] for row in wakeline.csv("why", "-t", selector, *traces)} == {"two"}
        rows = wakeline.csv("latency", "--limit-to-tasks", selector, *traces)
        assert [row["comm"] for row in rows] == ["two"]
    assert len(wakeline.csv("latency", "--by", "process", *traces)) == 2


def test_no_output_replaces_any_input(wakeline, tmp_path):
    a, b = save(tmp_path, worker("a"), worker("b"))
    assert "would replace an input" in wakeline("tasks", "-o", b, a, b, status=2).stderr


def test_a_loss_stays_on_its_host(wakeline, tmp_path):
    a, b = worker("a"), worker("b")
    b.lost(START + MS + 500 * US, 0, 7)
    traces = save(tmp_path, a, b)
    unknown = {row["host"]: row["unknown_ns"] for row in wakeline.csv("latency", *traces)}
    assert unknown["a"] == 0 and unknown["b"] > 0
    (loss,) = wakeline.csv("info", "--losses", *traces)
    assert (loss["host"], loss["cpu"], loss["events"]) == ("b", 0, 7)
    assert "b.data: the recorder lost 7 events" in wakeline("latency", *traces).stderr


def test_overlapping_scheduler_traces_of_one_host_are_refused(wakeline, recorded):
    traces = recorded / "lttng/chain-same-run", recorded / "perf/chain-same-run.data"
    assert "count twice" in wakeline("tasks", "--same-host", *traces, status=1).stderr


def test_a_boot_id_joins_traces(wakeline, recorded, tmp_path):
    server, _ = two_hosts(recorded)
    shutil.copytree(server, tmp_path / "copy")
    assert "from one host" in wakeline("tasks", server, "copy", status=1).stderr


def test_two_recordings_of_one_host_leave_the_time_between_unknown(wakeline, tmp_path):
    early = worker("a").save(tmp_path, "early")
    late = worker("a", start=START + 100 * MS).save(tmp_path, "late")
    for traces in ((early, late), (late, early)):
        (row,) = wakeline.csv("latency", "--same-host", *traces)
        assert "host" not in row
        assert (row["running_ns"], row["sleeping_ns"]) == (4 * MS, 2 * MS)
        assert row["unknown_ns"] == 96 * MS


def test_a_trace_without_switches_adds_its_events_to_its_host(wakeline, tmp_path):
    extra = Host("a", running={0: 10})
    extra.tracepoint(START + 500 * US, 0, "post", id=1)
    extra.tracepoint(START + 900 * MS, 0, "post", id=2)
    traces = extra.save(tmp_path, "extra"), worker("a").save(tmp_path)
    rows = wakeline.csv("dump", "--same-host", *traces)
    assert (rows[1]["event"], rows[1]["comm"]) == ("app:post", "worker")
    assert wakeline.csv("latency", "--same-host", *traces) == wakeline.csv("latency", traces[1])


def test_kernel_and_user_space_traces_join_by_boot_id(wakeline, recorded):
    folder = recorded / "lttng/messages"
    rule = "my_send_event(to=(.*),packet_no=(.*)).match(my_receive_event(to=\\1,sequence=\\2))"
    apart = wakeline.csv("graph", "--rule", rule, folder / "kernel", folder / "ust")
    together = wakeline.csv("graph", "--rule", rule, folder)
    assert len(apart) == 19
    assert [(e["from"], e["to"]) for e in apart] == [(e["from"], e["to"]) for e in together]


def test_a_host_with_fewer_events_is_named(wakeline, tmp_path):
    poor = Host("b")
    poor.switch(START, 0, 10)
    errors = wakeline("latency", *save(tmp_path, worker("a"), poor)).stderr
    assert "b.data has no wakeup events" in errors and "a.data has" not in errors


def receive(host, time, number, woken):
    host.softirq_entry(time - 3, 0, NET_RX_SOFTIRQ)
    host.packet(time, "in", number)
    host.waking(time + (2 if host.name == "server" else 5), 0, woken)
    host.softirq_exit(time + 5, 0, NET_RX_SOFTIRQ)


@pytest.mark.parametrize("threaded", [False, True])
def test_trace_compass_network_exchanges(wakeline, tmp_path, threaded):
    """simple_network_*.xml and network_exchange_*.xml; the server's clock is also put ahead."""
    client = Host("client", comms={200: "client", 50: "irq/30-handler"}, running={0: 201})
    client.switch(10, 0, 200)
    client.packet(13, "out", 1)
    client.switch(15, 0, 201, "S")
    if threaded:
        client.switch(60, 0, 50)
        client.packet(65, "in", 2)
        client.waking(70, 0, 200)
    else:
        receive(client, 65, 2, 200)
    client.switch(75, 0, 200, "S" if threaded else "R")
    server = Host("server", 1000, comms={100: "server"}, running={0: 100})
    server.switch(5, 0, 101, "S")
    receive(server, 33, 1, 100)
    server.switch(40, 0, 100)
    server.packet(45, "out", 2)
    server.switch(55, 0, 101, "S")
    window = f"{seconds(10)}:{seconds(75)}"
    traces = save(tmp_path, client, server)
    rows = wakeline.csv("why", "-t", "client/200", "--segments", "--time-limit", window, *traces)
    assert [(row["start_ns"], row["end_ns"], row["tid"], row["state"]) for row in rows] == [
        (10, 15, 200, "running"),
        (15, 35, 100, "network"),
        (35, 40, 100, "runnable"),
        (40, 45, 100, "running"),
        (45, 70, 200, "network"),
        (70, 75, 200, "runnable"),
    ]


def test_a_path_crosses_three_hosts(wakeline, tmp_path):
    hosts = [Host(name, i * 10**9, comms={10: name}) for i, name in enumerate(("web", "app", "db"))]
    web, app, db = hosts
    converse(web, app, 10 * US, START - 3000 * MS)
    converse(app, db, 10 * US, START - 2990 * MS)
    for host in hosts:
        host.switch(START - 2 * MS, 0, 10)
        host.switch(START - MS, 0, 0, "S")
    web.waking(START - 1, 0, 10)
    time = START
    for number, (host, peer, work) in enumerate(
        [(web, app, MS), (app, db, 2 * MS), (db, app, 30 * MS), (app, web, 4 * MS)], 10**6
    ):
        host.switch(time, 0, 10)
        host.packet(time := time + work, "out", number)
        host.switch(time + 1, 0, 0, "S")
        receive(peer, time + 10 * US, number, 10)
        time += 20 * US
    web.switch(time, 0, 10)
    window = f"{seconds(START)}:{seconds(time)}"
    rows = wakeline.csv("why", "-t", "web/10", "--time-limit", window, *save(tmp_path, *hosts))
    running = {row["host"]: row["time_ns"] for row in rows if row["state"] == "running"}
    assert running == pytest.approx({"web": MS, "app": 6 * MS, "db": 30 * MS}, abs=US)


def test_rules_carry_edges_spans_and_paths_across_hosts(wakeline, tmp_path):
    """Both threads poll, and only the rule's own matches fit the clocks."""
    a, b = Host("a", comms={10: "asker"}), Host("b", -(10**9), comms={10: "solver"})
    for host in (a, b):
        host.switch(START - MS, 1, 10)
    for i in range(5):
        time = START + i * 100 * MS
        a.tracepoint(time, 1, "post", id=i)
        b.tracepoint(time + 30 * US, 1, "fetch", id=i)
        b.tracepoint(time + 20 * MS, 1, "post", id=100 + i)
        a.tracepoint(time + 20 * MS + 30 * US, 1, "fetch", id=100 + i)
    traces = save(tmp_path, a, b)
    edges = wakeline.csv("graph", "--rule", RULE, *traces)
    there, back = ("task:a/10", "task:b/10"), ("task:b/10", "task:a/10")
    assert [(edge["from"], edge["to"]) for edge in edges] == [there, back] * 5
    assert all(abs(edge["to_ns"] - edge["from_ns"] - 30 * US) < 5 * US for edge in edges)

    rule = "event: sched_switch:dependency from cpu to task(event.next_pid)"
    edges = wakeline.csv("graph", "--rule", rule, *traces)
    assert {(edge["from"], edge["to"]) for edge in edges} == {
        ("cpu:a/1", "task:a/10"),
        ("cpu:b/1", "task:b/10"),
    }

    spans = wakeline.csv("spans", "--rule", f"{RULE}\nspan trip: {RULE}", *traces)
    assert [(span["host"], span["end_host"]) for span in spans] == [("a", "b"), ("b", "a")] * 5

    window = f"{seconds(START)}:{seconds(START + 21 * MS)}"
    options = "-t", "asker", "--time-limit", window, "--rule", f"cause call: {RULE}"
    longest = wakeline.csv("why", *options, *traces)[0]
    assert (longest["host"], longest["state"]) == ("b", "running")
    assert longest["time_ns"] == pytest.approx(20 * MS - 30 * US, abs=5 * US)


def test_no_cause_or_span_takes_an_unfitted_offset_for_time(wakeline, tmp_path):
    a, b = Host("a", comms={10: "asker"}), Host("b", 7 * MS, comms={10: "solver"})
    for host in (a, b):
        host.switch(START - MS, 1, 10)
    for i in range(5):
        a.tracepoint(START + i * 100 * MS, 1, "post", id=i)
        b.tracepoint(START + i * 100 * MS + 30 * US, 1, "fetch", id=i)
    traces = save(tmp_path, a, b)
    assert len(wakeline.csv("graph", "--rule", RULE, *traces)) == 5
    assert wakeline.csv("spans", "--rule", f"span trip: {RULE}", *traces) == []
    options = "-t", "solver", "--rule", f"cause call: {RULE}"
    assert [row["state"] for row in wakeline.csv("why", *options, *traces)] == ["running"]
    assert "only if their clocks are fitted" in wakeline("why", *options, *traces).stderr


def test_scheduler_events_pair_within_their_host(wakeline, recorded):
    rule = "sched_switch(prev_pid=(.*)).match(sched_switch(next_pid=\\1))"
    traces = two_hosts(recorded)
    edges = wakeline.csv("graph", "--rule", rule, *traces)
    assert len(edges) == sum(len(wakeline.csv("graph", "--rule", rule, one)) for one in traces)
    assert not any(SERVER in (ends := e["from"] + e["to"]) and CLIENT in ends for e in edges)


def test_a_relative_limit_ignores_a_clock_that_is_not_fitted(wakeline, recorded, tmp_path):
    first, other = recorded / "lttng/chain", recorded / "perf/tcp-full.data"
    wakeline("graph", "--save", tmp_path / "both.graph", first, other)

    def path(*traces):
        rows = wakeline.csv("why", "-t", "chain-A", "--time-limit=+0.1:+0.2", "--segments", *traces)
        return [(row["start_ns"], row["end_ns"], row["tid"]) for row in rows]

    assert path(first) == path(first, other) == path(tmp_path / "both.graph") != []


def test_a_picture_names_every_trace(wakeline, recorded):
    picture = wakeline("graph", "--layer=net", "--format=svg", *two_hosts(recorded)).stdout
    assert "two-hosts-server, two-hosts-client: net" in picture


def test_disks_of_one_name_stay_apart_in_the_ranking(wakeline, recorded):
    traces = recorded / "perf/disk-full.data", recorded / "ftrace/disk-v7-zstd.dat"

    def disks(*traces):
        rows = wakeline.csv("why", "--by", "thread", *traces)
        return [row for row in rows if row["state"] == "disk"]

    assert sorted((row["host"], row["blocking_ns"]) for row in disks(*traces)) == sorted(
        (host, row["blocking_ns"])
        for host, one in zip(("lab", "lab~2"), traces)
        for row in disks(one)
    )
    assert len(disks(*traces)) > 1
