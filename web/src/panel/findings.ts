// The findings of plain `why`, each a card that leads to its worst instance.

import { explainThread, frame } from "../actions";
import type { App } from "../app";
import { button, el } from "../dom";
import { duration, printable } from "../format";
import type { Instance, Report, Subject } from "../protocol";
import { causeBadge } from "./causes";
import { noteNodes } from "./tab";

function showInstance(app: App, { thread, start, end, focus: [from, to] }: Instance): void {
	app.set({ path: { thread, start, end }, pathFirst: true, search: "", top: null, moment: null, range: null });
	frame(app, { from, to }, 0.15);
}

/** Stands for the command that the finding suggests typing next. */
function nextStep(app: App, { span }: Subject, command: string): HTMLElement | false {
	if (!app.hasServer) return false;
	if (span !== null) return button("Show the tail", () => app.set({ tab: "scatter", span, slow: null }));
	const [, selector] = / --thread '?([^\s']+)'?$/.exec(command) ?? [];
	const thread = app.trace.rows.find((row) => row.selector === selector);
	return selector !== undefined && thread !== undefined && button(`Follow ${app.title(thread.id)}`, () => explainThread(app, thread.id));
}

function card(app: App, subject: Subject, headline: string, more: string[]): HTMLElement {
	const { worst } = subject;
	const isCommand = (line: string) => line.startsWith("Next: ");
	const node = el(
		"article",
		{ class: "finding" },
		causeBadge(subject.span === null ? subject.cause : "tail", subject.isSeen),
		el("div", { class: "words" }, el("h2", {}, headline), ...more.filter((line) => !isCommand(line)).map((line) => el("p", {}, line))),
		el(
			"div",
			{ class: "tools" },
			worst && button("Show the worst", () => showInstance(app, worst), { title: `${duration(worst.end - worst.start)} of ${app.title(worst.thread)}` }),
			nextStep(app, subject, more.find(isCommand) ?? ""),
		),
	);
	if (!worst) return node;
	node.classList.add("jumps");
	node.addEventListener("click", ({ target }) => {
		// Selecting words to copy them ends in a click too.
		if (!(target instanceof HTMLButtonElement) && getSelection()?.isCollapsed !== false) showInstance(app, worst);
	});
	return node;
}

export function findingNodes(app: App, report: Report): HTMLElement[] {
	const paragraphs: { subject?: Subject; line: string; more: string[] }[] = [];
	for (const part of report.parts) {
		if (!("text" in part)) continue;
		const last = paragraphs[paragraphs.length - 1];
		if (part.text.startsWith(" ") && last?.subject) last.more.push(printable(part.text.trim()));
		else paragraphs.push({ subject: part.subject, line: printable(part.text), more: [] });
	}
	return [
		...paragraphs.map(({ subject, line, more }, place) =>
			subject ? card(app, subject, line, more) : el("p", { class: place === 0 ? "verdict" : "note" }, line)),
		...noteNodes(app, report),
	];
}
