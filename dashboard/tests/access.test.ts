// Signing in, and what a key may see.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { follow, lists, press, scenario, sees, signIn } from "./support/world.ts";

function stored(page: Page) {
  return page.evaluate(() => [sessionStorage, localStorage].map((storage) => storage.getItem("erelong.key")));
}

scenario(
  "signing in leads to the page that was asked for, and signing out forgets the key",
  async ({ api, page, open }) => {
    const [id] = await api.send("mail", {});
    await open("queues/mail?status=ready");
    await press(page, "Sign out");
    assert.deepEqual(await stored(page), [null, null]);

    await signIn(page, "not the key ✓");
    await sees(page, "does not know that key");
    await signIn(page, ` ${api.key} `);
    await lists(page, id);
    assert.deepEqual(await stored(page), [api.key, null]);
    await page.reload();
    await lists(page, id);

    await press(page, "Sign out");
    await page.getByLabel("Stay signed in").check();
    await signIn(page, api.key);
    await lists(page, id);
    assert.deepEqual(await stored(page), [null, api.key]);
  },
);

scenario(
  "a key with few grants sees what it may, is told what it lacks, and is signed out once revoked",
  async ({ api, page, open }) => {
    const [id] = await api.send("mail", { payload: "readable", after: "1h" });
    await api.send("orders", { payload: "secret" });
    await api.send("payroll", { payload: "secret" });
    const clerk = await api.as("clerk", "read:mail", "send:ord*");
    await open();
    await press(page, "Sign out");
    await signIn(page, clerk.key);
    await lists(page, "mail", "orders");

    await follow(page, "orders");
    await sees(page, "Ask an admin to give clerk a grant such as read:orders");
    await sees(page, "Ready 1");
    await open("queues/payroll");
    await sees(page, "Principal clerk needs a grant on the queue payroll");
    await open("sagas");
    await sees(page, "a grant such as saga:*");
    await open("schedules");
    await sees(page, "a grant such as schedule:*");
    await open("cluster");
    await sees(page, "shows only to a key with the grant admin");

    await open(`queues/mail/messages/${id}`);
    await sees(page, "readable");
    await press(page, "Run now");
    await sees(page, "needs a grant such as edit:mail");
    assert.equal((await api.show("mail", id)).status, "scheduled");

    await api.call("DELETE", "principals/clerk");
    await sees(page, "Your key is no longer valid");
    assert.deepEqual(await stored(page), [null, null]);
  },
);
