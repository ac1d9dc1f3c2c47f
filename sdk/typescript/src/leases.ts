import { stringify } from "./json.ts";
import type { LeaseOptions } from "./options.ts";
import type { Remote } from "./remote/remote.ts";
import type { QueueInfo } from "./replies.ts";
import { toMilliseconds } from "./time.ts";
import { type Fields, fromWire, segment, toWire } from "./wire.ts";

export type Action = "complete" | "fail" | "extend" | "release" | "dead_letter";
export type Settlement = Partial<Record<Action, unknown[]>>;

export interface Taken {
  messages: Fields[];
  bytes: number;
}

/** Leasing and settling, which a queue and its workers share. */
export class Leases {
  readonly remote: Remote;
  readonly queue: string;
  readonly path: string;

  constructor(remote: Remote, queue: string) {
    this.remote = remote;
    this.queue = queue;
    this.path = `/v1/queues/${segment("queue", queue)}`;
  }

  async info(signal?: AbortSignal): Promise<QueueInfo> {
    return fromWire((await this.remote.call({ method: "GET", path: this.path, signal })).fields);
  }

  async take({ max, signal, ...options }: LeaseOptions): Promise<Taken> {
    const body = Buffer.from(stringify({ ...toWire(options), max }));
    const extraMs = Math.min(toMilliseconds("wait", options.wait ?? "0s"), 60_000);
    const { fields, bytes } = await this.remote.call({
      method: "POST",
      path: `${this.path}/lease`,
      body,
      extraMs,
      signal,
    });
    return { messages: fields.messages as Fields[], bytes };
  }

  /** Gives the tokens that were stale. */
  async settle(settlement: Settlement, signal?: AbortSignal): Promise<Set<string>> {
    const { stale } = await this.remote.write("POST", `${this.path}/settle`, settlement, { signal });
    return new Set(stale as string[]);
  }
}
