// The keys that walk through a trace, and other keyboards.

import assert from "node:assert/strict";
import { it } from "node:test";
import { CHAIN, MARKS } from "./chain.js";
import { recorded, seconds, serve, visit } from "./harness.js";

const ROUND = `${seconds(MARKS.request)}:${seconds(MARKS.response)}`;

export function keys() {
	it("follows wakers within a range, counts each quick press, and returns only along its own trail", async () => {
		await visit(await serve(CHAIN), async (viewer, page) => {
			await viewer.enter("g", ROUND);
			await viewer.drag(await viewer.point("chain-A", 0.2), await viewer.point("chain-A", 0.98));
			const range = await viewer.field("range");
			await viewer.enter("/", "chain-A");
			await viewer.press("ArrowRight", "ArrowLeft");
			assert.match(await viewer.text(".details"), /^chain-A.*sleeping/s);

			let release;
			const gate = new Promise((resolve) => (release = resolve));
			await page.route(/api\/interval/, (route) => gate.then(() => route.continue()));
			for (const key of "bbnb") await page.keyboard.press(key);
			release();
			await viewer.settle();
			assert.match(await viewer.text(".details h2"), /^chain-C/);
			assert.deepEqual(await viewer.field("range"), range);

			await page.mouse.click(...(await viewer.point("noise-0", 0.5)));
			await viewer.settle();
			await viewer.press("n");
			assert.match(await viewer.text(".details h2"), /^noise-0/);
			assert.match(await viewer.text(".message"), /^Nothing to return to/);
		});
	});

	it("steps into a thread's life, stops at its ends, and crosses an idle CPU", async () => {
		await visit(await serve(recorded("perf/make-full.data")), async (viewer) => {
			await viewer.enter("/", "5057");
			await viewer.enter("g", "+0:+0.01");
			await viewer.press("ArrowLeft");
			assert.equal(await viewer.text(".details h2"), "ld (5057)");
			const first = await viewer.text(".details .state");
			await viewer.press("ArrowLeft");
			assert.equal(await viewer.text(".message"), "This is the first interval of ld (5057).");
			await viewer.press("ArrowRight");
			assert.notEqual(await viewer.text(".details .state"), first);

			await viewer.enter("/", "CPU 1");
			const times = [];
			for (let step = 0; step < 5; step++) {
				await viewer.press("ArrowLeft");
				times.push((await viewer.field("at"))[1]);
			}
			assert.ok(times.every((time, i) => i === 0 || time < times[i - 1]), times.join());
		});
	});

	it("goes by the letters on the keys, on French and Russian keyboards", async () => {
		await visit(`${await serve(CHAIN)}#view=100000000:200000000`, async (viewer, page) => {
			async function press(key, code) {
				await page.evaluate((init) => ["keydown", "keyup"].map((type) => document.body.dispatchEvent(new window.KeyboardEvent(type, init))), { key, code, bubbles: true });
				await viewer.settle();
				const [from, to] = (await viewer.field("view")) ?? [];
				return { from, length: to - from };
			}
			assert.deepEqual(await press("q", "KeyA"), { from: 100e6, length: 100e6 });
			assert.ok((await press("a", "KeyQ")).from < 100e6);
			const { length } = await press("w", "KeyZ");
			assert.ok(length < 90e6);
			assert.ok((await press("ц", "KeyW")).length < length);
			assert.equal((await press("à", "Digit0")).from, 0);
			await press("&", "Digit1");
			assert.ok(await page.locator(".layer input").first().isChecked());
			await press("п", "KeyG");
			assert.equal(await page.locator("input:focus").getAttribute("aria-label"), "Go to time");
		});
	});
}
