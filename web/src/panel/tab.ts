// What the panel's tabs have in common.

import type { App } from "../app";
import { button, el, saveAs } from "../dom";
import { duration, offset, printable } from "../format";
import type { Stretch } from "../format";
import type { PathChoice, Report, ReportQuery } from "../protocol";
import { jumpIn } from "./jump";
import { tableNode } from "./table";
import type { Cell, Sorter } from "./table";

/** A table's row, by the names of its columns. */
export type Fields = Record<string, Cell>;

export const NO_SPANS = "This trace has no spans. They come from socket events, from trace_marker lines, or from a span rule given with --rules.";
const NO_WAKEUPS =
	"This input has no wakeups, so it does not show who waits for whom; 'wakeline record' records them. " +
	"Statistics, Tasks and Latency show where the time went.";

export function stretchText({ from, to }: Stretch): string {
	return `${duration(to - from)} from ${offset(from)} s`;
}

/** What a report covers when no range is given. */
export function wholeText({ trace }: App): string {
	return trace.from === 0 && trace.to === trace.duration ? "the whole trace" : stretchText(trace);
}

export function needsServer(app: App, what: string): HTMLElement {
	return el("div", { class: "needs-server" }, el("p", {}, `${what} the server. To start it, run:`), el("code", {}, app.source.command));
}

/** Says why the page cannot find who waits for whom, if it cannot. */
export function lackOfPaths(app: App, what: string): HTMLElement | null {
	if (!app.hasServer) return needsServer(app, what);
	return app.answers.hasFindings ? null : el("p", { class: "note" }, NO_WAKEUPS);
}

export function pathQuery(app: App, { thread, start, end, walk }: PathChoice): ReportQuery {
	return { name: "why", thread: app.rows.get(thread)?.selector, from: start, to: end, walk };
}

/** The rows of the report's tables, or of the one with this name. */
export function records({ parts }: Report, name?: string): Fields[] {
	return parts.flatMap((part) => {
		if (!("table" in part) || (name && part.table.name !== name)) return [];
		const { columns, rows } = part.table;
		return rows.map((cells) => Object.fromEntries(columns.map((column, place) => [column.name ?? "", cells[place]])));
	});
}

/** What stands in for a value that has not come. */
export function placeholder(feed: { error: string | null }): HTMLElement {
	return feed.error ? el("p", { class: "error", role: "alert" }, printable(feed.error)) : el("p", { class: "note working" }, "Working…");
}

export function download(app: App, label: string, query: ReportQuery): HTMLElement {
	const save = async () => saveAs(`wakeline-${query.name}.${query.format}`, await app.source.file(query));
	return button(`↓ ${label}`, () => app.during(save()), { "aria-label": `Download ${label}`, disabled: !app.hasServer });
}

export function checkbox(label: string, change: (checked: boolean) => void, title?: string) {
	const input = el("input", { type: "checkbox" });
	input.addEventListener("change", () => change(input.checked));
	return { input, node: el("label", { class: "check", title }, input, label) };
}

/** The trace's own notes are at the top of the page already. */
export function noteNodes(app: App, { notes }: Report): HTMLElement[] {
	return notes.filter((note) => !app.trace.notes.some((known) => note.endsWith(known))).map((note) => el("p", { class: "note" }, printable(note)));
}

type TextNode = (line: string, isFirst: boolean) => HTMLElement;

/** A report's texts and tables. */
export function reportNodes(app: App, report: Report, textNode: TextNode, sorterOf?: (table: number) => Sorter): HTMLElement[] {
	let tables = 0;
	const parts = report.parts.flatMap((part, place) => {
		if ("table" in part) return tableNode(part.table, jumpIn(app, part.table), sorterOf?.(tables++));
		return part.text.split("\n").filter(Boolean).map((line) => textNode(printable(line), place === 0));
	});
	return [...parts, ...noteNodes(app, report)];
}
