// Keeping what a page shows up to date.

import { signal } from "@preact/signals";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Params } from "../state/route.ts";
import { type ApiError, isPassing, read } from "./client.ts";

const PERIOD_MS = 2000;
/** After each load a page rests this many times as long, so that an open tab never keeps a server busy. */
const REST_FACTOR = 10;
const REST_MAX_MS = 60_000;

export const isPaused = signal(false);
/** Why parts of the page are out of date. It is empty while all of them load. */
export const outages = signal<ApiError[]>([]);
const reloads = signal(0);

/** Loads everything on the page again, at once. */
export function reload() {
  reloads.value++;
}

export interface Live<T> {
  data?: T;
  error?: Error;
}

/**
 * The latest result of `load`, which is called again and again. `subject` names what it loads: when that changes the
 * old result is dropped, and while it is undefined nothing is loaded.
 */
export function useLive<T>(subject: string | undefined, load: (signal: AbortSignal) => Promise<T>): Live<T> {
  const [state, setState] = useState<Live<T> & { subject?: string }>({});
  const latestLoad = useRef(load);
  latestLoad.current = load;
  const reloadCount = reloads.value;

  useLayoutEffect(() => {
    if (subject === undefined) return;
    const stop = new AbortController();
    let timer: number | undefined;
    const rest = (ms: number) => {
      timer = setTimeout(() => (document.hidden || isPaused.peek() ? rest(PERIOD_MS / 4) : void poll()), ms);
    };
    const poll = async () => {
      const start = performance.now();
      const outcome: Live<T> = await latestLoad.current(stop.signal).then(
        (data) => ({ data }),
        (error: Error) => ({ error }),
      );
      if (stop.signal.aborted) return;
      const keepsData = isPassing(outcome.error);
      setState((old) => ({ subject, data: keepsData && old.subject === subject ? old.data : undefined, ...outcome }));
      const restMs = outcome.error ? 0 : Math.min(REST_FACTOR * (performance.now() - start), REST_MAX_MS);
      rest(Math.max(PERIOD_MS, restMs));
    };
    void poll();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [subject, reloadCount]);

  const live = state.subject === subject ? state : {};
  useLayoutEffect(() => {
    const error = live.error;
    if (!isPassing(error)) return;
    outages.value = [...outages.peek(), error];
    return () => void (outages.value = outages.peek().filter((other) => other !== error));
  }, [live.error]);
  return live;
}

/** The latest reply to one `GET`. */
export function useRead<T>(path: string, params: Params = {}): Live<T> {
  return useLive(JSON.stringify([path, params]), (signal) => read<T>(path, params, signal));
}
