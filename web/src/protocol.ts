/**
 * What the page asks the server, and what `view --html` embeds. docs/view.md has the guards.
 *
 * A query is `GET api/NAME?key=value`, relative to the page, whose own path holds the token. A list
 * is separated by commas, and a flag is `1`. A failure has a status of 400 or more and a `Failure`.
 */

/** Whole nanoseconds since the start of the trace, which a double holds exactly for 104 days. */
export type Time = number;
/** A thread, CPU, interrupt, device or object of a rule: `Row.id`. */
export type RowId = number;

export interface Failure {
	error: string;
}

/** The values of a thread's bars, by number. Draw `unknown` hatched. */
export const STATES = ["unknown", "running", "runnable", "sleeping", "uninterruptible"] as const;
/** The values of a path's bars, by number. */
export const PATH_STATES = [
	"unknown", "running", "runnable", "timer", "disk", "network", "interrupt", "blocked", "queued",
	"interrupted", "suspended",
] as const;
/** The causes of waits whose time `--what-if` can scale. */
export const CAUSES = ["work", "sleep", "lock", "queue", "cpu", "quota", "stopped", "memory", "disk", "network", "interrupt", "retry"] as const;
/** The value of a CPU's bar is the id of the thread that ran, or one of these. */
export const CPU_IDLE = 0;
export const CPU_UNKNOWN = -1;

/* api/trace */

export interface Row {
	id: RowId;
	/** Only threads and CPUs have bars. The idle task is the `idle` row, for arrows alone. */
	kind: "thread" | "idle" | "cpu" | "interrupt" | "device" | "object";
	/** Text from the trace. */
	name: string;
	/** A place in `Trace.hosts`. */
	host: number;
	/* Of a thread. */
	/** Up to 64 that it had before `name`, without the one that it inherited. */
	formerNames?: string[];
	tid?: number;
	/** Absent if the trace does not show it. */
	pid?: number;
	/** Only if the pid was used again. A process is the threads with one host, pid and this. */
	process?: number;
	/** What `--thread` takes for this thread alone, and what reports call it: `412`, `web/322#1`. */
	selector?: string;
	born?: Time;
	died?: Time;
	/** Only if its fork is in the trace. Otherwise `born` is when it was first seen. */
	parent?: RowId;
	/** Its time on a CPU, how often it got one, and its longest wait for one. */
	running?: number;
	runs?: number;
	longestDelay?: number;
	/** Of a CPU: its number on its host. */
	cpu?: number;
	/** The user's task selection leaves it out, but a path or a CPU's bar may name it. */
	hidden?: boolean;
}

export interface Layer {
	name: string;
	kind: "kernel" | "edge" | "cause" | "span";
	/** Its arrows from `Trace.from` to `Trace.to`, and all that the page can pan to. */
	count: number;
	total: number;
}

export interface Trace {
	/** The files' names. */
	name: string;
	/** The trace's own clock at time 0, in nanoseconds, as decimal digits for BigInt. */
	origin: string;
	duration: Time;
	/** The stretch to show first: all, or `--time-limit`. */
	from: Time;
	to: Time;
	/** The options that narrow the time and the tasks, as they were given; or empty. */
	filters: string;
	/** At least one; a name may be empty. */
	hosts: string[];
	rows: Row[];
	layers: Layer[];
	/** Stretches in which events were lost, in order. */
	lost: [Time, Time][];
	/** The thread of `--thread`, whose path to show first. */
	thread: RowId | null;
	/** The recorded command's first thread, which is worth scrolling to. */
	workload: RowId | null;
	/** The names that `api/report` can run on this input. */
	reports: ReportName[];
	notes: string[];
}

/* api/bars */

export interface View {
	from: Time;
	to: Time;
	/** In pixels, 1 to 8192. */
	width: number;
}

export interface BarsQuery extends View {
	/** At most 512. */
	rows: RowId[];
}

/** The `busy` of a bar that is one interval, with its true ends, which may lie outside the view. */
export const EXACT = -1;

export interface RowBars {
	id: RowId;
	/**
	 * Four numbers a bar, in time order: start, end, value, busy. Intervals narrower than a pixel
	 * are merged. The value is then the one with most time (for a CPU, the thread of the longest
	 * run), and busy is the percentage spent running, in steps of 10 and rounded up.
	 */
	bars: number[];
	/**
	 * Two numbers each, start and end: waits for a CPU that are too narrow for a bar of their own,
	 * yet among the row's longest. Mark them over the bars, so that they stay visible.
	 */
	delays: number[];
}

export interface Bars {
	rows: RowBars[];
}

/*
 * api/groups takes a BarsQuery and gives Bars. A thread stands for its process, and a CPU for its
 * host. `busy` is how much of the CPUs that they could use at once they did use.
 */

/* api/overview?width=N: the whole trace, with one item a pixel in each list. */

/** All three are 0 where there is none. */
export type Delay = [start: Time, end: Time, thread: RowId];

export interface Overview {
	/** The mean number of threads that ran, and that waited for a CPU. */
	running: number[];
	runnable: number[];
	/** The longest wait for a CPU that began there. */
	delays: Delay[];
}

/* api/arrows */

export interface ArrowsQuery extends View {
	layers: string[];
	/** Those on screen. An arrow needs one end among them, or with `both`, both ends. */
	rows: RowId[];
	both?: boolean;
	/** The most arrows for each layer; by default a quarter of the width. */
	limit?: number;
}

export interface LayerArrows {
	name: string;
	/**
	 * Five numbers an arrow: from row, from time, to row, to time, count. With a count above 1 it
	 * is the longest of a bundle between these two rows.
	 */
	arrows: number[];
	/** How many are in view, and how many of those are in no bundle, since too many pairs are. */
	total: number;
	omitted: number;
}

export interface Arrows {
	layers: LayerArrows[];
}

/* api/linked: the rows with an arrow of these layers in the stretch. */

export interface LinkedQuery {
	from: Time;
	to: Time;
	layers: string[];
	/** Order them so that arrows are short. Beyond the 400 busiest, they follow by count. */
	order?: boolean;
}

export interface Linked {
	rows: RowId[];
}

/* api/interval: what a thread or CPU did at a moment. */

export interface MomentQuery {
	row: RowId;
	time: Time;
}

export interface Waker {
	kind: "unknown" | "thread" | "timer" | "disk" | "network" | "interrupt";
	/** The waking thread or a packet's sender, and when it acted. */
	thread: RowId | null;
	time: Time | null;
	/** The device, interrupt or peer. */
	detail: string | null;
}

/** The thread that held the CPU longest during a wait for it, as in `latency --worst`. */
export interface Holder {
	thread: RowId;
	/** With the name that it had then. */
	title: string;
	/** For how long in all, and when the longest stretch of that began. */
	held: number;
	time: Time;
}

export interface Interval {
	/** For a CPU, the thread on it, or CPU_IDLE. */
	thread: RowId;
	start: Time;
	end: Time;
	state: (typeof STATES)[number];
	/** Words such as "wakeup", "preemption", "lost events". */
	beganWith: string;
	endedWith: string;
	/** The CPU's row. */
	cpu: RowId | null;
	/** Words such as "nice 0" or "FIFO 80". */
	priority: string | null;
	/** What ended this sleep; for a later interval, the thread's last sleep before it. */
	waker: Waker | null;
	/** Whether such a sleep was found, even with no known end. */
	hasSlept?: boolean;
	holder: Holder | null;
	/** Why it waited, in the words of `why`. */
	cause: string | null;
}

export interface IntervalReply {
	interval: Interval | null;
}

/* api/stack, with a MomentQuery. The first one reads symbols, and may take seconds. */

export interface Site {
	/** The innermost first; empty if the trace has none. */
	frames: string[];
	syscall: string | null;
}

/** Where the thread slept or was preempted (for a run, just before it), and where its waker was. */
export interface Stack extends Site {
	waker: Site;
	/** On frames that have no names, and how to get them. */
	notes: string[];
}

/* api/path. The server keeps the last few paths, so ask again at each pan or zoom. */

export interface PathChoice {
	thread: RowId;
	/** The stretch to explain; by default the thread's life. */
	start?: Time;
	end?: Time;
	walk?: "wait" | "last";
}

export interface PathQuery extends PathChoice, View {
	/** By default the 512 threads with most time on the path. */
	rows?: RowId[];
}

export interface Path {
	thread: RowId;
	start: Time;
	end: Time;
	walk: "wait" | "last";
	/** Every thread on the whole path, by falling time on it, with when the path first reaches it. */
	threads: { id: RowId; time: number; since: Time }[];
	/**
	 * The segments in view, with values of PATH_STATES. The `busy` of a merged bar is the
	 * percentage of it that is on the path.
	 */
	rows: RowBars[];
	/** Three numbers each, where the path changes thread: time, from row, to row. They are left
	 * out where they would be denser than one in 4 pixels. */
	hops: number[];
}

/* api/tracks lists the tracks, and may take seconds the first time. api/track gives values. */

export interface Track {
	id: number;
	name: string;
	unit: string;
	/** The CPU or thread that it belongs to. */
	row: RowId | null;
	min: number;
	max: number;
}

export interface Tracks {
	tracks: Track[];
}

export interface TrackQuery extends View {
	tracks: number[];
}

export interface TrackValues {
	/** Four numbers a stretch, in time order: start, end, least value, greatest value. */
	tracks: { id: number; values: number[] }[];
}

/* api/causes?thread=ID&from=A&to=B: what the thread itself did or waited for, the longest first. */

export interface Cause {
	/** As in a finding. Of a wait, `work` is whatever its waker did. */
	cause: string;
	on: string | null;
	isSeen: boolean;
}

export interface Causes {
	causes: (Cause & { time: number })[];
}

/* api/queues lists the locks, pools, quotas and ports, and may take seconds the first time. api/queue gives one's rows. */

export interface Queue extends Cause {
	/** Its place in the list. */
	id: number;
	/** A port's is `queue`. */
	cause: "lock" | "queue" | "quota";
	words: string;
	/** The waiters' time in the whole trace, summed; and the most at once. */
	blocking: number;
	mostWaiters: number;
}

export interface QueueList {
	/** The 1,000 with most waiting, the most first. */
	queues: Queue[];
	/** Requests overlap too much to find who was ahead of each. */
	lacksPorts: boolean;
}

export interface QueueView {
	/** The waiters' time in view, summed. */
	waited: number;
	/**
	 * First, like a CPU's: the lock's holder, or the client whose work is ahead. Then, unless there are
	 * more than pixels, the waits by start. They are EXACT and may overlap; the value is the waiter, or 0.
	 */
	rows: [RowBars, RowBars?];
	/** Four numbers for each pixel with waiters: start, end, their time in it, and 0. */
	depths: number[];
}

/* api/scatter */

export interface ScatterQuery {
	span: string;
	/** It takes the spans that lie wholly within these. */
	from?: Time;
	to?: Time;
	/** At most 512. */
	columns: number;
	least?: number;
}

export interface Scatter {
	/** Of all spans with this name, and at least 1. */
	shortest: number;
	longest: number;
	/**
	 * Four numbers a dot: start, duration, the thread whose path explains it or 0, count. It is the
	 * longest of so many spans in one column and of about one duration.
	 */
	dots: number[];
	/** How many take `least` or longer. */
	slow: number;
}

/* api/report */

export type ReportName = "why" | "tasks" | "latency" | "spans" | "graph";

export interface ReportQuery {
	name: ReportName;
	/** `tables`, the default, gives a Report. The others are the command's own output. */
	format?: "tables" | "json" | "text" | "csv" | "dot" | "svg" | "mermaid";
	/** These become `--time-limit`. */
	from?: Time;
	to?: Time;
	/** Have the browser save it as a file. */
	download?: boolean;
	/** The command's own options, such as `thread` (a Row.selector), `top`, `by` or `layer`. */
	[option: string]: string | number | boolean | undefined;
}

/** With a ReportQuery: sorts a table before it is cut. The places are in the reply. */
export interface TableOrder {
	table: number;
	column: number;
	falling: boolean;
}

export interface Column {
	/** As in CSV; null if it is only for people. */
	name: string | null;
	/** Null if it is only for programs. */
	heading: string | null;
	/** A heading over several columns. */
	group?: string;
	/** A `time` is a Time, and a `duration` is in nanoseconds. */
	type: "time" | "duration" | "integer" | "real" | "percent" | "text";
}

export interface Table {
	name: string;
	columns: Column[];
	rows: (number | string | null)[][];
	/** It has more rows than the 5,000 that are sent. */
	cut: boolean;
}

/** Where a finding is at its worst: a path, and the part of it in which to look. */
export interface Instance {
	thread: RowId;
	start: Time;
	end: Time;
	focus: [Time, Time];
}

/** What a finding is about. It comes with the first line, and further lines start with a space. */
export interface Subject extends Cause {
	/** Of a heavy tail: the name of its spans. */
	span: string | null;
	worst?: Instance;
}

export interface Report {
	/** In the order of the command's text: for `why`, the verdict comes first. */
	parts: ({ text: string; subject?: Subject } | { table: Table })[];
	notes: string[];
}

/* view --html: JSON in <script type="application/json" id="wakeline-data">. */

export interface Embedded {
	/** Its `reports` is empty. */
	trace: Trace;
	overview: Overview;
	/** Every interval between `trace.from` and `trace.to`, EXACT. */
	bars: Bars;
	/** Every arrow, with a count of 1. */
	arrows: Arrows;
	/** All rows with arrows, ordered as `api/linked` would for the layers wakeup and fork. */
	order: RowId[];
	/** With `--thread`: its whole path, EXACT, and what `why` says of it. */
	path: Path | null;
	why: Report | null;
	/** Unless tasks are selected: plain `why`, and the same two for each finding's worst instance. */
	findings: Report | null;
	instances: { path: Path; why: Report }[];
	/** With the findings, if they fit: the queues with waiting in this stretch, and their holds and waits, EXACT. */
	queues?: { queues: (Queue & { rows: [RowBars, RowBars] })[]; lacksPorts: boolean };
	/** The command that serves the same view with every query. */
	command: string;
}
