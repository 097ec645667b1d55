// The tab with what `why` says: of the path that is lit, or else its findings.

import type { App, Part } from "../app";
import { Feed } from "../data/feed";
import { button, el, fill, watcher } from "../dom";
import type { PathChoice, Report } from "../protocol";
import { findingNodes } from "./findings";
import { download, lackOfPaths, pathQuery, placeholder, reportNodes, stretchText, wholeText } from "./tab";

export function verdictNodes(app: App, report: Report): HTMLElement[] {
	return reportNodes(app, report, (line, isFirst) => el("p", { class: isFirst && "verdict" }, line));
}

export function whyTab(app: App): Part {
	const node = el("div");
	const { findings } = app.answers;
	const verdict = new Feed<Report>(app);
	const changed = watcher();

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

	function findingsView(): (HTMLElement | false | null)[] {
		const saved = app.hasServer ? null : app.trace.thread;
		const restore = saved !== null && button(`Show the path of ${app.title(saved)}`, () => app.set({ path: { thread: saved } }));
		const lack = lackOfPaths(app, "The findings need");
		if (lack && (app.hasServer || findings.error)) return [el("div", { class: "tools" }, restore), lack];
		const scope = el("span", { class: "note scope" }, `What holds threads up, in ${wholeText(app)}`);
		return [
			el("div", { class: "tools" }, scope, restore, download(app, "CSV", { name: "why", format: "csv" })),
			...(findings.value ? findingNodes(app, findings.value) : [placeholder(findings)]),
		];
	}

	function pathView(path: PathChoice): HTMLElement[] {
		const lit = app.scene.path.value;
		const tools = el(
			"div",
			{ class: "tools" },
			button("← Findings", () => app.set({ path: null, pathFirst: false }), { title: "Clears the path" }),
			el("span", { class: "note scope" }, `Critical path of ${app.title(path.thread)}`, lit && `, ${stretchText({ from: lit.start, to: lit.end })}`),
			walkChoice(),
			download(app, "CSV", { ...pathQuery(app, path), format: "csv" }),
		);
		return [tools, ...(verdict.value ? verdictNodes(app, verdict.value) : [placeholder(verdict)])];
	}

	function update(): void {
		const { path } = app.state;
		const lit = app.scene.path.value;
		const feed = path ? verdict : findings;
		const query = path && pathQuery(app, path);
		if (query && app.scene.hasPicture) verdict.want(query, null, (signal) => app.source.ask("report", query, signal));
		if (changed(path, feed.value, feed.error, lit?.start, lit?.end, lit?.walk)) fill(node, ...(path ? pathView(path) : findingsView()));
	}
	return { node, update };
}
