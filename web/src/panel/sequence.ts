// The tab with the selection as a sequence diagram.

import { selection } from "../actions";
import type { App, Part } from "../app";
import { Feed } from "../data/feed";
import { el, fill, watcher } from "../dom";
import type { Path, ReportQuery } from "../protocol";
import { checkbox, download, needsServer, placeholder, stretchText } from "./tab";

/** More would make the query too long. */
const MOST_THREADS_NAMED = 400;

/** The options of `graph` for the lit path, and for the edges among all of its threads. */
function aroundPath(app: App, { thread, threads, walk, start, end }: Path): Partial<ReportQuery> {
	const selectorOf = (id: number) => app.rows.get(id)?.selector ?? "";
	// A selection takes every thread that had a TID.
	const tasks = new Set([thread, ...threads.map(({ id }) => id)].map((id) => selectorOf(id).replace(/#\d+$/, "")));
	return {
		from: start,
		to: end,
		layer: [...app.state.layers, "path"].join(","),
		thread: selectorOf(thread),
		walk,
		hops: threads.length + 1,
		"limit-to-tasks": tasks.size > MOST_THREADS_NAMED ? "*" : [...tasks].join(","),
	};
}

export function sequenceTab(app: App): Part {
	const feed = new Feed<Blob>(app);
	const changed = watcher();
	// As an image, the SVG can run no script and load nothing.
	const image = el("img", { alt: "Sequence diagram of the selection" });
	const narrow = checkbox("The lit path", () => app.redraw());
	const scope = el("span", { class: "note scope" });
	const saving = el("span", { class: "tools" });
	const body = el("div", { class: "diagram" });
	const node = el("div", {}, el("div", { class: "tools" }, scope, narrow.node, saving), body);
	narrow.input.checked = true;

	function update(): void {
		if (!app.hasServer) {
			if (changed()) fill(node, needsServer(app, "The sequence diagram needs"));
			return;
		}
		if (app.isSelecting || app.isMoving) return;
		const { layers, path, view } = app.state;
		const lit = app.scene.path.value;
		const followsPath = path !== null && narrow.input.checked;
		narrow.node.hidden = !path;
		if (followsPath ? !lit : layers.length === 0) {
			feed.clear();
			if (!changed(followsPath, app.scene.path.error)) return;
			fill(scope);
			fill(saving);
			return fill(body, followsPath ? placeholder(app.scene.path) : el("p", { class: "note" }, "Tick a layer, or explain a wait, to get a diagram."));
		}
		const { from, to } = selection(app) ?? view;
		const chosen = followsPath && lit ? aroundPath(app, lit) : { from: Math.round(from), to: Math.round(to), layer: layers.join(",") };
		const query: ReportQuery = { ...chosen, name: "graph" };
		feed.want(query, null, (signal) => app.source.file({ ...query, format: "svg" }, signal));
		if (!changed(JSON.stringify(query), feed.value, feed.error)) return;

		fill(scope, followsPath && lit ? `The path of ${app.title(lit.thread)}, ${stretchText({ from: lit.start, to: lit.end })}` : stretchText({ from, to }));
		fill(saving, ...(["svg", "dot", "csv"] as const).map((format) => download(app, format === "dot" ? format : format.toUpperCase(), { ...query, format })));
		if (feed.value) {
			URL.revokeObjectURL(image.src);
			image.src = URL.createObjectURL(new Blob([feed.value], { type: "image/svg+xml" }));
		}
		fill(body, feed.value ? image : placeholder(feed));
	}
	return { node, update };
}
