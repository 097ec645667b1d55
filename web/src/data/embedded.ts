// Answers queries from the data that `view --html` put in the page.

import { CPU_UNKNOWN, STATES } from "../protocol";
import type { ArrowsQuery, Embedded, Interval, LayerArrows, LinkedQuery, MomentQuery, QueueView, Row, RowBars, Time, View } from "../protocol";
import { barAt } from "./bars";
import type { Query, QueryName, Reply, Source } from "./source";

function* inView(layer: LayerArrows, { from, to }: LinkedQuery): Generator<number[]> {
	const { arrows } = layer;
	for (let i = 0; i < arrows.length; i += 5) {
		if (arrows[i + 1] <= to && arrows[i + 3] >= from) yield arrows.slice(i, i + 5);
	}
}

/** One arrow for each pair of rows in each slice of time. */
function bundle(arrows: number[][], slice: number): number[][] {
	const bundles = new Map<string, number[]>();
	for (const arrow of arrows) {
		const key = `${arrow[0]} ${arrow[2]} ${Math.floor(arrow[1] / slice)}`;
		const found = bundles.get(key);
		if (found) found[4] += arrow[4];
		else bundles.set(key, [...arrow]);
	}
	return [...bundles.values()];
}

function layerArrows(layer: LayerArrows, query: ArrowsQuery): LayerArrows {
	const rows = new Set(query.rows);
	const limit = query.limit ?? query.width / 4;
	const all = [...inView(layer, query)].filter((arrow) => rows.has(arrow[0]) || rows.has(arrow[2]));
	let kept = all;
	for (const slices of [64, 16, 4, 0]) {
		if (kept.length > limit) kept = bundle(kept, (query.to - query.from + 1) / slices);
	}
	kept = kept.sort((a, b) => b[4] - a[4]).slice(0, limit);
	const shown = kept.reduce((sum, arrow) => sum + arrow[4], 0);
	return { name: layer.name, arrows: kept.flat(), total: all.length, omitted: all.length - shown };
}

function queueView([holds, all]: [RowBars, RowBars], { from, to, width }: View): QueueView {
	const pixel = Math.ceil((to - from) / width);
	const times = new Float64Array(Math.ceil((to - from) / pixel));
	const bars: number[] = [];
	for (let i = 0; i < all.bars.length && all.bars[i] < to; i += 4) {
		const [start, end] = [Math.max(all.bars[i], from) - from, Math.min(all.bars[i + 1], to) - from];
		if (end <= start) continue;
		bars.push(...all.bars.slice(i, i + 4));
		for (let x = Math.floor(start / pixel); x * pixel < end; x++) times[x] += Math.min(end, (x + 1) * pixel) - Math.max(start, x * pixel);
	}
	return {
		waited: times.reduce((sum, time) => sum + time, 0),
		rows: bars.length / 4 <= width ? [holds, { ...all, bars }] : [holds],
		depths: [...times].flatMap((time, x) => (time > 0 ? [from + x * pixel, Math.min(to, from + (x + 1) * pixel), time, 0] : [])),
	};
}

export function embeddedSource(data: Embedded): Source {
	const barsOf = new Map(data.bars.rows.map((row) => [row.id, row]));
	const chosen = (names: string[]) => data.arrows.layers.filter((layer) => names.includes(layer.name));
	const needsServer = (): never => {
		throw new Error(`This needs the server: ${data.command}`);
	};

	function interval({ row, time }: MomentQuery): Interval | null {
		const bar = barAt(barsOf.get(row)?.bars, time);
		const isCpu = data.trace.rows.some(({ id, kind }) => id === row && kind === "cpu");
		const { from, to, duration } = data.trace;
		const isLeftOut = !barsOf.has(row) || (time <= from && from > 0) || (time >= to && to < duration);
		if (!bar && isLeftOut) throw new Error(`This page does not hold that part of the trace. To see it, run: ${data.command}`);
		if (!bar || (isCpu && bar.value === CPU_UNKNOWN)) return null;
		return {
			thread: isCpu ? bar.value : row,
			start: bar.start,
			end: bar.end,
			state: isCpu ? "running" : STATES[bar.value],
			cpu: isCpu ? row : null,
			...{ beganWith: "", endedWith: "", priority: null, waker: null, holder: null, cause: null },
		};
	}

	function linked(query: LinkedQuery): number[] {
		const ends = new Set<number>();
		for (const layer of chosen(query.layers)) {
			for (const arrow of inView(layer, query)) ends.add(arrow[0]).add(arrow[2]);
		}
		return [...new Set([...data.order.filter((id) => ends.has(id)), ...ends])];
	}

	/** With no ends it is the path of `--thread`. */
	function explained(isThread: (row: Row) => boolean, start?: Time, end?: Time) {
		const thread = data.trace.rows.find(isThread)?.id;
		if (start === undefined) return thread === data.trace.thread ? data : undefined;
		return data.instances.find(({ path }) => path.thread === thread && path.start === start && path.end === end);
	}

	const answers: { [N in QueryName]: (query: Query<N>) => Reply<N> } = {
		trace: () => data.trace,
		overview: () => data.overview,
		bars: ({ rows }) => ({ rows: rows.flatMap((id) => barsOf.get(id) ?? []) }),
		groups: () => ({ rows: [] }),
		arrows: (query) => ({ layers: chosen(query.layers).map((layer) => layerArrows(layer, query)) }),
		linked: (query) => ({ rows: linked(query) }),
		interval: (query) => ({ interval: interval(query) }),
		path: ({ thread, start, end }) => explained(({ id }) => id === thread, start, end)?.path ?? needsServer(),
		report: ({ thread, from, to }) => (thread ? explained(({ selector }) => selector === thread, from, to)?.why : data.findings) ?? needsServer(),
		tracks: () => ({ tracks: [] }),
		track: needsServer,
		stack: needsServer,
		causes: needsServer,
		queues: () => data.queues ?? needsServer(),
		queue: (query) => queueView(data.queues?.queues[query.id].rows ?? needsServer(), query),
		scatter: needsServer,
	};
	return {
		command: data.command,
		ask: (name, query) => Promise.resolve().then(() => answers[name](query)),
		file: () => Promise.resolve().then(needsServer),
	};
}
