// What the selected wait was for: its causes and their objects.

import { isWait, selectedInterval } from "../actions";
import type { App, Part } from "../app";
import { hasQueue } from "../data/answers";
import { Feed } from "../data/feed";
import { button, el, fill, watcher } from "../dom";
import { duration, printable } from "../format";
import type { Cause, Causes } from "../protocol";
import { placeholder } from "./tab";

/** An inference has a dashed outline, here and wherever the page shows one. */
export function causeBadge(cause: string, isSeen: boolean): HTMLElement {
	const isInferred = !isSeen && cause !== "unknown";
	return el("span", { class: `cause ${isInferred ? "inferred" : ""}`, "data-cause": cause }, cause, isInferred && el("small", {}, " inferred"));
}

export function waitCauses(app: App): Part {
	const { answers } = app;
	const node = el("div", { class: "causes" });
	const feed = new Feed<Causes>(app);
	const changed = watcher();

	function rowButton(cause: Cause): HTMLElement | false {
		const queues = answers.queuesCalled(cause);
		if (queues.length > 1) return button("choose a row", () => app.set({ tab: "queues" }), { class: "link" });
		return queues.length === 1 && !answers.shownQueues.includes(queues[0]) && button("show as a row", () => answers.toggleQueue(queues[0]), { class: "link" });
	}

	function causeNode(cause: Causes["causes"][number]): HTMLElement {
		const object = cause.cause === "unknown" ? "the trace does not show what for" : cause.on && printable(cause.on);
		return el("p", {}, el("span", { class: "time" }, duration(cause.time)), causeBadge(cause.cause, cause.isSeen), object && el("span", { class: "object" }, object), rowButton(cause));
	}

	function update(): void {
		const interval = selectedInterval(app);
		node.hidden = !interval || !isWait(interval) || !answers.hasFindings;
		if (!interval || node.hidden) return feed.clear();
		const query = { thread: interval.thread, from: interval.start, to: interval.end };
		feed.want(query, null, (signal) => app.source.ask("causes", query, signal));
		if (!changed(feed.value, feed.error, answers.queues.value, answers.findings.value, app.state.queues)) return;
		if (feed.value?.causes.some(hasQueue)) answers.requestQueues();
		fill(node, ...(feed.value?.causes.map(causeNode) ?? [placeholder(feed)]));
	}
	return { node, update };
}
