// Times, durations and names as people read and type them.

import type { Row, Time, Trace } from "./protocol";

export interface Stretch {
	from: Time;
	to: Time;
}

export function clamp(value: number, least: number, most: number): number {
	return Math.max(least, Math.min(value, most));
}

function roundToEven(value: number): number {
	const nearest = Math.round(value);
	return nearest - value === 0.5 ? nearest - (nearest % 2) : nearest;
}

/** In the units and digits of the command line. */
export function duration(ns: number): string {
	if (ns < 0) return `-${duration(-ns)}`;
	if (ns < 1000) return ns === 0 ? "0" : `${Math.round(ns)} ns`;
	const [size, unit] = ns >= 999.95e6 ? [1e9, "s"] : ns >= 999.95e3 ? [1e6, "ms"] : [1e3, "us"];
	const decimals = ns / size < 9.995 || unit === "s" ? 2 : 1;
	return `${(roundToEven(ns / (size / 10 ** decimals)) / 10 ** decimals).toFixed(decimals)} ${unit}`;
}

/** Seconds since the start of the trace, as `--time-limit` takes them. */
export function offset(time: Time, decimals = 6): string {
	return `${time < 0 ? "" : "+"}${(time / 1e9).toFixed(decimals)}`;
}

/** Seconds on the trace's own clock, which a double cannot hold. */
export function clock(trace: Trace, time: Time): string {
	const ns = BigInt(trace.origin) + BigInt(Math.round(time));
	const digits = (ns < 0n ? -ns : ns).toString().padStart(10, "0");
	return `${ns < 0n ? "-" : ""}${digits.slice(0, -9)}.${digits.slice(-9)}`;
}

const compactNumber = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export function compact(value: number): string {
	if (value >= 1000 && value < 10_000) return String(Math.round(value));
	return compactNumber.format(value).replace("B", "G");
}

export function counted(count: number, noun: string): string {
	return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function share(part: number, whole: number): string {
	return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/** Spells out the characters that would be invisible, or would reverse the text around them. */
export function printable(text: string): string {
	return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
		const code = character.charCodeAt(0).toString(16).padStart(2, "0");
		return character === "\n" ? "\\n" : character === "\t" ? "\\t" : `\\${code.length > 2 ? "u" : "x"}${code}`;
	});
}

export function rowName(row: Row): string {
	return row.kind === "cpu" ? `CPU ${row.cpu}` : printable(row.name) || "(no name)";
}

/** A thread's TID, with `#N` if others had it too. */
export function tidText({ selector = "" }: Row): string {
	return selector.slice(selector.lastIndexOf("/") + 1);
}

export function rowTitle(trace: Trace, row: Row | undefined): string {
	if (!row) return "unknown";
	if (row.selector) return `${rowName(row)} (${printable(row.selector)})`;
	const host = trace.hosts.length > 1 ? printable(trace.hosts[row.host]) : "";
	return row.kind === "cpu" && host ? `${rowName(row)} (${host})` : rowName(row);
}

/** In nanoseconds. The micro sign and the Greek letter look alike. */
const UNITS: Record<string, number> = { ns: 1, us: 1e3, "\u00b5s": 1e3, "\u03bcs": 1e3, ms: 1e6, s: 1e9, min: 60e9, h: 3600e9 };

/** Reads `4.25` on the trace's clock, or `+0.2` and `+200ms` from its start. */
export function parseTime(trace: Trace, text: string): Time | null {
	const [, relative, whole, fraction = "", unit = "s"] = /^\s*(\+?)(?=\.?\d)(\d*)(?:\.(\d*))?\s*([mnu\u00b5\u03bc]?s|min|h)?\s*$/.exec(text) ?? [];
	if (whole === undefined) return null;
	const ns = (BigInt(`0${whole}${fraction}`) * BigInt(UNITS[unit])) / BigInt(`1${"0".repeat(fraction.length)}`);
	return Number(relative ? ns : ns - BigInt(trace.origin));
}
