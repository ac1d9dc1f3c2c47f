// Running handlers.

import { setImmediate } from "node:timers/promises";
import { apply, Commit } from "../commit.ts";
import type { Remote } from "../remote/remote.ts";
import type { Desk } from "./desk.ts";
import type { Job } from "./job.ts";
import { COMMITTED, COMPLETED, type Outcome, outcomeOf, Verdict } from "./outcomes.ts";
import type { Plan } from "./plan.ts";

/** How long handlers that never wait may keep the event loop from the rest of the worker. */
const TURN_MS = 10;

export class Crew {
  readonly #desk: Desk;
  readonly #remote: Remote;
  readonly #plan: Plan;
  readonly #onFault: (error: unknown) => void;
  #running = 0;

  constructor(desk: Desk, remote: Remote, plan: Plan, onFault: (error: unknown) => void) {
    this.#desk = desk;
    this.#remote = remote;
    this.#plan = plan;
    this.#onFault = onFault;
  }

  /** Sees to it that `count` new messages are started, as far as the concurrency allows. */
  wake(count: number): void {
    const free = this.#plan.concurrency - this.#running;
    for (let left = Math.min(count, free); left > 0; left--) void this.#work();
  }

  async #work(): Promise<void> {
    const { handler } = this.#plan;
    let restedAt = performance.now();
    this.#running++;
    for (let job; (job = this.#desk.take());) {
      const began = performance.now();
      let outcome = COMPLETED;
      try {
        const result = await handler(job.message);
        // Returning a `Snooze` where throwing was meant must not complete the message.
        if (result instanceof Error) throw result;
        if (result instanceof Commit) {
          // If the outcome is unknown the attempt is failed, which is stale if the commit was applied.
          await apply(this.#remote, [result, new Commit().complete({ queue: job.message.queue, token: job.token })]);
          outcome = COMMITTED;
        }
      } catch (error) {
        outcome = this.#failed(job, error);
      }
      const ended = performance.now();
      this.#desk.handIn(job, outcome, ended - began);
      if (ended - restedAt > TURN_MS) {
        await setImmediate();
        restedAt = performance.now();
      }
    }
    this.#running--;
  }

  #failed(job: Job, error: unknown): Outcome {
    try {
      if (!(error instanceof Verdict)) this.#plan.onError(error, job.message);
    } catch (fault) {
      this.#onFault(fault);
    }
    return outcomeOf(error);
  }
}
