import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test, type TestContext } from "node:test";
import { environment, newQueue, range, sendAll, states, summary } from "./support/index.ts";

test("a stop finishes what runs, and gives back the rest unused", async () => {
  const [queue, stop] = [newQueue(), new AbortController()];
  await sendAll(queue, range(500));

  const result = await queue.work(({ payload }) => payload === 199 && stop.abort(), { signal: stop.signal });
  assert.deepEqual(result, summary({ completed: 200 }));
  assert.deepEqual(await states(queue), Array(500).fill("completed 1").fill("ready 0", 200));
  assert.deepEqual(await queue.work(assert.fail, { signal: stop.signal }), summary({}));
});

test("a handler that outlasts the drain is told, and its attempt fails", async () => {
  const [queue, stop] = [newQueue(), new AbortController()];
  const { id } = await queue.send(1);
  let lost: AbortSignal;
  function hang({ signal }) {
    lost = signal;
    stop.abort();
    return Promise.race([]);
  }

  assert.deepEqual(await queue.work(hang, { signal: stop.signal, drainTimeout: "50ms" }), summary({ failed: 1 }));
  assert.ok(lost.aborted);
  assert.equal((await queue.get(id)).lastError, "the worker stopped before the handler finished");
});

/** A process with a dozen workers, one of which has a handler that runs until the process's input is closed. */
async function signalBusyWorker(t: TestContext, signal: NodeJS.Signals) {
  const queue = newQueue();
  await sendAll(queue, [1, 2]);
  const program = `
    import { text } from "node:stream/consumers";
    import { Client } from ${JSON.stringify(import.meta.resolve("../src/index.ts"))};
    const client = new Client();
    for (let n = 0; n < 11; n++) client.queue("nothing-is-sent-here").work(() => {});
    const { completed } = await client.queue("${queue.name}").work(() => {
      process.once("${signal}", () => console.log("signalled"));
      console.log("started");
      return text(process.stdin);
    });
    console.log(completed);`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", program], { env: environment });
  t.after(() => child.kill("SIGKILL"));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  assert.equal((await lines.next()).value, "started");
  child.kill(signal);
  assert.equal((await lines.next()).value, "signalled");
  return { queue, child, lines };
}

for (const signal of ["SIGTERM", "SIGINT"] as const) {
  test(`${signal} drains every worker, and the process ends by itself`, async (t) => {
    const { queue, child, lines } = await signalBusyWorker(t, signal);
    child.stdin.end();
    const ending = await Promise.all([once(child, "exit"), Array.fromAsync(lines), child.stderr.toArray()]);
    assert.deepEqual(ending, [[0, null], ["1"], []]);
    assert.deepEqual(await states(queue), ["completed 1", "ready 0"]);
  });
}

test("a second signal ends the process at once", async (t) => {
  const { child } = await signalBusyWorker(t, "SIGTERM");
  child.kill("SIGTERM");
  assert.deepEqual(await once(child, "exit"), [null, "SIGTERM"]);
});
