// Back, Forward and reloading.

import assert from "node:assert/strict";
import { it } from "node:test";
import { CHAIN, MARKS } from "./chain.js";
import { crowd } from "./crowd.js";
import { recorded, seconds, serve, visit } from "./harness.js";

async function go(viewer, how) {
	await viewer.page[how]();
	await viewer.settle();
}

/** The names of the lines on screen, each with its distance from the top. */
function onScreen(page) {
	return page.locator(".rows").evaluate((rows) => {
		const { top, bottom } = rows.getBoundingClientRect();
		const lines = [...rows.querySelectorAll(".line")].map((line) => [line.textContent, line.getBoundingClientRect()]);
		return lines.filter(([, box]) => box.bottom > top && box.top < bottom).map(([text, box]) => [text, box.top - top]);
	});
}

export function history() {
	it("goes back one step for each thing done, and forward again", async () => {
		await visit(await serve(CHAIN), async (viewer, page) => {
			const look = async () => [await viewer.text("#view-length"), await viewer.names(), await viewer.text(".panel")];
			const looks = [await look()];
			for (const step of [
				() => viewer.enter("g", `${seconds(MARKS.request)}:${seconds(MARKS.response)}`),
				// The selection and its path come apart, the second after a slow reply.
				async () => {
					await page.route(/api\/interval/, (route) => page.waitForFunction(() => window.location.hash.includes("at=")).then(() => route.continue()));
					await page.mouse.click(...(await viewer.point("chain-A", 0.5)));
				},
				() => viewer.press("/", ..."chain"),
			]) {
				await step();
				await viewer.settle();
				looks.push(await look());
			}
			for (const expected of looks.slice(0, -1).reverse()) {
				await go(viewer, "goBack");
				assert.deepEqual(await look(), expected);
			}
			await go(viewer, "goForward");
			await go(viewer, "goForward");
			assert.deepEqual(await look(), looks[2]);
			await viewer.press("Escape", "b");
			await go(viewer, "goBack");
			assert.equal(await viewer.text(".line[aria-selected=true] .name"), "chain-A");
		});
	});

	for (const [late, trace, fragment] of [
		["counters", () => recorded("perf/arm64-chain-switch-counters.data"), "toggled=q0"],
		["shortened arrows", () => crowd(200, 4), "layers=wakeup&reorder=1"],
	]) {
		it(`reloads to the same rows and theme, though ${late} come late`, async () => {
			await visit(`${await serve(trace())}#${fragment}`, async (viewer, page) => {
				await page.setViewportSize({ width: 1400, height: 500 });
				await page.locator(".rows").evaluate((rows) => (rows.scrollTop = 0.6 * (rows.scrollHeight - rows.clientHeight)));
				await page.waitForURL(/top=/);
				await viewer.press("t");
				const before = await onScreen(page);
				await go(viewer, "reload");
				assert.deepEqual(await onScreen(page), before);
				assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
			});
		});
	}

	it("stays where it was scrolled to when a pan shortens other arrows", async () => {
		await visit(`${await serve(crowd(200, 4))}#layers=wakeup&reorder=1&view=0:600000`, async (viewer, page) => {
			await page.locator(".rows").evaluate((rows) => (rows.scrollTop = 220));
			await page.waitForURL(/top=/);
			const before = await viewer.names();
			await viewer.enter("g", "+1ms:+1.6ms");
			assert.notDeepEqual(await viewer.names(), before);
			assert.equal(await page.locator(".rows").evaluate((rows) => rows.scrollTop), 220);
		});
	});

	it("cuts a stretch off at the trace's end, in the box and in the address", async () => {
		await visit(`${await serve(CHAIN)}#view=250000000:900000000000`, async (viewer) => {
			await viewer.press("1");
			const [start, end] = await viewer.field("view");
			assert.equal(start, 250e6);
			await viewer.enter("g", "+0.3:+500");
			assert.deepEqual(await viewer.field("view"), [300e6, end]);
		});
	});
}
