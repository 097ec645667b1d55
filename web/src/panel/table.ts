// A sortable table whose rows lead somewhere.

import { button, el, fill } from "../dom";
import { counted, duration, offset, printable } from "../format";
import { PATH_STATES } from "../protocol";
import type { Column, Table, TableOrder } from "../protocol";

export type Cell = Table["rows"][number][number];
/** Gives a row's action, if it has one. */
export type Jump = (cells: Cell[]) => (() => void) | null;

type Order = Omit<TableOrder, "table">;
/** Keeps a table's order for it. The rows of a cut table must come in that order. */
export interface Sorter {
	order: Order | null;
	choose(order: Order): void;
}

const PAGE = 200;

export function swatch(state: string): HTMLElement {
	return el("span", { class: `swatch ${state}`, "aria-hidden": "true" });
}

function cellText({ type }: Column, cell: Cell): string {
	if (cell === null) return type === "text" ? "" : "–";
	if (typeof cell !== "number") return printable(String(cell));
	if (type === "time") return offset(cell);
	if (type === "duration") return duration(cell);
	if (type === "percent") return `${cell.toFixed(1)}%`;
	return type === "real" ? cell.toFixed(2) : String(cell);
}

function cellNode(column: Column, cell: Cell): HTMLElement {
	const isState = column.name === "state" && PATH_STATES.some((state) => state === cell);
	const node = el("td", { class: column.type }, isState && swatch(String(cell)), cellText(column, cell));
	if (column.type === "percent") node.style.setProperty("--share", `${Number(cell)}%`);
	return node;
}

/** Empty cells go last in either direction. */
function compare(a: Cell, b: Cell, direction: number): number {
	if (a === null || b === null) return Number(a === null) - Number(b === null);
	return direction * (typeof a === "number" && typeof b === "number" ? a - b : String(a).localeCompare(String(b)));
}

function groupRow(columns: Column[]): HTMLElement | false {
	const cells: HTMLTableCellElement[] = [];
	columns.forEach(({ group }, place) => {
		if (place > 0 && group === columns[place - 1].group) cells[cells.length - 1].colSpan++;
		else cells.push(el("td", { class: group && "group" }, group));
	});
	return columns.some(({ group }) => group) && el("tr", {}, ...cells);
}

export function tableNode(table: Table, jump: Jump, sorter?: Sorter): HTMLElement {
	const shown = table.columns.flatMap((column, place) => (column.heading === null ? [] : [{ column, place }]));
	const evidence = table.columns.findIndex(({ name }) => name === "evidence");
	let { rows } = table;
	const body = el("tbody");
	const footer = el("p", { class: "note" });
	let limit = PAGE;

	function rowNode(cells: Cell[]): HTMLElement {
		const action = jump(cells);
		const node = el("tr", action ? { class: "jumps", tabindex: 0 } : {}, ...shown.map(({ column, place }) => cellNode(column, cells[place])));
		node.classList.toggle("inferred", cells[evidence] === "inferred");
		node.addEventListener("click", () => action?.());
		node.addEventListener("keydown", (event) => {
			const neighbour = { ArrowDown: node.nextElementSibling, ArrowUp: node.previousElementSibling }[event.key];
			if (event.key === "Enter") action?.();
			else if (neighbour instanceof HTMLElement) neighbour.focus();
			else return;
			event.preventDefault();
		});
		return node;
	}

	function show(more = 0): void {
		limit += more;
		fill(body, ...rows.slice(0, limit).map(rowNode));
		fill(
			footer,
			rows.length > limit && button(`Show more of ${counted(rows.length, "row")}`, () => show(4 * PAGE)),
			table.cut && ` These are the first ${counted(rows.length, "row")}; the CSV has all.`,
		);
	}

	const headings = shown.map(({ column, place }) => {
		const heading = el("th", { class: column.type, scope: "col" });
		heading.append(button(column.heading ?? "", () => {
			const order = { column: place, falling: heading.ariaSort ? heading.ariaSort === "ascending" : column.type !== "text" };
			sorter?.choose(order);
			sort(order);
		}));
		return heading;
	});

	function sort({ column, falling }: Order): void {
		shown.forEach(({ place }, i) => (headings[i].ariaSort = place !== column ? null : falling ? "descending" : "ascending"));
		if (!table.cut || !sorter) rows = [...table.rows].sort((a, b) => compare(a[column], b[column], falling ? -1 : 1));
		show();
	}

	if (sorter?.order) sort(sorter.order);
	else show();
	return el("div", {}, el("table", {}, el("thead", {}, groupRow(shown.map(({ column }) => column)), el("tr", {}, ...headings)), body), footer);
}
