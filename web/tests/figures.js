// Cases in which the page could easily say something else than the commands.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { pathToFileURL } from "node:url";
import { CHAIN } from "./chain.js";
import { recorded, rowsOf, scratch, seconds, serve, visit, wakeline } from "./harness.js";
import { writeTrace } from "./made-up.js";

async function open(trace, fragmentOf, check) {
	const url = await serve(trace);
	const { rows, origin } = await (await fetch(`${url}api/trace`)).json();
	const idOf = (facts) => rows.find((row) => Object.entries(facts).every(([key, value]) => row[key] === value)).id;
	await visit(`${url}#${fragmentOf(idOf, Number(origin))}`, check);
}

async function download(viewer, label) {
	const [saved] = await Promise.all([viewer.page.waitForEvent("download"), viewer.click("button", `Download ${label}`)]);
	return readFileSync(await saved.path(), "utf8");
}

/** The rows of pixels, from the middle of a line, at which a layer's arrows are drawn. */
function arrowExtent(viewer, name, colourName) {
	return viewer.line(name).evaluate((line, colourName) => {
		const canvas = document.querySelector(".overlay");
		const hex = getComputedStyle(canvas).getPropertyValue(`--${colourName}`).trim();
		const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
		const middle = line.getBoundingClientRect().top + line.offsetHeight / 2 - canvas.getBoundingClientRect().top;
		const found = [];
		for (let i = 0; i < data.length; i += 4) {
			const isArrow = data[i + 3] > 80 && [0, 1, 2].every((channel) => Math.abs(data[i + channel] - parseInt(hex.substr(1 + 2 * channel, 2), 16)) < 8);
			if (isArrow) found.push(Math.floor(i / 4 / canvas.width) - middle);
		}
		return [found[0], found.at(-1)];
	}, colourName);
}

export function figures() {
	it("gives latency's own table as statistics, with its CSV", async () => {
		const trace = recorded("perf/preempt-full.data");
		await open(trace, () => "range=210000000:257000000&tab=statistics", async (viewer) => {
			const table = await viewer.table();
			// Its delay of 31.8 ms began before the range.
			assert.ok(table.find((cells) => cells.includes("spinner-0")).includes("12.0 ms"));
			assert.ok(!table.flat().includes("31.8 ms") && table.flat().includes("kcompactd0"));
			assert.equal(await download(viewer, "CSV"), wakeline("latency", "--sort", "running", "--time-limit", "+0.210:+0.257", "--format", "csv", trace));
		});
	});

	it("names a CPU's holder as latency does, and leads to its run", async () => {
		const [waiter, first, brief] = [["waiter", 10, 10], ["sh", 20, 20], ["brief", 30, 30]];
		const trace = writeTrace("holder.txt", ({ switchTo, wake }) => {
			switchTo(waiter);
			switchTo(first, "R");
			wake(brief);
			switchTo(brief, "R");
			switchTo(first);
			wake(brief);
			switchTo(waiter, "R");
			switchTo(["renamed", 20, 20]);
			switchTo(brief);
		});
		// The wait lasts from 1 to 6 ms, and `brief` has its middle.
		await open(trace, (idOf) => `at=${idOf({ tid: 10 })}:2000000`, async (viewer) => {
			assert.match(await viewer.text(".details"), /Held by\nsh \(20\) for 4\.00 ms/);
			await viewer.click("button", "sh (20)");
			assert.match(await viewer.text(".details"), /^renamed \(20\)\s+running for 2\.00 ms/);
		});
	});

	it("gives a run the stack of the wait before it", async () => {
		const trace = recorded("perf/chain-callchains.data");
		const run = rowsOf("latency", "--intervals", trace).filter(({ comm, state }) => comm === "chain-B" && state === "running").at(-2);
		await open(trace, (idOf, origin) => `at=${idOf({ tid: run.tid })}:${run.start_ns - origin}`, async (viewer) => {
			assert.match(await viewer.text(".details"), /running for.*Last stack\n(?!none)/s);
			assert.ok((await viewer.page.locator(".stack").first().locator("li").count()) > 3);
		});
	});

	it("does not pass an earlier wakeup off as that of a preempted thread", async () => {
		const [waker, worker] = [["waker", 10, 10], ["worker", 20, 20]];
		const trace = writeTrace("preempted.txt", ({ switchTo, wake }) => {
			switchTo(worker);
			switchTo(waker);
			wake(worker);
			switchTo(worker, "R");
			switchTo(waker, "R");
			switchTo(worker, "R");
			switchTo(waker);
		});
		for (const [time, words] of [[1.5e6, "Woken"], [2.5e6, "Woken"], [4.5e6, "Last woken"]]) {
			await open(trace, (idOf) => `at=${idOf({ tid: 20 })}:${time}`, async (viewer) => {
				assert.match(await viewer.text(".details"), new RegExp(`\\n${words} by\\nwaker \\(10\\)`));
			});
		}
	});

	it("has no thread to explain on an idle CPU", async () => {
		await open(recorded("perf/preempt-full.data"), (idOf) => `at=${idOf({ cpu: 2 })}:230000000`, async (viewer, page) => {
			assert.match(await viewer.text(".details"), /^CPU 2\s+idle for/);
			assert.equal(await page.locator(".details button").count(), 0);
			await viewer.press("p");
			assert.equal(await viewer.field("path"), undefined);
			assert.match(await viewer.text(".message"), /No thread is here/);
		});
	});

	it("draws the lit path as a sequence, to its root, and no layer that is not ticked", async () => {
		const chain = [1, 2, 3, 4, 5].map((n) => [`link-${n}`, n * 10, n * 10]);
		const trace = writeTrace("relay.txt", ({ switchTo, wake }) => {
			for (const task of chain) switchTo(task);
			for (const task of chain.slice(0, -1).reverse()) {
				wake(task);
				switchTo(task);
			}
			switchTo(["swapper/0", 0, 0]);
		});
		await open(trace, (idOf) => `path=${idOf({ tid: 10 })}:4000000:12000000&range=0:2000000&layers=wakeup&tab=sequence`, async (viewer, page) => {
			const edges = async () => (await download(viewer, "CSV")).trim().split("\n").slice(1);
			const ofLayer = (all, layer) => all.filter((line) => line.startsWith(`${layer},`));
			const path = wakeline("graph", "--layer", "path", "--thread", "10", "--time-limit", `+${seconds(4e6)}:+${seconds(12e6)}`, "--format", "csv", trace);
			const both = await edges();
			assert.deepEqual(ofLayer(both, "path"), ofLayer(path.split("\n"), "path"));
			assert.equal(ofLayer(both, "wakeup").length, 4);
			await viewer.click("checkbox", "wakeup");
			assert.deepEqual(await edges(), ofLayer(both, "path"));
			await viewer.click("checkbox", "The lit path");
			assert.equal(await page.locator(".diagram img").count(), 0);
			assert.match(await viewer.text(".tab-body"), /Tick a layer/);
		});
	});

	it("keeps the stub of a timer's wakeup in its row, and points it at the folded group below", async () => {
		const wakeup = rowsOf("graph", "--layer", "wakeup", CHAIN).filter(({ from, to_comm }) => from === "irq:timer" && to_comm === "chain-C")[1];
		const view = (origin) => [-1000, 1000].map((reach) => wakeup.to_ns - origin + reach).join(":");
		await open(CHAIN, (_, origin) => `view=${view(origin)}&layers=wakeup`, async (viewer) => {
			const [top, bottom] = await arrowExtent(viewer, "chain-C", "layer-1");
			assert.ok(top > -4 && bottom > 6 && bottom <= 11, `from ${top} to ${bottom}`);
		});
	});

	it("tells apart the processes that had one PID, by the names that the verdict uses", async () => {
		const shell = ["shell", 5, 5];
		const trace = writeTrace("reused.txt", ({ fork, switchTo }) => {
			switchTo(shell);
			for (const [name, tid] of [["old", 323], ["new", 324]]) {
				const [leader, worker] = [[name, 322, 322], [`${name}-worker`, tid, 322]];
				fork(leader);
				switchTo(leader, "R");
				fork(worker);
				switchTo(worker, "R");
				switchTo(leader, "X");
				switchTo(shell, "X");
			}
		});
		await open(trace, () => "tab=why", async (viewer, page) => {
			const notes = await page.locator(".line .note").allTextContents();
			assert.deepEqual(notes.filter((note) => note.startsWith("32")), ["322#1 · 2 threads", "322#1", "323", "322#2 · 2 threads", "322#2", "324"]);
			// Were it replaced after the first click, a redraw during the second would lose that.
			const name = await page.locator(".line.thread").getByText("new", { exact: true }).elementHandle();
			await name.click();
			await viewer.settle();
			await name.dblclick();
			await viewer.settle();
			assert.match(await viewer.text(".verdict"), /^new \(322#2\)/);
			assert.match(await viewer.text(".tab-body .scope"), /new \(322#2\)/);
		});
	});

	it("tells what a saved page lacks from what the trace does", async () => {
		const file = join(scratch, "part.html");
		wakeline("view", "--html", file, "--time-limit", "+0.1:+0.11", CHAIN);
		await visit(pathToFileURL(file).href, async (viewer, page) => {
			assert.match(await viewer.text(".filters"), /only a part of the trace: --time-limit \+0\.1:\+0\.11$/);
			await page.mouse.click(...(await viewer.point("chain-A", 0.5)));
			await viewer.press("ArrowRight", "ArrowRight");
			assert.match(await viewer.text("main"), /This page does not hold that part/);
			assert.doesNotMatch(await viewer.text("main"), /trace shows nothing/);
			await viewer.line("CPUs").locator(".label").click();
			await viewer.settle();
			assert.equal(await viewer.barCoverage("CPUs", "unloaded"), 1);
		});
	});
}
