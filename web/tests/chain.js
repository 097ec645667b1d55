// What the tests know of the chain recording, and checks that a served and a saved page share.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { assertNear, recorded, rowsOf, wakeline } from "./harness.js";

export const CHAIN = recorded("perf/chain-full.data");

/** The times that the workload printed in its second round, in nanoseconds, by name. */
export const MARKS = Object.fromEntries(
	readFileSync(recorded("perf/chain-full.truth"), "utf8")
		.split("\n")
		.map((line) => line.split("\t"))
		.filter(([kind, , , , round]) => kind === "mark" && round === "1")
		.map(([, time, , name]) => [name, Number(time)]),
);

/** The Why tab must give the verdict and the table of `why` with these arguments. */
export async function assertSameAsWhy(viewer, ...args) {
	const verdict = wakeline("why", ...args).split("\n\n")[0].replace(/\s+/g, " ");
	const opening = await viewer.page.locator(".verdict").evaluate((first) => {
		const lines = [];
		for (let node = first; node?.tagName === "P"; node = node.nextElementSibling) lines.push(node.innerText);
		return lines.join(" ");
	});
	assert.equal(opening, verdict);
	const expected = rowsOf("why", ...args);
	const table = await viewer.table();
	assert.ok(table.length > 1);
	table.forEach(([share, , thread, state], place) => {
		const row = expected[place];
		assertNear(parseFloat(share), row.share_pct, 0.051);
		assert.ok(thread.startsWith(`${row.comm} (`) && thread.endsWith(`${row.tid})`), thread);
		assert.equal(state, row.state);
	});
	return expected;
}

/** The names must show as they are, and make no element. */
export async function assertOddNamesStayText(viewer) {
	await viewer.enter("/", "1045");
	const names = new Set(await viewer.names());
	await viewer.press("End");
	for (const name of await viewer.names()) names.add(name);
	for (const name of ["<script>", "a&b</td>", 'say "hi" it\'s', " edge spaces ", "=1+2", "日本語スレ", "new\\nline", "\\x1b[31mred", "(no name)"]) {
		assert.ok(names.has(name), `${name} is not among ${[...names]}`);
	}
	await viewer.enter("/", "<script>");
	assert.deepEqual(await viewer.names(), ["<script>"]);
	await viewer.page.mouse.move(...(await viewer.point("<script>", 0.5)));
	await viewer.settle();
	assert.match(await viewer.text(".tooltip"), /^<script> \(1053\)/);
	assert.equal(await viewer.page.locator("main script").count(), 0);
}
