// The connection to the server: whether it works, and when it is back.

import type { Failure } from "../protocol";

const CUT = "The server does not answer. Is wakeline view still running, and its port still forwarded? This page goes on once it answers.";
const SILENT = "The server has not answered for some seconds, so the connection may hang. This page goes on once it answers.";
const REPLACED =
	"wakeline view was started again, and this address is no longer valid. " +
	"Open the one that it printed; add what follows # here to return to the same view.";

/** The cheapest query. */
const PROBE = "api/overview?width=1";
/** In milliseconds: between probes of a cut link, and before a query that is still open raises doubt. */
const PROBE_PAUSE = 500;
const PATIENCE = 1500;

/** A failure that is not the query's own, so that it is worth asking again once `back` settles. */
export class LinkError extends Error {
	constructor(readonly back: Promise<void>) {
		super("Not loaded: there is no link to the server.");
	}
}

/** The status of a reply with another token, and the first of those that only a proxy gives. */
const FORBIDDEN = 403;
const SERVER_ERROR = 500;

class Link {
	/** They learn what is wrong with the link, or null when nothing is any more. */
	readonly listeners: ((trouble: string | null) => void)[] = [];
	private trouble: string | null = null;
	private probing: Promise<void> | null = null;

	async get<T>(target: string, read: (response: Response) => Promise<T>, signal?: AbortSignal): Promise<T> {
		// Only a probe can tell a slow report from a link that hangs.
		const doubt = setInterval(() => void this.probe(), PATIENCE);
		let trouble = CUT;
		let failure: Failure | null = null;
		try {
			const response = await fetch(target, { signal });
			if (response.ok) return await read(response);
			if (response.status === FORBIDDEN) trouble = REPLACED;
			else if (response.status < SERVER_ERROR) failure = (await response.json()) as Failure;
		} catch (error) {
			if (signal?.aborted) throw error;
		} finally {
			clearInterval(doubt);
		}
		if (failure) throw new Error(failure.error);
		this.report(trouble);
		throw new LinkError(pause(PROBE_PAUSE).then(() => this.probe()));
	}

	/** Settles once the server answers. */
	private probe(): Promise<void> {
		return (this.probing ??= this.probeUntilAnswered().finally(() => (this.probing = null)));
	}

	private async probeUntilAnswered(): Promise<void> {
		for (;;) {
			const silence = setTimeout(() => this.report(this.trouble ?? SILENT), PATIENCE);
			const response = await fetch(PROBE).catch(() => null);
			clearTimeout(silence);
			if (response?.ok) return this.report(null);
			this.report(response?.status === FORBIDDEN ? REPLACED : CUT);
			await pause(PROBE_PAUSE);
		}
	}

	private report(trouble: string | null): void {
		if (trouble === this.trouble) return;
		this.trouble = trouble;
		for (const listener of this.listeners) listener(trouble);
	}
}

function pause(milliseconds: number): Promise<void> {
	return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Asks until the link lets an answer through. */
export async function insist<T>(ask: () => Promise<T>): Promise<T> {
	for (;;) {
		try {
			return await ask();
		} catch (error) {
			if (!(error instanceof LinkError)) throw error;
			await error.back;
		}
	}
}

export const link = new Link();
