// What becomes of a message after its handler.

import { inspect } from "node:util";
import type { Action } from "../leases.ts";
import { type Duration, toMilliseconds, writeDuration } from "../time.ts";

/** A store refuses a time past the year 9998, and with it every other outcome in the same call. */
const DELAY_MAX_MS = 1000 * 365 * 86_400_000;
/** A character can take six bytes in JSON, and a full call of errors must fit in a request. */
const ERROR_CHARACTERS_MAX = 2000;

/** What one run of a worker did. */
export interface Summary {
  completed: number;
  failed: number;
  givenUp: number;
  snoozed: number;
  /** Outcomes that came too late to count, since the message was cancelled or leased again. */
  lost: number;
}

export interface Outcome {
  action?: Action;
  tally?: keyof Summary;
  details?: { error?: string; after?: string };
}

export const COMPLETED: Outcome = { action: "complete", tally: "completed" };
export const COMMITTED: Outcome = { tally: "completed" };
export const UNSTARTED: Outcome = { action: "release", details: {} };
export const CUT_OFF: Outcome = failure("the worker stopped before the handler finished", "0s");

export abstract class Verdict extends Error {
  abstract readonly outcome: Outcome;
}

/** Throw this to use an attempt, and have the message retried after `after` or else the queue's backoff. */
export class Retry extends Verdict {
  override name = "Retry";
  readonly outcome: Outcome;

  constructor(error: string, { after }: { after?: Duration } = {}) {
    super(error);
    this.outcome = failure(this.message, after);
  }
}

/** Throw this when no retry will help. The message is dead until it is redriven. */
export class GiveUp extends Verdict {
  override name = "GiveUp";
  readonly outcome: Outcome = { action: "dead_letter", tally: "givenUp", details: { error: cut(this.message) } };
}

/** Throw this to have the message come back after `delay`, with no attempt used. */
export class Snooze extends Verdict {
  override name = "Snooze";
  readonly outcome: Outcome;

  constructor(delay: Duration) {
    super("the handler snoozed its message");
    this.outcome = { action: "release", tally: "snoozed", details: { after: delayText(delay) } };
  }
}

export function outcomeOf(error: unknown): Outcome {
  if (error instanceof Verdict) return error.outcome;
  return failure(error instanceof Error ? `${error.name}: ${error.message}` : inspect(error));
}

function failure(error: string, after?: Duration): Outcome {
  const details = { error: cut(error), ...(after !== undefined && { after: delayText(after) }) };
  return { action: "fail", tally: "failed", details };
}

function cut(error: string): string {
  return error.slice(0, ERROR_CHARACTERS_MAX).toWellFormed();
}

function delayText(delay: Duration): string {
  return writeDuration("delay", { milliseconds: Math.min(toMilliseconds("delay", delay), DELAY_MAX_MS) });
}
