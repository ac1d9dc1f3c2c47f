// Sagas and schedules.

import { follow, lists, scenario, sees, shows } from "./support/world.ts";

scenario("sagas are listed by phase, and blocked ones are marked with their cause", async ({ api, page, open }) => {
  const timeout = (queue: string, after: string) => ({ queue, after, payload: "too late" });
  const shop = await api.as("shop", "saga:*", "send:*");
  await api.call("PATCH", "queues/full", { max_pending: 1 });
  await api.send("full", {});
  await api.call("POST", "sagas/a-waiting", { revision: 0, timeout: timeout("orders", "2h") });
  await api.call("POST", "sagas/b-timed-out", { revision: 0, timeout: timeout("orders", "1m") });
  await api.call(
    "POST",
    "sagas/c-full",
    `{"revision": 0, "state": 1970670598291982290, "timeout": ${JSON.stringify(timeout("full", "1m"))}}`,
  );
  await shop.call("POST", "sagas/d-revoked", { revision: 0, timeout: timeout("orders", "1m") });
  await api.call("DELETE", "principals/shop");
  await api.advance("1m");

  await open("sagas");
  await shows(page.locator(".badge"), "Waiting", "Timed out", "Blocked: queue full", "Blocked: no grant");
  await follow(page, "Timed out");
  await lists(page, "b-timed-out");
  await follow(page, "Show them");
  await lists(page, "c-full", "d-revoked");

  await page.getByLabel("Open a saga").fill("c-full");
  await page.keyboard.press("Enter");
  await sees(page, "Blocked by a full queue");
  await shows(page.locator(".block"), "1970670598291982290", '"too late"');
  await open("sagas/d-revoked");
  await sees(page, "Its creator, shop, was deleted or lost a grant");
});

scenario("schedules show their next runs", async ({ api, page, open }) => {
  await api.call("PUT", "schedules/digest", {
    queue: "mail",
    payload: 1,
    cron: "0 9 * * *",
    time_zone: "Europe/London",
  });
  await api.call("PUT", "schedules/ping", { queue: "mail", payload: 1, every: "90s" });
  await api.call("PUT", "schedules/resting", { queue: "mail", payload: 1, every: "1h", paused: true });

  await open("schedules");
  await shows(page.locator(".badge"), "Active", "Active", "Paused");
  await sees(page, "in 1m 30s");
  await follow(page, "digest");
  await shows(page.locator(".timeline time"), ...[2, 3, 4, 5, 6].map((day) => `Mar ${day}, 2040, 10:00:00 GMT+1`));
  await open("schedules/resting");
  await sees(page, "No run is coming");
});
