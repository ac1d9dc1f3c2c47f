// One server, and a single try of a request.

import http from "node:http";
import https from "node:https";
import { ErelongError, type ErrorCode } from "../errors.ts";
import { parse } from "../json.ts";
import type { Fields } from "../wire.ts";
import type { Config } from "./config.ts";

const REQUESTS_MAX = 256;
/** Shorter than servers and proxies keep an idle connection, so that a request does not cross their closing it. */
const IDLE_MAX_MS = 5000;
/** For a reply that is not Erelong's. A 404 is not `not_found`, which would say that a queue or message is missing. */
const FOREIGN_CODES: Record<number, ErrorCode> = {
  401: "unauthenticated",
  403: "forbidden",
  408: "unavailable",
  413: "too_large",
  429: "overloaded",
};

export interface Request {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  body?: Buffer | undefined;
  idempotencyKey?: string;
  /** How much longer than usual a healthy server may take. */
  extraMs?: number;
  /** It must not be sent again once it may have been applied. */
  isUnrepeatable?: boolean;
  signal?: AbortSignal | undefined;
}

export interface Reply {
  fields: Fields;
  bytes: number;
}

/** Why one try failed. */
export class Failure extends ErelongError {
  /** Whether Erelong itself said so, and not a proxy or the connection. */
  isFromServer = false;
  retryAfterMs = 0;

  get blamesTheNode(): boolean {
    return this.code === "unavailable" || this.code === "unknown_outcome";
  }
}

export class Endpoint {
  readonly name: string;
  readonly #url: URL;
  readonly #config: Config;
  readonly #protocol: typeof http | typeof https;
  readonly #prompt: http.Agent;
  /** A call that waits by design must not keep others from their turn. */
  readonly #patient: http.Agent;

  constructor(url: URL, config: Config) {
    this.name = url.href.replace(/\/$/, "");
    this.#url = url;
    this.#config = config;
    this.#protocol = url.protocol === "https:" ? https : http;
    const options = { keepAlive: true, timeout: IDLE_MAX_MS, ca: config.ca };
    this.#prompt = new this.#protocol.Agent({ ...options, maxSockets: REQUESTS_MAX });
    this.#patient = new this.#protocol.Agent(options);
  }

  close(): void {
    this.#prompt.destroy();
    this.#patient.destroy();
  }

  async ask(request: Request): Promise<Reply> {
    const [response, body] = await this.#exchange(request);
    const fields = parseObject(body);
    if (response.statusCode !== 200) throw this.#refusal(response, fields);
    if (!fields) throw this.#lost("it is not what Erelong sends");
    return { fields, bytes: body.length };
  }

  /** Until a byte of the request may have left, a failure is `unavailable`. */
  #exchange({
    method,
    path,
    body,
    idempotencyKey,
    extraMs = 0,
    signal,
  }: Request): Promise<[http.IncomingMessage, Buffer]> {
    const { key, connectTimeoutMs, requestTimeoutMs } = this.#config;
    const { promise, resolve, reject } = Promise.withResolvers<[http.IncomingMessage, Buffer]>();
    const outgoing = this.#protocol.request(this.#url, {
      method,
      path: this.name.slice(this.#url.origin.length) + path,
      agent: extraMs ? this.#patient : this.#prompt,
      headers: { authorization: `Bearer ${key}`, ...(idempotencyKey && { "idempotency-key": idempotencyKey }) },
      signal,
    });
    let isConnected = false;
    let timer: NodeJS.Timeout | undefined;
    const allow = (ms: number): void => {
      clearTimeout(timer);
      timer = setTimeout(() => outgoing.destroy(new Error(`it took over ${ms / 1000}s`)), ms);
    };
    const connected = (): void => {
      isConnected = true;
      allow(requestTimeoutMs + extraMs);
    };
    const fail = (cause: NodeJS.ErrnoException): void => {
      clearTimeout(timer);
      reject(isConnected ? this.#lost(cause.message) : this.#unreachable(cause));
    };

    outgoing.on("socket", (socket) => {
      if (!socket.connecting && !socket.destroyed) return connected();
      allow(connectTimeoutMs);
      socket.once(this.#protocol === https ? "secureConnect" : "connect", connected);
    });
    outgoing.on("response", (response) => {
      const pieces: Buffer[] = [];
      response.on("data", (piece: Buffer) => pieces.push(piece)).on("error", fail);
      response.on("end", () => {
        clearTimeout(timer);
        resolve([response, Buffer.concat(pieces)]);
      });
    });
    outgoing.on("error", fail).end(body);
    return promise;
  }

  #lost(reason: string): Failure {
    return new Failure("unknown_outcome", `no usable reply came from ${this.name}: ${reason}`);
  }

  #unreachable({ code = "", message }: NodeJS.ErrnoException): Failure {
    // Asking again would not help, so this is not `unavailable`.
    if (/CERT|SSL|TLS|SIGNATURE|EPROTO/.test(code)) {
      const advice = "check that it serves https, and that its CA is trusted";
      return new Failure("invalid_request", `TLS with ${this.name} failed: ${message}; ${advice}`);
    }
    const advice = "check that the server runs at that address";
    return new Failure("unavailable", `cannot reach ${this.name}: ${message || code}; ${advice}`);
  }

  #refusal({ statusCode = 0, headers }: http.IncomingMessage, problem: Fields | undefined): Failure {
    const retryAfterMs = Math.max(Number(headers["retry-after"]) * 1000 || 0, 0);
    if (typeof problem?.code === "string" && typeof problem.detail === "string") {
      return Object.assign(new Failure(problem.code as ErrorCode, problem.detail), {
        isFromServer: true,
        retryAfterMs,
      });
    }
    // A proxy may have passed the request on before it failed.
    const code = statusCode >= 500 ? "unknown_outcome" : (FOREIGN_CODES[statusCode] ?? "invalid_request");
    const detail = `${this.name} answered ${statusCode}, but not as Erelong does; check the URL and any proxy in between`;
    return Object.assign(new Failure(code, detail), { retryAfterMs });
  }
}

function parseObject(body: Buffer): Fields | undefined {
  try {
    const value = parse(body.toString());
    return value instanceof Object ? (value as Fields) : undefined;
  } catch {
    return undefined;
  }
}
