// What a person can do, whether by pointer, key or button.

import type { App } from "./app";
import { barAt } from "./data/bars";
import { themeName } from "./draw/theme";
import { clamp, parseTime } from "./format";
import type { Stretch } from "./format";
import type { Interval, MomentQuery, PathChoice, RowId, Time, Waker } from "./protocol";
import { toggled } from "./state";

/** The tabs that are about the lit path, besides Why. */
const PATH_TABS = ["sequence", "flame", "what-if"];
/** For a selection that following a waker has made, the one before it. */
const trail = new WeakMap<MomentQuery, MomentQuery>();

export function selectedInterval(app: App): Interval | null {
	return app.scene.interval.value?.interval ?? null;
}

export function isWait({ state }: Interval): boolean {
	return state !== "running" && state !== "unknown";
}

/** The selected interval, or else the range, or else the stretch that the path explains. */
export function selection(app: App): Stretch | null {
	const { range } = app.state;
	const chosen = selectedInterval(app) ?? (range ? null : app.scene.path.value);
	return chosen ? { from: chosen.start, to: chosen.end } : range;
}

/** The part of a row's life that lies within the bounds. */
function lifeOf(app: App, row: RowId, { from, to }: Stretch = app.extent): Stretch {
	const { born = from, died = to } = app.rows.get(row) ?? {};
	return { from: clamp(born, from, to), to: clamp(died, from, to) };
}

/** In the whole trace, of which a saved page may hold only a part. */
function livesAt(app: App, row: RowId, time: Time): boolean {
	const { from, to } = lifeOf(app, row, { from: 0, to: app.trace.duration });
	return from <= time && time < to;
}

/** Fills most of the view with the stretch. */
export function frame(app: App, { from, to }: Stretch, margin = 0.08): void {
	app.setView(from - margin * (to - from), (1 + 2 * margin) * (to - from));
}

function bringIntoView(app: App, time: Time): void {
	const x = app.xOf(time);
	if (x < 0 || x > app.width) app.setView(time - app.length / 2, app.length);
}

/** Leads to the first of these rows, and to their lives unless one of these fills half of the view. */
export function showRows(app: App, rows: RowId[]): void {
	app.wanted = rows[0];
	app.redraw();
	if (rows.map((row) => lifeOf(app, row, app.state.view)).some(({ from, to }) => to - from >= app.length / 2)) return;
	const lives = rows.map((row) => lifeOf(app, row));
	frame(app, lives.reduce((a, b) => ({ from: Math.min(a.from, b.from), to: Math.max(a.to, b.to) })));
}

function showMoment(app: App, moment: MomentQuery): void {
	app.wanted = moment.row;
	app.set({ moment });
	bringIntoView(app, moment.time);
}

export function selectMoment(app: App, row: RowId, time: Time): MomentQuery {
	const moment = { row, time: clamp(Math.round(time), 0, app.trace.duration) };
	showMoment(app, moment);
	return moment;
}

export function explain(app: App, path: PathChoice): void {
	const { tab, top, pathFirst } = app.state;
	if (app.hasServer) app.set({ path, tab: PATH_TABS.includes(tab) ? tab : "why", top: pathFirst ? null : top });
	else app.say(`Another critical path needs the server: ${app.source.command}`);
}

/** Shows a thread's path at the top, over the range or else its life. */
export function explainThread(app: App, thread: RowId): void {
	const { range } = app.state;
	if (app.rows.get(thread)?.kind !== "thread") return app.say("No thread is here to explain.");
	explain(app, { thread, start: range?.from, end: range?.to });
	if (!app.hasServer) return;
	app.set({ pathFirst: true, search: "", top: null });
	frame(app, range ?? lifeOf(app, thread, app.trace), 0.02);
}

export function explainInterval(app: App, { thread, start, end }: Interval): void {
	explain(app, { thread, start, end });
}

/** Selects an interval. A part of the lit path leaves that path and its range; any other wait gets its own. */
export function pick(app: App, row: RowId, time: Time): void {
	selectMoment(app, row, time);
	if (barAt(app.scene.pathBars(row), time)) return;
	app.set({ range: null });
	if (!app.hasServer) return;
	withInterval(app, (interval) => {
		if (interval && isWait(interval)) explainInterval(app, interval);
	});
}

/** Selects a range, and explains it for the thread if there is one. */
export function selectRange(app: App, range: Stretch, thread: RowId | undefined): void {
	if (range.from >= range.to) return app.set({ range: null });
	app.set({ range, moment: null });
	if (thread !== undefined && app.hasServer) explain(app, { thread, start: range.from, end: range.to });
	else if (app.state.tab === "why" && app.hasServer) app.set({ tab: "statistics" });
}

type Step = (interval: Interval | null, moment: MomentQuery) => void | Promise<void>;

/** The steps that wait for replies, and the selection that the next one starts from. */
let queue: { moment: MomentQuery | null; steps: Step[] } | null = null;

export function isStepping(app: App): boolean {
	return app.state.moment !== null && queue?.moment === app.state.moment;
}

/** Runs `step` on the selection that earlier steps lead to, so that quick keys all count. Another selection drops them. */
export function withInterval(app: App, step: Step): void {
	if (!app.state.moment) return app.say("Select an interval first.");
	if (isStepping(app)) return void queue?.steps.push(step);
	const own: NonNullable<typeof queue> = (queue = { moment: app.state.moment, steps: [step] });
	async function run(): Promise<void> {
		for (const next of own.steps) {
			const { moment } = own;
			const reply = moment && (await app.source.ask("interval", moment));
			if (!reply || app.state.moment !== moment) return;
			await next(reply.interval, moment);
			own.moment = app.state.moment;
		}
	}
	app.during(run().finally(() => (own.moment = null)));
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
		if (!interval) return app.say("No thread is here, so there is no waker to follow.");
		const waker = interval.waker ?? starter(app, interval);
		if (!waker || waker.kind === "unknown") return app.say("The trace does not show what woke this thread.");
		if (waker.thread === null || waker.time === null) return app.say(`The chain ends here, with a wakeup by: ${waker.kind}.`);
		trail.set(selectMoment(app, waker.thread, waker.time), moment);
	});
}

export function retrace(app: App): void {
	withInterval(app, (_, moment) => {
		const earlier = trail.get(moment);
		if (earlier) showMoment(app, earlier);
		else app.say("Nothing to return to: no waker was followed to here.");
	});
}

/** From outside a thread's life, either direction leads into it. */
export function stepInterval(app: App, direction: number): void {
	withInterval(app, async (interval, moment) => {
		const { row, time } = moment;
		const life = lifeOf(app, row);
		if (time < life.from || time >= life.to) return void selectMoment(app, row, clamp(time, life.from, life.to - 1));
		// An idle CPU has a bar but no interval.
		const barHere = async () => barAt((await app.source.ask("bars", { rows: [row], from: time, to: time + 1, width: 1 })).rows[0]?.bars, time);
		const { start, end } = interval ?? (await barHere()) ?? { start: time, end: time + 1 };
		const next = direction < 0 ? start - 1 : end;
		if (app.state.moment !== moment) return;
		if (life.from <= next && next < life.to) selectMoment(app, row, next);
		else if (livesAt(app, row, next)) app.say(`This page does not hold that part of the trace. To see it, run: ${app.source.command}`);
		else app.say(`This is the ${direction < 0 ? "first" : "last"} interval of ${app.title(row)}.`);
	});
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
