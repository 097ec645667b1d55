// Picks ranges and selections at random, and holds each figure on the page against its command.
// WAKELINE_SEED and WAKELINE_ROUNDS choose other picks, and more of them.

import assert from "node:assert/strict";
import { join } from "node:path";
import { it } from "node:test";
import { ROOT, assertShows, recorded, seconds, serve, visit, wakeline, withoutOptions } from "./harness.js";

const SEED = Number(process.env.WAKELINE_SEED ?? 1);
const ROUNDS = Number(process.env.WAKELINE_ROUNDS ?? 1);
const TRACES = [
	["perf/preempt-full.data"],
	["perf/make-full.data"],
	["perf/forktree-full.data"],
	["perf/messaging-lost.data"],
	["plants/ledger.data"],
	["guides/throttle-busy.data"],
	["ftrace/disk-v7-zstd.dat"],
	["ftrace/lock-text.txt"],
	["perfetto/tcp.pftrace"],
	["lttng/two-hosts-client", "lttng/two-hosts-server"],
	["rules/pool-markers.dat"],
];
const ROWS_ON_A_PAGE = 200;
const TASK_COLUMNS = { TID: "tid", Runs: "runs", Accumulated: "total_ns", Mean: "mean_ns", Median: "median_ns", Min: "min_ns", Max: "max_ns", Partial: "partial_ns" };

/** Gives whole numbers below a bound, by Lehmer's generator. */
function randomBelow(seed) {
	let state = seed;
	const next = () => (state = (state * 48271) % 2147483647) / 2147483647;
	for (let i = 0; i < 4; i++) next();
	return (bound) => Math.floor(next() * bound);
}

/** One trace, as its page and the commands show it. */
class Comparison {
	constructor(viewer, trace, files, rules) {
		Object.assign(this, { viewer, page: viewer.page, trace, files, rules });
	}

	text(command, ...options) {
		const isPlainWhy = command === "why" && !options.some((option) => option === "--thread" || option === "--span");
		return wakeline(command, ...options, ...(isPlainWhy || command === "latency" || command === "tasks" ? [] : this.rules), ...this.files);
	}

	/** With times from the start of the trace, since a double cannot hold those of every clock. */
	rows(...options) {
		const relative = (_, key, time) => `${key}${BigInt(time) - BigInt(this.trace.origin)}`;
		const lines = this.text(...options, "--format", "json").replace(/("(?:start|end|ready|in|from|to)_ns":)(\d+)/g, relative);
		return lines.split("\n").filter(Boolean).map((line) => JSON.parse(line));
	}

	/** The row that had a TID during a stretch. */
	threadOf({ tid, host }, from, to) {
		const { rows, hosts } = this.trace;
		return rows.find((row) => row.tid === tid && (!host || hosts[row.host] === host) && row.born <= from && to <= row.died);
	}

	async show(fields) {
		await this.page.evaluate((hash) => new Promise((resolve) => {
			window.addEventListener("hashchange", resolve, { once: true });
			window.location.hash = hash;
		}), new URLSearchParams(fields).toString());
		await this.viewer.settle();
	}

	async choose(name) {
		await this.page.locator(".tabbed button").getByText(name, { exact: true }).dispatchEvent("click");
		await this.viewer.settle();
	}

	/** Each row of the open table must be a line of the command's text, word for word. */
	async assertTable(...options) {
		const asWords = (text) => text.split(/\s+/).filter((word) => !["", "-", "–"].includes(word));
		const lines = this.text(...options).split("\n").map(asWords);
		const clock = (offset) => Number(this.trace.origin) / 1e9 + Number(offset);
		const isSame = (word, printed) =>
			/^\+\d+\.\d{6}$/.test(word) ? Math.abs(clock(word) - printed) < 2e-6 : word === printed;
		const table = (await this.page.locator(".tab-body table").count()) > 0 ? await this.viewer.table() : [];
		let place = 0;
		for (const cells of table) {
			const words = asWords(cells.join(" "));
			place = 1 + lines.findIndex((line, i) => i >= place && line.length === words.length && words.every((word, j) => isSame(word, line[j])));
			assert.ok(place > 0, `'${options.join(" ")}' does not print, in this order: ${words.join(" ")}`);
		}
		return table.length;
	}

	async assertWholeTable(...options) {
		assert.equal(await this.assertTable(...options), Math.min(this.rows(...options).length, ROWS_ON_A_PAGE), options.join(" "));
	}

	async checkLayers() {
		for (const { name } of this.trace.layers.filter(({ total }) => total > 0)) {
			const title = await this.page.locator(".layer", { has: this.page.getByLabel(name, { exact: true }) }).getAttribute("title");
			const count = this.rows("graph", "--layer", name, "--by", "thread").reduce((sum, pair) => sum + pair.count, 0);
			assert.equal(parseInt(title.replaceAll(",", "")), count, name);
		}
	}

	async checkTables(from, to) {
		const limit = ["--time-limit", `+${seconds(from)}:+${seconds(to)}`];
		await this.show({ range: `${from}:${to}`, tab: "statistics" });
		assertShows((await this.viewer.text(".details h2")).replace("Range of ", ""), to - from);
		for (const [name, ...options] of [["By process", "--by", "process", "--sort", "running"], ["By CPU", "--by", "cpu"], ["By thread", "--sort", "running"]]) {
			await this.choose(name);
			await this.assertWholeTable("latency", "--top", "0", ...options, ...limit);
		}
		await this.choose("Latency");
		for (const [name, ...options] of [["Longest delays", "--worst", "200"], ["By thread", "--top", "0", "--sort", "max"]]) {
			await this.choose(name);
			await this.assertWholeTable("latency", ...options, ...limit);
		}
		if (this.trace.reports.includes("spans")) {
			await this.choose("Spans");
			await this.assertWholeTable("spans", "--list", ...limit);
			await this.checkScatter(limit);
		}
		await this.checkFlame("--all", "--by", "comm", ...limit);

		// The text of `tasks` has other units.
		await this.choose("Tasks");
		const tasks = this.rows("tasks", "--summary-only", ...limit).slice(0, ROWS_ON_A_PAGE);
		const headings = await this.page.locator(".tab-body th").allTextContents();
		const table = headings.length > 0 ? await this.viewer.table() : [];
		assert.equal(table.length, tasks.length, limit.join(" "));
		for (const [heading, column] of Object.entries(TASK_COLUMNS)) {
			// A column of zeros may be left out.
			table.forEach((cells, place) => assertShows(cells[headings.indexOf(heading)] ?? "0", tasks[place][column]));
		}
	}

	/** The open page's details, by their names. */
	facts() {
		return this.page.locator(".details dt").evaluateAll((names) => Object.fromEntries(names.map((name) => [name.textContent, name.nextSibling.textContent])));
	}

	async checkInterval(interval, wakeups) {
		const { start_ns: start, end_ns: end, state } = interval;
		const thread = this.threadOf(interval, start, end);
		await this.show({ at: `${thread.id}:${start}`, tab: "sequence" });
		const facts = await this.facts();
		const [shownState, length] = (await this.viewer.text(".details .state")).split(" for ");
		assert.equal(shownState, state);
		assertShows(length, end - start);
		assert.deepEqual([facts.Start, facts.End].map((time) => time.split(" ")[0]), [start, end].map((time) => `+${seconds(time)}`));
		if (state === "running") assert.match(facts.CPU, new RegExp(`^CPU ${interval.cpu}\\b`));
		const wakeup = wakeups.find(({ to, to_ns }) => to_ns === end && to === `task:${thread.selector}`);
		if (state === "sleeping" && wakeup?.from.startsWith("task:")) assert.ok(facts["Woken by"].includes(`(${wakeup.from.slice(5)})`), facts["Woken by"]);
	}

	async checkHolder(delay) {
		await this.show({ at: `${this.threadOf(delay, delay.ready_ns, delay.in_ns).id}:${delay.ready_ns}`, tab: "sequence" });
		assertShows((await this.viewer.text(".details .state")).replace("runnable for ", ""), delay.delay_ns);
		const [, name = null, tid = null, held = ""] = /^(.*) \((?:.*\/)?(\d+)(?:#\d+)?\) for (.*)$/.exec((await this.facts())["Held by"]) ?? [];
		assert.deepEqual([name, tid && Number(tid)], [delay.held_by_comm, delay.held_by_tid]);
		assertShows(held, delay.held_ns);
	}

	async checkPath(thread, from, to) {
		const options = ["--thread", thread.selector, "--time-limit", `+${seconds(from)}:+${seconds(to)}`];
		await this.show({ path: `${thread.id}:${from}:${to}`, pathfirst: 1 });
		await this.assertSentences(".tab-body > div > p:not(.note, :has(button))", "why", ...options);
		assert.ok((await this.assertTable("why", ...options)) > 0);

		const times = new Map();
		for (const segment of this.rows("why", "--segments", "--top", "0", ...options)) {
			const { id } = this.threadOf(segment, segment.end_ns, segment.start_ns);
			times.set(`line-r${id}`, (times.get(`line-r${id}`) ?? 0) + segment.end_ns - segment.start_ns);
		}
		const shares = await this.page.locator(".line .share").evaluateAll((all) => all.map((share) => [share.closest(".line").id, share.textContent]));
		assert.ok(shares.length >= Math.min(times.size, 10));
		for (const [line, share] of shares) assertShows(share, (100 * times.get(line)) / (to - from));
		await this.checkFlame(...options);
		await this.checkWhatIf(options);
	}

	/** The sentences in these elements must be the command's. */
	async assertSentences(selector, ...options) {
		const printed = withoutOptions(this.text(...options).replace(/\s+/g, " "));
		const sentences = await this.page.locator(selector).allTextContents();
		assert.ok(sentences.length > 0, options.join(" "));
		for (const sentence of sentences) assert.ok(printed.includes(sentence.replace(/\s+/g, " ")), `'${options.join(" ")}' does not print: ${sentence}`);
	}

	async checkFindings() {
		await this.assertSentences(".tab-body :is(.verdict, h2, .finding p)", "why");
		const findings = this.rows("why", "--top", "0");
		const titles = await this.page.locator(".queue .title").all();
		for (const title of titles) {
			const [cause, words, waited] = await Promise.all([".cause", "b", ".scope"].map((part) => title.locator(part).textContent()));
			const finding = findings.find((row) => cause.startsWith(row.cause) && (words.endsWith(row.on) || words.startsWith(`${row.on}'s `)));
			// A port's finding is about its tail alone.
			if (!words.includes(" at tcp:")) assertShows(waited, finding.blocking_ns);
		}
	}

	/** Each frame must have the time of the folded stacks that begin with it. */
	async checkFlame(...options) {
		await this.choose("Flame");
		const stacks = this.rows("why", "--folded", ...options).map(({ stack, time_ns }) => [stack.split(";"), time_ns]);
		const frames = await this.page.locator(".frame").evaluateAll((all) => all.map(({ firstChild, lastChild, offsetTop, offsetHeight }) =>
			[firstChild.textContent, lastChild.textContent, Math.round(offsetTop / (offsetHeight + 1))]));
		const callers = [];
		assert.equal(frames.length > 0, stacks.length > 0);
		for (const [name, time, depth] of frames) {
			callers.splice(depth, Infinity, name);
			assertShows(time, stacks.reduce((sum, [stack, time]) => sum + (callers.slice(1).every((caller, i) => stack[i] === caller) ? time : 0), 0));
		}
	}

	async checkScatter(limit) {
		await this.choose("Scatter");
		const summaries = this.rows("spans", "--summary", "--top", "0", ...limit).filter(({ count }) => count);
		const scope = await this.viewer.text(".scatter .scope");
		if (summaries.length === 0) return assert.match(scope, /^No span/);
		const [, count, p50, p99] = /^([\d,]+) spans?.*p50 (.*), p99 (.*)/.exec(scope);
		assert.equal(Number(count.replaceAll(",", "")), summaries[0].count);
		assertShows(p50, summaries[0].p50_ns);
		assertShows(p99, summaries[0].p99_ns);
		await this.assertSentences(".beside > p:not(.note)", "why", "--span", summaries[0].span, ...limit);
		await this.assertTable("why", "--span", summaries[0].span, ...limit);
	}

	async checkWhatIf(options) {
		await this.choose("What if");
		await this.assertSentences(".replay > p:not(.note)", "why", "--gains", ...options);
		if ((await this.assertTable("why", "--gains", ...options)) === 0) return;
		await this.page.locator("tr.jumps").first().dispatchEvent("click");
		await this.viewer.settle();
		const change = ["why", "--what-if", `${await this.viewer.text(".change b")}=50%`, ...options];
		const [{ refusal, old_ns, new_ns }] = this.rows(...change);
		const lengths = await this.page.locator(".outcome b").allTextContents();
		assert.equal(lengths.length, refusal ? 0 : 2);
		lengths.forEach((length, place) => assertShows(length, [old_ns, new_ns][place]));
		await this.assertSentences(".replay > p:not(.note)", ...change);
	}
}

async function compare(names, random) {
	const rules = names[0].startsWith("rules/") ? ["--rules", join(ROOT, "examples/rules/pool.rules")] : [];
	const files = names.map(recorded);
	const url = await serve(...rules, ...files);
	const trace = await (await fetch(`${url}api/trace`)).json();
	await visit(url, async (viewer) => {
		const comparison = new Comparison(viewer, trace, files, rules);
		const pick = (list) => list[random(list.length)];
		const intervals = comparison.rows("latency", "--intervals").filter(({ duration_ns }) => duration_ns > 0);
		const wakeups = comparison.rows("graph", "--layer", "wakeup");
		await comparison.checkFindings();
		await comparison.checkLayers();
		for (let round = 0; round < ROUNDS; round++) {
			// Around the start of an interval, so that something happens in it.
			const interval = pick(intervals);
			const reach = () => 1 + random(trace.duration / 2 ** random(6));
			const [from, to] = [Math.max(0, interval.start_ns - reach()), Math.min(trace.duration, interval.start_ns + reach())];
			const thread = comparison.threadOf(interval, interval.start_ns, interval.end_ns);
			const delay = pick(comparison.rows("latency", "--worst", "20", "--time-limit", `+${seconds(from)}:+${seconds(to)}`));
			await comparison.checkTables(from, to);
			await comparison.checkInterval(interval, wakeups);
			if (delay?.delay_ns) await comparison.checkHolder(delay);
			await comparison.checkPath(thread, Math.max(from, thread.born), Math.min(to, thread.died));
		}
	});
}

export function agreement() {
	TRACES.forEach((names, place) => {
		it(`gives the commands' figures for ${names.join(" and ")}`, () => compare(names, randomBelow(SEED * TRACES.length + place + 1)));
	});
}
