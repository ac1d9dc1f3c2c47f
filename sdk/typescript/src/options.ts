// What calls take. Each name means what it does in the HTTP API.

import type { Blocked, Phase, Status } from "./replies.ts";
import type { Duration, Instant } from "./time.ts";

export interface WriteOptions {
  /** For an hour, repeating the call under this key returns the first result and has no second effect. */
  idempotencyKey?: string | undefined;
}

/** One of the two. `after` counts from when the store applies the call. */
export interface When {
  at?: Instant;
  after?: Duration;
}

export interface SendOptions extends When {
  headers?: Record<string, string> | undefined;
  /** A name that no other kept message of the queue has. */
  key?: string | undefined;
  onConflict?: "error" | "keep" | "replace" | undefined;
  /** A group runs one message at a time, in order. */
  group?: string | undefined;
  expiresAt?: Instant | undefined;
}

export interface NewMessage<T> extends SendOptions {
  payload: T;
}

/** A message's id, or its key. */
export type Target = string | { key: string };

/** A message must match every part given. */
export interface Selector {
  status?: Status | "pending";
  ids?: readonly string[];
  group?: string;
  /** Written `NAME:VALUE`. */
  header?: string;
  /** Part of the last error. */
  error?: string;
  dueFrom?: Instant;
  dueBefore?: Instant;
  finishedFrom?: Instant;
  finishedBefore?: Instant;
}

export interface PurgeOptions extends Selector, WriteOptions {
  /** Needed when there is no selector. */
  all?: boolean;
  dryRun?: boolean;
}

export interface RedriveOptions extends PurgeOptions {
  spread?: Duration;
}

export interface LeaseOptions {
  /** 1 by default. */
  max?: number;
  /** By default the queue's. */
  lease?: Duration;
  /** How long to wait for a first message. */
  wait?: Duration;
  /** Ends the wait. */
  signal?: AbortSignal;
}

/** `null` restores a default. */
export interface SettingsChange {
  kind?: "inbox" | "outbox" | null;
  lease?: Duration | null;
  maxAttempts?: number | null;
  backoff?: { initial?: Duration | null; max?: Duration | null; factor?: number | null; jitter?: number | null } | null;
  keepFinished?: Duration | null;
  maxPending?: number | null;
  maxLeased?: number | null;
  rate?: { limit: number; per: Duration } | null;
}

/** The message that a saga sends at its deadline. */
export interface Timeout extends Omit<NewMessage<unknown>, "key" | "onConflict"> {
  queue: string;
  /** With `false`, the saga goes on waiting after its message is sent. */
  final?: boolean;
}

export interface NewSaga<S> {
  state?: S;
  timeout?: Timeout;
}

/** A saga as it was last read. Only its id and revision are used. */
export interface SagaVersion<S> {
  id: string;
  revision: number;
  state?: S;
}

/** What is left out stays as it is. */
export interface SagaChange<S> {
  phase?: "waiting" | "completed" | "cancelled";
  state?: S;
  /** `null` clears it. */
  timeout?: Timeout | null;
}

export interface SagaFilter {
  phase?: Phase;
  blocked?: boolean | Blocked;
}

export type NewSchedule = {
  queue: string;
  payload: unknown;
  headers?: Record<string, string>;
  group?: string;
  missed?: "latest" | "all";
  overlap?: "allow" | "skip";
  paused?: boolean;
} & ({ cron: string; timeZone?: string } | { every: Duration; start?: Instant });
