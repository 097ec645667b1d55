// The page behind a port forward that fails.

import assert from "node:assert/strict";
import { it } from "node:test";
import { CHAIN, MARKS } from "./chain.js";
import { Forward } from "./forward.js";
import { assertNear, recorded, seconds, serve, visit } from "./harness.js";

/** The browser itself logs each request that fails. */
const FAILED_REQUEST = /^Failed to load resource/;

async function throughForward(fragment, check, trace = CHAIN) {
	const forward = new Forward();
	const url = await forward.open(await serve(trace));
	try {
		await visit(url + fragment, (viewer, page) => check(viewer, page, forward), FAILED_REQUEST);
	} finally {
		await forward.close();
	}
}

function waitForText(page, selector, hasText) {
	return page.locator(selector, { hasText }).first().waitFor();
}

async function restore(viewer, forward) {
	forward.restore();
	await viewer.page.locator(".link-alert").waitFor({ state: "hidden" });
	await viewer.page.waitForFunction(() => !document.querySelector(".error") && !document.querySelector(".message").textContent);
	await viewer.settle();
}

async function clickOn(viewer, name, share) {
	await viewer.page.mouse.click(...(await viewer.point(name, share)));
}

export function link() {
	it("shows unloaded time as such while the link is cut, and loads it afterwards", async () => {
		await throughForward("#view=100000000:150000000&layers=wakeup", async (viewer, page, forward) => {
			assert.equal(await viewer.barCoverage("CPU 0", "unloaded"), 0);
			assert.match(await viewer.text("#arrow-count"), /^\d+ arrows in view/);
			forward.cut();
			await viewer.press("0");
			assert.match(await viewer.text(".link-alert"), /does not answer/);
			// It had 50 ms of about 400, and a margin.
			for (const name of ["CPU 0", "chain-A"]) assertNear(await viewer.barCoverage(name, "unloaded"), 0.83, 0.05);
			assert.equal(await viewer.text("#arrow-count"), "");
			await viewer.click("tab", "Statistics");
			assert.match(await viewer.text(".tab-body .error"), /no link/);

			await restore(viewer, forward);
			assert.equal(await viewer.barCoverage("CPU 0", "unloaded"), 0);
			assert.match(await viewer.text("#arrow-count"), /^\d+ arrows in view/);
			assert.ok((await viewer.table()).length > 10);
		});
	});

	it("does not draw a lock as free where its row is not loaded", async () => {
		await throughForward("#view=1000000000:1100000000", async (viewer, page, forward) => {
			const unloaded = () => viewer.coverage(page.locator(".queue .waiters").first(), "unloaded");
			assert.equal(await unloaded(), 0);
			forward.delay(/api\/queue/);
			await page.keyboard.press("0");
			await waitForText(page, ".queue .scope", "loading…");
			assert.ok((await unloaded()) > 0.8);
			await restore(viewer, forward);
			assert.equal(await unloaded(), 0);
		}, recorded("plants/mixer.data"));
	});

	it("does not pass merged bars off as detail", async () => {
		await throughForward("#tab=tasks", async (viewer, page, forward) => {
			forward.cut();
			await viewer.enter("g", `${seconds(MARKS.spin - 2e6)}:${seconds(MARKS.spin + 2e6)}`);
			// It passes the request on within a pixel of the whole trace, while perf sleeps throughout.
			assert.equal(await viewer.barCoverage("chain-B", "unloaded"), 1);
			assert.equal(await viewer.barCoverage("perf", "unloaded"), 0);
		});
	});

	it("says that a path failed, on any tab, and lights it once it can", async () => {
		await throughForward("#tab=sequence", async (viewer, page, forward) => {
			forward.drop(/api\/path/);
			await page.getByText("chain-A", { exact: true }).dblclick();
			await waitForText(page, ".message", "The path is missing");
			await restore(viewer, forward);
			assert.deepEqual((await viewer.names("lit")).sort(), ["chain-A", "chain-B", "chain-C"]);
		});
	});

	it("drops the last details while the link hangs, and says that it does", async () => {
		await throughForward("#tab=tasks", async (viewer, page, forward) => {
			await clickOn(viewer, "chain-A", 0.5);
			await viewer.settle();
			forward.delay();
			await clickOn(viewer, "noise-0", 0.5);
			await waitForText(page, ".details", /^noise-0 \(\d+\)Working…$/);
			await waitForText(page, ".link-alert", "may hang");
			await restore(viewer, forward);
			assert.match(await viewer.text(".details"), /^noise-0 \(\d+\)\s+\w+ for/);
		});
	});

	it("opens once the link is there", async () => {
		await throughForward("", async (viewer, page, forward) => {
			forward.drop(/api\//);
			await page.reload();
			await waitForText(page, ".link-alert", "does not answer");
			forward.restore();
			await waitForText(page, ".line", "chain-A");
		});
	});

	it("says that the server was started again, in the page and after a reload", async () => {
		await throughForward("", async (viewer, page, forward) => {
			forward.cut();
			forward.retarget(await serve(recorded("perf/preempt-full.data")));
			forward.restore();
			await viewer.click("button", "Zoom in");
			await waitForText(page, ".link-alert", "was started again");
			assert.equal((await page.reload()).status(), 403);
			assert.equal(await viewer.text("h1"), "wakeline shows no trace at this address");
			assert.match(await viewer.text("p"), /earlier start of 'wakeline view'/);
		});
	});
}
