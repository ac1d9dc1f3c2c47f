// Themes, phones, and the checks for accessibility that a machine can make.

import axe from "axe-core";
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { press, scenario, sees, shows, type World } from "./support/world.ts";

async function assertUsable(page: Page) {
  await shows(page.locator(".loading"));
  const { violations } = await page.evaluate(() => axe.run({ resultTypes: ["violations"] }));
  assert.deepEqual(
    violations.map(({ id, nodes }) => `${page.url()} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
    [],
  );
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth > innerWidth), false, page.url());
}

async function visitEveryPage({ api, page, open }: World) {
  const [queue, long] = ["a-rather-long-name.".repeat(6), "unbroken".repeat(60)];
  const [id] = await api.sendDead(queue, long, { key: long, payload: { long }, headers: { [long]: long } });
  await api.send(queue, {}, { after: "2h" });
  await api.call("POST", `sagas/${long}`, { revision: 0, timeout: { queue, after: "1h", payload: 1 } });
  await api.call("PUT", `schedules/${queue}`, { queue, every: "1h", payload: 1 });
  await api.advance("5m");
  await open();
  await page.evaluate(axe.source);

  for (const [route, landmark] of [
    ["", "Needs attention"],
    [`queues/${queue}/messages/${id}`, "Timeline"],
    ["sagas", long],
    [`sagas/${long}`, "Timeout message"],
    ["schedules", "Every 1h"],
    [`schedules/${queue}`, "Missed runs"],
    ["cluster", "Healthy"],
    [`queues/${queue}`, "Settings"],
  ]) {
    await open(route);
    await sees(page, landmark);
    await assertUsable(page);
  }
  await press(page, "Send message");
  await assertUsable(page);
  await page.keyboard.press("Escape");
  await press(page, "Sign out");
  await assertUsable(page);
}

scenario("every page passes axe and fits, in light on a desktop", visitEveryPage, { colorScheme: "light" });

scenario("every page passes axe and fits, in dark on a phone", visitEveryPage, {
  colorScheme: "dark",
  viewport: { width: 360, height: 740 },
  hasTouch: true,
});

scenario("the theme follows the system until another is chosen, which is remembered", async ({ page, open }) => {
  const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await open();
  const light = await ground();
  await press(page, "Switch to the dark theme");
  const dark = await ground();
  assert.notEqual(dark, light);

  await page.reload();
  assert.equal(await ground(), dark);
  await press(page, "Switch to the light theme");
  assert.equal(await ground(), light);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await ground(), dark);
});

scenario("a paused page asks for nothing until it is resumed", async ({ api, page, open }) => {
  await page.clock.install();
  await open();
  await sees(page, "No queues yet");
  await press(page, "Live");
  await page.waitForLoadState("networkidle");
  const asked: string[] = [];
  page.on("request", (request) => asked.push(request.url()));

  await page.clock.runFor("02:00");
  await api.send("mail", {});
  assert.deepEqual(asked, []);

  await press(page, "Paused");
  await sees(page, "1 queue, none in trouble");
});
