import assert from "node:assert/strict";
import { test } from "node:test";
import {
  client,
  connect,
  deadUrl,
  type Fault,
  newQueue,
  problem,
  range,
  sendAll,
  startProxy,
  states,
  server,
} from "./support/index.ts";

test("a write keeps one idempotency key through every passing failure", async (t) => {
  const proxy = await startProxy(t);
  const queue = newQueue(connect(proxy.url));
  proxy.faults.push(problem(429, "overloaded"), "lose reply", [502, "<html>"], [200, "<html>"]);
  assert.equal((await queue.send(1)).outcome, "created");

  assert.deepEqual(proxy.requests, Array(5).fill(proxy.requests[0]));
  assert.deepEqual(await states(queue), ["ready 0"]);
});

test("the caller's own idempotency key gives the first result again", async () => {
  const queue = newQueue();
  const options = { idempotencyKey: queue.name };
  assert.deepEqual(await queue.send(1, options), await queue.send(1, options));
  await assert.rejects(queue.send(2, options), { code: "idempotency_mismatch" });
  for (const idempotencyKey of ["", " spaced", "line\nbreak"]) {
    await assert.rejects(queue.send(1, { idempotencyKey }), /idempotencyKey/);
  }
});

test("Retry-After is honoured", async (t) => {
  const proxy = await startProxy(t);
  proxy.faults.push(problem(429, "overloaded", 1));
  const began = performance.now();
  await connect(proxy.url).now();
  assert.ok(performance.now() - began >= 1000);
});

test("the error says what is known", async (t) => {
  const cases: [Fault[], string][] = [
    [[problem(503, "unavailable", 999)], "unavailable"],
    [[problem(429, "queue_full")], "queue_full"],
    [["lose reply", problem(503, "unavailable", 999)], "unknown_outcome"],
    [["lose reply", problem(401, "unauthenticated")], "unknown_outcome"],
    [["lose reply", problem(409, "wrong_status")], "unknown_outcome"],
    [["lose reply", problem(409, "stale_lease")], "stale_lease"],
    [[[404, "no such site"]], "invalid_request"],
    [[[307, "", { location: "/v1/clock" }]], "invalid_request"],
  ];
  for (const [faults, code] of cases) {
    const proxy = await startProxy(t);
    proxy.faults.push(...faults);
    await assert.rejects(connect(proxy.url).sagas.delete("none"), { code });
    assert.equal(proxy.requests.length, faults.length);
  }
});

test("a request that takes too long is in doubt only if it writes", async (t) => {
  const proxy = await startProxy(t);
  proxy.usual = "hang";
  const queue = newQueue(connect(proxy.url, { requestTimeout: "100ms", retryDeadline: "0s" }));
  await assert.rejects(queue.send(1), { code: "unknown_outcome", message: /took over/ });
  await assert.rejects(queue.info(), { code: "unavailable" });
});

test("making a key is not repeated once it may have been applied", async (t) => {
  const [proxy, { name }] = [await startProxy(t), newQueue()];
  await client.principals.put(name, []);
  proxy.faults.push("lose reply");
  await assert.rejects(connect(proxy.url).principals.createKey(name), { code: "unknown_outcome" });
  assert.equal((await client.principals.get(name)).keys.length, 1);
});

test("a request that is too large is refused unsent", async (t) => {
  const proxy = await startProxy(t);
  const large = range(17).map(() => "x".repeat(1_000_000));
  await assert.rejects(sendAll(newQueue(connect(proxy.url)), large), { code: "too_large" });
  assert.deepEqual(proxy.requests, []);
});

test("calls move past nodes that fail, and stay with the one that works", async (t) => {
  const proxy = await startProxy(t);
  proxy.usual = "lose reply";
  const queue = newQueue(connect([await deadUrl(t), proxy.url, server.url], { hangCheck: "1m" }));
  await queue.send(1);
  await queue.send(2);
  assert.equal(proxy.requests.length, 1);
  assert.deepEqual(await states(queue), ["ready 0", "ready 0"]);
});

test("a call leaves a node that hangs", async (t) => {
  const proxy = await startProxy(t);
  proxy.usual = "hang";
  const queue = newQueue(connect(`${proxy.url}, ${server.url}`, { hangCheck: "200ms", requestTimeout: "10m" }));
  assert.equal((await queue.send(1)).outcome, "created");
  assert.ok(proxy.requests.some(({ path }) => path === "/health/ready"));
});

test("when no node answers, the error names each", async (t) => {
  const urls = [await deadUrl(t), await deadUrl(t)];
  const sending = newQueue(connect(urls, { retryDeadline: "500ms" })).send(1);
  await assert.rejects(sending, { code: "unavailable", message: new RegExp(urls.join(".*")) });
});
