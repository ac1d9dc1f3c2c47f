// A test's server and browser tab.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { launch, newTab } from "./browser.ts";
import { type Api, type Process, serve } from "./server.ts";

let browser: Promise<Browser> | undefined;
after(async () => (await browser)?.close());

/** Runs `work` in a new tab. It fails if the page throws, breaks its policy, calls another host or puts a key in a URL. */
export async function inTab(api: Api, work: (page: Page) => Promise<void>, options?: BrowserContextOptions) {
  const page = await newTab(await (browser ??= launch()), api, { timezoneId: "Europe/Berlin", ...options });
  await using context = page.context();
  const faults: string[] = [];
  const checkUrl = (url: string) => (url.startsWith(api.url) && !url.includes(api.key)) || faults.push(url);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content.Security.Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
  context.on("request", (request) => checkUrl(request.url()));
  page.on("framenavigated", (frame) => checkUrl(frame.url()));
  await work(page);
  assert.deepEqual(faults, []);
}

export interface World {
  api: Api;
  server: Process;
  page: Page;
  /** Goes to what follows `#/`. */
  open: (route?: string) => Promise<unknown>;
}

/** A test with a new server, whose manual clock stands at 10:00 in the browser's zone, and a tab signed in as its admin. */
export function scenario(name: string, work: (world: World) => Promise<void>, options?: BrowserContextOptions) {
  test(name, async () => {
    await using server = await serve("--clock", "manual");
    const api = await server.api();
    await api.call("POST", "clock", { set: "2040-03-01T09:00:00Z" });
    await inTab(
      api,
      (page) => work({ api, server, page, open: (route = "") => page.goto(`${api.url}/#/${route}`) }),
      options,
    );
  });
}

/** Repeats `check` until it passes. */
export async function eventually<T>(check: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + Number(process.env.PATIENCE_MS ?? 120_000);
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await setTimeout(25);
    }
  }
}

/** Waits until `locator` finds exactly these texts. */
export function shows(locator: Locator, ...texts: string[]) {
  return eventually(async () => assert.deepEqual(await locator.allTextContents(), texts));
}

export function sees(page: Page, text: string | RegExp) {
  return page.getByText(text).first().waitFor();
}

/** Waits until the table's rows have these names. */
export function lists(page: Page, ...names: string[]) {
  return shows(page.locator("tbody th a"), ...names);
}

export function press(scope: Page | Locator, name: string) {
  return scope.getByRole("button", { name, exact: true }).click();
}

export function follow(page: Page, name: string | RegExp) {
  return page.getByRole("link", { name }).click();
}

export async function signIn(page: Page, key: string) {
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
}
