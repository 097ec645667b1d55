// Draws one line of the timeline: a thread's states, a CPU's threads, the path, or a counter.

import type { App } from "../app";
import { barAt, firstAfter } from "../data/bars";
import { duration, rowName, tidText } from "../format";
import type { Stretch } from "../format";
import { CPU_IDLE, CPU_UNKNOWN, EXACT, PATH_STATES, STATES } from "../protocol";
import type { Path, Row, RowBars, RowId, Time, Track } from "../protocol";
import { LINE_HEIGHT } from "../timeline/lines";
import { FONT, colour, hatch, processColour } from "./theme";

type Pen = CanvasRenderingContext2D;
type Visit = (x: number, width: number, value: number, busy: number, length: number) => void;

const TOP = 3;
const HEIGHT = LINE_HEIGHT - 2 * TOP;
const NARROWEST_LABEL = 30;
const DIMMED = 0.27;
/** States differ in height as well as in colour. */
const STATE_HEIGHTS = { unknown: HEIGHT, running: HEIGHT, runnable: 10, sleeping: 2, uninterruptible: 6 };

/** Visits the bars in view in whole pixels, each at least one wide. Of alike bars in one pixel, it visits one. */
function eachBar(app: App, bars: number[], visit: Visit): void {
	const { from, to } = app.state.view;
	const scale = app.width / (to - from);
	const reached = new Map<number, number>();
	for (let i = firstAfter(bars, from); i < bars.length && bars[i] < to; i += 4) {
		const x = Math.round(Math.max(0, (bars[i] - from) * scale));
		const end = Math.max(x + 1, Math.round(Math.min(app.width, (bars[i + 1] - from) * scale)));
		if (bars[i + 3] === EXACT) {
			if (reached.get(bars[i + 2]) === end) continue;
			reached.set(bars[i + 2], end);
		}
		visit(x, end - x, bars[i + 2], bars[i + 3], bars[i + 1] - bars[i]);
	}
}

/** Writes the first of the texts that fits. */
function label(pen: Pen, x: number, width: number, ink: string, texts: string[]): void {
	const text = texts.find((each) => pen.measureText(each).width <= width - 8);
	if (!text) return;
	pen.fillStyle = colour(ink);
	pen.fillText(text, x + width / 2, LINE_HEIGHT / 2 + 4);
}

function busyHeight(busy: number): number {
	return busy === EXACT ? HEIGHT : Math.round(3 + ((HEIGHT - 3) * busy) / 100);
}

function drawThread(pen: Pen, app: App, { id, bars, delays }: RowBars, path: Path | null): void {
	// One pass a state, the rarer ones last, so that a wide sleep never covers a narrow run.
	const shapes = STATES.map((): number[] => []);
	const running = shapes[STATES.indexOf("running")];
	const labels: (() => void)[] = [];
	eachBar(app, bars, (x, width, value, busy, length) => {
		const state = STATES[value];
		const height = STATE_HEIGHTS[state];
		if (busy === EXACT || state !== "running") shapes[value].push(x, (LINE_HEIGHT - height) / 2, width, height);
		if (busy > 0) running.push(x, (LINE_HEIGHT - busyHeight(busy)) >> 1, width, busyHeight(busy));
		if (!path && busy === EXACT && width >= NARROWEST_LABEL && state === "running") {
			labels.push(() => label(pen, x, width, "on-running", [`running ${duration(length)}`, duration(length)]));
		}
	});
	for (const state of ["sleeping", "unknown", "uninterruptible", "runnable", "running"] as const) {
		// The line would strike out the words on the explained stretch.
		if (state === "sleeping" && path?.thread === id) continue;
		const boxes = shapes[STATES.indexOf(state)];
		pen.fillStyle = state === "unknown" ? hatch(pen) : colour(state);
		for (let i = 0; i < boxes.length; i += 4) pen.fillRect(boxes[i], boxes[i + 1], boxes[i + 2], boxes[i + 3]);
	}
	for (const write of labels) write();

	pen.fillStyle = colour("delay");
	pen.beginPath();
	for (let i = 0; i < delays.length; i += 2) {
		const x = Math.round(app.xOf(delays[i])) + 0.5;
		pen.moveTo(x - 3.5, 0);
		pen.lineTo(x + 3.5, 0);
		pen.lineTo(x, 6);
	}
	pen.fill();
}

/** `colours` overrules the ranks of some threads. */
export function drawCpu(pen: Pen, app: App, { bars }: RowBars, colours?: Map<RowId, number>): void {
	eachBar(app, bars, (x, width, value, busy) => {
		if (value === CPU_IDLE && busy <= 0) return;
		const thread = value === CPU_UNKNOWN || value === CPU_IDLE ? undefined : app.rows.get(value);
		const height = value === CPU_UNKNOWN ? HEIGHT : busyHeight(busy);
		pen.fillStyle = value === CPU_UNKNOWN ? hatch(pen) : processColour(colours?.get(value) ?? app.ranks.get(value) ?? 0);
		pen.fillRect(x, TOP + HEIGHT - height, busy === EXACT && width > 4 ? width - 1 : width, height);
		if (thread && busy === EXACT && width >= NARROWEST_LABEL) {
			const name = rowName(thread);
			label(pen, x, width, pen.globalAlpha < 1 ? "text" : "on-process", [`${name} (${tidText(thread)})`, name, `${name.slice(0, width / 8 - 1)}…`]);
		}
	});
}

function drawPath(pen: Pen, app: App, bars: number[]): void {
	// Timer ticks cut a run into pieces too narrow for a word, so alike neighbours share one.
	const runs: { x: number; end: number; state: string; length: number | null }[] = [];
	eachBar(app, bars, (x, width, value, busy, length) => {
		const state = PATH_STATES[value];
		const height = busyHeight(busy) + 2;
		pen.fillStyle = state === "unknown" ? hatch(pen) : colour(state);
		pen.fillRect(x, (LINE_HEIGHT - height) >> 1, width, height);
		if (height < HEIGHT + 2 || width === 1) return;
		const last = runs[runs.length - 1];
		if (last?.state === state && x <= last.end + 1) Object.assign(last, { end: x + width, length: null });
		else runs.push({ x, end: x + width, state, length: busy === EXACT ? length : null });
	});
	for (const { x, end, state, length } of runs) {
		const ink = state === "unknown" ? "text" : state === "running" || state === "network" ? "on-running" : "on-wait";
		if (end - x >= NARROWEST_LABEL) label(pen, x, end - x, ink, length === null ? [state] : [`${state} ${duration(length)}`, state]);
	}
}

/** The thread whose lit bars fill most of a stretch, if one does. */
function mostLit(path: Path, from: Time, to: Time): RowId | undefined {
	return path.rows.find(({ bars }) => {
		let lit = 0;
		for (let i = firstAfter(bars, from); i < bars.length && bars[i] < to; i += 4) {
			lit += (Math.min(bars[i + 1], to) - Math.max(bars[i], from)) * (bars[i + 3] === EXACT ? 1 : bars[i + 3] / 100);
		}
		return lit > (to - from) / 2;
	})?.id;
}

/** On the thread that the path explains, marks that stretch, and says where the path is meanwhile. */
function drawExplained(pen: Pen, app: App, path: Path): void {
	const { view } = app.state;
	const [start, end] = [Math.max(path.start, view.from), Math.min(path.end, view.to)];
	const own = app.scene.pathBars(path.thread) ?? [];
	for (let i = firstAfter(own, start), from = start; from < end; from = own[i + 1], i += 4) {
		const to = Math.min(own[i] ?? end, end);
		const x = Math.round(app.xOf(from));
		const width = Math.round(app.xOf(to)) - x;
		if (width <= 0) continue;
		const other = width > 2 * NARROWEST_LABEL ? app.rows.get(mostLit(path, from, to) ?? NaN) : undefined;
		pen.fillStyle = colour("explained");
		pen.fillRect(x, TOP - 1, width, HEIGHT + 2);
		// The path to a finishing time can be elsewhere while this thread runs.
		const runs = barAt(app.scene.bars.get(path.thread)?.bars, (from + to) / 2)?.value === STATES.indexOf("running");
		if (width > NARROWEST_LABEL && !runs) label(pen, x, width, "accent", [...(other ? [`waits for ${rowName(other)}`] : []), "waits"]);
	}
}

export function drawRow(pen: Pen, app: App, row: Row): void {
	const bars = app.scene.bars.get(row.id);
	const path = app.scene.path.value;
	pen.font = FONT;
	pen.textAlign = "center";
	if (path?.thread === row.id) drawExplained(pen, app, path);
	pen.globalAlpha = path ? DIMMED : 1;
	if (bars && row.kind === "cpu") drawCpu(pen, app, bars);
	else if (bars) drawThread(pen, app, bars, path);
	pen.globalAlpha = 1;
	drawPath(pen, app, app.scene.pathBars(row.id) ?? []);
}

export function drawGroup(pen: Pen, app: App, bars: RowBars): void {
	pen.globalAlpha = app.scene.path.value ? DIMMED : 1;
	drawThread(pen, app, bars, null);
	pen.globalAlpha = 1;
}

/** Covers all of the view but the stretch that is loaded. */
export function drawUnloaded(pen: Pen, app: App, loaded: Stretch, words: string): void {
	const { from, to } = app.state.view;
	for (const [start, end] of loaded.from < loaded.to ? [[from, loaded.from], [loaded.to, to]] : [[from, to]]) {
		const x = Math.round(app.xOf(start));
		const width = Math.round(app.xOf(end)) - x;
		if (width <= 0) continue;
		pen.fillStyle = colour("unloaded");
		pen.fillRect(x, 0, width, LINE_HEIGHT - 1);
		pen.font = FONT;
		pen.textAlign = "center";
		label(pen, x, width, "muted", [words]);
	}
}

export function drawTrack(pen: Pen, app: App, track: Track): void {
	const floor = Math.min(0, track.min);
	const heightOf = (value: number) => Math.round(((value - floor) / (track.max - floor || 1)) * (LINE_HEIGHT - 6));
	const values = app.scene.valuesOf(track) ?? [];
	const { from, to } = app.state.view;
	for (let i = firstAfter(values, from); i < values.length && values[i] < to; i += 4) {
		const x = Math.round(Math.max(0, app.xOf(values[i])));
		const width = Math.max(1, Math.round(Math.min(app.width, app.xOf(values[i + 1]))) - x);
		const [least, most] = [heightOf(values[i + 2]), heightOf(values[i + 3])];
		pen.fillStyle = colour("track-fill");
		pen.fillRect(x, LINE_HEIGHT - 1 - least, width, least);
		pen.fillStyle = colour("track");
		pen.fillRect(x, LINE_HEIGHT - 2 - most, width, most - least + 1);
	}
}
