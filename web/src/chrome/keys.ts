// The keyboard.

import * as act from "../actions";
import type { App } from "../app";
import { LINE_HEIGHT } from "../timeline/lines";
import type { Rows } from "../timeline/rows";
import type { Tooltip } from "../timeline/tooltip";
import type { Header } from "./header";

/** By place on the keyboard, whatever its layout: zoom, then pan. */
const MOTIONS: Record<string, [number, number] | undefined> = { KeyW: [-1, 0], KeyS: [1, 0], KeyA: [0, -1], KeyD: [0, 1] };
const DOUBLINGS_PER_SECOND = 4;
const PIXELS_PER_SECOND = 1100;
/** A tap moves as far as holding the key for this many milliseconds. */
const TAP = 60;

/** Moves the view in each frame while W, A, S or D is down. */
function glider(app: App, tooltip: Tooltip): (code: string) => void {
	const held = new Set<string>();
	let last = 0;
	let frame = 0;

	function move(code: string, milliseconds: number): void {
		const [zoom, pan] = MOTIONS[code] ?? [0, 0];
		const selected = app.xOf(app.state.moment?.time ?? NaN);
		const x = tooltip.x ?? (selected >= 0 && selected <= app.width ? selected : app.width / 2);
		if (zoom) app.zoom(2 ** ((zoom * DOUBLINGS_PER_SECOND * milliseconds) / 1000), x);
		else app.pan((pan * PIXELS_PER_SECOND * milliseconds) / 1000);
	}

	function glide(): void {
		const now = performance.now();
		for (const code of held) move(code, Math.min(now - last, 100));
		last = now;
		frame = held.size > 0 ? requestAnimationFrame(glide) : 0;
	}

	window.addEventListener("keyup", ({ code }) => held.delete(code));
	window.addEventListener("blur", () => held.clear());
	return (code) => {
		if (held.has(code)) return;
		held.add(code);
		move(code, TAP);
		last = performance.now();
		frame ||= requestAnimationFrame(glide);
	};
}

/** The keys that act on the tree, which other controls need for themselves. */
function treeKeys(app: App, rows: Rows): Record<string, (() => void) | undefined> {
	const page = () => Math.floor(rows.node.clientHeight / LINE_HEIGHT) - 1;
	function move(steps: number): void {
		const row = rows.moveCursor(steps)?.row;
		const { moment, range } = app.state;
		if (!range && (row?.kind === "thread" || row?.kind === "cpu")) act.selectMoment(app, row.id, moment?.time ?? app.timeAt(app.width / 2));
	}
	function sideways(direction: number): void {
		const line = rows.cursorLine;
		if (line?.isOpen === undefined) act.stepInterval(app, direction);
		else if (line.isOpen === direction < 0) rows.toggle(line);
	}
	function enter(): void {
		const line = rows.cursorLine;
		const interval = act.selectedInterval(app);
		if (line?.children) rows.toggle(line);
		else if (interval && act.isWait(interval)) act.explainInterval(app, interval);
		else if (line?.row?.kind === "thread") act.explainThread(app, line.row.id);
	}
	return {
		ArrowUp: () => move(-1),
		ArrowDown: () => move(1),
		PageUp: () => move(-page()),
		PageDown: () => move(page()),
		Home: () => move(-Infinity),
		End: () => move(Infinity),
		ArrowLeft: () => sideways(-1),
		ArrowRight: () => sideways(1),
		Enter: enter,
	};
}

export function listenToKeys(app: App, rows: Rows, tooltip: Tooltip, header: Header, help: HTMLDialogElement): void {
	const glide = glider(app, tooltip);
	const inTree = treeKeys(app, rows);
	const anywhere: Record<string, (() => void) | undefined> = {
		"/": () => header.search.select(),
		"?": () => help.showModal(),
		0: () => app.setView(0, Infinity),
		b: () => act.followWaker(app),
		c: () => app.set({ pathFirst: !app.state.pathFirst, top: null }),
		f: () => act.frame(app, act.selection(app) ?? app.extent),
		g: () => header.time.select(),
		l: () => app.set({ onlyLinked: !app.state.onlyLinked, top: null }),
		m: () => {
			const { from, to } = act.selection(app) ?? app.state.view;
			act.selectRange(app, { from: Math.round(from), to: Math.round(to) }, undefined);
		},
		n: () => act.retrace(app),
		o: () => app.set({ reorder: !app.state.reorder, top: null }),
		p: () => {
			const row = rows.cursorLine?.row;
			const thread = row?.kind === "thread" ? row.id : act.selectedInterval(app)?.thread;
			if (thread === undefined) app.say("Select a thread first.");
			else act.explainThread(app, thread);
		},
		t: () => act.toggleTheme(app),
		escape: () => app.set(app.state.moment ?? app.state.range ? { moment: null, range: null } : { path: null, pathFirst: false }),
	};
	app.trace.layers.slice(0, 9).forEach(({ name, count }, place) => {
		if (count > 0) anywhere[place + 1] = () => act.toggleLayer(app, name);
	});

	window.addEventListener("keydown", (event) => {
		const { target, key, code } = event;
		if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || help.open) return;
		if (target === header.search || target === header.time || target instanceof HTMLSelectElement) {
			if (key === "Escape") rows.node.focus();
			return;
		}
		const isOnTree = target === rows.node || target === document.body;
		const action = MOTIONS[code] ? () => glide(code) : (anywhere[key.toLowerCase()] ?? (isOnTree ? inTree[key] : undefined));
		if (!action) return;
		event.preventDefault();
		action();
	});
}
