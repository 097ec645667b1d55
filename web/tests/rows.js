// The tree and its bars.

import assert from "node:assert/strict";
import { it } from "node:test";
import { CHAIN, MARKS, assertOddNamesStayText } from "./chain.js";
import { FIRST_TID, crowd } from "./crowd.js";
import { assertNear, recorded, seconds, serve, visit } from "./harness.js";
import { writeTrace } from "./made-up.js";

export function rows() {
	it("draws the states that the workload recorded, in light and dark", async () => {
		await visit(await serve(CHAIN), async (viewer, page) => {
			assert.deepEqual(await viewer.names("cpu"), ["CPU 0", "CPU 1", "CPU 2", "CPU 3"]);
			await viewer.enter("g", `${seconds(MARKS.spin)}:${seconds(MARKS.awake)}`);
			const spinning = (MARKS.sleep - MARKS.spin) / (MARKS.awake - MARKS.spin);
			const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
			for (const expected of ["rgb(255, 255, 255)", "rgb(20, 24, 31)"]) {
				assert.equal(await background(), expected);
				assertNear(await viewer.barCoverage("chain-C", "running"), spinning, 0.02);
				assertNear(await viewer.barCoverage("chain-C", "sleeping"), 1 - spinning, 0.02);
				await viewer.press("t");
			}
			await page.mouse.move(...(await viewer.point("chain-C", 0.7)));
			await viewer.settle();
			assert.match(await viewer.text(".tooltip"), /chain-C \(1012\)\nsleeping for 50\.\d ms/);
		});
	});

	it("gives the busiest threads colours of their own, whatever their TIDs", async () => {
		const tasks = [["long", 8, 8], ["short", 16, 16]];
		const trace = writeTrace("colours.txt", ({ switchTo, wake }) => {
			for (let turn = 0; turn < 20; turn++) {
				switchTo(tasks[0]);
				wake(tasks[1]);
				switchTo(tasks[1]);
			}
		});
		await visit(await serve(trace), async (viewer) => {
			assertNear(await viewer.barCoverage("CPU 0", "process-0"), 2 / 3, 0.04);
			assertNear(await viewer.barCoverage("CPU 0", "process-1"), 1 / 3, 0.04);
		});
	});

	it("searches, folds and unfolds", async () => {
		await visit(await serve(CHAIN), async (viewer, page) => {
			await page.getByText("CPUs", { exact: true }).click();
			await viewer.settle();
			assert.deepEqual(await viewer.names("cpu"), []);
			assert.ok((await viewer.barCoverage("CPUs", "running")) > 0.2);
			await viewer.press("ArrowRight");
			assert.equal(await viewer.barCoverage("CPUs", "running"), 0);
			assert.equal((await viewer.names("cpu")).length, 4);
			await page.getByText("lab-main", { exact: true }).first().click();
			await viewer.enter("/", "CHAIN-");
			assert.deepEqual(await viewer.names(), ["chain-C", "chain-B", "chain-A"]);
			await viewer.enter("/", "rcu_preempt, 1013");
			assert.deepEqual(await viewer.names(), ["chain-B", "rcu_preempt"]);
			await viewer.enter("/", "nobody");
			assert.ok(await page.getByText("No row passes").isVisible());
		});
	});

	it("keeps odd names as text", async () => {
		await visit(await serve(recorded("perf/oddnames-full.data")), async (viewer, page) => {
			await assertOddNamesStayText(viewer);
			await viewer.press("p");
			assert.match(await viewer.text(".verdict"), /^<script> \(1053\) took/);
			await viewer.click("tab", "Latency");
			assert.ok((await viewer.table()).flat().includes("a&b</td>"));
			assert.equal(await page.locator("main script").count(), 0);
		});
	});

	it("hatches lost stretches, and only those", async () => {
		const hatched = (viewer, page) => viewer.coverage(page.locator(".ruler canvas"), "unknown");
		assert.ok((await visit(await serve(recorded("perf/messaging-lost.data")), hatched)) > 0.01);
		assert.equal(await visit(await serve(CHAIN), hatched), 0);
	});

	it("shows counters of a trace without wakeups", async () => {
		await visit(await serve(recorded("perf/arm64-chain-switch-counters.data")), async (viewer, page) => {
			assert.match(await viewer.text(".tab-body"), /no wakeups/);
			// The guest retires one instruction in four cycles.
			await page.locator(".line.track", { hasText: "ipc" }).first().getByText("up to 0.25").waitFor();
		});
	});

	it("holds only the visible lines of 10,000, and draws the frequency", async () => {
		await visit(await serve(crowd(10_000, 2)), async (viewer, page) => {
			const track = page.locator(".line.track").first();
			const [low, high] = await track.locator("canvas").evaluate((node) => [0.3, 0.8].map((share) =>
				node.getContext("2d").getImageData(share * node.width, 0, 1, node.height).data.filter((value, i) => i % 4 === 3 && value > 0).length));
			assertNear(high / low, 2, 0.3);
			await viewer.click("tab", "Tasks");
			await viewer.click("button", "TID");
			assert.ok((await viewer.table())[0].includes(String(FIRST_TID + 9999)));
			await page.getByText("Mostly asleep").click();
			await viewer.settle();
			await viewer.press("End", "PageUp", "End");
			const tids = await viewer.tids();
			assert.ok(tids.length > 10 && tids.length < 50, `${tids.length} lines`);
			assert.ok(tids.includes(FIRST_TID + 9995), tids.join());
			assert.ok((await viewer.barCoverage(`w${tids[9] - FIRST_TID}`, "running")) > 0);
		});
	});
}
