// What the person has chosen to look at, and how the URL's fragment holds it.

import type { Theme } from "./draw/theme";
import type { Stretch } from "./format";
import type { MomentQuery, PathChoice, TableOrder, Trace } from "./protocol";

export interface State {
	view: Stretch;
	/** The line at the top, and how much of it is scrolled away. Lines may come late, so pixels alone would not do. */
	top: { key: string; pixels: number } | null;
	layers: string[];
	onlyLinked: boolean;
	reorder: boolean;
	pathFirst: boolean;
	search: string;
	/** The keys of the groups that are not folded as they were at first. */
	toggled: string[];
	moment: MomentQuery | null;
	range: Stretch | null;
	path: PathChoice | null;
	tab: string;
	/** The queues that are rows although no finding is about them, or the reverse. */
	queues: number[];
	/** In the scatter: the name of its spans, and the duration from which they are compared with typical ones. */
	span: string;
	slow: number | null;
	/** For what-if: the words for what is timed, and the values of `--what-if`. */
	timed: string;
	changes: string[];
	/** The label of the chosen one among a tab's tables. */
	variant: string | null;
	/** How a table is sorted, and the tab and variant that it is `of`. */
	order: { of: string; by: TableOrder } | null;
	/** Null follows the system. */
	theme: Theme | null;
}

/** With more arrows than this, a first look at the whole trace is clearer without them. */
const MOST_FIRST_ARROWS = 2000;

export function firstState(trace: Trace): State {
	const present = trace.layers.filter((layer) => layer.count > 0);
	const rules = present.filter((layer) => layer.kind !== "kernel");
	const kernel = ["wakeup", "fork", ...(trace.hosts.length > 1 ? ["net"] : [])];
	const usual = rules.length > 0 ? rules : present.filter(({ name }) => kernel.includes(name));
	return {
		view: { from: trace.from, to: Math.max(trace.to, trace.from + 1) },
		top: null,
		layers: usual.filter((layer) => layer.count <= MOST_FIRST_ARROWS).map((layer) => layer.name),
		onlyLinked: false,
		reorder: false,
		pathFirst: trace.thread !== null,
		search: "",
		toggled: [],
		moment: null,
		range: null,
		path: trace.thread === null ? null : { thread: trace.thread },
		tab: "why",
		queues: [],
		span: "",
		slow: null,
		timed: "",
		changes: [],
		variant: null,
		order: null,
		theme: null,
	};
}

function numbers(...values: (number | undefined)[]): string {
	return values.flatMap((value) => (value === undefined ? [] : Math.round(value))).join(":");
}

export function toFragment(state: State): string {
	const { view, top, moment, range, path, order } = state;
	const fields = {
		view: numbers(view.from, view.to),
		top: top && `${top.key}:${numbers(top.pixels)}`,
		layers: state.layers.join(","),
		linked: Number(state.onlyLinked),
		reorder: Number(state.reorder),
		search: state.search,
		toggled: state.toggled.join(","),
		at: moment && numbers(moment.row, moment.time),
		range: range && numbers(range.from, range.to),
		path: path && numbers(path.thread, path.start, path.end),
		walk: path?.walk,
		pathfirst: Number(state.pathFirst),
		tab: state.tab,
		queues: numbers(...state.queues),
		span: state.span,
		slow: state.slow,
		timed: state.timed,
		changes: state.changes.join("\n"),
		variant: state.variant,
		order: order && `${order.of}:${numbers(order.by.table, order.by.column, Number(order.by.falling))}`,
		theme: state.theme,
	};
	const pairs = Object.entries(fields).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
	return new URLSearchParams(pairs).toString().replace(/%3A/g, ":").replace(/%2C/g, ",");
}

/** What makes no sense for this trace is left out. */
export function fromFragment(trace: Trace, fragment: string): State {
	const fields = new URLSearchParams(fragment.replace(/^#/, ""));
	const first = firstState(trace);
	if (fields.size === 0) return first;
	const list = (name: string) => fields.get(name)?.split(",") ?? [];
	const integers = (name: string) => {
		const text = fields.get(name) ?? "";
		return /^\d{1,16}(:\d{1,16})*$/.test(text) ? text.split(":").map(Number) : [];
	};
	const stretch = ([from, to]: number[]) => (from < Math.min(to, trace.duration) ? { from, to: Math.min(to, trace.duration) } : null);
	const kindOf = (id: number) => trace.rows.find((row) => row.id === id)?.kind;
	const [, key, pixels] = /^(.+):(\d\d?)$/.exec(fields.get("top") ?? "") ?? [];
	const [, of, table, column, falling] = /^(.+):(\d):(\d\d?):([01])$/.exec(fields.get("order") ?? "") ?? [];
	const [row, time] = integers("at");
	const [thread, ...ends] = integers("path");
	const explained = stretch(ends);
	const walk = (["wait", "last"] as const).find((name) => name === fields.get("walk"));
	return {
		view: stretch(integers("view")) ?? first.view,
		top: key ? { key, pixels: Number(pixels) } : null,
		layers: trace.layers.map((layer) => layer.name).filter((name) => list("layers").includes(name)),
		onlyLinked: fields.has("linked"),
		reorder: fields.has("reorder"),
		pathFirst: fields.has("pathfirst"),
		search: fields.get("search") ?? "",
		toggled: list("toggled"),
		moment: (kindOf(row) === "thread" || kindOf(row) === "cpu") && time <= trace.duration ? { row, time } : null,
		range: stretch(integers("range")),
		path: kindOf(thread) === "thread" ? { thread, start: explained?.from, end: explained?.to, walk } : null,
		tab: fields.get("tab") ?? first.tab,
		queues: integers("queues"),
		span: fields.get("span") ?? "",
		slow: integers("slow")[0] ?? null,
		timed: fields.get("timed") ?? "",
		changes: fields.get("changes")?.split("\n").filter((change) => /.=[\d.]+%$/.test(change)) ?? [],
		variant: fields.get("variant"),
		order: of ? { of, by: { table: Number(table), column: Number(column), falling: falling === "1" } } : null,
		theme: (["light", "dark"] as const).find((name) => name === fields.get("theme")) ?? null,
	};
}

export function toggled<T>(list: T[], item: T): T[] {
	return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}
