// Where the page's data comes from: the server, or the page itself.

import type * as P from "../protocol";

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

async function get(name: string, query: object, signal?: AbortSignal): Promise<Response> {
	const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== false);
	const parameters = new URLSearchParams(given.map(([key, value]) => [key, value === true ? "1" : String(value)]));
	const response = await fetch(`api/${name}?${parameters.toString().replace(/%2C/g, ",")}`, { signal }).catch(() => {
		throw new Error("The server does not answer. Is wakeline view still running?");
	});
	if (!response.ok) throw new Error(((await response.json()) as P.Failure).error);
	return response;
}

export const server: Source = {
	command: null,
	ask: async <N extends QueryName>(name: N, query: Query<N>, signal?: AbortSignal) =>
		(await (await get(name, query, signal)).json()) as Reply<N>,
	file: async (query, signal) => (await get("report", query, signal)).blob(),
};
