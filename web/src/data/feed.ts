// Keeps the reply to a changing question up to date, with one query under way at most.

import { LinkError } from "./link";

export interface Activity {
	/** Counts the work as under way until it settles, and then redraws. */
	during(work: Promise<unknown>): void;
}

interface Question<T, V> {
	view: V;
	load(signal: AbortSignal): Promise<T>;
}

export class Feed<T, V = unknown> {
	/** The latest reply about the subject. It may be for an earlier view of it. */
	value: T | null = null;
	error: string | null = null;
	private subject: string | null = null;
	private viewKey = "";
	private wanted: Question<T, V> | null = null;
	private answered: Question<T, V> | null = null;
	private running: AbortController | null = null;

	constructor(private readonly activity: Activity, private readonly received?: (value: T, view: V) => void) {}

	/** The view that the value is for. */
	get view(): V | undefined {
		return this.answered?.view;
	}

	get isCurrent(): boolean {
		return this.answered === this.wanted;
	}

	/**
	 * A new subject drops the value and any reply still to come. A new view keeps the value to
	 * draw from meanwhile, and of the views that pass during a query only the last is asked for.
	 */
	want(subject: unknown, view: V, load: Question<T, V>["load"]): void {
		const [subjectKey, viewKey] = [JSON.stringify(subject), JSON.stringify(view)];
		if (subjectKey !== this.subject) this.clear();
		else if (viewKey === this.viewKey) return;
		this.subject = subjectKey;
		this.viewKey = viewKey;
		this.wanted = { view, load };
		this.ask();
	}

	clear(): void {
		this.running?.abort();
		this.running = this.wanted = this.answered = this.subject = this.value = this.error = null;
	}

	private ask(): void {
		if (this.wanted && !this.running && !this.isCurrent) this.activity.during(this.run(this.wanted));
	}

	private async run(question: Question<T, V>): Promise<void> {
		const { signal } = (this.running = new AbortController());
		try {
			const value = await question.load(signal);
			if (signal.aborted) return;
			this.value = value;
			this.answered = question;
			this.error = null;
			this.received?.(value, question.view);
		} catch (error) {
			if (signal.aborted) return;
			this.error = (error as Error).message;
			if (error instanceof LinkError) void error.back.then(() => this.ask());
		}
		this.running = null;
		if (this.wanted !== question) this.ask();
	}
}
