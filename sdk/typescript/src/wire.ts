// Between this package's names and types, and those of the HTTP API.

import { invalid } from "./errors.ts";
import { readDuration, readInstant, writeDuration, writeInstant } from "./time.ts";

export const BATCH_MAX = 1000;
export const REQUEST_BYTES_MAX = 16 << 20;

export type Fields = Record<string, unknown>;

const DURATIONS = "after lease wait spread keep_finished initial max per every advance";
const INSTANTS = "at expires_at start set due_from due_before finished_from finished_before";
const NESTED = "backoff rate timeout";
/** If one of these were dropped for being `undefined`, a message would go early. */
const GUARDED = new Set(["at", "after"]);

function table<T>(...rows: [names: string, entry: T][]): Map<string, T> {
  return new Map(rows.flatMap(([names, entry]) => names.split(" ").map((name) => [name, entry])));
}

const WRITERS = table<(name: string, value: unknown) => unknown>(
  [DURATIONS, writeDuration],
  [INSTANTS, writeInstant],
  [NESTED, (_, value) => (typeof value === "object" ? toWire(value as object) : value)],
);

/** Unknown names and `null` are passed on, so that the server refuses a misspelt or miscomputed delay. */
export function toWire(options: object): Fields {
  const fields: Fields = {};
  for (const [name, value] of Object.entries(options) as [string, unknown][]) {
    if (name === "payload") {
      const bytes = bytesOf(value);
      if (bytes) fields.payload_base64 = bytes.toBase64();
      else fields.payload = value;
      continue;
    }
    const field = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    if (value === undefined && GUARDED.has(field)) throw undefinedPart(name);
    const write = WRITERS.get(field);
    if (value !== undefined) fields[field] = write && value !== null ? write(name, value) : value;
  }
  return fields;
}

/** Every part of a selector narrows it, so none may be dropped. */
export function refuseEmptyParts(selector: object): void {
  for (const [name, value] of Object.entries(selector)) if (value == null) throw undefinedPart(name);
}

/** A number, date or duration in place of the options would spread to nothing, and the message would go at once. */
export function asOptions<T extends object>(options: T): T {
  if (Object.prototype.toString.call(options) === "[object Object]") return options;
  throw invalid("options: give them in an object, each under its name");
}

function undefinedPart(name: string): Error {
  return invalid(`${name}: it has no value; give one, or leave it out`);
}

function bytesOf(value: unknown): Uint8Array | undefined {
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return value instanceof ArrayBuffer ? new Uint8Array(value) : undefined;
}

type Reader = (value: never) => unknown;

const READERS = table<Reader>(
  [DURATIONS, readDuration],
  [`${INSTANTS} created_at visible_after asked_for finished_at leased_until deadline now`, readInstant],
  [`${NESTED} settings`, (value: Fields) => fromWire(value)],
  ["next", (instants: string[]) => instants.map(readInstant)],
  ["payload_base64", (text: string) => Uint8Array.fromBase64(text)],
);
const readings = new Map<string, [name: string, read: Reader | undefined]>([
  ["payload_base64", ["payload", READERS.get("payload_base64")]],
]);

function readingOf(field: string): [string, Reader | undefined] {
  return [field.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()), READERS.get(field)];
}

/** Copies a reply's fields into `value`. Payloads, states and headers are the user's own, and stay as they are. */
export function fromWire<T>(fields: Fields, value: object = {}): T {
  for (const field in fields) {
    const [name, read] = readings.getOrInsertComputed(field, readingOf);
    const item = fields[field];
    (value as Fields)[name] = read && item !== null ? read(item as never) : item;
  }
  return value as T;
}

/** Its `headers` are there even when empty. */
export function messageFromWire<T>(fields: Fields): T {
  return fromWire(fields, { headers: {} });
}

/** One step of a path, which cannot name another route. */
export function segment(name: string, text: string): string {
  if (typeof text !== "string" || ["", ".", ".."].includes(text) || !text.isWellFormed()) {
    throw invalid(`${name}: it is not allowed; give well-formed text other than "", "." and ".."`);
  }
  return encodeURIComponent(text);
}
