// One queue: its chart, and finding its messages.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { times } from "./support/server.ts";
import { follow, lists, scenario, sees, shows } from "./support/world.ts";

async function search(page: Page, field: string, text: string) {
  await page.getByLabel("Search by").selectOption(field);
  await page.getByLabel("Search messages").fill(text);
  await page.keyboard.press("Enter");
}

scenario(
  "messages are found by status, id, key, group, header and error, and the address keeps the filters",
  async ({ api, page, open }) => {
    const [dead] = await api.sendDead("mail", "mailbox full", {});
    const [keyed, grouped, tagged] = await api.send(
      "mail",
      { key: "a/b?c#d%", after: "1h" },
      { group: "g 1" },
      { headers: { t: "7+" } },
    );
    await open("queues/mail");
    await lists(page, dead, keyed, grouped, tagged);

    for (const [field, text, found] of [
      ["id", tagged, tagged],
      ["key", "a/b?c#d%", keyed],
      ["group", "g 1", grouped],
      ["header", "t:7+", tagged],
      ["error", "box", dead],
    ]) {
      await search(page, field, text);
      await lists(page, found);
      await follow(page, `Remove the ${field} filter`);
      await lists(page, dead, keyed, grouped, tagged);
    }

    await follow(page, /^Ready/);
    await lists(page, grouped, tagged);
    await search(page, "header", "t:7+");
    await lists(page, tagged);
    assert.equal(new URL(page.url()).hash, "#/queues/mail?status=ready&header=t%3A7%2B");
    await page.reload();
    await lists(page, tagged);
    await page.goBack();
    await lists(page, grouped, tagged);

    await search(page, "key", "nobody's");
    await sees(page, "No message matches");
    await search(page, "header", "no colon");
    await follow(page, "Remove the key filter");
    await sees(page, "has no colon; write it as NAME:VALUE");
    await open("queues/nowhere");
    await sees(page, "There is no queue named nowhere");
    await open("queues/%E0/x");
    await sees(page, "No such page");
  },
);

scenario(
  "the chart shows what falls due when, in local time, and a bar lists its messages",
  async ({ api, page, open }) => {
    const [first, second, third] = await api.send(
      "mail",
      { after: "2h" },
      { after: "149m" },
      { after: "150m" },
      { after: "3d" },
    );
    await open("queues/mail");
    await shows(page.locator(".caption"), "3 in the next 24 hours, 1 later");

    await follow(page, "2 messages due Thu, Mar 1, 12:00–12:30");
    await lists(page, first, second);
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("Enter");
    await lists(page, third);

    await follow(page, "7d");
    await shows(page.locator(".caption"), "4 in the next 7 days");
  },
);

scenario(
  "a large queue's chart says that it is estimated, and its messages come a page at a time",
  async ({ api, page, open }) => {
    const ids = [];
    for (let batch = 0; batch < 5; batch++)
      ids.push(...(await api.send("mail", ...times(1000, () => ({ after: "20d" })))));
    await open("queues/mail");

    await sees(page, "About 5,000 in the next 30 days");
    await sees(page, /Estimated from a sample of [\d,]+/);
    await lists(page, ...ids.slice(0, 25));
    await follow(page, /^Next/);
    await lists(page, ...ids.slice(25, 50));
    await follow(page, "First page");
    await lists(page, ...ids.slice(0, 25));
  },
);
