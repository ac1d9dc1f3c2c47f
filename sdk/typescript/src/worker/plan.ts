import { types } from "node:util";
import { invalid, refuseUnknown } from "../errors.ts";
import type { Delivery } from "../replies.ts";
import { type Duration, toMilliseconds } from "../time.ts";

/** Returning completes the message, together with a `Commit` if that is what is returned. Throwing fails it. */
export type Handler<T> = (message: Delivery<T>) => unknown;

export interface WorkOptions {
  /** How many handlers run at once: 1 by default. */
  concurrency?: number;
  /** How long a message stays held after this worker dies. By default the queue's, but at least a second. */
  lease?: Duration;
  /** The most messages to lease ahead of a free handler: 2,000 by default. Slow handlers take none. */
  prefetchMax?: number;
  /** Also stops when nothing is due or leased (`idle`), or when nothing is pending or leased (`empty`). */
  until?: "stopped" | "idle" | "empty";
  /** Stops the worker. */
  signal?: AbortSignal;
  /** Whether SIGINT and SIGTERM stop the worker, as they do by default. */
  handleSignals?: boolean;
  /** How long running handlers get after a stop: 30 s by default. */
  drainTimeout?: Duration;
  /** Told of errors that handlers throw, and of trouble that the worker waits out. By default it warns on the console. */
  onError?: (error: unknown, message?: Delivery) => void;
}

/** The options, checked and with their defaults. */
export interface Plan extends Required<Omit<WorkOptions, "lease" | "drainTimeout" | "signal">> {
  handler: Handler<unknown>;
  leaseMs: number | undefined;
  drainTimeoutMs: number;
  signal: AbortSignal | undefined;
}

/** A timer that is set for longer fires at once. */
const TIMER_MAX_MS = 2 ** 31 - 1;

export function plan(
  handler: Handler<unknown>,
  {
    concurrency = 1,
    lease,
    prefetchMax = 2000,
    until = "stopped",
    signal,
    handleSignals = true,
    drainTimeout = "30s",
    onError = warn,
    ...rest
  }: WorkOptions,
): Plan {
  refuseUnknown(rest);
  // Calling a generator runs none of it, so every message would be completed unhandled.
  if (typeof handler !== "function" || types.isGeneratorFunction(handler)) {
    throw invalid("handler: give a function that takes a message, and does not yield");
  }
  if (!["stopped", "idle", "empty"].includes(until)) throw invalid('until: give "stopped", "idle" or "empty"');
  return {
    handler,
    concurrency: count("concurrency", concurrency, 1),
    prefetchMax: count("prefetchMax", prefetchMax, 0),
    leaseMs: lease === undefined ? undefined : toMilliseconds("lease", lease),
    drainTimeoutMs: Math.min(toMilliseconds("drainTimeout", drainTimeout), TIMER_MAX_MS),
    until,
    signal,
    handleSignals,
    onError,
  };
}

function count(name: string, value: number, least: number): number {
  if (Number.isInteger(value) && value >= least) return value;
  throw invalid(`${name}: ${value} is out of range; give a whole number from ${least}`);
}

function warn(error: unknown, message?: Delivery): void {
  if (message)
    console.warn(`erelong: message ${message.id} of ${message.queue} failed on attempt ${message.attempts}:`, error);
  else console.warn("erelong: the worker will keep trying:", String(error));
}
