// Moving through time, the URL, and replies that come late.

import assert from "node:assert/strict";
import { it } from "node:test";
import { CHAIN, MARKS } from "./chain.js";
import { assertNear, seconds, serve, visit } from "./harness.js";

export function navigation() {
	it("zooms and pans by wheel, keys, drag and overview", async () => {
		await visit(await serve(CHAIN), async (viewer, page) => {
			await viewer.press("0");
			const [, whole] = await viewer.field("view");
			await viewer.enter("g", "+0.1:+200ms");
			assert.deepEqual(await viewer.field("view"), [100e6, 200e6]);

			await page.mouse.move(...(await viewer.point("chain-A", 0.25)));
			await page.keyboard.down("Control");
			await page.mouse.wheel(0, -100);
			await page.keyboard.up("Control");
			await page.waitForURL((url) => !url.hash.includes("view=100000000:"));
			const [from, to] = await viewer.field("view");
			assert.ok(to - from < 90e6);
			assertNear(from + (to - from) / 4, 125e6, 0.2e6);

			for (const [key, measure, sign] of [["w", (a, b) => b - a, -1], ["s", (a, b) => b - a, 1], ["d", (a) => a, 1], ["a", (a) => a, -1]]) {
				// On a busy machine a key may stay down until the view is at its limit.
				await viewer.enter("g", "+0.1:+0.2");
				await viewer.press(key);
				assert.equal(Math.sign(measure(...(await viewer.field("view"))) - measure(100e6, 200e6)), sign, key);
			}

			await viewer.enter("g", "+0.1:+0.2");
			await page.keyboard.down("Shift");
			await viewer.drag(await viewer.point("chain-A", 0.6), await viewer.point("chain-A", 0.4));
			await page.keyboard.up("Shift");
			assertNear((await viewer.field("view"))[0], 120e6, 0.2e6);

			const box = await page.locator(".overview canvas").boundingBox();
			await viewer.drag([box.x + 0.7 * box.width, box.y + 20], [box.x + 0.9 * box.width, box.y + 20]);
			(await viewer.field("view")).forEach((time, i) => assertNear(time / whole, [0.7, 0.9][i], 0.005));

			await viewer.enter("g", "+0.001min:+0.00005h");
			assert.deepEqual(await viewer.field("view"), [60e6, 180e6]);

			await viewer.enter("g", "soon");
			assert.match(await page.getByLabel("Go to time").evaluate((input) => input.validationMessage), /Give seconds/);
			await viewer.press("Escape", "?");
			assert.match(await viewer.text("dialog"), /Follow the waker/);
		});
	});

	it("restores the view from the URL, and survives a damaged one", async () => {
		const url = await serve(CHAIN);
		const look = async (viewer) => [await viewer.text("#view-length"), await viewer.names(), await viewer.text(".panel"), await viewer.text("#arrow-count")];
		const [address, expected] = await visit(url, async (viewer, page) => {
			await viewer.enter("g", `${seconds(MARKS.request)}:${seconds(MARKS.response)}`);
			await page.mouse.click(...(await viewer.point("chain-A", 0.5)));
			await viewer.settle();
			await viewer.press("1", "l", "o");
			return [page.url(), await look(viewer)];
		});
		assert.deepEqual(await visit(address, look), expected);
		await visit(`${url}#view=9:3&at=99999:1&path=x&layers=nope&range=1&tab=%3Cb%3E&top=999999`, async (viewer) => {
			assert.match(await viewer.text(".finding:first-of-type h2"), /^1\. chain-C \(1012\) slept on a timer/);
		});
	});

	it("redraws from the data at hand while the server is slow, and ends on the last request", async () => {
		await visit(await serve(CHAIN), async (viewer, page) => {
			let release;
			const gate = new Promise((resolve) => (release = resolve));
			await page.route(/api\/(bars|report)/, (route) => gate.then(() => route.continue()));
			await page.keyboard.press("g");
			await page.keyboard.insertText(`${seconds(MARKS.spin + 1e6)}:${seconds(MARKS.sleep - 1e6)}`);
			await page.keyboard.press("Enter");
			await page.locator("#view-length").getByText("28.0 ms").waitFor();
			assert.equal(await viewer.barCoverage("chain-C", "running"), 1);

			for (const name of ["chain-B", "chain-A"]) {
				await page.mouse.click(...(await viewer.point(name, 0.5)));
				await page.getByText(`Critical path of ${name}`).waitFor();
			}
			release();
			await viewer.settle();
			assert.match(await viewer.text(".verdict"), /^chain-A/);
		});
	});
}
