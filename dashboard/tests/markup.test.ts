// Users' text stays text.

import assert from "node:assert/strict";
import { follow, scenario, sees, shows } from "./support/world.ts";

const markup = (where: string) => `</pre></td><img class=planted src=x onerror=alert(1)><b class=planted>${where}&amp;`;

scenario(
  "markup in a payload, key, group, header, error, saga or address is shown as text",
  async ({ api, page, open }) => {
    const headers = { [markup("name")]: markup("value") };
    const message = { payload: markup("payload"), key: markup("key"), group: markup("group"), headers };
    const [id] = await api.sendDead("mail", markup("error"), message);
    await api.call("POST", `sagas/${encodeURIComponent(markup("saga"))}`, { revision: 0, state: markup("state") });
    const showsAsText = async (...places: string[]) => {
      for (const place of places) await sees(page, markup(place));
      await shows(page.locator(".planted"));
    };

    await open("queues/mail");
    await showsAsText("payload", "key", "error");
    await follow(page, id);
    await showsAsText("payload", "key", "group", "name", "value", "error");
    await open(`queues/mail?key=${encodeURIComponent(markup("search"))}`);
    await showsAsText("search");
    await open("sagas");
    await showsAsText("saga", "state");
    await follow(page, markup("saga"));
    await sees(page, "Revision");
    await showsAsText("saga", "state");
    assert.equal(await page.title(), `${markup("saga")} · Erelong`);
  },
  // Without the policy, which is only the second line of defence.
  { bypassCSP: true },
);

scenario("the page's policy refuses markup even from its own script", async ({ api, page }) => {
  const tab = await page.context().newPage();
  await tab.goto(api.url);
  await assert.rejects(
    tab.evaluate(() => (document.body.innerHTML = "<b>")),
    /TrustedHTML/,
  );
});
