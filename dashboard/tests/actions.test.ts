// Everything that the dashboard can change.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { eventually, follow, lists, press, scenario, sees, shows } from "./support/world.ts";

const hasStatus = (page: Page, status: string) => shows(page.locator(".page-head .badge"), status);

scenario("send stores what was typed, digit for digit, after explaining each mistake", async ({ api, page, open }) => {
  const payload = '{"z": 1970670598291982290, "1": 1.10}';
  await open();
  await press(page, "Send message");
  await page.getByLabel(/^Queue/).fill("mail");
  await page.getByLabel("Payload").fill('1}, {"payload": 2');
  await press(page, "Send");
  await sees(page, "The payload is not JSON");

  await page.getByLabel("Payload").fill(payload);
  await page.getByLabel("After a delay").check();
  await page.getByLabel(/^Delay/).fill("30");
  await press(page, "Send");
  await sees(page, "has no unit");

  await page.getByLabel(/^Delay/).fill("30m");
  await page.getByLabel(/^Key/).fill("welcome/42");
  await page.getByLabel(/^Group/).fill("tenant-7");
  await page.getByLabel("Headers").fill("trace");
  await press(page, "Send");
  await sees(page, "needs a name and a colon");

  await page.getByLabel("Headers").fill("url: https://example.org\n\npayload:7");
  await press(page, "Send");
  await sees(page, /^Sent .* to mail/);

  const [{ id, key, group, headers, visible_after }, ...others] = await api.list("mail");
  assert.deepEqual(
    [key, group, headers, visible_after, others],
    ["welcome/42", "tenant-7", { url: "https://example.org", payload: "7" }, "2040-03-01T09:30:00Z", []],
  );
  assert.ok((await api.text("GET", `queues/mail/messages/${id}`)).includes(`"payload":${payload}`));
  await follow(page, id);
  await shows(page.locator(".block"), '{\n  "z": 1970670598291982290,\n  "1": 1.10\n}');
  await press(page, "As sent");
  await shows(page.locator(".block"), payload);
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await press(page, "Copy payload");
  await eventually(async () => assert.equal(await page.evaluate(() => navigator.clipboard.readText()), payload));
});

scenario("sending again after a lost reply sends once", async ({ api, page, open }) => {
  await open("queues/mail");
  await page.route(/messages$/, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await press(page, "Send message");
  await page.getByLabel("Payload").fill("1");
  await press(page, "Send");
  await sees(page, "The server did not answer");

  await press(page, "Send");

  await sees(page, /^Sent /);
  assert.equal((await api.list("mail")).length, 1);
});

scenario("a message is rescheduled by delay or local time, run now, and cancelled", async ({ api, page, open }) => {
  const [id] = await api.send("mail", { after: "1h" });
  const due = async () => (await api.show("mail", id)).visible_after;
  await open(`queues/mail/messages/${id}`);

  await press(page, "Reschedule");
  await page.keyboard.type("2 days\n");
  await sees(page, `${id} is due Mar 3, 2040`);
  assert.equal(await due(), "2040-03-03T09:00:00Z");

  await press(page, "Reschedule");
  await page.getByLabel("At a time").check();
  await page.getByLabel("Date and time").fill("2040-07-01T08:30");
  await press(page.getByRole("dialog"), "Reschedule");
  await sees(page, `${id} is due Jul 1, 2040`);
  assert.equal(await due(), "2040-07-01T06:30:00Z");

  await press(page, "Run now");
  await hasStatus(page, "Ready");
  assert.equal(await due(), "2040-03-01T09:00:00Z");

  await press(page, "Cancel");
  await page.keyboard.press("Escape");
  assert.equal((await api.show("mail", id)).status, "ready");
  await press(page, "Cancel");
  await press(page, "Cancel message");
  await hasStatus(page, "Cancelled");
});

scenario("a leased message is cancelled only by someone who was told of its worker", async ({ api, page, open }) => {
  const [id] = await api.send("mail", {});
  await open(`queues/mail/messages/${id}`);
  await press(page, "Cancel");
  await api.lease("mail");

  await press(page, "Cancel message");
  await page.getByRole("dialog").getByRole("alert").waitFor();
  await press(page, "Close");
  await hasStatus(page, "Leased");

  await press(page, "Cancel");
  await sees(page, "A worker holds this message");
  await press(page, "Cancel message");
  await hasStatus(page, "Cancelled");
});

scenario("dead messages are redriven one by one, by search, or all over some time", async ({ api, page, open }) => {
  const [one] = await api.sendDead("mail", "bad address", {});
  const matching = await api.sendDead("mail", "timed out", {}, {});
  const rest = await api.sendDead("mail", "mailbox full", {}, {});

  await open(`queues/mail/messages/${one}`);
  await sees(page, "bad address");
  await sees(page, "1 of 10");
  await press(page, "Redrive");
  await hasStatus(page, "Ready");

  await open("queues/mail?status=dead&error=timed");
  await lists(page, ...matching);
  await press(page, "Redrive matching");
  await press(page, "Redrive 2 messages");
  await sees(page, "No message matches");
  await follow(page, "Remove the error filter");
  await lists(page, ...rest);

  await press(page, "Redrive all");
  await page.getByLabel("Spread over").fill("10m");
  await press(page, "Redrive 2 messages");
  await sees(page, "No dead messages");
  assert.deepEqual(
    (await api.list("mail")).map((message) => message.status),
    ["ready", "ready", "ready", "ready", "scheduled"],
  );
});
