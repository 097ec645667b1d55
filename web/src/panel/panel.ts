// The panel below the timeline: tabs on the left, details on the right.

import type { App, Part } from "../app";
import { button, drag, el, fill } from "../dom";
import { clamp } from "../format";
import { details } from "./details";
import { flameTab } from "./flame";
import { queuesTab } from "./queues";
import { reportTab } from "./reports";
import { scatterTab } from "./scatter";
import { sequenceTab } from "./sequence";
import { whatIfTab } from "./what-if";
import { whyTab } from "./why";

const LONGEST_DELAYS = 200;
const KEY_STEP = 60;

function splitter(panel: HTMLElement): HTMLElement {
	const node = el("div", { class: "splitter", role: "separator", tabindex: 0, "aria-label": "Height of the panel" });
	const resize = (height: number) => (panel.style.height = `${clamp(height, 32, innerHeight - 240)}px`);
	node.addEventListener("pointerdown", (down) => {
		const height = panel.offsetHeight;
		drag(down, ({ clientY }) => resize(height + down.clientY - clientY));
	});
	node.addEventListener("keydown", (event) => {
		if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
		resize(panel.offsetHeight + (event.key === "ArrowUp" ? KEY_STEP : -KEY_STEP));
		event.preventDefault();
	});
	return node;
}

export function panel(app: App): Part {
	const tabs = Object.entries({
		Why: whyTab(app),
		Flame: flameTab(app),
		Scatter: scatterTab(app),
		Queues: queuesTab(app),
		"What if": whatIfTab(app),
		Statistics: reportTab(app, "latency", { "By thread": { top: 0, sort: "running" }, "By process": { top: 0, by: "process", sort: "running" }, "By CPU": { by: "cpu" } }),
		Tasks: reportTab(app, "tasks", { Summary: { "summary-only": true } }),
		Latency: reportTab(app, "latency", { "By thread": { top: 0, sort: "max" }, "Longest delays": { worst: LONGEST_DELAYS } }),
		Spans: reportTab(app, "spans", { "Every span": { list: true }, "By name": { summary: true, top: 0 } }),
		Sequence: sequenceTab(app),
	}).map(([label, part]) => {
		const name = label.toLowerCase().replace(" ", "-");
		return { name, part, handle: button(label, () => app.set({ tab: name }), { role: "tab", id: `tab-${name}` }) };
	});
	const side = details(app);
	const body = el("div", { class: "tab-body", role: "tabpanel" });
	const list = el("div", { class: "tabs", role: "tablist" }, ...tabs.map(({ handle }) => handle));
	const node = el("section", { class: "panel" }, el("div", { class: "tabbed" }, list, body), side.node);
	node.prepend(splitter(node));

	function update(): void {
		const shown = tabs.find(({ name }) => name === app.state.tab) ?? tabs[0];
		if (body.firstChild !== shown.part.node) {
			for (const tab of tabs) tab.handle.ariaSelected = String(tab === shown);
			body.setAttribute("aria-labelledby", shown.handle.id);
			fill(body, shown.part.node);
		}
		shown.part.update();
		side.update();
	}
	return { node, update };
}
