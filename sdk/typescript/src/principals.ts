import type { Remote } from "./remote/remote.ts";
import type { NewKey, Principal } from "./replies.ts";
import { fromWire, segment } from "./wire.ts";

const pathOf = (name: string): string => `/v1/principals/${segment("name", name)}`;

/** Who may do what. These calls need the grant `admin`. */
export class Principals {
  readonly #remote: Remote;

  constructor(remote: Remote) {
    this.#remote = remote;
  }

  /** Replaces a principal's grants, and creates it if it is new. */
  async put(name: string, grants: readonly string[]): Promise<Principal> {
    return fromWire(await this.#remote.write("PUT", pathOf(name), { grants }));
  }

  async get(name: string): Promise<Principal> {
    return fromWire(await this.#remote.get(pathOf(name)));
  }

  /** Deletes a principal and revokes its keys. */
  async delete(name: string): Promise<Principal> {
    return fromWire(await this.#remote.write("DELETE", pathOf(name), {}));
  }

  /** Makes an API key. No idempotency key covers this, so it is not repeated once it may have been applied. */
  async createKey(name: string): Promise<NewKey> {
    const reply = await this.#remote.call({ method: "POST", path: `${pathOf(name)}/keys`, isUnrepeatable: true });
    return fromWire(reply.fields);
  }

  async revokeKey(name: string, id: string): Promise<Principal> {
    return fromWire(await this.#remote.write("DELETE", `${pathOf(name)}/keys/${segment("id", id)}`, {}));
  }

  /** The principals, by name. */
  list(): AsyncGenerator<Principal, void> {
    return this.#remote.pages("/v1/principals", fromWire<Principal>);
  }
}
