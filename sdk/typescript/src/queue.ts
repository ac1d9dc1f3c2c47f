import { ErelongError, refuseUnknown } from "./errors.ts";
import type { Action, Leases } from "./leases.ts";
import type {
  LeaseOptions,
  NewMessage,
  PurgeOptions,
  RedriveOptions,
  Selector,
  SendOptions,
  SettingsChange,
  Target,
  When,
  WriteOptions,
} from "./options.ts";
import { LONG, type Remote } from "./remote/remote.ts";
import type { Leased, Message, QueueInfo, Sent } from "./replies.ts";
import type { Duration } from "./time.ts";
import { asOptions, type Fields, fromWire, messageFromWire, refuseEmptyParts, segment, toWire } from "./wire.ts";
import type { Summary } from "./worker/outcomes.ts";
import { type Handler, plan, type WorkOptions } from "./worker/plan.ts";
import { Shift } from "./worker/shift.ts";

/** A queue whose payloads are `T`. A write resolves once it is on disk. */
export class Queue<T = unknown> {
  readonly name: string;
  readonly #leases: Leases;
  readonly #remote: Remote;
  readonly #path: string;

  constructor(leases: Leases) {
    this.name = leases.queue;
    this.#leases = leases;
    this.#remote = leases.remote;
    this.#path = leases.path;
  }

  /** Sends a message: bytes as they are, and anything else as JSON. Concurrent sends share requests. */
  async send(payload: T, options: SendOptions & WriteOptions = {}): Promise<Sent> {
    const { idempotencyKey, ...rest } = asOptions(options);
    const [sent] = await this.#remote.send(`${this.#path}/messages`, [{ ...rest, payload }], idempotencyKey);
    return fromWire(sent as Fields);
  }

  /** Sends up to 1,000 messages, all or none. */
  async sendBatch(messages: readonly NewMessage<T>[], { idempotencyKey, ...rest }: WriteOptions = {}): Promise<Sent[]> {
    refuseUnknown(rest);
    if (messages.length === 0) return [];
    const sent = await this.#remote.send(`${this.#path}/messages`, messages, idempotencyKey);
    return sent.map((fields) => fromWire(fields));
  }

  /**
   * Leases messages, runs `handler` on each, extends their leases meanwhile, and settles them. Resolves once it has been
   * stopped and has drained, and rejects only if waiting cannot help, as with a refused key.
   */
  async work(handler: Handler<T>, options: WorkOptions = {}): Promise<Summary> {
    return new Shift(this.#leases, plan(handler as Handler<unknown>, asOptions(options))).run();
  }

  async get(target: Target): Promise<Message<T>> {
    return messageFromWire(await this.#remote.get(this.#pathOf(target)));
  }

  /** The messages that match, in order of creation. Pages are fetched as they are needed. */
  messages(selector: Selector = {}): AsyncGenerator<Message<T>, void> {
    return this.#remote.pages(`${this.#path}/messages`, messageFromWire<Message<T>>, selector);
  }

  /** Moves a pending message to `at` or `after`. */
  async reschedule(target: Target, when: When & WriteOptions): Promise<Message<T>> {
    return messageFromWire(await this.#remote.write("PATCH", this.#pathOf(target), when));
  }

  /** Cancels a pending message, or with `force` a leased one. */
  async cancel(
    target: Target,
    { force = false, ...options }: { force?: boolean } & WriteOptions = {},
  ): Promise<Message<T>> {
    return messageFromWire(
      await this.#remote.write("DELETE", `${this.#pathOf(target)}?force=${force === true}`, options),
    );
  }

  /** Gives the dead messages that match a fresh set of attempts, and counts them. */
  redrive(options: RedriveOptions): Promise<number> {
    return this.#changeMany("redrive", options);
  }

  /** Removes the messages that match and are not leased, and counts them. */
  purge(options: PurgeOptions): Promise<number> {
    return this.#changeMany("purge", options);
  }

  /** The queue's settings and counts. */
  info(): Promise<QueueInfo> {
    return this.#leases.info();
  }

  /** Changes the settings given, and creates the queue if it is new. `null` restores a default. */
  async configure(settings: SettingsChange & WriteOptions): Promise<QueueInfo> {
    return fromWire(await this.#remote.write("PATCH", this.#path, settings));
  }

  /** Deletes the queue, which must have no pending, leased or dead messages. */
  async delete(options: WriteOptions = {}): Promise<QueueInfo> {
    return fromWire(await this.#remote.write("DELETE", this.#path, options, LONG));
  }

  /** Takes due messages, for the caller to settle. `work` does all of this for you. */
  async lease(options: LeaseOptions = {}): Promise<Leased<T>[]> {
    return (await this.#leases.take(asOptions(options))).messages.map(messageFromWire<Leased<T>>);
  }

  /** Marks a leased message done. This and the four below fail with `stale_lease` if the lease is gone. */
  complete(message: Leased<T>): Promise<void> {
    return this.#settle(message, "complete");
  }

  /** Has a leased message retried after the queue's backoff, or after `after`. */
  fail(message: Leased<T>, options: { error?: string; after?: Duration } = {}): Promise<void> {
    return this.#settle(message, "fail", options);
  }

  /** Makes the lease end this long from now. */
  extend(message: Leased<T>, lease: Duration): Promise<void> {
    return this.#settle(message, "extend", { lease });
  }

  /** Gives a leased message back, and its attempt too. */
  release(message: Leased<T>, options: { after?: Duration } = {}): Promise<void> {
    return this.#settle(message, "release", options);
  }

  /** Makes a leased message dead, with no more retries. */
  deadLetter(message: Leased<T>, options: { error?: string } = {}): Promise<void> {
    return this.#settle(message, "dead_letter", options);
  }

  async #settle({ id, token }: Leased<T>, action: Action, details?: object): Promise<void> {
    const stale = await this.#leases.settle({ [action]: [details ? { ...toWire(asOptions(details)), token } : token] });
    if (stale.size > 0)
      throw new ErelongError("stale_lease", `the lease no longer holds message ${id}; stop working on it`);
  }

  async #changeMany(action: string, { idempotencyKey, ...selector }: PurgeOptions): Promise<number> {
    refuseEmptyParts(selector);
    const { count } = await this.#remote.write(
      "POST",
      `${this.#path}/${action}`,
      { ...selector, idempotencyKey },
      LONG,
    );
    return count as number;
  }

  #pathOf(target: Target): string {
    return typeof target === "string"
      ? `${this.#path}/messages/${segment("id", target)}`
      : `${this.#path}/keys/${segment("key", target.key)}`;
  }
}
