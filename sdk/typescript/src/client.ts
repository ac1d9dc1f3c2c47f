/// <reference lib="esnext.disposable" preserve="true" />

import { apply, type Commit } from "./commit.ts";
import { Leases } from "./leases.ts";
import type { WriteOptions } from "./options.ts";
import { Principals } from "./principals.ts";
import { Queue } from "./queue.ts";
import { type ClientOptions, configure } from "./remote/config.ts";
import { LONG, Remote } from "./remote/remote.ts";
import type { QueueInfo } from "./replies.ts";
import { Sagas } from "./sagas.ts";
import { Schedules } from "./schedules.ts";
import { type Duration, type Instant, readInstant } from "./time.ts";
import { asOptions, fromWire } from "./wire.ts";

/** A client of one server or one cluster. It connects at its first call, and idle connections keep no process alive. */
export class Client implements Disposable {
  readonly sagas: Sagas;
  readonly schedules: Schedules;
  readonly principals: Principals;
  readonly #remote: Remote;

  constructor(options: ClientOptions = {}) {
    this.#remote = new Remote(configure(asOptions(options)));
    this.sagas = new Sagas(this.#remote);
    this.schedules = new Schedules(this.#remote);
    this.principals = new Principals(this.#remote);
  }

  /** A queue. Its payloads are taken to be `T`, and are not checked. */
  queue<T = unknown>(name: string): Queue<T> {
    return new Queue(new Leases(this.#remote, name));
  }

  /** The queues, by name. */
  queues(): AsyncGenerator<QueueInfo, void> {
    return this.#remote.pages("/v1/queues", fromWire<QueueInfo>);
  }

  /** Applies the operations of `commit`, all or none, and gives the result of each. */
  async commit<Results extends unknown[]>(commit: Commit<Results>, options: WriteOptions = {}): Promise<Results> {
    return (await apply(this.#remote, [commit], options)) as Results;
  }

  /** The store's time. */
  async now(): Promise<Temporal.Instant> {
    return readInstant((await this.#remote.get("/v1/clock")).now as string);
  }

  /** Moves a manual clock on, and gives its time once all that fell due has taken effect. */
  advanceClock(by: Duration): Promise<Temporal.Instant> {
    return this.#moveClock({ advance: by });
  }

  /** Sets a manual clock, and gives its time once all that fell due has taken effect. */
  setClock(to: Instant): Promise<Temporal.Instant> {
    return this.#moveClock({ set: to });
  }

  async #moveClock(move: object): Promise<Temporal.Instant> {
    return readInstant((await this.#remote.write("POST", "/v1/clock", move, LONG)).now as string);
  }

  /** Closes the connections. Stop workers first. */
  close(): void {
    this.#remote.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
