// The API's replies, as docs/api.md gives them.

/** An instant in RFC 3339. */
export type Instant = string;
/** A JSON value as it was sent. It is never parsed, so its numbers keep their digits. */
export type JsonText = string;

export const STATUSES = ["scheduled", "ready", "leased", "completed", "dead", "cancelled"] as const;
export type Status = (typeof STATUSES)[number];
export type Counts = Record<Status, number>;

/** The worst first. */
export const TROUBLES = ["full", "late", "dead"] as const;
export type Trouble = (typeof TROUBLES)[number];

export interface Content {
  payload?: JsonText;
  payload_base64?: string;
  headers?: Record<string, string>;
}

export interface Message extends Content {
  id: string;
  queue: string;
  status: Status;
  key?: string;
  group?: string;
  held_by?: string;
  attempts: number;
  last_error?: string;
  created_at: Instant;
  visible_after?: Instant;
  leased_until?: Instant;
  expires_at?: Instant;
  finished_at?: Instant;
}

export interface MessagePage {
  messages: Message[];
  next?: string;
}

export interface Settings {
  kind: string;
  lease: string;
  max_attempts: number;
  backoff: { initial: string; max: string; factor: number; jitter: number };
  keep_finished: string;
  max_pending?: number;
  max_leased?: number;
  rate?: { limit: number; per: string };
}

export interface Queue {
  name: string;
  settings: Settings;
  counts: Counts & { held?: number };
  ready_since?: Instant;
}

export interface Totals {
  sent: number;
  completed: number;
}

export interface QueueHealth extends Queue {
  totals: Totals;
  troubles: Trouble[];
}

export interface Overview {
  covered: number;
  troubled: number;
  counts: Counts;
  totals: Totals;
  queues: QueueHealth[];
  next?: string;
}

export interface Forecast {
  from: Instant;
  earlier: number;
  due: number[];
  later: number;
  sampled?: number;
}

export type Blocked = "creator_forbidden" | "queue_full";

export const PHASES = ["waiting", "completed", "cancelled", "timed_out"] as const;
export type Phase = (typeof PHASES)[number];

export interface Saga {
  id: string;
  revision: number;
  phase: Phase;
  state: JsonText;
  deadline?: Instant;
  timeout?: Content & { queue: string; final: boolean };
  creator: string;
  blocked?: Blocked;
}

export interface Schedule extends Content {
  name: string;
  queue: string;
  group?: string;
  cron?: string;
  time_zone?: string;
  every?: string;
  missed: "latest" | "all";
  overlap: "allow" | "skip";
  paused?: boolean;
  next?: Instant[];
  creator: string;
  blocked?: Blocked;
}

/** Only an admin gets more than `id` and `address`. */
export interface ClusterNode {
  id: number;
  address: string;
  reachable?: boolean;
  applied?: number | null;
  lag?: number | null;
  clock_offset_micros?: number | null;
  problem?: string | null;
}

export interface Cluster {
  node: number;
  leader: number | null;
  term?: number;
  voters: ClusterNode[];
  learners?: ClusterNode[];
}

export interface Whoami {
  name: string;
  grants: string[];
}
