// The tab that lists the locks, pools, quotas and ports at which threads queued.

import type { App, Part } from "../app";
import { el, fill, watcher } from "../dom";
import type { Column, QueueList } from "../protocol";
import { lackOfPaths, placeholder, wholeText } from "./tab";
import { tableNode } from "./table";

const COLUMNS: Column[] = [
	{ name: "id", heading: null, type: "integer" },
	{ name: "words", heading: "Waited for", type: "text" },
	{ name: "evidence", heading: "Evidence", type: "text" },
	{ name: "blocking_ns", heading: "Waiters' time", type: "duration" },
	{ name: "most_waiters", heading: "Most at once", type: "integer" },
];

export function queuesTab(app: App): Part {
	const { answers } = app;
	const node = el("div");
	const changed = watcher();

	function list({ queues, lacksPorts }: QueueList): HTMLElement {
		const where = app.hasServer ? "" : ` in ${wholeText(app)}`;
		if (queues.length === 0 && !lacksPorts) return el("p", { class: "note" }, `No thread is seen to queue at a lock, a pool, a quota or a port${where}.`);
		const rows = queues.map(({ id, words, isSeen, blocking, mostWaiters }) => [id, words, isSeen ? "seen" : "inferred", blocking, mostWaiters]);
		return tableNode({ name: "queues", columns: COLUMNS, rows, cut: false }, ([id]) => () => answers.toggleQueue(queues[Number(id)]));
	}

	function update(): void {
		if (answers.hasFindings || !app.hasServer) answers.requestQueues();
		const { value, error } = answers.queues;
		if (!changed(value, error)) return;
		const lack = (app.hasServer || error) && lackOfPaths(app, "Rows for locks, pools and ports need");
		const scope = el("span", { class: "note scope" }, "Of all threads, over the whole trace. A click shows or hides its row, under the ruler.",
			!app.hasServer && ` This page has those with waiting in ${wholeText(app)}.`,
			value?.lacksPorts && " Ports are left out: their requests overlap too much.");
		fill(node, ...(lack ? [lack] : [el("div", { class: "tools" }, scope), value ? list(value) : placeholder(answers.queues)]));
	}
	return { node, update };
}
