import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  client,
  connect,
  newQueue,
  payloads,
  problem,
  range,
  sendAll,
  server,
  startProxy,
  states,
  summary,
  waitUntil,
} from "./support/index.ts";
import { Commit, GiveUp, Retry, Snooze } from "../src/index.ts";

const quietly = { until: "idle", onError: () => undefined } as const;

test("every message is handled once and in order", async () => {
  const [queue, seen] = [newQueue(), []];
  for (const start of [0, 1000, 2000]) await sendAll(queue, range(3000).slice(start, start + 1000));
  assert.deepEqual(
    await queue.work(({ payload }) => seen.push(payload), { until: "empty" }),
    summary({ completed: 3000 }),
  );
  assert.deepEqual(seen, range(3000));
});

test("what a handler throws decides its message's fate", async () => {
  const [queue, reported] = [newQueue<string>(), []];
  const fates = {
    crash: new TypeError("\ud800"),
    "no error": { odd: 1n },
    retry: new Retry(`busy${"\0".repeat(9000)}`, { after: "1h" }),
    "give up": new GiveUp("hopeless"),
    snooze: new Snooze("99999999 days"),
  };
  await sendAll(queue, [...Object.keys(fates), "returned", "fine"]);

  const result = await queue.work(
    ({ payload }) => {
      if (payload in fates) throw fates[payload];
      return payload === "returned" ? new Snooze("1h") : "ignored";
    },
    { concurrency: 3, until: "idle", onError: (_, message) => reported.push(message.payload) },
  );

  assert.deepEqual(result, summary({ completed: 1, failed: 3, givenUp: 1, snoozed: 2 }));
  assert.deepEqual(reported, ["crash", "no error"]);
  const fated = await Array.fromAsync(queue.messages(), ({ status, attempts, lastError }) => [
    status,
    attempts,
    lastError?.slice(0, 12),
  ]);
  assert.deepEqual(fated, [
    ["scheduled", 1, "TypeError: \ufffd"],
    ["scheduled", 1, "{ odd: 1n }"],
    ["scheduled", 1, "busy\0\0\0\0\0\0\0\0"],
    ["dead", 1, "hopeless"],
    ["scheduled", 0, undefined],
    ["scheduled", 0, undefined],
    ["completed", 1, undefined],
  ]);
});

test("a returned commit is applied with the completion, or not at all", async () => {
  const [queue, out] = [newQueue(), newQueue()];
  await sendAll(queue, ["wins", "loses"]);

  const result = await queue.work(({ payload }) => new Commit().send(out.name, payload).startSaga(out.name), quietly);
  assert.deepEqual(result, summary({ completed: 1, failed: 1 }));
  assert.deepEqual(await states(queue), ["completed 1", "scheduled 1"]);
  assert.deepEqual(await payloads(out.messages()), ["wins"]);
});

test("as many handlers run at once as the concurrency says", async (t) => {
  const queue = newQueue();
  let [running, peak] = [0, 0];
  await sendAll(queue, range(40));
  async function handle() {
    peak = Math.max(peak, ++running);
    await waitUntil(t, () => peak >= 4);
    await sleep(1);
    running--;
  }
  assert.deepEqual(await queue.work(handle, { concurrency: 4, until: "empty" }), summary({ completed: 40 }));
  assert.equal(peak, 4);
});

test("a lease is extended while its handler runs", async (t) => {
  const proxy = await startProxy(t);
  const queue = newQueue(connect(proxy.url));
  const settlements = () => proxy.requests.filter(({ path }) => path.endsWith("/settle")).length;
  await queue.send(1);
  async function handle({ id }) {
    for (const _ of range(3)) {
      await client.advanceClock("200ms");
      // The first may have been on its way before the clock moved, and the third shows that the second is done.
      const wanted = settlements() + 3;
      await waitUntil(t, () => settlements() >= wanted);
    }
    assert.equal((await queue.get(id)).status, "leased");
  }
  assert.deepEqual(await queue.work(handle, { lease: "300ms", until: "idle" }), summary({ completed: 1 }));
});

test("a handler learns that its message was cancelled", async () => {
  const queue = newQueue();
  await queue.configure({ lease: "1s" });
  await queue.send(1);
  const result = await queue.work(
    ({ id, signal }) => Promise.all([once(signal, "abort"), queue.cancel(id, { force: true })]),
    quietly,
  );
  assert.deepEqual(result, summary({ lost: 1 }));
});

test("a worker outlasts an outage, and tells its handler of it", async (t) => {
  const proxy = await startProxy(t);
  const queue = newQueue(connect(proxy.url, { retryDeadline: "0s" }));
  await queue.send(1);
  proxy.faults.push(...Array(3).fill(problem(503, "unavailable")));
  async function handle({ signal }) {
    proxy.usual = problem(503, "unavailable");
    await once(signal, "abort");
    proxy.usual = undefined;
  }
  assert.deepEqual(await queue.work(handle, { ...quietly, lease: "300ms" }), summary({ completed: 1 }));
});

test("slow handlers take nothing ahead, and a stuck one gives back what was", async (t) => {
  const queue = newQueue();
  const [counts, left] = [async () => (await queue.info()).counts, []];
  async function handle({ payload }) {
    if (payload === "slow") left.push((await sleep(50).then(counts)).ready);
    if (payload === "stuck") await waitUntil(t, async () => (await counts()).leased === 1);
  }

  await sendAll(queue, Array(5).fill("slow"));
  await queue.work(handle, { until: "idle" });
  assert.deepEqual(left, [4, 3, 2, 1, 0]);
  await sendAll(queue, Array(601).fill("quick").with(300, "stuck"));
  assert.deepEqual(await queue.work(handle, { until: "idle" }), summary({ completed: 601 }));
  assert.deepEqual(new Set(await states(queue)), new Set(["completed 1"]));
});

test("a refused key ends the worker", async () => {
  await assert.rejects(newQueue(connect(server.url, { key: "wrong" })).work(assert.fail), { code: "unauthenticated" });
});

test("a bad option is refused at once", async () => {
  for (const options of [{ concurrency: 0 }, { prefetchMax: -1 }, { lease: 30 }, { until: "done" }, { threads: 2 }]) {
    await assert.rejects(newQueue().work(assert.fail, options as never), new RegExp(Object.keys(options)[0]));
  }
});

test("a generator is refused as a handler, since calling it would run nothing", async () => {
  const handlers = [
    function* () {
      yield 1;
    },
    async function* () {
      yield await sleep(1);
    },
  ];
  for (const handler of handlers) await assert.rejects(newQueue().work(handler, { until: "idle" }), /does not yield/);
});
