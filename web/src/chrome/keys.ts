// The keyboard.

import * as act from "../actions";
import type { App } from "../app";
import { LINE_HEIGHT } from "../timeline/lines";
import type { Line } from "../timeline/lines";
import type { Rows } from "../timeline/rows";
import type { Tooltip } from "../timeline/tooltip";
import type { Header } from "./header";

type Motion = [zoom: number, pan: number];
type Keys = Record<string, (() => void) | undefined>;

const MOTIONS: Record<string, Motion | undefined> = { w: [-1, 0], s: [1, 0], a: [0, -1], d: [0, 1] };
const DOUBLINGS_PER_SECOND = 4;
const PIXELS_PER_SECOND = 1100;
/** A tap moves as far as holding the key for this many milliseconds. */
const TAP = 60;

/** What the key has printed on it. Its place counts only for a digit that needs Shift, or a letter of another script. */
function nameOf({ key, code, shiftKey }: KeyboardEvent): string {
	const [, letter, digit] = /^(?:Key(.)|Digit(.))$/.exec(code) ?? [];
	if (digit && !shiftKey) return digit;
	return (letter && /^(?!\p{Script=Latin})[\p{L}\p{M}]$/u.test(key) ? letter : key).toLowerCase();
}

function takesText(target: EventTarget | null): boolean {
	return target instanceof HTMLSelectElement || (target instanceof HTMLInputElement && target.type !== "checkbox");
}

/** Moves the view in each frame while W, A, S or D is down. */
function glider(app: App, tooltip: Tooltip): (code: string, motion: Motion) => void {
	const held = new Map<string, Motion>();
	let last = 0;
	let frame = 0;

	function move([zoom, pan]: Motion, milliseconds: number): void {
		const selected = app.xOf(app.state.moment?.time ?? NaN);
		const x = tooltip.x ?? (selected >= 0 && selected <= app.width ? selected : app.width / 2);
		if (zoom) app.zoom(2 ** ((zoom * DOUBLINGS_PER_SECOND * milliseconds) / 1000), x);
		else app.pan((pan * PIXELS_PER_SECOND * milliseconds) / 1000);
	}

	function glide(): void {
		const now = performance.now();
		for (const motion of held.values()) move(motion, Math.min(now - last, 100));
		last = now;
		frame = held.size > 0 ? requestAnimationFrame(glide) : 0;
	}

	window.addEventListener("keyup", ({ code }) => held.delete(code));
	window.addEventListener("blur", () => held.clear());
	return (code, motion) => {
		if (held.has(code)) return;
		held.set(code, motion);
		move(motion, TAP);
		last = performance.now();
		frame ||= requestAnimationFrame(glide);
	};
}

/** Explains the thread that the keyboard is on, or only its selected wait. */
function explainAtCursor(app: App, rows: Rows, prefersWait: boolean): void {
	const { moment } = app.state;
	const row = rows.cursorLine?.row;
	if (row?.kind === "thread" && row.id !== moment?.row && !act.isStepping(app)) return act.explainThread(app, row.id);
	if (!moment) return app.say("Select a thread first.");
	act.withInterval(app, (interval, at) => {
		if (prefersWait && interval && act.isWait(interval)) act.explainInterval(app, interval);
		else act.explainThread(app, interval?.thread ?? at.row);
	});
}

/** The keys that act on the tree, which other controls need for themselves. */
function treeKeys(app: App, rows: Rows): Keys {
	const page = () => Math.floor(rows.node.clientHeight / LINE_HEIGHT) - 1;
	/** Selects in the line that the keyboard is on, unless the selection is there already. */
	function selectIn(line: Line | undefined): void {
		const { moment } = app.state;
		const row = line?.row;
		if (row?.kind !== "thread" && row?.kind !== "cpu") return;
		if (moment?.row !== row.id) act.selectMoment(app, row.id, moment?.time ?? app.timeAt(app.width / 2));
	}
	function move(steps: number): void {
		const line = rows.moveCursor(steps);
		if (app.state.moment ?? !app.state.range) selectIn(line);
	}
	function sideways(direction: number): void {
		const line = rows.cursorLine;
		if (line?.isOpen === direction < 0) return rows.toggle(line);
		if (line?.children) return;
		if (!act.isStepping(app)) selectIn(line);
		act.stepInterval(app, direction);
	}
	function enter(): void {
		const line = rows.cursorLine;
		if (line?.children) rows.toggle(line);
		else explainAtCursor(app, rows, true);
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
	const anywhere: Keys = {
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
		p: () => explainAtCursor(app, rows, false),
		t: () => act.toggleTheme(app),
		escape: () => app.set(app.state.moment ? { moment: null } : app.state.range ? { range: null } : { path: null, pathFirst: false }),
	};
	app.trace.layers.slice(0, 9).forEach(({ name, count }, place) => {
		if (count > 0) anywhere[place + 1] = () => act.toggleLayer(app, name);
	});

	window.addEventListener("keydown", (event) => {
		const { target, key, code } = event;
		if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || help.open) return;
		if (takesText(target)) {
			if (key === "Escape") rows.node.focus();
			return;
		}
		const isOnTree = target === rows.node || target === document.body;
		const name = nameOf(event);
		const motion = MOTIONS[name];
		const action = motion ? () => glide(code, motion) : (anywhere[name] ?? (isOnTree ? inTree[key] : undefined));
		if (!action) return;
		event.preventDefault();
		// A key that is held down would go on long after its release.
		if (motion ?? !(event.repeat && act.isStepping(app))) action();
	});
}
