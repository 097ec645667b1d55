// Layers, their arrows, and the two switches.

import assert from "node:assert/strict";
import { join } from "node:path";
import { it } from "node:test";
import { CHAIN, MARKS } from "./chain.js";
import { crowd } from "./crowd.js";
import { ROOT, recorded, rowsOf, seconds, serve, visit } from "./harness.js";

const ROUND = `${seconds(MARKS.request)}:${seconds(MARKS.response)}`;

/** The share of the overlay's pixels that arrows cover. */
function ink(page) {
	return page.locator(".overlay").evaluate((node) => {
		const { data } = node.getContext("2d").getImageData(0, 0, node.width, node.height);
		let covered = 0;
		for (let i = 3; i < data.length; i += 4) covered += data[i] > 40;
		return covered / (data.length / 4);
	});
}

/** Switches each layer on alone. Returns the names of those that have arrows. */
export async function toggleEachLayer(viewer, page, args) {
	const boxes = await page.locator(".layer input:enabled").all();
	await page.locator(".layer input:checked").evaluateAll((checked) => checked.forEach((box) => box.click()));
	await viewer.click("checkbox", "Only linked rows");
	assert.equal(await ink(page), 0);
	const names = [];
	for (const box of boxes) {
		const name = await box.getAttribute("aria-label");
		await box.dispatchEvent("click");
		await viewer.settle();
		assert.ok((await ink(page)) > 0, name);
		const count = rowsOf("graph", "--layer", name, ...args).length;
		assert.equal(await box.locator("..").getAttribute("title"), `${count} arrow${count === 1 ? "" : "s"} in the whole trace`);
		await box.dispatchEvent("click");
		names.push(name);
	}
	await viewer.settle();
	assert.equal(await ink(page), 0);
	return names;
}

export async function checkSwitches(viewer) {
	const edges = rowsOf("graph", "--layer", "wakeup,fork", "--time-limit", ROUND, CHAIN);
	const tidOf = (end) => (end.startsWith("task:") ? Number(end.slice(5)) : 0);
	const linked = [...new Set(edges.flatMap(({ from, to }) => [tidOf(from), tidOf(to)]))].filter(Boolean);
	await viewer.enter("g", ROUND);
	await viewer.click("checkbox", "Only linked rows");
	assert.deepEqual((await viewer.tids()).sort(), linked.sort());
	assert.equal(await viewer.text("#arrow-count"), `${edges.length} arrows in view`);

	async function totalLength() {
		const labels = await viewer.page.locator(".line .label").evaluateAll((nodes) => nodes.map((node) => node.querySelector(".name").textContent));
		const place = (end, comm) => labels.findIndex((label) => label.replace(/^\[|\]$/g, "") === (tidOf(end) ? comm : end.slice(end.indexOf(":") + 1)));
		const places = edges.map((edge) => [place(edge.from, edge.from_comm), place(edge.to, edge.to_comm)]);
		assert.ok(!places.flat().includes(-1), labels.join());
		return places.reduce((sum, [a, b]) => sum + Math.abs(a - b), 0);
	}
	const before = await totalLength();
	await viewer.click("checkbox", "Shorten arrows");
	assert.ok((await totalLength()) < before);
}

export function layers() {
	it("draws each of the kernel's layers", async () => {
		const drawn = new Set();
		for (const trace of [CHAIN, recorded("perf/tcp-full.data")]) {
			const names = await visit(await serve(trace), async (viewer, page) => {
				await page.locator(".layer input:enabled").evaluateAll((boxes, done) => {
					for (const box of boxes.filter(({ ariaLabel }) => done.includes(ariaLabel))) {
						if (box.checked) box.click();
						box.disabled = true;
					}
				}, [...drawn]);
				return toggleEachLayer(viewer, page, [trace]);
			});
			for (const name of names) drawn.add(name);
		}
		assert.deepEqual([...drawn].sort(), ["block", "fork", "irq", "migration", "net", "switch", "tcp:messages", "tcp:requests", "wakeup"]);
	});

	it("starts with a rule's layer", async () => {
		const args = ["--rules", join(ROOT, "examples/rules/messages.rules"), recorded("perf/messages-uprobes.data")];
		await visit(await serve(...args), async (viewer, page) => {
			assert.equal(await viewer.text("#arrow-count"), `${rowsOf("graph", ...args).length} arrows in view`);
			assert.ok((await ink(page)) > 0);
			await viewer.click("checkbox", "message");
			assert.equal(await ink(page), 0);
		});
	});

	it("keeps only linked rows, and shortens arrows", async () => {
		await visit(await serve(CHAIN), checkSwitches);
	});

	it("bundles arrows that would be a smear", async () => {
		await visit(await serve(crowd(4, 2500)), async (viewer, page) => {
			await viewer.click("checkbox", "wakeup");
			assert.equal(await viewer.text("#arrow-count"), "10,000 arrows in view");
			const covered = await ink(page);
			const rowsShare = (4 * 22) / (await page.locator(".overlay").boundingBox()).height;
			assert.ok(covered > 0 && covered < rowsShare / 3, `${covered}`);
		});
	});
}
