// The tab with `why`'s verdict: on the path that is lit, or on the whole trace.

import { explainThread } from "../actions";
import type { App, Part } from "../app";
import { Feed } from "../data/feed";
import { button, el, fill, watcher } from "../dom";
import type { Report, ReportQuery } from "../protocol";
import { download, needsServer, placeholder, reportNodes, stretchText, wholeText } from "./tab";

const NO_WAKEUPS =
	"This input has no wakeups, so it does not show who waits for whom; 'wakeline record' records them. " +
	"Statistics, Tasks and Latency show where the time went.";

export function whyTab(app: App): Part {
	const node = el("div");
	const ranking = new Feed<Report>(app);
	const verdict = new Feed<Report>(app);
	const changed = watcher();
	const canRank = app.trace.reports.includes("why") && app.trace.layers.some(({ name, total }) => name === "wakeup" && total > 0);

	function nextStep(command: string): HTMLElement | null {
		const [, option, selector] = / --(thread|span) '?([^\s']+)'?$/.exec(command) ?? [];
		if (option === "span") return el("p", {}, button("Show the spans", () => app.set({ tab: "spans" })));
		const thread = app.trace.rows.find((row) => row.selector === selector);
		return thread ? el("p", {}, button(`Follow ${app.title(thread.id)}`, () => explainThread(app, thread.id))) : null;
	}

	/** The command's hints about what to type next become buttons, or go. */
	function textNode(line: string, isFirst: boolean): HTMLElement | null {
		if (line.startsWith("More: --")) return null;
		if (/^ *Next: /.test(line)) return nextStep(line);
		return el("p", { class: isFirst ? "verdict" : undefined }, line);
	}

	function walkChoice(): HTMLElement {
		const choice = el(
			"select",
			{ "aria-label": "Walk", disabled: !app.hasServer },
			el("option", { value: "wait" }, "What each wait was spent on"),
			el("option", { value: "last" }, "What decided the finishing time"),
		);
		choice.value = app.state.path?.walk ?? app.scene.path.value?.walk ?? "wait";
		choice.addEventListener("change", () => {
			const { path } = app.state;
			if (path) app.set({ path: { ...path, walk: choice.value === "last" ? "last" : "wait" } });
		});
		return choice;
	}

	function update(): void {
		const { path } = app.state;
		const lit = app.scene.path.value;
		const feed = path ? verdict : ranking;
		const thread = path ? app.rows.get(path.thread)?.selector : undefined;
		const query: ReportQuery = { name: "why", thread, from: path?.start, to: path?.end, walk: path?.walk };
		if (app.scene.hasPicture && (path || canRank)) feed.want(query, null, (signal) => app.source.ask("report", query, signal));
		if (!changed(path, feed.value, feed.error, lit?.start, lit?.end, lit?.walk)) return;

		if (!path && !app.hasServer) {
			const saved = app.trace.thread;
			const restore = saved !== null && button(`Show the path of ${app.title(saved)}`, () => app.set({ path: { thread: saved } }));
			return fill(node, el("div", { class: "tools" }, restore), needsServer(app, "Finding a critical path needs"));
		}
		if (!path && !canRank) return fill(node, el("p", { class: "note" }, NO_WAKEUPS));
		const parts = feed.value ? reportNodes(app, feed.value, textNode) : [placeholder(feed)];
		const title = path ? `Critical path of ${app.title(path.thread)}` : `What holds threads up, in ${wholeText(app)}`;
		const tools = el(
			"div",
			{ class: "tools" },
			el("span", { class: "note scope" }, title, lit && `, ${stretchText({ from: lit.start, to: lit.end })}`),
			path && walkChoice(),
			download(app, "CSV", { ...query, format: "csv" }),
			path && button("Clear", () => app.set({ path: null, pathFirst: false })),
		);
		fill(node, tools, ...parts);
	}
	return { node, update };
}
