// One run of a worker, from its start to the end of its drain.

import { addAbortListener } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { ErelongError } from "../errors.ts";
import type { Leases, Settlement, Taken } from "../leases.ts";
import { pauses } from "../remote/retry.ts";
import type { QueueInfo } from "../replies.ts";
import { writeDuration } from "../time.ts";
import { Crew } from "./crew.ts";
import { Desk } from "./desk.ts";
import { Job } from "./job.ts";
import type { Summary } from "./outcomes.ts";
import type { Plan } from "./plan.ts";
import { onSignal } from "./signals.ts";

const LEASE_DEFAULT_MS = 30_000;
/** The shortest lease taken over from a queue's settings. A shorter one could run out between two extensions. */
const LEASE_FLOOR_MS = 1000;
const SETTINGS_LIFE_MS = 5000;
/**
 * How long a lease waits for a message. A stop sits it out: a reply that was dropped on its way would take its messages
 * with it until their leases ran out.
 */
const WAIT_MS = 1000;
/** The same wait, for a worker that must notice when the queue runs out. */
const RECHECK_MS = 100;
/** At a stop, how overdue a lease call may get before it is dropped all the same. */
const GRACE_MS = 3000;
/** How long the store gets to take the last outcomes, past the drain timeout. */
const LAST_SETTLEMENT_MS = 5000;

export class Shift {
  readonly #leases: Leases;
  readonly #plan: Plan;
  readonly #desk: Desk;
  readonly #crew: Crew;
  readonly #summary: Summary = { completed: 0, failed: 0, givenUp: 0, snoozed: 0, lost: 0 };
  readonly #stopping = new AbortController();
  readonly #over = new AbortController();
  /** Errors that waiting cannot mend. */
  readonly #faults: unknown[] = [];
  #lengthMs: number;

  constructor(leases: Leases, plan: Plan) {
    this.#leases = leases;
    this.#plan = plan;
    this.#desk = new Desk(plan);
    this.#crew = new Crew(this.#desk, leases.remote, plan, this.#fail);
    this.#lengthMs = plan.leaseMs ?? LEASE_DEFAULT_MS;
  }

  async run(): Promise<Summary> {
    const [desk, { signal, handleSignals, drainTimeoutMs }] = [this.#desk, this.#plan];
    using cleanup = new DisposableStack();
    if (signal?.aborted) this.#stop();
    if (signal) cleanup.use(addAbortListener(signal, this.#stop));
    if (handleSignals) cleanup.use(onSignal(this.#stop));

    const live = new Set(["leaser", "settler", "keeper"]);
    const supervise = async (name: string, part: Promise<void>): Promise<void> => {
      await part.catch(this.#fail);
      live.delete(name);
      this.#stop();
    };
    const parts = [
      // Not before the leaser ends, or its waiting lease would take them again.
      supervise(
        "leaser",
        this.#lease().finally(() => desk.releaseWaiting()),
      ),
      supervise("settler", this.#settle()),
      supervise("keeper", this.#keep()),
    ];
    await desk.until(() => desk.isStopping);

    // Without a settler no outcome counts, but running handlers still get to finish.
    const isDrained = (): boolean =>
      !live.has("leaser") && (live.has("settler") ? desk.isClear : desk.holds.size === 0);
    if (!(await desk.within(drainTimeoutMs, isDrained))) {
      desk.abandon();
      if (!(await desk.within(LAST_SETTLEMENT_MS, isDrained)) && !desk.isClear) {
        const detail = "the worker stopped before the store took every outcome; those messages will be delivered again";
        this.#fail(new ErelongError("unknown_outcome", detail));
      }
    }
    this.#over.abort();
    desk.ring();
    await Promise.all(parts);
    if (this.#faults.length > 0) throw this.#faults[0];
    return this.#summary;
  }

  readonly #stop = (): void => {
    this.#desk.isStopping = true;
    this.#desk.ring();
    this.#stopping.abort();
  };

  readonly #fail = (error: unknown): void => {
    this.#faults.push(error);
    this.#stop();
  };

  /** Keeps the handlers supplied, one lease call at a time. */
  async #lease(): Promise<void> {
    const desk = this.#desk;
    let ranDry = false;
    let settingsDue = 0;
    for (;;) {
      await desk.until(() => desk.isStopping || desk.wanted);
      if (this.#plan.leaseMs === undefined && performance.now() >= settingsDue) {
        // The worker names the length in each call, since a reply gives only its end, by another clock.
        const setting = (await this.#info())?.settings.lease.total("milliseconds");
        this.#lengthMs = Math.max(setting ?? LEASE_DEFAULT_MS, LEASE_FLOOR_MS);
        settingsDue = performance.now() + SETTINGS_LIFE_MS;
      }
      if ((ranDry && (await this.#isFinished())) || desk.isStopping) return;
      const { wanted } = desk;
      if (wanted === 0) continue;
      const waitMs = this.#plan.until === "stopped" ? WAIT_MS : RECHECK_MS;
      const { messages, bytes }: Taken = await this.#take(wanted, ranDry ? waitMs : 0);
      const now = performance.now();
      ranDry = messages.length < wanted;
      desk.admit(
        messages.map((fields) => new Job(fields, now, this.#lengthMs)),
        bytes,
        ranDry,
      );
      this.#crew.wake(messages.length);
    }
  }

  async #take(max: number, waitMs: number): Promise<Taken> {
    const dropped = new AbortController();
    const dropAt = performance.now() + waitMs + GRACE_MS;
    using cleanup = new DisposableStack();
    const drop = (): unknown => cleanup.use(setTimeout(() => dropped.abort(), Math.max(dropAt - performance.now(), 0)));
    cleanup.use(addAbortListener(this.#stopping.signal, drop));
    const options = { max, lease: { milliseconds: this.#lengthMs }, wait: { milliseconds: waitMs } };
    const taken = await this.#persist(dropped.signal, (signal) => this.#leases.take({ ...options, signal }));
    return taken ?? { messages: [], bytes: 0 };
  }

  async #isFinished(): Promise<boolean> {
    const { until } = this.#plan;
    if (until === "stopped" || !(await this.#desk.within(RECHECK_MS, () => this.#desk.isClear))) return false;
    const { leased = 0, pending = 0, ready = 0, held = 0 } = (await this.#info())?.counts ?? {};
    return leased + (until === "empty" ? pending : ready - held) === 0;
  }

  async #info(): Promise<QueueInfo | undefined> {
    try {
      return await this.#persist(this.#stopping.signal, (signal) => this.#leases.info(signal));
    } catch (error) {
      if (error instanceof ErelongError && error.code === "not_found") return undefined;
      throw error;
    }
  }

  /** Carries outcomes and extensions to the store, one call at a time, so that neither overtakes the other. */
  async #settle(): Promise<void> {
    const [desk, over] = [this.#desk, this.#over.signal];
    for (;;) {
      await desk.until(() => over.aborted || desk.finished.length > 0 || desk.renewals.length > 0);
      if (over.aborted) return;
      const { ended, extended } = desk.nextSettlement();
      const [settlement, sentAt] = [settlementOf(ended, extended), performance.now()];
      desk.isSettling = true;
      desk.ring();
      const isEmpty = Object.keys(settlement).length === 0;
      const stale = isEmpty
        ? undefined
        : await this.#persist(over, (signal) => this.#leases.settle(settlement, signal));
      for (const { token, outcome } of ended) {
        if (outcome?.tally) this.#summary[stale?.has(token) ? "lost" : outcome.tally]++;
      }
      for (const job of extended) {
        if (stale?.has(job.token)) job.lose();
        else [job.grantedAt, job.isRenewing] = [sentAt, false];
      }
      desk.isSettling = false;
      desk.ring();
    }
  }

  /** Watches the age of leases. It never waits for the store, so it notices when the store does not answer. */
  async #keep(): Promise<void> {
    const [desk, over] = [this.#desk, this.#over.signal];
    while (!over.aborted) {
      await desk.until(() => over.aborted || desk.holds.size > 0);
      await desk.within(Math.min(50, this.#lengthMs / 6), () => over.aborted);
      desk.lookOver();
    }
  }

  /** Repeats a call for as long as its failures may pass. Gives nothing once `signal` aborts. */
  async #persist<T>(signal: AbortSignal, call: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
    const backoff = pauses();
    for (let tries = 0; !signal.aborted; tries++) {
      try {
        if (tries > 0) await sleep(backoff.next().value, undefined, { signal });
        return await call(signal);
      } catch (error) {
        if (signal.aborted) break;
        if (!(error instanceof ErelongError && (error.isTransient || error.code === "storage_full"))) throw error;
        if (tries === 0) this.#plan.onError(error);
      }
    }
    return undefined;
  }
}

function settlementOf(ended: Job[], extended: Job[]): Settlement {
  const settlement: Settlement = {};
  for (const { token, outcome } of ended) {
    if (outcome?.action)
      (settlement[outcome.action] ??= []).push(outcome.details ? { token, ...outcome.details } : token);
  }
  for (const { token, lengthMs } of extended) {
    (settlement.extend ??= []).push({ token, lease: writeDuration("lease", { milliseconds: lengthMs }) });
  }
  return settlement;
}
