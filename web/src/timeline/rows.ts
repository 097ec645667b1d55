// The scrolling list of lines. Only those near the screen exist, each as text beside its own canvas.

import type { App, Part } from "../app";
import { beginDrawing, el, fill, watcher } from "../dom";
import type { DrawnArrow } from "../draw/arrows";
import { drawGroup, drawRow, drawTrack, drawUnloaded } from "../draw/bars";
import { drawOverlay } from "../draw/overlay";
import { themeName } from "../draw/theme";
import { clamp, printable, share } from "../format";
import type { RowId } from "../protocol";
import { toggled } from "../state";
import { LINE_HEIGHT, buildTree, flatten, foldPlaces, foldsOver } from "./lines";
import type { Line } from "./lines";
import { searchFor } from "./search";

/** Lines beyond each edge, which the browser may scroll in before the next redraw. */
const SPARE_LINES = 4;
/** The first screen has room for this many lines of threads. */
const FEWEST_THREADS = 5;

class LineView {
	readonly label = el("div", { class: "label" });
	readonly canvas = el("canvas", { "aria-hidden": "true" });
	readonly node = el("div", { class: "line", role: "treeitem" }, this.label, this.canvas);
	readonly cursorChanged = watcher();
	readonly textChanged = watcher();
	readonly pictureChanged = watcher();
}

export class Rows implements Part {
	readonly overlay = el("canvas", { class: "overlay", "aria-hidden": "true" });
	private readonly list = el("div", { role: "none" });
	private readonly empty = el("p", { class: "empty" }, "No row passes the search and the switches.");
	readonly content = el("div", { class: "lines", role: "none" }, this.list, this.overlay, this.empty);
	readonly node = el("div", { class: "rows", role: "tree", tabindex: 0, "aria-label": "Threads and CPUs" }, this.content);
	lines: Line[] = [];
	arrows: DrawnArrow[] = [];
	/** The key of the line that the keyboard is on. */
	cursor = "";
	private tree: ReturnType<typeof buildTree> = [];
	private places = new Map<RowId, number>();
	private folds = new Map<RowId, number>();
	private views = new Map<number, LineView>();
	private readonly tracksChanged = watcher();
	private readonly arrangementChanged = watcher();
	private readonly selectionChanged = watcher();
	private readonly topChanged = watcher();
	private readonly layoutChanged = watcher();
	private readonly overlayChanged = watcher();
	private scrolled = 0;
	private isFirstLook = location.hash === "";

	constructor(private readonly app: App) {
		new ResizeObserver(() => app.redraw()).observe(this.node);
		this.node.addEventListener("scroll", () => this.noteScroll(), { passive: true });
	}

	/** The line under a point of the window. */
	lineAt(clientY: number): Line | undefined {
		return this.lines[Math.floor((clientY - this.content.getBoundingClientRect().top) / LINE_HEIGHT)];
	}

	get cursorLine(): Line | undefined {
		return this.lines.find(({ key }) => key === this.cursor);
	}

	toggle(line: Line): void {
		this.app.set({ toggled: toggled(this.app.state.toggled, line.key) });
	}

	moveCursor(steps: number): Line | undefined {
		const current = this.lines.findIndex(({ key }) => key === this.cursor);
		const place = clamp(current < 0 ? Math.ceil(this.scrolled / LINE_HEIGHT) : current + steps, 0, this.lines.length - 1);
		this.cursor = this.lines[place]?.key ?? "";
		this.scrollTo(place);
		return this.lines[place];
	}

	update(): void {
		const { app, node } = this;
		const height = node.clientHeight;
		app.width = Math.max(1, node.clientWidth - this.overlay.offsetLeft);
		this.noteScroll();
		this.arrange();
		this.isFirstLook &&= app.steps.isRestored;
		if (this.isFirstLook) this.makeRoom(height);
		// A reload and Back change the selection too.
		const { moment } = app.state;
		if (this.selectionChanged(moment) && moment) this.cursor = `r${moment.row}`;
		this.reveal();
		const [hasMoved, isRearranged] = [this.topChanged(app.state.top), this.layoutChanged(this.lines, height)];
		// Reordered rows change places at each pan, and the screen is not to run after one of them.
		if (isRearranged && !hasMoved && app.state.top && app.state.reorder && !app.steps.isRestored) this.setTop(this.scrolled);
		else if (hasMoved || isRearranged) this.keepTop();
		const top = this.scrolled;
		const [first, last] = [Math.floor(top / LINE_HEIGHT), Math.ceil((top + height) / LINE_HEIGHT)];
		const { onPath } = app.scene;
		app.scene.request(this.lines, first, last);
		if (onPath !== app.scene.onPath) app.redraw();
		this.showLines(Math.max(0, first - SPARE_LINES), Math.min(this.lines.length, last + SPARE_LINES));

		const { arrows, path, interval } = app.scene;
		if (!this.overlayChanged(app.state, app.width, height, top, this.lines, arrows.value, path.value, interval.value, themeName())) return;
		this.overlay.style.top = `${top}px`;
		const middle = (place?: number) => (place === undefined ? undefined : (place + 0.5) * LINE_HEIGHT - top);
		this.arrows = drawOverlay(beginDrawing(this.overlay, app.width, height), app, {
			height,
			yOf: (row) => middle(this.places.get(row)),
			yOfFold: (row) => middle(this.folds.get(row)),
		});
	}

	private noteScroll(): void {
		if (this.node.scrollTop === this.scrolled) return;
		this.scrolled = this.node.scrollTop;
		this.setTop(this.scrolled);
	}

	private setTop(y: number): void {
		const line = this.lines[Math.floor(y / LINE_HEIGHT)];
		this.app.set({ top: y > 0 && line ? { key: line.key, pixels: y % LINE_HEIGHT } : null });
	}

	/** Holds the top line in its place, whatever comes or goes above it. */
	private keepTop(): void {
		const { top } = this.app.state;
		const place = top ? this.lines.findIndex(({ key }) => key === top.key) : 0;
		const y = place * LINE_HEIGHT + (top?.pixels ?? 0);
		if (place < 0 || y === this.scrolled) return;
		this.node.scrollTop = y;
		this.scrolled = this.node.scrollTop;
	}

	private arrange(): void {
		const { trace, state, scene } = this.app;
		if (this.tracksChanged(scene.tracks.value)) this.tree = buildTree(trace, scene.tracks.value?.tracks ?? []);
		const linked = scene.linked.value?.rows;
		const { search, onlyLinked, pathFirst, reorder } = state;
		const selected = state.moment?.row;
		const pathKey = [state.path?.thread, ...scene.onPath.keys()].join();
		if (!this.arrangementChanged(this.tree, search, state.toggled, onlyLinked, pathFirst, reorder, linked, pathKey, selected)) return;

		const pinned = new Set(state.path && scene.onPath.size > 0 ? [state.path.thread, ...scene.onPath.keys()] : []);
		const path = [...pinned].flatMap((id) => this.app.rows.get(id) ?? []).filter((row) => pathFirst || row.hidden);
		if (selected !== undefined) pinned.add(selected);
		const only = onlyLinked && linked ? new Set([...linked, ...pinned]) : null;
		this.lines = flatten(this.tree, { search: searchFor(trace, search), toggled: state.toggled, only, order: (reorder && linked) || null, pinned, path });
		this.folds = foldPlaces(this.lines);
		this.places = new Map();
		this.lines.forEach(({ row }, place) => row && this.places.set(row.id, place));
		this.content.style.height = `${this.lines.length * LINE_HEIGHT}px`;
		this.empty.hidden = this.lines.length > 0;
		this.scrolled = this.node.scrollTop;
	}

	/** Folds what comes before the threads, the largest group first, until some of them are on the screen. */
	private makeRoom(height: number): void {
		const first = this.lines.findIndex(({ row }) => row?.kind === "thread");
		const needed = Math.min(first + FEWEST_THREADS, this.lines.length);
		if (first < 0 || needed * LINE_HEIGHT <= height) return;
		const groups = this.lines.slice(0, first).filter(({ isOpen, children }) => isOpen && children?.every(({ row, track }) => track ?? (row && row.kind !== "thread")));
		const [largest] = groups.sort((a, b) => (b.children?.length ?? 0) - (a.children?.length ?? 0));
		if (!largest) return;
		this.toggle(largest);
		this.arrange();
		this.makeRoom(height);
	}

	private reveal(): void {
		const { app } = this;
		const { wanted } = app;
		if (wanted === null) return;
		app.wanted = null;
		const folds = this.places.has(wanted) ? [] : foldsOver(this.tree, app.state.toggled, wanted);
		if (!folds) return app.say(`${app.title(wanted)} has no row, as the options of wakeline view leave it out.`);
		// Each remedy is tried only if the row is still missing.
		for (const remedy of [{ search: "" }, { onlyLinked: false }, { toggled: folds.reduce(toggled, app.state.toggled) }]) {
			if (this.places.has(wanted)) break;
			app.set(remedy);
			this.arrange();
		}
		const place = this.places.get(wanted);
		if (place === undefined) return;
		this.cursor = this.lines[place].key;
		this.scrollTo(place);
	}

	/** Scrolls just enough for a line near the screen, and centres any other. */
	private scrollTo(place: number): void {
		const [y, height] = [place * LINE_HEIGHT, this.node.clientHeight];
		const nearest = clamp(this.scrolled, y + LINE_HEIGHT - height, y);
		this.setTop(Math.abs(nearest - this.scrolled) > 2 * LINE_HEIGHT ? y - height / 2 : nearest);
	}

	private showLines(first: number, last: number): void {
		const spare = [...this.views].filter(([place]) => place < first || place >= last).map(([, view]) => view);
		const views = new Map<number, LineView>();
		for (const view of spare) view.node.remove();
		// In the document's order too, for screen readers and for copying.
		let next: Node | null = null;
		for (let place = last - 1; place >= first; place--) {
			const view = this.views.get(place) ?? spare.pop() ?? new LineView();
			if (!view.node.isConnected) this.list.insertBefore(view.node, next);
			next = view.node;
			views.set(place, view);
			this.write(view, this.lines[place], place);
			this.paint(view, this.lines[place]);
		}
		this.views = views;
	}

	private write(view: LineView, line: Line, place: number): void {
		const { trace, scene, state } = this.app;
		const { row, isOpen } = line;
		const path = scene.path.value;
		const time = path && row ? scene.onPath.get(row.id) : undefined;
		const part = path && time !== undefined ? share(time, path.end - path.start) : "";
		const isCursor = line.key === this.cursor;
		const isLit = part !== "" || (path !== null && path.thread === row?.id);
		const { node, label } = view;
		// The first of two clicks moves the cursor. New words under the pointer could lose the second.
		if (view.cursorChanged(line, isCursor)) {
			node.ariaSelected = String(isCursor);
			if (isCursor) this.node.setAttribute("aria-activedescendant", `line-${line.key}`);
		}
		if (!view.textChanged(line, place, part, isLit, path !== null)) return;
		const isOutsideHost = state.reorder || (state.pathFirst && isLit);
		const host = isOutsideHost && trace.hosts.length > 1 && row?.tid !== undefined ? `${printable(trace.hosts[row.host])}/` : "";
		node.id = `line-${line.key}`;
		node.className = `line ${isOpen !== undefined ? "group" : (row?.kind ?? "track")} ${isLit ? "lit" : path ? "dimmed" : ""}`;
		node.classList.toggle("after-group", place > 0 && (isOpen !== undefined || line.depth < this.lines[place - 1].depth));
		node.style.top = `${place * LINE_HEIGHT}px`;
		node.ariaLevel = String(line.depth + 1);
		node.ariaExpanded = isOpen === undefined ? null : String(isOpen);
		label.style.paddingLeft = `${22 + 12 * line.depth}px`;
		const formerly = row?.formerNames ? `, earlier ${row.formerNames.map(printable).join(", ")}` : "";
		label.title = row ? this.app.title(row.id) + formerly : line.label;
		fill(label, el("span", { class: "name" }, line.label), el("span", { class: "note" }, host + line.note), part && el("span", { class: "share" }, part));
	}

	private paint(view: LineView, line: Line): void {
		const { row, track } = line;
		const { app } = this;
		const { scene } = app;
		const group = scene.barsOfGroup(line);
		const data = row ? scene.bars.get(row.id) : track ? scene.valuesOf(track) : group;
		const loaded = scene.loadedOf(line);
		const lack = !app.hasServer ? "not in this page; unfold these rows" : scene.error ? "not loaded" : "loading…";
		if (!view.pictureChanged(row, track, data, loaded.from, loaded.to, lack, scene.path.value, app.state.view, app.width, themeName())) return;
		const pen = beginDrawing(view.canvas, app.width, LINE_HEIGHT);
		if (row) drawRow(pen, app, row);
		else if (track) drawTrack(pen, app, track);
		else if (group) drawGroup(pen, app, group);
		drawUnloaded(pen, app, loaded, lack);
	}
}
