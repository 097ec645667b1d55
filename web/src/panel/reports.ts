// The tabs that show a command's tables, for the range or else the whole trace.

import type { App, Part } from "../app";
import { Feed } from "../data/feed";
import { button, el, fill, watcher } from "../dom";
import type { Report, ReportName, ReportQuery, TableOrder } from "../protocol";
import { NO_SPANS, download, needsServer, placeholder, reportNodes, stretchText, wholeText } from "./tab";
import type { Sorter } from "./table";

/** A command's options, by the name of the button that chooses them. */
type Variants = Record<string, Record<string, string | number | boolean>>;

export function reportTab(app: App, name: ReportName, variants: Variants): Part {
	const feed = new Feed<Report>(app);
	const [changed, choiceChanged] = [watcher(), watcher()];
	const labels = Object.keys(variants);
	let order: TableOrder | null = null;
	const choices = labels.map((label) => button(label, () => app.set({ variant: label })));
	const scope = el("span", { class: "note scope" });
	const saving = el("span");
	const body = el("div");
	const node = el("div", {}, el("div", { class: "tools" }, ...(labels.length > 1 ? choices : []), scope, saving), body);

	function sorterOf(table: number): Sorter {
		return {
			order: order?.table === table ? order : null,
			ask(wanted) {
				order = { ...wanted, table };
				app.redraw();
			},
		};
	}

	function update(): void {
		const { range } = app.state;
		if (app.isSelecting) return;
		if (!app.trace.reports.includes(name)) {
			const lack = el("p", { class: "note" }, name === "spans"
				? NO_SPANS
				: "This table needs the trace's events, which a saved graph lacks and a pipe gives only once. View the trace's own file.");
			if (changed()) fill(node, app.hasServer ? lack : needsServer(app, "This table needs"));
			return;
		}
		const chosen = labels.find((label) => label === app.state.variant) ?? labels[0];
		if (choiceChanged(chosen)) order = null;
		const query: ReportQuery = { name, ...variants[chosen], ...range };
		const sorted = { ...query, ...order };
		feed.want(sorted, null, (signal) => app.source.ask("report", sorted, signal));
		if (!changed(chosen, range, feed.value, feed.error)) return;
		choices.forEach((choice, place) => (choice.ariaPressed = String(labels[place] === chosen)));
		fill(scope, `Over ${range ? stretchText(range) : wholeText(app)}. A row leads to its moment.`);
		fill(saving, download(app, "CSV", { ...query, format: "csv" }));
		fill(body, ...(feed.value ? reportNodes(app, feed.value, (line) => el("p", {}, line), sorterOf) : [placeholder(feed)]));
	}
	return { node, update };
}
