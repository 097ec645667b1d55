// The panel's tables, diagram and downloads.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { CHAIN } from "./chain.js";
import { ROOT, recorded, rowsOf, seconds, serve, visit, wakeline } from "./harness.js";

async function sortAndJump(viewer, heading) {
	await viewer.page.locator(".tab-body th").getByText(heading, { exact: true }).first().click();
	await viewer.page.locator(".tab-body tbody tr").first().click();
	await viewer.settle();
}

function longest(rows, column) {
	return rows.reduce((best, row) => (row[column] > best[column] ? row : best));
}

export function tables() {
	it("sorts tasks and latency, and jumps to a row's moment", async () => {
		await visit(await serve(CHAIN), async (viewer) => {
			for (const [tab, command, state] of [["Tasks", ["tasks", "--summary-only"], "running"], ["Latency", ["latency"], "runnable"]]) {
				const rows = rowsOf(...command, CHAIN);
				const { comm, tid, max_at_ns: time } = longest(rows, "max_ns");
				await viewer.click("tab", tab);
				assert.equal((await viewer.table()).length, rows.length);
				await sortAndJump(viewer, "Max");
				assert.equal(await viewer.text(".details h2"), `${comm} (${tid})`);
				assert.match(await viewer.text(".details"), new RegExp(`${state} for.*Start\\n\\S+ s ${seconds(time)}`, "s"));
			}
		});
	});

	it("keeps a table's order through a reload, and gives the earlier one Back", async () => {
		await visit(`${await serve(CHAIN)}#tab=statistics`, async (viewer, page) => {
			const first = await viewer.table();
			await viewer.click("button", "TID");
			const sorted = await viewer.table();
			assert.deepEqual(sorted.map(([, tid]) => Number(tid)), rowsOf("latency", CHAIN).map(({ tid }) => tid).sort((a, b) => b - a));
			assert.equal(await viewer.text(":focus"), "TID");
			for (const [how, expected] of [["reload", sorted], ["goBack", first]]) {
				await page[how]();
				await viewer.settle();
				assert.deepEqual(await viewer.table(), expected);
			}
		});
	});

	it("jumps to the slowest span, and lights its path", async () => {
		const args = ["--rules", join(ROOT, "examples/rules/pool.rules"), recorded("rules/pool-markers.dat")];
		const slowest = longest(rowsOf("spans", ...args), "duration_ns");
		await visit(await serve(...args), async (viewer) => {
			await viewer.click("tab", "Spans");
			await sortAndJump(viewer, "Took");
			const [, start, end] = await viewer.field("path");
			assert.equal(end - start, slowest.duration_ns);
			assert.ok((await viewer.names("lit")).includes("pool-store"));
		});
	});

	it("shows the selection as a diagram, and downloads what graph writes", async () => {
		await visit(`${await serve(CHAIN)}#range=100000000:200000000&layers=wakeup&tab=sequence`, async (viewer, page) => {
			assert.ok((await page.locator(".diagram img").evaluate((image) => image.decode().then(() => image.naturalHeight))) > 100);
			for (const label of ["SVG", "dot", "CSV"]) {
				const [saved] = await Promise.all([page.waitForEvent("download"), viewer.click("button", `Download ${label}`)]);
				const format = label.toLowerCase();
				assert.equal(saved.suggestedFilename(), `wakeline-graph.${format}`);
				assert.equal(readFileSync(await saved.path(), "utf8"), wakeline("graph", "--layer", "wakeup", "--time-limit", "+0.1:+0.2", "--format", format, CHAIN));
			}
		});
	});
}
