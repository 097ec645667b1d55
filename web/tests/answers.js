// Findings, causes, queues, the scatter of spans, flame graphs and what-if, against their commands.

import assert from "node:assert/strict";
import { join } from "node:path";
import { it } from "node:test";
import { pathToFileURL } from "node:url";
import { assertSameAsWhy } from "./chain.js";
import { assertNear, assertShows, recorded, rowsOf, scratch, seconds, serve, visit, wakeline, withoutOptions } from "./harness.js";

/** Orders queue at a store while it works for a reporter. */
const STORE = recorded("requests/chain-back.data");
/** A mutex with a name, whose holder lacks a CPU. */
const MIXER = recorded("plants/mixer.data");

function sentences(...args) {
	return withoutOptions(wakeline("why", ...args)).split("\n").map((line) => line.trim()).filter((line) => line && !line.startsWith("Next: "));
}

/** The options of `why` for the path that is lit, and its length. */
async function litPath(viewer) {
	const [, start, end] = await viewer.field("path");
	const [, tid] = /\((\d+)\)/.exec(await viewer.page.locator(".line.lit .label").first().getAttribute("title"));
	return [["--thread", tid, "--time-limit", `+${seconds(start)}:+${seconds(end)}`], end - start];
}

async function checkFindings(viewer, page) {
	const rows = rowsOf("why", "--top", "5", STORE);
	const expected = sentences(STORE);
	const shown = await page.locator(".tab-body :is(h2, p)").allTextContents();
	assert.deepEqual(shown.slice(0, expected.length), expected);
	const badges = await page.locator(".finding .cause").evaluateAll((all) => all.map((badge) => [badge.textContent, getComputedStyle(badge).borderStyle]));
	assert.deepEqual(badges, rows.map(({ cause, on, evidence }) => {
		const name = on?.startsWith("tcp:") ? "tail" : cause;
		return evidence === "seen" ? [name, "solid"] : [`${name} inferred`, "dashed"];
	}));

	for (const place of [0, 3]) {
		await page.locator(".finding h2").nth(place).click();
		await viewer.settle();
		const [options, length] = await litPath(viewer);
		assert.equal(length, rows[place].longest_ns);
		const [heaviest] = await assertSameAsWhy(viewer, ...options, STORE);
		assert.equal(heaviest.serving, "reporter");
		assert.ok((await viewer.barCoverage("store", "running")) > 0.5);
		await viewer.click("button", "← Findings");
	}
}

export function answers() {
	it("opens on the findings, after the first picture, and leads to their worst instances", async () => {
		await visit(await serve(STORE), async (viewer, page) => {
			const times = await page.evaluate(() => performance.getEntriesByType("resource").map((entry) => entry.toJSON()));
			const first = (query) => times.find(({ name }) => name.includes(`api/${query}`));
			assert.ok(first("bars").responseEnd <= first("report?name=why").startTime);
			await checkFindings(viewer, page);
		});
	});

	it("saves the findings and their paths in a page", async () => {
		const file = join(scratch, "findings.html");
		wakeline("view", "--html", file, STORE);
		await visit(pathToFileURL(file).href, checkFindings);
	});

	it("shows a lock as a row, and a wait's cause and object", async () => {
		const [finding] = rowsOf("why", MIXER);
		await visit(await serve(MIXER), async (viewer, page) => {
			assert.match(await viewer.text(".queue .title"), /^lock\s+the lock playlist_lock/);
			assertShows(await viewer.text(".queue .scope"), finding.blocking_ns);
			assert.deepEqual((await page.locator(".queue .name").allInnerTexts()).map((text) => text.split(/[ ,]/)[0]), [finding.comm, finding.waiters]);

			await viewer.click("button", "Show the worst");
			await page.locator(".queue .waiters").click({ position: { x: 500, y: 5 } });
			await viewer.settle();
			const line = await viewer.text(".causes p");
			assert.deepEqual(line.split(/\s+/).slice(2), [finding.cause, finding.on]);
			assertShows(line.trim(), finding.longest_ns);

			await viewer.click("button", "Hide the lock playlist_lock");
			assert.equal(await page.locator(".queue").count(), 0);
			await viewer.click("button", "show as a row");
			await viewer.click("tab", "Queues");
			const [[words, evidence, waited, most]] = await viewer.table();
			assert.deepEqual([words, evidence, Number(most), await page.locator(".queue").count()], ["the lock playlist_lock", finding.evidence, finding.most_waiters, 1]);
			assertShows(waited, finding.blocking_ns);
		});
	});

	it("saves the rows of locks and ports with the figures that the server gives, or says that it lacks them", async () => {
		const look = async (viewer, page) => {
			const seen = [];
			// With fewer pixels than waits, a row shows only how many wait.
			for (const [stretch, width] of [["+1:", 1400], ["+1.2:+2.9", 1400], ["+1:", 285]]) {
				await page.setViewportSize({ width, height: 900 });
				await viewer.enter("g", stretch);
				const shares = await Promise.all((await page.locator(".queue .waiters").all()).map((canvas) => viewer.coverage(canvas, "queued")));
				seen.push({ titles: await page.locator(".queue .title :is(b, .scope), .lane:has(.waiters) .name").allTextContents(), shares });
			}
			return seen;
		};
		const file = join(scratch, "queues.html");
		for (const trace of [MIXER, STORE]) {
			wakeline("view", "--html", file, "--time-limit", "+1:", trace);
			const served = await visit(await serve("--time-limit", "+1:", trace), look);
			const saved = await visit(pathToFileURL(file).href, look);
			assert.ok(served[0].shares[0] > 0);
			assert.equal(served[2].titles.includes("a count; zoom in for names"), trace === STORE);
			saved.forEach(({ titles, shares }, i) => {
				assert.deepEqual(titles, served[i].titles);
				shares.forEach((share, row) => assertNear(share, served[i].shares[row], i < 2 ? 0.01 : 0.15));
			});
		}
		wakeline("view", "--html", file, "--limit-to-tasks", "store", STORE);
		await visit(`${pathToFileURL(file).href}#tab=queues&queues=0`, async (viewer) => {
			assert.match(await viewer.text(".queues"), /^The rows of locks, pools and ports are missing\. This needs the server: wakeline view /);
			assert.match(await viewer.text(".tab-body"), /^Rows for locks, pools and ports need the server/);
		});
	});

	it("plots spans, compares a dragged tail with the typical, and explains a dot", async () => {
		const spans = rowsOf("spans", "--list", "--span", "tcp:8000", STORE).sort((a, b) => b.duration_ns - a.duration_ns);
		const [summary] = rowsOf("spans", "--summary", "--span", "tcp:8000", STORE);
		await visit(`${await serve(STORE)}#tab=scatter&span=tcp:8000`, async (viewer, page) => {
			const [, count, p50, p99] = /^(\d+) spans.*p50 (.*), p99 (.*)/.exec(await viewer.text(".scatter .scope"));
			assert.equal(Number(count), spans.length);
			assertShows(p50, summary.p50_ns);
			assertShows(p99, summary.p99_ns);

			const box = await page.locator(".scatter canvas").boundingBox();
			await viewer.drag([box.x + 100, box.y + 2], [box.x + 300, box.y + box.height / 4]);
			const [least] = await viewer.field("slow");
			const slow = spans.filter(({ duration_ns }) => duration_ns >= least);
			assert.ok(slow.length > 2 && slow.length < spans.length / 2);
			const options = ["--span", "tcp:8000", "--slowest", String(slow.length), STORE];
			assert.deepEqual((await page.locator(".beside > p").allTextContents()).slice(0, 2), sentences(...options).slice(0, 2));
			assertShows((await viewer.table())[0][1], rowsOf("why", ...options)[0].extra_ns);

			// The highest dot is within a pixel of the slowest span.
			const [x, y] = await page.locator(".scatter canvas").evaluate((canvas) => {
				const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
				const pixel = data.findIndex((value, i) => i % 4 === 0 && value > 150 && data[i + 2] < 60 && data[i + 3] > 100) / 4;
				return [pixel % canvas.width, Math.floor(pixel / canvas.width)];
			});
			await page.mouse.click(box.x + x + 2, box.y + y + 2);
			await viewer.settle();
			const [path, length] = await litPath(viewer);
			assert.equal(Number(path[1]), spans.find(({ duration_ns }) => duration_ns === length).end_tid);
			assertNear(length / spans[0].duration_ns, 1, 0.05);
			await assertSameAsWhy(viewer, ...path, STORE);
		});
	});

	it("draws the folded stacks of a range and of a path, on and off the CPU", async () => {
		async function check(viewer, page, ...options) {
			const stacks = rowsOf("why", "--folded", ...options, STORE).map(({ stack, time_ns }) => [stack.split(";"), time_ns]);
			const isOn = (state) => state === "[running]" || state === "[interrupted]";
			for (const [choice, keeps] of [["On the CPU", isOn], ["Off the CPU", (state) => !isOn(state) && state !== "[unknown]"], ["On and off the CPU", () => true]]) {
				await viewer.click("button", choice);
				const frames = await page.locator(".frame").evaluateAll((all) => all.map(({ firstChild, lastChild, offsetTop, offsetHeight, style }) =>
					[firstChild.textContent, lastChild.textContent, Math.round(offsetTop / (offsetHeight + 1)), parseFloat(style.width)]));
				const under = (names) => stacks.reduce((sum, [stack, time]) => sum + (keeps(stack.at(-1)) && names.every((name, i) => stack[i] === name) ? time : 0), 0);
				const callers = [];
				assert.ok(frames.length > 3);
				for (const [name, time, depth, width] of frames) {
					callers.splice(depth, Infinity, name);
					assertShows(time, under(callers.slice(1)));
					assertNear(width, (100 * under(callers.slice(1))) / under([]), 0.01);
				}
			}
		}
		await visit(`${await serve(STORE)}#tab=flame&range=2000000000:3000000000`, async (viewer, page) => {
			await check(viewer, page, "--all", "--by", "comm", "--time-limit", "+2:+3");
			await viewer.click("tab", "Why");
			await page.locator(".finding h2").first().click();
			await viewer.click("tab", "Flame");
			await check(viewer, page, ...(await litPath(viewer))[0]);
			const before = await page.locator(".frame").count();
			await page.locator(".frame.running").first().click();
			assert.equal(await page.locator(".frame.running").evaluate(({ style }) => style.width), "100%");
			assert.ok((await page.locator(".frame").count()) < before);
		});
	});

	it("estimates a change as why --what-if does, or says why not", async () => {
		const trace = recorded("tutorials/pipeline-before.data");
		await visit(`${await serve(trace)}#tab=what-if`, async (viewer, page) => {
			const [best] = rowsOf("why", "--gains", trace);
			assertShows((await viewer.table())[0][3], best.gain_ns);
			await page.locator("tr.jumps").first().click();
			await page.getByRole("slider").fill("5");
			await viewer.settle();
			const options = ["--what-if", `${best.comm}=5%`, trace];
			const [estimate] = rowsOf("why", ...options);
			const words = sentences(...options);
			assert.equal(await viewer.text(".verdict"), words[0]);
			const lengths = await page.locator(".outcome b").allTextContents();
			[estimate.old_ns, estimate.new_ns].forEach((ns, place) => assertShows(lengths[place], ns));
			const [recordedBar, estimatedBar] = await Promise.all([0, 1].map((place) => page.locator(".length").nth(place).boundingBox()));
			assertNear(estimatedBar.width / recordedBar.width, estimate.new_ns / estimate.old_ns, 0.01);
			assert.equal(await viewer.text(".outcome.inferred .length span >> nth=0"), estimate.next_comm);
			const table = words.filter((line) => line.endsWith("%")).map((line) => line.split(/ +/));
			assert.deepEqual((await viewer.table()).map((cells) => cells.filter(Boolean)), table);
		});
		const refused = recorded("plants/redis-c.data");
		await visit(`${await serve(refused)}#tab=what-if&changes=cause:work%3D50%25`, async (viewer, page) => {
			assert.ok(rowsOf("why", "--what-if", "cause:work=50%", refused)[0].refusal);
			assert.equal(await viewer.text(".verdict"), sentences("--what-if", "cause:work=50%", refused)[0]);
			assert.equal(await page.locator(".outcome").count(), 0);
		});
	});
}
