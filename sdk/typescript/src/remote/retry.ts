// Repeating a request until it is answered, and saying what is known if it never is.

import { setTimeout as sleep } from "node:timers/promises";
import { ErelongError, type ErrorCode } from "../errors.ts";
import { REQUEST_BYTES_MAX } from "../wire.ts";
import { Failure, type Reply, type Request } from "./endpoint.ts";
import type { Nodes } from "./nodes.ts";

/** Half the time for which a server remembers an idempotency key. */
const REPEATABLE_MS = 1_800_000;
/** These refusals also rule out an earlier try, which may still be on its way. A full queue, say, gets room. */
const SETTLING_CODES = new Set<ErrorCode>([
  "invalid_request",
  "too_large",
  "idempotency_mismatch",
  "stale_lease",
  "revision_conflict",
  "saga_finished",
]);

/** Milliseconds between tries. They double, with jitter so that clients do not return all at once. */
export function* pauses(): Generator<number, never> {
  for (let pause = 10; ; pause = Math.min(pause * 2, 500)) yield (pause * (1 + Math.random())) / 2;
}

export async function call(nodes: Nodes, request: Request, retryDeadlineMs: number): Promise<Reply> {
  const { body, signal } = request;
  // A server hangs up on a body that is too large, which would look like a lost reply.
  if (body && body.length > REQUEST_BYTES_MAX) {
    const detail = `the request is ${body.length} bytes, over the limit of ${REQUEST_BYTES_MAX}; use several calls`;
    throw new ErelongError("too_large", detail);
  }
  const [started, backoff, blamed] = [Date.now(), pauses(), new Map<string, string>()];
  let deadline: number | undefined;
  let isInDoubt = false;
  let moves = 0;
  for (;;) {
    const node = nodes.current;
    try {
      return await nodes.ask(node, request);
    } catch (failure) {
      signal?.throwIfAborted();
      if (!(failure instanceof Failure)) throw failure;
      isInDoubt ||= failure.code === "unknown_outcome";
      deadline ??= performance.now() + retryDeadlineMs;
      if (failure.blamesTheNode) blamed.set(node.name, `${node.name}: ${failure.message}`);
      // Each node gets a try before the call pauses.
      const hasUntriedNode = failure.blamesTheNode && ++moves % nodes.all.length !== 0;
      const pause = hasUntriedNode ? 0 : backoff.next().value + failure.retryAfterMs;
      const mayRepeat = failure.isTransient && !(request.isUnrepeatable && isInDoubt);
      if (mayRepeat && performance.now() + pause < deadline) {
        await sleep(pause, undefined, { signal });
        // Timers stand still while a machine sleeps, but the server's receipt goes on ageing.
        if (Date.now() - started < REPEATABLE_MS) continue;
      }
      if (failure.blamesTheNode && blamed.size > 1) {
        failure.message = ["no node could serve the call", ...blamed.values()].join("; ");
      }
      throw verdict(failure, isInDoubt, request);
    }
  }
}

function verdict({ code, message, isFromServer }: Failure, isInDoubt: boolean, { method }: Request): ErelongError {
  if (method === "GET") return new ErelongError(code === "unknown_outcome" ? "unavailable" : code, message);
  if (isInDoubt && !(isFromServer && SETTLING_CODES.has(code))) {
    return new ErelongError("unknown_outcome", `the call may or may not have been applied: ${message}`);
  }
  return new ErelongError(code, message);
}
