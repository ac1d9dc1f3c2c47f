// The addresses of one store, and which of them to ask.

import { setTimeout as sleep } from "node:timers/promises";
import type { Config } from "./config.ts";
import { Endpoint, Failure, type Reply, type Request } from "./endpoint.ts";

export class Nodes {
  readonly all: Endpoint[];
  /** Every call goes to this one until it fails, so that connections are reused. */
  current: Endpoint;
  isClosed = false;
  readonly #hangCheckMs: number;
  readonly #health = new Map<Endpoint, { askedAt: number; isReady: Promise<boolean> }>();

  constructor(config: Config) {
    this.all = config.urls.map((url) => new Endpoint(url, config));
    this.current = this.all[0] as Endpoint;
    this.#hangCheckMs = config.hangCheckMs;
  }

  close(): void {
    this.isClosed = true;
    for (const node of this.all) node.close();
  }

  /** Tries a request once. If `node` cannot serve it, later tries go to another. */
  async ask(node: Endpoint, request: Request): Promise<Reply> {
    if (this.isClosed) throw new Failure("invalid_request", "this client is closed; make a new one");
    try {
      return await (this.all.length > 1 && !request.isUnrepeatable
        ? this.#askWatching(node, request)
        : node.ask(request));
    } catch (error) {
      const isToBlame = error instanceof Failure && error.blamesTheNode && !request.signal?.aborted;
      if (isToBlame) this.#moveOn(node, this.#others(node)[0] ?? node);
      throw error;
    }
  }

  async #askWatching(node: Endpoint, request: Request): Promise<Reply> {
    const [hung, answered] = [new AbortController(), new AbortController()];
    const signal = request.signal ? AbortSignal.any([request.signal, hung.signal]) : hung.signal;
    this.#findBetter(node, answered.signal).then(
      (better) => {
        this.#moveOn(node, better);
        hung.abort();
      },
      () => undefined,
    );
    try {
      return await node.ask({ ...request, signal });
    } catch (error) {
      throw hung.signal.aborted
        ? new Failure("unknown_outcome", `${node.name} gave no reply, and is not ready`)
        : error;
    } finally {
      answered.abort(null);
    }
  }

  /** Resolves once `slow` is not ready and another node is. Slowness alone proves nothing: a lease may be waiting. */
  async #findBetter(slow: Endpoint, signal: AbortSignal): Promise<Endpoint> {
    for (;;) {
      await sleep(this.#hangCheckMs, undefined, { signal });
      if (await this.#isReady(slow)) continue;
      for (const other of this.#others(slow)) if (await this.#isReady(other)) return other;
    }
  }

  /** All slow calls share one question. */
  #isReady(node: Endpoint): Promise<boolean> {
    const known = this.#health.get(node);
    if (known && performance.now() - known.askedAt < this.#hangCheckMs) return known.isReady;
    const signal = AbortSignal.timeout(this.#hangCheckMs);
    const isReady = node.ask({ method: "GET", path: "/health/ready", extraMs: 1, signal }).then(
      () => true,
      () => false,
    );
    this.#health.set(node, { askedAt: performance.now(), isReady });
    return isReady;
  }

  /** Of the calls that fail together, only the first moves. */
  #moveOn(from: Endpoint, to: Endpoint): void {
    if (this.current === from) this.current = to;
  }

  #others(node: Endpoint): Endpoint[] {
    const place = this.all.indexOf(node);
    return [...this.all.slice(place + 1), ...this.all.slice(0, place)];
  }
}
