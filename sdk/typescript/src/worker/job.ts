import { ErelongError } from "../errors.ts";
import type { Delivery } from "../replies.ts";
import { type Fields, fromWire } from "../wire.ts";
import type { Outcome } from "./outcomes.ts";

/** A lease, timed by this machine's steady clock alone: the store's may differ from it, or be moved by hand. */
export class Job {
  readonly message: Delivery;
  readonly token: string;
  readonly lengthMs: number;
  grantedAt: number;
  isRenewing = false;
  isLost = false;
  outcome: Outcome | undefined;
  /** Made on first use, since it costs more than the rest of a message. */
  #lost: AbortController | undefined;

  constructor(fields: Fields, grantedAt: number, lengthMs: number) {
    this.message = fromWire(fields, new Message(this));
    this.token = this.message.token;
    this.grantedAt = grantedAt;
    this.lengthMs = lengthMs;
  }

  get signal(): AbortSignal {
    this.#lost ??= new AbortController();
    if (this.isLost) this.lose();
    return this.#lost.signal;
  }

  lose(): void {
    this.isLost = true;
    this.#lost?.abort(new ErelongError("stale_lease", "the worker no longer holds this message; stop working on it"));
  }
}

class Message {
  headers = {};
  readonly #job: Job;

  constructor(job: Job) {
    this.#job = job;
  }

  get signal(): AbortSignal {
    return this.#job.signal;
  }
}
