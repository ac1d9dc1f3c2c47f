import type { NewSaga, SagaChange, SagaFilter, SagaVersion, WriteOptions } from "./options.ts";
import type { Remote } from "./remote/remote.ts";
import type { Saga } from "./replies.ts";
import { fromWire, segment } from "./wire.ts";

const pathOf = (id: string): string => `/v1/sagas/${segment("id", id)}`;

/** Records with a deadline. Each times out exactly once, unless it is finished first. */
export class Sagas {
  readonly #remote: Remote;

  constructor(remote: Remote) {
    this.#remote = remote;
  }

  /** Starts a saga, or fails with `revision_conflict` if it exists. */
  start<S>(id: string, saga: NewSaga<S> & WriteOptions = {}): Promise<Saga<S>> {
    return this.update({ id, revision: 0 }, saga);
  }

  /** Changes a saga, or fails with `revision_conflict` or `saga_finished` if it is not as it was read. */
  async update<S>({ id, revision }: SagaVersion<S>, change: SagaChange<S> & WriteOptions): Promise<Saga<S>> {
    return fromWire(await this.#remote.write("POST", pathOf(id), { ...change, revision }));
  }

  async get<S = unknown>(id: string): Promise<Saga<S>> {
    return fromWire(await this.#remote.get(pathOf(id)));
  }

  /** Erases a saga in any phase, and sends nothing. */
  async delete(id: string, options: WriteOptions = {}): Promise<Saga> {
    return fromWire(await this.#remote.write("DELETE", pathOf(id), options));
  }

  /** The sagas that match, by id. */
  list<S = unknown>(filter: SagaFilter = {}): AsyncGenerator<Saga<S>, void> {
    return this.#remote.pages("/v1/sagas", fromWire<Saga<S>>, filter);
  }
}
