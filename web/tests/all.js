// Every test of the page, in one process so that they share a browser.

import { after, describe } from "node:test";
import { agreement } from "./agreement.js";
import { figures } from "./figures.js";
import { shutDown } from "./harness.js";
import { history } from "./history.js";
import { keys } from "./keys.js";
import { layers } from "./layers.js";
import { link } from "./link.js";
import { navigation } from "./navigation.js";
import { paths } from "./paths.js";
import { rows } from "./rows.js";
import { savedPage } from "./saved.js";
import { tables } from "./tables.js";

describe("the page of wakeline view", { concurrency: 3 }, () => {
	after(shutDown);
	for (const suite of [rows, navigation, history, keys, layers, paths, tables, figures, agreement, link, savedPage]) suite();
});
