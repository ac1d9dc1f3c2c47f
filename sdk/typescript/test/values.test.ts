import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { assertSameTime, client, newQueue, payloads, sendAll, sendJson } from "./support/index.ts";

test("a payload comes back as it was sent", async () => {
  const queue = newQueue();
  const sent = [
    { id: 1970670598291982290n, text: '": 1970670598291982290', ["__proto__"]: -(10n ** 40n) },
    [Number.MAX_SAFE_INTEGER, 2n ** 53n, 0.1234567890123456, 1e300, 1234567890123456.5],
    { at: "soon", created_at: 1, payload_base64: "!" },
    2n ** 64n,
    null,
    'é\0"\\🎉\ud800',
    new Uint8Array(),
    new Uint8Array([1, 255, 0]).subarray(1),
  ];
  await sendAll(queue, sent);
  assert.deepEqual(await payloads(queue.messages()), sent);
  assert.deepEqual(await payloads(await queue.lease({ max: 9 })), sent);
});

test("a large integer keeps its digits beside a deeply nested payload, however it is spaced", async () => {
  const queue = newQueue();
  await sendJson(queue, "[".repeat(50_000) + "]".repeat(50_000));
  await sendJson(queue, "[\n1970670598291982290 ]");
  assert.deepEqual((await queue.lease({ max: 2 }))[1].payload, [1970670598291982290n]);
});

test("a payload that JSON cannot hold is refused", async () => {
  const circle: unknown[] = [];
  const silentlyChanged = [NaN, { deep: [Infinity] }, new Map([[1, 2]]), [new Set([1])], { on: new Date(NaN) }];
  for (const payload of [...silentlyChanged, undefined, () => 1, (circle[0] = circle)]) {
    await assert.rejects(newQueue().send(payload), { code: "invalid_request" });
  }
});

test("a delay is exact", async () => {
  const [queue, now] = [newQueue(), await client.now()];
  for (const [after, milliseconds] of [
    ["1h30m", 5_400_000],
    ["1.5 days", 129_600_000],
    ["250ms", 250],
    ["PT10M", 600_000],
    ["P1DT2H0.5S", 93_600_500],
    ["00:10:00", 600_000],
    [{ minutes: 1, seconds: 0.5 }, 60_500],
    [Temporal.Duration.from("P1W1DT0.001S"), 691_200_001],
  ] as const) {
    assertSameTime((await queue.send(1, { after })).visibleAfter, now.add({ milliseconds }));
  }
});

test("every kind of time with a zone is taken", async () => {
  const instant = Temporal.Instant.from("2040-10-28T01:30:00.001Z");
  const kinds = [
    instant,
    instant.toZonedDateTimeISO("Europe/Berlin"),
    new Date(instant.epochMilliseconds),
    "2040-10-28T02:30:00.001+01:00",
  ];
  for (const at of kinds) assertSameTime((await newQueue().send(1, { at })).visibleAfter, instant);
});

for (const [options, message] of [
  [{ at: Temporal.PlainDateTime.from("2040-01-01T09:00") }, /at: .* not a time with a time zone/],
  [{ expiresAt: "2040-01-01T09:00" }, /expiresAt: .* not a time with a time zone/],
  [{ at: new Date(NaN) }, /Invalid Date/],
  [{ at: 2208988800000 }, /not a time/],
  [{ at: undefined }, /at: it has no value/],
  [{ after: undefined }, /after: it has no value/],
  [{ after: null }, /after/],
  [{ after: 30 }, /after: 30 is not a duration/],
  [{ after: "30" }, /not a duration/],
  [{ after: "P1M" }, /not a duration/],
  [{ after: {} }, /not a duration/],
  [{ after: { hours: 1, mintes: 5 } }, /not a duration/],
  [{ after: Temporal.Duration.from("P1M") }, /not a duration/],
  [{ after: { seconds: -1 } }, /negative/],
  [{ delay: 5000 }, /delay/],
  [5000, /give them in an object/],
  [Temporal.Duration.from("PT5S"), /give them in an object/],
] as const) {
  test(`the doubtful options ${inspect(options)} send nothing`, async () => {
    const queue = newQueue();
    await assert.rejects(queue.send(1, options as never), { code: "invalid_request", message });
    assert.deepEqual(await queue.lease(), []);
  });
}

test("any key names its message", async () => {
  const queue = newQueue();
  for (const key of ["a/b?c#d", "../x", "%2F", "é🎉 +&=", "..."]) {
    const { id } = await queue.send(1, { key, idempotencyKey: queue.name + key });
    assert.equal((await queue.get({ key })).id, id);
  }
});

test("a target that could name the queue itself is refused", async () => {
  const queue = newQueue();
  await queue.configure({});
  for (const target of ["", "..", { key: "." }, { key: "\ud800" }, {} as never]) {
    await assert.rejects(queue.cancel(target), { code: "invalid_request" });
  }
  assert.equal((await queue.info()).name, queue.name);
});
