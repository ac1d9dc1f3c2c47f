/// <reference lib="esnext.temporal" preserve="true" />

import { inspect } from "node:util";
import { invalid } from "./errors.ts";

const MILLISECONDS_IN = {
  weeks: 604_800_000,
  days: 86_400_000,
  hours: 3_600_000,
  minutes: 60_000,
  seconds: 1000,
  milliseconds: 1,
  microseconds: 0.001,
};
type Unit = keyof typeof MILLISECONDS_IN;

/** Such as `"90s"`, `"1h30m"`, `"2 days"`, `"PT10M"`, `"00:10:00"` or `{ minutes: 5 }`. A bare number is refused. */
export type Duration = Temporal.Duration | Partial<Record<Unit, number>> | string;

/** A point in time. Text needs `Z` or an offset, and a `PlainDateTime` is refused. */
export type Instant = Temporal.Instant | Temporal.ZonedDateTime | Date | string;

const SHORT = {
  weeks: "w",
  days: "d",
  hours: "h",
  minutes: "m min",
  seconds: "s",
  milliseconds: "ms",
  microseconds: "us µs",
};
const UNITS = new Map(
  Object.entries(MILLISECONDS_IN).flatMap(([unit, length]) =>
    [unit, unit.slice(0, -1), ...SHORT[unit as Unit].split(" ")].map((spelling) => [spelling, length]),
  ),
);
const PART = /(\d+(?:\.\d+)?) ?([a-zµ]+) ?/g;
const WHOLE = new RegExp(`^(?:${PART.source})+$`);
// An M before the T would count months.
const ISO = /^P((?:\d+[WD])*)(?:T((?:[\d.]+[HMS])+))?$/i;
const CLOCK = /^(\d+):(\d\d):(\d\d(?:\.\d+)?)$/;

function sum(parts: [unit: string, amount: unknown][]): number {
  const lengths = parts.map(([unit, amount]) => (typeof amount === "number" ? amount * (UNITS.get(unit) ?? NaN) : NaN));
  return lengths.length === 0 ? NaN : lengths.reduce((total, length) => total + length);
}

function measure(value: unknown): number {
  if (value instanceof Temporal.Duration) {
    // Months and years have no fixed length.
    if (value.years || value.months) return NaN;
    return value.weeks * MILLISECONDS_IN.weeks + value.with({ weeks: 0 }).total("milliseconds");
  }
  if (typeof value === "string") {
    const text = ISO.test(value) ? value.replace(ISO, "$1$2").toLowerCase() : value.replace(CLOCK, "$1h$2m$3s");
    return WHOLE.test(text)
      ? sum([...text.matchAll(PART)].map(([, amount, unit = ""]) => [unit, Number(amount)]))
      : NaN;
  }
  return sum(Object.entries(value ?? {}));
}

export function toMilliseconds(name: string, value: unknown): number {
  const length = measure(value);
  if (!Number.isFinite(length)) {
    throw invalid(`${name}: ${inspect(value)} is not a duration; write it as "1h30m" or { minutes: 90 }`);
  }
  if (length < 0) throw invalid(`${name}: the duration is negative; give zero or more`);
  return length;
}

export function writeDuration(name: string, value: unknown): string {
  return `${(toMilliseconds(name, value) / 1000).toFixed(6)}s`;
}

export function writeInstant(name: string, value: unknown): string {
  try {
    return (value instanceof Date ? value.toTemporalInstant() : Temporal.Instant.from(value as string)).toString();
  } catch {
    const advice = "give a Date, an Instant, a ZonedDateTime, or text with an offset";
    throw invalid(`${name}: ${String(value)} is not a time with a time zone; ${advice}`);
  }
}

export function readDuration(text: string): Temporal.Duration {
  const microseconds = Math.round(toMilliseconds("a duration", text) * 1000);
  return Temporal.Duration.from({ microseconds }).round({ largestUnit: "hours" });
}

// The messages of a batch share their times, and parsing one costs more than the rest of a message.
const recentInstants = new Map<string, Temporal.Instant>();
const parseInstant = (text: string): Temporal.Instant => Temporal.Instant.from(text);

export function readInstant(text: string): Temporal.Instant {
  if (recentInstants.size > 64) recentInstants.clear();
  return recentInstants.getOrInsertComputed(text, parseInstant);
}
