// What a search takes, and where it leads.

import assert from "node:assert/strict";
import { it } from "node:test";
import { recorded, rowsOf, serve, visit } from "./harness.js";
import { writeTrace } from "./made-up.js";

async function assertFinds(traces, cases) {
	await visit(await serve(...traces), async (viewer, page) => {
		for (const [text, names] of Object.entries(cases)) {
			await page.getByLabel("Search").fill(text);
			await viewer.settle();
			assert.deepEqual(await viewer.names(), names, text);
		}
	});
}

export function search() {
	it("finds titles, globs, earlier names, and names that look like either", async () => {
		await assertFinds([recorded("perf/oddnames-full.data")], {
			"lab-main (1045)": ["lab-main"],
			"two words 1047": ["two words"],
			"lab-main (1047)": [],
			"a?b?c": ["a,b,c", "a;b;c"],
			"a[!,]b*": ["a;b;c", "a&b</td>"],
			"a,b,c": ["a,b,c"],
			"a\\,b, *words": ["two words", "a,b,c"],
			"x-123 [001]": ["x-123 [001]"],
			"[z-a](": [],
			"before rename": ["after rename"],
		});
	});

	it("finds a thread by its host, and by its place among those with one TID", async () => {
		const hosts = ["server", "client"].map((name) => recorded(`lttng/two-hosts-${name}`));
		await assertFinds(hosts, { "lab-client/1050": ["tcp-client-0"], "tcp-client-0 (lab-client/1050)": ["tcp-client-0"] });
		const trace = writeTrace("one-tid.txt", ({ fork, switchTo }) => {
			const shell = ["shell", 5, 5];
			switchTo(shell);
			for (const child of [["old", 322, 322], ["a-very-long-nam", 322, 322]]) {
				fork(child);
				switchTo(child, "R");
				switchTo(shell, "X");
			}
		});
		await assertFinds([trace], { "322#1": ["old"], 322: ["old", "a-very-long-nam"], "a-very-long-name-in-full": ["a-very-long-nam"] });
	});

	it("leads to a thread's life, unless the view is within it", async () => {
		const trace = recorded("perf/make-full.data");
		const { life_ns: life } = rowsOf("latency", trace).find(({ comm }) => comm === "ld");
		await visit(await serve(trace), async (viewer) => {
			await viewer.enter("/", "ld (5057)");
			const view = await viewer.field("view");
			assert.ok(view[1] - view[0] > life && view[1] - view[0] < 1.2 * life, view.join());
			assert.ok((await viewer.barCoverage("ld", "running")) > 0.5);
			await viewer.enter("/", "make");
			assert.deepEqual([await viewer.names(), await viewer.field("view")], [["make"], view]);
		});
	});
}
