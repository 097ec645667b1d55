// Draws what joins rows: the layers' arrows, the path's hops, and the selection's waker.

import type { App } from "../app";
import { clamp, compact } from "../format";
import type { LayerArrows, RowId, Time } from "../protocol";
import { FONT, colour, layerStyle } from "./theme";

type Pen = CanvasRenderingContext2D;

export interface Segment {
	x1: number;
	y1: number;
	x2: number;
	y2: number;
}

/** An arrow as it lies on the screen, for tooltips and clicks. */
export interface DrawnArrow extends Segment {
	layer: string;
	/** Null for several rows. */
	from: RowId | null;
	to: RowId | null;
	/** One of those that it stands for. */
	edge: { from: RowId; to: RowId; start: Time; end: Time };
	count: number;
	/** The end that stands for a row with no line. */
	ring?: { x: number; y: number };
}

export interface Frame {
	height: number;
	/** The middle of a row's line, or undefined if it has none. */
	yOf(row: RowId): number | undefined;
	/** The same for the folded group that holds a row. */
	yOfFold(row: RowId): number | undefined;
}

/** An arrow whose other end is off the screen is only this long. */
const STUB = 13;
/** One whose other end has no line stays within its own, or it would seem to join the next row. */
const FOLDED_STUB = { across: 11, along: 7 };
const RING_RADIUS = 2.5;
/** How near to an arrow the pointer counts as on it. */
const REACH = 3;
const CROWDED = 8;
const MOST_COUNTS = 40;
const MOST_COUNTS_BESIDE_PATH = 6;

export function isNear({ x1, y1, x2, y2 }: Segment, x: number, y: number): boolean {
	const [dx, dy] = [x2 - x1, y2 - y1];
	const along = clamp(((x - x1) * dx + (y - y1) * dy) / (dx * dx + dy * dy || 1), 0, 1);
	return Math.hypot(x1 + along * dx - x, y1 + along * dy - y) <= REACH;
}

export function strokeArrow(pen: Pen, { x1, y1, x2, y2 }: Segment, head: number): void {
	const angle = Math.atan2(y2 - y1, x2 - x1);
	pen.beginPath();
	pen.moveTo(x1, y1);
	pen.lineTo(x2 - (head / 2) * Math.cos(angle), y2 - (head / 2) * Math.sin(angle));
	pen.stroke();
	pen.beginPath();
	pen.moveTo(x2, y2);
	for (const side of [-0.45, 0.45]) pen.lineTo(x2 - head * Math.cos(angle + side), y2 - head * Math.sin(angle + side));
	pen.fill();
}

/** Cuts a segment at the sides of the view: dashes are slow on a line of millions of pixels. */
function clipped(segment: Segment, width: number): Segment | null {
	const { x1, y1, x2, y2 } = segment;
	if (Math.max(x1, x2) < 0 || Math.min(x1, x2) > width) return null;
	if (x2 <= x1) return segment;
	const [left, right] = [Math.max(x1, -20), Math.min(x2, width + 20)];
	const yAt = (x: number) => y1 + ((y2 - y1) * (x - x1)) / (x2 - x1);
	return { x1: left, y1: yAt(left), x2: right, y2: yAt(right) };
}

/** The loose end of a stub at (x, y), towards the other row. `side` is -1 if that acted first. */
function looseEnd(frame: Frame, other: RowId, x: number, y: number, side: number) {
	const otherY = frame.yOf(other);
	if (otherY !== undefined) return { x: x + 4 * side, y: y + Math.sign(otherY - y) * STUB, isFolded: false };
	const slope = Math.sign((frame.yOfFold(other) ?? y) - y);
	return { x: x + FOLDED_STUB.across * side, y: y + slope * FOLDED_STUB.along, isFolded: true };
}

function place(app: App, frame: Frame, layer: LayerArrows): DrawnArrow[] {
	const placed = new Map<string, DrawnArrow>();
	const isShown = (y: number | undefined): y is number => y !== undefined && y >= 0 && y <= frame.height;
	for (let i = 0; i < layer.arrows.length; i += 5) {
		const [from, fromTime, to, toTime, count] = layer.arrows.slice(i, i + 5);
		const [x1, x2] = [Math.round(app.xOf(fromTime)) + 0.5, Math.round(app.xOf(toTime)) + 0.5];
		const [y1, y2] = [frame.yOf(from), frame.yOf(to)];
		let segment: Segment;
		let loose;
		if (isShown(y1) && isShown(y2)) segment = { x1, y1, x2, y2 };
		else if (isShown(y2)) {
			loose = looseEnd(frame, from, x2, y2, -1);
			segment = { x1: loose.x, y1: loose.y, x2, y2 };
		} else if (isShown(y1)) {
			loose = looseEnd(frame, to, x1, y1, 1);
			segment = { x1, y1, x2: loose.x, y2: loose.y };
		} else continue;
		const seen = clipped(segment, app.width);
		if (!seen) continue;
		// Arrows that would lie on top of each other become one bundle.
		const key = [Math.round(seen.x1 / CROWDED), Math.round(seen.x2 / CROWDED), seen.y1, seen.y2].join();
		const other = placed.get(key);
		if (!other) placed.set(key, { ...seen, layer: layer.name, from, to, edge: { from, to, start: fromTime, end: toTime }, count, ring: loose?.isFolded ? loose : undefined });
		else Object.assign(other, { count: other.count + count, from: other.from === from ? from : null, to: other.to === to ? to : null });
	}
	return [...placed.values()];
}

/** Labels the largest bundles, wherever a label does not cover another. */
function drawCounts(pen: Pen, app: App, arrows: DrawnArrow[], most: number): void {
	const taken: { x: number; y: number }[] = [];
	pen.font = FONT;
	pen.textAlign = "center";
	pen.lineWidth = 1;
	for (const arrow of arrows.filter(({ count }) => count > 1).sort((a, b) => b.count - a.count)) {
		const text = `×${compact(arrow.count)}`;
		const width = pen.measureText(text).width + 8;
		const x = Math.min((arrow.x1 + arrow.x2) / 2 + width / 2 + 2, app.width - width / 2);
		const y = Math.round((arrow.y1 + arrow.y2) / 2);
		if (taken.some((other) => Math.abs(other.x - x) < 120 && Math.abs(other.y - y) < 30)) continue;
		pen.beginPath();
		pen.roundRect(x - width / 2, y - 6.5, width, 13, 6);
		pen.fillStyle = colour("surface");
		pen.fill();
		pen.fillStyle = pen.strokeStyle = styleOf(app, arrow.layer).colour;
		pen.stroke();
		pen.fillText(text, x, y + 4);
		if (taken.push({ x, y }) === most) break;
	}
}

/** The share of the screen that these would cover. The more it is, the lighter they are drawn. */
function covered(app: App, { height }: Frame, segments: Segment[]): number {
	const length = segments.reduce((sum, { x1, y1, x2, y2 }) => sum + Math.hypot(x2 - x1, Math.min(Math.abs(y2 - y1), height)), 0);
	return length / (app.width * height);
}

export function styleOf(app: App, layer: string): ReturnType<typeof layerStyle> {
	return layerStyle(app.trace.layers.findIndex(({ name }) => name === layer));
}

export function drawLayers(pen: Pen, app: App, frame: Frame): DrawnArrow[] {
	const layers = app.scene.arrows.value?.layers.filter(({ name }) => app.state.layers.includes(name)) ?? [];
	const arrows = layers.flatMap((layer) => place(app, frame, layer));
	const isDimmed = app.scene.path.value !== null;
	pen.globalAlpha = (isDimmed ? 0.45 : 0.9) * Math.max(0.4, 1 - 12 * covered(app, frame, arrows));
	for (const arrow of arrows) {
		const style = styleOf(app, arrow.layer);
		pen.strokeStyle = pen.fillStyle = style.colour;
		pen.setLineDash(style.dashes);
		pen.lineWidth = Math.min(2.5, 1 + Math.log10(arrow.count) / 2);
		strokeArrow(pen, arrow, 5 + pen.lineWidth);
	}
	pen.setLineDash([]);
	pen.lineWidth = 1;
	for (const { ring, layer } of arrows) {
		if (!ring) continue;
		pen.strokeStyle = styleOf(app, layer).colour;
		pen.beginPath();
		pen.arc(ring.x, ring.y, RING_RADIUS, 0, 2 * Math.PI);
		pen.stroke();
	}
	pen.globalAlpha = isDimmed ? 0.6 : 1;
	drawCounts(pen, app, arrows, isDimmed ? MOST_COUNTS_BESIDE_PATH : MOST_COUNTS);
	pen.globalAlpha = 1;
	return arrows;
}

export function drawHops(pen: Pen, app: App, frame: Frame): void {
	const hops = app.scene.path.value?.hops ?? [];
	const steps: Segment[] = [];
	for (let i = 0; i < hops.length; i += 3) {
		const x = Math.round(app.xOf(hops[i]));
		const [y1, y2] = [frame.yOf(hops[i + 1]), frame.yOf(hops[i + 2])];
		if (x < 0 || x > app.width || y1 === undefined || y2 === undefined || y1 === y2) continue;
		const last = steps[steps.length - 1] as Segment | undefined;
		if (last?.x1 === x && steps.length > app.width / 4) continue;
		const inset = 8 * Math.sign(y2 - y1);
		steps.push({ x1: x, y1: y1 + inset, x2: x, y2: y2 - inset / 2 });
	}
	const isCrowded = covered(app, frame, steps) > 0.008;
	pen.strokeStyle = pen.fillStyle = colour("path");
	pen.lineWidth = isCrowded ? 1 : 1.5;
	pen.globalAlpha = isCrowded ? 0.35 : 1;
	for (const step of steps) strokeArrow(pen, step, isCrowded ? 4 : 7);
	pen.globalAlpha = 1;
}
