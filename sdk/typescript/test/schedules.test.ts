import assert from "node:assert/strict";
import { test } from "node:test";
import { assertSameTime, client, newQueue } from "./support/index.ts";

test("a schedule sends on its beat until it is deleted", async () => {
  const queue = newQueue();
  const [name, payload, start] = [queue.name, { id: 2n ** 70n }, (await client.now()).add({ minutes: 1 })];
  const schedule = await client.schedules.put(name, { queue: name, payload, every: "1h", start, group: "g" });
  assertSameTime(schedule.every, Temporal.Duration.from("PT1H"));
  assertSameTime(schedule.next[4], start.add({ hours: 4 }));

  await client.setClock(start);
  assert.partialDeepStrictEqual(await queue.lease(), [{ payload, group: "g", headers: { "schedule-name": name } }]);

  assert.partialDeepStrictEqual(await Array.fromAsync(client.schedules.list()), [{ name, payload }]);
  await client.schedules.delete(name);
  await assert.rejects(client.schedules.get(name), { code: "not_found" });
});

test("a cron schedule keeps local time", async () => {
  const [{ name }, timeZone, payload] = [newQueue(), "Europe/Paris", new Uint8Array([255])];
  await client.schedules.put(name, { queue: name, payload, cron: "0 9 * * *", timeZone, overlap: "skip" });

  const schedule = await client.schedules.get(name);
  assert.partialDeepStrictEqual(schedule, { timeZone, overlap: "skip", payload });
  assert.deepEqual(
    schedule.next.map((instant) => instant.toZonedDateTimeISO(timeZone).hour),
    [9, 9, 9, 9, 9],
  );
  assert.deepEqual((await client.schedules.pause(name)).next, []);
  assertSameTime((await client.schedules.resume(name)).next[0], schedule.next[0]);
});
