// Starts wakeline and one browser, and reads the page as a person would.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const PROGRAM = resolve(ROOT, process.env.WAKELINE ?? "build/wakeline");
const FLAGS = ["gpu", "quic", "background-networking", "component-update", "sync"].map((name) => `--disable-${name}`);
/** In milliseconds. Only a failing test waits so long, but on a loaded machine a good one may come near. */
export const PATIENCE = 120_000;
const UNITS = { ns: 1, us: 1e3, ms: 1e6, s: 1e9 };

export const scratch = mkdtempSync(join(tmpdir(), "wakeline-web-"));
export const env = { ...process.env, XDG_CACHE_HOME: join(scratch, "cache") };
const servers = new Map();
let context;

/** A recording from tests/data, such as `perf/chain-full.data`. */
export function recorded(name) {
	const archive = join(ROOT, "tests/data", `${name.split("/")[0]}.tar.zst`);
	if (!existsSync(join(scratch, name))) execFileSync("tar", ["--zstd", "-xf", archive, "-C", scratch, name]);
	return join(scratch, name);
}

export function wakeline(...args) {
	return execFileSync(PROGRAM, args, { env, encoding: "utf8", maxBuffer: Infinity, stdio: ["ignore", "pipe", "pipe"] });
}

/** A command's prose as the page has it, whose reader can give no options. */
export function withoutOptions(text) {
	return text
		.replace(/ \(--[^)]*\)| (with|or) --(span|time-limit)\b|; --walk wait [^.]*/g, "")
		.replace("a --time-limit without", "a stretch without")
		.replace("Try --what-if", "Try a change")
		.replace("give --thread NAME", "follow its path");
}

/** The rows of a command's table, as objects. */
export function rowsOf(...args) {
	return wakeline(...args, "--format", "json").split("\n").filter(Boolean).map((line) => JSON.parse(line));
}

/** One that `shutDown` does not know of. */
export function startServer(args, environment = env, opening = ["--no-open"]) {
	const child = spawn(PROGRAM, ["view", ...opening, ...args], { env: environment, stdio: ["ignore", "pipe", "pipe"] });
	let errors = "";
	child.stderr.on("data", (text) => (errors += text));
	const ended = once(child, "close");
	const firstLine = Promise.race([once(createInterface(child.stdout), "line"), ended.then(() => [])]);
	return { child, ended, url: firstLine.then(([url]) => url ?? assert.fail(`wakeline view ended: ${errors}`)) };
}

/** The address of a server with these arguments, which other tests share. */
export function serve(...args) {
	const key = args.join("\0");
	if (!servers.has(key)) servers.set(key, startServer(args));
	return servers.get(key).url;
}

/** The program that the environment's variable names, or else the one on PATH. */
export function browserPath(name, variable) {
	const path = process.env[variable] ?? process.env.PATH.split(delimiter).map((folder) => join(folder, name)).find(existsSync);
	return path ?? assert.fail(`No ${name} is on PATH. Install it, or name a browser in ${variable}.`);
}

async function browserContext() {
	const browser = await chromium.launch({ executablePath: browserPath("chromium", "CHROMIUM"), args: [...FLAGS, "--no-first-run"] });
	const opened = await browser.newContext({ viewport: { width: 1400, height: 900 } });
	opened.setDefaultTimeout(PATIENCE);
	return opened;
}

export async function shutDown() {
	await context?.then((opened) => opened.browser().close(), () => undefined);
	for (const { child } of servers.values()) child.kill();
	await Promise.all([...servers.values()].map(({ ended }) => ended));
	rmSync(scratch, { recursive: true });
}

export class Viewer {
	constructor(page) {
		this.page = page;
	}

	/** Waits until no query, redraw or change of the URL is to come. */
	settle() {
		return this.until(() => document.body?.ariaBusy === "false");
	}

	until(condition) {
		return this.page.waitForFunction(condition);
	}

	async press(...keys) {
		for (const key of keys) {
			await this.page.keyboard.press(key);
			await this.settle();
		}
	}

	async click(role, name) {
		await this.page.getByRole(role, { name, exact: true }).click();
		await this.settle();
	}

	/** Types in the box that `key` leads to. */
	async enter(key, text) {
		await this.page.keyboard.press(key);
		await this.page.keyboard.insertText(text);
		await this.press("Enter");
	}

	/** A field of the URL's fragment, as numbers. */
	field(name) {
		return this.page.evaluate((name) => new URLSearchParams(window.location.hash.slice(1)).get(name)?.split(":").map(Number), name);
	}

	text(selector) {
		return this.page.locator(selector).innerText();
	}

	names(kind = "thread") {
		return this.page.locator(`.line.${kind} .name`).allTextContents();
	}

	async tids(kind = "thread") {
		return (await this.page.locator(`.line.${kind} .note`).allTextContents()).map(Number);
	}

	line(name) {
		return this.page.locator(".line").filter({ has: this.page.getByText(name, { exact: true }) });
	}

	/** The point at a share of the view's width on a line. */
	async point(name, share) {
		const box = await this.line(name).locator("canvas").boundingBox();
		return [box.x + share * box.width, box.y + box.height / 2];
	}

	async drag(from, to) {
		const { mouse } = this.page;
		await mouse.move(...from);
		await mouse.down();
		await mouse.move(...to, { steps: 2 });
		await mouse.up();
		await this.settle();
	}

	/** The cells of the open tab's first table. */
	table() {
		return this.page.locator(".tab-body table").first().evaluate((table) =>
			[...table.tBodies[0].rows].map((row) => [...row.cells].map((cell) => cell.textContent)));
	}

	/** The share of a canvas's columns that have a solid pixel in one of the style sheet's colours. */
	coverage(canvas, colourName) {
		return canvas.evaluate((node, name) => {
			const hex = getComputedStyle(node).getPropertyValue(`--${name}`).trim();
			const wanted = [1, 3, 5].map((i) => parseInt(hex.slice(i, i + 2), 16));
			const { data } = node.getContext("2d").getImageData(0, 0, node.width, node.height);
			const columns = new Set();
			for (let i = 0; i < data.length; i += 4) {
				if (data[i + 3] > 80 && wanted.every((value, channel) => Math.abs(data[i + channel] - value) < 4)) columns.add((i / 4) % node.width);
			}
			return columns.size / node.width;
		}, colourName);
	}

	barCoverage(name, colourName) {
		return this.coverage(this.line(name).locator("canvas"), colourName);
	}
}

export async function newPage() {
	return (await (context ??= browserContext())).newPage();
}

/** Runs `check` on a new page, which must log no error but the `expected`, and ask nothing of another address. */
export async function visit(url, check, expected) {
	const page = await newPage();
	const problems = [];
	const home = url.split("#")[0];
	page.on("pageerror", (error) => problems.push(error.stack));
	page.on("console", (message) => message.type() === "error" && !expected?.test(message.text()) && problems.push(`${message.text()} ${message.location().url}`));
	page.on("request", (request) => request.url().startsWith(home) || /^(blob|data):/.test(request.url()) || problems.push(request.url()));
	try {
		const viewer = new Viewer(page);
		await page.goto(url);
		await viewer.settle();
		const result = await check(viewer, page);
		assert.deepEqual(problems, []);
		return result;
	} finally {
		await page.close();
	}
}

export function assertNear(actual, expected, tolerance) {
	assert.ok(Math.abs(actual - expected) <= tolerance, `${actual} is not within ${tolerance} of ${expected}`);
}

/** A figure on the page must be the true one, rounded to the digits that it shows. */
export function assertShows(text, value) {
	const [, number, decimals = "", unit] = /^ ?(\d+(?:\.(\d+))?) ?(ns|us|ms|s)?/.exec(text) ?? [];
	if (number === undefined) return assert.equal(value, null, text);
	const size = UNITS[unit] ?? 1;
	assertNear(number * size, value, (0.5001 * size) / 10 ** decimals.length);
}

/** Nanoseconds as the seconds that `--time-limit` takes. */
export function seconds(ns) {
	return (ns / 1e9).toFixed(9);
}
