import assert from "node:assert/strict";
import { test } from "node:test";
import {
  assertSameTime,
  client,
  connect,
  newQueue,
  payloads,
  range,
  sendAll,
  server,
  states,
} from "./support/index.ts";

test("a message is hidden until it is due", async () => {
  const queue = newQueue();
  await queue.send("later", { after: "1h", headers: { tenant_id: "7" } });
  await client.advanceClock("59m");
  assert.deepEqual(await queue.lease(), []);

  const now = await client.advanceClock("1m");
  const [message] = await queue.lease({ lease: "1m", wait: "1s" });
  assert.partialDeepStrictEqual(message, { payload: "later", headers: { tenant_id: "7" }, attempts: 1 });
  assertSameTime(message.leasedUntil, now.add({ minutes: 1 }));
});

test("a key is a duplicate, a conflict or replaced", async () => {
  const queue = newQueue();
  const { id } = await queue.send("a", { key: "k" });
  assert.deepEqual(await queue.send("a", { key: "k" }), { id, outcome: "duplicate" });
  await assert.rejects(queue.send("b", { key: "k" }), { name: "ErelongError", code: "key_conflict" });
  assert.equal((await queue.send("b", { key: "k", onConflict: "replace" })).outcome, "replaced");
});

test("a batch is stored whole or not at all", async () => {
  const queue = newQueue();
  assert.deepEqual(await queue.sendBatch([]), []);
  await queue.sendBatch([{ payload: "now" }, { payload: "later", after: "1h", key: "k" }]);
  await assert.rejects(queue.sendBatch([{ payload: "innocent" }, { payload: "other", key: "k" }]), {
    code: "key_conflict",
  });
  await assert.rejects(queue.sendBatch([{ payload: 1 }], { after: "1h" } as never), /after: there is no such option/);
  assert.deepEqual(await states(queue), ["ready 0", "scheduled 0"]);
});

test("a message is rescheduled and cancelled", async () => {
  const queue = newQueue();
  const { id } = await queue.send(1, { key: "k", after: "1h" });
  const at = (await client.now()).add({ hours: 24 });
  assertSameTime((await queue.reschedule({ key: "k" }, { at })).visibleAfter, at);
  assert.equal((await queue.reschedule(id, { after: "0s" })).status, "ready");

  await queue.lease();
  await assert.rejects(queue.cancel(id), { code: "wrong_status" });
  assert.equal((await queue.cancel(id, { force: true })).status, "cancelled");
});

test("leases are settled by hand", async () => {
  const queue = newQueue();
  await sendAll(queue, range(5));
  const [done, failed, extended, released, dead] = await queue.lease({ max: 5, lease: "1s" });
  await queue.complete(done);
  await queue.fail(failed, { error: "flaky", after: "1h" });
  await queue.extend(extended, "1h");
  await queue.release(released);
  await queue.deadLetter(dead, { error: "hopeless" });
  await client.advanceClock("1m");

  assert.deepEqual(await states(queue), ["completed 1", "scheduled 1", "leased 1", "ready 0", "dead 1"]);
  assert.equal((await queue.get(failed.id)).lastError, "flaky");
  await assert.rejects(queue.complete(released), { code: "stale_lease" });
});

test("a signal ends a waiting lease", async () => {
  await assert.rejects(newQueue().lease({ wait: "60s", signal: AbortSignal.timeout(20) }), { name: "TimeoutError" });
});

test("a listing follows its selector through every page", async () => {
  const queue = newQueue();
  const sent = await queue.sendBatch(range(600).map((n) => ({ payload: n, headers: { odd: `${n % 2} &+` } })));
  const odd = queue.messages({ header: "odd:1 &+", dueFrom: await client.now() });
  assert.deepEqual(
    await payloads(odd),
    range(600).filter((n) => n % 2),
  );
  assert.deepEqual(await payloads(queue.messages({ ids: [sent[3].id, sent[5].id], status: "pending" })), [3, 5]);
  assert.deepEqual(await payloads(queue.messages({ ids: [] })), []);
});

test("dead messages are redriven and purged", async () => {
  const queue = newQueue();
  await sendAll(queue, ["full", "gone"]);
  for (const message of await queue.lease({ max: 2 }))
    await queue.deadLetter(message, { error: `mailbox ${message.payload}` });

  assert.equal(await queue.redrive({ all: true, dryRun: true }), 2);
  assert.equal(await queue.redrive({ error: "full", spread: "1m" }), 1);
  assert.equal(await queue.purge({ status: "dead" }), 1);
  assert.deepEqual(await payloads(queue.messages()), ["full"]);
});

test("a doubtful selector purges nothing", async () => {
  const queue = newQueue();
  await queue.send(1);
  for (const selector of [{}, { status: "ready", header: undefined }, { status: "ready", heder: "a:b" }]) {
    await assert.rejects(queue.purge(selector as never), { code: "invalid_request" });
  }
  assert.deepEqual(await states(queue), ["ready 0"]);
});

test("settings are changed, restored and read as native values", async () => {
  const queue = newQueue();
  const initial = Temporal.Duration.from("PT1.002003S");
  const { settings } = await queue.configure({ lease: "1h30m", maxAttempts: 3, backoff: { initial, factor: 3 } });
  assert.partialDeepStrictEqual(settings, { maxAttempts: 3, backoff: { factor: 3, jitter: 0.2 } });
  assertSameTime(settings.lease, Temporal.Duration.from("PT1H30M"));
  assertSameTime(settings.backoff.initial, initial);
  assert.equal((await queue.configure({ lease: null })).settings.lease.seconds, 30);

  assert.ok((await Array.fromAsync(client.queues())).some(({ name }) => name === queue.name));
  await queue.delete();
  await assert.rejects(queue.info(), { code: "not_found" });
});

test("a principal can do what its grants say until its key is revoked", async () => {
  const { name } = newQueue();
  await client.principals.put(name, [`send:${name}`]);
  const { id, key } = await client.principals.createKey(name);
  assert.partialDeepStrictEqual(await Array.fromAsync(client.principals.list()), [await client.principals.get(name)]);

  const queue = connect(server.url, { key }).queue(name);
  await queue.send(1);
  await assert.rejects(queue.lease(), { code: "forbidden" });
  assert.deepEqual((await client.principals.revokeKey(name, id)).keys, []);
  await assert.rejects(queue.send(1), { code: "unauthenticated" });
  assert.equal((await client.principals.delete(name)).name, name);
});
