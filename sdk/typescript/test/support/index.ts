import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net, { type AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { after, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, type ClientOptions, type Queue } from "../../src/index.ts";
import { startServer } from "../../src/testing.ts";

/** The tests share one server, and each has a queue of its own there. */
export const server = await startServer({ after });
export const { client } = server;
export const environment = { ...process.env, ERELONG_URL: server.url, ERELONG_KEY: server.key };

export const newQueue = <T>(through = client): Queue<T> => through.queue(randomUUID());
export const connect = (url: string | string[], options?: ClientOptions): Client =>
  new Client({ url, key: server.key, ...options });
export const range = (length: number): number[] => Array.from({ length }, (_, n) => n);
export const sendAll = <T>(queue: Queue<T>, payloads: T[]): Promise<unknown> =>
  queue.sendBatch(payloads.map((payload) => ({ payload })));
export const payloads = <T>(messages: AsyncIterable<{ payload: T }> | { payload: T }[]): Promise<T[]> =>
  Array.fromAsync(messages, ({ payload }) => payload);
export const states = (queue: Queue): Promise<string[]> =>
  Array.fromAsync(queue.messages(), ({ status, attempts }) => `${status} ${attempts}`);
export const summary = (counts: object): object => ({
  completed: 0,
  failed: 0,
  givenUp: 0,
  snoozed: 0,
  lost: 0,
  ...counts,
});

/** Temporal objects have no fields for `deepEqual` to compare. */
export function assertSameTime(actual: unknown, expected: unknown): void {
  assert.equal(Object.getPrototypeOf(actual), Object.getPrototypeOf(expected));
  assert.equal(String(actual), String(expected));
}

/** The test's own time limit ends the wait. */
export async function waitUntil(t: TestContext, condition: () => unknown): Promise<void> {
  while (!(await condition())) await sleep(10, undefined, { signal: t.signal });
}

/** Sends JSON text that this package would not write. */
export async function sendJson(queue: Queue, payload: string): Promise<void> {
  const request = {
    method: "POST",
    body: `{"messages": [{"payload": ${payload}}]}`,
    headers: { authorization: `Bearer ${server.key}` },
  };
  assert.equal((await fetch(`${server.url}/v1/queues/${queue.name}/messages`, request)).status, 200);
}

type Answer = [status: number, body: string | Buffer, headers?: http.OutgoingHttpHeaders];
export type Fault = "lose reply" | "hang" | Answer;

export interface Proxy {
  url: string;
  /** Each request takes the next of these, or else `usual`. */
  faults: Fault[];
  usual?: Fault;
  requests: { path: string; key: unknown }[];
}

export function problem(status: number, code: string, retryAfter = 0): Fault {
  return [status, JSON.stringify({ code, detail: "as the test asked" }), { "retry-after": retryAfter }];
}

/** Stands before the real server. */
export async function startProxy(t: TestContext, tls?: https.ServerOptions): Promise<Proxy> {
  const listener = (tls ? https.createServer(tls) : http.createServer()).listen(0, "127.0.0.1");
  t.after(() => listener.close().closeAllConnections());
  await once(listener, "listening");
  const url = `${tls ? "https" : "http"}://127.0.0.1:${(listener.address() as AddressInfo).port}`;
  const proxy: Proxy = { url, faults: [], requests: [] };

  listener.on("request", async (request, response) => {
    proxy.requests.push({ path: request.url, key: request.headers["idempotency-key"] });
    const fault = proxy.faults.shift() ?? proxy.usual;
    if (fault === "hang") return;
    const answer = Array.isArray(fault) ? fault : await forward(request).catch(() => undefined);
    if (!answer || fault === "lose reply") response.destroy();
    else response.writeHead(answer[0], answer[2]).end(answer[1]);
  });
  return proxy;
}

async function forward(request: http.IncomingMessage): Promise<Answer> {
  const { method, url, headers } = request;
  const [reply] = await once(request.pipe(http.request(server.url + url, { method, headers })), "response");
  return [reply.statusCode, await buffer(reply)];
}

/** A port that refuses connections: that of an outgoing connection, which nothing else can take meanwhile. */
export async function deadUrl(t: TestContext): Promise<string> {
  const holder = net.connect({ host: "127.0.0.1", port: Number(new URL(server.url).port), localAddress: "127.0.0.1" });
  t.after(() => holder.destroy());
  await once(holder, "connect");
  return `http://127.0.0.1:${holder.localPort}`;
}
