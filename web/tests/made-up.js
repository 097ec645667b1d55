// Writes small traces from a script of events.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "./harness.js";

/** The kernel's text for events on one CPU, a millisecond apart. A task is `[name, tid, pid]`. */
export function writeTrace(name, script) {
	const lines = ["# tracer: nop"];
	let current = ["swapper/0", 0, 0];
	const log = (event) => lines.push(`${current[0]}-${current[1]} (${current[2] || "-------"}) [000] d..2. ${(100 + lines.length / 1000).toFixed(6)}: ${event}`);
	script({
		fork: ([comm, tid]) => log(`sched_process_fork: comm=${current[0]} pid=${current[1]} child_comm=${comm} child_pid=${tid}`),
		wake: ([comm, tid]) => log(`sched_waking: comm=${comm} pid=${tid} prio=120 target_cpu=000`),
		switchTo(next, state = current[1] === 0 ? "R" : "S") {
			log(`sched_switch: prev_comm=${current[0]} prev_pid=${current[1]} prev_prio=120 prev_state=${state} ==> next_comm=${next[0]} next_pid=${next[1]} next_prio=120`);
			current = next;
		},
	});
	writeFileSync(join(scratch, name), `${lines.join("\n")}\n`);
	return join(scratch, name);
}
