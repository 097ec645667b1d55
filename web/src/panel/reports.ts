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
	const [changed, queryChanged, orderChanged] = [watcher(), watcher(), watcher()];
	const labels = Object.keys(variants);
	/** Only the server can sort a cut table. The others are not worth another pass over the trace. */
	let askedOrder: TableOrder | null = null;
	const choices = labels.map((label) => button(label, () => app.set({ variant: label })));
	const scope = el("span", { class: "note scope" });
	const saving = el("span");
	const body = el("div");
	const node = el("div", {}, el("div", { class: "tools" }, ...(labels.length > 1 ? choices : []), scope, saving), body);

	function sorter(of: string, table: number, order: TableOrder | null): Sorter {
		return {
			order: order?.table === table ? order : null,
			choose(wanted) {
				const by = { ...wanted, table };
				// The table has sorted itself, and drawing it anew would take the focus from its heading.
				orderChanged(by);
				app.set({ order: { of, by } });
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
		const of = `${app.state.tab}.${labels.indexOf(chosen)}`;
		const order = app.state.order?.of === of ? app.state.order.by : null;
		const query: ReportQuery = { name, ...variants[chosen], ...range };
		const isCut = feed.value?.parts.some((part) => "table" in part && part.table.cut);
		if (queryChanged(JSON.stringify(query)) || isCut || !order) askedOrder = order;
		const sorted = { ...query, ...askedOrder };
		feed.want(sorted, null, (signal) => app.source.ask("report", sorted, signal));
		const isReordered = orderChanged(order);
		if (!changed(chosen, range, feed.value, feed.error) && !isReordered) return;
		choices.forEach((choice, place) => (choice.ariaPressed = String(labels[place] === chosen)));
		fill(scope, `Over ${range ? stretchText(range) : wholeText(app)}. A row leads to its moment.`);
		fill(saving, download(app, "CSV", { ...query, format: "csv" }));
		fill(body, ...(feed.value ? reportNodes(app, feed.value, (line) => el("p", {}, line), (table) => sorter(of, table, order)) : [placeholder(feed)]));
	}
	return { node, update };
}
