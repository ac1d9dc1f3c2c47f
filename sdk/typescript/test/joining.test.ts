import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, newQueue, problem, range, startProxy, waitUntil } from "./support/index.ts";

test("concurrent sends share requests, and each gets its own result", async (t) => {
  const proxy = await startProxy(t);
  const queue = newQueue(connect(proxy.url));
  const sent = await Promise.all(range(1500).map((n) => queue.send(n)));

  assert.equal(proxy.requests.length, 2);
  const stored = new Map(await Array.fromAsync(queue.messages(), ({ id, payload }) => [id, payload]));
  assert.deepEqual(
    sent.map(({ id }) => stored.get(id)),
    range(1500),
  );
});

test("a joined request holds at most a mebibyte", async (t) => {
  const proxy = await startProxy(t);
  const queue = newQueue(connect(proxy.url));
  await Promise.all(range(6).map(() => queue.send("x".repeat(400_000))));

  assert.equal(proxy.requests.length, 3);
});

test("one caller's bad message fails no other", async () => {
  const queue = newQueue();
  await queue.send("first", { key: "taken" });
  const bad = new Map<number, () => Promise<unknown>>([
    [3, () => queue.send("second", { key: "taken" })],
    [9, () => queue.send("x".repeat(1 << 20))],
    [15, () => queue.sendBatch([{ payload: "innocent" }, { payload: 1, key: "\ud800" }])],
  ]);

  const results = await Promise.allSettled(range(23).map((n) => bad.get(n)?.() ?? queue.send(n)));
  const errors = results.flatMap((result, place) =>
    result.status === "rejected" ? `${place} ${result.reason.code}` : [],
  );
  assert.deepEqual(errors, ["3 key_conflict", "9 too_large", "15 invalid_request"]);
  assert.equal((await queue.info()).counts.ready, 21);
});

test("joined sends stay under the size of a request", async () => {
  const queue = newQueue();
  await Promise.all(range(17).map(() => queue.send("é".repeat(500_000))));
  assert.equal(await queue.purge({ all: true }), 17);
});

test("a joined request whose reply is lost stores each message once", async (t) => {
  const proxy = await startProxy(t);
  const queue = newQueue(connect(proxy.url));
  proxy.faults.push("lose reply");
  await Promise.all(range(10).map((n) => queue.send(n)));

  assert.deepEqual(proxy.requests, [proxy.requests[0], proxy.requests[0]]);
  assert.equal((await queue.info()).counts.ready, 10);
});

test("a joined request in doubt is not split when its retry is refused", async (t) => {
  const proxy = await startProxy(t);
  const queue = newQueue(connect(proxy.url));
  proxy.faults.push("lose reply", problem(429, "queue_full"));
  await Promise.all(range(10).map((n) => assert.rejects(queue.send(n), { code: "unknown_outcome" })));

  assert.equal((await queue.info()).counts.ready, 10);
});

test("requests that hang hold up no later send, and closing leaves them in doubt", async (t) => {
  const proxy = await startProxy(t);
  const client = connect(proxy.url, { requestTimeout: "10m" });
  const queue = newQueue(client);
  const stuck = [];
  for (const count of [1, 2]) {
    proxy.faults.push("hang");
    stuck.push(assert.rejects(queue.send("stuck"), { code: "unknown_outcome" }));
    await waitUntil(t, () => proxy.requests.length === count);
  }

  assert.equal((await queue.send("later")).outcome, "created");
  client.close();
  await Promise.all(stuck);
  await assert.rejects(queue.send("too late"), /closed/);
});
