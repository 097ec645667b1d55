// Looking things up in the flat lists of four numbers that hold bars and track values.

import type { Stretch } from "../format";
import { EXACT } from "../protocol";
import type { Time } from "../protocol";

export interface Bar {
	start: Time;
	end: Time;
	value: number;
	busy: number;
}

/** The place of the first bar that ends after `time`. */
export function firstAfter(bars: number[], time: Time): number {
	let [low, high] = [0, bars.length / 4];
	while (low < high) {
		const middle = (low + high) >>> 1;
		if (bars[4 * middle + 1] > time) high = middle;
		else low = middle + 1;
	}
	return 4 * low;
}

export function barAt(bars: number[] | undefined, time: Time): Bar | null {
	if (!bars) return null;
	const place = firstAfter(bars, time);
	const [start, end, value, busy] = bars.slice(place, place + 4);
	return start <= time ? { start, end, value, busy } : null;
}

/** Whether no bar in the stretch is a merged one. */
export function areExact(bars: number[], { from, to }: Stretch): boolean {
	for (let i = firstAfter(bars, from); i < bars.length && bars[i] < to; i += 4) {
		if (bars[i + 3] !== EXACT) return false;
	}
	return true;
}
