// What a person can do, whether by pointer, key or button.

import type { App } from "./app";
import { barAt } from "./data/bars";
import { themeName } from "./draw/theme";
import { clamp, parseTime } from "./format";
import type { Stretch } from "./format";
import type { Interval, MomentQuery, PathChoice, RowId, Time, Waker } from "./protocol";
import { toggled } from "./state";

/** The moments that following wakers has left, for the way back. */
const trail: MomentQuery[] = [];

export function selectedInterval(app: App): Interval | null {
	return app.scene.interval.value?.interval ?? null;
}

export function isWait({ state }: Interval): boolean {
	return state !== "running" && state !== "unknown";
}

/** The range, or else the selected interval, or else the stretch that the path explains. */
export function selection(app: App): Stretch | null {
	const chosen = selectedInterval(app) ?? app.scene.path.value;
	return app.state.range ?? (chosen && { from: chosen.start, to: chosen.end });
}

/** Fills most of the view with the stretch. */
export function frame(app: App, { from, to }: Stretch, margin = 0.08): void {
	app.setView(from - margin * (to - from), (1 + 2 * margin) * (to - from));
}

function bringIntoView(app: App, time: Time): void {
	const x = app.xOf(time);
	if (x < 0 || x > app.width) app.setView(time - app.length / 2, app.length);
}

export function selectMoment(app: App, row: RowId, time: Time): void {
	app.wanted = row;
	app.set({ moment: { row, time: clamp(Math.round(time), 0, app.trace.duration) }, range: null });
	bringIntoView(app, time);
}

export function explain(app: App, path: PathChoice): void {
	const { tab, top, pathFirst } = app.state;
	if (app.hasServer) app.set({ path, tab: tab === "sequence" ? tab : "why", top: pathFirst ? null : top });
	else app.say(`Another critical path needs the server: ${app.source.command}`);
}

/** Shows a thread's path at the top, over the range or else its life. */
export function explainThread(app: App, thread: RowId): void {
	const { range } = app.state;
	const row = app.rows.get(thread);
	explain(app, { thread, start: range?.from, end: range?.to });
	if (!app.hasServer) return;
	app.set({ pathFirst: true, search: "", top: null });
	const { from, to } = app.trace;
	frame(app, range ?? { from: clamp(row?.born ?? from, from, to), to: clamp(row?.died ?? to, from, to) }, 0.02);
}

export function explainInterval(app: App, { thread, start, end }: Interval): void {
	explain(app, { thread, start, end });
}

/** Selects an interval. A wait gets its path, unless it is itself a part of the path that is lit. */
export function pick(app: App, row: RowId, time: Time): void {
	selectMoment(app, row, time);
	const { moment } = app.state;
	if (!moment || !app.hasServer || barAt(app.scene.pathBars(row), time)) return;
	app.during(app.source.ask("interval", moment).then(({ interval }) => {
		if (app.state.moment === moment && interval && isWait(interval)) explainInterval(app, interval);
	}));
}

/** Selects a range, and explains it for the thread if there is one. */
export function selectRange(app: App, range: Stretch, thread: RowId | undefined): void {
	if (range.from >= range.to) return app.set({ range: null });
	app.set({ range, moment: null });
	if (thread !== undefined && app.hasServer) explain(app, { thread, start: range.from, end: range.to });
	else if (app.state.tab === "why" && app.hasServer) app.set({ tab: "statistics" });
}

/** Runs `step` on the selected interval as the source gives it, so that quick keys do not act on an older one. */
function withInterval(app: App, step: (interval: Interval, moment: MomentQuery) => void): void {
	const { moment } = app.state;
	if (!moment) return app.say("Select an interval first.");
	app.during(app.source.ask("interval", moment).then(({ interval }) => {
		if (app.state.moment !== moment) return;
		if (interval) step(interval, moment);
		else app.say("The trace shows nothing here.");
	}));
}

/** What stands for the waker of a thread that has not slept since its fork. */
export function starter(app: App, { thread, hasSlept }: Interval): Waker | null {
	const { parent, born } = app.rows.get(thread) ?? {};
	if (hasSlept !== false || parent === undefined || born === undefined) return null;
	return { kind: "thread", thread: parent, time: born, detail: null };
}

export function followWaker(app: App): void {
	if (!app.hasServer) return app.say(`Following a waker needs the server: ${app.source.command}`);
	withInterval(app, (interval, moment) => {
		const waker = interval.waker ?? starter(app, interval);
		if (!waker || waker.kind === "unknown") return app.say("The trace does not show what woke this thread.");
		if (waker.thread === null || waker.time === null) return app.say(`The chain ends here, with a wakeup by: ${waker.kind}.`);
		trail.push(moment);
		selectMoment(app, waker.thread, waker.time);
	});
}

export function retrace(app: App): void {
	const moment = trail.pop();
	if (moment) selectMoment(app, moment.row, moment.time);
}

export function stepInterval(app: App, direction: number): void {
	withInterval(app, ({ start, end }, { row }) => selectMoment(app, row, direction < 0 ? start - 1 : end));
}

export function toggleLayer(app: App, name: string): void {
	app.set({ layers: toggled(app.state.layers, name) });
}

export function toggleTheme(app: App): void {
	app.set({ theme: themeName() === "dark" ? "light" : "dark" });
}

/** Takes a time or `A:B`, as `--time-limit` does. Returns what is wrong with the text, if anything. */
export function goTo(app: App, text: string): string {
	const { trace, extent } = app;
	const ends = text.split(":").map((end, i, all) =>
		all.length === 2 && end.trim() === "" ? [extent.from, extent.to][i] : parseTime(trace, end));
	const [from, to = from] = ends;
	if (from === null || to === null || ends.length > 2 || from > to) {
		return "Give seconds on the trace's clock (4.25), a time from its start (+0.2, +200ms), or A:B.";
	}
	if (to < extent.from || from > extent.to) return "That time is outside the trace. A leading + counts from its start.";
	const length = Math.min(app.length, (extent.to - extent.from) / 10);
	if (to > from) frame(app, { from: Math.max(from, extent.from), to: Math.min(to, extent.to) }, 0);
	else app.setView(from - length / 2, length);
	if (to === from && app.state.moment) selectMoment(app, app.state.moment.row, from);
	return "";
}
