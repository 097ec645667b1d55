// Says what is under the pointer, from the data that is already drawn.

import type { App, Part } from "../app";
import { barAt } from "../data/bars";
import type { Bar } from "../data/bars";
import { el, fill } from "../dom";
import { isNear } from "../draw/arrows";
import type { DrawnArrow } from "../draw/arrows";
import { compact, counted, duration, offset, printable } from "../format";
import { CPU_IDLE, CPU_UNKNOWN, EXACT, PATH_STATES, STATES } from "../protocol";
import type { Row, Time } from "../protocol";
import type { Line } from "./lines";
import type { Rows } from "./rows";

function describeBar(app: App, row: Row, { start, end, value, busy }: Bar): string {
	const occupant = () => (value === CPU_IDLE ? "idle" : value === CPU_UNKNOWN ? "unknown" : app.title(value));
	const what = row.kind === "cpu" ? occupant() : STATES[value];
	if (busy === EXACT) return `${what} for ${duration(end - start)}`;
	return `Many short intervals, ${row.kind === "cpu" ? "the longest" : "mostly"} ${what}; up to ${busy}% running`;
}

function describeLine(app: App, line: Line, time: Time): string[] {
	const { row, track, label } = line;
	const together = barAt(app.scene.barsOfGroup(line)?.bars, time);
	if (together) return [label, `Up to ${together.busy}% of the CPU time that it could use`];
	if (track) {
		const values = barAt(app.scene.valuesOf(track), time);
		const range = values && [...new Set([values.value, values.busy].map(compact))].join(" to ");
		return [label, range ? `${range} ${printable(track.unit)}` : "no value"];
	}
	if (!row) return [];
	const bar = barAt(app.scene.bars.get(row.id)?.bars, time);
	const step = barAt(app.scene.pathBars(row.id), time);
	const delay = app.scene.delayNear(row.id, time);
	const isWait = row.kind === "thread" && bar?.busy === EXACT && bar.value > STATES.indexOf("running");
	const isExplained = app.state.path?.thread === row.id && app.state.path.start === bar?.start;
	const invites = app.hasServer && (isWait || delay) && !isExplained;
	return [
		app.title(row.id),
		bar ? describeBar(app, row, bar) : "",
		delay ? `Waited ${duration(delay.to - delay.from)} for a CPU` : "",
		step ? `On the critical path: ${PATH_STATES[step.value]}` : invites ? "Click to see why it waited" : "",
	];
}

function describeArrow(app: App, { layer, from, to, edge, count }: DrawnArrow): string {
	const length = edge.end - edge.start;
	const size = count > 1 ? `, ${counted(count, "time")}` : length > 0 ? `, ${duration(length)}` : "";
	return `${printable(layer)}: ${[from, to].map((id) => (id === null ? "several" : app.title(id))).join(" → ")}${size}`;
}

export class Tooltip implements Part {
	readonly node = el("div", { class: "tooltip", role: "tooltip", hidden: true });
	private readonly hairline = el("div", { class: "hairline", hidden: true });
	private pointer: PointerEvent | null = null;

	constructor(private readonly app: App, private readonly rows: Rows) {
		const follow = (event: PointerEvent | null) => {
			this.pointer = event;
			app.redraw();
		};
		rows.content.append(this.hairline);
		rows.content.addEventListener("pointermove", follow);
		rows.content.addEventListener("pointerleave", () => follow(null));
	}

	/** Where the pointer is over the bars, if it is. */
	get x(): number | null {
		const x = this.pointer ? this.pointer.clientX - this.rows.overlay.getBoundingClientRect().left : -1;
		return x >= 0 ? x : null;
	}

	update(): void {
		const { app, rows, pointer, node, x } = this;
		const texts = pointer && x !== null ? this.describe(x, pointer) : [];
		this.hairline.hidden = x === null;
		this.hairline.style.marginLeft = `${x ?? 0}px`;
		node.hidden = texts.length === 0;
		if (!pointer || x === null || node.hidden) return;
		fill(node, ...texts.map((text) => el("div", {}, text)), el("div", { class: "note" }, `${offset(app.timeAt(x), 9)} s`));
		const below = pointer.clientY + 18;
		node.style.left = `${Math.min(pointer.clientX + 14, rows.node.clientWidth - node.offsetWidth - 4)}px`;
		node.style.top = `${below + node.offsetHeight > innerHeight ? pointer.clientY - node.offsetHeight - 10 : below}px`;
	}

	private describe(x: number, { clientY, buttons }: PointerEvent): string[] {
		const { app, rows } = this;
		const { range } = app.state;
		if (buttons) return app.isSelecting && range ? [duration(range.to - range.from)] : [];
		const time = app.timeAt(x);
		const y = clientY - rows.overlay.getBoundingClientRect().top;
		const line = rows.lineAt(clientY);
		return [
			...(line ? describeLine(app, line, time) : []),
			...rows.arrows.filter((arrow) => isNear(arrow, x, y)).slice(0, 3).map((arrow) => describeArrow(app, arrow)),
			app.trace.lost.some(([start, end]) => start <= time && time <= end) ? "The trace lacks events here" : "",
		].filter(Boolean);
	}
}
