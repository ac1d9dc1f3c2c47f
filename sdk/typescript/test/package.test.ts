import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempDisposableSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { startServer } from "../src/testing.ts";

const home = join(import.meta.dirname, "..");

test("installed from its tarball, the package fits and runs every example in the docs", async (t) => {
  using project = mkdtempDisposableSync(join(tmpdir(), "erelong-"));
  const { url, key } = await startServer(t, { clock: "system" });
  const env = { ...process.env, ERELONG_URL: url, ERELONG_KEY: key };
  const run = (program: string, ...words: string[]) => promisify(execFile)(program, words, { cwd: project.path, env });

  writeFileSync(join(project.path, "package.json"), '{"type": "module"}');
  const tarball = (await run("npm", "pack", "--silent", home)).stdout.trim();
  await run("npm", "install", "--offline", "--no-audit", `./${tarball}`);

  const pages = ["../../README.md", "../../docs/typescript.md", "README.md"].map((page) =>
    readFileSync(join(home, page), "utf8"),
  );
  const examples = [...pages.join().matchAll(/```ts\n(.*?)```/gs)].map(([, code], number) => {
    writeFileSync(join(project.path, `example-${number}.ts`), code);
    return `example-${number}.ts`;
  });
  assert.notEqual(examples.length, 0);

  const flags = ["--noEmit", "--strict", "--module", "nodenext", "--types", "node", "--typeRoots"];
  await run(join(home, "node_modules/.bin/tsc"), ...flags, join(home, "node_modules/@types"), ...examples);
  for (const example of examples) assert.equal((await run(process.execPath, example)).stderr, "");
});

test("the manifest for installs from git describes the same package", () => {
  const read = (path: string) => readFileSync(join(home, path), "utf8");
  const shared = (text: string) => {
    const { name, version, type, engines, exports, files, dependencies } = JSON.parse(text) as Record<string, unknown>;
    return { name, version, type, engines, exports, files, dependencies };
  };
  assert.deepEqual(shared(read("../../package.json").replaceAll("sdk/typescript/", "")), shared(read("package.json")));
});
