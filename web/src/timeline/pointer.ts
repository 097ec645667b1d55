// The mouse on the rows: wheel, clicks and drags.

import { explain, explainThread, frame, pick, selectMoment, selectRange, selection } from "../actions";
import type { App } from "../app";
import { drag } from "../dom";
import { isNear } from "../draw/arrows";
import type { DrawnArrow } from "../draw/arrows";
import { clamp } from "../format";
import type { Rows } from "./rows";

function wheelPixels(event: WheelEvent, delta: number): number {
	return event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? delta : 30 * delta;
}

export function zoomByWheel(app: App, event: WheelEvent, x: number): void {
	event.preventDefault();
	// A pinch on a touchpad comes as many small steps, and a wheel's notch as one large one.
	app.zoom(Math.exp(clamp(wheelPixels(event, event.deltaY) / 100, -0.3, 0.3)), x);
}

export function panByDrag(app: App, down: PointerEvent): void {
	let last = down.clientX;
	drag(down, ({ clientX }) => {
		app.pan(last - clientX);
		last = clientX;
	});
}

/** Leads from a row without bars to an arrow's thread. A span gets its path, and so does the wait that an arrow ends. */
function followArrow(app: App, { layer, edge: { from, to, start, end } }: DrawnArrow): void {
	const thread = [to, from].find((id) => app.rows.get(id)?.kind === "thread");
	if (thread === undefined) return app.say("This arrow has no thread at either end.");
	const isSpan = app.trace.layers.some(({ name, kind }) => name === layer && kind === "span");
	if (!isSpan) return pick(app, thread, thread === to ? end - 1 : start);
	selectMoment(app, thread, end);
	explain(app, { thread, start, end, walk: "wait" });
}

export function listenToPointer(app: App, rows: Rows): void {
	const xOf = (event: MouseEvent) => event.clientX - rows.overlay.getBoundingClientRect().left;
	const timeOf = (event: MouseEvent) => Math.round(app.timeAt(clamp(xOf(event), 0, app.width)));

	rows.node.addEventListener("wheel", (event) => {
		if (event.ctrlKey || event.metaKey) return zoomByWheel(app, event, clamp(xOf(event), 0, app.width));
		if (!event.shiftKey && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
		event.preventDefault();
		app.pan(wheelPixels(event, event.deltaX || event.deltaY));
	}, { passive: false });

	rows.content.addEventListener("pointerdown", (down) => {
		if (xOf(down) < 0 || down.button > 1) return;
		if (down.shiftKey || down.button === 1 || down.pointerType === "touch") {
			down.preventDefault();
			panByDrag(app, down);
			if (down.pointerType !== "touch") return;
		}
		const line = rows.lineAt(down.clientY);
		const row = line?.row;
		const start = timeOf(down);
		rows.cursor = line?.key ?? "";
		const rangeTo = (event: MouseEvent) => ({ from: Math.min(start, timeOf(event)), to: Math.max(start, timeOf(event)) });
		const arrow = rows.arrows.find((each) => isNear(each, xOf(down), down.clientY - rows.overlay.getBoundingClientRect().top));
		const selects = down.pointerType !== "touch";
		drag(down, (event) => {
			app.isSelecting = selects;
			if (selects) app.set({ range: rangeTo(event), moment: null });
		}, (event, moved) => {
			app.isSelecting = false;
			if (moved && selects) selectRange(app, rangeTo(event), row?.kind === "thread" ? row.id : undefined);
			else if (moved) return;
			else if (row?.kind === "thread" || row?.kind === "cpu") pick(app, row.id, app.scene.delayNear(row.id, start)?.from ?? start);
			else if (line?.children) rows.toggle(line);
			else if (arrow) followArrow(app, arrow);
			else app.set({ moment: null, range: null });
		});
	});

	rows.content.addEventListener("click", (event) => {
		const line = rows.lineAt(event.clientY);
		if (!line || !(event.target as Element).closest(".label")) return;
		rows.cursor = line.key;
		if (line.children) rows.toggle(line);
		else app.redraw();
	});

	rows.content.addEventListener("dblclick", (event) => {
		const row = rows.lineAt(event.clientY)?.row;
		const chosen = selection(app);
		if (xOf(event) < 0 && row?.kind === "thread") explainThread(app, row.id);
		else if (xOf(event) >= 0 && row && chosen) frame(app, chosen);
	});
}
