// The tab with a flame graph of `why --folded`: of the lit path, or else of the selection.

import { selectedInterval } from "../actions";
import type { App, Part } from "../app";
import { Feed } from "../data/feed";
import { button, el, fill, watcher } from "../dom";
import { duration, printable, share } from "../format";
import type { Report, ReportQuery } from "../protocol";
import { download, needsServer, noteNodes, pathQuery, placeholder, stretchText, wholeText } from "./tab";

const FRAME_HEIGHT = 18;
/** As a share of the width. */
const NARROWEST = 0.002;
const NEARLY_ALL = 0.95;
const ON_CPU = ["[running]", "[interrupted]"];

/** Which stacks to keep, by the state that is their last frame. */
const CHOICES: Record<string, (state: string) => boolean> = {
	"On and off the CPU": () => true,
	"On the CPU": (state) => ON_CPU.includes(state),
	"Off the CPU": (state) => !ON_CPU.includes(state) && state !== "[unknown]",
};

class Frame {
	time = 0;
	onCpu = 0;
	readonly callees = new Map<string, Frame>();

	constructor(readonly name: string, readonly caller: Frame | null) {}

	callee(name: string): Frame {
		const frame = this.callees.get(name) ?? new Frame(name, this);
		this.callees.set(name, frame);
		return frame;
	}

	/** For the style sheet: a state for the last frame of a stack, and otherwise where its time is. */
	get kind(): string {
		if (this.callees.size === 0 && this.caller) return `swatch ${this.name.slice(1, -1)}`;
		return this.onCpu >= NEARLY_ALL * this.time ? "on" : this.onCpu <= (1 - NEARLY_ALL) * this.time ? "off" : "mixed";
	}
}

function treeOf({ parts }: Report, keeps: (state: string) => boolean): Frame {
	const root = new Frame("all", null);
	for (const part of parts) {
		if (!("text" in part)) continue;
		const gap = part.text.lastIndexOf(" ");
		const [names, time] = [part.text.slice(0, gap).split(";"), Number(part.text.slice(gap))];
		const state = names[names.length - 1];
		if (!keeps(state)) continue;
		for (let frame: Frame | null = names.reduce((caller, name) => caller.callee(name), root); frame; frame = frame.caller) {
			frame.time += time;
			frame.onCpu += ON_CPU.includes(state) ? time : 0;
		}
	}
	return root;
}

/** Callers are above their callees, and the busiest are on the left. `widest` and its callers fill the width. */
function draw(picture: HTMLElement, root: Frame, widest: Frame): void {
	const nodes: HTMLElement[] = [];
	let deepest = 0;

	function place(frame: Frame, depth: number, left: number): void {
		const name = printable(frame.name);
		const title = `${name}: ${duration(frame.time)}, ${share(frame.time, root.time)}; ${duration(frame.onCpu)} on the CPU`;
		const node = button(name, () => draw(picture, root, frame), { class: `frame ${frame.kind}`, title, tabindex: frame.time < widest.time / 20 && -1 });
		node.append(el("span", {}, ` ${duration(frame.time)}`));
		Object.assign(node.style, { top: `${depth * FRAME_HEIGHT}px`, left: `${100 * left}%`, width: `${100 * Math.min(1, frame.time / widest.time)}%` });
		nodes.push(node);
		deepest = Math.max(deepest, depth);
	}

	function descend(frame: Frame, depth: number, left: number): void {
		if (frame.time < NARROWEST * widest.time) return;
		place(frame, depth, left);
		for (const callee of [...frame.callees.values()].sort((a, b) => b.onCpu - a.onCpu || b.time - a.time)) {
			descend(callee, depth + 1, left);
			left += callee.time / widest.time;
		}
	}

	const callers: Frame[] = [];
	for (let frame = widest.caller; frame; frame = frame.caller) callers.unshift(frame);
	callers.forEach((frame, depth) => place(frame, depth, 0));
	descend(widest, callers.length, 0);
	picture.style.height = `${(deepest + 1) * FRAME_HEIGHT}px`;
	fill(picture, ...nodes);
}

function graphNodes(app: App, report: Report, root: Frame): HTMLElement[] {
	const picture = el("div", { class: "flame" });
	if (root.time > 0) draw(picture, root, root);
	else picture.append(el("p", { class: "note" }, "There is no such time here."));
	return [...noteNodes(app, report), picture];
}

/** The options of `why`, and the words for what they cover. */
function scopeOf(app: App): [ReportQuery, string] {
	const { path, range } = app.state;
	const interval = selectedInterval(app);
	const chosen = path ?? (interval?.thread ? { thread: interval.thread, start: interval.start, end: interval.end } : null);
	if (chosen) return [pathQuery(app, chosen), `The ${path ? "critical path" : "selected interval"} of ${app.title(chosen.thread)}; under a waiter is whom it waited for`];
	return [{ name: "why", all: true, by: "comm", ...range }, `All threads by name, over ${range ? stretchText(range) : wholeText(app)}`];
}

export function flameTab(app: App): Part {
	const feed = new Feed<Report>(app);
	const changed = watcher();
	const labels = Object.keys(CHOICES);
	let chosen = labels[0];
	const choices = labels.map((label) => button(label, () => {
		chosen = label;
		app.redraw();
	}));
	const [scope, saving, body] = [el("span", { class: "note scope" }), el("span"), el("div")];
	const node = el("div", {}, el("div", { class: "tools" }, ...choices, scope, saving), body);

	function update(): void {
		if (!app.hasServer) {
			if (changed()) fill(node, needsServer(app, "The flame graph needs"));
			return;
		}
		if (app.isSelecting || !app.scene.interval.isCurrent) return;
		const [options, words] = scopeOf(app);
		const query = { ...options, folded: true };
		feed.want(query, null, (signal) => app.source.ask("report", query, signal));
		if (!changed(words, chosen, feed.value, feed.error)) return;
		choices.forEach((choice, place) => (choice.ariaPressed = String(labels[place] === chosen)));
		fill(scope, `${words}. A run's functions are inferred from samples.`);
		fill(saving, download(app, "Stacks", { ...query, format: "text" }));
		fill(body, ...(feed.value ? graphNodes(app, feed.value, treeOf(feed.value, CHOICES[chosen])) : [placeholder(feed)]));
	}
	return { node, update };
}
