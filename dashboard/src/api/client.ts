// Calls to the server. Paths are relative, so the dashboard also works under a proxy's prefix.

import { apiKey, signOut } from "../state/session.ts";
import { type Params, withQuery } from "../state/route.ts";
import { parseReply } from "./json.ts";

const READ_TIMEOUT_MS = 20_000;

export class ApiError extends Error {
  /** 0 if no reply came. */
  readonly status: number;

  constructor(status: number, detail: string) {
    super(detail);
    this.status = status;
  }
}

/** Whether the same call may succeed later with nothing changed. */
export function isPassing(error: unknown): error is ApiError {
  return error instanceof ApiError && (error.status === 0 || error.status === 429 || error.status >= 500);
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

export async function call<T>(path: string, key: string, init: RequestInit = {}): Promise<T> {
  const headers = new Headers(init.headers);
  // A header takes bytes, and the server hashes a key's UTF-8.
  headers.set("Authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`);
  let response, text;
  try {
    response = await fetch(`v1/${path}`, { ...init, headers, cache: "no-store" });
    text = await response.text();
  } catch {
    throw new ApiError(0, "the server did not answer; check that it is running and that you can reach it");
  }
  if (response.ok) return parseReply(text) as T;
  if (response.status === 401 && key === apiKey.peek()) signOut("Your key is no longer valid. Sign in with another.");
  const isProblem = response.headers.get("Content-Type") === "application/problem+json";
  const detail = isProblem ? (JSON.parse(text) as { detail: string }).detail : `the reply was HTTP ${response.status}`;
  throw new ApiError(response.status, detail);
}

export function read<T>(path: string, params: Params, signal: AbortSignal): Promise<T> {
  const init = { signal: AbortSignal.any([signal, AbortSignal.timeout(READ_TIMEOUT_MS)]) };
  return call(withQuery(path, params), apiKey.peek() ?? "", init);
}

export interface Write {
  method: "POST" | "PATCH" | "DELETE";
  path: string;
  /** An object, or its JSON. */
  body?: object | string;
}

export function write<T>({ method, path, body }: Write, idempotencyKey?: string): Promise<T> {
  return call(path, apiKey.peek() ?? "", {
    method,
    headers: idempotencyKey ? { "Idempotency-Key": idempotencyKey } : {},
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });
}
