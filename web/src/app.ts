// What all parts of the page share: the state, the data, and one redraw a frame.

import { Answers } from "./data/answers";
import { Scene } from "./data/scene";
import type { Source } from "./data/source";
import { showTheme } from "./draw/theme";
import { clamp, rowTitle } from "./format";
import type { Stretch } from "./format";
import { Steps } from "./history";
import type { Row, RowId, Time, Trace } from "./protocol";
import { fromFragment } from "./state";
import type { State } from "./state";

export interface Part {
	node: HTMLElement;
	update(): void;
}

const SHORTEST_VIEW = 100;
/** The view counts as still after this many milliseconds. */
const REST = 120;

export class App {
	state: State;
	readonly rows: Map<RowId, Row>;
	/** Each thread's place by time on a CPU. It chooses the colour, so that the busiest never share one. */
	readonly ranks: Map<RowId, number>;
	readonly scene = new Scene(this);
	readonly answers = new Answers(this);
	readonly steps: Steps;
	parts: Part[] = [];
	/** Of the bars, in pixels. */
	width = 1;
	isMoving = false;
	/** A range is being dragged out, and is not worth a query yet. */
	isSelecting = false;
	/** A row to unfold and scroll to at the next redraw. */
	wanted: RowId | null = null;
	/** A passing message for the status line. */
	message = "";
	private pending = 0;
	private frame = 0;
	private restTimer = 0;

	constructor(readonly trace: Trace, readonly source: Source) {
		this.rows = new Map(trace.rows.map((row) => [row.id, row]));
		const threads = trace.rows.filter(({ kind }) => kind === "thread").sort((a, b) => (b.running ?? 0) - (a.running ?? 0));
		this.ranks = new Map(threads.map(({ id }, place) => [id, place]));
		this.state = this.stateInUrl();
		this.steps = new Steps(() => this.state, () => this.set({ ...this.stateInUrl(), theme: this.state.theme }));
	}

	get hasServer(): boolean {
		return this.source.command === null;
	}

	get isLoading(): boolean {
		return this.pending > 0;
	}

	/** The time that the view can reach. A saved page holds only a part of its trace. */
	get extent(): Stretch {
		const { from, to } = this.hasServer ? { from: 0, to: this.trace.duration } : this.trace;
		return { from, to: Math.max(to, from + 1) };
	}

	set(changes: Partial<State>): void {
		this.state = { ...this.state, ...changes };
		this.message = "";
		this.isMoving ||= "view" in changes;
		clearTimeout(this.restTimer);
		this.restTimer = setTimeout(() => this.rest(), REST);
		this.redraw();
	}

	say(message: string): void {
		this.message = message;
		this.redraw();
	}

	setView(from: Time, length: number): void {
		this.set({ view: this.fitted(from, length) });
	}

	/** Keeps the time at `x` where it is. */
	zoom(factor: number, x: number): void {
		const length = this.fitted(0, this.length * factor);
		this.setView(this.timeAt(x) - ((length.to - length.from) * x) / this.width, length.to - length.from);
	}

	pan(pixels: number): void {
		this.setView(this.timeAt(pixels), this.length);
	}

	get length(): number {
		return this.state.view.to - this.state.view.from;
	}

	timeAt(x: number): Time {
		return this.state.view.from + (x * this.length) / this.width;
	}

	xOf(time: Time): number {
		return ((time - this.state.view.from) * this.width) / this.length;
	}

	title(id: RowId): string {
		return rowTitle(this.trace, this.rows.get(id));
	}

	during(work: Promise<unknown>): void {
		this.pending++;
		this.redraw();
		void work.catch((error: Error) => this.say(error.message)).finally(() => {
			this.pending--;
			this.redraw();
		});
	}

	redraw(): void {
		document.body.ariaBusy = "true";
		this.frame ||= requestAnimationFrame(() => {
			this.frame = 0;
			showTheme(this.state.theme);
			for (const part of this.parts) part.update();
			document.body.ariaBusy = String(this.pending + this.frame + this.restTimer > 0);
			document.body.classList.toggle("loading", this.isLoading);
		});
	}

	private fitted(from: Time, length: number): Stretch {
		const { extent } = this;
		const kept = Math.min(Math.max(length, SHORTEST_VIEW), extent.to - extent.from);
		const start = clamp(from, extent.from, extent.to - kept);
		return { from: start, to: Math.min(start + kept, extent.to) };
	}

	private rest(): void {
		this.restTimer = 0;
		this.isMoving = false;
		this.steps.record();
		this.redraw();
	}

	private stateInUrl(): State {
		const state = fromFragment(this.trace, location.hash);
		return { ...state, view: this.fitted(state.view.from, state.view.to - state.view.from) };
	}
}
