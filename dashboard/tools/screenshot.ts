// Takes the README's picture, of the binary at ERELONG_BIN.

import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { launch, newTab } from "../tests/support/browser.ts";
import { serve } from "../tests/support/server.ts";
import { stock, trade } from "./shop.ts";

await using server = await serve();
await using browser = await launch();
const api = await server.api();
await stock(api);
const closing = new AbortController();
const trading = trade(api, closing.signal);

const page = await newTab(browser, api, { viewport: { width: 1280, height: 872 }, deviceScaleFactor: 1.5 });
await page.goto(api.url);
// Rates are measured while the page is open.
await setTimeout(62_000);
await page.screenshot({ path: join(import.meta.dirname, "../../docs/images/dashboard.png") });
closing.abort();
await trading;
