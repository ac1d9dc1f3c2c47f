// What calls return.

export type Status = "scheduled" | "ready" | "leased" | "completed" | "dead" | "cancelled";
export type Phase = "waiting" | "completed" | "cancelled" | "timed_out";
export type Blocked = "creator_forbidden" | "queue_full";

export interface Sent {
  id: string;
  outcome: "created" | "duplicate" | "replaced";
  visibleAfter?: Temporal.Instant;
}

export interface Message<T = unknown> {
  id: string;
  queue: string;
  status: Status;
  /** A `Uint8Array` if it was sent as bytes. Outside a lease it is missing for a caller without `read:`. */
  payload: T;
  headers: Record<string, string>;
  createdAt: Temporal.Instant;
  attempts: number;
  key?: string;
  group?: string;
  /** The id of the message that holds this one's group. */
  heldBy?: string;
  visibleAfter?: Temporal.Instant;
  /** Once a retry has moved `visibleAfter`: the time that was asked for, or `null` if none was. */
  askedFor?: Temporal.Instant | null;
  expiresAt?: Temporal.Instant;
  finishedAt?: Temporal.Instant;
  lastError?: string;
}

export interface Leased<T = unknown> extends Message<T> {
  token: string;
  leasedUntil: Temporal.Instant;
}

/** A leased message, as a handler gets it. */
export interface Delivery<T = unknown> extends Leased<T> {
  /** Aborts when the message may be someone else's, so that the handler can stop. */
  readonly signal: AbortSignal;
}

export interface Settings {
  kind: "inbox" | "outbox";
  lease: Temporal.Duration;
  maxAttempts: number;
  backoff: { initial: Temporal.Duration; max: Temporal.Duration; factor: number; jitter: number };
  keepFinished: Temporal.Duration;
  maxPending?: number;
  maxLeased?: number;
  rate?: { limit: number; per: Temporal.Duration };
}

export interface QueueInfo {
  name: string;
  settings: Settings;
  /** `held` counts those of the ready that wait for their group. */
  counts: Record<Status | "pending", number> & { held?: number };
}

export interface Saga<S = unknown> {
  id: string;
  revision: number;
  phase: Phase;
  state: S;
  creator?: string;
  deadline?: Temporal.Instant;
  timeout?: {
    queue: string;
    payload: unknown;
    headers?: Record<string, string>;
    group?: string;
    at: Temporal.Instant;
    expiresAt?: Temporal.Instant;
    final: boolean;
  };
  blocked?: Blocked;
}

export interface Schedule {
  name: string;
  queue: string;
  payload: unknown;
  headers: Record<string, string>;
  group?: string;
  missed: "latest" | "all";
  overlap: "allow" | "skip";
  paused: boolean;
  cron?: string;
  timeZone?: string;
  every?: Temporal.Duration;
  start?: Temporal.Instant;
  /** The next five occurrences. */
  next: Temporal.Instant[];
  creator: string;
  blocked?: Blocked;
}

export interface Principal {
  name: string;
  grants: string[];
  keys: { id: string }[];
}

export interface NewKey {
  id: string;
  /** Shown only this once. */
  key: string;
}
