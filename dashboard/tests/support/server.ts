// A real server of one's own, on loopback.

import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Message } from "../../src/api/types.ts";

const BINARY = process.env.ERELONG_BIN ?? join(import.meta.dirname, "../../../target/debug/erelong");

/** The API, as the holder of one key. */
export class Api {
  readonly url: string;
  readonly key: string;

  constructor(url: string, key: string) {
    this.url = url;
    this.key = key;
  }

  async text(method: string, path: string, body?: object | string): Promise<string> {
    const response = await fetch(`${this.url}/v1/${path}`, {
      method,
      headers: { Authorization: `Bearer ${this.key}` },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
    return text;
  }

  async call<T>(method: string, path: string, body?: object | string): Promise<T> {
    return JSON.parse(await this.text(method, path, body));
  }

  /** Sends messages, and returns their ids. A message's payload is 1 unless it has one. */
  async send(queue: string, ...messages: object[]): Promise<string[]> {
    const body = { messages: messages.map((message) => ({ payload: 1, ...message })) };
    const sent = await this.call<{ messages: Message[] }>("POST", `queues/${queue}/messages`, body);
    return sent.messages.map((message) => message.id);
  }

  /** Leases ready messages, and returns their tokens. */
  async lease(queue: string, max = 1000): Promise<string[]> {
    const leased = await this.call<{ messages: { token: string }[] }>("POST", `queues/${queue}/lease`, {
      max,
      lease: "1h",
    });
    return leased.messages.map((message) => message.token);
  }

  async completeReady(queue: string, max?: number) {
    await this.call("POST", `queues/${queue}/settle`, { complete: await this.lease(queue, max) });
  }

  /** Sends messages and gives up on them. No other may be ready. */
  async sendDead(queue: string, error: string, ...messages: object[]): Promise<string[]> {
    const ids = await this.send(queue, ...messages);
    const dead_letter = (await this.lease(queue)).map((token) => ({ token, error }));
    await this.call("POST", `queues/${queue}/settle`, { dead_letter });
    return ids;
  }

  /** Sends one message, due tomorrow, to each of many queues. */
  async createQueues(names: string[]) {
    for (let start = 0; start < names.length; start += 1000) {
      const operations = names
        .slice(start, start + 1000)
        .map((queue) => ({ send: { queue, payload: 1, after: "24h" } }));
      await this.call("POST", "commit", { operations });
    }
  }

  show(queue: string, id: string): Promise<Message> {
    return this.call("GET", `queues/${queue}/messages/${id}`);
  }

  async list(queue: string): Promise<Message[]> {
    return (await this.call<{ messages: Message[] }>("GET", `queues/${queue}/messages`)).messages;
  }

  advance(duration: string) {
    return this.call("POST", "clock", { advance: duration });
  }

  /** The same server, called by a principal with exactly these grants. */
  async as(name: string, ...grants: string[]): Promise<Api> {
    await this.call("PUT", `principals/${name}`, { grants });
    return new Api(this.url, (await this.call<{ key: string }>("POST", `principals/${name}/keys`)).key);
  }
}

/** `erelong` with these arguments, in a folder of its own. */
export class Process implements AsyncDisposable {
  readonly key = randomUUID();
  #folder: string;
  #child: ChildProcess;
  #exited: Promise<unknown>;
  #lines: AsyncIterator<string>;

  static async start(...args: string[]): Promise<Process> {
    return new Process(await mkdtemp(join(tmpdir(), "erelong-dashboard-")), args);
  }

  constructor(folder: string, args: string[]) {
    const env = { ...process.env, ERELONG_ADMIN_KEY: this.key };
    const child = spawn(BINARY, args, { cwd: folder, env, stdio: ["ignore", "pipe", "ignore"] });
    this.#folder = folder;
    this.#child = child;
    this.#exited = once(child, "exit");
    this.#lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  }

  /** The groups of `pattern` in the next line of output that has it. */
  async printed(pattern: RegExp): Promise<string[]> {
    for (let line = await this.#lines.next(); !line.done; line = await this.#lines.next()) {
      const match = pattern.exec(line.value);
      if (match) return match.slice(1);
    }
    throw new Error(`${BINARY} ended without printing ${pattern}`);
  }

  async api(): Promise<Api> {
    const [url] = await this.printed(/listening on (\S+)/);
    return new Api(url, this.key);
  }

  async [Symbol.asyncDispose]() {
    this.#child.kill();
    await this.#exited;
    await rm(this.#folder, { recursive: true, force: true });
  }
}

export function serve(...args: string[]): Promise<Process> {
  return Process.start("serve", "--listen", "127.0.0.1:0", ...args);
}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}
