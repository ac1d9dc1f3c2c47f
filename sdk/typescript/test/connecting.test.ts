import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempDisposableSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Client } from "../src/index.ts";
import { startServer } from "../src/testing.ts";
import { assertSameTime, client, connect, server, startProxy } from "./support/index.ts";

/** Moves into an empty folder, with no ERELONG_ variable set. */
function cleanSlate(): DisposableStack {
  const stack = new DisposableStack();
  const [folder, home, env] = [
    stack.use(mkdtempDisposableSync(join(tmpdir(), "erelong-"))),
    process.cwd(),
    process.env,
  ];
  process.chdir(folder.path);
  process.env = { PATH: env.PATH };
  stack.defer(() => {
    process.chdir(home);
    process.env = env;
  });
  return stack;
}

test("the default key file is used for this machine alone", async () => {
  using _ = cleanSlate();
  assert.throws(() => new Client({ url: server.url }), /set ERELONG_KEY/);

  mkdirSync("erelong-data");
  writeFileSync("erelong-data/admin.key", `${server.key}\n`);
  assertSameTime(await new Client({ url: server.url }).now(), await client.now());
  assert.throws(() => new Client({ url: [server.url, "https://queue.invalid"] }), /only sent to this machine/);
});

test("a bad URL is refused and not quoted", () => {
  for (const url of ["", "s3cret", "ftp://s3cret", "http://me:s3cret@localhost", "http://localhost?s3cret"]) {
    assert.throws(
      () => connect(url),
      ({ message }) => message.startsWith("url: write it as") && !message.includes("s3cret"),
    );
  }
});

test("a URL in place of the options is refused, and does not fall back on the default server", () => {
  for (const url of [server.url, new URL(server.url)]) assert.throws(() => new Client(url as never), /in an object/);
});

test("https needs a trusted certificate", async (t) => {
  using _ = cleanSlate();
  const request =
    "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out ca";
  execFileSync("openssl", request.split(" "), { stdio: "ignore" });
  const { url } = await startProxy(t, { key: readFileSync("key"), cert: readFileSync("ca") });

  assertSameTime(await connect(url, { caFile: "ca" }).now(), await client.now());
  await assert.rejects(connect(url).now(), { code: "invalid_request", message: /its CA is trusted/ });
  await assert.rejects(connect(server.url.replace("http", "https")).now(), /check that it serves https/);
});

test("a test server says why it cannot start", async (t) => {
  await assert.rejects(startServer(t, { clock: "sundial" as never }), /sundial/);
  using _ = cleanSlate();
  process.env.ERELONG_BIN = "no/such/program";
  await assert.rejects(startServer(t), /ERELONG_BIN/);
});
