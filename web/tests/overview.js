// The strip of the whole trace, and the first screen.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { CHAIN } from "./chain.js";
import { assertNear, recorded, rowsOf, scratch, seconds, serve, visit } from "./harness.js";

/** On each CPU, which has a frequency, a thread of its own runs twice. */
function manyCpus(count) {
	const lines = ["# tracer: nop"];
	for (let step = 0; step < 4 * count; step++) {
		const cpu = step % count;
		const tasks = [[`swapper/${cpu}`, 0], [`w${cpu}`, 100 + cpu]];
		const [[comm, tid], [next, nextTid]] = Math.floor(step / count) % 2 ? tasks.reverse() : tasks;
		const head = `${comm}-${tid} [${String(cpu).padStart(3, "0")}] d..2. ${(100 + step / 1000).toFixed(6)}:`;
		lines.push(`${head} cpu_frequency: state=1000000 cpu_id=${cpu}`);
		lines.push(`${head} sched_switch: prev_comm=${comm} prev_pid=${tid} prev_prio=120 prev_state=S ==> next_comm=${next} next_pid=${nextTid} next_prio=120`);
	}
	const path = join(scratch, `cpus-${count}.txt`);
	writeFileSync(path, `${lines.join("\n")}\n`);
	return path;
}

export function overview() {
	it("drags the overview's handle when zoomed far in, and explains the wait of a mark", async () => {
		const url = await serve(CHAIN);
		const { origin, duration } = await (await fetch(`${url}api/trace`)).json();
		await visit(`${url}#view=100000000:100001000`, async (viewer, page) => {
			const box = await page.locator(".overview canvas").boundingBox();
			const xOf = (time) => box.x + (box.width * time) / duration;
			await viewer.drag([xOf(100e6) + 2, box.y + 20], [xOf(300e6) + 2, box.y + 20]);
			const [from, to] = await viewer.field("view");
			assertNear(from, 300e6, 1e6);
			assertNear(to - from, 1000, 1);

			const [{ comm, tid, ready_ns: start, delay_ns: length }] = rowsOf("latency", "--worst", "1", CHAIN);
			await page.mouse.click(xOf(start - origin) + 2, box.y + 3);
			await viewer.settle();
			assert.equal(await viewer.text(".details h2"), `${comm} (${tid})`);
			assert.match(await viewer.text(".details"), new RegExp(`runnable for.*${seconds(start)}`, "s"));
			assert.deepEqual((await viewer.field("path")).slice(1), [start - origin, start - origin + length]);
		});
	});

	it("opens with threads in sight, however many CPUs and tracks come before them", async () => {
		for (const count of [8, 64]) {
			await visit(await serve(manyCpus(count)), async (viewer, page) => {
				const { y, height } = await page.locator(".rows").boundingBox();
				assert.ok((await page.locator(".line.thread").nth(4).boundingBox()).y < y + height - 20);
			});
		}
	});

	it("opens with threads and the first finding in sight in a low window, though queues come above them", async () => {
		await visit(await serve(recorded("requests/chain-back.data")), async (viewer, page) => {
			await page.setViewportSize({ width: 1280, height: 600 });
			await page.goto(page.url().split("#")[0]);
			await viewer.settle();
			const bottom = (selector, place = 0) => page.locator(selector).nth(place).evaluate((node) => node.getBoundingClientRect().bottom);
			assert.equal(await page.locator(".queue").count(), 2);
			assert.ok((await bottom(".queue")) <= (await bottom(".queues")));
			assert.ok((await bottom(".line.thread", 1)) <= (await bottom(".rows")));
			assert.ok((await bottom(".finding h2")) < (await bottom(".panel")));
			assertNear(await bottom(".panel"), 600, 1);
		});
	});
}
