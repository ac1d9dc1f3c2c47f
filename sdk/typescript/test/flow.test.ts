import assert from "node:assert/strict";
import { test } from "node:test";
import { Retry } from "../src/index.ts";
import { assertSameTime, client, newQueue, payloads, range, sendAll, summary } from "./support/index.ts";

test("a group runs one message at a time", async () => {
  const queue = newQueue();
  const [first, second] = await queue.sendBatch([..."aab"].map((group, payload) => ({ payload, group })));

  assert.deepEqual(await payloads(await queue.lease({ max: 3 })), [0, 2]);
  assert.partialDeepStrictEqual(await queue.get(second.id), { group: "a", heldBy: first.id });
  assert.equal((await queue.info()).counts.held, 1);
  assert.deepEqual(await payloads(queue.messages({ group: "a" })), [0, 1]);
});

test("a worker is idle while a group waits for a retry", async () => {
  const queue = newQueue();
  await queue.sendBatch(range(2).map((payload) => ({ payload, group: "g" })));
  const handler = () => Promise.reject(new Retry("not now", { after: "1h" }));
  assert.deepEqual(await queue.work(handler, { concurrency: 2, until: "idle" }), summary({ failed: 1 }));
});

test("a message expires", async () => {
  const queue = newQueue();
  const expiresAt = (await client.now()).add({ minutes: 5 });
  const { id } = await queue.send(1, { expiresAt });
  await client.setClock(expiresAt);

  const message = await queue.get(id);
  assert.partialDeepStrictEqual(message, { status: "dead", lastError: "expired" });
  assertSameTime(message.expiresAt, expiresAt);
});

test("leases are capped in number and in rate", async () => {
  const queue = newQueue();
  await sendAll(queue, range(9));
  assert.equal((await queue.configure({ maxLeased: 2 })).settings.maxLeased, 2);
  assert.equal((await queue.lease({ max: 9 })).length, 2);

  const { rate } = (await queue.configure({ maxLeased: null, rate: { limit: 3, per: "10s" } })).settings;
  assert.deepEqual([rate.limit, rate.per.seconds], [3, 10]);
  await client.advanceClock("20s");
  assert.equal((await queue.lease({ max: 9 })).length, 3);
});
