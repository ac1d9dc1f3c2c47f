// Joining concurrent sends to one queue into one request.
//
// A send never waits for company. It leaves with the others of its turn of the event loop, or, if its queue's requests
// are all under way, with whatever has gathered by the time one returns.

import { setImmediate } from "node:timers/promises";
import { ErelongError } from "../errors.ts";
import { BATCH_MAX, type Fields } from "../wire.ts";

/** For each queue. With two, one request is written or read while the server works on the other. */
const COURIERS_MAX = 2;
/** After this long a request is left to finish by itself, so that its retries hold up no later send. */
const COURIER_PATIENCE_MS = 250;
/** Joining more would save nothing, and the server's other callers must wait while it stores a request. */
const LOAD_BYTES_MAX = 1 << 20;

/** One caller's messages, as JSON objects with commas between them. */
interface Parcel {
  json: string;
  count: number;
  resolve: (sent: Fields[]) => void;
  reject: (error: unknown) => void;
}

interface Lane {
  /** Each fits in one request. */
  loads: { parcels: Parcel[]; count: number; bytes: number }[];
  couriers: number;
}

type Post = (path: string, json: string) => Promise<Fields[]>;

export class Joiner {
  readonly #post: Post;
  readonly #lanes = new Map<string, Lane>();

  constructor(post: Post) {
    this.#post = post;
  }

  send(path: string, json: string, count: number): Promise<Fields[]> {
    const lane = this.#lanes.getOrInsertComputed(path, () => ({ loads: [], couriers: 0 }));
    const bytes = Buffer.byteLength(json) + 1;
    let load = lane.loads.at(-1);
    if (!load || load.count + count > BATCH_MAX || load.bytes + bytes > LOAD_BYTES_MAX) {
      lane.loads.push((load = { parcels: [], count: 0, bytes: 0 }));
      if (lane.couriers < COURIERS_MAX) void this.#carry(path, lane);
    }
    load.count += count;
    load.bytes += bytes;
    return new Promise((resolve, reject) => load.parcels.push({ json, count, resolve, reject }));
  }

  async #carry(path: string, lane: Lane): Promise<void> {
    lane.couriers++;
    for (;;) {
      await setImmediate();
      const load = lane.loads.shift();
      if (!load) break;
      const { promise: impatience, resolve } = Promise.withResolvers();
      using _timer = setTimeout(resolve, COURIER_PATIENCE_MS);
      await Promise.race([this.#deliver(path, load.parcels), impatience]);
    }
    if (--lane.couriers === 0) this.#lanes.delete(path);
  }

  async #deliver(path: string, parcels: Parcel[]): Promise<void> {
    try {
      const sent = await this.#post(path, parcels.map(({ json }) => json).join());
      if (sent.length !== parcels.reduce((total, { count }) => total + count, 0)) {
        throw new ErelongError("unknown_outcome", "the server's reply does not name every message that was sent");
      }
      let start = 0;
      for (const { count, resolve } of parcels) resolve(sent.slice(start, (start += count)));
    } catch (error) {
      // A refused request stored nothing. If one message can be the cause, each half is sent again by itself.
      if (parcels.length > 1 && mayConcernOneMessage(error)) {
        const half = parcels.length >> 1;
        await Promise.all([this.#deliver(path, parcels.slice(0, half)), this.#deliver(path, parcels.slice(half))]);
      } else {
        for (const { reject } of parcels) reject(error);
      }
    }
  }
}

function mayConcernOneMessage(error: unknown): boolean {
  return error instanceof ErelongError && !error.isTransient && error.code !== "unauthenticated";
}
