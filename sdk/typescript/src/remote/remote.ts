// The few kinds of call that all others go through.

import { randomUUID } from "node:crypto";
import { invalid, refuseUnknown } from "../errors.ts";
import { stringify } from "../json.ts";
import type { WriteOptions } from "../options.ts";
import { BATCH_MAX, type Fields, refuseEmptyParts, toWire } from "../wire.ts";
import { type Config, PATIENCE_MAX_MS } from "./config.ts";
import type { Reply, Request } from "./endpoint.ts";
import { Joiner } from "./joiner.ts";
import { Nodes } from "./nodes.ts";
import { call } from "./retry.ts";

/** A larger send is a batch already, and gains nothing from company. */
const JOINED_MAX = BATCH_MAX / 10;
const PAGE_LENGTH = BATCH_MAX / 4;

/** For a write that works through any number of messages. */
export const LONG = { extraMs: PATIENCE_MAX_MS };

export class Remote {
  readonly #nodes: Nodes;
  readonly #retryDeadlineMs: number;
  readonly #joiner = new Joiner((path, json) => this.#postMessages(path, json));

  constructor(config: Config) {
    this.#nodes = new Nodes(config);
    this.#retryDeadlineMs = config.retryDeadlineMs;
  }

  close(): void {
    this.#nodes.close();
  }

  call(request: Request): Promise<Reply> {
    return call(this.#nodes, request, this.#retryDeadlineMs);
  }

  async get(path: string): Promise<Fields> {
    return (await this.call({ method: "GET", path })).fields;
  }

  /** The items of the list that `path` ends with, page by page. */
  async *pages<T>(path: string, read: (fields: Fields) => T, selector: object = {}): AsyncGenerator<T, void> {
    refuseEmptyParts(selector);
    const query = new URLSearchParams({ ...toWire(selector), limit: String(PAGE_LENGTH) });
    for (;;) {
      const page = await this.get(`${path}?${query}`);
      for (const item of page[path.slice(path.lastIndexOf("/") + 1)] as Fields[]) yield read(item);
      if (typeof page.next !== "string") return;
      query.set("cursor", page.next);
    }
  }

  /** A write keeps one idempotency key through its retries, so it has at most one effect. The rest is its body. */
  async write<Body extends object>(
    method: Request["method"],
    path: string,
    { idempotencyKey, ...options }: WriteOptions & Body,
    manner: Pick<Request, "extraMs" | "signal"> = {},
  ): Promise<Fields> {
    if (method === "DELETE") refuseUnknown(options);
    const body = method === "DELETE" ? undefined : Buffer.from(stringify(toWire(options)));
    return (await this.call({ method, path, body, idempotencyKey: headerOf(idempotencyKey), ...manner })).fields;
  }

  send(path: string, messages: readonly object[], idempotencyKey: string | undefined): Promise<Fields[]> {
    const json = stringify(messages.map(toWire)).slice(1, -1);
    const isJoined = idempotencyKey === undefined && messages.length <= JOINED_MAX;
    return isJoined ? this.#joiner.send(path, json, messages.length) : this.#postMessages(path, json, idempotencyKey);
  }

  async #postMessages(path: string, json: string, key?: string): Promise<Fields[]> {
    const body = Buffer.from(`{"messages":[${json}]}`);
    return (await this.call({ method: "POST", path, body, idempotencyKey: headerOf(key) })).fields.messages as Fields[];
  }
}

function headerOf(key: string | undefined): string {
  if (key === undefined) return randomUUID();
  // HTTP drops spaces at either end, which would make two keys one.
  if (typeof key !== "string" || !/^(?! )[^\p{Cc}\p{Cs}]+(?<! )$/u.test(key)) {
    throw invalid("idempotencyKey: give text with no control characters, and no space at either end");
  }
  // Node.js writes each character of a header as one byte.
  return Buffer.from(key).toString("latin1");
}
