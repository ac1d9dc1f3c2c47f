// The overview of queues.

import assert from "node:assert/strict";
import { times } from "./support/server.ts";
import { eventually, follow, lists, scenario, sees, shows } from "./support/world.ts";

scenario("an empty store says how to start, then troubled queues come first", async ({ api, page, open }) => {
  await open();
  await sees(page, "No queues yet");

  await api.send("a-well", { after: "1h" });
  await api.sendDead("b-dead", "broken", {}, {});
  await api.send("c-late", {});
  await api.call("PATCH", "queues/d-full", { max_pending: 1 });
  await api.send("d-full", { after: "1h" });
  await api.advance("5m");

  await lists(page, "d-full", "c-late", "b-dead", "a-well");
  await shows(page.locator(".badge"), "Full", "5m late", "2 dead");
  await shows(page.locator(".tiles dd[title]"), "2", "1", "0", "2");
  await sees(page, "4 queues, 3 need attention");
  await follow(page, "c-late");
  await sees(page, "No worker holds a message");
});

scenario("rates count completions that retention has already removed", async ({ api, page, open }) => {
  await api.call("PATCH", "queues/mail", { keep_finished: "0s" });
  await open();
  await lists(page, "mail");

  await api.send("mail", ...times(500, () => ({})));
  await api.completeReady("mail");
  await api.advance("1s");
  assert.deepEqual(await api.list("mail"), []);

  await eventually(async () => {
    const [sent, completed] = await page.locator(".legend dd").allTextContents();
    assert.match(completed, /^[1-9].*\/s$/);
    assert.match(sent, /^[1-9].*\/s$/);
  });
});

scenario(
  "many queues open from one small page, and trouble at the far end still comes first",
  async ({ api, page, open }) => {
    const names = times(1100, (index) => `q${String(index).padStart(4, "0")}`);
    await api.createQueues(names);
    await api.sendDead("z", "broken", {});
    const { promise: opened, resolve } = Promise.withResolvers<undefined>();
    await page.route(/overview.*limit=1000/, (route) => opened.then(() => route.continue()));

    await open();
    await lists(page, ...names.slice(0, 25));
    resolve(undefined);
    await lists(page, "z", ...names.slice(0, 25));
    await sees(page, "1,101 queues, 1 needs attention");

    await follow(page, "Next");
    await lists(page, ...names.slice(25, 50));
    await page.keyboard.press("/");
    await page.keyboard.type("q109");
    await lists(page, ...names.slice(1090));
    assert.equal(new URL(page.url()).hash, "#/?prefix=q109");
  },
);

scenario("when the server goes away the last data stays, with a warning", async ({ api, server, page, open }) => {
  await api.send("mail", {});
  await open();
  await lists(page, "mail");

  await server[Symbol.asyncDispose]();

  await sees(page, "What you see may be out of date");
  await lists(page, "mail");
  await follow(page, "Sagas");
  await sees(page, "Cannot reach the server");
});
