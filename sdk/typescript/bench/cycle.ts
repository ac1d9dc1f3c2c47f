// Sends messages in batches, then drains them with a handler that only notes each, and prints the rates.

import { randomBytes } from "node:crypto";
import { parseArgs } from "node:util";
import type { Queue } from "../src/index.ts";
import { startServer } from "../src/testing.ts";

const [PAYLOAD_BYTES, BATCH, BATCHES_IN_FLIGHT, WARM_UP] = [256, 500, 4, 2000];

interface Payload {
  id: number;
  fill: string;
}

function message(id: number): { payload: Payload } {
  const room = PAYLOAD_BYTES - JSON.stringify({ id, fill: "" }).length;
  return { payload: { id, fill: randomBytes(room).toString("base64url").slice(0, room) } };
}

async function cycle(queue: Queue<Payload>, count: number, concurrency: number): Promise<object> {
  const messages = Array.from({ length: count }, (_, id) => message(id));
  const seen = new Uint8Array(count);
  let next = 0;
  async function send(): Promise<void> {
    while (next < count) await queue.sendBatch(messages.slice(next, (next += BATCH)));
  }

  const began = performance.now();
  await Promise.all(Array.from({ length: BATCHES_IN_FLIGHT }, send));
  const sent = performance.now();
  await queue.work(async ({ payload }) => void seen[payload.id]++, { concurrency, until: "empty" });
  const drained = performance.now();

  if (seen.some((times) => times !== 1)) throw new Error("a message was lost or repeated");
  const rate = (ms: number): number => Math.round((1000 * count) / ms);
  return { send_per_s: rate(sent - began), drain_per_s: rate(drained - sent), cycle_per_s: rate(drained - began) };
}

const { messages, concurrency } = parseArgs({
  options: { messages: { type: "string", default: "100000" }, concurrency: { type: "string", default: "400" } },
}).values;
await using server = await startServer(undefined, { clock: "system" });
const queue = server.client.queue<Payload>("bench");
await cycle(queue, WARM_UP, Number(concurrency));
console.log(JSON.stringify(await cycle(queue, Number(messages), Number(concurrency))));
