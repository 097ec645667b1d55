// Finds the thread and the moment that a row of a report is about, by its columns' names.

import { explain, frame, selectMoment, showRows } from "../actions";
import type { App } from "../app";
import type { Stretch } from "../format";
import type { ReportQuery, Row, Table } from "../protocol";
import type { Cell, Jump } from "./table";

type Field = (name: string) => Cell | undefined;

function stretchOf(field: Field): Stretch | null {
	const number = (name: string) => (typeof field(name) === "number" ? Number(field(name)) : NaN);
	return [
		{ from: number("start_ns"), to: number("end_ns") },
		{ from: number("ready_ns"), to: number("in_ns") },
		{ from: number("max_at_ns"), to: number("max_at_ns") + number("max_ns") },
	].find(({ from, to }) => from <= to) ?? null;
}

/** A TID can be used again, so the time and the name decide among those that had it. */
function threadOf(app: App, field: Field, stretch: Stretch | null): Row | undefined {
	const { rows, hosts } = app.trace;
	const host = hosts.length > 1 ? field("host") : undefined;
	const tid = field("tid");
	const all = rows.filter((row) => row.kind === "thread" && row.tid === tid && (!host || hosts[row.host] === host));
	const { from, to } = stretch ?? app.state.view;
	const alive = all.filter((row) => (row.born ?? 0) <= to && from <= (row.died ?? Infinity));
	const isNamed = (row: Row) => row.name === field("comm");
	return alive.find((row) => app.scene.onPath.has(row.id) && isNamed(row)) ?? alive.find(isNamed) ?? alive[0] ?? all.find(isNamed) ?? all[0];
}

/** For a row without a TID: the CPU, the device or the threads that it names. */
function namedRows(app: App, field: Field): Row[] {
	const { rows, hosts } = app.trace;
	const [host, pid, name, cpu] = ["host", "pid", "comm", "cpu"].map(field);
	const isNamed = (row: Row) => (typeof pid === "number" ? row.pid === pid : name ? row.name === name : row.kind === "cpu" && row.cpu === cpu);
	return rows.filter((row) => isNamed(row) && !row.hidden && (!host || row.kind === "device" || hosts[row.host] === host));
}

/** As `why --span` does: backwards from the thread in which it ended, or else from the one in which it began. */
function showSpan(app: App, field: Field, stretch: Stretch): void {
	const { tab } = app.state;
	const thread = threadOf(app, (name) => field(`end_${name}`), stretch) ?? threadOf(app, field, stretch);
	frame(app, stretch, 0.1);
	if (!thread) return app.say("This span began and ended outside any thread, so it has no path.");
	selectMoment(app, thread.id, stretch.to);
	explain(app, { thread: thread.id, start: stretch.from, end: stretch.to, walk: "wait" });
	// The table stays, so that the next row can be tried.
	app.set({ tab });
}

function showInterval(app: App, field: Field, stretch: Stretch): void {
	const thread = threadOf(app, field, stretch);
	frame(app, stretch, 1);
	if (!thread) return;
	selectMoment(app, thread.id, stretch.from);
	app.set({ path: null });
}

/** A row that sums up many gives only the times of the longest. `list` is the report that says whose it was. */
async function showLongest(app: App, list: ReportQuery, stretch: Stretch, show: typeof showSpan): Promise<void> {
	frame(app, stretch, 1);
	const { view } = app.state;
	const { parts } = await app.source.ask("report", { ...list, ...stretch });
	const fields = parts.flatMap((part) => ("table" in part ? part.table.rows.map((cells) => fieldsOf(part.table, cells)) : []));
	const longest = fields.find((field) => stretchOf(field)?.from === stretch.from);
	if (longest && app.state.view === view) show(app, longest, stretch);
}

function fieldsOf({ columns }: Table, cells: Cell[]): Field {
	return (name) => cells[columns.findIndex((column) => column.name === name)];
}

export function jumpIn(app: App, table: Table): Jump {
	return (cells) => {
		const field = fieldsOf(table, cells);
		const [stretch, span, hasThread] = [stretchOf(field), field("span"), typeof field("tid") === "number"];
		if (stretch && field("end_tid") !== undefined) return () => showSpan(app, field, stretch);
		if (stretch && typeof span === "string") return () => app.during(showLongest(app, { name: "spans", span, list: true }, stretch, showSpan));
		if (stretch && hasThread) return () => showInterval(app, field, stretch);
		if (stretch) return () => app.during(showLongest(app, { name: "latency", worst: 1 }, stretch, showInterval));
		if (hasThread) {
			return () => {
				const thread = threadOf(app, field, null);
				if (thread) showRows(app, [thread.id]);
				else app.say("This thread has no row here.");
			};
		}
		const rows = namedRows(app, field);
		return rows.length > 0 ? () => showRows(app, rows.map(({ id }) => id)) : null;
	};
}
