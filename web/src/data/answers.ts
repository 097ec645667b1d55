// The findings, and the locks, pools and ports that can be rows. Several parts of the page show them.

import type { App } from "../app";
import type { Cause, Queue, QueueList, Report, Subject } from "../protocol";
import { toggled } from "../state";
import { Feed } from "./feed";

/** So many of the findings' objects are rows at first, if they have this share of the first one's waiting. */
const MOST_FIRST_QUEUES = 2;
const LEAST_SHARE = 0.1;

type Named = Cause & Partial<Subject>;

export function hasQueue({ cause, span }: Named): boolean {
	return Boolean(span) || ["lock", "queue", "quota"].includes(cause);
}

export class Answers {
	readonly findings: Feed<Report>;
	readonly queues: Feed<QueueList>;

	constructor(private readonly app: App) {
		this.findings = new Feed(app);
		this.queues = new Feed(app);
	}

	/** Whether a server can find who waits for whom. */
	get hasFindings(): boolean {
		const { layers, reports } = this.app.trace;
		return reports.includes("why") && layers.some(({ name, total }) => name === "wakeup" && total > 0);
	}

	get wantsQueues(): boolean {
		return this.app.state.queues.length > 0 || this.subjects.some(hasQueue);
	}

	/** The queues that are rows: those of the first findings, unless the person has chosen otherwise. */
	get shownQueues(): Queue[] {
		const { queues } = this.app.state;
		const first = new Set<Queue>();
		for (const subject of this.subjects) {
			const queue = this.queuesCalled(subject).find((each) => !first.has(each));
			const [leader] = first;
			if (queue && first.size < MOST_FIRST_QUEUES && queue.blocking >= LEAST_SHARE * (leader?.blocking ?? 0)) first.add(queue);
		}
		const added = queues.flatMap((id) => this.queues.value?.queues[id] ?? []).filter((queue) => !first.has(queue));
		return [...[...first].filter(({ id }) => !queues.includes(id)), ...added];
	}

	toggleQueue({ id }: Queue): void {
		this.app.set({ queues: toggled(this.app.state.queues, id) });
	}

	/** Two processes can have locks of one name. */
	queuesCalled({ cause, on, span }: Named): Queue[] {
		return this.queues.value?.queues.filter((queue) => queue.on === on && queue.cause === (span ? "queue" : cause)) ?? [];
	}

	/** Each is a pass over all waits, so neither is asked for before the first picture. */
	request(): void {
		const { hasServer, scene, source } = this.app;
		if (!scene.hasPicture || (hasServer && !this.hasFindings)) return;
		this.findings.want("findings", null, (signal) => source.ask("report", { name: "why" }, signal));
		if (this.wantsQueues) this.requestQueues();
	}

	requestQueues(): void {
		this.queues.want("queues", null, (signal) => this.app.source.ask("queues", {}, signal));
	}

	private get subjects(): Subject[] {
		return this.findings.value?.parts.flatMap((part) => ("text" in part && part.subject) || []) ?? [];
	}
}
