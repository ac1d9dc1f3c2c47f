// JSON that keeps large integers exact, as `bigint`.

import { randomUUID } from "node:crypto";
import { invalid } from "./errors.ts";

const { rawJSON } = JSON as unknown as { rawJSON: (text: string) => unknown };

function exactly(this: Record<string, unknown>, name: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set)
    throw new TypeError("JSON has no Map or Set; use an object or array");
  if (value === null && this[name] instanceof Date) throw new TypeError("a Date is invalid");
  if (typeof value === "number" && !Number.isFinite(value)) throw new TypeError(`JSON has no ${value}`);
  return typeof value === "bigint" ? rawJSON(String(value)) : value;
}

export function stringify(value: object): string {
  // A replacer is several times slower, so it is used only for a bigint, or a null or {} that may stand for more.
  try {
    const text = JSON.stringify(value);
    if (!text.includes("null") && !text.includes("{}")) return text;
  } catch {
    // The second try reports whatever is not a bigint.
  }
  try {
    return JSON.stringify(value, exactly);
  } catch (cause) {
    throw invalid(`the request cannot be written as JSON: ${String(cause)}`);
  }
}

const LONG_NUMBER = /[\s:,[-]\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const LONG_INTEGER = /^-?\d{16,}$/;
const MARK = randomUUID();

/**
 * Integers past 2^53 travel through the parser as marked strings. A reviver would recurse, and then one deeply nested
 * payload could spoil a whole reply.
 */
export function parse(text: string): unknown {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    LONG_INTEGER.test(token) && !Number.isSafeInteger(Number(token)) ? `"${MARK}${token}"` : token,
  );
  const root: Record<string, unknown> = { value: JSON.parse(marked) };
  const holders = [root];
  for (const holder of holders) {
    for (const name of Object.keys(holder)) {
      const value = holder[name];
      if (typeof value === "object" && value !== null) holders.push(value as Record<string, unknown>);
      else if (typeof value === "string" && value.startsWith(MARK)) holder[name] = BigInt(value.slice(MARK.length));
    }
  }
  return root.value;
}
