// This package's side of the cluster scenarios in tests/clients. Each line of input is a call, and gets a line in reply.

import { createInterface } from "node:readline";
import { Client, type ClientOptions } from "../../src/index.ts";

let client: Client;

const calls = {
  connect(options: ClientOptions) {
    client = new Client(options);
  },
  async startSaga(id: string, queue: string, at: string) {
    await client.sagas.start(id, { timeout: { queue, payload: null, at: Temporal.Instant.from(at) } });
  },
  async saga(id: string) {
    const { phase, blocked = null } = await client.sagas.get(id);
    return [phase, blocked];
  },
  async takeTimeouts(queue: string) {
    const seen: unknown[] = [];
    await client.queue(queue).work(({ headers }) => seen.push(headers["saga-id"]), { until: "empty" });
    return seen;
  },
};

for await (const line of createInterface(process.stdin)) {
  const [name, ...values] = JSON.parse(line);
  const reply = await Promise.try(calls[name], ...values).then(
    (result) => ({ result }),
    (error) => ({ error: String(error) }),
  );
  console.log(JSON.stringify(reply));
}
