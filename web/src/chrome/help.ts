// The list of keys and gestures.

import { button, el } from "../dom";

const SECTIONS: Record<string, [string, string][]> = {
	Move: [
		["W  S", "Zoom in and out, at the pointer"],
		["A  D", "Pan left and right"],
		["Ctrl+wheel", "Zoom; on the ruler, the wheel alone"],
		["Shift+drag", "Pan; on the ruler, a drag alone"],
		["F", "Zoom to the selection"],
		["0", "Show the whole trace"],
		["G", "Go to a time"],
		["Alt+←", "Back to the previous view"],
		["/", "Search by name, glob, TID or PID; Enter leads there"],
	],
	Select: [
		["click", "Select an interval; explain it if it is a wait"],
		["drag", "Select a range; explain it for that thread"],
		["↑  ↓", "Select in the row above or below"],
		["←  →", "Step through intervals; fold or unfold a group"],
		["M", "Make the selection, or the view, the range"],
		["Esc", "Clear the selection, then the range, then the path"],
	],
	Explain: [
		["Enter", "The critical path of the selected wait"],
		["P", "The critical path of the thread, over the range or its life"],
		["B", "Follow the waker backwards"],
		["N", "Return from the waker"],
	],
	Show: [
		["1 … 9", "Switch a layer on or off"],
		["C", "Gather the path's threads on top"],
		["L", "Only rows with an arrow in view"],
		["O", "Reorder rows to shorten arrows"],
		["T", "Light or dark"],
		["?", "This help"],
	],
};

export function helpDialog(): HTMLDialogElement {
	const sections = Object.entries(SECTIONS).map(([title, entries]) => {
		const items = entries.flatMap(([keys, words]) => [el("dt", {}, ...keys.split("  ").map((key) => el("kbd", {}, key))), el("dd", {}, words)]);
		return el("section", {}, el("h3", {}, title), el("dl", {}, ...items));
	});
	const dialog = el("dialog", { "aria-label": "Help" });
	const top = el("div", { class: "tools" }, el("h2", { class: "scope" }, "Keys and gestures"), button("Close", () => dialog.close()));
	dialog.append(top, el("div", { class: "sections" }, ...sections));
	return dialog;
}
