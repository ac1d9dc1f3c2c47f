/** The codes of the HTTP API. */
export type ErrorCode =
  | "invalid_request"
  | "unauthenticated"
  | "forbidden"
  | "not_found"
  | "key_conflict"
  | "wrong_status"
  | "stale_lease"
  | "revision_conflict"
  | "saga_finished"
  | "last_admin"
  | "too_large"
  | "idempotency_mismatch"
  | "queue_full"
  | "storage_full"
  | "overloaded"
  | "unavailable"
  | "unknown_outcome";

/**
 * A call failed. Act on `code`, and show `message` to people.
 *
 * After `unavailable` or `overloaded` a write was certainly not applied. After `unknown_outcome` it may have been, and
 * is safe to repeat if it had a key or an `idempotencyKey`.
 */
export class ErelongError extends Error {
  override name = "ErelongError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, detail: string) {
    super(detail);
    this.code = code;
  }

  /** Whether the same call may succeed a moment later. */
  get isTransient(): boolean {
    return this.code === "overloaded" || this.code === "unavailable" || this.code === "unknown_outcome";
  }
}

export function invalid(detail: string): ErelongError {
  return new ErelongError("invalid_request", detail);
}

/** For options that never reach the server, which refuses the others itself. */
export function refuseUnknown(rest: object): void {
  const [name] = Object.keys(rest);
  if (name !== undefined) throw invalid(`${name}: there is no such option; check its spelling`);
}
