// JSON as text. `JSON.parse` would round a user's large integers and reorder their keys.

import type { JsonText } from "./types.ts";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;
const USERS_VALUES = ['"payload"', '"state"'];
/** Deeper values are not indented further, or their text would grow with the square of their depth. */
const INDENT_MAX = 24;

function nesting(token: string | undefined): number {
  if (token === "{" || token === "[") return 1;
  return token === "}" || token === "]" ? -1 : 0;
}

/** Parses a reply, leaving each `payload` and `state` as a {@link JsonText}. */
export function parseReply(text: string): unknown {
  const tokens = text.matchAll(TOKEN);
  const parts = [];
  let [copied, previous] = [0, ""];
  for (const [token] of tokens) {
    // Headers are passed over whole, since one may be called "payload".
    if (token === ":" && (USERS_VALUES.includes(previous) || previous === '"headers"')) {
      const [start, end] = takeValue(tokens);
      if (previous !== '"headers"') {
        parts.push(text.slice(copied, start), JSON.stringify(text.slice(start, end)));
        copied = end;
      }
    }
    previous = token;
  }
  return JSON.parse(parts.join("") + text.slice(copied));
}

/** Takes the tokens of one value, and says where its text starts and ends. */
function takeValue(tokens: Iterator<RegExpExecArray, undefined>): [number, number] {
  let [depth, start] = [0, Infinity];
  for (let match = tokens.next().value; match; match = tokens.next().value) {
    start = Math.min(start, match.index);
    depth += nesting(match[0]);
    if (depth === 0) return [start, match.index + match[0].length];
  }
  throw new SyntaxError("the reply ends early");
}

export interface Piece {
  text: string;
  kind?: "name" | "string" | "literal";
}

/** The tokens of a value, with line breaks and indents between them. */
export function indented(json: JsonText): Piece[] {
  const tokens = json.match(TOKEN) ?? [];
  let depth = 0;
  return tokens.map((token, index): Piece => {
    const [before, after] = [tokens[index - 1], tokens[index + 1]];
    depth += nesting(token);
    const newLine = () => "\n" + "  ".repeat(Math.min(depth, INDENT_MAX));
    if (nesting(token) > 0) return { text: nesting(after) < 0 ? token : token + newLine() };
    if (nesting(token) < 0) return { text: nesting(before) > 0 ? token : newLine() + token };
    if (token === ",") return { text: token + newLine() };
    if (token === ":") return { text: ": " };
    if (!token.startsWith('"')) return { text: token, kind: "literal" };
    return { text: token, kind: after === ":" ? "name" : "string" };
  });
}
