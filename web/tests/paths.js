// Critical paths, details and wakers.

import assert from "node:assert/strict";
import { it } from "node:test";
import { CHAIN, MARKS, assertSameAsWhy } from "./chain.js";
import { assertNear, recorded, rowsOf, seconds, serve, visit } from "./harness.js";

const ROUND = `${seconds(MARKS.request)}:${seconds(MARKS.response)}`;

export function paths() {
	it("explains a clicked wait as why does, and follows its wakers", async () => {
		const wait = rowsOf("latency", "--intervals", CHAIN).find((row) => row.comm === "chain-A" && row.start_ns < MARKS.sleep && MARKS.sleep < row.end_ns);
		await visit(await serve(CHAIN), async (viewer, page) => {
			await viewer.enter("g", ROUND);
			assert.ok((await viewer.barCoverage("noise-0", "running")) > 0.2);
			await page.mouse.click(...(await viewer.point("chain-A", 0.5)));
			await viewer.settle();
			await assertSameAsWhy(viewer, "--thread", "chain-A", "--time-limit", `${seconds(wait.start_ns)}:${seconds(wait.end_ns)}`, CHAIN);

			assert.deepEqual(await viewer.names("lit"), ["chain-C", "chain-B", "chain-A"]);
			assertNear(await viewer.barCoverage("chain-C", "timer"), (MARKS.awake - MARKS.sleep) / (MARKS.response - MARKS.request), 0.02);
			assert.equal(await viewer.barCoverage("noise-0", "running"), 0);

			assert.match(await viewer.text(".details"), /Woken by\nchain-B \(1013\)/);
			for (const [key, name] of [["b", "chain-B"], ["b", "chain-C"], ["b", "chain-C"], ["n", "chain-B"]]) {
				await viewer.press(key);
				assert.match(await viewer.text(".details h2"), new RegExp(name));
			}
			assert.match(await viewer.text(".details"), /running for.*CPU\nCPU \d/s);
			await viewer.press("Escape", "Escape");
			assert.deepEqual(await viewer.names("lit"), []);
		});
	});

	it("explains a dragged range, and gives its statistics", async () => {
		await visit(await serve(CHAIN), async (viewer) => {
			await viewer.enter("g", ROUND);
			await viewer.drag(await viewer.point("chain-B", 0.8), await viewer.point("chain-B", 0.1));
			const limit = (await viewer.field("range")).map((time) => `+${seconds(time)}`).join(":");
			await assertSameAsWhy(viewer, "--thread", "chain-B", "--time-limit", limit, CHAIN);
			await viewer.click("tab", "Statistics");
			const [, , , running] = (await viewer.table()).find(([, , name]) => name === "chain-C");
			const expected = rowsOf("latency", "--time-limit", limit, CHAIN).find((row) => row.comm === "chain-C");
			assert.equal(running, `${(expected.running_ns / 1e6).toFixed(1)} ms`);
		});
	});

	it("works from the keyboard alone, and shows a stack", async () => {
		const trace = recorded("perf/chain-callchains.data");
		await visit(await serve(trace), async (viewer) => {
			await viewer.enter("/", "chain-");
			await viewer.press("End", "ArrowRight", "ArrowRight");
			assert.match(await viewer.text(".details"), /^chain-A \(\d+\)\s+running/);
			await viewer.press("ArrowLeft", "ArrowLeft");
			assert.match(await viewer.text(".details .state"), /^sleeping/);
			assert.ok((await viewer.page.locator(".stack li").count()) > 3);
			await viewer.press("p");
			await assertSameAsWhy(viewer, "--thread", "chain-A", trace);
		});
	});

	it("goes from a new process to its parent", async () => {
		await visit(await serve(recorded("perf/make-full.data")), async (viewer) => {
			await viewer.enter("/", "5057");
			await viewer.page.mouse.click(...(await viewer.point("ld", 0.9)));
			await viewer.settle();
			await viewer.press("b");
			assert.deepEqual([await viewer.text(".details h2"), await viewer.text(".line[aria-selected=true] .name")], ["collect2 (5056)", "collect2"]);
		});
	});

	it("leads from the first verdict to a path across two hosts", async () => {
		const hosts = ["server", "client"].map((name) => recorded(`lttng/two-hosts-${name}`));
		await visit(await serve(...hosts), async (viewer) => {
			await viewer.click("button", "Follow tcp-client-0 (lab-client/1050)");
			await assertSameAsWhy(viewer, "--thread", "lab-client/1050", ...hosts);
			assert.deepEqual((await viewer.names("group")).slice(0, 2), ["Critical path", "lab-server"]);
			assert.equal((await viewer.names())[0], "tcp-client-0");
			assert.ok((await viewer.barCoverage("tcp-server-0", "running")) > 0.4);
		});
	});
}
