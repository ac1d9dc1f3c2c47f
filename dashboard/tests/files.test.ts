// The built files, and how the binary serves them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ASSETS, bundle, filesIn } from "../tools/bundle.ts";
import { serve } from "./support/server.ts";

test("the committed files are what the source builds, and stay small", async () => {
  const [built, committed] = [await bundle(), await filesIn(ASSETS)];
  const stale = [...new Set([...built.keys(), ...committed.keys()])].filter(
    (name) => built.get(name) !== committed.get(name),
  );
  assert.deepEqual(stale, [], "run `npm run build` in dashboard/, and commit the result");
  assert.ok(Buffer.byteLength([...built.values()].join("")) < 128 << 10);
});

test("the binary serves each file without a key, under a policy that allows no other host", async () => {
  await using server = await serve();
  const { url } = await server.api();
  for (const [name, text] of await filesIn(ASSETS)) {
    const address = name === "index.html" ? url : `${url}/dashboard/${name}`;
    const response = await fetch(address);
    assert.ok((await response.text()) === text, `the binary has another ${name}; build it again`);
    const policy = response.headers.get("Content-Security-Policy") ?? "";
    assert.match(policy, /^default-src 'none';.*frame-ancestors 'none'/);
    assert.doesNotMatch(policy, /unsafe|\*|:/);
    assert.equal(response.headers.get("X-Content-Type-Options"), "nosniff");

    const ifNot = async (tag: string) => (await fetch(address, { headers: { "If-None-Match": tag } })).status;
    assert.deepEqual([await ifNot(response.headers.get("ETag") ?? ""), await ifNot('"older"')], [304, 200]);
  }
});
