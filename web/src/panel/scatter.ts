// The tab with spans as dots. Beside them is what `why` says of the slowest, or of the one that was clicked.

import { frame } from "../actions";
import type { App, Part } from "../app";
import { Feed } from "../data/feed";
import { beginDrawing, drag, el, fill, watcher } from "../dom";
import { Plot } from "../draw/scatter";
import type { Dot } from "../draw/scatter";
import { themeName } from "../draw/theme";
import { clamp, counted, duration, offset, printable } from "../format";
import type { Report, ReportQuery, Scatter } from "../protocol";
import { NO_SPANS, needsServer, pathQuery, placeholder, records, stretchText, wholeText } from "./tab";
import { verdictNodes } from "./why";

const PIXELS_PER_COLUMN = 4;
const MOST_COLUMNS = 512;

function showDot(app: App, { start, length, thread }: Dot): void {
	const end = start + length;
	frame(app, { from: start, to: end }, 0.1);
	if (thread === 0 || length === 0) return app.say("This span has no path: it took no time, or no thread had a part in it.");
	app.set({ path: { thread, start, end, walk: "wait" }, pathFirst: true, search: "", top: null, moment: null, slow: null });
}

export function scatterTab(app: App): Part {
	const [summary, scatter, verdict] = [new Feed<Report>(app), new Feed<Scatter>(app), new Feed<Report>(app)];
	const [summaryChanged, pictureChanged, verdictChanged] = [watcher(), watcher(), watcher()];
	const names = el("select", { "aria-label": "Name of the spans" });
	const scope = el("span", { class: "note scope" });
	const canvas = el("canvas", { "aria-label": "The spans' durations over time" });
	const [picture, beside] = [el("div", { class: "picture" }), el("div", { class: "beside" })];
	const node = el("div", { class: "scatter" }, el("div", { class: "tools" }, names, scope), picture, beside);
	let plot: Plot | null = null;
	/** The duration that a drag under way has come down to. */
	let dragged: number | null = null;

	names.addEventListener("change", () => app.set({ span: names.value, slow: null }));
	canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
		const dot = plot?.dotNear(offsetX, offsetY);
		canvas.title = dot ? `${duration(dot.length)} from ${offset(dot.start)} s${dot.count > 1 ? `, the longest of ${dot.count} here` : ""}` : "";
	});
	canvas.addEventListener("pointerdown", (down) => drag(down, ({ offsetY }) => {
		dragged = plot?.lengthAt(clamp(Math.max(down.offsetY, offsetY), 0, canvas.clientHeight)) ?? null;
		app.redraw();
	}, (_, moved) => {
		const dot = plot?.dotNear(down.offsetX, down.offsetY);
		if (!moved && dot) showDot(app, dot);
		else app.set({ slow: dragged });
		dragged = null;
	}));

	function updatePicture(span: string, levels: Record<string, number>): void {
		const { range, path, slow } = app.state;
		const { clientWidth: width, clientHeight: height } = picture;
		const query = { span, ...range, least: slow ?? undefined, columns: clamp(Math.round(width / PIXELS_PER_COLUMN), 1, MOST_COLUMNS) };
		scatter.want([span, range], query, (signal) => app.source.ask("scatter", query, signal));
		if (!pictureChanged(scatter.value, scatter.error, summary.value, width, height, path, dragged ?? slow, themeName())) return;
		plot = scatter.value && new Plot(scatter.value, range ?? app.trace, width, height);
		if (!plot) return fill(picture, placeholder(scatter));
		if (!canvas.isConnected) fill(picture, canvas);
		const pen = beginDrawing(canvas, width, height);
		plot.drawAxes(pen);
		plot.drawDots(pen, dragged ?? slow ?? Infinity);
		for (const [name, length] of Object.entries(levels)) plot.drawLevel(pen, name, length);
		if (path?.start !== undefined && path.end !== undefined && isLitDot()) plot.drawRing(pen, path.start, path.end - path.start);
	}

	function isLitDot(): boolean {
		const { path } = app.state;
		return plot?.dots.some(({ start, length }) => start === path?.start && start + length === path.end) ?? false;
	}

	/** A sentence in place of a query, if there is nothing to ask. */
	function question(span: string): ReportQuery | string {
		const { range, path, slow } = app.state;
		if (slow === null) return path && isLitDot() ? pathQuery(app, path) : { name: "why", span, ...range };
		if (!scatter.isCurrent) return "";
		const slowest = scatter.value?.slow;
		return slowest ? { name: "why", span, slowest, ...range } : `No span takes ${duration(slow)} or more.`;
	}

	function updateVerdict(span: string): void {
		const query = plot ? question(span) : "";
		if (typeof query === "string") verdict.clear();
		else verdict.want(query, null, (signal) => app.source.ask("report", query, signal));
		if (!verdictChanged(typeof query === "string" && query, verdict.value, verdict.error)) return;
		if (typeof query === "string") fill(beside, el("p", { class: "note" }, query));
		else fill(beside, ...(verdict.value ? verdictNodes(app, verdict.value) : [placeholder(verdict)]));
	}

	function update(): void {
		if (!app.trace.reports.includes("spans")) {
			if (summaryChanged()) fill(node, app.hasServer ? el("p", { class: "note" }, NO_SPANS) : needsServer(app, "The spans need"));
			return;
		}
		if (app.isSelecting) return;
		const { range } = app.state;
		const query: ReportQuery = { name: "spans", summary: true, top: 0, ...range };
		summary.want(query, null, (signal) => app.source.ask("report", query, signal));
		const all = summary.value ? records(summary.value).filter(({ count }) => count) : [];
		const chosen = all.find(({ span }) => span === app.state.span) ?? all[0];
		const levels = { p50: Number(chosen?.p50_ns), p99: Number(chosen?.p99_ns) };
		if (summaryChanged(summary.value, summary.error, chosen?.span)) {
			const where = range ? stretchText(range) : wholeText(app);
			names.hidden = picture.hidden = beside.hidden = !chosen;
			fill(names, ...all.map(({ span }) => el("option", { value: String(span), selected: span === chosen.span }, printable(String(span)))));
			if (!chosen) return fill(scope, summary.value ? `No span lies within ${where}.` : placeholder(summary));
			fill(scope, `${counted(Number(chosen.count), "span")} in ${where}: p50 ${duration(levels.p50)}, p99 ${duration(levels.p99)}. `,
				"Click a dot for its path; drag over the tail to compare it with the typical.");
		}
		if (!chosen) return;
		updatePicture(String(chosen.span), levels);
		updateVerdict(String(chosen.span));
	}
	return { node, update };
}
