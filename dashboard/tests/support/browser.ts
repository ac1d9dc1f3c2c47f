// The machine's own Chromium.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import type { Api } from "./server.ts";

export function launch(): Promise<Browser> {
  const onPath = process.env.PATH?.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath?.find(existsSync);
  if (!executablePath) throw new Error("install chromium, or set CHROMIUM to a browser's path");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** A blank tab in a new profile, which has signed in if it is given an `api`. */
export async function newTab(browser: Browser, api?: Api, options: BrowserContextOptions = {}): Promise<Page> {
  const origins = api ? [{ origin: api.url, localStorage: [{ name: "erelong.key", value: api.key }] }] : [];
  const context = await browser.newContext({ storageState: { cookies: [], origins }, ...options });
  // Long enough for a very busy machine. It only turns a hang into a failure.
  context.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 120_000));
  return context.newPage();
}
