// Which lines a search finds. It takes whatever the page or a command prints for a row, and what `--thread` takes.

import { printable, rowName, rowTitle, tidText } from "../format";
import type { Row, Trace } from "../protocol";

export type Search = (label: string, row?: Row) => boolean;

/** The kernel cuts a thread's name to this many bytes. */
const LONGEST_NAME = 15;

/** As fnmatch reads `*`, `?` and `[...]`. Null for a plain word. */
function globOf(word: string): RegExp | null {
	if (!/[*?[]/.test(word)) return null;
	const source = word.replace(/\[([!^]?)([^\]]+)\]|\*+|[?$()+.[\\\]^{|}]/g, (text, not?: string, set?: string) => {
		if (set) return `[${not && "^"}${set.replace(/\\/g, "\\\\")}]`;
		return text[0] === "*" ? ".*" : text === "?" ? "." : `\\${text}`;
	});
	try {
		return new RegExp(`^${source}$`, "s");
	} catch {
		// A range that runs backwards.
		return null;
	}
}

function wordSearch(trace: Trace, word: string): Search {
	const glob = globOf(word);
	// A title such as `make (412)`, or a row's name and note.
	const [, name, id] = /^(.*?)[ (]+([^ ()]+)\)?$/.exec(word) ?? [];
	const fits = (text: string) => text.includes(word) || (glob?.test(text) ?? false);
	const namesOf = (row: Row) => [rowName(row), ...(row.formerNames ?? []).map(printable)].map((each) => each.toLowerCase());

	function idsOf(row: Row, withPid: boolean): string[] {
		const { host, tid, pid } = row;
		const own = [String(tid), tidText(row), ...(withPid && pid !== undefined ? [String(pid)] : [])];
		return [...own, ...own.map((each) => `${printable(trace.hosts[host]).toLowerCase()}/${each}`)];
	}

	return (label, row) => {
		if (row?.kind !== "thread") return fits(label.toLowerCase()) || (row !== undefined && rowTitle(trace, row).toLowerCase() === word);
		const names = namesOf(row);
		const isCutFromWord = row.name.length === LONGEST_NAME && word.startsWith(row.name.toLowerCase()) && !word.endsWith(")");
		return names.some(fits) || isCutFromWord || idsOf(row, true).includes(word) || (names.some((each) => each.trim() === name) && idsOf(row, false).includes(id));
	};
}

/** Commas separate several words, unless a name has them. Null if the text has no word. */
export function searchFor(trace: Trace, text: string): Search | null {
	const searchOf = (word: string) => wordSearch(trace, word.trim().replace(/\\,/g, ",").toLowerCase());
	const words = text.match(/(?:\\,|[^,])+/g)?.filter((word) => word.trim()) ?? [];
	const whole = searchOf(text);
	if (words.length > 1 && trace.rows.some((row) => whole(row.name, row))) return whole;
	const searches = words.map(searchOf);
	return searches.length > 0 ? (label, row) => searches.some((search) => search(label, row)) : null;
}
