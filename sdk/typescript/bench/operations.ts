// Times each operation on the server in `ERELONG_URL`, with as many messages as the argument says.

import assert from "node:assert/strict";
import { Client, Commit, GiveUp } from "../src/index.ts";

const [NAME, BATCH, COUNT] = ["bench-typescript", 1000, Number(process.argv[2])];

async function timed<T>(operation: string, work: () => Promise<T>): Promise<T> {
  const began = performance.now();
  const result = await work();
  const took = Math.round(10 * (performance.now() - began)) / 10;
  console.log(JSON.stringify({ client: "typescript", operation, took_ms: took }));
  return result;
}

async function length(items: AsyncIterator<unknown>): Promise<number> {
  let count = 0;
  while (!(await items.next()).done) count++;
  return count;
}

using client = new Client();
const queue = client.queue<string>(NAME);
await timed("send", async () => {
  for (let start = 0; start < COUNT; start += BATCH) {
    const message = (_: unknown, index: number): { payload: string } => ({ payload: `${start + index}`.padStart(254) });
    await queue.sendBatch(Array.from({ length: Math.min(BATCH, COUNT - start) }, message));
  }
});
assert.equal(await timed("list", () => length(queue.messages())), COUNT);
assert.equal(await timed("search", () => length(queue.messages({ header: "absent:header" }))), 0);
const giveUp = (): Promise<void> => Promise.reject(new GiveUp("the benchmark fails this one on purpose"));
await timed("lease and settle as dead", () => queue.work(giveUp, { concurrency: 400, until: "empty" }));
assert.equal(await timed("redrive", () => queue.redrive({ all: true })), COUNT);
const { id } = await timed("send one", () => queue.send("one"));
await timed("show", () => queue.get(id));
await timed("commit", () => client.commit(new Commit().cancel(NAME, id).startSaga(NAME)));
await timed("delete a saga", () => client.sagas.delete(NAME));
await timed("put a schedule", () => client.schedules.put(NAME, { queue: NAME, payload: "", every: "1h" }));
await client.schedules.delete(NAME);
assert.equal(await timed("purge", () => queue.purge({ all: true })), COUNT + 1);
await queue.delete();
