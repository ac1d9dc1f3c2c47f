// A real server for tests, on a clock that moves only when it is told to.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { Client } from "./client.ts";

export interface TestServer extends AsyncDisposable {
  url: string;
  /** The admin key. */
  key: string;
  /** A client with that key. */
  client: Client;
  /** Stops the server, and removes its store. */
  close(): Promise<void>;
}

/**
 * Starts `erelong serve` on a free loopback port and an empty store. The program is `ERELONG_BIN`, or else on `PATH`.
 *
 * Given the context of a `node:test` test, it closes when that test ends. Otherwise close it, or use `await using`.
 */
export async function startServer(
  test?: { after(hook: () => Promise<void>): void },
  { clock = "manual" }: { clock?: "manual" | "system" } = {},
): Promise<TestServer> {
  const program = process.env.ERELONG_BIN || "erelong";
  const key = randomUUID();
  const environment = Object.entries(process.env).filter(([name]) => !name.startsWith("ERELONG_"));

  await using setup = new AsyncDisposableStack();
  const folder = setup.use(await mkdtempDisposable(join(tmpdir(), "erelong-")));
  const server = spawn(
    program.includes("/") ? resolve(program) : program,
    ["serve", "--listen", "127.0.0.1:0", "--clock", clock],
    {
      cwd: folder.path,
      env: { ...Object.fromEntries(environment), ERELONG_ADMIN_KEY: key },
      stdio: ["ignore", "pipe", "pipe"],
    },
  );
  const log = text(server.stderr);
  const ending = new Promise<string>((resolve) => {
    server.on("error", ({ message }) => resolve(`${message}; put erelong on PATH, or its path in ERELONG_BIN`));
    server.on("exit", () => resolve(log));
  });
  setup.defer(async () => {
    server.kill("SIGKILL");
    await ending;
  });

  // The first line comes once the server is ready, and ends with its URL.
  const banner = new Promise<string>((resolve) => createInterface(server.stdout).once("line", resolve));
  const line = await Promise.race([banner, ending.then(() => undefined)]);
  if (line === undefined) throw new Error(`erelong did not start: ${await ending}`);
  const url = line.slice(line.lastIndexOf(" ") + 1);
  const client = setup.use(new Client({ url, key }));

  const resources = setup.move();
  const close = (): Promise<void> => resources.disposeAsync();
  test?.after(close);
  return { url, key, client, close, [Symbol.asyncDispose]: close };
}
