// A checkbox for each layer, and the switches that choose and order the rows.

import { toggleLayer } from "../actions";
import type { App, Part } from "../app";
import { beginDrawing, el, watcher } from "../dom";
import { strokeArrow, styleOf } from "../draw/arrows";
import { themeName } from "../draw/theme";
import { compact, counted, printable } from "../format";
import { checkbox, wholeText } from "../panel/tab";

export function layerBar(app: App): Part {
	const layers = app.trace.layers.map(({ name, count, total }) => {
		const title = `${counted(count, "arrow")} in ${wholeText(app)}`;
		const { input, node } = checkbox(printable(name), () => toggleLayer(app, name), title);
		const sample = el("canvas", { "aria-hidden": "true", width: 0, height: 0 });
		input.disabled = total === 0;
		input.ariaLabel = name;
		input.after(sample);
		node.classList.add("layer");
		node.append(el("span", { class: "note" }, compact(count)));
		return { name, input, node, sample };
	});
	const linked = checkbox("Only linked rows", (onlyLinked) => app.set({ onlyLinked, top: null }), "Only rows with an arrow in view (L)");
	const reorder = checkbox("Shorten arrows", (on) => app.set({ reorder: on, top: null }), "Reorder the rows so that arrows are short (O)");
	const path = checkbox("Path on top", (pathFirst) => app.set({ pathFirst, top: null }), "Gather the critical path's threads above the others (C)");
	const node = el(
		"div",
		{ class: "layers", role: "group", "aria-label": "Layers" },
		el("span", { class: "caption" }, "Layers"),
		...layers.map((layer) => layer.node),
		el("span", { class: "switches" }, path.node, linked.node, reorder.node),
	);
	const [changed, themeChanged] = [watcher(), watcher()];

	function update(): void {
		const { state } = app;
		if (themeChanged(themeName())) {
			for (const { name, sample } of layers) {
				const pen = beginDrawing(sample, 20, 10);
				const style = styleOf(app, name);
				pen.strokeStyle = pen.fillStyle = style.colour;
				pen.lineWidth = 1.5;
				pen.setLineDash(style.dashes);
				strokeArrow(pen, { x1: 0, y1: 5, x2: 20, y2: 5 }, 6);
			}
		}
		if (!changed(state)) return;
		for (const { name, input } of layers) input.checked = state.layers.includes(name);
		linked.input.checked = state.onlyLinked;
		reorder.input.checked = state.reorder;
		path.input.checked = state.pathFirst && state.path !== null;
		path.input.disabled = state.path === null;
	}
	return { node, update };
}
