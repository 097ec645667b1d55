// Where the page's data comes from: the server, or the page itself.

import type * as P from "../protocol";
import { link } from "./link";

type None = Record<string, never>;

/** Each query's parameters and reply. */
export interface Queries {
	trace: [None, P.Trace];
	overview: [{ width: number }, P.Overview];
	bars: [P.BarsQuery, P.Bars];
	groups: [P.BarsQuery, P.Bars];
	arrows: [P.ArrowsQuery, P.Arrows];
	linked: [P.LinkedQuery, P.Linked];
	interval: [P.MomentQuery, P.IntervalReply];
	stack: [P.MomentQuery, P.Stack];
	path: [P.PathQuery, P.Path];
	tracks: [None, P.Tracks];
	track: [P.TrackQuery, P.TrackValues];
	causes: [{ thread: P.RowId; from: P.Time; to: P.Time }, P.Causes];
	queues: [None, P.QueueList];
	queue: [P.View & { id: number }, P.QueueView];
	scatter: [P.ScatterQuery, P.Scatter];
	report: [P.ReportQuery, P.Report];
}

export type QueryName = keyof Queries;
export type Query<N extends QueryName> = Queries[N][0];
export type Reply<N extends QueryName> = Queries[N][1];

export interface Source {
	/** Null with a server. Otherwise the command that starts one. */
	command: string | null;
	ask<N extends QueryName>(name: N, query: Query<N>, signal?: AbortSignal): Promise<Reply<N>>;
	/** A report as the command itself writes it. */
	file(query: P.ReportQuery, signal?: AbortSignal): Promise<Blob>;
}

function target(name: string, query: object): string {
	const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== false);
	const parameters = new URLSearchParams(given.map(([key, value]) => [key, value === true ? "1" : String(value)]));
	return `api/${name}?${parameters.toString().replace(/%2C/g, ",")}`;
}

export const server: Source = {
	command: null,
	ask: <N extends QueryName>(name: N, query: Query<N>, signal?: AbortSignal) =>
		link.get(target(name, query), (response) => response.json() as Promise<Reply<N>>, signal),
	file: (query, signal) => link.get(target("report", query), (response) => response.blob(), signal),
};
