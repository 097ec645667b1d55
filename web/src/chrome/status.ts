// The line under the rows: the legend, and what the page has to say.

import type { App, Part } from "../app";
import { link } from "../data/link";
import { el, fill, watcher } from "../dom";
import { counted, printable } from "../format";
import { swatch } from "../panel/table";

const THREAD_LEGEND = {
	running: "running",
	runnable: "waiting for a CPU",
	sleeping: "sleeping",
	uninterruptible: "uninterruptible",
	unknown: "unknown or lost",
	delay: "long delay",
};
const PATH_LEGEND = {
	explained: "time explained",
	running: "running",
	runnable: "waiting for a CPU",
	...Object.fromEntries(["timer", "disk", "network", "interrupt", "interrupted", "queued", "suspended", "blocked", "unknown"].map((state) => [state, state])),
};

export function status(app: App): Part {
	const legend = el("span", { class: "legend" });
	const message = el("span", { class: "message", role: "status" });
	const arrows = el("span", { class: "note", id: "arrow-count" });
	const [legendChanged, changed] = [watcher(), watcher()];
	// What failed for want of the link is past.
	link.listeners.push((trouble) => trouble ?? app.say(""));

	function update(): void {
		const { scene } = app;
		const hasPath = scene.path.value !== null;
		if (legendChanged(hasPath)) {
			fill(legend, ...Object.entries(hasPath ? PATH_LEGEND : THREAD_LEGEND).map(([state, words]) => el("span", {}, swatch(state), words)));
		}
		const text = app.message || (scene.error ?? "");
		const { value, isCurrent } = scene.arrows;
		if (!changed(text, value, isCurrent)) return;
		const layers = (isCurrent && value?.layers) || [];
		const [total, omitted] = (["total", "omitted"] as const).map((key) => layers.reduce((sum, layer) => sum + layer[key], 0));
		fill(message, printable(text));
		message.title = text;
		fill(arrows, layers.length > 0 && `${counted(total, "arrow")} in view`, omitted > 0 && `; zoom in for ${omitted.toLocaleString("en")} of them`);
	}
	return { node: el("div", { class: "status" }, legend, message, arrows), update };
}

/** Says what is wrong with the link to the server, while something is. */
export function linkAlert(): HTMLElement {
	const node = el("p", { class: "link-alert", role: "alert", hidden: true });
	link.listeners.push((trouble) => {
		fill(node, trouble);
		node.hidden = !trouble;
	});
	return node;
}

export function filters({ trace, hasServer }: App): HTMLElement | null {
	const words = hasServer ? "Narrowed by " : "This page holds only a part of the trace: ";
	return trace.filters ? el("p", { class: "filters" }, words, el("code", {}, printable(trace.filters))) : null;
}

/** The warnings that the command would print. */
export function notes(app: App): HTMLElement | null {
	const all = app.trace.notes.map(printable);
	if (all.length === 0) return null;
	if (all.length === 1) return el("p", { class: "notes" }, all[0]);
	return el("details", { class: "notes" }, el("summary", {}, all[0], ` (and ${all.length - 1} more)`), ...all.slice(1).map((note) => el("p", {}, note)));
}
