import assert from "node:assert/strict";
import { test } from "node:test";
import { Commit } from "../src/index.ts";
import { assertSameTime, client, newQueue } from "./support/index.ts";

test("a saga times out once", async () => {
  const queue = newQueue();
  const [id, state] = [`${queue.name}/1`, { order_total: 2n ** 70n }];
  const saga = await client.sagas.start(id, { state, timeout: { queue: queue.name, payload: "cancel", after: "15m" } });
  assert.partialDeepStrictEqual(saga, { revision: 1, state, timeout: { payload: "cancel", final: true } });
  assertSameTime(saga.deadline, (await client.now()).add({ minutes: 15 }));

  await client.advanceClock("1h");
  const leased = await queue.lease({ max: 2 });
  assert.deepEqual(
    leased.map(({ payload, headers }) => [payload, headers["saga-id"]]),
    [["cancel", id]],
  );
  assert.partialDeepStrictEqual(await Array.fromAsync(client.sagas.list({ phase: "timed_out", blocked: false })), [
    { id },
  ]);
  await assert.rejects(client.sagas.update(saga, { phase: "completed" }), { code: "saga_finished" });
});

test("an update keeps what it leaves out, and needs the latest revision", async () => {
  const { name } = newQueue();
  const first = await client.sagas.start(name, { state: "old", timeout: { queue: name, payload: null, after: "1h" } });
  const second = await client.sagas.update(first, { state: null });
  assert.equal(second.state, null);
  assertSameTime(second.deadline, first.deadline);
  assert.equal((await client.sagas.update(second, { timeout: null })).deadline, undefined);
  await assert.rejects(client.sagas.update(first, { state: "late" }), { code: "revision_conflict" });

  await client.sagas.delete(name);
  await assert.rejects(client.sagas.get(name), { code: "not_found" });
});

test("a commit gives the result of each operation", async () => {
  const queue = newQueue();
  const { name } = queue;
  await queue.sendBatch([{ payload: "work" }, { payload: "reminder", key: "k", after: "1h" }]);
  const [work] = await queue.lease();
  const commit = new Commit()
    .complete(work)
    .startSaga(name, { state: 1 })
    .send(name, "next", { after: "1h" })
    .cancel(name, { key: "k" })
    .cancel(name, { key: "missing" }, { ifPending: true });

  const [completed, saga, sent, cancelled, missing] = await client.commit(commit);
  assert.deepEqual([completed, saga.state, cancelled.status, missing], [null, 1, "cancelled", null]);
  assert.partialDeepStrictEqual(await queue.get(sent.id), { payload: "next", status: "scheduled" });
});

test("a refused commit changes nothing", async () => {
  const queue = newQueue();
  const stale = await client.sagas.start(queue.name);
  await client.sagas.update(stale, { state: "moved on" });

  const commit = new Commit().send(queue.name, 1).updateSaga(stale, { phase: "completed" });
  await assert.rejects(client.commit(commit), { code: "revision_conflict", message: /operations\[1\]/ });
  assert.deepEqual(await queue.lease(), []);
});
