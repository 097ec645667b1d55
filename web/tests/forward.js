// A port forward, as `ssh -L` makes one, that a test can cut, delay and restore.

import { once } from "node:events";
import { connect, createServer } from "node:net";

export class Forward {
	/** Requests that match it are held until `restore`. */
	#delayed = null;
	/** Those that match it lose their connection. */
	#dropped = null;
	#held = [];
	#sockets = new Set();
	#listener = createServer((socket) => this.#relay(socket));
	/** It keeps its port meanwhile, which another socket could otherwise take. */
	#isCut = false;
	#target;

	/** Returns the address that leads to `url` through it. */
	async open(url) {
		this.retarget(url);
		await once(this.#listener.listen(0, "127.0.0.1"), "listening");
		return url.replace(/:\d+/, `:${this.#listener.address().port}`);
	}

	retarget(url) {
		this.#target = Number(new URL(url).port);
	}

	cut() {
		this.#isCut = true;
		for (const socket of this.#sockets) socket.destroy();
	}

	async close() {
		this.cut();
		await once(this.#listener.close(), "close");
	}

	delay(pattern = /./) {
		this.#delayed = pattern;
	}

	drop(pattern) {
		this.#dropped = pattern;
	}

	restore() {
		this.#isCut = false;
		this.#delayed = this.#dropped = null;
		for (const send of this.#held.splice(0)) send();
	}

	#relay(near) {
		if (this.#isCut) return void near.destroy();
		const far = connect(this.#target, "127.0.0.1");
		for (const [socket, other] of [[near, far], [far, near]]) {
			this.#sockets.add(socket);
			socket.on("error", () => other.destroy());
			socket.on("close", () => this.#sockets.delete(socket) && other.end());
		}
		far.pipe(near);
		near.on("data", (request) => {
			if (this.#dropped?.test(request)) near.destroy();
			else if (this.#delayed?.test(request)) this.#held.push(() => far.write(request));
			else far.write(request);
		});
	}
}
