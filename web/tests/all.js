// Every test of the page, in one process so that they share a browser.

import { after, describe } from "node:test";
import { agreement } from "./agreement.js";
import { answers } from "./answers.js";
import { browsers } from "./browsers.js";
import { figures } from "./figures.js";
import { shutDown } from "./harness.js";
import { history } from "./history.js";
import { jumps } from "./jumps.js";
import { keys } from "./keys.js";
import { layers } from "./layers.js";
import { link } from "./link.js";
import { navigation } from "./navigation.js";
import { overview } from "./overview.js";
import { paths } from "./paths.js";
import { rows } from "./rows.js";
import { savedPage } from "./saved.js";
import { search } from "./search.js";
import { tables } from "./tables.js";

describe("the page of wakeline view", { concurrency: 3 }, () => {
	after(shutDown);
	for (const suite of [rows, navigation, history, keys, search, jumps, overview, browsers, layers, paths, tables, figures, agreement, answers, link, savedPage]) suite();
});
