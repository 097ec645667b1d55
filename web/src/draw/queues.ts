// Draws who had a lock, a pool or a port, and who waited for it.

import type { App } from "../app";
import type { Bar } from "../data/bars";
import { duration, rowName } from "../format";
import type { RowBars, RowId } from "../protocol";
import { drawCpu } from "./bars";
import { FONT, PROCESS_COLOURS, colour } from "./theme";

type Pen = CanvasRenderingContext2D;

const LOWEST_SLOT = 3;
const LOWEST_LABEL = 12;
const NARROWEST_LABEL = 30;

/** A colour of its own for each of a few threads: the one that it has on the CPUs, unless a busier one has that. */
export function distinctColours(app: App, threads: RowId[]): Map<RowId, number> {
	const colours = new Map<RowId, number>();
	const free = new Set(Array(PROCESS_COLOURS).keys());
	const rank = (id: RowId) => app.ranks.get(id) ?? 0;
	for (const id of [...threads].sort((a, b) => rank(a) - rank(b))) {
		const colour = [rank(id) % PROCESS_COLOURS, ...[...free].reverse()].find((each) => free.delete(each));
		colours.set(id, colour ?? 0);
	}
	return colours;
}

export function drawHolders(pen: Pen, app: App, holds: RowBars | undefined, colours: Map<RowId, number>): void {
	pen.font = FONT;
	pen.textAlign = "center";
	if (holds) drawCpu(pen, app, holds, colours);
}

/** Gives each wait the first slot that is free as it begins. Null if the slots would be too low to see. */
export function inSlots(waits: number[], height: number): Bar[][] | null {
	const slots: Bar[][] = [];
	for (let i = 0; i < waits.length && slots.length * LOWEST_SLOT <= height; i += 4) {
		const [start, end, value, busy] = waits.slice(i, i + 4);
		const wait = { start, end, value, busy };
		if (!slots.find((slot) => slot[slot.length - 1].end <= start)?.push(wait)) slots.push([wait]);
	}
	return slots.length * LOWEST_SLOT <= height ? slots : null;
}

function columns(app: App, start: number, end: number): [x: number, width: number] {
	const x = Math.round(Math.max(0, app.xOf(start)));
	return [x, Math.max(1, Math.round(Math.min(app.width, app.xOf(end))) - x)];
}

export function drawWaiters(pen: Pen, app: App, slots: Bar[][], height: number, caption: string): void {
	const size = height / slots.length;
	pen.font = FONT;
	pen.textAlign = "center";
	slots.forEach((slot, place) => {
		for (const { start, end, value } of slot) {
			const [x, width] = columns(app, start, end);
			const thread = value > 0 ? app.rows.get(value) : undefined;
			pen.fillStyle = colour("queued");
			pen.fillRect(x, Math.round(place * size) + 1, width > 4 ? width - 1 : width, Math.round(size) - 1);
			if (size < LOWEST_LABEL || width < NARROWEST_LABEL) continue;
			const name = thread ? rowName(thread) : "unknown";
			const text = [`${name} ${caption} ${duration(end - start)}`, `${name} ${caption}`, slots.length > 1 ? name : caption].find((each) => pen.measureText(each).width <= width - 4);
			pen.fillStyle = colour("on-wait");
			pen.fillText(text ?? "", x + width / 2, (place + 0.5) * size + 4);
		}
	});
}

/** The mean number of waiters in each pixel. */
export function drawDepths(pen: Pen, app: App, depths: number[], height: number): void {
	const means = Array.from({ length: depths.length / 4 }, (_, i) => depths[4 * i + 2] / (depths[4 * i + 1] - depths[4 * i]));
	const most = Math.ceil(Math.max(1, ...means));
	pen.fillStyle = colour("queued");
	means.forEach((mean, i) => {
		const [x, width] = columns(app, depths[4 * i], depths[4 * i + 1]);
		const size = Math.ceil(((height - 2) * mean) / most);
		pen.fillRect(x, height - size, width, size);
	});
	pen.font = FONT;
	pen.textAlign = "left";
	pen.fillStyle = colour("text");
	if (means.length > 0) pen.fillText(String(most), 2, 11);
}
