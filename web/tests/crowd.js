// Writes a made-up trace whose every number is known, in the kernel's text format.

import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "./harness.js";

export const FIRST_TID = 1000;
const TURN_US = 10;

/**
 * The threads `w0`, `w1`... take turns of 10 µs on one CPU, `rounds` times over, and each wakes the next. The
 * CPU's frequency doubles halfway.
 */
export function crowd(threads, rounds) {
	const turns = threads * rounds;
	const lines = ["# tracer: nop"];
	for (let turn = 0; turn < turns; turn++) {
		const [own, next] = [turn % threads, (turn + 1) % threads];
		const [tid, nextTid] = [FIRST_TID + own, FIRST_TID + next];
		const event = (us, text) => lines.push(`  w${own}-${tid} [000] d..2. ${(100 + (turn * TURN_US + us) / 1e6).toFixed(6)}: ${text}`);
		if (turn === 0 || turn === turns / 2) event(7, `cpu_frequency: state=${turn === 0 ? 1000000 : 2000000} cpu_id=0`);
		event(8, `sched_waking: comm=w${next} pid=${nextTid} prio=120 target_cpu=000`);
		event(10, `sched_switch: prev_comm=w${own} prev_pid=${tid} prev_prio=120 prev_state=S ==> next_comm=w${next} next_pid=${nextTid} next_prio=120`);
	}
	const path = join(scratch, `crowd-${threads}-${rounds}.txt`);
	// Another test's server would notice that its file has changed.
	if (!existsSync(path)) writeFileSync(path, `${lines.join("\n")}\n`);
	return path;
}
