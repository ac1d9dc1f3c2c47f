import type { NewSchedule, WriteOptions } from "./options.ts";
import type { Remote } from "./remote/remote.ts";
import type { Schedule } from "./replies.ts";
import { messageFromWire, segment } from "./wire.ts";

const pathOf = (name: string): string => `/v1/schedules/${segment("name", name)}`;

/** Messages that recur. */
export class Schedules {
  readonly #remote: Remote;

  constructor(remote: Remote) {
    this.#remote = remote;
  }

  /** Creates or replaces a schedule. One whose timing is unchanged keeps its beat. */
  async put(name: string, schedule: NewSchedule & WriteOptions): Promise<Schedule> {
    return messageFromWire(await this.#remote.write("PUT", pathOf(name), schedule));
  }

  async get(name: string): Promise<Schedule> {
    return messageFromWire(await this.#remote.get(pathOf(name)));
  }

  /** Stops a schedule from sending, and changes nothing else of it. */
  async pause(name: string, options: WriteOptions = {}): Promise<Schedule> {
    return messageFromWire(await this.#remote.write("PATCH", pathOf(name), { ...options, paused: true }));
  }

  /** Has a paused schedule go on, without making up for the pause. */
  async resume(name: string, options: WriteOptions = {}): Promise<Schedule> {
    return messageFromWire(await this.#remote.write("PATCH", pathOf(name), { ...options, paused: false }));
  }

  /** Deletes a schedule. The messages that it has sent stay. */
  async delete(name: string, options: WriteOptions = {}): Promise<Schedule> {
    return messageFromWire(await this.#remote.write("DELETE", pathOf(name), options));
  }

  /** The schedules, by name. */
  list(): AsyncGenerator<Schedule, void> {
    return this.#remote.pages("/v1/schedules", messageFromWire<Schedule>);
  }
}
