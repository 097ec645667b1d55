// The top of the page: the trace's name, search, go to time, zoom, theme and help.

import { goTo, showRows, toggleTheme } from "../actions";
import type { App, Part } from "../app";
import { button, el } from "../dom";
import { printable } from "../format";
import type { Rows } from "../timeline/rows";

export interface Header extends Part {
	search: HTMLInputElement;
	time: HTMLInputElement;
}

export function header(app: App, rows: Rows, help: HTMLDialogElement): Header {
	const search = el("input", { type: "search", placeholder: "Search names or IDs   /", "aria-label": "Search", spellcheck: "false" });
	const time = el("input", { type: "text", placeholder: "Go to +0.2 or A:B   G", "aria-label": "Go to time", spellcheck: "false" });
	const tool = (label: string, name: string, action: () => void) => button(label, action, { title: name, "aria-label": name, class: "icon" });

	search.addEventListener("input", () => app.set({ search: search.value, top: null }));
	search.addEventListener("keydown", (event) => {
		if (event.key !== "Enter") return;
		event.preventDefault();
		rows.update();
		const found = rows.lines.flatMap(({ row }) => row?.id ?? []);
		if (search.value && found.length > 0) showRows(app, found);
		rows.node.focus();
	});
	time.addEventListener("input", () => time.setCustomValidity(""));
	time.addEventListener("keydown", (event) => {
		if (event.key !== "Enter") return;
		event.preventDefault();
		time.setCustomValidity(goTo(app, time.value));
		if (time.reportValidity()) rows.node.focus();
	});

	const node = el(
		"header",
		{},
		el("h1", {}, "wakeline"),
		el("span", { class: "trace-name" }, printable(app.trace.name)),
		!app.hasServer && el("span", { class: "badge", title: `For every query, run: ${app.source.command}` }, "saved page"),
		el("span", { class: "spacer" }),
		search,
		time,
		tool("−", "Zoom out", () => app.zoom(2, app.width / 2)),
		tool("+", "Zoom in", () => app.zoom(0.5, app.width / 2)),
		tool("↔", "Show the whole trace", () => app.setView(0, Infinity)),
		tool("◐", "Switch between light and dark", () => toggleTheme(app)),
		tool("?", "Help", () => help.showModal()),
	);
	return { node, search, time, update: () => search.value === app.state.search || (search.value = app.state.search) };
}
