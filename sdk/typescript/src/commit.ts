import type { NewSaga, SagaChange, SagaVersion, SendOptions, Target, WriteOptions } from "./options.ts";
import type { Remote } from "./remote/remote.ts";
import type { Leased, Message, Saga, Sent } from "./replies.ts";
import { asOptions, type Fields, fromWire, messageFromWire, toWire } from "./wire.ts";

type Kind = "send" | "cancel" | "complete" | "saga";

/**
 * Several writes that happen all or none. Pass it to `client.commit`, or return it from a handler.
 *
 * Each method adds one operation to this same commit, and `Results` follows their results.
 */
export class Commit<Results extends unknown[] = []> {
  readonly operations: [Kind, Fields][] = [];

  /** Sends a message. */
  send(queue: string, payload: unknown, options: SendOptions = {}): Commit<[...Results, Sent]> {
    return this.#add("send", { ...asOptions(options), queue, payload });
  }

  /** Cancels a message. With `ifPending`, one that is leased or finished is left alone, and a missing one gives `null`. */
  cancel(
    queue: string,
    target: Target,
    options: { force?: boolean; ifPending?: boolean } = {},
  ): Commit<[...Results, Message | null]> {
    return this.#add("cancel", {
      ...options,
      queue,
      ...(typeof target === "string" ? { id: target } : { key: target.key }),
    });
  }

  /** Completes a leased message, or fails the commit with `stale_lease`. */
  complete({ queue, token }: Pick<Leased, "queue" | "token">): Commit<[...Results, null]> {
    return this.#add("complete", { queue, token });
  }

  /** Starts a saga. */
  startSaga<S>(id: string, saga: NewSaga<S> = {}): Commit<[...Results, Saga<S>]> {
    return this.#add("saga", { ...saga, id, revision: 0 });
  }

  /** Changes a saga, if it is still as it was read. */
  updateSaga<S>({ id, revision }: SagaVersion<S>, change: SagaChange<S>): Commit<[...Results, Saga<S>]> {
    return this.#add("saga", { ...change, id, revision });
  }

  #add<More extends unknown[]>(kind: Kind, operation: object): Commit<More> {
    this.operations.push([kind, toWire(operation)]);
    return this as Commit<unknown[]> as Commit<More>;
  }
}

const READERS: Record<Kind, (result: Fields) => unknown> = {
  send: ({ messages }) => fromWire((messages as [Fields])[0]),
  cancel: (result) => (result.status === "missing" ? null : messageFromWire(result)),
  complete: () => null,
  saga: (result) => fromWire(result),
};

export async function apply(
  remote: Remote,
  commits: Commit<unknown[]>[],
  options: WriteOptions = {},
): Promise<unknown[]> {
  const all = commits.flatMap(({ operations }) => operations);
  const operations = all.map(([kind, operation]) => ({ [kind]: operation }));
  const { results } = await remote.write("POST", "/v1/commit", { ...options, operations });
  return all.map(([kind], place) => READERS[kind]((results as Fields[])[place] as Fields));
}
