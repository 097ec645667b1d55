// Puts the page together.

import { App } from "./app";
import { header } from "./chrome/header";
import { helpDialog } from "./chrome/help";
import { listenToKeys } from "./chrome/keys";
import { layerBar } from "./chrome/layers";
import { filters, linkAlert, notes, status } from "./chrome/status";
import { embeddedSource } from "./data/embedded";
import { insist } from "./data/link";
import { server } from "./data/source";
import { el } from "./dom";
import { followSystemTheme } from "./draw/theme";
import { printable } from "./format";
import { panel } from "./panel/panel";
import type { Embedded } from "./protocol";
import { overview, ruler } from "./timeline/axis";
import { listenToPointer } from "./timeline/pointer";
import { queueRows } from "./timeline/queues";
import { Rows } from "./timeline/rows";
import { Tooltip } from "./timeline/tooltip";

async function start(): Promise<void> {
	const saved = document.getElementById("wakeline-data")?.textContent;
	const source = saved ? embeddedSource(JSON.parse(saved) as Embedded) : server;
	document.body.append(linkAlert());
	const app = new App(await insist(() => source.ask("trace", {})), source);
	document.title = `${printable(app.trace.name)} – wakeline`;
	followSystemTheme(() => app.redraw());

	const rows = new Rows(app);
	const tooltip = new Tooltip(app, rows);
	const help = helpDialog();
	const top = header(app, rows, help);
	const above = [layerBar(app), overview(app), ruler(app), queueRows(app)];
	const below = [status(app), panel(app), tooltip];
	const nodes = [top.node, filters(app), notes(app), ...[...above, rows, ...below].map(({ node }) => node), help];
	document.body.append(el("main", { class: app.trace.hosts.length > 1 && "several-hosts" }, ...nodes));
	// The rows go first, since they measure the width that the others draw in.
	app.parts = [rows, top, ...above, ...below];
	listenToPointer(app, rows);
	listenToKeys(app, rows, tooltip, top, help);
	rows.node.focus();
	app.redraw();
}

start().catch((error: Error) => document.body.append(el("p", { class: "error fatal", role: "alert" }, error.message)));
