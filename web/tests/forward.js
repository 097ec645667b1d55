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
	#port = 0;
	#target;

	/** Returns the address that leads to `url` through it. */
	async open(url) {
		this.retarget(url);
		await this.restore();
		return url.replace(/:\d+/, `:${this.#port}`);
	}

	retarget(url) {
		this.#target = Number(new URL(url).port);
	}

	async cut() {
		const closed = new Promise((resolve) => this.#listener.close(resolve));
		for (const socket of this.#sockets) socket.destroy();
		await closed;
	}

	delay(pattern = /./) {
		this.#delayed = pattern;
	}

	drop(pattern) {
		this.#dropped = pattern;
	}

	async restore() {
		this.#delayed = this.#dropped = null;
		for (const send of this.#held.splice(0)) send();
		if (this.#listener.listening) return;
		await once(this.#listener.listen(this.#port, "127.0.0.1"), "listening");
		this.#port = this.#listener.address().port;
	}

	#relay(near) {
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
