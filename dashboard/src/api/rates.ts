// Rates, from successive readings of totals.

import type { Totals } from "./types.ts";

export const HISTORY_MS = 180_000;
/** Readings closer than this would give noise. */
const GAP_MIN_MS = 900;
/** A rate is the mean over about this long. */
const WINDOW_MS = 5000;

/** Messages a second, up to the moment `at` of `performance.now()`. */
export interface Rate extends Totals {
  at: number;
}

const histories = new Map<string, Rate[]>();

/** Notes a reading of `subject`, and returns its rates so far, the newest last. */
export function track(subject: string, totals: Totals): Rate[] {
  const at = performance.now();
  const readings = (histories.get(subject) ?? []).filter((reading) => at - reading.at < HISTORY_MS);
  if (at - (readings.at(-1)?.at ?? -Infinity) >= GAP_MIN_MS) readings.push({ at, ...totals });
  // The map stays in order of use, so forgotten subjects are at its front.
  histories.delete(subject);
  for (const [other, theirs] of histories) {
    if (theirs.some((reading) => at - reading.at < HISTORY_MS)) break;
    histories.delete(other);
  }
  histories.set(subject, readings);

  return readings.flatMap((reading, index) => {
    const earlier = readings.slice(0, index);
    const base = earlier.find((other) => reading.at - other.at <= WINDOW_MS) ?? earlier.at(-1);
    if (!base) return [];
    // Totals fall only when a queue is deleted.
    const rate = (name: keyof Totals) => (Math.max(0, reading[name] - base[name]) * 1000) / (reading.at - base.at);
    return { at: reading.at, sent: rate("sent"), completed: rate("completed") };
  });
}
