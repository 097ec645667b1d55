// The side of the panel: all that is known of the selected interval, or of the range.

import { explainInterval, explainThread, followWaker, frame, isWait, selectMoment, starter } from "../actions";
import type { App, Part } from "../app";
import { Feed } from "../data/feed";
import { button, el, fill, watcher } from "../dom";
import { clock, duration, offset, printable } from "../format";
import type { Stretch } from "../format";
import { CPU_IDLE } from "../protocol";
import type { Interval, RowId, Site, Stack, Time, Waker } from "../protocol";
import { waitCauses } from "./causes";
import { needsServer, placeholder } from "./tab";
import { swatch } from "./table";

type Fact = [string, Node | string | null | false | undefined];

function facts(list: Fact[]): HTMLElement {
	return el("dl", {}, ...list.flatMap(([name, value]) => (value ? [el("dt", {}, name), el("dd", {}, value)] : [])));
}

function frameList({ frames }: Site): HTMLElement | false {
	return frames.length > 0 && el("ol", { class: "stack" }, ...frames.map((name) => el("li", {}, printable(name))));
}

function stackNodes(stack: Stack, isRunning: boolean): HTMLElement[] {
	const { syscall, waker, notes } = stack;
	return [
		facts([
			[isRunning ? "Last call" : "System call", syscall && printable(syscall)],
			[isRunning ? "Last stack" : "Stack", frameList(stack) || el("span", { class: "note" }, "none was recorded here")],
			["Waker's call", waker.syscall && printable(waker.syscall)],
			["Waker's stack", frameList(waker)],
		]),
		...notes.map((note) => el("p", { class: "note" }, printable(note))),
	];
}

function hints(app: App): HTMLElement[] {
	const hint = (how: string, what: string) => el("p", { class: "hint" }, el("b", {}, how), ` ${what}`);
	const explaining = [
		hint("Click a wait", "(a thin line, or an orange bar) to see what caused it."),
		hint("Drag along a thread", "to explain that range."),
		hint("Double-click a name", "to explain the thread's whole life."),
	];
	return [
		...(app.hasServer ? explaining : [hint("Click a bar", "for its state and times.")]),
		hint("W A S D", "or Ctrl + wheel zoom and pan. ? lists all keys."),
	];
}

export function details(app: App): Part {
	const body = el("div");
	const stackBody = el("div");
	const node = el("aside", { class: "details", "aria-label": "Details" }, body, stackBody);
	const causes = waitCauses(app);
	const stack = new Feed<Stack>(app);
	const [changed, stackChanged] = [watcher(), watcher()];

	const link = (row: RowId, time: Time, title = app.title(row)) => button(title, () => selectMoment(app, row, time), { class: "link" });
	const when = (time: Time) => el("span", {}, `${offset(time, 9)} s `, el("span", { class: "note" }, clock(app.trace, time)));

	function wakerNode({ kind, thread, time, detail }: Waker): Node {
		const words = [kind !== "thread" && kind, detail && printable(detail)].filter(Boolean).join(": ");
		if (thread === null || time === null) return el("span", {}, words);
		return el("span", {}, link(thread, time), words && ` (${words})`);
	}

	function intervalNodes(interval: Interval): (HTMLElement | false)[] {
		const { thread, start, end, state, waker, holder, cpu, cause, priority } = interval;
		const parent = starter(app, interval);
		const disabled = !app.hasServer;
		// Any other interval has the waker of an earlier sleep, which may be long past.
		const isWoken = [interval.beganWith, interval.endedWith].includes("wakeup");
		return [
			el("h2", {}, app.title(thread)),
			el("p", { class: "state" }, swatch(state), `${state} for ${duration(end - start)}`),
			el(
				"div",
				{ class: "tools" },
				isWait(interval) && button("Explain this wait", () => explainInterval(app, interval), { disabled, title: "Enter" }),
				button("Follow the waker", () => followWaker(app), { disabled: disabled || typeof (waker ?? parent)?.thread !== "number", title: "B" }),
				button("Explain the thread", () => explainThread(app, thread), { disabled, title: "P" }),
			),
			causes.node,
			facts([
				["Cause", cause && printable(cause)],
				[isWoken ? "Woken by" : "Last woken by", waker && wakerNode(waker)],
				["Started by", parent && wakerNode(parent)],
				["CPU", cpu !== null && app.title(cpu)],
				["Held by", holder && el("span", {}, link(holder.thread, holder.time, printable(holder.title)), ` for ${duration(holder.held)}`)],
				["Start", when(start)],
				["End", when(end)],
				["Began with", interval.beganWith],
				["Ended with", interval.endedWith],
				["Priority", priority ?? undefined],
			]),
			disabled && needsServer(app, "The waker, cause and stack need"),
		];
	}

	function idleNodes({ cpu, start, end }: Interval): HTMLElement[] {
		return [
			el("h2", {}, app.title(cpu ?? NaN)),
			el("p", { class: "state" }, `idle for ${duration(end - start)}`),
			facts([["Start", when(start)], ["End", when(end)]]),
		];
	}

	function rangeNodes(range: Stretch): HTMLElement[] {
		return [
			el("h2", {}, `Range of ${duration(range.to - range.from)}`),
			el(
				"div",
				{ class: "tools" },
				button("Zoom to it", () => frame(app, range), { title: "F" }),
				button("By thread", () => app.set({ tab: "statistics" })),
				button("As a diagram", () => app.set({ tab: "sequence" })),
			),
			facts([["Start", when(range.from)], ["End", when(range.to)]]),
		];
	}

	function update(): void {
		const { moment, range } = app.state;
		const reply = app.scene.interval;
		node.hidden = !moment && !range && app.state.tab !== "why";
		const interval = reply.value?.interval;
		const place = moment && interval && interval.thread !== CPU_IDLE && app.hasServer && { row: interval.thread, time: moment.time };
		if (!place) stack.clear();
		else stack.want(place, null, (signal) => app.source.ask("stack", place, signal));

		causes.update();
		if (stackChanged(Boolean(place), stack.value, stack.error)) fill(stackBody, ...(stack.value ? stackNodes(stack.value, interval?.state === "running") : [place && (stack.error ? facts([["Stack", printable(stack.error)]]) : placeholder(stack))]));
		if (!changed(moment, range, reply.value, reply.error)) return;
		if (interval) fill(body, ...(interval.thread === CPU_IDLE ? idleNodes(interval) : intervalNodes(interval)));
		else if (moment && !reply.value) fill(body, el("h2", {}, app.title(moment.row)), placeholder(reply));
		else if (moment) fill(body, el("h2", {}, app.title(moment.row)), el("p", { class: "note" }, `No thread's interval is here, at ${offset(moment.time, 9)} s.`));
		else fill(body, ...(range ? rangeNodes(range) : hints(app)));
	}
	return { node, update };
}
