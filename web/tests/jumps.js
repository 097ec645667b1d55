// Where the rows of tables, and arrows, lead.

import assert from "node:assert/strict";
import { join } from "node:path";
import { it } from "node:test";
import { CHAIN } from "./chain.js";
import { ROOT, assertNear, recorded, rowsOf, seconds, serve, visit, wakeline } from "./harness.js";

const DISK = ["--rules", join(ROOT, "examples/rules/block.rules"), recorded("perf/disk-full.data")];
const CURSOR = ".line[aria-selected=true] .name";

async function clickRow(viewer, text) {
	await viewer.page.locator(".tab-body tbody tr", { hasText: text }).first().click();
	await viewer.settle();
}

export function jumps() {
	it("unfolds the row of a thread that has no moment to go to, whatever hides it", async () => {
		await visit(`${await serve(CHAIN)}#tab=statistics&search=chain&linked=1&layers=wakeup`, async (viewer) => {
			await clickRow(viewer, "kcompactd0");
			assert.equal(await viewer.text(CURSOR), "kcompactd0");
		});
	});

	it("leads from a CPU's or a process's row to the thread that had its longest delay", async () => {
		const delays = rowsOf("latency", "--worst", "200", CHAIN);
		await visit(`${await serve(CHAIN)}#tab=statistics`, async (viewer, page) => {
			for (const [table, row, isOwn] of [["By process", "lab-main", ({ pid }) => pid === 1009], ["By CPU", "146.3 ms", ({ cpu }) => cpu === 1]]) {
				const { comm, tid, ready_ns: time } = delays.find(isOwn);
				await viewer.click("button", table);
				await clickRow(viewer, row);
				assert.equal(await viewer.text(".details h2"), `${comm} (${tid})`);
				assert.match(await viewer.text(".details"), new RegExp(`runnable for.*${seconds(time)}`, "s"));
			}
			await page.reload();
			await viewer.settle();
			assert.equal(await viewer.text(".tab-body [aria-pressed=true]"), "By CPU");
		});
	});

	it("explains a span that ends on a device as why --span does, from either table", async () => {
		const [, tid, limit] = /--thread (\d+) --time-limit (\S+)/.exec(wakeline("why", "--span", "disk-request", ...DISK));
		const verdict = wakeline("why", "--thread", tid, "--time-limit", limit, ...DISK).split("\n\n")[0].replace(/\s+/g, " ");
		for (const table of ["Every span", "By name"]) {
			await visit(`${await serve(...DISK)}#tab=spans`, async (viewer) => {
				await viewer.click("button", table);
				await clickRow(viewer, "829.5 us");
				assert.ok((await viewer.names("lit")).includes("disk-writer-0"));
				await viewer.click("tab", "Why");
				assert.equal(await viewer.text(".verdict"), verdict);
			});
		}
	});

	it("explains a span from its arrow in the disk's row", async () => {
		const [span] = rowsOf("spans", ...DISK);
		await visit(await serve(...DISK), async (viewer, page) => {
			await viewer.enter("g", `${seconds(span.end_ns - 1e6)}:${seconds(span.end_ns + 1e6)}`);
			await page.mouse.click(...(await viewer.point((await viewer.names("object"))[0], 0.5)));
			await viewer.settle();
			const [, start, end] = await viewer.field("path");
			assert.deepEqual([await viewer.text(".details h2"), end - start], [`${span.comm} (${span.tid})`, span.duration_ns]);
		});
	});

	it("leads from a finding about a device to the longest wait for it", async () => {
		const args = ["--time-limit", "+0.0685:+0.0735", "--limit-to-tasks", "disk-writer-0", DISK.at(-1)];
		const { longest_ns: longest } = rowsOf("why", ...args).find(({ cause }) => cause === "disk");
		await visit(await serve(...args), async (viewer, page) => {
			await page.locator(".finding h2", { hasText: "the disk 254:0" }).click();
			await viewer.settle();
			const [, start, end] = await viewer.field("path");
			assertNear(end - start, longest, longest / 10);
			assert.ok((await viewer.names("lit")).includes("disk-writer-0"));
		});
	});
}
