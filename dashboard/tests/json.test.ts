// Reading replies without touching users' values.

import assert from "node:assert/strict";
import { test } from "node:test";
import { indented, parseReply } from "../src/api/json.ts";

const pretty = (json: string) =>
  indented(json)
    .map((piece) => piece.text)
    .join("");

test("a payload or state is kept as the text that it was", () => {
  const values = [
    "null",
    "1e400",
    "-0.10",
    '"a\\\\"',
    '"\\"}"',
    "[]",
    '{ "2": 1, "1": {"payload": [1970670598291982290]} }',
  ];
  for (const value of values) {
    const reply = parseReply(`{"list":[{"payload":${value},"attempts":1},{"state":${value}}]}`);
    assert.deepEqual(reply, { list: [{ payload: value, attempts: 1 }, { state: value }] });
  }
});

test("a header or a text that looks like a payload is left alone", () => {
  const reply = { headers: { payload: "a", state: "b", headers: "c" }, key: "payload", last_error: '"payload":1' };
  assert.deepEqual(parseReply(JSON.stringify(reply)), reply);
});

test("indenting agrees with JSON.stringify", () => {
  const value = { a: [1, { b: null }, [], {}], "c:,": '{"[', d: { e: true } };
  assert.equal(pretty(JSON.stringify(value)), JSON.stringify(value, null, 2));
});

test("the deepest and the most escaped payloads take room in proportion", () => {
  for (const payload of ["[".repeat(100_000) + "]".repeat(100_000), JSON.stringify('"'.repeat(500_000))]) {
    assert.deepEqual(parseReply(`{"payload":${payload}}`), { payload });
    assert.ok(pretty(payload).length <= 50 * payload.length);
  }
});
