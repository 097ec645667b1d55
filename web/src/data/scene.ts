// The data that the timeline draws, and the queries that keep it current.

import type { App } from "../app";
import { clamp } from "../format";
import type { Stretch } from "../format";
import type * as P from "../protocol";
import type { Line } from "../timeline/lines";
import { areExact } from "./bars";
import { Feed } from "./feed";

const MOST_ROWS_KEPT = 1024;
const MOST_ROWS_ASKED = 512;
const MARK_REACH = 4;
const PIXELS_PER_ARROW = 6;
/** Rows and pixels are asked for in blocks, so that a small move needs no query. */
const BLOCK_ROWS = 8;
const BLOCK_PIXELS = 128;

/** Merged bars that are stretched more than this would pass for detail. */
const MOST_STRETCH = 8;

/** As many threads as fit on a screen. */
const LEADING_THREADS = 15;

/** The threads with most time on the path go first, and among them, those that it reaches first. */
function inOrderOfArrival(threads: P.Path["threads"]): Map<P.RowId, number> {
	const leading = threads.slice(0, LEADING_THREADS).sort((a, b) => a.since - b.since);
	return new Map([...leading, ...threads.slice(LEADING_THREADS)].map(({ id, time }) => [id, time]));
}

export class Scene {
	readonly bars = new Map<P.RowId, P.RowBars & { view: P.View }>();
	/** The threads on the path, with their time on it. */
	onPath = new Map<P.RowId, number>();
	readonly barsFeed: Feed<P.Bars, P.View>;
	readonly groups: Feed<P.Bars, P.View>;
	readonly arrows: Feed<P.Arrows>;
	readonly linked: Feed<P.Linked>;
	readonly path: Feed<P.Path, P.PathQuery>;
	readonly interval: Feed<P.IntervalReply>;
	readonly tracks: Feed<P.Tracks>;
	readonly trackValues: Feed<P.TrackValues, P.View>;

	constructor(private readonly app: App) {
		this.barsFeed = new Feed(app, (reply, view) => this.keep(reply, view));
		this.groups = new Feed(app);
		this.arrows = new Feed(app);
		this.linked = new Feed(app);
		this.path = new Feed(app, ({ threads }) => (this.onPath = inOrderOfArrival(threads)));
		this.interval = new Feed(app);
		this.tracks = new Feed(app);
		this.trackValues = new Feed(app);
	}

	get error(): string | null {
		const feeds = [this.barsFeed, this.groups, this.arrows, this.linked, this.tracks, this.trackValues];
		return feeds.find(({ error }) => error)?.error ?? (this.path.error && `The path is missing. ${this.path.error}`);
	}

	/** Whether the rows have had their first bars, or failed to. Slow queries wait for that. */
	get hasPicture(): boolean {
		return this.barsFeed.value !== null || this.barsFeed.error !== null;
	}

	/** The bars that stand for a folded group. */
	barsOfGroup({ member, isOpen }: Line): P.RowBars | undefined {
		return isOpen ? undefined : this.groups.value?.rows.find(({ id }) => id === member);
	}

	pathBars(id: P.RowId): number[] | undefined {
		return this.path.value?.rows.find((row) => row.id === id)?.bars;
	}

	/** The marked wait for a CPU that lies within a few pixels of the time. */
	delayNear(id: P.RowId, time: P.Time): Stretch | null {
		const delays = this.bars.get(id)?.delays ?? [];
		const i = delays.findIndex((start, place) => place % 2 === 0 && Math.abs(this.app.xOf(start) - this.app.xOf(time)) <= MARK_REACH);
		return i < 0 ? null : { from: delays[i], to: delays[i + 1] };
	}

	valuesOf(track: P.Track): number[] | undefined {
		return this.trackValues.value?.tracks.find(({ id }) => id === track.id)?.values;
	}

	/** The time for which the page has all that a line draws. Elsewhere, a blank would read as idle. */
	loadedOf(line: Line): Stretch {
		const { state, length, width } = this.app;
		let { from, to } = state.view;
		const isCoarse = (view: P.View) => (view.to - view.from) / view.width > MOST_STRETCH * Math.max(1, length / width);
		for (const { view, bars } of this.repliesBehind(line)) {
			if (!view || !bars || (isCoarse(view) && (line.track || !areExact(bars, state.view)))) return { from, to: from };
			[from, to] = [Math.max(from, view.from), Math.min(to, view.to)];
		}
		return { from, to: Math.max(from, to) };
	}

	/** Asks for what the lines from `first` up to `last` need. */
	request(lines: Line[], first: number, last: number): void {
		const { state, source, width } = this.app;
		const block = (place: number) => Math.max(0, Math.floor(place / BLOCK_ROWS) * BLOCK_ROWS);
		const near = lines.slice(block(first - BLOCK_ROWS), block(last + 2 * BLOCK_ROWS)).slice(0, MOST_ROWS_ASKED);
		const idsOf = (some: Line[], kinds?: string[]) =>
			some.flatMap(({ row }) => (row && (kinds?.includes(row.kind) ?? true) ? [row.id] : []));
		const around = this.around();
		const view = { from: Math.floor(state.view.from), to: Math.ceil(state.view.to) };
		const { layers, moment } = state;

		const bars = { ...around, rows: idsOf(near, ["thread", "cpu"]) };
		this.barsFeed.want("bars", bars, async (signal) => (bars.rows.length > 0 ? source.ask("bars", bars, signal) : { rows: [] }));

		const groups = { ...around, rows: near.flatMap(({ member, isOpen }) => (isOpen ? [] : (member ?? []))) };
		if (groups.rows.length === 0) this.groups.clear();
		else this.groups.want("groups", groups, (signal) => source.ask("groups", groups, signal));

		const rows = idsOf(lines.slice(first, last)).slice(0, MOST_ROWS_ASKED);
		const limit = Math.ceil(width / PIXELS_PER_ARROW / Math.sqrt(layers.length));
		const arrows = { ...view, width: Math.min(width, 8192), layers, rows, limit };
		if (layers.length === 0 || rows.length === 0) this.arrows.clear();
		// A saved page bundles its arrows itself, which would hold up the frames of a pan.
		else if (this.app.hasServer || !this.app.isMoving) this.arrows.want("arrows", arrows, (signal) => source.ask("arrows", arrows, signal));

		// Rows that changed places during a pan could not be followed with the eye.
		const linked = { ...view, layers, order: state.reorder };
		if (!state.onlyLinked && !state.reorder) this.linked.clear();
		else if (!this.app.isMoving) {
			this.linked.want("linked", linked, async (signal) => (layers.length > 0 ? source.ask("linked", linked, signal) : { rows: [] }));
		}

		const threads = idsOf(near, ["thread"]);
		const path = state.path && { ...state.path, ...around, rows: threads.length > 0 ? threads : [state.path.thread] };
		if (!path) this.path.clear();
		else this.path.want(state.path, path, (signal) => source.ask("path", path, signal));
		if (!this.path.value && this.onPath.size > 0 && (!path || this.path.error)) this.onPath = new Map();

		if (!moment) this.interval.clear();
		else this.interval.want(moment, null, (signal) => source.ask("interval", moment, signal));

		if (this.hasPicture) this.tracks.want("tracks", null, (signal) => source.ask("tracks", {}, signal));
		const values = { ...around, tracks: near.flatMap(({ track }) => track?.id ?? []) };
		if (values.tracks.length === 0) this.trackValues.clear();
		else this.trackValues.want("track", values, (signal) => source.ask("track", values, signal));
	}

	/** The view with a margin, on a grid that stays put during a pan so that merged bars do not shimmer. */
	private around(): P.View {
		const { state, width, trace } = this.app;
		const pixel = 2 ** (Math.floor(4 * Math.log2((state.view.to - state.view.from) / width)) / 4);
		const block = pixel * BLOCK_PIXELS;
		const from = Math.max(0, Math.floor((Math.floor(state.view.from / block) - 1) * block));
		const to = clamp(Math.ceil((Math.ceil(state.view.to / block) + 1) * block), from + 1, trace.duration);
		return { from, to, width: clamp(Math.round((to - from) / pixel), 1, 8192) };
	}

	/** What each reply that a line draws from has for it, and the view that it is for. */
	private repliesBehind(line: Line): { bars?: number[]; view?: P.View }[] {
		const { row, track, member, isOpen } = line;
		if (track) return [{ bars: this.valuesOf(track), view: this.trackValues.view }];
		if (member !== undefined && !isOpen) return [{ bars: this.barsOfGroup(line)?.bars, view: this.groups.view }];
		if (row?.kind !== "thread" && row?.kind !== "cpu") return [];
		const lit = this.path.value && this.onPath.has(row.id) ? [{ bars: this.pathBars(row.id), view: this.path.view }] : [];
		return [this.bars.get(row.id) ?? {}, ...lit];
	}

	private keep(reply: P.Bars, view: P.View): void {
		for (const row of reply.rows) {
			this.bars.delete(row.id);
			this.bars.set(row.id, { ...row, view });
		}
		for (const id of this.bars.keys()) {
			if (this.bars.size > MOST_ROWS_KEPT) this.bars.delete(id);
		}
	}
}
