// Keeps the state in the address, with one step of Back for each thing that a person does.

import { toFragment } from "./state";
import type { State } from "./state";

/** Turns of the wheel, or presses of one key, make one step until they pause for this many milliseconds. */
const PAUSE = 1000;

/** Scrolling and the theme are kept for a reload, but are nothing to go back to. */
function place(state: State): string {
	return toFragment({ ...state, top: null, theme: null });
}

function gestureOf(event: Event): string {
	if (!(event instanceof KeyboardEvent)) return event.type;
	const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "checkbox" && event.key !== "Enter";
	return isTyping ? "typing" : event.key;
}

export class Steps {
	/** The state came from the address, and the person has done nothing since. */
	isRestored = true;
	private recorded: State;
	/** Whether the next change is a new step. Others amend the last, as when a reply completes a click. */
	private isNew = false;
	private last = { gesture: "", time: 0 };

	/** `restore` makes the state that of the address. */
	constructor(private readonly current: () => State, restore: () => void) {
		this.recorded = current();
		history.scrollRestoration = "manual";
		window.addEventListener("popstate", () => {
			restore();
			this.isRestored = true;
			this.recorded = current();
			this.isNew = false;
			this.last.gesture = "";
		});
		for (const type of ["pointerdown", "keydown", "wheel"]) {
			window.addEventListener(type, (event) => this.note(event), { capture: true, passive: true });
		}
	}

	record(): void {
		const state = this.current();
		const isStep = this.isNew && place(state) !== place(this.recorded);
		history[isStep ? "pushState" : "replaceState"](null, "", `#${toFragment(state)}`);
		this.isNew &&= !isStep;
		this.recorded = state;
	}

	private note(event: Event): void {
		const { last } = this;
		this.isRestored = false;
		this.last = { gesture: gestureOf(event), time: event.timeStamp };
		// Half a word is nothing to go back to, however slowly it was typed.
		const goesOn = last.gesture === "typing" || event.timeStamp - last.time < PAUSE;
		if (event.type !== "pointerdown" && this.last.gesture === last.gesture && goesOn) return;
		if (place(this.current()) !== place(this.recorded)) this.record();
		this.isNew = true;
	}
}
