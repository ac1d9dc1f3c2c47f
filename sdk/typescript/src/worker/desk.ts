// Every message that a worker holds, from its lease until its outcome leaves for the store.

import { BATCH_MAX, REQUEST_BYTES_MAX } from "../wire.ts";
import type { Job } from "./job.ts";
import { CUT_OFF, type Outcome, UNSTARTED } from "./outcomes.ts";
import type { Plan } from "./plan.ts";

/** The work to lease ahead: enough to cover a round trip, and too little for other workers to miss. */
const HORIZON_MS = 25;
/** A message that no handler has started after this long goes back for other workers. */
const UNSTARTED_MAX_MS = 500;
/** Even a long lease is extended this often, since that is how a handler learns that its message was cancelled. */
const RENEWAL_MAX_MS = 5000;
/** Leasing pauses while this many outcomes wait for the store. */
const OUTCOMES_MAX = 2 * BATCH_MAX;

export class Desk {
  /** Waiting or running. */
  readonly holds = new Set<Job>();
  readonly finished: Job[] = [];
  readonly renewals: Job[] = [];
  isSettling = false;
  isStopping = false;
  readonly #plan: Plan;
  readonly #waiting: Job[] = [];
  /** How many messages to lease ahead. It starts at none, and at most doubles with each round of messages. */
  #allowance = 0;
  #allowanceMax = 0;
  #msPerCall: number | undefined;
  #change = Promise.withResolvers<undefined>();
  #isRinging = false;

  constructor(plan: Plan) {
    this.#plan = plan;
  }

  /** Wakes whoever waits for a change, once for all the changes of this turn. */
  ring(): void {
    if (this.#isRinging) return;
    this.#isRinging = true;
    setImmediate(() => {
      this.#isRinging = false;
      this.#change.resolve(undefined);
      this.#change = Promise.withResolvers();
    });
  }

  async until(condition: () => unknown): Promise<void> {
    while (!condition()) await this.#change.promise;
  }

  /** Gives whether the condition came true in time. */
  async within(ms: number, condition: () => boolean): Promise<boolean> {
    let isLate = false;
    using _timer = setTimeout(() => {
      isLate = true;
      this.ring();
    }, ms);
    await this.until(() => isLate || condition());
    return condition();
  }

  /** Whether it holds nothing and the store has every outcome. */
  get isClear(): boolean {
    return this.holds.size === 0 && this.finished.length === 0 && !this.isSettling;
  }

  /** How many messages to lease now, or zero if too few have gone to make a call worthwhile. */
  get wanted(): number {
    const allowance = Math.floor(this.#allowance);
    const room = Math.min(this.#plan.concurrency + allowance - this.holds.size, BATCH_MAX);
    return room >= Math.min(Math.max(allowance >> 1, 1), BATCH_MAX) && this.finished.length < OUTCOMES_MAX ? room : 0;
  }

  admit(jobs: Job[], bytes: number, ranDry: boolean): void {
    for (const job of jobs) this.holds.add(job);
    this.#waiting.push(...jobs);
    if (jobs.length > 0)
      this.#allowanceMax = Math.min(this.#plan.prefetchMax, (REQUEST_BYTES_MAX * jobs.length) / bytes);
    // What is to come may not be like what went before.
    if (ranDry) this.#allowance = Math.min(this.#allowance, jobs.length);
    this.ring();
  }

  /** The next message for a handler. */
  take(): Job | undefined {
    while (!this.isStopping) {
      const job = this.#waiting.shift();
      if (!job?.isLost) return job;
      this.#finish(job, UNSTARTED);
    }
    return undefined;
  }

  handIn(job: Job, outcome: Outcome, tookMs: number): void {
    const mean = this.#msPerCall ?? tookMs;
    this.#msPerCall = mean + (tookMs - mean) / 16;
    const withinHorizon = (this.#plan.concurrency * HORIZON_MS) / this.#msPerCall;
    this.#allowance = Math.min(this.#allowance + 1, withinHorizon, this.#allowanceMax);
    this.#finish(job, outcome);
  }

  /** Only the first outcome of each message counts. */
  #finish(job: Job, outcome: Outcome): void {
    if (!this.holds.delete(job)) return;
    job.outcome = outcome;
    this.finished.push(job);
    this.ring();
  }

  releaseWaiting(keep = 0): void {
    for (const job of this.#waiting.splice(keep)) this.#finish(job, UNSTARTED);
  }

  /** Fails the messages whose handlers still run. */
  abandon(): void {
    this.releaseWaiting();
    for (const job of this.holds) {
      this.#finish(job, CUT_OFF);
      job.lose();
    }
  }

  /** One call's worth of outcomes and extensions. A stream of either leaves room for the other. */
  nextSettlement(): { ended: Job[]; extended: Job[] } {
    const ended = this.finished.splice(0, BATCH_MAX - Math.min(this.renewals.length, BATCH_MAX / 2));
    return { ended, extended: this.renewals.splice(0, BATCH_MAX - ended.length).filter((job) => this.holds.has(job)) };
  }

  /** Gives back messages that have waited too long, and notes the leases that need extending or are lost. */
  lookOver(): void {
    const now = performance.now();
    const startable = this.#plan.concurrency - (this.holds.size - this.#waiting.length);
    const stuck = this.#waiting[startable];
    if (stuck && now - stuck.grantedAt > Math.min(UNSTARTED_MAX_MS, stuck.lengthMs / 4)) {
      this.releaseWaiting(startable);
      this.#allowance = 0;
    }
    for (const job of this.holds) {
      const age = now - job.grantedAt;
      if (age >= job.lengthMs && !job.isLost) job.lose();
      if (!job.isRenewing && age >= Math.min(RENEWAL_MAX_MS, job.lengthMs / 3)) {
        job.isRenewing = true;
        this.renewals.push(job);
        this.ring();
      }
    }
  }
}
