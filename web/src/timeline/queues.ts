// The rows under the ruler, each of a lock, a pool, a quota or a port: who had it, and who queued.

import { explain, selectMoment } from "../actions";
import type { App, Part } from "../app";
import { barAt } from "../data/bars";
import type { Bar } from "../data/bars";
import { Feed } from "../data/feed";
import { beginDrawing, button, el, fill, watcher } from "../dom";
import { drawUnloaded } from "../draw/bars";
import { distinctColours, drawDepths, drawHolders, drawWaiters, inSlots } from "../draw/queues";
import { PROCESS_COLOURS, processColour, themeName } from "../draw/theme";
import { duration, printable, rowName, tidText } from "../format";
import type { Stretch } from "../format";
import { causeBadge } from "../panel/causes";
import { CPU_UNKNOWN, EXACT } from "../protocol";
import type { Queue, QueueView, Row, RowId } from "../protocol";
import { LINE_HEIGHT } from "./lines";
import { zoomByWheel } from "./pointer";

const WAITERS_HEIGHT = 39;
const CAPTIONS: Record<string, { holders?: string; waiters: string }> = {
	lock: { holders: "held by", waiters: "waiting" },
	queue: { holders: "serving", waiters: "queued" },
	quota: { waiters: "throttled" },
};

/** The threads in these bars, those with most time first. */
function threadsIn(app: App, bars: number[] = []): Row[] {
	const times = new Map<RowId, number>();
	for (let i = 0; i < bars.length; i += 4) times.set(bars[i + 2], (times.get(bars[i + 2]) ?? 0) + bars[i + 1] - bars[i]);
	return [...times].sort((a, b) => b[1] - a[1]).flatMap(([id]) => (id > 0 && app.rows.get(id)) || []);
}

/** Namesakes go by their TIDs. */
function colouredName(row: Row, all: Row[], colour = 0): HTMLElement {
	const namesakes = all.filter(({ name }) => name === row.name);
	const words = [row === namesakes[0] && rowName(row), namesakes.length > 1 && tidText(row)].filter(Boolean).join(" ");
	const swatch = el("span", { class: "swatch" });
	swatch.style.background = processColour(colour);
	return el("span", {}, swatch, `${words} `);
}

function queueRow(app: App, queue: Queue): Part {
	const captions = CAPTIONS[queue.cause];
	const height = queue.mostWaiters > 1 ? WAITERS_HEIGHT : LINE_HEIGHT;
	const feed = new Feed<QueueView, Stretch>(app);
	const changed = watcher();
	const [holders, waiters] = [el("canvas", { class: "holders" }), el("canvas", { class: "waiters" })];
	const [holderNames, waiterNames] = [el("span", { class: "name" }), el("span", { class: "name" })];
	const waited = el("span", { class: "note scope" });
	const close = button("×", () => app.answers.toggleQueue(queue), { class: "close", "aria-label": `Hide ${printable(queue.words)}` });
	const lane = (caption: string, names: HTMLElement, canvas: HTMLElement) =>
		el("div", { class: "lane" }, el("div", { class: "label" }, el("span", { class: "note" }, caption), names), canvas);
	const node = el(
		"div",
		{ class: "queue" },
		el("div", { class: "title" }, causeBadge(queue.cause, queue.isSeen), el("b", {}, printable(queue.words)), waited, close),
		captions.holders && lane(captions.holders, holderNames, holders),
		lane(captions.waiters, waiterNames, waiters),
	);
	let slots: Bar[][] | null = null;

	const who = (thread: RowId) => (thread > 0 ? app.title(thread) : "unknown: the trace does not show who");
	const holdAt = ({ offsetX }: MouseEvent) => barAt(feed.value?.rows[0].bars, app.timeAt(offsetX));
	const waitsAt = (time: number) => slots?.map((slot) => slot.find(({ start, end }) => start <= time && time < end)) ?? [];

	function describeHold(event: MouseEvent): string {
		const hold = holdAt(event);
		if (!hold) return "A trace shows who has it only while somebody waits";
		// Even of a lock that is seen, the trace shows only who woke its waiters.
		const doubt = hold.value === CPU_UNKNOWN ? "" : "probably ";
		return `${hold.busy === EXACT ? "" : "mostly "}${doubt}${captions.holders} ${who(hold.value)}`;
	}

	function describeWaits({ offsetX }: MouseEvent): string {
		const time = app.timeAt(offsetX);
		const depth = barAt(feed.value?.depths, time);
		if (!slots && depth) return `${(depth.value / (depth.end - depth.start)).toFixed(1)} ${captions.waiters} on average; zoom in to see who`;
		return waitsAt(time).flatMap((wait) => (wait ? `${who(wait.value)}: ${duration(wait.end - wait.start)}` : [])).join("\n");
	}

	holders.addEventListener("pointermove", (event) => (holders.title = describeHold(event)));
	waiters.addEventListener("pointermove", (event) => (waiters.title = describeWaits(event)));
	holders.addEventListener("click", (event) => {
		const hold = holdAt(event);
		if (hold && hold.value > 0) selectMoment(app, hold.value, app.timeAt(event.offsetX));
	});
	waiters.addEventListener("click", ({ offsetX, offsetY }) => {
		if (!slots) return app.zoom(1 / 8, offsetX);
		const wait = waitsAt(app.timeAt(offsetX))[Math.floor((offsetY * slots.length) / height)];
		if (!wait?.value) return;
		selectMoment(app, wait.value, wait.start);
		explain(app, { thread: wait.value, start: wait.start, end: wait.end });
	});
	for (const canvas of [holders, waiters]) {
		canvas.addEventListener("wheel", (event) => (event.ctrlKey || event.metaKey) && zoomByWheel(app, event, event.offsetX), { passive: false });
	}

	function update(): void {
		const { width, state } = app;
		const query = { id: queue.id, from: Math.floor(state.view.from), to: Math.ceil(state.view.to), width: Math.min(width, 8192) };
		feed.want(queue.id, query, (signal) => app.source.ask("queue", query, signal));
		if (!changed(feed.value, feed.error, feed.isCurrent, state.view, width, themeName())) return;
		const view = feed.value;
		const lack = feed.error ? "not loaded" : "loading…";
		const [holds, waits] = view?.rows ?? [];
		const [holderPen, pen] = [beginDrawing(holders, width, LINE_HEIGHT), beginDrawing(waiters, width, height)];
		slots = waits ? inSlots(waits.bars, height) : null;
		const allHolders = threadsIn(app, holds?.bars);
		const named = allHolders.slice(0, PROCESS_COLOURS);
		const colours = distinctColours(app, named.map(({ id }) => id));
		drawHolders(holderPen, app, holds, colours);
		if (slots) drawWaiters(pen, app, slots, height, captions.waiters);
		else drawDepths(pen, app, view?.depths ?? [], height);
		for (const each of [holderPen, pen]) drawUnloaded(each, app, feed.view ?? { from: 0, to: 0 }, lack);
		fill(holderNames, ...named.map((row) => colouredName(row, named, colours.get(row.id))), allHolders.length > named.length && "and others");
		fill(waiterNames, slots || !view ? [...new Set(threadsIn(app, waits?.bars).map(rowName))].join(", ") : "a count; zoom in for names");
		for (const names of [holderNames, waiterNames]) names.title = names.textContent ?? "";
		fill(waited, !view || !feed.isCurrent ? lack : view.waited > 0 ? `${duration(view.waited)} of waiting in view` : "no waiting is seen in view");
	}
	return { node, update };
}

export function queueRows(app: App): Part {
	const node = el("div", { class: "queues" });
	const changed = watcher();
	let rows = new Map<Queue, Part>();

	function update(): void {
		const { answers, state } = app;
		answers.request();
		if (changed(answers.findings.value, answers.queues.value, answers.queues.error, state.queues)) {
			rows = new Map(answers.shownQueues.map((queue) => [queue, rows.get(queue) ?? queueRow(app, queue)]));
			const lack = answers.wantsQueues && answers.queues.error;
			fill(node, ...[...rows.values()].map((row) => row.node), lack && el("p", { class: "notes" }, `The rows of locks, pools and ports are missing. ${printable(lack)}`));
		}
		for (const row of rows.values()) row.update();
	}
	return { node, update };
}
