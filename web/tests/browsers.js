// From the command to the page through the desktop's opener, in Chromium and in Firefox.

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { launch } from "puppeteer-core";
import { CHAIN, MARKS } from "./chain.js";
import { PATIENCE, Viewer, assertNear, browserPath, env, newPage, scratch, seconds, startServer, wakeline } from "./harness.js";

/** Firefox is to ask nothing of any other host. The page's address needs no lookup. */
const OFFLINE = {
	"network.dns.disabled": true,
	"network.trr.mode": 5,
	"network.proxy.type": 0,
	"network.captive-portal-service.enabled": false,
	"network.connectivity-service.enabled": false,
};

/** Runs `check` on what a stand-in for xdg-open was given, and on the printed address. */
async function opening(check) {
	const folder = mkdtempSync(join(scratch, "opener-"));
	const given = join(folder, "given");
	writeFileSync(join(folder, "xdg-open"), '#!/bin/sh\ncd "${0%/*}" && printf %s "$*" >part && mv part given\n', { mode: 0o755 });
	const { child, ended, url } = startServer([CHAIN], { ...env, BROWSER: "any", TMPDIR: folder, PATH: folder + delimiter + env.PATH }, []);
	try {
		const address = await url;
		for (let tries = 0; tries < PATIENCE / 20 && !existsSync(given); tries++) await sleep(20);
		await check(pathToFileURL(readFileSync(given, "utf8")).href, address);
	} finally {
		child.kill();
		await ended;
	}
}

/** Reads the page through Puppeteer, which has no locators like Playwright's. */
class FirefoxViewer extends Viewer {
	/** Puppeteer's own waits compile code in the page, which its policy now and then blocks. */
	async until(condition, ...values) {
		const deadline = Date.now() + PATIENCE;
		// A page that is being replaced cannot be asked.
		while (!(await this.page.evaluate(condition, ...values).catch(() => false))) {
			assert.ok(Date.now() < deadline, `never true: ${condition}`);
			await sleep(20);
		}
	}

	text(selector) {
		return this.page.$eval(selector, (node) => node.innerText);
	}

	canvasOf(name) {
		return this.page.$(`.line:has(.label[title^="${name} ("]) canvas`);
	}
}

async function passInFirefox(page) {
	const viewer = new FirefoxViewer(page);
	await viewer.until(() => document.querySelector(".line.thread") !== null);
	await viewer.settle();
	await page.keyboard.type(`g${seconds(MARKS.spin)}:${seconds(MARKS.awake)}`);
	await viewer.press("Enter");
	const spinning = (MARKS.sleep - MARKS.spin) / (MARKS.awake - MARKS.spin);
	assertNear(await viewer.coverage(await viewer.canvasOf("chain-C"), "running"), spinning, 0.02);

	await (await viewer.canvasOf("chain-A")).click();
	await viewer.settle();
	const limit = (await viewer.field("path")).slice(1).map((time) => `+${seconds(time)}`).join(":");
	const verdict = wakeline("why", "--thread", "chain-A", "--time-limit", limit, CHAIN).split("\n\n")[0].replace(/\s+/g, " ");
	assert.equal(await viewer.text(".verdict"), verdict);
	await viewer.press("b");
	assert.match(await viewer.text(".details h2"), /^chain-B/);
	await page.evaluate(() => new Promise((resolve) => {
		window.addEventListener("popstate", () => resolve());
		window.history.back();
	}));
	await viewer.settle();
	assert.match(await viewer.text(".details h2"), /^chain-A/);

	const before = await viewer.field("view");
	await (await viewer.canvasOf("chain-A")).hover();
	await page.keyboard.down("Control");
	await page.mouse.wheel({ deltaY: -100 });
	await page.keyboard.up("Control");
	await viewer.until((from) => !window.location.hash.includes(`view=${from}:`), before[0]);
	assert.ok((await viewer.field("view"))[0] > before[0]);

	for (const tab of await page.$$("[role=tab]")) {
		await tab.click();
		await viewer.settle();
		assert.equal(await page.$(".tab-body :is(.error, .working)"), null);
	}
	await page.click("#tab-sequence");
	await viewer.press("t");
	await page.reload();
	await viewer.settle();
	assert.ok((await page.$eval(".diagram img", (image) => image.decode().then(() => image.naturalHeight))) > 100);
	assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(20, 24, 31)");
}

export function browsers() {
	it("opens the page from the file that xdg-open gets, which Back then passes over", () => opening(async (launcher, address) => {
		const page = await newPage();
		await page.goto(launcher, { waitUntil: "commit" });
		await page.waitForURL((url) => url.href.startsWith(address));
		const viewer = new Viewer(page);
		await viewer.settle();
		assert.ok((await viewer.names()).includes("chain-A"));
		await page.goBack();
		assert.equal(page.url(), "about:blank");
		await page.close();
	}));

	it("draws, explains, goes back and reloads in Firefox", () => opening(async (launcher) => {
		const browser = await launch({
			browser: "firefox",
			timeout: PATIENCE,
			executablePath: browserPath("firefox-esr", "FIREFOX"),
			extraPrefsFirefox: OFFLINE,
			env: { ...env, HOME: mkdtempSync(join(scratch, "home-")) },
			defaultViewport: { width: 1400, height: 900 },
		});
		try {
			const page = await browser.newPage();
			page.setDefaultTimeout(PATIENCE);
			const problems = [];
			page.on("pageerror", (error) => problems.push(error.message));
			page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
			await page.goto(launcher);
			await passInFirefox(page);
			assert.deepEqual(problems, []);
		} finally {
			await browser.close();
		}
	}));
}
