// The overview of the whole trace, and the ruler of the view.

import { explain, frame, selectMoment } from "../actions";
import type { App, Part } from "../app";
import { Feed } from "../data/feed";
import { beginDrawing, drag, el, fill, watcher } from "../dom";
import { drawRange } from "../draw/overlay";
import { FONT, colour, themeName } from "../draw/theme";
import { drawLost, ticks } from "../draw/ticks";
import { clamp, clock, duration, offset } from "../format";
import type { Delay, Overview } from "../protocol";
import { panByDrag, zoomByWheel } from "./pointer";

const OVERVIEW_HEIGHT = 40;
const RULER_HEIGHT = 24;
/** How near to an edge of the overview's window a drag takes hold of that edge. */
const GRIP = 5;
const MARK_HEIGHT = 6;
const OVERVIEW_HELP = "Threads that run and that wait for a CPU, with the longest waits marked at the top. Drag to choose the view.";

function lengthOf([start, end]: Delay): number {
	return end - start;
}

/** The delays that are long beside the longest, which comes first. */
function marksOf(delays: Delay[]): Delay[] {
	const least = Math.max(1, ...delays.map(lengthOf)) / 4;
	return delays.filter((delay) => lengthOf(delay) >= least).sort((a, b) => lengthOf(b) - lengthOf(a));
}

function drawLoad(pen: CanvasRenderingContext2D, running: number[], runnable: number[], width: number): void {
	const most = Math.max(1, ...running.map((value, i) => value + runnable[i]));
	const room = OVERVIEW_HEIGHT - 8;
	for (let i = 0; i < running.length; i++) {
		const x = Math.floor((i * width) / running.length);
		const size = Math.max(1, Math.floor(((i + 1) * width) / running.length) - x);
		// Rounded up, so that one running thread shows beside a thousand that wait.
		const [low, high] = [running[i], runnable[i]].map((value) => Math.ceil((room * value) / most));
		pen.fillStyle = colour("running");
		pen.fillRect(x, OVERVIEW_HEIGHT - low, size, low);
		pen.fillStyle = colour("runnable");
		pen.fillRect(x, OVERVIEW_HEIGHT - low - high, size, high);
	}
}

export function overview(app: App): Part {
	const canvas = el("canvas", { "aria-hidden": "true" });
	const { extent } = app;
	const whole = extent.to - extent.from;
	const label = el("div", { class: "label" }, el("span", { class: "name" }, "Overview"), el("span", { class: "note" }, duration(whole)));
	const feed = new Feed<Overview>(app);
	const changed = watcher();
	const xOf = (time: number) => ((time - extent.from) * app.width) / whole;
	const timeAt = (event: PointerEvent) => extent.from + whole * clamp((event.clientX - canvas.getBoundingClientRect().left) / app.width, 0, 1);
	let marks: Delay[] = [];

	/** The longest of those near the pointer. */
	function markAt({ offsetX, offsetY }: PointerEvent): Delay | undefined {
		return offsetY > 2 * MARK_HEIGHT ? undefined : marks.find(([start]) => Math.abs(xOf(start) + 1 - offsetX) < GRIP);
	}

	function click(event: PointerEvent): void {
		const mark = markAt(event);
		if (!mark) return app.setView(timeAt(event) - app.length / 2, app.length);
		const [from, to, thread] = mark;
		frame(app, { from, to }, 1);
		if (!app.rows.has(thread)) return;
		selectMoment(app, thread, from);
		if (app.hasServer) explain(app, { thread, start: from, end: to });
	}

	canvas.addEventListener("wheel", (event) => zoomByWheel(app, event, app.width / 2), { passive: false });
	canvas.addEventListener("pointermove", (event) => {
		const mark = markAt(event);
		canvas.style.cursor = mark ? "pointer" : "";
		canvas.title = mark ? `${app.title(mark[2])} waited ${duration(lengthOf(mark))} for a CPU` : OVERVIEW_HELP;
	});
	canvas.addEventListener("pointerdown", (down) => {
		const { from, to } = app.state.view;
		const start = timeAt(down);
		const isNear = (time: number) => Math.abs(xOf(time) - xOf(start)) < GRIP;
		const [isInside, isAtEdge] = [start > from && start < to, isNear(from) || isNear(to)];
		// A window too narrow to tell its edges apart is all handle.
		const slides = xOf(to) - xOf(from) <= 3 * GRIP ? isInside || isAtEdge : isInside && !isAtEdge && to - from < whole;
		const fixed = isNear(from) ? to : isNear(to) ? from : start;
		drag(down, (event) => {
			const time = timeAt(event);
			if (slides) app.setView(from + time - start, to - from);
			else app.setView(Math.min(fixed, time), Math.abs(time - fixed));
		}, (event, moved) => moved || click(event));
	});

	function update(): void {
		const { width, state } = app;
		const query = { width: Math.min(width, 8192) };
		feed.want("overview", query, (signal) => app.source.ask("overview", query, signal));
		if (!changed(feed.value, state.view, width, themeName())) return;
		const pen = beginDrawing(canvas, width, OVERVIEW_HEIGHT);
		// The load is of the whole trace, even where a saved page holds only a part.
		const stretched = Math.max(1, app.trace.duration) / whole;
		const part = (values: number[]) => values.slice((values.length * extent.from) / whole / stretched, Math.ceil((values.length * extent.to) / whole / stretched));
		const load = feed.value;
		if (load) drawLoad(pen, part(load.running), part(load.runnable), width);
		drawLost(pen, app.trace.lost, extent, width, OVERVIEW_HEIGHT);
		const left = Math.min(width - 2, Math.round(xOf(state.view.from)));
		const right = Math.max(left + 2, Math.round(xOf(state.view.to)));
		pen.fillStyle = colour("veil");
		pen.fillRect(0, 0, left, OVERVIEW_HEIGHT);
		pen.fillRect(right, 0, width - right, OVERVIEW_HEIGHT);
		marks = marksOf(load?.delays.filter(([start]) => extent.from <= start && start < extent.to) ?? []);
		pen.fillStyle = colour("delay");
		for (const mark of marks) pen.fillRect(Math.floor(xOf(mark[0])), 0, 3, (MARK_HEIGHT * lengthOf(mark)) / lengthOf(marks[0]));
		pen.fillStyle = pen.strokeStyle = colour("accent");
		pen.strokeRect(left + 0.5, 0.5, right - left - 1, OVERVIEW_HEIGHT - 1);
		for (const x of [left - 1, right - 3]) pen.fillRect(x, OVERVIEW_HEIGHT / 2 - 8, 4, 16);
	}
	return { node: el("div", { class: "axis overview" }, label, canvas), update };
}

/** Drags the edge between the names and the bars. */
function columnGrip(app: App): HTMLElement {
	const node = el("div", { class: "grip", title: "Drag to give the names more room" });
	node.addEventListener("pointerdown", (down) => drag(down, ({ clientX }) => {
		node.closest("main")?.style.setProperty("--label-width", `${Math.round(clamp(clientX, 100, innerWidth / 2))}px`);
		app.redraw();
	}));
	return node;
}

export function ruler(app: App): Part {
	const canvas = el("canvas", { "aria-hidden": "true" });
	const label = el("div", { class: "label", title: `Times count from ${clock(app.trace, 0)} s on the trace's clock` });
	const changed = watcher();
	canvas.addEventListener("wheel", (event) => zoomByWheel(app, event, event.offsetX), { passive: false });
	canvas.addEventListener("pointerdown", (down) => panByDrag(app, down));

	function update(): void {
		const { width, state } = app;
		if (!changed(state.view, state.range, width, themeName())) return;
		fill(label, el("span", { class: "name" }, "In view"), el("span", { class: "note", id: "view-length" }, duration(app.length)));
		const pen = beginDrawing(canvas, width, RULER_HEIGHT);
		drawLost(pen, app.trace.lost, state.view, width, 6);
		drawRange(pen, app, RULER_HEIGHT);
		const { times, decimals } = ticks(state.view, width);
		pen.font = FONT;
		pen.fillStyle = colour("muted");
		for (const time of times) {
			const x = Math.round(app.xOf(time));
			pen.fillRect(x, RULER_HEIGHT - 7, 1, 7);
			pen.fillText(`${offset(time, decimals)} s`, x + 4, RULER_HEIGHT - 7);
		}
	}
	return { node: el("div", { class: "axis ruler" }, label, columnGrip(app), canvas), update };
}
