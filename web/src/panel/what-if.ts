// The tab with `why --what-if`: change how long a thread's running or a cause's waits take, and see the estimate.

import type { App, Part } from "../app";
import { Feed } from "../data/feed";
import { button, el, fill, watcher } from "../dom";
import { duration, printable } from "../format";
import { CAUSES } from "../protocol";
import type { Report, ReportQuery } from "../protocol";
import { lackOfPaths, noteNodes, placeholder, records, stretchText } from "./tab";
import type { Fields } from "./tab";
import { tableNode } from "./table";

const FIRST_PERCENT = 50;
const MOST_PERCENT = 200;
const MOST_NAMES = 200;

/** A change as `--what-if` takes it, in its two halves. */
function split(change: string): [what: string, percent: number] {
	const equals = change.lastIndexOf("=");
	return [change.slice(0, equals), parseFloat(change.slice(equals + 1))];
}

/** With no percentage, it takes the change back. */
function setChange(app: App, what: string, percent?: number): void {
	const changes = new Map(app.state.changes.map(split));
	if (percent === undefined) changes.delete(what);
	else changes.set(what, percent);
	app.set({ changes: [...changes].map(([name, value]) => `${name}=${value}%`) });
}

function slider(app: App, change: string): HTMLElement {
	const [what, percent] = split(change);
	const input = el("input", { type: "range", max: Math.max(MOST_PERCENT, percent), step: 5, value: percent, "aria-label": `Time of ${printable(what)}` });
	const shown = el("output", {}, `${percent}% as long`);
	input.addEventListener("input", () => fill(shown, `${input.value}% as long`));
	input.addEventListener("change", () => setChange(app, what, input.valueAsNumber));
	return el("span", { class: "change" }, el("b", {}, printable(what)), input, shown, button("×", () => setChange(app, what), { class: "close", "aria-label": `Leave ${printable(what)} as it was` }));
}

function partName({ comm, cause }: Fields): string {
	return cause === "work" && comm !== null ? String(comm) : `cause:${cause}`;
}

/** A bar for a length. The parts of its path, if given, divide it by their `column`. */
function lengthBar(caption: string, length: number, full: number, parts: Fields[], column: string): HTMLElement {
	const bar = el("span", { class: "length" }, ...parts.map((part, place) => {
		const name = printable(partName(part));
		const piece = el("span", { title: `${name}: ${Number(part[column]).toFixed(1)}%` }, name);
		Object.assign(piece.style, { width: `${part[column]}%`, background: `var(--process-${place % 8})` });
		return piece;
	}));
	bar.style.width = `${(100 * length) / full}%`;
	return el("div", { class: "outcome" }, el("span", {}, caption), el("b", {}, duration(length)), el("span", { class: "scale" }, bar));
}

function outcomeNodes(report: Report): HTMLElement[] {
	const figures = records(report, "what_if").filter(({ refusal }) => refusal === null);
	const full = Math.max(1, ...figures.flatMap((figure) => [Number(figure.old_ns), Number(figure.high_ns)]));
	// The path of spans is that of them all, and not of one percentile.
	const parts = figures.length === 1 ? records(report, "new_path") : [];
	const bars = figures.flatMap((figure) => {
		const [low, high] = [Number(figure.low_ns), Number(figure.high_ns)];
		const name = figure.percentile ? `p${figure.percentile} ` : "";
		const estimate = lengthBar(`${name}estimate`, Number(figure.new_ns), full, parts, "new_pct");
		const allowed = el("span", { class: "allowed", title: `The trace allows anything from ${duration(low)} to ${duration(high)}` });
		Object.assign(allowed.style, { left: `${(100 * low) / full}%`, width: `${(100 * (high - low)) / full}%` });
		estimate.classList.add("inferred");
		estimate.lastElementChild?.append(allowed);
		return [lengthBar(`${name}recorded`, Number(figure.old_ns), full, parts, "old_pct"), estimate];
	});
	return parts.length > 0 ? [...bars, el("p", { class: "note" }, "The pieces are shares of the critical path, and not in the order of time.")] : bars;
}

/** A row of the gains or of the new path is the next thing to try. */
function replayNodes(app: App, report: Report): HTMLElement[] {
	const nodes = report.parts.flatMap((part, place) => {
		if ("text" in part) return el("p", { class: place === 0 ? "verdict" : undefined }, printable(part.text));
		if (part.table.name === "what_if") return [];
		return tableNode(part.table, ([comm, cause]) => () => setChange(app, partName({ comm, cause }), FIRST_PERCENT));
	});
	return [...nodes.slice(0, 1), ...outcomeNodes(report), ...nodes.slice(1), ...noteNodes(app, report)];
}

/** The options that say what is timed, by their words; the likeliest first. */
function subjects(app: App, spans: Report | null): Map<string, Partial<ReportQuery>> {
	const { path, range } = app.state;
	const { workload } = app.trace;
	const found = new Map<string, Partial<ReportQuery>>();
	if (path) {
		const { thread, start: from, end: to } = path;
		const over = from !== undefined && to !== undefined ? `, ${stretchText({ from, to })}` : "";
		found.set(app.title(thread) + over, { thread: app.rows.get(thread)?.selector, from, to });
	}
	if (workload !== null) found.set(`the recorded command, ${app.title(workload)}`, { thread: app.rows.get(workload)?.selector });
	for (const { span } of spans ? records(spans) : []) found.set(`the spans ${printable(String(span))}`, { span: String(span), ...range });
	return found;
}

function changeBox(app: App): HTMLElement[] {
	const busiest = [...app.ranks.keys()].flatMap((id) => app.rows.get(id) ?? []);
	const values = [...CAUSES.map((cause) => `cause:${cause}`), ...[...new Set(busiest.map(({ name }) => name))].slice(0, MOST_NAMES)];
	const input = el("input", { list: "changeable", placeholder: "Add a thread or cause", "aria-label": "Thread or cause to change" });
	input.addEventListener("change", () => {
		if (input.value) setChange(app, input.value, FIRST_PERCENT);
		input.value = "";
	});
	return [input, el("datalist", { id: "changeable" }, ...values.map((value) => el("option", { value })))];
}

export function whatIfTab(app: App): Part {
	const [spans, replay] = [new Feed<Report>(app), new Feed<Report>(app)];
	const [subjectsChanged, slidersChanged, changed] = [watcher(), watcher(), watcher()];
	const timed = el("select", { "aria-label": "What is timed" });
	const [sliders, body] = [el("span", { class: "tools" }), el("div", { class: "replay" })];
	const scope = el("span", { class: "note" });
	const lack = lackOfPaths(app, "An estimate needs");
	const node = el("div", {}, ...(lack ? [lack] : [el("div", { class: "tools" }, "Time", timed, scope, sliders, ...changeBox(app)), body]));
	timed.addEventListener("change", () => app.set({ timed: timed.value }));

	function update(): void {
		if (lack || app.isSelecting) return;
		const { changes, range } = app.state;
		const hasSpans = app.trace.reports.includes("spans");
		if (hasSpans) spans.want("spans", null, (signal) => app.source.ask("report", { name: "spans", summary: true }, signal));
		const all = subjects(app, spans.value);
		const chosen = all.has(app.state.timed) ? app.state.timed : [...all.keys()][0];
		const subject = all.get(chosen);
		if (subjectsChanged(chosen, [...all.keys()].join())) fill(timed, ...[...all.keys()].map((value) => el("option", { value, selected: value === chosen }, value)));
		if (slidersChanged(changes.join())) {
			const focused = sliders.querySelector(":focus")?.ariaLabel;
			fill(sliders, ...changes.map((change) => slider(app, change)));
			[...sliders.querySelectorAll("input")].find(({ ariaLabel }) => ariaLabel === focused)?.focus();
		}

		const query: ReportQuery = { name: "why", ...subject, ...(changes.length > 0 ? { "what-if": changes.join("\n") } : { gains: true }) };
		if (!subject) replay.clear();
		else replay.want(query, null, (signal) => app.source.ask("report", query, signal));
		if (!changed(Boolean(subject), replay.value, replay.error)) return;
		fill(scope, subject?.span !== undefined && range && `in ${stretchText(range)}`);
		if (!subject) fill(body, el("p", { class: "note" }, "Double-click the name of the thread to time."));
		else fill(body, ...(replay.value ? replayNodes(app, replay.value) : [placeholder(replay)]));
	}
	return { node, update };
}
