// Arranges the rows as a tree, and flattens it to the lines that are shown.

import { compact, counted, printable, rowName, rowTitle, tidText } from "../format";
import type { Row, RowId, Trace, Track } from "../protocol";
import type { Search } from "./search";

export const LINE_HEIGHT = 22;

interface Branch {
	key: string;
	label: string;
	note: string;
	row?: Row;
	track?: Track;
	children?: Branch[];
	foldedAtFirst?: boolean;
	/** A thread of this process, or a CPU of this host. */
	member?: RowId;
}

export interface Line extends Branch {
	depth: number;
	/** Only groups have it. */
	isOpen?: boolean;
}

export interface Arrangement {
	/** If given, only the lines that it finds are shown. */
	search: Search | null;
	toggled: string[];
	/** If given, no other rows are shown. */
	only: Set<RowId> | null;
	/** If given, there are no groups, and these rows come first. */
	order: RowId[] | null;
	/** Rows that show even in a folded group. */
	pinned: Set<RowId>;
	/** The threads of a path, to gather at the top. The one that it explains comes first. */
	path: Row[];
}

/** A process is quiet if it ran, and waited for a CPU at a time, for less than this share of the trace. */
const QUIET_SHARE = 0.01;
const FEWEST_QUIET = 4;
/** The thread that a person is looking for may itself do little but wait. */
const ALWAYS_OPEN = 8;
const MOST_OPEN_CPUS = 8;
const MOST_OPEN_TRACKS = 8;

function groupBy<T, K>(items: T[], keyOf: (item: T) => K): Map<K, T[]> {
	const groups = new Map<K, T[]>();
	for (const item of items) {
		const key = keyOf(item);
		if (!groups.get(key)?.push(item)) groups.set(key, [item]);
	}
	return groups;
}

function leaf(row: Row): Branch {
	return { key: `r${row.id}`, label: rowName(row), note: row.kind === "interrupt" || row.kind === "device" ? row.kind : tidText(row), row };
}

export function buildTree(trace: Trace, tracks: Track[]): Branch[] {
	// Many tracks beside their rows would push the threads off the screen.
	const areApart = tracks.length > MOST_OPEN_TRACKS;
	const rowsById = new Map(trace.rows.map((row) => [row.id, row]));
	const tracksOf = groupBy(tracks, (track) => (areApart ? null : track.row));
	const trackLeaves = (id: RowId | null): Branch[] =>
		(tracksOf.get(id) ?? []).map((track) => {
			const owner = areApart && track.row !== null ? `${rowTitle(trace, rowsById.get(track.row))} ` : "";
			return { key: `k${track.id}`, label: owner + printable(track.name), note: `up to ${compact(track.max)} ${printable(track.unit)}`, track };
		});
	const leaves = (rows: Row[]): Branch[] =>
		rows.flatMap((row) => [leaf(row), ...trackLeaves(row.id)]);
	const group = (key: string, label: string, note: string, children: Branch[], more: Partial<Branch> = {}): Branch[] =>
		children.length > 0 ? [{ key, label, note, children, ...more }] : [];

	function process(threads: Row[]) {
		threads.sort((a, b) => (a.tid ?? 0) - (b.tid ?? 0));
		const leader = threads.find((row) => row.tid === row.pid) ?? threads[0];
		const busy = threads.reduce((sum, row) => sum + (row.running ?? 0) + (row.longestDelay ?? 0), 0);
		const isWorkload = threads.some((row) => row.id === trace.workload);
		const isNew = isWorkload || leader.parent !== undefined;
		const note = `${leader.tid === leader.pid ? tidText(leader) : leader.pid} · ${counted(threads.length, "thread")}`;
		return {
			branches: threads.length > 1 ? group(`p${leader.id}`, rowName(leader), note, leaves(threads), { member: leader.id }) : leaves(threads),
			size: threads.length,
			isQuiet: !isNew && busy < QUIET_SHARE * trace.duration,
			// The recorded command, then what started during the trace, then the rest by how busy it is.
			rank: isWorkload ? -1 : isNew ? (leader.born ?? 0) : 2 * trace.duration + 1 / (busy + 1),
			busy,
			isOutside: threads.every((row) => (row.born ?? 0) > trace.to || (row.died ?? Infinity) < trace.from),
		};
	}

	function host(rows: Row[], place: number): Branch[] {
		const cpus = rows.filter((row) => row.kind === "cpu");
		const threads = rows.filter((row) => row.kind === "thread");
		const processes = [...groupBy(threads, (row) => (row.pid === undefined ? `r${row.id}` : `${row.pid} ${row.process}`)).values()].map(process);
		processes.sort((a, b) => Number(a.isOutside) - Number(b.isOutside) || a.rank - b.rank || b.busy - a.busy);
		const quiet = processes.slice(ALWAYS_OPEN).filter(({ isQuiet }) => isQuiet);
		const folded = new Set(quiet.length >= FEWEST_QUIET ? quiet : []);
		const foldedThreads = [...folded].reduce((sum, { size }) => sum + size, 0);
		return [
			...group(`c${place}`, "CPUs", String(cpus.length), leaves(cpus), { foldedAtFirst: cpus.length > MOST_OPEN_CPUS, member: cpus[0]?.id }),
			...processes.filter((each) => !folded.has(each)).flatMap(({ branches }) => branches),
			...group(`q${place}`, "Mostly asleep", counted(foldedThreads, "thread"), [...folded].flatMap(({ branches }) => branches), { foldedAtFirst: true }),
		];
	}

	const listed = trace.rows.filter((row) => !row.hidden);
	const byHost = groupBy(listed, (row) => row.host);
	const hosts = trace.hosts.flatMap((name, place) => {
		const branches = host(byHost.get(place) ?? [], place);
		const member = byHost.get(place)?.find((row) => row.kind === "cpu")?.id;
		return trace.hosts.length > 1 ? group(`h${place}`, printable(name), "host", branches, { member }) : branches;
	});
	const ofKinds = (...kinds: Row["kind"][]) => leaves(listed.filter(({ kind }) => kinds.includes(kind)));
	return [
		...group("k", "Counters", counted(trackLeaves(null).length, "track"), trackLeaves(null), { foldedAtFirst: areApart }),
		...group("o", "Objects of rules", "", ofKinds("object")),
		...hosts,
		...group("i", "Interrupts and devices", "", ofKinds("idle", "interrupt", "device"), { foldedAtFirst: true }),
	];
}

/** The keys to toggle, so that no folded group holds the row. Null if the tree does not have it. */
export function foldsOver(tree: Branch[], toggled: string[], id: RowId): string[] | null {
	for (const { key, row, children, foldedAtFirst = false } of tree) {
		const inner = children ? foldsOver(children, toggled, id) : null;
		if (inner) return foldedAtFirst === toggled.includes(key) ? inner : [key, ...inner];
		if (row?.id === id) return [];
	}
	return null;
}

export function flatten(tree: Branch[], { search, toggled, only, order, pinned, path }: Arrangement): Line[] {
	const matches = ({ label, row }: Branch) => search?.(label, row) ?? true;
	const lines: Line[] = [];
	let gathered = new Set<RowId>();

	/** Returns whether anything in the branch passes the filters. */
	function add(branch: Branch, depth: number, isFound: boolean, isHidden: boolean): boolean {
		const { children, row, track } = branch;
		if (!children) {
			const id = row?.id ?? track?.row ?? NaN;
			const passes = (isFound || matches(branch)) && (only?.has(id) ?? true) && !(row && gathered.has(id));
			if (passes && (!isHidden || (row && pinned.has(id)))) lines.push({ ...branch, depth });
			return passes;
		}
		// A filter opens every group, since it would otherwise seem to have found nothing.
		const isFiltered = search !== null || only !== null;
		const key = isFiltered ? `${branch.key}f` : branch.key;
		const isOpen = Boolean(order) || (Boolean(branch.foldedAtFirst) && !isFiltered) === toggled.includes(key);
		const hasLine = !order && !isHidden;
		const place = lines.length;
		if (hasLine) lines.push({ ...branch, key, depth, isOpen });
		const isNamed = isFound || (/^[hp]/.test(branch.key) && matches(branch));
		let passes = false;
		for (const child of children) passes = add(child, depth + Number(hasLine), isNamed, isHidden || !isOpen) || passes;
		if (!passes) lines.length = place;
		return passes;
	}

	add({ key: "w", label: "Critical path", note: counted(path.length, "thread"), children: path.map(leaf) }, 0, search === null, false);
	gathered = new Set(path.map(({ id }) => id));
	for (const branch of tree) add(branch, 0, search === null, false);
	if (!order) return lines;
	const places = new Map(order.map((id, place) => [id, place]));
	const placeOf = ({ row, track }: Line) =>
		(places.get(row?.id ?? track?.row ?? NaN) ?? order.length) - (row && gathered.has(row.id) ? order.length + 1 : 0);
	return lines.sort((a, b) => placeOf(a) - placeOf(b));
}

/** For each row in a folded group, the place of that group's line. */
export function foldPlaces(lines: Line[]): Map<RowId, number> {
	const places = new Map<RowId, number>();
	function add({ row, children = [] }: Branch, place: number): void {
		if (row) places.set(row.id, place);
		for (const child of children) add(child, place);
	}
	lines.forEach((line, place) => line.isOpen === false && add(line, place));
	return places;
}
