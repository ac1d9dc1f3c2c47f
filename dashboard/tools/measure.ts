// Times how long pages take to open, on a store with ten messages and on one with ten million and 10,000 queues.
// Give an optimized binary as ERELONG_BIN. The large store takes a few GB in the temporary folder.

import type { Browser } from "playwright-core";
import { launch, newTab } from "../tests/support/browser.ts";
import { type Api, serve, times } from "../tests/support/server.ts";

const ROUNDS = 9;
const MONTH_S = 30 * 86_400;

/** Each page, and what must be on the screen for it to count as open. */
const PAGES = [
  ["Overview, first rows", "", ["tbody th a"]],
  ["Overview, with every queue summed", "", ["tbody th a", ".tiles dd[title]"]],
  ["Queue, with its chart", "queues/mail", ["tbody th a", ".bars a"]],
  ["Queue, dead messages", "queues/mail?status=dead", ["tbody th a", ".bars a"]],
  ["Message", "queues/mail/messages/1-00000000", [".block"]],
] as const;

export async function fill(api: Api, messages: number, queues: number) {
  const payload = { to: "a@example.org", text: "x".repeat(220) };
  await api.sendDead("mail", "mailbox full", { payload });
  const batch = times(Math.min(messages - 1, 1000), () => ({
    payload,
    after: `${3600 + Math.floor(Math.random() * MONTH_S)}s`,
  }));
  const body = JSON.stringify({ messages: batch });
  for (let sent = 1; sent < messages; sent += batch.length) await api.text("POST", "queues/mail/messages", body);
  await api.createQueues(times(queues - 1, (index) => `tenant-${index}`));
}

/** Milliseconds from the start of navigation, in a new profile with nothing cached. */
async function opening(browser: Browser, api: Api, route: string, selectors: readonly string[]): Promise<number> {
  const page = await newTab(browser, api);
  await using context = page.context();
  await context.addInitScript((selectors) => {
    const { promise, resolve } = Promise.withResolvers();
    const check = () => {
      if (!selectors.every((selector) => document.querySelector(selector))) return;
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    };
    new MutationObserver(check).observe(document, { childList: true, subtree: true, attributes: true });
    Object.assign(window, { opened: promise });
  }, selectors);
  await page.goto(`${api.url}/#/${route}`);
  return await page.evaluate<number>("opened");
}

export async function compare(browser: Browser, small: Api, large: Api) {
  const median = (samples: number[]) => `${Math.round(samples.toSorted((a, b) => a - b)[ROUNDS >> 1])} ms`;
  for (const [name, route, selectors] of PAGES) {
    const samples: number[][] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      for (const [side, api] of [small, large].entries())
        samples[side].push(await opening(browser, api, route, selectors));
    }
    console.log(`| ${name} | ${samples.map(median).join(" | ")} |`);
  }
}

if (import.meta.main) {
  await using smallServer = await serve();
  await using largeServer = await serve();
  const [small, large] = [await smallServer.api(), await largeServer.api()];
  await fill(small, 10, 10);
  await fill(large, 10_000_000, 10_000);
  await using browser = await launch();
  await compare(browser, small, large);
}
