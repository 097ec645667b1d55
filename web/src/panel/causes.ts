// What the selected wait was for: the causes and objects that `why` finds on its path.

import { isWait, selectedInterval } from "../actions";
import type { App, Part } from "../app";
import { hasQueue } from "../data/answers";
import { Feed } from "../data/feed";
import { button, el, fill, watcher } from "../dom";
import { duration, printable } from "../format";
import type { Report, ReportQuery } from "../protocol";
import { placeholder, records } from "./tab";

const MOST_CAUSES = 4;

interface Cause {
	cause: string;
	on: string | null;
	isSeen: boolean;
	time: number;
}

/** An inference has a dashed outline, here and wherever the page shows one. */
export function causeBadge(cause: string, isSeen: boolean): HTMLElement {
	const isInferred = !isSeen && cause !== "unknown";
	return el("span", { class: `cause ${isInferred ? "inferred" : ""}`, "data-cause": cause }, cause, isInferred && el("small", {}, " inferred"));
}

function causesIn(report: Report): Cause[] {
	const causes = new Map<string, Cause>();
	for (const row of records(report)) {
		const [cause, isSeen] = [String(row.cause), row.evidence === "seen"];
		// That of a CPU is its holder's cgroup, and that of an unknown wait the waiter's own pool.
		const on = row.on === null || cause === "cpu" || cause === "unknown" ? null : String(row.on);
		const key = JSON.stringify([cause, on, isSeen]);
		causes.set(key, { cause, on, isSeen, time: (causes.get(key)?.time ?? 0) + Number(row.time_ns) });
	}
	return [...causes.values()].sort((a, b) => b.time - a.time);
}

export function waitCauses(app: App): Part {
	const { answers } = app;
	const node = el("div", { class: "causes" });
	const feed = new Feed<Report>(app);
	const changed = watcher();

	function rowButton(cause: Cause): HTMLElement | false {
		const queues = answers.queuesCalled(cause);
		if (queues.length > 1) return button("choose a row", () => app.set({ tab: "queues" }), { class: "link" });
		return queues.length === 1 && !answers.shownQueues.includes(queues[0]) && button("show as a row", () => answers.toggleQueue(queues[0]), { class: "link" });
	}

	function causeNodes(causes: Cause[]): (HTMLElement | false)[] {
		const rest = causes.slice(MOST_CAUSES).reduce((sum, { time }) => sum + time, 0);
		const line = (time: number, ...words: (Node | string | false)[]) => el("p", {}, el("span", { class: "time" }, duration(time)), ...words);
		return [
			...causes.slice(0, MOST_CAUSES).map((each) =>
				line(each.time, causeBadge(each.cause, each.isSeen), each.on !== null && el("span", { class: "object" }, printable(each.on)), rowButton(each))),
			rest > 0 && line(rest, "other causes"),
		];
	}

	function update(): void {
		const interval = selectedInterval(app);
		const thread = interval && isWait(interval) && answers.hasFindings ? app.rows.get(interval.thread)?.selector : undefined;
		node.hidden = thread === undefined;
		if (!interval || node.hidden) return feed.clear();
		const query: ReportQuery = { name: "why", thread, from: interval.start, to: interval.end, walk: "wait", top: 0 };
		feed.want(query, null, (signal) => app.source.ask("report", query, signal));
		if (!changed(feed.value, feed.error, answers.queues.value, answers.findings.value, app.state.queues)) return;
		const causes = feed.value && causesIn(feed.value);
		if (causes?.some(hasQueue)) answers.requestQueues();
		fill(node, ...(causes ? causeNodes(causes) : [placeholder(feed)]));
	}
	return { node, update };
}
